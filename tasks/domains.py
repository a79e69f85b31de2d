"""The nine-domain benchmark and five more source domains, built from their makers' files.

domains_train, domains_val, domains_test    the nine targets, a file each
sources_train                               the five sources
"""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from metaqa.data.alignment import align
from metaqa.data.reading.loading import load
from metaqa.data.splits import passage_key
from metaqa.data.writing.rows import write_squad
from metaqa.examples import Example
from tasks import robustqa
from tasks.fetching import GITHUB, check_url, fetch
from tasks.makers import ROW_READERS

_log = logging.getLogger(__name__)
_DROP = ("dev/DROP.jsonl.gz", "md5:070eb2ac92d2b2fc1b99abeda97ac37a")
_FILES: dict[str, dict[str, str]] = json.loads((files("tasks") / "domain_files.json").read_bytes())
_ROBUSTQA = ("duorc", "race", "relation_extraction")
_TARGETS = ("bipar", "drop", "reddit", "sleepqa", "subjqa", "tatqa")
_SOURCES = ("fairytaleqa", "new_wiki", "quoref", "ropes", "tweetqa")
_PARTS = ("train", "val", "test")
_TEST_QUESTIONS, _VAL_QUESTIONS = 300, 200


def download(out: Path, url: str | None = None) -> list[Path]:
    """Write the benchmark's folders under `out`, and list their files. Existing files are kept.

    `url` is a mirror that holds both MRQA's paths and GitHub's OWNER/REPOSITORY/COMMIT/PATH.
    """
    check_url(url or GITHUB)
    written = []
    for name in (*_ROBUSTQA, *_TARGETS, *_SOURCES):
        folders = ["sources_train"] if name in _SOURCES else [f"domains_{part}" for part in _PARTS]
        paths = [out / folder / name for folder in folders]
        for path in filter(Path.exists, paths):
            _log.info("%s: exists, and is kept; delete it to build it again", path)
        if not all(map(Path.exists, paths)):
            for path, part in zip(paths, _parts(name, out, url), strict=True):
                if not path.exists():
                    write_squad(path, part)
        written += paths
    return sorted(written)


def _parts(name: str, out: Path, url: str | None) -> list[list[Example]]:
    if name in _ROBUSTQA:  # the papers' splits, with the test split cut to the others' size
        paths = robustqa.build_source(robustqa.source_of(name), out, url or robustqa.URL)
        train, val, test = map(load, paths)
        return [train, val, _take(test, _TEST_QUESTIONS)[0]]
    if name == "drop":
        examples = load(fetch(url or robustqa.URL, *_DROP, out / robustqa.CACHE))
    else:
        paths = [
            fetch(url or GITHUB, file, f"sha256:{checksum}", out / ".domains")
            for file, checksum in _FILES[name].items()
        ]
        examples = list(_aligned(row for path in paths for row in ROW_READERS[name](path)))
    examples = _distinct(name, examples)
    if name in _SOURCES:
        return [examples]
    test, rest = _take(examples, _TEST_QUESTIONS)
    val, train = _take(rest, _VAL_QUESTIONS)
    return [train, val, test]


def _aligned(rows: Iterable[dict[str, Any]]) -> Iterator[Example]:
    """Answers that are not in the passage stay for scoring."""
    for row in rows:
        golds: list[dict[str, Any]] = [
            {"text": gold} if isinstance(gold, str) else gold for gold in row["answers"]
        ]
        found = [
            (gold["text"], align(row["context"], gold["text"], gold.get("answer_start"))[0])
            for gold in golds
            if gold["text"].strip()
        ]
        answers = tuple(answer for _, answer in found if answer)
        others = tuple(text for text, answer in found if not answer)
        yield Example("", row["context"], row["question"].strip(), answers, others)


def _distinct(name: str, examples: Iterable[Example]) -> list[Example]:
    """Questions with an answer in the passage, once each, under ids made from their text."""
    kept: dict[str, Example] = {}
    for example in examples:
        if example.answers and example.question:
            key = f"{name}-{_hash(example.context, example.question)}"
            first = kept.get(key, example)
            more = example.answers if example.context == first.context else ()
            answers = tuple(dict.fromkeys([*first.answers, *more]))
            kept[key] = replace(first, id=key, answers=answers)
    return list(kept.values())


def _take(examples: list[Example], questions: int) -> tuple[list[Example], list[Example]]:
    """Whole passages, in the order of their hashes, until there are enough; and the rest."""
    passages = defaultdict(list)
    for example in examples:
        passages[_hash(example.context)].append(example)
    taken: list[Example] = []
    rest: list[Example] = []
    for key in sorted(passages):
        (taken if len(taken) < questions else rest).extend(passages[key])
    return taken, rest


def _hash(*texts: str) -> str:
    return hashlib.sha256("\n".join(map(passage_key, texts)).encode()).hexdigest()[:16]
