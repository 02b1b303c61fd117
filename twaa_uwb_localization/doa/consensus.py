"""Soft consensus: the product of the frames' sector probabilities, with room for motion in between.

Sines here are those that the network sees: the true ones times `scale`.
"""

import math

import numpy as np

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.doa import motion, posterior, rivals
from twaa_uwb_localization.doa.gate import FADING, ONSET, Verdicts
from twaa_uwb_localization.doa.motion import JITTER, MODES, SINE
from twaa_uwb_localization.doa.state import State, make_state
from twaa_uwb_localization.learning.runner import Singles
from twaa_uwb_localization.records import Floats

OUTLIER_FLOOR = 1e-3  # of the mean probability: no one frame can rule a sector out
JUMP_RATE, FADED_JUMP_RATE = 0.012, 5.0  # per second, with a signal and while it is missing
TAKEOVER_ODDS = 5.0
FRESH_BELOW = 0.35  # correlation of the cloth from one frame to the next
LEAST_COSINE = 0.15  # lets the track leave the array's end
LONGEST_STEP = 2.0  # s; a track says nothing after that
ASSUMED_STEP = 0.005  # s, where the stamps do not advance
CLEAR_PEAK = 0.35  # the best sector's probability in a frame with next to no noise
# Factors on the variance for noisy and for clear frames, with which the 95% interval holds in simulation.
FRESH_FACTORS, SLOW_FACTORS = (1.0, 0.7), (1.1, 1.0)
MOST_NUDGE = 0.2
GRID_BLUR = 0.3  # sectors^2; a narrower normal law could fall between them


def consensus_state(sectors: int, reach: float, scale: float, stretch: float, shift: float) -> State:
    """`stretch` and `shift` are the sigmas of the factor and the term by which the array errs in sine."""
    width = 2 * reach / (sectors - 1)
    shown = scale * (1 + 2 * stretch) + 2 * shift
    return make_state(
        reach=reach,
        width=width,
        margin=max(int((reach - shown) / width), 0),  # sectors at each end that the array cannot show
        scale=scale,
        stretch=stretch,
        shift=shift,
        time=-np.inf,
        slope=scale,
        slow=True,
        likelihood=np.zeros(sectors),
        odds=np.zeros(sectors),
        **motion.motion_fields(),
        **posterior.posterior_fields(),
    )


@compiled
def agree(
    state: State,
    times: Floats,
    verdicts: Verdicts,
    memories: Floats,
    chances: Singles,
    smear: Singles,
    out: Floats,
) -> None:
    """Fill in each frame's angle and sigma from the network's two sets of sector probabilities."""
    track = state[0]
    sectors = len(track.odds)
    for n in range(len(times)):
        out[n, 0] = np.nan
        if verdicts[n, 0] < FADING:
            continue
        step = times[n] - track.time if times[n] > track.time + 1e-9 else ASSUMED_STEP
        restart, fading = verdicts[n, 0] == ONSET or step > LONGEST_STEP, verdicts[n, 0] == FADING
        cloth_kept, was_slow = math.exp(-step / memories[n]), track.slow
        track.time, track.slow = times[n], restart or cloth_kept > FRESH_BELOW

        true, apparent = chances[n, :sectors], chances[n, sectors:]
        heard = apparent if track.slow else true
        for sector in range(sectors):  # a dead channel gives NaN, and says nothing
            track.likelihood[sector] = (heard[sector] * sectors if heard[sector] >= 0 else 1) + OUTLIER_FLOOR

        if restart:
            for sector in range(sectors):
                track.odds[sector] = track.likelihood[sector]
            rivals.take_over(track, 0.0, 0.0)
        else:
            _advance(track, step, cloth_kept, was_slow, FADED_JUMP_RATE if fading else JUMP_RATE)
        renewed = min(1 - cloth_kept, MOST_NUDGE) if track.slow and not restart else 0.0
        out[n, 0], out[n, 1] = _bearing(track, true, apparent, smear, renewed)
        if not fading:
            posterior.learn_field(track, step)


