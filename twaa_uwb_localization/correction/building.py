"""What a model knows of a building: its walls' own delays, and each anchor's bias and spread by place.

The solver adds the usual delay of the site's walls itself, so this supplies only the rest. Shadows run
away from an anchor, so its places are cells of angle and distance, in a layer for each floor.
"""

import base64
import io
import math
from dataclasses import asdict, dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twaa_uwb_localization.building.walls import Walls, storey_at, wall_length, walls_of
from twaa_uwb_localization.compiled import compiled, inner
from twaa_uwb_localization.correction.features import OUTWARD_DOUBT, PLACE, PLACE_DOUBT, UNKNOWN, Features
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import store
from twaa_uwb_localization.estimation.rows import blank_ranges
from twaa_uwb_localization.estimation.sensors.obstacles import trace
from twaa_uwb_localization.estimation.structs import Record, Records, dtype_of
from twaa_uwb_localization.geometry import Vector, plus, vector
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.records import Bools, Floats, Ints
from twaa_uwb_localization.site import Site

ANGLES = 240
BIAS, SPREAD, COVERAGE = range(3)  # of a cell. Coverage is 1 on the walked path, and 0 far from it.
HEADROOM = 2.5  # a wall of the usual delay has this much less density in `own`, so that a slower one fits
PROBES, SAME_MAP = 1000, 0.3  # paths, and the share of their walls in which two maps of a building differ
WIDEST_DOUBT = 5.0  # m

Cells = NDArray[Any]  # of float32

_CONFIG = np.zeros(1, dtype_of(Config))
_CONFIG[0] = tuple(asdict(Config())[name] for name in _CONFIG.dtype.names or ())


@dataclass(frozen=True)
class Building:
    storeys: NDArray[np.void]  # these two are the `Walls` of the calibration's maps
    density: NDArray[np.uint8]
    own: NDArray[np.uint8]  # the density, times each wall's delay over the usual one, over HEADROOM
    cells: Cells  # by layer, angle and ring. Layer 0 is for an anchor with no data.
    layers: Ints  # by spot and storey
    ring: float  # m: the width of one
    coarseness: float  # by which the solver multiplies this radio's sigmas, so the spreads are divided by it

    @property
    def walls(self) -> Walls:
        return Walls(self.storeys, self.density)

    @cached_property
    def usual(self) -> NDArray[np.uint8]:
        """`own`, if no wall differed."""
        return np.rint(self.density / HEADROOM).astype(np.uint8)

    def delay(self, tags: Floats, anchors: Floats) -> Floats:
        """What the walls add to each path, by their own delays."""
        own, usual = (Walls(self.storeys, grid).between(tags, anchors)[0] for grid in (self.own, self.usual))
        return expected_delay(self.walls, tags, anchors) + HEADROOM * Config.wall_delay * (own - usual)

    def as_text(self) -> str:
        arrays: dict[str, Any] = {item.name: getattr(self, item.name) for item in fields(self)}
        arrays["cells"] = self.cells.astype(np.float16)
        np.savez_compressed(buffer := io.BytesIO(), **arrays)
        return base64.b64encode(buffer.getvalue()).decode()


@lru_cache(maxsize=2)  # all the bodies of a site share one
def building_of(network: Network) -> Building | None:
    if "building" not in network.metadata:
        return None
    arrays = dict(np.load(io.BytesIO(base64.b64decode(network.metadata["building"]))))
    arrays |= {name: float(arrays[name]) for name in ("ring", "coarseness")}
    arrays["cells"] = arrays["cells"].astype(np.float32)
    return Building(**arrays)


def is_same_map(one: Walls, other: Walls, anchors: Floats) -> bool:
    """Whether short paths among the anchors meet the same walls, as they do after a new scan or an edit."""
    if not np.array_equal(one.storeys["level"], other.storeys["level"]):
        return False
    if not len(anchors) or not (one.density.any() and other.density.any()):
        return bool(one.density.any() == other.density.any())
    random, level = np.random.default_rng(0), np.array([1.0, 1.0, 0.0])
    starts = anchors[random.integers(len(anchors), size=PROBES)] + random.normal(0, 4, (PROBES, 3)) * level
    ends = starts + random.normal(0, 2, (PROBES, 3)) * level
    first, second = (walls.between(starts, ends)[0] for walls in (one, other))
    return bool(np.abs(first - second).sum() <= SAME_MAP * (first + second).sum() / 2)


def anchors_of(site: Site) -> Floats:
    return np.array([anchor.position for anchor in site.anchors.values()], float).reshape(-1, 3)


def cell_of(x: Any, y: Any, ring: float, rings: int) -> tuple[Any, Any]:
    """The angle and ring, as whole floats, of one place from its anchor or of arrays of them."""
    angle = np.floor(np.arctan2(y, x) * (ANGLES / math.tau)) % ANGLES
    return angle, np.minimum(np.floor(np.hypot(x, y) / ring), rings - 1)


