"""From a layout that the search found to the fit of the whole walk."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from twaa_uwb_localization.records import Bools, Floats
from twaa_uwb_localization.survey.blocking import judged, suspected
from twaa_uwb_localization.survey.frame import matched, planar
from twaa_uwb_localization.survey.links import STEP
from twaa_uwb_localization.survey.problem import Problem
from twaa_uwb_localization.survey.search import first_guess, without_jumps

PLACE = 0.5  # m within which ranges share their multipath
HIDDEN = 0.05  # m of error that changes so slowly with the place that the path takes it up
LEAST_HEIGHT_SPREAD = 0.05  # m
LEAST_SPREAD = 0.15  # m, of the excess
LEVEL = 0.12  # m: a tag whose height varies less keeps it
LOOSE = 4.0  # times the spread that the fit shows
GRAZED = 0.1  # m of wall
OBSTRUCTED = 0.03  # of the ranges
DETOUR = 0.05  # the weight of a long range while the shortest are sought
MAD = 1.4826  # sigmas of a Gaussian per median absolute deviation
RIVALS = 4  # distinct layouts that are fitted to the whole walk
TIE = 8.0  # of cost: a likelihood ratio of about 50
PATH_LUCK = 0.2  # of the cost, which false minima of the path alone can add
APART = 0.5  # m between two fits of one anchor
YAW_WINDOW = 10  # knots over which the odometry's yaw is first averaged
MOST_DISAGREEMENT = 0.35  # of the way walked: odometry that misses by more is of no use
CLEARLY = 0.7  # one handedness of the odometry misses by less than this share of the other


def refine(problem: Problem, x: Floats, rounds: int = 2, judging: bool = True) -> tuple[Problem, Floats]:
    """Fit, and weigh the ranges by what the fit shows, in turn: expectation-maximisation."""
    for turn in range(rounds):
        x, _ = problem.solve(without_jumps(problem, x) if turn < 2 else x, 7)
        if judging:
            problem = _judged(problem, x)
        problem = replace(
            problem,
            paths=replace(problem.paths, spread=_excess_spread(problem, x)),
            noise=_noise(problem, x),
            share=_shares(problem, x),
            height_spread=_height_spread(problem, x),
        )
    return problem, problem.solve(x)[0]


def through_obstacles(problem: Problem, x: Floats) -> tuple[Problem, Floats]:
    """From a fit that takes every path for clear, and so is too large, to one that knows the blocked ones."""
    problem = replace(problem, paths=suspected(problem.walk))
    x, _ = problem.solve(x, 10)
    unfit = np.abs(problem.excesses(x)) > STEP
    if unfit.sum() > OBSTRUCTED * len(unfit):  # no obstacle shortens a range
        x, _ = replace(problem, long_weight=DETOUR).solve(x, 20)
        problem = _judged(problem, x)
    return refine(problem, x, rounds=4)


def _judged(problem: Problem, x: Floats) -> Problem:
    places = x[problem.index.path[:, :3]]
    return replace(
        problem, paths=judged(problem.paths, problem.walk, places, problem.excesses(x), problem.noise)
    )


def free_heights(problem: Problem, x: Floats) -> tuple[Problem, Floats]:
    """Loosen the prior on a tag that does climb: the fit would bend the layout to flatten its path."""
    spread = problem.height_spread
    problem = replace(problem, height_spread=np.where(spread > LEVEL, LOOSE * spread, spread))
    return problem, problem.solve(x)[0] if shows_heights(problem) else x


def shows_heights(problem: Problem) -> bool:
    """Among four anchors, any error of a range can pass for a change of height."""
    return problem.height_spread.max(initial=0) > LEVEL and len(problem.noise) > 4


def best_of(problem: Problem, found: list[tuple[float, Floats]]) -> tuple[Problem, Floats, Bools]:
    """The best fit that the search's layouts lead to, and the anchors that a fit as good puts elsewhere."""
    layouts: list[Floats] = []
    for cost, layout in found:
        if cost < 1.5 * found[0][0] + 2 * TIE and all(_moved(layout, other).any() for other in layouts):
            layouts.append(layout)
    problem, x = refine(problem, first_guess(problem, layouts[0]), judging=False)
    fits = [problem.solve(x), *(problem.solve(first_guess(problem, other)) for other in layouts[1:RIVALS])]
    best, least = min(fits, key=lambda fit: fit[1])
    anchors = problem.index.anchors
    ambiguous = np.zeros(len(anchors), bool)
    for fit, cost in fits:
        moved = _moved(fit[anchors], best[anchors])
        ambiguous |= moved & (cost < least + TIE + PATH_LUCK * least * moved.mean())
    return *((problem, best) if best is fits[0][0] else refine(problem, best, judging=False)), ambiguous


