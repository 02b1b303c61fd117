"""The zone that a body is in, with hysteresis: it stays in one until its fixes show that it has left."""

import math
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twaa_uwb_localization.building.regions import NONE, Regions
from twaa_uwb_localization.building.visits import ENTER, EXIT, ZoneEvent
from twaa_uwb_localization.records import FixStatus
from twaa_uwb_localization.site import Site
from twaa_uwb_localization.transforms import CLOCK_JUMP

SURE = 3.0  # sigmas beyond the edge at which a body has left
LEAST_SIGMA = 0.1  # m: a standing body's errors last for long, and its sigma does not cover them all
WINDOW, STRIDE = 2.0, 1.7  # s, and such margins: a body that crosses this fast has left at once
DRIFT, PATIENCE = 0.7, 8.0  # sigmas, and sigmas times seconds: the CUSUM for one that stays just beyond it
UNFILTERED = 3  # fixes in a row that must agree, if they come from least squares
WARIER = 1.5  # the margin grows so at each return across an edge, until the body is well inside a zone
WELL_INSIDE = 1.0  # m
BRIEF_GAP = 5.0  # s with no usable fix, after which the time of a crossing is unknown
LOST = 600.0  # s with none, after which the visit has ended; a tag that sleeps reports sooner

_UNUSABLE = (int(FixStatus.NO_FIX), int(FixStatus.INCONSISTENT))
_SOUND = (int(FixStatus.OK), int(FixStatus.POOR_GEOMETRY))

Fixes = NDArray[np.void]  # the solver's


class ZoneTracker:
    """Follows one body's fixes in order of time. `events` grows until it is taken."""

    def __init__(self, site: Site, regions: Regions, body: str, is_filtered: bool = True) -> None:
        self._needed = 1 if is_filtered else UNFILTERED
        self._regions, self._body, self._floors = regions, body, site.floor_names
        self.events: list[ZoneEvent] = []
        self._zone = self._floor = NONE
        self._seen_at = self._x = self._y = 0.0  # the last usable fix's stamp, and the last point looked up
        self.end()

    def follow(self, fixes: Fixes) -> list[int]:
        """Each one's zone, from the past alone."""
        zones = []
        columns = [fixes[name].tolist() for name in ("time", "position", "floor", "status")]
        for row, (time, (x, y, _), floor, status) in enumerate(zip(*columns, strict=True)):
            if not -CLOCK_JUMP <= time - self._seen_at <= LOST:
                self.end()
            if status in _UNUSABLE or not math.isfinite(x + y):
                zones.append(self._zone if status and time - self._seen_at <= BRIEF_GAP else NONE)
                continue
            if floor not in (self._floor, NONE):
                self._change_floor(time, x, y, floor)
            self._recent.append((time, x, y))
            while len(self._recent) > 2 and self._recent[0][0] < time - WINDOW:
                self._recent.popleft()
            if math.hypot(x - self._x, y - self._y) >= self._clearance:
                self._look(time, x, y, status, fixes[row])
            self._seen_at = max(self._seen_at, time)
            zones.append(self._zone)
        return zones

    def follow_with_hindsight(self, chunks: list[Fixes]) -> list[NDArray[np.int64]]:
        """For a whole log: the zone changes at each crossing, not when that becomes sure."""
        for fixes in chunks:
            self.follow(fixes)
        index = {name: place for place, name in enumerate(self._regions.names)}
        times = [event.time for event in self.events]
        zones = np.array([NONE, *(index[one.zone] if one.event == ENTER else NONE for one in self.events)])
        return [
            np.where(fixes["status"], zones[np.searchsorted(times, fixes["time"], side="right")], NONE)
            for fixes in chunks
        ]

    def expire(self, time: float) -> None:
        """No fix has come up to this stamp."""
        if time - self._seen_at > LOST:
            self.end()

    def end(self) -> None:
        """End the visit at its last fix, and start afresh."""
        if self._zone != NONE:
            self._tell(self._seen_at, EXIT)
        self._zone, self._is_new, self._seen_at, self._wariness = NONE, True, -math.inf, 1.0
        self._came_from: int | None = None  # until it is well inside this zone
        self._recent: deque[tuple[float, float, float]] = deque(maxlen=1000)
        self._settle(0.0)

    def _settle(self, clearance: float) -> None:
        self._clearance = clearance  # it cannot have left while this near to that point
        self._crossing: tuple[float, float] | None = None  # when it left this zone, and entered the next
        self._evidence, self._agreeing = 0.0, 0

    def _look(self, time: float, x: float, y: float, status: int, fix: Any) -> None:
        region = self._regions.region(self._zone, self._floor)
        inside, dx, dy = region.edge_from(x, y)
        self._x, self._y, depth = x, y, math.hypot(dx, dy)
        if inside or not depth:
            self._is_new &= status not in _SOUND
            if depth > min(WELL_INSIDE, region.size):
                self._came_from, self._wariness = None, 1.0
            self._settle(depth)
            return
        self._clearance, self._crossing = 0.0, self._crossing or self._crossed(time)
        dx, dy, ((xx, xy, _), (_, yy, _), _) = dx / depth, dy / depth, fix["covariance"].tolist()
        sigma = math.sqrt(max(LEAST_SIGMA**2, xx * dx * dx + 2 * xy * dx * dy + yy * dy * dy))
        margin = SURE * sigma
        if status in _SOUND:  # with wide sigmas, or it would cross a small zone unnoticed
            margin = min(margin, max(region.size, SURE * LEAST_SIGMA))
        margin, (_, old_x, old_y) = margin * self._wariness, self._recent[0]
        is_walking_out = (x - old_x) * dx + (y - old_y) * dy > STRIDE * margin and depth > margin / 6
        self._agreeing = self._agreeing + 1 if depth > margin or is_walking_out else 0
        step = min(max(time - self._seen_at, 0.0), 1.0)
        self._evidence = max(0.0, self._evidence + step * (min(depth / sigma, SURE) - DRIFT * self._wariness))
        if self._agreeing >= self._needed or self._evidence > PATIENCE or (self._is_new and status in _SOUND):
            self._move(self._zone_at(x, y, self._floor), self._floor, *self._crossing)

    def _change_floor(self, time: float, x: float, y: float, floor: int) -> None:
        """The solver has already made sure of it. A zone on all floors, such as a lift, is not left."""
        if self._zone == NONE or self._regions.is_on(self._zone, floor):
            self._floor = floor
            self._settle(0.0)
        else:
            self._move(self._zone_at(x, y, floor), floor, *self._crossed(time))

    def _crossed(self, time: float) -> tuple[float, float]:
        """Between the last fix and this one."""
        time = max(time, self._seen_at)
        if time - self._seen_at > BRIEF_GAP:
            return self._seen_at, time
        return (middle := (self._seen_at + time) / 2), middle

    def _zone_at(self, x: float, y: float, floor: int) -> int:
        return int(self._regions.zones_at(np.array([[x, y]]), np.array([floor]))[0])

    def _move(self, zone: int, floor: int, left: float, entered: float) -> None:
        if zone != self._zone:
            self._wariness *= WARIER if zone == self._came_from else 1.0
            self._came_from = None if self._is_new else self._zone
            self._tell(left, EXIT)
            self._zone, self._floor = zone, floor
            self._tell(entered, ENTER)
        self._is_new = False
        self._settle(0.0)

    def _tell(self, time: float, event: str) -> None:
        if self._zone != NONE:
            names = self._regions.names[self._zone], self._floors[self._floor]
            self.events.append(ZoneEvent(time, self._body, event, *names))
