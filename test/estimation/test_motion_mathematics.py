"""The motion models' inputs and process noises against closed forms. The models run as plain Python."""

import numpy as np
import pytest
from position_support import SPREAD, site_of
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from twaa_uwb_localization.estimation.filter import ekf, state
from twaa_uwb_localization.estimation.filter.motion import biases, constant_velocity, imu, odometry
from twaa_uwb_localization.estimation.rows import IMU, ODOMETRY, samples_of
from twaa_uwb_localization.estimation.sensors import wheels
from twaa_uwb_localization.estimation.settings import SolverSettings
from twaa_uwb_localization.estimation.solver import Solver
from twaa_uwb_localization.estimation.structs import dtype_of


def record(array):
    return array.view(np.recarray)[0]


@pytest.fixture
def memory():
    return record(Solver(site_of(SPREAD), "robot", SolverSettings()).memory)


@pytest.fixture
def hypothesis(memory):
    """At rest, level and certain."""
    hypothesis = record(np.zeros(1, dtype_of(state.Hypothesis)))
    hypothesis.dimension, hypothesis.attitude = state.slot_state(memory.body, 1), (0, 0, 0, 1)
    return hypothesis


def test_white_acceleration_gives_van_loans_covariance(memory, hypothesis):
    config, step = memory.config, 0.02
    constant_velocity.move(hypothesis, step, True, config.speed_time, memory.body, config)
    ekf.propagate(hypothesis, state.MOVING)
    for pair, lasts, noise in (
        ((state.POSITION, state.VELOCITY), config.speed_time, config.acceleration_noise),
        ((state.HEIGHT, state.VELOCITY + 2), config.climb_time, config.climb_noise),
        ((state.YAW, state.YAW_RATE), config.turn_time, config.turn_noise),
    ):
        drift = np.array([[0, 1], [0, -1 / lasts]])
        both = expm(step * np.block([[-drift, np.diag([0, noise**2])], [np.zeros((2, 2)), drift.T]]))
        expected = both[2:, 2:].T @ both[:2, 2:]
        assert hypothesis.covariance[np.ix_(pair, pair)] == pytest.approx(expected, rel=0.03)


def test_an_imus_noise_densities_are_the_sigmas_after_one_second(memory, hypothesis):
    config, step = memory.config, 0.01
    imu.move(hypothesis, step, (0, 0, config.gravity), (0, 0, 0), memory.body, config)
    imu.linearise(hypothesis, (0, 0, 0), memory.body, config)
    ekf.propagate(hypothesis, state.COMMON_OFFSET)
    sigmas = np.sqrt(np.diag(hypothesis.covariance) / step)
    for first, density in (
        (state.VELOCITY, config.accelerometer_noise),
        (state.ATTITUDE, config.gyro_noise),
        (state.ACCELEROMETER_BIAS, config.accelerometer_walk),
        (state.GYRO_BIAS, config.gyro_walk),
    ):
        assert sigmas[first : first + 3] == pytest.approx([density] * 3)


def test_a_links_bias_keeps_its_stationary_variance(memory, hypothesis):
    bias = state.slot_state(memory.body, 0) + state.BIAS
    hypothesis.state[bias], hypothesis.covariance[bias, bias] = -0.1, 0.7
    biases.decay(hypothesis, memory.config.bias_time, 0.7, memory.body, memory.config)
    assert hypothesis.state[bias] == pytest.approx(-0.1 / np.e, rel=1e-4)
    assert hypothesis.covariance[bias, bias] == pytest.approx(0.7)


def test_an_imu_away_from_the_axis_of_a_spin_gives_the_force_at_the_origin(memory):
    mount, gravity, nudge = np.array([0.3, -0.2, 0.1]), np.array([0, 0, 9.81]), 1e-4

    def sample(time):
        turns = Rotation.from_rotvec([(0, 0, 2 * t + 1.5 * t**2) for t in time + nudge * np.arange(-1, 2)])
        force = turns[1].inv().apply([1, -2, 1] @ turns.apply(mount) / nudge**2 + gravity)
        rate = (0, 0, 2 + 3 * time)
        return record(samples_of(IMU, time, acceleration=force, angular_rate=rate, position=mount))

    memory.sensors.imu = sample(0.0)
    force, _ = imu.read(memory.sensors, sample(0.01), memory.config)
    assert force == pytest.approx(gravity, abs=1e-3)


def test_odometry_along_an_arc_has_no_sideways_speed(memory):
    def sample(time):
        """At 1 m/s and 0.5 rad/s."""
        yaw = 1 + 0.5 * time
        place, turn = (2 * np.sin(yaw), -2 * np.cos(yaw), 0), Rotation.from_rotvec([0, 0, yaw])
        return record(samples_of(ODOMETRY, time, position=place, orientation=turn.as_quat()))

    memory.sensors.odometry = sample(0.0)
    odometry.read(memory.sensors, sample(0.1), memory.config)
    assert memory.sensors.odometry_velocity == pytest.approx([1, 0, 0], abs=1e-3)
    assert memory.sensors.odometry_rate == pytest.approx(0.5)


def test_a_steady_force_moves_an_imu_along_a_parabola(memory, hypothesis):
    velocity, acceleration, step = np.array([1.0, -0.5, 0.2]), np.array([2.0, 1.0, -3.0]), 0.1
    tilt, config = Rotation.from_euler("ZYX", [0.7, 0.2, -0.3]), memory.config
    hypothesis.attitude = tilt.as_quat()
    state.set_block(hypothesis, state.VELOCITY, velocity)
    force = tilt.inv().apply(acceleration + np.array([0, 0, config.gravity]))
    for _ in range(10):
        imu.move(hypothesis, step, force, (0, 0, 0), memory.body, config)
    assert state.block(hypothesis, state.POSITION) == pytest.approx(velocity + acceleration / 2)
    assert state.block(hypothesis, state.VELOCITY) == pytest.approx(velocity + acceleration)


def test_wheels_agree_with_a_true_state_at_the_end_of_an_arc(memory, hypothesis):
    """On the unit circle at 1 m/s. The odometry's step is the chord."""
    yaw, step, sensors = 1.0, 0.2, memory.sensors
    chord = np.array([np.sin(yaw) - np.sin(yaw - step), np.cos(yaw - step) - np.cos(yaw), 0])
    velocity = np.array([np.cos(yaw), np.sin(yaw), 0])
    hypothesis.attitude, hypothesis.state[state.YAW_RATE] = Rotation.from_rotvec([0, 0, yaw]).as_quat(), 1.0
    state.set_block(hypothesis, state.VELOCITY, velocity)
    sensors.odometry_velocity = (np.linalg.norm(chord) / step, 0, 0)
    for axis, excess in enumerate(chord / step - velocity):
        residual, _ = wheels.velocity(hypothesis, axis, excess, step, sensors, memory.config)
        assert residual == pytest.approx(0, abs=1e-9)
