"""One floor as a grid: the area to be served, and the spots where an anchor can be fixed."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from scipy import ndimage

from twaa_uwb_localization.building.walls import solid_cells
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.planning.inside import enclosed, wide
from twaa_uwb_localization.records import Bools, Floats, Ints
from twaa_uwb_localization.site import FREE, OCCUPIED, UNKNOWN, Map

CELL = 0.1  # m
MOST_CELLS = 2e6  # of a floor; a larger one gets larger cells
LONGEST_OUTLINE = 1002.0  # m, with its walls
SHORTEST_WALL = 1.0  # m: less may be a bin, or the leg of a table
SHORTEST_FACE = 0.7  # m
OUTER_WALL = 0.3  # m thick, round an outline
LEAST_ENCLOSED = 1 / 3  # of the walls' convex hull, or else the map shows no outer wall


@dataclass(frozen=True)
class Space:
    """The grid lies along its map's axes, by row and then column."""

    origin: tuple[float, float, float]  # x, y and yaw of its corner
    cell: float
    solid: Bools
    inside: Bools
    is_enclosed: bool = True

    def centres(self, rows: Ints, columns: Ints) -> Floats:
        x, y, yaw = self.origin
        turned = self.cell * np.exp(1j * yaw) * (columns + 0.5 + 1j * (rows + 0.5))
        return np.column_stack([x + turned.real, y + turned.imag])

    def within(self, shape: Any) -> Bools:
        """The cells that are inside both the building and the shape."""
        found = self.inside.copy()
        found[self.inside] = shapely.intersects_xy(shape, self.centres(*np.nonzero(self.inside)))
        return found

    def along_walls(self) -> list[Bools]:
        """The cells that stand one cell clear of a wall, by the side on which it lies."""
        pieces = ndimage.label(self.solid, np.ones((3, 3)))[0]
        sizes = [max(part.stop - part.start for part in box) for box in ndimage.find_objects(pieces)]
        walls = np.pad((self.cell * np.array([0, *sizes]) >= SHORTEST_WALL)[pieces], 2)
        clear = self.inside & ~ndimage.maximum_filter(self.solid, 3)
        # The end of a wall is no place for an anchor: it is a door's jamb, and paths from it graze the wall.
        face = round(SHORTEST_FACE / self.cell) | 1
        along, across = (ndimage.grey_opening(walls, size) for size in ((1, face), (face, 1)))
        slanting = walls & ~ndimage.maximum_filter(along | across, 3)
        along, across = along | slanting, across | slanting
        sides = (along[:-4, 2:-2], along[4:, 2:-2], across[2:-2, :-4], across[2:-2, 4:])
        return [clear & side for side in sides]

    def in_the_open(self) -> Bools:
        return self.inside & ~ndimage.maximum_filter(self.solid, 5)


def space_of(plan: Map, outline: Any = None) -> Space:
    """An outline says what is inside. Without one, the walls do."""
    known = ndimage.find_objects((plan.cells != UNKNOWN).view(np.uint8)) or [(slice(0, 1),) * 2]
    box = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in known[0])
    cells = plan.cells[box]
    wanted = max(CELL, plan.resolution * math.sqrt(cells.size / MOST_CELLS))
    step = max(round(wanted / plan.resolution), 1)
    solid = pooled(solid_cells(Map(cells, plan.resolution, plan.origin)), step)
    free = ~pooled(cells == UNKNOWN, step) & ~solid
    parts = max(round(plan.resolution / wanted), 1)  # of a coarse map's cell, to get near its walls
    solid, free = (each.repeat(parts, 0).repeat(parts, 1) for each in (solid, free))

    x, y, yaw = plan.origin
    corner = complex(x, y) + plan.resolution * np.exp(1j * yaw) * complex(box[1].start, box[0].start)
    origin, cell = (corner.real, corner.imag, yaw), step * plan.resolution / parts
    whole = Space(origin, cell, solid, wide(free, cell), is_enclosed=False)
    if outline is not None:
        return Space(origin, cell, solid, whole.within(outline))
    if not solid.any():
        return whole
    inside = enclosed(solid, free, cell)
    rows = np.flatnonzero(solid.any(axis=1))
    first, last = solid[rows].argmax(axis=1), solid.shape[1] - solid[rows, ::-1].argmax(axis=1)
    ends = np.column_stack([np.tile(rows, 2), np.append(first, last)])
    hull = shapely.convex_hull(shapely.multipoints(ends)).area
    is_enclosed = inside.sum() > LEAST_ENCLOSED * min(hull, whole.inside.sum())
    return Space(origin, cell, solid, inside) if is_enclosed else whole


def map_of(outline: Any) -> Map:
    """An empty hall of that shape."""
    low, high = np.reshape(outline.bounds, (2, 2))
    if not max(high - low) <= LONGEST_OUTLINE:
        raise InputError(f"the area is {max(high - low):,.0f} m across, and must be under 1 km")
    cell = max(CELL, math.sqrt(np.prod(high - low) / MOST_CELLS))
    thickness = max(round(OUTER_WALL / cell), 1)
    corner = low - (thickness + 1) * cell
    x, y = (np.arange(corner[axis] + cell / 2, high[axis] + (thickness + 1) * cell, cell) for axis in (0, 1))
    free = shapely.intersects_xy(outline, x, y[:, None])
    cells = np.where(free, FREE, np.where(ndimage.maximum_filter(free, 2 * thickness + 1), OCCUPIED, UNKNOWN))
    return Map(cells.astype(np.int8), cell, (corner[0], corner[1], 0.0))


def pooled(cells: Bools, step: int) -> Bools:
    """Whether any cell of each square block is set."""
    for axis in (0, 1):
        cells = np.logical_or.reduceat(cells, np.arange(0, cells.shape[axis], step), axis)
    return cells
