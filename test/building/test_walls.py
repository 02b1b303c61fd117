"""Walls on a path, and what the filter and the findings make of them."""

import re
from dataclasses import replace

import numpy as np
import offices
import pytest
from recordings import errors, rmse

from twaa_uwb_localization.building.walls import walls_of
from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.pipeline import locate_all
from twaa_uwb_localization.site import OCCUPIED, UNKNOWN, Floor, Map, Site


def plan(*columns, origin=(0.0, 0.0, 0.0)):
    """10 m square, with cells of 5 cm. Each of `columns` is a first cell, a count and a value."""
    cells = np.zeros((200, 200), np.int8)
    for first, count, value in columns:
        cells[:, first : first + count] = value
    return Map(cells, 0.05, origin)


def wall(site, start, end):
    return walls_of(site).between(np.array(start, float), np.array(end, float))


@pytest.mark.parametrize(
    ("columns", "thickness"),
    [
        ([(100, 6, OCCUPIED)], 0.3),
        ([(100, 1, OCCUPIED), (101, 4, UNKNOWN), (105, 1, OCCUPIED)], 0.3),
        ([(100, 1, OCCUPIED), (105, 1, OCCUPIED)], 0.3),
        ([(100, 1, OCCUPIED), (101, 14, UNKNOWN), (115, 1, OCCUPIED)], 0.8),
        ([(100, 1, OCCUPIED), (120, 1, OCCUPIED)], 0.1),
        ([(100, 60, UNKNOWN)], 0.0),
    ],
    ids=["drawn", "scanned", "outlined", "rack", "passage", "unexplored"],
)
def test_a_wall_is_as_thick_however_the_map_shows_it(columns, thickness):
    assert wall(Site({}, {}, map=plan(*columns)), (1, 5, 1), (9, 5, 2))[0] == pytest.approx(
        thickness, abs=0.03
    )


def test_a_slanting_path_meets_more_wall_but_a_grazing_one_not_much_more():
    site = Site({}, {}, map=plan((100, 4, OCCUPIED)))
    assert wall(site, (2, 2, 1), (8, 8, 1))[0] == pytest.approx(0.2 * 2**0.5, abs=0.04)
    assert 0.3 < wall(site, (4.4, 0.5, 1), (5.8, 9.5, 1))[0] < 0.55


def test_an_anchor_on_a_wall_sees_its_own_room_clearly():
    site, anchor = Site({}, {}, map=plan((100, 6, OCCUPIED))), (5.4, 5, 2)
    assert max(wall(site, anchor, tag)[0] for tag in ((9, 5, 1), (5.6, 9, 1), (6, 1, 1))) < 0.02
    assert wall(site, anchor, (1, 5, 1))[0] == pytest.approx(0.3, abs=0.06)


def test_the_origin_moves_and_turns_the_walls():
    site = Site({}, {}, map=plan((100, 4, OCCUPIED), origin=(20.0, 10.0, np.pi / 2)))
    assert wall(site, (15, 12, 1), (15, 18, 1))[0] == pytest.approx(0.2, abs=0.03)
    assert wall(site, (11, 12, 1), (19, 12, 1))[0] == 0


def test_each_floor_has_its_own_part_of_a_path():
    lower, upper = plan((40, 4, OCCUPIED), (140, 8, OCCUPIED)), plan((60, 8, OCCUPIED), (160, 2, OCCUPIED))
    site = Site({}, {}, floors={"lower": Floor(0, lower), "upper": Floor(3, upper)})
    assert wall(site, (9, 5, 5), (1, 5, 1)) == pytest.approx((0.3, 1), abs=0.04)


def error(run, **settings):
    smooth = settings.pop("smooth", False)
    fixes = locate_all(run, None, LocateSettings(**settings), smooth=smooth)["robot"]
    return rmse(errors(run, fixes.time, fixes.position)[:, :2])


@pytest.mark.parametrize("settings", [{}, {"smooth": True}, {"method": "ls"}], ids=str)
def test_a_map_makes_the_fixes_better_and_draws_no_remark(settings, caplog):
    run = offices.office(1)
    assert error(run, **settings) < 0.95 * error(offices.without_maps(run), **settings)
    assert "the map" not in caplog.text


@pytest.mark.parametrize(
    "change",
    [lambda m: offices.turned(m, 5), lambda m: offices.scaled(m, 1.1), lambda m: offices.another_building(7)],
    ids=["turned", "scaled", "another"],
)
def test_a_wrong_map_does_little_harm_and_is_named(change, caplog):
    run = offices.office(1)
    assert error(offices.with_maps(run, change)) < 1.1 * error(offices.without_maps(run))
    assert "the map: its walls are not where the ranges show them" in caplog.text


def test_ranges_that_the_walls_alone_delay_show_where_the_map_belongs(caplog):
    run = offices.office(1)
    log, site = run.ranges, run.site
    tags = -errors(run, log.time, np.zeros((len(log.time), 3)))
    anchors = np.array([site.anchors[name].position for name in log.anchors])[log.anchor]
    ranges = np.linalg.norm(tags - anchors, axis=1) + 1.5 * walls_of(site).between(tags, anchors)[0]
    run = replace(
        run, ranges=replace(log, range=ranges + np.random.default_rng(0).normal(0, 0.03, len(tags)))
    )
    assert error(run) < 0.06
    x, y, yaw = site.map.origin
    error(offices.with_maps(run, lambda m: replace(m, origin=(x, y + 1.2, yaw))))
    move = re.search(r"would fit if moved by \((.+), (.+)\) m$", caplog.text, re.MULTILINE).groups()
    assert [*map(float, move)] == pytest.approx([0, -1.2], abs=0.45)  # few walls lie across x
