from dataclasses import replace

import numpy as np
import pytest
from position_support import SPREAD, located, loops, poses, rms, sight_lines, site_of, walk

from twaa_uwb_localization.geometry import wrapped
from twaa_uwb_localization.records import Bearings, BearingStatus, OrientationStatus
from twaa_uwb_localization.site import Mount
from twaa_uwb_localization.transforms import yaw_of

GATEWAYS = [(7, 2.5, 1), (0, 6, 1.2), (0, -1, 1.4)]
ARM = [(0.3, 0.1, 0.2)]


def yaw_error(fixes, truth):
    return wrapped(fixes.yaw - yaw_of(truth.orientation))


def bearings_along(truth, gateways, behind=False, mount=0.0):
    turned = poses(truth.time, truth.position, yaw_of(truth.orientation) + mount)
    lines = sight_lines(site_of(gateways), turned)[:, 0]
    angle = np.arcsin(lines[..., 1] / np.linalg.norm(lines, axis=-1))
    angle += np.random.default_rng(1).normal(0, 0.03, angle.shape)
    status = np.where(behind | (lines[..., 0] > 0), BearingStatus.TRACKING, BearingStatus.NO_SIGNAL).ravel()
    names = np.tile([f"G{i}" for i in range(len(gateways))], len(angle))
    time = np.repeat(truth.time, len(gateways))
    return Bearings(time, np.full(len(time), ""), names, angle.ravel(), np.full(len(time), 0.03), status)


def relative(run, truth, odometry):
    """The truth as a frame turned by 2 rad sees it, with a yaw that drifts."""
    place = (truth.position[:, 0] + 1j * truth.position[:, 1]) * np.exp(-2j) * odometry
    seen = poses(
        truth.time,
        np.column_stack([place.real, place.imag, 0 * truth.time]),
        yaw_of(truth.orientation) - 2 + 0.0005 * truth.time,
    )
    run = replace(run, odometry={"robot": seen} if odometry else {})
    return replace(run, orientation={"robot": seen}, orientation_status={"robot": OrientationStatus.RELATIVE})


@pytest.mark.parametrize(("method", "limit"), [("ls", 0.12), ("tracker", 0.07)])
def test_two_tags_give_the_yaw(method, limit):
    truth = loops(30)
    fixes = located(
        walk(site_of(SPREAD, arms=[(0.3, 0, 0), (-0.1, 0.2, 0)]), truth, 0.03, oriented=False), method=method
    )
    assert rms(yaw_error(fixes, truth)) < limit
    assert np.mean(np.abs(yaw_error(fixes, truth)) < 1.96 * fixes.yaw_sigma) > 0.9


def test_many_tags_share_the_trackers_states():
    truth, arms = loops(10), [(0.3 * np.cos(turn), 0.3 * np.sin(turn), 0) for turn in range(12)]
    fixes = located(walk(site_of(SPREAD, arms=arms), truth, 0.03, oriented=False))
    assert rms(yaw_error(fixes, truth)) < 0.03
    assert rms(fixes.position - truth.position) < 0.03


@pytest.mark.parametrize("behind", [False, True])
def test_bearings_give_the_yaw_of_a_body_that_does_not_face_its_travel(behind):
    truth = loops(60)
    run = walk(site_of(SPREAD, arms=ARM, gateways=GATEWAYS), truth, 0.03, oriented=False)
    fixes = located(replace(run, bearings=bearings_along(truth, GATEWAYS, behind)))
    assert rms(yaw_error(fixes, truth)) < 0.06
    assert rms(fixes.position - truth.position) < 0.08


def circling(start, seconds=40):
    """Facing its travel, so that a gateway passes behind it on each lap."""
    time = np.arange(seconds * 20) / 20
    phase = start + 0.5 * time
    path = np.column_stack([3 + 2 * np.cos(phase), 2.5 + 2 * np.sin(phase), 1 + 0 * time])
    return poses(time, path, phase + np.pi / 2)


@pytest.mark.parametrize("start", [0.5, 2.0, 3.5, 5.0])
def test_one_gateway_that_passes_behind_a_line_is_followed(start):
    """Just past the line's end, the wrong side may lead for a tenth of a second."""
    truth = circling(start)
    run = walk(site_of(SPREAD, gateways=GATEWAYS[:1]), truth, 0.03, oriented=False)
    fixes = located(replace(run, bearings=bearings_along(truth, GATEWAYS[:1], behind=True)))
    error = np.abs(yaw_error(fixes, truth))
    assert ((error > np.radians(45)) & (fixes.yaw_sigma < np.radians(15))).sum() <= 2
    assert np.mean(error[100:] < 0.2) > 0.9


