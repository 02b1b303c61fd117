"""What is to be served on each floor, from the maps, the zones, an outline or the anchors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely

from twaa_uwb_localization.building.walls import Walls, walls_of
from twaa_uwb_localization.errors import InputError, listed
from twaa_uwb_localization.planning.space import Space, map_of, space_of
from twaa_uwb_localization.records import Bools
from twaa_uwb_localization.site import Floor, Site

BETWEEN_ZONES = 0.6  # m: zones this close are rooms of one building
SET_BACK = 0.4  # m: of an outline's walls, so that they stop paths across a notch, but none along them


@dataclass(frozen=True)
class Scope:
    """The user's choice. With none, it is all of the building."""

    outline: Sequence[tuple[float, float]] = ()
    zones: Sequence[str] = ()
    floors: Sequence[str] = ()


@dataclass(frozen=True)
class Storey:
    name: str  # empty if the site lists no floors
    level: float
    space: Space
    served: Bools


@dataclass(frozen=True)
class Area:
    storeys: list[Storey]  # those of which some part is served
    walls: Walls  # of all floors
    notices: list[str]


def area_of(site: Site, scope: Scope) -> Area:
    _check_names("zone", scope.zones, list(site.zones))
    _check_names("floor", scope.floors, list(site.floors))
    outline = _polygon(scope.outline) if scope.outline else None
    floors = dict(site.floors) or {"": site.storeys[0]}
    storeys, notices = [], []
    for name, floor in floors.items():
        chosen = _zones(site, scope.zones, name)
        if (scope.floors and name not in scope.floors) or (scope.zones and chosen.is_empty):
            continue
        what, shape = f"floor {name!r}" if name else "the site", outline
        drawn = floor.map
        if not drawn:
            if shape is None:
                shape, source = _outline(site, name, what)
                notices.append(f"{what} has no map, so it is taken for an open hall within {source}")
            drawn = map_of(shape)
            floors[name] = Floor(floor.level, map_of(shape.buffer(SET_BACK, join_style="mitre")))
        space = space_of(drawn, shape)
        if not space.is_enclosed:
            notices.append(
                f"the map of {what} shows no outer walls, so all its free space counts: see --outline"
            )
        served = space.within(chosen) if scope.zones else space.inside
        if served.any():
            storeys.append(Storey(name, floor.level, space, served))
        else:
            where = " in the chosen zones" if scope.zones else " in the outline" if scope.outline else ""
            notices.append(f"{what} has no free space{where}: check the frame, the units and the map's greys")
    if not storeys:
        raise InputError(notices[-1] if notices else "none of the chosen zones is on a chosen floor")
    return Area(storeys, walls_of(replace(site, floors=floors)), notices)


def floor_at(site: Site, z: float) -> int:
    """Its place among the site's storeys."""
    return sum(floor.level <= z for floor in site.storeys[1:])


def _check_names(kind: str, names: Sequence[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"the site has no {kind} {name!r}" + f": it has {listed(known)}" * bool(known))


def _polygon(corners: Sequence[tuple[float, float]]) -> Any:
    """Two corners are those of a rectangle."""
    shape = shapely.Polygon(corners) if len(corners) > 2 else shapely.multipoints(corners).envelope
    if not shape.convex_hull.area:
        raise InputError("the outline has no area: give two opposite corners, or all of them in order")
    if not shape.is_valid:
        raise InputError("the outline crosses itself: list its corners in order round it")
    return shape


def _zones(site: Site, names: Sequence[str], floor: str) -> Any:
    zones = (site.zones[name] for name in names)
    return shapely.union_all([shapely.Polygon(zone.polygon) for zone in zones if zone.floor in (None, floor)])


def _outline(site: Site, floor: str, what: str) -> tuple[Any, str]:
    """Of a floor with no map, and its source. Anchors beyond the zones show that the hall is larger."""
    place = list(site.floors).index(floor) if floor else 0
    own = [one.position[:2] for one in site.anchors.values() if floor_at(site, one.position[2]) == place]
    anchors, zones = shapely.multipoints(np.reshape(own, (-1, 2))), _zones(site, list(site.zones), floor)
    grown = zones.buffer(BETWEEN_ZONES / 2, join_style="mitre")
    if not zones.is_empty and (not own or grown.covers(anchors)):
        return grown.buffer(-BETWEEN_ZONES / 2, join_style="mitre"), "its zones"
    every = np.reshape([one.position[:2] for one in site.anchors.values()], (-1, 2))
    box = shapely.union(zones, shapely.multipoints(every)).envelope
    if box.buffer(-BETWEEN_ZONES).is_empty:
        raise InputError(f"{what} has no map or zones to show its area: add them, or give --outline")
    return box, "the rectangle round the anchors" + " and zones" * (not zones.is_empty)
