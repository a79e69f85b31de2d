"""Training and prediction speed, side by side with the papers' loops and the Trainer."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from benchmarks import contenders, report
from benchmarks.timing import Result, race, top_operators
from benchmarks.workload import BATCH_SIZE, Workload
from metaqa.data.layout import SAMPLE
from metaqa.data.reading.loading import load
from metaqa.errors import UserError
from metaqa.files import write_json
from metaqa.modeling.hardware import Hardware
from metaqa.settings import Precision
from metaqa.storage.model_files import locate
from runners.cli import guarded

# Multiples of an episode's 3 steps, so that Reptile weighs all batches alike.
_BATCHES = {"cpu": 3, "cuda": 45}
_REPEATS = {"cpu": 3, "cuda": 7}


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, default=SAMPLE, help="holds indomain_train; default: the sample")
    add("--model", default="distilbert/distilbert-base-uncased", help="a hub name or a folder")
    add("--random-init", action="store_true", help="a random DistilBERT; --model is its tokenizer")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    add("--precision", default="auto", choices=get_args(Precision), help="measured beside fp32")
    add("--batches", type=int, help=f"batches in each lap; default: {_BATCHES}")
    add("--repeats", type=int, help=f"timed laps; default: {_REPEATS}")
    add("--only", nargs="+", default=[], metavar="NAME", help="contenders, by how names start")
    add("--json", type=Path, metavar="FILE", help="write every lap's figures here")
    add("--profile", metavar="NAME", help="print this contender's top operators, and stop")
    args = parser.parse_args(argv)
    if any(count is not None and count < 1 for count in (args.batches, args.repeats)):
        parser.error("--batches and --repeats must be at least 1")
    return args


def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    hardware = Hardware.choose(args.device, args.precision)
    groups = contenders.races(hardware)
    everyone = {name: entry for group in groups for name, entry in group.items()}
    for asked in [*args.only, args.profile or ""]:
        if not any(name.startswith(asked) for name in everyone):
            raise UserError(f"no contender is called {asked}; there are {', '.join(everyone)}")

    kind = hardware.device.type
    batches = args.batches or _BATCHES[kind]
    repeats = args.repeats or (1 if args.profile else _REPEATS[kind])
    sizes = [batches if kind == "cuda" else 1] + [batches] * repeats
    source = args.model if args.random_init else locate(args.model)
    work = Workload.build(load(args.data / "indomain_train"), source, args.random_init, sizes)
    if args.profile:
        name = [name for name in everyone if name.startswith(args.profile)][-1]
        print(f"{name}\n{top_operators(everyone[name], work)}")
        return

    results: dict[str, Result] = {}
    wanted = tuple(args.only or [""])
    for group in groups:
        if chosen := {name: entry for name, entry in group.items() if name.startswith(wanted)}:
            results |= race(chosen, work)
    lengths = [window.length for lap in work.laps[1:] for batch in lap.batches for window in batch]
    setting = {
        "hardware": f"{report.machine(hardware.device)}, fp32 products by {hardware.matmul}",
        "model": "DistilBERT-base, randomly initialised" if args.random_init else args.model,
        "work": f"{repeats} interleaved laps of {batches} batches of {BATCH_SIZE} windows, "
        f"{sum(lengths) / len(lengths):.0f} tokens long on average",
    }
    summary = report.summarise(results, contenders.targets(hardware))
    print(*(f"{name}: {value}" for name, value in setting.items()), sep="\n", end="\n\n")
    print(report.markdown(summary))
    if args.json:
        write_json(args.json, setting | summary)


if __name__ == "__main__":
    sys.exit(guarded(main))  # which turns huge pages on, for every contender alike
