"""Lookups of a simulated robot's place, among racks that lengthen its ranges and through bursts of long ones.

The solver's poses go through the localiser's own rule for map to odom, so no node has to run.
"""

import argparse
import logging
from dataclasses import dataclass, replace

import numpy as np
from stress import with_bursts

from twaa_uwb_localization.estimation.feed import Feed
from twaa_uwb_localization.estimation.rows import INITIAL_POSE, SAMPLE
from twaa_uwb_localization.evaluation.metrics import rms
from twaa_uwb_localization.evaluation.table import Table
from twaa_uwb_localization.files.site import read_site
from twaa_uwb_localization.nodes.solver.map_to_odom import MapToOdom, Wheels
from twaa_uwb_localization.pipeline import Pipeline
from twaa_uwb_localization.records import FixStatus, Run
from twaa_uwb_localization.share import share_folder
from twaa_uwb_localization.sim.scenario import Simulation
from twaa_uwb_localization.sim.settings import SimulationSettings
from twaa_uwb_localization.transforms import poses_at, yaw_of

HALL = read_site(share_folder() / "config" / "hall_site.yaml")
RATE = 10.0  # Hz, of rounds and of lookups
CELL = 3.0  # m: the same anchors are behind a rack throughout a square of this side


@dataclass(frozen=True)
class Case:
    racks: bool = True
    bursts: bool = True
    clear_until: float = 10.0  # s
    initial_pose: bool = False


CASES = {
    "Open floor": Case(racks=False, bursts=False),
    "Racks": Case(bursts=False),
    "Bursts": Case(racks=False),
    "Both": Case(),
    "Both, from the start": Case(clear_until=0.0),
    "The same, with an initial pose": Case(clear_until=0.0, initial_pose=True),
}


def among_racks(run, truth, random):
    """In each cell, three of the anchors read 0.3-2 m long."""
    log = run.ranges
    places = np.nan_to_num(poses_at(truth, log.time).position) // CELL @ [1, 1j, 0]
    cells, cell = np.unique(places, return_inverse=True)
    excess = np.zeros((len(cells), len(HALL.anchors)))
    excess[:, :3] = random.uniform(0.3, 2.0, (len(cells), 3))
    return replace(
        run, ranges=replace(log, range=log.range + random.permuted(excess, axis=1)[cell, log.anchor])
    )


def drive(case, seed, seconds):
    """The run, which holds no truth, and the truth."""
    settings = SimulationSettings(wheeled="robot", range_rate=RATE, seed=seed, hardware_seed=seed)
    stretch = Simulation(HALL, settings).advance(seconds)
    log, truth = stretch.ranges, stretch.truth["robot"]
    run = Run(HALL, log, odometry=stretch.odometry)
    run = among_racks(run, truth, np.random.default_rng(seed)) if case.racks else run
    run = with_bursts(run, seed) if case.bursts else run
    ranges = np.where(log.time < case.clear_until, log.range, run.ranges.range)
    return replace(run, ranges=replace(log, range=ranges)), truth


def forecasts(run, start):
    """The solver's poses. `start` is an initial pose, or None."""
    track = Pipeline(HALL).track("robot")
    if start:
        sample = np.zeros(1, SAMPLE)
        sample["kind"], (sample["position"], sample["angle"], sample["sigma"]) = INITIAL_POSE, start
        track.solver.feed(sample)
    return np.concatenate([solution.forecasts for _, solution in track.replay(Feed(run, "robot"), RATE)])


def placed(fixes, odometry, start):
    """Where tf puts the robot at each pose's stamp; NaN while there is no map to odom."""
    transform, places = MapToOdom(HALL.bodies["robot"]), np.full((len(fixes), 3), np.nan)
    poses, wheels = poses_at(odometry, fixes["time"]), None
    for i, fix in enumerate(fixes):
        position, orientation = tuple(poses.position[i]), tuple(poses.orientation[i])
        standing = not wheels or (position, orientation) == (wheels.position, wheels.orientation)
        wheels = Wheels(fix["time"], position, orientation, standing)
        if start and i == 0:
            transform.give(*start, wheels)
        if link := transform.place(fix, wheels):
            places[i] = link.apply(position)
    return places


def clicked(truth):
    """An initial pose as roughly as one is given in RViz."""
    return tuple(truth.position[0] + (0.15, -0.15, 0)), yaw_of(truth.orientation[0]) + 0.1, 0.26


def lookups(case, seed, seconds):
    """From the first transform on: each lookup's stamp, its error or NaN, and the pose's status."""
    run, truth = drive(case, seed, seconds)
    start = clicked(truth) if case.initial_pose else None
    fixes = forecasts(run, start)
    places = placed(fixes, run.odometry["robot"], start)
    error = np.linalg.norm(places - poses_at(truth, fixes["time"]).position, axis=1)
    first = np.isfinite(error).argmax()
    return fixes["time"][first:], error[first:], fixes["status"][first:]


def figures(drives):
    _, error, status = map(np.concatenate, zip(*drives, strict=True))
    worst = [np.nanmax(drive[1]) for drive in drives]
    return {
        "Lookups answered": f"{np.isfinite(error).mean():.2%}",
        "Position RMSE": f"{rms(error[np.isfinite(error)]):.2f} m",
        "Worst error": f"{max(worst):.2f} m",
        "Lookups over 0.5 m off": f"{np.mean(error > 0.5):.2%}",
        "Drives that have one": f"{np.sum(np.greater(worst, 0.5))} of {len(drives)}",
        "Poses that are `inconsistent`": f"{np.mean(status == FixStatus.INCONSISTENT):.1%}",
        "Wait for the first transform, worst": f"{max(drive[0][0] for drive in drives):.1f} s",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drives", type=int, default=60)
    parser.add_argument("--seconds", type=float, default=120.0)
    parser.add_argument("--seed", type=int, default=0, help="of the first drive")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    seeds = range(options.seed, options.seed + options.drives)
    columns = [figures([lookups(case, seed, options.seconds) for seed in seeds]) for case in CASES.values()]
    print(Table(["", *CASES], [[title, *(column[title] for column in columns)] for title in columns[0]]))


if __name__ == "__main__":
    main()