@compiled
def _advance(track: np.record, step: float, cloth_kept: float, was_slow: bool, jump_rate: float) -> None:
    """Let the track and its rivals move, and weigh the frame's likelihood into both."""
    sine = motion.moments(track, 0.0)[0]
    link, bend = _link(track, sine), 0.0 if track.slow else -sine / track.slope
    motion.mix(track, step)
    motion.predict(track, step, track.slope, bend, cloth_kept, link * was_slow, link * track.slow)
    for mode in range(len(MODES)):
        _weigh(track, mode)
    if rivals.weigh(track, sine, motion.reweigh(track, step), step, jump_rate * step) > TAKEOVER_ODDS:
        rivals.take_over(track, sine, 1.0)


@compiled
def _bearing(
    track: np.record, true: Singles, apparent: Singles, smear: Singles, renewed: float
) -> tuple[float, float]:
    """The angle and its sigma. What the limits show goes back into the track, as far as the cloth is new."""
    shown = motion.moments(track, 0.0)[0]
    link = _link(track, shown) * track.slow
    sine, variance = motion.moments(track, link)
    angle, angle_variance, limited, limited_variance, cosine = posterior.angle_of(
        track, sine, math.sqrt(variance), true, apparent, smear
    )
    if renewed:
        narrowed = max(1 - limited_variance / variance, 0.0)
        motion.nudge(track, link, variance, renewed * (limited - sine), 0.8 * renewed * narrowed)
    if len(smear):  # clear frames pin the angle against the cloth's hard limits better than a normal law says
        peak = 0.0
        for chance in apparent:
            peak = chance if chance > peak else peak
        noisy, clear = SLOW_FACTORS if track.slow else FRESH_FACTORS
        angle_variance *= noisy + (clear - noisy) * min(peak / CLEAR_PEAK, 1.0)
    track.slope = track.scale * max(cosine, LEAST_COSINE)
    return angle, math.sqrt(angle_variance + rivals.doubt(track, shown) / track.scale**2)


@compiled
def _link(track: np.record, sine: float) -> float:
    """How far one sigma of the array's slow error moves the sine."""
    return math.copysign(math.sqrt((track.stretch * sine) ** 2 + track.shift**2), sine)


@compiled
def _weigh(track: np.record, mode: int) -> None:
    """Multiply the mode's normal law by the sectors' likelihood, and keep the mean and variance."""
    last, width = len(track.likelihood) - 1, track.width
    centre = min(max((track.x[mode, SINE] + track.reach) / width, 0.0), last)
    stated = track.p[mode, SINE, SINE] + MODES[mode, JITTER] ** 2 + GRID_BLUR * width**2
    variance = min(stated / width**2, last * last)
    first = math.floor(centre - 4 * math.sqrt(variance))
    # Each density follows from the one before by two products, which saves an exponential a sector.
    density, ratio, decay = 1.0, math.exp((centre - first - 0.5) / variance), math.exp(-1 / variance)
    before = before_mean = before_square = after = after_mean = after_square = 0.0
    for sector in range(first, math.ceil(2 * centre - first) + 1):
        offset, weighed = sector - centre, density * track.likelihood[min(max(sector, 0), last)]
        before, after = before + density, after + weighed
        before_mean, after_mean = before_mean + density * offset, after_mean + weighed * offset
        before_square += density * offset * offset
        after_square += weighed * offset * offset
        density, ratio = density * ratio, ratio * decay
    # Moments are compared on the same grid, so that its coarseness cancels.
    before_mean, after_mean = before_mean / before, after_mean / after
    narrowing = (after_square / after - after_mean**2) / (before_square / before - before_mean**2)
    shift = (after_mean - before_mean) * width / stated
    motion.learn_pace(track, mode, shift)
    motion.correct(track, mode, 0.0, shift, (1 - narrowing) / stated)
    track.evidence[mode] = after / before
