"""Walls, floors and zones in simulated buildings and in Intel's office, beside a tuned textbook filter."""

import logging
import re
import subprocess
import sys
import time
from dataclasses import replace
from itertools import product
from logging.handlers import BufferingHandler
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely
import textbook
from fusion import Trial, folder_from_flags
from offices import (
    LEVELS,
    another_building,
    large_site,
    office,
    scaled,
    scanned,
    shifted,
    turned,
    walk,
    with_maps,
    without_maps,
)
from recordings import coverage, errors, geometric_mean, load, rmse, sigmas, stretch

from twaa_uwb_localization.evaluation.table import Table, percent
from twaa_uwb_localization.files.maps import read_map
from twaa_uwb_localization.files.run import write_run
from twaa_uwb_localization.records import Fixes, FixStatus, Run
from twaa_uwb_localization.transforms import poses_at

SEEDS = range(100, 104)  # none that a constant was chosen on
OFFICES = ((8, False), (4, False), (8, True), (4, True))  # the anchors heard, and whether the tag is worn
MAPS = {
    "drawn": lambda plan, seed: plan,
    "scanned": lambda plan, seed: scanned(plan),
    "1 m out of place": lambda plan, seed: shifted(plan, 1.0, seed),
    "turned by 5 degrees": lambda plan, seed: turned(plan, 5.0),
    "10% too large": lambda plan, seed: scaled(plan, 1.1),
    "twice too large": lambda plan, seed: scaled(plan, 2.0),
    "of another building": lambda plan, seed: another_building(seed),
}
ON_A_FLOOR = 0.05  # m from the height at which the body walks
# The child reads its own peak, since the one that it is given on exit can be its parent's.
LOCATE = """
import re, sys, time
from twaa_uwb_localization.cli.main import main
assert not main(sys.argv[1:])
print(time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def locate(run: Run, **options) -> Fixes:
    return Trial("radio", "office", run, 2).locate(**options)


def figures(run: Run, fixes: Fixes) -> tuple[float, float]:
    """The horizontal RMSE, and the share inside the 95% interval on the worse axis."""
    error = errors(run, fixes.time, fixes.position)[:, :2]
    return rmse(error), coverage(error, sigmas(fixes)[:, :2]).min()


def score(run: Run, **options) -> tuple[float, float]:
    return figures(run, locate(run, **options))


def tuned(run: Run) -> float:
    stamps = locate(without_maps(run)).time
    return np.nanmin([rmse(errors(run, stamps, track)[:, :2]) for track in textbook.tracks(run, stamps)])


def with_and_without(runs: list[Run], peer: float, **options) -> list[str]:
    cells = [f"{100 * peer:.1f}"]
    for given in (runs, map(without_maps, runs)):
        ours, inside = np.transpose([score(run, **options) for run in given])
        cells += [f"{100 * geometric_mean(ours):.1f}", f"{peer / geometric_mean(ours):.2f}x"]
        cells += [percent(inside.mean())]
    return cells


def walls(folder: Path) -> Table:
    rows, peers = [], {}
    for heard, worn in OFFICES:
        runs = [office(seed, heard, worn) for seed in SEEDS]
        peers[heard, worn] = geometric_mean([tuned(run) for run in runs])
        rows.append([f"{heard} anchors{', worn' * worn}", *with_and_without(runs, peers[heard, worn])])
    runs = [office(seed, 8, False) for seed in SEEDS]
    rows.append(["8 anchors, --smooth", *with_and_without(runs, peers[8, False], smooth=True)])
    rows.append(["8 anchors, ls", *with_and_without(runs, peers[8, False], method="ls")])
    runs = [office(seed, tdoa=True) for seed in SEEDS]
    rows.append(["8 anchors, TDoA", *with_and_without(runs, geometric_mean([tuned(run) for run in runs]))])
    for path in sorted((folder / "uwb").glob("intel-*")):
        run = load(folder, path.name)
        run = replace(run, site=replace(run.site, map=read_map(path / "map.yaml")))
        rows.append([f"{path.name} (real)", *with_and_without([run], tuned(run))])
    return Table(["RMSE, cm", "peer", "with the map", "lead", "inside", "with none", "lead", "inside"], rows)


def wrong_maps() -> Table:
    heard, log = BufferingHandler(10_000), logging.getLogger("twaa_uwb_localization")
    log.addHandler(heard)
    runs = [(seed, office(seed, count, False)) for seed in SEEDS for count in (8, 4)]
    bare, rows = [score(without_maps(run))[0] for _, run in runs], []
    for name, change in MAPS.items():
        results = []
        for seed, run in runs:
            heard.flush()
            fixes = locate(with_maps(run, lambda plan, change=change, seed=seed: change(plan, seed)))
            named = any(re.search(r"\bmap\b", record.getMessage()) for record in heard.buffer)
            results.append([*figures(run, fixes), np.mean(fixes.status == FixStatus.INCONSISTENT), named])
        error, inside, inconsistent, named = np.transpose(results)
        ratios = [f"{ratio:.2f}" for ratio in (geometric_mean(error / bare), max(error / bare))]
        shares = [percent(inside.mean()), percent(inconsistent.mean())]
        rows.append([name, *ratios, *shares, f"{named.sum():.0f} of {len(runs)}"])
    log.removeHandler(heard)
    return Table(["the map", "RMSE over that with none", "at worst", "inside", "inconsistent", "named"], rows)


def true_floors(run: Run, stamps: np.ndarray) -> np.ndarray:
    """Empty between floors."""
    body, names = run.site.bodies["robot"], np.full(len(stamps), "", object)
    ground = poses_at(run.truth["robot"], stamps).position[:, 2] - np.mean(body.height)
    for name, floor in run.site.floors.items():
        names[np.abs(ground - floor.level) < ON_A_FLOOR] = name
    return names


def floors() -> Table:
    cases = {
        f"{way}, from {start}": {"way_up": way, "start_floor": start}
        for way, start in product(("stairs", "lift"), LEVELS)
    }
    cases |= {"stairs, 4 anchors, worn": {"heard": 4, "worn": True}, "stairs, slab of 6 dB": {"slab_loss": 6}}
    rows = []
    for place, (name, settings) in enumerate(cases.items()):
        runs = [office(SEEDS[(place + k) % len(SEEDS)], storeys=2, **settings) for k in range(3)]
        rows.append([name])
        for given in (runs, map(without_maps, runs)):
            right, error = [], []
            for run in given:
                fixes = locate(run)
                truth = true_floors(run, fixes.time)
                right.append((truth == fixes.floor)[truth != ""])
                error.append(figures(run, fixes)[0])
            rows[-1] += [f"{100 * np.concatenate(right).mean():.2f}%", f"{100 * geometric_mean(error):.1f}"]
    return Table(["the floor", "right, with maps", "RMSE, cm", "right, with none", "RMSE, cm"], rows)


def true_zones(run: Run, stamps: np.ndarray) -> np.ndarray:
    x, y, _ = poses_at(run.truth["robot"], stamps).position.T
    floor, names = true_floors(run, stamps), np.full(len(stamps), "", object)
    for name, zone in run.site.zones.items():
        on_its_floor = floor == zone.floor if zone.floor else True
        names[shapely.intersects_xy(shapely.Polygon(zone.polygon), x, y) & on_its_floor] = name
    return names


def zones() -> Table:
    cases = {
        f"{heard} anchors{', worn' * worn}": [office(seed, heard, worn) for seed in SEEDS]
        for heard, worn in OFFICES
    }
    cases["two storeys"] = [office(seed, storeys=2, way_up="stairs", start_floor="ground") for seed in SEEDS]
    rows = []
    for name, runs in cases.items():
        rows.append([name])
        for given in (runs, map(without_maps, runs)):
            counts = np.zeros(4)
            for run in given:
                fixes = locate(run)
                truth = true_zones(run, fixes.time)
                changes = [np.sum(names[1:] != names[:-1]) for names in (fixes.zone, truth)]
                counts += [np.sum(truth == fixes.zone), len(truth), *changes]
            rows[-1] += [percent(counts[0] / counts[1]), f"{counts[2]:.0f} for {counts[3]:.0f}"]
    return Table(["the zone", "right, with maps", "changes", "right, with none", "changes"], rows)


def start_up(run: Run) -> tuple[float, float]:
    """The CPU seconds and the megabytes that `locate` takes for the first second of a run."""
    with TemporaryDirectory() as folder:
        write_run(Path(folder), stretch(run, 0, 1))
        command = [sys.executable, "-c", LOCATE, "locate", folder, "--out", f"{folder}/positions.csv"]
        seconds, kilobytes = subprocess.run(command, capture_output=True, check=True).stdout.split()[-2:]
    return float(seconds), int(kilobytes) * 1024 / 1e6


def cost_of_a_fix(run: Run) -> float:
    """CPU seconds, less those of starting. The least of several tries."""
    tries = []
    for part in 5 * (run, stretch(run, 0, 1)):
        start = time.process_time()
        count = len(locate(part).time)
        tries.append((time.process_time() - start, count))
    seconds, count = np.subtract(min(tries[::2]), min(tries[1::2]))
    return seconds / count


def size() -> Table:
    run = walk(large_site(), SEEDS[0], 120, strongest=8, body_blocking=False)
    rows = []
    for name, given in (("with the map", run), ("with none", without_maps(run))):
        cost, (seconds, megabytes) = cost_of_a_fix(given), start_up(given)
        rows.append([name, f"{seconds:.1f}", f"{megabytes:.0f}", f"{1e6 * cost:.0f}"])
        rows[-1].append(f"{100 * score(given)[0]:.1f}")
    return Table(["200 x 100 m", "ready, s", "memory, MB", "a fix, µs", "RMSE, cm"], rows)


if __name__ == "__main__":
    recordings = folder_from_flags(__doc__)
    logging.disable(logging.NOTSET)  # the warnings are counted, and not shown
    logging.getLogger().addHandler(logging.NullHandler())
    for table in (lambda: walls(recordings), wrong_maps, floors, zones, size):
        print(table(), end="\n\n", flush=True)