def _moved(layout: Floats, other: Floats) -> Bools:
    points, targets = planar(layout), planar(other)
    return np.abs(matched(points, targets, np.full(len(points), APART / 3))(points) - targets) > APART


def _noise(problem: Problem, x: Floats) -> Floats:
    """Each anchor's, and no less than that of all: the path can follow one anchor's errors."""
    samples = problem.walk.samples
    clear = (problem.paths.blocked[samples.cells] < 0.5) & (problem.paths.wall < GRAZED)
    if not clear.any():
        return problem.noise
    size = pd.Series(np.abs(problem.excesses(x)[clear]))
    own = size.groupby(samples.anchor[clear]).median().reindex(range(len(problem.noise))).to_numpy()
    freedom = max(1 - 2 * len(problem.walk.time) / len(size), 0.3)  # the path takes up the rest
    noise = np.maximum(MAD * np.fmax(own, size.median()) / np.sqrt(freedom), problem.settings.range_sigma)
    return np.hypot(noise, HIDDEN)


def _excess_spread(problem: Problem, x: Floats) -> float:
    blocked = problem.paths.blocked[problem.walk.samples.cells] > 0.5
    size = np.abs(problem.ranges(x).residual[blocked])
    return max(MAD * float(np.median(size)) if len(size) else 0.0, LEAST_SPREAD)


def _height_spread(problem: Problem, x: Floats) -> Floats:
    """A trolley keeps its height and a drone does not. Where the ranges cannot tell, the tag keeps it."""
    track = problem.walk.track
    deviation = x[problem.index.path[:, 2]] - problem.walk.level - x[problem.index.tag_height[track]]
    variance = np.bincount(track, problem.share * deviation**2) / np.bincount(track, problem.share)
    return np.maximum(np.sqrt(variance), LEAST_HEIGHT_SPREAD)


def _shares(problem: Problem, x: Floats) -> Floats:
    places = x[problem.index.path[:, :3]]
    return 1 / KDTree(places).query_ball_point(places, PLACE, return_length=True)


def join_odometry(problem: Problem, x: Floats, odometry: Floats) -> tuple[Problem, Floats, bool, list[str]]:
    """Add the odometry that fits the path, mirroring the layout to suit it.

    Also returns whether that settled the mirror image, and the tags whose odometry is left out.
    """
    index, walk = problem.index, problem.walk
    tracks = np.unique(walk.track[np.isfinite(odometry[:, 0])])
    if not len(tracks):
        return problem, x, False, []
    path, own = planar(x[index.path]), planar(odometry)
    fits = [
        [_yaws(image[walk.track == track], own[walk.track == track]) for track in tracks]
        for image in (path, path.conj())
    ]
    misses = np.array([[miss for _, miss in fit] for fit in fits])
    mirrored = int(misses[1].sum() < misses[0].sum())
    x, odometry, unfit = mirror(problem, x) if mirrored else x.copy(), odometry.copy(), []
    for track, (yaw, miss) in zip(tracks, fits[mirrored], strict=True):
        x[index.path[walk.track == track, 3]] = yaw
        if miss > MOST_DISAGREEMENT:
            odometry[walk.track == track] = np.nan
            unfit.append(walk.tags[track])
    settled = len(unfit) < len(tracks) and misses[mirrored].sum() < CLEARLY * misses[1 - mirrored].sum()
    return replace(problem, walk=replace(walk, odometry=odometry)), x, bool(settled), unfit


def _yaws(path: Floats, odometry: Floats) -> tuple[Floats, float]:
    """The turn from the odometry's frame to the path's at each knot, and the share of the way it misses."""
    ahead, behind = (np.clip(np.arange(len(path)) + shift, 0, len(path) - 1) for shift in (3, -3))
    reported = np.nan_to_num(odometry[ahead] - odometry[behind])
    walked = np.where(reported == 0, 0, path[ahead] - path[behind])
    yaw = np.unwrap(np.angle(gaussian_filter1d(walked * reported.conj(), YAW_WINDOW)))
    weight = np.minimum(np.abs(reported), np.abs(walked))  # neither a rest nor a jump counts for much
    way = weight @ np.abs(walked)
    return yaw, float(weight @ np.abs(walked - reported * np.exp(1j * yaw)) / way) if way else 1.0


def mirror(problem: Problem, x: Floats) -> Floats:
    x = x.copy()
    for flipped in (problem.index.anchors[:, 1], problem.index.path[:, 1::2]):
        x[flipped] *= -1
    return x
