"""Anchors whose ranges do not fit: blocked for part of the walk, or off for all of it."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial import KDTree

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.records import Bools, Floats, Ints
from twaa_uwb_localization.survey.givens import listed
from twaa_uwb_localization.survey.problem import Problem
from twaa_uwb_localization.survey.refine import refine

LARGE = 0.3  # m, of an offset or a residual
OFTEN = 0.1  # of an anchor's ranges
FREE_OFFSET = 0.7  # m
WORTH_FREEING = 1.0  # of cost
SHORT_IS_RARE = 4.0  # likewise: a wall makes one anchor long, and little makes it short
FREEING_SAVES = 2.0  # likewise
UNSEEN, UNSEEN_ON_MAP = 1.0, 0.25  # of the excess that is seen; chosen in simulation
RUNNING = 2.5  # m/s
GIANT = (
    7.0  # m²/s: a speed times the rise from the tag to the anchors. It is about 2 in a room, and 5 in a hall.
)
SUNKEN = 2.0  # m below its expected height
MOST_UNSEEN = 1.0  # m: a longer excess does not pass for anything
REVISIT = 1.0  # m
LEAST_SAMPLES = 20
SIGNIFICANT = 3.0  # sigmas


def blocked_notices(problem: Problem, x: Floats) -> list[str]:
    """Raises InputError if what looks like an obstacle is an anchor that was moved."""
    wrong = np.abs(problem.excesses(x)) > _large(problem)
    anchors = np.flatnonzero(_share_by_anchor(problem, wrong) > OFTEN)
    for anchor in anchors:
        _check_stayed(problem, x, int(anchor))
    names = listed([problem.givens.names[anchor] for anchor in anchors])
    notice = f"many ranges to {names} do not fit a clear path, and count for less"
    return [f"{notice}: look for an obstacle, or a wrong height"] if len(anchors) else []


def hidden_errors(problem: Problem, x: Floats) -> Floats:
    """A sigma for each anchor. Among obstacles, some delays pass for clear paths, and move it instead."""
    blocked = _share_by_anchor(problem, problem.paths.blocked[problem.walk.samples.cells] > 0.5)
    unseen = UNSEEN_ON_MAP if problem.paths.walled else UNSEEN
    return unseen * min(problem.paths.spread, MOST_UNSEEN) * np.sqrt((blocked + blocked.mean()) / 2)


def free_offsets(problem: Problem, x: Floats) -> tuple[Problem, Floats]:
    freed = replace(problem, offset_sigma=_offset_sigmas(problem, x))
    if count := (freed.offset_sigma != problem.offset_sigma).sum():
        better, cost = freed.solve(x)
        if cost < problem.solve(x)[1] - FREEING_SAVES * count:  # the choice was made on a linear model
            return refine(freed, better)
    return problem, x


def _offset_sigmas(problem: Problem, x: Floats) -> Floats:
    """The offsets' priors, freed one by one while that makes the ranges much more likely.

    An offset that lasts leaves small residuals, and moves the anchor instead. Only freeing it tells.
    """
    sigma, offsets = problem.offset_sigma.copy(), problem.index.offsets
    if not problem.settings.learn_offsets:
        return sigma
    blocked = _share_by_anchor(problem, problem.excesses(x) > _large(problem))
    free = replace(problem, offset_sigma=np.full_like(sigma, FREE_OFFSET))
    x, _ = free.solve(x)
    information = np.linalg.inv(free.covariance(x, offsets))
    evidence = information @ x[offsets]
    for _ in sigma:
        covariance = np.linalg.inv(information + np.diag(sigma**-2 - FREE_OFFSET**-2))
        mean, variance = covariance @ evidence, covariance.diagonal()
        # The log Bayes factor for taking this much precision off one prior, doubled
        taken = sigma**-2 - FREE_OFFSET**-2
        left = np.maximum(1 - taken * variance, 1e-6)
        gain = taken * mean**2 / left - np.log(left * (FREE_OFFSET / sigma) ** 2)
        gain[:-1] -= SHORT_IS_RARE * (1 + blocked / OFTEN) * (mean[:-1] < 0)
        if gain.max() < WORTH_FREEING:
            break
        sigma[gain.argmax()] = FREE_OFFSET
    return sigma


def _check_stayed(problem: Problem, x: Floats, anchor: int) -> None:
    """Refuse an anchor that fits one place early in the walk, and another late."""
    samples, start = problem.walk.samples, x[problem.index.anchors[anchor]]
    own = np.flatnonzero(samples.anchor == anchor)
    if len(own) < 4 * LEAST_SAMPLES:
        return
    quarters = np.array_split(own[np.argsort(problem.walk.time[samples.knot[own]])], 4)
    first, last = quarters[0], quarters[3]
    path, common = x[problem.index.path[samples.knot, :3]], x[problem.index.common_offset]

    def misses(place: Floats, rows: Ints) -> Floats:
        return np.linalg.norm(path[rows] - [*place, start[2]], axis=1) + common - samples.range[rows]

    early, late = (least_squares(misses, start[:2], args=(rows,)) for rows in (first, last))
    # Elsewhere, other obstacles would explain the difference.
    again = last[KDTree(path[first]).query(path[last])[0] < REVISIT]
    least = max(1.5 * LARGE, 4 * early.fun.std(), 4 * late.fun.std())
    if len(again) > LEAST_SAMPLES / 2 and np.median(np.abs(misses(early.x, again))) > least:
        name = problem.givens.names[anchor]
        raise InputError(f"{name} seems to have been moved or covered during the walk: walk again")


def _large(problem: Problem) -> float:
    return max(LARGE, SIGNIFICANT * float(np.median(problem.noise)))


def _share_by_anchor(problem: Problem, chosen: Bools) -> Floats:
    anchor, count = problem.walk.samples.anchor, len(problem.noise)
    return np.bincount(anchor, chosen, count) / np.maximum(np.bincount(anchor, minlength=count), 1)


def range_notices(problem: Problem, x: Floats) -> list[str]:
    names, offsets, pairs = problem.givens.names, x[problem.index.anchor_offset], problem.walk.between
    notices = [
        f"{names[anchor]} reads about {_long_or_short(offsets[anchor])}: it is "
        + ("blocked, or not calibrated" if offsets[anchor] > 0 else "not calibrated")
        for anchor in np.flatnonzero(np.abs(offsets) > LARGE)
    ]
    if abs(common := x[problem.index.common_offset].item()) > LARGE:
        notices.append(f"all ranges are about {_long_or_short(common)}: `calibrate` corrects that")
    wrong = np.flatnonzero(np.abs(problem.links(x).residual) > LARGE)
    if links := [f"{names[pairs.first[link]]} to {names[pairs.second[link]]}" for link in wrong]:
        notices.append(f"these ranges between anchors do not fit: {listed(links)}")
    return notices


def unit_notices(problem: Problem, x: Floats) -> list[str]:
    """With nothing in metres to hold them against, ranges in feet show only as a giant's walk."""
    walk, path = problem.walk, x[problem.index.path[:, :3]]
    if (
        len(path) < 2
        or len(problem.givens.taped.length)
        or np.isfinite(problem.rough).any()
        or np.isfinite(walk.odometry).any()
    ):
        return []
    speeds = np.linalg.norm(np.diff(path[:, :2], axis=0), axis=1) / np.maximum(np.diff(walk.time), 0.05)
    speed = float(np.quantile(speeds, 0.75))
    rise = float(np.median(x[problem.index.anchors[:, 2]]) - np.median(path[:, 2]))
    if (
        speed < RUNNING
        and speed * rise < GIANT
        and np.median(path[:, 2] - walk.level) > problem.heights.tag.min() - SUNKEN
    ):
        return []
    return [
        f"the tag moves at {speed:.1f} m/s, {rise:.1f} m below the anchors: "
        "if the ranges are in feet, survey again with --range-unit ft"
    ]


def _long_or_short(offset: float) -> str:
    return f"{abs(offset):.1f} m {'long' if offset > 0 else 'short'}"
