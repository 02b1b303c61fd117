from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from plan_support import drawing

from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.files.maps import write_map
from twaa_uwb_localization.files.site import read_draft
from twaa_uwb_localization.planning import planner
from twaa_uwb_localization.planning.area import Scope
from twaa_uwb_localization.planning.planner import plan
from twaa_uwb_localization.planning.settings import PlanSettings
from twaa_uwb_localization.site import Beacon, Site, Zone

SITE = """\
frame: works
origin: {latitude: 48, longitude: 11}
height: [0.5, 1.5]
anchors: {A1: [0.3, 0.3, 2], "<i>$x$": [7.7, 0.3, 2]}
bodies: {cart: {tags: {A2: [0.1, 0, 0]}}}
floors:
  "<b>ground": {level: 0, map: rooms.yaml}
  upper: {level: 3, map: rooms.yaml}
zones:
  west: {floor: "<b>ground", polygon: [[0, 0], [4, 0], [4, 5], [0, 5]]}
  away: [[50, 0], [54, 0], [54, 5]]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(planner, "JUDGED", 1000)
    monkeypatch.setattr(planner, "SEARCHED", 100)
    write_map(Path("rooms.yaml"), drawing(8, 5, [(3.9, 0, 4.1, 5)], [(3.9, 2, 4.1, 3)]))
    Path("site.yaml").write_text(SITE)


def run(flags):
    return main(["plan", *flags.split()])


def places(site):
    return np.array([anchor.position for anchor in site.anchors.values()])


def test_it_adds_anchors_keeps_the_rest_and_names_stay_text(tab):
    Path("new").mkdir()
    for name in ("new/out.yaml", "new/out.html"):
        Path(name).write_text("mine")
    assert run("--site site.yaml --count 6 --height 2.4 --out new/out.yaml") == 0
    before, after = read_draft(Path("site.yaml")), read_draft(Path("new/out.yaml"))
    assert replace(after, anchors=dict(list(after.anchors.items())[:2])) == before
    assert list(after.anchors)[2:] == [f"A{number}" for number in range(3, 9)]
    assert set(places(after)[2:, 2]) == {2.4, 5.4}
    assert [Path(f"new/out.1.{kind}").read_text() for kind in ("yaml", "html")] == ["mine"] * 2

    tab.goto(Path("new/out.html").resolve().as_uri())
    assert "Floor <b>ground" in tab.inner_text("main") and not tab.query_selector("b, i")
    assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3


def test_count_0_judges_the_site_as_it_is(capsys, caplog):
    Path("line.csv").write_text("id,x,y,z\na,0,0,2\nb,4,0,2\nc,8,0,2\n")
    assert (
        main(["plan", "--site", "line.csv", "--count", "0", "--outline", "0,0 8,6", "--out", "o.yaml"]) == 0
    )
    assert read_draft(Path("o.yaml")) == read_draft(Path("line.csv"))
    shown = capsys.readouterr().out
    assert "Area: 48 m²" in shown and "(+1)" in shown and "has no fix" in caplog.text


def test_four_anchors_in_an_empty_hall_surround_it_and_each_gains():
    ticks = []
    found = plan(Site({}, {}), 4, 2.5, PlanSettings(), Scope([(0, 0), (10, 8)]), lambda: ticks.append(1))
    x, y, _ = places(found.site).T
    assert np.min([x, 10 - x, y, 8 - y], axis=0) == pytest.approx(0.15)
    assert np.ptp(x) > 7 and np.ptp(y) > 6 and len(ticks) > 4
    assert found.result.under_target > 0.99 and found.steps[2].no_fix > 0.9
    assert np.all(np.diff([step.rms for step in found.steps[3:]]) < 0)


def test_only_with_the_ceiling_can_a_zone_far_from_walls_be_served():
    site = Site({}, {}, zones={"cell": Zone(((10, 10), (14, 10), (14, 14), (10, 14)))})
    scope = Scope([(0, 0), (24, 24)], ["cell"])
    assert plan(site, 4, 3, PlanSettings(reach=9, ceiling=True), scope).result.under_target > 0.95
    with pytest.raises(ValueError, match="--ceiling"):
        plan(site, 4, 3, PlanSettings(reach=9), scope)


def test_a_chosen_zone_draws_the_anchors_to_it():
    site = Site({"far": Beacon((19.0, 1.0, 2.0))}, {}, map=drawing(20, 5, [(5, 0, 5.4, 5)]))
    site = replace(site, zones={"west": Zone(((0, 0), (5, 0), (5, 5), (0, 5)))})
    assert places(plan(site, 4, 2.5, PlanSettings(), Scope(zones=["west"])).site)[1:, 0].max() < 5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--out site.yaml", "is an input"),
        ("--out rooms.yaml", "is an input"),
        ("--out plan.html", "writes a .yaml"),
        ("--count -1", "count must be 0 to 200"),
        ("--count 201", "count must be 0 to 200"),
        ("--count 60 --floor upper", "room for only"),
        ("--height nan", "height must be"),
        ("--height 3.2", "reaches floor 'upper'"),
        ("--nearest 2", "three anchors"),
        ("--zone east", "it has west, away"),
        ("--zone away", "no free space in the chosen zones"),
        ("--zone west --floor upper", "none of the chosen zones"),
        ("--outline 0,0,5", "not a list of corners"),
        ("--outline 0,0,5,0", "no area"),
        ("--outline 0,0,5,5,5,0,0,5", "crosses itself"),
        ("--site bare.yaml", "give --outline"),
        ("--site bare.yaml --outline 0,0,20000,10000", "20,000 m across"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(flags, message, capsys):
    Path("bare.yaml").write_text("frame: map")
    files = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(f"--site site.yaml --count 2 --height 2.4 --out out.yaml {flags}") == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == files
