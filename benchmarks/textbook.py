"""The peer for fusion: a textbook Kalman filter with a Huber loss, given every advantage.

It starts at the true pose, and takes the best of a grid of settings on the very run that it is scored on.
"""

from itertools import product

import numba
import numpy as np

from twaa_uwb_localization.estimation.feed import Feed
from twaa_uwb_localization.estimation.rows import IMU, ODOMETRY
from twaa_uwb_localization.geometry import exp, inverse, minus, multiply, quaternion, rotated, vector
from twaa_uwb_localization.records import Run
from twaa_uwb_localization.transforms import poses_at

RADIO = -1
POSITION, VELOCITY, ATTITUDE, GYRO, ACCELEROMETER, OFFSET, SCALE, STATES = 0, 3, 6, 9, 12, 15, 16, 17
HUBER = 1.345
PROCESS_NOISES = {RADIO: (0.03, 0.1, 0.3, 1.0, 3.0), IMU: (0.03, 0.1, 0.3, 1.0), ODOMETRY: (0.01, 0.03, 0.1)}
RANGE_NOISES = (0.1, 0.3, 0.6, 1.5, 4.0)
TURN_NOISE = 0.2  # rad/√s, where only several tags show the yaw


def tracks(run: Run, stamps: np.ndarray):
    """The positions at these stamps, for each setting of the grid."""
    ((name, body),) = run.site.bodies.items()
    rows, samples = Feed(run, name).between(-np.inf, np.inf)
    rows = rows[(np.abs(rows["range"]) < 100) & ((rows["range"] > 0) | (rows["reference"] >= 0))]
    motion = IMU if run.imu else ODOMETRY if run.odometry else RADIO
    samples = samples[samples["kind"] == motion]
    anchors = np.array([anchor.position for anchor in run.site.anchors.values()])
    mounts = np.array([tag.position for tag in body.tags.values()])
    if motion == RADIO and len(mounts) == 1 and not run.orientation:
        mounts[:, :2] = 0.0
    position, attitude = _start(run, name, rows["time"][0])
    for process, noise, biased in product(PROCESS_NOISES[motion], RANGE_NOISES, (False, True)):
        settings = (motion, process, noise, biased, *body.height)
        yield _filter(rows, samples, stamps, anchors, mounts, position, attitude, *settings)


def _start(run: Run, body: str, time: float):
    """The true pose. For odometry, the heading that lays its first metres on the true path."""
    truth = run.truth[body]
    pose = poses_at(truth, np.array([max(time, truth.time[0])]))
    if np.isnan(pose.position).any():  # in a gap of the truth
        pose = poses_at(truth, truth.time[truth.time > time][:1])
    if not run.odometry:
        turns = run.imu or len(run.site.bodies[body].tags) > 1
        return pose.position[0], pose.orientation[0] if turns else np.array([0.0, 0.0, 0.0, 1.0])
    odometry = run.odometry[body]
    driven, walked = (each.position[:, :2] @ [1, 1j] for each in (odometry, poses_at(truth, odometry.time)))
    first = np.flatnonzero(np.isfinite(walked))[: np.argmax(np.abs(driven - driven[0]) > 1.5)]
    turn = np.angle(np.vdot(driven[first] - driven[first].mean(), walked[first] - walked[first].mean()))
    return pose.position[0], np.array(multiply(exp((0.0, 0.0, turn)), odometry.orientation[0]))


@numba.njit
def _skew(v):
    return np.array([[0.0, -v[2], v[1]], [v[2], 0.0, -v[0]], [-v[1], v[0], 0.0]])


