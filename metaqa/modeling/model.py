"""A Hugging Face extractive-QA model, run on packed batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from metaqa.modeling.batching import Batch
from metaqa.modeling.kernels import PACKED_ATTENTION, use_fast_dropout

# Encoders known to give the same result packed. RoBERTa's positions start after its pad id.
_BERT_LIKE = {"bert", "distilbert", "electra"}
_ROBERTA_LIKE = {"roberta", "xlm-roberta", "camembert"}
MASKED = -1e9  # the logit of padding: no probability, and no infinity to make a NaN of


class Output(NamedTuple):
    """What the model gives for a batch of B windows and T tokens."""

    start_logits: Tensor  # [B, longest window], MASKED past a window's end
    end_logits: Tensor
    hidden: Tensor  # [T, width], the encoder's last layer


class SpanModel(nn.Module):
    """Wraps `qa`, any model that `AutoModelForQuestionAnswering` gives.

    Encoders of other kinds than those above run padded to the longest window of a batch.
    """

    def __init__(self, qa: Any) -> None:
        super().__init__()
        self.qa = qa
        kind = qa.config.model_type
        self.packed = kind in _BERT_LIKE | _ROBERTA_LIKE
        self.first_position = qa.config.pad_token_id + 1 if kind in _ROBERTA_LIKE else 0
        self.uses_type_ids = getattr(qa.config, "type_vocab_size", 0) > 1
        use_fast_dropout(qa)
        if self.packed:
            qa.set_attn_implementation(PACKED_ATTENTION)

    @property
    def width(self) -> int:
        return int(self.qa.config.hidden_size)

    @property
    def max_tokens(self) -> int:
        return int(getattr(self.qa.config, "max_position_embeddings", 2**31)) - self.first_position

    def forward(self, batch: Batch, second_order: bool = False) -> Output:
        inputs: dict[str, Any] = {"input_ids": batch.token_ids}
        if self.uses_type_ids:
            inputs["token_type_ids"] = batch.type_ids
        if self.packed:
            inputs["position_ids"] = batch.positions + self.first_position
            inputs = {name: values[None] for name, values in inputs.items()}
            inputs |= {"packed": batch, "second_order": second_order}
        else:
            inputs["attention_mask"] = torch.ones_like(batch.token_ids)
            fill = {"input_ids": self.qa.config.pad_token_id or 0}
            inputs = {name: batch.pad(values, fill.get(name, 0)) for name, values in inputs.items()}

        # Clones share hooks, so this one lives for a single call.
        states: list[Tensor] = []
        with self.qa.base_model.register_forward_hook(lambda _m, _in, out: states.append(out[0])):
            out = self.qa(**inputs, return_dict=True)
        logits, hidden = torch.stack([out.start_logits, out.end_logits], -1).float(), states[0]
        if self.packed:
            logits, hidden = logits.squeeze(0), hidden.squeeze(0)
        else:
            logits, hidden = (x[batch.owners, batch.positions] for x in (logits, hidden))
        start_logits, end_logits = batch.pad(logits, MASKED).unbind(-1)
        return Output(start_logits, end_logits, hidden)

    def trainable(self) -> dict[str, Tensor]:
        return {name: p for name, p in self.named_parameters() if p.requires_grad}

    def freeze_encoder(self) -> None:
        self.qa.base_model.requires_grad_(False)

    def top_parameters(self, layers: int | None) -> list[str]:
        """Names of the trainable weights of the head and the top `layers` layers (None: all)."""
        if layers is None:
            return list(self.trainable())
        encoder = self.qa.base_model
        stacks = (m for m in encoder.modules() if isinstance(m, nn.ModuleList))
        stack = max(stacks, key=len)
        top = {id(p) for p in stack[max(len(stack) - layers, 0) :].parameters()}
        lower = {id(p) for p in encoder.parameters()} - top
        return [name for name, p in self.trainable().items() if id(p) not in lower]

    def weights(self) -> dict[str, Tensor]:
        """A copy of the weights."""
        return {name: value.clone() for name, value in self.state_dict().items()}

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """No dropout and no gradients, then back to the mode that it was in."""
        was_training = self.training
        try:
            with torch.no_grad():
                self.eval()
                yield
        finally:
            self.train(was_training)
