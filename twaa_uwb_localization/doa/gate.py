"""The signal gate in front of every method, and the hold behind it.

The gate looks only at coherences, R_ij / sqrt(R_ii R_jj), so unequal channels do not open it. Noise
makes them random and a signal repeats them: summed over frames, a signal too faint for one shows.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammainccinv

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.doa.settings import DoaSettings
from twaa_uwb_localization.records import BearingStatus, Complexes, Floats

# What the gate makes of a frame. From FADING on, a method sees it.
NOT_FINITE, SILENT, FADING, SIGNAL, ONSET = range(5)
NO_SIGNAL, TRACKING, HELD = map(int, BearingStatus)

KEPT = (0.0, 0.75, 0.94, 0.985, 0.996)  # sums over about 1, 4, 16, 64 and 256 frames
PREDICTOR = 2  # the sum that says what the next frame should show
LONGEST_SUM = 1.0  # s; a bearing does not stand still for longer
FALSE_OPENING, FALSE_STAYING = 1e-8, 1e-4  # chances per frame and sum; each opening is then held
CLOSING_EVIDENCE = 7.0  # log-likelihood for "the signal has gone"
MOST_SNAPSHOTS = 1000  # past this, a receiver's own crosstalk outweighs the noise of the estimate
POOR_FIT = 0.75  # length of the mean phasor between neighbours; a plane wave gives 1
HERMITIAN_TOLERANCE = 1e-3
HELD_TURN_RATE = 0.8  # rad/s, by which the sigma of a held bearing grows

Verdicts = NDArray[np.int8]


def gate_state(elements: int, settings: DoaSettings, phase_steps: tuple[float, ...] = ()) -> NDArray[np.void]:
    """One gateway's gate and hold, as the single record that the compiled loops work on."""
    pairs = elements * (elements - 1) // 2
    scalars = "on hold floor opening staying time heard doubt fit angle sigma given".split()
    state = np.zeros(
        1,
        [
            ("sums", float, (len(KEPT), 2 * pairs)),
            ("weights", float, len(KEPT)),
            ("variances", float, len(KEPT)),
            ("expected", float, 2 * pairs),
            ("undo", complex, (elements - 1,)),
            *((name, float) for name in scalars),
        ],
    )
    state["on"], state["hold"], state["floor"] = settings.gate, settings.hold, settings.min_coherence**2
    state["opening"], state["staying"] = gammainccinv(pairs, [FALSE_OPENING, FALSE_STAYING])
    state["undo"] = np.exp(-1j * np.array(phase_steps or 0.0))
    state["time"] = state["heard"] = -np.inf
    state["fit"] = state["angle"] = np.nan
    return state


@compiled
def first_malformed(matrices: Complexes) -> int:
    """The index of the first finite matrix that cannot be a correlation matrix, or -1."""
    for n in range(len(matrices)):
        for i in range(matrices.shape[1]):
            for j in range(i + 1):
                lower, upper = matrices[n, i, j], matrices[n, j, i]
                power = matrices[n, i, i].real * matrices[n, j, j].real
                skew = (lower.real - upper.real) ** 2 + (lower.imag + upper.imag) ** 2
                excess = lower.real**2 + lower.imag**2 - power
                wrong = skew > HERMITIAN_TOLERANCE**2 * power or excess > HERMITIAN_TOLERANCE * power
                if (wrong or matrices[n, i, i].real < 0) and np.isfinite(matrices[n]).all():
                    return n
    return -1


@compiled
def screen(
    state: NDArray[np.void], times: Floats, matrices: Complexes, snapshots: Floats, verdicts: Verdicts
) -> None:
    """Fill a row of `verdicts` per frame: what the gate makes of it, and whether it fits poorly."""
    gate, elements = state[0], matrices.shape[1]
    coherences, scales = np.empty(elements * (elements - 1)), np.empty(elements)
    for n in range(len(matrices)):
        total, least = times[n], np.inf
        for i in range(elements):
            least = min(least, matrices[n, i, i].real)
            scales[i] = 1 / math.sqrt(matrices[n, i, i].real)
            for j in range(elements):
                total += matrices[n, i, j].real + matrices[n, i, j].imag
        verdicts[n, 0], verdicts[n, 1] = NOT_FINITE, False
        if not math.isfinite(total):
            continue
        count, column = min(snapshots[n], MOST_SNAPSHOTS), 0
        for apart in range(1, elements):  # neighbours first
            for j in range(elements - apart):
                scale = scales[j + apart] * scales[j] * math.sqrt(count) if least > 0 else 0.0
                coherences[column] = matrices[n, j + apart, j].real * scale
                coherences[column + 1] = matrices[n, j + apart, j].imag * scale
                column += 2

        step = times[n] - gate.time
        if step < -gate.hold:  # the clock went back, as when a bag loops
            gate.heard, step = -np.inf, np.inf
        was_open, gate.time = gate.heard == gate.time, times[n]
        recent = times[n] - gate.heard <= gate.hold + 1e-6
        if _hears(gate, coherences, count, step, was_open and recent) or not gate.on:
            continues = recent or (not gate.on and step < np.inf)
            gate.fit = _fit(gate.fit if continues else np.nan, coherences, gate.undo, count)
            verdicts[n, 0], verdicts[n, 1] = SIGNAL if continues else ONSET, gate.fit < POOR_FIT
            gate.heard = times[n]
        else:
            verdicts[n, 0] = FADING if recent else SILENT


