"""Flat settings, as TOML files hold them, to a validated Config and back."""

import difflib
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from metaqa.errors import UserError, option
from metaqa.settings.commands import CONFIGS, Config

SAVED_CONFIG = "config.toml"
_DEFAULTS = Path(__file__).with_name("defaults.toml")
_PRESETS = Path(__file__).parents[2] / "configs" / "presets"  # by path: `configs` may be a user's
_NONE = "None"  # TOML has no null, so it is spelt as on the command line
_OF_ONE_CALL = ("out", "resume", "overwrite")


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def resolve(
    command: str, settings: Mapping[str, Any], preset: str | Sequence[str] | None = None
) -> Config:
    """The command's defaults, then each preset (a name or a file), then `settings`."""
    presets = [preset] if isinstance(preset, str) else preset or []
    chosen: dict[str, Any] = {}
    for layer in [*(read_preset(name, command) for name in presets), settings]:
        if "epochs" in layer:
            chosen.pop("steps", None)  # or an earlier `steps` would silence it
        chosen |= layer
    _check_keys(chosen, command, "settings")
    defaults = _read(_DEFAULTS)
    flat = defaults[command] | defaults.get(str(chosen.get("algorithm")), {}) | chosen
    groups: dict[str, dict[str, Any]] = {group.name: {} for group in fields(CONFIGS[command])}
    for key, group in _groups(command).items():
        if key in flat:
            value = str(flat[key]) if isinstance(flat[key], Path) else flat[key]
            groups[group][key] = None if value == _NONE else value
    try:
        return CONFIGS[command](**groups)  # type: ignore[arg-type]  # pydantic builds the groups
    except ValidationError as error:
        raise explained(error) from error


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
    return preset


def flatten(config: Config) -> dict[str, Any]:
    return {key: value for group in asdict(config).values() for key, value in group.items()}


def to_toml(config: Config) -> str:
    """A preset that gives this config again."""
    flat = {key: value for key, value in flatten(config).items() if key not in _OF_ONE_CALL}
    return tomli_w.dumps({config.command: {k: _NONE if v is None else v for k, v in flat.items()}})


def flag(key: str) -> str:
    return "--" + key.replace("_", "-")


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
