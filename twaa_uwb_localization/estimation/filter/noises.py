"""What the ranges show of their own errors: each link's white noise, and how often paths are blocked."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.filter.state import MOST_LINKS
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.rows import Range
from twaa_uwb_localization.estimation.sensors import nlos

NOISE_SHARE = 0.3  # least share of a jump between ranges that is blamed on noise
NOISE_RATIO = 4.0  # how much noisier than the level a sound link may be
SHARE_START = 100.0  # ranges: the weight of the first guess at the blocked share
SHARE_RATE = 0.002  # how far one range moves that share later on
MOST_BLOCKED_SHARE = 0.6  # or no link would ever count as clear
COARSE_TIME = 1.5  # s: before the noise level says what kind of radio it is
COARSE_COUNT = 15.0  # ranges: likewise


@inner
def learn_noise(estimator: Estimator, row: Range, residual: float, variance: float) -> None:
    """From the jump between a link's residuals, to which a wrong position or a lasting error adds nothing."""
    config, link = estimator.config, row.tag % MOST_LINKS
    if row.paths[0].slot < 0:
        return
    slot = estimator.slots[row.paths[0].slot]
    jump, slot.residual[link] = residual - slot.residual[link], residual
    if math.isnan(jump):
        return
    score, least = jump**2 / (2 * variance), config.range_sigma**2
    # The level follows the median over all links, at first quickly. 0.455 is a chi-square's median.
    estimator.noise_count += 1
    gain = max(config.level_rate, config.level_start / (estimator.noise_count + config.level_start))
    change = min(max(math.log(score / 0.455 + 1e-9) / 2, -1.0), 1.0)
    estimator.noise_level = level = max(estimator.noise_level * math.exp(gain * change), least)
    share = max(row.noise / variance, NOISE_SHARE)
    noise = max(slot.noise[link], level) * (
        1 + config.noise_rate * share * (min(score, config.most_score) - 1)
    )
    slot.noise[link] = min(noise, max(config.most_noise**2, NOISE_RATIO**2 * level))


@inner
def learn_blocked_share(estimator: Estimator, verdict: nlos.Verdict) -> None:
    """How often paths are blocked here."""
    config = estimator.config
    rate = max(1 / (estimator.noise_count + SHARE_START), SHARE_RATE)
    blocked = estimator.blocked_share + rate * (verdict.long - estimator.blocked_share)
    estimator.blocked_share = min(max(blocked, config.least_blocked), MOST_BLOCKED_SHARE)


@inner
def coarseness(estimator: Estimator) -> float:
    """A radio that is noisier than UWB has larger errors of every kind. The first level is a mere guess."""
    config = estimator.config
    known = min(
        max(min(estimator.listened / COARSE_TIME, estimator.noise_count / COARSE_COUNT) - 1, 0.0), 1.0
    )
    return max(math.sqrt(estimator.noise_level) / config.usual_noise, 1.0) ** known
