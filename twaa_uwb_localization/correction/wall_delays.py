"""A delay for each wall of a map, shrunk towards the common one, beside the radios' offsets."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse.linalg import lsmr

from twaa_uwb_localization.building.walls import CELL, SOLID, Walls
from twaa_uwb_localization.correction.building import HEADROOM, expected_delay
from twaa_uwb_localization.correction.offsets import LEAST_SIGMA, robust_sigma
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.records import Floats, Ints

DIRECTIONS, RUN = 8, 11  # a cell belongs to the direction in which this many cells hold the most wall
PIECE = 3.0  # m: a long wall may change its material
WALL_SIGMA, PIECE_SIGMA = 0.4, 0.3  # m/m: a wall's delay from the common one, and a piece's from its wall's
OFFSET_SIGMA, SLOPE_SIGMA = 0.06, 0.03  # m, and m per metre of distance
REPEATS = 4.0  # neighbouring paths share their errors, so this many count as one
TRACK_SIGMA = 0.5  # m: of a position that came from the same ranges
BATCH = 2000  # paths


@dataclass(frozen=True)
class Paths:
    """Ranges between places that are known, or estimated."""

    start: Floats  # (n, 3): the tag
    end: Floats  # the anchor
    error: Floats  # measured minus the distance
    anchor: Ints
    tag: Ints
    moment: Ints | None = None  # with no truth: paths of one moment share the error of their position

    @property
    def distance(self) -> Floats:
        return np.linalg.norm(self.start - self.end, axis=1)


@dataclass(frozen=True)
class WallFit:
    own: NDArray[np.uint8]  # as in `Building`
    delays: Floats  # m/m, of each wall that the paths showed
    common: float
    anchors: Floats
    tags: Floats
    slope: float  # what furniture, and walls that no map shows, add per metre of distance


class Pieces:
    """The maps' cells, as pieces of straight walls."""

    def __init__(self, walls: Walls) -> None:
        self.walls, keys, count = walls, [], 0
        for storey in walls.storeys:
            shape = storey["rows"], storey["columns"]
            grid = walls.density[storey["start"] :][: math.prod(shape)].reshape(shape)
            wall = _straight_walls(grid) if grid.size else np.zeros(shape, int)
            tiles = (np.indices(shape) * (CELL / PIECE)).astype(int)
            keys.append(((wall + count) * (wall > 0) * 2**20 + tiles[0] * 2**10 + tiles[1]).ravel())
            count += wall.max(initial=0)
        found, self.of_cell = np.unique(np.concatenate(keys), return_inverse=True)
        self.wall, self.count = found // 2**20, count + 1

    def lengths(self, paths: Paths) -> sparse.csr_matrix:
        """Each path's length of wall, shared among the pieces that it crosses."""
        batches = [slice(first, first + BATCH) for first in range(0, len(paths.error), BATCH)]
        met = sparse.vstack([self._met(paths.start[part], paths.end[part]) for part in batches])
        total = self.walls.between(paths.start, paths.end)[0]
        return (sparse.diags(total / np.maximum(np.ravel(met.sum(axis=1)), 1)) @ met).tocsr()

    def _met(self, start: Floats, end: Floats) -> sparse.csr_matrix:
        steps = (np.linalg.norm(end - start, axis=1) / CELL).astype(int) + 1
        path = np.repeat(np.arange(len(steps)), steps)
        along = (np.arange(len(path)) - (steps.cumsum() - steps)[path] + 0.5) / steps[path]
        cell, inside = self.walls.cells_at(start[path] + along[:, None] * (end - start)[path])
        entries = self.walls.density[cell].astype(float), (path[inside], self.of_cell[cell])
        met = sparse.csr_matrix(entries, shape=(len(steps), len(self.wall)))
        met.eliminate_zeros()
        return met


