"""Scoring a model on a split: one pass of the network, then each decoder."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from metaqa.data.windows import Windows
from metaqa.errors import UserError
from metaqa.evaluation.metrics import score_answer
from metaqa.examples import Example, Prediction
from metaqa.files import atomic
from metaqa.inference.decoding import choose
from metaqa.inference.reader import Reader
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.pretrained import Pretrained
from metaqa.settings import Decoder
from metaqa.studies.records import Answers, Scored


class Scorer:
    """Scores one model on a split under every decoder."""

    def __init__(self, model: str, overrides: dict[str, Any], hardware: Hardware) -> None:
        self.member, self.hardware = Pretrained.load(model), hardware
        self.member.model.to(hardware.device)
        self.member.settings = settings = replace(self.member.settings, **overrides)
        if overrides.get("length_prior_weight") and not settings.length_prior:
            raise UserError(f"{model} has no length prior; train it, or drop length_prior_weight")

    def score(
        self, examples: list[Example], questions: str, data: dict[str, str], saved_logits: Path
    ) -> Scored:
        """`saved_logits` lets arms that differ in decoding alone share the network's work."""
        started = time.perf_counter()
        windows = self.member.windower()(examples)
        logits = self._logits(windows, saved_logits)
        decoders = {}
        for decoder in get_args(Decoder):
            reader = Reader([self.member], self.hardware, decoder=decoder)
            found = zip(examples, reader.decode(self.member, windows, logits), strict=True)
            predictions = [choose(spans, e.context, 0, reader.abstain_above) for e, spans in found]
            decoders[decoder] = _answers(examples, predictions)
        return Scored(
            questions=questions,
            data=data,
            device=self.hardware.device.type,
            precision=self.hardware.precision,
            seconds=round(time.perf_counter() - started, 1),
            decoders=decoders,
        )

    def _logits(self, windows: Windows, path: Path) -> list[np.ndarray]:
        if not path.is_file():
            logits = Reader([self.member], self.hardware).logits(self.member, windows)
            with atomic(path) as partial:
                np.save(partial, np.concatenate(logits, axis=1))
        return np.split(np.load(path), np.cumsum(windows.rows["length"])[:-1], axis=1)


def _answers(examples: list[Example], predictions: list[Prediction]) -> Answers:
    scores = [score_answer(p.text, e.golds) for p, e in zip(predictions, examples, strict=True)]
    return Answers(
        em=[int(em) for em, _ in scores],
        f1=[round(f1, 5) for _, f1 in scores],
        words=[len(prediction.text.split()) for prediction in predictions],
        start=[prediction.start for prediction in predictions],
        end=[prediction.end for prediction in predictions],
    )
