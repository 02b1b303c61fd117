"""Time the direction methods against Root-MUSIC, on one core: python benchmarks/doa_speed.py

The networks are timed through `DoaEstimator`, with its input checks, signal gate and hold. Both
Root-MUSICs are timed bare. Each figure is the median of several rounds in which all take turns.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import time
from functools import partial

import numpy as np
from doa_cases import estimator, paper_path, print_table, simulate
from doa_py.algorithm import root_music as peer_root_music
from doa_py.arrays import UniformLinearArray

from twaa_uwb_localization.doa.root_music import root_music

ROUNDS, SINGLE_FRAMES, SPACING = 9, 2000, 0.4
NETWORKS = ("mlp", "hsnn", "hsnn_soft")


def microseconds(jobs, frames):
    taken = {name: [] for name in jobs}
    for _ in range(ROUNDS + 1):
        for name, job in jobs.items():
            start = time.process_time()
            job()
            taken[name].append(time.process_time() - start)
    return {name: np.median(times[1:]) / frames * 1e6 for name, times in taken.items()}  # the first compiles


def report(title, times):
    baseline = min(value for name, value in times.items() if "Root-MUSIC" in name)
    rows = [(name, f"{value:.2f}", f"{baseline / value:.1f}x") for name, value in times.items()]
    print_table(title, ["Method", "us per frame", "Against the faster Root-MUSIC"], rows)


def frame_by_frame(frames):
    stamps, matrices = frames.time[:SINGLE_FRAMES].tolist(), list(frames.correlation[:SINGLE_FRAMES])
    # doa-py takes samples. The fewest that have this matrix as their covariance keep its cost down.
    samples = [np.hstack([root, -root]) for root in np.linalg.cholesky(matrices)]
    array = UniformLinearArray(4, SPACING)

    def peer():
        return [-peer_root_music(each, 1, array, 3e8, "rad")[0] for each in samples]

    def ours():
        return [root_music(matrix[None], SPACING)[0] for matrix in matrices]

    def network(tracker):
        for stamp, matrix in zip(stamps, matrices, strict=True):
            tracker.update(stamp, matrix, frames.spacing, 300)

    print(f"The two Root-MUSICs differ by at most {np.nanmax(np.abs(np.subtract(peer(), ours()))):.1e} rad.")
    jobs = {"Root-MUSIC, doa-py": peer, "Root-MUSIC, ours": ours}
    return microseconds(jobs | {name: partial(network, estimator(name)) for name in NETWORKS}, SINGLE_FRAMES)


def at_once(frames):
    jobs = {"Root-MUSIC, ours": partial(root_music, frames.correlation, SPACING)}
    return microseconds(
        jobs | {name: partial(estimator(name).run, frames) for name in NETWORKS}, len(frames.time)
    )


if __name__ == "__main__":
    np.seterr(invalid="ignore")  # doa-py gives NaN where the phase step is too large for any angle
    path = simulate(*paper_path(), seed=0, snr_db=0)
    report("Frame by frame", frame_by_frame(path))
    report("8001 frames at once", at_once(path))
