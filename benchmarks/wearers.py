"""A real phone's raw IMU on a walking or running person. The ranges are simulated."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from fusion import YAW_SETTLING, Trial, folder_from_flags, peer_scores
from recordings import coverage, load, rmse

from twaa_uwb_localization import geometry
from twaa_uwb_localization.estimation.feed import Feed
from twaa_uwb_localization.evaluation.table import Table, degrees, percent
from twaa_uwb_localization.pipeline import Pipeline
from twaa_uwb_localization.records import Run
from twaa_uwb_localization.transforms import poses_at


def phones(folder: Path) -> dict[str, Run]:
    return {path.name: load(folder, path.name) for path in sorted((folder / "uwb").glob("phone-*"))}


def heading_errors(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """The fixes, and each attitude's error about the vertical; NaN where the heading is unknown."""
    track = Pipeline(run.site).track("robot")
    fixes = np.concatenate([solution.fixes for _, solution in track.replay(Feed(run, "robot"))])
    true = poses_at(run.truth["robot"], fixes["time"]).orientation
    _, _, z, w = geometry.multiply(fixes["orientation"].T, geometry.inverse(true.T))
    return fixes, np.where(np.isnan(fixes["yaw"]), np.nan, geometry.wrapped(2 * np.arctan2(z, w)))


def heading_figures(run: Run) -> tuple[float, float, float]:
    """Once settled: the RMSE, the share within the 95% interval, and the share that is known."""
    fixes, turn = heading_errors(run)
    late = fixes["time"] > fixes["time"][0] + YAW_SETTLING
    turn, sigma = turn[late, None], fixes["yaw_sigma"][late, None]
    return rmse(turn), coverage(turn, sigma)[0], np.isfinite(sigma).mean()


def measure(folder: Path) -> None:
    rows = []
    for name, run in phones(folder).items():
        alone = Trial("radio", name, replace(run, imu={}), 2)
        (peer,), ours = peer_scores([alone]).values(), replace(alone, run=run).score()
        turn, inside, known = heading_figures(run)
        errors = (f"{100 * value:.1f}" for value in (peer, alone.score(), ours))
        rows.append([name, *errors, f"{peer / ours:.2f}x", degrees(turn), percent(inside), percent(known)])
    header = ["run", "peer", "ours, no IMU", "ours", "lead", "heading", "inside", "known"]
    print("In cm", Table(header, rows), sep="\n")


if __name__ == "__main__":
    measure(folder_from_flags(__doc__))
