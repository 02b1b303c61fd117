"""The linearisation point, which keeps the filter from learning offsets out of its own jitter.

Range offsets shift the apparent position, by an amount that depends on where the body is. A filter that is
linearised at a noisy estimate sees that shift vary, finds the variation in the same noise, and so learns
offsets from nothing: a parked tag would drift by a metre. So the point stays put while the body stands.

A guessed motion would teach offsets too, bending them to make the path smooth. So when the point moves, the
errors are carried along such that the apparent position's stays the same. Then only the ranges'
disagreement with each other teaches the offsets.
"""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import ekf
from twaa_uwb_localization.estimation.filter.state import (
    ACCELEROMETER_BIAS,
    ATTITUDE,
    COMMON_OFFSET,
    DELAY,
    FORECAST,
    INERTIAL,
    OFFSET,
    POSITION,
    RADIO,
    RANGE_SCALE,
    VELOCITY,
    Hypothesis,
    Rig,
    attitude,
    block,
    height_is_free,
    slot_state,
    store,
)
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.round_geometry import path_count
from twaa_uwb_localization.estimation.rows import Range
from twaa_uwb_localization.estimation.sensors.range import sight
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.geometry import (
    Vector,
    cross,
    dot,
    minus,
    plus,
    quaternion,
    rotated,
    vector,
)

RIDGE = 3e-4  # keeps the shifts finite in the anchors' plane


@inner
def relinearise(estimator: Estimator, rows: Rows[Range]) -> None:
    config = estimator.config
    for bank in estimator.banks[:FORECAST]:
        carry = bank.motion == RADIO  # a measured motion may teach the offsets
        for hypothesis in bank.hypotheses[: bank.count]:
            _follow(hypothesis, rows, carry, estimator.body, config)
            if bank.motion != RADIO:
                _carry_delay(hypothesis, bank.motion, estimator.body, config)


@inner
def _follow(hypothesis: Hypothesis, rows: Rows[Range], carry: bool, body: Rig, config: Config) -> None:
    """Move the point to the estimate, unless the body stands. `rows` stand for the anchors in use."""
    here, before = block(hypothesis, POSITION), vector(hypothesis.linearised_at)
    x, y, z = minus(here, before)
    one, other = attitude(hypothesis), quaternion(hypothesis.linearised_attitude)
    turned = abs(dot(vector(one), vector(other)) + one[3] * other[3]) < math.cos(config.wobble / 2)
    moving = math.hypot(hypothesis.state[VELOCITY], hypothesis.state[VELOCITY + 1]) > config.standing_speed
    left = math.hypot(x, y) > config.jitter or abs(z) > 2 * config.jitter
    hypothesis.under_way = left or (hypothesis.under_way and moving)
    if hypothesis.under_way or turned:
        store(hypothesis.linearised_attitude, one)
    if not hypothesis.under_way:
        return
    store(hypothesis.linearised_at, here)
    if carry and config.learn_offsets:
        _add_shifts(hypothesis, rows, before, 1.0, body)
        _add_shifts(hypothesis, rows, here, -1.0, body)
        ekf.propagate(hypothesis, hypothesis.dimension)


@inner
def _carry_delay(hypothesis: Hypothesis, motion: int, body: Rig, config: Config) -> None:
    """Only real changes of speed show a delay. Keep the updates' changes from passing for those."""
    change = hypothesis.unsettled
    ekf.set_column(hypothesis, POSITION, DELAY, vector(change[VELOCITY:]), -1.0)
    if motion == INERTIAL:
        force = plus(vector(hypothesis.acceleration), (0.0, 0.0, config.gravity), 1.0)
        x, y, z = minus(
            cross(vector(change[ATTITUDE:]), force),
            rotated(attitude(hypothesis), vector(change[ACCELEROMETER_BIAS:])),
        )
        ekf.set_column(hypothesis, VELOCITY, DELAY, (x, y, z * height_is_free(body)), -1.0)
    ekf.propagate(hypothesis, DELAY + 1)
    for state in range(DELAY):
        change[state] = 0.0


@inner
def _add_shifts(hypothesis: Hypothesis, rows: Rows[Range], origin: Vector, sign: float, body: Rig) -> None:
    """Add to F how far each constant error would shift a least-squares fix at `origin`."""
    a, b, c = (RIDGE, 0.0, 0.0), (0.0, RIDGE, 0.0), (0.0, 0.0, RIDGE if height_is_free(body) else 1e18)
    for row in rows:
        if not row.rejected:
            away = _gradient(row, origin)[0]
            a, b, c = plus(a, away, away[0]), plus(b, away, away[1]), plus(c, away, away[2])
    inverse, scale = (cross(b, c), cross(c, a), cross(a, b)), sign / dot(a, cross(b, c))
    for row in rows:
        if row.rejected:
            continue
        away, distance = _gradient(row, origin)
        for axis in range(3):
            shift, change = scale * dot(inverse[axis], away), hypothesis.transition[axis]
            change[COMMON_OFFSET] += shift * body.common_sigma * (row.reference < 0)
            change[RANGE_SCALE] += shift * body.scale_sigma * distance
            for end in range(path_count(row)):
                if row.paths[end].slot >= 0:
                    change[slot_state(body, row.paths[end].slot) + OFFSET] += shift * (1 - 2 * end)


@inner
def _gradient(row: Range, origin: Vector) -> tuple[Vector, float]:
    tag = (origin[0], origin[1], origin[2] + row.arm[2])
    away, distance = sight(tag, row.paths[0])
    if row.reference < 0:
        return away, distance
    other, further = sight(tag, row.paths[1])
    return minus(away, other), distance - further
