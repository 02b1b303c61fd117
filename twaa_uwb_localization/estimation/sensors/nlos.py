"""A path is clear or blocked (NLOS), and now and then a reading is nonsense. Ranges and TDoA share this.

A clear path's error is Gaussian. A blocked one adds an excess that is never negative, and has Lomax's heavy
tail. Whether a link is blocked is a Markov chain, which forgets with time and with travel.
"""

import math
from typing import NamedTuple

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import ekf
from twaa_uwb_localization.estimation.filter.state import MOST_LINKS, VELOCITY, Hypothesis, block
from twaa_uwb_localization.estimation.rows import Path, Range
from twaa_uwb_localization.geometry import unit

EXCESS_REACH = 20.0  # m: the range at which a blocked path adds twice as much
DIFFERENCE_EXCUSE = 0.75  # obstacles can explain any difference, so they excuse less

LOGISTIC = 1.702  # makes the logistic function follow the normal distribution's integral


class Verdict(NamedTuple):
    """What the mixture makes of one residual."""

    score: float  # minus the derivative of the log likelihood, and its own derivative: see ekf.correct
    information: float
    log_likelihood: float
    long: float  # the probabilities that a blocked path has made it long, or short, and that it is nonsense
    short: float
    nonsense: float


@inner
def update(
    hypothesis: Hypothesis, row: Range, residual: float, variance: float, share: float, config: Config
) -> Verdict:
    """Correct the state, and each path's probability of being blocked. `share` is that of any path."""
    difference, link, blocked = row.reference >= 0, row.tag % MOST_LINKS, hypothesis.blocked
    own, other = row.paths[0].slot, row.paths[1].slot if difference else -1
    kept = memory(row.interval, unit(block(hypothesis, VELOCITY))[1], config)
    first, second = chance(row.paths[0], share, config), chance(row.paths[1], share, config) * difference
    first += kept * (blocked[own, link] - first) * (own >= 0)
    second += kept * (blocked[other, link] - second) * (other >= 0)
    if difference:  # where both paths are blocked, either may be the longer
        long, short, shared = first * (1 - second / 2), second * (1 - first / 2), first / (2 - first)
    else:
        long, short, shared = first * (1 - config.short_share), first * config.short_share, 1.0
    lasting = kept * max(first, second)
    repeats = (1 + lasting) / max(1 - lasting, 1e-6)
    held = 0.0 if difference or own < 0 else lasting * hypothesis.excess[own, link]
    priors = long, short, config.nonsense_share
    verdict = judge(residual, variance, usual_excess(row, config), priors, repeats, held)

    # A reading that could be either widens the covariance, but by no more than a clear one narrows it.
    ekf.correct(hypothesis, verdict.score, max(verdict.information, -1 / variance))
    hypothesis.log_likelihood = verdict.log_likelihood
    hypothesis.excuse = DIFFERENCE_EXCUSE * (verdict.long + verdict.short) if difference else verdict.long
    if own >= 0:
        blocked[own, link] = verdict.long + first * verdict.nonsense + shared * verdict.short
        hypothesis.excess[own, link] = held + (1 - lasting) * residual
    if other >= 0:
        blocked[other, link] = verdict.short + second * (verdict.nonsense + verdict.long / (2 - second))
    return verdict


@inner
def chance(path: Path, share: float, config: Config) -> float:
    """That it is blocked, if that of a path with nothing known in its way is `share`."""
    return 1 - (1 - share) * (1 - config.slab_blocks * (path.slabs > 0)) / (
        1 + config.wall_blocks * path.delay
    )


@inner
def usual_excess(row: Range, config: Config) -> float:
    """The median of what a blocked path adds. A longer path meets more walls."""
    slabs = row.paths[0].slabs + row.paths[1].slabs
    return config.excess * row.coarseness * (1 + abs(row.range) / EXCESS_REACH) + config.slab_excess * slabs


@inner
def memory(interval: float, speed: float, config: Config) -> float:
    """The share of a link's state that outlasts this interval."""
    return math.exp(-interval * (1 / config.blocked_time + speed / config.blocked_reach))


@inner
def judge(
    residual: float,
    variance: float,
    excess: float,
    priors: tuple[float, float, float],
    repeats: float,
    held: float,
) -> Verdict:
    """`priors` are those of long, short and nonsense.

    An excess lasts, so `repeats` readings through one obstacle say no more than one, and only by how
    far they depart from the excess that is `held` from before.
    """
    sigma, size = math.sqrt(variance), abs(residual)
    wide, (long, short, nonsense) = excess + sigma, priors
    clear = (1 - long - short) * math.exp(-(size**2) / (2 * variance)) / (math.sqrt(2 * math.pi) * sigma)
    edge, tail = 1 / (1 + math.exp(-LOGISTIC * size / sigma)), 1 / (wide + size)
    along, against = (long, short) if residual > 0 else (short, long)
    along, against = along * edge * wide * tail**2, against * (1 - edge) / wide
    wild = nonsense * wide * tail**2 / 2
    total = clear + along + against + wild
    clear, along, against, wild = clear / total, along / total, against / total, wild / total

    # As in expectation-maximisation, each part is a Gaussian about zero, so exact ranges give an exact fix.
    direct, indirect = clear + against, along + wild
    weak = 1 / (variance + repeats * (excess + abs(residual - held)) ** 2 / 2)
    pulls = residual / variance, weak * (residual - held)
    score, spread = direct * pulls[0] + indirect * pulls[1], direct * indirect * (pulls[0] - pulls[1]) ** 2
    long, short = (along, against) if residual > 0 else (against, along)
    return Verdict(score, direct / variance + indirect * weak - spread, math.log(total), long, short, wild)
