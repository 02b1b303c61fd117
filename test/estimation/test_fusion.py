"""Odometry, a raw IMU and TDoA."""

from dataclasses import replace

import numpy as np
import pytest
from fusion_support import as_differences, drive, error_after, errors, every, imu_of, late, robot
from position_support import SPREAD, located, poses, rms, sight_lines, sigmas, site_of, walk
from recordings import keeping
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.logs.tum import read_tum
from twaa_uwb_localization.files.run import write_run
from twaa_uwb_localization.records import FixStatus
from twaa_uwb_localization.transforms import poses_at

CENTRED = site_of(SPREAD, (0.2, 2.0))
RUNS = 16  # of a Monte Carlo test
EACH = pytest.mark.parametrize("sensors", [["odometry"], ["imu"], ["imu", "odometry"]], ids="+".join)


def tilt_errors(run, time, orientation):
    true = Rotation.from_quat(poses_at(run.truth["robot"], time).orientation)
    return np.linalg.norm(
        Rotation.from_quat(orientation).inv().apply([0, 0, 1]) - true.inv().apply([0, 0, 1]), axis=1
    )


@EACH
def test_a_sensor_gives_the_heading_and_a_better_position_from_a_moving_start(sensors, caplog):
    run, alone = robot(sensors=sensors), robot(sensors=[])
    fixes = located(run)
    assert not caplog.text.count("IMU") + caplog.text.count("odometry")
    assert np.isnan(fixes.yaw[0])
    assert rms(errors(run, fixes)[1][150:]) < 0.06
    assert error_after(15, run, fixes) < 0.4 * error_after(15, alone, located(alone))


@EACH
def test_rows_keep_coming_through_a_blackout_and_their_sigma_grows(sensors):
    run = robot(sensors=sensors)
    fixes = located(keeping(run, np.abs(run.ranges.time - 31) > 1.01), rate=25)
    assert fixes.time == pytest.approx(np.arange(1000) / 25)
    dark = (fixes.time > 30.5) & (fixes.time < 32)
    assert (fixes.status[dark] == FixStatus.COASTING).all()
    assert (np.diff(sigmas(fixes)[dark, :2].sum(axis=1)).mean()) > 0
    assert np.abs(errors(run, fixes)[0][dark]).max() < 0.25
    assert (fixes.status[fixes.time > 32.2] == FixStatus.OK).all()


@EACH
@pytest.mark.parametrize("rate", [None, 20])
def test_smoothing_gains_with_any_sensor_and_knows_the_heading_from_the_start(sensors, rate):
    run = robot(sensors=sensors)
    tracked, smoothed = (located(run, smooth=smooth, rate=rate) for smooth in (False, True))
    assert smoothed.time == pytest.approx(tracked.time)
    assert error_after(10, run, smoothed) < 0.87 * error_after(10, run, tracked)
    assert np.abs(errors(run, smoothed)[1]).max() < 0.1


def test_a_rate_on_the_radios_alone_coasts_with_an_honest_sigma():
    run = robot(sensors=[])
    fixes = located(keeping(run, np.abs(run.ranges.time - 20) > 3), rate=5)
    assert (np.abs(errors(run, fixes)[0]) < 3.5 * sigmas(fixes))[5:].all()


@pytest.mark.parametrize(
    "options", [{"rate": 0}, {"rate": np.nan}, {"rate": 1e6}, {"rate": 5, "method": "ls"}]
)
def test_an_impossible_rate_is_refused(options):
    with pytest.raises(InputError, match="rate"):
        located(robot(1), **options)


def test_a_tum_file_gets_the_full_attitude(tmp_path):
    write_run(tmp_path / "run", run := robot(sensors=["imu"], rocking=0.25))
    assert main(["locate", str(tmp_path / "run"), "--rate", "30", "--out", str(tmp_path / "out.tum")]) == 0
    track = read_tum(tmp_path / "out.tum")
    assert np.diff(track.time) == pytest.approx(1 / 30, abs=1e-5)
    assert tilt_errors(run, track.time[450:-1], track.orientation[450:-1]).max() < 0.03


def test_an_imu_far_from_the_origin_is_allowed_for():
    """Over five seeds: the heading's sigma is about 0.06 rad, so one run's error says little."""
    placed, unplaced = [], []
    for seed in range(5):
        run = robot(sensors=[], seed=seed, rocking=0.25)
        imu = imu_of(run.truth["robot"], np.random.default_rng(seed), (0.8, -0.4, 0.5))
        for found, each in ((placed, imu), (unplaced, replace(imu, position=(0.0, 0.0, 0.0)))):
            found.append(errors(run, located(replace(run, imu={"robot": each})))[1][200:])
    assert rms(np.ravel(placed)) < 0.05
    assert not rms(np.ravel(unplaced)) < 2 * rms(np.ravel(placed))  # NaN where it was set aside


@pytest.mark.parametrize("sensors", [["odometry"], ["imu", "odometry"]], ids="+".join)
def test_a_standing_robots_pose_holds_still(sensors):
    fixes = located(robot(60, sensors, pause=(20, 55)))
    standing = (fixes.time > 25) & (fixes.time < 55)
    assert np.abs(np.diff(fixes.position[standing, :2], axis=0)).max() < 0.005
    assert np.ptp(fixes.yaw[standing]) < 0.03


