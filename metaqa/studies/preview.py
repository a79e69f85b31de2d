"""A dry run: the cells, their state, their training and its time."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from statistics import fmean

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from metaqa.data.splits import by_domain
from metaqa.data.tasks.training_set import TrainingSet
from metaqa.data.windows import Windower
from metaqa.runs.inputs import read_corpus
from metaqa.runs.run_files import is_finished
from metaqa.settings.commands import Config
from metaqa.storage.model_files import locate
from metaqa.storage.pretrained import load_tokenizer
from metaqa.studies.budget import unequal_budgets
from metaqa.studies.cells import Cell
from metaqa.studies.inputs import portable
from metaqa.studies.paths import StudyPaths
from metaqa.studies.records import Result, Row
from metaqa.training import setup

_TWO_CORES = 450  # DistilBERT's training tokens a second


@contextmanager
def _each_message_once() -> Iterator[None]:
    """Every planned run reads its files again, and would repeat what was found in them."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in said
        said.add(record.getMessage())
        return new

    for handler in (handlers := list(logging.getLogger("metaqa").handlers)):
        handler.addFilter(is_new)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_new)


@_each_message_once()
def preview(
    rows: Sequence[Row], cells: dict[int, Cell], paths: StudyPaths, speed: float | None
) -> None:
    """`cells` are by index. `speed`, in tokens a second, replaces that of the finished ones."""
    table = Table("index", "cell", "state", "windows", "run folders", box=box.SIMPLE_HEAD)
    results = {index: paths.result(cell) for index, cell in cells.items()}
    finished = [result for result in results.values() if result]
    sizes = {s.run: (s.windows, s.tokens) for result in finished for s in result.stages.values()}
    windows: dict[str, list[int]] = defaultdict(list)
    seconds: dict[str, float] = {}  # of the runs still to do
    speeds: dict[str, tuple[float, str]] = {}
    for index, cell in cells.items():
        state = _state(cell, results[index], paths)
        for stage in cell.stages.values():
            if stage.run not in sizes:
                sizes[stage.run] = _planned_windows(stage.config)
            if state in ("to run", "changed") and not is_finished(paths.work / stage.run):
                model = portable(cell.model)
                speeds[model] = (speed, "as given") if speed else _speed(model, finished)
                seconds[stage.run] = sizes[stage.run][1] / speeds[model][0]
        runs = [stage.run for stage in cell.stages.values()]
        windows[cell.row.label].append(sum(sizes[run][0] for run in runs))
        counts = " + ".join(f"{sizes[run][0]:,}" for run in runs) or "0"
        table.add_row(str(index), Text(cell.name), state, counts, " ".join(runs))
    Console(width=10_000).print(table)
    for warning in unequal_budgets(rows, {name: fmean(w) for name, w in windows.items()}):
        print(warning)
    print(f"{len(cells)} cells, {len(seconds)} runs to train.")
    if seconds:
        rates = "; ".join(
            f"{m} at {s:,.0f} tokens a second, {why}" for m, (s, why) in speeds.items()
        )
        print(f"About {sum(seconds.values()) / 3600:,.1f} hours, and scoring on top ({rates}).")


def _state(cell: Cell, result: Result | None, paths: StudyPaths) -> str:
    if not result:
        return "to run"
    if cell.changes_since(result, paths.data):
        return "changed"
    return "to score" if cell.unscored(result) else "finished"


def _speed(model: str, finished: Sequence[Result]) -> tuple[float, str]:
    stages = [s for result in finished if result.model == model for s in result.stages.values()]
    if seconds := sum(stage.seconds for stage in stages):
        return sum(stage.tokens for stage in stages) / seconds, "as in the finished cells"
    return _TWO_CORES, "a guess from DistilBERT on two CPU cores; pass --tokens-per-second"


def _planned_windows(config: Config) -> tuple[int, int]:
    """The windows that a run will train on, and about how many tokens they hold."""
    tokenizer = load_tokenizer(locate(config.run.model)).backend_tokenizer
    corpus = read_corpus(config)
    for group in by_domain(corpus.unlabelled).values():  # as if the teacher gave no answers
        corpus.training.append(TrainingSet("", [replace(e, labelled=True) for e in group], False))
    sampler = setup.build_sampler(config, corpus.training, Windower(tokenizer, config.windows))
    windows = setup.count_steps(config, sampler.epoch_windows) * setup.windows_a_step(config)
    lengths = [domain.windows.rows["length"].mean() for domain in sampler.domains]
    return windows, round(windows * sampler.domain_chances() @ lengths)
