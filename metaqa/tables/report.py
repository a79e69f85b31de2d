"""One self-contained web page of a table's scores, and of each cell that is not right."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from metaqa.tables.cells import Value
from metaqa.tables.scoring import OUTCOMES, Verdict


def write_report(
    path: Path, title: str, scores: Mapping[str, Any], verdicts: Sequence[Verdict]
) -> None:
    mistakes = [
        {
            "document": verdict.document,
            "field": verdict.column.name,
            "outcomes": [name for name in OUTCOMES[1:] if verdict.counts[name]],
            "given": _given(verdict),
            "right": verdict.label.placed(),
        }
        for verdict in verdicts
        if not verdict.counts["right"]
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("metaqa.tables"), autoescape=True, trim_blocks=True
    )
    page = environment.get_template("table.html.jinja").render(
        title=title, scores=scores, outcomes=OUTCOMES, mistakes=mistakes
    )
    path.write_text(page, "utf-8", "backslashreplace")


def _given(verdict: Verdict) -> list[Value]:
    """A sheet has the values' places, and their sentences come from the document."""
    values, document = verdict.cell.values if verdict.cell else (), verdict.label.document
    return [
        Value.at(document, (value.start, value.end), value.value, value.confidence)
        if document and value.start is not None and value.end and not value.sentence
        else value
        for value in values
    ]
