"""The data sets in which machines, bodies or walls block many paths."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from clones import Clone
from run_folder import CENTRED_TAG, range_table, save_run, site_of
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation
from tracks import align, at, upright

FRISBEE_ANCHORS = np.array([[0, 0], [28.7, 0], [28.7, 25.7], [0, 25.7]])  # no heights are stated
CMU_HAND = 1.2  # m; assumed
CMU_KNOTS = 20.0  # s apart
MURP_LINKS = list(product(range(6), repeat=2))


def ghent(clone: Clone, place: str, folder: Path) -> None:
    """A standing tag. The times are made up: each anchor's nth range is round n, at 5 Hz."""
    rows = pd.read_csv(clone.open("meta_IIoT_19.csv")).query(f"location_ID == {place}")
    time, ids = rows.groupby("anchorNumber").cumcount() / 5, rows.anchorNumber.astype(int)
    anchors = {a: own[["x_anchor", "y_anchor", "z_anchor"]].iloc[0] / 1000 for a, own in rows.groupby(ids)}
    truth = upright([0, time.groupby(ids).max().median()], rows[["x_tag", "y_tag", "z_tag"]].iloc[0] / 1000)
    powers = {"rx_power": rows.RX_power, "first_path_power": rows.FP_power}
    ranges = range_table(time, ids, rows.estimated_range / 1000, **powers)
    save_run(folder, site_of(anchors, CENTRED_TAG, (0, 2)), truth, ranges)


def frisbee(clone: Clone, walk: str, folder: Path) -> None:
    """The truth is only cones, given by their distances to the anchors, at times noted to a second."""

    def clock(table: pd.DataFrame) -> np.ndarray:
        return pd.to_timedelta(table.timestamp).dt.total_seconds().to_numpy()

    def cone(distances: np.ndarray) -> np.ndarray:
        middle = FRISBEE_ANCHORS.mean(axis=0)
        return least_squares(lambda xy: np.linalg.norm(xy - FRISBEE_ANCHORS, axis=1) - distances, middle).x

    rows, marks = (pd.read_csv(clone.open(f"data/{walk}-{name}.csv")) for name in ("uwb", "groundtruth"))
    rows = rows.drop_duplicates("wearabletimestamp")
    time = rows.wearabletimestamp / 1000
    time += np.median(clock(rows) - time)
    distances = rows[["b1d", "b2d", "b3d", "b4d"]].to_numpy().ravel()
    ranges = range_table(np.repeat(time, 4), np.tile([1, 2, 3, 4], len(rows)), distances)
    site = site_of({n: (*xy, 0) for n, xy in enumerate(FRISBEE_ANCHORS, 1)}, CENTRED_TAG, (0, 0))
    save_run(folder, site, upright(clock(marks), list(map(cone, marks.iloc[:, 1:5].to_numpy()))), ranges)


def cmu(clone: Clone, walk: str, folder: Path) -> None:
    """There is no truth. In its place stands the phone's own track, by ARKit, bent to the ranges."""

    def read(name: str, **options) -> pd.DataFrame:
        return pd.read_csv(clone.open(f"sampledata/{walk}/{name}.csv"), header=None, **options)

    anchors = {int(anchor): position for anchor, *position in read("deploy").to_numpy()}
    radio, phone = read("uwb", usecols=range(5)), read("vio")
    ranges = range_table(radio[0], [ord(host[0]) - ord("a") for host in radio[3]], radio[4])
    ranges = ranges[ranges.anchor.isin(anchors)]

    places, angles = phone[phone[1] == "position"], phone[phone[1] == "orientation"]
    count = min(len(places), len(angles))
    places, yaw = places[:count], angles[5].to_numpy()[:count] + np.pi
    first = places[0][places[2] >= 4].iloc[0]  # the authors skip the waypoints during ARKit's start
    stamps, position = places[0].to_numpy(), places[[6, 4, 5]].to_numpy()
    position = position - [0, 0, np.median(position[:, 2]) - CMU_HAND]

    sound = ranges[ranges.time.between(first, stamps[-1]) & ranges["range"].between(0, 60)]
    heard = np.c_[sound.time - first, [anchors[anchor] for anchor in sound.anchor], sound["range"]]
    _, turn, shift = align(heard, np.c_[stamps - first, position], delays=[0], yaws=12, axes=2)
    bent = _bent(heard, stamps - first, turn.apply(position) + shift)
    truth, odometry = upright(stamps, bent, yaw + turn.as_rotvec()[2]), upright(stamps, position, yaw)
    kept = np.flatnonzero(stamps >= first)[::2]
    save_run(folder, site_of(anchors, CENTRED_TAG, (0.5, 1.6)), truth[kept], ranges, odometry=odometry[kept])


