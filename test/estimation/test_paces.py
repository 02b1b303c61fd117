"""Ranges that do not come in quick rounds."""

from dataclasses import replace

import numpy as np
import pytest
from fusion_support import errors
from position_support import SPREAD, TAG, located, loops, poses, run_of, site_of, walk
from recordings import keeping

from twaa_uwb_localization.records import FixStatus

pytestmark = pytest.mark.parametrize("method", ["ls", "tracker"])


def one_at_a_time(run):
    count = len(run.site.anchors)
    return keeping(run, run.ranges.anchor == np.arange(len(run.ranges.time)) // count % count)


def test_eight_single_ranges_a_second_give_ok_fixes(method):
    site, path = site_of([(0, 0, 1), (6, 0, 1), (6, 5, 1), (0, 5, 1)], (1, 1)), loops(60, rate=8)
    run = one_at_a_time(walk(site, poses(path.time, path.position * [1, 1, 0] + [0, 0, 1]), 0.05))
    fixes = located(run, method=method)
    assert len(fixes.time) >= (110 if method == "ls" else 470)
    assert (fixes.status[5:] == FixStatus.OK).mean() > (0.8 if method == "ls" else 0.99)
    distance = np.linalg.norm(errors(run, fixes)[0], axis=1)
    assert np.nanmedian(distance[5:]) < (0.2 if method == "ls" else 0.1)


def test_a_noisy_radio_with_a_scale_error_is_learned_in_a_field(method):
    time = np.arange(1200) / 4
    path = np.column_stack([40 + 25 * np.cos(time / 15), 35 + 25 * np.sin(time / 15), 0 * time])
    run = walk(site_of([(0, 0, 0), (80, 5, 0), (75, 70, 0), (5, 65, 0)], (0, 0)), poses(time, path), 0.5)
    run = one_at_a_time(replace(run, ranges=replace(run.ranges, range=1.07 * run.ranges.range)))
    fixes = located(run, method=method)
    found = fixes.status != FixStatus.NO_FIX
    assert found.mean() > 0.95
    distance = np.linalg.norm(fixes.position - path[np.searchsorted(time, fixes.time)], axis=1)
    assert np.median(distance[found]) < (1.5 if method == "ls" else 0.7)


def test_a_round_every_ten_seconds_gives_one_fix_each(method):
    run = walk(site_of(SPREAD[:4], (0, 2)), truth := loops(300, rate=0.1), 0.02)
    fixes = located(
        replace(run, ranges=replace(run.ranges, time=run.ranges.time + 0.003 * run.ranges.anchor)),
        method=method,
    )
    assert (fixes.status == FixStatus.OK).all()
    assert fixes.position == pytest.approx(truth.position, abs=0.25)


@pytest.mark.parametrize("stagger", [0.0, 0.003])
def test_rows_that_come_twice_count_once(method, stagger):
    run = walk(site_of(SPREAD), loops(10), 0.05)
    run = replace(run, ranges=replace(run.ranges, time=run.ranges.time + stagger * run.ranges.anchor))
    clean, doubled = (located(keeping(run, np.arange(600).repeat(times)), method=method) for times in (1, 2))
    assert np.array_equal(clean.position, doubled.position) and len(clean.time) == 100


@pytest.mark.parametrize(("y", "side"), [(None, None), ((0, np.inf), 1), ((-10, 0), -1)])
def test_two_anchors_and_a_fixed_height_are_ambiguous_unless_the_side_is_named(method, y, side):
    site = site_of([(0, 0, 1), (3.6, 0, 1)], (1, 1))
    site = replace(site, bodies={"robot": replace(site.bodies["robot"], y=y)})
    fixes = located(run_of(site, [[2.693, 3.183]] * 10), method=method)
    assert ((fixes.status == FixStatus.AMBIGUOUS) == (side is None)).all()
    assert fixes.position[-1] == pytest.approx(
        [1.4, 2.3 * (side or np.sign(fixes.position[-1, 1])), 1], abs=0.01
    )


def test_thousands_of_silent_bodies_and_anchors_give_a_short_summary(method, caplog):
    run = walk(site_of(SPREAD), poses(np.arange(5) / 10, TAG))
    crowd = site_of([*SPREAD, *[(10 + i, i % 7, 2) for i in range(1994)]])
    body = crowd.bodies["robot"]
    others = {f"b{i}": replace(body, tags={f"t{i}": body.tags["T0"]}) for i in range(1999)}
    located(replace(run, site=replace(crowd, bodies=crowd.bodies | others)), method=method)
    assert "and 1982 more" in caplog.text and len(caplog.records) <= 3  # the bodies share one line
    assert len(caplog.text) < 4000
