"""A training run from start to end. The commands and the Python calls all come here."""

import copy
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch

from metaqa.adaptation.blend import fit_blend
from metaqa.adaptation.cross_validation import cross_validate
from metaqa.adaptation.teacher import with_teacher_targets
from metaqa.data.overlap import passage_hashes, warn_of_overlap
from metaqa.data.windows import Windower
from metaqa.errors import DivergedError, UserError, option
from metaqa.examples import Example
from metaqa.files import refuse_inputs_as_outputs, write_json
from metaqa.inference.reader import Reader
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.memory import out_of_memory_names
from metaqa.runs import plots
from metaqa.runs.facts import describe_plan, run_facts
from metaqa.runs.inputs import Corpus, TrainingSet, by_domain, input_paths, read_corpus
from metaqa.runs.run_files import FORMAT_VERSION, RESULTS
from metaqa.runs.run_folder import RunFolder
from metaqa.runs.validation import Answerer, Validator, calibrate, score_splits
from metaqa.settings.commands import Config, FinetuneConfig
from metaqa.settings.inheritance import inheritable_settings, with_inherited
from metaqa.settings.layers import saved_config_path
from metaqa.storage.cards import model_card
from metaqa.storage.model_files import load_settings, locate, model_version
from metaqa.storage.pretrained import Pretrained, load_tokenizer
from metaqa.training import setup
from metaqa.training.callbacks import Callback
from metaqa.training.distributed import World, joined
from metaqa.training.loop import TrainingLoop

log = logging.getLogger(__name__)
_C = TypeVar("_C", bound=Config)
GIVEN_READER = "<reader>"  # the `model` of a run that starts from a Reader in memory


@dataclass(frozen=True)
class Given:
    """What a call from Python can hand to a run, and a config cannot hold."""

    data: Mapping[str, list[Example]] = field(default_factory=dict)  # by their names in the config
    start: Pretrained | None = None
    callbacks: Sequence[Callback] = ()


def train(config: Config) -> dict[str, Any]:
    """Run, or resume, and give what results.json holds. Ranks but the first give {}."""
    return fit(config, Given())[0]


def planned_windows(config: Config) -> tuple[int, int]:
    """The windows that a run will train on, and about how many tokens they hold."""
    tokenizer = load_tokenizer(locate(config.run.model)).backend_tokenizer
    windower = Windower(tokenizer, config.windows)
    corpus = read_corpus(config)
    for group in by_domain(corpus.unlabelled).values():  # as if the teacher gave no answers
        corpus.training.append(TrainingSet("", [replace(e, labelled=True) for e in group], False))
    sampler = setup.build_sampler(config, corpus, windower)
    windows = setup.count_steps(config, sampler) * setup.windows_a_step(config)
    lengths = [task.windows.rows["length"].mean() for task in sampler.domains]
    return windows, round(windows * sampler.domain_chances() @ lengths)


def fit(config: Config, given: Given) -> tuple[dict[str, Any], Reader | None]:
    """The results, and the reader unless the run had finished earlier."""
    hardware = Hardware.choose(config.run.device, config.run.precision)
    with joined(hardware.device) as world, out_of_memory_names(option("micro_batch_size")):
        # Ranks that pick a free folder name at different moments could pick different ones.
        out = world.gather(config.run.out)[0]
        config = checked_config(replace(config, run=replace(config.run, out=out)), given.start)
        folder = RunFolder(config) if out else None
        with folder.claimed() if folder and world.is_first else nullcontext():
            if folder:
                folder.path = world.gather(folder.path)[0]
            corpus = read_corpus(config, given.data)
            hashes = corpus.hashes()
            if teacher := config.teaching.teacher:
                hashes["teacher"] = model_version(teacher)
            results = world.gather(folder.finished(hashes) if folder else None)[0]
            reader = None
            if not results:
                reader = _run(config, corpus, hashes, given, folder, hardware, world)
                results = reader.results
            if folder and world.is_first and (reader or folder.path != folder.home):
                folder.finish()
            return results if world.is_first else {}, reader


def checked_config(config: _C, start: Pretrained | None = None) -> _C:
    """With what it inherits from its model filled in, unless it would write into an input."""
    if config.run.model == GIVEN_READER and not start:
        raise UserError("this run started from a Reader in Python; pass that again as `model`")
    out = Path(config.run.out or "").expanduser()
    if config.run.resume and not config.run.inherit and saved_config_path(out).is_file():
        return config  # checked when it began; if it has finished, its start may be gone
    source = None if start else locate(config.run.model)
    if config.run.out:
        teacher = config.teaching.teacher and locate(config.teaching.teacher)
        refuse_inputs_as_outputs([out], [source, teacher, *input_paths(config)])
    if not config.run.inherit:
        return config
    return with_inherited(
        config, inheritable_settings(start.settings if start else load_settings(str(source)))
    )


