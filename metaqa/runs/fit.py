"""A training run from start to end. `meta`, `multitask` and `finetune` all come here."""

import logging
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import torch

from metaqa.data import wordnet
from metaqa.data.sampling import Sampler
from metaqa.data.windows import Windower
from metaqa.errors import DivergedError, option
from metaqa.evaluation.metrics import score
from metaqa.files import write_json
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.memory import out_of_memory_names
from metaqa.modeling.pretrained import Pretrained, load_tokenizer, locate
from metaqa.runs import assembly
from metaqa.runs.corpus import Corpus, read_corpus
from metaqa.runs.folder import RESULTS, RunFolder
from metaqa.runs.plots import plot_run
from metaqa.runs.validation import Answerer, Validator, abstention, texts
from metaqa.settings.commands import Config, MetaConfig
from metaqa.training.algorithms.cloning import cloner
from metaqa.training.distributed import World, joined
from metaqa.training.loop import Loop

log = logging.getLogger(__name__)


def train(config: Config) -> dict[str, Any]:
    """Run, or resume, and give what results.json holds. Ranks but the first give {}."""
    hardware = Hardware.choose(config.run.device, config.run.precision)
    with joined(hardware.device) as world, out_of_memory_names(option("micro_batch_size")):
        # Ranks that pick a free folder name at different moments could pick different ones.
        out = world.gather(config.run.out)[0]
        folder = RunFolder(replace(config, run=replace(config.run, out=out)))
        with folder.claimed() if world.is_first else nullcontext():
            corpus = read_corpus(config)
            hashes = corpus.hashes()
            results = folder.finished(hashes) or _run(folder, corpus, hashes, hardware, world)
            return results if world.is_first else {}


def planned_windows(config: Config) -> tuple[int, int]:
    """The windows that a run will train on, and about how many tokens they hold."""
    tokenizer = load_tokenizer(locate(config.run.model)).backend_tokenizer
    windower = Windower(tokenizer, config.windows)
    sampler = assembly.build_sampler(config, read_corpus(config), windower)
    windows = assembly.count_steps(config, sampler) * assembly.windows_a_step(config)
    lengths = [task.windows.rows["length"].mean() for task in sampler.tasks]
    return windows, round(windows * sampler.probabilities @ lengths)


def _run(
    folder: RunFolder, corpus: Corpus, hashes: dict[str, str], hardware: Hardware, world: World
) -> dict[str, Any]:
    config = folder.config
    torch.manual_seed(config.run.seed)  # the same new head and discriminator on every rank
    start = Pretrained.load(config.run.model, for_training=True)
    start.model.to(hardware.device)
    start.settings = replace(start.settings, windows=config.windows)
    sampler = assembly.build_sampler(config, corpus, start.windower())
    member = replace(start, settings=assembly.fit_reader_settings(config, sampler.tasks))
    algorithm = assembly.build_algorithm(config, member.model, sampler, hardware, world)
    torch.manual_seed(config.run.seed + (world.rank + 1) * 2**20)  # but dropout of its own

    scored = corpus.scored if world.is_first else {}
    answerers = {s: Answerer(e, member, config.scoring.decoder) for s, e in scored.items()}
    evaluator = None
    if corpus.val and world.is_first:
        evaluator = Validator(config, corpus, member, hardware, answerers[corpus.val])
    loop = Loop(algorithm, assembly.count_steps(config, sampler), config.loop, folder, evaluator)
    exact = replace(hardware, precision="fp32")  # as `evaluate` and `predict` will run it

    state = folder.saved_state()
    record = {}
    if world.is_first:
        facts = _facts(config, corpus, sampler, hardware, world) | {"data": hashes}
        log.info(_plan(facts, loop.steps, folder))
        if state is None:
            compared = {split: answerers[split] for split in corpus.compared}
            facts["before"], _ = _score(replace(start), compared, corpus.val, exact)
        record = folder.begin(facts, state)
    if state:
        loop.load_state_dict(state)
        log.info("Resuming after step %d.", loop.step)
    del state

    try:
        loop.run()
    except DivergedError:
        if world.is_first:
            member.save(folder.path / "model")
        raise
    trained_on = loop.trained_on()
    if not world.is_first:
        return {}

    scores, predictions = _score(member, answerers, corpus.val, exact)
    member.save(folder.path / "model")
    for split, answers in predictions.items():
        write_json(folder.path / "predictions" / f"{split}.json", answers)
    shown = corpus.val or next(iter(scored), "")
    golds = [example.golds[0] for example in scored.get(shown, []) if example.golds]
    plot_run(folder.path, list(predictions.get(shown, {}).values()), golds)
    selector = loop.selector
    results = record | {
        "steps": loop.steps,
        "trained_on": trained_on,
        "kept": {"step": selector.best_step, "val_f1": selector.best_f1},
        "scores": scores,
        "seconds": round(folder.seconds, 1),
    }
    write_json(folder.path / RESULTS, results)  # last, because it marks the run as finished
    return results


def _score(
    member: Pretrained, answerers: dict[str, Answerer], val: str | None, hardware: Hardware
) -> tuple[dict[str, Any], dict[str, dict[str, str]]]:
    """Scores and answers by split. First fits the member's abstention threshold on `val`."""
    if answerers:
        log.info("Scoring %s.", ", ".join(answerers))
    spans = {split: answerer(member, hardware) for split, answerer in answerers.items()}
    threshold = member.settings.abstain_above
    if val:
        threshold = abstention(answerers[val].examples, spans[val], threshold)
        member.settings = replace(member.settings, abstain_above=threshold)
    answers = {s: texts(a.examples, spans[s], threshold) for s, a in answerers.items()}
    return {s: score(a.examples, answers[s]) for s, a in answerers.items()}, answers


def _facts(
    config: Config, corpus: Corpus, sampler: Sampler, hardware: Hardware, world: World
) -> dict[str, Any]:
    """What a run records about itself, beside its settings."""
    facts: dict[str, Any] = {
        "command": config.command,
        "model": config.run.model,
        "seed": config.run.seed,
        "decoder": config.scoring.decoder,
        "val": corpus.val,
        "built_in_sample": corpus.built_in_sample,
        "device": hardware.device.type,
        "precision": hardware.precision,
        "processes": world.size,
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
    if isinstance(config, MetaConfig) and config.meta.algorithm == "reptile":
        facts["cloner"] = cloner()
    if config.augmentation.augment in ("synonym", "eda"):
        facts["part_of_speech_filter"] = wordnet.has_tagger()
    return facts


def _plan(facts: dict[str, Any], steps: int, folder: RunFolder) -> str:
    tasks = ", ".join(f"{t['name']} {t['questions']:,} ({t['chance']:.1%})" for t in facts["tasks"])
    unit = "episodes" if facts["command"] == "meta" else "steps"
    return (
        f"Training questions (chance of a draw): {tasks}.\n"
        f"{steps:,} {unit} on {facts['device']} in {facts['precision']}, into {folder.path}."
    )
