"""Soft consensus: the product of the frames' sector probabilities, with room for motion in between.

A track (motion.py) carries the consensus so far. Beside it, each sector holds the odds that the
gateway is there instead. Those odds find the first bearing, and take over when the track is wrong.
"""

import math

import numpy as np
from numpy.typing import NDArray

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.doa import motion
from twaa_uwb_localization.doa.features import Singles
from twaa_uwb_localization.doa.gate import FADING, ONSET, Verdicts
from twaa_uwb_localization.doa.motion import SINE, STATES, STRETCH
from twaa_uwb_localization.records import Floats

OUTLIER_FLOOR = 1e-3  # of the mean probability: no one frame can rule a sector out
JUMP_RATE, FADED_JUMP_RATE = 0.02, 5.0  # per second, with a signal and while it is missing
TAKEOVER_ODDS = 5.0
RIVAL_DIFFUSION = 0.1  # sine^2 per second
PEAK_WIDTH = 0.35  # sine; what lies within it of the best sector starts a track
FRESH_BELOW = 0.35  # correlation of the cloth from one frame to the next
LONGEST_STEP = 2.0  # s; a track says nothing after that
T = np.array([1.0, 1.0, 0.2, 0.0, 0, 0])


def consensus_state(
    sectors: int, reach: float, scale: float, stretch: float, shift: float
) -> NDArray[np.void]:
    """`scale` is the array's spacing over the model's; `stretch` and `shift` are sigmas of its errors."""
    modes = len(motion.MODES)
    scalars = "reach scale stretch shift time slope slow".split()
    state = np.zeros(
        1,
        [
            ("weights", float, modes),
            ("x", float, (modes + 1, STATES)),
            ("p", float, (modes + 1, STATES, STATES)),
            ("odds", float, sectors),
            ("likelihood", float, sectors),
            *((name, float) for name in scalars),
        ],
    )
    state["reach"], state["scale"], state["stretch"], state["shift"] = reach, scale, stretch, shift
    state["time"] = -np.inf
    return state


@compiled
def agree(
    state: NDArray[np.void],
    modes: NDArray[np.void],
    times: Floats,
    verdicts: Verdicts,
    memories: Floats,
    true: Singles,
    apparent: Singles,
    bearings: Floats,
    T: Floats,
) -> None:
    """Fill in each frame's angle and sigma from the network's two sets of sector probabilities."""
    track = state[0]
    weights, x, p, odds, likelihood = track.weights, track.x, track.p, track.odds, track.likelihood
    width = 2 * track.reach / (len(odds) - 1)
    # Sectors that the array can show: the field of view, widened by its errors.
    margin = max(int((track.reach - track.scale * (1 + 2 * track.stretch) - 2 * track.shift) / width), 0)

    for n in range(len(times)):
        bearings[n, 0] = np.nan
        if verdicts[n, 0] < FADING:
            continue
        step = max(times[n] - track.time, 0.0)
        restart, track.time = verdicts[n, 0] == ONSET or step > LONGEST_STEP, times[n]
        kept = math.exp(-step / (memories[n] * T[0]))
        slow_before, track.slow = track.slow, restart or kept > FRESH_BELOW
        total = 0.0
        for sector in range(len(odds)):
            probability = apparent[n, sector] if track.slow else true[n, sector]
            likelihood[sector] = probability * len(odds) + OUTLIER_FLOOR
            total += probability
        if not math.isfinite(total):  # a dead channel
            likelihood[:] = 1.0

        if restart:
            odds[:] = 0.0
            odds[margin : len(odds) - margin] = likelihood[margin : len(odds) - margin]
            _take_over(modes, weights, x, p, odds, 0.0, track.reach)
        else:
            link = _link(track, _mean_sine(weights, x))
            motion.mix(modes, weights, x, p, step)
            motion.predict(modes, x, p, step, track.slope, kept, link * slow_before, link * track.slow)
            evidence = _weigh_modes(modes, weights, x, p, likelihood, track.reach)
            jump = step * (FADED_JUMP_RATE if verdicts[n, 0] == FADING else JUMP_RATE)
            spread = RIVAL_DIFFUSION * step * (track.scale / width) ** 2
            if _weigh_rivals(odds, likelihood, evidence, margin, jump, spread) > TAKEOVER_ODDS:
                _take_over(modes, weights, x, p, odds, 1.0, track.reach)

        sine, variance = _true_sine(track, weights, x, p, T)
        angle, variance, cosine = _angle(sine / track.scale, math.sqrt(variance) / track.scale)
        track.slope = track.scale * max(cosine, T[2])
        doubt = _doubt(odds, _mean_sine(weights, x), track.reach) / track.scale**2
        bearings[n, 0], bearings[n, 1] = angle, math.sqrt(variance + doubt)


@compiled
def _mean_sine(weights: Floats, x: Floats) -> float:
    sine = 0.0
    for k in range(len(weights)):
        sine += weights[k] * x[k, SINE]
    return sine


@compiled
def _link(track: np.record, sine: float) -> float:
    """How far one sigma of the array's slow error moves the sine."""
    return math.copysign(math.sqrt((track.stretch * sine) ** 2 + track.shift**2), sine)


