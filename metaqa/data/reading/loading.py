"""Files to aligned examples with unique ids. Whatever that changes is counted and said."""

import gc
import hashlib
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from metaqa.data.alignment import Repair, align
from metaqa.data.disk import Disk, DiskDict, DiskList
from metaqa.data.reading import formats
from metaqa.data.reading.columns import Columns
from metaqa.data.reading.markers import Markers
from metaqa.data.reading.records import Record
from metaqa.data.reading.suggestions import HEADINGS, UNCHECKED
from metaqa.errors import UserError, option, some
from metaqa.examples import Answer, Example
from metaqa.settings import ReadSettings

log = logging.getLogger(__name__)
DEFAULTS = ReadSettings()
_EXTENSIONS = re.compile(r"(\.(jsonl?|ndjson|csv|tsv|txt|xls[xm]?|parquet|gz))+$", re.IGNORECASE)
_NOT_DATA = re.compile(r"(readme|licen[cs]e)(\.|$)", re.IGNORECASE)

# What can befall a question, as said after a count. --strict refuses each of them.
FINDINGS: dict[str, str] = {
    Repair.TRIMMED: "had white space trimmed from an answer",
    Repair.MOVED: "had a wrong or missing offset repaired",
    Repair.RESPELLED: "had an answer that the passage has in another case, spacing or typography",
    Repair.AMBIGUOUS: "had no offset for an answer that occurs more than once (took the first)",
    Repair.DROPPED: "had an answer that is not in the passage (scored, but not trained on)",
    Repair.WIDENED: "had an answer that began or ended inside a character (widened)",
    Repair.OVERRULED: "had an answer whose offsets and text disagree (took the offsets)",
    "unasked": "had a blank question (left out)",
    "blank": "had a blank answer (with no other answer, read as unanswerable)",
    "empty": "had an empty passage",
    "unlabelled": "had no label (left out)",
    UNCHECKED: "had a model's answer that nobody has checked (left out)",
    "merged": "repeated an earlier id, passage and question (answers merged)",
    "clashing": "had the id of another question (renamed ID~2, ID~3, ...)",
}


@dataclass
class Loaded:
    """One file's examples, and the ids that each of `FINDINGS` applies to."""

    path: Path
    examples: list[Example] = field(default_factory=list)
    findings: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


class _Store:
    """Where loading keeps what grows with its input: in memory, or on `disk`."""

    def __init__(self, disk: Disk | None = None) -> None:
        self.disk = disk

    def file(self, path: Path) -> Loaded:
        if not (disk := self.disk):
            return Loaded(path)
        lists: Any = DiskList
        return Loaded(path, lists(disk, _packed, _unpacked), defaultdict(lambda: lists(disk)))

    def counts(self) -> Any:
        return DiskDict(self.disk) if self.disk else {}

    def key(self, *texts: str) -> Any:
        return hashlib.sha256(ascii(texts).encode()).digest() if self.disk else texts


def _packed(e: Example) -> list[Any]:
    answers = [(answer.text, answer.start) for answer in e.answers]
    return [
        e.id,
        e.context,
        e.question,
        answers,
        e.other_answers,
        e.domain,
        e.labelled,
        e.other_columns,
    ]


def _unpacked(row: list[Any]) -> Example:
    key, context, question, answers, others, domain, labelled, columns = row
    golds = tuple(Answer(*answer) for answer in answers), tuple(others)
    return Example(key, context, question, *golds, domain, labelled, tuple(map(tuple, columns)))


_MEMORY = _Store()


def load(path: Path, settings: ReadSettings = DEFAULTS, *, labelled: bool = True) -> list[Example]:
    """The questions of a file or a folder, in order. With `labelled`, answers are required."""
    return _announced(load_files(files_in(path), settings, labelled=labelled))


@contextmanager
def load_to_disk(path: Path, settings: ReadSettings) -> Iterator[list[Loaded]]:
    """As `load` with `labelled=False`, but in a temporary file and with their other columns."""
    with closing(Disk()) as disk:
        store = _Store(disk)
        loaded = [_load_file(file, settings, False, store) for file in files_in(path)]
        _announce(_settled(loaded, settings, store))
        yield loaded


