"""Bayesian linear regression with one prior variance per group of weights, set by marginal likelihood."""

import numpy as np
from scipy.linalg import cho_solve
from scipy.linalg.lapack import dtrtri

from twaa_uwb_localization.records import Floats, Ints


class Regression:
    """Targets with known noise variances, as a linear function of the design's columns."""

    def __init__(self, design: Floats, target: Floats, noise: Floats) -> None:
        self._scaled = design / np.sqrt(noise)[:, None]
        self._gram = self._scaled.T @ self._scaled
        self._moment = design.T @ (target / noise)

    def weights(self, prior: Floats) -> Floats:
        """The posterior mean. A weight whose prior variance is zero stays zero."""
        active, factor = self._factor(prior)
        weights = np.zeros(len(prior))
        if len(active):
            weights[active] = cho_solve((factor, True), self._moment[active], check_finite=False)
        return weights

    def refine(self, prior: Floats, group: Ints, most: Floats, steps: int) -> Floats:
        """MacKay's fixed point: a group's variance is its weights' squares over the number settled."""
        for _ in range(steps):
            active, root = self._inverse_root(prior)
            weights = root.T @ (root @ self._moment[active])
            settled = 1 - np.einsum("ij,ij->j", root, root) / prior[active]
            squares, count = (
                np.bincount(group[active], values, group.max() + 1) for values in (weights**2, settled)
            )
            prior = np.where(count > 0.2, squares / np.maximum(count, 0.2), 0.0)[group] * (prior > 0)
            prior = np.minimum(prior, most)
        return prior

    def leverage(self, prior: Floats) -> Floats:
        """Dividing a residual by one minus this gives its leave-one-out value."""
        active, root = self._inverse_root(prior)
        return np.square(self._scaled[:, active] @ root.T).sum(axis=1)

    def _factor(self, prior: Floats) -> tuple[Ints, Floats]:
        active = np.flatnonzero(prior > 1e-12)
        precision = self._gram[np.ix_(active, active)] + np.diag(1 / prior[active])
        return active, np.linalg.cholesky(precision).astype(float, copy=False)

    def _inverse_root(self, prior: Floats) -> tuple[Ints, Floats]:
        active, factor = self._factor(prior)
        return active, dtrtri(factor, lower=True)[0] if len(active) else factor
