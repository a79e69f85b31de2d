"""The questions that a run trains on, selects on and reports on."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from metaqa.data.cache import fingerprint
from metaqa.data.layout import DOMAIN_SPLITS, FIELD_SPLITS, KINDS_SPLIT, SAMPLE, SPLITS, find_split
from metaqa.data.reading.in_memory import aligned_examples
from metaqa.data.reading.loading import load
from metaqa.data.splits import (
    at_most,
    by_domain,
    draw_shots,
    on_other_passages,
    split_by_passage,
)
from metaqa.data.tasks.building import reading_for_tasks
from metaqa.data.tasks.episodes import Tasks, read_tasks
from metaqa.data.tasks.training_set import TrainingSet, training_sets
from metaqa.errors import UserError, option
from metaqa.examples import Example
from metaqa.plugins import ObjectSetting
from metaqa.settings.commands import Config, FinetuneConfig, MetaConfig, MultitaskConfig
from metaqa.settings.layers import flatten
from metaqa.settings.method import RERANKER_ALGORITHMS
from metaqa.tables.kinds import Kind, kinds_in

log = logging.getLogger(__name__)
_NOT_FOR_RERANKERS = ("val", "val_tasks", "report_splits", "adversary", "top_layers", "teacher")


@dataclass
class RunData:
    """All of a run's questions, by what they are used for."""

    training: list[TrainingSet] = field(default_factory=list)
    scored: dict[str, list[Example]] = field(default_factory=dict)  # by split
    val: str | None = None  # the scored split that selects the weights
    compared: list[str] = field(default_factory=list)  # those scored before training too
    val_tasks: Tasks = field(default_factory=dict, repr=False)  # in place of `val`
    support: list[Example] = field(default_factory=list)  # what validation adapts on
    built_in_sample: bool = False
    unlabelled: list[Example] = field(default_factory=list, repr=False)  # for a teacher
    excluded: set[str] = field(default_factory=set, repr=False)  # the domains that were left out
    kinds: list[Kind] = field(default_factory=list, repr=False)  # for a reranker
    tasks: Tasks = field(default_factory=dict, repr=False)  # likewise

    @property
    def labels(self) -> list[Example]:
        """The run's own training questions, without those that are replayed."""
        return [e for part in self.training if part.share is None for e in part.examples]

    def without(self, held_out: Sequence[Example]) -> "RunData":
        """What is left to train on, once these questions' passages are set aside."""
        training = [
            replace(part, examples=rest)
            for part in self.training
            if (rest := on_other_passages(part.examples, held_out))
        ]
        return RunData(training, unlabelled=on_other_passages(self.unlabelled, held_out))

    def hashes(self) -> dict[str, str]:
        parts: dict[str, list[Example]] = {}
        for training in self.training:  # two files may have one name
            parts.setdefault(f"{training.split}/{training.name}", []).extend(training.examples)
        others = {"support": self.support, "unlabelled": self.unlabelled}
        for split, examples in (self.scored | others).items():
            parts |= {f"{split}/{name}": group for name, group in by_domain(examples).items()}
        if self.val_tasks:
            parts["val_tasks"] = [example for task in self.val_tasks.values() for example in task]
        if self.tasks:
            parts["tasks"] = [example for task in self.tasks.values() for example in task]
        of_kinds = {f"kinds/{kind.name}": kind.digest for kind in self.kinds}
        return {name: fingerprint(examples) for name, examples in parts.items()} | of_kinds


def read_run_data(config: Config) -> RunData:
    data = RunData()
    if isinstance(config, FinetuneConfig):
        _add_targets(data, config)
    elif isinstance(config, MetaConfig) and learns_reranker(config):
        _add_tasks(data, config)
    elif isinstance(config, MetaConfig | MultitaskConfig):
        _add_splits(data, config)
    if config.teaching.unlabelled:
        _add_unlabelled(data, config, config.teaching.unlabelled)
    if shots := config.scoring.adapt_shots:
        if data.val is None:
            raise UserError(
                f"{option('adapt_shots')} changes validation, and there is none; "
                f"pass {option('val')}"
            )
        wanted = by_domain(data.scored[data.val])
        pool = _read(data, config, config.scoring.adapt_on, learns=True)
        pool = [e for e in pool if e.trainable and e.domain in wanted]
        pool = on_other_passages(pool, data.scored[data.val])
        if missing := sorted(set(wanted) - set(by_domain(pool))):
            raise UserError(
                f"{option('adapt_on', config.scoring.adapt_on)} has no questions of "
                f"{', '.join(missing)}; name questions of the validation domains, on other passages"
            )
        data.support = draw_shots(pool, shots, config.run.seed)
    if unknown := sorted(set(config.questions.exclude_domains) - data.excluded):
        raise UserError(
            f"{option('exclude_domains', unknown)}: the run reads no such domain; it trains on "
            + ", ".join([part.name for part in data.training] + [kind.name for kind in data.kinds])
        )
    if data.built_in_sample:
        log.warning(
            "Using the built-in sample, which is tiny and model-written. "
            "For real data, pass %s or run `metaqa data download%s`.",
            option("data"),
            " --only fields" * ("fields_train" in flatten(config).get("train_splits", ())),
        )
    return data


