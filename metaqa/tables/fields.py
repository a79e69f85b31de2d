"""A table's fields, from a TOML file, a list of questions or a dict."""

import os
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError
from pydantic.dataclasses import dataclass

from metaqa.data.reading.columns import simplify
from metaqa.data.reading.questions import read_questions
from metaqa.data.reading.text import decode, read_bytes
from metaqa.errors import UserError
from metaqa.heads.reranking.question import Question
from metaqa.plugins import import_object, import_path
from metaqa.settings import STRICT, ReadSettings
from metaqa.tables.headings import ABSENT, RESERVED
from metaqa.tables.values.base import FieldType, Text
from metaqa.tables.values.choices import Boolean, Choice
from metaqa.tables.values.dates import Date
from metaqa.tables.values.durations import Duration
from metaqa.tables.values.money import Money
from metaqa.tables.values.names import Name
from metaqa.tables.values.numbers import Number
from metaqa.tables.values.patterns import Pattern
from metaqa.tables.values.plugin import OwnType

TYPES: dict[str, type[FieldType]] = {"text": Text, "name": Name, "date": Date}
TYPES |= {"duration": Duration, "number": Number, "money": Money}
TYPES |= {"boolean": Boolean, "choice": Choice}
_MOST_FIELDS, _MOST_CHOICES = 200, 100
FieldsLike = str | os.PathLike[str] | Sequence[str] | Mapping[str, Any]


@dataclass(frozen=True, config=STRICT)
class Field:
    """One column of a table."""

    name: str
    question: str
    type: str | Callable[[str], str | None] = "text"
    several: bool = False
    day_first: bool | None = None  # how to read 5/8/14, where nothing else tells
    language: Literal["en", "de", "es", "fr", "it", "nl", "pt"] = "en"  # of dates and numbers
    choices: tuple[str, ...] = ()  # of the type `choice`
    pattern: str = ""  # a regular expression that each value matches

    @cached_property
    def kind(self) -> FieldType:
        """What its type does."""
        if self.pattern:
            return Pattern(self.language, pattern=self.pattern)
        if self.choices:
            return Choice(self.language, self.choices)
        if isinstance(self.type, str) and self.type in TYPES:
            return TYPES[self.type](self.language)
        function = import_object(self.type) if isinstance(self.type, str) else self.type
        if not callable(function):
            raise UserError(f"{self.type}: a type is a function from text to a value, or None")
        return OwnType(self.language, function=function)

    @cached_property
    def asked(self) -> Question:
        """What a reranker knows of it."""
        is_typed = self.kind.mentions("") is not None
        return Question(self.question, self.several, is_typed, self.kind.is_parsed)

    def key(self, value: str) -> str:
        """As the type's `key`. Text that the type cannot read is known by its letters."""
        return self.kind.key(value) if self.can_read(value) else Text().key(value)

    def can_read(self, value: str) -> bool:
        return not self.kind.is_parsed or bool(self.kind.normalise(value))

    def same(self, first: str, second: str) -> bool:
        """Whether two texts spell the same value. Unreadable ones must have the same letters."""
        one, other = self.kind.normalise(first), self.kind.normalise(second)
        if one and other:
            return self.kind.same(one, other)
        return not one and not other and Text().same(first, second)

    def as_dict(self) -> dict[str, Any]:
        """As JSON can hold it."""
        named = self.type if isinstance(self.type, str) else import_path(self.type)
        own = {"type": named, "choices": [*self.choices]}
        return {
            k: v for k, v in (asdict(self) | own).items() if v or k not in ("choices", "pattern")
        }


def load_fields(fields: FieldsLike, encoding: str = "utf-8") -> list[Field]:
    """From a TOML file, a file or a list of questions, or a dict with the TOML file's shape."""
    if not isinstance(fields, str | os.PathLike):
        return _checked(fields, "fields")
    path = Path(fields).expanduser()
    if path.suffix.lower() != ".toml":
        asked = read_questions(path, ReadSettings(encoding=encoding))
        return _checked([example.question for example in asked], str(path))
    if not path.is_file():
        raise UserError(f"{path}: no such file; check the path")
    try:
        table = tomllib.loads(decode(read_bytes(path), encoding))
    except (UserError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path}: cannot be read as TOML: {error}") from error
    return _checked(table, str(path))


def _checked(given: Any, source: str) -> list[Field]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif isinstance(given, list | tuple) and all(isinstance(one, str) for one in given):
        pairs = [(question.strip(), question) for question in given]
    else:
        raise UserError(f"{source}: pass a file, a list of questions, or a dict from names")
    if not 0 < len(pairs) <= _MOST_FIELDS:
        raise UserError(f"{source}: has {len(pairs)} fields; give from 1 to {_MOST_FIELDS}")
    fields, taken = [], set(RESERVED)
    for name, own in pairs:
        fields.append(_field(name, {"question": own} if isinstance(own, str) else own, source))
        if simplify(name) in taken:
            raise UserError(f"{source}: another column is named {name!r} already; rename this one")
        taken.add(simplify(name))
    return fields


def _field(name: str, own: Any, source: str) -> Field:
    place = f"{source}: field {name!r}"
    if not isinstance(own, Mapping) or name in ("question", "several") or not str(name).strip():
        raise UserError(f'{place}: write a line [NAME], and under it question = "..."')
    try:
        field = Field(**{**own, "name": name})
    except ValidationError as error:
        problem = error.errors()[0]
        keys = "question, type, several, day_first, language, choices and pattern"
        raise UserError(
            f"{place}: {problem['loc'][0]}: {problem['msg'].lower()}; a field has {keys}"
        ) from error
    if not field.question.strip():
        raise UserError(f"{place}: its question is empty; write one")
    if isinstance(field.type, str) and field.type not in TYPES and ":" not in field.type:
        raise UserError(
            f"{place}: there is no type {field.type!r}; write {', '.join(TYPES)} or MODULE:FUNCTION"
        )
    try:
        _check_form(field)
    except UserError as error:
        raise UserError(f"{place}: {error}") from error
    return field


def _check_form(field: Field) -> None:
    """Its pattern and its choices."""
    if field.pattern and field.type != "text":
        raise UserError("a pattern says what its values are, so drop its type")
    if field.pattern and Pattern(pattern=field.pattern).compiled.fullmatch("", timeout=1):
        raise UserError("its pattern matches an empty text; make some part of it required")
    choices = field.choices
    if (
        (field.type == "choice") != bool(choices)
        or len(choices) == 1
        or len(choices) > _MOST_CHOICES
    ):
        raise UserError(
            f'write type = "choice", and from 2 to {_MOST_CHOICES} choices = ["a", "b"]'
        )
    if len({*choices}) < len(choices) or any(c != c.strip() or c in ("", ABSENT) for c in choices):
        raise UserError(f"its choices must differ, and none may be empty, padded or {ABSENT}")
    if field.several and field.type in ("choice", "boolean"):
        raise UserError("it has one value; for several, make a boolean field for each choice")
