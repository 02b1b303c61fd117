"""Measurements that are all wrong in one way are refused with the cause, and no sound run is."""

from dataclasses import replace

import numpy as np
import pytest
from fusion_support import as_differences
from position_support import CEILING, SPREAD, located, loops, poses, site_of, walk
from recordings import keeping, load

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.estimation.feed import Feed
from twaa_uwb_localization.pipeline import Pipeline, locate, locate_all
from twaa_uwb_localization.records import FixStatus
from twaa_uwb_localization.site import Body, Mount

LIGHT = 299_792_458
SADDLE = [(0, 0, 2.5), (8, 0, 0.3), (8, 6, 2.5), (0, 6, 0.3)]
LAYOUTS = pytest.mark.parametrize("anchors", [SADDLE, CEILING, SPREAD], ids=["saddle", "ceiling", "six"])


def walked(anchors, truth=None, noise=0.05):
    offsets = np.random.default_rng(1).normal(0.05, 0.05, len(anchors))
    return walk(site_of(anchors, (0, 2)), truth or loops(30), noise, offsets, oriented=False)


def spoiled(run, spoil):
    if run.tdoa:
        return replace(run, tdoa=replace(run.tdoa, difference=spoil(run.tdoa.difference)))
    return replace(run, ranges=replace(run.ranges, range=spoil(run.ranges.range)))


def relabelled(run, anchor, under):
    log = run.ranges
    return replace(run, ranges=replace(log, anchor=np.where(log.anchor == anchor, under, log.anchor)))


@LAYOUTS
@pytest.mark.parametrize(
    ("factor", "offset", "words"),
    [
        (1, 154.6, r"about 154\.\d m long: .* antenna delay"),
        (1, 77, r"about 7[67]\.\d m long: .* antenna delay"),
        (1000, 0, "they were in millimetres.* --range-unit mm"),
        (1 / 0.0254, 0, "they were in inches.* --range-unit inch"),
        (1 / 0.3048, 0, "they were in feet.* --range-unit ft"),
        (1 / LIGHT, 0, "times in seconds"),
        (2, 0, "round trips"),
    ],
)
def test_ranges_that_are_all_wrong_alike_are_refused_with_the_cause(anchors, factor, offset, words):
    with pytest.raises(InputError, match=words):
        located(spoiled(walked(anchors), lambda ranges: factor * ranges + offset))


@LAYOUTS
@pytest.mark.parametrize("ring", [False, True])
@pytest.mark.parametrize(
    ("factor", "words"),
    [
        (1 / LIGHT, "times in seconds"),
        (-1 / LIGHT, "times in seconds"),
        (1e6 / LIGHT, "times in microseconds"),
        (1e9 / LIGHT, "times in nanoseconds"),
        (1000, "millimetres"),
        (-1, "the other sign"),
    ],
)
def test_differences_in_another_unit_or_sign_are_refused_with_the_cause(anchors, ring, factor, words):
    with pytest.raises(InputError, match=f"the differences would fit .*{words}"):
        located(spoiled(as_differences(walked(anchors), ring), lambda differences: factor * differences))


def told(run, caplog):
    """The share of fixes that are ok, and all that the user reads."""
    try:
        return np.mean(located(run).status == FixStatus.OK), caplog.text
    except InputError as error:
        return 0.0, str(error)


def test_anchors_whose_clocks_differ_are_named(caplog):
    run = as_differences(walked(SPREAD), ring=False)
    clocks = np.array([0, 120, -45, 300, 80, -210])
    ok, words = told(spoiled(run, lambda differences: differences + clocks[run.tdoa.anchor]), caplog)
    assert ok == 0 and "clocks are synchronised" in words


@pytest.mark.parametrize("spoil", [lambda ranges: 0 * ranges + 1, lambda ranges: 0.15 * ranges])
@pytest.mark.parametrize("count", [3, 4])
def test_ranges_too_short_for_any_position_are_called_so(spoil, count, caplog):
    ok, words = told(spoiled(walked(SADDLE[:count]), spoil), caplog)
    assert ok == 0 and "too short for any position" in words and "but the two are 10.0 m apart" in words


@LAYOUTS
@pytest.mark.parametrize("differences", [False, True])
@pytest.mark.parametrize("place", ["middle", "far outside", "bobbing"])
def test_sound_runs_that_resemble_a_mistake_are_located(anchors, differences, place, caplog):
    path = loops(30)
    position = {
        "middle": np.mean(anchors, axis=0) * [1, 1, 0] + [0, 0, 1.4],
        "far outside": path.position + np.array([25, 10, 0]),
        "bobbing": path.position + np.outer(np.sin(path.time), [0, 0, 0.7]),
    }[place]
    run = walked(anchors, poses(path.time, position))
    assert (located(as_differences(run) if differences else run).status != FixStatus.NO_FIX).any()
    assert "would fit" not in caplog.text and "antenna delay" not in caplog.text


