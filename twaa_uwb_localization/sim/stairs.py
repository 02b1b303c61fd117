"""Stairs and lifts, which the simulator knows by the names of zones."""

import re
from typing import NamedTuple

import numpy as np

from twaa_uwb_localization.records import Floats
from twaa_uwb_localization.site import Site

LANDING = 0.6  # m from each end of the zone to the flight


class Shaft(NamedTuple):
    """A way from one floor to the next above."""

    below: int
    foot: Floats  # x and y
    head: Floats
    lift: bool


def shafts(site: Site) -> list[Shaft]:
    """A flight rises along its zone's length, from the end with the polygon's first corner."""
    found = []
    for name, zone in site.zones.items():
        kind = re.match(r"stair|(lift|elevator)(?![a-z])", name.lower())
        if not kind:
            continue
        corners = np.array(zone.polygon, float)
        middle = corners.mean(axis=0)
        axis = np.linalg.svd(corners - middle)[2][0]
        along = (corners - middle) @ axis
        half = 0.0 if kind[1] else np.copysign(max(np.ptp(along) / 2 - LANDING, LANDING), along[0])
        for below, floor in enumerate(list(site.floors)[:-1]):
            if zone.floor in (None, floor):
                found.append(Shaft(below, middle + half * axis, middle - half * axis, bool(kind[1])))
    return found
