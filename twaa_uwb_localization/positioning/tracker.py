"""One round through the tracker: predict, start or recover if need be, update, report."""

import math

import numpy as np

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.positioning import heading, mirror, motion, range_update, rivalry
from twaa_uwb_localization.positioning import range_model as model
from twaa_uwb_localization.positioning.belief import (
    LEADER,
    POSITION,
    RIVAL,
    VELOCITY,
    YAW,
    YAW_RATE,
    Belief,
    admit,
    known_yaw,
    position,
    reset_both,
)
from twaa_uwb_localization.positioning.least_squares import LEAST_BASELINE, model_yaw_sigma, solve_round
from twaa_uwb_localization.positioning.rig import Rig
from twaa_uwb_localization.positioning.rows import Record, Records

LONGEST_STEP = 2.0  # s: the motion says nothing across a longer gap
RECENT = 1.0  # s of ranges that may be pooled when rounds are too small to start from
PATIENCE = 3  # rounds that must disagree with the estimate before it is given up
LOST_SIGMA = 2.0  # m, horizontal


@compiled
def track_round(belief: Belief, rig: Rig, rows: Records, bearings: Records, fix: Record) -> None:
    """The rows must be prepared. `bearings` holds the newest bearing to each gateway heard just now."""
    status = belief.status[0]
    step = min(max(fix.time - status.time, 0.0), 10 * LONGEST_STEP)
    status.time = fix.time = max(fix.time, status.time)
    status.started &= step < LONGEST_STEP and status.time - status.heard_at < LONGEST_STEP
    status.at_once = status.time - rows[0].time < rig.tuning.dead
    for side in range(1 + status.rivalled):
        motion.predict(belief.mean[side], belief.covariance[side], belief.gain, status, rig, step)
    heading.follow_orientation(belief, rows, step)
    admit(belief, rig, rows)
    _start_if_needed(belief, rig, rows)
    if not status.started:
        return

    plane = mirror.anchor_plane(_recent(belief, rows), rig)
    offered = _count(rows)
    evidence = 0.0
    motion.note_rates(belief.mean[LEADER], belief.covariance[LEADER], status, -1.0)
    for side in range(status.rivalled, -1, -1):  # the leader last, since it marks the rows
        evidence = range_update.update(belief, side, rig, rows) - evidence
    if status.orientation_status != model.IN_SITE and len(bearings):
        heading.follow_bearings(belief, rig, rows, bearings)
    motion.note_rates(belief.mean[LEADER], belief.covariance[LEADER], status, 1.0)
    if status.orientation_status == model.RELATIVE:
        heading.follow_odometry(belief, rows)
    for side in range(1 + status.rivalled):
        evidence += (-1 if side else 1) * motion.keep_in_bounds(
            belief.mean[side], belief.covariance[side], rig
        )
    motion.adapt(status, rig, step)
    range_update.rescale(belief, rig, step)
    rivalry.judge(
        belief,
        rig,
        plane,
        evidence,
        mirror.blur(rows, rig, plane, position(belief.mean[LEADER]), status.spread),
        step,
    )
    _take_stock(belief, rows, offered)
    _report(belief, rig, rows, plane, fix)


@compiled
def _count(rows: Records) -> int:
    usable = 0
    for row in rows:
        usable += not row.rejected
    return usable


@compiled
def _recent(belief: Belief, rows: Records) -> Records:
    """The round itself if it is large enough for a fix, or else each link's latest range."""
    if model.anchors_used(rows) >= 4:
        return rows
    pooled, count = np.empty_like(belief.recent), 0
    for i in range(len(pooled)):
        if belief.status[0].time - belief.recent[i].time < RECENT:
            pooled[count] = belief.recent[i]
            count += 1
    return pooled[:count] if model.anchors_used(pooled[:count]) > model.anchors_used(rows) else rows


