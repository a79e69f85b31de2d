"""The report's pictures."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metaqa.runs import plots
from metaqa.studies.design import TRAINING_STAGES
from metaqa.studies.records import Trained, label
from metaqa.studies.report.comparison import RowScores, SplitScores, on_the_same_draws
from metaqa.studies.report.results import StudyResults

T = TypeVar("T")
Named = tuple[str, str, Figure | None]  # file name, title, picture
_SHOTS = ("adapt.shots", "score.shots")
_LINES_AT_ONCE = 10
_DRAWN_TOGETHER = {"train": ("warm_start", "train"), "adapt": ("adapt",)}


def split_figures(split: SplitScores) -> Iterator[Named]:
    yield f"{split.name}-differences", split.heading, _differences(split)
    yield f"{split.name}-shots", split.heading, _shots(split)
    yield f"{split.name}-kinds", split.heading, _kinds(split)
    yield f"{split.name}-seconds", split.heading, _seconds(split)
    words = {name: entry.words for name, entry in split.entries.items()}
    for suffix, part in _parts(words):
        figure = plots.answer_lengths(part, split.questions.gold_words)
        yield f"{split.name}-answer-lengths{suffix}", split.heading, figure


def training_figures(study: StudyResults) -> Iterator[Named]:
    """Curves over windows, since an episode is worth many steps. A shared run is drawn once."""
    for stage, together in _DRAWN_TOGETHER.items():
        varied = tuple(f"{s}." for s in TRAINING_STAGES[: TRAINING_STAGES.index(stage) + 1])
        logs: dict[str, list[plots.Log]] = defaultdict(list)
        drawn = set()
        for row in study.rows:
            name = label(row.arm, {k: v for k, v in row.point.items() if k.startswith(varied)})
            for result in study.results[row.label]:
                chain = [result.stages[s] for s in together if s in result.stages]
                if chain and chain[-1].run not in drawn:
                    drawn.add(chain[-1].run)
                    logs[name].append(_end_to_end(chain))
        title = f"{stage} stage, a line for each seed"
        for suffix, part in _parts(logs):
            yield f"{stage}-loss{suffix}", title, plots.curves(part, ["span_loss"], "windows")
            adversary = plots.curves(part, plots.ADVERSARY, "windows")
            yield f"{stage}-adversary{suffix}", title, adversary
            yield f"{stage}-meta{suffix}", title, plots.curves(part, plots.META, "windows")


def _end_to_end(chain: Sequence[Trained]) -> plots.Log:
    """The lines of these stages, with windows counted on from one to the next."""
    lines, before = [], 0
    for stage in chain:
        each = stage.windows / max([1, *(line.get("step", 0) for line in stage.log)])
        places = (line.get("windows", each * line.get("step", 0)) for line in stage.log)
        lines += [line | {"windows": before + n} for line, n in zip(stage.log, places, strict=True)]
        before += stage.windows
    return lines


def _differences(split: SplitScores) -> Figure | None:
    is_pooled, found = split.questions.unit == "question", []
    for pair in split.comparisons:
        gap = pair.pooled("f1") if is_pooled else next(iter(pair.macro_f1.values()))
        if np.isfinite(gap.low):
            found.append((pair.arm.row.label, pair.baseline.row, gap))
    if not found:
        return None
    figure, (axes,) = plots.new_figure(1)
    figure.set_size_inches(7.5, 1.3 + 0.32 * len(found))
    for place, (*_, f1) in enumerate(found):
        colour = "C0" if f1.detectable else "grey"
        reach = np.abs([[f1.difference - f1.low], [f1.high - f1.difference]])
        axes.errorbar(f1.difference, place, xerr=reach, fmt="o", color=colour)
    labels, arms = {row.label for _, row, _ in found}, {row.arm for _, row, _ in found}
    against = "each arm's baseline" if len(arms) > 1 else min(labels if len(labels) == 1 else arms)
    names = [name + f" vs {row.arm}" * (len(arms) > 1) for name, row, _ in found]
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(found)), names, parse_math=False)
    axes.set_ylim(len(found) - 0.5, -0.5)
    axes.set_xlabel(f"F1 less that of {against} (95% interval)", parse_math=False)
    return figure


def _shots(split: SplitScores) -> Figure | None:
    lines: dict[str, dict[float, RowScores]] = defaultdict(dict)
    for entry in on_the_same_draws(list(split.entries.values())):
        point = dict(entry.row.point)
        if key := next((key for key in _SHOTS if key in point), None):
            shots = point.pop(key)
            lines[label(entry.row.arm, point)][math.inf if shots == "None" else shots] = entry
        elif entry.shots is not None:
            lines[entry.row.label][entry.shots] = entry
    if all(len(line) < 2 for line in lines.values()):
        return None
    figure, (axes,) = plots.new_figure(1)
    ticks = sorted({shots for line in lines.values() for shots in line})
    for index, (name, line) in enumerate(lines.items()):
        points = [(ticks.index(n), line[n].percent("f1").mean(1)) for n in sorted(line)]
        _plot_seeds(axes, points, name, index)
    axes.set_xticks(range(len(ticks)), ["all" if n == math.inf else str(n) for n in ticks])
    used = max(len(entry.seeds) for line in lines.values() for entry in line.values())
    y_label = "F1 (small dots: seeds)" if used > 1 else "F1, with one seed"
    axes.set(xlabel="labels for each domain", ylabel=y_label)
    plots.add_legend(figure)
    return figure


def _kinds(split: SplitScores) -> Figure | None:
    """F1 against the number of the split's kinds of document that each row has trained on."""
    lines: dict[int | None, dict[int, np.ndarray]] = defaultdict(dict)
    for entry in split.entries.values():
        if (stage := entry.results[0].stages.get("train")) and split.questions.unit == "field":
            names = {
                f"{split.questions.split}/{n}" for n in stage.settings.get("exclude_domains", ())
            }
            count = sum(
                n.startswith(f"{split.questions.split}/") for n in stage.data.keys() - names
            )
            lines[entry.shots][count] = entry.f1_matrix.mean(1)
    if all(len(line) < 2 for line in lines.values()):
        return None
    figure, (axes,) = plots.new_figure(1)
    for index, (shots, line) in enumerate(lines.items()):
        _plot_seeds(axes, sorted(line.items()), f"filled rows: {shots}", index)
    axes.set_xticks(sorted({count for line in lines.values() for count in line}))
    axes.set(xlabel="kinds of document in training", ylabel="F1 (small dots: seeds)")
    plots.add_legend(figure)
    return figure


