"""Bodies share the anchors: the evidence on one is pooled, and what holds for several is said once."""

import re
from dataclasses import replace

import numpy as np
from position_support import site_of

from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.evaluation.checkup import check_up
from twaa_uwb_localization.files.run_parts import Recording
from twaa_uwb_localization.findings import culprit
from twaa_uwb_localization.pipeline import locate_all
from twaa_uwb_localization.records import RangeLog, Run
from twaa_uwb_localization.view.replay import Replay

HALL = np.array([(0, 0, 2.5), (18, 0, 2.4), (18, 12, 2.7), (0, 12, 2.3), (8, -0.4, 2.8), (10, 12.3, 1.9)])
TAGS = 12


def parked(true=HALL, listed=HALL, bias=0.0, seconds=4, height=(0, 2), seed=0):
    """Tags all over the hall, each with its own small offset. `bias` is by tag and anchor."""
    random, time = np.random.default_rng(seed), np.arange(10 * seconds) / 10
    places = random.uniform([1, 1, 0.6], [17, 11, 1.4], (TAGS, 3))
    ranges = np.linalg.norm(places[:, None] - true, axis=-1) + bias + random.normal(0, 0.08, (TAGS, 1))
    ranges = ranges + random.normal(0, 0.04, (len(time), *ranges.shape))
    index, tag, anchor = np.indices(ranges.shape).reshape(3, -1)
    site = replace(site_of(listed), bodies={}, height=height).with_bodies(f"T{i}" for i in range(TAGS))
    return Run(site, RangeLog(time[index], tag, anchor, ranges.ravel(), (*site.bodies,), (*site.anchors,)))


def moved(anchor, by):
    return HALL + np.outer(np.arange(len(HALL)) == anchor, by)


def about_anchors(lines):
    return [line for line in lines if "anchor A" in line]


def test_parked_tags_together_show_where_an_anchor_has_gone(caplog):
    fixes = locate_all(parked(moved(2, (-1.5, 0, 0))))
    (line,) = about_anchors(caplog.messages)
    assert line.startswith("anchor A2: fits 1.") and "along -x" in line
    assert len(caplog.messages) <= 3
    assert max(np.nanmax(own.position[:, 2]) for own in fixes.values()) <= 2


def test_a_sound_site_with_many_tags_has_no_findings():
    checkup = check_up(parked(), None, LocateSettings())
    assert checkup.findings == []
    assert [(each.state, each.ranges) for each in checkup.anchors] == [("good", 40 * TAGS)] * len(HALL)


def test_an_anchor_that_suits_the_other_tags_is_not_blamed_for_one_blocked_path(caplog):
    locate_all(parked(bias=2.0 * np.outer(np.arange(TAGS) == 3, np.arange(len(HALL)) == 1)))
    assert not about_anchors(caplog.messages)


def test_one_tags_own_fault_stays_its_own(caplog):
    locate_all(parked(bias=-1.2 * (np.arange(TAGS) == 5)[:, None]))
    assert [line[:24] for line in caplog.messages if "antenna delay" in line] == ["T5: all ranges are about"]
    assert not about_anchors(caplog.messages)


def test_what_holds_for_all_tags_is_one_line(caplog):
    level = HALL * [1, 1, 0] + [0, 0, 2.5]
    locate_all(parked(level, [*level, (30, 30, 2.5)], height=None))
    (line,) = [line for line in caplog.messages if "ambiguous" in line]
    assert re.match(r"T\d, T\d, T\d and \d more: \d+% of fixes", line)
    assert about_anchors(caplog.messages) == ["no ranges from anchor A6"]


def test_live_one_search_serves_all_tags(monkeypatch):
    searches, find = [], culprit.find
    monkeypatch.setattr(culprit, "find", lambda *args: searches.append(1) or find(*args))
    run = parked(HALL[[0, 1, 2, 4, 3, 5]], seconds=9)
    replay = Replay(Recording(run.site, run.ranges), None, LocateSettings(), recorded=False, trail=0.0)
    (checkup,) = replay.moment(1.0).checkups
    assert {subject: words for subject, words in checkup.findings.items() if "swapped" in words} == {
        "anchor A3": "seems swapped with A4",
        "anchor A4": "seems swapped with A3",
    }
    assert len(searches) <= 3
