"""The plane in which a set of anchors mirrors a position, and what a fix says about that."""

import math

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.positioning.range_model import arm_spread, lasting_sigma, mean_arm, pattern_sigma
from twaa_uwb_localization.positioning.rig import Rig
from twaa_uwb_localization.positioning.rows import Record, Records
from twaa_uwb_localization.records import FixStatus
from twaa_uwb_localization.site import Vector

NO_FIX = int(FixStatus.NO_FIX)
OK = int(FixStatus.OK)
POOR_GEOMETRY = int(FixStatus.POOR_GEOMETRY)
AMBIGUOUS = int(FixStatus.AMBIGUOUS)
COASTING = int(FixStatus.COASTING)

THIN = 0.2  # m: anchors spread less than this across a direction cannot tell its sides apart
FLAT = 0.4  # m: anchors further than this from their plane have no mirror worth following
POOR_SIGMA = 0.35  # m, horizontal
DOUBT = 0.03  # a mirror image this probable makes a fix ambiguous
BOUNDS_MARGIN = 0.15  # m: a mirror image this near to the height bounds may lie within them

# A point, the unit normal, whether the anchors are in a line, and their RMS distance from the plane.
Plane = tuple[Vector, Vector, bool, float]


@compiled
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def moved(point: Vector, direction: Vector, length: float) -> Vector:
    return (
        point[0] + length * direction[0],
        point[1] + length * direction[1],
        point[2] + length * direction[2],
    )


@compiled
def anchor_below_tag(row: Record, rig: Rig) -> Vector:
    """The row's anchor, lowered by the tag's height on the body, to compare with the body's origin."""
    return rig.anchors[row.anchor, 0], rig.anchors[row.anchor, 1], rig.anchors[row.anchor, 2] - row.arm[2]


@compiled
def anchor_plane(rows: Records, rig: Rig) -> Plane:
    """The plane nearest to the anchors in use; upright if they stand along a wall or the height is fixed."""
    middle, count = (0.0, 0.0, 0.0), 1e-12
    for row in rows:
        if not row.rejected:
            count += 1
            middle = moved(middle, moved(anchor_below_tag(row, rig), middle, -1.0), 1 / round(count))
    xx = xy = yy = xz = yz = zz = 0.0
    for row in rows:
        if not row.rejected:
            x, y, z = moved(anchor_below_tag(row, rig), middle, -1.0)
            xx, xy, yy, xz, yz, zz = xx + x * x, xy + x * y, yy + y * y, xz + x * z, yz + y * z, zz + z * z
    narrowest = (xx + yy) / 2 - math.hypot((xx - yy) / 2, xy)
    free = rig.low < rig.high
    if narrowest < count * THIN**2 or not free:
        along = math.atan2(2 * xy, xx - yy) / 2 % math.pi
        rise = (xz * math.cos(along) + yz * math.sin(along)) ** 2 / (xx + yy - narrowest + 1e-12)
        line = free and zz - rise < count * THIN**2
        return middle, (-math.sin(along), math.cos(along), 0.0), line, math.sqrt(abs(narrowest) / count)
    determinant = xx * yy - xy * xy
    x, y = (xy * yz - yy * xz) / determinant, (xy * xz - xx * yz) / determinant
    length = math.sqrt(x * x + y * y + 1)
    return (
        middle,
        (x / length, y / length, 1 / length),
        False,
        math.sqrt(abs(zz + x * xz + y * yz) / count) / length,
    )


@compiled
def side(point: Vector, plane: Plane) -> float:
    """The signed distance from the plane."""
    return dot(moved(point, plane[0], -1.0), plane[1])


@compiled
def reflected(point: Vector, plane: Plane) -> Vector:
    return moved(point, plane[1], -2 * side(point, plane))


@compiled
def may_be_at(point: Vector, rig: Rig) -> bool:
    return rig.low - BOUNDS_MARGIN <= point[2] <= rig.high + BOUNDS_MARGIN


@compiled
def likelier(point: Vector, other: Vector, rig: Rig) -> bool:
    """Which of two equal fits to report: the one nearer to where bodies usually are."""
    usual = (rig.low + rig.high) / 2 if math.isfinite(rig.high - rig.low) else 1.0
    return abs(point[2] - usual) <= abs(other[2] - usual) + 1e-3


@compiled
def blur(rows: Records, rig: Rig, plane: Plane, point: Vector, spread: float) -> float:
    """The least sigma across a flat plane. Near it, ranges hardly change, and a linear estimate is too sure."""
    reach = 0.0
    for row in rows:
        apart = moved(point, anchor_below_tag(row, rig), -1.0)
        reach += math.sqrt(dot(apart, apart) * spread) * lasting_sigma(row, rig.tuning) / len(rows)
    distance = abs(side(point, plane))
    return math.sqrt(distance**2 + 2 * reach * rig.tuning.curve) - distance


@compiled
def widen(fix: Record, direction: Vector, weight: float) -> None:
    for i in range(3):
        for j in range(3):
            fix.covariance[i, j] += weight * direction[i] * direction[j]


@compiled
def conclude(
    fix: Record, rows: Records, rig: Rig, plane: Plane, image: Vector, doubt: float, spread: float
) -> None:
    """Give a fix its status, and widen its covariance by what a linear estimate cannot know.

    `image` is the rival position on the plane's other side, and `doubt` its probability.
    """
    position = (fix.position[0], fix.position[1], fix.position[2])
    apart = moved(image, position, -1.0)
    variance = 0.0
    for i in range(3):
        for j in range(3):
            variance += plane[1][i] * fix.covariance[i, j] * plane[1][j]
    fix.status = POOR_GEOMETRY if fix.covariance[0, 0] + fix.covariance[1, 1] > POOR_SIGMA**2 else OK
    if plane[3] < FLAT / 2:
        widen(fix, plane[1], max(blur(rows, rig, plane, position, spread) ** 2 - variance, 0.0))
    if doubt > DOUBT:
        widen(fix, apart, min(2 * doubt, 0.5))
        if dot(apart, apart) > min(4 * variance, 1.0):
            fix.status = AMBIGUOUS
    if plane[2]:  # anywhere on a circle round the line of anchors
        radius = math.hypot(side(position, plane), position[2] - plane[0][2])
        widen(fix, plane[1], radius**2 / 2)
        fix.covariance[2, 2] += radius**2
        fix.status = AMBIGUOUS
    if math.isnan(fix.yaw):
        arm = mean_arm(rows)
        for i in range(2):
            fix.covariance[i, i] += (arm[0] ** 2 + arm[1] ** 2 + arm_spread(rows) ** 2) / 2
    if math.isnan(fix.yaw) or math.isnan(fix.velocity[0]):  # only a tracker with a heading models this
        for i in range(2):
            fix.covariance[i, i] += 2 * pattern_sigma(rows[0], rig.tuning) ** 2
    _bound_height(fix, rig)


@compiled
def _bound_height(fix: Record, rig: Rig) -> None:
    """No interval needs to reach past both bounds, and a stated height is never exact."""
    most = max(fix.position[2] - rig.low, rig.high - fix.position[2]) / 1.9
    shrink = min(1.0, most / math.sqrt(fix.covariance[2, 2] + 1e-18))
    for i in range(3):
        fix.covariance[i, 2] *= shrink
        fix.covariance[2, i] *= shrink
    fix.covariance[2, 2] = max(fix.covariance[2, 2], 0.02**2)
