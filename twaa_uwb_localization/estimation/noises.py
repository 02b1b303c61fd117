"""What the ranges show of their own errors: each link's white noise, and how often paths are blocked."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.rows import Record
from twaa_uwb_localization.estimation.sensors import nlos
from twaa_uwb_localization.estimation.state import MOST_LINKS


@inner
def learn_noise(estimator: Record, row: Record, residual: float, variance: float) -> None:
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
    share = max(row.noise / variance, config.noise_share)
    noise = max(slot.noise[link], level) * (
        1 + config.noise_rate * share * (min(score, config.most_score) - 1)
    )
    slot.noise[link] = min(noise, max(config.most_noise**2, config.noise_ratio**2 * level))


@inner
def learn_blocked_share(estimator: Record, verdict: nlos.Verdict) -> None:
    """How often paths are blocked here."""
    config = estimator.config
    rate = max(1 / (estimator.noise_count + config.share_start), config.share_rate)
    blocked = estimator.blocked_share + rate * (verdict.long - estimator.blocked_share)
    estimator.blocked_share = min(max(blocked, config.least_blocked), config.most_blocked_share)


@inner
def coarseness(estimator: Record) -> float:
    """A radio that is noisier than UWB has larger errors of every kind. The first level is a mere guess."""
    config = estimator.config
    known = min(max(estimator.listened / config.coarse_time - 1, 0.0), 1.0)
    return max(math.sqrt(estimator.noise_level) / config.usual_noise, 1.0) ** known
