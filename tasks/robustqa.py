"""The benchmark, built from the official MRQA files."""

import logging
import random
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from metaqa.data.reading.loading import load
from metaqa.data.writing.rows import write_squad
from metaqa.errors import UserError, some
from metaqa.examples import Example
from tasks.fetching import check_url, fetch

log = logging.getLogger(__name__)
URL = "https://s3.us-east-2.amazonaws.com/mrqa/release/v2/"
CACHE = ".mrqa"  # hidden, so that it is not taken for a split
TRAIN_QUESTIONS = 50_000
SAMPLE_SEED = 0


class Source(NamedTuple):
    """Where an MRQA file goes in the RobustQA layout, and its checksum."""

    split: str  # "oodomain" makes three
    domain: str
    md5: str


SOURCES = {
    "dev/DuoRC.ParaphraseRC": Source("oodomain", "duorc", "b325c0ad2fa10e699136561ee70c5ddd"),
    "dev/RACE": Source("oodomain", "race", "ba8063647955bbb3ba63e9b17d82e815"),
    "dev/RelationExtraction": Source(
        "oodomain", "relation_extraction", "266be75954fcb31b9dbfa9be7a61f088"
    ),
    "dev/SQuAD": Source("indomain_val", "squad", "05f3f16c5c31ba8e46ff5fa80647ac46"),
    "dev/NewsQA": Source("indomain_val", "newsqa", "5c188c92a84ddffe2ab590ac7598bde2"),
    "dev/NaturalQuestionsShort": Source(
        "indomain_val", "nat_questions", "c0347eebbca02d10d1b07b9a64efe61d"
    ),
    "train/SQuAD": Source("indomain_train", "squad", "efd6a551d2697c20a694e933210489f8"),
    "train/NewsQA": Source("indomain_train", "newsqa", "182f4e977b849cb1dbfb796030b91444"),
    "train/NaturalQuestionsShort": Source(
        "indomain_train", "nat_questions", "e27d27bf7c49eb5ead43cef3f41de6be"
    ),
}


def download(out: Path, url: str = URL) -> list[Path]:
    """Write the RobustQA layout under `out`, and list its files. Existing files are kept."""
    check_url(url)
    return sorted(path for name in SOURCES for path in build_source(name, out, url))


def paper_ids(domain: str, split: str) -> list[str]:
    """The ids of an out-of-domain set's "train" or "val" split, in the papers' order."""
    return (files("tasks") / "ids" / f"{domain}_{split}.txt").read_text("utf-8").split()


def source_of(domain: str) -> str:
    return next(name for name, source in SOURCES.items() if source.domain == domain)


def build_source(name: str, out: Path, url: str) -> list[Path]:
    """The files that come from one MRQA file."""
    source = SOURCES[name]
    parts = ("_train", "_val", "_test") if source.split == "oodomain" else ("",)
    paths = [out / f"{source.split}{part}" / source.domain for part in parts]
    for path in filter(Path.exists, paths):
        log.info("%s: exists, and is kept; delete it to build it again", path)
    if not all(map(Path.exists, paths)):
        examples = load(fetch(url, f"{name}.jsonl.gz", f"md5:{source.md5}", out / CACHE))
        for path, part in zip(paths, _parts(examples, source), strict=True):
            if not path.exists():
                write_squad(path, part)
    return paths


def _parts(examples: list[Example], source: Source) -> list[list[Example]]:
    if source.split == "indomain_val":
        return [examples]
    if source.split == "indomain_train":
        return [_sample([example for example in examples if example.answers])]
    rest = {example.id: example for example in examples}
    lists = [paper_ids(source.domain, split) for split in ("train", "val")]
    if missing := [key for ids in lists for key in ids if key not in rest]:
        raise UserError(f"{source.domain}: lacks the papers' ids {some(missing)}; please report it")
    return [*([rest.pop(key) for key in ids] for ids in lists), list(rest.values())]


def _sample(examples: Sequence[Example]) -> list[Example]:
    # Of Python's draws, only random() is promised to be the same in every version.
    draw = random.Random(SAMPLE_SEED).random
    order = sorted(range(len(examples)), key=lambda _: draw())
    return [examples[index] for index in sorted(order[:TRAIN_QUESTIONS])]
