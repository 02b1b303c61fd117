"""The frame of a layout. Ranges show neither a shift nor a turn of the whole, nor its mirror image.

Points in the plane are complex numbers here.
"""

from dataclasses import dataclass, replace

import numpy as np

from twaa_uwb_localization.records import Bools, Complexes, Floats
from twaa_uwb_localization.survey.givens import Givens


@dataclass(frozen=True)
class Placement:
    """A mirroring, a turn and a shift, in that order."""

    mirrored: bool = False
    turn: complex = 1
    shift: complex = 0

    def __call__(self, points: Complexes) -> Complexes:
        return self.turn * (points.conj() if self.mirrored else points) + self.shift

    def spatial(self, points: Floats) -> Floats:
        """The same for rows of x, y and z."""
        moved = self(planar(points))
        return np.column_stack([moved.real, moved.imag, points[:, 2]])


def planar(points: Floats) -> Complexes:
    return points[:, 0] + 1j * points[:, 1]


def aligned(points: Complexes, targets: Complexes, weight: Floats, mirrored: bool) -> Placement:
    """By least squares."""
    points = Placement(mirrored)(points)
    middle, target = np.average(points, weights=weight), np.average(targets, weights=weight)
    turn = np.exp(1j * np.angle(np.vdot(points - middle, weight * (targets - target))))
    return Placement(mirrored, turn, target - turn * middle)


def matched(points: Complexes, targets: Complexes, sigma: Floats, mirrored: bool | None = None) -> Placement:
    """The placement that suits most of the points, however wrong the rest are."""
    if mirrored is None:
        both = [matched(points, targets, sigma, choice) for choice in (False, True)]
        return min(both, key=lambda placement: mismatch(placement(points) - targets, sigma))
    image, (first, second) = Placement(mirrored)(points), np.triu_indices(len(points))
    turns = np.exp(1j * np.angle((targets[second] - targets[first]) * (image[second] - image[first]).conj()))
    shifts = (targets[first] + targets[second] - turns * (image[first] + image[second])) / 2
    best = mismatch(turns[:, None] * image + shifts[:, None] - targets, sigma).argmin()
    placement = Placement(mirrored, turns[best], shifts[best])
    for _ in range(5):
        weight = 1 / (sigma**2 + np.abs(placement(points) - targets) ** 2 / 4)
        placement = aligned(points, targets, weight, mirrored)
    return placement


def mismatch(miss: Complexes, sigma: Floats) -> np.ndarray:
    """A Cauchy cost, summed over the last axis."""
    return 4 * np.log1p(np.abs(miss / sigma) ** 2 / 4).sum(axis=-1)


def choose_frame(
    layout: Complexes, placed: Bools, givens: Givens, agrees: Bools, mirrored: bool | None, flip: bool
) -> tuple[Placement, str]:
    """The frame of the rough positions, or else one on two anchors; and its description."""
    rough, names = planar(givens.position), givens.names
    held = np.flatnonzero(agrees if agrees.any() else placed & np.isfinite(rough))
    if len(held) > 1 and np.ptp(np.abs(rough[held] - rough[held[0]])) > 0:
        weight = 1 / (givens.sigma[held, :2] ** 2).sum(axis=1)
        if mirrored is None:
            mirrored = _is_right_of(layout[placed], *layout[held[:2]]) != flip
        return aligned(
            layout[held], rough[held], weight, mirrored
        ), "The frame is that of the rough positions."
    origin = held[0] if len(held) else placed.argmax()
    reach = np.abs(layout - layout[origin]) * placed
    ahead = (reach > reach.max() / 3).argmax()  # a near anchor would give a poor direction
    if mirrored is None:
        mirrored = _is_right_of(layout[placed], layout[origin], layout[ahead]) != flip
    start = rough[origin] if len(held) else 0j
    placement = aligned(layout[[origin, ahead]], np.array([0, 1 + 0j]), np.ones(2), mirrored)
    placement = replace(placement, shift=placement.shift + start - placement(layout)[origin])
    where = f"x = {start.real:g}, y = {start.imag:g}"
    return (
        placement,
        f"The frame has {names[origin]} at {where}, and x runs from there toward {names[ahead]}.",
    )


def _is_right_of(points: Complexes, start: complex, end: complex) -> bool:
    return bool(((points.mean() - start) * np.conj(end - start)).imag < 0)
