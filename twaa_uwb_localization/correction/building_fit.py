"""Learning a building's walls and places from a reference pose."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from twaa_uwb_localization.building.walls import Walls, walls_of
from twaa_uwb_localization.correction.building import ANGLES, BIAS, SPREAD, Building, anchors_of, is_same_map
from twaa_uwb_localization.correction.features import PLACE
from twaa_uwb_localization.correction.offsets import lasting_share, robust_sigma
from twaa_uwb_localization.correction.places import LEAST_SPREAD, Places
from twaa_uwb_localization.correction.samples import Walks
from twaa_uwb_localization.correction.wall_delays import Paths, Pieces, WallFit, fit_walls
from twaa_uwb_localization.records import Floats, Run
from twaa_uwb_localization.site import Site

RING, MOST_RINGS = 0.4, 128  # m; rings are wider where the anchors reach further
THROUGH_WALLS = 0.02  # the share of paths that cross a mapped wall or a slab, from which those are learned
ROOM = 12.0  # m: across a smaller area, the pattern's own terms follow the places
BLOCKED, SKEW = 0.35, 1.25  # m that the longest twentieth reads long; and the long tail over the short one
STRETCH = 4.0  # m of path
MOST_PATHS = 60_000


def shared_walls(runs: Sequence[Run]) -> Walls:
    """The runs' maps, or none if they differ."""
    first, *others = (walls_of(run.site) for run in runs)
    same = all(is_same_map(first, other, anchors_of(runs[0].site)) for other in others)
    return first if same else walls_of(Site({}, {}))


def crosses_walls(walls: Walls, paths: Paths) -> bool:
    length, slabs = walls.between(paths.start, paths.end)
    return bool(np.mean((length > 0.05) | (slabs > 0)) > THROUGH_WALLS)


def is_building(walks: Walks, runs: Sequence[Run], beyond: Floats) -> bool:
    """Whether walls are in the way, by a map or by the errors `beyond` the offsets."""
    paths = _paths(walks)
    if any(crosses_walls(walls_of(run.site), paths) for run in runs):
        return True
    short, long, longest = np.quantile(beyond, [0.1, 0.9, 0.95])
    return bool(
        math.hypot(*np.ptp(paths.start, axis=0)) > ROOM and longest > BLOCKED and long > -SKEW * short
    )


def _paths(walks: Walks) -> Paths:
    samples = walks.samples
    end = np.array([at for spots in walks.places.values() for at in spots], float)[samples.spot]
    return Paths(
        end + samples.features[:, PLACE : PLACE + 3], end, samples.error, samples.anchor, samples.tag
    )


def of_walls(walls: Walls, fit: WallFit, reach: float, spots: int, coarseness: float) -> Building:
    """With no layer but the first. The slope holds its value beyond `reach`."""
    ring = max(RING, reach / MOST_RINGS)
    distances = (np.arange(int(reach / ring) + 1) + 0.5) * ring
    cells = np.zeros((1, ANGLES, len(distances), 3), np.float32)
    cells[..., BIAS] = fit.slope * distances
    return Building(*walls, fit.own, cells, np.zeros((spots, len(walls.storeys)), int), ring, coarseness)


class PlaceFit:
    """The walls first, since they carry over to places that nobody walked; then what they leave."""

    def __init__(self, walks: Walks, walls: Walls, coarseness: float) -> None:
        self._samples, paths = walks.samples, _paths(walks)
        fit, place = fit_walls(Pieces(walls), paths, coarseness), paths.start - paths.end
        level = np.hypot(place[:, 0], place[:, 1])
        bare = of_walls(walls, fit, level.max(), len(walks.anchor_of_spot), coarseness)
        pairs = np.column_stack([self._samples.spot, walls.storeys_at(paths.start[:, 2])])
        pairs, layer = np.unique(pairs, axis=0, return_inverse=True)
        bare.layers[tuple(pairs.T)] = np.arange(len(pairs)) + 1
        self._bare, self.delays = bare, fit.delays
        self._shared = bare.delay(paths.start, paths.end) + fit.slope * level
        self._offsets = fit.common + fit.anchors[paths.anchor] + fit.tags[paths.tag]
        travel = np.linalg.norm(np.diff(paths.start, axis=0, prepend=paths.start[:1]), axis=1)
        stretch = (np.minimum(travel, STRETCH).cumsum() / STRETCH).astype(int)
        self._places = Places(place, layer.ravel() + 1, stretch, bare.ring, bare.cells.shape[2])

    def held_out(self) -> Floats:
        """What the building adds to each sample, by places fitted without its stretch of the path."""
        return self._shared + self._places.fit(self._samples.error - self._shared - self._offsets)[1]

    def finish(self, left: Floats) -> Building:
        """`left` is each sample's error after the rest of the model."""
        bare, error = self._bare, left - self._shared
        cells, held_out = self._places.fit(error)
        first = bare.cells.copy()
        first[..., SPREAD] = self._places.add_spreads(cells, error, error - held_out)
        cells[..., BIAS] += first[..., BIAS]
        cells = np.concatenate([first, cells])
        white = robust_sigma(error - held_out) ** 2 * (1 - lasting_share(self._samples, error - held_out))
        lasting = np.sqrt(np.maximum(cells[..., SPREAD] ** 2 - white, cells[..., SPREAD] ** 2 / 4))
        cells[..., SPREAD] = np.maximum(lasting / bare.coarseness, LEAST_SPREAD)
        return replace(bare, cells=cells)