def learns_reranker(config: Config) -> bool:
    return isinstance(config, MetaConfig) and config.meta.algorithm in RERANKER_ALGORITHMS


def _add_tasks(data: RunData, config: MetaConfig) -> None:
    """What a reranker trains on. Each split holds kinds of document, or else field tasks."""
    flat, excluded = flatten(config), set(config.questions.exclude_domains)
    for key in _NOT_FOR_RERANKERS:
        if flat[key] not in (None, "off", ()):
            raise UserError(
                f"a reranker's run takes no {option(key)}; drop it. To score the reranker, run "
                "`metaqa episodes`"
            )
    for name in config.splits.train_splits:
        is_path = not isinstance(name, ObjectSetting)
        if is_path and (kinds := kinds_in(_checked_path(data, config, name, learns=True))):
            data.excluded |= excluded & kinds.keys()
            data.kinds += [kind for kind in kinds.values() if kind.name not in excluded]
        else:
            data.tasks |= _read_tasks(data, config, name)


def _add_splits(data: RunData, config: MetaConfig | MultitaskConfig) -> None:
    def present(names: Iterable[str]) -> list[str]:
        return [n for n in names if n not in SPLITS or find_split(n, config.run.data).is_dir()]

    splits, read = config.splits, reading_for_tasks(config.read, config.building.tasks_by)
    if not (found := present(splits.train_splits)):
        raise UserError(
            f"{option('train_splits', splits.train_splits)}: the data folder has none of them"
            + f"; for its field tasks, pass {option('train_splits', 'fields_train')}"
            * find_split("fields_train", config.run.data).is_dir()
        )
    for name in splits.train_splits:
        if name in found:
            examples = _read(data, replace(config, read=read), name, learns=True)
            data.training += training_sets(_label(name), examples, _is_in_domain(name))
        else:
            log.warning("The data folder has no %s; training without it.", name)
    val = splits.val
    if tasks := validation_tasks(config):
        val, data.val_tasks = None, _read_tasks(data, config, tasks)
    elif val == "auto":
        val = next(iter(present(["oodomain_val", "indomain_val"])), None)
    for name in dict.fromkeys([*present(splits.report_splits), *([val] if val else [])]):
        label = _label(name)
        label += f"-{len(data.scored)}" * (label in data.scored)
        data.scored[label] = _read(data, config, name, learns=name == val)
        if name == val:
            data.val, data.compared = label, [label]


def validation_tasks(config: Config) -> str | None:
    """The name of the tasks that select this run's weights, if tasks do."""
    if not isinstance(config, MetaConfig | MultitaskConfig):
        return None
    splits = config.splits
    if splits.val_tasks != "auto":
        return splits.val_tasks
    on_fields = splits.val == "auto" and "fields_train" in splits.train_splits
    return (
        "fields_val" if on_fields and find_split("fields_val", config.run.data).is_dir() else None
    )


def _read_tasks(data: RunData, config: Config, name: str) -> Tasks:
    if isinstance(name, ObjectSetting):
        tasks = by_domain(aligned_examples(name.value, config.read, name=name[1:-1]))
    else:
        tasks = read_tasks(_checked_path(data, config, name, learns=True), config.read)
    excluded = set(config.questions.exclude_domains)
    data.excluded |= excluded & {task[0].domain for task in tasks.values()}
    return {name: task for name, task in tasks.items() if task[0].domain not in excluded}


