"""The files of a study's results folder. They hold no text of the data and no absolute path.

study.json         the rows of the tables, and each one's cells
cells/NAME.json    what one row and seed trained, and its score on each question
questions/*.json   the questions of a split, in the order of those scores
"""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from metaqa.errors import UserError
from metaqa.files import atomic, check_version
from metaqa.studies.inputs import digest, slug

FORMAT_VERSION = 1
_DAMAGE = json.JSONDecodeError, ValidationError, UnicodeError, KeyError, TypeError, RecursionError
CURE = "restore it from a copy, or delete it with the cells that need it and run the study again"


class Saved(BaseModel):
    """Base of the versioned JSON files in a results folder."""

    format_version: int = FORMAT_VERSION

    def write(self, path: Path) -> None:
        with atomic(path) as partial:
            partial.write_text(self.model_dump_json() + "\n", "utf-8")

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            saved = json.loads(path.read_text("utf-8"))
            check_version(saved["format_version"], FORMAT_VERSION, path)
            return cls(**saved)
        except OSError as error:
            raise UserError(f"{path}: cannot be read ({error.strerror}); {CURE}") from error
        except _DAMAGE as error:
            raise UserError(f"{path}: is damaged; {CURE}") from error


class StudyRow(BaseModel):
    """An arm at one point of the grid."""

    label: str
    arm: str
    point: dict[str, Any]  # "adapt.shots": 16
    baseline: str | None = None  # the label of the row that it is compared with
    other_baselines: list[str] = []
    cells: list[str] = []

    @property
    def baselines(self) -> list[str]:
        return [self.baseline, *self.other_baselines] if self.baseline else []


class Manifest(Saved):
    """study.json: the study's title and rows."""

    title: str
    rows: list[StudyRow]
    outdated: list[str] = []  # cells whose settings or data have changed since they ran
    held_out: list[str] = []  # domains that take turns at being left out
    tuned_on: list[str] = []  # domains that settings were chosen on


class Questions(Saved):
    """What a split's scores are for, without any text. A list is empty if it is not known."""

    split: str
    unit: Literal["question", "task", "field"] = "question"  # what has a score of its own
    data: dict[str, str]  # file name -> hash
    ids: list[str] = []
    domains: list[str]  # the domain, task or table folder of each
    passages: list[int] = []  # those with one number are resampled together
    gold_words: list[int] = []

    @property
    def name(self) -> str:
        """The name of its file. Cells are compared only where they share it."""
        return f"{slug(self.split)}-{digest(self.model_dump(exclude={'unit'}))}"


class Answers(BaseModel):
    """One decoder's scores, in [0, 1] and in the order of the `Questions`, and its spans."""

    em: list[int] = []
    f1: list[float]
    set_f1: list[float] = []  # of episodes, where it differs: see `score_set`
    words: list[int] = []
    start: list[int] = []
    end: list[int] = []


class Scores(BaseModel):
    """What scoring a model on a split gives."""

    decoders: dict[str, Answers]
    seconds: float = 0  # 0 if not known
    overlap: int = 0  # questions whose passages the model was trained on
    has_unanswerable: bool = False  # the whole split; only then may a foreign model abstain
    adapter: str = ""  # that of the episodes
    adapting_seconds: float = 0  # the mean over the episodes
    tables: dict[str, dict[str, Any]] = {}  # by folder: the counts of `score_table`, and more


class Scored(Scores):
    """A cell's scores on one split, with the data and the hardware that they came from."""

    questions: str  # the name of their file
    data: dict[str, str]  # file name -> hash
    device: str
    precision: str


class Trained(BaseModel):
    """A finished stage."""

    run: str  # the name of its folder under the work folder
    settings: dict[str, Any]
    data: dict[str, str]  # file name -> hash
    device: str
    precision: str
    windows: int  # 0 if none were counted, as under a user's adapter
    tokens: int
    seconds: float
    log: list[dict[str, int | float]]
    blank_answers: str = "unanswerable"  # what it ran under, unless `settings` say


class Result(Saved):
    """A finished cell."""

    row: str
    seed: int
    model: str  # the starting model
    model_hash: str | None  # of a local one
    sample_data: bool
    stages: dict[str, Trained]
    score: dict[str, Any]
    splits: dict[str, Scored] = {}
    held_out: str | None = None  # the domain that the first stages left out
    origin: str = ""  # what made the scores, if `study run` did not; it left no hashes

    @property
    def seconds(self) -> float:
        return sum(stage.seconds for stage in self.stages.values())


def manifest_path(out: Path) -> Path:
    return out / "study.json"


def result_path(out: Path, cell: str) -> Path:
    return out / "cells" / f"{cell}.json"


def questions_path(out: Path, name: str) -> Path:
    return out / "questions" / f"{name}.json"


def label(arm: str, point: dict[str, Any]) -> str:
    """As in "reptile, shots=16". A setting keeps its stage where two stages vary it."""
    names = [key.partition(".")[2] for key in point]
    keys = names if len(set(names)) == len(names) else list(point)
    return ", ".join([arm, *(f"{k}={v}" for k, v in zip(keys, point.values(), strict=True))])
