"""A site file's maps, floors, zones and origin."""

import logging
import math
from bisect import bisect_right
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from twaa_uwb_localization.errors import InputError, listed
from twaa_uwb_localization.files.site.values import (
    MAX_COORDINATE,
    SiteError,
    as_name,
    as_number,
    as_numbers,
    keyed,
    named,
)
from twaa_uwb_localization.site import Floor, Map, Origin, Site, Zone

BUILDING_KEYS = ("map", "floors", "zones", "origin")
MAX_FLOORS = 200
MAX_ZONES = 5000
MAX_CORNERS = 100_000  # of all zones together
SAME_LEVEL = 0.01  # m

_ORIGIN_LIMITS = {"latitude": 90.0, "longitude": 180.0, "altitude": 1e5, "yaw": math.inf}
_TURN = 2 * math.pi + 0.01

log = logging.getLogger(__name__)


def building_of(keys: dict[str, yaml.Node], folder: Path | None) -> dict[str, Any]:
    """The fields of `Site` that have these keys' names."""
    if "map" in keys and "floors" in keys:
        raise SiteError(keys["map"], "a site has `map` or `floors`, not both: give each floor its own `map`")
    floors = _floors(keys.get("floors"), folder)
    return {
        "floors": floors,
        "zones": _zones(keys.get("zones"), list(floors)),
        "origin": _origin(keys["origin"]) if "origin" in keys else None,
        "map": _map(keys["map"], folder, []) if "map" in keys else None,
    }


def tell_doubts(site: Site, source: object) -> None:
    """Of what may be meant, but is more often in the wrong unit or counted from the wrong place."""
    levels = [floor.level for floor in site.storeys]
    served = {max(bisect_right(levels, anchor.position[2]) - 1, 0) for anchor in site.anchors.values()}
    if served and (bare := [repr(name) for place, name in enumerate(site.floors) if place not in served]):
        log.warning(
            "%s: no anchor is on floor %s. A level is the floor's z in metres, not its number, "
            "and an anchor's z counts from the site's zero, not from its floor",
            source,
            listed(bare),
        )
    for plan in (floor.map for floor in site.storeys):
        if plan and abs(yaw := plan.origin[2]) > _TURN:
            log.warning("%s: a map's yaw is in radians, and %g is over a turn", plan.path or source, yaw)


def _floors(node: yaml.Node | None, folder: Path | None) -> dict[str, Floor]:
    entries = {}
    for name, entry in named(node, "floors", MAX_FLOORS).items():
        if isinstance(entry, yaml.ScalarNode) and entry.value:
            raise SiteError(entry, f"floor {name!r} must look like {{level: 3.4, map: upper.yaml}}")
        entries[name] = keyed(entry, f"floor {name!r}", ["level"], ["map"])
    levels = {
        name: as_number(keys["level"], f"level of {name!r}", MAX_COORDINATE) for name, keys in entries.items()
    }
    names = sorted(levels, key=levels.__getitem__)
    for lower, upper in pairwise(names):
        if levels[upper] - levels[lower] < SAME_LEVEL:
            problem = f"floors {lower!r} and {upper!r} are both at level {levels[lower]:g}"
            raise SiteError(entries[upper]["level"], f"{problem}: a level is the floor's z, in metres")
    floors: dict[str, Floor] = {}
    for name in names:
        others = [floor.map for floor in floors.values() if floor.map]
        plan = _map(entries[name]["map"], folder, others) if "map" in entries[name] else None
        floors[name] = Floor(levels[name], plan)
    return floors


def _map(node: yaml.Node, folder: Path | None, others: list[Map]) -> Map:
    from twaa_uwb_localization.files import maps  # slow to import, and many sites have no map

    try:
        if isinstance(node, yaml.MappingNode):
            return maps.map_of(
                yaml.constructor.BaseConstructor().construct_document(node), "the map", folder, others
            )
        if not isinstance(node, yaml.ScalarNode):
            raise InputError("a `map` is the path of one Nav2 map; list several under `floors`")
        return maps.read_map(maps.located(node.value, folder), others)
    except InputError as error:
        raise SiteError(node, str(error)) from None


def _zones(node: yaml.Node | None, floors: list[str]) -> dict[str, Zone]:
    zones, room = {}, MAX_CORNERS
    for name, entry in named(node, "zones", MAX_ZONES).items():
        is_bare = isinstance(entry, yaml.SequenceNode)  # kitchen: [[0, 0], [6, 0], [6, 9]]
        keys = {"polygon": entry} if is_bare else keyed(entry, f"zone {name!r}", ["polygon"], ["floor"])
        floor = as_name(keys["floor"]) if "floor" in keys else None
        if floor and floor not in floors:
            known = f"the site's floors are {listed(floors)}" if floors else "the site lists no `floors`"
            raise SiteError(keys["floor"], f"zone {name!r} is on floor {floor!r}, but {known}")
        zones[name] = Zone(_polygon(keys["polygon"], name, room), floor)
        room -= len(zones[name].polygon)
    return zones


def _polygon(node: yaml.Node, name: str, room: int) -> tuple[tuple[float, float], ...]:
    import shapely  # slow to import, and many sites have no zones

    what = f"the polygon of {name!r}"
    if not isinstance(node, yaml.SequenceNode) or len(node.value) < 3:
        raise SiteError(node, f"{what} must list 3 or more corners, as in [[0, 0], [6, 0], [6, 9], [0, 9]]")
    if len(node.value) > room:
        raise SiteError(node, f"the zones have over {MAX_CORNERS:,} corners in all")
    corners = tuple(as_numbers(corner, f"corner of {name!r}", "x, y") for corner in node.value)
    shape = shapely.Polygon(corners)
    if not shape.convex_hull.area:
        raise SiteError(node, f"{what} has no area: its corners lie on a line")
    if not shape.is_valid:
        place = shapely.is_valid_reason(shape).partition("[")[2].rstrip("]").replace(" ", ", ")
        raise SiteError(node, f"{what} crosses itself at [{place}]: list its corners in order round it")
    return corners


def _origin(node: yaml.Node) -> Origin:
    if not isinstance(node, yaml.MappingNode):
        raise SiteError(
            node, "the site's origin is its place on the Earth: {latitude: 48.1, longitude: 11.5}"
        )
    keys = keyed(node, "the origin", ["latitude", "longitude"], ["altitude", "yaw"])
    origin = Origin(
        **{key: as_number(value, f"origin's {key}", _ORIGIN_LIMITS[key]) for key, value in keys.items()}
    )
    if abs(origin.yaw) > _TURN:
        raise SiteError(keys["yaw"], f"the origin's yaw is in radians, and {origin.yaw:g} is over a turn")
    return origin
