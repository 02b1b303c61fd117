"""An IMU however it is mounted or carried."""

from dataclasses import replace

import numpy as np
import pytest
import wearers
from fusion_support import drive, error_after, errors, every, imu_of, robot
from position_support import SPREAD, located, rms, sigmas, site_of, walk
from scipy.spatial.transform import Rotation

from twaa_uwb_localization.records import Trajectory

CENTRED = site_of(SPREAD, (0.2, 2.0))
MOUNTS = {"upside down": (0, 0, 180), "on its side": (40, 0, 90), "on end": (0, 88, 0)}


def carried(truth, site=CENTRED):
    run = walk(site, every(truth, 10), 0.08, oriented=False)
    return replace(run, truth={"robot": truth}, imu={"robot": imu_of(truth, np.random.default_rng(0))})


def mounted(truth, angles):
    turns = Rotation.from_quat(truth.orientation) * Rotation.from_euler("ZYX", angles, degrees=True)
    return replace(truth, orientation=turns.as_quat())


@pytest.mark.parametrize("mount", MOUNTS)
def test_an_imu_serves_at_any_tilt_and_its_yaws_sigma_holds(mount, caplog):
    run = carried(mounted(drive(np.arange(4000) / 100), MOUNTS[mount]))
    fixes = located(run)
    assert "IMU" not in caplog.text
    upright = carried(drive(np.arange(4000) / 100))
    assert error_after(15, run, fixes) < 1.15 * error_after(15, upright, located(upright))
    assert np.mean(np.abs(errors(run, fixes)[1][150:]) < 2 * fixes.yaw_sigma[150:]) > 0.85
    assert rms(wearers.heading_errors(run)[1][150:]) < 0.08


@pytest.mark.parametrize(
    ("angles", "words"), [((180, 0, 0), "check its axes"), ((0, 0, 180), "a tag off the origin is misplaced")]
)
def test_a_reversed_imu_is_named_and_leaves_the_lever_arm_in_the_sigma(angles, words, caplog):
    truth = drive(np.arange(4000) / 100)
    run = carried(truth, site_of(SPREAD, (0.2, 2.0), arms=[(0.3, 0.3, 0)]))
    fixes = located(replace(run, imu=carried(mounted(truth, angles)).imu))
    assert (np.abs(errors(run, fixes)[0]) < 2.5 * sigmas(fixes))[200:].mean(axis=0).min() > 0.95
    assert words in caplog.text


@pytest.mark.parametrize("bias", [(0, 0, 0.1), (0.06, -0.06, -0.06)])
def test_a_large_gyro_bias_is_learned(bias, caplog):
    run = robot(50, ["imu"], site=CENTRED)
    imu = run.imu["robot"]
    fixes = located(replace(run, imu={"robot": replace(imu, angular_rate=imu.angular_rate + bias)}))
    assert rms(errors(run, fixes)[1][300:]) < 0.07
    assert "set aside" not in caplog.text


@pytest.mark.parametrize("fidget", [0.0, 0.03])
def test_the_heading_holds_at_rest_and_its_sigma_covers_a_person_who_sits(fidget):
    time = np.arange(15000) / 100
    still = drive(time, pause=(30, 200))
    sway = fidget * (time > 30) * (np.sin(0.6 * (time - 30)) + 0.5 * np.sin(0.23 * (time - 30)))
    turns = Rotation.from_rotvec(np.outer(sway, [0, 0, 1])) * Rotation.from_quat(still.orientation)
    run = carried(Trajectory(time, still.position, turns.as_quat()))
    fixes = located(run)
    assert (np.abs(errors(run, fixes)[1]) < 2.5 * fixes.yaw_sigma)[300:].all()
    growth = fixes.yaw_sigma[-1] / fixes.yaw_sigma[300]
    assert growth > 2 if fidget else growth < 1.6


def test_real_phones_in_pockets_in_hands_and_on_a_runner(recordings, caplog):
    runs = wearers.phones(recordings)
    assert runs
    for name, run in runs.items():
        turn, inside, known = wearers.heading_figures(run)
        assert turn < np.radians(15) and inside > 0.6 and known > 0.95, name
        located(run)
    assert "set aside" not in caplog.text and "on average" not in caplog.text
