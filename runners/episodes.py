"""`metaqa episodes`: adapt to many draws of a few labels a task, and score the rest."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, field
from pathlib import Path
from typing import Any

from pydantic.dataclasses import dataclass

from metaqa.data.layout import find_split
from metaqa.errors import UserError
from metaqa.evaluation.task_scores import compare_episodes
from metaqa.settings import DEFAULT_READER, STRICT, Count, ReadSettings, Size
from metaqa.settings.commands import AdapterSettings
from runners.answering import ReaderFlags, load_reader, parse
from runners.cli import guarded
from runners.tables import print_episodes


@dataclass(frozen=True, config=STRICT)
class _Flags:
    """Adapt to many draws of a few labels of each task, in memory, and score the rest."""

    model: str = field(default=DEFAULT_READER, kw_only=True)
    """A hub name, a model folder, a run folder or an export."""
    tasks: str
    """A folder with a file for each task, a file, or a split of --data such as fields_val. Or kinds
    of document, as in the split documents."""
    shots: tuple[Count, ...] = (0, 1, 4, 16)
    """The numbers of labels to try. At 0, the reader answers as it is."""
    episodes: Size = 5
    """Draws of each task, for each number of labels."""
    queries: Size | None = None
    """Score this many questions of each task, the same in every draw. None: all the rest."""
    adapt_on: str | None = None
    """Draw the labels from these tasks, of the same names."""
    tasks_by: str = "domain"
    """domain: a task a file, or a domain. question: a task for each question that the rows ask."""
    data: str | None = None
    """The folder that holds the splits. None: $METAQA_DATA, ./datasets or the built-in sample."""
    seed: Count = 0
    """Decides the draws, and the adapter's random choices."""
    against: Path | None = None
    """What --json printed for another model or adapter; gives the paired difference."""
    json: bool = False
    """Print JSON, with each task's score."""
    adapting: AdapterSettings = AdapterSettings()
    reader: ReaderFlags = ReaderFlags()
    read: ReadSettings = ReadSettings()


def main(argv: Sequence[str]) -> None:
    flags = parse(_Flags, "episodes", argv)
    from metaqa.runs.episodes import episodes, kinds_named, load_tasks

    def load(name: str) -> Any:
        path = find_split(name, flags.data)
        if kinds_named(path):
            return path
        return load_tasks(path, tasks_by=flags.tasks_by, **asdict(flags.read))

    baseline = _earlier_result(flags.against) if flags.against else None
    tasks, labels = load(flags.tasks), load(flags.adapt_on) if flags.adapt_on else None
    settings: dict[str, Any] = flags.adapting.adapter_settings
    found = episodes(
        tasks,
        flags.shots,
        model=load_reader([flags.model], flags.reader),
        adapter=flags.adapting.adapter,
        episodes=flags.episodes,
        queries=flags.queries,
        adapt_on=labels,
        hide_questions=flags.read.hide_questions,
        seed=flags.seed,
        trust_code=flags.reader.trust_code,
        **settings,
    )
    if baseline:
        found["difference"] = compare_episodes(found, baseline)
        found["against"] = {
            key: baseline.get(key) for key in ("model", "adapter", "adapter_settings")
        }
    if flags.json:
        print(json.dumps(found, indent=2))
    else:
        print_episodes(f"{flags.tasks}, from {flags.model}", found)


def _earlier_result(path: Path) -> Any:
    try:
        result = json.loads(path.read_bytes())
        compare_episodes(result, result)
    except (ValueError, LookupError, TypeError) as error:
        raise UserError(f"{path}: is not what `metaqa episodes --json` prints") from error
    return result


if __name__ == "__main__":
    sys.exit(guarded(main))
