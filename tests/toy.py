"""A toy task (find the one colour in a passage), and the method's parts put together on it."""

import random
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from metaqa import Callback
from metaqa.data.tasks.domain import Domain
from metaqa.data.tasks.sampling import Sampler
from metaqa.data.windows import Window, Windower
from metaqa.examples import Answer, Example
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.model import SpanModel
from metaqa.settings import (
    AdversarySettings,
    MetaSettings,
    ObjectiveSettings,
    OptimiserSettings,
    SamplingSettings,
    WindowSettings,
)
from metaqa.training import checkpoint
from metaqa.training.adversary import Adversary
from metaqa.training.algorithms import META_ALGORITHMS, Algorithm, MultiTask
from metaqa.training.algorithms.few_shot import FewShot
from metaqa.training.distributed import World
from metaqa.training.objective import Objective
from tests import tiny

CPU = Hardware(torch.device("cpu"))
WINDOWS = WindowSettings(window_tokens=32, overlap_tokens=8, question_tokens=8)
# Those that train the whole reader. The others learn a head's prior, and have tests of their own.
ALGORITHMS = ["multitask", *(n for n, own in META_ALGORITHMS.items() if own.adapter != "head")]
ALGORITHMS += ["few-shot"]
EVERY_LOSS = {"length_penalty": 1, "brevity_penalty": 1, "adversary": "cls"}
_COLOURS = ["red", "green", "blue", "black", "white"]
_FILLERS = {
    "town": ["the", "mill", "by", "bridge", "tower"],
    "talk": ["she", "said", "we", "would", "not"],
    "time": ["one", "day", "after", "that", "year"],
}
DOMAINS = list(_FILLERS)


def examples(domain: str = "town", count: int = 24, seed: int = 0) -> list[Example]:
    """Two questions a passage. Passages differ in length and use their domain's own words."""
    draw = random.Random(f"{domain} {seed}")
    made = []
    while len(made) < count:
        before, after = (draw.choices(_FILLERS[domain], k=draw.randint(1, 7)) for _ in range(2))
        answer = Answer(draw.choice(_COLOURS), len(" ".join(before)) + 1)
        context = " ".join([*before, answer.text, *after])
        for question in ("which one?", "what?"):
            made.append(Example(f"{domain}{len(made)}", context, question, (answer,), (), domain))
    return made[:count]


@cache
def windower(kind: str = "distilbert", settings: WindowSettings = WINDOWS) -> Windower:
    return Windower(tiny.tokenizer(kind).backend_tokenizer, settings)


def task(
    domain: str = "town", count: int = 24, in_domain: bool = True, kind: str = "distilbert"
) -> Domain:
    originals = examples(domain, count)
    return Domain.build(originals, windower(kind)(originals), in_domain)


def sampler(seed: int = 0, kind: str = "distilbert") -> Sampler:
    """Two source domains and a smaller target domain."""
    tasks = [task("town", kind=kind), task("talk", kind=kind), task("time", 12, False, kind)]
    return Sampler(tasks, SamplingSettings(), seed)


def windows(kind: str = "distilbert", count: int = 9) -> list[Window]:
    """Windows of several lengths, from the three domains in turn."""
    source = windower(kind)(examples(count=count))
    return [Window(source, row, row % 3, length_threshold=row % 4) for row in range(count)]


def algorithm(
    name: str,
    *,
    dropout: float = 0.1,
    hardware: Hardware = CPU,
    kind: str = "distilbert",
    world: World | None = None,
    **options: Any,
) -> Any:
    """A seeded algorithm on `sampler()`. Options are fields of any of the settings."""
    options = {"batch_size": 4, "lr": 1e-3, "tasks_per_episode": 2, "inner_steps": 2} | options
    options = {"discriminator_width": 8, "discriminator_memory": 8} | options
    if name == "few-shot":
        options = {"episode_shots": 4, "step_size_lr": 0.01} | options
    if "maml" in name:
        options = {"optimiser": "sgd", "outer_optimiser": "adamw", "outer_lr": 1e-3} | options
    options = {"outer_lr": 0.7, "outer_momentum": 0.9} | options

    def take(settings: type) -> Any:
        names = [f.name for f in fields(settings) if f.name in options]
        return settings(**{name: options.pop(name) for name in names})

    steps, loss, against = take(OptimiserSettings), take(ObjectiveSettings), take(AdversarySettings)
    options.setdefault("algorithm", name if name in META_ALGORITHMS else "reptile")
    meta = take(MetaSettings)
    assert not options, f"unknown settings: {options}"

    torch.manual_seed(0)
    model, data = (
        SpanModel(tiny.qa_model(kind, dropout)).to(hardware.device).train(),
        sampler(kind=kind),
    )
    if steps.top_layers:
        model.train_top(steps.top_layers)
    if steps.freeze_encoder:
        model.freeze_encoder()
    adversary = None
    if against.adversary != "off":
        shape = model.width, WINDOWS.window_tokens
        adversary = Adversary(against, data.in_domain, *shape, hardware.device)
    parts = model, Objective(loss, hardware, adversary, steps.micro_batch_size), data, steps
    if name == "multitask":
        return MultiTask(*parts, world=world or World())
    return META_ALGORITHMS.get(name, FewShot)(*parts, meta, world=world or World())


def train(learner: Algorithm, steps: int) -> dict[str, Tensor]:
    for step in range(steps):
        learner.update(step, steps)
    return learner.model.weights()


def gradients(module: torch.nn.Module) -> dict[str, Tensor]:
    return {name: p.grad.clone() for name, p in module.named_parameters() if p.grad is not None}


def same(first: dict[str, Tensor], second: dict[str, Tensor]) -> bool:
    """Bit for bit."""
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def plain_inputs(batch: list[Window], qa: Any) -> dict[str, Tensor]:
    """The windows padded and masked as transformers expects, without our batching."""
    ids, types = zip(*(map(torch.tensor, w.source.inputs(w.row)) for w in batch), strict=True)
    columns = {
        "input_ids": (ids, qa.config.pad_token_id),
        "attention_mask": ([torch.ones_like(row) for row in ids], 0),
    }
    if qa.config.model_type != "distilbert":
        columns["token_type_ids"] = (types, 0)
    pad = torch.nn.utils.rnn.pad_sequence
    return {
        k: pad(list(rows), True, fill).long().to(qa.device) for k, (rows, fill) in columns.items()
    }


def plain_loss(batch: list[Window], qa: Any) -> Tensor:
    """The mean span loss of the plain padded model, where padding takes no probability."""
    inputs = plain_inputs(batch, qa)
    out, total = qa(**inputs), 0
    for side in ("start", "end"):
        logits = (
            out[f"{side}_logits"].float().masked_fill(inputs["attention_mask"] == 0, -torch.inf)
        )
        labels = torch.tensor([int(w.source.rows[side][w.row]) for w in batch], device=qa.device)
        total = total + torch.nn.functional.cross_entropy(logits, labels) / 2
    return total


@dataclass
class Recorder(Callback):
    """Keeps log lines in memory, and every checkpoint in `folder`, by its step."""

    folder: Path
    lines: list[dict[str, Any]] = field(default_factory=list)

    def on_log(self, loop: Any, line: dict[str, Any]) -> None:
        self.lines.append(line)

    def on_checkpoint(self, loop: Any, state: dict[str, Any]) -> None:
        checkpoint.save(state, self.folder / str(state["step"]))

    def checkpoint(self, step: int) -> dict[str, Any]:
        return checkpoint.load(self.folder / str(step))
