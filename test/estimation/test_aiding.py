"""What each sensor adds beside another: a user who wires it up would miss just this."""

from dataclasses import replace

import numpy as np
import pytest
from fusion_support import errors, robot
from position_support import SPREAD, located, rms, sigmas, site_of
from recordings import keeping
from scipy.spatial.transform import Rotation

from twaa_uwb_localization.records import OrientationStatus, Trajectory

CENTRED = site_of(SPREAD, (0.2, 2.0))  # with no lever arm, only the travel shows the heading


def on_a_rough_floor(run, walk, seed=0):
    """The odometry's yaw, and its path with it, makes a random walk of `walk` rad/√s."""
    poses = run.odometry["robot"]
    periods = np.diff(poses.time, prepend=0)
    yaw = np.cumsum(np.random.default_rng(seed).normal(0, walk * np.sqrt(periods)))
    turns = Rotation.from_rotvec(np.outer(yaw, [0, 0, 1]))
    path = np.cumsum(turns.apply(np.diff(poses.position, axis=0, prepend=0)), axis=0)
    orientation = (turns * Rotation.from_quat(poses.orientation)).as_quat()
    return replace(run, odometry={"robot": Trajectory(poses.time, path, orientation)})


def test_wheels_keep_an_imu_from_drifting_through_a_long_blackout():
    run = robot(45, ["imu", "odometry"])
    fixes = located(keeping(run, run.ranges.time < 30), rate=10)
    assert fixes.time[-1] > 44.8
    assert np.abs(errors(run, fixes)[0][fixes.time > 30, :2]).max() < 0.25  # the IMU alone drifts by metres
    assert sigmas(fixes)[-1, :2].max() < 0.5


@pytest.mark.parametrize("sensor", ["odometry", "imu"])
def test_an_orientation_in_the_sites_frame_keeps_correcting_a_sensors_heading(sensor):
    run = robot(30, [sensor], site=CENTRED)
    run = on_a_rough_floor(run, 0.02) if sensor == "odometry" else run
    given = replace(run.truth["robot"], position=0 * run.truth["robot"].position)
    run = replace(run, orientation={"robot": given}, orientation_status={"robot": OrientationStatus.SITE})
    assert rms(errors(run, located(run))[1][20:]) < 0.02  # the ranges alone leave twice that


@pytest.mark.parametrize("seed", range(2))
def test_the_heading_stays_right_and_within_its_sigma_while_the_odometrys_yaw_wanders(seed):
    run = on_a_rough_floor(robot(120, ["odometry"], seed, CENTRED), 0.02, seed)
    fixes = located(run)
    error, sigma = errors(run, fixes)[1][300:], fixes.yaw_sigma[300:]
    assert rms(error) < 0.06
    assert np.mean(np.abs(error) < 1.96 * sigma) > 0.8
