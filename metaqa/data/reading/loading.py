"""Files to aligned examples with unique ids. Whatever that changes is counted and said."""

import gc
import hashlib
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from metaqa.data.alignment import align
from metaqa.data.disk import Disk, DiskDict, DiskList
from metaqa.data.reading import formats
from metaqa.data.reading.columns import Columns, PassageColumns
from metaqa.data.reading.findings import FINDINGS, UNUSED_WORK, WHY_UNLABELLED, Finding, describe
from metaqa.data.reading.markers import Markers
from metaqa.data.reading.records import QuestionRecord, as_json
from metaqa.data.reading.suggestions import HEADINGS
from metaqa.data.reading.swapped import SwapSigns, swap_advice
from metaqa.errors import UserError, option, printable, some
from metaqa.examples import Answer, Example
from metaqa.settings import ReadSettings

log = logging.getLogger(__name__)
DEFAULTS = ReadSettings()
_EXTENSIONS = re.compile(r"(\.(jsonl?|ndjson|csv|tsv|txt|xls[xm]?|parquet|gz))+$", re.IGNORECASE)
_NOT_DATA = re.compile(r"(readme|licen[cs]e)(\.|$)", re.IGNORECASE)


@dataclass
class Loaded:
    """One file's examples, and the ids that each of `FINDINGS` applies to."""

    path: Path
    examples: list[Example] = field(default_factory=list)
    findings: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    marker: str = ""  # the first no-answer marker that was left out


class _Store:
    """Where loading keeps what grows with its input: in memory, or on `disk`."""

    def __init__(self, disk: Disk | None = None) -> None:
        self.disk = disk

    def file(self, path: Path) -> Loaded:
        if not (disk := self.disk):
            return Loaded(path)
        lists: Any = DiskList
        return Loaded(path, lists(disk, astuple, _unpacked), defaultdict(lambda: lists(disk)))

    def counts(self) -> Any:
        return DiskDict(self.disk) if self.disk else {}

    def key(self, *texts: str) -> Any:
        return hashlib.sha256(ascii(texts).encode()).digest() if self.disk else texts


def _unpacked(row: list[Any]) -> Example:
    """The example whose `astuple` came back from JSON as this row."""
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
        announce(_settled(loaded, settings, store))
        yield loaded


def load_rows(
    sources: Mapping[str, Iterable[Any]],
    settings: ReadSettings,
    labelled: bool,
    name_is_domain: bool = False,
) -> list[Example]:
    """As `load`, for rows in memory. Each source's name stands for a file's."""

    def load_source(name: str) -> Loaded:
        rows = iter(sources[name])
        first = [*islice(rows, 1)]
        columns = columns_for(settings, *first)
        placed = ((f"row {number}", row) for number, row in enumerate(chain(first, rows), 1))
        records = formats.read_records(Path(name), placed, columns)
        if name_is_domain:
            records = (replace(record, domain=name) for record in records)
        return _aligned(Path(name), name, records, columns, settings, labelled, _MEMORY)

    return _announced(_settled([load_source(name) for name in sources], settings))


def columns_for(settings: ReadSettings, row: Any = None, keep_others: bool = False) -> Columns:
    """Rows need no question if it is hidden, or if the first `row` in memory plainly has none.

    That is a row with a passage, and no key that might be a question under another name.
    """
    columns = Columns(settings.columns, keep_others)
    found = Columns(settings.columns).pick(row) if isinstance(row, Mapping) else {}
    has_none = "context" in found and len(found) == len(row) and not {"question", "qas"} & {*found}
    if settings.hide_questions or has_none:
        return PassageColumns(settings.columns, keep_others)
    return columns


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
        log.warning("%s: skipped, as not data files: %s", printable(str(path)), some(skipped))
    return files


def visible(folder: Path) -> list[Path]:
    """A folder's entries, without hidden files, Excel's lock files, read-mes and licences."""
    entries = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$")))
    return sorted(entry for entry in entries if not _NOT_DATA.match(entry.name))


