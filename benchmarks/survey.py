"""The survey on the public runs, from nothing up to a tape, and in simulated buildings."""

import logging
import time
from argparse import ArgumentParser
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import offices
from recordings import coverage, errors, load, rmse
from scipy.spatial.distance import pdist, squareform

from twaa_uwb_localization.building.walls import walls_of
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.evaluation.table import Table, metres, percent
from twaa_uwb_localization.pipeline import locate_all
from twaa_uwb_localization.records import Run
from twaa_uwb_localization.site import Beacon, Site
from twaa_uwb_localization.survey.givens import Measured
from twaa_uwb_localization.survey.surveyor import survey

INDOORS = (
    *("inrol-1", "inrol-1b", "isas-1", "labyrinth-1", "lias-fast", "rcv-1", "rcv-2", "rcv-3"),
    *(
        "starloc4-loop1",
        "starloc4-loop2",
        "starloc8-fast1",
        "tiers-line",
        "tiers-parallel1",
        "tiers-parallel2",
    ),
)
OUTDOORS = ("hanyang-los-1", "hanyang-nlos-3", "plaza-2")
GIVEN = ("nothing", "heights", "heights and a tape")
OFFICES = {  # seeds from 100 up were used to choose the constants
    "with its map": (range(6), {}, lambda plan: plan),
    "with a scanned map": (range(2), {}, offices.scanned),
    "with no map": (range(6), {}, lambda plan: None),
    "with another building's map": (range(2), {}, lambda plan: offices.another_building(0)),
    "worn": (range(2), {"worn": True}, lambda plan: plan),
    "two storeys": (range(2), {"storeys": 2}, lambda plan: plan),
}


@dataclass(frozen=True)
class Score:
    site: Site  # in the true frame
    error: np.ndarray  # (anchors, 2), along the survey's own axes
    sigma: np.ndarray
    unplaced: int
    framed: np.ndarray  # the error with no alignment


def positions(site: Site, names=None) -> np.ndarray:
    return np.array([site.anchors[name].position for name in names or site.anchors])


def with_anchors(run: Run, places: np.ndarray) -> Run:
    """The run as a survey gets it: no truth, and no orientation, which is the truth's."""
    anchors = {name: Beacon(tuple(at)) for name, at in zip(run.site.anchors, places.tolist(), strict=True)}
    return replace(run, site=replace(run.site, anchors=anchors), truth={}, orientation={})


def scored(true: Site, run: Run, measured: Measured | None = None) -> Score | None:
    """After the shift, turn and mirroring that fit best. None if the survey refuses."""
    try:
        result = survey(run, measured=measured)
    except InputError:
        return None
    names = [name for name in true.anchors if name not in result.undetermined]
    found, wanted = positions(result.site, names), positions(true, names)
    middle = wanted[:, :2].mean(axis=0)
    a, b = found[:, :2] - found[:, :2].mean(axis=0), wanted[:, :2] - middle
    left, _, right = np.linalg.svd(a.T @ b)
    turn = left @ right
    moved = np.column_stack([a @ turn + middle, found[:, 2]])
    sigma = np.array([result.site.anchors[name].sigma for name in names])
    turned = np.column_stack([np.sqrt(sigma[:, :2] ** 2 @ turn**2), sigma[:, 2]])
    anchors = {
        name: Beacon(tuple(at), tuple(spread)) for name, at, spread in zip(names, moved, turned, strict=True)
    }
    bodies = {name: replace(body, x=None, y=None) for name, body in result.site.bodies.items()}
    return Score(
        replace(result.site, anchors=anchors, bodies=bodies),
        a - b @ turn.T,
        sigma[:, :2],
        len(result.undetermined),
        (found - wanted)[:, :2],
    )


def from_no_positions(run: Run, given: str) -> Score | None:
    """The tape runs between the two anchors that are furthest apart."""
    true, names = positions(run.site), list(run.site.anchors)
    blind, distances = with_anchors(run, true * [np.nan, np.nan, np.nan if given == "nothing" else 1]), []
    if given == "nothing":
        bodies = {name: replace(body, height=None) for name, body in run.site.bodies.items()}
        blind = replace(blind, site=replace(blind.site, bodies=bodies), odometry={})
    if given == "heights and a tape":
        apart = squareform(pdist(true))
        first, second = np.unravel_index(apart.argmax(), apart.shape)
        distances = [(names[first], names[second], apart.max())]
    return scored(run.site, blind, Measured(distances))


def cell(score: Score | None) -> str:
    if not score:
        return "refused"
    return f"{rmse(score.error):.3f} ± {rmse(score.sigma):.3f}" + (
        f" ({score.unplaced} left)" * bool(score.unplaced)
    )


def position_error(run: Run, site: Site) -> float:
    (fixes,) = locate_all(replace(run, site=site, orientation={}, truth={})).values()
    return rmse(errors(run, fixes.time, fixes.position)[:, :2])


