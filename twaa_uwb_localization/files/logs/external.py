"""Positions from another system: `time,x,y`, then optionally `z` and `sigma`."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from twaa_uwb_localization.errors import InputError, listed
from twaa_uwb_localization.files.fields.layout import Layout
from twaa_uwb_localization.files.fields.times import steps_back
from twaa_uwb_localization.files.logs.positions import POSE_ADVICE
from twaa_uwb_localization.files.logs.tum import pose_layout, read_tum
from twaa_uwb_localization.files.site import MAX_COORDINATE
from twaa_uwb_localization.files.tables.columns import OWNERS, has_columns, read_table
from twaa_uwb_localization.files.tables.writing import write_rows, writing_table
from twaa_uwb_localization.records import Floats, PositionLog

_COLUMNS = ("time", "x", "y", "z", "sigma")
_SIGMAS = ("sigma_x", "sigma_y", "sigma_z")  # as `locate` writes them
_UNITS = {"time": "s", **dict.fromkeys((*_COLUMNS[1:], *_SIGMAS), "m"), **OWNERS}
_VAGUE_HEIGHT = 3.0  # times the horizontal sigma
_APART = 0.5  # m between two positions of one stamp, which are then not one body's


def external_owners(path: Path, layout: Layout) -> tuple[str, ...]:
    """The bodies or tags that a file tells apart; none if all its rows are one body's."""
    if not path.is_file() or path.suffix.lower() == ".tum":
        return ()
    layout = pose_layout(path, layout) or layout
    if not any(has_columns(path, (*_COLUMNS[:3], name), layout.fields) for name in OWNERS):
        return ()
    owners = read_table(path, OWNERS, _COLUMNS[:3], layout, POSE_ADVICE, _COLUMNS).owners
    return owners.names if owners else ()


def read_external(
    path: Path, body: str, layout: Layout | None = None, tags: Collection[str] = ()
) -> PositionLog:
    """Of a table that holds several bodies, the rows that name this one, or else one of its `tags`."""
    if Path(path).suffix.lower() == ".tum":
        poses = read_tum(path, layout, positions_suffice=True)
        return PositionLog(poses.time, poses.position, np.full(len(poses.time), np.nan))
    table = read_table(path, _UNITS, _COLUMNS[:3], pose_layout(path, layout), POSE_ADVICE, _COLUMNS)
    time, bodies = table.numbers["time"], table.owners
    column = dict.fromkeys(("z", *_SIGMAS), np.full(len(time), np.nan)) | table.numbers
    sigmas = [column.get("sigma", column[name]) for name in _SIGMAS]
    rows = np.column_stack([time, *(column[axis] for axis in "xyz"), *sigmas])
    if bodies:
        own = [body] if body in bodies.names else [tag for tag in tags if tag in bodies.names]
        if not own:
            raise InputError(f"{path} has no body {body!r}, only {listed(list(bodies.names))}")
        if len(own) > 1:
            raise InputError(f"{path} holds {listed(own)}, all on {body}: give the positions of its origin")
        rows = rows[bodies.codes() == bodies.names.index(own[0])]
    log = ordered_positions(rows[:, 0], rows[:, 1:4], rows[:, 4:])
    if not len(log.time):
        raise InputError(f"{path} holds no positions")
    _check_times(rows[:, 0], path)
    _check_one_body(rows[:, 0], rows[:, 1:3], path)
    return log


def write_external(path: Path, log: PositionLog) -> None:
    with writing_table(path, _COLUMNS) as file:
        write_rows(file, [("%.6f", column) for column in (log.time, *log.position.T, log.sigma)])


def ordered_positions(time: Floats, position: Floats, sigmas: Floats) -> PositionLog:
    """Sorted, without repeated stamps or unknown places. `sigmas` are by axis.

    The largest sigma stands for all three. A height that would spoil x and y in that way is left out.
    """
    usable = np.flatnonzero((np.abs(position[:, :2]) <= MAX_COORDINATE).all(axis=1))
    rows = usable[np.unique(time[usable], return_index=True)[1]]
    position, sigmas = position[rows], np.where(sigmas[rows] > 0, sigmas[rows], np.nan)
    level = np.fmax(sigmas[:, 0], sigmas[:, 1])
    flat = ~(np.abs(position[:, 2]) <= MAX_COORDINATE) | (sigmas[:, 2] > _VAGUE_HEIGHT * level)
    position[flat, 2] = np.nan
    return PositionLog(time[rows], position, np.where(flat, level, np.fmax(level, sigmas[:, 2])))


def _check_one_body(time: Floats, place: Floats, path: Path) -> None:
    is_apart = (np.diff(time) == 0) & (np.linalg.norm(np.diff(place, axis=0), axis=1) > _APART)
    if is_apart.sum() > max(3, len(time) / 4):
        raise InputError(
            f"{path} has several places for one time: if a column tells bodies apart, "
            "name it, as in --pose-fields body=id"
        )


def _check_times(time: Floats, path: Path) -> None:
    if (cut := next(steps_back(time, ()), None)) is not None:
        raise InputError(
            f"{path}: the time starts again from {time[cut]:.3f} after {time[cut - 1]:.3f}: "
            "give each walk or body a file of its own"
        )
    if 2 * len(np.unique(time)) <= len(time) and time.min() > 1e8 and not (time % 1).any():
        raise InputError(f"{path}: the times are rounded to whole seconds; save them with their decimals")
