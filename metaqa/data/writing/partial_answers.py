"""The answers so far to a long `predict`, kept so that it can go on after a kill."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from metaqa.data.writing.predictions import Pairs, prediction_row
from metaqa.data.writing.rows import json_line
from metaqa.errors import UserError, option, some
from metaqa.examples import Example, Prediction

_KEY = "started_with"
_START = f'{{"{_KEY}": '.encode()


class PartialAnswers:
    """`OUT.partial`: a line for each answer, as in a .jsonl output, written as it comes.

    The first line also says what the work was started with: its input, model and settings.
    """

    def __init__(self, out: Path) -> None:
        self.path, self.count = out.with_name(f"{out.name}.partial"), 0
        self._job: Mapping[str, Any] = {}
        self._whole_bytes = 0

    def start(self, job: Mapping[str, Any], ids: Iterable[str], resume: bool) -> None:
        """Count the answers that need not be found again."""
        self._job = job
        if not self.path.exists():
            return
        with self.path.open("rb") as handle:
            if not _START.startswith(handle.read(len(_START)).rstrip(b"\0")):
                raise UserError(
                    f"{self.path}: metaqa did not write this, and needs its name; "
                    f"move it, or choose another {option('out')}"
                )
        for (row, size), key in zip(self._rows() if resume else (), ids, strict=False):
            then = job if self.count else row[_KEY]
            if changed := [name for name in job if then.get(name) != job[name]]:
                raise UserError(
                    f"{self.path}: holds answers from another {some([*map(option, changed)])}; "
                    f"go on with the same, or pass {option('no_resume')} to discard them"
                )
            if row["id"] != key:
                break
            self.count, self._whole_bytes = self.count + 1, self._whole_bytes + size

    def extend(self, pairs: Pairs) -> None:
        """Each answer reaches the system before the next is asked for."""
        with self.path.open("ab") as handle:
            handle.truncate(self._whole_bytes)
            for example, prediction in pairs:
                first = {} if self.count else {_KEY: self._job}
                handle.write(json_line(first | prediction_row(example, prediction)).encode())
                handle.flush()
                self.count += 1

    def predictions(self) -> Iterator[Prediction]:
        return (_prediction(row) for row, _ in self._rows())

    def _rows(self) -> Iterator[tuple[dict[str, Any], int]]:
        """Each row and its size, up to the first that is torn or damaged."""
        with self.path.open("rb") as handle:
            for line in handle:
                try:
                    row = json.loads(line)
                    _prediction(row), row["id"], dict(row.get(_KEY, {}))
                except (ValueError, LookupError, TypeError):
                    return
                if line.endswith(b"\n"):
                    yield row, len(line)


def _prediction(row: dict[str, Any]) -> Prediction:
    span = row["text"], row["start"], row["end"], row["confidence"]
    return Prediction(*span, runners_up=tuple(map(_prediction, row.get("runners_up", ()))))


def questions_hash(examples: Iterable[Example]) -> str:
    digest = hashlib.sha256()
    for example in examples:
        digest.update(ascii((example.id, example.context, example.question)).encode())
    return digest.hexdigest()
