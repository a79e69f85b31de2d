"""A training run inside a study, named by everything that decides its weights."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from metaqa.data.layout import find_split
from metaqa.errors import UserError
from metaqa.runs.inputs import validation_tasks
from metaqa.settings.commands import CONFIGS, Config
from metaqa.settings.inheritance import with_inherited
from metaqa.settings.layers import flatten, resolve
from metaqa.studies.design import Settings
from metaqa.studies.inputs import digest, model_hash, portable, split_hashes
from metaqa.studies.records import Trained

SET_BY_THE_STUDY = {
    "model": "set `model` above the tables, or in an arm",
    "seed": "set `seeds` above the tables, or in an arm",
    "data": "pass --data",
    "device": "pass --device",
    "out": "pass --work",
    "resume": "a study always resumes",
    "overwrite": "pass --redo",
}
NO_EFFECT_ON_WEIGHTS = {"log_every", "checkpoint_every", "micro_batch_size", "cosine_every"}
NO_EFFECT_ON_WEIGHTS |= {"keep_text", "keep_checkpoint", "trust_code", "inherit"}
# These always count toward a stage's name. Any other setting counts only where it differs from
# its field's default, so that a new one renames no finished run. Never add to this list.
_FORMAT_1_SETTINGS = """
    adapt_lr adapt_on adapt_shots adapt_steps adapted_layers adversary adversary_in_domain_only
    adversary_weight algorithm augment augment_tasks backwards batch_size beta1 blend
    brevity_penalty columns copies decoder deletion_p discriminator_lr discriminator_memory
    discriminator_refresh discriminator_steps discriminator_width domains empty_windows encoding
    episodes epochs freeze_encoder holdout inner_steps keep keep_inner_state length_penalty
    length_prior_weight length_threshold lr max_answer_tokens max_questions optimiser outer_lr
    outer_momentum outer_optimiser outer_schedule overlap_tokens precision question_tokens replay
    replay_share report_splits sampling_exponent schedule seed shots size_by source span_weight
    start_competes steps strict support_size synonym_max synonym_min synonym_p task_weights
    tasks_per_episode train train_splits val val_questions validate_every warmup weight_decay
    window_tokens
"""
# Its default was "unanswerable" when the first runs were named. So it counts toward a name
# whenever a study sets it, to either value, and never otherwise.
BLANKS = "blank_answers"


@dataclass(frozen=True)
class Stage:
    """One training run of a cell, with the settings and data hashes that identify it."""

    run: str  # the name of its folder under the work folder
    config: Config  # with the study's starting model, and no folder or device yet
    settings: dict[str, Any]
    data: dict[str, str]

    @classmethod
    def plan(
        cls,
        table: Settings,
        run: Settings,
        starts_from: str,
        carried: Settings | None = None,
    ) -> "Stage":
        """`run` holds the model, seed, data and precision. `starts_from` names the weights.

        `carried` holds the settings that those weights come with, as far as they are known yet.
        """
        table = dict(table)
        command, preset = table.pop("command", None), table.pop("preset", None)
        if command not in list(CONFIGS):
            raise UserError(f"set `command` to one of {', '.join(CONFIGS)}")
        for key in sorted(table.keys() & SET_BY_THE_STUDY):
            raise UserError(f"a stage cannot set {key}; {SET_BY_THE_STUDY[key]}")
        if command != "finetune":
            table.setdefault("report_splits", [])  # the study scores what it needs itself
        # A study compares trainers, so a first stage that did harm must show it.
        defaults: Settings = {"start_competes": command == "finetune"}
        config = resolve(command, run | table, preset, defaults)
        if carried:
            config = with_inherited(config, carried)
        settings, data = _settings(config), split_hashes(_splits_read(config), run["data"])
        if config.loop.blend == "auto":  # runs under another rule must not pass for this one
            settings["blend_rule"] = "by folds" if config.loop.blend_folds else "by labels"
        if config.teaching.teacher and (teacher := model_hash(config.teaching.teacher)):
            data["teacher"] = teacher
        formerly = resolve(command, run | table, preset, defaults | {BLANKS: "unanswerable"})
        if formerly.read.blank_answers == config.read.blank_answers:
            settings[BLANKS] = config.read.blank_answers
        return cls(f"{command}-{digest(starts_from, settings, data)}", config, settings, data)

    def changes_since(self, trained: Trained) -> list[str]:
        defaults = unrecorded_settings(self.config)
        then, now = defaults | trained.settings, defaults | self.settings
        if BLANKS not in trained.settings:  # it ran under the default of its day, and keeps that
            then[BLANKS] = trained.blank_answers
            now[BLANKS] = self.settings.get(BLANKS, trained.blank_answers)
        return changed_settings(then, now) + changed_files(trained.data, self.data)


def changed_settings(then: Settings, now: Settings) -> list[str]:
    return [f"{k} was {then.get(k)}, now {v}" for k, v in now.items() if then.get(k) != v]


def changed_files(then: dict[str, str], now: dict[str, str]) -> list[str]:
    return [f"{name} differs" for name in then | now if then.get(name) != now.get(name)]


def _settings(config: Config) -> dict[str, Any]:
    left_out = NO_EFFECT_ON_WEIGHTS | SET_BY_THE_STUDY.keys() - {"seed"}
    always, defaults = _FORMAT_1_SETTINGS.split(), unrecorded_settings(config)
    return {"command": config.command} | {
        key: portable(value)
        for key, value in flatten(config).items()
        if key not in left_out and (key in always or portable(value) != defaults[key])
    }


def unrecorded_settings(config: Config) -> Settings:
    """A setting that a stage does not record had its field's default."""
    groups = (type(getattr(config, group.name)) for group in fields(config))
    return {key: portable(value) for group in groups for key, value in asdict(group()).items()}


def _splits_read(config: Config) -> list[str]:
    """The splits that a run trains or selects on."""
    flat = flatten(config)
    if tasks := validation_tasks(config):
        val = tasks
    elif (val := flat["val"]) == "auto":
        val = (
            "oodomain_val" if find_split("oodomain_val", flat["data"]).is_dir() else "indomain_val"
        )
    support = flat["adapt_on"] if flat["adapt_shots"] else None
    named = [*flat.get("train_splits", ()), flat.get("train"), flat.get("replay"), support, val]
    return [split for split in (*named, flat["unlabelled"]) if split]
