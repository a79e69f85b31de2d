"""What metaqa is measured against: the papers' loops, the Trainer, and plain ONNX Runtime.

They get their windows from our windower, so the papers' slower tokenising is not held against them.
"""

import logging
import warnings
from collections.abc import Iterable, Sequence
from itertools import accumulate, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import onnx
import torch
from torch import Tensor
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from benchmarks.timing import Stopwatch
from benchmarks.workload import BATCH_SIZE, WINDOWS, Workload, tokens
from metaqa.data.windows import Window, Windower, Windows
from metaqa.modeling.hardware import Hardware
from metaqa.settings import OptimiserSettings, ReaderSettings
from metaqa.storage.pretrained import load_tokenizer

_LR = OptimiserSettings().lr
_LONGEST_ANSWER = ReaderSettings().max_answer_tokens
_TRIED = 20


def padded(windows: Sequence[Window], width: int | None = None) -> dict[str, Tensor]:
    """A Hugging Face batch with labels, padded to `width` or to its longest window."""
    ids = np.zeros((len(windows), width or max(w.length for w in windows)), np.int64)
    mask = np.zeros_like(ids)
    for i, window in enumerate(windows):
        row, _ = window.source.inputs(window.row)
        ids[i, : len(row)], mask[i, : len(row)] = row, 1
    batch = {"input_ids": torch.from_numpy(ids), "attention_mask": torch.from_numpy(mask)}
    for side in ("start", "end"):
        labels = [int(w.source.rows[side][w.row]) for w in windows]
        batch[f"{side}_positions"] = torch.tensor(labels)
    return batch


def papers_training(work: Workload, hardware: Hardware, stopwatch: Stopwatch) -> None:
    """Every window padded to 384, fp32, and AdamW as torch gives it."""
    model = work.qa_model().to(hardware.device).train()
    optimiser = torch.optim.AdamW(model.parameters(), _LR)
    for lap in stopwatch:
        for windows in lap.batches:
            batch = padded(windows, WINDOWS.window_tokens)
            model(**{name: x.to(hardware.device) for name, x in batch.items()}).loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            stopwatch.tokens += tokens(windows)


def trainer(work: Workload, hardware: Hardware, stopwatch: Stopwatch) -> None:
    """One `Trainer.train()` over all laps: dynamic padding, grouping by length, fused AdamW.

    Clipping, logging and saving are off, since the steps that it is compared with do none.
    """
    batches = [batch for lap in work.laps for batch in lap.grouped]
    lap_ends = set(accumulate(len(lap.grouped) for lap in work.laps))
    laps = iter(stopwatch)

    class Timekeeper(TrainerCallback):  # type: ignore[misc]
        def on_train_begin(self, *_: Any, **__: Any) -> None:
            next(laps)

        def on_step_end(self, _args: Any, state: Any, *_: Any, **__: Any) -> None:
            stopwatch.tokens += tokens(batches[state.global_step - 1])
            if state.global_step in lap_ends:
                next(laps, None)

    with TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH_SIZE,
            num_train_epochs=1,
            train_sampling_strategy="sequential",  # the workload has grouped them
            optim="adamw_torch_fused",
            learning_rate=_LR,
            lr_scheduler_type="constant",
            max_grad_norm=0,
            bf16=hardware.precision == "bf16",
            fp16=hardware.precision == "fp16",
            use_cpu=hardware.device.type == "cpu",
            remove_unused_columns=False,
            logging_strategy="no",
            logging_nan_inf_filter=False,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            accelerator_config={"non_blocking": True},
        )
        runner = Trainer(
            work.qa_model(),
            arguments,
            data_collator=padded,
            train_dataset=[window for batch in batches for window in batch],
            callbacks=[Timekeeper()],
        )
        runner.remove_callback(PrinterCallback)
        # Under `python -m`, transformers takes the data folder `datasets/` for the library.
        with patch("transformers.trainer.is_datasets_available", return_value=False):
            runner.train()


@torch.no_grad()
def papers_prediction(work: Workload, hardware: Hardware, stopwatch: Stopwatch) -> None:
    """Every window padded to 384, fp32, and a decoder that tries 20 starts by 20 ends."""
    model = work.qa_model().to(hardware.device).eval()
    windower = Windower(load_tokenizer(work.source).backend_tokenizer, WINDOWS)
    for lap in stopwatch:
        source = windower(lap.questions)
        windows = [Window(source, row) for row in range(len(source))]
        logits = []
        for at in range(0, len(windows), BATCH_SIZE):
            batch = padded(windows[at : at + BATCH_SIZE], WINDOWS.window_tokens)
            ids, mask = (batch[key].to(hardware.device) for key in ("input_ids", "attention_mask"))
            out = model(input_ids=ids, attention_mask=mask)
            logits.append(torch.stack([out.start_logits, out.end_logits], 1))
        _decode(source, torch.cat(logits).cpu().numpy())
        stopwatch.tokens += tokens(windows)


def onnx_prediction(
    work: Workload, hardware: Hardware, stopwatch: Stopwatch, batch_size: int
) -> None:
    """transformers' model on ONNX Runtime, in that library's own per-channel dynamic int8.

    Batches are padded to their longest window, so a batch of one has no padding.
    """
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    names, model = ("input_ids", "attention_mask"), work.qa_model().eval()
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        exact, rounded = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        logging.disable(logging.WARNING)  # the exporter's and the quantiser's advice
        torch.onnx.export(
            model,
            (),
            exact,
            kwargs={name: torch.ones(2, 40, dtype=torch.long) for name in names},
            dynamic_shapes={name: {0: "batch", 1: "tokens"} for name in names},
            verbose=False,
        )
        graph = onnx.load(exact)
        del graph.graph.value_info[:]  # the quantiser infers shapes anew, and trips over these
        quantize_dynamic(graph, rounded, ["MatMul"], per_channel=True, reduce_range=True)
        logging.disable(logging.NOTSET)
        session = onnxruntime.InferenceSession(rounded, providers=["CPUExecutionProvider"])
    windower = Windower(load_tokenizer(work.source).backend_tokenizer, WINDOWS)
    for lap in stopwatch:
        source = windower(lap.questions)
        windows = [Window(source, row) for row in range(len(source))]
        logits: list[np.ndarray] = []
        for at in range(0, len(windows), batch_size):
            batch = padded(windows[at : at + batch_size])
            logits += [*np.stack(session.run(None, {n: batch[n].numpy() for n in names}), 1)]
        _decode(source, logits)
        stopwatch.tokens += tokens(windows)


def _decode(source: Windows, logits: Iterable[np.ndarray]) -> None:
    best: dict[int, tuple[float, int, int]] = {}
    for row, (start, end) in zip(source.rows, logits, strict=True):
        span, example = _best_span(row, start, end), int(row["example"])
        best[example] = max(best.get(example, span), span)


def _best_span(row: np.void, start: np.ndarray, end: np.ndarray) -> tuple[float, int, int]:
    lead, last = int(row["lead"]), int(row["lead"] + row["count"]) - 1
    pairs = product(start.argsort()[-_TRIED:].tolist(), end.argsort()[-_TRIED:].tolist())
    spans = [
        (start[i] + end[j], i, j)
        for i, j in pairs
        if lead <= i < j < min(last, i + _LONGEST_ANSWER)
    ]
    return max(spans, default=(-np.inf, 0, 0))
