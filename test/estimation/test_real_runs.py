"""The worst error of each public run, which an average would hide.

The bounds are about half above what the runs give. They catch a jump; they do not prove accuracy.
"""

import constants
import fusion
import numpy as np
import pytest
import stress
from recordings import data_set, errors

from twaa_uwb_localization.estimation.config import Config

WORST = {  # m, by run or by data set
    "cmu-cic0": 4.5,
    "cmu-scott0": 1.3,
    "frisbee-aroundsquare": 1.4,
    "frisbee-blockingbeacon": 3.0,
    "ghent": 0.7,
    "hanyang": 2.4,
    "iasl": 0.7,
    "inrol": 1.2,
    "intel-1": 25.0,
    "intel-3": 30.0,
    "intel-4": 9.0,
    "isas": 1.7,
    "labyrinth": 0.9,
    "lias": 0.35,
    "murp": 4.0,
    "plaza": 7.0,
    "rcv": 1.2,
    "rtt": 6.0,
    "starloc": 1.1,
    "tiers": 1.0,
    "util": 3.5,  # on the ground, where its differences are metres off
}


@pytest.fixture(scope="module")
def trials(recordings):
    return fusion.trials(recordings)


def test_no_run_jumps_or_is_called_inconsistent(trials):
    for trial in trials:
        fixes = trial.locate()
        error = np.linalg.norm(errors(trial.run, fixes.time, fixes.position)[:, : trial.axes], axis=1)
        assert np.nanmax(error) < (WORST.get(trial.name) or WORST[data_set(trial.name)]), trial.name
        assert stress.inconsistent(fixes) < 0.12, trial.name


def test_bursts_and_true_jumps_in_real_ranges(trials):
    """Where each anchor answers several times a second."""
    names = ("frisbee-aroundsquare", "hanyang-nlos-3", "inrol-1", "isas-1", "lias-fast", "starloc4-loop1")
    chosen = [trial for trial in trials if trial.group == "radio" and trial.name in names]
    assert chosen
    for trial in chosen:
        worst, far, inconsistent = stress.bursts(trial)
        assert worst < 1.3 and far < 0.03 and inconsistent < 0.15, trial.name
        length, seconds = stress.jump(trial)
        assert length > 1.5 and seconds < 3, trial.name


def test_the_benchmark_of_unfitted_constants_unfits_them_all():
    fitted = {name for name, spec in Config.specs().items() if "fitted" in spec.help}
    assert len(fitted) > 30 and fitted <= set(constants.UNFITTED)