def _bent(heard: np.ndarray, stamps: np.ndarray, track: np.ndarray) -> np.ndarray:
    """The track fitted to the ranges, by their offset, one scale, and a shift and turn at each knot."""
    knots = np.linspace(0, stamps[-1], int(stamps[-1] / CMU_KNOTS) + 2)
    middle, when_heard = track[:, :2].mean(axis=0) @ [1, 1j], at(heard[:, 0], stamps, track)

    def bend(guess: np.ndarray, time: np.ndarray, position: np.ndarray) -> np.ndarray:
        x, y, turn = at(time, knots, guess[2:].reshape(-1, 3)).T
        level = (position[:, :2] @ [1, 1j] - middle) * np.exp(1j * turn) * (1 + guess[1]) + middle
        return np.c_[level.real + x, level.imag + y, position[:, 2]]

    def residuals(guess: np.ndarray) -> np.ndarray:
        distance = np.linalg.norm(bend(guess, heard[:, 0], when_heard) - heard[:, 1:4], axis=1)
        stiffness = np.diff(guess[2:].reshape(-1, 3), axis=0) * [0.5, 0.5, 5]
        return np.r_[heard[:, 4] - guess[0] - distance, stiffness.ravel()]

    fit = least_squares(residuals, np.zeros(2 + 3 * len(knots)), loss="cauchy", f_scale=0.2, max_nfev=25)
    return bend(fit.x, stamps, track)


def murp(clone: Clone, run: str, folder: Path) -> None:
    """A standing robot's 6 antennas are the anchors, and a driving one's the tags. Ranges are means over 1 s.

    The antennas' ring is fitted to the set's true distances, and the height is the truth's.
    """
    rows = pd.read_csv(clone.open(f"datasets/parsed/{run[:2]}/{run}_win-1_step-1.csv"))
    rows = rows.dropna(subset=["x", "A_x", "B_x"])
    place = {robot: rows[[f"{robot}_{axis}" for axis in "xyz"]].to_numpy() for robot in "AB"}
    angles = {robot: rows[[f"{robot}_{name}" for name in ("roll", "pitch", "yaw")]] for robot in "AB"}
    turn = {robot: Rotation.from_euler("xyz", angles[robot].to_numpy(), degrees=True) for robot in "AB"}
    true = rows[[f"{a + 1}_{b + 1}_t" for a, b in MURP_LINKS]].to_numpy().T

    def ring(radius: float, first: float, step: float) -> np.ndarray:
        around = first + step * np.arange(6)
        return radius * np.c_[np.cos(around), np.sin(around), np.zeros(6)]

    def antennas(robot: str, arms: np.ndarray) -> list[np.ndarray]:
        return [place[robot] + turn[robot].apply(arm) for arm in arms]

    def residuals(guess: np.ndarray) -> np.ndarray:
        links = product(antennas("A", ring(*guess)), antennas("B", ring(*guess)))
        return np.nan_to_num([np.linalg.norm(a - b, axis=1) for a, b in links] - true).ravel()

    fits = (least_squares(residuals, [0.32, 0.5, step], max_nfev=12) for step in (1.05, -1.05))
    arms = ring(*min(fits, key=lambda fit: fit.cost).x)
    anchors = {f"A{n}": np.median(track, axis=0) for n, track in enumerate(antennas("A", arms))}
    site = site_of(anchors, {f"T{n}": arm for n, arm in enumerate(arms)}, [np.median(place["B"][:, 2])] * 2)
    ranges = pd.concat(range_table(rows.t, f"A{a}", rows[f"{a + 1}_{b + 1}"], f"T{b}") for a, b in MURP_LINKS)
    save_run(folder, site, np.c_[rows.t, place["B"], turn["B"].as_quat()], ranges)
