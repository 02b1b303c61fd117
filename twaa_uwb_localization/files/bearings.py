"""Bearings as `doa` writes them, one row per frame."""

from pathlib import Path

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.tables import TEXT, name_cells, read_table, write_rows, writing_table
from twaa_uwb_localization.records import Bearings, BearingStatus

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
    status = table.choices("status", _STATUSES, path) if "status" in table.texts else BearingStatus.TRACKING
    status = np.where(np.isnan(angle), BearingStatus.NO_SIGNAL, status)
    order = np.argsort(time, kind="stable")
    return Bearings(*(column[order] for column in (time, body, gateway, angle, sigma, status)))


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
