"""A device's output as a terminal saved it, read by the parser that reads the port."""

import logging
import math
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from twaa_uwb_localization.devices.families import PROTOCOLS
from twaa_uwb_localization.devices.naming import Naming
from twaa_uwb_localization.devices.protocol import LONGEST_RECORD, LineProtocol
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.fields.names import NameColumn
from twaa_uwb_localization.files.fields.times import undo_clock_steps
from twaa_uwb_localization.files.logs.ranges import check_times, in_time_order
from twaa_uwb_localization.files.logs.stamps import stamp_seconds, stamped_lines
from twaa_uwb_localization.records import RangeLog
from twaa_uwb_localization.site import Beacon, Site

# As a DWM1001 prints it: 2B71[0.00,0.00,1.90]=7.82, or AN0,2B71,0.00,0.00,1.90,7.82.
_PLACE = re.compile(rb"\b([0-9A-Fa-f]{4})[\[,](-?\d+\.\d\d),(-?\d+\.\d\d),(-?\d+\.\d\d)(?:\]=|,)-?\d+\.\d\d")

_log = logging.getLogger(__name__)


def read_device_log(
    path: Path, device: str, site: Site, rate: float | None = None, time_unit: str = ""
) -> RangeLog:
    """`rate` is in rounds a second, for a log with no times. A round ends when an anchor comes again."""
    protocol = PROTOCOLS[device]()
    if rate is not None and not 0 < rate <= 10_000:
        raise InputError(f"--log-rate must be above 0 and at most 10,000 Hz, not {rate:g}")
    if not protocol.names_tag and len(site.body_of_tag()) > 1:
        raise InputError(f"a {device} does not name its tag: give a site with that tag alone")
    naming, tags, anchors = Naming(protocol, "", site.with_bodies(())), NameColumn(), NameColumn()
    rows, rounds, heard = array("d"), 0, set[tuple[str, str]]()
    for stamp, line in stamped_lines(_lines(path, isinstance(protocol, LineProtocol)), protocol, path):
        for report in map(naming, protocol.feed(line)):
            pairs = {(report.tag, reading.anchor) for reading in report.readings}
            if pairs & heard:
                rounds, heard = rounds + 1, set()
            heard |= pairs
            for anchor, metres, total, first_path in report.readings:
                tags.append(report.tag)
                anchors.append(anchor)
                rows.extend((stamp, rounds, metres, total or math.nan, first_path or math.nan))
    if protocol.malformed:
        _log.warning("%s: skipped %d broken records", path, protocol.malformed)
    if not rows:
        raise InputError(f"{path} holds no {device} ranges" + f": {protocol.notice}" * bool(protocol.notice))
    time, counts, ranges, *powers = np.frombuffer(rows).reshape(-1, 5).T
    links = [tags.codes(), anchors.codes()]
    time = counts / rate if rate else stamp_seconds(time, counts, links, time_unit, path)
    kept = ~np.isnan(time)
    levels = (None if np.isnan(power).all() else power[kept] for power in powers)
    ids = (links[0][kept], links[1][kept])
    log = RangeLog(time[kept], *ids, ranges[kept], tags.names, anchors.names, next(levels), next(levels))
    undo_clock_steps(log.time, ids, log.range, path)
    check_times(log, path)
    return in_time_order(log)


def read_stated_anchors(path: Path) -> dict[str, Beacon]:
    """The anchors whose places a log prints beside their ranges."""
    if path.is_fifo():  # it could not be read again for the ranges
        return {}
    counts = Counter(entry for line in _lines(path, is_text=True) for entry in _PLACE.findall(line))
    anchors, seen = dict[str, Beacon](), dict[str, int]()
    for (printed, x, y, z), count in counts.most_common():
        name, place = printed.decode().upper(), (float(x), float(y), float(z))
        is_torn = seen.setdefault(name, count) > 10 * count
        if anchors.setdefault(name, Beacon(place)).position != place and not is_torn:
            raise InputError(f"{path} puts {name} at {anchors[name].position} and at {place}: give --site")
    if len({anchor.position for anchor in anchors.values()}) < len(anchors):
        raise InputError(f"{path} puts two anchors in one place, so their positions are not set: give --site")
    return dict(sorted(anchors.items()))


def _lines(path: Path, is_text: bool) -> Iterator[bytes]:
    """A last line with no ending may have been cut off, so it gets one only if as long as the line above."""
    with open(path, encoding="latin-1", newline=None if is_text else "\n") as file:
        above = ""
        for line in iter(partial(file.readline, LONGEST_RECORD), ""):
            is_whole = is_text and line[-1] != "\n" and 0 < len(above) - 1 <= len(line) < LONGEST_RECORD
            yield (above := line + "\n" * is_whole).encode("latin-1")
