"""Root-MUSIC for one source: the classical baseline, which takes the array for rigid and exact."""

from functools import cache

import numpy as np

from twaa_uwb_localization.records import Complexes, Floats


def root_music(matrices: Complexes, spacing: float) -> Floats:
    """The angle of each of (n, M, M) matrices."""
    count, elements = matrices.shape[:2]
    signal = np.linalg.eigh(matrices)[1][:, :, -1]
    projector = np.eye(elements) - signal[:, :, None] * signal[:, None, :].conj()
    polynomial = projector.reshape(count, -1) @ _diagonal_sums(elements)

    degree = 2 * elements - 2
    companion = np.zeros((count, degree, degree), complex)
    companion[:, 1:, :-1] = np.eye(degree - 1)
    companion[:, 0] = -polynomial[:, 1:] / (polynomial[:, :1] + 1e-30)  # zero where an end element is dead
    roots = np.linalg.eigvals(companion)
    # Roots come in pairs mirrored in the unit circle, and both of a pair have the same phase.
    nearest = roots[np.arange(count), np.abs(np.abs(roots) - 1).argmin(axis=1)]
    return np.arcsin(np.clip(np.angle(nearest) / (2 * np.pi * spacing), -1, 1))


@cache
def _diagonal_sums(elements: int) -> Complexes:
    """Turns a flattened matrix into the sums of its diagonals, the top right one first."""
    offsets = range(elements - 1, -elements, -1)
    return np.column_stack([np.eye(elements, k=offset, dtype=complex).ravel() for offset in offsets])
