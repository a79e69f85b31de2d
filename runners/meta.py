"""`metaqa meta`: meta-train a reader."""

import sys
from collections.abc import Sequence

from runners.cli import guarded
from runners.flags import parse
from runners.tables import print_results


def main(argv: Sequence[str]) -> None:
    config = parse("meta", argv)
    from metaqa.runs.launch import train

    print_results(train(config), config.run.out)


if __name__ == "__main__":
    sys.exit(guarded(main))
