"""Check the CUDA path in ten minutes, with no model hub: tests, benchmark, tables, episodes."""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import AutoModelForQuestionAnswering, DistilBertConfig, DistilBertTokenizer

import metaqa
from benchmarks import report
from metaqa.data.layout import SAMPLE
from metaqa.data.writing.rows import write_rows
from metaqa.modeling.hardware import Hardware
from metaqa.training.callbacks import Loop
from runners.cli import guarded

_ROOT = Path(__file__).parents[1]
_SECONDS = {"tests": 160, "benchmark": 160, "tables": 40, "episodes": 50, "compiled episodes": 160}


def prepare(folder: Path, **shape: Any) -> None:
    """A random DistilBERT, and the sample with its passages drawn out to a benchmark's lengths."""
    examples, draw = metaqa.load_examples(SAMPLE / "indomain_train"), random.Random(0)
    passages = sorted({example.context for example in examples})
    words = " ".join(passages).split()
    longer = [
        replace(e, id=f"{e.id}-{copy}", context=" ".join([e.context, *extra]))
        for copy in range(8)
        for e in examples
        for extra in [draw.choices(words, k=draw.randrange(220))]
    ]
    write_rows(folder / "indomain_train" / "sample.jsonl", longer)
    texts = passages + [example.question for example in examples]
    config = DistilBertConfig(**shape)
    known = DistilBertTokenizer().train_new_from_iterator(texts, 8000, show_progress=False).vocab
    unused = {f"[unused{i}]": i for i in range(len(known), config.vocab_size)}  # a full-size table
    DistilBertTokenizer(vocab=known | unused).save_pretrained(folder / "model")
    torch.manual_seed(0)
    model = AutoModelForQuestionAnswering.from_config(config)
    model.save_pretrained(folder / "model")


class _Clock(metaqa.Callback):
    """Notes the time and the tokens at each line of the log, which has waited for the device."""

    def on_train_begin(self, loop: Loop) -> None:
        self.marks = [(time.perf_counter(), 0)]

    def on_log(self, loop: Loop, line: dict[str, Any]) -> None:
        self.marks.append((time.perf_counter(), line["tokens"]))


def episodes(folder: Path, device: str, count: int, compiled: bool) -> str:
    """`metaqa meta` with its defaults, timed over the second half of its episodes."""
    clock = _Clock()
    settings: dict[str, Any] = {"episodes": count, "device": device, "compile": compiled}
    metaqa.meta_train(
        folder / "indomain_train", model=folder / "model", callbacks=[clock], **settings
    )
    laps = [
        (end - start, after - before) for (start, before), (end, after) in pairwise(clock.marks)
    ]
    late = laps[count // 2 :]
    seconds = median(seconds for seconds, _ in late)
    return (
        f"{seconds:.2f} s each, {median(tokens / s for s, tokens in late):,.0f} tokens a second; "
        f"the first took {laps[0][0]:.1f} s; 2,400 would take {seconds * 2400 / 60:.0f} minutes"
    )


def table(folder: Path, device: str) -> str:
    """`extract` with no labels, on the prepared passages as documents."""
    texts = {e.id: e.context for e in metaqa.load_examples(folder / "indomain_train")[:200]}
    fields = ["Who?", "When?", "Where?", "How much?"]
    extractor = metaqa.TableExtractor(fields, model=folder / "model", device=device, keep=False)
    extractor.predict({"first": "The first table loads the model."})
    began = time.perf_counter()
    rows = extractor.predict(texts).rows
    return f"{len(rows) / (time.perf_counter() - began):.1f} documents of 4 fields a second"


def run_part(name: str, arguments: Sequence[str], seconds: float) -> tuple[bool, str]:
    """Whether a Python process succeeded in time, and what it printed."""
    print(f"Running the {name} (at most {seconds:.0f} s).", file=sys.stderr)
    command, offline = [sys.executable, *arguments], os.environ | {"HF_HUB_OFFLINE": "1"}
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=seconds, cwd=_ROOT, env=offline
        )
    except subprocess.TimeoutExpired:
        return False, f"not finished after {seconds:.0f} s"
    if done.returncode:
        return False, "\n".join((done.stdout + done.stderr).strip().splitlines()[-12:])
    return True, done.stdout.strip()


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument(
        "--device", default="cuda", help="cuda or cuda:N; cpu tries the check itself"
    )
    parser.add_argument("--tiny", action="store_true", help="a toy model, to try the check itself")
    parser.add_argument("--time-episodes", type=json.loads, help=argparse.SUPPRESS)
    parser.add_argument("--time-table", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args(argv)
    device = Hardware.choose(args.device).device
    if args.time_episodes:  # one part of the check, in a process of its own
        folder, count, compiled = args.time_episodes
        print(episodes(Path(folder), args.device, count, compiled))
        return
    if args.time_table:
        print(table(args.time_table, args.device))
        return

    lines, failed = [report.machine(device)], []
    with TemporaryDirectory() as folder:
        prepare(
            Path(folder),
            **({"dim": 32, "hidden_dim": 32, "n_layers": 1, "n_heads": 2} if args.tiny else {}),
        )
        laps = ["--batches", "1" if args.tiny else "18", "--repeats", "3", "--device", args.device]
        again, count = (
            ["-m", "benchmarks.gpu_check", "--device", args.device],
            2 if args.tiny else 20,
        )
        parts = {
            "tests": [
                "-m",
                "pytest",
                "-q",
                "--tb=line",
                "--durations=1",
                "tests/modeling/test_gpu.py",
            ],
            "benchmark": [
                "-m",
                "benchmarks.speed",
                "--data",
                folder,
                "--model",
                f"{folder}/model",
                *laps,
                "--only",
                "papers",
                "trainer",
                "multitask",
                "reptile",
            ],
            "tables": [*again, "--time-table", folder],
            "episodes": [*again, "--time-episodes", json.dumps([folder, count, False])],
            "compiled episodes": [*again, "--time-episodes", json.dumps([folder, count, True])],
        }
        deadline = time.monotonic()
        for name, arguments in parts.items():
            deadline += _SECONDS[name]  # time that one part saves goes to the next
            passed, said = run_part(name, arguments, deadline - time.monotonic())
            if passed:  # pytest's last line, or the benchmark's last table
                said = (
                    "\n" + said.rpartition("\n\n")[2]
                    if name == "benchmark"
                    else said.splitlines()[-1]
                )
            lines.append(f"{name}: {said}" if passed else f"{name}: FAILED\n{said}")
            failed += [name] * (not passed)
    print(*lines, sep="\n")
    if failed:
        sys.exit(1)


if __name__ == "__main__":
    sys.exit(guarded(main))
