"""From a study file to its rows and cells. A cell is a row with one seed."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from metaqa.errors import UserError
from metaqa.settings import Precision
from metaqa.settings.inheritance import inheritable_settings
from metaqa.settings.layers import flatten, merged
from metaqa.storage.model_files import load_settings, locate
from metaqa.studies.design import TRAINING_STAGES, Arm, Score, Settings, Study, complaint
from metaqa.studies.inputs import (
    digest,
    model_hash,
    portable,
    slug,
    split_hashes,
    split_kinds,
    split_name,
)
from metaqa.studies.protocols import held_out_domains, leaving_out, with_placeholders_filled
from metaqa.studies.records import Result, StudyRow, label
from metaqa.studies.stages import Stage, changed_files, changed_settings

_DEFAULTS: dict[str, Settings] = {
    # Stages share a seed, so `train` would otherwise repeat the warm start's very windows.
    "warm_start": {"backwards": True},
    "adapt": {"command": "finetune"},
}


@dataclass(frozen=True)
class StudyCell:
    """One experiment of a study: an arm, at one point of the grid, with one seed."""

    name: str
    row: StudyRow
    seed: int
    model: str  # the starting model
    stages: dict[str, Stage]
    score: Score
    precision: Precision
    held_out: str | None = None  # where each domain in turn is left out, one of them, or a family
    shares_lower: bool = False

    @property
    def score_settings(self) -> Settings:
        own = self.score.model_dump(exclude={"splits"}, exclude_defaults=True)
        return {"precision": self.precision} | {key: portable(v) for key, v in own.items()}

    @property
    def per_domain(self) -> bool:
        """Whether the cell trains a model for each domain."""
        return any(stage.settings.get("per_domain") for stage in self.stages.values())

    @property
    def shared_top_layers(self) -> int | None:
        """How many layers are left to run in scoring, if outputs of the others are shared."""
        stages = list(self.stages.values()) if self.shares_lower else []
        top = stages[-1].settings.get("top_layers") if stages else None
        return None if top == "auto" else top

    def data_hashes(self, split: str, data: str | None) -> dict[str, str]:
        """The hashes of all the files that scoring this split reads."""
        if self.score.pool:
            kinds = self.score.chosen(split_kinds(split, data), split)
            return {name: kind.digest for name, kind in kinds.items()}
        return split_hashes([split, *filter(None, [self.score.adapt_on])], data)

    def unscored(self, result: Result | None) -> list[str]:
        return [s for s in self.score.splits if not result or split_name(s) not in result.splits]

    def changes_since(self, result: Result, data: str | None) -> list[str]:
        """Why a saved result is not this cell's, if it is not."""
        then = {"model": result.model, "stages": list(result.stages), **result.score}
        now = {"model": portable(self.model), "stages": list(self.stages), **self.score_settings}
        changes = changed_settings(then, dict.fromkeys(then) | now)
        if not result.origin and model_hash(self.model) not in (None, result.model_hash):
            changes.append("the starting model's files differ")
        for name, stage in self.stages.items():
            if name in result.stages:
                changes += [f"{name}: {c}" for c in stage.changes_since(result.stages[name])]
        for split in self.score.splits:
            scored = result.splits.get(split_name(split))
            if scored and scored.data and (hashes := self.data_hashes(split, data)):
                changes += changed_files(scored.data, hashes)
        return changes


def plan(
    study: Study, path: Path, data: str | None, more_splits: Sequence[str] = ()
) -> tuple[list[StudyRow], list[StudyCell]]:
    """Cells come seed by seed and point by point, so a half-run study already compares arms."""
    rows, cells, held_out = [], [], held_out_domains(study, data)
    for name, arm in study.arms.items():
        for place, point in enumerate(_points(study, arm)):
            shown = {key: portable(value) for key, value in point.items()}
            rows.append(row := StudyRow(label=label(name, shown), arm=name, point=shown))
            for turn, seed in enumerate(arm.seeds or study.seeds):
                try:
                    made = [_cell(study, row, point, seed, data, more_splits, d) for d in held_out]
                except UserError as error:
                    raise UserError(f"{path}: arm {row.label}: {error}") from error
                cells += [(turn, place, cell) for cell in made]
                row.cells += [cell.name for cell in made]
                is_fixed = not made[0].stages and not made[0].score.shots
                if is_fixed and "{seed}" not in str(arm.model or study.model):
                    break  # nothing is left to chance, so other seeds would repeat this one
    for stage in study.grid:
        if not any(key.startswith(f"{stage}.") for row in rows for key in row.point):
            raise UserError(f"{path}: grid.{stage} applies to no arm; add the stage or drop it")
    names = Counter(cell.name.casefold() for *_, cell in cells)
    if twice := [name for name, count in names.items() if count > 1]:
        raise UserError(f"{path}: two cells would be named {twice[0]}; rename an arm or a value")
    for row in rows:
        if baselines := _baselines(study, row, rows):
            row.baseline, *row.other_baselines = baselines
    return rows, [cell for *_, cell in sorted(cells, key=lambda entry: entry[:2])]


