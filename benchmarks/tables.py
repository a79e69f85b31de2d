"""Documents a second from file to row, once 16 rows are learned and with nothing kept.

Each contender runs alone in a process of its own. Loading the model, learning and a first few
documents are not timed. Haystack's reader needs `pip install transformers-haystack`.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

_Rows = dict[str, dict[str, str]]  # by document and field
_THRESHOLDS = (0.0, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8)
_LEARNED, _WARM_UP = 16, 8
_OURS: dict[str, dict[str, Any]] = {
    "default": {},
    "full": {"reading": "full"},
    "fp32": {"precision": "fp32"},
    "one core": {},
    "two jobs": {"jobs": 2},
}
_CONTENDERS = (*_OURS, "earlier", "haystack")


def _ours(home: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    """The rate is taken from the rows as they come, after those that warm each process up."""
    import metaqa

    saved = home / f"columns-{options.get('reading', 'auto')}"
    if not saved.exists():
        fitted = metaqa.TableExtractor(home / "fields.toml", reading=options.get("reading", "auto"))
        fitted.fit(home / "labelled", home / "labels.csv").save(saved)
    extractor, encoder = metaqa.TableExtractor.load(saved, keep=False, **options), _EncoderClock()
    if "jobs" in options:  # workers start afresh for each table, so the time is a difference
        seconds = [_seconds(extractor.predict, home / name)[0] for name in ("starting", "starting")]
        took, table = _seconds(extractor.predict, home / "both")
        took -= seconds[1]
    else:
        extractor.predict(home / "warm-up")
        encoder.start()
        took, table = _seconds(extractor.predict, home / "timed")
    rows = {r.document: {k: c.shown or "-" for k, c in r.cells.items()} for r in table.rows}
    return {"seconds": took, "rows": [rows], "readings": extractor.readings, **encoder.figures()}


class _EncoderClock:
    """The time in the network, beside that of its matrix products alone at their best rate."""

    def __init__(self) -> None:
        self.seconds, self.flops, self.tokens = 0.0, 0, 0

    def start(self) -> None:
        from metaqa.inference.backends.pytorch import TorchBackend

        read = TorchBackend.read

        def timed(backend: Any, windows: Any, layers: Sequence[int], logits: bool = True) -> Any:
            seconds, found = _seconds(read, backend, windows, layers, logits)
            config, lengths = backend.network.qa.config, windows.rows["length"].astype(int)
            width, inner = config.hidden_size, getattr(config, "intermediate_size", None)
            each = 4 * width**2 + 2 * width * (inner or config.hidden_dim) + 2 * width * lengths
            self.flops += 2 * int(lengths @ each) * (backend.depth if logits else max(layers))
            self.seconds, self.tokens = self.seconds + seconds, self.tokens + int(lengths.sum())
            self.dtype, self.width = next(backend.network.parameters()).dtype, width
            return found

        TorchBackend.read = timed  # type: ignore[method-assign, assignment]

    def figures(self) -> dict[str, float]:
        if not self.flops:
            return {}
        import torch

        from metaqa.modeling.matmul import LIBRARIES

        inputs, weight = (torch.randn(n, self.width).to(self.dtype) for n in (2048, 4 * self.width))
        usable = [
            own
            for name, own in LIBRARIES.items()
            if name != "openblas" or self.dtype == torch.float32
        ]
        best = min(_seconds(product, inputs, weight.T)[0] for product in usable for _ in range(9))
        least = self.flops / (2 * len(inputs) * weight.numel() / best)
        return {"tokens": self.tokens, "in the encoder": self.seconds, "at the matmul limit": least}


def _earlier(home: Path) -> dict[str, Any]:
    """A release that has only `extract`, with its defaults."""
    import metaqa

    saved = home / "columns-earlier"
    metaqa.extract(home / "labelled", home / "fields.toml", home / "labels.csv", save=saved)
    reader = metaqa.Reader.load(saved, precision="auto")
    metaqa.extract(home / "warm-up", model=reader, keep=False)
    took, table = _seconds(lambda: metaqa.extract(home / "timed", model=reader, keep=False))
    rows = {r.document: {k: c.shown or "-" for k, c in r.cells.items()} for r in table.rows}
    return {"seconds": took, "rows": [rows]}


def _haystack(home: Path, count: int) -> dict[str, Any]:
    """With its default windows, on our text of the first documents. It learns from no rows."""
    os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"
    from haystack import Document
    from haystack_integrations.components.readers.transformers import TransformersExtractiveReader

    import metaqa
    from metaqa.settings import DEFAULT_READER
    from metaqa.tables.fields import load_fields

    reader = TransformersExtractiveReader(DEFAULT_READER, top_k=2, no_answer=False)
    reader.warm_up()
    reader.run("What?", [Document(content="A first call is slow.")])
    texts, fields = metaqa.Documents.load(home / "timed").texts, load_fields(home / "fields.toml")
    rows: list[_Rows] = [{} for _ in _THRESHOLDS]
    began = time.perf_counter()
    for name in [*texts][:count]:
        for field in fields:
            answers = reader.run(field.question, [Document(content=texts[name])])["answers"]
            for own, least in zip(rows, _THRESHOLDS, strict=True):
                kept = (
                    " ".join(a.data.split())
                    for a in answers[: 1 + field.several]
                    if a.score >= least
                )
                own.setdefault(name, {})[field.name] = "; ".join(kept) or "-"
    return {"seconds": (time.perf_counter() - began) * len(texts) / len(rows[0]), "rows": rows}


def _seconds(function: Any, *arguments: Any) -> tuple[float, Any]:
    began = time.perf_counter()
    found = function(*arguments)
    return time.perf_counter() - began, found


def _prepare(folder: Path, home: Path, first: int, count: int) -> _Rows:
    """Copy the documents into folders by their use, and give the right rows of the timed ones."""
    from metaqa.tables.kinds import Kind

    kind = Kind(folder.name, folder)
    rows = [(Path(name).name, kind.files[name], cells) for name, cells in kind.gold().items()]
    timed, others = rows[first - 1 :][:count], rows[_LEARNED : _LEARNED + 2 * _WARM_UP]
    parts = {"labelled": rows[:_LEARNED], "warm-up": others[:_WARM_UP], "timed": timed}
    for part, own in (parts | {"starting": others, "both": others + timed}).items():
        (home / part).mkdir()
        for name, file, _ in own:
            shutil.copy(file, home / part / name)
    shutil.copy(folder / "fields.toml", home)
    with (home / "labels.csv").open("w", encoding="utf-8", newline="") as handle:
        writer = csv.DictWriter(handle, ["document", *(field.name for field in kind.fields())])
        writer.writeheader()
        writer.writerows({"document": name, **cells} for name, _, cells in rows[:_LEARNED])
    return {name: cells for name, _, cells in timed}


def _race(folder: Path, args: argparse.Namespace) -> dict[str, Any]:
    import metaqa

    found = {}
    with TemporaryDirectory() as name:
        gold = _prepare(folder, home := Path(name), args.first, args.documents)
        for contender in (c for c in args.only if c != "earlier" or args.earlier):
            own = {"earlier": {"PYTHONPATH": args.earlier}, "one core": {"OMP_NUM_THREADS": "1"}}
            command = [sys.executable, "-P", __file__, name, "--as", contender]
            command += ["--haystack-documents", str(args.haystack_documents)]
            subprocess.run(command, env=os.environ | own.get(contender, {}), check=True)
            result = json.loads((home / "result.json").read_bytes())
            tried = [{k: v for k, v in rows.items() if k in gold} for rows in result.pop("rows")]
            # Haystack gets the threshold that is best for these very cells.
            scores = [
                metaqa.score_table({k: gold[k] for k in t}, t, home / "fields.toml") for t in tried
            ]
            f1 = max(own["all"]["f1"] for own in scores)
            found[contender] = {
                "documents a second": len(gold) / result["seconds"],
                "f1": f1,
                **result,
            }
    return {folder.name: found}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tables", description=__doc__)
    add = parser.add_argument
    add("folders", type=Path, nargs="+", help="kinds of document, as in datasets/documents/ads")
    add("--first", type=int, default=105, help="the first row of gold.csv to time")
    add("--documents", type=int, default=48, help="how many to time")
    add("--haystack-documents", type=int, default=6, help="how many of those Haystack reads")
    add("--earlier", help="a PYTHONPATH that holds an earlier release, to race that too")
    add("--only", nargs="+", choices=_CONTENDERS, default=_CONTENDERS)
    add("--as", dest="contender", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.contender:
        for folder in args.folders:
            print(json.dumps(_race(folder, args)), flush=True)
        return
    [home] = args.folders
    if args.contender == "one core" and hasattr(os, "sched_setaffinity"):  # its parser too
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    if args.contender in _OURS:
        result = _ours(home, _OURS[args.contender])
    else:
        result = (
            _earlier(home)
            if args.contender == "earlier"
            else _haystack(home, args.haystack_documents)
        )
    (home / "result.json").write_text(json.dumps(result), "utf-8")


if __name__ == "__main__":
    main()