def _add_targets(data: RunData, config: FinetuneConfig) -> None:
    target, seed = config.target, config.run.seed
    labelled = bool(target.train) and target.shots != 0
    if not labelled and (target.folds or not config.teaching.unlabelled):
        cure = "" if target.folds else f", or {option('teacher')} and {option('unlabelled')}"
        raise UserError(f"there are no labelled questions; pass some as {option('train')}{cure}")
    if target.holdout and not target.train:
        raise UserError(f"{option('holdout')} needs labelled questions; pass {option('train')}")
    train = _read(data, config, target.train, learns=True) if target.train else []
    val = _read(data, config, target.val, learns=True) if target.val else []
    if target.domains:
        if train and (unknown := sorted(set(target.domains) - set(names := by_domain(train)))):
            raise UserError(f"{option('domains', unknown)}: {target.train} has {', '.join(names)}")
        train, val = ([e for e in part if e.domain in target.domains] for part in (train, val))
    if target.holdout:
        train, val = split_by_passage(train, target.holdout, seed)
    if target.shots:
        train = draw_shots([e for e in train if e.trainable], target.shots, seed)
    data.training = training_sets("train", train, in_domain=False) if labelled else []
    if target.replay:
        sets = training_sets("replay", _read(data, config, target.replay, learns=True), True)
        total = sum(len(s.examples) for s in sets)
        data.training += [
            TrainingSet(s.split, s.examples, True, target.replay_share * len(s.examples) / total)
            for s in sets
        ]
    if val:
        data.val, data.scored["val"] = "val", val
    if target.source:
        data.scored["source"] = _read(data, config, target.source, learns=False)
    data.compared = list(data.scored)


def _add_unlabelled(data: RunData, config: Config, name: str) -> None:
    """Questions that are neither trained on with their labels nor on a scored passage."""
    examples = _read(data, config, name, learns=True, labelled=False)
    if domains := flatten(config).get("domains"):
        examples = [example for example in examples if example.domain in domains]
    known = {(e.context, e.question) for part in data.training for e in part.examples}
    new = [example for example in examples if (example.context, example.question) not in known]
    kept = on_other_passages(new, (e for part in data.scored.values() for e in part))
    if len(kept) < len(examples):
        log.warning(
            "%s: of %d questions for the teacher, %d have labels already and %d are on scored "
            "passages; those are left out.",
            *(name, len(examples), len(examples) - len(new), len(new) - len(kept)),
        )
    if most := config.teaching.unlabelled_questions:
        kept = draw_shots(kept, most, config.run.seed)
    if not kept and all(part.share for part in data.training):
        raise UserError(f"{name}: no question is left to learn from; pass other questions")
    data.unlabelled = [replace(e, answers=(), other_answers=(), labelled=False) for e in kept]


def _read(
    data: RunData, config: Config, name: str, learns: bool, labelled: bool = True
) -> list[Example]:
    """The questions that a setting names. `learns`: they train or select the model."""
    if isinstance(name, ObjectSetting):
        examples = aligned_examples(name.value, config.read, labelled, name[1:-1])
    else:
        examples = load(_checked_path(data, config, name, learns), config.read, labelled=labelled)
    if learns and (excluded := set(config.questions.exclude_domains) & set(by_domain(examples))):
        data.excluded |= excluded
        if not (examples := [example for example in examples if example.domain not in excluded]):
            raise UserError(
                f"{option('exclude_domains', sorted(excluded))} leaves nothing of {name}; "
                "train and select on other questions"
            )
    most = config.questions.max_questions
    return at_most(examples, most) if most else examples


def _checked_path(data: RunData, config: Config, name: str, learns: bool) -> Path:
    if name == f"<{name[1:-1]}>":
        raise UserError(f"this run's {name[1:-1]} data came from Python; pass it again from there")
    path = find_split(name, config.run.data)
    if name in DOMAIN_SPLITS and not path.exists():
        only = "fields" if name in FIELD_SPLITS else name if name == KINDS_SPLIT else "domains"
        raise UserError(f"{path}: no such folder; run `metaqa data download --only {only}`")
    if learns and {"oodomain_test", "domains_test", "fields_test"} & set(path.resolve().parts[-2:]):
        raise UserError(f"{name}: the test split is for final scores; train and select on others")
    data.built_in_sample |= path.resolve().is_relative_to(SAMPLE.resolve())
    return path


def _label(name: str) -> str:
    """A split's name in results and file names."""
    return name if name in SPLITS else find_split(name, None).resolve().name.strip("<>")


def _is_in_domain(name: str) -> bool:
    """Whether the questions are in-domain, judged by the name of their file or its folder."""
    if {"domains_train", "domains_val"} & set(Path(name).parts[-2:]):
        return False
    folder = Path(name).parent.name
    return "oodomain" not in Path(name).name and not (folder in SPLITS and "oodomain" in folder)


def input_paths(config: Config) -> list[Path]:
    """The files and folders of questions that a run may read."""
    flat = flatten(config)
    names = [*flat.get("train_splits", ()), *flat.get("report_splits", ())]
    names += [flat.get(key) for key in ("train", "val", "source", "replay", "unlabelled")]
    names += [validation_tasks(config)]
    names += [flat["adapt_on"]] * bool(flat["adapt_shots"])
    return [find_split(name, config.run.data) for name in names if name and name != "auto"]