def test_one_stray_bearing_takes_no_heading_over_and_a_lasting_change_does():
    time = np.arange(200) / 20
    truth = poses(time, (3, 2.5, 1), np.where(time < 6, 0.0, 2.0))
    run = walk(site_of(SPREAD, gateways=GATEWAYS), truth, 0.03, oriented=False)
    run = relative(run, poses(time, (3, 2.5, 1)), False)  # an orientation that misses the turn
    bearings = bearings_along(truth, GATEWAYS)
    bearings.angle[bearings.time == 3] += 1.0
    fixes = located(replace(run, bearings=bearings))
    assert np.abs(yaw_error(fixes, truth))[(time < 6) | (time > 7)].max() < 0.2
    assert not fixes.resets[time < 6].any() and fixes.resets[-1] >= 1


def test_the_arrays_mount_is_allowed_for():
    truth, site = loops(20), site_of(SPREAD, gateways=GATEWAYS)
    sideways = replace(site.bodies["robot"], array=Mount(orientation=(0, 0, np.sqrt(0.5), np.sqrt(0.5))))
    run = walk(replace(site, bodies={"robot": sideways}), truth, 0.03, oriented=False)
    fixes = located(replace(run, bearings=bearings_along(truth, GATEWAYS, mount=np.pi / 2)))
    assert rms(yaw_error(fixes, truth)) < 0.06


def test_a_side_step_after_a_straight_walk_does_not_turn_the_yaw():
    time = np.arange(160) / 20
    truth = poses(
        time, np.column_stack([1 + np.minimum(time, 5) * 0.7, 1 + np.maximum(time - 5, 0), 1 + 0 * time])
    )
    run = walk(site_of(SPREAD, gateways=GATEWAYS), truth, 0.02, oriented=False)
    fixes = located(replace(run, bearings=bearings_along(truth, GATEWAYS)))
    assert np.abs(yaw_error(fixes, truth)).max() < 0.15


def test_the_yaw_becomes_unknown_when_the_bearings_stop():
    truth = loops(30)
    run = walk(site_of(SPREAD, gateways=GATEWAYS), truth, 0.03, oriented=False)
    fixes = located(replace(run, bearings=bearings_along(loops(10), GATEWAYS)))
    assert np.isfinite(fixes.yaw[:100]).all()
    assert np.isnan(fixes.yaw[150:]).all()


def test_an_imu_carries_the_yaw_while_its_one_gateway_is_behind():
    truth = loops(60)
    run = walk(site_of(SPREAD, arms=ARM, gateways=GATEWAYS[:1]), truth, 0.03)
    fixes = located(replace(relative(run, truth, False), bearings=bearings_along(truth, GATEWAYS[:1])))
    assert np.abs(yaw_error(fixes, truth)[20:]).max() < 0.08


def test_odometry_gives_one_tag_its_yaw():
    truth = loops(60)
    fixes = located(relative(walk(site_of(SPREAD, arms=ARM), truth, 0.03), truth, True))
    assert np.isnan(fixes.yaw[0])
    assert np.abs(yaw_error(fixes, truth)[100:]).max() < 0.08
    assert rms((fixes.position - truth.position)[100:]) < 0.08


def test_a_relative_yaw_alone_is_never_taken_for_the_sites():
    truth = loops(120)
    run = walk(site_of(SPREAD, arms=[(0.6, 0, 0)]), truth, 0.03)  # an arm whose swing could pass for travel
    assert np.isnan(located(relative(run, truth, False)).yaw).all()


def test_an_orientation_that_drops_out_is_not_replaced_by_the_identity():
    truth = loops(30)
    run = walk(site_of(SPREAD, arms=ARM), truth, 0.02)
    fixes = located(replace(run, orientation=walk(run.site, loops(10)).orientation))
    known = np.isfinite(fixes.yaw)
    assert not known[-100:].any()
    assert (np.abs(yaw_error(fixes, truth)) < 3 * fixes.yaw_sigma)[known].all()
