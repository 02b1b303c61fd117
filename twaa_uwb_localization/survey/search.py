"""Layouts from no guess: several starts, each fitted to a few places of the walk."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import shortest_path

from twaa_uwb_localization.records import Floats, Ints
from twaa_uwb_localization.survey.problem import Problem
from twaa_uwb_localization.survey.walk import Samples

PLACES = 80  # and more for many anchors
PLACES_PER_ANCHOR = 6
BLENDS = (0.0, 0.5, 1.0)  # from the least that two anchors can be apart to the most
RESTARTS = 6
STARTS = len(BLENDS) + 2 + RESTARTS  # at most
COLLINEAR = 0.2  # m
JUMP = pd.Timedelta(seconds=3.5)


def search(problem: Problem, progress: Callable[[], object]) -> list[tuple[float, Floats]]:
    """The cost and the anchors of the minimum that each start leads to, the best first."""
    few = _few_places(problem)
    table = _level_ranges(few, few.heights.anchor)
    least, most = _distance_bounds(few, table)
    starts = [_scaled(least + blend * (most - least)) for blend in BLENDS]
    rough = problem.givens.position[:, :2]
    if np.isfinite(rough).all():
        starts.append(rough - rough.mean(axis=0))
    if (factored := _factored(table)) is not None:
        starts.append(factored)

    def fit(layout: Floats) -> tuple[float, Floats]:
        x, cost = few.solve(first_guess(few, np.column_stack([layout, few.heights.anchor])), steps=30)
        progress()
        return cost, x[few.index.anchors]

    random = np.random.default_rng(0)
    found = [fit(start + random.normal(0, 0.01, start.shape)) for start in starts]  # off any line of symmetry
    for _ in range(RESTARTS):
        best = min(found, key=lambda result: result[0])[1][:, :2]
        reach = np.median(np.sort(most, axis=1)[:, 1:4])
        found.append(fit(best + random.normal(0, 0.4 * reach, best.shape)))
    return sorted(found, key=lambda result: result[0])


def first_guess(problem: Problem, anchors: Floats) -> Floats:
    """The unknowns, with each knot where its ranges meet."""
    index, walk = problem.index, problem.walk
    x = np.zeros(index.size)
    x[index.anchors], x[index.anchor_height] = anchors, problem.heights.usual
    x[index.tag_height], x[index.path[:, 2]] = (
        problem.heights.tag,
        walk.level + problem.heights.tag[walk.track],
    )
    x[index.path[:, :2]] = _multilaterated(anchors[:, :2], _level_ranges(problem, anchors[:, 2]))
    return x if problem.searching else without_jumps(problem, x)


def without_jumps(problem: Problem, x: Floats) -> Floats:
    """A running median of the path: a knot that an outlier threw aside would stay there."""
    plane, x = problem.index.path[:, :2], x.copy()
    path = pd.DataFrame(x[plane], pd.to_timedelta(problem.walk.time, "s"))
    for track in range(len(problem.walk.tags)):
        own = problem.walk.track == track
        x[plane[own]] = path[own].rolling(JUMP, center=True).median()
    return x


def _multilaterated(anchors: Floats, table: Floats) -> Floats:
    """|p|² - 2 a.p = r² - |a|² is linear in p once the mean over the anchors is taken off."""
    weight = np.nan_to_num(1 / (1 + table**2))
    weight /= weight.sum(axis=1, keepdims=True)
    middle = weight @ anchors
    arms = anchors - middle[:, None]
    excess = (arms**2).sum(axis=2) - np.nan_to_num(table) ** 2
    normal = np.einsum("ka,kai,kaj->kij", weight, arms, arms) + 1e-2 * np.eye(2)
    shift = np.linalg.solve(normal, np.einsum("ka,kai->ki", weight * excess / 2, arms)[..., None])[..., 0]
    spreads, axes = np.linalg.eigh(np.cov(anchors.T))
    if spreads[0] < COLLINEAR**2:  # the linear part cannot tell how far from their line, nor on which side
        along = shift @ axes[:, 1]
        across = np.sqrt(np.maximum(-(weight * excess).sum(axis=1) - along**2, 0.01))
        shift = np.column_stack([across, along]) @ axes.T
    reach = np.einsum("ka,ka->k", weight, np.nan_to_num(table))  # a wild range must not throw a knot afar
    return middle + shift * np.minimum(1, reach / (np.hypot(*shift.T) + 1e-9))[:, None]


def _level_ranges(problem: Problem, anchor_z: Floats) -> Floats:
    rise = anchor_z - (problem.walk.level + problem.heights.tag[problem.walk.track])[:, None]
    return np.sqrt(np.maximum(problem.walk.table**2 - rise**2, 0.01))


def _few_places(problem: Problem) -> Problem:
    walk = problem.walk
    knots = _spread(walk.table, PLACES + PLACES_PER_ANCHOR * walk.table.shape[1])
    table = walk.table[knots]
    knot, anchor = np.nonzero(np.isfinite(table))
    samples = Samples(knot, knot, np.zeros(len(knot)), anchor, table[knot, anchor])
    paths = replace(problem.paths, blocked=problem.paths.blocked[knots])
    few = replace(
        walk,
        track=walk.track[knots],
        time=walk.time[knots],
        level=walk.level[knots],
        slabs=walk.slabs[knots],
        samples=samples,
        table=table,
    )
    return replace(problem, walk=few, paths=paths, share=np.ones(len(knots)), searching=True)


def _spread(table: Floats, count: int) -> Ints:
    """Knots at even steps of the way walked, so that a long rest counts once."""
    usable = np.flatnonzero(np.isfinite(table).sum(axis=1) >= 3)
    if len(usable) <= count:
        return usable
    change = np.ma.masked_invalid(np.abs(table[usable] - table[np.roll(usable, 4)]))
    way = np.cumsum(np.clip(np.ma.median(change, axis=1).filled(1.0) - 0.1, 0.001, 1.0))
    return usable[np.unique(np.searchsorted(way, np.linspace(0, way[-1], count)))]


def _distance_bounds(problem: Problem, table: Floats) -> tuple[Floats, Floats]:
    """The least and the most that each pair of anchors can be apart, by the triangle inequality."""
    count = table.shape[1]
    least, most = np.zeros((count, count)), np.full((count, count), np.inf)
    for first, second in zip(*np.triu_indices(count, 1), strict=True):
        both = table[:, [first, second]]
        both = both[np.isfinite(both).all(axis=1)]
        if len(both):
            least[first, second] = np.quantile(np.abs(both[:, 0] - both[:, 1]), 0.97)
            most[first, second] = np.quantile(both.sum(axis=1), 0.03)
    z = problem.heights.anchor
    for pairs in (problem.walk.between, problem.givens.taped):
        level = np.sqrt(np.maximum(pairs.length**2 - (z[pairs.first] - z[pairs.second]) ** 2, 0.01))
        ends = np.minimum(pairs.first, pairs.second), np.maximum(pairs.first, pairs.second)
        least[ends] = most[ends] = level
    direct = np.isfinite(most) | np.isfinite(most).T
    most = shortest_path(most, directed=False)
    most[np.isinf(most)] = most[np.isfinite(most)].max()
    return np.where(direct, least + least.T, 0.8 * most), most


def _scaled(distances: Floats) -> Floats:
    """Classical multidimensional scaling, into the plane."""
    values, vectors = np.linalg.eigh(-0.5 * _centred(distances**2))
    return vectors[:, -2:] * np.sqrt(np.maximum(values[-2:], 0.01))


def _factored(table: Floats) -> Floats | None:
    """The layout in closed form, if enough places hear every anchor.

    Centred squared ranges are -2 p.a, of rank two, which gives the places p and the anchors a up to a
    linear map L. The mean squared range of each place is then linear in L L' and in one shift.
    """
    squared = table[np.isfinite(table).all(axis=1)] ** 2
    if len(squared) < 8:
        return None
    left, values, right = np.linalg.svd(-0.5 * _centred(squared), full_matrices=False)
    u, v = left[:, :2].T
    terms = np.column_stack([u * u, 2 * u * v, v * v, u, v, np.ones_like(u)])
    uu, uv, vv = np.linalg.lstsq(terms, squared.mean(axis=1), rcond=None)[0][:3]
    if uu <= 0 or uu * vv - uv**2 <= 1e-9:
        return None
    return np.linalg.solve(np.linalg.cholesky([[uu, uv], [uv, vv]]), values[:2, None] * right[:2]).T


def _centred(matrix: Floats) -> Floats:
    return matrix - matrix.mean(axis=0) - matrix.mean(axis=1, keepdims=True) + matrix.mean()
