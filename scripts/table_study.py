"""Scores `extract` on Kleister NDA and CUAD, from several draws of filled rows.

    python -m scripts.table_study DATA PART OUT.json

DATA is what `scripts.table_data` wrote, and PART is `choice` or `test`.
"""

import csv
import json
import logging
import random
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import metaqa
from metaqa.settings import DEFAULT_READER

ROWS = {"kleister": (0, 2, 8, 32), "cuad": (0, 2, 8)}
DRAWS = 5
_PRECISION: Any = "bf16"


def sheet(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as handle:
        return list(csv.DictReader(handle))


def texts(folder: Path, rows: list[dict[str, str]]) -> dict[str, str]:
    return {
        r["document"]: (folder / "documents" / r["document"]).read_bytes().decode() for r in rows
    }


def _in_kleister_style(value: str) -> str:
    """Its answers have no commas, `and` for `&`, and one spelling for each form of company."""
    value = " ".join(value.upper().replace(",", " ").replace("&", " AND ").split())
    value = re.sub(r"\b(L\.L\.C|L\.L\.P|L\.P)\.?", lambda form: form[1].replace(".", ""), value)
    return re.sub(r"\b(INC|LTD|CORP|CO)\b\.?", r"\1.", value)


def kleister_f1(gold: list[dict[str, str]], table: metaqa.Table, restyle: bool) -> float:
    """The data set's own measure: F1 over upper-cased pairs of a field and a value."""
    spell, cells = (
        _in_kleister_style if restyle else str.upper,
        {r.document: r.cells for r in table.rows},
    )
    wanted, given = Counter[Any](), Counter[Any]()
    for row in gold:
        for name, cell in cells[row["document"]].items():
            wanted.update((row["document"], name, v.upper()) for v in row[name].split("; ") if v)
            given.update((row["document"], name, spell(v.value)) for v in cell.values)
    return 200 * (wanted & given).total() / (wanted.total() + given.total())


def scored(folder: Path, part: str, count: int, seed: int, **settings: Any) -> dict[str, Any]:
    gold, pool = sheet(folder / f"{part}.csv"), sheet(folder / "labels.csv")
    labels = random.Random(seed).sample(pool, len(pool))[:count]
    documents, fields = texts(folder, gold + labels), folder / "fields.toml"
    table = metaqa.extract(documents, fields, labels or None, precision=_PRECISION, **settings)
    found = metaqa.score_table(gold, table, documents=documents)
    if folder.name == "kleister":
        found["kleister_f1"] = kleister_f1(gold, table, restyle=True)
        found["kleister_f1_as_written"] = kleister_f1(gold, table, restyle=False)
    found["trusted"] = {name: own["trusted"] for name, own in table.scores.items()}
    found["by_status"] = _by_status(gold, table)
    return found


def _by_status(gold: list[dict[str, str]], table: metaqa.Table) -> dict[str, list[int]]:
    """The right cells and all cells, among those marked as unsure and among the others."""
    from metaqa.tables.evaluation import judge_table

    counts = {"unsure": [0, 0], "sure": [0, 0]}
    for verdict in judge_table(gold, table, None, None, "utf-8")[1]:
        own = counts["unsure" if verdict.cell and verdict.cell.status == "unsure" else "sure"]
        own[:] = own[0] + verdict.counts["right"], own[1] + 1
    return counts


def main(data: Path, part: str, out: Path) -> None:
    logging.disable(logging.WARNING)
    found: dict[str, Any] = {"model": DEFAULT_READER, "precision": _PRECISION, "part": part}
    for name, counts in ROWS.items():
        found[name] = {
            count: [scored(data / name, part, count, seed) for seed in range(DRAWS if count else 1)]
            for count in counts
        }
    out.write_text(json.dumps(found) + "\n", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
