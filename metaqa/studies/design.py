"""Reading a study file."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from metaqa.errors import UserError
from metaqa.files import check_version
from metaqa.settings import Count, Precision, Share, Size, Weight

FORMAT_VERSION = 1
TRAINING_STAGES = ("warm_start", "train", "adapt")  # each starts from the one before
_OF_EPISODES = {"shots", "adapter", "adapter_settings", "adapt_on", "queries"}
Settings = dict[str, Any]
Seeds = Annotated[list[Count], Field(min_length=1)]
# stage -> setting -> the values to try
Grid = dict[
    Literal["warm_start", "train", "adapt", "score"],
    dict[str, Annotated[list[Any], Field(min_length=1)]],
]


class Score(BaseModel):
    """What to score, and which of the model's saved reader settings to replace."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    splits: Annotated[list[str], Field(min_length=1)] = ["oodomain_val"]
    domains: list[str] = []  # score only these domains of each split
    max_answer_tokens: Size | None = None
    length_prior_weight: Weight | None = None
    abstain_above: float | None = None
    blend: Share | None = None  # score start + blend * (trained - start), of the last stage
    # With `shots`, the model first adapts to that many labels of each task, in memory.
    shots: Count | None = None
    adapter: str | None = None
    adapter_settings: Settings | None = None
    adapt_on: str | None = None  # where the labels come from; else from the scored tasks
    queries: Size | None = None

    @model_validator(mode="after")
    def _episodes_have_shots(self) -> Self:
        if self.shots is None and self.of_episodes:
            raise ValueError(f"{next(iter(self.of_episodes))} needs `shots`")
        return self

    @property
    def overrides(self) -> Settings:
        return self.model_dump(exclude={"splits", "domains", *_OF_EPISODES}, exclude_none=True)

    @property
    def of_episodes(self) -> Settings:
        return self.model_dump(include=_OF_EPISODES, exclude_none=True)


class _Table(BaseModel):
    """Keys that both the study and an arm may set. The arm's value overrides the study's."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str | None = None
    grid: Grid = {}
    score: Settings = {}

    @field_validator("seeds", check_fields=False)
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("name each seed once")
        return seeds


class Arm(_Table):
    """One of the methods that a study compares: a table under `[arms]`."""

    seeds: Seeds | None = None
    baseline: str | None = None
    warm_start: Settings | Literal[False] | None = None  # false: skip the study's stage
    train: Settings | Literal[False] | None = None
    adapt: Settings | Literal[False] | None = None


class Study(_Table):
    """The contents of a study file."""

    format_version: int = FORMAT_VERSION
    title: str = ""
    seeds: Seeds = [0]
    baseline: str
    precision: Precision = "auto"
    leave_one_out: list[str] | bool = False  # true: each domain of the first scored split
    tuned_on: list[str] = []  # domains that settings were chosen on
    share_lower_layers: bool = False  # keep frozen layers' outputs on disk, for every cell
    warm_start: Settings | None = None
    train: Settings | None = None
    adapt: Settings | None = None
    arms: dict[str, Arm]


def read_study(path: Path) -> Study:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise UserError(f"{path}: no such file; pass a study's TOML file") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path}: not valid TOML ({error}); mend it") from error
    if isinstance(version := table.get("format_version"), int):
        check_version(version, FORMAT_VERSION, path)
    try:
        study = Study(**table)
    except ValidationError as error:
        raise UserError(f"{path}: {complaint(error)}") from error
    for baseline in (study.baseline, *(arm.baseline for arm in study.arms.values())):
        if baseline is not None and baseline not in study.arms:
            raise UserError(
                f"{path}: the baseline {baseline!r} is no arm; name one of {', '.join(study.arms)}"
            )
    return study


def complaint(error: ValidationError) -> str:
    first = error.errors()[0]
    place = ".".join(str(part) for part in first["loc"] if "[" not in str(part))
    problem = "unknown key" if first["type"] == "extra_forbidden" else first["msg"].lower()
    return (
        f"{place}: {problem.removeprefix('value error, ')}; docs/how-to/studies.md lists the keys"
    )