def load_rows(
    sources: Mapping[str, Iterable[Any]],
    settings: ReadSettings,
    labelled: bool,
    name_is_domain: bool = False,
) -> list[Example]:
    """As `load`, for rows in memory. Each source's name stands for a file's."""

    def load_source(name: str) -> Loaded:
        placed = ((f"row {number}", row) for number, row in enumerate(sources[name], 1))
        records = formats.records_in(Path(name), lambda _: placed, settings)
        if name_is_domain:
            records = (replace(record, domain=name) for record in records)
        return _aligned(Path(name), name, records, settings, labelled, _MEMORY)

    return _announced(_settled([load_source(name) for name in sources], settings))


def files_in(path: Path) -> list[Path]:
    """The file itself, or the folder's data files, sorted."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder; check the path")
    if not path.is_dir():
        return [path]
    entries = visible(path)
    files = [entry for entry in entries if is_data(entry)]
    skipped = [entry.name for entry in entries if entry not in files]
    if not files:
        held = f", only {some(skipped)}" if skipped else ""
        prose = any(entry.suffix.lower() in formats.DOCUMENT_SUFFIXES for entry in entries)
        raise UserError(
            f"{path}: holds no data files{held}; pass a file or a folder of files"
            + formats.FOR_DOCUMENTS * prose
        )
    if skipped:
        log.warning("%s: skipped, as not data files: %s", path, some(skipped))
    return files


def visible(folder: Path) -> list[Path]:
    """A folder's entries, without hidden files, Excel's lock files, read-mes and licences."""
    entries = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$")))
    return sorted(entry for entry in entries if not _NOT_DATA.match(entry.name))


def is_data(path: Path) -> bool:
    return not path.is_dir() and (not path.suffix or bool(_EXTENSIONS.search(path.name)))


def load_files(paths: Sequence[Path], settings: ReadSettings, *, labelled: bool) -> list[Loaded]:
    """Files whose ids must differ from one another's. Findings are returned, not logged."""
    with _no_garbage_collection():
        loaded = [_load_file(path, settings, labelled, _MEMORY) for path in paths]
    return _settled(loaded, settings)


def _settled(loaded: list[Loaded], settings: ReadSettings, store: _Store = _MEMORY) -> list[Loaded]:
    _rename_clashes(loaded, store)
    for file in loaded if settings.strict else ():
        if said := _sentences(file):
            raise UserError(
                f"{file.path}: {'; '.join(said)}. Mend them, or leave out {option('strict')}"
            )
    return loaded


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Loading makes millions of objects and no cycles; looking for some takes a third longer."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _load_file(path: Path, settings: ReadSettings, labelled: bool, store: _Store) -> Loaded:
    name = _EXTENSIONS.sub("", path.name) or path.name
    columns = Columns(settings.columns, keep_others=bool(store.disk))
    return _aligned(
        path, name, formats.read_records(path, settings, columns), settings, labelled, store
    )


