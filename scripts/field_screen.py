"""Cheap trials, on the validation tasks, of ways to learn a field from four labels.

    python -m scripts.field_screen DATA OUT.json [TRIAL ...]

Each trial adds its rows to OUT.json: every task's F1 in one draw. They are short, so they can
show only a large gain.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import metaqa
from metaqa import Example, Reader
from metaqa.adaptation.episodes import remembering
from metaqa.evaluation.abstention import answer_texts
from metaqa.evaluation.metrics import score
from metaqa.settings import DEFAULT_READER

_Rows = Iterator[tuple[str, float]]  # a row's name, and its F1 on one episode
_Trial = Callable[[list[Example], list[Example]], _Rows]
_PRECISION = "bf16"  # of every gradient step
_SHOTS, _QUERIES = 4, 16
_SHORT_TUNING: dict[str, Any] = {"steps": 6, "batch_size": 4, "abstain_above": 0.0}
_TRAINING: dict[str, Any] = {"model": DEFAULT_READER, "train_splits": "fields_train"}
_TRAINING |= {
    "val_tasks": None,
    "report_splits": (),
    "max_questions": 2200,
    "precision": _PRECISION,
}
_ALL_LAYERS: dict[str, Any] = {"adversary": "off", "batch_size": 4, "log_every": 20}
_EPISODES: dict[str, Any] = {"episodes": 50, "tasks_per_episode": 1}  # 600 windows


def _f1(reader: Reader, query: Sequence[Example], abstain_above: float | None = 0.0) -> float:
    texts = answer_texts(query, reader.pipeline.always_answering().answers(query), abstain_above)
    return float(score(query, texts)["all"]["f1"])


def _cheap(_data: Path) -> _Trial:
    reader = remembering(Reader.load())

    def trial(support: list[Example], query: list[Example]) -> _Rows:
        yield "no labels", _f1(reader, query)
        for name, prior in (("head", "auto"), ("head, plain prior", "plain")):
            yield name, _f1(reader.adapt(support, adapter="head", prior=prior), query)
        # In braces, the values leave it one field. A label is never shown its own value.
        shown = [_with_values(e, [other for other in support if other != e]) for e in support]
        asked = [_with_values(example, support) for example in query]
        yield "values in the question", _f1(reader, asked)
        yield "values in the question, and head", _f1(reader.adapt(shown, adapter="head"), asked)

    return trial


def _with_values(example: Example, labels: Sequence[Example]) -> Example:
    values = "; ".join(" ".join(e.golds[0].split()[:8]) for e in labels if e.golds)
    return replace(example, question=f"{example.question} For example {{{values}}}")


def _tuning(_data: Path) -> _Trial:
    reader = Reader.load()

    def trial(support: list[Example], query: list[Example]) -> _Rows:
        tuned = reader.adapt(support, preset="all-layers", blend=0.6, precision=_PRECISION)
        yield "finetune", _f1(tuned, query, tuned.pipeline.abstain_above)
        yield "finetune, free to abstain", _f1(tuned, query)
        yield "finetune, then head", _f1(tuned.adapt(support, adapter="head"), query)
        yield "six steps", _f1(reader.adapt(support, precision=_PRECISION, **_SHORT_TUNING), query)

    return trial


def _top_layers(name: str, algorithm: str, data: Path) -> _Trial:
    own: dict[str, Any] = {
        "algorithm": algorithm,
        "top_layers": 2,
        "episodes": 120,
        "batch_size": 6,
    }
    reader = metaqa.meta_train(data=data, **_TRAINING, **own)
    return lambda support, query: iter([(name, _f1(reader.adapt(support), query))])


def _all_layers(name: str, train: Callable[..., Reader], own: dict[str, Any], data: Path) -> _Trial:
    reader = train(data=data, **_TRAINING, **_ALL_LAYERS, **own)

    def trial(support: list[Example], query: list[Example]) -> _Rows:
        tuned = reader.adapt(support, precision=_PRECISION, **_SHORT_TUNING)
        yield f"{name}, then six steps", _f1(tuned, query)

    return trial


_FOMAML = _EPISODES | {"algorithm": "fomaml", "inner_steps": 2}
_TWIN = {"steps": 150, "lr": 6e-5, "length_penalty": 0.0, "augment": "none"}
_TRIALS: dict[str, Callable[[Path], _Trial]] = {
    "cheap": _cheap,
    "tuning": _tuning,
    "top": partial(_top_layers, "top layers through the solver", "head"),
    "top-twin": partial(_top_layers, "top layers, multi-task", "head-multitask"),
    "reptile": partial(_all_layers, "Reptile", metaqa.meta_train, _EPISODES | {"inner_steps": 3}),
    "fomaml": partial(_all_layers, "first-order MAML", metaqa.meta_train, _FOMAML),
    "twin": partial(_all_layers, "multi-task", metaqa.multitask, _TWIN),
}


def main(data: Path, out: Path, names: Sequence[str]) -> None:
    tasks = metaqa.load_tasks(data / "fields_val")
    for name in names or _TRIALS:
        trial, rows = _TRIALS[name](data), defaultdict[str, dict[str, float]](dict)
        for task in list(tasks)[::2]:
            for row, f1 in trial(*metaqa.draw_episode(tasks[task], _SHOTS, queries=_QUERIES)):
                rows[row][task] = round(f1, 2)
        earlier = json.loads(out.read_bytes()) if out.exists() else {}
        out.write_text(json.dumps(earlier | rows, indent=1) + "\n", "utf-8")
        for row, scores in rows.items():
            print(f"{row}: {sum(scores.values()) / len(scores):.1f}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
