"""The error from offsets that the path has not yet revealed: a consider covariance.

The filter is most accurate with a small prior on the offsets, but those of a cheap kit are much larger.
For a constant state with the prior variance s0, the position's error follows the state by P[x, state] / s0.
So a true variance s1 adds (s1 - s0) times that vector's outer product.
"""

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import (
    COMMON_OFFSET,
    OFFSET,
    TAG_OFFSETS,
    Hypothesis,
    leader,
    slot_state,
)
from twaa_uwb_localization.estimation.integrity.status import kit_sigma, widen
from twaa_uwb_localization.estimation.memory import Anchor, Estimator
from twaa_uwb_localization.estimation.rows import Range
from twaa_uwb_localization.estimation.sensors.range import anchor_sigma
from twaa_uwb_localization.geometry import vector
from twaa_uwb_localization.records import Floats

KIT_COMMON = 1.2  # of that: what they and an unseen tag may have in common
KIT_WEIGHT = 0.5  # anchors: that prior's weight against the offsets revealed; chosen
MOST_OFFSET = 0.15  # m: more of a learned offset is a fault in the site


@inner
def kit_variance(row: Range, squares: float, revealed: float, config: Config) -> float:
    """s1, from a prior and the `squares` of as many offsets as are `revealed`, which show the kit."""
    return (KIT_WEIGHT * kit_sigma(row, config) ** 2 + squares) / (KIT_WEIGHT + revealed)


@inner
def consider(estimator: Estimator, row: Range) -> None:
    body, config, total = estimator.body, estimator.config, estimator.monitor.widening
    best, prior = leader(estimator.banks[estimator.leading]), anchor_sigma(row, config) ** 2
    squares = revealed = 0.0
    for slot in range(estimator.used_slots):
        state = slot_state(body, slot) + OFFSET
        squares += best.state[state] ** 2
        revealed += max(1 - best.covariance[state, state] / prior, 0.0)
    more = max(kit_variance(row, squares, revealed, config) - prior, 0.0)
    for slot in range(estimator.used_slots):
        _add(total, best, slot_state(body, slot) + OFFSET, prior, more)
    for state in range(TAG_OFFSETS, body.first_bearing):
        _add(total, best, state, prior, more)
    common = (KIT_COMMON * kit_sigma(row, config) / body.common_sigma) ** 2  # in units of its prior
    _add(total, best, COMMON_OFFSET, 1.0, max(common - 1, 0.0))


@inner
def _add(total: Floats, hypothesis: Hypothesis, state: int, prior: float, more: float) -> None:
    prior = max(prior, hypothesis.covariance[state, state], 1e-12)  # the smoother raises it
    widen(total, vector(hypothesis.covariance[state]), more / prior**2)


@inner
def learned(estimator: Estimator, anchor: Anchor) -> float:
    """An offset that the filter has learned is no misfit, up to what a kit's can be."""
    if anchor.slot < 0:
        return 0.0
    offset = leader(estimator.banks[estimator.leading]).state[
        slot_state(estimator.body, anchor.slot) + OFFSET
    ]
    return min(max(offset, -MOST_OFFSET), MOST_OFFSET)
