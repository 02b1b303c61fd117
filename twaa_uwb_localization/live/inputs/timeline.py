"""Reports of all ports, each once, and each tag's in order of stamp."""

import math
from collections import Counter, deque
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count

from twaa_uwb_localization.devices.protocol import Report
from twaa_uwb_localization.live.inputs.clock import EARLY, LATE, LEAST_STEP, Clock, Stamped

MOST_CLOCKS = 4096
REMEMBERED = 256  # reports of a tag, to know a repeat by
LONGEST_HOLD = 0.3  # s for which reports wait for one that they have overtaken
HOLD_TIME = 60.0  # s in which that wait fades


@dataclass
class _Tag:
    seen: deque[int] = field(default_factory=lambda: deque(maxlen=REMEMBERED))
    newest: dict[str, float] = field(default_factory=dict)  # by kind, the stamp that last went out
    hold: float = 0.0
    overtaken_at: float = 0.0


class Timeline:
    """Nothing waits until a tag's reports have come out of order. Then they wait for as long as that took."""

    def __init__(self) -> None:
        self.counts = Counter({"repeated": 0, "late": 0})
        self._tags: dict[str, _Tag] = {}
        self._clocks: dict[tuple[str, str], Clock] = {}  # longest unheard first
        self._doubting: set[Clock] = set()
        self._waiting: list[tuple[float, float, int, float, Report]] = []  # a heap, by when each is due
        self._numbers, self._last_arrival = count(), -math.inf

    @property
    def is_holding(self) -> bool:
        return bool(self._waiting or self._doubting)

    def add(self, arrival: float, report: Report, sender: str) -> None:
        if not report.sent:
            self._wait(arrival, [(self._distinct(arrival), report)])
            return
        if (tag := self._tags.get(report.tag)) is None:
            tag = self._tags[report.tag] = _Tag()
        if (key := hash(report)) in tag.seen:
            self.counts["repeated"] += 1
            return
        tag.seen.append(key)
        clock = self._clocks.pop((sender, report.tag), None) or Clock()
        self._clocks[sender, report.tag] = clock
        if len(self._clocks) > MOST_CLOCKS:
            del self._clocks[next(iter(self._clocks))]
        self._wait(arrival, clock.add(arrival, report))
        if clock.due < math.inf:
            self._doubting.add(clock)

    def take(self, now: float) -> list[Stamped]:
        """Those that are due. At infinity, all."""
        for clock in list(self._doubting):
            if clock.due < math.inf:
                self._wait(clock.due, clock.release(now))
            if clock.due == math.inf:
                self._doubting.remove(clock)
        taken = []
        # One that is due far ahead shows that our own clock was set back.
        while self._waiting and not now < self._waiting[0][0] < now + 2 * LONGEST_HOLD:
            _, stamp, _, arrival, report = heappop(self._waiting)
            if self._is_in_order(arrival, stamp, report):
                taken.append((stamp, report))
        return taken

    def _wait(self, arrival: float, reports: list[Stamped]) -> None:
        for stamp, report in reports:
            tag, due = self._tags.get(report.tag), -math.inf
            if tag and tag.hold:
                hold = tag.hold * math.exp(-max(arrival - tag.overtaken_at, 0.0) / HOLD_TIME)
                due = min(stamp, arrival + LONGEST_HOLD / 2) + hold
            heappush(self._waiting, (due, stamp, next(self._numbers), arrival, report))

    def _is_in_order(self, arrival: float, stamp: float, report: Report) -> bool:
        if not (report.sent and (tag := self._tags.get(report.tag))):
            return True
        newest = tag.newest.get(report.kind, -math.inf)
        was_ahead = newest > max(arrival + EARLY, stamp + LATE) and abs(stamp - arrival) <= LATE
        if stamp >= newest or was_ahead:
            tag.newest[report.kind] = stamp
            return True
        self.counts["late"] += 1
        if (needed := max(arrival, newest) - stamp) < LONGEST_HOLD:
            tag.hold, tag.overtaken_at = min(1.5 * needed, LONGEST_HOLD), arrival
        return False

    def _distinct(self, arrival: float) -> float:
        """Rounds keep distinct stamps, in order, unless the clock has really jumped back."""
        earliest = self._last_arrival + LEAST_STEP
        self._last_arrival = earliest if 0 < earliest - arrival < 0.5 else arrival
        return self._last_arrival
