"""Position accuracy on the public UWB runs, beside SciPy and an expert's assembly."""

import logging
from argparse import ArgumentParser
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from position_peers import expert_track, scipy_track
from recordings import CASES, Case, coverage, errors, geometric_mean, load, rmse, sigmas

from twaa_uwb_localization.evaluation.table import Table, percent
from twaa_uwb_localization.pipeline import locate_all
from twaa_uwb_localization.ranging.calibration import calibrate
from twaa_uwb_localization.ranging.settings import CalibrationSettings, LocateSettings

# Each step's kind of model, settings and smoothing.
STEPS = {
    "ls, no model": (None, LocateSettings(method="ls"), False),
    "tracker, no model, no learning": (None, LocateSettings(learn_offsets=False), False),
    "tracker, no model": (None, LocateSettings(), False),
    "ls, paper's network": ("paper", LocateSettings(method="ls"), False),
    "ls, offsets": ("offsets", LocateSettings(method="ls"), False),
    "ls, pattern": ("pattern", LocateSettings(method="ls"), False),
    "tracker, paper's network": ("paper", LocateSettings(), False),
    "tracker, offsets": ("offsets", LocateSettings(), False),
    "tracker, pattern": ("pattern", LocateSettings(), False),
    "smoothed, pattern": ("pattern", LocateSettings(), True),
}
DETAILED = ("tracker, pattern", "tracker, no model")


@dataclass(frozen=True)
class Score:
    rmse: float
    height: float = np.nan
    inside: tuple[float, ...] = (np.nan,) * 3  # x, y, and z where it is estimated
    fixed: float = np.nan  # share of rounds


def measure(folder: Path, case: Case) -> dict[str, Score]:
    run, others = load(folder, case.name), [load(folder, name) for name in case.calibration]
    models = {
        kind: calibrate(others, CalibrationSettings(kind=kind)).network
        for kind in ("offsets", "paper", "pattern")
    }
    peers = {"SciPy": scipy_track(run), "expert": expert_track(run, models["offsets"], case.axes)}
    scores = {name: Score(rmse(errors(run, *track)[:, : case.axes])) for name, track in peers.items()}
    ((low, high),) = (body.height for body in run.site.bodies.values())
    for name, (kind, settings, smooth) in STEPS.items():
        (fixes,) = locate_all(run, models.get(kind), settings, smooth=smooth).values()
        error = errors(run, fixes.time, fixes.position)
        inside = coverage(error, sigmas(fixes)) * [1, 1, 1 if low < high else np.nan]
        scores[name] = Score(
            rmse(error[:, : case.axes]), rmse(error[:, 2:]), tuple(inside), np.mean(fixes.status > 0)
        )
    return scores


def report(results: dict[str, dict[str, Score]]) -> None:
    def gain(name: str, over: str) -> str:
        return (
            f"{geometric_mean([scores[over].rmse / scores[name].rmse for scores in results.values()]):.2f}x"
        )

    rows = [
        [
            name,
            *(f"{scores[name].rmse:.3f}" for scores in results.values()),
            gain(name, "SciPy"),
            gain(name, "expert"),
        ]
        for name in ("SciPy", "expert", *STEPS)
    ]
    print(Table(["RMSE, m", *results, "over SciPy", "over expert"], rows), end="\n\n")
    for name in DETAILED:
        chosen = {run: scores[name] for run, scores in results.items()}
        rows = [
            [run, *map(percent, (*score.inside, score.fixed)), f"{score.height:.2f}"]
            for run, score in chosen.items()
        ]
        pooled = np.nanmean([score.inside for score in chosen.values()], axis=0)
        rows.append(["pooled", *map(percent, pooled), "", ""])
        print(Table([name, "x in 95%", "y in 95%", "z in 95%", "fixed", "height RMSE"], rows), end="\n\n")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, help="the folder of public recordings")
    folder = parser.parse_args().recordings
    logging.disable(logging.WARNING)
    for held_out, title in ((True, "Held-out cases"), (False, "Cases on which the defaults were chosen")):
        print(title, end="\n\n")
        report({case.name: measure(folder, case) for case in CASES if case.held_out == held_out})
