"""Zones, from made-up fixes and through `locate`."""

import csv
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from twaa_uwb_localization.building.regions import Regions
from twaa_uwb_localization.building.visits import visits_of
from twaa_uwb_localization.building.zones import LOST, ZoneTracker
from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.estimation.feed import Feed
from twaa_uwb_localization.estimation.rows import blank_fixes
from twaa_uwb_localization.files.logs.positions import read_positions
from twaa_uwb_localization.files.run import write_run
from twaa_uwb_localization.pipeline import Pipeline, locate_all
from twaa_uwb_localization.records import FixStatus, RangeLog, Run, Trajectory
from twaa_uwb_localization.site import Beacon, Body, Floor, Mount, Site, Zone


def box(west, east, south=0, north=8, floor=None):
    return Zone(((west, south), (east, south), (east, north), (west, north)), floor)


ANCHORS = [(0, 0, 2.5), (12, 0, 2.6), (12, 8, 2.4), (0, 8, 2.7), (6, -1, 2.5), (6, 9, 2.2)]
SITE = Site(
    {f"A{number}": Beacon(place) for number, place in enumerate(ANCHORS)},
    {"cart": Body({"T0": Mount()}, height=(0.5, 1.5))},
    zones={"west": box(0, 4), "=hall, 1": box(4, 8)},
)
WEST, HALL = SITE.zones


def fixes_at(x, status=FixStatus.OK, floor=-1, time=None, sigma=0.1):
    fixes = blank_fixes(len(x))
    fixes["time"] = np.arange(len(x)) / 10 if time is None else time
    fixes["position"], fixes["velocity"], fixes["covariance"] = (0, 4, 1), 0, sigma**2 * np.eye(3)
    fixes["position"][:, 0], fixes["status"], fixes["floor"] = x, status, floor
    return fixes


def follow(fixes, site=SITE):
    tracker = ZoneTracker(site, Regions(site), "cart")
    names = [site.zone_names[zone] for zone in tracker.follow(fixes)]
    tracker.end()
    return names, [(one.zone, round(one.entered, 2), round(one.left, 2)) for one in visits_of(tracker.events)]


def run_along(x, y=4.0, seed=0, noise=0.1):
    """At 10 Hz. Each range has white noise, and as much again that lasts for 5 s."""
    random, time = np.random.default_rng(seed), np.arange(len(x)) / 10
    path = np.column_stack(np.broadcast_arrays(x, y, 1.0))
    ranges = np.linalg.norm(path[:, None] - np.array(ANCHORS), axis=2)
    white, lasting = random.normal(0, noise, (2, *ranges.shape))
    ranges += white + lfilter([0.2], [1, -0.98], lasting, axis=0)
    anchor = np.tile(np.arange(6), len(x))
    log = RangeLog(time.repeat(6), 0 * anchor, anchor, ranges.ravel(), ("T0",), tuple(SITE.anchors))
    return Run(SITE, log, {"cart": Trajectory(time, path, np.tile([0, 0, 0, 1.0], (len(x), 1)))})


def changes(names):
    return np.count_nonzero(names[1:] != names[:-1])


TO_AND_FRO = 6 - 4 * np.cos(np.arange(630) / 50)  # twice from the west, through the hall, and out


def test_a_crossing_is_dated_when_it_happened_not_when_it_was_sure():
    names, visits = follow(fixes_at(np.arange(2.03, 10, 0.1)))
    assert visits == [(WEST, 0, 1.95), (HALL, 1.95, 5.95)]
    assert names[20] == WEST and names[22] == HALL and names[-1] == ""


def test_a_body_that_stops_just_inside_is_placed_there_in_the_end():
    names, visits = follow(fixes_at([3.9] * 10 + [4.15] * 200))
    assert names[50] == WEST and visits[1][:2] == (HALL, 0.95)


def test_the_smallest_of_overlapping_zones_holds():
    site = replace(SITE, zones={"hall": box(0, 8), "desk": box(3, 5, 3, 5), "twin": box(3, 5, 3, 5)})
    visits = follow(fixes_at(np.arange(1.05, 7, 0.1)), site)[1]
    assert [visit[:2] for visit in visits] == [("hall", 0), ("desk", 1.95), ("hall", 3.95)]


def test_a_zone_on_all_floors_is_not_left_by_going_up():
    zones = {"lift": box(0, 2), "shop": box(2, 8, floor="low"), "flat": box(2, 8, floor="high")}
    site = replace(SITE, floors={"low": Floor(0), "high": Floor(3)}, zones=zones)
    visits = follow(fixes_at([5, 1, 1, 5, 5], floor=[0, 0, 1, 1, 0]), site)[1]
    assert [visit[0] for visit in visits] == ["shop", "lift", "flat", "shop"]


