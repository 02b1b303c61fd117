"""How fast the cloth changes, and so how much of a frame's error the next frame repeats.

Crumpling moves the elements' gains, which a turn of the wearer leaves alone. A bank of Kalman filters
follows the channels' levels, each for one memory, and those that predict them best tell the memory.
Gains may also fade or stand still on their own, so the ratios of the gaps correct it when they can be seen.
"""

import math

import numpy as np

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.doa.gate import MOST_SNAPSHOTS, SIGNAL, Verdicts
from twaa_uwb_localization.doa.state import State, make_state
from twaa_uwb_localization.records import Complexes, Floats

MEMORIES = np.array([1e-5, 0.003, 0.01, 0.03, 0.07, 0.15, 0.3, 0.7, 1.5, 3.0, 10.0, 300.0])  # s
LOG_MEMORIES = np.log(MEMORIES)
# Taking slow cloth for fast makes a bearing overconfident, so slow is the first guess.
LOG_PRIOR = np.array([-3.0, -5.0, -4.0, -3.0, -2.5, -2.0, -1.0, -0.5, 0.0, 0.0, 0.0, -1.0])
EVIDENCE_FRAMES, SPREAD_FRAMES, GAP_FRAMES = 500, 1000, 200
CLEAR_STEP, CLEAR_NOISE = 0.3, 0.1  # least mean phase step (rad), and most noise against it, to show the gaps
LEAST_GAP_NOISE = 1e-4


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
        ratios=np.zeros(elements - 1),
        has_gaps=False,
        gap_frames=0.0,
        gap_spread=0.0,
        gap_change=0.0,
        gap_noise=0.0,
    )


@compiled
def follow_cloth(
    state: State, times: Floats, matrices: Complexes, snapshots: Floats, verdicts: Verdicts, memories: Floats
) -> None:
    """Fill in, for each frame, the time over which the cloth loses 1/e of its correlation."""
    cloth = state[0]
    for n in range(len(times)):
        step, count = abs(times[n] - cloth.time), min(snapshots[n], MOST_SNAPSHOTS) - 0.5
        if verdicts[n, 0] >= SIGNAL and cloth.memory < np.inf and step > 0:
            noise = _measure_levels(cloth, matrices[n]) / count
            if math.isfinite(noise):
                cloth.memory, cloth.time = _memory_of_levels(cloth, noise, step), times[n]
                _compare_gaps(cloth, matrices[n], count)
                if cloth.gap_frames >= GAP_FRAMES / 5 and cloth.gap_spread > 4 * cloth.gap_noise:
                    # Noise only adds to the change, so the gaps last at least this many frames.
                    frames = cloth.gap_spread / (cloth.gap_change + 1e-9)
                    cloth.memory = (
                        MEMORIES[0]
                        if frames < 1.4
                        else max(cloth.memory, (frames - 1.4) * min(step, 0.1) / 2)
                    )
        memories[n] = cloth.memory


@compiled
def _measure_levels(cloth: np.record, matrix: Complexes) -> float:
    """Leave the log levels about their mean in `measured`. Gives their noise for a single snapshot."""
    elements, mean, shared = len(matrix), 0.0, 0.0
    for i in range(elements):
        cloth.measured[i] = math.log(matrix[i, i].real)
        mean += cloth.measured[i] / elements
        for j in range(i):
            shared += _squared_coherence(matrix, i, j) / (elements * (elements - 1) / 2)
    for i in range(elements):
        cloth.measured[i] -= mean
    # What the channels share moves their levels alike, and goes with the mean.
    return max(1 - shared, 0.01) if math.isfinite(mean) else np.nan


@compiled
def _squared_coherence(matrix: Complexes, i: int, j: int) -> float:
    pair, power = matrix[i, j], matrix[i, i].real
    return (pair.real / power * pair.real + pair.imag / power * pair.imag) / matrix[j, j].real


@compiled
def _compare_gaps(cloth: np.record, matrix: Complexes, snapshots: float) -> None:
    """Running means of how unequal the gaps are, and of how much that changes from frame to frame."""
    gaps, mean, noise = len(matrix) - 1, 0.0, 0.0
    for i in range(gaps):
        cloth.measured[i] = math.atan2(matrix[i + 1, i].imag, matrix[i + 1, i].real)
        mean += cloth.measured[i] / gaps
        noise += (1 / _squared_coherence(matrix, i + 1, i) - 1) / snapshots / gaps
    had_gaps, spread, change = cloth.has_gaps, 0.0, 0.0
    cloth.has_gaps = abs(mean) > CLEAR_STEP and noise < (CLEAR_NOISE * mean) ** 2
    for i in range(gaps):
        ratio = cloth.measured[i] / mean - 1
        cloth.has_gaps &= abs(ratio) < 1  # else a phase has wrapped
        spread, change = spread + ratio**2 / gaps, change + (ratio - cloth.ratios[i]) ** 2 / 2 / gaps
        cloth.ratios[i] = ratio
    cloth.gap_frames *= 1 - 1 / GAP_FRAMES
    if cloth.has_gaps and had_gaps:
        cloth.gap_frames += 1
        cloth.gap_spread += (spread - cloth.gap_spread) / cloth.gap_frames
        cloth.gap_change += (change - cloth.gap_change) / cloth.gap_frames
        cloth.gap_noise += (noise / mean**2 + LEAST_GAP_NOISE - cloth.gap_noise) / cloth.gap_frames


@compiled
def _memory_of_levels(cloth: np.record, noise: float, step: float) -> float:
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
    return math.exp(mean / total)
