"""Each anchor's bias and spread by place, from ranges with a reference pose.

Coarse to fine: each level smooths what the last one left, and shrinks to nothing where the data are few.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from twaa_uwb_localization.correction.building import ANGLES, BIAS, COVERAGE, SPREAD, Cells, cell_of
from twaa_uwb_localization.correction.offsets import robust_sigma
from twaa_uwb_localization.records import Bools, Floats, Ints

LEVELS = ((20.0, 5.0), (6.0, 2.5), (2.5, 1.2))  # the kernels' sigmas: degrees, and metres outward
SHRINKS = (1.0, 4.0, 16.0)  # samples' worth of belief in no bias; the held-out error chooses
SPREAD_SHRINK = 4.0
FOLDS = 4
LEAST_SPREAD = 0.03  # m
USUAL_SIZE = 0.8  # the mean size of a normal variable, in sigmas


class Places:
    """Samples on the layers' cells. Those of one `stretch` of the path are held out together."""

    def __init__(self, place: Floats, layer: Ints, stretch: Ints, ring: float, rings: int) -> None:
        angle, self._out = np.array(cell_of(place[:, 0], place[:, 1], ring, rings), int)
        self._cell, self._shape = angle * rings + self._out, (ANGLES, rings)
        self._members = [np.flatnonzero(layer == index) for index in range(1, layer.max() + 1)]
        self._fold = stretch % FOLDS
        self._kernels = [
            (_kernel(ANGLES, degrees * ANGLES / 360, "wrap"), _kernel(rings, metres / ring, "constant"))
            for degrees, metres in LEVELS
        ]

    def fit(self, error: Floats) -> tuple[Cells, Floats]:
        """The cells of all layers but the first, and each sample's bias while it was held out."""
        usual = np.maximum(self._by_ring(np.abs(error)), LEAST_SPREAD)[self._out]
        trials = {shrink: self._held_out(error, usual, shrink) for shrink in SHRINKS}
        trials[np.inf] = np.zeros(len(error))
        shrink = min(trials, key=lambda each: np.hypot((error - trials[each]) / usual, 0.3).mean())
        cells = np.zeros((len(self._members), *self._shape, 3), np.float32)
        for layer, own in zip(cells, self._members, strict=True):
            layer[..., BIAS] = self._bias(own, error, usual, shrink)
            count = self._sums(own, np.ones(len(own)), 1)
            layer[..., COVERAGE] = count / (count + 1)
        return cells, trials[shrink]

    def add_spreads(self, cells: Cells, error: Floats, left: Floats) -> Floats:
        """From the held-out errors that are `left`. Returns the spread by ring, for places with no data."""
        unknown, known = (np.maximum(self._by_ring(np.abs(each)), LEAST_SPREAD) for each in (error, left))
        for layer, own in zip(cells, self._members, strict=True):
            size = unknown + (known - unknown) * layer[..., COVERAGE]
            for level in range(2):
                there = size.ravel()[self._cell[own]]
                ratio = np.minimum(np.abs(left[own]) / there, 4.0)
                count = self._sums(own, np.ones(len(own)), level)
                size = size * (self._sums(own, ratio, level) + SPREAD_SHRINK) / (count + SPREAD_SHRINK)
            layer[..., SPREAD] = size / USUAL_SIZE
        return unknown / USUAL_SIZE

    def _held_out(self, error: Floats, usual: Floats, shrink: float) -> Floats:
        bias = np.zeros(len(error))
        for own in self._members:
            for fold in np.unique(self._fold[own]):
                out: Bools = self._fold[own] == fold
                bias[own[out]] = self._bias(own[~out], error, usual, shrink).ravel()[self._cell[own[out]]]
        return bias

    def _bias(self, own: Ints, error: Floats, usual: Floats, shrink: float) -> Cells:
        bias = np.zeros(self._shape, np.float32)
        for level in (0, 1, 1, 2, 2):
            left = error[own] - bias.ravel()[self._cell[own]]
            weight = 1 / np.hypot(1.0, left / usual[own])  # towards the median, which reflections do not move
            bias += self._sums(own, weight * left, level) / (self._sums(own, weight, level) + shrink)
        return bias

    def _sums(self, own: Ints, values: Floats, level: int) -> Floats:
        around, outward = self._kernels[level]
        grid = np.bincount(self._cell[own], values, np.prod(self._shape)).reshape(self._shape)
        return around @ grid.astype(np.float32) @ outward

    def _by_ring(self, sizes: Floats) -> Floats:
        """Their mean over all anchors. The furthest that has data holds beyond them."""
        sizes = np.minimum(sizes, 10 * robust_sigma(sizes))
        outward = self._kernels[1][1]
        count, total = (np.bincount(self._out, each, len(outward)) @ outward for each in (None, sizes))
        seen = np.flatnonzero(count >= min(10.0, count.max()))
        return np.interp(np.arange(len(count)), seen, total[seen] / count[seen])


def _kernel(size: int, sigma: float, mode: str) -> Floats:
    """A matrix of Gaussians whose peaks are 1, so that its sums count the samples nearby."""
    matrix = gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, mode=mode)
    return matrix / matrix.max()
