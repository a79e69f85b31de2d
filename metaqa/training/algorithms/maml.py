"""MAML (Finn et al. 2017): θ follows the gradient of the query loss after adaptation."""

from dataclasses import dataclass
from typing import ClassVar

import higher
import torch
from torch import Tensor
from torch.func import functional_call

from metaqa.data.windows import Window
from metaqa.errors import UserError, option
from metaqa.modeling.batching import collate
from metaqa.training.algorithms.cosine import GradientMetaLearner
from metaqa.training.objective import Forward


@dataclass
class Maml(GradientMetaLearner):
    """Inner steps are SGD on the support set; higher keeps them differentiable.

    Weights that the inner steps leave alone still get their whole meta-gradient.
    """

    second_order: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        name = self.meta.algorithm
        if self.settings.optimiser != "sgd":
            raise UserError(
                f"{name} takes its inner steps by SGD; pass {option('optimiser', 'sgd')}"
            )
        if self.objective.hardware.precision == "fp16":  # inner steps take unscaled gradients
            raise UserError(
                f"{name} cannot scale fp16 gradients; pass {option('precision', 'fp32')} or bf16"
            )
        self.adapted = self.model.top_parameters(self.meta.adapted_layers)

    def meta_gradient(self, step: int, steps: int) -> None:
        tasks = [self.data.draw_task() for _ in range(self.meta.tasks_per_episode)]
        sizes = self.meta.support_size * self.meta.inner_steps, self.settings.batch_size
        episode = [self.data.draw_support_and_query(task, *sizes) for task in tasks]
        for support, query in self.world.share(episode):
            fast = self.adapt(support, self.lr(step, steps))
            # The chain rule in two halves, so that the query set can go in micro-batches.
            leaves = [weight.detach().requires_grad_() for weight in fast]
            self.objective.backward(self.forward(leaves), query, len(query) * len(tasks))
            used = [
                (w, leaf.grad)
                for w, leaf in zip(fast, leaves, strict=True)
                if leaf.grad is not None
            ]
            torch.autograd.backward([w for w, _ in used], [gradient for _, gradient in used])
            del fast, leaves, used
            for _ in range(self.meta.inner_steps + 1):
                self.objective.train_adversary(self.model, self.data)

    def adapt(self, support: list[Window], lr: float) -> list[Tensor]:
        """The adapted weights after the inner steps, as functions of θ."""
        theta = self.model.trainable()
        fast = [theta[name] for name in self.adapted]
        sgd = torch.optim.SGD(fast, lr, weight_decay=self.settings.weight_decay)
        differentiable = higher.get_diff_optim(sgd, fast) if self.second_order else None
        size = self.meta.support_size
        for at in range(0, len(support), size):
            batch = collate(support[at : at + size], self.objective.hardware.device)
            loss = self.objective.loss(self.forward(fast, self.second_order), batch).mean()
            if differentiable:
                fast = list(differentiable.step(loss, fast))
            else:  # the gradients count as constants, so d(fast)/dθ is the identity
                gradients = torch.autograd.grad(loss, fast, materialize_grads=True)
                decay = self.settings.weight_decay
                fast = [
                    w - lr * (g + decay * w.detach()) for w, g in zip(fast, gradients, strict=True)
                ]
        return fast

    def forward(self, fast: list[Tensor], second_order: bool = False) -> Forward:
        """The model with `fast` in place of its adapted weights."""
        weights = dict(zip(self.adapted, fast, strict=True))
        return lambda batch: functional_call(self.model, weights, (batch, second_order))


class FirstOrderMaml(Maml):
    """MAML without second derivatives: the query gradient is applied to θ as it is."""

    second_order = False
