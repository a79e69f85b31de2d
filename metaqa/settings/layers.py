"""Flat settings, as TOML files hold them, to a validated Config and back."""

import difflib
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, TypeVar

import tomli_w
from pydantic import ValidationError

from metaqa.errors import UserError, option
from metaqa.settings.commands import CONFIGS, Config
from metaqa.settings.method import DEFAULT_READER, HEAD_ALGORITHMS, RERANKER_ALGORITHMS

SAVED_CONFIG = "config.toml"
REPLACEMENT = "replacement.partial"  # where a run works until it can overwrite an older one
_T = TypeVar("_T")
_C = TypeVar("_C", bound=Config)
_INHERITED: tuple[str, ...] = ("window_tokens", "overlap_tokens", "question_tokens")
_INHERITED += ("max_answer_tokens", "length_prior_weight")
# What a model may record of how it is to be tuned.
RECIPE: tuple[str, ...] = ("optimiser", "lr", "beta1", "weight_decay", "schedule", "warmup")
RECIPE += ("batch_size", "top_layers", "epochs", "min_steps", "blend", "abstain_above")
RECIPE += ("length_penalty", "every_occurrence")
_DEFAULTS = Path(__file__).with_name("defaults.toml")
_PRESETS = Path(__file__).parents[2] / "configs" / "presets"  # by path: `configs` may be a user's
_NONE = "None"  # TOML has no null, so it is spelt as on the command line
_IN_EVERY_SAVED_CONFIG = {"model", "seed", "adapt_lr", "discriminator_refresh", "question_tokens"}
# What a run did if its config.toml is older than these settings.
_BEFORE_THEY_WERE_SETTINGS = {
    "every_occurrence": False,
    "blank_answers": "unanswerable",
    "top_layers": _NONE,
}
_OF_ONE_CALL = ("out", "resume", "overwrite", "trust_code", "inherit")


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def resolve(
    command: str,
    settings: Mapping[str, Any],
    preset: str | Sequence[str] | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Config:
    """The command's defaults, then `defaults`, then each preset, and then `settings`."""
    presets = [preset] if isinstance(preset, str) else preset or []
    layers = [*((name, read_preset(name, command)) for name in presets), ("", settings)]
    chosen: dict[str, Any] = {}
    for _, layer in layers:
        chosen = merged(chosen, layer)
    _check_keys(chosen, command, "settings")
    if command == "finetune" and chosen.get("unlabelled") not in (None, _NONE):
        chosen.setdefault("train", None)
    if "epochs" in chosen and command != "meta":
        chosen.setdefault("min_steps", 0)  # a length that was asked for has no default floor
    ours = _read(_DEFAULTS)
    ours["finetune"]["model"] = ours["head"]["model"] = ours["reranker"]["model"] = DEFAULT_READER
    algorithm = "head" if (asked := str(chosen.get("algorithm"))) in HEAD_ALGORITHMS else asked
    algorithm = "reranker" if asked in RERANKER_ALGORITHMS else algorithm
    flat = ours[command] | ours.get(algorithm, {}) | dict(defaults or {}) | chosen
    if isinstance(splits := flat.get("train_splits"), list | tuple) and "fields_train" in splits:
        flat.setdefault("tasks_by", "question")
    inherited = _INHERITED + RECIPE * (command == "finetune")
    flat.setdefault("inherit", [key for key in inherited if key not in chosen])
    groups: dict[str, dict[str, Any]] = {group.name: {} for group in fields(CONFIGS[command])}
    for key, group in _groups(command).items():
        if key in flat:
            value = str(flat[key]) if isinstance(flat[key], Path) else flat[key]
            groups[group][key] = None if isinstance(value, str) and value == _NONE else value
    try:
        config = CONFIGS[command](**groups)  # type: ignore[arg-type]  # pydantic builds the groups
    except ValidationError as error:
        raise explained(error) from error
    if settings.get("trust_code") is not True:
        _refuse_unasked_code(flatten(config), layers)
    return config


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Two layers of settings as one. A later `epochs` drops an earlier `steps`, which would win."""
    return {k: v for k, v in under.items() if k != "steps" or "epochs" not in over} | dict(over)


def with_saved_run(command: str, settings: Mapping[str, Any], presets: Sequence[str]) -> list[str]:
    """The presets, after the run's own config.toml if the run is being resumed."""
    run = resolve(command, {**settings, "trust_code": True}, presets).run
    saved = saved_config_path(Path(run.out or "").expanduser())
    is_run = run.resume and run.out and saved.is_file() and saved.with_name("run.json").is_file()
    return [str(saved), *presets] if is_run else list(presets)


def saved_config_path(folder: Path) -> Path:
    """The settings of the run in this folder: of the newer, while one is replacing another."""
    newer = folder / REPLACEMENT / SAVED_CONFIG
    return newer if newer.is_file() else folder / SAVED_CONFIG


def with_changes(settings: _T, changes: Mapping[str, Any]) -> _T:
    """One group of settings with these values, or one line on what is wrong with them."""
    group: Any = settings
    known = [field.name for field in fields(group)]
    if unknown := sorted(changes.keys() - set(known)):
        raise UserError(f"there is no setting {unknown[0]} here; there are {', '.join(known)}")
    try:
        changed: _T = replace(group, **changes)
    except ValidationError as error:
        raise explained(error) from error
    return changed


def with_settings(config: _C, **settings: Any) -> _C:
    """The config with these settings changed, whichever groups they are in."""
    changes: dict[str, dict[str, Any]] = {}
    for key, value in settings.items():
        changes.setdefault(_groups(config.command)[key], {})[key] = value
    return replace(config, **{g: with_changes(getattr(config, g), changes[g]) for g in changes})


def _refuse_unasked_code(
    flat: Mapping[str, Any], layers: Sequence[tuple[str, Mapping[str, Any]]]
) -> None:
    """A run's config.toml may be a stranger's, so code that only it names is not imported."""
    for key in ("algorithm", "adapter", "losses", "tasks_by"):
        names = [flat[key]] if isinstance(flat.get(key), str) else flat.get(key, ())
        source = next((name for name, layer in reversed(layers) if key in layer), "")
        if (code := [name for name in names if ":" in name]) and Path(source).name == SAVED_CONFIG:
            raise UserError(
                f"{source} names code to run: {', '.join(code)}. If you trust it, pass "
                f"{option('trust_code', True)}, or name it yourself with {option(key)}"
            )


def read_preset(name: str, command: str) -> dict[str, Any]:
    """A preset's top-level keys, and those of its table for this command."""
    path = _PRESETS / f"{name}.toml" if name in preset_names() else Path(name)
    if not path.is_file():
        raise UserError(
            f"{option('preset', name)}: pass a TOML file or one of {', '.join(preset_names())}"
        )
    preset = _read(path)
    tables = {other: preset.pop(other) for other in CONFIGS if isinstance(preset.get(other), dict)}
    if tables and command not in tables:
        commands = " or ".join(f"`metaqa {other}`" for other in tables)
        raise UserError(f"{option('preset', name)} is for {commands}")
    preset |= tables.get(command, {})
    _check_keys(preset, command, name)
    if preset.keys() >= _IN_EVERY_SAVED_CONFIG:
        preset = _BEFORE_THEY_WERE_SETTINGS | preset
    if "trust_code" in preset:
        raise UserError(f"{name}: a file cannot set trust_code; delete that line")
    return preset


def flatten(config: Config) -> dict[str, Any]:
    return {key: value for group in asdict(config).values() for key, value in group.items()}


def to_toml(config: Config) -> str:
    """A preset that gives this config again."""
    flat = {key: value for key, value in flatten(config).items() if key not in _OF_ONE_CALL}
    return tomli_w.dumps({config.command: {k: _NONE if v is None else v for k, v in flat.items()}})


def explained(error: ValidationError) -> UserError:
    """pydantic's first complaint, in one line that names the setting."""
    first = error.errors()[0]
    keys = [str(part) for part in first["loc"] if any(part in _groups(c) for c in CONFIGS)]
    keys = keys or [str(part) for part in first["loc"][:1]]  # a flag of another command
    if first["type"] == "value_error" or not keys:
        return UserError(first["msg"].removeprefix("Value error, "))
    return UserError(f"{option(keys[-1], first['input'])}: {first['msg'].lower()}")


def _groups(command: str) -> dict[str, str]:
    """The group of each of a command's keys."""
    groups: Any = fields(CONFIGS[command])
    return {field.name: group.name for group in groups for field in fields(group.type)}


def _check_keys(settings: Mapping[str, Any], command: str, source: str) -> None:
    known = _groups(command)
    for key in settings:
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            cure = f"did you mean {close[0]}?" if close else f"see `metaqa {command} --help-all`"
            raise UserError(f"{source}: {command} has no setting {key}; {cure}")


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path}: not TOML in UTF-8: {error}") from error