@numba.njit
def _filter(
    rows, samples, stamps, anchors, mounts, position, attitude, motion, process, noise, biased, low, high
):
    x, q, track = np.zeros(STATES), quaternion(attitude), np.full((len(stamps), 3), np.nan)
    x[:3] = position
    sigmas = np.repeat(np.array([0.1, 0.3, 0.03, 0.01, 0.2, 0.0]), 3)[:STATES]
    sigmas[OFFSET], sigmas[SCALE] = max(noise, 0.3) * biased, 0.05 * biased
    free, covariance = np.array([1.0, 1.0, 1.0 * (low < high)]), np.diag(sigmas**2)
    now, taken, sample, row = rows[0].time, 0, np.searchsorted(samples.time, rows[0].time), 0
    while taken < len(stamps):
        next_sample = samples[sample].time if sample < len(samples) else np.inf
        next_row = rows[row].time if row < len(rows) else np.inf
        time = min(next_sample, next_row)
        if stamps[taken] < time:
            track[taken] = x[:3] + (stamps[taken] - now) * x[VELOCITY : VELOCITY + 3] * free
            taken += 1
            continue
        step, change, added = time - now, np.eye(STATES), np.zeros((STATES, STATES))
        if motion == RADIO:
            for i in range(3):
                change[i, VELOCITY + i] = step
                added[i, i], added[VELOCITY + i, VELOCITY + i] = process**2 * step**3 / 3, process**2 * step
                added[i, VELOCITY + i] = added[VELOCITY + i, i] = process**2 * step**2 / 2
            added[ATTITUDE + 2, ATTITUDE + 2] = TURN_NOISE**2 * step
            x, now = change @ x, time
        elif next_sample <= next_row:
            reading, now = samples[sample], time
            axes = np.array(
                [rotated(q, (1.0, 0.0, 0.0)), rotated(q, (0.0, 1.0, 0.0)), rotated(q, (0.0, 0.0, 1.0))]
            ).T.copy()
            if motion == IMU:
                force = axes @ (reading.acceleration - x[ACCELEROMETER : ACCELEROMETER + 3])
                x[:3] += step * x[VELOCITY : VELOCITY + 3]
                x[VELOCITY : VELOCITY + 3] += step * (force - np.array([0.0, 0.0, 9.81]))
                q = multiply(q, exp(vector(step * (reading.angular_rate - x[GYRO : GYRO + 3]))))
                change[:3, VELOCITY : VELOCITY + 3] = step * np.eye(3)
                change[VELOCITY : VELOCITY + 3, ATTITUDE : ATTITUDE + 3] = -step * _skew(force)
                change[VELOCITY : VELOCITY + 3, ACCELEROMETER : ACCELEROMETER + 3] = -step * axes
                change[ATTITUDE : ATTITUDE + 3, GYRO : GYRO + 3] = -step * axes
                added = np.diag(
                    np.repeat(np.array([0.0, process, 0.005, 1e-4, 0.005, 0.0]), 3)[:STATES] ** 2 * step
                )
            elif sample:
                before = samples[sample - 1]
                back = inverse(quaternion(before.orientation))
                moved = axes @ np.array(rotated(back, minus(reading.position, before.position)))
                x[:3] += moved
                x[VELOCITY : VELOCITY + 3] = moved / (reading.time - before.time)
                q = multiply(q, multiply(back, quaternion(reading.orientation)))
                change[0, ATTITUDE + 2], change[1, ATTITUDE + 2] = -moved[1], moved[0]
                added[0, 0] = added[1, 1] = added[ATTITUDE + 2, ATTITUDE + 2] = process**2 * step
        covariance = change @ covariance @ change.T + added
        if next_sample <= next_row:
            sample += 1
            continue

        measured, jacobian, row = rows[row], np.zeros(STATES), row + 1
        if measured.orientation_status:
            q = quaternion(measured.orientation)
        arm = np.array(rotated(q, mounts[measured.tag]))
        tag = x[:3] + arm + (time - now) * x[VELOCITY : VELOCITY + 3]
        away = tag - anchors[measured.anchor]
        expected = np.linalg.norm(away)
        away /= expected
        if measured.reference >= 0:
            other = tag - anchors[measured.reference]
            away, expected = away - other / np.linalg.norm(other), expected - np.linalg.norm(other)
        jacobian[:3], jacobian[OFFSET], jacobian[SCALE] = away * free, measured.reference < 0, expected
        jacobian[ATTITUDE : ATTITUDE + 3] = np.cross(arm, away) * (motion == IMU)
        if len(mounts) > 1 and not measured.orientation_status:
            jacobian[ATTITUDE + 2] = np.cross(arm, away)[2]
        residual = measured.range - expected - jacobian[OFFSET:] @ x[OFFSET:]
        cross = covariance @ jacobian
        outlying = abs(residual) / np.sqrt(jacobian @ cross + noise**2) / HUBER
        gain = cross / (jacobian @ cross + noise**2 * max(outlying, 1.0))
        if outlying < 8:  # a gate, which spares it the absurd ranges
            x, covariance = x + gain * residual, covariance - np.outer(gain, cross)
        q = multiply(exp(vector(x[ATTITUDE:])), q)
        x[ATTITUDE : ATTITUDE + 3], x[2] = 0.0, min(max(x[2], low), high)
    return track
