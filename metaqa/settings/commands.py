"""Every setting of the training commands, in groups. No two fields share a name."""

from dataclasses import field, fields
from typing import Annotated, ClassVar, Literal

from pydantic import Field
from pydantic.dataclasses import dataclass

from metaqa.errors import option
from metaqa.settings.data import AugmentSettings, ReadSettings, SamplingSettings, TaskSettings
from metaqa.settings.method import (
    GRADIENT,
    HEAD,
    STRICT,
    AdversarySettings,
    Count,
    Decoder,
    LoopSettings,
    MetaSettings,
    Name,
    ObjectiveSettings,
    OptimiserSettings,
    OwnSettings,
    Precision,
    Rate,
    Size,
    Weight,
    WindowSettings,
)

Part = Annotated[float, Field(gt=0, lt=1)]


@dataclass(frozen=True, config=STRICT)
class RunSettings:
    """What to start from, and where to run and write."""

    model: Name = "distilbert/distilbert-base-uncased"
    """A hub name, a model folder or a run folder."""
    data: str | None = None
    """A folder in the RobustQA layout. None: $METAQA_DATA, ./datasets or the built-in sample."""
    out: str | None = None
    """The run folder. None: runs/COMMAND-N, the next free one or, with --resume, the last."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Decides every random choice."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    precision: Precision = "auto"
    """auto: the fastest that the hardware has. Final scores are always computed in fp32."""
    resume: bool = False
    """Go on with the run in --out, under its own settings."""
    overwrite: bool = False
    """Replace the run in --out."""
    keep_text: bool = True
    """Keep the windows of large data sets in the cache folder. --no-keep turns it off too."""
    compile: bool = False
    """Train through torch.compile. It takes minutes to start, so it pays in long runs on a GPU."""
    trust_code: bool = False
    """Import the code that a run's config.toml or a saved model names. It can do anything."""
    inherit: tuple[str, ...] = field(default=(), compare=False)
    """Settings to take from --model, where it has saved them. Any that you set are left out."""

    def __post_init__(self) -> None:
        if self.resume and self.overwrite:
            raise ValueError(f"pass {option('resume')} or {option('overwrite')}, not both")


@dataclass(frozen=True, config=STRICT)
class QuestionSettings:
    """Which questions take part."""

    max_questions: Size | None = None
    """Use at most this many questions of each domain in every split, for a quick trial."""
    augment_tasks: tuple[str, ...] = ("oodomain",)
    """Domains to augment: their names, or oodomain, indomain or all. finetune's are oodomain."""
    exclude_domains: tuple[str, ...] = ()
    """Neither train nor select on these domains."""


@dataclass(frozen=True, config=STRICT)
class SplitSettings:
    """Splits are folders of --data. A path to a file or folder serves too."""

    train_splits: tuple[Name, ...] = ("indomain_train", "oodomain_train")
    """What to train on. The domains of oodomain_train are out-of-domain."""
    val: Name | None = "auto"
    """Keep the weights with the best F1 here. auto: oodomain_val, else indomain_val, else None."""
    report_splits: tuple[str, ...] = ("indomain_val", "oodomain_val")
    """Score the kept weights on these too."""
    val_tasks: Name | None = "auto"
    """In place of --val, keep the weights that learn these tasks best from --val-shots labels: a
    folder with a file a task. auto: fields_val, if the run trains on fields_train."""

    def __post_init__(self) -> None:
        if not {self.val, self.val_tasks} & {"auto", None}:
            raise ValueError(f"pass {option('val')} or {option('val_tasks')}, not both")


@dataclass(frozen=True, config=STRICT)
class TargetSettings:
    """Your data: each a file, a folder of files, or the name of a split of --data."""

    train: Name | None = "oodomain_train"
    """The labelled questions to adapt to. With --unlabelled, there are none unless you say."""
    val: Name | None = None
    """Questions to score before and after, and to select weights on."""
    holdout: Part | None = None
    """In place of --val, set this share of the training passages aside."""
    shots: Count | None = None
    """Train on this many questions of each domain, drawn by the seed."""
    domains: tuple[str, ...] = ()
    """Use only these domains of --train and --val."""
    per_domain: bool = False
    """Train one model for each domain, in folders of --out."""
    source: Name | None = None
    """Questions of the source domains, scored before and after to show what was lost."""
    replay: Name | None = None
    """Training questions of the source domains, mixed into every batch."""
    replay_share: Part = 0.25
    """The share of windows that come from --replay."""
    folds: Count = 0
    """Also cross-validate in this many folds, to tell the gain without setting questions aside."""

    def __post_init__(self) -> None:
        if self.folds == 1:
            raise ValueError(f"{option('folds', 1)}: pass 2 or more")
        if self.val and self.holdout:
            raise ValueError(f"pass {option('val')} or {option('holdout')}, not both")


@dataclass(frozen=True, config=STRICT)
class TeacherSettings:
    """Learning from a larger reader."""

    teacher: str | None = None
    """The reader to learn from: a hub name, a model folder or a run folder."""
    unlabelled: Name | None = None
    """Questions for it to answer; any answers are hidden. None: the training questions."""
    unlabelled_questions: Size | None = None
    """Use this many of them from each domain, drawn by the seed."""
    adapt_teacher: bool = True
    """First tune the teacher on the out-of-domain labels, as finetune would."""
    teacher_temperature: Rate = 1.0
    """Over 1 spreads the teacher's probabilities; under 1 favours its best span."""

    def __post_init__(self) -> None:
        if self.unlabelled and not self.teacher:
            raise ValueError(f"{option('unlabelled')} needs a {option('teacher')} to answer them")