def _straight_walls(grid: NDArray[np.uint8]) -> Ints:
    """A number for each connected stretch of one direction, and 0 for no wall."""
    along, sums = np.arange(RUN) - RUN // 2, []
    for angle in np.arange(DIRECTIONS) * np.pi / DIRECTIONS:
        line = np.zeros((RUN, RUN), np.float32)
        rows, columns = np.rint(np.outer([np.sin(angle), np.cos(angle)], along)).astype(int) + RUN // 2
        np.add.at(line, (rows, columns), 1)
        sums.append(ndimage.correlate(grid.astype(np.float32), line, mode="constant"))
    direction, core = np.argmax(sums, axis=0), grid > 0.6 * ndimage.maximum_filter(grid, 3)
    core &= grid > 0.25 * ndimage.maximum_filter(grid, 5)
    wall = np.zeros(grid.shape, int)
    for index in range(DIRECTIONS):
        labels = ndimage.label(core & (direction == index), np.ones((3, 3)))[0]
        wall += (labels + wall.max()) * (labels > 0)
    nearest = ndimage.distance_transform_edt(wall == 0, return_distances=False, return_indices=True)
    return wall[tuple(nearest)] * (grid > 0)


def fit_walls(pieces: Pieces, paths: Paths, size: float) -> WallFit:
    """Robust regression. `size` is how many times larger this radio's errors are than those of UWB."""
    walls, lengths, count = pieces.walls, pieces.lengths(paths), len(paths.error)
    usual = expected_delay(walls, paths.start, paths.end)
    by_wall = lengths @ _indicator(pieces.wall, pieces.count)
    blocks = [
        (np.ones((count, 1)), 10.0),
        (_indicator(paths.anchor), OFFSET_SIGMA * size),
        (_indicator(paths.tag), OFFSET_SIGMA * size),
        (paths.distance[:, None], SLOPE_SIGMA * size),
        (lengths.sum(axis=1), Config.wall_delay_sigma),
        (by_wall, WALL_SIGMA),
        (lengths, PIECE_SIGMA),
    ]
    if paths.moment is not None:
        away = (paths.start - paths.end) / np.maximum(paths.distance, CELL)[:, None]
        blocks += [(sparse.diags(axis) @ _indicator(paths.moment), TRACK_SIGMA * size) for axis in away.T[:2]]
    design = sparse.hstack([sparse.csr_matrix(block) * sigma for block, sigma in blocks]).tocsr()

    target, unit = paths.error - usual, sparse.identity(design.shape[1])
    growth = np.hypot(1.0, usual / size / 0.5)  # paths through much wall scatter more
    left, values = target - np.median(target), np.zeros(design.shape[1])
    for _ in range(6):
        sigma = max(robust_sigma(left / growth), LEAST_SIGMA * size) * growth
        root = (REPEATS * (sigma**2 + left**2 / 2)) ** -0.5  # Cauchy's weights
        system = sparse.vstack([sparse.diags(root) @ design, unit]).tocsr()
        norms = np.sqrt(np.ravel(system.power(2).sum(axis=0)))
        wanted = np.concatenate([root * target, np.zeros(len(values))])
        values = lsmr(system @ sparse.diags(1 / norms), wanted, maxiter=300, x0=values * norms)[0] / norms
        left = target - design @ values

    parts = np.split(values, np.cumsum([block.shape[1] for block, _ in blocks]))
    common, anchors, tags, slope, of_all, of_wall, of_piece = (
        part * sigma for part, (_, sigma) in zip(parts[:7], blocks, strict=False)
    )
    delay = np.maximum(Config.wall_delay + of_all + of_wall[pieces.wall] + of_piece, 0.0)
    own = walls.density * (delay / Config.wall_delay)[pieces.of_cell] / HEADROOM
    shown = np.ravel(by_wall.sum(axis=0)) > 2.0  # m, over all paths
    delays = np.maximum(Config.wall_delay + of_all + of_wall[shown], 0.0)
    return WallFit(
        np.rint(np.minimum(own, SOLID)).astype(np.uint8), delays, common[0], anchors, tags, slope[0]
    )


def _indicator(index: Ints, count: int = 0) -> sparse.csr_matrix:
    shape = len(index), max(count, index.max(initial=0) + 1)
    return sparse.csr_matrix((np.ones(len(index)), (np.arange(len(index)), index)), shape=shape)