def _run(
    config: Config,
    corpus: Corpus,
    hashes: dict[str, str],
    given: Given,
    folder: RunFolder | None,
    hardware: Hardware,
    world: World,
) -> Reader:
    began = time.monotonic()
    side_run, labels = partial(_side_run, hardware), corpus
    if config.teaching.teacher:
        corpus = with_teacher_targets(config, corpus, hardware, side_run, cache=bool(folder))
    torch.manual_seed(config.run.seed)  # the same new head and discriminator on every rank
    start = _copy(given.start) if given.start else Pretrained.load(config.run.model, True)
    start.model.to(hardware.device)
    start.settings = replace(start.settings, windows=config.windows)
    sampler = setup.build_sampler(config, corpus, start.windower(), cache=bool(folder))
    settings = setup.fit_reader_settings(config, sampler.domains, start.settings)
    passages = passage_hashes(e for part in corpus.training for e in part.examples)
    member = replace(start, settings=settings, trained_on=start.trained_on | passages)
    member.model._step_sizes = setup.step_sizes(config, start.settings)
    algorithm = setup.build_algorithm(config, member.model, sampler, hardware, world)

    scored = corpus.scored if world.is_first else {}
    answerers = {s: Answerer(e, member, config.scoring.decoder) for s, e in scored.items()}
    evaluator = None
    if corpus.val and world.is_first:
        evaluator = Validator(config, corpus, member, hardware, answerers[corpus.val])
    callbacks = [folder, *given.callbacks] if folder else given.callbacks
    steps = setup.count_steps(config, sampler)
    exact = replace(hardware, precision="fp32")  # as `evaluate` and `predict` will run it
    keeping, fitted = config.loop, {}
    if keeping.blend == "auto":
        fitted["recipe"] = fit_blend(Reader([start], exact, decoder=config.scoring.decoder), labels)
        keeping = replace(keeping, blend=fitted["recipe"]["blend"])
    loop = TrainingLoop(algorithm, steps, keeping, callbacks, evaluator)
    fit_on = corpus.val if config.scoring.abstain_above == "auto" else None

    state = folder.saved_state() if folder else None
    overlap = {s: warn_of_overlap(s, e, member.trained_on) for s, e in scored.items()}
    record = run_facts(config, corpus, sampler, algorithm)
    record.update(fitted, data=hashes, overlap=overlap)
    if world.is_first:
        log.info("%s", describe_plan(record, steps, folder.path if folder else None))
        if state is None:
            compared = {split: answerers[split] for split in corpus.compared}
            record["before"], _ = score_splits(replace(start), compared, fit_on, exact)
            if isinstance(config, FinetuneConfig) and config.target.folds:
                record["cross_validation"] = cross_validate(config, labels, start, exact, side_run)
        record = folder.begin(record, state) if folder else record
    torch.manual_seed(config.run.seed + (world.rank + 1) * 2**20)  # each rank's own dropout
    if state:
        loop.load_state_dict(state)
        log.info("Resuming after step %d.", loop.step)
    del state

    try:
        loop.run()
    except DivergedError:
        if folder and world.is_first:
            replace(member, card=model_card(record | {"diverged": True})).save(
                folder.path / "model"
            )
        raise
    trained_on = loop.trained_on()
    world.copy_from_first(member.model.parameters())
    if step_sizes := world.gather(member.model._step_sizes)[0]:
        member.settings = replace(member.settings, step_sizes=step_sizes)
        record["step_sizes"] = list(step_sizes)
    scores, predictions = score_splits(member, answerers, fit_on if world.is_first else None, exact)
    if isinstance(config, FinetuneConfig) and world.is_first:
        folds = record.get("cross_validation", {})
        record["calibration"] = calibrate(member, answerers.get("val"), folds, exact)
    member.model.lower_cache = None
    member.card = model_card(record | {"steps": loop.steps, "scores": scores})
    reader = Reader([member], exact, decoder=config.scoring.decoder)
    if folder and world.is_first:
        _save(folder.path, member, corpus, predictions)
    reader.results = (
        {"format_version": FORMAT_VERSION}
        | record
        | {
            "steps": loop.steps,
            "trained_on": trained_on,
            "kept": {"step": loop.selector.best_step, "val_f1": loop.selector.best_f1},
            "scores": scores,
            "seconds": round(folder.seconds if folder else time.monotonic() - began, 1),
        }
    )
    if folder and world.is_first:
        write_json(folder.path / RESULTS, reader.results)  # last: it marks the run as finished
    return reader


def _side_run(
    hardware: Hardware, config: Config, corpus: Corpus, start: Pretrained | None
) -> Reader:
    """A run within a run, on this process alone: a fold's, or the teacher's."""
    return _run(config, corpus, {}, Given(start=start), None, hardware, World())


def _copy(start: Pretrained) -> Pretrained:
    """As if it had been saved and loaded, so that training leaves the user's reader alone."""
    model = copy.deepcopy(start.model).requires_grad_(True)
    model.compiled_window = None
    return replace(start, model=model)


def _save(
    folder: Path, member: Pretrained, corpus: Corpus, predictions: dict[str, dict[str, str]]
) -> None:
    member.save(folder / "model")
    for split, answers in predictions.items():
        write_json(folder / "predictions" / f"{split}.json", answers)
    shown = corpus.val or next(iter(corpus.scored), "")
    golds = [example.golds[0] for example in corpus.scored.get(shown, []) if example.golds]
    plots.plot_run(folder, list(predictions.get(shown, {}).values()), golds)
