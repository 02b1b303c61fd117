"""Which floor a body is on: the bands next to its own are hypotheses, under the one rule.

The ranges weigh them, and so does which anchors are heard at all, since few signals pass a slab.
"""

import math

from twaa_uwb_localization.building.walls import Walls, storey_at
from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.filter import bands, ekf
from twaa_uwb_localization.estimation.filter.state import (
    FORECAST,
    HEIGHT,
    POSITION,
    RADIO,
    VELOCITY,
    WHEELS,
    Hypothesis,
    block,
    leader,
)
from twaa_uwb_localization.estimation.memory import Anchor, Estimator
from twaa_uwb_localization.estimation.rows import Range
from twaa_uwb_localization.estimation.sensors import obstacles
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.estimation.supervisor.hypotheses import count_takeover
from twaa_uwb_localization.geometry import unit

CLIMB = 0.5  # m/s: between that on stairs and that in a lift


@inner
def challenge(estimator: Estimator, walls: Walls, rows: Rows[Range], step: float) -> None:
    """Enter each band that the estimate presses on, or towards which anchors are heard."""
    body, bank, above, below = estimator.body, estimator.banks[RADIO], False, False
    if body.bands == 1 or not estimator.started:
        return
    for hypothesis in bank.hypotheses[: bank.count]:
        hypothesis.log_weight -= hypothesis.band % 2 * min(step, 2.0) * estimator.config.stairs_cost
    best = leader(bank)
    z, sigma = best.state[HEIGHT], math.sqrt(abs(best.covariance[HEIGHT, HEIGHT]))
    for row in rows:
        side = storey_at(walls, row.paths[0].anchor[2]) - storey_at(walls, z)
        above, below = above or side > 0, below or side < 0
    odds = math.log(min(estimator.config.floor_changes * max(step, 0.1), 0.1))
    for sign, heard, pressed in (
        (1, above, z + sigma >= body.high[2]),
        (-1, below, z - sigma <= body.low[2]),
    ):
        next_exists = bands.exists(body, best.band + sign)
        if (heard or pressed or best.band % 2 == 1) and next_exists:
            _enter(estimator, best.band + sign, odds)
        if (heard or (pressed and not next_exists)) and best.band % 2 == 0:
            _enter(estimator, best.band + 2 * sign, odds)


@inner
def _enter(estimator: Estimator, band: int, odds: float) -> None:
    """A copy of the leader takes the place of one that has fallen below the odds of changing band now."""
    bank, body = estimator.banks[RADIO], estimator.body
    best, index = leader(bank), bank.count
    for other in range(bank.count):
        if bank.hypotheses[other].band == band and bank.hypotheses[other].branch == best.branch:
            if bank.hypotheses[other].log_weight > best.log_weight + odds - 1:
                return
            index = other
    if index == len(bank.hypotheses) or not bands.exists(body, band):
        return
    bank.hypotheses[index] = best
    rival, bank.count = bank.hypotheses[index], max(bank.count, index + 1)
    rival.log_weight += odds
    low, high, z = body.edges[band], body.edges[band + 1], best.state[HEIGHT]
    if abs(band - best.band) == 2:
        _move(rival, band, bands.within(body, band, z + low - body.low[2]), (high - low) ** 2 / 12, 0.0)
        for axis in range(2):  # which were fitted to the wrong height
            rival.covariance[axis, axis] += estimator.config.start_sigma**2 / 4
    else:
        _move(rival, band, bands.within(body, band, z), min(high - low, 1.0) ** 2 / 4, band % 2 * CLIMB)


@inner
def _move(hypothesis: Hypothesis, band: int, z: float, variance: float, climb: float) -> None:
    hypothesis.band, hypothesis.linearised_at[2] = band, z
    ekf.reset(hypothesis, HEIGHT, z, variance)
    ekf.reset(hypothesis, VELOCITY + 2, 0.0, climb**2)


@inner
def weigh(estimator: Estimator, walls: Walls, anchors: Rows[Anchor], rows: Rows[Range]) -> None:
    """The same anchors stay heard until the body moves on, so hearing them again says little."""
    bank, config = estimator.banks[RADIO], estimator.config
    renewal = 1 / config.hearing_time + unit(block(leader(bank), VELOCITY))[1] / config.blocked_reach
    for hypothesis in bank.hypotheses[: bank.count if estimator.body.bands > 1 else 0]:
        place = obstacles.hearing(walls, anchors, block(hypothesis, POSITION), config)
        for row in rows:
            new = 0.0 if row.unusable else -math.expm1(-row.interval * renewal)
            hypothesis.log_weight += new * obstacles.log_heard(walls, row, place, config)


@inner
def follow(estimator: Estimator) -> None:
    """The aided banks take their band from the radios. In a lift, wheels know nothing of the height."""
    best = leader(estimator.banks[RADIO])
    reported = leader(estimator.banks[estimator.leading])
    if reported.band != best.band:
        count_takeover(estimator, reported, best, False)
    for bank in estimator.banks[WHEELS:FORECAST]:
        for hypothesis in bank.hypotheses[: bank.count]:
            if hypothesis.band != best.band or (best.band % 2 == 1 and bank.motion == WHEELS):
                climb = best.band % 2 * CLIMB * (bank.motion != WHEELS)
                _move(hypothesis, best.band, best.state[HEIGHT], best.covariance[HEIGHT, HEIGHT], climb)
