"""The tracker's update for one round of ranges, with heavy-tailed noise."""

import math

import numpy as np

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.positioning import kalman
from twaa_uwb_localization.positioning import range_model as model
from twaa_uwb_localization.positioning.belief import (
    COMMON,
    LEADER,
    LINKS,
    OFFSET,
    PATTERN,
    POSITION,
    SHARED,
    TAGS,
    VELOCITY,
    YAW,
    YAW_RATE,
    Belief,
    known_yaw,
)
from twaa_uwb_localization.positioning.rig import Rig
from twaa_uwb_localization.positioning.rows import Record, Records
from twaa_uwb_localization.records import Floats

GATE = 6.0  # sigmas
MOST_NOISE = 0.15  # m: a link that stays further off than GATE times this stays rejected


@compiled
def update(belief: Belief, side: int, rig: Rig, rows: Records) -> float:
    """Take in the ranges, and return their log likelihood. The leader marks the ones it rejects."""
    mean, covariance, status = belief.mean[side], belief.covariance[side], belief.status[0]
    tuning, slope, gain, slot_of, noise = rig.tuning, belief.slope, belief.gain, belief.slot_of, belief.noise
    predicted = mean.copy()  # one linearisation for the round, or early ranges would bend later ones
    unmodelled = 0.0 if status.yaw_known else model.arm_spread(rows) ** 2

    # The least surprising go first, so that an outlier meets an estimate that is sure of itself.
    surprise = np.empty(len(rows))
    for i in range(len(rows)):
        surprise[i] = math.inf
        if not rows[i].rejected and slot_of[rows[i].anchor] >= 0:
            surprise[i] = abs(
                _linearise(rows[i], predicted, status, rig, slot_of, slope) - kalman.inner(slope, mean)
            )
    likelihood = 0.0
    for _ in range(len(rows)):
        best = 0
        for i in range(len(rows)):
            best = i if surprise[i] < surprise[best] else best
        if surprise[best] == math.inf:
            break
        surprise[best] = math.inf
        row = rows[best]
        innovation = _linearise(row, predicted, status, rig, slot_of, slope) - kalman.inner(slope, mean)
        uncertainty = kalman.project(covariance, slope, gain)
        white = noise[slot_of[row.anchor], row.tag]
        variance = uncertainty + white + unmodelled
        score = innovation**2 / variance
        likelihood -= 0.5 * math.log(variance) + 2.5 * math.log1p(min(score, GATE**2) / 4)
        if score < GATE**2:
            limit = tuning.long if innovation > 0 else tuning.short
            kalman.absorb(
                mean, covariance, gain, innovation, variance * max(1.0, score / limit**2) ** tuning.b
            )
        if side == LEADER:
            row.residual, row.rejected = innovation, not score < GATE**2
            white *= 1 + tuning.jitter * white / variance * (min(score, 9.0) - 1)
            noise[slot_of[row.anchor], row.tag] = min(
                max(white, tuning.white**2), max(MOST_NOISE, tuning.white) ** 2
            )
    return likelihood


@compiled
def _linearise(row: Record, at: Floats, status: Record, rig: Rig, slot_of: Floats, slope: Floats) -> float:
    """Set the range's slope at a state, and return the measurement as that linear model sees it."""
    lag = 0.0 if status.at_once else row.time - status.time  # the state is at the round's end
    origin = (
        at[POSITION] + lag * at[VELOCITY],
        at[POSITION + 1] + lag * at[VELOCITY + 1],
        at[POSITION + 2] + lag * at[VELOCITY + 2],
    )
    distance, away, swing = model.sight(row, rig.anchors, origin, known_yaw(at, status) + lag * at[YAW_RATE])
    slope.fill(0.0)
    for axis in range(3):
        slope[POSITION + axis], slope[VELOCITY + axis] = away[axis], lag * away[axis]
    slope[YAW], slope[YAW_RATE] = swing, lag * swing
    measurement = row.range + row.correction - distance + kalman.inner(slope, at)

    first = status.slots + slot_of[row.anchor] * status.stride
    lasting = model.lasting_sigma(row, rig.tuning)
    if not rig.tuning.learn:
        lasting = math.hypot(lasting, model.anchor_sigma(row, rig.tuning))
    slope[COMMON], slope[first + OFFSET] = status.common_sigma, 1.0
    size = model.pattern_sigma(row, rig.tuning)
    slope[PATTERN] = rig.tuning.scale * size * math.log(max(distance, 0.5) / 3)
    if status.yaw_known:
        cos, sin, _ = model.turned(away, -at[YAW])
        slope[PATTERN + 1], slope[PATTERN + 2] = size * cos, size * sin
        size *= rig.tuning.second
        slope[PATTERN + 3], slope[PATTERN + 4] = size * (cos**2 - sin**2), size * 2 * cos * sin
    slope[first + SHARED] = lasting
    if status.links:
        slope[TAGS + row.tag] = 1.0
        slope[first + SHARED] = lasting * math.sqrt(rig.tuning.shared)
        slope[first + LINKS + row.tag] = lasting * math.sqrt(1 - rig.tuning.shared)
    if status.survey:
        for axis in range(3):
            slope[first + status.stride - 3 + axis] = -away[axis]
    return measurement


@compiled
def rescale(belief: Belief, rig: Rig, step: float) -> None:
    """Learn how large the lasting errors are here, from how large their estimates have become."""
    status, mean, covariance = belief.status[0], belief.mean[LEADER], belief.covariance[LEADER]
    found = expected = 0.0
    for first in range(status.slots, len(mean), status.stride):
        for state in range(first + SHARED, first + LINKS + status.links):
            if covariance[state, state] > 0:
                explained = max(status.spread - covariance[state, state], 0.1 * status.spread)
                found += min(mean[state] ** 2, 9 * explained)
                expected += explained
    if expected > 0:
        change = min(step / rig.tuning.spread, 0.1) * (found / expected - 1)
        status.spread = min(max(status.spread * math.exp(change), 0.5), 16.0)
