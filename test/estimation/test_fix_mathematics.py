"""What goes into a fix, against dense linear algebra. But for the forecast, it runs as plain Python."""

from dataclasses import replace

import numpy as np
import pytest
from fusion_support import robot
from position_support import SPREAD, TAG, located, site_of
from scipy.optimize import least_squares as scipy_least_squares
from scipy.spatial.transform import Rotation

from twaa_uwb_localization.estimation import least_squares, report, smoother
from twaa_uwb_localization.estimation.filter import state
from twaa_uwb_localization.estimation.fused_bearing import fused_bearing
from twaa_uwb_localization.estimation.integrity import separation
from twaa_uwb_localization.estimation.memory import ANCHOR
from twaa_uwb_localization.estimation.rows import OK, blank_fixes, blank_ranges
from twaa_uwb_localization.estimation.sensors.range import common_sigma, scale_sigma
from twaa_uwb_localization.estimation.settings import SolverSettings
from twaa_uwb_localization.estimation.solver import Solver
from twaa_uwb_localization.estimation.structs import dtype_of
from twaa_uwb_localization.estimation.supervisor import mirror
from twaa_uwb_localization.site import IDENTITY, Mount

ANCHORS = np.array(SPREAD, float)
LEANING = np.array([[4.0, 1.5, 0.5], [1.5, 1.0, 0.2], [0.5, 0.2, 2.0]]) / 100  # a covariance


def record(array):
    return array.view(np.recarray)[0]


@pytest.fixture
def memory():
    return record(Solver(site_of(SPREAD), "robot", SolverSettings()).memory)


def rows_of(anchors, ranges=0.0):
    rows = blank_ranges(len(anchors))
    rows["paths"]["anchor"][:, 0], rows["range"], rows["weight"] = anchors, ranges, 0.05**-2
    rows["anchor"] = np.arange(len(anchors))
    return rows.view(np.recarray)


def fix_of(position, covariance, yaw=0.0, yaw_sigma=0.1):
    fix = blank_fixes(1)
    fix["position"], fix["covariance"], fix["orientation"], fix["status"] = position, covariance, IDENTITY, OK
    fix["yaw"], fix["yaw_sigma"] = yaw, yaw_sigma
    return fix


def test_the_mirror_of_a_sloping_roof_is_that_roof(memory):
    plan, slope = np.array([(0, 0), (6, 1), (8, 5), (1, 3), (4, 4)]), np.array([0.3, -0.1])
    plane = mirror.anchor_plane(
        rows_of(np.column_stack([plan, 3 + plan @ slope])), memory.body, memory.config
    )
    assert plane.normal == pytest.approx(np.append(-slope, 1) / np.hypot(1, np.hypot(*slope)))
    assert plane.thickness == pytest.approx(0, abs=1e-3)


def test_least_squares_reaches_the_minimum_of_its_cost(memory):
    rows = rows_of(ANCHORS, 1.02 * np.linalg.norm(TAG - ANCHORS, axis=1) + 0.3)
    priors = [common_sigma(rows[0], memory.config), scale_sigma(rows, memory.config)]

    def residuals(x):
        expected = np.linalg.norm(x[:3] - ANCHORS, axis=1) * (1 + x[4]) + x[3]
        return np.append((rows.range - expected) / 0.05, x[3:] / priors)

    reference = scipy_least_squares(residuals, [*TAG, 0, 0])
    best, cost, _, _ = least_squares.fit(rows, 0.0, False, memory)
    assert np.delete(best, 3) == pytest.approx(reference.x, abs=1e-3)
    assert cost == pytest.approx(2 * reference.cost, rel=1e-3)


@pytest.mark.parametrize("yaw", [-2.0, 1.0])
def test_two_tags_give_a_first_yaw_in_closed_form(yaw):
    anchors = np.tile([(9.0, 0, 0), (0, 9, 0), (-9, 0, 0), (0, -9, 0)], (2, 1))
    arms = np.repeat([(0.3, 0.1, 0), (-0.3, -0.1, 0)], 4, axis=0)
    rows = rows_of(anchors, np.linalg.norm(Rotation.from_rotvec([0, 0, yaw]).apply(arms) - anchors, axis=1))
    rows.arm, rows.anchor = arms, rows.anchor % 4
    assert least_squares._first_yaw(rows, (0.0, 0.0, 0.0)) == pytest.approx(yaw, abs=0.01)


