"""Scores as tables on standard output."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from metaqa.errors import printable

HOW_TO_CALIBRATE = "that takes `finetune` with 20 or more questions in --val, --holdout or --folds"
_CHOSE_THE_WEIGHTS = (
    "These questions chose the weights, so the change on them is flattering and is not a "
    "measured gain. For that, score other questions, or give `finetune` --folds."
)
_BESIDE_F1 = {"answerable_f1": "F1 if answerable", "absent_f1": 'F1 of always "absent"'}
_BESIDE_F1 |= {"set_f1": "F1 as sets", "em": "EM"}


def print_scores(title: str, scores: dict[str, Any], before: dict[str, Any] | None = None) -> None:
    """What `metrics.score` gave, beside earlier scores of the same questions if there are any."""
    table = Table("domain", box=box.SIMPLE_HEAD)
    earlier = ["EM before", "F1 before", "F1 change"] if before else []
    for column in ("n", "EM", "F1", "% over 6 words", *earlier):
        table.add_column(column, justify="right")
    for name, now in [*scores["domains"].items(), (None, scores["all"])]:
        cells = [f"{now[key]:.2f}" for key in ("em", "f1", "over_six_words")]
        if before:
            then = before["all"] if name is None else before["domains"][name]
            cells += [f"{then['em']:.2f}", f"{then['f1']:.2f}", f"{now['f1'] - then['f1']:+.2f}"]
        table.add_row(Text("all" if name is None else printable(name)), str(now["n"]), *cells)
    print(printable(title))
    Console(width=160).print(table)
    if scores.get("overlap"):
        print(f"{scores['overlap']} of these questions are on passages that it was trained on.")
    if "unanswerable_n" in (whole := scores["all"]):
        for part in ("answerable", "unanswerable"):
            was = f" ({before['all'][f'{part}_f1']:.2f} before)" if before else ""
            print(
                f"F1 on the {whole[f'{part}_n']} {part} questions: {whole[f'{part}_f1']:.2f}{was}"
            )


def print_coverage(confidence: dict[str, Any]) -> None:
    """How many of the questions can be answered at each precision."""
    table = Table(box=box.SIMPLE_HEAD)
    for column in ("precision", "questions answered", "share", "--min-confidence"):
        table.add_column(column, justify="right")
    for row in confidence["coverage"]:
        least = "" if row["min_confidence"] is None else str(row["min_confidence"])
        table.add_row(f"{row['precision']}%", str(row["questions"]), f"{row['share']:.0f}%", least)
    print("The surest answers, where F1 over 0.5 is right:")
    Console(width=160).print(table)
    if confidence["error"] is not None:
        print(f"Confidence is off by {confidence['error']:.2f} on average.")


def print_episodes(title: str, found: dict[str, Any]) -> None:
    """What `score_episodes` gave, with its `difference` from a baseline if it has one."""
    table, gaps = Table(box=box.SIMPLE_HEAD), found.get("difference", {})
    compared = ["difference", "its interval"] * bool(gaps)
    shown = {k: v for k, v in _BESIDE_F1.items() if all(k in r for r in found["shots"].values())}
    columns = "labels", "F1", "95% interval", *shown.values(), "seconds to adapt", *compared
    for column in (*columns, "adapter"):
        table.add_column(column, justify="right")
    for shots, row in found["shots"].items():
        cells = [f"{row['f1']:.1f}", _bounds(row["interval"]), *(f"{row[k]:.1f}" for k in shown)]
        cells.append(f"{row['seconds']:.2f}")
        if gap := gaps.get(shots):
            cells += [f"{gap['f1']:+.1f}", _bounds(gap["interval"])]
        table.add_row(shots, *cells, Text(printable(row.get("adapter", ""))))
    draws = f"{len(row['tasks'])} tasks, {found['episodes']} draws from seed {found['seed']}"
    draws += ", questions hidden" * bool(found.get("hidden_questions"))
    print(printable(f"{title}: {draws}, adapter {found['adapter']}, {found['decoder']} decoder"))
    Console(width=160).print(table)
    if baseline := found.get("against"):
        own = "".join(f", {k} {v}" for k, v in (baseline.get("adapter_settings") or {}).items())
        print(
            printable(
                f"The difference is from a result with the adapter {baseline['adapter']}{own}."
            )
        )


def print_comparison(title: str, found: dict[str, Any]) -> None:
    """What `runs.comparison.compare` gave."""
    table = Table(box=box.SIMPLE_HEAD)
    for column in ("labels", *found["best"], "difference", "its interval", *_BESIDE_F1.values()):
        table.add_column(column, justify="right")
    for shots, gap in found["difference"].items():
        rows = [own["shots"][shots] for own in found["best"].values()]
        cells = [f"{row['f1']:.1f} {row['adapter']}".strip() for row in rows]
        cells += [f"{gap['f1']:+.1f}", _bounds(gap["interval"])]
        cells += [", ".join(f"{row[k]:.1f}" for row in rows if k in row) for k in _BESIDE_F1]
        table.add_row(shots, *cells)
    print(printable(f"{title}: F1 on {len(rows[0]['tasks'])} tasks, each with its better adapter"))
    Console(width=160).print(table)
    print("These tasks chose the weights, thresholds and adapters, so the scores are flattering.")


def _bounds(interval: list[float] | None) -> str:
    return "{:.1f} to {:.1f}".format(*interval) if interval else "too few tasks"


def print_table_scores(title: str, by_field: dict[str, dict[str, Any]]) -> None:
    """What `tables.scoring.summary` gave for each field, with its verdict if it has one."""
    from metaqa.tables.scoring import OUTCOMES  # only now, so that --help is quick

    table = Table("field", box=box.SIMPLE_HEAD)
    for column in ("cells right", *OUTCOMES, "F1"):
        table.add_column(column.replace("_", " "), justify="right")
    if any("trusted" in own for own in by_field.values()):
        table.add_column("can be trusted")
        table.add_column("scored on")
    for name, own in by_field.items():
        cells = [f"{own['right']} of {own['cells']}", *(str(own[key]) for key in OUTCOMES)]
        cells.append("" if own["f1"] is None else f"{own['f1']:.1f}")
        table.add_row(
            Text(printable(name)), *cells, *filter(None, [own.get("trusted"), own.get("source")])
        )
    print(printable(title))
    Console(width=160).print(table)


def with_interval(gap: dict[str, Any]) -> str:
    if gap["low"] is None:
        return f"{gap['difference']:+.2f}, too few passages to tell"
    interval = f"{gap['difference']:+.2f} (95% interval {gap['low']:+.2f} to {gap['high']:+.2f})"
    return interval + ", no detectable difference" * (not gap["detectable"])


def print_results(results: dict[str, Any], folder: str | None) -> None:
    """A finished run. Ranks but the first have no results, and print nothing."""
    if not results:
        return
    data = ", built-in sample" * results["built_in_sample"]
    about = f"{results['decoder']} decoder, from {results['model']}, seed {results['seed']}{data}"
    for split, scores in results["scores"].items():
        overlap = {"overlap": results.get("overlap", {}).get(split)}
        state = ", without adapting" * ("adapted" in results)
        print_scores(f"{split}{state}: {about}", scores | overlap, results["before"].get(split))
        if split == results["val"] and results["kept"]["val_f1"] is not None:
            print(_CHOSE_THE_WEIGHTS)
    if adapted := results.get("adapted"):
        how = f"after adapting to {adapted['shots']} questions of each domain"
        print_scores(f"{adapted['split']}, {how}: {about}", adapted["scores"])
    if on_tasks := results.get("episodes"):
        print_episodes(f"The validation tasks, from {results['model']}{data}", on_tasks)
        if results["kept"]["val_f1"] is not None:
            print("These tasks chose the weights, so their score is flattering.")
    if compared := results.get("comparison"):
        print_comparison(f"The validation tasks, {about}", compared)
    if folds := results.get("cross_validation"):
        print_scores(f"{folds['folds']} folds: {about}", folds["scores"], folds["before"])
        print(f"F1 gain: {with_interval(folds['difference']['f1'])}.\n{folds['advice']}")
    elif results.get("reranker"):
        print("To score the reranker, run `metaqa episodes` on kinds that it has not seen.")
    elif not results["scores"] and not (on_tasks or compared):
        holdout = ", --folds or --holdout" * (results["command"] == "finetune")
        print(f"Scored nothing: there was no validation data. For scores, pass --val{holdout}.")
    if fitted := results.get("calibration"):
        print(f"Calibrated its confidence on {fitted['questions']} questions ({fitted['on']}).")
    elif "calibration" in results:
        held_out = [results["scores"].get("val"), folds and folds["scores"]]
        most = max((scores["all"]["n"] for scores in held_out if scores), default=0)
        print(f"Its confidence is not calibrated: {HOW_TO_CALIBRATE}, and this run had {most}.")
    kept, val = results["kept"], results["val"] or "the validation tasks"
    if kept.get("by") == "folds":
        choice = "the starting weights, as they beat tuning in the folds"
    elif kept.get("by") == "comparison":
        choice = "the starting weights, as they have the better mean in that table"
    elif kept["val_f1"] is None:
        choice = "the last weights"
    elif kept["step"] == 0:
        choice = f"the starting weights, as training did not beat them on {val}"
    else:
        choice = f"step {kept['step']} of {results['steps']}, the best on {val}"
    if adapter := results.get("adapter"):  # a run of an earlier release may name none
        how = "Adapted by" if results["command"] == "finetune" else "Trained for"
        print(printable(f"{how} the adapter {adapter}."))
    print(printable(f"Kept {choice}, in {folder}."))
