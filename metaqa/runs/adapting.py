"""`finetune`: a run that adapts the starting model to the labels, and to each fold of them."""

from dataclasses import replace
from typing import Any

from metaqa.adaptation.cross_validation import FoldAnswers, cross_validate
from metaqa.adaptation.gradient import GradientTuning
from metaqa.data.overlap import passage_hashes
from metaqa.data.splits import split_into_folds
from metaqa.errors import StoppedError, option
from metaqa.evaluation.calibration import fit_calibration
from metaqa.inference.adapter_choice import (
    BUILT_IN,
    adapter_name,
    changes_weights,
    finetune_adapter,
)
from metaqa.inference.adapting import trained_for
from metaqa.inference.loading import build_pipeline, ready_to_answer
from metaqa.inference.reader import Reader
from metaqa.modeling.lower_layers import LowerLayerCache
from metaqa.modeling.model import SpanModel
from metaqa.runs.facts import run_facts
from metaqa.runs.inputs import RunData
from metaqa.runs.run import Run, TrainingResult
from metaqa.runs.validation import common_settings, reader_in_run
from metaqa.settings.commands import FinetuneConfig
from metaqa.settings.layers import with_settings
from metaqa.settings.method import GRADIENT
from metaqa.storage.pretrained import Pretrained
from metaqa.training import setup
from metaqa.training.trainer import Trainer


