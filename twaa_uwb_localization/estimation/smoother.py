"""Positions from the whole log: the filter is run backward too, and the two passes are merged.

The backward pass starts with what the forward one has learned: the biases, the heading, the side of the
anchors' plane, and a little of the offsets. It is forecast to each stamp, so no range counts in both.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from numpy.lib.recfunctions import repack_fields

from twaa_uwb_localization import geometry
from twaa_uwb_localization.estimation.feed import CHUNK, Feed
from twaa_uwb_localization.estimation.filter import state
from twaa_uwb_localization.estimation.rows import in_order, taken
from twaa_uwb_localization.estimation.solver import Solution, Solver
from twaa_uwb_localization.estimation.structs import Record, Records
from twaa_uwb_localization.records import FixStatus

SHARED = 1.7  # the passes share their time-correlated errors, so merging them does not halve the variance
AT_ODDS = 8.0  # chi-square between the passes, which 95% of sound pairs stay under
RETAINED = (
    0.1  # of the information on the offsets: with all of it, what was learned wrongly would count twice
)
JUST_BEFORE = 1e-6  # s

_CORRECTION = np.dtype([("correction", "f4"), ("variance", "f4"), ("level", "u1")])
_KEPT = [
    "time",
    "resets",
    "floor",
    "position",
    "covariance",
    "orientation",
    "tilt_sigma",
    "yaw",
    "yaw_sigma",
    "status",
]
_DOUBT = np.argsort(
    [FixStatus[name] for name in ("OK", "POOR_GEOMETRY", "COASTING", "AMBIGUOUS", "INCONSISTENT", "NO_FIX")]
)
_RATES = [
    *range(state.VELOCITY, state.VELOCITY + 3),
    *range(state.GYRO_BIAS, state.GYRO_BIAS + 3),
    state.YAW_RATE,
    state.DELAY,
]


class Smoother:
    """Follows a solver's forward pass, keeping its corrections and its results."""

    def __init__(self, feed: Feed, solver: Solver) -> None:
        self._feed, self._solver = feed, solver
        self._corrections: list[Records] = []
        self._fixes: list[Records] = []

    def record(self, rows: Records, fixes: Records) -> None:
        """One of the feed's chunks as corrected, and the results that came of it."""
        self._corrections.append(rows[list(_CORRECTION.names or ())].astype(_CORRECTION))
        self._fixes.append(repack_fields(fixes[_KEPT]))

    def fixes(self, progress: Callable[[int], object]) -> Iterator[Records]:
        fixes, solver = np.concatenate(self._fixes), self._solver
        self._fixes, left = [], len(fixes)
        _turn_round(solver)
        solver.ask(-fixes["time"][::-1] - JUST_BEFORE)
        for solution in self._backward(progress):
            backward = solution.forecasts[::-1]
            _merge(fixes[left - len(backward) : left], backward)
            left -= len(backward)
        return (fixes[first : first + CHUNK] for first in range(0, len(fixes), CHUNK))

    def _backward(self, progress: Callable[[int], object]) -> Iterator[Solution]:
        solver, chunks = self._solver, list(zip(pairwise(self._feed.cuts), self._corrections, strict=True))
        for (after, until), corrections in reversed(chunks):
            rows, samples = self._reversed(*self._chunk(after, until, corrections))
            solver.feed(samples)
            yield solver.add(rows)
            yield solver.settle(-after - 2 * JUST_BEFORE) if np.isfinite(after) else solver.flush(np.inf)
            progress(len(rows))

    def _chunk(self, after: float, until: float, corrections: Records) -> tuple[Records, Records]:
        rows, samples = self._feed.between(after, until)
        for name in _CORRECTION.names or ():
            rows[name] = corrections[name]
        return rows, samples

    @staticmethod
    def _reversed(rows: Records, samples: Records) -> tuple[Records, Records]:
        """Played backward, a body has the same accelerations and the opposite rates."""
        rows, samples = taken(rows, np.arange(len(rows))[::-1]), samples.copy()
        rows["time"], rows["ends_round"] = -rows["time"], False
        samples["time"], samples["angular_rate"] = -samples["time"], -samples["angular_rate"]
        return rows, in_order(samples)