def layouts(runs: dict[str, Run]) -> dict[str, list[Score | None]]:
    scores = {name: [from_no_positions(run, given) for given in GIVEN] for name, run in runs.items()}
    print(Table(["run", *GIVEN], [[name, *map(cell, row)] for name, row in scores.items()]), end="\n\n")
    rows = []
    for column, given in enumerate(GIVEN):
        accepted = [score for name in INDOORS if (score := scores[name][column])]
        sizes = [rmse(score.error) for score in accepted]
        inside = np.mean([coverage(score.error, score.sigma).mean() for score in accepted])
        rows.append([given, str(len(sizes)), metres(np.median(sizes)), metres(max(sizes)), percent(inside)])
    print(Table(["indoors, given", "accepted", "median", "worst", "in 95%"], rows), end="\n\n")
    return scores


def located(runs: dict[str, Run], scores: dict[str, list[Score | None]]) -> None:
    rows = [
        [
            name,
            *(
                metres(position_error(runs[name], site))
                for site in (runs[name].site, row[1].site, row[2].site)
            ),
        ]
        for name, row in scores.items()
        if row[1] and row[2]
    ]
    print(Table(["position RMSE", "true site", *GIVEN[1:]], rows), end="\n\n")


def from_rough(run: Run, off: float, seeds: range) -> None:
    true, scores = positions(run.site), []
    for seed in seeds:
        shift = np.random.default_rng(seed).normal(size=true.shape) * [1, 1, 0]
        scores.append(scored(run.site, with_anchors(run, true + off * shift / rmse(shift))))
    sizes = [rmse(score.error) for score in scores]
    sigma = np.mean([rmse(score.sigma) for score in scores])
    inside = np.mean([coverage(score.error, score.sigma) for score in scores])
    print(f"lias-fast from {off} m: {np.mean(sizes):.3f} m (worst {max(sizes):.3f})", end="")
    print(f"; sigma {sigma:.3f} m, {inside:.0%} in the 95% interval")


def roughly(run: Run, seed: int) -> Run:
    """With anchors that are 0.5 m RMS off, and all shifted by 0.5 m and turned by 1°."""
    true, random = positions(run.site), np.random.default_rng(seed)
    plan, own = true[:, :2] @ [1, 1j], random.normal(size=(len(true), 2))
    plan = (plan - plan.mean()) * np.exp(1j * np.radians(1)) + plan.mean()
    plan += 0.5 * (np.exp(2j * np.pi * random.random()) + own @ [1, 1j] / rmse(own))
    return with_anchors(run, np.column_stack([plan.real, plan.imag, true[:, 2]]))


def in_offices() -> None:
    rows = []
    for name, (seeds, settings, change) in OFFICES.items():
        runs = {seed: offices.office(seed, seconds=600, **settings) for seed in seeds}
        scores = [
            scored(run.site, roughly(offices.with_maps(run, change), seed)) for seed, run in runs.items()
        ]
        error, sigma, framed = (
            np.vstack([getattr(one, key) for one in scores]) for key in ("error", "sigma", "framed")
        )
        sizes = rmse(error), max(rmse(one.error) for one in scores), rmse(framed), rmse(sigma)
        counts = str(len(scores)), f"{len(error)} of {len(error) + sum(one.unplaced for one in scores)}"
        rows.append([name, *counts, *map(metres, sizes), percent(coverage(error, sigma).mean())])
    header = ["simulated office", "walks", "placed", "layout", "worst", "in the frame", "sigma", "in 95%"]
    print(Table(header, rows), end="\n\n")


def speed() -> None:
    """The office's twelve anchors, and those of other seeds that hang clear of its walls."""
    site = offices.office_site(0)
    places = np.vstack([positions(offices.office_site(seed)) for seed in range(6)])
    aside = np.array([0.1, 0.1, 0])
    places = places[walls_of(site).between(places - aside, places + aside)[0] == 0][:40]
    site = replace(site, anchors={f"A{i}": Beacon(tuple(at)) for i, at in enumerate(places.tolist())})
    run = offices.walk(site, 0, 600)
    begun = time.process_time()
    score = scored(site, roughly(run, 0))
    print(
        f"Ten simulated minutes, {len(places)} anchors, {len(run.ranges.time):,} ranges: {cell(score)} m",
        end="",
    )
    print(f" in {time.process_time() - begun:.1f} s of CPU time")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, nargs="?", help="the folder of public recordings")
    folder = parser.parse_args().recordings
    logging.disable(logging.WARNING)
    if folder:
        runs = {name: load(folder, name) for name in (*INDOORS, *OUTDOORS)}
        located(runs, layouts(runs))
        for off in (0.5, 3.0):
            from_rough(runs["lias-fast"], off, range(10, 20))
    in_offices()
    speed()
