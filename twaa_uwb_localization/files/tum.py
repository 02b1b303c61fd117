"""Poses in the TUM format: `time x y z qx qy qz qw` on each line."""

import re
from array import array
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.header import MAX_TITLE_LINES
from twaa_uwb_localization.files.tables import (
    parse_cells,
    write_rows,
    writing_table,
)
from twaa_uwb_localization.files.text import lines_of, open_text
from twaa_uwb_localization.records import Trajectory
from twaa_uwb_localization.transforms import ordered_trajectory

COLUMNS = ("time", "x", "y", "z", "qx", "qy", "qz", "qw")
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d|nan", re.IGNORECASE)


def read_tum(path: Path) -> Trajectory:
    """Rows with a NaN or an all-zero quaternion, as trackers write when they are lost, are left out."""
    columns = [array("d") for _ in COLUMNS]
    with open_text(path) as file:
        rows = _rows(lines_of(file, path), path)
        while batch := list(islice(rows, 500)):
            lines, cells = zip(*batch, strict=True)
            for name, values, column in zip(COLUMNS, columns, zip(*cells, strict=True), strict=True):
                values.fromlist(parse_cells(column, name, lines, " ", path))
    time, position, orientation = (
        np.array(columns[0]),
        np.column_stack(columns[1:4]),
        np.column_stack(columns[4:]),
    )
    del columns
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


def write_tum(path: Path, trajectory: Trajectory) -> None:
    with writing_table(path, ()) as file:
        write_poses(file, trajectory)


def write_poses(file: TextIO, trajectory: Trajectory) -> None:
    poses = np.column_stack([trajectory.time, trajectory.position, trajectory.orientation])
    known = poses[np.isfinite(poses).all(axis=1)]
    write_rows(file, [("%.6f", column) for column in known.T], separator=" ")


def _rows(lines: Iterator[str], path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each pose's line number and cells. Comments, blank rows and a title or header are passed over."""
    started = False
    for number, line in enumerate(lines, 1):
        cells = line.split()
        if not started or len(cells) != len(COLUMNS) or not line[0].isdigit() or "," in line or ";" in line:
            cells = _untidy_cells(line.partition("#")[0])
            if not started:
                _check_header(line, path)
            is_title = not started and number <= MAX_TITLE_LINES and not _is_data(cells)
            if is_title or not any(cells):
                continue
            if len(cells) != len(COLUMNS):
                raise InputError(
                    f"{path}, line {number}: {len(cells)} values, not the 8 of {' '.join(COLUMNS)}"
                )
        started = True
        yield number, cells


def _untidy_cells(line: str) -> list[str]:
    line = line.replace('"', "").strip().rstrip(",;")
    if ";" in line or "|" in line:
        return [cell.strip() for cell in re.split("[;|]", line)]
    if len(line.split()) != len(COLUMNS) or ", " in line:
        return [cell.strip() for cell in line.split(",")] if "," in line else line.split()
    return line.split()


def _is_data(cells: list[str]) -> bool:
    return len(cells) > 2 and all(_NUMBER.match(cell) for cell in cells[:3])


def _check_header(line: str, path: Path) -> None:
    words = re.findall(r"\bq[xyzw]\b", line.lower().replace("q_", "q"))
    if len(words) == 4 and tuple(words) != COLUMNS[4:]:
        raise InputError(f"{path} gives its quaternion as {' '.join(words)}; the order must be qx qy qz qw")