@compiled
def _hears(gate: np.record, coherences: Floats, snapshots: float, step: float, was_open: bool) -> bool:
    """Noise alone makes each coherence, scaled by the snapshots, a unit complex normal."""
    size, energy, surprise = len(coherences), 0.0, 0.0
    for k in range(size):
        energy += coherences[k] ** 2
        surprise += gate.expected[k] * (gate.expected[k] - 2 * coherences[k])
    floor = gate.floor * snapshots * size / 2
    # The sums would long outlast a signal, so a running test watches for its end and empties them.
    gate.doubt = 0.0 if energy > gate.opening + floor else max(gate.doubt + surprise, 0.0)
    most_kept = max(1 - step / LONGEST_SUM, 0.0)
    if gate.doubt > CLOSING_EVIDENCE:
        gate.doubt = most_kept = 0.0

    heard, threshold = False, gate.staying if was_open and most_kept else gate.opening
    for scale in range(len(KEPT)):
        kept, energy = min(KEPT[scale], most_kept), 0.0
        for k in range(size):
            gate.sums[scale, k] = kept * gate.sums[scale, k] + coherences[k]
            energy += gate.sums[scale, k] ** 2
        gate.weights[scale] = kept * gate.weights[scale] + 1
        gate.variances[scale] = kept * kept * gate.variances[scale] + 1
        heard |= energy > threshold * gate.variances[scale] + floor * gate.weights[scale] ** 2
    if not heard:
        gate.doubt = 0.0
    if gate.doubt == 0:
        share = 0.5 * heard / gate.weights[PREDICTOR]  # half, so that a fade is not taken for the end
        for k in range(size):
            gate.expected[k] = share * gate.sums[PREDICTOR, k]
    return heard


@compiled
def _fit(fit: float, coherences: Floats, undo: Complexes, snapshots: float) -> float:
    """A running mean of how alike the phase steps between neighbours are, over frames that show them."""
    total = 0j
    for gap in range(len(undo)):
        square = coherences[2 * gap] ** 2 + coherences[2 * gap + 1] ** 2
        if square < min(16.0, 0.7 * snapshots):
            return fit
        total += complex(coherences[2 * gap], coherences[2 * gap + 1]) * undo[gap] * (1 / math.sqrt(square))
    alike = math.sqrt(total.real**2 + total.imag**2) / len(undo)
    return alike if math.isnan(fit) else fit + 0.1 * (alike - fit)


@compiled
def hold(state: NDArray[np.void], times: Floats, verdicts: Verdicts, bearings: Floats) -> None:
    """Complete rows of angle, sigma and status. A method leaves NaN where it reached no consensus."""
    gate = state[0]
    for n in range(len(times)):
        verdict = verdicts[n, 0]
        if verdict in (SILENT, ONSET):
            gate.angle = np.nan
        if verdict >= SIGNAL and not math.isnan(bearings[n, 0]):
            gate.angle, gate.sigma, gate.given = bearings[n, 0], bearings[n, 1], times[n]
            bearings[n, 2] = TRACKING
        elif verdict == NOT_FINITE or math.isnan(gate.angle):
            bearings[n, 0], bearings[n, 1], bearings[n, 2] = np.nan, np.nan, NO_SIGNAL
        else:
            sigma = math.sqrt(gate.sigma**2 + (HELD_TURN_RATE * (times[n] - gate.given)) ** 2)
            bearings[n, 0], bearings[n, 1], bearings[n, 2] = gate.angle, sigma, HELD