def expected_delay(walls: Walls, tags: Floats, anchors: Floats) -> Floats:
    """What the solver adds to each path, before it has learned anything."""
    return _expected_delays(walls, np.array(tags, float), np.array(anchors, float), blank_ranges(1), _CONFIG)


class SiteBuilding:
    """A building matched to a site, whose map and anchors may have changed."""

    def __init__(self, building: Building, site: Site, spots: Ints, in_place: Bools) -> None:
        self._building, self._walls, self._anchors = building, walls_of(site), anchors_of(site)
        self._same, self._scratch = is_same_map(building.walls, self._walls, self._anchors), blank_ranges(1)
        self._other_map = not self._same and bool(self._walls.density.any())
        self.is_another = self._other_map and bool(building.density.any())
        self.in_place = in_place & (not self.is_another)
        self._layers = np.full((len(spots), len(building.storeys)), -1)
        self._layers[self.in_place] = building.layers[spots[self.in_place]]

    def correct(self, rows: Records, features: Features) -> None:
        """`features` place each tag, whether its anchor has moved or not."""
        building = self._building
        grids = building.storeys, building.density, building.own, building.usual
        places = building.cells, self._layers, building.ring, building.coarseness
        site: tuple[Any, ...] = (
            *self._walls,
            self._anchors,
            self._same,
            self._other_map,
            self._scratch,
            _CONFIG,
        )
        _correct(rows, features, *grids, *places, *site)


_cell_of = inner(cell_of)


@inner
def _expected(walls: Walls, tag: Vector, anchor: Vector, scratch: Any, config: Config) -> float:
    scratch.traced_from[0] = math.nan
    store(scratch.paths[0].anchor, anchor)
    return trace(walls, scratch, tag, config.wall_delay, config)


@compiled
def _expected_delays(
    walls: Walls, tags: Floats, anchors: Floats, scratch: Records, config: Records
) -> Floats:
    delays = np.empty(len(tags))
    for i in range(len(tags)):
        delays[i] = _expected(walls, vector(tags[i]), vector(anchors[i]), scratch[0], config[0])
    return delays


@compiled
def _correct(
    rows: Records,
    features: Features,
    storeys: Any,
    density: Any,
    own: Any,
    usual: Any,
    cells: Any,
    layers: Ints,
    ring: float,
    coarseness: float,
    site_storeys: Any,
    site_density: Any,
    anchors: Floats,
    same: bool,
    other_map: bool,
    scratch: Records,
    configs: Records,
) -> None:
    """The mean over four points round the pose. What differs between them adds to the variance."""
    walls, site, config = Walls(storeys, density), Walls(site_storeys, site_density), configs[0]
    for i in range(len(rows)):
        row: Record = rows[i]
        in_place, anchor = layers[row.anchor, 0] >= 0, vector(anchors[row.anchor])
        if row.reference >= 0 or not (in_place or same):
            continue
        x, y, z = features[i, PLACE], features[i, PLACE + 1], features[i, PLACE + 2]
        if not features[i, PLACE_DOUBT] < UNKNOWN or not math.isfinite(x + y + z):
            if in_place and 0 < row.range < math.inf:
                cell = cells[0, 0, int(_cell_of(row.range, 0.0, ring, cells.shape[2])[1])]
                row.correction, row.variance = row.correction - cell[BIAS] * same, cell[SPREAD] ** 2
            continue
        doubt = min(math.sqrt(features[i, OUTWARD_DOUBT] * (x * x + y * y)), WIDEST_DOUBT)
        mean = squares = variance = 0.0
        for point in range(4):
            place = x + doubt * (point % 2 * 2 - 1), y + doubt * (point // 2 * 2 - 1), float(z)
            tag = plus(anchor, place, 1.0)
            bias = wall_length(Walls(storeys, own), tag, anchor)
            bias -= wall_length(Walls(storeys, usual), tag, anchor)
            bias *= HEADROOM * config.wall_delay
            if not same:
                bias += _expected(walls, tag, anchor, scratch[0], config)
                bias -= _expected(site, tag, anchor, scratch[0], config)
            if in_place:
                angle, out = _cell_of(place[0], place[1], ring, cells.shape[2])
                cell = cells[layers[row.anchor, storey_at(walls, tag[2])], int(angle), int(out)]
                bias = (bias + cell[BIAS]) * (cell[COVERAGE] if other_map else 1.0)
                variance += cell[SPREAD] ** 2 / 4
            mean, squares = mean + bias / 4, squares + bias**2 / 4
        row.correction -= mean
        row.variance = variance + (variance > 0) * max(squares - mean**2, 0.0) / coarseness**2
