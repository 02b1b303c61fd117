"""Positions as `locate` writes them: a CSV of any number of bodies, or one body's .tum."""

import logging
import math
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.fields.layout import Layout
from twaa_uwb_localization.files.logs.tum import pose_layout, read_tum, write_poses
from twaa_uwb_localization.files.tables.columns import OWNERS, TEXT, has_columns, read_table
from twaa_uwb_localization.files.tables.text import name_to_cell
from twaa_uwb_localization.files.tables.writing import name_cells, write_rows, writing_table
from twaa_uwb_localization.records import Fixes, FixStatus, Trajectory
from twaa_uwb_localization.site import Site
from twaa_uwb_localization.transforms import level_orientations, ordered_trajectory, yaw_of

_AXES = ("x", "y", "z")
_SIGMAS = ("sigma_x", "sigma_y", "sigma_z")
_UNITS = {
    "time": "s",
    "body": TEXT,
    **dict.fromkeys(_AXES, "m"),
    "yaw": "rad",
    **dict.fromkeys(_SIGMAS, "m"),
    "sigma_yaw": "rad",
    "status": TEXT,
}
_STATUSES = {status.name.lower(): status.value for status in FixStatus}
COLUMNS = tuple(_UNITS)
PLACES = ("floor", "zone")  # a site that has either gets both columns
POSE_ADVICE = "; other names go in --pose-fields, as in time=A,x=B,y=C,z=D"

_log = logging.getLogger(__name__)


def columns_of(site: Site) -> tuple[str, ...]:
    return COLUMNS + PLACES * bool(site.floors or site.zones)


def fix_cells(body: str, fix: Any, site: Site | None = None) -> dict[str, str | float | None]:
    """One of the solver's fixes by column, rounded as in the file. None is unknown."""
    sigmas = np.sqrt(fix["covariance"].diagonal()).tolist()
    numbers = [*fix["position"].tolist(), float(fix["yaw"]), *sigmas, float(fix["yaw_sigma"])]
    known = [round(number, 5) if math.isfinite(number) else None for number in numbers]
    cells = [round(float(fix["time"]), 6), body, *known, FixStatus(fix["status"]).name.lower()]
    if site and (site.floors or site.zones):
        cells += [site.floor_names[fix["floor"]], site.zone_names[fix["zone"]]]
    return dict(zip(COLUMNS + PLACES, cells, strict=False))


def as_row(cells: dict[str, str | float | None]) -> str:
    texts = (name_to_cell(cell) if isinstance(cell, str) else cell for cell in cells.values())
    return ",".join("" if text is None else str(text) for text in texts) + "\n"


def write_positions(path: Path, fixes: Iterable[Fixes]) -> None:
    """Write chunks as they come. A .tum leaves out rounds with no fix, and has yaw 0 where it is unknown."""
    if Path(path).suffix.lower() == ".tum":
        _write_tum(path, fixes)
        return
    first = list(islice(fixes := iter(fixes), 1))
    places = PLACES * any(chunk.floor is not None or chunk.zone is not None for chunk in first)
    with writing_table(path, COLUMNS + places) as file:
        for chunk in chain(first, fixes):
            sigmas = np.sqrt(np.diagonal(chunk.covariance, axis1=1, axis2=2))
            numbers = [*chunk.position.T, chunk.yaw, *sigmas.T, chunk.yaw_sigma]
            columns = [
                ("%.6f", chunk.time),
                ("%s", name_cells([chunk.body], np.zeros(len(chunk.time), int))),
                *[("%.5f", column) for column in numbers],
                ("%s", name_cells(_STATUSES, chunk.status)),
                *[("%s", _place_cells(getattr(chunk, name), len(chunk.time))) for name in places],
            ]
            write_rows(file, columns)


