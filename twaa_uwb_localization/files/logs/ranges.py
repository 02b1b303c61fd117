"""The ranges file: time, tag, anchor, and a range or the six timestamps it follows from."""

import logging
import re
from collections.abc import Collection
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from twaa_uwb_localization.correction.twr import clock_drift, range_from_four, range_from_timestamps
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.fields.layout import Layout, only_tag
from twaa_uwb_localization.files.fields.messages import POWERS
from twaa_uwb_localization.files.fields.names import NameColumn
from twaa_uwb_localization.files.fields.times import steps_back
from twaa_uwb_localization.files.tables.columns import TEXT, Columns, read_table
from twaa_uwb_localization.files.tables.header import RANGE_TO, Header, find_header
from twaa_uwb_localization.files.tables.writing import name_cells, write_rows, writing_table
from twaa_uwb_localization.records import Floats, Ints, RangeLog, TdoaLog
from twaa_uwb_localization.site import Site
from twaa_uwb_localization.transforms import CLOCK_JUMP

Log = TypeVar("Log", RangeLog, TdoaLog)

TIMESTAMPS = ("t1", "t2", "t3", "t4", "t5", "t6")
FIELDS_ADVICE = "; other names go in --fields, as in time=A,anchor=B,range=C"
_STATED_UNIT = re.compile(r"[(\[].*|[_ ][cm]?m$")
_LONG = ("time", "anchor", "range")
_STILL = 0.5  # m by which most of a link's ranges differ at most, when nothing moves
_UNTIMED_PERIOD = 0.1  # s
_UNITS = {
    "time": "s",
    "tag": TEXT,
    "anchor": TEXT,
    "range": "m",
    **dict.fromkeys(POWERS, "dbm"),
    **dict.fromkeys(TIMESTAMPS, "ticks"),
}

_log = logging.getLogger(__name__)


def read_ranges(path: Path, site: Site | None = None, layout: Layout | None = None) -> RangeLog:
    """`site` gives the tag where there is no column for it, and the anchors where each has a column."""
    site, layout = site or Site({}, {}), layout or Layout()
    own_columns = _anchor_columns(path, site, layout)
    log = _read_wide(path, own_columns, site, layout) if own_columns else _read_long(path, site, layout)
    if not len(log.time):
        raise InputError(f"{path} holds no ranges")
    check_times(log, path)
    return in_time_order(with_whole_ids(log, site))


def with_whole_ids(log: Log, site: Site) -> Log:
    """pandas saves the id 12 as 12.0 once its column has a gap."""

    def spelt(names: tuple[str, ...], known: Collection[str]) -> tuple[str, ...]:
        spellings = {f"{name}.0": name for name in known if name.isdigit() and name not in names}
        return tuple(name if name in known else spellings.get(name, name) for name in names)

    return replace(log, tags=spelt(log.tags, site.body_of_tag()), anchors=spelt(log.anchors, site.anchors))


def tag_column(table: Columns, site: Site, path: Path) -> NameColumn:
    return table.texts.get("tag") or _repeated(only_tag(site, f"{path} has no column 'tag'"), table)


def _repeated(name: str, table: Columns) -> NameColumn:
    column = NameColumn()
    column.extend_coded([name], np.zeros(len(next(iter(table.numbers.values()))), np.uint8))
    return column


def _read_long(path: Path, site: Site, layout: Layout) -> RangeLog:
    layout.check_fields(_UNITS, path)
    anchor = layout.anchor or (next(iter(site.anchors)) if len(site.anchors) == 1 else "")
    required = ["time"] * layout.needs_time + ["anchor"] * (not anchor)
    table = read_table(path, _UNITS, required, layout, FIELDS_ADVICE, usual=_LONG)
    numbers = table.numbers
    if "range" not in numbers and not numbers.keys() >= {*TIMESTAMPS[:4]}:
        raise InputError(
            f"{path} has no column 'range', nor the six timestamps t1 to t6 or the first four: "
            f"its header is {', '.join(find_header(path, _LONG, layout.fields).cells)[:300]}{FIELDS_ADVICE}"
        )
    tags, anchors = tag_column(table, site, path), table.texts.get("anchor") or _repeated(anchor, table)
    ranges = numbers.get("range", np.full(len(tags.codes()), np.nan))
    log = RangeLog(
        numbers.get("time", np.zeros(len(ranges))),
        *(tags.codes(), anchors.codes(), ranges, tags.names, anchors.names),
        *(numbers.get(POWERS[0]), numbers.get(POWERS[1])),
    )
    if numbers.keys() >= {*TIMESTAMPS}:
        _fill_from_timestamps(log, [numbers[name] for name in TIMESTAMPS], path)
    elif "range" not in numbers:
        _fill_from_timestamps(log, [numbers[name] for name in TIMESTAMPS[:4]], path)
    if layout.anchor and "anchor" not in table.texts and not _is_still(log):
        raise InputError(
            f"{path} has no column 'anchor', and its ranges differ too much for one{FIELDS_ADVICE}"
        )
    if "time" not in numbers:
        if not _is_still(log):
            raise InputError(f"{path} has no column 'time', which ranges that change need{FIELDS_ADVICE}")
        log.time[:] = _by_link(log).cumcount() * _UNTIMED_PERIOD  # where nothing moves, any times will do
    return log


