"""Reading a study file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from metaqa.errors import UserError
from metaqa.files import check_version
from metaqa.settings import Count, Precision, Share, Size, Weight

FORMAT_VERSION = 1
TRAINING_STAGES = ("warm_start", "train", "adapt")  # each starts from the one before
_OF_READER = {"max_answer_tokens", "length_prior_weight", "abstain_above", "blend"}
_OF_EPISODES = {"adapter", "adapter_settings", "adapt_on", "queries", "hide_questions"}
_OF_TABLES = {"pool", "scored", "measure", "reranker", "reading"}
_T = TypeVar("_T")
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
    hide_questions: bool | None = None
    # With `pool`, the splits are tables, and `extract` learns from `shots` rows of each.
    pool: tuple[Size, Size] | None = None  # the first and last row to draw them from
    scored: tuple[Size, Size] | None = None  # the first and last row to score
    measure: str | None = None  # MODULE:FUNCTION, which gives further figures
    reranker: str | None = None  # as for `extract`
    reading: Literal["auto", "full"] | None = None  # likewise, but it is full unless it is set

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        given = self.model_dump(exclude_none=True).keys()
        for keys, needed in ((_OF_EPISODES | _OF_TABLES, "shots"), (_OF_TABLES, "pool")):
            if given & keys and needed not in given:
                raise ValueError(f"{min(given & keys)} needs `{needed}`")
        if self.pool and given & _OF_EPISODES:
            raise ValueError(f"{min(given & _OF_EPISODES)} is not for tables; drop it or `pool`")
        pool, scored = self.pool, self.scored
        if pool and scored and max(pool[0], scored[0]) <= min(pool[1], scored[1]):
            raise ValueError("pool and scored must share no row")
        return self

    @property
    def overrides(self) -> Settings:
        return self.model_dump(include=_OF_READER, exclude_none=True)

    def table_rows(self) -> tuple[slice, slice]:
        """The pool, and the rows to score, which by default are all those after it."""
        assert self.pool
        first, last = self.scored or (self.pool[1] + 1, None)
        return slice(self.pool[0] - 1, self.pool[1]), slice(first - 1, last)

    def chosen(self, groups: Mapping[str, _T], split: str) -> dict[str, _T]:
        """Those of a split's domains, tasks or folders that are to be scored."""
        if missing := sorted(set(self.domains) - groups.keys()):
            raise UserError(f"score.domains names {', '.join(missing)}, which {split} lacks")
        return {name: groups[name] for name in self.domains or groups}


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
    baseline: str | list[str] = []
    warm_start: Settings | Literal[False] | None = None  # false: skip the study's stage
    train: Settings | Literal[False] | None = None
    adapt: Settings | Literal[False] | None = None


class Study(_Table):
    """The contents of a study file."""

    format_version: int = FORMAT_VERSION
    title: str = ""
    seeds: Seeds = [0]
    baseline: str | Annotated[list[str], Field(min_length=1)]
    precision: Precision = "auto"
    leave_one_out: list[str] | bool = False  # true: each domain of the first scored split
    tuned_on: list[str] = []  # domains that settings were chosen on
    share_lower_layers: bool = False  # keep frozen layers' outputs on disk, for every cell
    warm_start: Settings | None = None
    train: Settings | None = None
    adapt: Settings | None = None
    arms: dict[str, Arm]

    def baselines(self, arm: Arm) -> list[str]:
        """The arms that this one is compared with."""
        named = arm.baseline or self.baseline
        return [named] if isinstance(named, str) else named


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
    for baseline in (
        name for arm in (Arm(), *study.arms.values()) for name in study.baselines(arm)
    ):
        if baseline not in study.arms:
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
