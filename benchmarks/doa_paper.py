"""Reproduce the HSNN paper on simulated frames: python benchmarks/doa_paper.py [tables] [snr] [sectors]

tables: the paper's test statistics for the shipped networks. snr: RMSE on its path, also as a plot.
sectors: 2, 4 and 8 sectors with windows up to 8, each trained afresh. The signal gate is off throughout.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from doa_cases import SNRS, estimator, paper_path, print_table, rmse, simulate
from matplotlib.figure import Figure

from twaa_uwb_localization.doa.design import ArrayDesign, choose_model
from twaa_uwb_localization.doa.estimator import DoaEstimator
from twaa_uwb_localization.doa.settings import CLOTH_SPACING, DoaSettings, TrainSettings
from twaa_uwb_localization.doa.train_paper import FIELD, PaperTrainer
from twaa_uwb_localization.files.models import load_doa_models

SEEDS, TRAINING_SEEDS = range(5), range(3)
PLOT = Path(__file__).resolve().parents[1] / "docs/benchmarks/direction_snr.png"
PAPER_ERRORS = {  # worst and mean error in percent of 160 degrees, and correlation
    "MLP": (16.36, 2.157, 0.9942),
    "Sector 1": (15.20, 3.190, 0.8289),
    "Sector 2": (4.95, 0.846, 0.9866),
    "Sector 3": (5.17, 0.844, 0.9868),
    "Sector 4": (15.18, 3.218, 0.8345),
}
PAPER_ACCURACIES = (97.89, 97.82, 97.91, 97.93)


def shipped(method):
    return choose_model(load_doa_models(DoaSettings(method=method)), 4, CLOTH_SPACING, 300)


def tables():
    trainer = PaperTrainer(ArrayDesign.of(shipped("hsnn")), TrainSettings())
    x, angles = trainer.samples(120_000, -FIELD, FIELD, np.random.default_rng(2024))
    sector = ((angles + FIELD) // (FIELD / 2)).astype(int)
    (mlp,), (hsnn,) = (shipped(method).run(x=x.astype(np.float32)) for method in ("mlp", "hsnn"))
    tested = [(mlp[:, 0], angles), *((hsnn[sector == k, 4 + k], angles[sector == k]) for k in range(4))]
    rows = []
    for (name, paper), (found, true) in zip(PAPER_ERRORS.items(), tested, strict=True):
        errors = 100 * np.abs(found - true) / (2 * FIELD)
        worst = errors[: len(errors) // 10].max()  # it grows with the count, so over as many as the paper's
        ours = (f"{worst:.2f}", f"{errors.mean():.3f}", f"{np.corrcoef(found, true)[0, 1]:.4f}")
        rows.append([name, *(f"{a} ({b})" for a, b in zip(ours, paper, strict=True))])
    print_table("Angle networks (the paper's in brackets)", ["Network", "Worst, %", "Mean, %", "r"], rows)
    right = [100 * np.mean((hsnn[:, k] >= 0.5) == (sector == k)) for k in range(4)]
    rows = [["Ours", *(f"{value:.2f}" for value in right)], ["Paper", *PAPER_ACCURACIES]]
    print_table("Sector identified, %", ["", *(f"Sector {k + 1}" for k in range(4))], rows)


def paths():
    return [[simulate(*paper_path(), seed, snr_db=snr) for seed in SEEDS] for snr in SNRS]


def errors_by_snr(make, runs, **stated):
    return [np.mean([rmse(make().run(replace(run, **stated)), run) for run in seeds]) for seeds in runs]


def snr():
    runs = paths()
    curves = {
        "Root-MUSIC, told 0.5": errors_by_snr(
            lambda: estimator("root_music", gate=False), runs, spacing=(0.5, 0.5)
        ),
        "Root-MUSIC, told 0.4": errors_by_snr(lambda: estimator("root_music", gate=False), runs),
        "MLP": errors_by_snr(lambda: estimator("mlp", gate=False), runs),
    }
    for window in (1, 2, 3):
        curves[f"HSNN, window {window}"] = errors_by_snr(
            lambda w=window: estimator("hsnn", gate=False, window=w), runs
        )
    curves["hsnn_soft"] = errors_by_snr(lambda: estimator(gate=False), runs)
    rows = [[name, *(f"{value:.2f}" for value in curve)] for name, curve in curves.items()]
    print_table("RMSE on the paper's path, degrees", ["SNR, dB", *SNRS], rows)

    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    for (name, curve), style in zip(
        curves.items(), ("x:", "+:", "s--", "^-", "v-", "D-", "ko-"), strict=True
    ):
        axes.semilogy(SNRS, curve, style, label=name, markersize=5)
    ticks = [0.5, 1, 2, 5, 10, 20, 50, 100]
    axes.set_yticks(ticks, map(str, ticks))
    axes.set(xlabel="SNR, dB", ylabel="RMSE, degrees", title="The paper's path, simulated")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(PLOT, dpi=110)


def sectors():
    design, runs, rows = ArrayDesign.of(shipped("hsnn")), paths(), []
    for count in (2, 4, 8):
        networks = [
            PaperTrainer(design, TrainSettings(seed, samples=5000)).hsnn(count) for seed in TRAINING_SEEDS
        ]
        for window in range(1, 9):
            settings = DoaSettings(method="hsnn", window=window, gate=False)
            each = np.array(
                [errors_by_snr(lambda n=n, s=settings: DoaEstimator(s, [n]), runs) for n in networks]
            )
            cells = [f"{value:.1f}" for value in np.median(each, axis=0)]
            rows.append([count, window, *cells, f"{each[:, -2].min():.0f}-{each[:, -2].max():.0f}"])
    header = ["Sectors", "Window", *(f"{snr} dB" for snr in SNRS), f"Range at {SNRS[-2]} dB"]
    rows = [["-" if "nan" in str(cell) else cell for cell in row] for row in rows]  # never a consensus
    print_table("RMSE, degrees: the median of three trainings", header, rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tables, snr, sectors)}
    for name in sys.argv[1:] or parts:
        parts[name]()
