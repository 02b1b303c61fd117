"""What a set of ranges has to offer: its anchors, and the tags' lever arms."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import Rig, height_is_free, store
from twaa_uwb_localization.estimation.memory import Anchor
from twaa_uwb_localization.estimation.rows import Range
from twaa_uwb_localization.estimation.sensors.range import pattern_sigma
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.geometry import Vector, plus, quaternion, rotated, turned, vector, yaw

AT_ONCE = 0.025  # s: stamps this close tell more of the driver than of the motion


@inner
def prepare(rows: Rows[Range], anchors: Rows[Anchor], body: Rig, config: Config) -> None:
    """Reject absurd ranges, look up their ends, and level each lever arm under the yaw at the round's end."""
    last = rows[-1]
    facing, at_once = yaw(quaternion(last.orientation)), 0 < last.time - rows[0].time < AT_ONCE
    for row in rows:
        least = 0.0 if row.reference < 0 else -config.max_range
        row.rejected = not (least < row.range <= config.max_range and abs(row.correction) < config.max_range)
        row.time = last.time if at_once else row.time
        row.residual, mount = math.nan, vector(body.mounts[row.tag])
        given = row.orientation if row.orientation_status == last.orientation_status else last.orientation
        row.delay, row.traced_from[0] = 0.0, math.nan
        store(row.mount, mount)
        store(row.arm, turned(rotated(quaternion(given), mount), -facing))
        store(row.paths[0].anchor, vector(anchors[row.anchor].position))
        store(row.paths[1].anchor, vector(anchors[row.reference].position))


@inner
def path_count(row: Range) -> int:
    return 1 if row.reference < 0 else 2


@inner
def ranges_used(rows: Rows[Range]) -> int:
    used = 0
    for row in rows:
        used += not row.rejected
    return used


@inner
def anchors_used(rows: Rows[Range]) -> int:
    """How many anchors have a range that is not rejected, counted up to four.

    Differences need one anchor more than ranges do, so each counts only for its first.
    """
    first = second = third = -1
    for row in rows:
        if row.rejected or row.anchor == first or row.anchor == second or row.anchor == third:
            continue
        if third >= 0:
            return 4
        first, second, third = int(row.anchor), first, second
    return int(first >= 0) + int(second >= 0) + int(third >= 0)


@inner
def anchors_needed(body: Rig) -> int:
    """For a position and its mirror image."""
    return 3 if height_is_free(body) else 2


@inner
def mean_mount(rows: Rows[Range]) -> Vector:
    mean = (0.0, 0.0, 0.0)
    for row in rows:
        mean = plus(mean, vector(row.mount), 1 / len(rows))
    return mean


@inner
def baseline(rows: Rows[Range]) -> float:
    """How far the tags in these rows lie from their middle, horizontally, which is what shows a yaw."""
    x = y = squares = 0.0
    several = False
    for row in rows:
        x, y, squares = x + row.arm[0], y + row.arm[1], squares + row.arm[0] ** 2 + row.arm[1] ** 2
        several |= row.tag != rows[0].tag
    return math.sqrt(abs(squares - (x * x + y * y) / len(rows)) / len(rows)) if several else 0.0


@inner
def least_yaw_sigma(rows: Rows[Range], config: Config) -> float:
    """With several tags, each antenna's pattern shifts its own tag's apparent place."""
    spread = baseline(rows)
    shift = config.by_azimuth * pattern_sigma(rows[0], config)
    return math.hypot(config.given_sigma, min(shift / spread, 0.5) if spread else 0.0)
