"""One floor as it really is: its map's walls, each of some material, and furniture that no map shows."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from twaa_uwb_localization.records import Bools, Floats, Ints
from twaa_uwb_localization.sim.materials import BRICK, CONCRETE, METAL, PLASTERBOARD, WOOD
from twaa_uwb_localization.site import OCCUPIED, UNKNOWN, Map

WALLS = {PLASTERBOARD: 0.4, BRICK: 0.35, CONCRETE: 0.25}  # with their shares
FURNITURE = {WOOD: 0.7, METAL: 0.3}
BEHIND_A_FACE = 0.15  # m of unknown cells that are wall, since a scanner sees only its face
STRAIGHT = 0.7  # m: a wall runs at least this far, and is thinner
PATCH = 5.0  # m of a slanting or curved wall that are of one material
AISLE = 0.9  # m left free round furniture, so that it shuts no way
MOST_TRIES = 100_000


@dataclass(frozen=True)
class Grid:
    """Square cells along the site's axes, by y and then x."""

    corner: Floats
    cell: float
    shape: tuple[int, int]

    def cells_at(self, points: Floats) -> tuple[Ints, Ints]:
        """Points beyond the grid get the nearest cell."""
        x, y = np.moveaxis((points[..., :2] - self.corner) / self.cell, -1, 0)
        return y.clip(0, self.shape[0] - 1).astype(int), x.clip(0, self.shape[1] - 1).astype(int)

    def centres(self, rows: Ints, columns: Ints) -> Floats:
        return self.corner + self.cell * (np.stack([columns, rows], axis=-1) + 0.5)

    def count(self, length: float) -> int:
        return max(round(length / self.cell), 1)


class Storey:
    """`things` numbers the wall or piece of furniture in each cell, or is 0. It indexes the other arrays."""

    def __init__(self, plan: Map | None, grid: Grid, rng: np.random.Generator) -> None:
        self._grid, self._rng = grid, rng
        solid, self.open = np.zeros(grid.shape, bool), np.ones(grid.shape, bool)
        if plan:
            solid, self.open = _read(plan, grid)
        self.things = _separate_walls(solid, grid)
        self.thickness = _thicknesses(self.things) * grid.cell
        self.materials = rng.choice(list(WALLS), len(self.thickness), p=list(WALLS.values()))
        self.height = np.full(len(self.thickness), np.inf)

    def furnish(self, density: float, kept_clear: Bools) -> None:
        """Try `density` pieces on each square metre, and keep those that leave an aisle all round."""
        grid, rng, aisle = self._grid, self._rng, self._grid.count(AISLE)
        pieces: list[tuple[float, float]] = []
        for _ in range(min(round(density * self.things.size * grid.cell**2), MOST_TRIES)):
            depth, width, height = rng.uniform((0.4, 0.8, 1.2), (0.6, 2.0, 2.1))
            size, low = rng.permutation([grid.count(depth), grid.count(width)]), rng.integers(grid.shape)
            around = tuple(map(slice, np.maximum(low - aisle, 0), low + size + aisle))
            if self.open[around].all() and not kept_clear[around].any():
                piece = tuple(map(slice, low, low + size))
                self.things[piece], self.open[piece] = len(self.height) + len(pieces), False
                pieces.append((depth, height))
        depths, heights = np.reshape(pieces, (-1, 2)).T
        materials = rng.choice(list(FURNITURE), len(pieces), p=list(FURNITURE.values()))
        self.thickness, self.height = np.append(self.thickness, depths), np.append(self.height, heights)
        self.materials = np.vstack([self.materials, materials])


def _read(plan: Map, grid: Grid) -> tuple[Bools, Bools]:
    """The grid's solid cells, and those known to be free."""
    occupied, unknown = plan.cells > OCCUPIED / 2, plan.cells == UNKNOWN
    behind = ndimage.maximum_filter(occupied, 2 * round(BEHIND_A_FACE / plan.resolution) + 1)
    solid = occupied | (unknown & behind)
    scale = grid.cell / plan.resolution
    solid = ndimage.maximum_filter(solid, math.ceil(scale - 0.05) or 1)  # no wall falls between two cells
    cos, sin = math.cos(plan.origin[2]), math.sin(plan.origin[2])
    turn = np.array([[cos, -sin], [sin, cos]])  # from y and x to the map's row and column
    first = turn @ (grid.corner + grid.cell / 2 - plan.origin[:2])[::-1] / plan.resolution - 0.5
    kinds = np.where(solid, np.uint8(1), np.uint8(2) * ~unknown)
    kinds = ndimage.affine_transform(kinds, scale * turn, first, grid.shape, order=0, mode="grid-constant")
    return kinds == 1, kinds == 2


def _separate_walls(solid: Bools, grid: Grid) -> Ints:
    """A wall ends at a door or where it meets another."""
    run = grid.count(STRAIGHT) | 1
    along, across = (ndimage.grey_opening(solid, size) for size in ((1, run), (run, 1)))
    rows, columns = (np.arange(size) // grid.count(PATCH) % 2 == 0 for size in grid.shape)
    rest, chequer = solid & (along == across), rows[:, None] ^ columns
    walls = np.zeros(grid.shape, np.int32)
    for kind in (along & ~across, across & ~along, rest & chequer, rest & ~chequer):
        walls[kind] = ndimage.label(kind, np.ones((3, 3)))[0][kind] + walls.max()
    return walls


def _thicknesses(walls: Ints) -> Floats:
    """In cells: twice the area over the length of the faces."""
    rows, columns = np.nonzero(walls)
    air, own = np.pad(walls == 0, 1), walls[rows, columns]
    faces = sum(air[rows + i, columns + j].astype(int) for i, j in ((0, 1), (2, 1), (1, 0), (1, 2)))
    area = np.bincount(own, minlength=1)
    return 2 * area / np.maximum(np.bincount(own, faces, minlength=1), 2 * np.sqrt(area) + 1e-9)