@compiled
def _weigh_modes(
    modes: NDArray[np.void], weights: Floats, x: Floats, p: Floats, likelihood: Floats, reach: float
) -> float:
    """Multiply each mode's normal law by the sectors' likelihood and keep the moments. Gives the evidence."""
    last, evidence = len(likelihood) - 1, 0.0
    width = 2 * reach / last
    for k in range(len(modes)):
        centre = min(max((x[k, SINE] + reach) / width, 0.0), last)
        variance = min((p[k, SINE, SINE] + modes[k].jitter ** 2) / width**2 + 0.3, last**2)
        first = math.floor(centre - 4.5 * math.sqrt(variance))
        # Each density follows from the one before by two products, which saves an exponential a sector.
        density, ratio = 1.0, math.exp((centre - first - 0.5) / variance)
        decay = math.exp(-1 / variance)
        before = before_mean = before_square = after = after_mean = after_square = 0.0
        for sector in range(first, math.ceil(2 * centre - first) + 1):
            offset, weighed = sector - centre, density * likelihood[min(max(sector, 0), last)]
            before, after = before + density, after + weighed
            before_mean, after_mean = before_mean + density * offset, after_mean + weighed * offset
            before_square += density * offset * offset
            after_square += weighed * offset * offset
            density, ratio = density * ratio, ratio * decay
        # Moments are compared on the same grid, so that its coarseness cancels.
        before_mean, after_mean = before_mean / before, after_mean / after
        narrowing = (after_square / after - after_mean**2) / (before_square / before - before_mean**2)
        stated = p[k, SINE, SINE] + modes[k].jitter ** 2 + 0.3 * width**2
        motion.correct(x, p, k, (after_mean - before_mean) * width / stated, (1 - narrowing) / stated)
        weights[k] *= after / before
        evidence += weights[k]
    for k in range(len(modes)):
        weights[k] = max(weights[k] / evidence, 1e-30)
    return evidence


@compiled
def _weigh_rivals(
    odds: Floats, likelihood: Floats, evidence: float, margin: int, jump: float, spread: float
) -> float:
    """Blur the odds by `spread` sectors squared, add the chance of a jump, and weigh the frame in."""
    first, end = margin, len(odds) - margin
    passed = spread / (1 + spread + math.sqrt(1 + 2 * spread))  # up and then down adds that variance
    seed, running, total = jump / (end - first) + 1e-30, 0.0, 0.0
    for sector in range(first, end):
        odds[sector] = running = passed * running + (1 - passed) * (odds[sector] + seed)
    running, scale = 0.0, 1 / evidence
    for sector in range(end - 1, first - 1, -1):
        running = passed * running + (1 - passed) * odds[sector]
        odds[sector] = running * likelihood[sector] * scale
        total += odds[sector]
    return total


@compiled
def _take_over(
    modes: NDArray[np.void],
    weights: Floats,
    x: Floats,
    p: Floats,
    odds: Floats,
    track_odds: float,
    reach: float,
) -> None:
    """Start the track from the best peak. The other peaks, and the old track, stay on as its rivals."""
    width = 2 * reach / (len(odds) - 1)
    old = min(max(round((_mean_sine(weights, x) + reach) / width), 0), len(odds) - 1)
    best, half = np.argmax(odds), int(PEAK_WIDTH / width)
    total = mean = square = 0.0
    for sector in range(max(best - half, 0), min(best + half + 1, len(odds))):
        sine = sector * width - reach
        total, mean, square = (
            total + odds[sector],
            mean + odds[sector] * sine,
            square + odds[sector] * sine**2,
        )
        odds[sector] = 0.0
    odds[old] += track_odds
    odds /= total
    mean /= total
    motion.start(modes, weights, x, p, mean, max(square / total - mean**2, 0.3 * width**2))


@compiled
def _true_sine(track: np.record, weights: Floats, x: Floats, p: Floats, T: Floats) -> tuple[float, float]:
    """The mean and variance over all modes, with the cloth's stretch taken out."""
    link = _link(track, _mean_sine(weights, x)) * track.slow
    mean = square = 0.0
    for k in range(len(weights)):
        sine = x[k, SINE] - link * x[k, STRETCH]
        variance = p[k, SINE, SINE] - 2 * link * p[k, SINE, STRETCH] + link**2 * p[k, STRETCH, STRETCH]
        mean, square = mean + weights[k] * sine, square + weights[k] * (variance + sine**2)
    return mean, max(square - mean**2, 1e-8) * T[1] + T[3] * link**2


@compiled
def _angle(sine: float, sigma: float) -> tuple[float, float, float]:
    """Mean, variance and mean cosine of an angle that is uniform but for a normal likelihood of its sine."""
    sine = min(max(sine, -1 - 2 * sigma), 1 + 2 * sigma)
    low, high = math.asin(max(sine - 4 * sigma, -1.0)), math.asin(min(sine + 4 * sigma, 1.0))
    nodes = 16
    step = (high - low) / nodes
    turn = complex(math.cos(step), math.sin(step))
    phasor = complex(math.cos(low + step / 2), math.sin(low + step / 2))
    total = mean = square = cosine = 0.0
    for node in range(nodes):
        weight = math.exp(-0.5 * ((phasor.imag - sine) / sigma) ** 2)
        total, cosine = total + weight, cosine + weight * phasor.real
        mean, square = mean + weight * node, square + weight * node * node
        phasor *= turn
    mean /= total
    return low + (mean + 0.5) * step, (square / total - mean**2) * step**2, cosine / total


@compiled
def _doubt(odds: Floats, sine: float, reach: float) -> float:
    """The variance that the rivals add."""
    width, total, square = 2 * reach / (len(odds) - 1), 1.0, 0.0
    for sector in range(len(odds)):
        total += odds[sector]
        square += odds[sector] * (sector * width - reach - sine) ** 2
    return square / total
