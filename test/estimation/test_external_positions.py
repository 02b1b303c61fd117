"""Another system's positions, alone and with ranges, through `locate`."""

from dataclasses import replace

import numpy as np
import pytest
from fusion_support import error_after, errors, every, robot
from position_support import SPREAD, rms, site_of

from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.logs.ranges import no_ranges
from twaa_uwb_localization.pipeline import locate_all
from twaa_uwb_localization.records import FixStatus, PositionLog
from twaa_uwb_localization.site import Body, Site

CENTRED = site_of(SPREAD, (0.2, 2.0))
SIGMA = 0.1
NOISE = SIGMA * np.sqrt(3)


def with_positions(run, when=lambda time: time >= 0, sigma=SIGMA):
    """At 10 Hz, halfway between the rounds."""
    truth = run.truth["robot"]
    time, position = truth.time[5::10], truth.position[5::10]
    position, kept = position + np.random.default_rng(1).normal(0, sigma, position.shape), when(time)
    return replace(
        run, external={"robot": PositionLog(time[kept], position[kept], np.full(kept.sum(), sigma))}
    )


def alone(sensors=(), **options):
    run = with_positions(robot(30, sensors), **options)
    return replace(run, site=Site({}, {"robot": Body({})}), ranges=no_ranges())


def with_ranges(run, when):
    log, kept = run.ranges, when(run.ranges.time)
    columns = {name: getattr(log, name)[kept] for name in ("time", "tag", "anchor", "range")}
    return replace(run, ranges=replace(log, **columns, ends_round=None))


def located(run, **options):
    return locate_all(run, **options)["robot"]


def test_alone_each_gives_a_fix_that_is_better_than_itself(caplog):
    fixes = located(run := alone())
    np.testing.assert_array_equal(fixes.time, run.external["robot"].time)
    assert (fixes.status == FixStatus.OK).all() and not fixes.resets.any() and not caplog.text
    assert error_after(1, run, fixes) < 0.8 * NOISE


def test_the_covariance_is_true_where_half_of_their_error_lasts():
    run = alone(sigma=SIGMA / np.sqrt(2))
    run.external["robot"].position[:] += SIGMA / np.sqrt(2)
    run.external["robot"].sigma[:] = SIGMA
    fixes = located(run)
    error = errors(run, fixes)[0][..., None]
    assert 1.5 < np.mean(error.transpose(0, 2, 1) @ np.linalg.solve(fixes.covariance, error)) < 4


def test_the_stated_sigma_or_else_the_setting_sets_the_covariance_and_the_status(caplog):
    stated = located(run := alone(sigma=1.5))
    assert (stated.status == FixStatus.POOR_GEOMETRY).all() and "anchors" not in caplog.text
    run.external["robot"].sigma[:] = np.nan
    assumed = locate_all(run, None, LocateSettings(external_sigma=1.5))["robot"]
    np.testing.assert_allclose(assumed.covariance, stated.covariance)


def test_a_height_that_is_not_given_is_not_claimed():
    run = alone()
    run.external["robot"].position[:, 2] = np.nan
    fixes = located(run)
    error = errors(run, fixes)[0]
    assert rms(error[:, :2]) < 1.2 * SIGMA and (fixes.status == FixStatus.OK).all()
    assert (np.abs(error[:, 2]) < 2 * np.sqrt(fixes.covariance[:, 2, 2])).all()


@pytest.mark.parametrize("sensor", ["imu", "odometry"])
def test_with_a_sensor_of_motion_they_give_the_heading_and_a_better_track(sensor):
    fixes, unaided = located(run := alone([sensor])), located(alone())
    assert error_after(15, run, fixes) < 0.85 * error_after(15, run, unaided)
    assert np.abs(errors(run, fixes)[1][fixes.time > 20]).max() < 0.2


@pytest.mark.parametrize("rate", [None, 25])
def test_smoothing_improves_on_the_tracker(rate, monkeypatch):
    forward, smooth = (located(run := alone(), rate=rate, smooth=smooth) for smooth in (False, True))
    np.testing.assert_array_equal(smooth.time, forward.time)
    assert error_after(1, run, smooth) < 0.9 * error_after(1, run, forward)
    monkeypatch.setattr("twaa_uwb_localization.estimation.feed.CHUNK", 37)
    np.testing.assert_allclose(located(run, rate=rate, smooth=True).position, smooth.position, atol=1e-6)


