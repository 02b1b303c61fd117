"""Surveys through walls, with and without their map, and of heights that a walk may leave open."""

from dataclasses import replace

import numpy as np
import offices
import pytest
from position_support import poses, rms, site_of
from survey_support import misses, positions, walked, with_no_site

from twaa_uwb_localization.building.walls import walls_of
from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.files.run import write_run
from twaa_uwb_localization.files.site import read_site
from twaa_uwb_localization.site import FREE, OCCUPIED, Floor, Map, Origin, Zone
from twaa_uwb_localization.survey.surveyor import STEPS, survey

HALL = np.array([(0, 0, 2.5), (12, 0.5, 2.5), (11.5, 9, 2.5), (0.4, 8, 2.5), (5, -0.3, 2.5), (7, 9.2, 2.5)])
TIME = np.arange(0, 90, 0.25)
LOOPS = np.column_stack([6 + 5.2 * np.sin(0.19 * TIME), 4.5 + 3.8 * np.sin(0.27 * TIME + 1), 1 + 0 * TIME])


def sigmas(site):
    return np.array([anchor.sigma for anchor in site.anchors.values()])


@pytest.mark.parametrize("excess", [0.6, 1.5])
def test_a_wall_down_the_middle_does_not_stretch_the_layout(excess):
    anchors = HALL[:4]
    behind = (LOOPS[:, :1] < 6) != (anchors[:, 0] < 6)
    result = survey(walked(anchors, poses(TIME, LOOPS), spoil=lambda ranges, truth: ranges + excess * behind))
    assert misses(result.site, anchors).max() < 0.2
    assert "do not fit a clear path" in result.notices[0]


def test_racks_block_other_anchors_in_each_aisle():
    anchors, random = np.vstack([HALL, (0, 4, 2.5), (12, 5, 2.5)]) * [2, 2, 1], np.random.default_rng(1)
    aisle = (LOOPS[:, :2] // 3 @ [1, 4]).astype(int)
    excess = random.uniform(0.3, 2, (16, 8)) * (random.random((16, 8)) < 0.4)
    run = walked(
        anchors, poses(2 * TIME, LOOPS * [2, 2, 1]), spoil=lambda ranges, truth: ranges + excess[aisle]
    )
    result = survey(run)
    assert rms(misses(result.site, anchors)) < 0.2
    assert "short" not in " ".join(result.notices)


@pytest.mark.parametrize("swing", [0.0, 0.6])
def test_an_anchor_below_the_tag_is_found_or_has_a_sigma_that_covers_it(swing):
    anchors, path = HALL.copy(), LOOPS + np.outer(swing * np.sin(0.4 * TIME), [0, 0, 1])
    anchors[4] = (5, 2, 0.2)
    result = survey(with_no_site(walked(anchors, poses(TIME, path))))
    error, sigma = np.abs(positions(result.site) - anchors)[:, 2], sigmas(result.site)[:, 2]
    assert (error < 2 * sigma).all()
    assert (misses(result.site, anchors) < 2 * np.hypot(*sigmas(result.site)[:, :2].T)).all()
    assert (positions(result.site)[4, 2] < 1) == bool(swing)
    assert ("above the tag or below" in " ".join(result.frame)) != bool(swing)


def in_rooms(shift):
    """Four rooms round a crossing that the walk goes through, and rough positions that share a shift."""
    cells = np.full((120, 150), FREE, np.int8)
    cells[54:57] = cells[:, 69:72] = OCCUPIED
    columns, rows = ((LOOPS[:, :2] + 1) * 10).astype(int).T
    for row, column in zip(rows, columns, strict=True):
        cells[row - 3 : row + 4, column - 3 : column + 4] = FREE
    plan = Map(cells, 0.1, (-1.0, -1.0, 0.0))
    delay = walls_of(replace(site_of(HALL), map=plan)).between(LOOPS[:, None], HALL)[0]
    run = walked(HALL, poses(TIME, LOOPS), HALL + shift, lambda ranges, truth: ranges + delay)
    return replace(run, site=replace(run.site, map=plan))


def test_the_walls_place_the_layout_in_the_maps_frame_and_the_site_keeps_its_parts(tmp_path, capsys):
    run = in_rooms([0.5, -0.4, 0])
    parts = {"zones": {"dock": Zone(((0, 0), (2, 0), (2, 2)))}, "origin": Origin(48.0, 11.0)}
    write_run(tmp_path / "walk", replace(run, site=replace(run.site, **parts)))
    assert main(["survey", str(tmp_path / "walk"), "--out", str(tmp_path / "new" / "site.yaml")]) == 0
    site = read_site(tmp_path / "new" / "site.yaml")
    assert np.abs(positions(site) - HALL).max() < 0.2
    assert (site.map, site.zones, site.origin) == (run.site.map, *parts.values())
    assert "The frame is the map's" in capsys.readouterr().out


def test_the_map_of_another_building_is_named_and_moves_nothing():
    run, calls = in_rooms([0, 0, 0]), []
    run = replace(run, site=replace(run.site, map=offices.another_building(0)))
    result = survey(run, progress=lambda: calls.append(1))
    assert any("the map is not used" in notice for notice in result.notices)
    assert positions(result.site).mean(axis=0) == pytest.approx(HALL.mean(axis=0), abs=0.05)
    assert STEPS / 2 < len(calls) <= STEPS


def test_a_walk_on_two_floors():
    anchors = np.vstack([HALL[:4], HALL[:4] * [0.9, 0.9, 1] + [1, 0.5, 3.4]])
    time = np.arange(0, 180, 0.5)
    path = np.vstack([LOOPS[::2], LOOPS[::-2]]) + np.outer(np.clip((time - 87) / 6, 0, 1), [0, 0, 3.4])
    through = (path[:, 2:] > 3.4) != (anchors[:, 2] > 3.4)

    def slab(ranges, truth):
        return np.ma.masked_where(through & (ranges > 7), ranges + 0.4 * through)

    run = walked(anchors, poses(time, path), spoil=slab)
    floors = {"ground": Floor(0.0), "upper": Floor(3.4)}
    site = survey(replace(run, site=replace(run.site, floors=floors, height=(0.5, 1.5)))).site
    assert misses(site, anchors).max() < 0.15
    assert site.floors == floors