def _tables(study: Study, arm: Arm) -> dict[str, Settings]:
    """The arm's settings for each stage that it has."""
    tables = {}
    for stage in (*TRAINING_STAGES, "score"):
        shared, own = getattr(study, stage), getattr(arm, stage)
        if own is not False and (shared, own) != (None, None):
            tables[stage] = merged(shared or {}, own or {})
    return tables


def _points(study: Study, arm: Arm) -> list[dict[str, Any]]:
    """Every combination of the arm's grid and of the study's settings that the arm leaves open."""
    axes = {
        f"{stage}.{key}": values
        for stage, grid in study.grid.items()
        for key, values in grid.items()
        if stage in _tables(study, arm) and key not in (getattr(arm, stage) or {})
    }
    axes |= {f"{stage}.{k}": v for stage, grid in arm.grid.items() for k, v in grid.items()}
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _cell(
    study: Study,
    row: StudyRow,
    point: dict[str, Any],
    seed: int,
    data: str | None,
    more_splits: Sequence[str],
    left_out: Sequence[str],
) -> StudyCell:
    arm = study.arms[row.arm]
    if not (model := arm.model or study.model):
        raise UserError("has no starting model; set `model` above the tables, or in the arm")
    tables = _tables(study, arm)
    for place, value in point.items():
        name, _, key = place.partition(".")
        key, _, inner = key.partition(".")  # as in adapter_settings.lr
        own = {**tables.get(name, {}).get(key, {}), inner: value} if inner else value
        tables[name] = merged(tables.get(name, {}), {key: own})
    if held_out := "+".join(left_out) or None:
        tables = leaving_out(tables, left_out)
    shots = tables.get("adapt", {}).get("shots")
    if with_placeholders_filled(tables["score"], seed, 0) != tables["score"]:
        raise UserError("all cells are scored on the same questions; drop the {...} from `score`")
    model, tables = with_placeholders_filled([model, tables], seed, shots)
    try:
        score = Score(**tables["score"])
    except ValidationError as error:
        raise UserError(f"score.{complaint(error)}") from error
    score.splits = list(dict.fromkeys([*score.splits, *more_splits]))
    if len(set(map(split_name, score.splits))) < len(score.splits):
        raise UserError(f"two of {', '.join(score.splits)} have the same name; rename one")
    if shots == 0 and "unlabelled" not in tables["adapt"]:
        del tables["adapt"]

    starts_from = f"start-{digest(model_hash(model) or model)}"
    stages, carried = {}, _saved_settings(model)
    run = {"model": model, "seed": seed, "data": data, "precision": study.precision}
    for name in TRAINING_STAGES:
        if name in tables:
            try:
                table = _DEFAULTS.get(name, {}) | tables[name]
                stages[name] = Stage.plan(table, run, starts_from, carried)
            except UserError as error:
                raise UserError(f"{name}: {error}") from error
            starts_from, carried = stages[name].run, flatten(stages[name].config)
    if any(stage.settings.get("per_domain") for stage in list(stages.values())[:-1]):
        raise UserError("per_domain gives several models, so only the last stage may set it")
    if score.shots is not None and any(s.settings.get("per_domain") for s in stages.values()):
        raise UserError("score.shots adapts one model to each task, so drop per_domain")
    name = slug(row.label if held_out is None else f"{row.label} for {held_out}")
    name, shares = f"{name}-seed{seed}", study.share_lower_layers
    return StudyCell(name, row, seed, model, stages, score, study.precision, held_out, shares)


def _saved_settings(model: str) -> Settings | None:
    """A local model's saved settings, if any. A hub model's are looked up when it is trained."""
    if not any(Path(model, part, "metaqa.json").expanduser().is_file() for part in ("", "model")):
        return None
    return inheritable_settings(load_settings(locate(model)))


def _baselines(study: Study, row: StudyRow, rows: list[StudyRow]) -> list[str]:
    """The labels of each baseline arm's first row at the same point of the study's grid."""
    shared = {f"{stage}.{key}" for stage, grid in study.grid.items() for key in grid}
    first: dict[str, str] = {}
    for other in rows:
        keys = shared & row.point.keys() & other.point.keys()
        if all(row.point[key] == other.point[key] for key in keys):
            first.setdefault(other.arm, other.label)
    arms = study.baselines(study.arms[row.arm])
    return [first[arm] for arm in arms if first.get(arm, row.label) != row.label]
