"""Simulated buildings with their maps, and walks through them."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.ndimage import binary_dilation

from twaa_uwb_localization.records import Run
from twaa_uwb_localization.sim.scenario import Simulation
from twaa_uwb_localization.sim.settings import SimulationSettings
from twaa_uwb_localization.site import FREE, OCCUPIED, UNKNOWN, Beacon, Body, Floor, Map, Mount, Site, Zone

RESOLUTION, BORDER = 0.05, 1.0  # m
LENGTH, WIDTH, CORRIDOR, DOOR = 36.0, 20.0, (8.8, 11.2), 1.0  # m
LEVELS = {"ground": 0.0, "upper": 3.4}
MAP_ERROR = 0.08  # m
PERSON = {"robot": Body({"T0": Mount()}, height=(0.5, 2.0))}


class Drawing:
    def __init__(self, length: float, width: float) -> None:
        self.cells = np.full(
            [round((side + 2 * BORDER) / RESOLUTION) for side in (width, length)], FREE, np.int8
        )
        for y in (0, width):
            self.line(0, y, length, y, 0.3)
        for x in (0, length):
            self.line(x, 0, x, width, 0.3)

    def line(
        self, x0: float, y0: float, x1: float, y1: float, thickness: float, value: int = OCCUPIED
    ) -> None:
        """Along x or y."""
        low = np.rint((np.array([y0, x0]) + BORDER - thickness / 2) / RESOLUTION).astype(int)
        size = np.rint((np.array([y1 - y0, x1 - x0]) + thickness) / RESOLUTION).astype(int)
        self.cells[tuple(map(slice, low, low + size))] = value

    @property
    def map(self) -> Map:
        return Map(self.cells, RESOLUTION, (-BORDER, -BORDER, 0.0))


def box(x0: float, y0: float, x1: float, y1: float) -> tuple:
    return (x0, y0), (x1, y0), (x1, y1), (x0, y1)


def office_floor(random: np.random.Generator, level: float = 0.0) -> tuple[Map, list, list]:
    """Six rooms on each side of a corridor. Returns the map, the rooms and the anchors."""
    drawing, rooms = Drawing(LENGTH, WIDTH), []
    for front, (south, north) in zip(CORRIDOR, ((0, CORRIDOR[0]), (CORRIDOR[1], WIDTH)), strict=True):
        edges = np.linspace(0, LENGTH, 7) + np.pad(random.uniform(-1, 1, 5), 1)
        for west, east in pairwise(edges):
            drawing.line(west, front, east, front, random.choice([0.15, 0.2, 0.3]))
            drawing.line(east, south, east, north, random.choice([0.15, 0.2, 0.3]))
            door = random.uniform(west + 1, east - 1)
            drawing.line(door, front, door, front, DOOR, FREE)
            rooms.append(box(west, south, east, north))
    grid = np.array([(x, y) for x in (0.1, 0.37, 0.63, 0.9) for y in (0.12, 0.5, 0.88)]) * (LENGTH, WIDTH)
    walls, anchors = binary_dilation(drawing.cells > 0, iterations=4), []
    for place in grid:
        spots = place + random.uniform(-1, 1, (50, 2)) * (1.5, 0.9)
        columns, rows = ((spots + BORDER) / RESOLUTION).astype(int).T
        anchors.append((*spots[~walls[rows, columns]][0].tolist(), level + random.uniform(2.2, 2.8)))
    return drawing.map, rooms, anchors


def office_site(seed: int, storeys: int = 1, way_up: str = "stairs") -> Site:
    """The building as it is. Each room and corridor is a zone, as are the `stairs` or the `lift`."""
    random, floors, zones, anchors = np.random.default_rng(seed), {}, {}, []
    west = {"stairs": 6.5, "lift": 2.4}[way_up] if storeys > 1 else 0.0  # they take that end of the corridor
    if west:
        zones[way_up] = Zone(box(west, CORRIDOR[0], 0.0, CORRIDOR[1]))
    for name, level in list(LEVELS.items())[:storeys]:
        plan, rooms, own = office_floor(random, level)
        floors[name], anchors = Floor(level, plan), anchors + own
        for number, room in enumerate([box(west, CORRIDOR[0], LENGTH, CORRIDOR[1]), *rooms]):
            zones[f"{name}_{number or 'corridor'}"] = Zone(room, name if storeys > 1 else None)
    site = Site({f"A{i}": Beacon(place) for i, place in enumerate(anchors)}, PERSON, zones=zones)
    return replace(site, floors=floors) if storeys > 1 else replace(site, map=floors["ground"].map)


def walk(site: Site, seed: int, seconds: float, **settings) -> Run:
    """Rounds at 10 Hz, by radios whose antenna delays were calibrated to 3 cm each."""
    usual = {"range_rate": 10.0, "pose_rate": 20.0, "device_offset": 0.0, "device_spread": 0.03}
    chosen = SimulationSettings(**usual | {"seed": seed, "hardware_seed": seed} | settings)
    made = Simulation(site, chosen).advance(seconds)
    return Run(site, made.ranges, made.truth, tdoa=made.tdoa)


@cache
def office(
    seed: int,
    heard: int = 8,
    worn: bool = False,
    seconds: float = 120,
    storeys: int = 1,
    way_up: str = "stairs",
    **settings,
) -> Run:
    """A walk with the strongest anchors `heard`. The run's maps are 8 cm out of place."""
    site = office_site(seed, storeys, way_up)
    run = walk(site, seed, seconds, strongest=heard, body_blocking=worn, **settings)
    return with_maps(run, lambda plan: shifted(plan, MAP_ERROR, seed))


