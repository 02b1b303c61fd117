"""An Mlp as an ONNX network, run on a stream of samples at the least cost.

onnxruntime is the faster for a batch. For a single sample its call costs more than the arithmetic,
so a compiled loop then runs the same weights.
"""

import math
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.learning.graph import Graph, Network
from twaa_uwb_localization.learning.mlp import Mlp

Singles = NDArray[np.float32]
Sizes = NDArray[np.int64]
LANES = 32  # layers are padded with zeros to whole vectors
ONE, REACH = np.float32(1), np.float32(24)  # a plain number would make the sums double
SERIES = np.array([1 / math.factorial(k) for k in range(8, -1, -1)], np.float32)


def mlp_network(mlp: Mlp, kind: str, metadata: dict[str, Any], heads: int = 0) -> Network:
    """From `x` to `y`. With `heads`, the outputs are that many sets of probabilities, side by side."""
    graph = Graph()
    y = graph.mlp(graph.input("x", len(mlp.weights[0])), mlp)
    if heads:
        y = graph.op(
            "Flatten", graph.op("Softmax", graph.op("Reshape", y, [0, heads, len(mlp.biases[-1]) // heads]))
        )
    return graph.build({"y": y}, kind, {**metadata, "heads": heads})


class Runner:
    """Runs a network made by `mlp_network`. A single sample's result is overwritten by the next."""

    def __init__(self, network: Network) -> None:
        self._network, self._heads = network, network.metadata.get("heads", 0)
        self._inputs = network.session.get_inputs()[0].shape[1]
        self._x = np.zeros((1, self._inputs), np.float32)
        self._y = network.run(x=self._x)[0]
        self.outputs = self._y.shape[1]

    @cached_property
    def _layers(self) -> tuple[Singles, Sizes, Singles]:
        weights, sizes = _packed(self._network)
        return weights, sizes, np.zeros((2, sizes.max()), np.float32)

    def blank(self, rows: int) -> Singles:
        """An array for the caller to fill with inputs."""
        return self._x if rows == 1 else np.empty((rows, self._inputs), np.float32)

    def run(self, x: Singles) -> Singles:
        if len(x) != 1:
            return self._network.run(x=x)[0]
        weights, sizes, scratch = self._layers
        _forward(weights, sizes, scratch, self._heads, x, self._y)
        return self._y


@lru_cache(maxsize=16)
def _packed(network: Network) -> tuple[Singles, Sizes]:
    """Each layer's bias and weights in one array, and its rows and columns there."""
    import onnx  # slow to import, and batches do not need it

    graph = onnx.load_from_string(network.onnx).graph
    constants = {constant.name: onnx.numpy_helper.to_array(constant) for constant in graph.initializer}
    layers = [
        np.vstack([constants[name] for name in node.input[:0:-1]])
        for node in graph.node
        if node.op_type == "Gemm"
    ]
    layers = [np.pad(layer, ((0, (1 - len(layer)) % 4), (0, -layer.shape[1] % LANES))) for layer in layers]
    return np.concatenate([layer.ravel() for layer in layers]), np.array([layer.shape for layer in layers])


@compiled
def _forward(weights: Singles, sizes: Sizes, scratch: Singles, heads: int, x: Singles, y: Singles) -> None:
    values, sums, start = scratch[0], scratch[1], 0
    for k in range(x.shape[1]):
        values[k] = x[0, k]
    for index in range(len(sizes)):
        rows, columns = sizes[index, 0], sizes[index, 1]
        layer = weights[start : start + rows * columns].reshape(rows, columns)
        start += rows * columns
        for k in range(columns):
            sums[k] = layer[0, k]
        for i in range(0, rows - 1, 4):  # four at a time, to touch the sums less often
            a, b, c, d = values[i], values[i + 1], values[i + 2], values[i + 3]
            for k in range(columns):
                sums[k] += (a * layer[i + 1, k] + b * layer[i + 2, k]) + (
                    c * layer[i + 3, k] + d * layer[i + 4, k]
                )
        if index < len(sizes) - 1:
            for k in range(columns):
                grown = _exp(sums[k] + sums[k])
                values[k] = (grown - ONE) / (grown + ONE)  # tanh
    for k in range(y.shape[1]):
        y[0, k] = sums[k]
    for head in range(heads):
        _softmax(y[0, head * y.shape[1] // heads : (head + 1) * y.shape[1] // heads])


@compiled
def _softmax(values: Singles) -> None:
    highest, total = values[0], np.float32(0)
    for value in values:
        highest = max(highest, value)
    for k in range(len(values)):
        values[k] = _exp(values[k] - highest)
    for value in values:
        total += value
    for k in range(len(values)):
        values[k] /= total


@compiled
def _exp(x: np.float32) -> np.float32:
    """Good to five digits within +-24, and level beyond. Unlike the library's, it vectorises."""
    small = (-REACH if x < -REACH else REACH if x > REACH else x) * np.float32(1 / 32)
    power = SERIES[0]
    for term in range(1, len(SERIES)):
        power = power * small + SERIES[term]
    for _ in range(5):
        power *= power
    return power