@pytest.mark.parametrize("status", [FixStatus.NO_FIX, FixStatus.INCONSISTENT, FixStatus.COASTING])
def test_doubtful_fixes_make_no_visit(status):
    fixes = fixes_at([2] * 10 + [6] * 100 + [2] * 10)
    fixes["status"][10:110], fixes["covariance"][10:110] = status, 9 * np.eye(3)
    names, visits = follow(fixes)
    assert visits == [(WEST, 0, 11.9)]
    assert names[100] == (WEST if status == FixStatus.COASTING else "")


def test_no_time_unseen_is_counted_unless_the_body_is_soon_found_where_it_was():
    time = [0, 1, 100, 200, 201, 202 + LOST, 203 + LOST, 0]  # the clock jumps back at the end
    visits = follow(fixes_at([2, 2, 2, 6, 6, 6, 6, 6], time=time))[1]
    assert visits == [(WEST, 0, 100), (HALL, 200, 201), (HALL, 202 + LOST, 203 + LOST), (HALL, 0, 0)]


@pytest.mark.parametrize("method", ["tracker", "ls"])
@pytest.mark.parametrize("y", [4.0, 4 + 3 * np.sin(np.arange(1800) / 30)], ids=["standing", "walking"])
def test_a_body_on_an_edge_does_not_flicker(method, y):
    fixes = locate_all(run_along(np.full(1800, 4.0), y), None, LocateSettings(method=method))["cart"]
    assert changes(fixes.position[:, 0] > 4) > 30
    assert changes(fixes.zone[fixes.status != FixStatus.NO_FIX]) <= 2


@pytest.mark.parametrize("options", [{}, {"smooth": True}, {"rate": 25.0}])
def test_a_walk_gets_its_true_visits(options):
    events = []
    fixes = locate_all(run_along(TO_AND_FRO), on_events=events.extend, **options)["cart"]
    x = 6 - 4 * np.cos(fixes.time / 5)
    assert np.mean(fixes.zone == np.select([x < 4, x < 8], [WEST, HALL], "")) > 0.96
    visits = visits_of(events)
    assert [visit.zone for visit in visits] == [WEST, HALL, HALL, WEST, HALL, HALL, WEST]
    assert [visit.entered for visit in visits[1:3]] == pytest.approx([5.24, 20.94], abs=0.3)


def test_live_fixes_get_the_same_zones():
    run = run_along(TO_AND_FRO)
    track, (rows, _) = Pipeline(SITE, live=True).track("cart"), Feed(run, "cart").between(-np.inf, np.inf)
    parts = [*(track.add(part) for part in np.split(rows, 630)), track.flush()]
    names = [SITE.zone_names[zone] for part in parts for zone in part.fixes["zone"]]
    assert names == locate_all(run)["cart"].zone.tolist()
    assert len(track.events()) == 13 and not track.events()
    assert track.forecast(63.0, 62.9)["zone"] == 0
    track.expire(64 + LOST)
    assert [event[1:] for event in track.events()] == [("cart", "exit", WEST, "")]


def test_the_commands_tell_of_zones(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_run(tmp_path / "run", run := run_along(TO_AND_FRO))
    assert main(["locate", "run", "--out", "out.csv", "--visits", "visits.csv"]) == 0
    assert capsys.readouterr().out.splitlines()[2].split()[:4] == ["cart", "=hall,", "1", "4"]
    rows = list(csv.DictReader((tmp_path / "visits.csv").read_text().splitlines()))
    assert rows[1]["zone"] == "'=hall, 1" and float(rows[1]["dwell"]) == pytest.approx(5.24, abs=0.4)
    read = read_positions(tmp_path / "out.csv")["cart"]
    assert read.zone.tolist() == locate_all(run)["cart"].zone.tolist() and set(read.floor) == {""}

    assert main(["evaluate", "run", "out.csv"]) == 0
    header, row = capsys.readouterr().out.split("\n\n")[1].splitlines()
    assert "Right zone" in header and float(row.split()[2][:-1]) > 96 and row.split()[3:] == ["8", "8"]

    write_run(tmp_path / "open", replace(run, site=replace(SITE, zones={})))
    assert main(["locate", "open", "--out", "out.csv", "--visits", "visits.csv"]) == 1
    assert main(["locate", "open", "--out", "-"]) == 0
    assert capsys.readouterr().out.splitlines()[0].endswith(",status")


def test_a_site_without_zones_or_maps_loads_no_library_for_them():
    code = (
        "import sys, twaa_uwb_localization.pipeline, twaa_uwb_localization.evaluation.places\n"
        "from twaa_uwb_localization.files.site import format_site, parse_site\n"
        "format_site(parse_site('anchors: {A: [0, 0, 0]}'))\n"
        "sys.exit(bool({'shapely', 'PIL'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
