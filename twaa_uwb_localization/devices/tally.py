"""The latest range and the rate of each pair of tag and anchor."""

import math
from collections import deque
from collections.abc import Callable
from threading import Lock
from typing import NamedTuple

from twaa_uwb_localization.devices.protocol import Report

MOST_PAIRS = 4096  # garbled ids must not fill the memory
RATE_WINDOW = 50  # ranges
SILENCE = 3.0  # s without a report before that is told
POSITION, IMU = "(position)", "(IMU)"  # in place of an anchor


class PairStatus(NamedTuple):
    tag: str
    anchor: str
    range: float  # NaN for a position or an IMU
    rate: float  # Hz
    age: float  # s since the range came


class Tally:
    """One thread may add while another reads."""

    def __init__(self, steady: Callable[[], float]) -> None:
        self._steady = steady
        self._lock = Lock()
        self._recent: dict[tuple[str, str], deque[tuple[float, float]]] = {}  # longest unheard first
        self._heard: dict[str, float] = {}

    def add(self, report: Report) -> None:
        now = self._steady()
        values = [each[:2] for each in report.readings] or [(POSITION if report.position else IMU, math.nan)]
        with self._lock:
            self._heard[report.tag] = now
            for anchor, metres in values:
                pair = (report.tag, anchor)
                self._recent[pair] = recent = self._recent.pop(pair, None) or deque(maxlen=RATE_WINDOW)
                recent.append((now, metres))
                if len(self._recent) > MOST_PAIRS:
                    del self._recent[next(iter(self._recent))]

    def forget_tags(self) -> None:
        """Those of a lost port are not asleep."""
        with self._lock:
            self._heard.clear()

    def silences(self) -> dict[str, float]:
        """The seconds since each tag was heard."""
        with self._lock:
            now = self._steady()
            return {tag: now - then for tag, then in self._heard.items()}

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
