"""The tracker's yaw: from a given orientation, from bearings to gateways, and from odometry.

Several tags on one body need nothing here: their ranges depend on the yaw.
"""

import math

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.positioning import kalman
from twaa_uwb_localization.positioning import range_model as model
from twaa_uwb_localization.positioning.belief import (
    LEADER,
    POSITION,
    YAW,
    YAW_RATE,
    Belief,
    known_yaw,
    position,
    reset_both,
)
from twaa_uwb_localization.positioning.least_squares import UNKNOWN_YAW
from twaa_uwb_localization.positioning.mirror import dot, moved
from twaa_uwb_localization.positioning.rig import Rig
from twaa_uwb_localization.positioning.rows import Record, Records
from twaa_uwb_localization.site import Vector

DRIFT = 0.01**2  # rad^2 per second, of a relative orientation's yaw
SLIP = 0.01**2  # rad^2 per radian turned
BEARING_AGE = 0.15  # s: older bearings are not used
BEARING_SIGMA = 0.12  # rad, for methods that give none
BEHIND_COST = 8.0  # chi-square: a worn array seldom hears a gateway behind it
JUMP_COST = 12.0  # chi-square: what it takes to give up the predicted yaw
LEG = 0.6  # m of odometry that give one comparison of directions


@compiled
def set_yaw(belief: Belief, rows: Records, yaw: float, variance: float) -> None:
    """Replace the yaw, with NaN to forget it. The tags stay where the ranges put them."""
    status, arm = belief.status[0], model.mean_arm(rows)
    for side in range(2):
        mean = belief.mean[side]
        shift = moved(model.turned(arm, known_yaw(mean, status)), model.turned(arm, yaw), -1.0)
        mean[POSITION] += shift[0]
        mean[POSITION + 1] += shift[1]
    status.yaw_known = not math.isnan(yaw)
    turning = status.yaw_known and status.orientation_status == model.NO_ORIENTATION
    state = YAW + 0 * len(rows)
    reset_both(belief, state, yaw if status.yaw_known else 0.0, variance if status.yaw_known else 0.0)
    reset_both(belief, state + 1, 0.0, 1.0 if turning else 0.0)
    for side in range(2):  # turning about the tags moves the origin
        swing = model.turned(arm, yaw)
        kalman.integrate(belief.mean[side], belief.covariance[side], state - YAW, state, swing[1])
        kalman.integrate(belief.mean[side], belief.covariance[side], state - YAW + 1, state, -swing[0])
        belief.mean[side, POSITION] -= swing[1] * belief.mean[side, YAW]
        belief.mean[side, POSITION + 1] += swing[0] * belief.mean[side, YAW]


@compiled
def follow_orientation(belief: Belief, rows: Records, step: float) -> None:
    """Apply the round's given orientation: whole, as a turn since the last round, or not at all."""
    status, last = belief.status[0], rows[len(rows) - 1]
    given = model.given_yaw(last)
    turn = model.wrapped(given - status.given_yaw)
    changed = last.orientation_status != status.orientation_status
    status.orientation_status, status.given_yaw = last.orientation_status, given
    yaw, variance = known_yaw(belief.mean[LEADER], status), belief.covariance[LEADER, YAW, YAW]
    if last.orientation_status == model.IN_SITE:
        if changed or not status.yaw_known:
            set_yaw(belief, rows, given, 0.0)
        belief.mean[0, YAW] = belief.mean[1, YAW] = given
    elif changed:
        set_yaw(belief, rows, yaw, variance + step**2)
        status.odometry_mark[2] = -math.inf
    elif variance > UNKNOWN_YAW**2:
        set_yaw(belief, rows, math.nan, 0.0)
    elif status.yaw_known and last.orientation_status == model.RELATIVE:
        for side in range(2):
            belief.mean[side, YAW] += turn
            belief.covariance[side, YAW, YAW] += DRIFT * step + SLIP * abs(turn)


@compiled
def follow_odometry(belief: Belief, rows: Records) -> None:
    """The angle between a leg in odometry and the same leg in the site is the yaw's offset."""
    status, last, mean = belief.status[0], rows[len(rows) - 1], belief.mean[LEADER]
    arm = model.mean_arm(rows)
    here = moved(position(mean), model.turned(arm, known_yaw(mean, status)), 1.0)
    there = moved(model.vector(last.odometry), model.turned(arm, status.given_yaw), 1.0)
    odometry_x, odometry_y = there[0] - status.odometry_mark[0], there[1] - status.odometry_mark[1]
    x, y = here[0] - status.site_mark[0], here[1] - status.site_mark[1]
    length = math.hypot(odometry_x, odometry_y)
    if status.time - status.odometry_mark[2] < 30.0:
        if length < LEG:
            return
        if abs(math.hypot(x, y) / length - 1) < 0.3:
            scatter = (
                belief.covariance[LEADER, POSITION, POSITION]
                + belief.covariance[LEADER, POSITION + 1, POSITION + 1]
            )
            yaw = status.given_yaw + math.atan2(y, x) - math.atan2(odometry_y, odometry_x)
            _observe_yaw(belief, rows, yaw, scatter / length**2 + 0.02**2)
    status.odometry_mark[0], status.odometry_mark[1], status.odometry_mark[2] = (
        there[0],
        there[1],
        status.time,
    )
    status.site_mark[0], status.site_mark[1] = here[0], here[1]


