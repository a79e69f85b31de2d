"""Pictures of training logs and of answer lengths."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from metaqa.errors import UserError
from metaqa.evaluation.metrics import LONG_ANSWER_WORDS

Log = Sequence[Mapping[str, Any]]
# For each name in the legend, the logs of its seeds.
Logs = Mapping[str, Sequence[Log]]

_LABELS = {
    "step": "step",
    "windows": "training windows",
    "span_loss": "span loss",
    "val_f1": "validation F1",
    "val_f1_before": "validation F1 before adapting",
    "val_f1_after": "validation F1 after adapting",
    "cosine": "cosine with the multi-task update",
    "val_em": "validation EM",
    "discriminator_loss": "discriminator loss",
    "discriminator_accuracy": "discriminator's balanced accuracy",
    "adversarial_loss": "adversarial loss (KL)",
}
ADVERSARY = ("discriminator_loss", "discriminator_accuracy", "adversarial_loss")
META = ("cosine", "val_f1_before", "val_f1_after")
_LONGEST_BIN = 12
_MARKED_POINTS = 20


def plot_run(folder: Path, predicted: Sequence[str], gold: Sequence[str]) -> None:
    """Draw into `folder`/plots whatever the run's log and these answer texts allow."""
    logs = {"this run": [read_log(folder)]}
    words = {"predicted": [len(text.split()) for text in predicted]}
    figures = {
        "loss": curves(logs, ("loss", "span_loss"), "step"),
        "validation": curves(logs, ("val_f1", "val_em"), "step"),
        "meta": curves(logs, META, "step"),
        "adversary": curves(logs, ADVERSARY, "step"),
        "answer-lengths": answer_lengths(words, [len(text.split()) for text in gold]),
    }
    for name, figure in figures.items():
        if figure:
            save(figure, folder / "plots" / f"{name}.png")


def read_log(folder: Path) -> list[dict[str, Any]]:
    path = folder / "metrics.jsonl"
    lines = []
    for number, line in enumerate(path.read_bytes().splitlines() if path.is_file() else [], 1):
        try:
            lines += [dict(json.loads(line))] if line.strip() else []
        except (ValueError, TypeError) as error:
            raise UserError(f"{path}: line {number} is damaged; delete that line") from error
    return lines


def curves(logs: Logs, keys: Sequence[str], along: str) -> Figure | None:
    """A panel for each key that was logged, a colour for each name and a line for each seed."""
    lines = [line for runs in logs.values() for log in runs for line in log]
    keys = [key for key in keys if any(key in line and along in line for line in lines)]
    if not keys:
        return None
    figure, panels = new_figure(len(keys))
    for key, axes in zip(keys, panels, strict=True):
        for index, (name, runs) in enumerate(logs.items()):
            for log in runs:
                _line(axes, log, along, key, label=name, **style(index))
                if key == "discriminator_accuracy":
                    chance = {"label": "chance", "color": "grey", "linestyle": ":", "marker": ""}
                    _line(axes, log, along, "discriminator_chance", **chance)
                    axes.set_ylim(-0.02, 1.02)
        axes.set(xlabel=_LABELS[along], ylabel=_LABELS.get(key, key))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    add_legend(figure)
    return figure


def answer_lengths(predicted: Mapping[str, Sequence[int]], gold: Sequence[int]) -> Figure | None:
    """The share of answers of each length in words: gold as bars, each system as a line."""
    predicted = {name: words for name, words in predicted.items() if len(words)}
    if not predicted and not len(gold):
        return None
    figure, (axes,) = new_figure(1)
    bins = np.arange(_LONGEST_BIN + 1)

    def shares(words: Sequence[int]) -> np.ndarray:
        return 100 * np.bincount(np.minimum(words, _LONGEST_BIN), minlength=len(bins)) / len(words)

    def label(name: str, words: Sequence[int]) -> str:
        long = shares(words)[LONG_ANSWER_WORDS + 1 :].sum()
        return f"{name} ({long:.1f}%)"

    if len(gold):
        axes.bar(bins, shares(gold), color="0.8", label=label("gold", gold))
    for index, (name, words) in enumerate(predicted.items()):
        axes.plot(bins, shares(words), marker=".", label=label(name, words), **style(index))
    axes.set_xticks(bins, [*map(str, bins[:-1]), f"{_LONGEST_BIN}+"])
    axes.set(
        xlabel=f"words in the answer (in brackets: the share over {LONG_ANSWER_WORDS})",
        ylabel="% of answers",
    )
    add_legend(figure)
    return figure


def new_figure(panels: int) -> tuple[Figure, list[Axes]]:
    """A figure of its own, so that no pyplot backend or global state is touched."""
    figure = Figure(figsize=(3 + 3.5 * panels, 3.8), layout="constrained")
    row = list(figure.subplots(1, panels, squeeze=False)[0])
    for axes in row:
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, row


def style(index: int) -> dict[str, Any]:
    """Ten colours, then the same with other dashes."""
    return {"color": f"C{index % 10}", "linestyle": ("-", "--", "-.")[index // 10 % 3]}


def add_legend(figure: Figure) -> None:
    """One legend below the panels, with each name once."""
    handles = {
        label.replace("$", r"\$"): handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if list(handles) == ["this run"]:
        return
    columns = max(1, int(12 * figure.get_figwidth()) // (max(map(len, handles)) + 8))
    figure.set_figheight(figure.get_figheight() + 0.22 * np.ceil(len(handles) / columns))
    figure.legend(
        handles.values(), handles, loc="outside lower center", ncols=columns, frameon=False
    )


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110, metadata={"Software": None})


def _line(axes: Axes, log: Log, x: str, y: str, **look: Any) -> None:
    points = [(line[x], line[y]) for line in log if x in line and line.get(y) is not None]
    if points:
        marker = "." if len(points) <= _MARKED_POINTS else ""
        axes.plot(*zip(*points, strict=True), **{"marker": marker, "linewidth": 1.2, **look})
