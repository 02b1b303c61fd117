"""What the building puts in a path's way: the walls of its maps, and the slabs between its floors."""

import math

from twaa_uwb_localization.building.walls import Walls, storey_at, wall_length
from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import WALL_DELAY, Hypothesis, store
from twaa_uwb_localization.estimation.memory import Anchor, Estimator
from twaa_uwb_localization.estimation.round_geometry import path_count
from twaa_uwb_localization.estimation.rows import Range
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.geometry import Vector, minus, plus, unit, vector

SAME_PATH = 0.1  # m: estimates this near to each other share a measure of the walls
NEARBY = 5.0  # m: anchors within this are heard alike


@inner
def trace(walls: Walls, row: Range, origin: Vector, per_metre: float, config: Config) -> float:
    """Fill in the row's paths, for a body at `origin`. Returns the delay that they add to the reading."""
    moved = not unit(minus(origin, vector(row.traced_from)))[1] < SAME_PATH
    tag = plus(origin, (0.0, 0.0, row.arm[2]), 1.0)
    for path in row.paths[: path_count(row)]:
        if moved:
            path.slabs = abs(storey_at(walls, tag[2]) - storey_at(walls, path.anchor[2]))
            path.wall = wall_length(walls, tag, vector(path.anchor)) + config.slab_wall * path.slabs
            store(row.traced_from, origin)
        path.delay = per_metre * path.wall
    return row.paths[0].delay - row.paths[1].delay


@inner
def edge_noise(estimator: Estimator, row: Range, leads: bool) -> float:
    """The variance that a path gains while its walls change, since a door's edge is never quite in place.

    Without it, each change that comes a moment early would teach that walls add nothing.
    """
    config, variance = estimator.config, 0.0
    for path in row.paths[: path_count(row)]:
        slot = estimator.slots[path.slot]
        change = 0.0 if math.isnan(slot.wall) or path.slot < 0 else path.wall - slot.wall
        variance += (config.wall_edge * change) ** 2
        if leads and path.slot >= 0:
            slot.wall = path.wall - change * math.exp(-row.interval / config.edge_time)
    return variance


@inner
def delay_per_metre(hypothesis: Hypothesis, config: Config) -> float:
    """The state holds its departure from the usual one, in sigmas."""
    return max(config.wall_delay + config.wall_delay_sigma * hypothesis.state[WALL_DELAY], 0.0)


@inner
def hearing(walls: Walls, anchors: Rows[Anchor], origin: Vector, config: Config) -> tuple[int, float]:
    """A place's storey, and the log of the share of nearby anchors that its slabs let through."""
    storey, total, heard = storey_at(walls, origin[2]), 0.0, 0.0
    for anchor in anchors:
        squared = NEARBY**2 + (anchor.position[0] - origin[0]) ** 2 + (anchor.position[1] - origin[1]) ** 2
        weight, slabs = 1 / squared**2, abs(storey_at(walls, anchor.position[2]) - storey)
        total, heard = total + weight, heard + weight * config.through_slab**slabs
    return storey, math.log(heard / total)


@inner
def log_heard(walls: Walls, row: Range, place: tuple[int, float], config: Config) -> float:
    """The log likelihood that it is this anchor that was heard, for what `hearing` says of a place.

    Where all anchors hang above the next level, as in a tall hall, it says nothing of the floor.
    """
    slabs = abs(storey_at(walls, row.paths[0].anchor[2]) - place[0])
    return slabs * math.log(config.through_slab) - place[1]