@compiled
def _start_if_needed(belief: Belief, rig: Rig, rows: Records) -> None:
    """Start from least squares: at first, after a gap, and when the ranges agree on another place."""
    status, trial = belief.status[0], belief.trial[0]
    doubtful = status.misfits >= PATIENCE or (
        status.time - status.fitted_at > 0.5 and model.anchors_used(rows) >= 3
    )
    wants_yaw = not status.yaw_known and model.arm_spread(rows) > LEAST_BASELINE
    if status.started and not doubtful and not wants_yaw:
        return
    source = _recent(belief, rows) if model.anchors_used(rows) < 3 or not status.started else rows
    judged = source.copy()
    solve_round(judged, rig, trial)
    if trial.status == mirror.NO_FIX:
        return
    apart = mirror.moved(model.vector(trial.position), position(belief.mean[LEADER]), -1.0)
    scatter = trial.covariance[0, 0] + trial.covariance[1, 1] + trial.covariance[2, 2]
    restart = not status.started or (doubtful and mirror.dot(apart, apart) > 4 * scatter)
    if (restart or wants_yaw) and status.orientation_status != model.IN_SITE and not math.isnan(trial.yaw):
        heading.set_yaw(belief, rows, trial.yaw, 4 * trial.yaw_sigma**2)
    if not restart:
        return
    arm = model.mean_arm(rows)
    shift = mirror.moved(
        model.turned(arm, trial.yaw), model.turned(arm, known_yaw(belief.mean[LEADER], status)), -1.0
    )
    for axis in range(3):
        free = 1.0 if axis < 2 else min(rig.high - rig.low, 1.0) ** 2
        reset_both(
            belief,
            POSITION + axis,
            trial.position[axis] + shift[axis],
            free * (1 + 4 * trial.covariance[axis, axis]),
        )
        reset_both(belief, VELOCITY + axis, 0.0, free * (1.0 if axis < 2 else 0.05))
        status.agility[axis] = 0.0
    belief.noise.fill(rig.tuning.white**2)
    for row in rows:
        for other in judged:
            row.rejected |= other.rejected and other.anchor == row.anchor and other.tag == row.tag
    status.started, status.rivalled, status.misfits = True, False, 0
    status.odds = 0.0 if trial.status == mirror.AMBIGUOUS else 3.6
    status.fitted_at = status.heard_at = status.rival_due = status.time
    status.odometry_mark[2] = -math.inf


@compiled
def _take_stock(belief: Belief, rows: Records, offered: int) -> None:
    status, used = belief.status[0], _count(rows)
    short = False  # no obstacle explains a range that is too short
    for row in rows:
        short |= row.rejected and row.residual < 0
    misfit = short or offered - used > offered // 3
    status.misfits = status.misfits + 1 if misfit else 0
    if used:
        status.heard_at = status.time
    if model.anchors_used(rows) >= 3:
        status.fitted_at = status.time
    elif status.time - status.fitted_at > 0.15:  # unseen manoeuvres must widen the covariance
        status.agility[motion.HORIZONTAL] = max(status.agility[motion.HORIZONTAL], 0.0)


@compiled
def _report(belief: Belief, rig: Rig, rows: Records, plane: mirror.Plane, fix: Record) -> None:
    status, mean, covariance = belief.status[0], belief.mean[LEADER], belief.covariance[LEADER]
    if (
        not covariance[POSITION, POSITION] + covariance[POSITION + 1, POSITION + 1] < LOST_SIGMA**2
        and model.anchors_used(rows) < 3
    ):
        status.started = False
        return
    for i in range(3):
        fix.position[i], fix.velocity[i] = mean[POSITION + i], mean[VELOCITY + i]
        for j in range(3):
            fix.covariance[i, j] = covariance[POSITION + i, POSITION + j]
            fix.velocity_covariance[i, j] = covariance[VELOCITY + i, VELOCITY + j]
    if status.yaw_known:
        fix.yaw, fix.yaw_rate = model.wrapped(mean[YAW]), mean[YAW_RATE]
        fix.yaw_sigma = math.hypot(math.sqrt(max(covariance[YAW, YAW], 0.0)), model_yaw_sigma(0.0))
    mirror.conclude(fix, rows, rig, plane, position(belief.mean[RIVAL]), rivalry.doubt(belief), status.spread)
    if fix.status != mirror.AMBIGUOUS and model.anchors_used(rows) < 3:
        fix.status = mirror.COASTING
