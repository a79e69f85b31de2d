"""What a run records and announces about itself, beside its settings."""

from pathlib import Path
from typing import Any

from metaqa.data import wordnet
from metaqa.data.sampling import Sampler
from metaqa.runs.corpus import Corpus
from metaqa.settings.commands import Config
from metaqa.training.algorithms import Algorithm, Reptile
from metaqa.training.algorithms.cloning import cloner


def _facts(
    config: Config, corpus: Corpus, sampler: Sampler, algorithm: Algorithm
) -> dict[str, Any]:
    hardware = algorithm.objective.hardware
    facts: dict[str, Any] = {
        "command": config.command,
        "model": config.run.model,
        "seed": config.run.seed,
        "decoder": config.scoring.decoder,
        "val": corpus.val,
        "built_in_sample": corpus.built_in_sample,
        "device": hardware.device.type,
        "precision": hardware.precision,
        "processes": algorithm.world.size,
        "tasks": [
            {
                "name": task.name,
                "in_domain": task.in_domain,
                "questions": task.questions,
                "windows": len(task.windows),
                "chance": float(chance),
                "length_threshold": threshold,
            }
            for task, chance, threshold in zip(
                sampler.tasks, sampler.probabilities, sampler.length_thresholds, strict=True
            )
        ],
    }
    if config.teaching.teacher:
        facts["teacher"] = config.teaching.teacher
        facts["model_labelled_questions"] = len(corpus._unlabelled)
    if isinstance(algorithm, Reptile):
        facts["cloner"] = cloner()
    if config.augmentation.augment in ("synonym", "eda"):
        facts["part_of_speech_filter"] = wordnet.has_tagger()
    return facts


def _plan(facts: dict[str, Any], steps: int, folder: Path | None) -> str:
    tasks = ", ".join(f"{t['name']} {t['questions']:,} ({t['chance']:.1%})" for t in facts["tasks"])
    unit = "episodes" if facts["command"] == "meta" else "steps"
    into = f", into {folder}" if folder else ""
    return (
        f"Training questions (chance of a draw): {tasks}.\n"
        f"{steps:,} {unit} on {facts['device']} in {facts['precision']}{into}."
    )
