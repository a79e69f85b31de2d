"""Results as JSON and as Markdown tables."""

import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Any

import torch
import transformers

from benchmarks.contenders import Target
from benchmarks.timing import Result


def machine(device: torch.device) -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    parts = [torch.cuda.get_device_name(device)] if device.type == "cuda" else []
    parts += [
        f"{named[1] if named else platform.machine()} "
        f"({torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads)",
        f"torch {torch.__version__}",
        f"transformers {transformers.__version__}",
    ]
    return ", ".join(parts)


def summarise(results: Mapping[str, Result], targets: Sequence[Target]) -> dict[str, Any]:
    """Medians and ranges over the laps. A ratio is taken within each lap, on the same windows."""
    ratios = []
    for target in targets:
        # A name may stand for several contenders, as the limit does; the fastest is the rival.
        rivals = [name for name in results if f"{name}-".startswith(f"{target.other}-")]
        if target.ours in results and rivals:
            fastest = max(rivals, key=lambda name: median(results[name].rates))
            target = target._replace(other=fastest)
            laps = zip(results[target.ours].rates, results[target.other].rates, strict=True)
            ratios.append(target._asdict() | _spread([ours / other for ours, other in laps]))
    contenders = {name: _spread(result.rates) | asdict(result) for name, result in results.items()}
    return {"contenders": contenders, "ratios": ratios}


def markdown(summary: Mapping[str, Any]) -> str:
    lines = ["| contender | real tokens a second | range | peak memory |", "|---|---|---|---|"]
    lines += [
        f"| {name} | {row['median']:,.0f} | {row['low']:,.0f} to {row['high']:,.0f} "
        f"| {row['peak_bytes'] / 1e9:.2f} GB |"
        for name, row in summary["contenders"].items()
    ]
    lines += ["", "| what | speeds compared | ratio | range | target |", "|---|---|---|---|---|"]
    for row in summary["ratios"]:
        least = row["least"]
        verdict = f"{least:.2f}: {'met' if row['median'] >= least else 'missed'}" if least else ""
        lines.append(
            f"| {row['what']} | {row['ours']} / {row['other']} | {row['median']:.2f} "
            f"| {row['low']:.2f} to {row['high']:.2f} | {verdict} |"
        )
    return "\n".join(lines)


def _spread(values: Sequence[float]) -> dict[str, float]:
    return {"median": median(values), "low": min(values), "high": max(values)}
