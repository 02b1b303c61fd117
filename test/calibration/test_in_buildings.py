"""A model of a building: its walls' delays and its places, on top of what the solver expects."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from position_support import located, poses, rms, site_of, walk

from twaa_uwb_localization.building.walls import walls_of
from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.correction.building import building_of, expected_delay
from twaa_uwb_localization.correction.calibration import calibrate
from twaa_uwb_localization.correction.misfit import find_mistake
from twaa_uwb_localization.correction.samples import Walks
from twaa_uwb_localization.correction.settings import CalibrationSettings, RangingSettings
from twaa_uwb_localization.correction.stage import RangingStage
from twaa_uwb_localization.correction.walks_alone import calibrate_walks
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.estimation.rows import OK, blank_fixes, blank_ranges
from twaa_uwb_localization.files.models import read_range_model
from twaa_uwb_localization.files.run import write_run
from twaa_uwb_localization.site import FREE, IDENTITY, OCCUPIED, Floor, Map

OFFSETS = CalibrationSettings(kind="offsets")
ANCHORS = np.array([[x, y, 2.5] for x in (1.0, 9.0, 17.0) for y in (0.5, 9.5)])
WALLS = {6.0: 0.1, 12.0: 0.7}  # the x of each, and what it adds to a range. Both are 0.3 m thick.


def plan(walls=WALLS):
    cells = np.full((100, 180), FREE, np.int8)
    for x in walls:
        cells[:, round(10 * x) - 1 : round(10 * x) + 2] = OCCUPIED
    return Map(cells, 0.1, (-0.05, 0.0, 0.0))


def added(tags, anchors):
    along = np.linalg.norm((tags - anchors)[:, :2], axis=1) / np.abs(tags - anchors)[:, 0].clip(1e-6)
    crossed = sum(delay * ((tags[:, 0] < x) != (anchors[:, 0] < x)) for x, delay in WALLS.items())
    return crossed * np.minimum(along, 2.0)


def tour(start, mapped=True, floor=0.0, extra=0.0):
    time = start + np.arange(400) / 5
    path = np.column_stack([9 + 7 * np.sin(time / 6), 5 + 3.5 * np.sin(time / 2.3), 1 + floor + 0 * time])
    run = walk(site_of(ANCHORS, (1.0 + floor,) * 2), poses(time, path), 0.03)
    log = run.ranges
    delays = added(path[np.searchsorted(time, log.time)], ANCHORS[log.anchor]) + extra
    return with_map(replace(run, ranges=replace(log, range=log.range + delays)), plan() if mapped else None)


def with_map(run, map):
    return replace(run, site=replace(run.site, map=map))


def error(run, model=None):
    return rms(located(run, model).position - run.truth["robot"].position)


def corrected(site, model, place):
    """A row for each anchor, and all that the stage and the solver then expect the building to add."""
    rows, fix = blank_ranges(len(ANCHORS)), blank_fixes(1)
    rows["anchor"], rows["range"] = np.arange(len(rows)), 8.0
    fix["time"], fix["position"], fix["covariance"], fix["status"] = 0.0, place, 0.0, OK
    fix["orientation"] = IDENTITY
    RangingStage(site, "robot", model, RangingSettings()).correct(rows, fix)
    anchors = np.array([anchor.position for anchor in site.anchors.values()])
    return rows, expected_delay(walls_of(site), np.tile(place, (len(rows), 1)), anchors) - rows["correction"]


def unchecked(runs):
    """The search for mistakes takes most of the time, so only one model goes through it."""
    with patch("twaa_uwb_localization.correction.calibration.find_mistake", return_value=""):
        return calibrate(runs, OFFSETS).network


@pytest.fixture(scope="module")
def models():
    return {True: unchecked([tour(0)]), False: calibrate([tour(0, mapped=False)], OFFSETS).network}


@pytest.mark.parametrize("calibrated_with_map", [True, False])
@pytest.mark.parametrize(
    "used_with", [plan(), None, replace(plan(), origin=(0.0, 0.1, 0.0))], ids=["the map", "none", "redrawn"]
)
def test_each_wall_counts_once(models, calibrated_with_map, used_with):
    run = tour(0)
    place = run.truth["robot"].position[34]
    _, expected = corrected(with_map(run, used_with).site, models[calibrated_with_map], place)
    np.testing.assert_allclose(expected, added(np.tile(place, (6, 1)), ANCHORS), atol=0.15)


def test_only_short_ranges_blame_an_anchor():
    ((_, seen),) = Walks([tour(0)]).sightings()
    typed = seen.anchors + np.outer(np.eye(6)[2], [2, 0, 0])
    assert "A2 fits the ranges at" in find_mistake(replace(seen, anchors=typed), walled=True)
    behind = np.linalg.norm(seen.tag - [9.0, -2.0, 2.5], axis=1)  # as by a reflection off the outer wall
    assert not find_mistake(replace(seen, range=np.where(seen.anchor == 2, behind, seen.range)), walled=True)


def test_places_serve_another_walk(models):
    later = tour(300, mapped=False)
    assert error(later, models[False]) < 0.6 * error(later)


def test_the_variance_grows_where_there_is_no_data(models):
    run = tour(0, mapped=False)
    near, far = (corrected(run.site, models[False], at)[0] for at in ([9.0, 5.0, 1.0], [9.0, -20.0, 1.0]))
    assert (far["variance"] > 2 * near["variance"]).all()


def test_each_floor_has_its_own_places():
    floors = {"ground": Floor(0.0), "upper": Floor(3.0)}
    runs = [tour(0, False), tour(0, False, floor=3.0, extra=0.8)]
    runs = [replace(run, site=replace(tour(0, False).site, floors=floors)) for run in runs]
    model = unchecked(runs)
    below, above = (corrected(runs[0].site, model, [9.0, 5.0, z])[1] for z in (1.0, 4.0))
    np.testing.assert_allclose(above - below, 0.8, atol=0.15)


@pytest.mark.parametrize(("moved", "map"), [(1, plan([3.0])), (0, plan([3.0])), (1, None)])
def test_moved_anchors_and_other_buildings_are_left_alone(models, moved, map):
    site = replace(site_of(ANCHORS + moved), map=map)
    rows, _ = corrected(site, models[True], [9.0, 5.0, 1.0])
    np.testing.assert_allclose(rows["correction"], 0.0, atol=0.005)
    assert not rows["variance"].any()


def test_walks_alone_tell_the_walls_apart(tmp_path, capsys):
    write_run(tmp_path / "walk", replace(tour(0), truth={}))
    (out := tmp_path / "model.onnx").write_text("mine")
    assert not main(["calibrate", str(tmp_path / "walk"), "--out", str(out)])
    assert "crossed 2 of the map's walls" in capsys.readouterr().out
    assert (tmp_path / "model.1.onnx").read_text() == "mine"
    model = read_range_model(out)
    starts = np.array([[x - 2, 5.0, 1.0] for x in WALLS])
    found = building_of(model).delay(starts, np.add(starts, [4, 0, 0]))
    np.testing.assert_allclose(found, list(WALLS.values()), atol=0.12)
    later = tour(300)
    assert error(later, model) < error(later) / 1.1


@pytest.mark.parametrize("fit", [calibrate, calibrate_walks])
def test_a_missing_antenna_delay_is_named(fit):
    with pytest.raises(InputError, match="antenna delay"):
        fit([tour(0, extra=154.6)])


@pytest.mark.parametrize("fit", [calibrate, calibrate_walks])
def test_a_shared_id_is_named(fit):
    run = tour(0)
    log = run.ranges
    with pytest.raises(InputError, match="share the id A1"):
        fit([replace(run, ranges=replace(log, anchor=np.where(log.anchor == 4, 1, log.anchor)))])
