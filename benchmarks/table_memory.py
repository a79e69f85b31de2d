"""The peak memory of `extract`, for piles of several sizes."""

import argparse
import os
import subprocess
import sys
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import metaqa


def peak_megabytes(model: str, texts: list[str], count: int, suffix: str) -> float:
    """The pile repeats these texts, each with a number of its own, and the cache starts empty."""
    with TemporaryDirectory() as name:
        (pile := Path(name, "pile")).mkdir()
        for number, text in zip(range(count), cycle(texts), strict=False):
            (pile / f"{number}.txt").write_text(f"{number} {text}", "utf-8")
        command = [sys.executable, "-m", "metaqa", "extract", "--model", model]
        command += ["--documents", str(pile), "--out", f"{name}/table{suffix}"]
        environment = os.environ | {"METAQA_CACHE": f"{name}/cache"}
        child = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.table_memory", description=__doc__)
    parser.add_argument("model", help="one that `extract --save` wrote, or its export")
    parser.add_argument("documents", help="a folder, whose texts are repeated")
    parser.add_argument("--counts", type=int, nargs="+", default=(2000, 20000))
    parser.add_argument("--suffix", choices=(".parquet", ".jsonl"), default=".parquet")
    args = parser.parse_args()
    texts = [*metaqa.Documents.load(args.documents).texts.values()]
    for count in args.counts:
        peak = peak_megabytes(args.model, texts, count, args.suffix)
        print(f"{count:,} documents: {peak:,.0f} MB", flush=True)


if __name__ == "__main__":
    main()
