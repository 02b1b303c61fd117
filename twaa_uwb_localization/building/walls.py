"""How much wall, and how many slabs, lie on the straight path between two points."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twaa_uwb_localization.compiled import compiled, inner
from twaa_uwb_localization.records import Bools, Floats, Ints
from twaa_uwb_localization.site import OCCUPIED, UNKNOWN, Floor, Map, Site, Vector

CELL = 0.2  # m; a position is rarely known better, and a path is sampled as finely
THICKEST_WALL = 0.45  # m: faces this close have a wall between them. A door is wider.
DEEPEST_UNSEEN = 1.5  # m: likewise, if the scanner saw nothing between them, as inside a rack
SOLID, FAINT = 255, 3  # the densities of a cell that is all wall, and of one beside a wall
LONGEST_CHORD = 0.9  # m, per unit of peak density: refraction keeps a path to about twice a wall's thickness

STOREY = np.dtype(
    [(name, "f8") for name in ("level", "x", "y", "cos", "sin")]  # the grid's corner, and its yaw
    + [(name, "i8") for name in ("start", "rows", "columns")]  # its place in `density`
)


class Walls(NamedTuple):
    """Every floor's grid of wall density, in the form that compiled code takes."""

    storeys: NDArray[np.void]  # lowest first
    density: NDArray[np.uint8]

    def between(self, starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
        """Metres of wall, and the count of slabs, for points (..., 3) that broadcast together."""
        starts, ends = np.broadcast_arrays(starts, ends)
        first, last = (np.array(points, float, order="C").reshape(-1, 3) for points in (starts, ends))
        found = np.empty((2, len(first)))
        _measure(self, first, last, found)
        return found[0].reshape(starts.shape[:-1]), found[1].reshape(starts.shape[:-1])

    def storeys_at(self, z: Floats) -> Ints:
        return np.searchsorted(self.storeys["level"][1:], z, side="right")

    def cells_at(self, points: Floats) -> tuple[Ints, Bools]:
        """Where in `density` those of the points (n, 3) lie that are on a map, and which those are."""
        grid = self.storeys[self.storeys_at(points[:, 2])]
        x, y = (points[:, 0] - grid["x"]) / CELL, (points[:, 1] - grid["y"]) / CELL
        u, v = grid["cos"] * x + grid["sin"] * y, grid["cos"] * y - grid["sin"] * x
        inside = (u >= 0) & (u < grid["columns"]) & (v >= 0) & (v < grid["rows"])
        return (grid["start"] + v.astype(int) * grid["columns"] + u.astype(int))[inside], inside

    def within(self, starts: Floats, ends: Floats, samples: int = 4) -> Floats:
        """Metres of short steps (..., 3) that lie inside walls, whether or not they come out again."""
        points = np.linspace(starts, ends, 2 * samples + 1, axis=-2)[..., 1::2, :].reshape(-1, 3)
        (cells, inside), share = self.cells_at(points), np.zeros(len(points))
        share[inside] = self.density[cells] / SOLID
        return share.reshape(*starts.shape[:-1], samples).mean(-1) * np.linalg.norm(
            (ends - starts)[..., :2], axis=-1
        )


def walls_of(site: Site) -> Walls:
    return _walls(tuple(site.storeys))


@lru_cache(maxsize=4)  # all the bodies of a site share one
def _walls(floors: tuple[Floor, ...]) -> Walls:
    storeys, grids, start = np.zeros(len(floors), STOREY), [], 0
    for place, floor in enumerate(floors):
        grid = wall_density(floor.map) if floor.map else np.zeros((0, 0), np.uint8)
        x, y, yaw = floor.map.origin if floor.map else (0.0, 0.0, 0.0)
        storeys[place] = (floor.level, x, y, math.cos(yaw), math.sin(yaw), start, *grid.shape)
        grids.append(grid.ravel())
        start += grid.size
    return Walls(storeys, np.concatenate(grids))


def solid_cells(plan: Map) -> NDArray[np.bool_]:
    """The occupied cells, and those between a wall's two faces, which are all that a scanned map shows."""
    from scipy.ndimage import grey_closing  # slow to import, and many sites have no map

    occupied = plan.cells > OCCUPIED / 2
    thin, deep = (
        grey_closing(occupied.view(np.uint8), 2 * round(gap / plan.resolution / 2) + 1).view(bool)
        for gap in (THICKEST_WALL, DEEPEST_UNSEEN)
    )
    return thin | (deep & (plan.cells == UNKNOWN))


def wall_density(plan: Map) -> NDArray[np.uint8]:
    """The share of each cell of size CELL that is wall, blurred so that no path slips through a thin one."""
    from PIL import Image
    from scipy.ndimage import gaussian_filter

    rows, columns = (math.ceil(size * plan.resolution / CELL) for size in plan.cells.shape)
    box = (0, 0, columns * CELL / plan.resolution, rows * CELL / plan.resolution)
    solid = Image.fromarray(solid_cells(plan).view(np.uint8) * np.uint8(SOLID))
    padded = solid.crop((0, 0, math.ceil(box[2]), math.ceil(box[3])))
    coarse = np.asarray(padded.resize((columns, rows), Image.Resampling.BOX, box), np.float32)
    return np.rint(gaussian_filter(coarse, 0.7, mode="constant")).astype(np.uint8)


@inner
def storey_at(walls: Walls, z: float) -> int:
    """The highest floor that is not above z, or the lowest."""
    place = 0
    while place + 1 < len(walls.storeys) and walls.storeys[place + 1].level <= z:
        place += 1
    return place


@inner
def wall_length(walls: Walls, start: Floats | Vector, end: Floats | Vector) -> float:
    """Each floor's map counts for the part of the path that lies between its level and the next."""
    if start[2] > end[2]:
        start, end = end, start
    lowest, highest = storey_at(walls, start[2]), storey_at(walls, end[2])
    total, entered = 0.0, 0.0
    for place in range(lowest, highest + 1):
        left = 1.0 if place == highest else (walls.storeys[place + 1].level - start[2]) / (end[2] - start[2])
        dx, dy = end[0] - start[0], end[1] - start[1]
        x, y, share = start[0] + entered * dx, start[1] + entered * dy, left - entered
        total += _across(walls, place, x, y, share * dx, share * dy)
        entered = left
    return total


@inner
def _across(walls: Walls, place: int, x: float, y: float, dx: float, dy: float) -> float:
    """It takes one sample in each column of the grid, or in each row if the path crosses more of those."""
    grid = walls.storeys[place]
    if grid.rows == 0 or not 0 < math.hypot(dx, dy) < 1e4:  # no radio reaches further
        return 0.0
    x, y, dx, dy = (x - grid.x) / CELL, (y - grid.y) / CELL, dx / CELL, dy / CELL
    u, v = grid.cos * x + grid.sin * y - 0.5, grid.cos * y - grid.sin * x - 0.5
    du, dv = grid.cos * dx + grid.sin * dy, grid.cos * dy - grid.sin * dx
    sizes, strides = (grid.columns, grid.rows), (1, grid.columns)
    if abs(dv) > abs(du):
        u, v, du, dv, sizes, strides = v, u, dv, du, (grid.rows, grid.columns), (grid.columns, 1)
    slope, end = dv / du, min(math.floor(max(u, u + du)) + 1, sizes[0])
    step, first = CELL * math.hypot(1, slope), max(math.ceil(min(u, u + du)), 0)
    total = chord = peak = beside = last = 0.0
    for along in range(first, end + 1):
        aside, density = v + slope * (along - u), 0.0
        if along < end and 0 <= aside < sizes[1] - 1:
            cell, share = grid.start + along * strides[0] + int(aside) * strides[1], aside - int(aside)
            density = (1 - share) * walls.density[cell] + share * walls.density[cell + strides[1]]
        if density > FAINT:
            chord, peak, last = chord + density, max(peak, density), density
            beside = density if along == first else beside
        elif chord:  # one wall ends here, and its peak shows how thick it is
            # An end of the path may lie in a wall's blur. The wall is crossed only if it rises above that.
            peak = min(peak, 2 * (peak - max(beside, last * (along == end))))
            total, chord, peak, beside = total + min(chord * step, peak * LONGEST_CHORD), 0.0, 0.0, 0.0
    return total / SOLID


@compiled
def _measure(walls: Walls, starts: Floats, ends: Floats, found: Floats) -> None:
    for row in range(len(starts)):
        found[0, row] = wall_length(walls, starts[row], ends[row])
        found[1, row] = abs(storey_at(walls, starts[row, 2]) - storey_at(walls, ends[row, 2]))
