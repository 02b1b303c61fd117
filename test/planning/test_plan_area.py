"""Only the inside of the building counts."""

from dataclasses import replace

import numpy as np
import pytest
from plan_support import drawing, window
from scipy.ndimage import binary_dilation

from twaa_uwb_localization.planning.area import Scope, area_of
from twaa_uwb_localization.planning.space import space_of
from twaa_uwb_localization.planning.traffic import traffic
from twaa_uwb_localization.site import FREE, OCCUPIED, UNKNOWN, Beacon, Site, Zone

ROOMS = drawing(12, 8, [(5.9, 0, 6.1, 8)], [(5.9, 3, 6.1, 4), (2, -0.2, 3.8, 0)])
ELL = drawing(12, 8, [(6, 4, 12.2, 8.2)], [(6.2, 4.2, 12.2, 8.2)])
YARD = drawing(16, 14, [(5, 4, 11, 14.2)], [(5.2, 4.2, 10.8, 14.2)])


def scanned(plan, *seen):
    free = np.zeros(plan.cells.shape, bool)
    for box in seen:
        free[window(*box)] = plan.cells[window(*box)] == FREE
    faces = binary_dilation(free) & (plan.cells == OCCUPIED)
    return replace(plan, cells=np.select([free, faces], [FREE, OCCUPIED], UNKNOWN).astype(np.int8))


@pytest.mark.parametrize(
    ("plan", "square_metres"),
    [
        pytest.param(ROOMS, 95, id="an open front door"),
        pytest.param(drawing(20, 14, gaps=[(5, -0.2, 10, 0)]), 280, id="a hall with a wide gate"),
        pytest.param(ELL, 72, id="an L"),
        pytest.param(YARD, 164, id="a yard between two wings"),
        pytest.param(drawing(12, 8, [(13, 0, 14, 0.3), (13, 1, 13.3, 3)]), 96, id="marks outside"),
        pytest.param(scanned(ROOMS, (0, 0, 12, 8)), 95, id="scanned"),
        pytest.param(
            scanned(ROOMS, (0, 0, 12, 8), (2, -1, 3.8, 0), (0, -3, 9, -1)), 95, id="seen through a door"
        ),
        pytest.param(scanned(drawing(12, 8, gaps=[(0, 8, 12, 8.2)]), (0, 0, 12, 8)), 96, id="a glass wall"),
        pytest.param(replace(ROOMS, cells=ROOMS.cells[::5, ::5] * 0, resolution=0.5), 252, id="no walls"),
    ],
)
def test_the_inside(plan, square_metres):
    space = space_of(plan)
    assert space.inside.sum() * space.cell**2 == pytest.approx(square_metres, rel=0.03)


def test_racks_with_no_outer_wall_count_whole_and_the_user_is_told():
    racks = drawing(20, 14, [(0, y, 20, y + 1) for y in (0, 13)], outer=False)
    area = area_of(Site({}, {}, map=racks), Scope())
    assert area.storeys[0].served.mean() > 0.9 and "no outer walls" in area.notices[0]


def test_a_turned_map_keeps_its_place():
    space = space_of(replace(scanned(ROOMS, (0, 0, 12, 8)), origin=(100.0, 50.0, np.pi / 2)))
    places = space.centres(*np.nonzero(space.inside))
    assert [*places.min(axis=0), *places.max(axis=0)] == pytest.approx([89, 53, 97, 65], abs=0.11)


def test_anchors_hang_beside_walls_and_not_in_doors_or_on_table_legs():
    space = space_of(drawing(12, 8, [(5.9, 0, 6.1, 8), (3, 3, 3.2, 3.2)], [(5.9, 3, 6.1, 4)]))
    x, y = space.centres(*np.nonzero(np.any(space.along_walls(), axis=0))).T
    assert np.min(np.abs([x, x - 5.9, x - 6.1, x - 12, y, y - 8]), axis=0) == pytest.approx(0.15)
    assert not np.any((abs(x - 6) < 1) & (y > 3) & (y < 4))


def test_a_slanting_outline_has_spots_all_round():
    corners = [(0, 0), (10, 6), (5, 13), (-4, 8)]
    space = area_of(Site({}, {}), Scope(corners)).storeys[0].space
    spots = space.centres(*np.nonzero(np.any(space.along_walls(), axis=0)))
    edge = np.linspace(corners, np.roll(corners, 1, axis=0), 20).reshape(-1, 2)
    assert np.linalg.norm(edge[:, None] - spots, axis=-1).min(axis=1).max() < 0.6


def test_zones_in_a_larger_hall_are_not_taken_for_its_walls():
    anchors = {f"A{x}{y}": Beacon((x, y, 2)) for x in (0, 10) for y in (0, 8)}
    site = Site(anchors, {}, zones={"desk": Zone(((4, 3), (6, 3), (6, 5), (4, 5)))})
    area = area_of(site, Scope(zones=["desk"]))
    assert area.storeys[0].served.sum() == 400
    assert area.walls.between(np.array([5, 4, 1.0]), np.array([0.5, 0.5, 2]))[0] == 0


def test_traffic_gathers_in_the_door():
    space = space_of(ROOMS)
    places, counts = traffic(space, space.inside)
    assert places[counts.argmax()] == pytest.approx([6, 3.5], abs=0.7)
