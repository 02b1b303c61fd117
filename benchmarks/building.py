"""Walls, floors and zones in simulated buildings and in Intel's office, beside a tuned textbook filter."""

import numpy as np
import textbook
from fusion import Trial, folder_from_flags
from offices import office, without_maps
from recordings import coverage, errors, geometric_mean, rmse, sigmas

from twaa_uwb_localization.evaluation.table import Table, percent
from twaa_uwb_localization.records import Fixes, Run

SEEDS = range(100, 105)  # none that a constant was chosen on
OFFICES = ((8, False), (4, False), (8, True), (4, True))  # the anchors heard, and whether the tag is worn


def locate(run: Run, **options) -> Fixes:
    return Trial("radio", "office", run, 2).locate(**options)


def score(run: Run, **options) -> tuple[float, float]:
    """The horizontal RMSE, and the share inside the 95% interval on the worse axis."""
    fixes = locate(run, **options)
    error = errors(run, fixes.time, fixes.position)[:, :2]
    return rmse(error), coverage(error, sigmas(fixes)[:, :2]).min()


def tuned(run: Run) -> float:
    stamps = np.unique((run.tdoa or run.ranges).time)
    return np.nanmin([rmse(errors(run, stamps, track)[:, :2]) for track in textbook.tracks(run, stamps)])


if __name__ == "__main__":
    folder_from_flags(__doc__)
    rows = []
    for heard, worn in OFFICES:
        runs = [office(seed, heard, worn) for seed in SEEDS]
        peer = geometric_mean([tuned(run) for run in runs])
        rows.append([f"{heard} anchors{', worn' * worn}", f"{100 * peer:.1f}"])
        for given in (runs, map(without_maps, runs)):
            ours, inside = np.transpose([score(run) for run in given])
            rows[-1] += [f"{peer / geometric_mean(ours):.2f}x", percent(inside.mean())]
    print(Table(["simulated office", "peer, cm", "map", "inside", "no map", "inside"], rows))
