"""Rewriting an ONNX graph so that its matrix products run in 8 bits."""

import copy
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_OUTLIERS = 16  # features of a product's input that stay in fp32


def quantise_graph(model: onnx.ModelProto) -> onnx.ModelProto:
    """Run each product with a weight matrix in 8 bits, but for the span head's. In place."""
    graph, rewriter = model.graph, _Int8Rewriter()
    weights = {w.name: w for w in graph.initializer if len(w.dims) == 2 and w.dims[1] > 2}
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights:
            weight = numpy_helper.to_array(weights[node.input[1]])
            rewriter.product(node.input[0], weight, node.output[0])
        else:
            rewriter.nodes.append(copy.deepcopy(node))
    del graph.node[:]
    graph.node.extend(rewriter.nodes)
    used = {name for node in graph.node for name in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]
    graph.initializer.extend(rewriter.constants)
    return model


def rounded_weights(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, [inputs, outputs], and the size of each output's step.

    x86 CPUs without VNNI add the products of two neighbouring weights in 16 bits. So the steps
    are just large enough that no two neighbours sum to over 128, and 255 times that still fits.
    """
    largest = np.abs(np.vstack([weight, weight[1:] + weight[:-1]])).max(0)
    steps = largest.clip(1e-8) / np.float32(127)
    return np.round(weight / steps).astype(np.int8), steps


class _Input(NamedTuple):
    """The names of a product's input in 8 bits, and of what was left out of it."""

    values: str
    scale: str
    zero: str
    sizes: str  # of each token
    outliers: tuple[str, str] | None  # which features, and their values


class _Int8Rewriter:
    """Writes the nodes of 8-bit products.

    A few of an encoder's tokens are tens of times larger than the rest, and under one scale they
    would leave the rest almost no bits. So each token has a scale of its own. The same holds for a
    few features, so each window's largest ones are not rounded (as in Dettmers et al. 2022).
    """

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (f"int8_{number}" for number in count())
        self._inputs: dict[str, _Input] = {}  # query, key and value share theirs

    def product(self, x: str, weight: np.ndarray, y: str) -> None:
        op, (inputs, outputs) = self._op, weight.shape
        if x not in self._inputs:  # in a feed-forward block's wide middle, outliers cost little
            self._inputs[x] = self._rounded(x, inputs, _OUTLIERS < inputs <= outputs)
        values, scale, zero, sizes, outliers = self._inputs[x]
        whole, steps = map(self._constant, rounded_weights(weight))
        sums = op("Cast", op("MatMulInteger", values, whole, zero), to=TensorProto.FLOAT)
        result = op("Mul", op("Mul", sums, op("Mul", scale, steps)), sizes)
        if outliers:
            rows = op("Cast", op("Gather", whole, outliers[0]), to=TensorProto.FLOAT)
            result = op("Add", result, op("MatMul", outliers[1], op("Mul", rows, steps)))
        self.nodes.append(helper.make_node("Identity", [result], [y]))

    def _rounded(self, x: str, width: int, spare_outliers: bool) -> _Input:
        op, constant, outliers = self._op, self._constant, None
        if spare_outliers:
            by_token = op("Reshape", op("Abs", x), constant(np.array([-1, width])))
            by_feature = op("ReduceMax", by_token, constant(np.array([0])), keepdims=0)
            _, which = self._ops("TopK", 2, by_feature, constant(np.array([_OUTLIERS])))
            ones, zeros = np.ones(width, np.float32), np.zeros(_OUTLIERS, np.float32)
            outliers = which, op("Gather", x, which, axis=-1)
            x = op("Mul", x, op("ScatterElements", constant(ones), which, constant(zeros)))
        largest = op("ReduceMax", op("Abs", x), constant(np.array([-1])))
        sizes = op("Max", largest, constant(np.array(1e-8, np.float32)))
        values, scale, zero = self._ops("DynamicQuantizeLinear", 3, op("Div", x, sizes))
        return _Input(values, scale, zero, sizes, outliers)

    def _constant(self, value: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(value, name := next(self._names)))
        return name

    def _op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self._ops(kind, 1, *inputs, **attributes)[0]

    def _ops(self, kind: str, outputs: int, *inputs: str, **attributes: Any) -> list[str]:
        names = [next(self._names) for _ in range(outputs)]
        self.nodes.append(helper.make_node(kind, inputs, names, **attributes))
        return names
