"""Faults put into the public runs of ten data sets: how often is a fix misleading, and is the culprit named?

uv run python benchmarks/integrity.py FOLDER
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from recordings import coverage, data_set, errors, load, sigmas
from scipy.linalg import orthogonal_procrustes

from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.estimation.feed import Feed
from twaa_uwb_localization.estimation.rows import concatenated
from twaa_uwb_localization.evaluation.table import Table, percent
from twaa_uwb_localization.pipeline import Pipeline
from twaa_uwb_localization.records import FixStatus, Run
from twaa_uwb_localization.site import Beacon

SETS = ("hanyang", "inrol", "isas", "labyrinth", "lias", "plaza", "rcv", "starloc", "tiers", "util")
TYPO = 1.5  # m
MIRRORING = 0.2  # of the layout's radius: a swapped layout this near to a copy of the true one


class Score(NamedTuple):
    misleading: float  # shares of the fixes
    inconsistent: float
    ok: float
    held: np.ndarray  # by each axis' 95% interval
    fixes: int
    blamed: frozenset[str]


def score(run: Run, settings: LocateSettings) -> Score:
    (body,) = run.site.bodies
    pipeline = Pipeline(run.site, None, settings)
    parts = [solution.fixes for _, solution in pipeline.track(body).replay(Feed(run, body))]
    fixes = concatenated(parts).view(np.recarray)
    error, sigma = np.abs(errors(run, fixes.time, fixes.position)), sigmas(fixes)
    ok, known = fixes.status == FixStatus.OK, np.isfinite(error).all(axis=1)
    return Score(
        np.mean(ok & ((error > 0.5) & (error > 4 * sigma)).any(axis=1)),
        np.mean(fixes.status == FixStatus.INCONSISTENT),
        np.mean(ok),
        np.nan_to_num(coverage(error, sigma)),
        known.sum(),
        frozenset(anchor.name for anchor in pipeline.health.anchors() if anchor.state == "suspect"),
    )


def moved(run: Run, places: dict[str, np.ndarray]) -> Run:
    anchors = run.site.anchors | {name: Beacon(tuple(place)) for name, place in places.items()}
    return replace(run, site=replace(run.site, anchors=anchors))


def layout(run: Run) -> np.ndarray:
    return np.array([anchor.position for anchor in run.site.anchors.values()])


def nearly_mirrors(true: np.ndarray, swapped: np.ndarray) -> bool:
    true, swapped = true - true.mean(axis=0), swapped - swapped.mean(axis=0)
    turn = orthogonal_procrustes(swapped, true)[0]
    return np.linalg.norm(swapped @ turn - true) < MIRRORING * np.linalg.norm(true)


def changed(run: Run, anchor: str, freeze: bool) -> Run:
    """From a third of the way on, the anchor repeats each link's last value, or its path is 2 m longer."""
    log = run.tdoa or run.ranges
    column, index = "difference" if run.tdoa else "range", log.anchors.index(anchor)
    values, late = getattr(log, column).copy(), log.time > log.time[0] + np.ptp(log.time) / 3
    if freeze:
        for tag in range(len(log.tags)):
            link = np.flatnonzero(late & (log.anchor == index) & (log.tag == tag))
            values[link] = values[link[:1]]
    else:
        values += 2.0 * (late & (log.anchor == index))
        values -= 2.0 * (late & (log.reference == index)) if run.tdoa else 0.0
    return replace(run, **{"tdoa" if run.tdoa else "ranges": replace(log, **{column: values})})


def faults(run: Run, count: int, rng: np.random.Generator) -> Iterator[tuple[str, set[str], Run]]:
    """Each kind of fault `count` times, with its culprits."""
    names, places = list(run.site.anchors), layout(run)
    for one, other in rng.permutation(list(combinations(range(len(names)), 2)))[:count]:
        swapped = moved(run, {names[one]: places[other], names[other]: places[one]})
        kind = "mirroring swap" if nearly_mirrors(places, layout(swapped)) else "swap"
        yield kind, {names[one], names[other]}, swapped
    for index in rng.permutation(len(names))[:count]:
        shift = TYPO * rng.choice([-1, 1]) * np.eye(3)[rng.integers(2)]
        yield "typo", {names[index]}, moved(run, {names[index]: places[index] + shift})
        yield "frozen", {names[index]}, changed(run, names[index], freeze=True)
        yield "blocked", {names[index]}, changed(run, names[index], freeze=False)


def clean_table(runs: dict[str, Run], settings: LocateSettings) -> None:
    scores, rows = {name: score(run, settings) for name, run in runs.items()}, []
    for name, each in scores.items():
        shares = map(percent, (each.ok, each.inconsistent, each.misleading, *each.held))
        rows.append([name, str(len(runs[name].site.anchors)), *shares, ", ".join(sorted(each.blamed))])
    print(Table(["run", "anchors", "ok", "inconsistent", "misleading", "x in 95%", "y", "z", "blamed"], rows))
    misleading, inconsistent, _, held, fixes, _ = zip(*scores.values(), strict=True)
    worst = np.min(held, axis=1)
    print(
        f"\nMisleading, worst run: {max(misleading):.2%}. Inconsistent, mean: {np.mean(inconsistent):.2%}. "
        f"Worst axis: {worst.mean():.1%} on average, {worst.min():.1%} at least. "
        f"Pooled: {np.average(np.mean(held, axis=1), weights=fixes):.1%}.\n"
    )


def fault_table(runs: dict[str, Run], settings: LocateSettings, count: int, seed: int) -> None:
    trials, rng = defaultdict(list), np.random.default_rng(seed)
    for run in runs.values():
        for kind, culprits, faulty in faults(run, count, rng):
            each = score(faulty, settings)
            named = each.blamed == culprits, bool(each.blamed - culprits)
            anchors = "5 or more" if len(run.site.anchors) > 4 else "4"
            trials[anchors, kind].append((each.misleading, each.inconsistent, each.ok, *named))
    rows = []
    for (anchors, kind), scores in sorted(trials.items()):
        misleading, *others = np.transpose(scores)
        shares = map(percent, (misleading.max(), *np.mean(others, axis=1)))
        rows.append([anchors, kind, str(len(scores)), f"{misleading.mean():.2%}", *shares])
    header = ["anchors", "fault", "trials", "misleading", "worst", "inconsistent", "ok", "named", "wrongly"]
    print(Table(header, rows, labels=2), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the runs under uwb/")
    parser.add_argument("--count", type=int, default=4, help="of each fault in each run")
    parser.add_argument("--seed", type=int, default=1, help="for choosing the faults")
    args = parser.parse_args()
    names = [path.name for path in sorted((args.folder / "uwb").iterdir()) if data_set(path.name) in SETS]
    runs = {name: load(args.folder, name) for name in names}
    for method in ("tracker", "ls"):
        print(f"## {method}\n")
        clean_table(runs, LocateSettings(method=method))
        fault_table(runs, LocateSettings(method=method), args.count, args.seed)


if __name__ == "__main__":
    main()
