"""The latest range and the rate of each pair of tag and anchor."""

from collections import deque
from collections.abc import Callable
from threading import Lock
from typing import NamedTuple

from twaa_uwb_localization.devices.protocol import Report

MOST_PAIRS = 1024  # garbled ids must not fill the memory
RATE_WINDOW = 50  # ranges


class PairStatus(NamedTuple):
    tag: str
    anchor: str
    range: float
    rate: float  # Hz
    age: float  # s since the range came


class Tally:
    """One thread may add while another reads."""

    def __init__(self, steady: Callable[[], float]) -> None:
        self._steady = steady
        self._lock = Lock()
        self._recent: dict[tuple[str, str], deque[tuple[float, float]]] = {}  # longest unheard first

    def add(self, report: Report) -> None:
        now = self._steady()
        with self._lock:
            for reading in report.readings:
                pair = (report.tag, reading.anchor)
                self._recent[pair] = self._recent.pop(pair, deque(maxlen=RATE_WINDOW))
                self._recent[pair].append((now, reading.range))
                if len(self._recent) > MOST_PAIRS:
                    del self._recent[next(iter(self._recent))]

    def pairs(self) -> list[PairStatus]:
        statuses = []
        with self._lock:
            now = self._steady()
            for (tag, anchor), recent in self._recent.items():
                (first, _), (last, metres) = recent[0], recent[-1]
                # Over the ranges alone while they keep coming, and falling once one is overdue.
                span = max(last - first, (now - first) * (len(recent) - 1) / len(recent), 1e-3)
                statuses.append(PairStatus(tag, anchor, metres, (len(recent) - 1) / span, now - last))
        return sorted(statuses, key=lambda each: (each.tag, len(each.anchor), each.anchor))
