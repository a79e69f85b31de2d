"""Settings for reading, augmenting and sampling. Importing them is quick."""

from dataclasses import field
from typing import Literal

from pydantic.dataclasses import dataclass

from metaqa.errors import option
from metaqa.settings.method import STRICT, Count, Name, Share, Size, Weight

_BUILT_IN_BUILDERS = ("domain", "question", "cluster", "question-type", "answer-length")


@dataclass(frozen=True, config=STRICT)
class ReadSettings:
    """How files are read."""

    encoding: str = "utf-8"
    """The encoding of text files, such as cp1252 or utf-16. It does not apply to a document of
    `ask` that has a byte-order mark, is valid UTF-8, or is a web page that declares its own."""
    columns: tuple[str, ...] = ()
    """Your names for our columns, as in: --columns context=Passage answer=Gold."""
    strict: bool = False
    """Treat any repair, drop or clash of ids as an error."""
    no_answer: str = ""
    """The answer that marks a question as unanswerable, such as ANSWERNOTFOUND. Unless it is named
    here, rows with so plain a marker are left out of training and scoring."""
    blank_answers: Literal["unanswerable", "unlabelled"] = "unlabelled"
    """What a blank answer means. unlabelled: the row is left out of training and scoring."""
    hide_questions: bool = False
    """Rows need no question, and any that they have is hidden: the labels alone say what is
    wanted."""


@dataclass(frozen=True, config=STRICT)
class AugmentSettings:
    """Extra copies of training questions."""

    augment: Literal["none", "synonym", "eda", "repeat"] = "none"
    """synonym: replace words anywhere in the passage by WordNet synonyms. eda: replace or delete
    words outside the answer. repeat: plain copies, as a control."""
    copies: Size = 20
    """Copies of each question, beside the original."""
    synonym_p: Share | None = None
    """Each word's probability of replacement. None: 0.3 for synonym, 0.1 for eda."""
    synonym_min: Count = 1
    """synonym: fewest words replaced in a passage."""
    synonym_max: Size = 30
    """synonym: most words replaced in a passage."""
    deletion_p: Share = 0.1
    """eda: each word's probability of deletion."""


@dataclass(frozen=True, config=STRICT)
class SamplingSettings:
    """A task's probability is weight * size ** exponent, over the sum for all tasks."""

    size_by: Literal["questions", "windows"] = "questions"
    """What a task's size counts, augmented copies included."""
    sampling_exponent: Weight = 1.0
    """1: in proportion to size. 0: all tasks alike."""
    task_weights: dict[str, Weight] = field(default_factory=dict)
    """Weights by task name, as in: --task-weights race 5 squad 0.5. Others have 1."""
    empty_windows: Count | None = None
    """Train on at most this many of an answerable question's windows that lack the answer."""
    backwards: bool = False
    """Take each shuffled pass from its end, to begin with what a run of this seed meets last."""


@dataclass(frozen=True, config=STRICT)
class TaskSettings:
    """How the training questions are cut into tasks."""

    tasks_by: Name = "domain"
    """domain, question, cluster, question-type, answer-length, or a function of your own as
    MODULE:NAME."""
    tasks: Size | None = None
    """How many tasks to make. None: 32 clusters, 4 lengths, or one for each question word."""
    restyle: tuple[Literal["trimmed", "clause", "sentence"], ...] = ()
    """For each of these, add a copy of every task whose answers are cut or widened by rule."""
    hidden_copies: bool = False
    """Add a copy of every task with its question hidden, so that one model serves both uses."""

    def __post_init__(self) -> None:
        if self.tasks_by not in _BUILT_IN_BUILDERS and ":" not in self.tasks_by:
            raise ValueError(
                f"{option('tasks_by', self.tasks_by)}: pass {', '.join(_BUILT_IN_BUILDERS)}, "
                "or a function of your own as MODULE:NAME"
            )
        if self.tasks and self.tasks_by == "domain":
            raise ValueError(
                f"{option('tasks')} needs a way to make them; pass {option('tasks_by', 'cluster')}"
            )
        if len(set(self.restyle)) < len(self.restyle):
            raise ValueError(f"{option('restyle', self.restyle)}: name each style once")