def test_a_rate_coasts_through_a_gap():
    fixes = located(alone(when=lambda time: np.abs(time - 15) > 2), rate=20)
    assert np.diff(fixes.time) == pytest.approx(0.05) and fixes.time[-1] == pytest.approx(29.95)
    gap, after = (fixes.time > 14) & (fixes.time < 17), fixes.time > 18
    assert (fixes.status[gap] == FixStatus.COASTING).all() and (fixes.status[after] == FixStatus.OK).all()
    assert fixes.covariance[gap, 0, 0].min() > 5 * fixes.covariance[after, 0, 0].max()


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize(("start", "end"), [(0, 10), (10, 20), (20, 30)], ids=["before", "between", "after"])
def test_they_and_the_ranges_take_turns(start, end, smooth):
    run = with_positions(robot(30, ()), lambda time: (time > start) & (time < end))
    fixes = located(with_ranges(run, lambda time: (time < start) | (time >= end)), smooth=smooth)
    assert len(fixes.time) == 300 and (fixes.status == FixStatus.OK).all() and not fixes.resets.any()
    assert np.linalg.norm(errors(run, fixes)[0][:, :2], axis=1).max() < 0.6


def test_beside_the_ranges_they_improve_the_track():
    run = robot(30, (), site=CENTRED)
    both = located(with_positions(run, sigma=0.03))
    assert len(both.time) == 600 and (np.diff(both.time) > 0).all() and (both.status == FixStatus.OK).all()
    assert error_after(1, run, both) < 0.7 * error_after(1, run, located(run))


def test_beside_a_tag_whose_lever_arm_may_point_anywhere_the_covariance_covers_the_error():
    fixes = located(run := with_positions(robot(30, ()), sigma=0.03))
    error, sigma = errors(run, fixes)[0], np.sqrt(np.diagonal(fixes.covariance, axis1=1, axis2=2))
    assert (fixes.status == FixStatus.OK).all() and (np.abs(error) < 2.5 * sigma).mean() > 0.95


def test_one_within_a_round_counts_but_has_no_fix_of_its_own():
    run = robot(30, (), site=CENTRED)
    truth = every(run.truth["robot"], 10)
    time = np.unique(run.ranges.time)
    both = located(replace(run, external={"robot": PositionLog(time, truth.position, np.full(300, 0.02))}))
    assert len(both.time) == 300 and error_after(1, run, both) < 0.5 * error_after(1, run, located(run))


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("ranges", [False, True])
def test_outliers_are_passed_over(ranges, smooth):
    run = with_positions(robot(30, ())) if ranges else alone()
    run.external["robot"].position[[100, 200, 201]] += (3, -4, 0)
    fixes = located(run, smooth=smooth)
    assert np.linalg.norm(errors(run, fixes)[0], axis=1).max() < 0.7 and not fixes.resets.any()


def test_after_a_true_jump_they_take_over_once():
    run = alone()
    run.external["robot"].position[:150] += (6, 0, 0)
    fixes = located(run)
    assert np.linalg.norm(errors(run, fixes)[0], axis=1)[170:].max() < 0.5
    leaps = np.linalg.norm(np.diff(fixes.position, axis=0), axis=1) > 1
    assert fixes.resets[-1] == 1 and (leaps == np.diff(fixes.resets)).all()


@pytest.mark.parametrize("sensors", [(), ["odometry"], ["imu"]])
@pytest.mark.parametrize(("count", "metres"), [(1, 6), (150, 1.5), (150, 50)])
def test_no_fix_is_ok_until_a_jump_has_been_followed(count, metres, sensors):
    run = alone(sensors)
    run.external["robot"].position[:count] += (metres, 0, 0)
    fixes = located(run)
    error, is_ok = np.linalg.norm(errors(run, fixes)[0], axis=1)[count:], fixes.status[count:] == FixStatus.OK
    assert error[is_ok].max() < 0.9 and is_ok[50:].all()


def test_those_in_another_frame_leave_the_ranges_alone_and_are_named(caplog):
    run = with_positions(robot(30, (), site=CENTRED))
    run.external["robot"].position[:] += (2, 0, 0)
    assert error_after(1, run, located(run)) < 0.1
    assert "check their frame" in caplog.text and "rejected 300 times" in caplog.text


def test_ls_takes_none_and_says_so_where_there_is_nothing_else():
    settings, run = LocateSettings(method="ls"), robot(2, ())
    with pytest.raises(InputError, match="only external positions: use the method tracker"):
        locate_all(alone(), None, settings)
    with_them, without = (locate_all(each, None, settings)["robot"] for each in (with_positions(run), run))
    np.testing.assert_array_equal(with_them.position, without.position)
