"""An estimate gives way only to a challenger that later measurements favour, and each takeover is counted."""

from dataclasses import replace

import numpy as np
import pytest
import stress
from fusion_support import errors, robot
from position_support import CEILING, SPREAD, located, loops, poses, sigmas, site_of, solved, walk
from recordings import keeping
from scipy.spatial.transform import Rotation

from twaa_uwb_localization.correction.calibration import calibrate
from twaa_uwb_localization.correction.settings import CalibrationSettings
from twaa_uwb_localization.records import FixStatus

TIME = np.arange(100) / 10


def elsewhere(start, end):
    """The ranges of a tag that is at another place for a while."""
    path = np.where(((start <= TIME) & (end > TIME))[:, None], [5, 4, 0.8], [1, 1, 0.8])
    return walk(site_of(SPREAD, (0, 2)), poses(TIME, path), 0.03), path


def test_a_true_jump_is_one_counted_takeover():
    run, path = elsewhere(4, np.inf)
    fixes, _ = solved(run)
    (jump,) = np.flatnonzero(np.linalg.norm(np.diff(fixes["position"], axis=0), axis=1) > 1) + 1
    assert 4 < TIME[jump] < 5
    assert (fixes["resets"] == (np.arange(100) >= jump)).all()
    assert np.abs(fixes["position"] - path)[jump + 5 :].max() < 0.15
    assert (fixes["status"][40:jump] != FixStatus.OK).all()


def test_one_round_from_elsewhere_takes_nothing_over():
    fixes, _ = solved(elsewhere(4, 4.05)[0])
    assert np.abs(fixes["position"] - [1, 1, 0.8]).max() < 0.15 and not fixes["resets"].any()


def test_a_sound_walk_has_no_takeover_even_through_bursts():
    fixes, _ = solved(stress.with_bursts(walk(site_of(SPREAD, (0, 2)), loops(60), 0.05)))
    assert not fixes["resets"].any()


def test_odometry_that_is_stamped_in_bunches_is_used(caplog):
    run = robot(60, ["odometry"])
    odometry = run.odometry["robot"]
    index = np.arange(len(odometry.time))
    arrival = odometry.time[index // 5 * 5 + 4] + 1e-4 * (index % 5)
    fixes = located(replace(run, odometry={"robot": replace(odometry, time=arrival)}))
    position, yaw = errors(run, fixes)
    assert np.abs(position[100:, :2]).max() < 0.15 and np.abs(yaw[150:]).max() < 0.2
    assert "set aside" not in caplog.text


def test_odometry_that_faces_backwards_leaves_the_lever_arm_in_the_sigma():
    run = robot(40, ["odometry"], site=site_of(SPREAD, (0.2, 2.0), arms=[(0.4, 0, 0)]))
    odometry = run.odometry["robot"]
    turned = Rotation.from_rotvec([0, 0, np.pi]) * Rotation.from_quat(odometry.orientation)
    fixes = located(replace(run, odometry={"robot": replace(odometry, orientation=turned.as_quat())}))
    assert (np.abs(errors(run, fixes)[0]) < 2.5 * sigmas(fixes))[50:].all()


def test_smoothing_admits_that_a_robot_was_carried_while_unheard():
    run = robot(50, ["odometry"], pause=(15, 35))
    truth = run.truth["robot"]
    truth.position[:, 0] += np.interp(truth.time, [22, 28], [0, 3])
    carried = walk(run.site, replace(truth, **{k: v[::10] for k, v in vars(truth).items()}), 0.05)
    run = keeping(replace(run, ranges=carried.ranges), np.abs(carried.ranges.time - 25) > 4)
    fixes = located(run, smooth=True, rate=5)
    inside = (np.abs(errors(run, fixes)[0]) < 3 * sigmas(fixes)).all(axis=1)
    assert inside[np.abs(fixes.time - 25) < 6].all()


@pytest.mark.parametrize("seed", range(2))
def test_smoothing_keeps_a_sleeping_tag_in_its_room(seed):
    time = np.concatenate([np.arange(20) / 10, 60.0 * np.arange(1, 5), 300 + np.arange(20) / 10])
    run = walk(site_of(CEILING, (0, 2)), poses(time, (3, 2.5, 1)), 0.1, seed=seed)
    fixes = located(run, smooth=True, rate=1)
    assert np.abs(fixes.position - (3, 2.5, 1))[:, :2].max() < 2.5


def test_a_replaced_tags_offset_is_learned_in_spite_of_the_model():
    site = site_of([(0, 0, 2.5), (6, 0, 0.3), (6, 5, 2.5), (0, 5, 0.3)], (0, 2))
    model = calibrate([walk(site, loops(60), 0.03, 0.3)], CalibrationSettings(kind="offsets")).network
    run = walk(site, loops(60, start=5), 0.03, 0.7, seed=1)
    fixes = located(run, model)
    assert np.abs(errors(run, fixes)[0])[200:].mean() < 0.06 and not stress.inconsistent(fixes)
