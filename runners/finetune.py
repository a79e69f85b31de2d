"""`metaqa finetune`: adapt a reader to a few labelled questions."""

import sys
from collections.abc import Sequence

from metaqa.settings.commands import FinetuneConfig
from runners.cli import guarded
from runners.flags import parse
from runners.tables import print_results


def main(argv: Sequence[str]) -> None:
    config = parse("finetune", argv)
    assert isinstance(config, FinetuneConfig)
    # Only now, so that --help does not wait for torch.
    from metaqa.runs.launch import train
    from metaqa.runs.per_domain import train_each_domain

    if config.target.per_domain:
        for results, folder in train_each_domain(config):
            print_results(results, folder)
    else:
        print_results(train(config), config.run.out)


if __name__ == "__main__":
    sys.exit(guarded(main))