class AdaptingRun(Run):
    """Applies the adapter through `Reader.adapt`. The starting model is kept if it is better."""

    config: FinetuneConfig

    def __post_init__(self) -> None:
        config = self.config  # as the user gave it: the next line resolves `top_layers`
        super().__post_init__()
        began_with = self.earlier.get("adapter", GRADIENT) if "data" in self.earlier else None
        if config.adapting.adapter == "auto" and began_with in BUILT_IN:
            config = with_settings(config, adapter=began_with)
        self.adapter = finetune_adapter(config, self.start, self.data.labels, self.given)
        self._lower_cache: LowerLayerCache | None = None  # for the folds to share

    def train(self) -> TrainingResult:
        if isinstance(self.adapter, GradientTuning):
            self.announce_time()
            return self._tune()
        start, data = self.start, self.data
        start.network.to(self.hardware.device)
        if not changes_weights(self.adapter):
            ready_to_answer(start, self.exact)  # so that it abstains as it does when it is loaded
        sampler = setup.build_sampler(self.config, data.training, start.windower(), cache=False)
        facts = run_facts(self.config, data, sampler, self.hardware, self.world)
        facts["adapter"] = adapter_name(self.adapter)
        record = self.begin(facts, start, start.trained_on | passage_hashes(data.labels), 0)
        if self._folds_favour_start(record):
            return self._kept_start(trained_for(start, self.adapter), record, by="folds")
        model = self._adapt(data).single_model("trained")
        kept: dict[str, Any] = {"step": 1, "val_f1": None}
        if (val := data.val) in self.answerers and self.config.loop.may_keep_start:
            after = self.scores(model, [val])[val].scores["all"]["f1"]
            if after <= (before := record["before"][val]["all"]["f1"]):
                unchanged = trained_for(start, self.adapter)
                return replace(self._kept_start(unchanged, record, val_f1=before), steps=1)
            kept["val_f1"] = after
        return TrainingResult(model, record, kept, steps=1)

    def _tune(self) -> TrainingResult:
        """Gradient tuning, whose steps the run logs, validates and checkpoints."""
        outcomes: list[TrainingResult] = []

        def run(trainer: Trainer) -> Pretrained:
            start = replace(trainer.start, changes=self.start.changes)  # without the new labels
            self._lower_cache, passages = start.network.lower_cache, trainer.current().trained_on
            record = self.begin(self.facts(trainer), start, passages, trainer.steps)
            if self._folds_favour_start(record):
                outcomes.append(self._kept_start(start, record, by="folds"))
            else:
                outcomes.append(self.supervise(trainer, record))
            return outcomes[0].model

        of_run = {"world": self.world, "cache": bool(self.folder), "run": run}
        tuned = self._adapt(self.data, **of_run, recipe=self.earlier.get("recipe"))
        return replace(outcomes[0], model=tuned.single_model("trained"))

    def _adapt(self, data: RunData, **for_gradient_tuning: Any) -> Reader:
        """A copy of the starting model, adapted to these labels."""
        config, adapter = self.config, self.adapter
        if isinstance(adapter, GradientTuning):
            adapter = GradientTuning(
                with_settings(config, precision=self.hardware.precision),
                replay=[part for part in data.training if part.share is not None],
                unlabelled=data.unlabelled,
                lower_cache=self._lower_cache,
                **for_gradient_tuning,
            )
        reader = reader_in_run(config, self.start, self.hardware)
        common = common_settings(config, self.hardware)
        return reader.adapt(data.labels, adapter=adapter, seed=config.run.seed, **common)

    def measure_start(self, start: Pretrained) -> dict[str, Any]:
        """The starting model's scores, and cross-validation. Folds are saved for a resumed run.

        A fold adapts from scratch, so its teacher and its blend see no held-out label either.
        """
        measured, config, folder = super().measure_start(start), self.config, self.folder
        if not config.target.folds:
            return measured
        folds = split_into_folds(self.data.labels, config.target.folds, config.run.seed)
        finished = folder.finished_folds(self.hashes) if folder else []

        def answer(number: int) -> FoldAnswers:
            if number == len(finished):
                try:
                    pipeline = self._adapt(self.data.without(folds[number])).pipeline
                except StoppedError:
                    cure = f"; go on with {option('resume', True)}" * bool(folder)
                    raise StoppedError(f"stopped in fold {number + 1}{cure}") from None
                spans = pipeline.always_answering().answers(folds[number])
                thresholds = pipeline.abstain_above, pipeline.heads_abstain_above
                finished.append(FoldAnswers(spans, *thresholds))
                if folder:
                    folder.save_folds(self.hashes, finished)
            return finished[number]

        pipeline = build_pipeline([start], self.exact, config.scoring.decoder)
        return measured | {"cross_validation": cross_validate(folds, answer, pipeline)}

    def _folds_favour_start(self, record: dict[str, Any]) -> bool:
        folds = record.get("cross_validation")
        harms = bool(folds and folds["difference"]["f1"]["difference"] < 0)
        return self.world.from_first(harms and self.config.loop.may_keep_start)

    def _kept_start(self, start: Pretrained, record: dict[str, Any], **why: Any) -> TrainingResult:
        """The starting model as the run's result, abstaining as it did when it was compared."""
        asked, folds = self.config.scoring.abstain_above, record.get("cross_validation", {})
        fitted = folds.get("start", {}).get("abstain_above")
        settings = replace(start.settings, abstain_above=fitted if asked == "auto" else asked)
        model = replace(start, settings=settings, network=SpanModel(start.network.qa))
        return TrainingResult(model, record, {"step": 0, "val_f1": None} | why)

    def further_results(self, trained: TrainingResult) -> dict[str, Any]:
        return super().further_results(trained) | {"calibration": self._calibrate(trained)}

    def _calibrate(self, trained: TrainingResult) -> dict[str, Any] | None:
        """Fit confidence on the validation questions or the folds, whichever are more."""
        model, options = trained.model, []
        if val := self.answerers.get("val"):
            curve = fit_calibration(val.examples, val(model, self.exact))
            options.append(("val", len(val.examples), curve))
        if folds := trained.record.get("cross_validation"):
            is_start = trained.kept["step"] == 0 and "start" in folds
            curve = (folds["start"] if is_start else folds).get("calibration", ())
            options.append(("folds", folds["scores"]["all"]["n"], curve))
        if not (fitted := [choice for choice in options if choice[2]]):
            return None
        source, questions, curve = max(fitted, key=lambda choice: choice[1])
        if model.heads.fitted:
            model.heads = replace(model.heads, calibration=tuple(curve))
        else:
            model.settings = replace(model.settings, calibration=curve)  # type: ignore[arg-type]
        return {"on": source, "questions": questions}
