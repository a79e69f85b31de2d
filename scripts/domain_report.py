"""Tables of the scores that `scripts.domain_study` has left in each folder of RESULTS.

python -m scripts.domain_report RESULTS
"""

import json
import sys
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from metaqa.evaluation.statistics import Difference, macro_difference


def _interval(found: Difference) -> str:
    return f"[{found.low:+.2f}, {found.high:+.2f}]" if np.isfinite(found.low) else "too few"


def _gains(domains: dict[str, Any], shots: str) -> list[str]:
    tuned, start = (np.hstack([d["f1"][key] for d in domains.values()]) for key in (shots, "0"))
    passages = [f"{name} {number}" for name, d in domains.items() for number in d["passages"]]
    names = [name for name, d in domains.items() for _ in d["passages"]]
    these, new = macro_difference(tuned, start, passages, names, full_score=100)
    each = [np.mean(d["f1"][shots]) - np.mean(d["f1"]["0"]) for d in domains.values()]
    seconds = np.mean([d["seconds"][shots] for d in domains.values()])
    gain = [f"{these.difference:+.2f}", _interval(these), _interval(new)]
    return [shots, str(len(tuned)), *gain, *(f"{one:+.2f}" for one in each), f"{seconds:.0f}"]


def _markdown(heads: list[str], rows: list[list[str]]) -> str:
    table, text = Table(*heads, box=box.MARKDOWN), StringIO()
    for row in rows:
        table.add_row(*row)
    Console(file=text, width=1000, markup=False).print(table)
    return text.getvalue().strip()


def section(folder: Path) -> str:
    """The starting model's F1, and the gain over it from each number of labels."""
    domains = {path.stem: json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))}
    first = next(iter(domains.values()))
    start = [np.mean(domain["f1"]["0"]) for domain in domains.values()]
    rows = [["0", "", f"{np.mean(start):.2f}", "", "", *(f"{f1:.2f}" for f1 in start), ""]]
    rows += [_gains(domains, shots) for shots in first["f1"] if shots != "0"]
    heads = ["labels", "draws", "mean", "on these domains", "on new domains", *domains, "seconds"]
    questions = sum(len(domain["passages"]) for domain in domains.values())
    return (
        f"## {folder.name}\n\n`{first['model']}` on {questions:,} questions of `{first['split']}`, "
        f"with seeds from {first['seed']}.\n\n"
        f"{_markdown(heads, rows)}\n"
    )


def main(results: Path) -> None:
    opening = (
        "# Nine domains\n\nF1 under the `exact` decoder, in bf16, never abstaining. Rows after the "
        "first are gains over it, with 95% intervals.\nSeconds are those of one tuning, and leave "
        "out the frozen layers' work on passages that an earlier draw has read.\n"
    )
    sections = [section(folder) for folder in sorted(results.iterdir()) if folder.is_dir()]
    (results / "report.md").write_text("\n".join([opening, *sections]), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
