"""The ways through a building: round walls and furniture, through doors, and between floors."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.records import Bools, Floats
from twaa_uwb_localization.sim.stairs import Shaft
from twaa_uwb_localization.sim.storey import Grid
from twaa_uwb_localization.site import Site

NARROWEST = 0.25  # m from the middle of a body to that of a wall's cell
COMFORT = 0.8  # m: a body keeps this far from walls where it can
BEYOND_ANCHORS = 2.0  # m outside their hull that a body goes
FARTHEST = 40.0  # m of a trip on one floor
TRIPS_PER_FLOOR = 3
STEP = 0.1  # m between the points of a path
ROUNDINGS = (0.7, 0.45, 0.3, 0.15)  # m; a path's corners get the largest that keeps it off the walls


class Trip(NamedTuple):
    points: Floats  # (n, 3) on the ground; two for a flight of stairs or a lift
    arrives: bool  # or else the body goes straight on
    lift: bool = False


class Routes:
    def __init__(self, site: Site, grid: Grid, open_cells: list[Bools], shafts: list[Shaft]) -> None:
        anchors = np.array([anchor.position[:2] for anchor in site.anchors.values()])
        names = [f"the map of {name}" for name in site.floors] or ["the map"]
        self._floors = [
            _Floor(name, floor.level, cells, grid, anchors)
            for name, floor, cells in zip(names, site.storeys, open_cells, strict=True)
        ]
        self._shafts = list(shafts)
        for below in sorted(set(range(len(names) - 1)) - {shaft.below for shaft in shafts}):
            self._shafts += self._unnamed_lift(below)

    def trips(self, rng: np.random.Generator, start: int | None, wheeled: bool) -> Iterator[Trip]:
        """Without end, to random places. Wheels take no stairs."""
        place = int(rng.integers(len(self._floors))) if start is None else start
        here = rng.choice(self._floors[place].goals)
        for number in count(1):
            floor = self._floors[place]
            shafts = [s for s in self._shafts if place - s.below in (0, 1) and (s.lift or not wheeled)]
            if shafts and number % TRIPS_PER_FLOOR == 2:
                shaft = shafts[rng.integers(len(shafts))]
                up = shaft.below == place
                place += 1 if up else -1
                other = self._floors[place]
                entry = floor.nearest(shaft.foot if up else shaft.head)
                if entry != here:
                    yield Trip(floor.path(here, entry), False)
                here = other.nearest(shaft.head if up else shaft.foot)
                yield Trip(np.array([floor.nodes[entry], other.nodes[here]]), False, shaft.lift)
                floor = other
            goal = floor.goal_from(here, rng)
            yield Trip(floor.path(here, goal), True)
            here = goal

    def _unnamed_lift(self, below: int) -> list[Shaft]:
        """At the place nearest the middle that is free on both floors."""
        lower, upper = (floor.nodes[floor.goals, :2] for floor in self._floors[below : below + 2])
        shared = lower[KDTree(upper).query(lower)[0] < 1e-6]
        if not len(shared):
            return []
        place = shared[np.linalg.norm(shared - shared.mean(axis=0), axis=1).argmin()]
        return [Shaft(below, place, place, lift=True)]


class _Floor:
    """A graph of the largest connected space among the anchors, with a node on every fourth cell."""

    def __init__(self, name: str, level: float, open_cells: Bools, grid: Grid, anchors: Floats) -> None:
        pooled = open_cells[::2, ::2] & open_cells[1::2, ::2] & open_cells[::2, 1::2] & open_cells[1::2, 1::2]
        self._grid = Grid(grid.corner, 2 * grid.cell, pooled.shape)
        self._clearance = ndimage.distance_transform_edt(np.pad(pooled, 1), 2 * grid.cell)[1:-1, 1:-1]
        clearance = self._clearance[::2, ::2]
        spaces = ndimage.label(clearance >= max(NARROWEST, 3 * grid.cell), np.ones((3, 3)))[0]
        rows, columns = np.nonzero(spaces)
        places, among = self._grid.centres(2 * rows, 2 * columns), np.ones(len(rows), bool)
        for angle in np.arange(16) * np.pi / 8:
            outwards = np.array([np.cos(angle), np.sin(angle)])
            among &= places @ outwards <= (anchors @ outwards).max() + BEYOND_ANCHORS
        kept = spaces[rows, columns] == np.bincount(spaces[rows, columns][among], minlength=1).argmax()
        rows, columns, places, among = rows[kept], columns[kept], places[kept], among[kept]
        self.nodes, self.goals = np.insert(places, 2, level, axis=1), np.flatnonzero(among)
        if len(self.goals) < 2:
            raise InputError(f"{name} has no free space among the anchors: check its origin and resolution")

        effort = (1 + 3 * (1 - clearance[rows, columns] / COMFORT).clip(0)) * np.where(among, 1, 3)
        index = np.full(np.add(spaces.shape, 2), -1, np.int32)
        index[rows + 1, columns + 1] = np.arange(len(rows))
        steps = np.array([(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j])
        neighbours = np.column_stack([index[rows + 1 + i, columns + 1 + j] for i, j in steps])
        joined = neighbours >= 0
        costs = effort[neighbours] * (4 * grid.cell * np.hypot(*steps.T))
        starts = np.append(0, joined.sum(axis=1).cumsum()).astype(np.int32)
        self._graph = sparse.csr_matrix((costs[joined], neighbours[joined], starts), (len(rows),) * 2)

    def nearest(self, place: Floats) -> int:
        return int(np.linalg.norm(self.nodes[:, :2] - place, axis=1).argmin())

    def goal_from(self, here: int, rng: np.random.Generator) -> int:
        costs = dijkstra(self._graph, indices=here, limit=FARTHEST)[self.goals]
        near = self.goals[(costs > 0) & np.isfinite(costs)]
        return int(rng.choice(near if len(near) else self.goals[costs > 0]))

    def path(self, start: int, end: int) -> Floats:
        for limit in (2 * FARTHEST, np.inf):
            _, before = dijkstra(self._graph, indices=start, limit=limit, return_predecessors=True)
            if before[end] >= 0:
                break
        chain = [end]
        while chain[-1] != start:
            chain.append(before[chain[-1]])
        corners = _evenly_spaced(self.nodes[chain[::-1]])
        for rounding in ROUNDINGS:
            reach = round(4 * rounding / STEP) + 1
            mirrored = np.pad(corners, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")  # ends stay
            points = ndimage.gaussian_filter1d(mirrored, rounding / STEP, axis=0)[reach:-reach]
            if self._clearance[self._grid.cells_at(points)].min() >= NARROWEST:
                break
        return points


def _evenly_spaced(points: Floats) -> Floats:
    along = np.append(0.0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
    marks = np.linspace(0, along[-1], round(along[-1] / STEP) + 2)
    return np.column_stack([np.interp(marks, along, axis) for axis in points.T])
