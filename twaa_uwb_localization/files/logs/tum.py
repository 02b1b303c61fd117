"""Poses in the TUM format, `time x y z qx qy qz qw` on each line, or a table with a quaternion or yaw."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import numpy as np

from twaa_uwb_localization.errors import InputError, listed
from twaa_uwb_localization.files.fields.layout import Layout
from twaa_uwb_localization.files.tables.columns import OWNERS, read_columns
from twaa_uwb_localization.files.tables.header import Header, find_header, first_lines
from twaa_uwb_localization.files.tables.text import cells_of, without_comment
from twaa_uwb_localization.files.tables.writing import write_rows, writing_table
from twaa_uwb_localization.records import Floats, Trajectory
from twaa_uwb_localization.transforms import level_orientations, ordered_trajectory

COLUMNS = ("time", "x", "y", "z", "qx", "qy", "qz", "qw")
FIELDS = (*COLUMNS, "yaw", *OWNERS, "sigma")
_UNITS = dict(zip(COLUMNS, ("s", "m", "m", "m", "", "", "", ""), strict=True))
_FASTEST_TURN = 6.0  # rad/s
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d(.*[^,])?|nan", re.IGNORECASE)

_log = logging.getLogger(__name__)


def read_tum(path: Path, layout: Layout | None = None, positions_suffice: bool = False) -> Trajectory:
    """Rows with a NaN or an all-zero quaternion, as trackers write when they are lost, are left out.

    Where positions suffice and the file has no more, the orientation is the identity.
    """
    header = _header(path, pose_layout(path, layout))
    has_quaternion = not header.lacks(COLUMNS[4:])
    if not (has_quaternion or header.places("yaw") or positions_suffice):
        raise InputError(
            f"{path} holds positions only; each line must be {' '.join(COLUMNS)}, "
            "or its header must name them, as in time,x,y,yaw"
        )
    table = read_columns(path, header, _UNITS | OWNERS | ({} if has_quaternion else {"yaw": "rad"}), layout)
    if table.owners:
        raise InputError(f"{path} holds poses of {listed(table.owners.names)}: give each a file of its own")
    numbers = table.numbers
    time = numbers["time"]
    if "z" not in numbers and positions_suffice:  # an odometry's height does not matter
        _log.warning("%s has no z, so its heights are taken as 0", path)
    position = np.column_stack([numbers.pop(name, np.zeros(len(time))) for name in COLUMNS[1:4]])
    if has_quaternion:
        orientation = np.column_stack([numbers.pop(name) for name in COLUMNS[4:]])
    else:
        yaw = numbers.get("yaw", np.zeros(len(time)))
        _check_radians(time, yaw, path)
        orientation = level_orientations(yaw)
    length = np.linalg.norm(orientation, axis=1)
    if np.any(wrong := (length > 1e-6) & (np.abs(length - 1) > 0.05)):
        raise InputError(
            f"{path}: the quaternion at time {time[wrong][0]} has length {length[wrong][0]:.3g}, not 1; "
            f"the columns must be {' '.join(COLUMNS)}"
        )
    trajectory = ordered_trajectory(time, position, orientation)
    if not len(trajectory.time):
        raise InputError(f"{path} holds no poses; each line must be {' '.join(COLUMNS)}")
    return trajectory


def pose_layout(path: Path, layout: Layout | None) -> Layout | None:
    """One mapping serves all files of poses, so a file that has none of its columns keeps its own names."""
    if not (layout and layout.fields):
        return layout
    layout.check_fields(FIELDS, path)
    header = find_header(path, layout.fields, layout.fields)
    if not (missing := header.lacks(layout.fields)):
        return layout
    if len(missing) < len(layout.fields) and find_header(path, COLUMNS[:3]).lacks(COLUMNS[:3]):
        raise InputError(f"{path} has no column {layout.fields[missing[0]]!r}")
    return replace(layout, fields={})


def write_tum(path: Path, trajectory: Trajectory) -> None:
    with writing_table(path, ()) as file:
        write_poses(file, trajectory)


def write_poses(file: TextIO, trajectory: Trajectory) -> None:
    poses = np.column_stack([trajectory.time, trajectory.position, trajectory.orientation])
    known = poses[np.isfinite(poses).all(axis=1)]
    write_rows(file, [("%.6f", column) for column in known.T], separator=" ")


def _header(path: Path, layout: Layout | None) -> Header:
    """The file's own, if it names the columns; else ours, placed above the first line of numbers."""
    own, lines = find_header(path, COLUMNS, (layout or Layout()).fields), first_lines(path)
    is_planar = own.lacks(["qw"]) and (own.places("yaw") or len(own.cells) == 3)  # a yaw is not z
    if not own.lacks(COLUMNS[:3]) and (is_planar or own.fields or own.is_json):
        return own
    named = [
        f"{cell} ({unit})" for cell, unit in zip(own.cells, own.units, strict=True) if cell.strip("#%/ ")
    ]
    for number, line in enumerate(lines):
        plain = without_comment(line)
        splits = {mark: [cell.strip() for cell in cells_of(plain, mark)] for mark in ";| ,"}
        widths = {mark: len(cells) for mark, cells in splits.items() if _are_numbers(cells[:3])}
        if not widths:
            continue
        mark = max(widths, key=lambda mark: widths[mark] == len(COLUMNS))
        ours = COLUMNS[: 4 if widths[mark] == 4 else None]
        if not own.lacks(ours) and len(named) == widths[mark] == len(ours):
            return Header(named, mark, number, {}, is_strict=True)
        if widths[mark] == len(ours) or own.lacks(COLUMNS[:4]):
            _check_order(lines[:number], path)
            return Header(list(ours), mark, number, {}, is_strict=True)
        break
    return Header(list(COLUMNS), " ", len(lines), {}, is_strict=True) if own.lacks(COLUMNS[:4]) else own


def _check_radians(time: Floats, yaw: Floats, path: Path) -> None:
    """A yaw may count whole turns, so only its speed gives degrees away."""
    too_fast = np.abs(np.diff(yaw)) > _FASTEST_TURN * np.abs(np.diff(time))
    if np.any(np.abs(yaw) > 6.3) and too_fast.sum() > 0.05 * len(yaw):
        raise InputError(
            f"{path}: the yaw turns too fast for radians; if it is in degrees, head it `yaw (deg)`"
        )


def _are_numbers(cells: list[str]) -> bool:
    return len(cells) == 3 and all(map(_NUMBER.fullmatch, cells))


def _check_order(titles: list[str], path: Path) -> None:
    words = re.findall(r"\bq[xyzw]\b", " ".join(titles).lower().replace("q_", "q"))[-4:]
    if len(words) == 4 and tuple(words) != COLUMNS[4:]:
        raise InputError(f"{path} gives its quaternion as {' '.join(words)}; the order must be qx qy qz qw")
