"""The public UWB runs: which is calibrated on what, and how a track is scored."""

from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path

import numpy as np

from twaa_uwb_localization.evaluation.metrics import inside_interval, rms
from twaa_uwb_localization.files.run import read_run
from twaa_uwb_localization.records import Fixes, Run
from twaa_uwb_localization.sim.columns import between
from twaa_uwb_localization.transforms import poses_at

WAYPOINT_SLACK = 4.0  # s


@dataclass(frozen=True)
class Case:
    name: str  # a run, or RUN:1 and RUN:2 for its halves
    calibration: tuple[str, ...]
    axes: int = 2


CASES = (
    Case("lias-fast:2", ("lias-fast:1",)),
    Case("starloc8-fast1:2", ("starloc8-fast1:1",), axes=3),
    Case("starloc4-loop2", ("starloc4-loop1",)),
    Case("rcv-3", ("rcv-1", "rcv-2")),
    Case("tiers-parallel2", ("tiers-line", "tiers-parallel1")),
    Case("tiers-line", ("tiers-parallel1", "tiers-parallel2")),
    Case("lias-fast:1", ("lias-fast:2",)),
    Case("starloc8-fast1:1", ("starloc8-fast1:2",), axes=3),
    Case("starloc4-loop1", ("starloc4-loop2",)),
    Case("rcv-1", ("rcv-2", "rcv-3")),
    Case("tiers-parallel1", ("tiers-line", "tiers-parallel2")),
)


def data_set(name: str) -> str:
    return name.partition("-")[0].rstrip("48")


def load(folder: Path, name: str) -> Run:
    name, _, half = name.partition(":")
    run = read_run(folder / "uwb" / name)
    if not half:
        return run
    log = run.ranges
    return keeping(run, (log.time < (log.time[0] + log.time[-1]) / 2) == (half == "1"))


def keeping(run: Run, chosen: np.ndarray) -> Run:
    """The run with only these of its ranges."""
    log = run.ranges
    columns = {item.name: getattr(log, item.name) for item in fields(log)}
    cut = {key: value[chosen] for key, value in columns.items() if isinstance(value, np.ndarray)}
    return replace(run, ranges=replace(log, **cut))


def stretch(run: Run, start: float, end: float) -> Run:
    """The run as if the radio, the IMU and the odometry had been on only then."""
    cut = partial(between, start=start, end=end)
    imu, odometry = ({body: cut(log) for body, log in logs.items()} for logs in (run.imu, run.odometry))
    return replace(run, ranges=cut(run.ranges), tdoa=run.tdoa and cut(run.tdoa), imu=imu, odometry=odometry)


def errors(run: Run, time: np.ndarray, position: np.ndarray) -> np.ndarray:
    """A truth of a few waypoints says where the path runs, but only roughly when."""
    (truth,) = run.truth.values()
    if np.median(np.diff(truth.time)) < WAYPOINT_SLACK:
        return position - poses_at(truth, time).position
    times = time[:, None] + np.linspace(-WAYPOINT_SLACK, WAYPOINT_SLACK, 161)
    near = position[:, None] - np.stack([np.interp(times, truth.time, x) for x in truth.position.T], axis=-1)
    return near[np.arange(len(time)), np.linalg.norm(near, axis=-1).argmin(axis=1)]


def rmse(error: np.ndarray) -> float:
    """Of the length of the rows that have a value."""
    return rms(np.linalg.norm(error, axis=1))


def coverage(error: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """The share of each column that lies within its 95% interval."""
    known = np.isfinite(error + sigma).all(axis=1)
    return np.array(list(map(inside_interval, error[known].T, sigma[known].T)))


def sigmas(fixes: Fixes) -> np.ndarray:
    return np.sqrt(np.diagonal(fixes.covariance, axis1=1, axis2=2))


def geometric_mean(ratios: list[float]) -> float:
    return float(np.exp(np.mean(np.log(ratios))))
