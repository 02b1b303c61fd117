"""Each sensor's and motion model's Jacobian against finite differences. The models run as plain Python."""

import numpy as np
import pytest
from position_support import SPREAD, site_of
from scipy.spatial.transform import Rotation

from twaa_uwb_localization.estimation import least_squares
from twaa_uwb_localization.estimation.filter import ekf, state
from twaa_uwb_localization.estimation.filter.motion import constant_velocity, imu, odometry
from twaa_uwb_localization.estimation.rows import BEARING, blank_ranges, samples_of
from twaa_uwb_localization.estimation.sensors import (
    bearing,
    orientation,
    range_difference,
    rolling,
    standing_still,
    wheels,
)
from twaa_uwb_localization.estimation.sensors import range as two_way
from twaa_uwb_localization.estimation.settings import SolverSettings
from twaa_uwb_localization.estimation.solver import Solver
from twaa_uwb_localization.estimation.structs import dtype_of

NUDGE = 1e-6
TILTED = Rotation.from_euler("ZYX", [0.7, 0.2, -0.3]).as_quat()
LEVEL = Rotation.from_euler("Z", 0.7).as_quat()


def record(array):
    return array.view(np.recarray)[0]


SOLVER = Solver(site_of(SPREAD, arms=[(0.3, 0.1, 0.2)] * 2, gateways=[(7, 6, 2)]), "robot", SolverSettings())
MEMORY = record(SOLVER.memory)
BODY, CONFIG, SENSORS = MEMORY.body, MEMORY.config, MEMORY.sensors
BODY.common_sigma, BODY.scale_sigma = 0.25, 0.01
BODY.array_orientation = Rotation.from_euler("ZY", [0.3, 0.1]).as_quat()
SENSORS.odometry_velocity, SENSORS.odometry_rate, SENSORS.odometry.orientation = (0.8, 0.1, 0.05), 0.4, LEVEL
SIZE = state.slot_state(BODY, 2)


def hypothesis_at(attitude, nudged=None, by=0.0):
    hypothesis = record(np.zeros(1, dtype_of(state.Hypothesis)))
    hypothesis.dimension, hypothesis.heading_known = SIZE, True
    hypothesis.state[:SIZE] = np.random.default_rng(0).normal(0, 0.03, SIZE)
    hypothesis.state[: state.MOVING] = (2, 1.5, 0.8, 0.9, -0.4, 0.1, 0, 0, 0, 0.5)
    hypothesis.attitude = hypothesis.linearised_attitude = attitude
    hypothesis.linearised_at, hypothesis.acceleration = hypothesis.state[:3], (1.5, -1.0, 0.3)
    if nudged is not None:
        hypothesis.state[nudged] += by
        ekf.inject(hypothesis)
    return hypothesis


def row_of(reference=-1):
    row = record(blank_ranges(1))
    row.tag, row.reference, row.range, row.mount, row.arm = (
        1,
        reference,
        3.0,
        (0.3, 0.1, 0.2),
        (0.3, 0.1, 0.2),
    )
    row.orientation = Rotation.from_euler("ZYX", [0.71, 0.19, -0.3]).as_quat()
    for slot in range(2):
        row.paths[slot].anchor, row.paths[slot].slot = SPREAD[slot], slot
    return row


def bearing_of(planar):
    return record(samples_of(BEARING, 0.0, angle=0.1, sigma=0.05, planar=planar, position=(7, 6, 2)))


EVERY_STATE = list(range(SIZE))
NOT_POSITION = EVERY_STATE[3:]  # a bearing counts the position as noise
SENSOR_MODELS = {
    "range": (lambda h: two_way.measure(h, row_of(), 0.05, BODY, CONFIG), TILTED, EVERY_STATE),
    "difference": (lambda h: range_difference.measure(h, row_of(1), 0.05, BODY, CONFIG), TILTED, EVERY_STATE),
    "line": (lambda h: bearing.measure(h, bearing_of(False), 0.05, BODY), TILTED, NOT_POSITION),
    "azimuth": (lambda h: bearing.measure(h, bearing_of(True), 0.05, BODY), TILTED, NOT_POSITION),
    "roll": (lambda h: orientation.measure(h, row_of(), 0, 0.05, CONFIG), TILTED, EVERY_STATE),
    "yaw": (lambda h: orientation.measure(h, row_of(), 2, 0.05, CONFIG), TILTED, EVERY_STATE),
    "rolling": (lambda h: rolling.measure(h, 0.1, 0.05, CONFIG), LEVEL, EVERY_STATE),
    "gyro at rest": (lambda h: standing_still.gyro(h, 2, 0.01, SENSORS, CONFIG), LEVEL, EVERY_STATE),
    "wheels' x": (lambda h: wheels.velocity(h, 0, 0.0, 0.02, SENSORS, CONFIG), LEVEL, EVERY_STATE),
    "wheels' y": (lambda h: wheels.velocity(h, 1, 0.0, 0.02, SENSORS, CONFIG), LEVEL, EVERY_STATE),
    "wheels' turn": (
        lambda h: wheels.turn(
            h, 0.4 - Rotation.from_quat(TILTED).apply(h.state[10:13])[2], 0.02, SENSORS, CONFIG
        ),
        TILTED,
        EVERY_STATE,
    ),
}


