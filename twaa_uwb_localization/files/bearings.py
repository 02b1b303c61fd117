"""Bearings as `doa` writes them, one row per frame."""

from pathlib import Path

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.tables import TEXT, name_cells, read_table, write_rows, writing_table
from twaa_uwb_localization.records import Bearings, BearingStatus, Bools, Floats, Names, Trajectory
from twaa_uwb_localization.site import IDENTITY
from twaa_uwb_localization.transforms import poses_at

_UNITS = {"time": "s", "body": TEXT, "gateway": TEXT, "angle": "rad", "sigma": "rad", "status": TEXT}
_STATUSES = {status.name.lower(): status.value for status in BearingStatus}


def read_bearings(path: Path) -> Bearings:
    """Only `time` and `angle` are required."""
    table = read_table(path, _UNITS, required=("time", "angle"))
    time, angle = table.numbers["time"], table.numbers["angle"]
    if np.any(wrong := np.abs(angle) > 2 * np.pi):
        raise InputError(f"{path}: the angle {angle[wrong][0]:g} is too large; angles are in radians")
    body, gateway = (
        table.texts[name].texts() if name in table.texts else np.full(len(time), "")
        for name in ("body", "gateway")
    )
    sigma = table.numbers.get("sigma", np.full(len(time), np.nan))
    status = table.choices("status", _STATUSES | {"": BearingStatus.TRACKING}, path)
    status = np.where(np.isnan(angle), BearingStatus.NO_SIGNAL, status)
    return sorted_bearings(Bearings(time, body, gateway, angle, sigma, status))


def sorted_bearings(bearings: Bearings) -> Bearings:
    order = np.argsort(bearings.time, kind="stable")
    return Bearings(**{name: column[order] for name, column in vars(bearings).items()})


def write_bearings(path: Path, bearings: Bearings) -> None:
    columns = [
        ("%.6f", bearings.time),
        ("%s", name_cells(*np.unique(bearings.body, return_inverse=True))),
        ("%s", name_cells(*np.unique(bearings.gateway, return_inverse=True))),
        ("%.6f", bearings.angle),
        ("%.6f", bearings.sigma),
        ("%s", name_cells(_STATUSES, bearings.status)),
    ]
    with writing_table(path, _UNITS) as file:
        write_rows(file, columns)


def angles_at(truth: Bearings, time: Floats, body: Names, gateway: Names) -> Floats:
    """The true angle for each row, interpolated; NaN where there is none. An empty name matches any."""
    angles = np.full(len(time), np.nan)
    for true_body, true_gateway in set(zip(truth.body.tolist(), truth.gateway.tolist(), strict=True)):
        known = (truth.body == true_body) & (truth.gateway == true_gateway)
        asked = _matches(body, true_body, truth.body) & _matches(gateway, true_gateway, truth.gateway)
        angles[asked] = _interpolate(truth.time[known], truth.angle[known], time[asked])
    return angles


def _matches(names: Names, name: str, all_true: Names) -> Bools:
    unnamed = (names == "") & np.all(all_true == name)  # only where that leaves no choice
    return (names == name) | unnamed | (name == "")


def _interpolate(known: Floats, angles: Floats, times: Floats) -> Floats:
    known, first = np.unique(known, return_index=True)
    points = np.column_stack([np.cos(angles[first]), np.sin(angles[first]), np.zeros(len(known))])
    between = poses_at(Trajectory(known, points, np.tile(IDENTITY, (len(known), 1))), times).position
    return np.arctan2(between[:, 1], between[:, 0])
