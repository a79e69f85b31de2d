"""`metaqa finetune`: adapt a reader to a few labelled questions."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from metaqa.errors import UserError
from metaqa.settings.commands import FinetuneConfig
from runners.cli import guarded
from runners.flags import parse
from runners.tables import print_results


def main(argv: Sequence[str]) -> None:
    config = parse("finetune", argv)
    assert isinstance(config, FinetuneConfig)
    from metaqa.runs.fit import train  # only now, so that --help does not wait for torch

    for run in _one_for_each_domain(config) if config.target.per_domain else [config]:
        print_results(train(run), run.run.out)


def _one_for_each_domain(config: FinetuneConfig) -> list[FinetuneConfig]:
    from metaqa.runs.corpus import by_domain, read_corpus

    corpus = read_corpus(config)
    names = [training.name for training in corpus.training if not training.in_domain]
    if len(names) > 1 and (lone := set(by_domain(corpus.scored.get("val", []))) - set(names)):
        raise UserError(
            f"--per-domain: --val has {', '.join(sorted(lone))}, which --train lacks; "
            "give each domain's files the same name in both"
        )
    return [
        replace(
            config,
            run=replace(config.run, out=str(Path(str(config.run.out), _folder_name(name)))),
            target=replace(config.target, per_domain=False, domains=(name,) * (len(names) > 1)),
        )
        for name in names
    ]


def _folder_name(domain: str) -> str:
    return quote(domain, safe=" ").replace(".", "%2E")


if __name__ == "__main__":
    sys.exit(guarded(main))
