"""Snapshots of bodies' measurements, and their robust fit under many explanations at once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twaa_uwb_localization.records import Floats, Ints

WIDTH = 12  # the most anchors in a snapshot

READING = np.dtype(
    [
        ("time", "f8"),
        ("anchor", "i8"),  # -1 for none
        ("reference", "i8"),  # -1 for a range
        ("value", "f8"),  # corrected, and less the delay
        ("delay", "f8"),  # that the solver expected of the walls
        ("arm", "f8", 3),  # in the site's frame
    ]
)
# The position and the velocity are the solver's, or NaN.
SNAPSHOT = np.dtype(
    [("time", "f8"), ("position", "f8", 3), ("velocity", "f8", 3), ("readings", READING, WIDTH)]
)

Snapshots = NDArray[Any]
Readings = NDArray[Any]

# The unknowns that all snapshots share.
COMMON_OFFSET, SCALE, MOVE, OWN_OFFSET, SHARED = 0, 1, slice(2, 5), 5, 6
NOBODY, DRIFT = -2, -3  # as suspects. With DRIFT the own offset is how far all ranges drift meanwhile.
HELD = 1e-6  # the sigma of one that must stay at zero


class Trials(NamedTuple):
    """The first axis of each is the explanation."""

    values: Floats  # by snapshot and reading
    places: Floats  # of the anchors
    suspect: Ints  # the anchor whose move and own offset are fitted
    sigmas: Floats  # of the shared unknowns' priors
    heights: Floats  # the lowest and the highest, of all snapshots or of each
    start: Floats  # each snapshot's position


class Fits(NamedTuple):
    loss: Floats  # Cauchy, by explanation and snapshot: the mean of its readings
    shared: Floats
    position: Floats
    residual: Floats


def readings_of(snapshots: Snapshots) -> Readings:
    """A copy, by snapshot and reading, without the columns that all leave empty."""
    readings = snapshots["readings"]
    return readings[:, (readings["anchor"] >= 0).any(axis=0)]


def heard_in(readings: Readings) -> Ints:
    used = readings[readings["anchor"] >= 0]
    return np.union1d(used["anchor"], used["reference"][used["reference"] >= 0])


def predicted(readings: Readings, places: Floats, position: Floats) -> Floats:
    """By geometry alone. Axes of `position` before the snapshot's are kept."""
    tag = position[..., None, :] + readings["arm"]
    near, far = (np.linalg.norm(tag - places[readings[end]], axis=-1) for end in ("anchor", "reference"))
    return near - far * (readings["reference"] >= 0)


def cauchy(residual: Floats, readings: Readings, scale: float) -> Floats:
    """The mean loss of each snapshot's readings."""
    used = readings["anchor"] >= 0
    return np.log1p((used * residual / scale) ** 2).sum(axis=-1) / used.sum(axis=-1)


def fit(readings: Readings, trials: Trials, scales: tuple[float, ...]) -> Fits:
    """Gauss-Newton, with the positions eliminated by their Schur complement. Each step has its loss's scale.

    The axes are explanation, snapshot, reading and coordinate.
    """
    used, two_way = readings["anchor"] >= 0, readings["reference"] < 0
    ends = [(1.0 * used, readings["anchor"])]
    if (used & ~two_way).any():
        ends.append((-1.0 * (used & ~two_way), readings["reference"]))
    paths = [
        (sign, trials.places[:, end] - readings["arm"], end == trials.suspect[:, None, None])
        for sign, end in ends
    ]
    time = readings["time"][:, :1]
    drift = (trials.suspect == DRIFT)[:, None, None] * two_way * (time - time.mean()) / (np.ptp(time) + 1)
    information, (lows, highs) = trials.sigmas**-2.0, np.atleast_3d(trials.heights).swapaxes(0, 1)
    position, shared = trials.start.copy(), np.zeros(information.shape)
    for scale in scales:
        jacobian = np.zeros((len(shared), *used.shape, 10))  # by position, by what is shared; the residual
        jacobian[..., 3], jacobian[..., 8] = two_way, drift
        for sign, anchor, suspect in paths:
            away = position[:, :, None] - anchor - suspect[..., None] * shared[:, None, None, MOVE]
            distance = np.sqrt(np.einsum("...i,...i", away, away)) + 1e-6
            away *= (sign / distance)[..., None]
            jacobian[..., :3] += away
            jacobian[..., 4] += sign * distance
            jacobian[..., 5:8] -= suspect[..., None] * away
            jacobian[..., 8] += sign * suspect
        linear = [COMMON_OFFSET, SCALE, OWN_OFFSET]
        errors = np.einsum("hkri,hi->hkr", jacobian[..., 3:9][..., linear], shared[:, linear])
        jacobian[..., 9] = residual = used * (trials.values - jacobian[..., 4] - errors)
        weight = used / (1 + (residual / scale) ** 2) / scale**2
        normal = (jacobian * weight[..., None]).swapaxes(2, 3) @ jacobian
        pull, height = normal[..., 2, 9], position[..., 2]
        normal[..., 2, 2] += 1e12 * (((height <= lows) & (pull <= 0)) | ((height >= highs) & (pull >= 0)))
        follow = np.linalg.solve(normal[..., :3, :3] + np.eye(3) * 0.02 / scale**2, normal[..., :3, 3:])
        reduced = (normal[..., 3:9, 3:] - normal[..., 3:9, :3] @ follow).sum(axis=1)
        right = reduced[..., 6] - information * shared
        step = np.linalg.solve(reduced[..., :6] + information[..., None] * np.eye(SHARED), right[..., None])
        shared += step[..., 0]
        position += follow[..., 6] - (follow[..., :6] @ step[:, None])[..., 0]
        position[..., 2] = np.clip(position[..., 2], lows, highs)
    return Fits(cauchy(residual, readings, scales[-1]), shared, position, residual)
