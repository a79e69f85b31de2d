"""The end of a run on tasks: its start beside its result, each with its better adapter."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

from metaqa.adaptation.episodes import Adapting, EpisodeProtocol, score_episodes
from metaqa.data.tasks.episodes import Tasks, draw_episode
from metaqa.errors import UserError, option
from metaqa.evaluation.abstention import best_threshold
from metaqa.evaluation.task_scores import compare_episodes
from metaqa.inference.adapter_choice import choose_adapter
from metaqa.inference.adapting import trained_for
from metaqa.inference.loading import build_pipeline
from metaqa.inference.reader import Reader
from metaqa.modeling.hardware import Hardware
from metaqa.runs.task_validation import validation_protocol
from metaqa.settings.commands import Config
from metaqa.settings.method import GRADIENT, HEAD
from metaqa.storage.pretrained import Pretrained

_log = logging.getLogger(__name__)
START, RESULT = "start", "result"
COMPARED_DRAWS = 3  # with two, an interval rests on one degree of freedom and can be very wide


def comparison_protocol(config: Config, tasks: Tasks) -> EpisodeProtocol:
    """Without any number of labels that no task has passages for."""
    if not tasks:
        raise UserError(f"{option('compare_shots')} needs tasks; pass {option('val_tasks')}")
    protocol = replace(validation_protocol(config), episodes=COMPARED_DRAWS)
    wanted = sorted(set(config.scoring.compare_shots))
    shots = [n for n in wanted if replace(protocol, shots=[n]).large_enough(tasks)]
    if shots != wanted:
        _log.warning("No validation task has the passages for %d labels.", wanted[len(shots)])
    return replace(protocol, shots=shots or protocol.shots)


def compare(
    config: Config,
    models: Mapping[str, Pretrained],
    hardware: Hardware,
    tasks: Tasks,
    protocol: EpisodeProtocol,
) -> dict[str, Any]:
    """Scores of the `START` and the `RESULT`. The start is tuned by the result's recipe too.

    `episodes` has what `episodes --json` prints, by model and adapter. `best` has the same with
    the better adapter at each number of labels, and `difference` is between those.
    `abstain_above` has the threshold that each model was scored with.
    """
    tasks, recipe = protocol.usable(tasks), models[RESULT].settings.recipe
    settings = {"precision": hardware.precision, "micro_batch_size": hardware.micro_batch_size}
    scores: dict[str, dict[str, Any]] = {}
    thresholds: dict[str, float | None] = {}
    for name, model in models.items():
        model = replace(model, settings=replace(model.settings, recipe=recipe))
        thresholds[name] = _threshold(config, model, hardware, tasks, protocol)
        model.settings = replace(model.settings, abstain_above=thresholds[name])
        reader = Reader([model], hardware, decoder=config.scoring.decoder)
        for adapter in (GRADIENT, HEAD):
            _log.info("Scoring the %s on the validation tasks, with the adapter %s.", name, adapter)
            found = score_episodes(Adapting(reader, adapter, settings), tasks, protocol)
            scores.setdefault(name, {})[adapter] = found
    best = {name: _best_of([*own.values()]) for name, own in scores.items()}
    return {
        "episodes": scores,
        "best": best,
        "abstain_above": thresholds,
        "difference": compare_episodes(best[RESULT], best[START]),
        "better": max((START, RESULT), key=lambda name: _mean_f1(best[name])),
    }


def as_compared(model: Pretrained, name: str, comparison: Mapping[str, Any]) -> Pretrained:
    """The `START` or the `RESULT`, with its better adapter and the threshold that it had."""
    scores, threshold = comparison["episodes"][name], comparison["abstain_above"][name]
    model = replace(model, settings=replace(model.settings, abstain_above=threshold))
    adapter = max(scores, key=lambda adapter: _mean_f1(scores[adapter]))
    return trained_for(model, choose_adapter(model, adapter))


def _threshold(
    config: Config, model: Pretrained, hardware: Hardware, tasks: Tasks, protocol: EpisodeProtocol
) -> float | None:
    """`auto` is fitted to the queries, as training shifts how readily a model gives no answer.

    Hidden questions are left out. Without labels they can only be guessed at.
    """
    if (asked := config.scoring.abstain_above) != "auto":
        return asked
    if model.settings.recipe.get("abstain_above", "auto") == "auto":  # tuning would inherit the fit
        return model.settings.abstain_above
    episodes = (draw_episode(task, 0, queries=protocol.queries) for task in tasks.values())
    queries = [example for episode in episodes for example in episode.query if example.question]
    pipeline = build_pipeline([model], hardware, config.scoring.decoder)
    answers = pipeline.always_answering().answers(queries)
    return best_threshold(queries, answers, model.settings.abstain_above)


def _best_of(results: list[dict[str, Any]]) -> dict[str, Any]:
    rows = {n: [result["shots"][n] for result in results] for n in results[0]["shots"]}
    return results[0] | {"shots": {n: max(rows[n], key=lambda row: row["f1"]) for n in rows}}


def _mean_f1(result: Mapping[str, Any]) -> float:
    return fmean(row["f1"] for row in result["shots"].values())
