"""Which of a user's columns, or JSON keys, is which of ours."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from metaqa.data.reading.records import as_json
from metaqa.data.reading.suggestions import HEADINGS, OWN_MARK, is_suggestion
from metaqa.errors import UserError, option, some

# Each field's spellings, the preferred one first.
NAMES = {
    "id": ("qid", "id", "questionid"),
    "context": ("context", "passage", "paragraph", "text"),
    "question": ("question", "questions"),
    "answer": ("answers", "answer", "answertext", "answerstext"),
    "answer_start": ("answerstart", "answersanswerstart", "start"),
    "other_answers": ("otheranswers",),
    "is_impossible": ("isimpossible",),
    "domain": ("domain",),
}
# The keys that give JSON formats their shape.
STRUCTURE = {
    "data": ("data",),
    "paragraphs": ("paragraphs",),
    "qas": ("qas",),
    "detected_answers": ("detectedanswers",),
    "annotations": ("annotations", "completions"),
    "header": ("header",),
}
QUESTION_MARKS = ("?", "？", "؟")
DOCUMENT, CONFIDENCE = "document", " confidence"  # in the headings of `ask --each`'s table
_TELLING = re.compile(
    r"(context|passage|paragraph|text|question|answer(s?text)?|correction|corrected"
    r"|(correct(ed)?|right|true|gold|my|new|fixed|final)answer)s?\d*"
)
# `checked (x)` as people shorten it. A user's own sheet may have such a column too, so these
# count as ours only beside one of the sets of columns that show a sheet to be ours.
_CHECKED = ("checked", "check")
_OUR_COLUMNS = (
    {"metaqaanswer"},
    {"metaqastart"},
    {"id", "confidence", "domain"},
    {"answer", "confidence"},
    {"answer", "page", "sentence"},
)
_NOT_A_LETTER = re.compile(r"[\W_]+")


def simplify(name: str) -> str:
    return _NOT_A_LETTER.sub("", name).casefold() or name.strip()


def is_read_back(name: str) -> bool:
    """Whether a column of this name would be taken for one of ours."""
    return any(simplify(name) in spellings for spellings in (*Columns.names.values(), _CHECKED))


class Columns:
    """Matches names whatever their case, spaces and punctuation."""

    names: ClassVar[dict[str, tuple[str, ...]]] = (
        NAMES | STRUCTURE | {field: (simplify(heading),) for field, heading in HEADINGS.items()}
    )
    required: ClassVar[tuple[str, ...]] = ("question", "context")
    unread_sheets: ClassVar[tuple[str, ...]] = ()  # worksheets that hold no rows to read
    keeps_formats: ClassVar[bool] = False  # a workbook's numbers and dates come as `Formatted`

    def __init__(self, renames: Iterable[str] = (), keep_others: bool = False) -> None:
        self.keep_others = keep_others
        self.set_aside: dict[str, list[Any]] = {}  # the rows of a workbook's `unread_sheets`
        self.renames: dict[str, str] = {}
        renamable = NAMES | {"checked": ("checked", *Columns.names["checked"])}
        for rename in renames:
            ours, _, theirs = rename.partition("=")
            field = next((f for f, names in renamable.items() if simplify(ours) in names), None)
            if field is None or not theirs.strip():
                raise UserError(
                    f"{option('columns', [rename])}: write OURS=YOURS, "
                    f"with OURS one of {', '.join(renamable)}"
                )
            self.renames[field] = theirs
        taken = {simplify(theirs) for theirs in self.renames.values()}
        self._spellings = {
            field: [name for name in names if name not in taken]
            for field, names in self.names.items()
        } | {field: [simplify(theirs)] for field, theirs in self.renames.items()}
        self._matches: dict[tuple[str, ...], dict[str, str]] = {}
        self._seen: dict[str, None] = {}
        self._used: set[str] = set()

    @property
    def needs_question(self) -> bool:
        return "question" in self.required

    def recognises(self, field: str, names: Iterable[str]) -> bool:
        return any(simplify(name) in self._spellings[field] for name in names)

    def match(self, names: tuple[str, ...]) -> dict[str, str]:
        """The user's name for each field that is among `names`."""
        if names not in self._matches:
            simple = [(simplify(name), name) for name in names]
            found = {}
            is_ours = any(ours <= {key for key, _ in simple} for ours in _OUR_COLUMNS)
            for field, spellings in self._spellings.items():
                if field == "checked" and is_ours:
                    spellings = [*spellings, *_CHECKED]
                for spelling in spellings:
                    if len(matches := [name for key, name in simple if key == spelling]) > 1:
                        raise UserError(f"two columns are named {matches[0]!r}; rename one")
                    if matches:
                        found[field] = matches[0]
                        break
            if "answer" in found and "checked" in self._spellings and "checked" not in found:
                unread = ((key, name) for key, name in simple if name not in found.values())
                if own := next((name for key, name in unread if key in _CHECKED), None):
                    found[OWN_MARK] = own
            self._matches[names] = found
            self._seen |= dict.fromkeys(names)
            self._used |= set(found.values())
        return self._matches[names]

    def pick(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """A row's values under our names."""
        return {field: row[name] for field, name in self.match(tuple(row)).items()}

    def other_columns(self, row: Mapping[str, Any]) -> tuple[tuple[str, Any], ...]:
        """The names and values that are not read, if they are to be kept."""
        if not self.keep_others:
            return ()
        read = self.match(tuple(row))
        made = ["confidence"] * is_suggestion(read) + ["question_tokens"] * (
            "detected_answers" in read
        )
        skipped = {*read.values(), *made} - {read.get(OWN_MARK)}
        return tuple((as_json(k), as_json(v)) for k, v in row.items() if k not in skipped)

    def lacking(self, field: str, names: Iterable[str]) -> UserError:
        names = list(names)
        is_of_extract = "metaqawrote" in map(simplify, names)
        if self._is_document_table(names) and not is_of_extract:
            return UserError(
                "this is the table of `ask --each`, which holds no passages, so it cannot be "
                "trained on; ask again with an --out that ends in .xlsx, copy your corrections "
                "into that workbook, and keep its worksheet `answers`"
            )
        if DOCUMENT in map(simplify, names) and not self.recognises("question", names):
            return UserError(
                "this is a table of documents, which has no `question` column; to score it, pass "
                f"{option('fields')} to `evaluate`, and to learn from it, pass it to `extract`"
            )
        wanted = self.renames.get(field, field)
        found = some([repr(name[:30]) for name in names if name.strip()], 10) or "nothing"
        return UserError(
            f"no `{wanted}` column or key among {found}; "
            f"add it, or give its name with {option('columns', [f'{field}=NAME'])}"
            + f". If the labels alone say what is wanted, pass {option('hide_questions', True)}"
            * (field == "question" and self.recognises("context", names))
        )

    def _is_document_table(self, names: list[str]) -> bool:
        """Its headings are questions, each with a confidence unless that was deleted."""
        if DOCUMENT not in map(simplify, names):
            return False
        asks = any(name.rstrip().endswith(QUESTION_MARKS) for name in names)
        paired = any(f"{name}{CONFIDENCE}" in names for name in names)
        return paired or (asks and not self.recognises("answer", names))

    def check_renames(self) -> None:
        for field in self.renames:
            if not self.recognises(field, self._used):
                raise self.lacking(field, self._seen)

    def passed_over(self) -> list[str]:
        """Names that were not read though they seem to hold passages, questions or answers."""
        unread = (name for name in self._seen if name not in self._used)
        return [name for name in unread if _TELLING.fullmatch(simplify(name))]


class PassageColumns(Columns):
    """Those of rows that need no question."""

    required = ("context",)
