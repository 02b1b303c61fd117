"""`calibrate` in Intel's office and in simulated ones, always scored on a walk that it has not seen."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from building import SEEDS, figures, tuned
from fusion import folder_from_flags
from offices import MAP_ERROR, office_site, shifted, walk, with_maps, without_maps
from recordings import geometric_mean, load

from twaa_uwb_localization.correction.calibration import calibrate
from twaa_uwb_localization.correction.walks_alone import calibrate_walks
from twaa_uwb_localization.evaluation.table import Table, percent
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.pipeline import locate_all
from twaa_uwb_localization.records import Run
from twaa_uwb_localization.site import Beacon, Site

MOVE = 1.0  # m, of every third anchor


def score(run: Run, model: Network | None = None) -> tuple[float, float]:
    (fixes,) = locate_all(run, model).values()
    return figures(run, fixes)


def intel(folder: Path) -> Table:
    runs, rows = {path.name: load(folder, path.name) for path in sorted((folder / "uwb").glob("intel-*"))}, []
    for name, run in runs.items():
        start = time.process_time()
        model = calibrate([other for other in runs.values() if other is not run]).network
        seconds, peer, (ours, inside) = time.process_time() - start, tuned(run), score(run, model)
        sizes = (f"{100 * each:.0f}" for each in (peer, score(run)[0], ours))
        rows.append([name, *sizes, f"{peer / ours:.2f}x", percent(inside), f"{seconds:.0f} s"])
    return Table(["RMSE, cm", "peer", "no model", "model", "lead", "inside", "CPU time to fit"], rows)


def walk_in(site: Site, seed: int, number: int) -> Run:
    """The walls, the furniture and the radios are the seed's, whatever the walk's number."""
    run = walk(site, 10 * seed + number, 120, strongest=8, body_blocking=False, hardware_seed=seed)
    return with_maps(run, lambda plan: shifted(plan, MAP_ERROR, seed))


def with_moved_anchors(site: Site) -> Site:
    names = list(site.anchors)[::3]
    moved = {name: Beacon(tuple(np.add(site.anchors[name].position, [0, MOVE, 0]))) for name in names}
    return replace(site, anchors=site.anchors | moved)


def offices() -> Table:
    scored, results = {seed: walk_in(office_site(seed), seed, 3) for seed in SEEDS}, {}
    for seed, other in zip(SEEDS, np.roll(SEEDS, 1), strict=True):
        site, own = office_site(seed), scored[seed]
        walks, moved = [walk_in(site, seed, n) for n in range(3)], walk_in(with_moved_anchors(site), seed, 3)
        alone = calibrate_walks([replace(run, truth={}) for run in walks]).network
        mapped, bare = calibrate(walks).network, calibrate([*map(without_maps, walks)]).network
        trials = {
            "a map, no truth": (alone, own),
            "a map and a truth": (mapped, own),
            "a truth, no map": (bare, without_maps(own)),
            "a truth, and a map only afterwards": (bare, own),
            "no truth; then anchors moved": (alone, moved),
            "a truth; then anchors moved": (mapped, moved),
            "no truth; another building": (alone, scored[other]),
            "a truth; another building": (mapped, scored[other]),
        }
        for name, (model, run) in trials.items():
            results.setdefault(name, []).append((score(run)[0], *score(run, model)))
    rows = []
    for name, each in results.items():
        without, ours, inside = np.transpose(each)
        sizes = (f"{100 * geometric_mean(values):.1f}" for values in (without, ours))
        gains = geometric_mean(without / ours), min(without / ours)
        rows.append([name, *sizes, *(f"{gain:.2f}x" for gain in gains), percent(inside.mean())])
    return Table(["RMSE, cm", "no model", "model", "gain", "least gain", "inside"], rows)


if __name__ == "__main__":
    print(intel(folder_from_flags(__doc__)), end="\n\n", flush=True)
    print(offices())
