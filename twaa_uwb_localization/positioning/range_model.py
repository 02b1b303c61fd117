"""What a range should be for a given pose, and how far off it may be. Every estimator uses this one."""

import math

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.positioning.rig import Rig, Tuning
from twaa_uwb_localization.positioning.rows import Record, Records
from twaa_uwb_localization.records import CorrectionLevel, Floats, OrientationStatus
from twaa_uwb_localization.site import Vector

UNCORRECTED = int(CorrectionLevel.UNCORRECTED)
COMMON_OFFSET = int(CorrectionLevel.COMMON_OFFSET)
RANGE_BIAS = int(CorrectionLevel.RANGE_BIAS)
NO_ORIENTATION = int(OrientationStatus.NONE)
RELATIVE = int(OrientationStatus.RELATIVE)
IN_SITE = int(OrientationStatus.SITE)

BLOCKED_GAP = 6.0  # dB of total over first-path power, above which the direct path is weakened


@compiled
def wrapped(angle: float) -> float:
    return (angle + math.pi) % (2 * math.pi) - math.pi


@compiled
def given_yaw(row: Record) -> float:
    x, y, z, w = row.orientation[0], row.orientation[1], row.orientation[2], row.orientation[3]
    return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


@compiled
def rotated(x: float, y: float, z: float, w: float, v: Vector) -> Vector:
    """A vector turned by a unit quaternion."""
    a, b, c = 2 * (y * v[2] - z * v[1]), 2 * (z * v[0] - x * v[2]), 2 * (x * v[1] - y * v[0])
    return v[0] + w * a + y * c - z * b, v[1] + w * b + z * a - x * c, v[2] + w * c + x * b - y * a


@compiled
def turned(v: Vector, yaw: float) -> Vector:
    """A vector turned about z. An unknown yaw leaves nothing of its horizontal part."""
    if math.isnan(yaw):
        return 0.0, 0.0, v[2]
    cos, sin = math.cos(yaw), math.sin(yaw)
    return cos * v[0] - sin * v[1], sin * v[0] + cos * v[1], v[2]


@compiled
def vector(values: Floats) -> Vector:
    return values[0], values[1], values[2]


@compiled
def levelled(row: Record, v: Vector, yaw: float) -> Vector:
    """A vector of the body's frame under the row's orientation, less `yaw`."""
    q = row.orientation
    return turned(rotated(q[0], q[1], q[2], q[3], v), -yaw)


@compiled
def prepare(rows: Records, rig: Rig) -> None:
    """Reject absurd ranges, and set each lever arm relative to the yaw at the round's end."""
    last = rows[len(rows) - 1]
    yaw = given_yaw(last)
    for row in rows:
        row.rejected = not (0 < row.range <= rig.tuning.max_range and math.isfinite(row.correction))
        row.residual = math.nan
        source = row if row.orientation_status == last.orientation_status else last
        row.arm[0], row.arm[1], row.arm[2] = levelled(source, vector(rig.arms[row.tag]), yaw)


@compiled
def sight(row: Record, anchors: Floats, origin: Vector, yaw: float) -> tuple[float, Vector, float]:
    """The distance from the row's anchor to its tag, and its derivatives by position and by yaw."""
    arm = turned(vector(row.arm), yaw)
    x = origin[0] + arm[0] - anchors[row.anchor, 0]
    y = origin[1] + arm[1] - anchors[row.anchor, 1]
    z = origin[2] + arm[2] - anchors[row.anchor, 2]
    distance = math.sqrt(x * x + y * y + z * z + 1e-12)
    return distance, (x / distance, y / distance, z / distance), (y * arm[0] - x * arm[1]) / distance


@compiled
def lasting_sigma(row: Record, tuning: Tuning) -> float:
    """The error that stays for seconds: multipath, the antennas' patterns, a blocked path."""
    variance = row.variance if row.variance > 0 else tuning.lasting**2
    excess = row.rx_power - row.first_path_power - BLOCKED_GAP
    if excess > 0:
        variance += (0.02 * min(excess, 15.0)) ** 2
    return math.sqrt(variance)


@compiled
def pattern_sigma(row: Record, tuning: Tuning) -> float:
    """The error that follows the tag's antenna pattern. All anchors share it, so it does not average out."""
    return (
        tuning.pattern_off * max(math.sqrt(row.variance) - 0.02, 0.0) if row.variance > 0 else tuning.pattern
    )


@compiled
def common_sigma(row: Record, tuning: Tuning) -> float:
    """The offset that all ranges may share, or what a model leaves of it."""
    if row.level == UNCORRECTED or row.level == RANGE_BIAS:
        return tuning.common
    return 0.1 if row.level == COMMON_OFFSET else tuning.common_left


@compiled
def anchor_sigma(row: Record, tuning: Tuning) -> float:
    """The anchor's own offset, or what a model leaves of it."""
    if row.level == UNCORRECTED or row.level == RANGE_BIAS:
        return tuning.anchor
    return 0.1 if row.level == COMMON_OFFSET else tuning.anchor_left


@compiled
def mean_arm(rows: Records) -> Vector:
    x = y = z = 0.0
    for row in rows:
        x, y, z = x + row.arm[0], y + row.arm[1], z + row.arm[2]
    return x / len(rows), y / len(rows), z / len(rows)


@compiled
def arm_spread(rows: Records) -> float:
    """How far the tags in these rows lie from their middle, horizontally: the baseline for a yaw."""
    middle = mean_arm(rows)
    total = 0.0
    for row in rows:
        if row.tag != rows[0].tag:
            total = 1e-12
    if total > 0:
        for row in rows:
            total += (row.arm[0] - middle[0]) ** 2 + (row.arm[1] - middle[1]) ** 2
    return math.sqrt(total / len(rows))


@compiled
def anchors_used(rows: Records) -> int:
    """How many different anchors have a range that is not rejected, counted up to four."""
    first = second = third = -1
    for row in rows:
        if row.rejected or row.anchor == first or row.anchor == second or row.anchor == third:
            continue
        if third >= 0:
            return 4
        first, second, third = int(row.anchor), first, second
    return int(first >= 0) + int(second >= 0) + int(third >= 0)