def test_solution_separation_points_at_the_fit_without_the_long_range(memory):
    away = np.array([(1.0, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)] * 2)
    shift, anchors = np.array([0.1, -0.2, 0.3]), np.zeros(len(away), ANCHOR)
    watch = anchors["watch"]
    watch["counts"], watch["away"], watch["misfit"] = 1, away, away @ shift + 1.0 * (np.arange(12) == 0)
    memory.config.obstacle_odds = 1e-14  # so that only the long range is a suspect
    memory.config.sound_misfit, memory.config.least_information = 0.05, 1e-9
    separation.allow_for_obstacle(memory, anchors.view(np.recarray))
    expected = memory.config.most_obstacle * np.outer(shift, shift)
    assert memory.monitor.widening == pytest.approx(expected, abs=1e-6)


def test_a_mixtures_covariance_includes_the_spread_of_its_means():
    places, weights = np.array([(0, 0, 1.0), (1, 2, 1), (-1, 1, 0)]), [0.5, 0.3, 0.2]
    total, hypothesis = np.zeros((3, 3)), record(np.zeros(1, dtype_of(state.Hypothesis)))
    for place, weight in zip(places, weights, strict=True):
        hypothesis.state[:3], hypothesis.covariance[:3, :3] = place, LEANING
        report._add_moments(total, hypothesis, state.POSITION, weights @ places, weight)
    assert total == pytest.approx(LEANING + np.cov(places.T, aweights=weights, bias=True))


def test_the_odometrys_frame_stands_still_between_its_samples(memory):
    """The robot drives an arc, and the fix is later than the odometry."""
    frame, origin, sensors = Rotation.from_rotvec([0, 0, 0.8]), np.array([4.0, -1.0, 0.0]), memory.sensors
    sensors.odometry.time, sensors.odometry.position = 0.0, (5.0, 2.0, 0.0)
    sensors.odometry.orientation = Rotation.from_rotvec([0, 0, 0.4]).as_quat()
    sensors.odometry_velocity, sensors.odometry_rate, sensors.odometry_step = (1.0, 0.0, 0.0), 0.5, 0.05
    later = np.array([5 + 2 * (np.sin(0.42) - np.sin(0.4)), 2 - 2 * (np.cos(0.42) - np.cos(0.4)), 0])
    fix = record(fix_of(origin + frame.apply(later), LEANING, yaw=0.8 + 0.42))
    fix.time = 0.04
    report.place_odometry(sensors, fix, memory.config)
    assert fix.odometry_yaw == pytest.approx(0.8)
    assert fix.odometry_origin == pytest.approx(origin, abs=1e-3)


def test_the_smoother_weighs_its_passes_by_their_information():
    other = np.diag([0.01, 0.04, 0.02])
    forward, backward = fix_of((1, 2, 1), LEANING, 3.1, 0.2), fix_of((1.1, 1.9, 1.05), other, -3.1, 0.1)
    one, two = np.linalg.inv(LEANING), np.linalg.inv(other)
    expected = np.linalg.solve(one + two, one @ forward["position"][0] + two @ backward["position"][0])
    smoother._merge(forward, backward)
    (merged,) = forward
    assert merged["position"] == pytest.approx(expected)
    assert merged["yaw"] == pytest.approx(0.2 * (3.1 - 2 * np.pi) + 0.8 * -3.1)


def test_a_fused_bearings_sigma_has_the_positions_error_across_the_line_of_sight():
    def bearing(position):
        return fused_bearing(fix_of(position, LEANING, yaw_sigma=0.02)[0], Mount(), (5.0, 4.0, 2.0))

    slope = np.array([(bearing(TAG + nudge)[0] - bearing(TAG)[0]) / 1e-6 for nudge in 1e-6 * np.eye(3)])
    assert bearing(TAG)[1] == pytest.approx(np.sqrt(0.02**2 + slope @ LEANING @ slope), rel=1e-4)


def test_a_forecast_uses_no_later_sample():
    run = robot(10, sensors=("imu",))
    log, cut = run.imu["robot"], 9.055
    jolted = replace(log, acceleration=log.acceleration + 3.0 * (log.time > cut)[:, None])
    calm, shaken = (located(replace(run, imu={"robot": each}), rate=100) for each in (log, jolted))
    before = calm.time < cut
    assert np.array_equal(calm.position[before], shaken.position[before], equal_nan=True)
    assert np.abs(calm.position[~before] - shaken.position[~before]).max() > 0.01