def with_maps(run: Run, change) -> Run:
    """The same measurements, with each map changed."""
    site = run.site
    floors = {name: replace(floor, map=change(floor.map)) for name, floor in site.floors.items()}
    return replace(run, site=replace(site, map=site.map and change(site.map), floors=floors))


def without_maps(run: Run) -> Run:
    return with_maps(run, lambda plan: None)


def shifted(plan: Map, metres: float, seed: int) -> Map:
    angle, (x, y, yaw) = np.random.default_rng(seed).uniform(0, 2 * np.pi), plan.origin
    return replace(plan, origin=(x + metres * np.cos(angle), y + metres * np.sin(angle), yaw))


def turned(plan: Map, degrees: float) -> Map:
    """About its corner."""
    return replace(plan, origin=(*plan.origin[:2], plan.origin[2] + np.radians(degrees)))


def scaled(plan: Map, factor: float) -> Map:
    return replace(plan, resolution=factor * plan.resolution)


def scanned(plan: Map) -> Map:
    """As a laser scanner inside the building sees it: the faces of the walls, and nothing behind them."""
    inside = plan.cells == FREE
    edge = round(BORDER / RESOLUTION)
    inside[:edge] = inside[-edge:] = inside[:, :edge] = inside[:, -edge:] = False
    cells = np.where(inside, FREE, np.where(binary_dilation(inside), OCCUPIED, UNKNOWN))
    return replace(plan, cells=cells.astype(np.int8))


def another_building(seed: int) -> Map:
    """Rooms of 4.5 by 5 m in rows, with no corridor."""
    drawing, random = Drawing(LENGTH, WIDTH), np.random.default_rng(seed)
    for x in np.arange(4.5, LENGTH - 1, 4.5) + random.uniform(-1, 1, 7):
        drawing.line(x, 0, x, WIDTH, 0.2)
    for y in np.arange(5.0, WIDTH - 1, 5.0) + random.uniform(-1, 1, 3):
        drawing.line(0, y, LENGTH, y, 0.2)
    return drawing.map


def large_site() -> Site:
    """200 by 100 m, in rooms of 10 by 10 m with a door in each wall, and 100 anchors."""
    drawing, random = Drawing(200, 100), np.random.default_rng(0)
    for x in range(0, 200, 10):
        for y in range(0, 100, 10):
            for dx, dy in ((10, 0), (0, 10)):
                drawing.line(x, y, x + dx, y + dy, 0.2)
                if y if dx else x:
                    drawing.line(*(x + dx / 2, y + dy / 2) * 2, DOOR, FREE)
    rooms = [(x + 10 * (y // 10 % 2), y) for x in range(5, 200, 20) for y in range(5, 100, 10)]
    places = np.insert(rooms + random.uniform(-3, 3, (100, 2)), 2, 2.7, axis=1).tolist()
    return Site({f"A{i}": Beacon(tuple(place)) for i, place in enumerate(places)}, PERSON, map=drawing.map)
