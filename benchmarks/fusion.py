"""Radio alone, odometry, an IMU and TDoA on the public runs, beside a tuned textbook filter."""

import logging
from argparse import ArgumentParser
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import textbook
from recordings import coverage, data_set, errors, geometric_mean, keeping, load, rmse, sigmas, stretch

from twaa_uwb_localization.correction.calibration import calibrate
from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.evaluation.table import Table, degrees, percent
from twaa_uwb_localization.geometry import wrapped
from twaa_uwb_localization.pipeline import locate_all
from twaa_uwb_localization.records import Fixes, Run
from twaa_uwb_localization.transforms import poses_at, yaw_of

YAW_SETTLING = 30.0  # s that are not scored
PERIOD, BLACKOUT = 10.0, 2.0  # s
IN_3D = ("iasl", "inrol", "isas", "starloc8", "util")  # the others are scored horizontally
WI_FI = ("intel", "rtt")
UNSCORED = ("phone", "rcv-2")  # simulated ranges; anchors in a line
GROUPS = ("radio", "Wi-Fi", "odometry", "IMU", "blackouts", "TDoA", "TDoA, IMU")
OTHER_RUN = {"inrol-1": "inrol-1b", "inrol-1b": "inrol-1"}


@dataclass(frozen=True)
class Constants(Config, LocateSettings):
    """The settings, with every constant open to change."""


@dataclass(frozen=True)
class Trial:
    group: str
    name: str
    run: Run
    axes: int

    @property
    def start(self) -> float:
        return (self.run.tdoa or self.run.ranges).time[0]

    def halves(self) -> list["Trial"]:
        """Four stretches of half the run, each of which starts cold and in motion."""
        if self.group == "blackouts":  # which are timed from the whole run's start
            return []
        eighth = ((self.run.tdoa or self.run.ranges).time[-1] - self.start) / 8
        starts = self.start + eighth * np.arange(1, 5)
        return [
            replace(self, name=f"{self.name}-{index}", run=stretch(self.run, start, start + 4 * eighth))
            for index, start in enumerate(starts)
        ]

    def locate(self, model=None, smooth=False, **constants) -> Fixes:
        rate = 20 if self.group == "blackouts" else None
        return locate_all(self.run, model, Constants(**constants), smooth=smooth, rate=rate)["robot"]

    def scored(self, time: np.ndarray) -> np.ndarray:
        dark = (time - self.start) % PERIOD >= PERIOD - BLACKOUT
        return dark | (self.group != "blackouts")

    def rmse(self, time: np.ndarray, position: np.ndarray) -> float:
        return rmse(errors(self.run, time, position)[self.scored(time), : self.axes])

    def score(self, model=None, **options) -> float:
        fixes = self.locate(model, **options)
        return self.rmse(fixes.time, fixes.position)


def trials(folder: Path) -> list[Trial]:
    found = []
    for name in sorted(path.name for path in (folder / "uwb").iterdir()):
        if name.startswith(UNSCORED):
            continue
        run, axes = load(folder, name), 3 if name.startswith(IN_3D) else 2
        group = "TDoA" if run.tdoa else "Wi-Fi" if name.startswith(WI_FI) else "radio"
        found.append(Trial(group, name, replace(run, imu={}, odometry={}), axes))
        if run.imu or (run.odometry and data_set(name) != "cmu"):  # whose truth is made of its odometry
            group = "TDoA, IMU" if run.tdoa else "IMU" if run.imu else "odometry"
            found.append(Trial(group, name, run, axes))
        if run.imu and not run.tdoa:
            lit = (run.ranges.time - run.ranges.time[0]) % PERIOD < PERIOD - BLACKOUT
            found.append(Trial("blackouts", name, keeping(run, lit), axes))
    return sorted(found, key=lambda trial: GROUPS.index(trial.group))


def peer_scores(all_trials: list[Trial]) -> dict[tuple[str, str], float]:
    """At our own stamps. On TDoA it gets the better of its two forms."""
    scores = {}
    for trial in all_trials:
        stamps = trial.locate().time
        tracks = textbook.tracks(trial.run, stamps)
        scores[trial.group, trial.name] = np.nanmin([trial.rmse(stamps, track) for track in tracks])
    for group, name in scores:
        if group == "TDoA":
            scores[group, name] = scores["TDoA, IMU", name] = min(
                scores[group, name], scores["TDoA, IMU", name]
            )
    return scores


def yaw_rmse(trial: Trial, fixes: Fixes) -> float:
    turn = wrapped(fixes.yaw - yaw_of(poses_at(trial.run.truth["robot"], fixes.time).orientation))
    return rmse(turn[fixes.time > trial.start + YAW_SETTLING, None]) if trial.run.imu else np.nan


def measure(folder: Path) -> None:
    all_trials, rows, leads, gains = trials(folder), [], {}, []
    peers = peer_scores(all_trials)
    calibrated = [
        (replace(trial, group="IMU, model"), calibrate([load(folder, OTHER_RUN[trial.name])]).network)
        for trial in all_trials
        if trial.group == "IMU" and trial.name in OTHER_RUN
    ]
    for trial, model in [*((trial, None) for trial in all_trials), *calibrated]:
        fixes, peer = trial.locate(model), peers[trial.group.removesuffix(", model"), trial.name]
        ours, scored = trial.rmse(fixes.time, fixes.position), trial.scored(fixes.time)
        error = errors(trial.run, fixes.time, fixes.position)[scored]
        smoothed, unlearned = trial.score(model, smooth=True), trial.score(model, learn_offsets=False)
        leads.setdefault(trial.group, []).append(peer / ours)
        gains += [ours / smoothed] if trial.group in ("odometry", "IMU", "TDoA, IMU") else []
        rows.append(
            [
                trial.group,
                trial.name,
                *(f"{100 * value:.1f}" for value in (peer, ours)),
                f"{peer / ours:.2f}x",
                *(f"{100 * value:.1f}" for value in (smoothed, unlearned, rmse(error[:, 2:]))),
                percent(coverage(error, sigmas(fixes)[scored])[: trial.axes].min()),
                degrees(yaw_rmse(trial, fixes)),
            ]
        )
    header = [
        "given",
        "run",
        "peer",
        "ours",
        "lead",
        "smoothed",
        "no learning",
        "height",
        "worst axis inside",
        "yaw",
    ]
    print("RMSE in cm", Table(header, rows), "", sep="\n")
    print_leads("given", leads | {"smoothing, over our tracker": gains})


def measure_halves(folder: Path) -> None:
    halves = [half for trial in trials(folder) for half in trial.halves()]
    peers, leads = peer_scores(halves), {}
    for half in halves:
        leads.setdefault(half.group, []).append(peers[half.group, half.name] / half.score())
    print_leads("started midway", leads)


def print_leads(title: str, leads: dict[str, list[float]]) -> None:
    rows = [[name, f"{geometric_mean(ratios):.2f}x", f"{min(ratios):.2f}x"] for name, ratios in leads.items()]
    print(Table([title, "lead", "least"], rows), end="\n\n")


def folder_from_flags(description: str) -> Path:
    parser = ArgumentParser(description=description)
    parser.add_argument("recordings", type=Path, help="the folder of public recordings")
    logging.disable(logging.WARNING)
    return parser.parse_args().recordings


if __name__ == "__main__":
    measure(recordings := folder_from_flags(__doc__))
    measure_halves(recordings)
