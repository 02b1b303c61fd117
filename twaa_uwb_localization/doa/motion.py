"""The ways a bearing moves, as interacting Kalman models over one state.

The state is the sine that the frames show, the rate of turn, the two phases of the gait's sway, and
the cloth's stretch. The last three have unit variance. Slow cloth scales the sine that is shown, and
keeping the stretch as a state stops that error from being averaged away as if it were noise.
"""

import math

import numpy as np

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.records import Floats

SINE, RATE, SWAY, SWAY_AHEAD, STRETCH = range(5)
STATES = 5

# A row per way of moving. Jitter is scatter from frame to frame that no matrix shows, as echoes cause.
MODE = np.dtype(
    [(name, float) for name in ("share", "dwell", "rate", "rate_time", "sway", "pace", "sway_time", "jitter")]
)
MODES = np.array(
    [
        # share, dwell s, rate rad/s, its time s, sway rad, pace Hz, its time s, jitter in sine
        (0.15, 10.0, 0.02, 1.0, 0.0, 1.0, 2.0, 0.0),  # standing
        (0.15, 20.0, 1.0, 20.0, 0.0, 1.0, 2.0, 0.0),  # sweeping past
        (0.25, 4.0, 0.1, 0.5, 0.07, 0.9, 2.0, 0.0),  # walking
        (0.25, 4.0, 0.1, 0.5, 0.07, 1.7, 1.5, 0.0),  # walking fast
        (0.1, 0.5, 2.2, 0.4, 0.07, 1.2, 1.0, 0.0),  # turning
        (0.03, 20.0, 0.2, 1.0, 0.0, 1.0, 2.0, 0.04),  # echoes
        (0.02, 20.0, 0.1, 1.0, 0.0, 1.0, 2.0, 0.2),  # strong echoes
    ],
    MODE,
)


@compiled
def start(modes: np.ndarray, weights: Floats, x: Floats, p: Floats, sine: float, variance: float) -> None:
    x[:], p[:] = 0.0, 0.0
    for k in range(len(modes)):
        weights[k], x[k, SINE] = modes[k].share, sine
        p[k, SINE, SINE], p[k, RATE, RATE] = variance, modes[k].rate ** 2
        p[k, SWAY, SWAY] = p[k, SWAY_AHEAD, SWAY_AHEAD] = p[k, STRETCH, STRETCH] = 1.0


@compiled
def mix(modes: np.ndarray, weights: Floats, x: Floats, p: Floats, step: float) -> None:
    """Let each mode lose weight to a pool and draw from it. The pool is the last row of `x` and `p`."""
    pool, leaving, drawing = len(modes), 0.0, 0.0
    x[pool], p[pool] = 0.0, 0.0
    for k in range(pool):
        share = weights[k] * step / (step + modes[k].dwell)
        weights[k] -= share
        leaving, drawing = leaving + share, drawing + modes[k].share / modes[k].dwell
        _blend(x, p, pool, k, share / (leaving + 1e-300))
    for k in range(pool):
        share = leaving * modes[k].share / modes[k].dwell / drawing
        weights[k] += share
        _blend(x, p, k, pool, share / (weights[k] + 1e-300))


@compiled
def _blend(x: Floats, p: Floats, into: int, other: int, share: float) -> None:
    """Replace a normal law by the one with the moments of its mixture with another."""
    for i in range(STATES):
        apart = (1 - share) * (x[other, i] - x[into, i])
        for j in range(STATES):
            p[into, i, j] += share * (p[other, i, j] - p[into, i, j] + apart * (x[other, j] - x[into, j]))
    for i in range(STATES):
        x[into, i] += share * (x[other, i] - x[into, i])


@compiled
def predict(
    modes: np.ndarray,
    x: Floats,
    p: Floats,
    step: float,
    slope: float,
    cloth_kept: float,
    link_before: float,
    link: float,
) -> None:
    """Advance every mode. `slope` is sine per radian; a link is sine per unit of stretch."""
    for k in range(len(modes)):
        mode = modes[k]
        rate_kept, sway_kept = 1 / (1 + step / mode.rate_time), 1 / (1 + step / mode.sway_time)
        phase = 2 * math.pi * mode.pace * step
        cos, sin = sway_kept * math.cos(phase), sway_kept * math.sin(phase)
        turn, sway = slope * step * (1 + rate_kept) / 2, slope * mode.sway
        f = (turn, sway, link_before, link, rate_kept, cos, sin, cloth_kept)

        x[k, 0], x[k, 1], x[k, 2], x[k, 3], x[k, 4] = _move(f, x[k, 0], x[k, 1], x[k, 2], x[k, 3], x[k, 4])
        for i in range(STATES):
            row = _move(f, p[k, i, 0], p[k, i, 1], p[k, i, 2], p[k, i, 3], p[k, i, 4])
            p[k, i, 0], p[k, i, 1], p[k, i, 2], p[k, i, 3], p[k, i, 4] = row
        for i in range(STATES):
            column = _move(f, p[k, 0, i], p[k, 1, i], p[k, 2, i], p[k, 3, i], p[k, 4, i])
            p[k, 0, i], p[k, 1, i], p[k, 2, i], p[k, 3, i], p[k, 4, i] = column

        rate_noise = mode.rate**2 * (1 - rate_kept**2)
        for state, noise, effect in (
            (RATE, rate_noise, slope * step / 2),
            (SWAY, 1 - sway_kept**2, sway),
            (SWAY_AHEAD, 1 - sway_kept**2, 0.0),
            (STRETCH, 1 - cloth_kept**2, link),
        ):
            p[k, state, state] += noise
            p[k, state, SINE] += noise * effect
            p[k, SINE, state] += noise * effect
            p[k, SINE, SINE] += noise * effect**2
        p[k, SINE, SINE] += rate_noise * (slope * step) ** 2 / 12


@compiled
def _move(
    f: tuple[float, ...], sine: float, rate: float, sway: float, ahead: float, stretch: float
) -> tuple[float, float, float, float, float]:
    """The transition matrix times a vector, without the matrix's zeros."""
    turn, swing, link_before, link, rate_kept, cos, sin, cloth_kept = f
    swayed, stretched = cos * sway + sin * ahead, cloth_kept * stretch
    sine += turn * rate + swing * (swayed - sway) + link * stretched - link_before * stretch
    return sine, rate_kept * rate, swayed, cos * ahead - sin * sway, stretched


@compiled
def correct(x: Floats, p: Floats, k: int, shift: float, shrink: float) -> None:
    """Kalman's update of mode k, from the first and second derivative of the log-evidence by the sine."""
    column = (p[k, 0, SINE], p[k, 1, SINE], p[k, 2, SINE], p[k, 3, SINE], p[k, 4, SINE])
    for i in range(STATES):
        x[k, i] += shift * column[i]
        for j in range(STATES):
            p[k, i, j] -= shrink * column[i] * column[j]
