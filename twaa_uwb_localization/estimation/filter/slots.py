"""Which anchors have states, so that the filter's cost does not grow with the site."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.filter import ekf, noises
from twaa_uwb_localization.estimation.filter.state import (
    COMMON_OFFSET,
    FORECAST,
    MOST_LINKS,
    OFFSET,
    RADIO,
    TAG_OFFSETS,
    WALL_DELAY,
    Hypothesis,
    leader,
    slot_state,
    store,
)
from twaa_uwb_localization.estimation.memory import Anchor, Estimator
from twaa_uwb_localization.estimation.round_geometry import anchors_used, path_count
from twaa_uwb_localization.estimation.rows import Range
from twaa_uwb_localization.estimation.sensors.range import anchor_sigma, common_sigma
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.geometry import vector

POOLED_CYCLES = 2.5  # for which an anchor counts as in use, so that one loss is no gap
LEAST_MEMORY = 1.0  # s: and at least this long
PACE_RATE = 0.05  # how far one range moves the usual time between a link's ranges


@inner
def admit(estimator: Estimator, anchors: Rows[Anchor], rows: Rows[Range]) -> None:
    """Give each usable range's anchors a slot, if one is free, and remember the range."""
    estimator.body.coarseness = coarse = noises.coarseness(estimator)
    for row in rows:
        row.noise, row.coarseness, row.unusable = 0.0, coarse, row.rejected
        if row.rejected:
            continue
        for bank in estimator.banks[: 0 if estimator.body.common_sigma else FORECAST]:
            for hypothesis in bank.hypotheses[: bank.count]:
                _set_priors(estimator, hypothesis, row)
        for end in range(path_count(row)):
            index = row.reference if end else row.anchor
            if anchors[index].slot < 0:
                _give_slot(estimator, anchors, index, row)
            row.paths[end].slot = place = anchors[index].slot
            if place >= 0:
                estimator.slots[place].heard_at = row.time
            noise = estimator.slots[place].noise[row.tag % MOST_LINKS]  # or, having no slot, another's
            row.noise += max(
                noise, estimator.noise_level, estimator.config.difference_noise**2 * (row.reference >= 0)
            )
        _note_pace(estimator, row)
        if row.paths[0].slot >= 0:
            estimator.latest[row.paths[0].slot] = row
    _grant_offsets(estimator, rows[0])


@inner
def _set_priors(estimator: Estimator, hypothesis: Hypothesis, row: Range) -> None:
    """They depend on what the correction knows of the devices, which the first range tells."""
    body, config = estimator.body, estimator.config
    body.common_sigma = body.common_sigma or common_sigma(row, config)
    body.anchor_sigma = anchor_sigma(row, config)
    for state in range(COMMON_OFFSET, body.first_slot):
        variance = config.learn_offsets if COMMON_OFFSET < state < body.first_bearing else 1.0
        variance = body.obstructed if state == WALL_DELAY else variance
        variance *= estimator.granted if state == COMMON_OFFSET else 1.0
        if TAG_OFFSETS <= state < body.first_bearing:
            variance *= body.anchor_sigma**2
        ekf.reset(hypothesis, state, 0.0, variance)


@inner
def adopt_verdicts(estimator: Estimator, hypothesis: Hypothesis, rows: Rows[Range], forgets: bool) -> None:
    """Start from least squares' outliers. What a refuted estimate has learned of the radios is forgotten."""
    if forgets:
        _set_priors(estimator, hypothesis, rows[0])
        for place in range(estimator.used_slots):
            _start_slot(estimator, hypothesis, place, 0.0, _offset_variance(estimator, rows[0]))
    for row in rows:
        if row.paths[0].slot >= 0 and not row.unusable:
            long, link = row.rejected and row.residual > 0, (row.paths[0].slot, row.tag % MOST_LINKS)
            hypothesis.blocked[link] = 0.99 if long else estimator.blocked_share
            hypothesis.excess[link] = row.residual if long else 0.0


@inner
def _offset_variance(estimator: Estimator, row: Range) -> float:
    config = estimator.config
    return config.learn_offsets * estimator.granted * anchor_sigma(row, config) ** 2


@inner
def _grant_offsets(estimator: Estimator, row: Range) -> None:
    """Widen the offsets' priors once the radio has proved coarse."""
    config, body, more = estimator.config, estimator.body, row.coarseness**2 - estimator.granted
    if more < estimator.granted / 2 or not config.learn_offsets:
        return
    estimator.granted += more
    for bank in estimator.banks[:FORECAST]:
        for hypothesis in bank.hypotheses[: bank.count]:
            hypothesis.covariance[COMMON_OFFSET, COMMON_OFFSET] += more / 2
            for place in range(estimator.used_slots):
                state = slot_state(body, place) + OFFSET
                hypothesis.covariance[state, state] += more * anchor_sigma(row, config) ** 2


