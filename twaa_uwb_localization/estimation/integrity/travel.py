"""Faults that leave the ranges in agreement, and show only against the body's travel."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.integrity.status import widen
from twaa_uwb_localization.estimation.least_squares import tag_offset
from twaa_uwb_localization.estimation.rows import IN_SITE, Record, Records
from twaa_uwb_localization.estimation.state import store
from twaa_uwb_localization.geometry import Vector, minus, plus, scaled, unit, vector, wrapped


@inner
def note_gap(monitor: Record, step: float, config: Record) -> None:
    rate = max(1 / (monitor.fixes + 1), config.gap_rate)
    monitor.gap += rate * (step - monitor.gap)
    monitor.gap_squared += rate * (step**2 - monitor.gap_squared)
    monitor.bunched += rate * ((step < config.bunched_gap * monitor.gap) - monitor.bunched)


@inner
def lateness(monitor: Record, config: Record) -> float:
    """How long ranges seem to wait in a buffer before they are stamped: the time between bursts, or 0."""
    return monitor.gap_squared / monitor.gap if monitor.bunched > config.bunched_share else 0.0


@inner
def mean_arm(rows: Records, yaw: float) -> Vector:
    arm = (0.0, 0.0, 0.0)
    for row in rows:
        arm = plus(arm, tag_offset(row, yaw), 1 / len(rows))
    return arm[0], arm[1], 0.0


@inner
def follow(monitor: Record, rows: Records, fix: Record, sense: float, config: Record) -> None:
    """Measure the travel in strides, which are long enough for either method's jitter not to count."""
    store(monitor.position, vector(fix.position))
    tags = plus(vector(fix.position), mean_arm(rows, fix.yaw), 1.0)
    stride, took = minus(tags, vector(monitor.waypoint)), monitor.clock - monitor.waypoint_clock
    length = math.hypot(stride[0], stride[1])
    if monitor.fixes and (length < config.stride or took < config.stride_time):
        way, speed = unit(vector(monitor.velocity))
        store(monitor.velocity, scaled(way, min(speed, config.stride / max(took, 1e-9))))
        return
    if monitor.fixes:
        store(monitor.velocity, scaled(stride, 1 / took))
    if monitor.fixes and rows[-1].orientation_status == IN_SITE:
        course = math.atan2(sense * stride[1], sense * stride[0])
        yaw = fix.given_yaw - wrapped(fix.given_yaw - monitor.waypoint_yaw) / 2
        monitor.strides += 1
        rate = 1 / min(monitor.strides, config.course_strides)
        for mean, angle in ((monitor.with_course, course - yaw), (monitor.against_course, course + yaw)):
            mean[0] += rate * (math.cos(angle) - mean[0])
            mean[1] += rate * (math.sin(angle) - mean[1])
        along, against = monitor.with_course, monitor.against_course
        monitor.mirrored_yaw = monitor.strides >= config.course_strides / 4 and math.hypot(
            against[0], against[1]
        ) > max(config.steady_course, math.hypot(along[0], along[1]) + config.course_margin)
    store(monitor.waypoint, tags)
    monitor.waypoint_clock, monitor.waypoint_yaw = monitor.clock, fix.given_yaw


@inner
def add_doubts(monitor: Record, rows: Records, fix: Record, astray: float, config: Record) -> bool:
    """Widen for late stamps and for a doubtful yaw. Returns whether the orientation is at fault."""
    late = lateness(monitor, config)
    if late:
        widen(monitor.widening, vector(monitor.velocity), late**2 / 2)
        speed = unit(vector(monitor.velocity))[1] / 3 if monitor.clock > 4 * late else config.start_speed
        for axis in range(2):  # the body may have turned since
            monitor.widening[axis, axis] += (speed * late) ** 2 / 2
    if rows[-1].orientation_status != IN_SITE:
        for axis in range(
            2 if astray > config.most_astray else 0
        ):  # the odometry's yaw may not be the body's
            monitor.widening[axis, axis] += astray * unit(mean_arm(rows, fix.yaw))[1] ** 2
        return False
    # In north-east-down, the yaw of a body that moves forward is a right angle less its course.
    forward, forward_if_mirrored = monitor.with_course[0], monitor.against_course[1]
    suspect = forward_if_mirrored > max(config.steady_course, forward + config.course_margin)
    arm = unit(mean_arm(rows, fix.yaw))[1] if suspect or monitor.mirrored_yaw else 0.0
    for axis in range(2):
        monitor.widening[axis, axis] += arm**2
    return monitor.mirrored_yaw and arm > config.jitter
