"""A fit laid over the site's maps: how well their walls explain its delays, and whether its walk avoids them.

A move of the fit is three lengths: along x and y, and the turn at the layout's radius.
"""

from itertools import product

import numpy as np
from scipy.optimize import minimize

from twaa_uwb_localization.building.walls import walls_of
from twaa_uwb_localization.records import Floats, Ints
from twaa_uwb_localization.survey.blocking import CONFIG, Walled
from twaa_uwb_localization.survey.frame import Placement, planar
from twaa_uwb_localization.survey.least_squares import CAUCHY
from twaa_uwb_localization.survey.problem import Problem

MOST_PATHS = 800  # that a move is scored on
REACH, STRIDE = 1.2, 0.3  # m, of the search round the rough positions' frame
SHARED_ERROR = 0.7  # m by which all rough positions may be off alike
CROSSING = 20.0  # of cost, per metre of wall that the walk goes through
LONGEST_STEP = 2.0  # s; over more, the tag may have gone round a corner
REPEATS = 4.0  # places in a row that have the same walls in their way
MOUNT = 0.25  # m: an anchor this near to a wall may be on either side of it
MOST_WALL = 2.0  # m: a signal goes round a thicker block, and bends to cross a wall more squarely
TILE = 3.0  # m: walls this near to each other are taken to be of one kind
MOST_TILES = 200
PIECES, MOST_PIECES = 16, 4  # of a path, and of those that its walls are credited to