def _plot_seeds(
    axes: Axes, points: Sequence[tuple[int, np.ndarray]], name: str, index: int
) -> None:
    """A line through the means over seeds, and a dot for each seed."""
    look, (places, f1) = plots.style(index), zip(*points, strict=True)
    axes.plot(places, [seeds.mean() for seeds in f1], marker="o", label=name, **look)
    for place, seeds in points:
        axes.scatter([place] * len(seeds), seeds, s=10, alpha=0.5, color=look["color"])


def _seconds(split: SplitScores) -> Figure | None:
    """F1 against the time to train and to answer, where the rows start from different models."""
    entries, size = split.entries, len(split.questions.domains)
    models = {entry.results[0].model for entry in entries.values() if entry.shots is None}
    if len(models) < 2:
        return None
    figure, (training, answering) = plots.new_figure(2)
    for index, (name, entry) in enumerate(entries.items()):
        f1, look = entry.f1_matrix.mean(), {"color": plots.style(index)["color"]}
        trained = fmean(result.seconds for result in entry.results)
        scored = sum(own.seconds for own in entry.scored) / len(entry.seeds)
        training.plot(trained, f1, "o", label=name, **look)
        answering.plot(100 * scored / size, f1, "o", **look)
    training.set(xlabel="seconds of training", ylabel="F1, mean over domains")
    answering.set(xlabel="seconds to answer 100 questions", xlim=0, ylim=training.get_ylim())
    plots.add_legend(figure)
    return figure


def _parts(lines: Mapping[str, T]) -> Iterator[tuple[str, dict[str, T]]]:
    """As many lines at a time as have colours of their own, with a suffix for the file name."""
    items = list(lines.items())
    for number, first in enumerate(range(0, len(items), _LINES_AT_ONCE), 1):
        yield f"-{number}" if first else "", dict(items[first : first + _LINES_AT_ONCE])
