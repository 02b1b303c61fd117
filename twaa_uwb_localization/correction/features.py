"""The inputs of a range model: how tag and anchor stand to each other, and how well that is known.

The columns are part of the model format. A "doubt" is a variance; a model ignores what is too doubtful.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twaa_uwb_localization import geometry
from twaa_uwb_localization.compiled import compiled, inner
from twaa_uwb_localization.estimation.rows import IN_SITE, NO_FIX, RELATIVE
from twaa_uwb_localization.estimation.structs import Record, Records
from twaa_uwb_localization.geometry import (
    dot,
    inverse,
    minus,
    multiply,
    plus,
    quaternion,
    rotated,
    unit,
    vector,
)
from twaa_uwb_localization.records import Bools, Floats
from twaa_uwb_localization.site import Site

RANGE = 0  # as measured
AZIMUTH, ELEVATION = 1, 2  # of the anchor in the tag's frame
COMPASS = 3  # cosine and sine of the azimuth
DISTANCE = 5  # as estimated
OUTWARD = 6  # horizontal unit vector from the anchor to the tag, in the site's frame
PLACE = 8  # the tag from the anchor, in the site's frame: x, y, z
RX_POWER, FIRST_PATH_POWER = 11, 12  # dB above POWER_ZERO
RANGE_RATE = 13
AZIMUTH_DOUBT, ELEVATION_DOUBT, OUTWARD_DOUBT, PLACE_DOUBT, RX_DOUBT, FIRST_PATH_DOUBT = range(14, 20)
COLUMNS = 20

POWER_ZERO = -80.0  # dBm
UNKNOWN = 1e4  # the doubt of what is not known at all
TILT_DOUBT = 0.1**2  # rad^2, of a body taken to be level
STALE = 2.0  # s: an older fix says nothing of where the body is now

Features = NDArray[np.float32]


class Layout(NamedTuple):
    anchors: Floats  # (A, 3)
    arms: Floats  # (T, 3): the tags in the body's frame
    mounts: Floats  # (T, 4): and their orientations

    @classmethod
    def of(cls, site: Site, body: str) -> "Layout":
        tags = site.bodies[body].tags.values()
        return cls(
            np.array([anchor.position for anchor in site.anchors.values()], float).reshape(-1, 3),
            np.array([tag.position for tag in tags], float).reshape(-1, 3),
            np.array([tag.orientation for tag in tags], float).reshape(-1, 4),
        )


@compiled
def describe(
    rows: Records, fixes: Records, anchors: Floats, arms: Floats, mounts: Floats, moved_anchors: Bools
) -> Features:
    """The features of each range, with the body where one fix, or the row's own, predicts it."""
    features = np.zeros((len(rows), COLUMNS), np.float32)
    for i in range(len(rows)):
        row, fix, out = rows[i], fixes[min(i, len(fixes) - 1)], features[i]
        out[RANGE] = out[DISTANCE] = row.range if 0 < row.range < 1e4 else 0.0
        for column in range(AZIMUTH_DOUBT, COLUMNS):
            out[column] = UNKNOWN
        if -200 < row.rx_power < 0:
            out[RX_POWER], out[RX_DOUBT] = row.rx_power - POWER_ZERO, 0.0
        if -200 < row.first_path_power < 0:
            out[FIRST_PATH_POWER], out[FIRST_PATH_DOUBT] = row.first_path_power - POWER_ZERO, 0.0
        if is_fresh(fix, row):
            _geometry(row, fix, anchors[row.anchor], arms[row.tag], mounts[row.tag], out)
        if moved_anchors[row.anchor]:
            out[OUTWARD_DOUBT] = out[PLACE_DOUBT] = UNKNOWN
    return features


@inner
def is_fresh(fix: Record, row: Record) -> bool:
    return fix.status != NO_FIX and abs(row.time - fix.time) < STALE


@inner
def _geometry(row: Record, fix: Record, anchor: Floats, arm: Floats, mount: Floats, out: Features) -> None:
    age = row.time - fix.time
    attitude, yaw_doubt, tilt_doubt = _attitude(row, fix, age)
    velocity = (0.0, 0.0, 0.0) if math.isnan(fix.velocity[0]) else vector(fix.velocity)
    x, y, z = rotated(attitude, vector(arm))
    tag = plus(vector(fix.position), (0.0, 0.0, z) if math.isnan(yaw_doubt) else (x, y, z), 1.0)
    place = minus(plus(tag, velocity, min(age, 0.5)), vector(anchor))
    (away, distance), (outward, level) = unit(place), unit((place[0], place[1], 0.0))
    horizontal_doubt = (fix.covariance[0, 0] + fix.covariance[1, 1]) / 2
    out[DISTANCE], out[RANGE_RATE] = distance, dot(velocity, away)
    out[OUTWARD], out[OUTWARD + 1] = outward[0], outward[1]
    out[PLACE], out[PLACE + 1], out[PLACE + 2] = place
    out[OUTWARD_DOUBT] = min(horizontal_doubt / level**2, UNKNOWN)
    out[PLACE_DOUBT] = min(2 * horizontal_doubt + fix.covariance[2, 2], UNKNOWN)
    if math.isnan(yaw_doubt):
        return
    x, y, z = rotated(inverse(multiply(attitude, quaternion(mount))), away)
    azimuth = math.atan2(-y, -x)
    out[AZIMUTH], out[ELEVATION] = azimuth, math.atan2(-z, math.hypot(x, y))
    out[COMPASS], out[COMPASS + 1] = math.cos(azimuth), math.sin(azimuth)
    out[AZIMUTH_DOUBT] = min(out[OUTWARD_DOUBT] + yaw_doubt, UNKNOWN)
    out[ELEVATION_DOUBT] = min(fix.covariance[2, 2] / distance**2 + tilt_doubt, UNKNOWN)


@inner
def _attitude(row: Record, fix: Record, age: float) -> tuple[geometry.Quaternion, float, float]:
    """The row's orientation, with all that it lacks from the fix; then the doubts of its yaw and tilt."""
    given = quaternion(row.orientation)
    if row.orientation_status == IN_SITE:
        return given, 0.0, 0.0
    if row.orientation_status == RELATIVE:
        offset = fix.yaw - fix.given_yaw
        if math.isnan(offset):
            return given, math.nan, 0.0
        return multiply(geometry.about_z(offset), given), fix.yaw_sigma**2, 0.0
    rate = (0.0, 0.0, 0.0) if math.isnan(fix.angular_rate[2]) else vector(fix.angular_rate)
    attitude = multiply(quaternion(fix.orientation), geometry.exp(geometry.scaled(rate, min(age, 0.2))))
    return (
        attitude,
        fix.yaw_sigma**2 + (0.5 * age) ** 2,
        TILT_DOUBT if math.isnan(fix.tilt_sigma) else fix.tilt_sigma**2,
    )