def _turn_round(solver: Solver) -> None:
    """Prepare to go through the same log the other way, with its stamps negated."""
    memory = solver.memory
    banks, sensors, end = memory["banks"][0], memory["sensors"], memory["time"][0]
    sign = np.ones(state.MOST_STATES)
    sign[_RATES] = -1.0
    for bank in banks[: state.FORECAST]:
        hypotheses = bank["hypotheses"][: bank["count"]]
        hypotheses["state"] *= sign
        hypotheses["covariance"] *= np.outer(sign, sign)
        for name in (
            "corrections",
            "expected_corrections",
            "impulse",
            "span",
            "travelled",
            "turned",
            "integrated",
        ):
            hypotheses[name] = 0.0
        for hypothesis in hypotheses if memory["config"]["learn_offsets"] and memory["used_slots"] else ():
            _loosen_offsets(hypothesis, memory[0])
    for record, names in (
        (memory, ("sense",)),
        (banks, ("time",)),
        (sensors, ("odometry_velocity", "odometry_rate", "mean_rate", "resting_rate")),
        (sensors["imu"], ("time", "angular_rate")),
        (sensors["odometry"], ("time",)),
    ):
        for name in names:
            record[name] = np.where(np.isfinite(record[name]), -record[name], record[name])
    for record, stamps in (  # these keep their age
        (memory, ("time", "decayed_at", "fitted_at", "heard_at", "given_at", "yaw_seen_at")),
        (memory, ("challenge_due", "placed_at", "placed_until")),
        (banks, ("mirror_due", "retry_at")),
        (sensors, ("still_since",)),
        (memory["slots"], ("heard_at", "accepted_at", "stamp")),
        (memory["latest"], ("time",)),
    ):
        for name in stamps:
            record[name] -= 2 * end
    memory["waiting_bearings"] = memory["forecast_is_current"] = 0
    solver.rewind()


def _loosen_offsets(hypothesis: Record, memory: Record) -> None:
    """Move their distribution towards the prior. All other states keep theirs, given the offsets."""
    body, size = memory["body"], hypothesis["dimension"]
    prior = np.zeros(size)
    prior[state.RANGE_SCALE] = prior[state.BY_DISTANCE : state.TAG_OFFSETS] = 1.0
    prior[state.COMMON_OFFSET] = memory["granted"]
    prior[state.TAG_OFFSETS : body["first_bearing"]] = body["anchor_sigma"] ** 2
    prior[body["first_slot"] :: state.LINK_BIASES + body["links"]] = (
        memory["granted"] * body["anchor_sigma"] ** 2
    )
    own, mean, covariance = (
        np.flatnonzero(prior),
        hypothesis["state"][:size],
        hypothesis["covariance"][:size, :size],
    )
    old = covariance[np.ix_(own, own)]
    information = np.linalg.pinv(old, hermitian=True)
    new = np.linalg.inv(RETAINED * information + np.diag((1 - RETAINED) / prior[own]))
    follow = covariance[:, own] @ information
    mean += follow @ (RETAINED * new @ information @ mean[own] - mean[own])
    added = follow @ (new - old) @ follow.T
    covariance += (added + added.T) / 2


def _merge(forward: Records, backward: Records) -> None:
    """Weigh each stamp's two estimates by their covariances, in place of the first."""
    both = (forward["status"] != FixStatus.NO_FIX) & (backward["status"] != FixStatus.NO_FIX)
    one, other = forward[both], backward[both]
    apart = (other["position"] - one["position"])[..., None]
    score = apart.transpose(0, 2, 1) @ np.linalg.solve(one["covariance"] + other["covariance"], apart)
    # Where the two are at odds one is lost, likely the more doubtful. The covariance then covers both.
    excess, lost = np.maximum(score / AT_ODDS, 1.0), _DOUBT[one["status"]] > _DOUBT[other["status"]]
    one["covariance"][lost] *= excess[lost] ** 2
    other["covariance"][~lost] *= excess[~lost] ** 2
    gain = one["covariance"] @ np.linalg.inv(one["covariance"] + other["covariance"])
    position = one["position"] + (gain @ apart)[..., 0]
    covariance = gain @ other["covariance"]
    sizes = [
        np.trace(each, axis1=1, axis2=2) for each in (covariance, one["covariance"], other["covariance"])
    ]
    covariance *= np.minimum(SHARED, np.minimum(sizes[1], sizes[2]) / sizes[0])[:, None, None]
    covariance += (1 - 1 / excess) / 2 * apart * apart.transpose(0, 2, 1)

    share = forward["yaw_sigma"] ** 2 / (forward["yaw_sigma"] ** 2 + backward["yaw_sigma"] ** 2)
    yaw = geometry.wrapped(forward["yaw"] + share * geometry.wrapped(backward["yaw"] - forward["yaw"]))
    sigma = np.minimum(np.sqrt(SHARED * share), 1.0) * backward["yaw_sigma"]
    for name, merged in (("yaw", yaw), ("yaw_sigma", np.minimum(sigma, forward["yaw_sigma"]))):
        forward[name] = np.where(np.isfinite(merged), merged, np.fmin(forward[name], backward[name]))

    doubts = _DOUBT[backward["status"]], _DOUBT[forward["status"]]
    better = (doubts[0] < doubts[1]) & (forward["status"] != FixStatus.INCONSISTENT)
    for name in ("status", "position", "covariance", "floor"):
        forward[name][better] = backward[name][better]
    forward["position"][both], forward["covariance"][both] = position, covariance
    leveller = np.isnan(forward["orientation"][:, 3]) | (
        backward["tilt_sigma"] < np.nan_to_num(forward["tilt_sigma"], nan=np.inf)
    )
    tilt = np.where(leveller[:, None], backward["orientation"], forward["orientation"])
    forward["orientation"] = np.column_stack(geometry.with_yaw(tilt.T, np.nan_to_num(forward["yaw"])))
