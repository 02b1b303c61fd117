"""Reports gathered compactly into a range log."""

import math
from array import array

import numpy as np

from twaa_uwb_localization.devices.protocol import Report
from twaa_uwb_localization.records import RangeLog


class Logbook:
    def __init__(self) -> None:
        self._rows = array("d")
        self._tags: dict[str, int] = {}
        self._anchors: dict[str, int] = {}

    def add(self, stamp: float, report: Report) -> None:
        tag = self._tags.setdefault(report.tag, len(self._tags))
        for name, metres, total, first_path in report.readings:
            anchor = self._anchors.setdefault(name, len(self._anchors))
            self._rows.extend((stamp, tag, anchor, metres, total or math.nan, first_path or math.nan))

    def ranges(self) -> RangeLog:
        time, tag, anchor, metres, *powers = np.frombuffer(self._rows).reshape(-1, 6).T
        total, first_path = (None if np.isnan(power).all() else power for power in powers)
        names = tuple(self._tags), tuple(self._anchors)
        return RangeLog(time, tag.astype(int), anchor.astype(int), metres, *names, total, first_path)
