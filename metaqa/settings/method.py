"""Settings of the method. They share one module so that reading them imports no torch."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, WrapValidator
from pydantic.dataclasses import dataclass

from metaqa.errors import option
from metaqa.plugins import ObjectSetting

DEFAULT_READER = "deepset/tinyroberta-squad2"
STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)
Count = Annotated[int, Field(ge=0)]
Size = Annotated[int, Field(ge=1)]
Weight = Annotated[float, Field(ge=0)]
Rate = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Decoder = Literal["exact", "robustqa"]
Precision = Literal["auto", "fp32", "bf16", "fp16"]
Schedule = Literal["constant", "linear"]
OwnSettings = dict[str, int | float | bool | str]
# A name or a path. From Python it may stand for an object, which validation must not strip off.
Name = Annotated[
    str, WrapValidator(lambda v, check: v if isinstance(v, ObjectSetting) else check(v))
]
GRADIENT, HEAD = "gradient", "head"  # the names of the built-in adapters
HEAD_ALGORITHMS = ("head", "head-multitask", "prototypes")
RERANKER_ALGORITHMS = ("reranker", "reranker-multitask")
_BUILT_IN_ALGORITHMS = ("reptile", "fomaml", "maml", *HEAD_ALGORITHMS, *RERANKER_ALGORITHMS)


@dataclass(frozen=True, config=STRICT)
class WindowSettings:
    """How passages are cut."""

    window_tokens: Size = 384
    """Tokens in a window, the question and special tokens included."""
    overlap_tokens: Count = 128
    """Passage tokens that neighbouring windows share."""
    question_tokens: Size = 64
    """Longer questions are cut, with a warning."""

    def __post_init__(self) -> None:
        if self.window_tokens <= self.overlap_tokens + self.question_tokens + 4:
            raise ValueError("window_tokens must exceed overlap_tokens + question_tokens + 4")


@dataclass(frozen=True, config=STRICT)
class ReaderSettings:
    """What a saved model needs, beside its weights, to answer as it was validated."""

    windows: WindowSettings = WindowSettings()
    max_answer_tokens: Size = 30
    length_prior: tuple[float, ...] = ()
    """Log-probability of answers of 1, 2, ... tokens; the last entry covers longer ones."""
    length_prior_weight: Weight = 0.0
    abstain_above: float | None = None
    """Give no answer when the no-answer margin exceeds this. None: always answer."""
    calibration: tuple[()] | tuple[float, float, float] = ()
    """The logistic curve that calibrates confidence: its intercept, and its weights for the two
    features in `metaqa.evaluation.calibration`. Empty: there is none."""
    step_sizes: tuple[Rate, ...] = ()
    """Meta-learned factors on the learning rate of later training: for the embeddings, each layer
    from the lowest, and the head. Empty: there are none."""
    min_confidence: Share = 0.0
    """Leave blank the answers whose confidence is lower."""
    adapter: str = ""
    """The adapter that the model was trained for: gradient, head or MODULE:CLASS. Empty: none."""
    adapter_settings: OwnSettings = field(default_factory=dict, hash=False)
    """That adapter's arguments."""
    recipe: OwnSettings = field(default_factory=dict, hash=False)
    """The settings of gradient tuning that it was trained for. They replace finetune's defaults."""
    needs_no_question: bool = False
    """It has learned from labels that had no question, so it may be given none."""


@dataclass(frozen=True, config=STRICT)
class ObjectiveSettings:
    """The loss. A weight of 0 switches a term off."""

    span_weight: Weight = 1.0
    """Weight of the start and end cross-entropy."""
    length_penalty: Weight = 0.0
    """Weight of the answer length penalty."""
    length_threshold: Count | Literal["auto"] = 6
    """Ends more than this many tokens after the start are penalised. auto: for each domain, the
    least threshold that spares 95% of its training answers."""
    brevity_penalty: Weight = 0.0
    """Exponent of the brevity factor; 1 is the published form."""
    losses: dict[Name, Weight] = field(default_factory=dict, hash=False)
    """Losses of your own, with their weights, as in: --losses mine:entropy 0.1."""
    loss_settings: OwnSettings = field(default_factory=dict, hash=False)
    """Their keyword arguments, as in: --loss-settings temperature 2. entropy.temperature reaches
    that one loss alone."""
    every_occurrence: bool = False
    """Count the answer's text as right wherever the passage has it, not only where it is marked."""


@dataclass(frozen=True, config=STRICT)
class AdversarySettings:
    """The domain adversary."""

    adversary: Literal["off", "cls", "sequence"] = "off"
    """What the discriminator reads: the first token's vector, or all of a window's."""
    adversary_weight: Weight = 0.01
    """Weight of the KL term. At 0 the discriminator only watches."""
    adversary_in_domain_only: bool = False
    """Apply the KL term to in-domain windows alone."""
    discriminator_steps: Count = 1
    """Discriminator steps for each batch."""
    discriminator_width: Size | None = None
    """Hidden width. None: 768 for cls, 48 for sequence."""
    discriminator_lr: Rate = 3e-5
    """The discriminator's learning rate."""
    discriminator_domains: Literal["equal", "by-size"] = "equal"
    """How its loss weighs the domains: alike, or by their share of the training windows."""
    discriminator_memory: Size = 32
    """Recent windows remembered for each domain."""
    discriminator_refresh: Count = 100
    """Refresh the memory of a domain unseen for this many batches. 0: never."""