@inner
def _give_slot(estimator: Estimator, anchors: Rows[Anchor], index: int, row: Range) -> None:
    """A new one, or that of the anchor that has been silent longest, which keeps its offset."""
    body, config, place = estimator.body, estimator.config, estimator.used_slots
    if place < body.most_slots:
        estimator.used_slots += 1
    else:
        place = 0
        for other in range(body.most_slots):
            place = other if estimator.slots[other].heard_at < estimator.slots[place].heard_at else place
        if row.time - estimator.slots[place].heard_at < config.longest_gap:
            return
        leaving, state = anchors[estimator.slots[place].anchor], slot_state(body, place) + OFFSET
        best = leader(estimator.banks[RADIO])
        leaving.slot, leaving.offset, leaving.variance = -1, best.state[state], best.covariance[state, state]

    anchor, slot = anchors[index], estimator.slots[place]
    anchor.slot, slot.anchor, slot.accepted_at = place, index, -math.inf
    slot.wall = math.nan
    store(slot.position, vector(anchor.position))
    estimator.latest[place].time = -math.inf
    for link in range(MOST_LINKS):
        slot.noise[link], slot.residual[link], slot.stamp[link] = config.range_sigma**2, math.nan, math.nan
    if math.isnan(anchor.offset):
        anchor.offset, anchor.variance = 0.0, _offset_variance(estimator, row)
    for bank in estimator.banks[:FORECAST]:
        for hypothesis in bank.hypotheses[: bank.count]:
            hypothesis.dimension = slot_state(body, estimator.used_slots)
            _start_slot(estimator, hypothesis, place, anchor.offset, anchor.variance)


@inner
def _start_slot(
    estimator: Estimator, hypothesis: Hypothesis, place: int, offset: float, variance: float
) -> None:
    first = slot_state(estimator.body, place)
    ekf.reset(hypothesis, first + OFFSET, offset, variance)
    for link in range(MOST_LINKS):
        hypothesis.blocked[place, link], hypothesis.excess[place, link] = estimator.blocked_share, 0.0
    for state in range(first + OFFSET + 1, slot_state(estimator.body, place + 1)):
        ekf.reset(hypothesis, state, 0.0, estimator.bias_scale)


@inner
def _note_pace(estimator: Estimator, row: Range) -> None:
    """Follow the usual time between a link's ranges. One long gap is an outage, not a new pace."""
    row.interval = estimator.cycle or estimator.config.round_timeout
    if row.paths[0].slot >= 0:
        stamps, link = estimator.slots[row.paths[0].slot].stamp, row.tag % MOST_LINKS
        interval, stamps[link], cycle = row.time - stamps[link], row.time, estimator.cycle
        if interval > 0:
            row.interval, rate = interval, max(PACE_RATE, 2 / (estimator.noise_count + 4))
            estimator.cycle = cycle + rate * (min(interval, 3 * cycle) - cycle) if cycle else interval


@inner
def memory(estimator: Estimator) -> float:
    """For how long an anchor's latest range speaks for it."""
    config = estimator.config
    cycle = min(estimator.cycle, config.longest_coast) if estimator.cycle else config.longest_coast
    return max(POOLED_CYCLES * cycle, LEAST_MEMORY)


@inner
def pool_if_small(estimator: Estimator, rows: Rows[Range]) -> int:
    """Let each anchor's latest range stand in for a round with few anchors. Returns the pool's size, or 0."""
    own = anchors_used(rows)
    if own >= 4 or (own == 3 and estimator.surprise > estimator.config.most_surprise):
        return 0  # older ranges may be from before the body was lost
    pooled = pool(estimator, estimator.time - memory(estimator))
    return pooled if anchors_used(estimator.pool[:pooled]) > own else 0


@inner
def pool_recent(estimator: Estimator) -> int:
    """The ranges that stand for the anchors in use between rounds. If there are none, a blank one does."""
    return max(pool(estimator, estimator.heard_at - memory(estimator)), 1)


@inner
def pool(estimator: Estimator, since: float) -> int:
    """Fill the pool with each anchor's latest range, if it is no older than `since`. Returns their count."""
    count = 0
    for row in estimator.latest[: estimator.used_slots]:
        if row.time >= since:
            estimator.pool[count] = row
            count += 1
    return count
