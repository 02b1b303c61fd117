"""One body's ranges and bearings in, its fixes out. Nodes and commands both use this."""

from typing import NamedTuple

import numpy as np

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.positioning.belief import Belief, make_belief
from twaa_uwb_localization.positioning.heading import BEARING_AGE
from twaa_uwb_localization.positioning.least_squares import solve_round
from twaa_uwb_localization.positioning.range_model import given_yaw, prepare
from twaa_uwb_localization.positioning.rig import Rig, make_rig
from twaa_uwb_localization.positioning.rounds import Rounds
from twaa_uwb_localization.positioning.rows import BEARING, Records, blank_fixes, joined
from twaa_uwb_localization.positioning.settings import RangeSettings
from twaa_uwb_localization.positioning.tracker import track_round
from twaa_uwb_localization.records import Ints
from twaa_uwb_localization.site import Site

CLOCK_JUMP = 1.0  # s: a range this much older than the newest means that time has started again
MOST_WAITING_BEARINGS = 4096


class Solution(NamedTuple):
    fixes: Records  # FIX, one per closed round, with or without a position
    rows: Records  # RANGE: the ranges of those rounds, with `rejected` and `residual` set


class Solver:
    """The result does not depend on how the input is cut up, as long as equal stamps stay together."""

    def __init__(self, site: Site, body: str, settings: RangeSettings, method: str = "tracker") -> None:
        self.rig = make_rig(site, body, settings)
        self._timeout = settings.round_timeout
        self._tracks = method == "tracker"
        self.reset()

    def reset(self) -> None:
        """Forget everything, as when the clock jumps back."""
        self.rounds = Rounds(len(self.rig.arms), len(self.rig.anchors), self._timeout)
        self.belief = make_belief(self.rig)
        self._bearings = np.empty(0, BEARING)
        self._arrived: list[tuple[float, int, float, float]] = []
        self._newest = -np.inf

    def add_bearing(self, time: float, gateway: int, angle: float, sigma: float) -> None:
        """A tracked bearing to the site's gateway of that index, ahead of the ranges it belongs with."""
        self._arrived.append((time, gateway, angle, sigma))
        if len(self._arrived) > MOST_WAITING_BEARINGS:  # no ranges are coming
            del self._arrived[: MOST_WAITING_BEARINGS // 2]

    def add_bearings(self, bearings: Records) -> None:
        """Many at once, as BEARING rows."""
        self._bearings = joined(self._bearings, bearings)

    def add(self, rows: Records, bearings: Records | None = None) -> Solution:
        """Take RANGE rows in order of time, and any BEARING rows up to their last stamp."""
        if len(rows):
            times = rows["time"]
            if times[0] < self._newest - CLOCK_JUMP:
                self.reset()
            self._newest = max(self._newest, times[-1])
        if bearings is not None:
            self.add_bearings(bearings)
        return self.solve(*self.rounds.add(rows))

    def flush(self) -> Solution:
        """Solve the open round, because the input has ended or paused."""
        return self.solve(*self.rounds.flush())

    def solve(self, rows: Records, ends: Ints) -> Solution:
        """Solve rounds that are already grouped."""
        fixes = blank_fixes(len(ends))
        if not len(ends):
            return Solution(fixes, rows)
        if self._arrived:
            self._bearings = joined(self._bearings[-MOST_WAITING_BEARINGS:], np.array(self._arrived, BEARING))
            self._arrived.clear()
        if self._tracks:
            self._bearings = self._bearings[
                _track(self.belief, self.rig, rows, ends, self._bearings, fixes) :
            ]
        else:
            self._bearings = self._bearings[:0]
            _solve_each(self.rig, rows, ends, fixes)
        return Solution(fixes, rows)


@compiled
def _open_round(rig: Rig, rows: Records, ends: Ints, fixes: Records, index: int) -> Records:
    members = rows[ends[index - 1] if index else 0 : ends[index]]
    fixes[index].end, fixes[index].time = ends[index], members[0].time
    for row in members:
        fixes[index].time = max(fixes[index].time, row.time)
    fixes[index].given_yaw = given_yaw(members[len(members) - 1])
    prepare(members, rig)
    return members


@compiled
def _solve_each(rig: Rig, rows: Records, ends: Ints, fixes: Records) -> None:
    for index in range(len(ends)):
        solve_round(_open_round(rig, rows, ends, fixes, index), rig, fixes[index])


@compiled
def _track(belief: Belief, rig: Rig, rows: Records, ends: Ints, bearings: Records, fixes: Records) -> int:
    """Returns how many of the bearings were used up."""
    newest = np.empty(len(rig.gateways), bearings.dtype)
    used = 0
    for index in range(len(ends)):
        members = _open_round(rig, rows, ends, fixes, index)
        count = 0
        while used < len(bearings) and bearings[used].time <= fixes[index].time:
            if fixes[index].time - bearings[used].time < BEARING_AGE:
                place = 0
                while place < count and newest[place].gateway != bearings[used].gateway:
                    place += 1
                newest[place] = bearings[used]
                count = max(count, place + 1)
            used += 1
        track_round(belief, rig, members, newest[:count], fixes[index])
    return used
