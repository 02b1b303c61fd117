"""Walls, furniture, slabs and routes in the simulator."""

from dataclasses import replace

import numpy as np
import offices
import pytest
from scipy.optimize import minimize_scalar

from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.run import read_run
from twaa_uwb_localization.files.site import read_site
from twaa_uwb_localization.share import share_folder
from twaa_uwb_localization.sim.building import Building
from twaa_uwb_localization.sim.materials import BRICK, CONCRETE, METAL, PLASTERBOARD, transmission
from twaa_uwb_localization.sim.scenario import Simulation
from twaa_uwb_localization.sim.settings import SimulationSettings
from twaa_uwb_localization.site import FREE, Beacon, Floor, Site

EXAMPLE = share_folder() / "config" / "building_site.yaml"
LEFT, RIGHT = (1.0, 3.0, 1.25), (11.0, 3.0, 1.25)


def two_rooms():
    """A wall of 20 cm at x = 6, with a door at y = 5."""
    drawing = offices.Drawing(12, 6)
    drawing.line(6, 0, 6, 6, 0.2)
    drawing.line(6, 5, 6, 5, 0.8, FREE)
    return Site({"left": Beacon(LEFT), "right": Beacon(RIGHT)}, offices.PERSON, map=drawing.map)


def path(site, seconds, **settings):
    simulation = Simulation(site, SimulationSettings(range_rate=0, pose_rate=20, **settings))
    return simulation, next(iter(simulation.advance(seconds).truth.values()))


def test_the_manuals_delays_and_losses():
    delay, loss = transmission(np.array([PLASTERBOARD, BRICK, CONCRETE]), np.full(3, 0.2), np.ones(3))
    assert (100 * delay).round().tolist() == [5, 20, 26] and loss.round().tolist() == [4, 6, 30]


def test_a_slanting_ray_takes_the_quickest_way_through_a_wall():
    far, thickness, index = 1e4, 0.3, np.sqrt(BRICK.permittivity)  # from (0, 0) to (far, far)

    def length(inside):
        return np.hypot(far - thickness, far - inside) + index * np.hypot(thickness, inside)

    delay, _ = transmission(np.array([BRICK]), np.array([thickness]), np.sqrt([0.5]))
    assert delay == pytest.approx(minimize_scalar(length).fun - np.hypot(far, far), abs=1e-4)


@pytest.mark.parametrize("form", [lambda plan: plan, offices.scanned], ids=["drawn", "scanned"])
def test_only_a_link_through_a_wall_is_delayed_and_by_its_material(form):
    site, delays = two_rooms(), set()
    for seed in range(12):
        building = Building(
            replace(site, map=form(site.map)), SimulationSettings(hardware_seed=seed, furniture=0)
        )
        beside = np.array(building.obstruction(np.array([(3, 3, 1.25)])))[:, 0]
        assert not beside[:, 0].any() and (beside[:, 1] > 0).all()
        delays.add(round(beside[0, 1], 3))
    # The face at the door counts in the estimate of the thickness, which is then 3% thin.
    assert sorted(delays) == pytest.approx([0.046, 0.195, 0.258], rel=0.05)


def test_a_turned_map_lies_where_its_origin_says():
    plan = replace(two_rooms().map, origin=(7.0, -1.0, np.pi / 2))  # the wall is now at y = 6
    site = Site({"A": Beacon((3.0, 1.0, 1.0)), "B": Beacon((3.0, 11.0, 1.0))}, offices.PERSON, map=plan)
    walls = Building(site, SimulationSettings(furniture=0)).obstruction(np.array([(3, 5.8, 1), (3, 6.2, 1)]))
    assert (walls.delay > 0).tolist() == [[False, True], [True, False]]


def test_metal_furniture_blocks_only_what_passes_below_its_top():
    site = offices.office_site(0)
    building = Building(site, SimulationSettings())
    storey = building.storeys[0]
    cabinet = np.flatnonzero(storey.materials[:, 1] == METAL.conductivity)[0]
    x, y = building.grid.centres(*np.nonzero(storey.things == cabinet)).mean(axis=0)
    starts = np.array([(x - 1.2, y, 1.0), (x - 1.2, y, 2.2)])
    _, direct, reflected = building._trace(starts, np.tile([2.4, 0, 0], (2, 1)))
    assert direct[0] > 100 and 0 < reflected[0] < 5 and direct[1] == 0


def test_a_slab_delays_and_weakens_with_no_map():
    anchors = {"below": Beacon((0.0, 0.0, 2.5)), "above": Beacon((0.0, 0.0, 5.5))}
    site = Site(anchors, offices.PERSON, floors={"a": Floor(0.0), "b": Floor(3.0)})
    walls = Building(site, SimulationSettings(slab_loss=20)).obstruction(np.array([(0, 0, 1.0), (6, 0, 1.0)]))
    assert walls.delay[0] == pytest.approx([0, 0.258], abs=1e-3) and walls.direct_loss[0].tolist() == [0, 20]
    assert walls.delay[1, 1] > 0.28 and walls.direct_loss[1, 1] > 22


