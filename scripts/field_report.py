"""Tables of the field study, and the picture of F1 against labels for fields and for domains.

python -m scripts.field_report results/fields results/many-tasks
"""

import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from metaqa.evaluation.task_scores import compare_episodes, mean_with_interval
from metaqa.studies.report.results import read_results

_Arms = Mapping[str, Any]
_SHOTS = ("0", "1", "4", "16")
_PAIRS = [
    *(("head", rival) for rival in ("head-multitask", "head-plain", "prototypes", "finetune")),
    ("distilbert-head", "distilbert-head-plain"),
    ("distilbert-reptile", "distilbert-multitask"),
    ("distilbert-reptile", "distilbert"),
    ("distilbert-multitask", "distilbert"),
]
_FIELD_LINES = {
    "head": ("head, meta-learned prior", "C3"),
    "head-multitask": ("head, multi-task prior", "C0"),
    "head-plain": ("head, plain prior", "C7"),
    "finetune": ("tuning all layers", "C2"),
}
_DOMAIN_LINES = {
    "reptile": ("Reptile, then tuning", "C3"),
    "multitask": ("multi-task training, then tuning", "C0"),
    "start": ("tuning alone", "C7"),
}


def _arms(folder: Path) -> dict[str, Any]:
    """`finetune` has a file for each number of labels, and those are joined."""
    arms: dict[str, Any] = {}
    for path in sorted(set(folder.glob("*.json")) - {folder / "screen.json"}):
        found = json.loads(path.read_bytes())
        arms.setdefault(path.stem.rstrip("-0123456789"), found)["shots"] |= found["shots"]
    return arms


def _cell(row: Mapping[str, Any] | None, sign: str = "") -> str:
    return (
        "{0:{3}.1f} [{1:{3}.1f}, {2:{3}.1f}]".format(row["f1"], *row["interval"], sign)
        if row
        else ""
    )


def _table(heading: list[str], rows: list[list[Any]]) -> Iterator[str]:
    for cells in (heading, ["---"] * len(heading), *rows):
        yield f"| {' | '.join(map(str, cells))} |"
    yield ""


def _report(arms: _Arms, screen: Mapping[str, Mapping[str, float]]) -> Iterator[str]:
    labels, none = (
        [f"{n} label{'s' * (n != '1')}" for n in _SHOTS],
        arms["reader"]["shots"]["0"]["tasks"],
    )
    yield "# Learning a field\n"
    yield f"F1 under the `exact` decoder, as a mean over the {len(none)} tasks of `fields_test`. "
    yield "Brackets hold 95% intervals over tasks. `scripts/field_study.py` defines each arm.\n"
    rows = [
        [name, arm["episodes"], *(_cell(arm["shots"].get(shots)) for shots in _SHOTS)]
        for name, arm in arms.items()
    ]
    yield from _table(["arm", "draws", *labels], rows)
    yield "## Differences\n\nEach is paired, on the draws that both arms made.\n"
    gaps = [(pair, compare_episodes(arms[pair[0]], arms[pair[1]])) for pair in _PAIRS]
    rows = [[*pair, *(_cell(gap.get(shots), "+") for shots in _SHOTS)] for pair, gap in gaps]
    yield from _table(["arm", "against", *labels], rows)
    yield "## By data set, at four labels\n\nEach arm has all its draws, so these are not paired.\n"
    sets, rows = sorted({task.partition("--")[0] for task in none}), []
    for name in ("reader", *_FIELD_LINES):
        tasks = arms[name]["shots"]["0" if name == "reader" else "4"]["tasks"]
        means = (fmean(f1 for task, f1 in tasks.items() if task.startswith(s)) for s in sets)
        worse = sum(f1 < none[task] for task, f1 in tasks.items())
        rows.append([name, *(f"{mean:.1f}" for mean in means), "" if name == "reader" else worse])
    yield from _table(["arm", *sets, "tasks below `reader`, which has no labels"], rows)
    yield "## Short trials on the validation tasks\n"
    yield "One draw of four labels, on every second task. `scripts/field_screen.py` defines them.\n"
    rows = []
    for name, tasks in screen.items():
        gap, interval = mean_with_interval(
            [f1 - screen["head"][task] for task, f1 in tasks.items()]
        )
        against = _cell({"f1": gap, "interval": interval}, "+") * (name != "head")
        rows.append([name, f"{fmean(tasks.values()):.1f}", against])
    yield from _table(["trial", "F1", "difference from the head"], rows)


def _picture(arms: _Arms, study: Path) -> Figure:
    figure = Figure((9.5, 3.9), layout="constrained")
    fields, domains = figure.subplots(1, 2, sharey=True)
    for name, (label, colour) in _FIELD_LINES.items():
        # Tuning has only the first draw, and draws differ by more than the arms do.
        draws = (arms[name]["shots"][shots]["draws"].values() for shots in _SHOTS[1:])
        scores = [fmean(first for first, *_ in tasks) for tasks in draws]
        fields.plot([1, 4, 16], scores, "o-", color=colour, label=label)
    fields.axhline(arms["reader"]["shots"]["0"]["f1"], color="0.3", ls=":", label="no labels")
    [split] = (s for s in read_results(study).splits if s.heading == "domains_test, exact decoder")
    by_row = {
        name: row.macro_f1(np.array(split.questions.domains)) for name, row in split.entries.items()
    }
    for name, (label, colour) in _DOMAIN_LINES.items():
        scores = [by_row[f"{name}, shots={shots}"] for shots in (4, 16, 128)]
        domains.plot([4, 16, 128], scores, "o-", color=colour, label=label)
    titles = "44 new fields: tinyroberta, first draw", "8 new domains: DistilBERT, three seeds"
    for axes, title, ticks in zip(
        (fields, domains), titles, ([1, 4, 16], [4, 16, 128]), strict=True
    ):
        axes.set(title=title, xlabel="labels", xscale="log")
        axes.set_xticks(ticks, map(str, ticks))
        axes.minorticks_off()
        axes.legend(frameon=False, loc="upper left")
    fields.set_ylabel("test F1")
    return figure


def main(folder: Path, study: Path) -> None:
    arms, screen = _arms(folder), json.loads((folder / "screen.json").read_bytes())
    (folder / "report.md").write_text("\n".join(_report(arms, screen)), "utf-8")
    _picture(arms, study).savefig(folder / "labels.png", dpi=130)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
