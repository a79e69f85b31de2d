"""Running contenders in turn, each in a process of its own.

Apart, they share no allocator or global setting, and each has its own peak memory. A contender
is a plain loop over a `Stopwatch`, which holds it still between laps while the others run.
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

import torch
import transformers
from torch.profiler import profile

from benchmarks.workload import Lap, Workload
from metaqa.modeling.hardware import Hardware


@dataclass
class Result:
    """Of each timed lap: the real tokens, padding left out, and the time."""

    tokens: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0  # on the CPU the whole process; on a GPU its tensors

    @property
    def rates(self) -> list[float]:
        return [tokens / seconds for tokens, seconds in zip(self.tokens, self.seconds, strict=True)]


@dataclass
class Stopwatch:
    """Yields laps and times the loop's body, which adds what it got through to `tokens`."""

    laps: list[Lap]
    device: torch.device
    pause: Callable[[int], object]  # called before each lap, with its number, and after the last
    tokens: float = 0
    result: Result = field(default_factory=Result)

    def __iter__(self) -> Iterator[Lap]:
        for number, lap in enumerate(self.laps):
            self.pause(number)
            self.tokens, start = 0, self._now()
            yield lap
            seconds = self._now() - start
            if number:
                self.result.tokens.append(self.tokens)
                self.result.seconds.append(seconds)
        self.result.peak_bytes = _peak_bytes(self.device)
        self.pause(len(self.laps))

    def _now(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return time.perf_counter()


@dataclass(frozen=True)
class Contender:
    loop: Callable[[Workload, Hardware, Stopwatch], None]
    hardware: Hardware

    def run(self, work: Workload, pause: Callable[[int], object]) -> Result:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        stopwatch = Stopwatch(work.laps, self.hardware.device, pause)
        self.loop(work, self.hardware, stopwatch)
        return stopwatch.result


def race(contenders: Mapping[str, Contender], work: Workload) -> dict[str, Result]:
    """Each contender runs lap 1, then each runs lap 2, and so on, so that drift hits all alike."""
    # A fork server imports torch once for all, but CUDA does not survive a fork.
    multiprocessing.set_forkserver_preload(["benchmarks.contenders"])
    on_gpu = any(contender.hardware.device.type == "cuda" for contender in contenders.values())
    context = (
        multiprocessing.get_context("spawn")
        if on_gpu
        else multiprocessing.get_context("forkserver")
    )
    pipes, processes = {}, []
    try:
        for name, contender in contenders.items():
            pipes[name], theirs = context.Pipe()
            processes.append(context.Process(target=_serve, args=(contender, work, theirs)))
            processes[-1].start()
            theirs.close()
        for name, pipe in pipes.items():
            _receive(name, pipe)  # all are set up before any is timed
        results = {}
        for number in range(len(work.laps) + 1):
            for name, pipe in pipes.items():
                pipe.send("go")
                if result := _receive(name, pipe):
                    results[name] = result
            if number < len(work.laps):
                print(f"lap {number} of {len(work.laps) - 1} done", file=sys.stderr)
        return results
    finally:
        for process in processes:
            process.terminate()
            process.join()


def top_operators(contender: Contender, work: Workload) -> str:
    """torch.profiler's table of the timed laps."""
    profiler = profile()
    switches = {1: profiler.start, len(work.laps): profiler.stop}
    result = contender.run(work, lambda number: switches.get(number, lambda: None)())
    where = "device" if contender.hardware.device.type == "cuda" else "cpu"
    table = profiler.key_averages().table(sort_by=f"self_{where}_time_total", row_limit=25)
    return f"{table}Wall time: {sum(result.seconds):.3f}s for {sum(result.tokens):,.0f} tokens"


def _serve(contender: Contender, work: Workload, pipe: Connection) -> None:
    def pause(_number: int) -> None:
        pipe.send(None)
        pipe.recv()

    pipe.send(contender.run(work, pause))


def _receive(name: str, pipe: Connection) -> Result | None:
    try:
        result: Result | None = pipe.recv()
    except EOFError:
        sys.exit(f"{name} stopped early. If memory ran out, run fewer at once with --only")
    return result


def _peak_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
