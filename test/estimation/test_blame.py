"""What walls or a warming radio do to the ranges is no anchor's fault."""

from dataclasses import replace

import numpy as np
import pytest
from position_support import located, poses
from stress import office
from test_integrity import EIGHT, FOUR, listed_at, toured

from twaa_uwb_localization.estimation.feed import Feed
from twaa_uwb_localization.pipeline import Pipeline
from twaa_uwb_localization.site import Mount


def suspects_by_window(run):
    pipeline, feed, found = Pipeline(run.site, live=True), Feed(run, "robot"), []
    feed.cut(np.arange(3, run.ranges.time[-1], 3))
    for _ in pipeline.track("robot").replay(feed):
        found.append([each.name for each in pipeline.health.anchors() if each.state == "suspect"])
        pipeline.health.clear()
    return found


@pytest.mark.parametrize(("heard", "worn", "most"), [(4, False, 0.15), (8, False, 0.05), (8, True, 0.05)])
def test_no_anchor_of_an_office_is_blamed(heard, worn, most, caplog):
    """Live, half a minute of four ranges now and then fits a moved anchor by chance."""
    run = office(7, heard, worn)
    located(run)
    assert "anchor A" not in caplog.text.replace("no ranges from anchor", "")
    assert np.mean([bool(names) for names in suspects_by_window(run)]) <= most


def test_a_mistyped_anchor_is_found_among_the_walls(caplog):
    run = office(7, 8)
    run = listed_at(run, A5=tuple(np.add(run.site.anchors["A5"].position, (3, 0, 0))))
    located(run)
    assert "anchor A5: fits" in caplog.text and caplog.text.count("check its position") == 1
    assert np.mean([names == ["A5"] for names in suspects_by_window(run)]) > 0.6


@pytest.mark.parametrize("anchors", [FOUR, EIGHT[:5]], ids=len)
def test_no_anchor_is_blamed_while_all_ranges_drift(anchors, caplog):
    warming = 1 - np.exp(-np.arange(360) / 3 / 60)
    run = toured(anchors, warming[:, None, None], seconds=120, rate=3)
    located(run)
    assert "anchor A" not in caplog.text
    assert not any(suspects_by_window(run))


def test_an_anchor_that_goes_wrong_in_a_clear_room_is_named_at_once_and_until_it_mends():
    run = toured(EIGHT)
    log = run.ranges
    log.range[(log.anchor == 5) & (log.time > 30) & (log.time <= 45)] += 2.0
    found = suspects_by_window(run)
    assert found[10:15] == [["A5"]] * 5 and not any(found[:10] + found[16:])


@pytest.mark.parametrize(
    ("turned", "arm", "named"),
    [(np.pi, 0.4, True), (np.pi / 2, 0.4, True), (0, 0.4, False), (np.pi, 0, False)],
)
def test_odometry_that_does_not_face_its_travel_is_named_where_it_misplaces_a_tag(turned, arm, named, caplog):
    run = toured(EIGHT, seconds=20)
    truth, body = run.truth["robot"], replace(run.site.bodies["robot"], tags={"T0": Mount((arm, 0, 0))})
    yaw = 2 * np.arctan2(truth.orientation[:, 2], truth.orientation[:, 3])
    origin = truth.position - arm * np.column_stack([np.cos(yaw), np.sin(yaw), 0 * yaw])
    odometry = {"robot": poses(truth.time, origin, yaw + turned)}
    located(replace(run, site=replace(run.site, bodies={"robot": body}), odometry=odometry))
    assert ("yaw does not point the way it travels" in caplog.text) == named