def domain_of(path: Path) -> str:
    """The domain of a file's questions, unless they name their own."""
    return str(as_json(_EXTENSIONS.sub("", path.name) or path.name))  # it need not be UTF-8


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
    columns = columns_for(settings, keep_others=bool(store.disk))
    records = formats.read_records(path, formats.values(path, settings.encoding, columns), columns)
    return _aligned(path, domain_of(path), records, columns, settings, labelled, store)


def _aligned(
    path: Path,
    name: str,
    records: Iterable[QuestionRecord],
    columns: Columns,
    settings: ReadSettings,
    labelled: bool,
    store: _Store,
) -> Loaded:
    file, seen, markers, has_label = store.file(path), store.counts(), Markers(settings), False
    passages, swapped = dict[str, str](), SwapSigns()
    for number, record in enumerate(records, 1):
        if settings.hide_questions:
            record.question = ""
        if columns.needs_question and not record.question.strip():
            file.findings[Finding.UNASKED].append(record.id or record.place)
            continue
        record.id, record.domain = record.id or f"{name}-{number}", record.domain or name
        markers.apply(record)
        has_label = has_label or _has_label(record)
        swapped.watch(record)
        if record.answers is None:
            why = next((k for k in WHY_UNLABELLED if k in record.repairs), Finding.UNLABELLED)
            if labelled or why in (*UNUSED_WORK, Finding.BLANK):
                file.findings[why].append(record.id)
            if labelled:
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
            file.findings[Finding.MERGED].append(example.id)
    file.marker = markers.first_left_out
    if swapped.count > 1:
        raise UserError(f"{path}: {swap_advice()}")
    if labelled and not has_label:
        raise UserError(f"{path}: {_why_no_labels(file)}")
    if not has_label:  # an answer column that is yet to fill
        file.findings.pop(Finding.BLANK, None)
        if file.findings.pop(Finding.BLANK_UNANSWERABLE, None):
            for index, example in enumerate(file.examples):
                file.examples[index] = replace(example, labelled=False)
    for warning in markers.warnings() + [swap_advice()] * swapped.count:
        log.warning("%s", printable(f"{path}: {warning}"))
    return file


def _why_no_labels(file: Loaded) -> str:
    if said := _sentences(file, UNUSED_WORK):
        return f"holds no labels: {'; '.join(said)}"
    if Finding.UNCHECKED in file.findings:
        return (
            "nobody has checked its answers, which are a model's; put an x under "
            f"`{HEADINGS['checked']}` beside each right one, and type over each wrong one"
        )
    return (
        "holds no answers, and this command needs them; add an `answer` column or key, "
        f"or give its name with {option('columns', ['answer=NAME'])}"
    )


def _has_label(record: QuestionRecord) -> bool:
    texts = [text for text, _ in record.answers or ()] + list(record.other_answers)
    return record.answers == [] or any(map(str.strip, texts))


def _example(record: QuestionRecord, findings: dict[str, list[str]]) -> Example:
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
        findings[Finding.EMPTY].append(record.id)
    if record.answers is None:
        return bare
    answers: list[Answer] = []
    others = list(record.other_answers)
    kinds = set(record.repairs)
    for text, start in record.answers:
        if not text.strip():
            kinds.add(
                Finding.BLANK_AMONG_OTHERS if _has_label(record) else Finding.BLANK_UNANSWERABLE
            )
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
                file.findings[Finding.CLASHING].append(example.id)
            uses[example.id] = number


def _sentences(file: Loaded, kinds: Iterable[str] = FINDINGS) -> list[str]:
    found = ((kind, file.findings.get(kind)) for kind in kinds)
    return [
        f"{len(ids):,} {describe(kind, file.marker)}: {some(ids)}" for kind, ids in found if ids
    ]


def announce(loaded: Sequence[Loaded]) -> None:
    """A warning for each kind of finding. A clean file goes unmentioned."""
    for file in loaded:
        for sentence in _sentences(file):
            log.warning("%s: %s", printable(str(file.path)), sentence)


def _announced(loaded: Sequence[Loaded]) -> list[Example]:
    announce(loaded)
    return [example for file in loaded for example in file.examples]
