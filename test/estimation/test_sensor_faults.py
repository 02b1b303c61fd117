"""An IMU or odometry that is wrong, late or blind to a move."""

from dataclasses import replace

import numpy as np
import pytest
from fusion_support import error_after, errors, every, imu_of, late, robot
from position_support import SPREAD, located, poses, rms, site_of, walk
from scipy.spatial.transform import Rotation

from twaa_uwb_localization.records import ImuLog
from twaa_uwb_localization.transforms import compose, inverted, poses_at

WRONG_IMUS = {
    "in g": lambda imu: replace(imu, acceleration=imu.acceleration / 9.81),
    "in degrees": lambda imu: replace(imu, angular_rate=np.degrees(imu.angular_rate)),
    "does not fit the ranges": lambda imu: replace(imu, acceleration=imu.acceleration * [1, -1, -1]),
    "check its axes": lambda imu: replace(imu, acceleration=imu.acceleration[:, [1, 0, 2]]),
    "s late": lambda imu: replace(imu, time=imu.time + 0.3),
    "accelerometer is biased": lambda imu: replace(imu, acceleration=imu.acceleration + np.array([0, 0, 2])),
    "gyro is biased": lambda imu: replace(imu, angular_rate=imu.angular_rate + np.array([0, 0, 0.12])),
    "stopped 30 s": lambda imu: ImuLog(imu.time[:3000], imu.acceleration[:3000], imu.angular_rate[:3000]),
    "stopped 40 s": lambda imu: replace(
        imu, acceleration=imu.acceleration * np.where(imu.time < 20, 1, 1e200)[:, None]
    ),
}


@pytest.mark.parametrize("words", WRONG_IMUS)
def test_a_wrong_imu_is_named_and_does_no_harm(words, caplog):
    run = robot(60, ["imu"], site=site_of(SPREAD, (0.2, 2.0)))
    fixes = located(replace(run, imu={"robot": WRONG_IMUS[words](run.imu["robot"])}))
    assert words in caplog.text
    assert error_after(5, run, fixes) < 1.1 * error_after(5, run, located(replace(run, imu={})))


def test_a_wrong_imu_leaves_the_odometry_in_use():
    run = robot()
    fixes = located(replace(run, imu={"robot": WRONG_IMUS["in degrees"](run.imu["robot"])}))
    assert rms(errors(run, fixes)[1][150:]) < 0.06


def test_a_reset_of_the_odometry_costs_nothing():
    run = robot(sensors=["odometry"])
    odometry = run.odometry["robot"]
    anew = compose(inverted(poses_at(odometry, np.array([22.0]))), odometry)
    after = (odometry.time >= 22)[:, None]
    parts = {
        name: np.where(after, getattr(anew, name), getattr(odometry, name))
        for name in ("position", "orientation")
    }
    fixes = located(replace(run, odometry={"robot": replace(odometry, **parts)}))
    assert np.abs(fixes.position - located(run).position).max() < 0.01
    assert np.isfinite(fixes.yaw[100:]).all()


def test_wheels_that_spin_in_place_are_survived_and_told_of(caplog):
    run = robot(50, ["odometry"], pause=(20, 24))
    odometry = run.odometry["robot"]
    forward = Rotation.from_quat(odometry.orientation[1100]).apply([1, 0, 0])
    spun = odometry.position + np.outer(np.clip(odometry.time - 20.5, 0, 3), 0.8 * forward)
    fixes = located(replace(run, odometry={"robot": replace(odometry, position=spun)}))
    position, yaw = errors(run, fixes)
    assert np.abs(position).max() < 0.7
    assert rms(position[350:]) < 0.07 and rms(yaw[350:]) < 0.06
    assert "its wheels slipped" in caplog.text


WRONG_ODOMETRY = {
    "centimetres or millimetres": lambda poses: replace(poses, position=1000 * poses.position),
    "check its unit, its axes": lambda poses: replace(
        poses, position=poses.position * [1, -1, 1], orientation=poses.orientation * [1, 1, -1, 1]
    ),
}


@pytest.mark.parametrize("words", WRONG_ODOMETRY)
def test_wrong_odometry_is_named_and_does_little_harm(words, caplog):
    run = robot(60, ["odometry"])
    fixes = located(replace(run, odometry={"robot": WRONG_ODOMETRY[words](run.odometry["robot"])}))
    assert words in caplog.text
    assert error_after(20, run, fixes) < 1.1 * error_after(20, run, located(replace(run, odometry={})))


@pytest.mark.parametrize(
    ("delay", "words"), [(0.3, "the odometry's stamps seem"), (-0.3, "later than the odometry's")]
)
def test_the_later_of_odometry_and_ranges_is_named(delay, words, caplog):
    run = robot(60, ["odometry"])
    fixes = located(late(run, "odometry", delay))
    assert words in caplog.text
    assert delay < 0 or error_after(30, run, fixes) < 0.08


def test_an_imu_that_glides_as_quietly_as_it_rests_is_followed(caplog):
    time = np.arange(3000) / 100
    speed = 0.2 * np.clip(time - 5, 0, 1)
    truth = poses(time, np.column_stack([0.5 + np.cumsum(speed) / 100, 2 + 0 * time, 1 + 0 * time]))
    run = walk(site_of(SPREAD, (0.2, 2.0)), every(truth, 10), 0.05, oriented=False)
    aided = located(replace(run, imu={"robot": imu_of(truth, np.random.default_rng(0))}))
    assert error_after(12, run, aided) < 1.1 * error_after(12, run, located(run))
    assert "IMU" not in caplog.text
