"""Which zone a point is in, and how far from its edge. Of zones that overlap, the smallest holds."""

import math
from typing import Any

import numpy as np
import shapely

from twaa_uwb_localization.records import Floats, Ints
from twaa_uwb_localization.site import Site

NONE = -1  # as a floor or a zone


class Region:
    """Where one zone holds on one floor: its polygon less the smaller zones. Or where none does."""

    def __init__(self, shape: Any, is_outside: bool = False) -> None:
        self._shape, self._edge, self._is_outside = shape, shape.boundary, is_outside
        shapely.prepare([self._shape, self._edge])
        # Half the width of a corridor, and a quarter of a square room's.
        self.size = math.inf if is_outside or shape.is_empty else shape.area / shape.length

    def edge_from(self, x: float, y: float) -> tuple[bool, float, float]:
        """Whether the point is in it, and the step to the point from the nearest one on the edge."""
        ends = shapely.get_coordinates(shapely.shortest_line(self._edge, shapely.points(x, y))).tolist()
        dx, dy = (x - ends[0][0], y - ends[0][1]) if ends else (math.inf, 0.0)
        return bool(shapely.intersects_xy(self._shape, x, y)) != self._is_outside, dx, dy


class Regions:
    """Floors and zones are indices among the site's. All its bodies share one."""

    def __init__(self, site: Site) -> None:
        self.names, floors = list(site.zones), {name: place for place, name in enumerate(site.floors)}
        self._floors = np.array([floors[zone.floor] if zone.floor else NONE for zone in site.zones.values()])
        self._shapes = np.array([shapely.Polygon(zone.polygon) for zone in site.zones.values()])
        self._by_size = np.argsort(shapely.area(self._shapes), kind="stable")
        self._rank, self._tree = np.argsort(self._by_size), shapely.STRtree(self._shapes)
        self._regions: dict[tuple[int, int], Region] = {}

    def zones_at(self, places: Floats, floors: Ints) -> Ints:
        """For points (n, 2) and their floors."""
        points, zones = self._tree.query(shapely.points(places), "intersects")
        here = self.is_on(zones, floors[points])
        ranks = np.full(len(places), len(self.names))
        np.minimum.at(ranks, points[here], self._rank[zones[here]])
        return np.append(self._by_size, NONE)[ranks]

    def is_on(self, zones: Any, floors: Any) -> Any:
        return (self._floors[zones] == NONE) | (self._floors[zones] == floors)

    def region(self, zone: int, floor: int) -> Region:
        if (zone, floor) not in self._regions:
            self._regions[zone, floor] = self._made(zone, floor)
        return self._regions[zone, floor]

    def _made(self, zone: int, floor: int) -> Region:
        if zone == NONE:
            return Region(_union(self._shapes[self.is_on(slice(None), floor)]), is_outside=True)
        near = self._tree.query(self._shapes[zone])
        smaller = near[self.is_on(near, floor) & (self._rank[near] < self._rank[zone])]
        return Region(self._shapes[zone].difference(_union(self._shapes[smaller])))


def _union(shapes: Any) -> Any:
    return shapely.union_all(shapes) if len(shapes) else shapely.Polygon()