class Overlay:
    def __init__(self, problem: Problem, x: Floats, placement: Placement) -> None:
        index, walk = problem.index, problem.walk
        self._samples, self._walls, self._placement = walk.samples, walls_of(problem.givens.site), placement
        self._anchors, self._path = (
            x[at] * problem.to_metres(x) for at in (index.anchors, index.path[:, :3])
        )
        layout = placement(planar(self._anchors))
        self._middle, self.radius = layout.mean(), float(layout.std())
        self._delay = problem.excesses(x) + problem.wall_delays(x)
        self._variance = problem.noise[walk.samples.anchor] ** 2 + (CONFIG.wall_spread * self._delay) ** 2
        self._share = (
            problem.share[walk.samples.knot] * (1 - problem.paths.blocked[walk.samples.cells] / 2) / REPEATS
        )
        self._rows, self._row_share = _drawn(self._share)
        self._steps, self._step_share = _drawn(
            problem.share[:-1] * (np.diff(walk.track) == 0) * (np.diff(walk.time) < LONGEST_STEP)
        )

    def placement(self, move: Floats) -> Placement:
        turn, old = np.exp(1j * move[2] / self.radius), self._placement
        shift = (old.shift - self._middle) * turn + self._middle + move[0] + 1j * move[1]
        return Placement(old.mirrored, old.turn * turn, shift)

    def best(self, searching: bool = False) -> Floats:
        start = np.zeros(3)
        if searching:
            shifts = np.arange(-REACH, REACH + 0.01, STRIDE)
            start = min(
                np.array([*product(shifts, shifts, (-1.5 * STRIDE, 0, 1.5 * STRIDE))]), key=self._cost
            )
        options = {"initial_simplex": start + STRIDE / 2 * np.eye(4, 3), "xatol": 0.02, "fatol": 0.5}
        return minimize(self._cost, start, method="Nelder-Mead", options=options).x

    def sigmas(self, move: Floats) -> Floats:
        """From the cost's curvature."""
        around = np.array([self._cost(move + step) + self._cost(move - step) for step in STRIDE * np.eye(3)])
        return STRIDE * np.sqrt(2 / np.maximum(around - 2 * self._cost(move), 1e-3))

    def agreement(self, move: Floats) -> tuple[float, float]:
        """The share of the delays' misfit that the walls explain, and that of the walk that lies in them."""
        misfit, crossed = self._evidence(move)
        bare = self._row_share @ self._misfits(np.zeros(len(self._rows)), self._rows)
        way = np.linalg.norm(self._path[self._steps + 1] - self._path[self._steps], axis=1) @ self._step_share
        return 1 - misfit / float(bare), crossed / max(way, 1.0)

    def walled(self, move: Floats) -> Walled:
        """The walls on each range's path. An anchor's are traced from the spot near it that suits it best."""
        samples, rows = self._samples, np.arange(len(self._delay))
        anchors, path = map(self.placement(move).spatial, (self._anchors, self._path))
        spots = MOUNT * np.array([(0, 0, 0), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])
        tags, ends = path[samples.knot], anchors[samples.anchor] + spots[:, None]
        walls = self._between(tags, ends)
        costs = np.array(
            [np.bincount(samples.anchor, self._share * self._misfits(one, rows)) for one in walls]
        )
        costs[1:] += 1  # in doubt, the anchor's own place
        chosen = costs.argmin(axis=0)[samples.anchor], rows

        points = np.linspace(tags, ends[chosen], PIECES + 1, axis=1)
        pieces = self._walls.within(points[:, :-1], points[:, 1:])
        thickest = rows[:, None], np.argsort(-pieces, axis=1)[:, :MOST_PIECES]
        parts = pieces[thickest] * (walls[chosen] / np.maximum(pieces.sum(axis=1), 1e-9))[:, None]
        return Walled(
            walls[chosen], self._tiles((points[:, :-1] + points[:, 1:])[thickest] / 2, parts > 0), parts
        )

    def _tiles(self, points: Floats, used: np.ndarray) -> Ints:
        """Numbers for the squares that the points lie in, which grow with the site."""
        storey = self._walls.storeys_at(points[used][:, 2])
        tiles, size = np.zeros(used.shape, int), TILE
        while True:
            column, row = (points[used][:, :2] // size).T
            kinds, tiles[used] = np.unique(column + 1j * (row + storey / 1e3), return_inverse=True)
            if len(kinds) <= MOST_TILES + 4 * len(self._walls.storeys):
                return tiles
            size *= 1.3

    def _cost(self, move: Floats) -> float:
        misfit, crossed = self._evidence(move)
        return misfit + CROSSING * crossed + float(move @ move) / SHARED_ERROR**2

    def _evidence(self, move: Floats) -> tuple[float, float]:
        samples, rows, steps = self._samples, self._rows, self._steps
        anchors, path = map(self.placement(move).spatial, (self._anchors, self._path))
        wall = self._between(path[samples.knot[rows]], anchors[samples.anchor[rows]])
        crossed = self._walls.within(path[steps], path[steps + 1])
        return float(self._row_share @ self._misfits(wall, rows)), float(self._step_share @ crossed)

    def _between(self, starts: Floats, ends: Floats) -> Floats:
        wall = self._walls.between(starts, ends)[0]
        return wall / (1 + wall / MOST_WALL)

    def _misfits(self, wall: Floats, rows: Ints) -> Floats:
        """Of the delays, by a regression on the walls. The fit may have taken up an offset and a scale."""
        terms = np.column_stack([wall, np.ones_like(wall), self._samples.range[rows]])
        delay, variance = self._delay[rows], self._variance[rows]
        weighted = terms.T / variance
        fit = np.linalg.solve(weighted @ terms + np.eye(3), weighted @ delay)
        return CAUCHY**2 * np.log1p((delay - terms @ fit) ** 2 / variance / CAUCHY**2)


def _drawn(share: Floats) -> tuple[Ints, Floats]:
    """A few rows that stand for all, and the share that each then has."""
    total = share.sum()
    draws = np.searchsorted(
        np.cumsum(share), (np.arange(MOST_PATHS * (total > 0)) + 0.5) * total / MOST_PATHS
    )
    rows, counts = np.unique(draws, return_counts=True)
    return rows, counts * total / MOST_PATHS
