"""One round through the tracker, as the solver calls it: predict, restart if need be, update, report."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.positioning import (
    bearing_update,
    heading,
    kalman,
    mirror,
    motion,
    observability,
    range_update,
    rivalry,
    slots,
    verdict,
)
from twaa_uwb_localization.positioning import range_model as model
from twaa_uwb_localization.positioning.belief import (
    LEADER,
    RIVAL,
    VELOCITY,
    YAW,
    YAW_RATE,
    Belief,
    Z,
    horizontal_variance,
    known_yaw,
    position,
    reset_both,
)
from twaa_uwb_localization.positioning.least_squares import LEAST_BASELINE
from twaa_uwb_localization.positioning.rig import Rig
from twaa_uwb_localization.positioning.rows import Record, Records
from twaa_uwb_localization.positioning.vectors import dot, minus, turned, vector, wrapped
from twaa_uwb_localization.records import Floats

AT_ONCE = 0.025  # s: stamps this close tell more of the driver's timing than of the motion
LONGEST_STEP = 2.0  # s: the motion says nothing across a longer gap
RECENT = 1.0  # s of ranges that are pooled when rounds are too small to start from
PATIENCE = 3  # rounds that must disagree with the estimate before it is doubted
LONGEST_COAST = 0.5  # s with too few anchors, after which it is doubted too
UNAIDED_AGILITY = math.log(8.0)  # a wearer can turn at any moment
LOST_SIGMA = 2.0  # m, horizontal


@inner
def predict(belief: Belief, rig: Rig, rows: Records, time: float) -> float:
    """Returns the step in time. The rows must be prepared."""
    status = belief.status[0]
    step = min(max(time - status.time, 0.0), 10 * LONGEST_STEP)
    status.time = max(time, status.time)
    status.started &= status.time - status.heard_at < LONGEST_STEP
    status.at_once = status.time - rows[0].time < AT_ONCE
    if heading.is_unaided(belief, rig):
        status.agility[motion.TURNING] = max(status.agility[motion.TURNING], UNAIDED_AGILITY)
    for side in range(1 + status.rivalled):
        motion.predict(belief, side, rig, step)
    heading.follow_orientation(belief, rig, rows, step)
    slots.admit(belief, rig, rows)
    return step


@inner
def pool(belief: Belief, rows: Records, pooled: Records) -> int:
    """Fill `pooled` with the round or, for more anchors, each link's latest range. Returns the count."""
    count = 0
    if model.anchors_used(rows) < 4:
        for row in belief.recent:
            if belief.status[0].time - row.time < RECENT:
                pooled[count] = row
                count += 1
    if model.anchors_used(pooled[:count]) > model.anchors_used(rows) and not (
        _doubtful(belief) and model.anchors_used(rows) == 3
    ):
        return count
    for i in range(len(rows)):
        pooled[i] = rows[i]
    return len(rows)


@inner
def needs_fix(belief: Belief, rows: Records) -> bool:
    """At first, after a gap, when the ranges disagree with the estimate, and for a yaw from the tags."""
    status = belief.status[0]
    wants_yaw = not status.yaw_known and model.arm_spread(rows) > LEAST_BASELINE
    return (
        not status.started
        or wants_yaw
        or (_doubtful(belief) and (status.misfits > 0 or model.anchors_used(rows) >= 3))
    )


@inner
def _doubtful(belief: Belief) -> bool:
    status = belief.status[0]
    return status.started and (status.misfits >= PATIENCE or status.time - status.fitted_at > LONGEST_COAST)


