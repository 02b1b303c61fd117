"""How fast the cloth changes, and so how much of a frame's error the next frame repeats.

Crumpling moves the elements' gains, which a turn of the wearer leaves alone. A bank of Kalman filters
follows the channels' levels, each for one memory, and those that predict them best tell the memory.
"""

import math

import numpy as np

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.doa.gate import MOST_SNAPSHOTS, SIGNAL, Verdicts
from twaa_uwb_localization.doa.state import State, make_state
from twaa_uwb_localization.records import Complexes, Floats

MEMORIES = np.array([1e-5, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0])  # s
LOG_MEMORIES = np.log(MEMORIES)
# Taking slow cloth for fast makes a bearing overconfident, so slow is the first guess.
LOG_PRIOR = np.array([-3.0, -5.0, -4.0, -3.0, -2.0, -1.0, 0.0, 0.0, 0.0])
EVIDENCE_FRAMES, SPREAD_FRAMES = 500, 1000


def cloth_state(elements: int, rigid: bool) -> State:
    return make_state(
        memory=np.inf if rigid else MEMORIES[-1],
        time=-np.inf,
        frames=0.0,
        spread=0.0,
        measured=np.zeros(elements),
        levels=np.zeros((len(MEMORIES), elements)),
        variances=np.zeros(len(MEMORIES)),
        evidence=np.zeros(len(MEMORIES)),
    )


@compiled
def follow_cloth(
    state: State, times: Floats, matrices: Complexes, snapshots: Floats, verdicts: Verdicts, memories: Floats
) -> None:
    """Fill in, for each frame, the time over which the cloth loses 1/e of its correlation."""
    cloth, elements = state[0], matrices.shape[1]
    for n in range(len(times)):
        if verdicts[n, 0] >= SIGNAL and cloth.memory < np.inf and times[n] != cloth.time:
            mean = shared = 0.0
            for i in range(elements):
                power = matrices[n, i, i].real
                cloth.measured[i] = math.log(power)
                mean += cloth.measured[i] / elements
                for j in range(i):
                    pair, other = matrices[n, i, j], matrices[n, j, j].real
                    shared += (pair.real / power * pair.real + pair.imag / power * pair.imag) / other
            for i in range(elements):
                cloth.measured[i] -= mean
            # What the channels share moves their levels alike, and goes with the mean.
            unshared = max(1 - shared / (elements * (elements - 1) / 2), 0.01)
            noise = unshared / (min(snapshots[n], MOST_SNAPSHOTS) - 0.5)
            if math.isfinite(mean + noise):
                _update(cloth, noise, abs(times[n] - cloth.time))
                cloth.time = times[n]
        memories[n] = cloth.memory


@compiled
def _update(cloth: np.record, noise: float, step: float) -> None:
    levels, freedom, square = cloth.measured, len(cloth.measured) - 1, 0.0
    for level in levels:
        square += level * level / freedom
    cloth.frames = min(cloth.frames + 1, SPREAD_FRAMES)
    cloth.spread += (square - noise - cloth.spread) / cloth.frames
    spread, best = max(cloth.spread, 0.05 * noise), -np.inf

    for k in range(len(MEMORIES)):
        kept = math.exp(-min(step / MEMORIES[k], 30.0))
        variance = kept * kept * cloth.variances[k] + (1 - kept * kept) * spread
        gain, missed = variance / (variance + noise), 0.0
        for i in range(len(levels)):
            surprise = levels[i] - kept * cloth.levels[k, i]
            cloth.levels[k, i] = kept * cloth.levels[k, i] + gain * surprise
            missed += surprise * surprise
        cloth.variances[k] = gain * noise
        fit = -0.5 * (min(missed / (variance + noise), 50.0) + freedom * math.log(variance + noise))
        cloth.evidence[k] += fit - cloth.evidence[k] / EVIDENCE_FRAMES
        best = max(best, cloth.evidence[k])

    total = mean = 0.0
    for k in range(len(MEMORIES)):
        weight = math.exp(max(cloth.evidence[k] - best + LOG_PRIOR[k], -30.0))
        total, mean = total + weight, mean + weight * LOG_MEMORIES[k]
    cloth.memory = math.exp(mean / total)