def test_a_robot_that_has_never_moved_has_no_heading():
    assert np.isnan(located(robot(120, pause=(-10, 200))).yaw).all()


def test_the_odometrys_scale_is_learned():
    run = robot(60, ["odometry"])
    odometry = run.odometry["robot"]
    run = replace(run, odometry={"robot": replace(odometry, position=1.06 * odometry.position)})  # 9% in all
    fixes = located(keeping(run, run.ranges.time < 52), rate=10)
    assert np.abs(errors(run, fixes)[0][520:, :2]).max() < 0.15


@EACH
def test_several_tags_give_a_sensor_its_heading_at_once(sensors):
    run = robot(20, sensors, site=site_of(SPREAD, (0.2, 2.0), arms=[(0.3, 0, 0), (-0.3, 0, 0)]))
    yaw = errors(run, located(run))[1]
    assert np.abs(yaw).max() < 0.4 and rms(yaw[50:]) < 0.04


def test_ls_takes_no_help():
    assert np.array_equal(
        *(located(robot(5, sensors), method="ls").position for sensors in ([], ["imu", "odometry"]))
    )


@pytest.mark.parametrize("ring", [True, False])
@pytest.mark.parametrize(("method", "limit"), [("ls", 0.22), ("tracker", 0.12)])
def test_differences_give_positions_whatever_all_ranges_share(method, limit, ring):
    run = as_differences(robot(20, [], site=site_of(SPREAD, (0.2, 2.0)), bias=50.0), ring)
    fixes = located(run, method=method)
    assert len(fixes.time) == 200 and (fixes.status == FixStatus.OK).mean() > 0.95
    assert error_after(2, run, fixes) < limit
    assert (np.abs(errors(run, fixes)[0]) < 1.96 * sigmas(fixes)).mean() > 0.9


def test_clean_differences_follow_a_drone_about_as_well_as_each_round_alone():
    time = np.arange(600) / 20
    path = np.column_stack([3 + 2 * np.sin(1.5 * time), 2.5 + 1.5 * np.sin(2.1 * time), 1.2 + 0 * time])
    run = as_differences(walk(CENTRED, poses(time, path), 0.05, oriented=False))
    tracked, alone = (error_after(10, run, located(run, method=method)) for method in ("tracker", "ls"))
    assert tracked < 1.3 * alone


def test_differences_work_with_an_imu_a_rate_and_smoothing():
    run = as_differences(robot(sensors=["imu"]))
    fixes = located(run, rate=50, smooth=True)
    assert error_after(0, run, fixes) < 0.07 and rms(errors(run, fixes)[1]) < 0.06


def normalised_errors(sensors, offsets):
    """Monte Carlo: squared errors over their variances, per axis, in position and in yaw.

    The anchors' `offsets` have that sigma. Delays and time-correlated errors have the sizes of real kits.
    """
    scores, turns = [], []
    for seed in range(RUNS):
        random = np.random.default_rng(100 + seed)
        lasting = lfilter([0.04 * np.sqrt(1 - 0.89**2)], [1, -0.89], random.normal(size=(300, 1, 6)), axis=0)
        shift = sight_lines(CENTRED, every(drive(np.arange(3000) / 100), 10))
        pattern = (
            shift / np.linalg.norm(shift, axis=-1, keepdims=True) @ random.normal(0, [0.016, 0.016, 0.035])
        )
        bias = random.normal(0, 0.2) + random.normal(0, offsets, 6) + lasting + pattern
        run = robot(30, sensors, seed, CENTRED, bias)
        fixes = located(late(run, *sensors, abs(random.normal(0, 0.06))) if sensors else run)
        position, yaw = (each[150::10] for each in errors(run, fixes))
        scores += [
            error @ np.linalg.solve(each, error) / 3
            for error, each in zip(position, fixes.covariance[150::10], strict=True)
        ]
        turns += [*(yaw / fixes.yaw_sigma[150::10]) ** 2]
    return np.array(scores), np.array(turns)


def interval(axes):
    """Of the mean, at 99%. Offsets last for a whole run, so each run counts as one sample."""
    return np.divide(chi2.interval(0.99, axes * RUNS), axes * RUNS)


@pytest.mark.parametrize("sensors", [[], ["odometry"], ["imu"]], ids=str)
def test_the_covariance_matches_the_errors_of_a_cheap_kit(sensors):
    """Uncalibrated anchors may be 0.25 m off each, and the covariance is meant for those."""
    low, high = interval(3)  # 0.55 to 1.60
    assert low < normalised_errors(sensors, 0.25)[0].mean() < high


@pytest.mark.parametrize("sensors", [[], ["odometry"], ["imu"]], ids=str)
def test_the_covariance_covers_the_errors_of_a_good_kit(sensors):
    """The position's is cautious on purpose: half a minute cannot show that the kit is not a cheap one."""
    scores, turns = normalised_errors(sensors, 0.04)
    assert 0.2 < scores.mean() < 1.33
    assert np.isfinite(turns).mean() == pytest.approx(float(bool(sensors)), abs=0.02)
    assert not sensors or interval(1)[0] < np.nanmean(turns) < 1.6
