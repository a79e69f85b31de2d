"""A training command's flags, made from the fields of its Config."""

import argparse
import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import tyro
from pydantic import ValidationError

from metaqa.errors import UserError
from metaqa.settings.commands import CONFIGS, Config
from metaqa.settings.layers import (
    explained,
    flatten,
    preset_names,
    resolve,
    with_saved_run,
    with_settings,
)
from runners.help import after_help

RUNS = Path("runs")


def parse(command: str, argv: Sequence[str]) -> Config:
    # These few flags decide the defaults of the others, so they are read first.
    early = argparse.ArgumentParser(f"metaqa {command}", add_help=False, allow_abbrev=False)
    early.add_argument("--preset", action="append", default=[])
    for name in ("--resume", "--trust-code"):
        early.add_argument(name, action="store_true")
    for name in ("--algorithm", "--out", "--epochs", "--steps", "--teacher", "--unlabelled"):
        early.add_argument(name)
    for name in ("--tasks-by", "--adapter"):
        early.add_argument(name)
    early.add_argument("--train-splits", nargs="+")
    early.add_argument("--losses", nargs="+", action="extend", default=[])
    known, rest = early.parse_known_args(
        ["--no-keep-text" if flag == "--no-keep" else flag for flag in argv]
    )
    if known.epochs and known.steps:
        raise UserError("pass --epochs or --steps, not both")
    if len(known.losses) % 2:
        raise UserError("--losses: give each loss a weight, as in --losses mine:entropy 0.1")
    known.losses = dict(zip(known.losses[::2], known.losses[1::2], strict=True))
    given = {key: value for key, value in vars(known).items() if value}
    presets = given.pop("preset", [])
    base = flatten(resolve(command, given, presets))
    rest = after_help(command, rest, CONFIGS[command].__doc__, base)
    if base["out"] is None:
        given["out"] = str(_numbered_folder(command, base["resume"]))
    presets = with_saved_run(command, given, presets)
    kind: Any = CONFIGS[command]
    default = resolve(command, given, presets)
    # tyro would make a flag of each key of a default dict, so those are put back afterwards.
    dicts = {key: own for key, own in flatten(default).items() if isinstance(own, dict) and own}
    with plain_errors():
        config: Config = tyro.cli(
            kind,
            prog=f"metaqa {command}",
            description=f"{kind.__doc__}\n\n--preset NAME_OR_FILE changes the defaults shown "
            f"here, and may be repeated. Names: {', '.join(preset_names())}.",
            args=rest,
            default=with_settings(default, **{key: {} for key in dicts}),
            config=(tyro.conf.OmitArgPrefixes,),
        )
    flagged = given_settings(rest)
    inherit = tuple(key for key in config.run.inherit if key not in flagged)
    kept = {key: own for key, own in dicts.items() if key not in flagged}
    return with_settings(config, **kept, inherit=inherit)


def given_settings(argv: Sequence[str]) -> set[str]:
    """The names of the settings that these arguments give. --no-compile gives `compile`."""
    flags = (argument.partition("=")[0] for argument in argv if argument.startswith("--"))
    return {flag[2:].replace("-", "_").removeprefix("no_") for flag in flags}


@contextmanager
def plain_errors() -> Iterator[None]:
    """Around tyro: a value out of range gets our one line, not a box of pydantic's report."""
    said = io.StringIO()
    try:
        with redirect_stderr(said):
            yield
    except SystemExit as stop:
        cause = stop.__context__
        while cause and not isinstance(cause, ValidationError):
            cause = cause.__context__
        if isinstance(cause, ValidationError):
            raise explained(cause) from None
        sys.stderr.write(said.getvalue())
        raise


def _numbered_folder(command: str, last: bool) -> Path:
    suffixes = (path.name.removeprefix(f"{command}-") for path in RUNS.glob(f"{command}-*"))
    highest = max((int(suffix) for suffix in suffixes if suffix.isdecimal()), default=0)
    return RUNS / f"{command}-{max(highest + (not last), 1)}"