@dataclass(frozen=True, config=STRICT)
class OptimiserSettings:
    """Ordinary steps; in meta-training, the inner steps."""

    batch_size: Size = 16
    """Windows in a batch, over all processes."""
    micro_batch_size: Size | None = None
    """Windows in memory at once. Gradients are accumulated, so the batch stays the same."""
    optimiser: Literal["adamw", "sgd"] = "adamw"
    """The optimiser."""
    lr: Rate = 3e-5
    """Learning rate."""
    beta1: Decay = 0.9
    """AdamW's first-moment decay."""
    weight_decay: Weight = 0.0
    """Weight decay."""
    schedule: Schedule = "constant"
    """linear: the learning rate decays to 0."""
    warmup: Decay = 0.0
    """Share of the run over which the learning rate rises from 0."""
    freeze_encoder: bool = False
    """Train the span head alone."""
    top_layers: Size | Literal["auto"] | None = None
    """Train the head and this many top layers, on cached outputs of the rest. None: everything.
    auto: the top half for up to 256 labels, and everything for more or with a teacher."""
    step_sizes: Literal["saved", "equal"] = "saved"
    """saved: scale each layer's learning rate by the factor that --model has learned, if any."""


@dataclass(frozen=True, config=STRICT)
class MetaSettings:
    """Episodes and the outer step."""

    algorithm: Name = "reptile"
    """reptile, fomaml or maml; head, which learns a solved head's prior, with its baselines
    head-multitask and prototypes; reranker, with its baseline reranker-multitask; or a class of
    your own as MODULE:CLASS. All but reptile bring their own defaults."""
    episodes: Size = 2400
    """Outer steps."""
    tasks_per_episode: Size = 3
    """Tasks drawn, with replacement, for each episode."""
    inner_steps: Size = 6
    """Steps on each task."""
    keep_inner_state: bool = True
    """Reptile: carry one inner optimiser state from task to task."""
    outer_optimiser: Literal["sgd", "adamw"] = "sgd"
    """The optimiser of the outer step."""
    outer_lr: Rate = 1.2
    """The outer step size."""
    outer_momentum: Decay = 0.6
    """Nesterov momentum for sgd; the first-moment decay for adamw."""
    outer_schedule: Schedule = "linear"
    """linear: the outer step size decays to 0."""
    support_size: Size = 4
    """fomaml and maml: windows in each inner step. The query set is one batch."""
    adapted_layers: Count | None = None
    """fomaml and maml: inner steps change the head and this many top layers. None: everything."""
    algorithm_settings: OwnSettings = field(default_factory=dict, hash=False)
    """The fields of a built-in algorithm or your own, as in: --algorithm-settings pull 0.5."""
    episode_shots: Size | None = None
    """reptile and fomaml: tune on just this many of a task's questions, as finetune would, with
    a new optimiser whose warm-up and schedule span the inner steps. The model records those
    steps as its way to adapt."""
    cosine_every: Count = 100
    """reptile, fomaml and maml: this often, log the cosine between the outer update and that of
    multi-task training on the same batches. It costs one more episode. 0: never."""
    step_size_lr: Weight = 0.0
    """With --episode-shots, learn a step size for each layer at this rate. 0: learn none."""

    def __post_init__(self) -> None:
        if self.algorithm not in _BUILT_IN_ALGORITHMS and ":" not in self.algorithm:
            raise ValueError(
                f"{option('algorithm', self.algorithm)}: pass {', '.join(_BUILT_IN_ALGORITHMS)}, "
                "or a class of your own as MODULE:CLASS"
            )
        if self.step_size_lr and not self.episode_shots:
            raise ValueError(f"{option('step_size_lr')} needs {option('episode_shots')}")
        if self.episode_shots and self.algorithm not in ("reptile", "fomaml"):
            raise ValueError(f"{option('episode_shots')} takes the algorithm reptile or fomaml")
        if self.episode_shots and self.adapted_layers is not None:
            raise ValueError(
                f"with {option('episode_shots')}, pass {option('top_layers')} in place of "
                f"{option('adapted_layers')}"
            )

    @property
    def needs_queries(self) -> bool:
        return self.algorithm in ("fomaml", "maml", *HEAD_ALGORITHMS) or self.step_size_lr > 0


@dataclass(frozen=True, config=STRICT)
class LoopSettings:
    """When to log, validate and save, in steps (episodes for meta). What to keep."""

    log_every: Size = 10
    """Write a line of mean losses this often."""
    validate_every: Count = 1000
    """Score the validation split this often, and at the end. 0: at the end alone."""
    checkpoint_every: Count = 1000
    """Save a checkpoint this often, after the last step, and on Ctrl-C or SIGTERM. 0: only
    then."""
    keep: Literal["best", "last"] = "best"
    """Which weights to keep. With no validation data and no folds, the last."""
    blend: Share | Literal["auto"] = 1.0
    """Validate and keep start + blend * (trained - start). auto: the best on held-out folds
    for 64 to 256 labels; else n / (n + 16) for n labels, or less if the start has over 75 F1."""
    blend_folds: Count = 2
    """The folds that choose blend auto in finetune. Training takes as many times as long. 0: the
    number of labels decides."""
    start_competes: bool = False
    """Keep the starting weights if nothing beats them on validation, or if they win in --folds."""
    keep_checkpoint: bool = False
    """Leave the last checkpoint in the folder of a finished run."""

    def __post_init__(self) -> None:
        if self.blend_folds == 1:
            raise ValueError(f"{option('blend_folds', 1)}: pass 2 or more, or 0 for none")

    @property
    def may_keep_start(self) -> bool:
        return self.start_competes and self.keep == "best"
