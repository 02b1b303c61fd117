"""Time one robust fix against GTSAM and SciPy, on one core, on a simulated walk that nothing was tuned to.

Ours are called round by round, as a node calls them, and give a status and a covariance. The peers start
from the previous fix, as a tracker would let them. Each figure is the median of several turns.
The peers solve each round whole, as `ls` does. The tracker makes one filter step, so it is given no lead.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import time
from dataclasses import replace
from functools import partial

import gtsam
import numpy as np
from position_peers import scipy_fix

from twaa_uwb_localization.correction.calibration import calibrate
from twaa_uwb_localization.correction.features import Layout
from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.correction.stage import RangingStage
from twaa_uwb_localization.estimation.feed import Feed
from twaa_uwb_localization.estimation.rows import blank_fixes
from twaa_uwb_localization.estimation.solver import Solver
from twaa_uwb_localization.evaluation.table import Table
from twaa_uwb_localization.files.site import read_site
from twaa_uwb_localization.records import OrientationStatus, Run
from twaa_uwb_localization.share import share_folder
from twaa_uwb_localization.sim.scenario import Simulation
from twaa_uwb_localization.sim.settings import SimulationSettings
from twaa_uwb_localization.site import Beacon
from twaa_uwb_localization.transforms import rotate

TURNS, SECONDS, BODY = 5, 20, "wearer"
SETTINGS = LocateSettings()
PEERS = ("GTSAM, with covariance", "SciPy, robust")


def site_with(count):
    """The demo's room, with fewer anchors or with more on its walls."""
    site = read_site(share_folder() / "config" / "demo_site.yaml")
    places = [anchor.position for anchor in site.anchors.values()]
    places = places[::2] if count == 6 else places
    places += [
        (0.4 * index + 0.5, 7.0 * (index % 2), 0.3 + 0.8 * (index % 4))
        for index in range(count - len(places))
    ]
    return replace(site, anchors={f"A{index}": Beacon(place) for index, place in enumerate(places)})


def simulated(site, seed, seconds):
    settings = SimulationSettings(seed=seed, hardware_seed=9, orientation="site", frame_rate=0, range_loss=0)
    walk = Simulation(site, settings).advance(seconds)
    return Run(site, walk.ranges, walk.truth, walk.orientation, {BODY: OrientationStatus.SITE})


def ours(site, rounds, method, model=None):
    stage, solver = (
        RangingStage(site, BODY, model, SETTINGS),
        Solver(site, BODY, replace(SETTINGS, method=method)),
    )
    latest = blank_fixes(1)
    for rows in rounds:
        if model:
            stage.correct(rows, latest)
        latest = solver.add(rows).fixes


def with_gtsam(problems, start, covariance):
    """Gauss-Newton on Huber-weighted ranges to fixed anchors.

    RangeFactor3 would make each anchor a variable. A pseudorange factor takes the anchor as a constant,
    and is a range once its clock bias is held at zero. The fixes are the same, in under a third of the time.
    """
    position, clock = 0, 1
    noise = gtsam.noiseModel.Isotropic.Sigma(1, 0.07)
    robust = gtsam.noiseModel.Robust.Create(gtsam.noiseModel.mEstimator.Huber.Create(1.345), noise)
    no_bias = gtsam.PriorFactorDouble(clock, 0.0, gtsam.noiseModel.Isotropic.Sigma(1, 1e-15))  # s
    parameters = gtsam.GaussNewtonParams()
    for anchors, ranges in problems:
        graph, values = gtsam.NonlinearFactorGraph(), gtsam.Values()
        values.insertPoint3(position, start)
        values.insert(clock, 0.0)
        graph.add(no_bias)
        for anchor, distance in zip(anchors, ranges.tolist(), strict=True):
            graph.add(gtsam.PseudorangeFactor(position, clock, distance, anchor, 0.0, robust))
        result = gtsam.GaussNewtonOptimizer(graph, values, parameters).optimize()
        start = result.atPoint3(position)
        if covariance:
            gtsam.Marginals(graph, result).marginalCovariance(position)


def with_scipy(problems, start):
    for anchors, ranges in problems:
        start = scipy_fix(anchors, ranges, start, (-np.inf, np.inf), "soft_l1")


def measure(count):
    site = site_with(count)
    run, model = simulated(site, 7001, SECONDS), calibrate([simulated(site, 7002, 120)]).network
    rows, rig = Feed(run, BODY).rows(-np.inf, np.inf), Layout.of(site, BODY)
    rounds = np.split(rows, np.flatnonzero(np.diff(rows["time"])) + 1)
    for each in rounds:
        each["ends_round"][-1] = True
    problems = [
        (rig.anchors[each["anchor"]] - rotate(each["orientation"], rig.arms[0]), each["range"])
        for each in rounds
    ]
    corrected = [each.copy() for each in rounds]  # the correction writes into its rows
    start = run.truth[BODY].position[0]
    jobs = {
        "GTSAM, no covariance": partial(with_gtsam, problems, start, False),
        "GTSAM, with covariance": partial(with_gtsam, problems, start, True),
        "SciPy, robust": partial(with_scipy, problems, start),
        "ls": partial(ours, site, rounds, "ls"),
        "tracker": partial(ours, site, rounds, "tracker"),
        "correction and ls": partial(ours, site, corrected, "ls", model),
        "correction and tracker": partial(ours, site, corrected, "tracker", model),
    }
    taken = {name: [] for name in jobs}
    for _ in range(TURNS + 1):
        for name, job in jobs.items():
            begun = time.process_time()
            job()
            taken[name].append((time.process_time() - begun) / len(rounds) * 1e6)
    return {name: np.median(times[1:]) for name, times in taken.items()}  # the first turn compiles


if __name__ == "__main__":
    for count in (6, 12, 30):
        times = measure(count)
        rows = [
            [
                name,
                f"{taken:.0f}",
                *("-" if "tracker" in name else f"{times[peer] / taken:.1f}x" for peer in PEERS),
            ]
            for name, taken in times.items()
        ]
        print(Table([f"{count} anchors", "us per round", "over GTSAM", "over SciPy"], rows), end="\n\n")
