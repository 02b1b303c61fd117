"""Training an Mlp to give class probabilities, on an endless stream of fresh samples."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import block_diag

from twaa_uwb_localization.learning.mlp import Array, Mlp

PEAK_RATE, WARM_UP_STEPS = 0.012, 100
CLASSES_PER_KNOT = 5
MOMENTUM, AVERAGING, STEPS_PER_BASIS = 0.95, 0.99, 40


def fit_classifier(
    batches: Iterator[tuple[Array, Array]],
    hidden: Sequence[int],
    classes: int,
    steps: int,
    seed: int,
    progress: Callable[[], object] = lambda: None,
) -> Mlp:
    """Minimise the cross-entropy. The result gives `classes` logits for each head, side by side.

    A batch is inputs (n, features) and labels (n, heads). The classes are in order, and a label between
    two is shared between them. A label outside the classes is ignored.
    """
    x, labels = next(batches)
    centre, scale = x.mean(axis=0), np.maximum(x.std(axis=0), 0.1)
    splines = block_diag(*[_splines(classes)] * labels.shape[1])
    start = Mlp.random([x.shape[1], *hidden, len(splines)], np.random.default_rng(seed))
    layers = [_Layer(weight, bias) for weight, bias in zip(start.weights, start.biases, strict=True)]
    mlp = Mlp(tuple(layer.values[:-1] for layer in layers), tuple(layer.values[-1] for layer in layers))

    for step, (x, labels) in enumerate(islice(batches, steps)):
        outputs = mlp.activations((x - centre) / scale)
        slopes = mlp.sensitivities(outputs, _loss_slope(outputs[-1] @ splines, labels) @ splines.T)
        # The rate ends at zero: noise left in the weights would be a bias repeated in every frame.
        rate = PEAK_RATE * min((step + 1) / WARM_UP_STEPS, (1 - step / steps) ** 2)
        for layer, inputs, slope in zip(layers, outputs, slopes, strict=False):
            layer.descend(np.vstack([inputs.T @ slope, slope.sum(axis=0)]), rate)
        progress()
    weights, biases = ((*part[:-1], part[-1] @ splines) for part in (mlp.weights, mlp.biases))
    return Mlp(weights, biases).taking(centre, scale)


def _splines(classes: int) -> Array:
    """Cubic B-splines over the classes, which the logits are made of.

    Free logits would ripple from class to class, and a product over many frames would stick to the crests.
    """
    knots = np.arange(-3, (classes - 1) // CLASSES_PER_KNOT + 5.0) * CLASSES_PER_KNOT
    return BSpline.design_matrix(np.arange(classes), knots, 3).toarray().T.astype(np.float32)


def _loss_slope(logits: Array, labels: Array) -> Array:
    """Probabilities less their targets. Overwrites the logits."""
    labels = labels.ravel()
    slope = logits.reshape(len(labels), -1)
    slope -= slope.max(axis=1, keepdims=True)
    np.exp(np.maximum(slope, -30, out=slope), out=slope)  # denormal numbers are slow
    inside = (labels >= 0) & (labels < slope.shape[1] - 1)
    slope *= (inside / slope.sum(axis=1))[:, None]
    rows = np.flatnonzero(inside)
    share, lower = np.modf(labels[rows])
    slope[rows, lower.astype(int)] -= 1 - share
    slope[rows, lower.astype(int) + 1] -= share
    return slope.reshape(logits.shape)


class _Layer:
    """Weights with the bias as a last row, moved by Adam in the eigenvectors of their gradients.

    This is the SOAP optimiser. It reaches in minutes a sharpness for which plain Adam needs far longer.
    """

    def __init__(self, weight: Array, bias: Array) -> None:
        self.values = np.vstack([weight, bias]).astype(np.float32)
        self._mean, self._square = np.zeros_like(self.values), np.zeros_like(self.values)
        self._spreads = [np.zeros((size, size), np.float32) for size in self.values.shape]
        self._bases = [np.eye(size, dtype=np.float32) for size in self.values.shape]
        self._step = 0

    def descend(self, gradient: Array, rate: float) -> None:
        for spread, side in zip(self._spreads, (gradient, gradient.T), strict=True):
            spread += (1 - AVERAGING) * (side @ side.T - spread)
        if self._step % STEPS_PER_BASIS == 0 and self._step:
            self._bases = [np.linalg.eigh(spread)[1] for spread in self._spreads]
        self._step += 1
        left, right = self._bases
        self._mean += (1 - MOMENTUM) * (gradient - self._mean)
        self._square += (1 - AVERAGING) * ((left.T @ gradient @ right) ** 2 - self._square)
        size = np.sqrt(self._square / (1 - AVERAGING**self._step)) + 1e-6
        self.values -= rate * (left @ np.clip(left.T @ self._mean @ right / size, -1, 1) @ right.T)