def _by_link(log: RangeLog) -> Any:
    import pandas as pd  # slow to import

    return pd.Series(log.range).where(log.range > 0).groupby(_pairs(log, slice(None)))


def _is_still(log: RangeLog) -> bool:
    links = _by_link(log)
    limit = np.maximum(_STILL, 0.05 * links.median())  # the unit may be unknown yet
    return not (links.quantile(0.8) - links.quantile(0.2) > limit).mean() > 0.25


def _anchor_columns(path: Path, site: Site, layout: Layout) -> list[str]:
    """The anchors that have a column of their own. Without a site, every further column is one's."""
    long = find_header(path, _LONG, layout.fields)
    has_stamps = long.places("t1") and "T1" not in map(str.upper, site.anchors)
    if "anchor" in layout.fields or (long.places("anchor") and (long.places("range") or has_stamps)):
        return []
    if mapped := [name for name in layout.fields if name in site.anchors or name not in _UNITS]:
        return [name for name in mapped if name in site.anchors or not site.anchors]
    header = find_header(path, ["time", *(RANGE_TO + name for name in site.anchors)], layout.fields)
    if site.anchors:
        own = [name for name in site.anchors if header.places(RANGE_TO + name)]
        ids = {place for name in own for place in header.places(RANGE_TO + name)}
        rest = (cell for place, cell in enumerate(header.cells) if place not in ids)
        if header.lacks(["time"]) and any(re.match(r"\W*\d", cell) for cell in rest):
            return []  # a row of data, which names its anchor
        if 0 < len(own) < len(site.anchors):
            _check_numbering(path, header, list(site.anchors), own)
        return own
    taken = {place for name in (*_UNITS, "unit", "units", "time_unit") for place in header.places(name)}
    others = [cell for place, cell in enumerate(header.cells) if place not in taken and cell.strip()]
    is_wide = header.places("time") and len(header.lacks(("anchor", "range"))) == 2 and len(others) > 2
    return [_STATED_UNIT.sub("", cell).strip() for cell in others] if is_wide else []


def _check_numbering(path: Path, header: Header, anchors: list[str], own: list[str]) -> None:
    """Columns numbered one off the site's ids would each be read as a neighbour's."""
    if "0" not in anchors and header.places(RANGE_TO + "0") and any(map(str.isdigit, own)):
        raise InputError(
            f"{path} numbers its columns from 0, and the site has no anchor 0: name each one's column, "
            f"as in --fields {anchors[0]}={header.cells[header.places(RANGE_TO + '0')[0]]}"
        )
    parts = [match for name in anchors if (match := re.fullmatch(r"(.*?)([0-9]+)", name))]
    if len(parts) == len(anchors) and (first := min(int(part[2]) for part in parts)) <= 1:
        theirs = [f"{RANGE_TO}{part[1]}{int(part[2]) + 1 - 2 * first:0{len(part[2])}}" for part in parts]
        if not header.lacks(theirs):
            raise InputError(
                f"{path} numbers its columns from {1 - first}, and the site's ids start at {first}: "
                "name each one's column, "
                f"as in --fields {anchors[0]}={header.cells[header.places(theirs[0])[0]]}"
            )


def _read_wide(path: Path, anchors: list[str], site: Site, layout: Layout) -> RangeLog:
    """A row is a round, and an empty cell is no range."""
    layout.check_fields(("time", "tag", *(site.anchors or anchors)), path)
    fields = {RANGE_TO * (name in anchors) + name: theirs for name, theirs in layout.fields.items()}
    columns = [RANGE_TO + name for name in anchors]
    units = {"time": "s", "tag": TEXT, **dict.fromkeys(columns, "m")}
    table = read_table(path, units, ("time", *columns), replace(layout, fields=fields), advice=FIELDS_ADVICE)
    tags, ranges = (
        tag_column(table, site, path),
        np.column_stack([table.numbers.pop(name) for name in columns]),
    )
    heard = ~np.isnan(ranges)
    counts = heard.sum(axis=1)
    time, tag = np.repeat(table.numbers["time"], counts), np.repeat(tags.codes(), counts)
    anchor = np.broadcast_to(np.arange(len(anchors), dtype=np.uint16), heard.shape)[heard]
    return RangeLog(time, tag, anchor, ranges[heard], tags.names, tuple(anchors))


