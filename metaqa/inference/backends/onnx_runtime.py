"""Running an exported network with ONNX Runtime. Nothing here imports torch or transformers."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from metaqa.data.windows import Windows
from metaqa.errors import UserError
from metaqa.heads.encoding import States
from metaqa.inference.backends.base import chosen_layers
from metaqa.storage.exported import STATES, Exported, open_session
from metaqa.workers import cores

_LOGITS = ["start_logits", "end_logits"]


@dataclass(frozen=True)
class OnnxBackend:
    """A `Backend`. Each window runs alone on one core, so nothing is padded."""

    model: Exported
    _sessions: dict[tuple[str, ...], Any] = field(default_factory=dict, repr=False, compare=False)

    @cached_property
    def depth(self) -> int:
        names = [name for node in self._graph().graph.node for name in node.output]
        if not (count := sum(STATES in name for name in names)):
            raise UserError("this export holds no token states; export its source model again")
        return count - 1

    def logits(self, windows: Windows) -> list[np.ndarray]:
        return [np.concatenate(both) for both in _run(self.model.session, _LOGITS, windows)]

    def read(self, windows: Windows, layers: Sequence[int], logits: bool = True) -> list[States]:
        names = [f"{STATES}{number}" for number in chosen_layers(layers, self.depth)]
        wanted, found = names + _LOGITS * logits, []
        for outputs in _run(self._session(wanted), wanted, windows):
            states = np.concatenate(outputs[: len(names)], 2)[0]
            own = np.concatenate(outputs[-2:]).T if logits else np.zeros((len(states), 2), "f4")
            found.append(States(states, own))
        return found

    def _session(self, outputs: list[str]) -> Any:
        """One that gives these values from inside the graph, and computes no others."""
        import onnx

        if (key := tuple(sorted({*outputs}))) not in self._sessions:
            graph, needed, nodes = (model := self._graph()).graph, {*key}, []
            for node in reversed(graph.node):
                if needed.intersection(node.output):
                    needed.update(node.input)
                    nodes.append(node)
            weights = [weight for weight in graph.initializer if weight.name in needed]
            ends = [*map(onnx.helper.make_empty_tensor_value_info, key)]
            graph.CopyFrom(
                onnx.helper.make_graph(nodes[::-1], graph.name, graph.input, ends, weights)
            )
            self._sessions[key] = open_session(model.SerializeToString())
        return self._sessions[key]

    def _graph(self) -> Any:
        import onnx

        source = self.model.graph
        return onnx.load(source) if isinstance(source, str) else onnx.load_from_string(source)


def _run(session: Any, outputs: list[str], windows: Windows) -> list[list[np.ndarray]]:
    names = [given.name for given in session.get_inputs()]  # token ids, and maybe types

    def run(row: int) -> list[np.ndarray]:
        inputs = (ids[None].astype(np.int64) for ids in windows.inputs(row))
        return list(session.run(outputs, dict(zip(names, inputs, strict=False))))

    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(run, range(len(windows))))
