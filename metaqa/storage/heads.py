"""A reader's heads, prior and rerankers as one safetensors file."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import fields, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from metaqa.errors import UserError
from metaqa.files import check_version
from metaqa.heads.classifier import Classifier
from metaqa.heads.features import FEATURES
from metaqa.heads.head import Column, Head, Heads
from metaqa.heads.prior import Prior
from metaqa.heads.reranking.network import Reranker
from metaqa.heads.reranking.profile import Profile
from metaqa.heads.reranking.shortlist import feature_names
from metaqa.storage.checks import first_line
from metaqa.store import checksum

_FORMAT_VERSION = 2
# The names of those parts, with a number after the last two. A question's head is named by a hash.
_PRIOR, _RERANKER, _COLUMN = "prior", "reranker ", "column "
_PROFILE, _CLASSIFIER = "profile.", "classifier."  # start the keys of those parts
_STORED_AS = {"weights": "traits", "std": "spread"}
# Version 1 did not name its features. These are those of its heads and priors, and of its columns.
_FIRST_FEATURES = "reader_score absent_reader_score absent one_token log_length log_length_squared"
_FIRST_COLUMN_FEATURES = """
    absent margin margin_nearby margin_of_window margin_less_best has_lower_case_word one_token
    log_length log_length_squared log_position near_end cuts_capitals_left cuts_capitals_right
    starts_line ends_line crosses_line
"""
_Values = dict[str, Any]


def write_heads(heads: Heads, fingerprint: str, path: Path) -> None:
    """`fingerprint` is that of the reader's weights."""
    used = [head.reranker for head in (*heads.fitted.values(), *(c.head for c in heads.columns))]
    rerankers = filter(None, dict.fromkeys([heads.reranker, *used]))
    names = {reranker: f"{_RERANKER}{number}" for number, reranker in enumerate(rerankers)}
    parts = {name: _head_values(head, names) for name, head in heads.fitted.items()}
    parts |= {_PRIOR: vars(heads.prior)} if heads.prior else {}
    parts |= {name: vars(reranker) for reranker, name in names.items()}
    for number, column in enumerate(heads.columns):
        if column.locator_is_private:  # it could be tested for the words of one document
            column = replace(column, locator=column.locator[:0], locator_is_private=False)
        own = {
            key: value for key, value in vars(column).items() if key not in ("head", "classifier")
        }
        if column.classifier:
            own |= {_CLASSIFIER + key: value for key, value in vars(column.classifier).items()}
        parts[f"{_COLUMN}{number}"] = _head_values(column.head, names) | own
    arrays, plain = {}, defaultdict[str, _Values](dict)
    for name, part in parts.items():
        for key, value in part.items():
            if isinstance(value, np.ndarray):
                arrays[f"{name}/{_STORED_AS.get(key, key)}"] = np.ascontiguousarray(value, "f4")
            else:
                plain[name][key] = value
    about = {
        "format_version": _FORMAT_VERSION,
        "reader": fingerprint,
        "parts": plain,
        "abstain_above": heads.abstain_above,
        "calibration": heads.calibration,
        "reranker": heads.reranker and names[heads.reranker],
    }
    about["checksum"] = checksum(arrays, json.dumps(about))
    save_file(arrays, path, {"heads": json.dumps(about)})


def read_heads(path: Path, fingerprint: str | None) -> Heads:
    """Those of the reader with this `fingerprint`, if one is given. Another's are refused."""
    try:
        about, parts = _read(path)
        prior = Prior(**parts.pop(_PRIOR)) if _PRIOR in parts else None
        names = [*parts]
        rerankers = {n: Reranker(**parts.pop(n)) for n in names if n.startswith(_RERANKER)}
        columns = [parts.pop(name) for name in names if name.startswith(_COLUMN)]
        heads = Heads(
            prior,
            {name: _head(values, rerankers) for name, values in parts.items()},
            about["abstain_above"],
            (*about["calibration"],),
            tuple(_column(values, rerankers) for values in columns),
            rerankers.get(about.get("reranker") or ""),
        )
        reader = about["reader"]
    except UserError:
        raise
    except (OSError, SafetensorError, ValueError, LookupError, TypeError) as error:
        raise UserError(f"{path}: is damaged ({first_line(error)}); restore it") from error
    if fingerprint not in (None, reader):
        raise UserError(f"{path}: was fitted on other weights than this reader's; fit it again")
    return heads


def reader_of(path: Path) -> str:
    """The fingerprint of the weights that the file is for."""
    return str(_read(path)[0]["reader"])


def _read(path: Path) -> tuple[_Values, dict[str, _Values]]:
    """The file's record, and the values of each of its parts as the newest version has them."""
    with safe_open(path, "numpy") as file:
        about = json.loads(file.metadata()["heads"])
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    check_version(version := about["format_version"], _FORMAT_VERSION, path)
    if version == 1 and "checksum" not in about:
        is_whole = all(np.isfinite(array).all() for array in arrays.values())
    else:
        is_whole = about.pop("checksum") == checksum(arrays, json.dumps(about))
    if not is_whole:
        raise ValueError("its contents have changed since it was saved")
    parts, keys = about["parts"], {stored: key for key, stored in _STORED_AS.items()}
    for name, array in arrays.items():
        part, _, key = name.rpartition("/")
        parts[part][keys.get(key, key)] = array
    for name, values in parts.items():
        if version == 1:
            _migrate(values, name.startswith(_COLUMN))
        values |= {key: tuple(value) for key, value in values.items() if isinstance(value, list)}
        known = {*chain(*feature_names())} if name.startswith(_RERANKER) else {*FEATURES}
        for feature in {*values["features"], *values.get("task_features", ())} - known:
            raise UserError(f"{path}: has the newer feature {feature!r:.40}; upgrade metaqa")
    return about, parts


def _migrate(values: _Values, is_column: bool) -> None:
    """From version 1."""
    values["features"] = (_FIRST_COLUMN_FEATURES if is_column else _FIRST_FEATURES).split()
    if is_column:
        values |= {"locator_is_private": True, "rescales_states": bool(values["matrix"].size)}
        values["false_alarms"] = 1.0, 0.5  # unknown, so unreadable text is never more than a guess
        if values["held_out"] and values["rows"] > values["held_out"]["cells"]:
            values["held_out"] = None  # it was scored on added rows, which it may have learned


def _head_values(head: Head, rerankers: Mapping[Reranker, str]) -> _Values:
    """A head keeps its reranker, so that it answers alike in later releases.

    Without a reranker, nothing needs its profile, so that is left out.
    """
    values = {key: own for key, own in vars(head).items() if key not in ("profile", "reranker")}
    if head.reranker:
        values["reranker"] = rerankers[head.reranker]
        values |= {_PROFILE + key.name: getattr(head.profile, key.name) for key in fields(Profile)}
    return values


def _column(values: _Values, rerankers: Mapping[str, Reranker]) -> Column:
    keys = [key for key in values if key.startswith(_CLASSIFIER)]
    own = {key.removeprefix(_CLASSIFIER): values.pop(key) for key in keys}
    return Column(
        head=_head(values, rerankers), classifier=Classifier(**own) if own else None, **values
    )


def _head(values: _Values, rerankers: Mapping[str, Reranker]) -> Head:
    """Takes the head's keys out of `values`."""
    own = {key.name: values.pop(key.name) for key in fields(Head) if key.name in values}
    if "reranker" in own:
        profile = {key.name: values.pop(_PROFILE + key.name) for key in fields(Profile)}
        own |= {"profile": Profile(**profile), "reranker": rerankers[own["reranker"]]}
    return Head(**own)
