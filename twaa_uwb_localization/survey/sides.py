"""Whether an anchor hangs above the tag or below it. A level walk shows only how far."""

import numpy as np

from twaa_uwb_localization.records import Floats
from twaa_uwb_localization.survey.problem import Problem
from twaa_uwb_localization.survey.refine import TIE, shows_heights

HIGHEST_TAG = 2.0  # m above the floor, unless its bounds or the given heights show it
LOOSE_HEIGHT = 0.3  # m: a height with a larger sigma does not settle the side
MOST_TRIALS = 8  # each takes a fit


def choose_sides(problem: Problem, x: Floats) -> tuple[Floats, Floats]:
    """The fit, and for each anchor how far away the other side is if that fits as well, or else zero."""
    heights, z = problem.heights, problem.index.anchors[:, 2]
    if not len(problem.walk.time):
        return x, np.zeros(len(z))
    tag = np.average(x[problem.index.path[:, 2]], weights=problem.share)
    rise, loose = x[z] - tag, ~heights.given | (heights.anchor_sigma > LOOSE_HEIGHT)
    above_floor = min(heights.high.max(), HIGHEST_TAG if tag < HIGHEST_TAG else np.inf)
    unsettled = loose & (rise < above_floor + LOOSE_HEIGHT)
    if shows_heights(problem) and unsettled.any():
        x, least = problem.solve(x)
        for anchor in sorted(np.flatnonzero(unsettled), key=lambda anchor: rise[anchor])[:MOST_TRIALS]:
            start = x.copy()
            start[z[anchor]] = 2 * tag - x[z[anchor]]
            other, cost = problem.solve(start, steps=12)
            unsettled[anchor] = abs(cost - least) < TIE and abs(other - x)[z[anchor]] > LOOSE_HEIGHT
            if cost < least - TIE:
                x, least = other, cost
    return x, unsettled * 2 * np.abs(x[z] - tag)