@dataclass(frozen=True, config=STRICT)
class AdapterSettings:
    """How a reader adapts to a few labels: in finetune, and in validation with --adapt-shots."""

    adapter: Name = "auto"
    """gradient, head, or a class of your own as MODULE:CLASS. auto: the one that the algorithm
    names, or for finetune the one that --model was trained for; else the head if the labels'
    questions repeat, and gradient if they do not."""
    adapter_settings: OwnSettings = field(default_factory=dict, hash=False)
    """The arguments of the head or of your own adapter, as in: --adapter-settings penalty 2. In
    meta and multitask, also the settings of gradient tuning that the model is to record."""

    def __post_init__(self) -> None:
        if self.adapter not in ("auto", GRADIENT, HEAD) and ":" not in self.adapter:
            raise ValueError(
                f"{option('adapter', self.adapter)}: pass auto, gradient, head, or a class of your "
                "own as MODULE:CLASS"
            )


@dataclass(frozen=True, config=STRICT)
class LengthSettings:
    """How long to train."""

    epochs: Rate = 3
    """Passes over the training windows."""
    steps: Size | None = None
    """A number of batches, in place of --epochs."""
    min_steps: Count = 0
    """Take at least this many batches, however few --epochs gives. With --epochs, it is 0
    unless you set it too."""


@dataclass(frozen=True, config=STRICT)
class ScoringSettings:
    """How answers are decoded and validated."""

    decoder: Decoder = "exact"
    """robustqa is for comparing with published figures."""
    max_answer_tokens: Size | Literal["auto"] = 30
    """The longest answer. auto: --model's own (30 for most), or more if the answers need it."""
    length_prior_weight: Weight = 0.0
    """Weight, in decoding, of the length prior that every run fits and saves."""
    val_questions: Size | None = None
    """Select on a fixed sample of this many validation questions of each domain."""
    val_shots: Size = 4
    """The labels of each validation task that a throw-away copy adapts to."""
    compare_shots: tuple[Count, ...] = ()
    """After training, score the start and the result on --val-tasks from these numbers of labels,
    with gradient tuning and with the head. The better model is kept, with its better adapter."""
    adapt_shots: Count = 0
    """Before validating a domain, adapt a throw-away copy on this many of its questions."""
    adapt_on: Name = "oodomain_train"
    """Where those questions come from."""
    adapt_steps: Size = 10
    """AdamW steps for such a copy, if the adapter is gradient tuning."""
    adapt_lr: Rate = 3e-5
    """Their learning rate."""
    abstain_above: float | Literal["auto"] | None = "auto"
    """Give no answer when its score beats the best span's by more than this. auto: fitted on
    validation data with unanswerable questions, else one fitted for --model earlier, else 0 if
    some training questions have no answer. None: always answer."""


@dataclass(frozen=True, config=STRICT)
class Config:
    """The groups of settings that all training commands have."""

    command: ClassVar[str]

    run: RunSettings
    read: ReadSettings
    questions: QuestionSettings
    windows: WindowSettings
    sampling: SamplingSettings
    augmentation: AugmentSettings
    objective: ObjectiveSettings
    adversary: AdversarySettings
    optimiser: OptimiserSettings
    loop: LoopSettings
    scoring: ScoringSettings
    teaching: TeacherSettings = field(default=TeacherSettings(), kw_only=True)
    adapting: AdapterSettings = field(default=AdapterSettings(), kw_only=True)


@dataclass(frozen=True, config=STRICT)
class MetaConfig(Config):
    """Meta-train a reader: by default, adversarial Reptile over tasks drawn by size."""

    command: ClassVar[str] = "meta"
    splits: SplitSettings
    meta: MetaSettings
    building: TaskSettings = field(default=TaskSettings(), kw_only=True)


@dataclass(frozen=True, config=STRICT)
class MultitaskConfig(Config):
    """Train the baseline on batches that mix the tasks."""

    command: ClassVar[str] = "multitask"
    splits: SplitSettings
    length: LengthSettings
    building: TaskSettings = field(default=TaskSettings(), kw_only=True)


@dataclass(frozen=True, config=STRICT)
class FinetuneConfig(Config):
    """Adapt a reader to a few labelled questions."""

    command: ClassVar[str] = "finetune"
    target: TargetSettings
    length: LengthSettings


CONFIGS: dict[str, type[Config]] = {
    config.command: config for config in (MetaConfig, MultitaskConfig, FinetuneConfig)
}

_OF_GRADIENT_STEPS = (
    *(LengthSettings, OptimiserSettings, ObjectiveSettings, AdversarySettings),
    *(SamplingSettings, AugmentSettings, TeacherSettings),
)
# The settings of finetune that no adapter but gradient tuning follows.
GRADIENT_SETTINGS = {setting.name for group in _OF_GRADIENT_STEPS for setting in fields(group)}
GRADIENT_SETTINGS |= {"blend", "blend_folds", "replay", "replay_share", "augment_tasks", "compile"}
GRADIENT_SETTINGS -= {"micro_batch_size"}
# Those that are not any one adapter's own, so that `Reader.adapt` takes them with every adapter.
COMMON_SETTINGS = {"precision", "micro_batch_size"}
COMMON_SETTINGS |= {"max_answer_tokens", "length_prior_weight", "abstain_above"}
