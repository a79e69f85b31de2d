"""How many rows must be checked until nine cells in ten are right, in two orders.

A checked row counts as right. The columns learn again after 1, 2, 4, 8, 16 and 32 rows.
"""

import argparse
import random
from pathlib import Path
from statistics import fmean, geometric_mean

import metaqa
from metaqa.documents.reading import Folder
from metaqa.store import lasting_store
from metaqa.tables.cells import Row
from metaqa.tables.evaluation import judge_table
from metaqa.tables.filling import Job
from metaqa.tables.kinds import Kind, Sheet, kinds_in

_LEARNS_AFTER, _WANTED = (0, 1, 2, 4, 8, 16, 32), 0.9


def rows_to_check(
    kind: Kind, gold: Sheet, extractor: metaqa.TableExtractor, seed: int | None
) -> int:
    """With no `seed`, the rows with the most expected mistakes come first."""
    folder, waiting = Folder(kind.folder / "documents", "utf-8", lasting_store()), [*gold]
    random.Random(seed).shuffle(waiting)
    for count in range(len(gold)):
        if count in _LEARNS_AFTER:
            labels = {name: cells for name, cells in gold.items() if name not in waiting}
            filler, jobs = (
                extractor.fit(folder.path, labels or None).filler(),
                [Job(folder.source(n)) for n in waiting],
            )
            rows = [Row(own.loaded.name, own.cells) for own in filler.fill(jobs, filler.load(jobs))]
            table = metaqa.Table(extractor.fields, rows, {})
            verdicts = judge_table({n: gold[n] for n in waiting}, table, None, None, "utf-8")[1]
            if seed is None:
                doubts = {r.document: sum(1 - c.confidence for c in r.cells.values()) for r in rows}
                waiting.sort(key=lambda name: (-doubts[name], name))
        wrong = sum(own.document in waiting and not own.counts["right"] for own in verdicts)
        if wrong <= (1 - _WANTED) * sum(map(len, gold.values())):
            return count
        del waiting[0]
    return len(gold)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", type=Path, help="a folder of kinds, such as datasets/documents")
    parser.add_argument("--rows", type=int, nargs=2, default=(41, 104), help="the first and last")
    parser.add_argument("--seeds", type=int, default=2, help="how many random orders")
    args, ratios = parser.parse_args(), []
    for name, kind in kinds_in(args.kinds).items():
        gold = dict([*kind.gold().items()][args.rows[0] - 1 : args.rows[1]])
        extractor = metaqa.TableExtractor(
            kind.folder / "fields.toml", reading="full", precision="bf16"
        )
        by_doubt, *others = (
            rows_to_check(kind, gold, extractor, s) for s in (None, *range(args.seeds))
        )
        ratios.append(by_doubt / fmean(others))
        print(f"{name}: {by_doubt} of {len(gold)} rows by doubt, {others} at random", flush=True)
    print(f"The geometric mean of the ratios is {geometric_mean(ratios):.2f}.")


if __name__ == "__main__":
    main()
