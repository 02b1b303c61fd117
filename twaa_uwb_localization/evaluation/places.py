"""Floors and zones: how long each body stayed where, and how often it was placed rightly."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from twaa_uwb_localization.building.visits import Visit
from twaa_uwb_localization.evaluation.table import UNKNOWN, Table, percent
from twaa_uwb_localization.records import Bools, Floats, Ints
from twaa_uwb_localization.site import Site

if TYPE_CHECKING:
    from twaa_uwb_localization.evaluation.metrics import PositionErrors

SLACK = 0.1  # m by which a true height may lie outside the body's bounds, or below its floor


def dwell_table(visits: Iterable[Visit]) -> Table:
    """Each body's zones, in the order of its first visits."""
    dwells: dict[tuple[str, str], list[float]] = {}
    for visit in visits:
        dwells.setdefault((visit.body, visit.zone), []).append(visit.dwell)
    rows = [
        [*names, str(len(each)), *(f"{seconds:.1f} s" for seconds in (sum(each), max(each)))]
        for names, each in dwells.items()
    ]
    return Table(["Body", "Zone", "Visits", "Dwell time", "Longest"], rows, labels=2)


def true_floors(site: Site, body: str, z: Floats) -> tuple[Ints, Bools]:
    """The floor under each height, and whether the body is on it rather than on stairs or in a lift."""
    if not site.floors:
        return np.full(len(z), -1), np.ones(len(z), bool)
    levels = np.array([floor.level for floor in site.floors.values()])
    bounds = site.bodies[body].height if body in site.bodies else site.height
    lowest, highest = bounds or (0.0, np.inf)
    floors = np.maximum(np.searchsorted(levels + min(lowest, 0.0) - SLACK, z, side="right") - 1, 0)
    return floors, (z - levels[floors] >= lowest - SLACK) & (z - levels[floors] <= highest + SLACK)


def place_scores(errors: "PositionErrors", site: Site) -> list[str]:
    """The shares of right floors and zones, and the changes of zone as reported and in truth."""
    fixes, scored = errors.fixes, np.isfinite(errors.error).all(axis=1)
    true = (fixes.position - errors.error)[scored]
    floors, is_level = true_floors(site, fixes.body, true[:, 2])
    cells = 4 * [UNKNOWN]
    if site.floors and fixes.floor is not None and is_level.any():
        cells[0] = percent((fixes.floor[scored] == np.array(site.floor_names)[floors])[is_level].mean())
    if site.zones and fixes.zone is not None and scored.any():
        from twaa_uwb_localization.building.regions import Regions  # slow to import

        given, zones = (
            fixes.zone[scored],
            np.array(site.zone_names)[Regions(site).zones_at(true[:, :2], floors)],
        )
        changes = (np.count_nonzero(each[1:] != each[:-1]) for each in (given, zones))
        cells[1:] = percent((given == zones).mean()), *map(str, changes)
    return cells
