"""Who runs, and the ratios that they are held to."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from benchmarks import ours, peers
from benchmarks.limit import limit
from benchmarks.timing import Contender
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.matmul import LIBRARIES

_PEER_BATCHES = (1, 16)


class Target(NamedTuple):
    """`ours` should get through at least `least` times as many tokens a second as `other`."""

    what: str
    ours: str
    other: str
    least: float | None = None


def races(hardware: Hardware) -> list[dict[str, Contender]]:
    """Groups that run one after the other, as all at once would not fit in a CPU's memory."""
    table = training(hardware)
    if hardware.device.type == "cuda":
        return [table, prediction(hardware), adapting(hardware)]
    by_precision = [
        {name: entry for name, entry in table.items() if entry.hardware == each}
        for each in _precisions(hardware)
    ]
    return [*by_precision, prediction(hardware), adapting(hardware)]


def training(hardware: Hardware) -> dict[str, Contender]:
    table = {"papers": Contender(peers.papers_training, Hardware(hardware.device))}
    for each in _precisions(hardware):
        table[f"trainer-{each.precision}"] = Contender(peers.trainer, each)
        # Only for fp32 on the CPU is there a choice. The report takes the fastest as the limit.
        for library in (
            LIBRARIES if (each.device.type, each.precision) == ("cpu", "fp32") else ["torch"]
        ):
            table[f"limit-{each.precision}-{library}"] = Contender(partial(limit, library), each)
        table[f"multitask-{each.precision}"] = Contender(ours.multitask, each)
    table[f"reptile-{hardware.precision}"] = Contender(ours.reptile, hardware)
    table[f"adversary-{hardware.precision}"] = Contender(ours.adversarial, hardware)
    for name, preset in (("finetune", None), ("all-layers", "all-layers")):
        table[f"{name}-{hardware.precision}"] = Contender(partial(ours.recipe, preset), hardware)
    return table


def prediction(hardware: Hardware) -> dict[str, Contender]:
    fp32 = Hardware(hardware.device)  # on torch's own kernels, as the peers are
    table = {"predict-papers": Contender(peers.papers_prediction, fp32)}
    for each in _precisions(hardware):
        table[f"predict-{each.precision}"] = Contender(ours.prediction, each)
    if hardware.device.type == "cpu":
        table["predict-onnx-fp32"] = Contender(ours.onnx_prediction, fp32)
        table["predict-int8"] = Contender(partial(ours.onnx_prediction, int8=True), fp32)
        for size in _PEER_BATCHES:
            loop = partial(peers.onnx_prediction, batch_size=size)
            table[f"predict-transformers-onnx-{size}"] = Contender(loop, fp32)
    return table


def adapting(hardware: Hardware) -> dict[str, Contender]:
    return {
        f"adapt-{adapter}": Contender(partial(ours.adapting, adapter), hardware)
        for adapter in ("gradient", "head")
    }


def targets(hardware: Hardware) -> list[Target]:
    best = hardware.precision
    step, mixed_on_gpu = f"multitask-{best}", 3.0 if hardware.device.type == "cuda" else None
    rows = []
    for precision in (each.precision for each in _precisions(hardware)):
        name, least = f"multitask-{precision}", 2.2 if precision == "fp32" else mixed_on_gpu
        rows += [
            Target("training, against the papers' loop", name, "papers", least),
            Target("training, against the tuned Trainer", name, f"trainer-{precision}", 1.0),
            Target("training, against the matmul limit", name, f"limit-{precision}", 0.9),
        ]
    rows += [
        Target("Reptile inner step, at most 5% slower", f"reptile-{best}", step, 1 / 1.05),
        Target("adversary and penalties, at most 10% slower", f"adversary-{best}", step, 1 / 1.1),
        Target(
            "finetune's defaults, against its preset all-layers",
            f"finetune-{best}",
            f"all-layers-{best}",
            2.0,
        ),
        Target(
            "adapting to 16 labels, head against all layers", "adapt-head", "adapt-gradient", 20
        ),
    ]
    predictions = {"fp32": 1.7, "int8": 4.0}
    rows += [
        Target("prediction", f"predict-{kind}", "predict-papers", predictions.get(kind))
        for kind in dict.fromkeys(["fp32", best, "onnx-fp32", "int8"])
    ]
    what = "an int8 export, against transformers on ONNX Runtime"
    return rows + [
        Target(what, "predict-int8", f"predict-transformers-onnx-{size}", 1.0)
        for size in _PEER_BATCHES
    ]


def _precisions(hardware: Hardware) -> list[Hardware]:
    return list(dict.fromkeys([replace(hardware, precision="fp32"), hardware]))
