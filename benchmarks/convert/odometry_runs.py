"""The data sets of wheeled robots with odometry, in a plane."""

from pathlib import Path

import numpy as np
from clones import Clone
from run_folder import CENTRED_TAG, range_table, save_run, site_of
from scipy.io import loadmat
from tracks import upright

LABYRINTH_END = 466.0  # s; the first half of the log


def plaza(clone: Clone, name: str, folder: Path) -> None:
    """A lawn mower. The truth's heading is the odometry's own, so it cannot judge a heading."""
    tables = loadmat(clone.open(f"matlab/data/{name}.mat"))
    gps, radio, steps = tables["GT"], tables["TD"], tables["DR"]
    site = site_of({int(anchor): (x, y, 0) for anchor, x, y in tables["TL"]}, CENTRED_TAG, (0, 0))
    truth = upright(gps[:, 0], gps[:, 1:3], gps[:, 3] + tables["init_heading_offset"].item())
    ranges = range_table(radio[:, 0], radio[:, 2].astype(int), radio[:, 3])
    save_run(folder, site, truth, ranges, odometry=_dead_reckoning(*steps[:, :3].T))


def labyrinth(clone: Clone, name: str, folder: Path) -> None:
    """A differential drive. The truth has no orientation."""
    lines = [line.decode().split() for line in clone.open(f"datasets/Indoor UWB/{name}.txt")]

    def columns(kind: str) -> np.ndarray:
        rows = [cells[1:] for cells in lines if cells[0] == kind and float(cells[1]) < LABYRINTH_END]
        return np.array(rows, float).T

    time, distance, _, x, y, anchor = columns("range2")[:6]
    ranges = range_table(time, anchor.astype(int), distance)
    site = site_of(dict(zip(ranges.anchor, np.c_[x, y, 0 * x], strict=True)), CENTRED_TAG, (0, 0))

    time, left, right, _, half_track = columns("odom2diff")[:5]
    span = np.diff(time, append=time[-1])  # a speed holds until the next row
    ahead, turn = span * (left + right) / 2, span * (right - left) / (2 * half_track)
    odometry = _dead_reckoning(time + span, ahead, turn)[:-1]

    time, x, y = columns("gt2")
    save_run(folder, site, upright(time, np.c_[x, y]), ranges, odometry=odometry)


def _dead_reckoning(time: np.ndarray, ahead: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """The poses after steps that each go along their mean heading."""
    yaw = np.cumsum(turn)
    heading = yaw - turn / 2
    return upright(time, np.cumsum(np.c_[ahead * np.cos(heading), ahead * np.sin(heading)], axis=0), yaw)
