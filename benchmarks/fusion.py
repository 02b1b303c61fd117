"""Radio alone, odometry, an IMU and TDoA on the public runs, beside a tuned textbook filter."""

import logging
from argparse import ArgumentParser
from collections import defaultdict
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
from twaa_uwb_localization.records import Fixes, FixStatus, Run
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
    all_trials, rows, leads, gains = trials(folder), [], [], []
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
        worst, smoothed = (
            np.nanmax(np.linalg.norm(error[:, : trial.axes], axis=1)),
            trial.score(model, smooth=True),
        )
        leads.append((trial, peer / ours))
        gains.append((trial, ours / smoothed))
        rows.append(
            [
                trial.group,
                trial.name,
                *(f"{100 * value:.1f}" for value in (peer, ours)),
                f"{peer / ours:.2f}x",
                f"{100 * worst:.0f}",
                f"{100 * smoothed:.1f}",
                percent(coverage(error, sigmas(fixes)[scored])[: trial.axes].min()),
                percent(np.mean(fixes.status == FixStatus.INCONSISTENT)),
                degrees(yaw_rmse(trial, fixes)),
            ]
        )
    header = ["given", "run", "peer", "ours", "lead", "worst", "smoothed", "inside", "inconsistent", "yaw"]
    print("In cm", Table(header, rows, labels=2), "", sep="\n")
    print_leads("over the peer", leads)
    print_leads("smoothed, over our tracker", gains)


def measure_halves(folder: Path) -> None:
    halves = [half for trial in trials(folder) for half in trial.halves()[1::2]]
    peers = peer_scores(halves)
    print_leads("started midway", [(half, peers[half.group, half.name] / half.score()) for half in halves])


def print_leads(title: str, leads: list[tuple[Trial, float]]) -> None:
    """Each data set counts once, however many runs it has."""
    ratios, rows = defaultdict(lambda: defaultdict(list)), []
    for trial, lead in leads:
        ratios[trial.group][data_set(trial.name)].append(lead)
    for group, by_set in ratios.items():
        means = {name: geometric_mean(each) for name, each in by_set.items()}
        least = min(means, key=means.get)
        rows.append([group, f"{geometric_mean(list(means.values())):.2f}x", f"{means[least]:.2f}x ({least})"])
    print(Table([title, "lead", "least"], rows), end="\n\n")


def folder_from_flags(description: str) -> Path:
    parser = ArgumentParser(description=description)
    parser.add_argument("recordings", type=Path, help="the folder of public recordings")
    logging.disable(logging.WARNING)
    return parser.parse_args().recordings


if __name__ == "__main__":
    measure(recordings := folder_from_flags(__doc__))
    measure_halves(recordings)
