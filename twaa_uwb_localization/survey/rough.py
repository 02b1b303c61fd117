"""Rough positions: checked against the layout that the ranges gave, and used only where they agree."""

from dataclasses import dataclass, replace

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.records import Bools, Complexes, Floats, Ints
from twaa_uwb_localization.survey.frame import matched, mismatch, planar
from twaa_uwb_localization.survey.givens import Givens, listed
from twaa_uwb_localization.survey.heights import assume_heights
from twaa_uwb_localization.survey.problem import Problem
from twaa_uwb_localization.survey.refine import TIE, refine

LAYOUT_SIGMA = 0.15  # m, and
SCALE_SIGMA = 0.03  # of the distance from the middle: how well a layout is known when it is compared
AGREES = 3.5  # sigmas
DECISIVE = 4.0  # of cost, between a layout and its mirror image
SWAP_COST = 6.0  # a swap is believed only if it explains more than this
SAME_SHAPE = 0.97  # a correlation
OFTEN_WRONG = 0.1
GOOD_MATCH = 2.5  # of cost per anchor


@dataclass(frozen=True)
class Comparison:
    agrees: Bools  # by anchor; False where there is no rough position
    mirrored: bool | None  # whether the fit is their mirror image; None if they cannot tell
    notices: list[str]


@dataclass(frozen=True)
class Reading:
    """One way to lay the layout on the rough positions."""

    mirrored: bool
    swap: tuple[int, ...]  # two anchors, or none
    miss: Floats  # m, by anchor; NaN where there is nothing to compare
    sigma: Floats
    cost: float


def join_rough(problem: Problem, x: Floats, placed: Bools) -> tuple[Problem, Floats, Comparison]:
    givens, layout = problem.givens, planar(x[problem.index.anchors])
    both = np.flatnonzero(placed & np.isfinite(givens.position[:, 0]))
    if not len(both):
        return problem, x, Comparison(np.zeros_like(placed), None, [])
    readings = sorted(
        (_best_reading(layout, both, givens, mirrored) for mirrored in (False, True)),
        key=lambda one: one.cost,
    )
    best, notices = readings[0], []
    decisive = readings[1].cost - best.cost > DECISIVE
    if best.swap:
        problem, x, best = _unswap(problem, x, readings[: 1 if decisive else 2])
        decisive = True
        if best.swap:
            notices.append(
                f"{_pair(best, givens)} seem swapped in the site file: each now has the other's place"
            )

    agrees = best.miss < AGREES * best.sigma
    if agrees.sum() <= len(both) / 2:
        _check_units(layout[both], planar(givens.position[both]))
        notice = "the rough positions give only the frame, since the walk does not fit their layout"
        return problem, x, Comparison(np.zeros_like(placed), None, [notice])
    if wrong := [f"{givens.names[at]} by {best.miss[at]:.1f} m" for at in both[~agrees[both]]]:
        notices.append(f"these rough positions are off, and are not used: {listed(wrong)}")

    # They join the fit in its own frame.
    rough, plane = problem.givens.position, problem.index.anchors[:, :2]
    layout = planar(x[plane[agrees]] * problem.to_metres(x)[:2])
    priors = matched(planar(rough[agrees]), layout, best.sigma[agrees], best.mirrored).spatial(rough)[:, :2]
    priors[placed & ~agrees] = np.nan
    if len(wrong) > OFTEN_WRONG * len(both):  # the others may be no better, and agree by luck
        priors[problem.givens.sigma[:, :2].max(axis=1) > LAYOUT_SIGMA] = np.nan
    x, adrift = x.copy(), ~placed & np.isfinite(priors[:, 0])
    x[plane[adrift]] = priors[adrift]
    problem = replace(problem, rough=priors)
    return problem, problem.solve(x)[0], Comparison(agrees, best.mirrored if decisive else None, notices)


def _check_units(points: Complexes, targets: Complexes) -> None:
    """Refuse rough positions of the right shape at another size: the heights or the ranges are then wrong."""
    points, targets = points - points.mean(), targets - targets.mean()
    size = np.linalg.norm(targets) / np.linalg.norm(points)
    shared = max(abs(np.vdot(image, targets)) for image in (points, points.conj()))
    if shared > SAME_SHAPE * np.linalg.norm(points) * np.linalg.norm(targets) and not 0.5 < size < 2:
        raise InputError(f"the site file's layout is {size:.2g} times what the ranges show: check both units")


def _best_reading(layout: Complexes, both: Ints, givens: Givens, mirrored: bool) -> Reading:
    plain = _reading(layout, both, givens, mirrored, ())
    # Of a few anchors, two wrong ones can draw the match to themselves, so any may be the swapped ones.
    suspects = both[np.argsort(-plain.miss[both])[: 6 if len(both) < 20 else 3]]
    swaps = [
        _reading(layout, both, givens, mirrored, (first, second))
        for first in suspects
        for second in suspects[suspects > first]
    ]
    good = [one for one in swaps if one.cost - SWAP_COST < GOOD_MATCH * len(both) and len(both) > 3]
    return min([plain, *good], key=lambda one: one.cost)


def _reading(layout: Complexes, both: Ints, givens: Givens, mirrored: bool, swap: tuple[int, ...]) -> Reading:
    givens, points = _swapped(givens, swap), layout[both]
    own = np.hypot(LAYOUT_SIGMA, SCALE_SIGMA * np.abs(layout - points.mean()))
    sigma, targets = np.hypot(givens.sigma[:, :2].max(axis=1), own), planar(givens.position[both])
    offsets = matched(points, targets, sigma[both], mirrored)(points) - targets
    miss = np.full(len(layout), np.nan)
    miss[both] = np.abs(offsets)
    return Reading(
        mirrored, swap, miss, sigma, float(mismatch(offsets, sigma[both])) + SWAP_COST * bool(swap)
    )


def _swapped(givens: Givens, swap: tuple[int, ...]) -> Givens:
    order = np.arange(len(givens.names))
    order[list(swap)] = swap[::-1]
    return replace(givens, position=givens.position[order], sigma=givens.sigma[order])


def _unswap(problem: Problem, x: Floats, readings: list[Reading]) -> tuple[Problem, Floats, Reading]:
    """In a symmetric room, one swap is the mirror image of another. The heights go along, and may tell."""
    fits = []
    for reading in readings:
        givens = _swapped(problem.givens, reading.swap)
        trial = replace(problem, givens=givens, heights=assume_heights(givens, problem.walk))
        start = x.copy()
        start[problem.index.anchors[:, 2]] = np.where(
            trial.heights.given, trial.heights.anchor, x[problem.index.anchors[:, 2]]
        )
        fits.append((*trial.solve(start), trial, reading))
    (x, cost, problem, best), *others = sorted(fits, key=lambda fit: fit[1] + fit[3].cost)
    if others and others[0][1] < cost + TIE:
        if not all(reading.swap for reading in readings):
            x, _, problem, best = next(fit for fit in fits if not fit[3].swap)
            return problem, x, best
        either = ", or else ".join(_pair(reading, problem.givens) for reading in readings)
        raise InputError(f"{either}, seem swapped in the site file: correct it, or survey with no positions")
    return *refine(problem, x), best


def _pair(reading: Reading, givens: Givens) -> str:
    return " and ".join(givens.names[anchor] for anchor in reading.swap)
