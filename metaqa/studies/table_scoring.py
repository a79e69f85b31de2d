"""Scoring a cell's model on kinds of document."""

import time
from typing import Any

from metaqa.plugins import import_object
from metaqa.studies.cells import StudyCell
from metaqa.studies.inputs import split_kinds, split_name
from metaqa.studies.records import Answers, Questions, Scores
from metaqa.studies.scoring import CellModel
from metaqa.tables.kind_scores import f1_of, score_draw


class TableScorer:
    """Scores each field of each kind of a split. The kinds count as the domains."""

    def __init__(self, cell: StudyCell, split: str, data: str | None) -> None:
        score, rows = cell.score, cell.score.table_rows()
        self._kinds = score.chosen(split_kinds(split, data), split)
        self._reranker, self._reading = score.reranker or "auto", score.reading or "full"
        self._measure = import_object(score.measure) if score.measure else None
        self._sheets = {
            name: kind.draw(score.shots or 0, cell.seed, *rows)
            for name, kind in self._kinds.items()
        }
        fields = [
            (name, field.name)
            for name, kind in self._kinds.items()
            for field in kind.fields()
            if any(field.name in row for row in self._sheets[name][1].values())
        ]
        self.questions = Questions(
            split=split_name(split),
            unit="field",
            data=cell.data_hashes(split, data) | {"rows": f"{rows[1].start}:{rows[1].stop}"},
            ids=[field for _, field in fields],
            domains=[name for name, _ in fields],
            passages=list(range(len(fields))),
        )

    def score(self, model: CellModel) -> Scores:
        reader, began = model.load(), time.perf_counter()
        tables: dict[str, dict[str, Any]] = {}
        for name, kind in self._kinds.items():
            labels, gold = self._sheets[name]
            scores, table = score_draw(kind, labels, gold, reader, self._reranker, self._reading)
            tables[name] = scores | {
                "measures": self._measure(gold, table) if self._measure else {}
            }
        fields = zip(self.questions.domains, self.questions.ids, strict=True)
        f1 = [round(f1_of(tables[name]["fields"][field]) / 100, 5) for name, field in fields]
        seconds = round(time.perf_counter() - began, 1)
        return Scores(decoders={"exact": Answers(f1=f1)}, seconds=seconds, tables=tables)
