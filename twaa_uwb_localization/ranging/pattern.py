"""The default range model: a Gaussian process on radial basis functions, which knows where it has no data.

Beside the bias it learns the error's variance, since the directions in which a body blocks its tag are
noisy as well as long. It has a second set of weights for when the orientation is unknown.
"""

import numpy as np

from twaa_uwb_localization.learning.evidence import Regression
from twaa_uwb_localization.learning.graph import Graph
from twaa_uwb_localization.ranging.basis import TERMS, Basis
from twaa_uwb_localization.ranging.features import AZIMUTH_DOUBT, COLUMNS
from twaa_uwb_localization.ranging.offsets import LEAST_SIGMA, robust_sigma
from twaa_uwb_localization.ranging.samples import Samples
from twaa_uwb_localization.records import Bools, Floats, Ints

TAILS = 4.0  # degrees of freedom of the errors' Student distribution
DEPENDENCE = 2.0  # neighbouring samples share their errors, so each counts for less
ORIENTATION_LENGTH = 0.5  # rad: a doubt of this size gives way to the weights without orientation
LEAST_NOISE = 0.01**2


class Pattern:
    """The basis, the terms' scales and the samples' weights, all set once from every sample."""

    def __init__(self, samples: Samples, residual: Floats, anchors: int, tags: int) -> None:
        self._basis = Basis(samples, anchors, tags)
        self._design = self._basis(samples.features, samples.anchor, samples.tag)
        term = self._basis.term
        self._typical = max(robust_sigma(residual) ** 2, LEAST_NOISE)
        self._prior, self._noise_prior = np.full(len(term), 0.02**2), np.full(len(term), 0.1)
        self._log_noise = np.zeros(len(samples))
        left = residual
        for _ in range(4):
            variance = np.maximum(self._typical * np.exp(self._log_noise), LEAST_NOISE)
            self._noise = DEPENDENCE * (TAILS * variance + left**2) / (TAILS + 1)
            regression = Regression(self._design, residual, self._noise)
            self._prior = regression.refine(self._prior, term, 3)
            left = residual - self._design @ regression.weights(self._prior)
            left /= np.maximum(1 - regression.leverage(self._prior), 0.1)
            self._fit_noise(left, variance)

    def _fit_noise(self, left: Floats, variance: Floats) -> None:
        """A scoring step for the log variance of Student errors."""
        score = left**2 / variance
        information = TAILS / (2 * (TAILS + 3))
        target = self._log_noise + ((TAILS + 1) * score / (TAILS + score) - 1) / (2 * information)
        regression = Regression(self._design, target, np.full(len(left), DEPENDENCE / information))
        self._noise_prior = regression.refine(self._noise_prior, self._basis.term, 2)
        self._noise_weights = regression.weights(self._noise_prior)
        self._log_noise = self._design @ self._noise_weights

    def term_sizes(self) -> dict[str, float]:
        """The standard deviation of each cause of error, in metres."""
        sizes: dict[str, float] = {}
        for term, variance in zip(TERMS, self._term_variances(), strict=True):
            sizes[term.name] = float(np.hypot(sizes.get(term.name, 0.0), np.sqrt(variance)))
        return sizes

    def _term_variances(self) -> Floats:
        return np.bincount(self._basis.term, self._prior * np.mean(self._design**2, axis=0), len(TERMS))

    def add_to(self, graph: Graph, train: Bools, residual: Floats, anchors: Ints, tags: Ints) -> str:
        """Fit the weights to the `train` samples, and return the graph's value of (bias, variance)."""
        regression = Regression(self._design[train], residual[train], self._noise[train])
        oriented = np.array([term.oriented for term in TERMS])[self._basis.term]
        seeing, blind = regression.weights(self._prior), regression.weights(self._prior * ~oriented)
        chosen = np.flatnonzero((self._prior > 0) | (self._noise_prior > 0) | (self._basis.term == 0))
        hidden = self._basis.add_to(graph, chosen, anchors, tags)

        weights = np.column_stack([seeing - blind, blind, self._noise_weights, self._coverage(train)])
        sums = graph.op("MatMul", hidden, weights[chosen])
        gain, bias, log_noise = (graph.op("Gather", sums, [index], axis=1) for index in range(3))
        covered = graph.op("Clip", graph.op("Gather", sums, np.arange(3, weights.shape[1]), axis=1), 0.0, 1.0)
        fading = -np.eye(COLUMNS)[:, [AZIMUTH_DOUBT]] / (2 * ORIENTATION_LENGTH**2)
        trust = graph.op("Exp", graph.op("MatMul", "features", fading))
        bias = graph.op("Add", bias, graph.op("Mul", trust, gain))

        # Where a term has no data, the whole of its variance remains.
        sizes = self._term_variances()[:, None]
        unseen = graph.op("Gemm", covered, -sizes, sizes.sum(axis=0) + LEAST_SIGMA**2)
        noise = graph.op("Mul", graph.op("Exp", graph.op("Clip", log_noise, -6.0, 4.0)), self._typical)
        return graph.op("Concat", bias, graph.op("Add", noise, unseen), axis=1)

    def _coverage(self, train: Bools) -> Floats:
        """Weights that sum, for each term, to about 1 where the samples pin it down and to 0 far from them."""
        information = (self._design[train] ** 2).T @ (1 / self._noise[train])
        settled = information * self._prior / (1 + information * self._prior)
        membership = np.eye(len(TERMS))[self._basis.term] * settled[:, None]
        sums = self._design[train] @ membership
        usual = np.array(
            [np.quantile(values[values > 0.01], 0.25) if values.max() > 0.01 else 1.0 for values in sums.T]
        )
        return membership / np.maximum(usual, 0.5)