@compiled
def _observe_yaw(belief: Belief, rows: Records, yaw: float, variance: float) -> None:
    status = belief.status[0]
    innovation = model.wrapped(yaw - known_yaw(belief.mean[LEADER], status))
    if not innovation**2 < 2 * JUMP_COST * (belief.covariance[LEADER, YAW, YAW] + variance):
        set_yaw(belief, rows, yaw, variance)
        return
    belief.slope.fill(0.0)
    belief.slope[YAW] = 1.0
    for side in range(1 + status.rivalled):
        total = kalman.project(belief.covariance[side], belief.slope, belief.gain) + variance
        kalman.absorb(belief.mean[side], belief.covariance[side], belief.gain, innovation, total)


@compiled
def follow_bearings(belief: Belief, rig: Rig, rows: Records, bearings: Records) -> None:
    """Take in the newest bearing to each gateway. `bearings` holds one row for each."""
    status = belief.status[0]
    _choose_branch(belief, rig, rows, bearings)
    if not status.yaw_known:
        return
    slope = belief.slope
    for bearing in bearings:
        lag, sigma = bearing.time - status.time, _sigma(bearing)
        error = status.gateways + bearing.gateway % (status.slots - status.gateways)
        for side in range(1 + status.rivalled):
            mean, covariance = belief.mean[side], belief.covariance[side]
            yaw = mean[YAW] + lag * mean[YAW_RATE]
            toward, distance, _, axis = _view(rig, rows, bearing, position(mean), yaw)
            sine = min(max(dot(toward, axis), -0.99), 0.99)
            cosine = math.sqrt(1 - sine**2)
            slope.fill(0.0)
            for i in range(3):
                slope[POSITION + i] = (sine * toward[i] - axis[i]) / (distance * cosine)
            slope[YAW] = (toward[1] * axis[0] - toward[0] * axis[1]) / cosine
            slope[YAW_RATE], slope[error] = lag * slope[YAW], sigma
            innovation = bearing.angle - math.asin(sine) - sigma * mean[error]
            variance = kalman.project(covariance, slope, belief.gain) + (0.5 * sigma) ** 2
            kalman.absorb(mean, covariance, belief.gain, innovation, max(variance, innovation**2 / 6))


@compiled
def _choose_branch(belief: Belief, rig: Rig, rows: Records, bearings: Records) -> None:
    """Each bearing allows two yaws, with the gateway in front or behind. Jump to the best, if it is far."""
    status, mean = belief.status[0], belief.mean[LEADER]
    origin, predicted = position(mean), known_yaw(mean, status)
    scatter = (
        belief.covariance[LEADER, POSITION, POSITION] + belief.covariance[LEADER, POSITION + 1, POSITION + 1]
    )
    best, best_variance, least, nearest, nearest_cost = math.nan, 0.0, math.inf, math.inf, math.inf
    for bearing in bearings:
        toward, distance, _, axis = _view(rig, rows, bearing, origin, 0.0)
        along, across = toward[0] * axis[0] + toward[1] * axis[1], toward[1] * axis[0] - toward[0] * axis[1]
        reach = math.hypot(along, across)
        if reach < 0.3:  # a gateway overhead says nothing of the yaw
            continue
        half = math.acos(min(max((math.sin(bearing.angle) - toward[2] * axis[2]) / reach, -1.0), 1.0))
        variance = (_sigma(bearing) / reach) ** 2 + scatter / (reach * distance) ** 2
        for sign in (-1.0, 1.0):
            yaw = math.atan2(across, along) + sign * half
            cost = _misfit(rig, rows, bearings, origin, yaw, variance)
            if status.yaw_known:
                apart = model.wrapped(yaw - predicted) ** 2 / (belief.covariance[LEADER, YAW, YAW] + variance)
                cost += min(apart, JUMP_COST)
                if apart < nearest:
                    nearest, nearest_cost = apart, cost
            if cost < least:
                best, best_variance, least = yaw, variance, cost
    if not math.isnan(best) and (least < nearest_cost - 4 or nearest > 3 * JUMP_COST):
        if best_variance < UNKNOWN_YAW**2 / 2:
            set_yaw(belief, rows, best, 2 * best_variance)


@compiled
def _misfit(rig: Rig, rows: Records, bearings: Records, origin: Vector, yaw: float, variance: float) -> float:
    cost = 0.0
    for bearing in bearings:
        toward, _, forward, axis = _view(rig, rows, bearing, origin, yaw)
        error = bearing.angle - math.asin(min(max(dot(toward, axis), -1.0), 1.0))
        cost += min(error**2 / (variance + _sigma(bearing) ** 2), 2 * JUMP_COST)
        cost += min(min(dot(toward, forward), 0.0) ** 2 / variance, BEHIND_COST)
    return cost


@compiled
def _view(
    rig: Rig, rows: Records, bearing: Record, origin: Vector, yaw: float
) -> tuple[Vector, float, Vector, Vector]:
    """In the site's frame: the direction and distance to the gateway, the array's forward and element axes."""
    last = rows[len(rows) - 1]
    turn = model.given_yaw(last) - yaw
    array = moved(origin, model.levelled(last, model.vector(rig.array[0]), turn), 1.0)
    x, y, z = moved(model.vector(rig.gateways[bearing.gateway]), array, -1.0)
    distance = math.sqrt(x * x + y * y + z * z + 1e-9)
    forward = model.levelled(last, model.vector(rig.array[1]), turn)
    return (
        (x / distance, y / distance, z / distance),
        distance,
        forward,
        model.levelled(last, model.vector(rig.array[2]), turn),
    )


@compiled
def _sigma(bearing: Record) -> float:
    return max(bearing.sigma, 0.01) if bearing.sigma > 0 else BEARING_SIGMA
