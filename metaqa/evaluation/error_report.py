"""One self-contained web page that shows each answer beside the right one, worst first."""

import base64
import io
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from metaqa.evaluation.calibration import ConfidenceBin, confidence_bins
from metaqa.evaluation.metrics import normalise, score_question
from metaqa.examples import Example, Prediction
from metaqa.files import atomic

_SHOWN_AROUND = 700  # characters on each side of a mark, in a passage too long to show whole
_WHOLE_PASSAGE = 3000


def write_error_report(
    path: Path,
    title: str,
    examples: Sequence[Example],
    answers: Sequence[Prediction | None],
    scores: Mapping[str, Any],
) -> None:
    """`answers` has None for a question without one. `scores` are as `evaluate` gives them."""
    rows = [_row(example, answer) for example, answer in zip(examples, answers, strict=True)]
    rows.sort(key=lambda row: (row["f1"], row["kind"] == "right", -row["confidence"]))
    bins = (
        confidence_bins(examples, [a or Prediction() for a in answers])
        if "confidence" in scores
        else []
    )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("metaqa.evaluation"), autoescape=True, trim_blocks=True
    )
    page = environment.get_template("errors.html.jinja").render(
        title=title,
        scores=scores,
        rows=rows,
        kinds=Counter(row["kind"] for row in rows).most_common(),
        plot=bins and _reliability_plot(bins),
    )
    with atomic(path) as partial:
        partial.write_text(page, "utf-8", "backslashreplace")


def _row(example: Example, answer: Prediction | None) -> dict[str, Any]:
    exact, f1 = score_question(example, {example.id: answer.text} if answer else {})
    return {
        "example": example,
        "text": answer.text if answer else "",
        "confidence": answer.confidence if answer else 0.0,
        "f1": 100 * f1,
        "kind": "right" if exact else _kind(example, answer, f1),
        "pieces": _pieces(example, answer or Prediction()),
    }


def _kind(example: Example, answer: Prediction | None, f1: float) -> str:
    """What is wrong with an answer that is not an exact match."""
    if not answer or not answer.text:
        return "left blank" if answer else "no prediction"
    if example.unanswerable:
        return "should be blank"
    if not f1:
        return "wrong place"
    given, golds = f" {normalise(answer.text)} ", [f" {normalise(g)} " for g in example.golds]
    if any(gold in given for gold in golds):
        return "too long"
    return "too short" if any(given in gold for gold in golds) else "partly right"


def _pieces(example: Example, answer: Prediction) -> list[tuple[str, str]]:
    """The passage in runs of text, each with its classes: gold, predicted, both or neither."""
    context, start = example.context, answer.start
    if context[start : answer.end] != answer.text:  # a file that gives no offsets
        near = [g.start - len(answer.text) for g in example.answers[:1]]
        starts = (context.find(answer.text, max(at, 0)) for at in [*near, 0])
        start = next((found for found in starts if found >= 0), -1)
    marks = [("gold", gold.start, gold.end) for gold in example.answers]
    marks += [("predicted", start, start + len(answer.text))] * bool(answer.text and start >= 0)
    edges = sorted({0, len(context), *(edge for _, *both in marks for edge in both)})
    pieces = []
    for a, b in pairwise(edges):
        classes = sorted({name for name, first, last in marks if first <= a and b <= last})
        text = context[a:b]
        if not classes and len(context) > _WHOLE_PASSAGE and len(text) > 2 * _SHOWN_AROUND:
            text = f"{text[:_SHOWN_AROUND]} […] {text[-_SHOWN_AROUND:]}"
        pieces.append((text, " ".join(classes)))
    return pieces


def _reliability_plot(bins: Sequence[ConfidenceBin]) -> str:
    """A PNG in base 64."""
    figure = Figure((4.2, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], "--", color="0.6", label="calibrated")
    label = f"groups of about {bins[0].answers} answers"
    axes.plot([b.confidence for b in bins], [b.right for b in bins], "o-", label=label)
    axes.set(xlabel="confidence", ylabel="share of right answers")
    axes.legend(frameon=False, loc="upper left")
    figure.savefig(picture := io.BytesIO(), format="png", dpi=160)
    return base64.b64encode(picture.getvalue()).decode()
