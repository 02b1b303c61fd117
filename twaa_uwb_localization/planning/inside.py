"""Which cells of a map are inside the building.

A drawn plan is as white outside as in, and has gaps for doors. A scanned one is unknown outside, but for
what the scanner saw through doors and windows, and lacks the walls that it did not see.
"""

import numpy as np
from scipy import ndimage

from twaa_uwb_localization.records import Bools, Floats, Ints

DOOR, GATE = 2.5, 8.0  # m: the widest gap that closes any room, and one that closes a wider hall
WIDER = 1.3  # than the gate, or else the hall is a yard between two wings
MOST_OPEN = 0.25  # of a room's edge; what has more is a nook in the outer wall
NARROWEST = 0.5  # m: anything narrower is a ray of the scanner, or a shaft


def enclosed(solid: Bools, free: Bools, cell: float) -> Bools:
    """The free cells that walls surround. A cell that is neither solid nor free is unknown."""
    free, inside = wide(free, cell), np.zeros_like(free)
    margin = int(GATE / 2 / cell) + 2
    clearance = cell * ndimage.distance_transform_edt(~np.pad(solid, margin))
    own = (slice(margin, -margin),) * 2
    for gap, least in ((DOOR, 0.0), (GATE, WIDER * GATE / 2)):
        outside = _swept(clearance, gap / 2, cell)[own] & ~solid
        rooms, count = ndimage.label(free & ~outside & ~inside)
        opened, walled = _edge(rooms, count, outside), _edge(rooms, count, solid | inside)
        is_roomy = np.bincount(rooms[clearance[own] > least], minlength=count + 1) > 0
        inside |= (is_roomy & (opened <= MOST_OPEN * (opened + walled)))[rooms] & (rooms > 0)
    return inside | _scanned_rooms(solid, free & ~inside, ~solid & ~free)


def wide(cells: Bools, cell: float) -> Bools:
    return ndimage.grey_opening(cells, round(NARROWEST / cell) | 1)


def _swept(clearance: Floats, radius: float, cell: float) -> Bools:
    """All that a disc reaches from afar."""
    parts = ndimage.label(clearance > radius)[0]
    return cell * ndimage.distance_transform_edt(parts != parts[0, 0]) <= radius


def _scanned_rooms(solid: Bools, free: Bools, unknown: Bools) -> Bools:
    """Rooms that lack a wall. More of their edge is wall than unknown, unlike a view through a door."""
    rooms, count = ndimage.label(free)
    is_room = _edge(rooms, count, solid) > _edge(rooms, count, unknown)
    is_room[np.concatenate([[0], rooms[0], rooms[-1], rooms[:, 0], rooms[:, -1]])] = False
    return is_room[rooms]


def _edge(rooms: Ints, count: int, other: Bools) -> Ints:
    """How many of each room's cells touch the other kind."""
    return np.bincount(rooms[ndimage.maximum_filter(other, 3)], minlength=count + 1)
