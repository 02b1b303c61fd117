"""The error from offsets that the path has not yet revealed: a consider covariance.

The filter is most accurate with a small prior on the offsets, but those of a cheap kit are much larger.
For a constant state with the prior variance s0, the position's error follows the state by P[x, state] / s0.
So a true variance s1 adds (s1 - s0) times that vector's outer product.
"""

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.integrity.status import kit_sigma, widen
from twaa_uwb_localization.estimation.rows import Record
from twaa_uwb_localization.estimation.sensors.range import anchor_sigma
from twaa_uwb_localization.estimation.state import COMMON_OFFSET, OFFSET, TAG_OFFSETS, leader, slot_state
from twaa_uwb_localization.geometry import vector


@inner
def kit_variance(row: Record, squares: float, revealed: float, config: Record) -> float:
    """s1, from a prior and the `squares` of as many offsets as are `revealed`, which show the kit."""
    return (config.kit_weight * kit_sigma(row, config) ** 2 + squares) / (config.kit_weight + revealed)


@inner
def consider(estimator: Record, row: Record) -> None:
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
    common = (config.kit_common * kit_sigma(row, config) / body.common_sigma) ** 2  # in units of its prior
    _add(total, best, COMMON_OFFSET, 1.0, max(common - 1, 0.0))


@inner
def _add(total: Record, hypothesis: Record, state: int, prior: float, more: float) -> None:
    prior = max(prior, hypothesis.covariance[state, state], 1e-12)  # the smoother raises it
    widen(total, vector(hypothesis.covariance[state]), more / prior**2)


@inner
def learned(estimator: Record, anchor: Record) -> float:
    """An offset that the filter has learned is no misfit, up to what a kit's can be."""
    if anchor.slot < 0:
        return 0.0
    offset = leader(estimator.banks[estimator.leading]).state[
        slot_state(estimator.body, anchor.slot) + OFFSET
    ]
    return min(max(offset, -estimator.config.most_offset), estimator.config.most_offset)