@pytest.mark.parametrize("name", SENSOR_MODELS)
def test_a_sensors_jacobian_is_its_residuals_slope(name):
    measure, attitude, states = SENSOR_MODELS[name]
    measure(hypothesis := hypothesis_at(attitude))
    slopes = [
        (measure(hypothesis_at(attitude, i, -NUDGE))[0] - measure(hypothesis_at(attitude, i, NUDGE))[0])
        / (2 * NUDGE)
        for i in states
    ]
    assert np.abs(slopes).max() > 0.5
    assert hypothesis.jacobian[states] == pytest.approx(slopes, rel=0.02, abs=0.012)
    small = [place for place, i in enumerate(states) if i >= state.COMMON_OFFSET]  # linear, and so exact
    assert hypothesis.jacobian[states][small] == pytest.approx(np.array(slopes)[small], abs=1e-6)


def strap_down(hypothesis, step):
    """Two samples, and one transition for both."""
    rate = (0.2, -0.1, 0.6)
    for force in ((0.5, -1.0, 9.5), (1.5, 0.4, 10.5)):
        imu.move(hypothesis, step / 2, force, rate, BODY, CONFIG)
    imu.linearise(hypothesis, rate, BODY, CONFIG)


# With the states that each moves. The others are given outright, and have no covariance.
MOTION_MODELS = {
    "constant velocity": (
        lambda h, step: constant_velocity.move(h, step, True, CONFIG.speed_time, BODY, CONFIG),
        LEVEL,
        [0, 1, 2, 3, 4, 5, state.YAW, state.YAW_RATE],
    ),
    "imu": (strap_down, TILTED, range(9)),
    "odometry": (
        lambda h, step: odometry.move(h, step, SENSORS, BODY, CONFIG),
        LEVEL,
        [0, 1, 2, 3, 4, 5, state.YAW],
    ),
}


@pytest.mark.parametrize("name", MOTION_MODELS)
def test_a_motion_models_transition_is_its_steps_slope(name):
    (move, attitude, rows), step = MOTION_MODELS[name], 0.001
    move(hypothesis := hypothesis_at(attitude), step)
    slopes = np.empty((state.MOVING, state.COMMON_OFFSET))
    for i in range(state.COMMON_OFFSET):
        move(nudged := hypothesis_at(attitude, i, NUDGE), step)
        slopes[:, i] = nudged.state[: state.MOVING] - hypothesis.state[: state.MOVING]
        turn = Rotation.from_quat(nudged.attitude) * Rotation.from_quat(hypothesis.attitude).inv()
        slopes[state.ATTITUDE : state.ATTITUDE + 3, i] = turn.as_rotvec()
    rates = (slopes / NUDGE - np.eye(*slopes.shape))[rows] / step
    assert np.abs(rates).max() > 0.5
    found = hypothesis.transition[rows, : state.COMMON_OFFSET] / step
    assert found == pytest.approx(rates, rel=0.002, abs=0.01)


@pytest.mark.parametrize("reference", [-1, 1])
def test_least_squares_has_the_same_slopes(reference):
    def length(*pose):
        return least_squares.predict(row_of(reference), pose[:3], pose[3])[0]

    pose = np.array([2, 1.5, 0.8, 0.7])
    _, away, swing = least_squares.predict(row_of(reference), pose[:3], pose[3])
    slopes = [(length(*pose + nudge) - length(*pose - nudge)) / (2 * NUDGE) for nudge in NUDGE * np.eye(4)]
    assert [*away, swing] == pytest.approx(slopes, abs=1e-6)


def test_the_steps_are_the_textbooks():
    random, hypothesis = np.random.default_rng(1), hypothesis_at(LEVEL)
    root, jacobian = random.normal(size=(SIZE, SIZE)), random.normal(size=SIZE) * (np.arange(SIZE) % 3 > 0)
    transition, noise, mean = np.eye(SIZE), np.zeros((SIZE, SIZE)), hypothesis.state[:SIZE].copy()
    transition[:10, :20] += random.normal(size=(10, 20))
    noise[:10, :10] = root[:10] @ root[:10].T
    hypothesis.covariance[:SIZE, :SIZE] = covariance = root @ root.T
    hypothesis.transition[:, :SIZE] = (transition - np.eye(SIZE))[:10]
    hypothesis.process_noise = np.tril(noise[:10, :10])
    ekf.propagate(hypothesis, 20)
    covariance = transition @ covariance @ transition.T + noise
    assert hypothesis.covariance[:SIZE, :SIZE] == pytest.approx(covariance)

    hypothesis.jacobian[:SIZE] = jacobian
    variance = jacobian @ covariance @ jacobian + 2.0
    gain = covariance @ jacobian / variance
    assert ekf.update(hypothesis, (0.3, 2.0), 1.0, 6.0) == pytest.approx(variance)
    assert hypothesis.covariance[:SIZE, :SIZE] == pytest.approx(covariance - variance * np.outer(gain, gain))
    assert hypothesis.state[9:SIZE] == pytest.approx((mean + 0.3 * gain)[9:])
    turned = Rotation.from_rotvec(0.3 * gain[6:9]) * Rotation.from_quat(LEVEL)
    assert hypothesis.attitude == pytest.approx(turned.as_quat())
