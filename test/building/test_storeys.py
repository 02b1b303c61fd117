"""The filter's choice of floor."""

from dataclasses import replace

import numpy as np
import pytest
from fusion_support import odometry_of
from position_support import poses, run_of, site_of

from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.pipeline import locate_all
from twaa_uwb_localization.records import FixStatus, PositionLog, Run
from twaa_uwb_localization.site import Floor
from twaa_uwb_localization.transforms import poses_at

CORNERS = [(0, 0), (14, 0.5), (14, 10), (0.5, 10), (7, 0), (6, 10)]
FLOORS = {"cellar": Floor(-3.5), "ground": Floor(0.0), "upper": Floor(3.5)}


def building(heights=(-0.9, 2.6, 6.1), body=(0.5, 2.0)):
    """With ceiling anchors, a body's mirror image lies on the next floor."""
    return replace(site_of([(*corner, z) for z in heights for corner in CORNERS], body), floors=FLOORS)


def tour(z, seconds=30, rate=10):
    time = np.arange(seconds * rate) / rate
    path = [7 + 4 * np.cos(time / 5), 5 + 3 * np.sin(time / 5), np.interp(time, *zip(*z, strict=True))]
    return poses(time, np.column_stack(path), np.arctan2(3 * np.cos(time / 5), -4 * np.sin(time / 5)))


def measured(site, truth, slabs=True):
    """A slab lets one range in five through, 0.3 to 0.8 m long."""
    random, anchors = np.random.default_rng(0), np.array([one.position for one in site.anchors.values()])
    ranges = np.linalg.norm(truth.position[:, None] - anchors, axis=2)
    crossed = slabs * abs(truth.position[:, 2:] // 3.5 - anchors[:, 2] // 3.5)
    ranges += random.normal(0, 0.05, ranges.shape) + crossed * random.uniform(0.3, 0.8, len(anchors))
    return run_of(site, np.ma.array(ranges, mask=random.random(ranges.shape) > 0.2**crossed), truth.time)


def located(run, smooth=False, **settings):
    return locate_all(run, None, LocateSettings(**settings), smooth=smooth)["robot"]


@pytest.mark.parametrize("method", ["tracker", "ls"])
@pytest.mark.parametrize("body", [(0.5, 2.0), (1.2, 1.2), None])
@pytest.mark.parametrize("floor", FLOORS)
def test_it_starts_and_stays_on_any_floor(floor, body, method):
    truth = tour([(0, FLOORS[floor].level + 1.2)], 10)
    fixes = located(measured(building(body=body), truth), method=method)
    assert np.mean(fixes.floor == floor) >= 0.98
    assert np.nanmedian(abs(fixes.position - truth.position), axis=0).max() < (
        0.45 if body else 0.6
    )  # in height, as the anchors are level


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("climb", [12.0, 3.0], ids=["stairs", "lift"])
def test_between_floors_the_bounds_give_way(climb, smooth):
    truth = tour([(8, 1.2), (8 + climb, 4.7)])
    fixes = located(measured(building(), truth), smooth)
    assert {*fixes.floor[truth.time < 8]} == {"ground"} and {*fixes.floor[truth.time > 9 + climb]} == {
        "upper"
    }
    assert np.sum(fixes.floor[1:] != fixes.floor[:-1]) <= 3
    assert np.sum((fixes.position[:, 2] > 2.2) & (fixes.position[:, 2] < 3.9)) >= climb
    assert np.linalg.norm((fixes.position - truth.position)[:, :2], axis=1).max() < 0.6
    assert np.mean(fixes.status == FixStatus.INCONSISTENT) < 0.02


def test_a_robot_keeps_its_heading_through_a_lift_that_no_signal_reaches():
    truth = tour([(15, -3.2), (19, 3.8)], rate=100)
    run = measured(building(body=(0.3, 0.3)), poses(truth.time[::10], truth.position[::10]))
    dark = (run.ranges.time > 15) & (run.ranges.time < 19)
    run = replace(run, odometry={"robot": odometry_of(truth, np.random.default_rng(0))})
    fixes = located(replace(run, ranges=replace(run.ranges, range=np.where(dark, np.nan, run.ranges.range))))
    late, true = fixes.time > 21, poses_at(truth, fixes.time).position
    assert {*fixes.floor[fixes.time < 15]} == {"cellar"} and {*fixes.floor[late]} == {"upper"}
    assert np.allclose(fixes.position[late], true[late], atol=0.25)
    assert np.isfinite(fixes.yaw[late]).all() and fixes.resets[-1] > fixes.resets[140]


@pytest.mark.parametrize("method", ["tracker", "ls"])
def test_anchors_high_in_a_hall_do_not_draw_a_body_upstairs(method):
    truth = tour([(0, 1.2)])
    fixes = located(measured(building(heights=[5.5]), truth, slabs=False), method=method)
    assert np.mean(fixes.floor == "ground") > 0.98
    assert np.median(np.linalg.norm((fixes.position - truth.position)[:, :2], axis=1)) < 0.1


def test_another_systems_positions_name_their_floor():
    truth, site = tour([(8, 1.2), (20, 4.7)]), building()
    none = run_of(site, np.ma.masked_all((1, len(site.anchors)))).ranges
    given = PositionLog(truth.time, truth.position, np.full(len(truth.time), 0.1))
    fixes = located(Run(site, none, external={"robot": given}))
    assert (fixes.floor[0], fixes.floor[-1]) == ("ground", "upper")
    assert abs(fixes.position - truth.position).max() < 0.5