def test_an_offset_of_metres_is_not_taken_for_a_height():
    with pytest.raises(InputError, match=r"about 3\.0 m long"):
        located(walk(site_of(SPREAD), loops(30), 0.05, 3.0))


def test_one_tag_without_an_antenna_delay_spoils_only_its_own_body(caplog):
    run = walked(SPREAD)
    site = replace(run.site, bodies=run.site.bodies | {"cart": Body({"T1": Mount()}, height=(0, 2))})
    tag = np.arange(len(run.ranges.time)) // 6 % 2
    ranges = replace(run.ranges, tag=tag, tags=("T0", "T1"), range=run.ranges.range + 154.6 * tag)
    fixes = locate_all(replace(run, site=site, ranges=ranges))
    assert np.mean(fixes["robot"].status == FixStatus.OK) > 0.95
    assert not (fixes["cart"].status == FixStatus.OK).any()
    assert [line for line in caplog.messages if "antenna delay" in line and line.startswith("cart")]


def test_no_row_that_is_streamed_before_the_refusal_is_ok():
    chunks = locate(spoiled(as_differences(walked(CEILING)), lambda differences: differences / LIGHT))
    assert not (next(chunks).status == FixStatus.OK).any()


def test_live_fixes_are_inconsistent_from_the_first_findings_until_the_cause_ends():
    run = as_differences(walked(CEILING, loops(90)))
    run = spoiled(run, lambda differences: differences / np.where(run.tdoa.time < 30, LIGHT, 1))
    pipeline = Pipeline(run.site, live=True)
    health, ok, findings = pipeline.health, [], []
    for rows in np.split(Feed(run, "robot").rows(-np.inf, np.inf), 30):
        solution = pipeline.track("robot").add(rows)
        ok.append(np.mean(solution.fixes["status"] == FixStatus.OK))
        findings.append(str(health.findings()))
        health.clear()
    assert all("times in seconds" in each for each in findings[:10]) and not any(ok[1:10])
    assert "seconds" not in str(findings[20:]) and np.mean(ok[25:]) > 0.5


@pytest.mark.parametrize("anchors", [SADDLE, SPREAD], ids=len)
@pytest.mark.parametrize("listed", [True, False])
def test_two_anchors_that_both_answer_to_one_id_are_named(anchors, listed, caplog):
    run = relabelled(walked(anchors), len(anchors) - 1, 1)
    if not listed:
        run = replace(run, site=site_of(anchors[:-1], (0, 2)))
    assert "two anchors seem to share the id A1" in told(run, caplog)[1]
    assert "further along" not in caplog.text


def test_two_anchors_that_take_turns_under_one_id_are_named(caplog):
    run = walked(SPREAD)
    second = np.repeat(np.random.default_rng(0).random(300) < 0.5, 6)
    run = relabelled(keeping(run, run.ranges.anchor != np.where(second, 1, 2)), 2, 1)
    located(run)
    assert "share the id A1, and the other fits the place of A2" in caplog.text


def test_an_anchor_that_answers_under_a_missing_ones_id_is_named(caplog):
    run = walked(SPREAD)
    located(relabelled(keeping(run, run.ranges.anchor != 1), 2, 1))
    assert "anchor A1: fits the place of A2, which is silent" in caplog.text


def test_a_path_that_flickers_between_clear_and_blocked_is_not_two_anchors(caplog):
    run = keeping(whole := walked([*SPREAD, (0, 2.5, 1)]), whole.ranges.anchor < 6)
    blocked = (run.ranges.anchor == 1) & (np.random.default_rng(0).random(1800) < 0.5)
    located(spoiled(run, lambda ranges: ranges + 1.5 * blocked))
    assert "anchor A1" in caplog.text and "share" not in caplog.text


@pytest.mark.parametrize("absurd", [65.535, 4294967.295, -2147483.648])
def test_one_absurd_range_is_quoted_and_its_anchor_is_not_blamed(absurd, caplog):
    run = walked(SPREAD, loops(5))
    run.ranges.range[6 * 23 + 2] = absurd
    assert np.mean(located(run).status == FixStatus.OK) > 0.95
    assert f"anchor A2: one range is absurd, {absurd} m at 2.300 s: look in the log" in caplog.text
    assert "on average" not in caplog.text


def test_an_anchor_that_only_sends_an_error_code_is_described_so(caplog):
    run = walked(SPREAD, loops(5))
    run.ranges.range[2::6] = 4294967.295
    located(run)
    assert "anchor A2: 100% of ranges rejected: 50 ranges are absurd, such as 4294967.295 m" in caplog.text


def test_no_public_recording_is_given_such_a_cause(recordings, caplog):
    for folder in sorted((recordings / "uwb").iterdir()):
        locate_all(replace(load(recordings, folder.name), imu={}, odometry={}, orientation={}))
    for words in ("would fit", "sets an antenna delay", "any position", "share the id", "which is silent"):
        assert words not in caplog.text
