"""Walls, bodies and bursts lengthen ranges. That is no fault, and must not move the fix. Simulated."""

from dataclasses import replace

import numpy as np
import pytest
import stress
from fusion_support import as_differences, errors, robot
from position_support import CEILING, SPREAD, located, loops, poses, rms, sigmas, site_of, walk
from recordings import keeping
from scipy.integrate import quad

from twaa_uwb_localization.estimation.sensors import nlos
from twaa_uwb_localization.records import FixStatus

EIGHT = [*SPREAD, (0, 2.5, 1.5), (6, 2.5, 2.0)]
PRIORS = (0.2, 0.05, 0.01)


def distances(run, fixes):
    return np.linalg.norm(errors(run, fixes)[0][:, :2], axis=1)


def test_the_mixture_is_a_density_that_favours_long_over_short():
    def density(residual):
        return np.exp(nlos.judge(residual, 0.05**2, 0.2, PRIORS, 1.0, 0.0).log_likelihood)

    total = quad(density, -np.inf, 0)[0] + quad(density, 0, np.inf)[0]
    assert total == pytest.approx(1, abs=0.02)
    assert density(1.0) > 3 * density(-1.0)


def test_with_no_blocked_path_the_update_is_kalmans():
    verdict = nlos.judge(0.07, 0.05**2, 0.2, (0.0, 0.0, 0.0), 1.0, 0.0)
    assert (verdict.score, verdict.information) == pytest.approx((0.07 / 0.05**2, 1 / 0.05**2))


@pytest.mark.parametrize("anchors", [CEILING, EIGHT], ids=len)
def test_bursts_on_half_the_anchors_neither_move_the_fix_nor_discredit_it(anchors):
    run = walk(site_of(anchors, (0, 2)), loops(60), 0.05)
    fixes = located(stress.with_bursts(run))
    assert stress.departure(fixes, located(run)).max() < 0.5
    assert stress.inconsistent(fixes) < 0.02


@pytest.mark.parametrize(("heard", "worn"), [(8, False), (4, False), (8, True)])
def test_an_office_is_not_inconsistent_and_stays_within_its_intervals(heard, worn):
    figures = [stress.through_walls(stress.office(seed, heard, worn, 60)) for seed in (7, 8)]
    error, inconsistent, inside = np.mean(figures, axis=0)
    assert error < 0.5 and inconsistent < 0.02 and inside > 0.85


@pytest.mark.parametrize("method", ["ls", "tracker"])
def test_three_long_ranges_of_eight_do_not_mask_each_other(method):
    run = walk(site_of(EIGHT, (0, 2)), loops(10), 0.03, np.array([1.2, 0, 2.0, 0, 0, 0.9, 0, 0]))
    assert np.mean(distances(run, located(run, method=method)) < 0.15) > (0.6 if method == "ls" else 0.9)


def test_a_parked_tag_that_loses_half_its_anchors_stays_where_it_is():
    time = np.arange(600) / 10
    blocked = 2.0 * np.outer(time > 20, [1, 0, 0, 1])[:, None]
    run = walk(site_of(CEILING, (0, 2)), poses(time, (2.5, 2, 1)), 0.05, blocked)
    fixes = located(run)
    assert distances(run, fixes).max() < 0.6
    assert (np.abs(errors(run, fixes)[0]) < 2 * sigmas(fixes)).all() and not stress.inconsistent(fixes)


def test_a_blocked_path_spoils_no_difference():
    truth = loops(40)
    blocked = 1.5 * np.outer(truth.time > 10, np.arange(8) == 3)[:, None]
    run = as_differences(walk(site_of(EIGHT, (0, 2)), truth, 0.04, blocked, oriented=False))
    fixes = located(run)
    assert rms(distances(run, fixes)[100:]) < 0.08 and stress.inconsistent(fixes) < 0.05


@pytest.mark.parametrize("method", ["ls", "tracker"])
def test_a_radio_whose_errors_are_metres_is_learned(method):
    truth, random = loops(120, rate=5), np.random.default_rng(0)
    truth = poses(truth.time, truth.position * [6, 6, 0])
    excess = 1.5 + random.exponential(3, (600, 1, 8)) * (random.random((600, 1, 8)) < 0.2)
    run = walk(site_of(np.multiply(EIGHT, [6, 6, 1]), (0, 0)), truth, 1.0, excess)
    fixes = located(run, method=method)
    found = fixes.status[50:] != FixStatus.NO_FIX
    assert found.mean() > 0.9 and stress.inconsistent(fixes) < 0.05
    assert np.nanmedian(distances(run, fixes)[50:]) < (1.3 if method == "ls" else 0.9)


def test_the_common_offset_follows_a_radio_that_warms_up(caplog):
    truth = loops(300, rate=5)
    run = walk(site_of(EIGHT, (0, 2)), truth, 0.04, truth.time[:, None, None] / 300)
    fixes = located(run)
    error = errors(run, fixes)[0]
    assert rms(error[-250:]) < 0.15 and np.mean(np.abs(error) < 3 * sigmas(fixes)) > 0.99
    assert "anchor A" not in caplog.text


def test_a_tag_that_is_polled_in_bursts_does_not_coast():
    """Each anchor twice in a row, and then two seconds of silence."""
    run = walk(site_of(CEILING, (1, 1)), poses(np.arange(240) / 4, (2.5, 2, 1)), 0.05)
    turn = np.round(run.ranges.time * 4) % 16 // 2
    fixes = located(keeping(run, turn == run.ranges.anchor))
    assert np.mean(fixes.status[fixes.time > 15] == FixStatus.COASTING) < 0.02
    assert np.nanmax(distances(run, fixes)) < 0.5  # nor does it start from two anchors' mirror image


def test_bursts_cost_a_robot_neither_its_heading_nor_its_odometry(caplog):
    run = robot(60, ["odometry"])
    fixes = located(replace(run, ranges=stress.with_bursts(run).ranges))
    assert distances(run, fixes)[100:].max() < 0.15 and np.isfinite(fixes.yaw[100:]).all()
    assert "odometry" not in caplog.text
