"""The building that a site's maps and floors describe, and what it does to the signals in it."""

from typing import NamedTuple

import numpy as np

from twaa_uwb_localization.records import Bools, Floats, Ints
from twaa_uwb_localization.sim.materials import CONCRETE, transmission
from twaa_uwb_localization.sim.routes import Routes
from twaa_uwb_localization.sim.seeds import stream
from twaa_uwb_localization.sim.settings import SimulationSettings
from twaa_uwb_localization.sim.stairs import shafts
from twaa_uwb_localization.sim.storey import Grid, Storey
from twaa_uwb_localization.site import Site

CELL = 0.05  # m
MOST_CELLS = 12e6  # of a floor; a larger one gets larger cells
MARGIN = 8.0  # m of the maps beyond the anchors that are used
SLAB = 0.2  # m of concrete
MOST_TRACED = 32  # of a tag's anchors, the nearest; the others are not heard
MOST_SAMPLES = 1_000_000  # traced at once
WAY_ROUND_A_WALL, WAY_ROUND_FURNITURE = 9.0, 2.0  # dB: the most that each takes from the reflections


class Obstruction(NamedTuple):
    delay: Floats  # m, of the direct path
    direct_loss: Floats  # dB
    reflected_loss: Floats  # dB, of all that arrives by other ways


class Building:
    """The materials and the furniture last from walk to walk, so they come from `hardware_seed`."""

    def __init__(self, site: Site, settings: SimulationSettings) -> None:
        self._anchors = np.array([anchor.position for anchor in site.anchors.values()])
        self._slab_loss = settings.slab_loss
        self.levels = np.array([floor.level for floor in site.storeys])
        low, high = self._anchors[:, :2].min(axis=0) - MARGIN, self._anchors[:, :2].max(axis=0) + MARGIN
        cell = max(CELL, float(np.sqrt(np.prod(high - low) / MOST_CELLS)))
        columns, rows = (4 * np.ceil((high - low) / cell / 4)).astype(int).tolist()
        self.grid = Grid(np.floor(low), cell, (rows, columns))

        ways_up = shafts(site)
        kept_clear = np.zeros(self.grid.shape, bool)
        for start, end in [*((each, each) for each in self._anchors), *((s.foot, s.head) for s in ways_up)]:
            kept_clear[self.grid.cells_at(np.linspace(start, end))] = True
        self.storeys = []
        for place, floor in enumerate(site.storeys):
            storey = Storey(floor.map, self.grid, stream(settings.hardware_seed, "storey", str(place)))
            storey.furnish(settings.furniture if floor.map else 0.0, kept_clear)
            self.storeys.append(storey)
        self.routes = Routes(site, self.grid, [storey.open for storey in self.storeys], ways_up)

    def obstruction(self, tags: Floats) -> Obstruction:
        """Between each place (n, 3) and each anchor, as (n, anchors)."""
        distance = np.linalg.norm(self._anchors - tags[:, None], axis=-1)
        found = np.zeros((3, *distance.shape))
        found[1:] = 1e3
        rounds, anchors = np.nonzero(distance.argsort(axis=1).argsort(axis=1) < MOST_TRACED)
        batches = 1 + int(distance[rounds, anchors].sum() / self.grid.cell / MOST_SAMPLES)
        for at, to in zip(np.array_split(rounds, batches), np.array_split(anchors, batches), strict=True):
            found[:, at, to] = self._trace(tags[at], self._anchors[to] - tags[at])
        return Obstruction(*found)

    def _trace(self, starts: Floats, spans: Floats) -> Floats:
        lengths = np.linalg.norm(spans, axis=1).clip(1e-6)
        counts = np.ceil(lengths / self.grid.cell).astype(int)
        link = np.repeat(np.arange(len(starts)), counts)
        share = (np.arange(len(link)) - np.repeat(counts.cumsum() - counts, counts) + 0.5) / counts[link]
        points = (np.repeat(starts.T, counts, axis=1) + share * np.repeat(spans.T, counts, axis=1)).T
        cells, floors = self.grid.cells_at(points), self._floor_at(points[:, 2])

        slabs = np.abs(self._floor_at(starts[:, 2]) - self._floor_at(starts[:, 2] + spans[:, 2]))
        steepness = (np.abs(spans[:, 2]) / lengths).clip(1e-3)
        delay, loss = transmission(np.array([CONCRETE]), np.array([SLAB]), np.append(steepness, 1.0))
        slant = loss[:-1] - loss[-1]
        found = slabs * np.array([delay[:-1], self._slab_loss + slant, self._slab_loss + slant / 2])
        for place, storey in enumerate(self.storeys):
            things = storey.things[cells]
            hits = np.flatnonzero((things > 0) & (floors == place))
            hits = hits[points[hits, 2] - self.levels[place] < storey.height[things[hits]]]
            middle, samples = _runs(hits, link)
            thing, chord = things[middle], samples * (lengths / counts)[link[middle]]
            thickness = np.minimum(storey.thickness[thing], chord)
            delay, loss = transmission(storey.materials[thing], thickness, thickness / chord)
            way_round = np.where(np.isinf(storey.height[thing]), WAY_ROUND_A_WALL, WAY_ROUND_FURNITURE)
            for total, each in zip(found, (delay, loss, np.minimum(loss, way_round)), strict=True):
                total += np.bincount(link[middle], each, len(starts))
        return found

    def _floor_at(self, z: Floats) -> Ints:
        """A slab's top is a floor's level, and an anchor may lie on it."""
        return np.searchsorted(self.levels[1:] - SLAB / 2, z)


def _runs(hits: Ints, link: Ints) -> tuple[Ints, Ints]:
    """The middle and the length of each unbroken run of one link's samples."""
    begins: Bools = (np.diff(hits, prepend=-2) > 1) | (np.diff(link[hits], prepend=-1) > 0)
    first = np.flatnonzero(begins)
    lengths = np.diff(first, append=len(hits))
    return hits[first + lengths // 2], lengths