@pytest.mark.parametrize("tdoa", [False, True])
def test_an_office_has_long_tails_and_lost_links(tdoa):
    site = offices.office_site(1)
    spreads, counts = [], []
    for each in (site, replace(site, map=None)):
        run = offices.walk(each, 1, 30, tdoa=tdoa, body_blocking=False, pose_rate=10)
        log, anchors = run.tdoa or run.ranges, np.array([one.position for one in site.anchors.values()])
        place = run.truth["robot"].position[np.rint(10 * log.time).astype(int)]
        true = np.linalg.norm(place - anchors[log.anchor], axis=1)
        if tdoa:
            true -= np.linalg.norm(place - anchors[log.reference], axis=1)
        spreads.append(np.quantile((log.difference if tdoa else log.range) - true, [0.02, 0.98]))
        counts.append(len(true))
    assert spreads[0][1] > 1.0 > 0.4 > spreads[1][1] and spreads[0][0] > -0.4
    assert counts[0] < 0.8 * counts[1]


def test_the_strongest_are_kept_as_they_were():
    site = offices.office_site(2)
    whole, kept = (offices.walk(site, 0, 3, strongest=count).ranges for count in (0, 3))
    for time in np.unique(whole.time):
        now = whole.time == time
        strongest = np.argsort(-whole.rx_power[now])[:3]
        assert sorted(kept.range[kept.time == time]) == sorted(whole.range[now][strongest])


@pytest.mark.parametrize("wheeled", ["", "robot"])
def test_bodies_go_through_the_door_and_touch_nothing(wheeled):
    site = two_rooms()
    simulation, truth = path(replace(site, map=offices.scanned(site.map)), 90, wheeled=wheeled, furniture=1)
    building, (x, y, _) = simulation.building, truth.position.T
    assert np.isfinite(building.storeys[0].height).any()
    for offset in ((0.1, 0), (-0.1, 0), (0, 0.1), (0, -0.1)):
        assert building.storeys[0].open[building.grid.cells_at(truth.position[:, :2] + offset)].all()
    crossings = np.flatnonzero(np.diff(x > 6))
    assert len(crossings) >= 2 and np.abs(y[crossings] - 5).max() < 0.3
    assert np.linalg.norm(np.diff(truth.position, axis=0), axis=1).max() < 1.3 / 20
    assert np.linalg.norm(np.diff(truth.position, 2, axis=0), axis=1).max() < 8 / 20**2


@pytest.mark.parametrize(
    ("zone", "wheeled", "start", "west", "east"),
    [("stairs", "", "ground", 0, 7), ("lift", "", "upper", 14, 16), (None, "wearer", "ground", 14, 16)],
)
def test_bodies_change_floors_where_the_zones_say(zone, wheeled, start, west, east):
    site = read_site(EXAMPLE)
    site = replace(site, zones={zone: site.zones[zone]}) if zone else site
    x, y, z = path(site, 60, wheeled=wheeled, start_floor=start)[1].position.T
    assert z[0] == pytest.approx(site.floors[start].level + 1)
    assert (z.min(), z.max()) == pytest.approx((1, 4.2), abs=0.03)
    between = (z > 1.1) & (z < 4.1)
    assert west < x[between].min() and x[between].max() < east and y[between].max() < 2
    assert zone != "stairs" or np.corrcoef(x[between], z[between])[0, 1] < -0.99


def test_floors_with_no_maps_and_no_zones_get_a_lift():
    site = replace(read_site(EXAMPLE), zones={}, floors={"a": Floor(0.0), "b": Floor(3.2)})
    assert np.ptp(path(site, 50)[1].position[:, 2]) == pytest.approx(3.2, abs=0.05)


def test_a_building_does_not_depend_on_the_steps_or_on_an_imu():
    site = read_site(EXAMPLE)
    with_imu = replace(site, bodies={"wearer": replace(site.bodies["wearer"], imu_topic="imu")})
    whole, stepped = Simulation(site).advance(12), Simulation(with_imu)
    parts = [stepped.advance(until) for until in np.linspace(0.3, 12, 17)]
    assert np.array_equal(whole.ranges.range, np.concatenate([part.ranges.range for part in parts]))
    assert max(np.abs(part.imu["wearer"].angular_rate).max() for part in parts) < 7


def test_what_cannot_be_simulated_is_named():
    site, storeys = two_rooms(), read_site(EXAMPLE)
    for each, settings, words in (
        (
            replace(site, map=offices.shifted(site.map, 100, 0)),
            {},
            "the map has no free space among the anchors",
        ),
        (storeys, {"start_floor": "attic"}, "no floor 'attic', only ground"),
        (site, {"start_floor": "ground"}, "the site lists no floors"),
        (site, {"slab_loss": 3}, "the site has one floor"),
        (replace(site, map=None), {"furniture": 1}, "the site has no map"),
    ):
        with pytest.raises(InputError, match=words):
            Simulation(each, SimulationSettings(**settings))


def test_a_simulated_run_carries_its_maps(tmp_path):
    assert main(["simulate", f"--site={EXAMPLE}", "--duration=2", "--strongest=4", f"--out={tmp_path}"]) == 0
    run = read_run(tmp_path)
    assert run.site.floors == read_site(EXAMPLE).floors and len(run.ranges.time) == 4 * 40
    assert run.site.floors["upper"].map.path.parent == tmp_path
