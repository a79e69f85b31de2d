"""The files of a study's results folder. They hold no text of the data and no absolute path.

study.json         the rows of the tables, and each one's cells
cells/NAME.json    what one row and seed trained, and its score on each question
questions/*.json   the questions of a split, in the order of those scores
"""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from metaqa.errors import UserError
from metaqa.files import atomic, check_version

FORMAT_VERSION = 1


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
        except (json.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
            raise UserError(f"{path}: is damaged; delete it and run the study again") from error


class Row(BaseModel):
    """An arm at one point of the grid."""

    label: str
    arm: str
    point: dict[str, Any]  # "adapt.shots": 16
    baseline: str | None = None  # the label of the row that it is compared with
    cells: list[str] = []


class Manifest(Saved):
    """study.json: the study's title and rows."""

    title: str
    rows: list[Row]
    outdated: list[str] = []  # cells whose settings or data have changed since they ran
    held_out: list[str] = []  # domains that take turns at being left out
    tuned_on: list[str] = []  # domains that settings were chosen on


class Questions(Saved):
    """The questions of a scored split, without their text."""

    split: str
    data: dict[str, str]  # file name -> hash
    ids: list[str]
    domains: list[str]
    passages: list[int]
    gold_words: list[int]


class Answers(BaseModel):
    """One decoder's result on each question. Scores are in [0, 1]."""

    em: list[int]
    f1: list[float]
    words: list[int]
    start: list[int]
    end: list[int]


class Scored(BaseModel):
    """A cell's results on one split, under each decoder."""

    questions: str  # the name of their file
    data: dict[str, str]  # file name -> hash
    device: str
    precision: str
    seconds: float
    decoders: dict[str, Answers]
    overlap: int = 0  # questions whose passages the model was trained on
    has_unanswerable: bool = False  # the whole split; only then may a foreign model abstain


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

    @property
    def windows(self) -> int:
        return sum(stage.windows for stage in self.stages.values())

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
