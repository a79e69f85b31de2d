"""A Hugging Face extractive-QA model, run on packed batches."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel

from metaqa.errors import UserError, option
from metaqa.modeling.batching import Batch
from metaqa.modeling.compiling import RoundedBatch, compile_once, round_batch
from metaqa.modeling.kernels import PACKED_ATTENTION, use_fast_dropout
from metaqa.modeling.lower_layers import LowerLayerCache, shared_store

# Architectures that give the same result packed, and others on which padding has no effect.
_PACKED = {"bert", "distilbert", "electra", "roberta", "xlm-roberta", "camembert"}
_PADDED = {"albert", "bart", "deberta", "deberta-v2", "longformer", "luke", "megatron-bert"}
_PADDED |= {"modernbert", "mpnet"}
_FP32_ONLY = {"deberta"}  # its attention mask overflows in half precision
_SAMPLED_WEIGHTS = 1024  # of each matrix, for a fingerprint
MASKED = -1e9  # the logit of padding: no probability, and no infinity to make a NaN of


log = logging.getLogger(__name__)


class Output(NamedTuple):
    """What the model gives for a batch of B windows and T tokens."""

    start_logits: Tensor  # [B, longest window], MASKED past a window's end
    end_logits: Tensor
    hidden: Tensor  # [T, width], the encoder's last layer


class SpanModel(nn.Module):
    """Wraps `qa`, any model that `AutoModelForQuestionAnswering` gives.

    Any architecture that is not listed above runs one window at a time: in some, such as ConvBERT
    and FNet, padding changes the result.
    """

    def __init__(self, qa: Any) -> None:
        super().__init__()
        self.qa = qa
        kind = qa.config.model_type
        self.packed = kind in _PACKED
        self._alone = kind not in _PACKED | _PADDED
        if self._alone:
            log.warning("The %s architecture is untried here, and runs a window at a time.", kind)
        # Where the position table has a row for padding, as RoBERTa's does, positions follow it.
        table = getattr(getattr(qa.base_model, "embeddings", None), "position_embeddings", None)
        padding = getattr(table, "padding_idx", None)
        self.first_position = 0 if padding is None else padding + 1
        self.uses_type_ids = getattr(qa.config, "type_vocab_size", 0) > 1
        self.compiled_window: int | None = None
        self.lower_cache: LowerLayerCache | None = None
        self.train(qa.training)
        use_fast_dropout(qa)
        if self.packed:
            qa.set_attn_implementation(PACKED_ATTENTION)

    @property
    def width(self) -> int:
        return int(self.qa.config.hidden_size)

    @property
    def depth(self) -> int:
        return int(self.qa.config.num_hidden_layers)

    @property
    def max_tokens(self) -> int:
        positions = getattr(self.qa.config, "max_position_embeddings", None) or -1
        return int(positions - self.first_position) if positions > 0 else 2**31

    def forward(self, batch: Batch, second_order: bool = False) -> Output:
        if not self.packed:
            logits, hidden = self._padded(batch, second_order)
        elif self.lower_cache:
            hidden = self.lower_cache(batch, self._frozen_part)[None]
            for layer in self._layers()[self.lower_cache.frozen_layers :]:
                hidden = layer(hidden, None, packed=batch, second_order=second_order)
            logits, hidden = self._head(hidden)
        elif (
            self.compiled_window and self.training and torch.is_grad_enabled() and not second_order
        ):
            outputs = compile_once(SpanModel._packed)(
                self, round_batch(batch, self.compiled_window), False
            )
            logits, hidden = (values[: sum(batch.lengths)] for values in outputs)
        else:
            logits, hidden = self._packed(batch, second_order)
        start_logits, end_logits = batch.pad(logits.float(), MASKED).unbind(-1)
        return Output(start_logits, end_logits, hidden)

    def _packed(self, batch: Batch | RoundedBatch, second_order: bool) -> tuple[Tensor, Tensor]:
        """Logits, [T, 2], and the last layer, [T, width], with all tokens in one row."""
        row = self._row(batch)
        return self._head(self.qa.base_model(**row, packed=batch, second_order=second_order)[0])

    def _row(self, batch: Batch | RoundedBatch) -> dict[str, Tensor]:
        inputs = {
            "input_ids": batch.token_ids,
            "position_ids": batch.positions + self.first_position,
        }
        if self.uses_type_ids:
            inputs["token_type_ids"] = batch.type_ids
        return {name: values[None] for name, values in inputs.items()}

    def _head(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        dropped = self.qa.dropout(hidden) if self.qa.config.model_type == "distilbert" else hidden
        return self.qa.qa_outputs(dropped).squeeze(0), hidden.squeeze(0)

    def _embedded(self, batch: Batch) -> Tensor:
        """The first layer's input, [1, T, width]."""
        encoder = self.qa.base_model
        project = getattr(encoder, "embeddings_project", nn.Identity())  # ELECTRA has one
        hidden: Tensor = project(encoder.embeddings(**self._row(batch)))
        return hidden

    def _frozen_part(self, batch: Batch) -> Tensor:
        """What the frozen layers give, [T, width], without dropout."""
        assert self.lower_cache
        with self.evaluating():
            hidden = self._embedded(batch)
            how = {"packed": batch, "second_order": False}
            for number, layer in enumerate(self._layers()[: self.lower_cache.frozen_layers]):
                weights = self.lower_cache.cast_weights(number, layer, hidden.device)
                hidden = functional_call(layer, weights, (hidden, None), how, tie_weights=False)
        output: Tensor = hidden[0]
        return output

    def _padded(self, batch: Batch, second_order: bool) -> tuple[Tensor, Tensor]:
        """As `_packed`, but with a padded row for each window."""
        inputs = {"input_ids": batch.token_ids, "attention_mask": torch.ones_like(batch.token_ids)}
        if self.uses_type_ids:
            inputs["token_type_ids"] = batch.type_ids
        fill = {"input_ids": self.qa.config.pad_token_id or 0}
        inputs = {name: batch.pad(values, fill.get(name, 0)) for name, values in inputs.items()}
        if self._alone:
            rows = [
                self._run({name: x[i : i + 1, :length] for name, x in inputs.items()}, second_order)
                for i, length in enumerate(batch.lengths)
            ]
            logits, hidden = (torch.cat(parts, 1)[0] for parts in zip(*rows, strict=True))
            return logits, hidden
        logits, hidden = self._run(inputs, second_order)
        return logits[batch.owners, batch.positions], hidden[batch.owners, batch.positions]

    def _run(self, inputs: dict[str, Tensor], second_order: bool) -> tuple[Tensor, Tensor]:
        """The model's own forward pass: logits, [B, L, 2], and the last layer, [B, L, width]."""
        states: list[Tensor] = []
        with ExitStack() as stack:
            if second_order:  # fused attention has no second derivative
                stack.enter_context(sdpa_kernel(SDPBackend.MATH))
            if self.qa.config.model_type in _FP32_ONLY:
                stack.enter_context(torch.autocast(inputs["input_ids"].device.type, enabled=False))
            # Heads differ, so a hook catches their input. Clones share hooks: it lasts one call.
            hook = self.qa.base_model.register_forward_hook
            stack.enter_context(hook(lambda _module, _in, out: states.append(out[0])))
            out = self.qa(**inputs, return_dict=True)
        return torch.stack([out.start_logits, out.end_logits], -1), states[0]

    def compile_training(self, window_tokens: int) -> None:
        """Send training steps through torch.compile, those of this model's clones too."""
        if not self.packed:
            raise UserError(
                f"{option('compile')} takes BERT, DistilBERT, ELECTRA and the RoBERTa family, "
                f"not {self.qa.config.model_type}; drop it"
            )
        self.compiled_window = window_tokens

    def trainable(self) -> dict[str, Tensor]:
        return {name: p for name, p in self.named_parameters() if p.requires_grad}

    def freeze_encoder(self) -> None:
        self.qa.base_model.requires_grad_(False)

    def top_parameters(self, layers: int | None) -> list[str]:
        """Names of the trainable weights of the head and the top `layers` layers (None: all)."""
        if layers is None:
            return list(self.trainable())
        stack = self._layers()
        top = {id(p) for layer in stack[max(len(stack) - layers, 0) :] for p in layer.parameters()}
        lower = {id(p) for p in self.qa.base_model.parameters()} - top
        return [name for name, p in self.trainable().items() if id(p) not in lower]

    def weights_by_layer(self) -> list[list[Tensor]]:
        """Trainable weights: those outside the encoder's layers, each layer's, and the head's."""
        stack = self._layers()
        place = {id(weight): 0 for weight in self.qa.base_model.parameters()}
        place |= {id(w): n for n, layer in enumerate(stack, 1) for w in layer.parameters()}
        layers: list[list[Tensor]] = [[] for _ in range(len(stack) + 2)]
        for weight in self.trainable().values():
            layers[place.get(id(weight), -1)].append(weight)
        return layers

    def _layers(self) -> list[nn.Module]:
        stacks = (m for m in self.qa.base_model.modules() if isinstance(m, nn.ModuleList))
        stack = max(stacks, key=len)
        return list(stack)

    def train_top(self, layers: int) -> None:
        """Freeze all but the head and the top layers. Packed models cache what the rest give."""
        top = set(self.top_parameters(layers))
        for name, weight in self.named_parameters():
            weight.requires_grad_(name in top)
        if self.packed and not self.lower_cache:
            store = shared_store(w for w in self.parameters() if not w.requires_grad)
            self.lower_cache = LowerLayerCache(max(len(self._layers()) - layers, 0), store)

    def weights(self) -> dict[str, Tensor]:
        """The weights in the host's memory, so that they take no room on a GPU.

        They are copies, but for frozen ones that lie there already.
        """
        frozen = {name for name, weight in self.named_parameters() if not weight.requires_grad}
        return {name: w.to("cpu", copy=name not in frozen) for name, w in self.state_dict().items()}

    def read(
        self, batch: Batch, layers: Sequence[int], logits: bool = True
    ) -> tuple[Tensor, Tensor]:
        """These layers' token states side by side, [T, layers * width], and the logits, [T, 2].

        Layer 0 is the first layer's input. Without `logits` those are 0, and it may stop early.
        """
        if not self.packed:
            inputs = {"input_ids": batch.token_ids}
            inputs |= {"token_type_ids": batch.type_ids} if self.uses_type_ids else {}
            each = zip(*(ids[None].split(batch.lengths, 1) for ids in inputs.values()), strict=True)
            parts = [self._read_alone(dict(zip(inputs, ids, strict=True)), layers) for ids in each]
            found, scores = (torch.cat(own) for own in zip(*parts, strict=True))
            return found, scores * logits
        states = [self._embedded(batch)]
        for layer in self._layers()[: None if logits else max(layers)]:
            states.append(layer(states[-1], None, packed=batch, second_order=False))
        found = torch.cat([states[n][0] for n in layers], 1)
        return found, self._head(states[-1])[0] if logits else found.new_zeros(len(found), 2)

    def _read_alone(
        self, inputs: dict[str, Tensor], layers: Sequence[int]
    ) -> tuple[Tensor, Tensor]:
        out = self.qa(**inputs, output_hidden_states=True, return_dict=True)
        states, length = out.get("hidden_states") or (), out.start_logits.shape[1]
        if len(states) != self.depth + 1 or any(states[n].shape[1] < length for n in layers):
            raise UserError(
                f"a {self.qa.config.model_type} model has no state for each token at each layer; "
                "use a BERT-like encoder"
            )
        logits = torch.stack([out.start_logits[0], out.end_logits[0]], 1)
        return torch.cat([states[n][0, :length] for n in layers], 1), logits

    def layout(self) -> dict[str, Any]:
        """By name, each weight's shape and what decides each layer's forward pass."""
        parts: dict[str, Any] = {name: w.shape for name, w in self.qa.state_dict().items()}
        for name, layer in self.qa.named_modules():
            hooks = [*layer._forward_pre_hooks.values(), *layer._forward_hooks.values()]  # noqa: SLF001
            # transformers adds hooks of its own to collect hidden states, which change no output.
            added = sum("transformers" not in str(getattr(h, "__module__", "")) for h in hooks)
            length = len(layer) if isinstance(layer, nn.ModuleList | nn.Sequential) else 0
            parts[name] = type(layer), "forward" in vars(layer), added, length
        return parts

    def fingerprint(self) -> str:
        """A hash of a sample of every weight, which any training changes. It is quick."""
        digest = hashlib.sha256()
        for weight in self.qa.parameters():
            sample = weight.detach().flatten()[:: max(weight.numel() // _SAMPLED_WEIGHTS, 1) | 1]
            digest.update(sample.float().cpu().numpy().tobytes())
        return digest.hexdigest()[:32]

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
