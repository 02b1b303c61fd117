"""The log of a JSON device, in which a row is a range, an external position or a sample of an IMU."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from twaa_uwb_localization.files.logs.external import ordered_positions
from twaa_uwb_localization.files.logs.imu import ordered_imu
from twaa_uwb_localization.files.logs.logbook import MIXED_COLUMNS
from twaa_uwb_localization.files.logs.ranges import check_times, in_time_order, no_ranges, with_whole_ids
from twaa_uwb_localization.files.run_parts import NONE, Recording, Sources, by_body
from twaa_uwb_localization.files.tables.columns import TEXT, read_table
from twaa_uwb_localization.files.tables.header import find_header
from twaa_uwb_localization.records import Ints, RangeLog
from twaa_uwb_localization.site import Site

_UNITS = dict.fromkeys(MIXED_COLUMNS, "") | {"time": "s", "tag": TEXT, "anchor": TEXT}


def is_mixed(path: Path) -> bool:
    """Only with just these columns: in anyone else's table, x and y may be the truth."""
    return path.is_file() and tuple(find_header(path, MIXED_COLUMNS[:4]).cells) == MIXED_COLUMNS


def read_mixed(path: Path, site: Site, sources: Sources) -> Recording:
    table = read_table(path, _UNITS, MIXED_COLUMNS, replace(sources.layout, time_unit="s"))
    column, tags, anchors = table.numbers, table.texts["tag"], table.texts["anchor"]
    time, tag, ranges = column["time"], tags.codes(), no_ranges()
    if (rows := np.isfinite(column["range"])).any():
        codes, names = zip(
            *(_in_use(each.codes()[rows], each.names) for each in (tags, anchors)), strict=True
        )
        powers = [
            column[name][rows] if np.isfinite(column[name]).any() else None for name in MIXED_COLUMNS[4:6]
        ]
        ranges = RangeLog(time[rows], codes[0], codes[1], column["range"][rows], names[0], names[1], *powers)
        check_times(ranges, path)
    placed, moved = np.isfinite(column["x"]), np.isfinite(column["ax"])
    site = site.with_bodies(_in_use(tag[~moved], tags.names)[1])
    run = Recording(site, in_time_order(with_whole_ids(ranges, site)))
    owners, bodies = {body: body for body in site.bodies} | site.body_of_tag(), list(site.bodies)
    # Of a body's tags, the first that gave positions or samples goes on giving them, as in `track`.
    for kind, rows, names in (("external", placed, MIXED_COLUMNS[6:10]), ("imu", moved, MIXED_COLUMNS[10:])):
        parts, chosen = getattr(run, kind), by_body(getattr(sources, kind), bodies, f"--{kind}")
        for code in dict.fromkeys(tag[rows].tolist()):
            body = owners.get(tags.names[code])
            if body is not None and body not in parts and chosen.get(body) != NONE:
                own = np.flatnonzero(rows & (tag == code))
                values = np.column_stack([column[name][own] for name in names])
                if kind == "imu":
                    parts[body] = ordered_imu(time[own], values)
                else:
                    parts[body] = ordered_positions(time[own], values[:, :3], values[:, [3, 3, 3]])
    return run


def _in_use(codes: Ints, names: tuple[str, ...]) -> tuple[Ints, tuple[str, ...]]:
    used, places = np.unique(codes, return_inverse=True)
    return places.astype(np.uint16), tuple(names[code] for code in used)
