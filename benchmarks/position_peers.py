"""What others would do with the same ranges, orientation and height bounds."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from recordings import errors, rmse
from scipy.optimize import least_squares

from twaa_uwb_localization.correction.features import Layout
from twaa_uwb_localization.correction.settings import RangingSettings
from twaa_uwb_localization.correction.stage import RangingStage
from twaa_uwb_localization.estimation.feed import Feed
from twaa_uwb_localization.estimation.rounds import Rounds
from twaa_uwb_localization.estimation.rows import blank_fixes
from twaa_uwb_localization.estimation.settings import SolverSettings
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.records import Run
from twaa_uwb_localization.transforms import rotate

LONGEST = 30.0  # m: the peers are spared the absurd ranges, which would decide their score


def scipy_fix(anchors, ranges, start, height, loss="linear"):
    low, high = height
    if low == high:
        fit = least_squares(
            lambda p: np.linalg.norm(anchors - [*p, low], axis=1) - ranges, start[:2], loss=loss, f_scale=0.1
        )
        return np.array([*fit.x, low])
    bounds = ([-np.inf, -np.inf, low], [np.inf, np.inf, high])
    return least_squares(
        lambda p: np.linalg.norm(anchors - p, axis=1) - ranges, start, bounds=bounds, loss=loss, f_scale=0.1
    ).x


def scipy_pose(anchors, arms, ranges, start, height, loss):
    """The position and the yaw, from several tags. SciPy's bounds must differ, hence the millimetre."""

    def residuals(pose):
        level = (arms[:, :2] @ [1, 1j]) * np.exp(1j * pose[3])
        return np.linalg.norm(anchors - pose[:3] - np.c_[level.real, level.imag, arms[:, 2]], axis=1) - ranges

    bounds = ([-np.inf, -np.inf, height[0], -np.inf], [np.inf, np.inf, height[1] + 1e-3, np.inf])
    return least_squares(residuals, start, bounds=bounds, loss=loss, f_scale=0.1).x


def scipy_track(run: Run, offsets: Network | None = None, loss: str = "linear", fit_yaw: bool = False):
    """A fix per round, each started from the last one's place at mid-height.

    With no orientation it leaves out the lever arms' horizontal part, unless it is to `fit_yaw`.
    """
    height = next(iter(run.site.bodies.values())).height
    times, positions, yaw = [], [], 0.0
    for time, anchors, arms, ranges in _rounds(run, offsets):
        if len(ranges) >= (3 if height[0] == height[1] else 4):
            start = np.array([*(positions[-1] if positions else anchors.mean(axis=0))[:2], np.mean(height)])
            if fit_yaw:
                *position, yaw = scipy_pose(anchors, arms, ranges, [*start, yaw], height, loss)
            else:
                known = arms if run.orientation else arms * [0, 0, 1]
                position = scipy_fix(anchors - known, ranges, start, height, loss)
            times.append(time)
            positions.append(position)
    return np.array(times), np.array(positions)


def expert_track(run: Run, offsets: Network, axes: int):
    """Offsets, robust least squares, and the gated Kalman filter that scores best on this very run.

    Given several tags and no orientation, it also tries fitting the yaw.
    """
    (body,) = run.site.bodies.values()
    ways = (False, True) if len(body.tags) > 1 and not run.orientation else (False,)
    solved = [scipy_track(run, offsets, "soft_l1", fit_yaw) for fit_yaw in ways]
    tunings = product(solved, np.logspace(-1, 5, 13), (0.3, 1.0, np.inf))
    tracks = ((time, _kalman(time, fixes, agility, gate)) for (time, fixes), agility, gate in tunings)
    return min(tracks, key=lambda track: rmse(errors(run, *track)[:, :axes]))


def _kalman(time, fixes, agility, gate):
    """Constant velocity on each axis. Only the ratio of the noises matters; the gate clips, in metres."""
    state, covariance, track = np.array([fixes[0], np.zeros(3)]), np.diag([1.0, 100.0]), []
    for step, fix in zip(np.diff(time, prepend=time[0]), fixes, strict=True):
        motion = np.array([[1, step], [0, 1]])
        noise = agility * np.array([[step**3 / 3, step**2 / 2], [step**2 / 2, step]])
        state, covariance = motion @ state, motion @ covariance @ motion.T + noise
        gain = covariance[:, 0] / (covariance[0, 0] + 1)
        state = state + np.outer(gain, np.clip(fix - state[0], -gate, gate))
        covariance = covariance - np.outer(gain, covariance[0])
        track.append(state[0])
    return np.array(track)


def _rounds(run: Run, offsets: Network | None) -> Iterator[tuple[float, np.ndarray, np.ndarray, np.ndarray]]:
    """Each round's stamp, its anchors, the tags' lever arms under any given orientation, and its ranges."""
    (body,) = run.site.bodies
    stage = RangingStage(run.site, body, offsets, RangingSettings())
    layout = Layout.of(run.site, body)
    rounds = Rounds(len(layout.arms), len(layout.anchors), SolverSettings().round_timeout, whole=True)
    for chunk, _ in Feed(run, body):
        stage.correct(chunk, blank_fixes(1))
        closed, ends = rounds.add(chunk)
        for rows in np.split(closed, ends)[:-1]:
            used = rows[(rows["range"] > 0) & (rows["range"] < LONGEST)]
            arms = rotate(used["orientation"], layout.arms[used["tag"]])
            yield rows["time"][-1], layout.anchors[used["anchor"]], arms, used["range"] + used["correction"]