def read_positions(path: Path, layout: Layout | None = None) -> dict[str, Fixes]:
    """The fixes of each body. A .tum, or a CSV that tells none apart, holds one body named ""."""
    if Path(path).suffix.lower() == ".tum":
        return {"": fixes_from_poses("", read_tum(path, layout, positions_suffice=True))}
    if has_columns(path, COLUMNS):  # ours, whatever is said of the files beside it
        layout = None
    places = dict.fromkeys(PLACES, TEXT) if has_columns(path, COLUMNS + PLACES) else {}  # ours alone
    table = read_table(
        path, _UNITS | OWNERS | places, ("time", *_AXES), pose_layout(path, layout), POSE_ADVICE
    )
    time = table.numbers["time"]
    if not len(time):
        raise InputError(f"{path} holds no positions")
    column = {name: np.full(len(time), np.nan) for name in (*_SIGMAS, "yaw", "sigma_yaw")} | table.numbers
    position = np.column_stack([column[name] for name in _AXES])
    covariance = np.zeros((len(time), 3, 3))
    covariance[:, range(3), range(3)] = np.column_stack([column[name] for name in _SIGMAS]) ** 2
    status = table.choices("status", _STATUSES | {"": FixStatus.OK}, path)
    status = np.where(np.isfinite(position).all(axis=1), status, FixStatus.NO_FIX)
    bodies = table.owners or table.texts.get("body")
    codes = bodies.codes() if bodies else np.zeros(len(time), int)
    groups = np.split(np.lexsort((time, codes)), np.cumsum(np.bincount(codes))[:-1])
    columns: tuple[Any, ...] = (time, position, covariance, column["yaw"], column["sigma_yaw"], status)
    named: dict[str, Any] = {name: table.texts[name].texts() for name in places}
    return {
        body: Fixes(
            body, *(values[rows] for values in columns), **{name: named[name][rows] for name in named}
        )
        for body, rows in zip(bodies.names if bodies else [""], groups, strict=True)
    }


def is_positions_table(path: Path, layout: Layout | None) -> bool:
    layout = pose_layout(path, layout)
    return Path(path).suffix.lower() != ".tum" and has_columns(
        path, ("time", *_AXES), (layout or Layout()).fields
    )


def read_truth(path: Path, body: str, layout: Layout | None = None) -> Trajectory:
    """From poses, from positions alone, or from a positions CSV, which may hold several bodies."""
    if not is_positions_table(path, layout) or has_columns(path, ["qw"], (layout or Layout()).fields):
        return read_tum(path, layout, positions_suffice=True)
    bodies = read_positions(path, layout)
    if body not in bodies and len(bodies) > 1:
        raise InputError(f"{path} has no body {body!r}, only {', '.join(list(bodies)[:10])}")
    poses = poses_from_fixes(bodies.get(body) or next(iter(bodies.values())))
    if not len(poses.time):
        raise InputError(f"{path} holds no positions")
    return ordered_trajectory(poses.time, poses.position, poses.orientation)


def fixes_from_poses(body: str, poses: Trajectory) -> Fixes:
    """Poses as fixes of unknown uncertainty. The identity orientation stands for an unknown yaw."""
    count = len(poses.time)
    yaw = np.where(poses.orientation[:, :3].any(axis=1), yaw_of(poses.orientation), np.nan)
    covariance, status = np.full((count, 3, 3), np.nan), np.full(count, FixStatus.OK)
    return Fixes(body, poses.time, poses.position, covariance, yaw, np.full(count, np.nan), status)


def poses_from_fixes(fixes: Fixes) -> Trajectory:
    fixed = fixes.status != FixStatus.NO_FIX
    if fixes.orientation is not None:
        return Trajectory(fixes.time[fixed], fixes.position[fixed], fixes.orientation[fixed])
    orientation = level_orientations(np.nan_to_num(fixes.yaw[fixed]))
    return Trajectory(fixes.time[fixed], fixes.position[fixed], orientation)


def _place_cells(names: Any, count: int) -> Any:
    texts = [""] * count if names is None else names.tolist()
    cells = {name: name_to_cell(name) for name in set(texts)}
    return np.array([cells[name] for name in texts], object)


def _write_tum(path: Path, fixes: Iterable[Fixes]) -> None:
    bodies: set[str] = set()
    latest, rows, without_yaw = -np.inf, 0, 0
    with writing_table(path, ()) as file:
        for chunk in fixes:
            poses = poses_from_fixes(chunk)
            if len(poses.time):
                bodies.add(chunk.body)
            if len(bodies) > 1:
                raise InputError(
                    f"a .tum holds one body, not {' and '.join(sorted(bodies))}: "
                    f"choose one, as in --body {min(bodies)}, or write a .csv"
                )
            stamps = np.append(latest, poses.time)
            new, latest = np.diff(stamps) > 1.5e-6, stamps[-1]  # evo wants each stamp later than the last
            write_poses(file, Trajectory(poses.time[new], poses.position[new], poses.orientation[new]))
            rows += new.sum()
            without_yaw += np.isnan(chunk.yaw[chunk.status != FixStatus.NO_FIX][new]).sum()
    if without_yaw:
        share = f"{without_yaw} of {rows} rows ({without_yaw / rows:.0%})"
        _log.warning("%s: the yaw is unknown in %s, and written as 0; a .csv leaves it empty", path, share)
