"""What the report shows with no truth."""

import base64
import re
from dataclasses import replace

import numpy as np
import pytest
from position_support import SPREAD, located, loops, run_of, site_of, walk

from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.evaluation import metrics
from twaa_uwb_localization.evaluation.plots import OUTAGE
from twaa_uwb_localization.files.logs.ranges import no_ranges
from twaa_uwb_localization.files.run import write_run
from twaa_uwb_localization.records import FixStatus, TdoaLog

SITE = site_of(SPREAD)
WALK = walk(SITE, loops(40), 0.03, oriented=False)
ROUNDS, TIME = WALK.ranges.range.reshape(-1, 6), loops(40).time


@pytest.fixture
def evaluate(tmp_path, capsys):
    def evaluate(run, *words):
        write_run(tmp_path / "run", run)
        assert main(["evaluate", str(tmp_path / "run"), "--out", str(tmp_path / "r.html"), *words]) == 0
        return re.sub(" +", " ", capsys.readouterr().out), (tmp_path / "r.html").read_text()

    return evaluate


def test_a_blackout_is_an_outage(evaluate):
    heard = (TIME < 10) | (TIME >= 20)
    text, page = evaluate(run_of(SITE, ROUNDS[heard], TIME[heard]), "--method", "ls")
    assert "robot ls 300 75.0%" in text
    assert "1 outage in the fixes of robot (ls), 10.1 s in all" in text
    assert "The longest lasts 10.1 s, from 9.9 s." in page
    status_figure = base64.b64decode(re.findall('base64,([^"]+)', page)[1]).decode()
    assert status_figure.count(OUTAGE) == 3  # on the map, on the timeline and in the legend


def test_rounds_with_no_fix_are_an_outage_and_slow_rounds_are_not():
    fixes = located(run_of(SITE, ROUNDS), method="ls")
    lost = replace(fixes, status=np.where(fixes.time < 5, FixStatus.NO_FIX, fixes.status))
    assert metrics.outages(lost).tolist() == [[0.0, 5.0]]
    assert metrics.availability(lost) == 350 / 400
    slow = replace(fixes, time=100 * fixes.time)
    assert not len(metrics.outages(slow))
    assert metrics.availability(slow) == 1


def test_each_anchors_health_and_the_findings_need_no_truth(evaluate):
    site = site_of([*SPREAD, (9, 9, 2)])
    rounds = np.ma.masked_invalid(np.column_stack([ROUNDS + 2.0 * (np.arange(6) == 2), TIME * np.nan]))
    text, page = evaluate(run_of(site, rounds))
    states = re.findall(r"A\d (good|suspect|silent)", text)
    assert states == ["good", "good", "suspect", "good", "good", "good", "silent"]
    assert "anchor A2: " in text
    assert "anchor A2: " in page
    assert "<h2>Anchors</h2>" in page


def test_time_differences_alone_are_evaluated(evaluate):
    anchor, reference = WALK.ranges.anchor, (WALK.ranges.anchor - 1) % 6
    difference = (ROUNDS - np.roll(ROUNDS, 1, axis=1)).ravel()
    tdoa = TdoaLog(
        WALK.ranges.time, WALK.ranges.tag, anchor, reference, difference, ("T0",), tuple(SITE.anchors)
    )
    text, _ = evaluate(replace(WALK, ranges=no_ranges(), tdoa=tdoa))
    assert float(re.search(r"robot tracker ([\d.]+) m", text)[1]) < 0.15
    assert "A0 good" in text
