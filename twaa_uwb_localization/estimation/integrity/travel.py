"""Faults that leave the ranges in agreement, and show only against the body's travel."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import store
from twaa_uwb_localization.estimation.integrity.memory import Monitor
from twaa_uwb_localization.estimation.integrity.status import widen
from twaa_uwb_localization.estimation.least_squares import tag_offset
from twaa_uwb_localization.estimation.rows import IN_SITE, Fix, Range
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.geometry import Vector, minus, plus, scaled, unit, vector, wrapped

STRIDE = 0.5  # m: over which a course is measured: well above a fix's jitter
STRIDE_TIME = 0.3  # s: and at least this long, which outlasts a burst of stamps
COURSE_STRIDES = 40.0  # over which the course is compared with a given yaw
STEADY_COURSE = 0.8  # mean cosine at which a yaw follows the course
COURSE_MARGIN = 0.15  # by which the mirrored yaw must follow it better
GAP_RATE = 0.03  # how far one round moves the statistics of the gaps
BUNCHED_SHARE = 0.45  # of such rounds, at which the stamps count as late


@inner
def note_gap(monitor: Monitor, step: float, config: Config) -> None:
    rate = max(1 / (monitor.fixes + 1), GAP_RATE)
    monitor.gap += rate * (step - monitor.gap)
    monitor.gap_squared += rate * (step**2 - monitor.gap_squared)
    monitor.bunched += rate * ((step < config.bunched_gap * monitor.gap) - monitor.bunched)


@inner
def lateness(monitor: Monitor) -> float:
    """How long ranges seem to wait in a buffer before they are stamped: the time between bursts, or 0."""
    return monitor.gap_squared / monitor.gap if monitor.bunched > BUNCHED_SHARE else 0.0


@inner
def mean_arm(rows: Rows[Range], yaw: float) -> Vector:
    arm = (0.0, 0.0, 0.0)
    for row in rows:
        arm = plus(arm, tag_offset(row, yaw), 1 / len(rows))
    return arm[0], arm[1], 0.0


@inner
def follow(monitor: Monitor, rows: Rows[Range], fix: Fix, sense: float) -> None:
    """Measure the travel in strides, which are long enough for either method's jitter not to count."""
    store(monitor.position, vector(fix.position))
    tags = plus(vector(fix.position), mean_arm(rows, fix.yaw), 1.0)
    stride, took = minus(tags, vector(monitor.waypoint)), monitor.clock - monitor.waypoint_clock
    length = math.hypot(stride[0], stride[1])
    if monitor.fixes and (length < STRIDE or took < STRIDE_TIME):
        way, speed = unit(vector(monitor.velocity))
        store(monitor.velocity, scaled(way, min(speed, STRIDE / max(took, 1e-9))))
        return
    if monitor.fixes:
        store(monitor.velocity, scaled(stride, 1 / took))
    if monitor.fixes and rows[-1].orientation_status == IN_SITE:
        course = math.atan2(sense * stride[1], sense * stride[0])
        yaw = fix.given_yaw - wrapped(fix.given_yaw - monitor.waypoint_yaw) / 2
        monitor.strides += 1
        rate = 1 / min(monitor.strides, COURSE_STRIDES)
        for mean, angle in ((monitor.with_course, course - yaw), (monitor.against_course, course + yaw)):
            mean[0] += rate * (math.cos(angle) - mean[0])
            mean[1] += rate * (math.sin(angle) - mean[1])
        along, against = monitor.with_course, monitor.against_course
        monitor.mirrored_yaw = monitor.strides >= COURSE_STRIDES / 4 and math.hypot(
            against[0], against[1]
        ) > max(STEADY_COURSE, math.hypot(along[0], along[1]) + COURSE_MARGIN)
    store(monitor.waypoint, tags)
    monitor.waypoint_clock, monitor.waypoint_yaw = monitor.clock, fix.given_yaw


@inner
def add_doubts(monitor: Monitor, rows: Rows[Range], fix: Fix, astray: float, config: Config) -> bool:
    """Widen for late stamps and for a doubtful yaw. Returns whether the orientation is at fault."""
    late = lateness(monitor)
    if late:
        widen(monitor.widening, vector(monitor.velocity), late**2 / 2)
        speed = unit(vector(monitor.velocity))[1] / 3 if monitor.clock > 4 * late else config.start_speed
        for axis in range(2):  # the body may have turned since
            monitor.widening[axis, axis] += (speed * late) ** 2 / 2
    if rows[-1].orientation_status != IN_SITE:
        for axis in range(2 if astray > config.most_astray else 0):  # a sensor's axes may not be the body's
            monitor.widening[axis, axis] += astray * unit(mean_arm(rows, fix.yaw))[1] ** 2
        return False
    # In north-east-down, the yaw of a body that moves forward is a right angle less its course.
    forward, forward_if_mirrored = monitor.with_course[0], monitor.against_course[1]
    suspect = forward_if_mirrored > max(STEADY_COURSE, forward + COURSE_MARGIN)
    arm = unit(mean_arm(rows, fix.yaw))[1] if suspect or monitor.mirrored_yaw else 0.0
    for axis in range(2):
        monitor.widening[axis, axis] += arm**2
    return monitor.mirrored_yaw and arm > config.jitter