def _aligned(
    path: Path,
    name: str,
    records: Iterable[Record],
    settings: ReadSettings,
    labelled: bool,
    store: _Store,
) -> Loaded:
    file, seen, markers, has_label = store.file(path), store.counts(), Markers(settings), False
    passages: dict[str, str] = {}
    for number, record in enumerate(records, 1):
        if not record.question.strip():
            file.findings["unasked"].append(record.id or record.place)
            continue
        record.id, record.domain = record.id or f"{name}-{number}", record.domain or name
        markers.apply(record)
        has_label = has_label or _has_label(record)
        if labelled and record.answers is None:
            why = UNCHECKED if UNCHECKED in record.repairs else "unlabelled"
            file.findings[why].append(record.id)
            continue
        if not store.disk:
            record.context = passages.setdefault(record.context, record.context)
        try:
            example = _example(record, file.findings)
        except UserError as error:
            raise UserError(f"{path}: {record.place}: {error}") from error
        key = store.key(example.id, example.context, example.question, example.domain)
        if (index := seen.get(key)) is None:
            seen[key] = len(file.examples)
            file.examples.append(example)
        else:
            file.examples[index] = _merged(file.examples[index], example)
            file.findings["merged"].append(example.id)
    if labelled and not has_label and UNCHECKED in file.findings:
        raise UserError(
            f"{path}: nobody has checked its answers, which are a model's; put an x under "
            f"`{HEADINGS['checked']}` beside each right one, and type over each wrong one"
        )
    if labelled and not has_label:
        raise UserError(
            f"{path}: holds no answers, and this command needs them; "
            "add an `answer` column or key, or give its name with "
            + option("columns", ["answer=NAME"])
        )
    if not has_label and "blank" in file.findings:  # an answer column that is yet to fill
        del file.findings["blank"]
        for index, example in enumerate(file.examples):
            file.examples[index] = replace(example, labelled=False)
    for warning in markers.warnings():
        log.warning("%s: %s", path, warning)
    return file


def _has_label(record: Record) -> bool:
    texts = [text for text, _ in record.answers or ()] + list(record.other_answers)
    return record.answers == [] or any(map(str.strip, texts))


def _example(record: Record, findings: dict[str, list[str]]) -> Example:
    # Built first, so that a passage over the limit is refused before it is searched.
    bare = Example(
        record.id,
        record.context,
        record.question,
        (),
        (),
        record.domain,
        False,
        record.other_columns,
    )
    if not record.context or record.context.isspace():
        findings["empty"].append(record.id)
    if record.answers is None:
        return bare
    answers: list[Answer] = []
    others = list(record.other_answers)
    kinds = set(record.repairs)
    for text, start in record.answers:
        if not text.strip():
            kinds.add("blank")
            continue
        answer, repairs = align(record.context, text, start)
        kinds.update(repairs)
        if answer:
            answers.append(answer)
        elif text.strip() not in others:
            others.append(text.strip())
    for kind in kinds:
        findings[kind].append(record.id)
    golds = tuple(answers), tuple(others)
    return Example(
        bare.id, bare.context, bare.question, *golds, bare.domain, True, bare.other_columns
    )


def _merged(first: Example, second: Example) -> Example:
    return replace(
        first,
        answers=tuple(dict.fromkeys(first.answers + second.answers)),
        other_answers=tuple(dict.fromkeys(first.other_answers + second.other_answers)),
        labelled=first.labelled or second.labelled,
    )


def _rename_clashes(loaded: Sequence[Loaded], store: _Store) -> None:
    uses, clashes = store.counts(), False  # each stated id, and the last number given to it
    for example in (example for file in loaded for example in file.examples):
        clashes = clashes or uses.get(example.id) is not None
        uses[example.id] = 0
    for file in loaded if clashes else ():
        for index, example in enumerate(file.examples):
            if (number := uses.get(example.id) + 1) > 1:
                while uses.get(f"{example.id}~{number}") is not None:
                    number += 1
                file.examples[index] = replace(example, id=f"{example.id}~{number}")
                file.findings["clashing"].append(example.id)
            uses[example.id] = number


def _sentences(file: Loaded) -> list[str]:
    flag = option("blank_answers", "unlabelled")
    said = FINDINGS | {
        "blank": f"had a blank answer (with no other answer, and no {flag}, read as unanswerable)"
    }
    return [
        f"{len(ids):,} {said[kind]}: {some(ids)}"
        for kind in FINDINGS
        if (ids := file.findings.get(kind))
    ]


def _announce(loaded: Sequence[Loaded]) -> None:
    """A warning for each kind of finding. A clean file goes unmentioned."""
    for file in loaded:
        for sentence in _sentences(file):
            log.warning("%s: %s", file.path, sentence)


def _announced(loaded: Sequence[Loaded]) -> list[Example]:
    _announce(loaded)
    return [example for file in loaded for example in file.examples]
