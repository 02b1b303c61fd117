"""Planned anchors against anchors spread round the outer walls, tracked in simulation; and `plan`'s speed."""

import logging
import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from tempfile import TemporaryDirectory

import numpy as np
import shapely
from building import score
from offices import DOOR, LENGTH, MAP_ERROR, PERSON, WIDTH, Drawing, box, office_site, shifted, walk
from recordings import geometric_mean
from scipy.ndimage import binary_dilation

from twaa_uwb_localization.evaluation.table import Table, percent
from twaa_uwb_localization.files.site import write_site
from twaa_uwb_localization.planning.planner import plan
from twaa_uwb_localization.planning.settings import PlanSettings
from twaa_uwb_localization.records import Run
from twaa_uwb_localization.site import FREE, Beacon, Site

SEEDS = range(100, 108)  # none that a constant was chosen on
HEIGHT, SECONDS = 2.5, 240.0
COUNT = 8
CASES = {  # the settings, and whether the tag is worn
    "on walls": (PlanSettings(), False),
    "the strongest 4 ranged": (PlanSettings(nearest=4), False),
    "a worn tag": (PlanSettings(), True),
    "with --ceiling": (PlanSettings(ceiling=True), False),
}


def round_the_walls(count: int) -> dict[str, dict[str, Beacon]]:
    """Two ways to spread them evenly, 0.3 m inside the middle of the outer wall."""
    corners = np.array(box(0.3, 0.3, LENGTH - 0.3, WIDTH - 0.3))
    ring = shapely.LinearRing(corners)
    evenly = shapely.get_coordinates(ring.interpolate((np.arange(count) + 0.5) / count, normalized=True))
    sides = np.linspace(corners, np.roll(corners, -1, axis=0), count // 4, endpoint=False).reshape(-1, 2)
    return {
        kind: {f"{kind}{i}": Beacon((x, y, HEIGHT)) for i, (x, y) in enumerate(places.tolist())}
        for kind, places in (("even", evenly), ("corners", sides))
    }


def clear_of_walls(anchors: dict[str, Beacon], site: Site) -> dict[str, Beacon]:
    """Nobody hangs an anchor inside a partition, so each goes to the nearest cell that is 0.1 m clear."""
    drawn = site.map
    clear = np.argwhere(~binary_dilation(drawn.cells != FREE, np.ones((5, 5))))[:, ::-1]
    spots = (clear + 0.5) * drawn.resolution + drawn.origin[:2]
    return {
        name: Beacon((*spots[np.linalg.norm(spots - one.position[:2], axis=1).argmin()].tolist(), HEIGHT))
        for name, one in anchors.items()
    }


def heard_by(run: Run, site: Site, nearest: int) -> Run:
    """The same walk, with only that site's anchors, and of each round only the strongest."""
    ranges = run.ranges
    rows = np.flatnonzero(np.isin(ranges.anchors, list(site.anchors))[ranges.anchor])
    if nearest:
        rounds = ranges.time[rows]
        order = np.lexsort((-ranges.rx_power[rows], rounds))
        rank = np.arange(len(rows)) - np.searchsorted(rounds[order], rounds[order])
        rows = np.sort(rows[order][rank < nearest])
    columns = {name: value[rows] for name, value in vars(ranges).items() if isinstance(value, np.ndarray)}
    return replace(run, site=site, ranges=replace(ranges, **columns))


def trial(seed: int, settings: PlanSettings, worn: bool) -> list[tuple[float, float, float]]:
    """Tracked and predicted RMS, and the share with no fix: of the plan, and then of each even layout."""
    true = office_site(seed)
    empty = replace(true, anchors={})
    layouts = [plan(empty, COUNT, HEIGHT, settings).site.anchors]
    layouts += [clear_of_walls(anchors, true) for anchors in round_the_walls(COUNT).values()]
    # The simulated route and furniture depend on the anchors, so one walk carries all the layouts.
    run = walk(
        replace(true, anchors={k: v for one in layouts for k, v in one.items()}),
        seed,
        SECONDS,
        body_blocking=worn,
    )
    found = []
    for anchors in layouts:
        site = replace(true, anchors=anchors)
        predicted = plan(site, 0, HEIGHT, settings).result
        site = replace(site, map=shifted(true.map, MAP_ERROR, seed))
        found.append((score(heard_by(run, site, settings.nearest))[0], predicted.rms, predicted.no_fix))
    return found


def ratio(values: np.ndarray) -> str:
    return f"{geometric_mean(values):.2f}x ({values.min():.1f}-{values.max():.1f})"


def layouts() -> tuple[Table, Table]:
    gains, predictions = [], []
    for name, case in CASES.items():
        tracked, predicted, no_fix = np.array([trial(seed, *case) for seed in SEEDS]).T
        errors = [f"{100 * geometric_mean(each):.0f}" for each in tracked]
        gains.append([name, *errors, *map(ratio, tracked[1:] / tracked[0])])
        predictions.append([name, *map(ratio, predicted / tracked), *map(percent, no_fix.mean(axis=1))])
    kinds = ["Planned", "Even", "Corners"]
    return (
        Table(["Case", *(f"{kind}, cm" for kind in kinds), "Gain on even", "Gain on corners"], gains),
        Table(["Case", *kinds, *(f"No fix: {kind.lower()}" for kind in kinds)], predictions),
    )


def floor_plan(rooms: bool) -> Site:
    """100 by 60 m: an open hall, or rooms of 10 by 10 m with a door in each wall."""
    drawing = Drawing(100, 60)
    for x, y, (dx, dy) in product(range(0, 100, 10), range(0, 60, 10), ((10, 0), (0, 10)) * rooms):
        if y if dx else x:
            drawing.line(x, y, x + dx, y + dy, 0.15)
            drawing.line(*(x + dx / 2, y + dy / 2) * 2, DOOR, FREE)
    return Site({}, PERSON, map=drawing.map)


def speed() -> Table:
    rows = []
    for rooms, flags in ((False, ""), (True, ""), (True, "--ceiling --nearest 4"), (True, "--count 200")):
        with TemporaryDirectory() as folder:
            write_site(Path(folder, "site.yaml"), floor_plan(rooms))
            words = f"plan --site site.yaml --height 3 --out planned.yaml {flags}".split()
            words += ["--count", "20"] * ("--count" not in words)
            before = sum(getrusage(RUSAGE_CHILDREN)[:2])
            command = [sys.executable, "-m", "twaa_uwb_localization", *words]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            seconds = sum(getrusage(RUSAGE_CHILDREN)[:2]) - before
        rows.append(["60 rooms" if rooms else "an open hall", flags, f"{seconds:.1f}"])
    return Table(["Site", "Flags", "CPU time, s"], rows, 2)


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # of the other layouts' anchors, and of rejected ranges
    print(*layouts(), sep="\n\n", end="\n\n", flush=True)
    print(speed())
