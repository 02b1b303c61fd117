"""Small multilayer perceptrons, trained by Levenberg-Marquardt as in both papers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from twaa_uwb_localization.records import Floats

Array = NDArray[np.floating[Any]]

DAMPING_START, DAMPING_FACTOR, DAMPING_LIMITS = 1e-3, 10.0, (1e-9, 1e10)
JACOBIAN_ROWS = 2048  # built at a time, so that memory does not grow with the data


@dataclass(frozen=True)
class Mlp:
    """Hidden layers of tanh and a linear output: (n, inputs) -> (n, outputs)."""

    weights: tuple[Array, ...]  # each (inputs, outputs)
    biases: tuple[Array, ...]

    @classmethod
    def random(cls, sizes: Sequence[int], rng: np.random.Generator) -> "Mlp":
        weights = tuple(rng.normal(0, a**-0.5, (a, b)) for a, b in pairwise(sizes))
        return cls(weights, tuple(rng.normal(0, 0.3, size) for size in sizes[1:]))

    def __call__(self, x: Array) -> Array:
        return self.activations(x)[-1]

    def activations(self, x: Array) -> list[Array]:
        """The input, then each layer's output."""
        layers = [x]
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            layers.append(np.tanh(layers[-1] @ weight + bias))
        return [*layers, layers[-1] @ self.weights[-1] + self.biases[-1]]

    def sensitivities(self, layers: list[Array], output: Array) -> list[Array]:
        """Back-propagate a derivative by the output to each layer's weighted sum."""
        found = [output]
        for weight, layer in zip(self.weights[:0:-1], layers[-2:0:-1], strict=True):
            found.append((found[-1] @ weight.T) * (1 - layer * layer))
        return found[::-1]

    def taking(self, centre: Array, scale: Array) -> "Mlp":
        """The network that takes x where this one takes (x - centre) / scale."""
        weight = self.weights[0] / scale[:, None]
        return Mlp((weight, *self.weights[1:]), (self.biases[0] - centre @ weight, *self.biases[1:]))

    def giving(self, centre: float, scale: float) -> "Mlp":
        """The network that gives centre + scale * y where this one gives y."""
        weight, bias = self.weights[-1] * scale, self.biases[-1] * scale + centre
        return Mlp((*self.weights[:-1], weight), (*self.biases[:-1], bias))


def fit_mlp(
    x: Floats,
    y: Floats,
    hidden: Sequence[int],
    seed: int = 0,
    *,
    validation: tuple[Floats, Floats] | None = None,
    iterations: int = 200,
    patience: int = 20,
    progress: Callable[[], object] = lambda: None,
) -> Mlp:
    """Fit one output to `y` (n,) by least squares. The result takes and gives unscaled values.

    With `validation` (x, y), training ends after `patience` iterations that bring no new low on it,
    and the best network is returned. `progress` is called once per iteration.
    """
    centre, scale = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1.0)
    y_centre, y_scale = float(y.mean()), float(y.std()) or 1.0
    inputs, targets = (x - centre) / scale, (y.ravel() - y_centre) / y_scale
    mlp = Mlp.random([x.shape[1], *hidden, 1], np.random.default_rng(seed))

    def unscaled(network: Mlp) -> Mlp:
        return network.taking(centre, scale).giving(y_centre, y_scale)

    best, lowest, failures, damping = mlp, np.inf, 0, DAMPING_START
    for _ in range(iterations):
        mlp, damping = _iterate(mlp, inputs, targets, damping)
        progress()
        error = _error(unscaled(mlp), *validation) if validation else -np.inf
        best, lowest, failures = (mlp, error, 0) if error <= lowest else (best, lowest, failures + 1)
        if failures >= patience or damping > DAMPING_LIMITS[1]:
            break
    return unscaled(best)


def _error(mlp: Mlp, x: Array, y: Array) -> float:
    return float(np.mean((mlp(x)[:, 0] - y.ravel()) ** 2))


def _iterate(mlp: Mlp, x: Array, y: Array, damping: float) -> tuple[Mlp, float]:
    """Raise the damping until a step lowers the error."""
    hessian, gradient = _normal_equations(mlp, x, y)
    error = _error(mlp, x, y)
    while damping <= DAMPING_LIMITS[1]:
        try:
            trial = _moved(mlp, cho_solve(cho_factor(hessian + damping * np.eye(len(hessian))), gradient))
        except LinAlgError:
            trial = mlp
        if _error(trial, x, y) < error:
            return trial, max(damping / DAMPING_FACTOR, DAMPING_LIMITS[0])
        damping *= DAMPING_FACTOR
    return mlp, damping


def _normal_equations(mlp: Mlp, x: Array, y: Array) -> tuple[Array, Array]:
    size = sum(weight.size + weight.shape[1] for weight in mlp.weights)
    hessian, gradient = np.zeros((size, size)), np.zeros(size)
    for start in range(0, len(x), JACOBIAN_ROWS):
        rows = slice(start, start + JACOBIAN_ROWS)
        layers = mlp.activations(x[rows])
        columns = []
        for layer, slope in zip(layers, mlp.sensitivities(layers, np.ones_like(layers[-1])), strict=False):
            columns += [(layer[:, :, None] * slope[:, None, :]).reshape(len(layer), -1), slope]
        jacobian = np.hstack(columns)
        hessian += jacobian.T @ jacobian
        gradient += (y[rows] - layers[-1][:, 0]) @ jacobian
    return hessian, gradient


def _moved(mlp: Mlp, step: Array) -> Mlp:
    parts = [part for layer in zip(mlp.weights, mlp.biases, strict=True) for part in layer]
    steps = np.split(step, np.cumsum([part.size for part in parts])[:-1])
    moved = [part + change.reshape(part.shape) for part, change in zip(parts, steps, strict=True)]
    return Mlp(tuple(moved[0::2]), tuple(moved[1::2]))
