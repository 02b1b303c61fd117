"""How fast the cloth changes, and so how much of a frame's error the next frame repeats.

Crumpling moves the elements' gains, which a turn of the wearer leaves alone. A bank of Kalman filters
follows the channels' levels, each for one memory, and those that predict them best tell the memory.
"""

import math

import numpy as np
from numpy.typing import NDArray

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.doa.gate import MOST_SNAPSHOTS, SIGNAL, Verdicts
from twaa_uwb_localization.records import Complexes, Floats

MEMORIES = (1e-5, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)  # s
# Taking slow cloth for fast makes a bearing overconfident, so slow is the first guess.
LOG_PRIOR = (-3.0, -5.0, -4.0, -3.0, -2.0, -1.0, 0.0, 0.0, 0.0)
EVIDENCE_FRAMES, SPREAD_FRAMES = 500, 1000


def cloth_state(elements: int, rigid: bool) -> NDArray[np.void]:
    bank = len(MEMORIES)
    fields = [("levels", float, (bank, elements)), ("variances", float, bank), ("evidence", float, bank)]
    state = np.zeros(1, [*fields, *((name, float) for name in ("time", "frames", "spread", "memory"))])
    state["time"], state["memory"] = -np.inf, np.inf if rigid else MEMORIES[-1]
    return state


@compiled
def follow_cloth(
    state: NDArray[np.void],
    times: Floats,
    matrices: Complexes,
    snapshots: Floats,
    verdicts: Verdicts,
    memories: Floats,
) -> None:
    """Fill in, for each frame, the time over which the cloth loses 1/e of its correlation."""
    cloth, elements = state[0], matrices.shape[1]
    levels = np.empty(elements)
    for n in range(len(times)):
        if verdicts[n, 0] >= SIGNAL and cloth.memory < np.inf:
            coherence = 0.0
            for i in range(elements):
                levels[i] = math.log(matrices[n, i, i].real)
                for j in range(i):
                    pair = matrices[n, i, j]
                    coherence += (
                        (pair.real**2 + pair.imag**2) / matrices[n, i, i].real / matrices[n, j, j].real
                    )
            levels -= levels.mean()
            unshared = max(1 - coherence / (elements * (elements - 1) / 2), 0.01)
            noise = unshared / max(min(snapshots[n], MOST_SNAPSHOTS) - 0.5, 0.5)
            if math.isfinite(levels[0] + noise) and times[n] != cloth.time:
                _update(cloth, levels, noise, abs(times[n] - cloth.time))
                cloth.time = times[n]
        memories[n] = cloth.memory


@compiled
def _update(cloth: np.record, levels: Floats, noise: float, step: float) -> None:
    freedom, square = len(levels) - 1, 0.0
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
        total, mean = total + weight, mean + weight * math.log(MEMORIES[k])
    cloth.memory = math.exp(mean / total)