def write_ranges(path: Path, log: RangeLog) -> None:
    powers = {name: getattr(log, name) for name in POWERS if getattr(log, name) is not None}
    with writing_table(path, ["time", "tag", "anchor", "range", *powers]) as file:
        columns = [
            ("%.6f", log.time),
            ("%s", name_cells(log.tags, log.tag)),
            ("%s", name_cells(log.anchors, log.anchor)),
            ("%.4f", log.range),
        ]
        write_rows(file, columns + [("%.2f", power) for power in powers.values()])


def no_ranges() -> RangeLog:
    return RangeLog(np.empty(0), np.empty(0, np.uint16), np.empty(0, np.uint16), np.empty(0), (), ())


def check_times(log: Log, path: Path) -> None:
    _check_rounding(log, path)
    _check_restarts(log, path)


def in_time_order(log: Log) -> Log:
    """Sorts the columns in place, one at a time, so that a long log is never held twice."""
    if np.any(log.time[1:] < log.time[:-1]):
        order = np.argsort(log.time, kind="stable")
        for item in fields(log):
            if isinstance(column := getattr(log, item.name), np.ndarray):
                column[:] = column[order]
    return log


def _pairs(log: Log, rows: slice | Ints) -> Ints:
    return log.tag[rows].astype(int) * len(log.anchors) + log.anchor[rows]


def _check_rounding(log: Log, path: Path) -> None:
    """A spreadsheet saves a Unix time as it shows it, without the fraction."""
    first = slice(0, 2000)
    time = log.time[first]
    if time.min() > 1e8 and np.all(np.diff(np.unique(time)) > 0.8):  # or a date in days, to five decimals
        distinct = len(np.unique(np.column_stack([time, _pairs(log, first)]), axis=0))
        if distinct < len(time) / 2:
            raise InputError(f"{path}: the times are rounded to whole seconds; save them with their decimals")


def _check_restarts(log: Log, path: Path) -> None:
    """Rows may come in any order, but sorting must not shuffle two walks with one clock into each other."""
    for cut in steps_back(log.time, (log.tag, log.anchor)):
        if log.time[cut - 1] - log.time[cut] > CLOCK_JUMP:
            raise InputError(
                f"{path}: the time jumps back from {log.time[cut - 1]:.3f} to {log.time[cut]:.3f} s. "
                "If the clock restarted, split the file there; otherwise sort it by time"
            )


def _fill_from_timestamps(log: RangeLog, stamps: list[Floats], path: Path) -> None:
    rows = np.flatnonzero(np.isnan(log.range) & np.isfinite(sum(stamps)))
    for start in range(0, len(rows), 8192):
        batch = rows[start : start + 8192]
        ticks = np.array([stamp[batch] for stamp in stamps])
        if np.any(wrong := (ticks != np.round(ticks)) | (ticks < 0) | (ticks >= 2**40)):
            raise InputError(f"{path}: timestamp {ticks[wrong][0]:g} is not a 40-bit count of radio ticks")
        if len(stamps) == len(TIMESTAMPS):
            log.range[batch] = range_from_timestamps(*ticks)
    if len(stamps) < len(TIMESTAMPS) and len(rows):
        _fill_single_sided(log, rows, stamps, path)


def _fill_single_sided(log: RangeLog, rows: Ints, stamps: list[Floats], path: Path) -> None:
    pairs, unknown = _pairs(log, rows), 0.0
    order = np.argsort(pairs, kind="stable")
    for link in np.split(rows[order], np.flatnonzero(np.diff(pairs[order])) + 1):
        t1, t2, t3, t4 = (stamp[link] for stamp in stamps)
        drift = clock_drift(log.time[link], t1, t2)
        log.range[link] = range_from_four(t1, t2, t3, t4, drift or 0.0)
        if drift is None:
            unknown = max(unknown, float(np.median(log.range[link] - range_from_four(t1, t2, t3, t4, 1e-6))))
    if unknown:
        _log.warning(
            "%s: its counters do not run on between exchanges, so the clocks' drift is unknown. "
            "Each ppm of it puts a single-sided range %.2f m off; log t5 and t6 too, or the range",
            *(path, unknown),
        )
