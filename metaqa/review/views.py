"""What the page is told, as JSON, and the pictures of pages."""

import io
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from metaqa.documents.formats.pictures import open_picture, page_of
from metaqa.documents.parsing import PICTURES
from metaqa.review.session import Review
from metaqa.tables.cells import Cell
from metaqa.tables.fields import TYPES

ROWS_A_PAGE = 100
_LONGEST_SIDE = 2000  # pixels


def state(review: Review) -> dict[str, Any]:
    """All that is not about one document."""
    learner, names = review.learner, review.folder.names
    statuses = Counter(c.status for name in names for c in review.row(name).cells.values())
    return {
        "folder": review.folder.path.absolute().name,
        "sheet": review.sheet.path.name,
        "fields": [field.as_dict() for field in review.fields],
        "types": [*TYPES],
        "documents": len(names),
        "read": len(learner.rows),
        "fresh": len(learner.fresh),
        "checked": sum(map(review.is_checked, names)),
        "unsure": statuses["unsure"],
        "learning": review.is_learning,
        "scores": learner.scores,
        "canUndo": review.can_undo,
        "error": review.sheet_error or learner.error,
        "notices": [*review.notices],
    }


def document(review: Review, number: int) -> dict[str, Any]:
    """`words` has each word's start, end, page, and left, top, right and bottom on that page."""
    name, found, why, warnings, _ = review.load(review.folder.names[number])
    about: dict[str, Any] = {"number": number, "name": name, "why": why, "warnings": [*warnings]}
    if not found:
        return about | {"text": "", "pages": 0, "words": [], "ocr": False}
    spans, edges = found.boxes
    pages = np.searchsorted(found.page_starts, spans[:, 0], "right")
    words = [
        [*s, p, *e]
        for s, p, e in zip(
            spans.tolist(), pages.tolist(), edges.astype(float).round(4).tolist(), strict=True
        )
    ]
    count = len(found.page_starts) * bool(words)
    return about | {"text": found.text, "pages": count, "words": words, "ocr": bool(found.ocr)}


def row(review: Review, number: int) -> dict[str, Any]:
    """A person's cell has the model's values among its runners-up."""
    name = review.folder.names[number]
    model, cells = review.learner.rows.get(name), {}
    for field, cell in review.row(name).cells.items():
        own = model.cells.get(field, cell) if model else cell
        others = {
            v.value: v for v in reversed([*own.values, *filter(None, [own.guess]), *own.runners_up])
        }
        taken = {value.value for value in cell.values}
        cells[field] = _cell(cell) | {
            "values": [*map(asdict, cell.values)],
            "runnersUp": [asdict(v) for v in reversed(others.values()) if v.value not in taken],
        }
    return {"number": number, "cells": cells, "checked": review.is_checked(name)}


def table(review: Review, first: int) -> list[dict[str, Any]]:
    return [
        {
            "number": number if number < len(review.folder.names) else None,
            "name": own.document,
            "why": own.not_read,
            "cells": {field: _cell(cell) for field, cell in own.cells.items()},
        }
        for number, own in enumerate(review.table()[first : first + ROWS_A_PAGE], first)
    ]


def picture(file: Path, page: int) -> io.BytesIO:
    """A JPEG of one page, counted from 1. It is drawn anew, so the file itself is not sent."""
    if file.suffix.lower() in PICTURES:
        image = page_of(open_picture(file.read_bytes()), page - 1)
    else:
        from metaqa.documents.formats.pdf.document import page_picture

        image = page_picture(file.read_bytes(), page - 1)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.save(found := io.BytesIO(), "JPEG", quality=88)
    found.seek(0)
    return found


def _cell(cell: Cell) -> dict[str, Any]:
    return {"status": cell.status, "shown": cell.shown, "confidence": cell.confidence}
