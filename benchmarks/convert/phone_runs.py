"""A real phone's raw IMU on a person, with motion capture. The ranges are simulated."""

import zlib
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd
from clones import Clone
from run_folder import CENTRED_TAG, range_table, save_run, site_of
from scipy.io import loadmat
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.spatial.transform import Rotation
from tracks import at, averaged

MOCAP_RATE = 60  # Hz
# Fitted to the truth: a delay beyond the authors' own, and the IMU's place among the markers.
IMU_DELAY = 0.022  # s
IMU_PLACE = (-0.022, -0.034, -0.008)
ANCHORS = 5


def phone(clone: Clone, walk: str, folder: Path) -> None:
    def read(name: str) -> np.ndarray:
        return np.loadtxt(clone.open(f"datasets/android/{walk}/{name}.txt"))

    *_, capture = loadmat(clone.open(f"datasets/qualisys/{walk}.mat"), simplify_cells=True).values()
    force, gyro = read("accelerometer"), read("gyroscope")
    stamps = gyro[:, 0] + (read("timeAlignment") - IMU_DELAY)
    imu = averaged(np.c_[stamps, at(gyro[:, 0], force[:, 0], force[:, 1:]), gyro[:, 1:4]], 2)

    body = capture["RigidBodies"]
    time = np.arange(body["Positions"].shape[1]) / MOCAP_RATE
    seen = np.isfinite(body["Rotations"]).all(axis=0) & (time > imu[0, 0]) & (time < imu[-1, 0])
    markers = Rotation.from_matrix(body["Rotations"].T[seen].reshape(-1, 3, 3)).inv()
    attitude, sound = _attitude(time[seen], markers, stamps, gyro[:, 1:4] - gyro[0, 4:])
    position = body["Positions"].T[seen] / 1000 + attitude.apply(IMU_PLACE)
    truth = np.c_[time[seen], position, attitude.as_quat()][sound]

    anchors, ranges = _simulated(truth[:, 0], truth[:, 1:4], np.random.default_rng(zlib.crc32(walk.encode())))
    save_run(folder, site_of(anchors, CENTRED_TAG, (0, 2)), truth, ranges, imu)


def _attitude(
    time: np.ndarray, markers: Rotation, stamps: np.ndarray, rate: np.ndarray
) -> tuple[Rotation, np.ndarray]:
    """The markers' attitude turned to the gyro's axes, and where it agrees with the gyro."""
    steps = Rotation.from_rotvec((rate[1:] + rate[:-1]) / 2 * np.diff(stamps)[:, None]).as_matrix()
    summed = np.reshape(list(accumulate(steps, np.matmul)), (-1, 9))
    spun = Rotation.from_matrix(at(time, stamps[1:], summed).reshape(-1, 3, 3))
    seen, felt = ((turn[:-15].inv() * turn[15:]).as_rotvec() for turn in (markers, spun))
    alike = np.linalg.norm(seen - felt, axis=1) < 0.05
    attitude = markers * Rotation.align_vectors(seen[alike], felt[alike])[0]
    drift = (attitude * spun.inv()).as_matrix()
    usual = median_filter(drift, (MOCAP_RATE + 1, 1, 1), mode="nearest")
    return attitude, np.linalg.norm(drift - usual, axis=(1, 2)) < 0.1


def _simulated(
    time: np.ndarray, place: np.ndarray, random: np.random.Generator
) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """Anchors round the walk, and ranges at 5 Hz with offsets, multipath, noise and the body's shadow."""
    around = (
        2 * np.pi * (random.random() + (np.arange(ANCHORS) + random.uniform(-0.3, 0.3, ANCHORS)) / ANCHORS)
    )
    middle, ray = place[:, :2].mean(axis=0), np.c_[np.cos(around), np.sin(around)]
    reach = ((place[:, :2] - middle) @ ray.T).max(axis=0) + random.uniform(1.7, 2.3, ANCHORS)
    spots = np.c_[middle + ray * reach[:, None], random.uniform(2.2, 2.7, ANCHORS)]
    anchors = {f"A{n}": spot for n, spot in enumerate(spots)}
    travel = gaussian_filter1d(place[:, :2], MOCAP_RATE / 2, axis=0, order=1) @ [1, 1j]
    ranges = []
    for slot, (name, anchor) in enumerate(anchors.items()):
        stamps = np.arange(np.ceil(time[0]), time[-1] - 0.1, 0.2) + 0.004 * slot
        here, after, count = at(stamps, time, place), np.searchsorted(time, stamps), len(stamps)
        behind = abs(np.angle((anchor - here) @ [1, 1j, 0] / travel[after])) > np.radians(100)
        shadow = behind * random.uniform(0.1, 0.6, count)[np.cumsum(~behind) - 1]  # one length for each spell
        waves = np.cos(here @ random.normal(0, 2, (3, 32)) + random.uniform(0, 2 * np.pi, 32))
        error = random.normal(0, 0.04) + random.normal(0, 0.03, count) + 0.0125 * waves.sum(axis=1) + shadow
        heard = ~(behind & (random.random(count) < 0.3)) & (time[after] - time[after - 1] < 0.15)
        ranges.append(range_table(stamps, name, np.linalg.norm(anchor - here, axis=1) + error)[heard])
    return anchors, pd.concat(ranges)
