"""The plane in which a set of anchors mirrors a position."""

import math
from typing import NamedTuple

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import Rig, height_is_free, store
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.round_geometry import path_count
from twaa_uwb_localization.estimation.rows import Range
from twaa_uwb_localization.estimation.sensors.range import bias_sigma, common_sigma
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.geometry import Vector, dot, minus, plus, scaled, unit, vector

BOUNDS_MARGIN = 0.15  # m: an image this near to the bounds may lie within them
USUAL_HEIGHT = 1.0  # m: where bodies are, if no bounds say


class Plane(NamedTuple):
    point: Vector
    normal: Vector
    thickness: float  # the anchors' RMS distance from it
    is_line: bool  # then every plane through the line is a mirror


@inner
def _lowered_anchor(row: Range, end: int) -> Vector:
    """The anchor, lowered by the tag's height on the body, to compare with the body's origin."""
    return minus(vector(row.paths[end].anchor), (0.0, 0.0, row.arm[2]))


@inner
def anchor_plane(rows: Rows[Range], body: Rig, config: Config) -> Plane:
    """The plane nearest to the anchors in use; upright if they stand along a wall or the height is fixed."""
    first, total, count = _lowered_anchor(rows[0], 0), (0.0, 0.0, 0.0), 1e-9
    xx = xy = yy = xz = yz = zz = 0.0
    for row in rows:
        for end in range(0 if row.rejected else path_count(row)):
            x, y, z = minus(_lowered_anchor(row, end), first)
            xx, xy, yy, xz, yz, zz = xx + x * x, xy + x * y, yy + y * y, xz + x * z, yz + y * z, zz + z * z
            total, count = plus(total, (x, y, z), 1.0), count + 1
    x, y, z = scaled(total, 1 / count)
    middle = plus(first, (x, y, z), 1.0)
    xx, xy, yy = xx / count - x * x, xy / count - x * y, yy / count - y * y
    xz, yz, zz = xz / count - x * z, yz / count - y * z, zz / count - z * z
    narrowest, free = abs((xx + yy) / 2 - math.hypot((xx - yy) / 2, xy)), height_is_free(body)
    if narrowest < config.thin**2 or not free:
        along = math.atan2(2 * xy, xx - yy) / 2
        along += math.pi if along < -1.0 else 0.0  # a wall along an axis must not flip its normal on rounding
        rise = (xz * math.cos(along) + yz * math.sin(along)) ** 2 / (xx + yy - narrowest + 1e-12)
        normal = (-math.sin(along), math.cos(along), 0.0)
        return Plane(middle, normal, math.sqrt(narrowest), free and zz - rise < config.thin**2)
    determinant = xx * yy - xy * xy
    x, y = (xy * yz - yy * xz) / determinant, (xy * xz - xx * yz) / determinant
    normal, length = unit((x, y, 1.0))
    return Plane(middle, normal, math.sqrt(abs(zz + x * xz + y * yz)) / length, False)


@inner
def keep_plane(estimator: Estimator, rows: Rows[Range]) -> None:
    """It stands while too few anchors are heard for a fix."""
    plane, kept = anchor_plane(rows, estimator.body, estimator.config), estimator.plane
    store(kept.point, plane.point)
    store(kept.normal, plane.normal)
    kept.thickness, kept.is_line = plane.thickness, plane.is_line


@inner
def last_plane(estimator: Estimator) -> Plane:
    """A position from another system leaves no doubt about the side."""
    kept, settled = estimator.plane, estimator.time < estimator.placed_until
    thickness = math.inf if settled else kept.thickness
    return Plane(vector(kept.point), vector(kept.normal), thickness, kept.is_line and not settled)


@inner
def side(point: Vector, plane: Plane) -> float:
    """The signed distance from the plane."""
    return dot(minus(point, plane.point), plane.normal)


@inner
def reflected(point: Vector, plane: Plane) -> Vector:
    return plus(point, plane.normal, -2 * side(point, plane))


@inner
def is_possible(point: Vector, body: Rig) -> bool:
    inside = True
    for axis in range(3):
        inside &= body.low[axis] - BOUNDS_MARGIN <= point[axis] <= body.high[axis] + BOUNDS_MARGIN
    return inside


@inner
def likelier(point: Vector, other: Vector, body: Rig) -> bool:
    """Which of two equal fits to report: the one nearer to where bodies usually are."""
    usual = usual_height(body)
    return abs(point[2] - usual) <= abs(other[2] - usual) + 1e-3


@inner
def usual_height(body: Rig) -> float:
    low, high = body.low[2], body.high[2]
    return (low + high) / 2 if math.isfinite(high) else USUAL_HEIGHT + (low if math.isfinite(low) else 0.0)


@inner
def blur(rows: Rows[Range], plane: Plane, point: Vector, bias_scale: float, config: Config) -> float:
    """The least sigma across a flat plane, near which a linear estimate is too sure.

    A common offset looks much like a greater distance from the plane, so part of it stays unknown.
    """
    slack = 0.0  # one sigma of the squared distance from the plane
    for row in rows:
        error = math.sqrt(bias_scale * bias_sigma(row, config) ** 2 + (common_sigma(row, config) / 4) ** 2)
        slack += 2 * unit(minus(point, _lowered_anchor(row, 0)))[1] * error / len(rows)
    distance = abs(side(point, plane))
    inward = distance - math.sqrt(max(distance**2 - 2 * slack, 0.0))
    return max(inward / 1.9, math.sqrt(distance**2 + slack) - distance)