@inner
def restart(belief: Belief, rig: Rig, rows: Records, judged: Records, fix: Record) -> None:
    """Take what is needed of a least-squares fix on the `judged` ranges."""
    status = belief.status[0]
    if fix.status == verdict.NO_FIX:
        return
    apart = minus(vector(fix.position), position(belief, LEADER))
    scatter = fix.covariance[0, 0] + fix.covariance[1, 1] + fix.covariance[2, 2]
    flat_apart, flat_scatter = apart[0] ** 2 + apart[1] ** 2, scatter - fix.covariance[2, 2]
    lost = not status.started or (
        _doubtful(belief) and (dot(apart, apart) > 4 * scatter or flat_apart > 9 * flat_scatter)
    )
    if (
        (lost or not status.yaw_known)
        and status.orientation_status != model.IN_SITE
        and not math.isnan(fix.yaw)
    ):
        heading.set_yaw(belief, rows, fix.yaw, 4 * fix.yaw_sigma**2)
    if not lost:
        return
    arm = model.mean_arm(rows)
    shift = minus(turned(arm, fix.yaw), turned(arm, known_yaw(belief.mean[LEADER], status)))
    for axis in range(3):
        # A wide prior, since the round's ranges are about to count.
        free = min(rig.high - rig.low, 1.0) ** 2 if axis == Z else 1.0
        spread = min(fix.covariance[axis, axis], 1.0) if axis == Z else fix.covariance[axis, axis]
        reset_both(belief, axis, fix.position[axis] + shift[axis], free * (1 + 2 * spread))
        reset_both(belief, VELOCITY + axis, 0.0, free * (0.05 if axis == Z else 1.0))
        status.agility[axis], belief.viewpoint[LEADER, axis] = 0.0, fix.position[axis] + shift[axis]
    kalman.fill(belief.noise, rig.range_sigma**2)
    for row in rows:
        for other in judged:
            row.rejected |= other.rejected and other.anchor == row.anchor and other.tag == row.tag
    status.started, status.rivalled, status.misfits, status.leg_time = True, False, 0, -math.inf
    status.odds = 0.0 if fix.status == verdict.AMBIGUOUS else rivalry.PROBABLE
    status.fitted_at = status.heard_at = status.rival_due = status.time


@inner
def update(
    belief: Belief,
    rig: Rig,
    rows: Records,
    bearings: Records,
    plane: mirror.Plane,
    step: float,
    scratch: Floats,
) -> None:
    """`bearings` holds the newest bearing to each gateway heard just now."""
    status, offered, evidence = belief.status[0], model.ranges_used(rows), 0.0
    observability.face(belief, step)
    motion.note_rates(belief, -1.0)
    for side in range(status.rivalled, -1, -1):  # the leader last, since it marks the rows
        observability.carry(belief, side, rig, rows)
        likelihood = range_update.update(belief, side, rig, rows, scratch)
        evidence = likelihood - 2 * motion.keep_in_bounds(belief, side, rig) - evidence
    if status.orientation_status != model.IN_SITE and len(bearings):
        bearing_update.update(belief, rig, rows, bearings)
    if status.yaw_known and heading.is_unaided(belief, rig):
        heading.follow_travel(belief, step, bearing_update.any_sharp(bearings))
    motion.note_rates(belief, 1.0)
    if status.orientation_status == model.RELATIVE:
        heading.follow_odometry(belief, rows)
    motion.adapt(status, step)
    range_update.rescale(belief, step)
    rivalry.judge(belief, rig, rows, plane, evidence, step)
    _take_stock(belief, rows, offered)


@inner
def _take_stock(belief: Belief, rows: Records, offered: int) -> None:
    status, used = belief.status[0], model.ranges_used(rows)
    misfit = offered - used > offered // 3
    for row in rows:
        misfit |= row.rejected and row.residual < 0  # no obstacle explains a range that is too short
    status.misfits = status.misfits + 1 if misfit else 0
    if used:
        status.heard_at = status.time
    if model.anchors_used(rows) >= 3:
        status.fitted_at = status.time
        return
    if status.time - status.fitted_at > 0.15:  # unseen manoeuvres must widen the covariance
        status.agility[motion.HORIZONTAL] = max(status.agility[motion.HORIZONTAL], 0.0)
    status.started = horizontal_variance(belief) < LOST_SIGMA**2


@inner
def report(belief: Belief, rig: Rig, rows: Records, plane: mirror.Plane, fix: Record) -> None:
    status, mean, covariance = belief.status[0], belief.mean[LEADER], belief.covariance[LEADER]
    for i in range(3):
        fix.position[i], fix.velocity[i] = mean[i], mean[VELOCITY + i]
        for j in range(3):
            fix.covariance[i, j] = covariance[i, j]
            fix.velocity_covariance[i, j] = covariance[VELOCITY + i, VELOCITY + j]
    fix.position[Z] = min(max(mean[Z], rig.low), rig.high)
    if status.yaw_known:
        fix.yaw, fix.yaw_rate = wrapped(mean[YAW]), mean[YAW_RATE]
        floor = model.GIVEN_YAW_SIGMA if status.orientation_status == model.IN_SITE else model.yaw_floor(rows)
        fix.yaw_sigma = math.sqrt(covariance[YAW, YAW] + floor**2)
    verdict.conclude(fix, rows, rig, plane, position(belief, RIVAL), rivalry.doubt(belief), status.spread)
    if fix.status != verdict.AMBIGUOUS and model.anchors_used(rows) < 3:
        fix.status = verdict.COASTING
