"""Makes poses out of the sources' tracks, and fits a track's clock and frame to ranges."""

from collections.abc import Iterable
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation


def at(time: np.ndarray, stamps: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.transpose([np.interp(time, stamps, column) for column in rows.T])


def upright(time: ArrayLike, position: ArrayLike, yaw: ArrayLike = 0.0) -> np.ndarray:
    """Poses that turn only about the vertical. A position of two columns is at zero height."""
    position, poses = np.asarray(position), np.zeros((np.size(time), 8))
    poses[:, 0], poses[:, 1 : 1 + position.shape[-1]] = time, position
    poses[:, 6], poses[:, 7] = np.sin(np.divide(yaw, 2)), np.cos(np.divide(yaw, 2))
    return poses


def align(
    heard: np.ndarray, track: np.ndarray, delays: Iterable[float], yaws: int, axes: int
) -> tuple[float, Rotation, np.ndarray]:
    """The delay, turn and shift along `axes` axes that put a track into the anchors' frame.

    `heard` has rows of time, the anchor's x y z, and range; `track` of time x y z. The search starts from
    each of the `delays` with so many `yaws`. An offset of all ranges is fitted too, and not returned.
    """

    def motion(guess: np.ndarray) -> tuple[float, Rotation, np.ndarray]:
        return guess[0], Rotation.from_rotvec([0, 0, guess[1]]), np.pad(guess[2:-1], (0, 3 - axes))

    def residuals(guess: np.ndarray, rows: np.ndarray) -> np.ndarray:
        delay, turn, shift = motion(guess)
        moved = turn.apply(at(rows[:, 0] - delay, track[:, 0], track[:, 1:])) + shift
        return rows[:, 4] - np.linalg.norm(moved - rows[:, 1:4], axis=1) - guess[-1]

    def centred(delay: float, yaw: float) -> np.ndarray:
        middle = Rotation.from_rotvec([0, 0, yaw]).apply(track[:, 1:].mean(axis=0))
        return np.r_[delay, yaw, (heard[:, 1:4].mean(axis=0) - middle)[:axes], 0]

    def fit(guess: np.ndarray, rows: np.ndarray):
        return least_squares(residuals, guess, args=(rows,), loss="soft_l1", f_scale=0.1)

    few, most = (heard[np.linspace(0, len(heard) - 1, n).astype(int)] for n in (150, min(len(heard), 4001)))
    guesses = [centred(*start) for start in product(delays, np.arange(yaws) * 2 * np.pi / yaws)]
    guesses.sort(key=lambda guess: residuals(guess, few).std())
    best = min((fit(guess, few) for guess in guesses[:6]), key=lambda found: found.cost)
    return motion(fit(best.x, most).x)


def averaged(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[: len(rows) // count * count].reshape(-1, count, rows.shape[1]).mean(axis=1)
