"""The model, windows and questions that every contender gets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForQuestionAnswering, DistilBertConfig

from metaqa.data.tasks.domain import Domain
from metaqa.data.tasks.sampling import Sampler
from metaqa.data.windows import Window, Windower
from metaqa.examples import Example
from metaqa.settings import SamplingSettings, WindowSettings
from metaqa.storage.pretrained import load_tokenizer

BATCH_SIZE = 16
WINDOWS = WindowSettings()
_QUESTIONS = 3000  # a random sample of this size has the whole set's lengths
_SORTED_BATCHES = 50  # the Trainer sorts this many batches at a time


@dataclass(frozen=True)
class Lap:
    """One repeat's work. Each lap has new windows, so no kernel cache knows its shapes."""

    batches: list[list[Window]]  # random samples
    grouped: list[list[Window]]  # the same windows, grouped by length
    questions: list[Example]  # to predict: about as many windows again


@dataclass(frozen=True)
class Workload:
    source: str
    random_init: bool
    domains: list[Domain]
    laps: list[Lap]  # the first one warms up, and is not reported

    @classmethod
    def build(
        cls, examples: Sequence[Example], source: str, random_init: bool, sizes: Sequence[int]
    ) -> "Workload":
        """`sizes` are the batches of each lap."""
        random = np.random.default_rng(0)
        usable = [example for example in examples if example.trainable]
        sample = [usable[i] for i in random.permutation(len(usable))[:_QUESTIONS].tolist()]
        domains = defaultdict(list)
        for example in sample:
            domains[example.domain].append(example)
        windower = Windower(load_tokenizer(source).backend_tokenizer, WINDOWS)
        tasks = [Domain.build(group, windower(group)) for group in domains.values()]
        sampler = Sampler(tasks, SamplingSettings(size_by="windows"), seed=0)
        windows_a_question = sum(len(task.windows) for task in tasks) / len(sample)

        laps = []
        for size in sizes:
            grouped = _grouped_batches(sampler, size)
            windows = [window for batch in grouped for window in batch]
            orders = random.permutation(len(windows)).reshape(size, BATCH_SIZE).tolist()
            asked = random.integers(len(sample), size=1 + int(len(windows) / windows_a_question))
            batches = [[windows[i] for i in order] for order in orders]
            laps.append(Lap(batches, grouped, [sample[i] for i in asked.tolist()]))
        return cls(source, random_init, tasks, laps)

    def qa_model(self) -> Any:
        """A fresh Hugging Face model, as it comes."""
        torch.manual_seed(0)
        if self.random_init:
            return AutoModelForQuestionAnswering.from_config(DistilBertConfig())
        return AutoModelForQuestionAnswering.from_pretrained(
            self.source, use_safetensors=True, dtype=torch.float32, use_kernels=False
        )


def tokens(windows: Sequence[Window]) -> int:
    return sum(window.length for window in windows)


def _grouped_batches(sampler: Sampler, count: int) -> list[list[Window]]:
    """Batches as tight as the Trainer's in a long run, from short to long at even quantiles.

    Sorting only the few batches that are timed would leave it padding that it never has.
    """
    sorted_batches = max(count, _SORTED_BATCHES)
    pool = sorted(sampler.draw_mixed_batch(sorted_batches * BATCH_SIZE), key=lambda w: w.length)
    starts = [int((i + 0.5) / count * sorted_batches) * BATCH_SIZE for i in range(count)]
    return [pool[start : start + BATCH_SIZE] for start in starts]
