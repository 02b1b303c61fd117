"""What each heuristic earns, and how constants chosen on other data sets fare on a new one."""

import numpy as np
from fusion import Constants, Trial, folder_from_flags, peer_scores, print_leads, trials
from recordings import data_set, geometric_mean

from twaa_uwb_localization.evaluation.table import Table

# The values that switch each heuristic off.
HEURISTICS = {
    "learning offsets, scale and pattern": {"learn_offsets": False},
    "a scale": {"range_scale": 1e-6},
    "the antenna's pattern": {"pattern_sigma": 1e-6},
    "a bias common to all ranges": {"common_bias": 0.0},
    "time-correlated biases": {"bias_sigma": 1e-4},
    "learning their size": {"least_bias_scale": 1.0, "most_bias_scale": 1.0},
    "learning each link's noise": {"noise_rate": 0.0},
    "learning the noise level": {"level_rate": 0.0, "level_start": 1e-9, "start_noise": 0.0},
    "blocked paths": dict.fromkeys(("blocked_share", "least_blocked"), 1e-6),
    "their lasting": {"blocked_time": 1e-3},
    "lasting short errors": {"short_share": 0.0},
    "larger errors for a noisier radio": {"usual_noise": 1e3},
    "a drifting common offset": {"common_drift": 0.0},
    "challengers": {"restart_odds": 1e3},
    "learning the process noise": {"least_noise_scale": 1.0, "most_noise_scale": 1.0},
    "holding the linearisation point while standing": {"jitter": 0.0, "wobble": 0.0},
    "following the mirror image": {"flat_layout": 0.0},
    "a limit on how fast a sensor loses belief": {"evidence_rate": 1e9},
    "slow headings for an IMU": {"heading_rate": 1e9},
    "a delay between the sensors": {"delay": 0.0},
    "the odometry's own errors": dict.fromkeys(("odometry_scale", "turn_scale", "veer"), 0.0),
}

# Every fitted constant, at the first value that it was given.
FIRST_GUESSES = {
    "unlearning": 1.0,
    "common_offset": 0.22,
    "anchor_offset": 0.05,
    "offset_drift": 0.001,
    "range_scale": 0.05,
    "bias_sigma": 0.04,
    "bias_time": 4.0,
    "bias_reach": 1.0,
    "least_bias_scale": 0.5,
    "most_bias_scale": 16.0,
    "common_bias": 1.0,
    "difference_bias": 2.0,
    "pattern_left": 0.55,
    "pattern_time": 25.0,
    "by_azimuth": 0.6,
    "by_twice_azimuth": 0.5,
    "by_steepness": 1.0,
    "range_sigma": 0.04,
    "start_noise": 0.2,
    "most_noise": 0.15,
    "excess": 0.2,
    "blocked_time": 5.0,
    "blocked_reach": 2.0,
    "least_blocked": 0.02,
    "short_share": 0.03,
    "start_sigma": 1.0,
    "climb_noise": 0.14,
    "least_noise_scale": 0.02,
    "most_noise_scale": 55.0,
    "accelerometer_noise": 0.05,
    "imu_adapt_time": 1.8,
    "odometry_turn_noise": 0.02,
    "veer_noise": 0.01,
}
# Those that have no such value on record, rounded to a power of ten, which leaves little of their fitting.
ROUNDED = ("pattern_sigma", "difference_noise", "noise_rate", "climb_time", "adapt_time", "adapt_cycles")
UNFITTED = FIRST_GUESSES | {name: 10.0 ** round(np.log10(getattr(Constants, name))) for name in ROUNDED}
STEP, WORTH = 2.0, 0.003  # a constant moves if halving or doubling it gains this much on the other sets


def scores(all_trials: list[Trial], constants: dict) -> np.ndarray:
    return np.array([trial.score(**constants) for trial in all_trials])


def ablations(all_trials: list[Trial]) -> None:
    """A heuristic is needed by a data set that does over 3% worse without it, with some sensor."""
    shipped, rows = scores(all_trials, {}), []
    kinds = np.array([f"{data_set(trial.name)}, {trial.group}" for trial in all_trials])
    for name, constants in HEURISTICS.items():
        each = scores(all_trials, constants) / shipped
        ratios = {kind: geometric_mean(each[kinds == kind]) for kind in np.unique(kinds)}
        needed, worst = (
            {kind.split(",")[0] for kind in ratios if ratios[kind] > 1.03},
            max(ratios, key=ratios.get),
        )
        mean = geometric_mean(list(ratios.values()))
        rows.append([name, f"{mean:.3f}", f"{ratios[worst]:.2f} ({worst})", str(len(needed))])
    print(Table(["without", "RMSE against the default's", "at worst", "sets that need it"], rows), end="\n\n")


def left_out(all_trials: list[Trial]) -> None:
    """One run's score is noisy, so the choice also rests on a half of each."""
    whole = [trial for trial in all_trials if trial.group != "blackouts"]
    fitted_on = whole + [trial.halves()[2] for trial in whole if trial.group == "radio"]
    base, sets = np.log(scores(fitted_on, UNFITTED)), np.array([data_set(trial.name) for trial in fitted_on])
    gains = {
        (name, factor): base - np.log(scores(fitted_on, UNFITTED | {name: value * factor}))
        for name, value in UNFITTED.items()
        for factor in (1 / STEP, STEP)
    }
    peers, leads = peer_scores(all_trials), {"unfitted": [], "set left out": []}
    for trial in all_trials:
        others = [sets == other for other in np.unique(sets) if other != data_set(trial.name)]
        worth = {move: np.mean([gain[members].mean() for members in others]) for move, gain in gains.items()}
        moves = sorted((move for move in worth if worth[move] > WORTH), key=worth.get)
        # All are made at once, and many mend the same thing, so each goes half the way.
        chosen = UNFITTED | {name: UNFITTED[name] * factor**0.5 for name, factor in moves}
        for found, constants in zip(leads.values(), (UNFITTED, chosen), strict=True):
            found.append((trial, peers[trial.group, trial.name] / trial.score(**constants)))
    for title, found in leads.items():
        print_leads(title, found)


if __name__ == "__main__":
    every_trial = trials(folder_from_flags(__doc__))
    ablations(every_trial)
    left_out(every_trial)
