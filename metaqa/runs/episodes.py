"""`metaqa.episodes`: from a user's arguments to scored episodes. It needs no torch itself."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from metaqa.adaptation.episodes import Adapting, EpisodeProtocol, score_episodes
from metaqa.data.layout import find_split
from metaqa.data.reading.in_memory import Data, aligned_examples, with_column_pairs
from metaqa.data.splits import by_domain
from metaqa.data.tasks.building import reading_for_tasks, task_names
from metaqa.data.tasks.episodes import Tasks, hidden, read_tasks
from metaqa.errors import UserError, option
from metaqa.examples import Example
from metaqa.inference.reader import Reader
from metaqa.plugins import as_setting
from metaqa.settings import DEFAULT_READER, ReadSettings, TaskSettings
from metaqa.settings.layers import with_changes
from metaqa.settings.method import HEAD
from metaqa.tables.kind_scores import score_kinds
from metaqa.tables.kinds import Kind, kinds_in


def load_tasks(
    data: Data, *, tasks_by: str | Callable[..., Any] = "domain", **reading: Any
) -> Tasks:
    """Read tasks, as a dict from each one's name to its questions.

    Args:
        data: A folder with a file for each task, the name of a split such as `fields_val`, a dict
            from names to questions, or anything else that `load_examples` takes.
        tasks_by: domain for a task a file or a domain; question for a task for each question that
            the rows ask; or any other task builder.
        **reading: As for `load_examples`.
    """
    asked = with_changes(ReadSettings(), with_column_pairs(reading))
    settings = reading_for_tasks(asked, str(tasks_by))
    if isinstance(data, str | os.PathLike):
        tasks = read_tasks(find_split(os.fspath(data), None), settings)
    else:
        tasks = by_domain(aligned_examples(data, settings))
    if tasks_by == "domain":
        return tasks
    examples = [example for task in tasks.values() for example in task]
    builder = with_changes(TaskSettings(), {"tasks_by": as_setting(tasks_by)})
    built: Tasks = {}
    for name, example in zip(task_names(examples, builder, seed=0), examples, strict=True):
        built.setdefault(name, []).append(example)
    return hidden(built) if asked.hide_questions else built


def episodes(
    tasks: Data,
    shots: int | Sequence[int] = (0, 1, 4, 16),
    *,
    model: Reader | str | Path = DEFAULT_READER,
    adapter: Any = "auto",
    episodes: int = 5,
    queries: int | None = None,
    adapt_on: Data | None = None,
    tasks_by: str | Callable[..., Any] = "domain",
    hide_questions: bool = False,
    seed: int = 0,
    trust_code: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Adapt to many draws of a few labels of each task, and score its other questions.

    Args:
        tasks: As for `load_tasks`; or a folder that is a kind of document, or holds such folders.
        shots: The numbers of labels to try. At 0, the reader answers as it is.
        model: A Reader, a hub name, a model folder, a run folder or an export.
        adapter: As for `Reader.adapt`.
        episodes: How many draws to make of each task, for each number of labels.
        queries: Score this many questions of each task, the same in every draw. None: all that
            are not on a label's passage.
        adapt_on: Draw the labels from these tasks, of the same names.
        tasks_by: As for `load_tasks`.
        hide_questions: Give the reader no question, so that the labels alone say what is wanted.
        seed: Decides the draws, and the adapter's random choices.
        trust_code: Import the code that a saved model names. It can do anything.
        **settings: As for `Reader.adapt`.

    Returns:
        Under `shots`, for each number: the mean `f1` over tasks, its 95% `interval`, the mean
        `seconds` to adapt, the `adapter`, and the F1 of each of the `tasks`. Beside `f1` are that
        of the answerable questions, `answerable_f1`; that of always giving no answer,
        `absent_f1`; and `set_f1`, which wants all of a question's separate spans.
    """
    counts = list(dict.fromkeys([shots] if isinstance(shots, int) else shots))
    least = {"shots": (counts, 0), "episodes": ([episodes], 1), "seed": ([seed], 0)}
    least["queries"] = [1 if queries is None else queries], 1
    for name, (values, floor) in least.items():
        if not values or not all(isinstance(value, int) and value >= floor for value in values):
            raise UserError(f"{option(name)}: pass whole numbers from {floor} up")
    if kinds := kinds_named(tasks):
        if hide_questions:
            raise UserError(f"{tasks}: a table's fields need their questions")
        if adapt_on or adapter not in ("auto", HEAD) or settings.keys() - {"reranker"}:
            raise UserError(
                f"{tasks}: holds kinds of document, which `extract` learns with a head; of the "
                f"adapter's settings pass only `reranker`, and drop {option('adapt_on')}"
            )
        reader = model if isinstance(model, Reader) else Reader.load(model, trust_code=trust_code)
        draws, reranker = range(seed, seed + episodes), settings.get("reranker", "auto")
        return score_kinds(kinds, reader, counts, draws, queries, reranker)
    read = _tasks(tasks, tasks_by, hide_questions)
    labels = None if adapt_on is None else _tasks(adapt_on, tasks_by, hide_questions)
    protocol = EpisodeProtocol(counts, episodes, seed, queries, labels)
    read = protocol.usable(read)  # before the wait for the model
    reader = model if isinstance(model, Reader) else Reader.load(model, trust_code=trust_code)
    return score_episodes(Adapting(reader, adapter, settings, trust_code), read, protocol)


def kinds_named(data: Data) -> list[Kind]:
    """The kinds of document in a folder or split. Any other data has none."""
    is_path = isinstance(data, str | os.PathLike)
    return [*kinds_in(find_split(os.fspath(data), None)).values()] if is_path else []  # type: ignore[arg-type]


def _tasks(data: Data, tasks_by: Any, hide_questions: bool) -> Tasks:
    """Load the tasks, unless `load_tasks` made them: reloading would rename their domains."""
    is_loaded = isinstance(data, Mapping) and all(
        isinstance(task, list) and task and all(isinstance(row, Example) for row in task)
        for task in data.values()
    )
    if is_loaded and tasks_by == "domain":
        return (hidden if hide_questions else dict)(data)  # type: ignore[arg-type]
    return load_tasks(data, tasks_by=tasks_by, hide_questions=hide_questions)
