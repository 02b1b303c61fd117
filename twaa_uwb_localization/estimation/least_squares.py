"""Weighted least squares on one round, from both sides of the anchors' plane.

The unknowns are the position, the yaw where several tags show it, and the ranges' common offset and scale,
which have priors. `system` is scratch for the normal equations: the matrix, the right-hand side and an
identity that becomes the inverse.
"""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import height_is_free
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.round_geometry import path_count, ranges_used
from twaa_uwb_localization.estimation.rows import Range
from twaa_uwb_localization.estimation.sensors.range import (
    anchor_sigma,
    bias_sigma,
    common_sigma,
    scale_sigma,
    sight,
)
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.estimation.supervisor import mirror
from twaa_uwb_localization.geometry import Vector, dot, minus, plus, turned, vector
from twaa_uwb_localization.records import Floats

Estimate = tuple[float, float, float, float, float, float]  # x, y, z, yaw, common offset, scale
UNKNOWNS = 6
SOLUTION, INVERSE = UNKNOWNS, UNKNOWNS + 1  # columns of the system
PINNED = 1e18  # the information of an unknown that must not move
SAME_MINIMUM = 0.05  # m


@inner
def place(estimate: Estimate) -> Vector:
    return estimate[0], estimate[1], estimate[2]


@inner
def set_noises(rows: Rows[Range], time: float, config: Config) -> None:
    """With no filter to hold them, all of a range's errors are its noise, and so is the motion since."""
    for row in rows:
        radio = (
            (row.coarseness * config.range_sigma) ** 2
            + bias_sigma(row, config) ** 2
            + anchor_sigma(row, config) ** 2 / 4
        )
        walls = config.wall_spread**2 * (row.paths[0].delay ** 2 + row.paths[1].delay ** 2)
        row.weight = 1 / (path_count(row) * radio + walls + (config.start_speed * (time - row.time) / 2) ** 2)


@inner
def fit(
    rows: Rows[Range], yaw: float, free_yaw: bool, estimator: Estimator
) -> tuple[Estimate, float, Vector, float]:
    """The better fit and its chi-square, then the other side's position and chi-square, infinite for none.

    The rows' residuals and the system are left as they are at the better fit.
    """
    body, config = estimator.body, estimator.config
    plane = mirror.anchor_plane(rows, body, config)
    foot, distance = (
        _closed_form(rows, plane, yaw, estimator) if rows[0].reference < 0 else (plane.point, 1.0)
    )
    best = other = (math.inf, 0.0, 0.0, 0.0, 0.0, 0.0)
    cost = other_cost = math.inf
    for sign in range(-1, 2, 2):
        other, other_cost = best, cost
        start = plus(foot, plane.normal, sign * distance)
        best, cost = _descend(rows, start, yaw, free_yaw, (other, other_cost), estimator)
    distinct = mirror.side(place(best), plane) * mirror.side(place(other), plane) < 0
    favour = 1.0 if mirror.likelier(place(best), place(other), body) else -1.0
    if mirror.is_possible(place(best), body) != mirror.is_possible(place(other), body):
        favour = config.outlier_cost * (1 if mirror.is_possible(place(best), body) else -1)
    if other_cost + distinct * favour < cost:
        best, cost, other, other_cost = other, other_cost, best, cost
    _linearise(rows, best, free_yaw, estimator)
    rivalled = distinct and mirror.is_possible(mirror.reflected(place(best), plane), body)
    return best, cost, place(other), other_cost if rivalled else math.inf


@inner
def tag_offset(row: Range, yaw: float) -> Vector:
    """The lever arm in the site's frame. An unknown yaw leaves nothing of its horizontal part."""
    level = math.isnan(yaw) or not (row.arm[0] or row.arm[1])
    return (0.0, 0.0, row.arm[2]) if level else turned(vector(row.arm), yaw)


@inner
def predict(row: Range, origin: Vector, yaw: float) -> tuple[float, Vector, float]:
    """The range or difference by geometry alone, and its derivatives by position and by yaw."""
    arm = tag_offset(row, yaw)
    away, distance = sight(plus(origin, arm, 1.0), row.paths[0])
    if row.reference >= 0:
        other, further = sight(plus(origin, arm, 1.0), row.paths[1])
        away, distance = minus(away, other), distance - further
    return distance, away, away[1] * arm[0] - away[0] * arm[1]


@inner
def _closed_form(
    rows: Rows[Range], plane: mirror.Plane, yaw: float, estimator: Estimator
) -> tuple[Vector, float]:
    """A start from the squared ranges, which are linear: a point in the plane, and a distance from it."""
    system, body = estimator.system, estimator.body
    _clear(system)
    for i in range(UNKNOWNS):
        system[i, i] = 0.05  # a flat layout leaves one direction open
    for row in rows:
        if not row.rejected and row.reference < 0:
            x, y, z = anchor = _apparent_anchor(row, plane.point, yaw)
            excess = dot(anchor, anchor) - (row.range + row.correction) ** 2
            _accumulate(system, (2 * x, 2 * y, 2 * z, -10.0, 0.0, 0.0), excess, 1.0)
    eliminate(system, INVERSE)
    height = system[2, SOLUTION] if height_is_free(body) else body.low[2] - plane.point[2]
    foot = (system[0, SOLUTION], system[1, SOLUTION], height)
    foot, total = plus(foot, plane.normal, -dot(foot, plane.normal)), 0.0
    for row in rows:
        if not row.rejected and row.reference < 0:
            apart = minus(foot, _apparent_anchor(row, plane.point, yaw))
            total += (row.range + row.correction) ** 2 - dot(apart, apart)
    return plus(plane.point, foot, 1.0), math.sqrt(max(total / ranges_used(rows), 0.1))


@inner
def _apparent_anchor(row: Range, centre: Vector, yaw: float) -> Vector:
    """Where the anchor would be, from `centre`, if the tag sat at the body's origin."""
    return minus(minus(vector(row.paths[0].anchor), centre), tag_offset(row, yaw))


@inner
def _descend(
    rows: Rows[Range],
    start: Vector,
    yaw: float,
    free_yaw: bool,
    known: tuple[Estimate, float],
    estimator: Estimator,
) -> tuple[Estimate, float]:
    """Levenberg-Marquardt within the height bounds. It stops early on reaching the `known` minimum."""
    system, low, high = estimator.system, estimator.body.low[2], estimator.body.high[2]
    start = (start[0], start[1], min(max(start[2], low), high))
    best = trial = (start[0], start[1], start[2], _first_yaw(rows, start) if free_yaw else yaw, 0.0, 0.0)
    least, damping = math.inf, 0.0
    for _ in range(100):
        cost = _linearise(rows, trial, free_yaw, estimator)
        if cost > least:
            trial, damping = best, 24 * damping + 15
            continue
        best, least, damping = trial, cost, damping / 3
        pull = system[2, SOLUTION]
        if (best[2] <= low and pull <= 0) or (best[2] >= high and pull >= 0):
            system[2, 2] = PINNED
        for i in range(3):
            system[i, i] += damping
        eliminate(system, INVERSE)
        x, y, z, turn = system[0, SOLUTION], system[1, SOLUTION], system[2, SOLUTION], system[3, SOLUTION]
        offset, scale = system[4, SOLUTION], system[5, SOLUTION]
        if abs(x) + abs(y) + abs(z) + abs(turn) + abs(offset) + abs(scale) < 2e-4:
            break
        height = min(max(best[2] + z, low), high)
        trial = (best[0] + x, best[1] + y, height, best[3] + turn, best[4] + offset, best[5] + scale)
        apart = minus(place(trial), place(known[0]))
        if dot(apart, apart) < SAME_MINIMUM**2 and not free_yaw:
            return known
    return best, least


@inner
def _first_yaw(rows: Rows[Range], origin: Vector) -> float:
    """Between two tags, the difference of ranges to one anchor is linear in the yaw's cosine and sine."""
    cos = sin = 0.0
    for row in rows:
        away = predict(row, origin, math.nan)[1]
        for other in rows:
            same = other.anchor == row.anchor and other.reference == row.reference
            if same and not (row.rejected or other.rejected):
                x, y, _ = minus(vector(row.arm), vector(other.arm))
                longer = min(max(row.range + row.correction - other.range - other.correction, -2.0), 2.0)
                cos += longer * (away[0] * x + away[1] * y)
                sin += longer * (away[1] * x - away[0] * y)
    return math.atan2(sin, cos)


@inner
def _linearise(rows: Rows[Range], at: Estimate, free_yaw: bool, estimator: Estimator) -> float:
    """Set the residuals and the normal equations at an estimate, and return its chi-square."""
    system, config = estimator.system, estimator.config
    _clear(system)
    cost, farthest = 0.0, 1.0
    offset = max(common_sigma(rows[0], config), estimator.tracks * config.stale_offset)
    for i, sigma in (
        (4, offset * rows[0].coarseness),
        (5, scale_sigma(rows, config)),
    ):
        system[i, i], system[i, SOLUTION] = sigma**-2.0, -at[i] / sigma**2
        cost += (at[i] / sigma) ** 2
    for row in rows:
        distance, away, swing = predict(row, place(at), at[3])
        common, stretch = 1.0 if row.reference < 0 else 0.0, 1 + at[5]
        row.residual = row.range + row.correction - row.delay - distance * stretch - common * at[4]
        if not row.rejected:
            x, y, z = stretch * away[0], stretch * away[1], stretch * away[2]
            _accumulate(system, (x, y, z, free_yaw * swing, common, distance), row.residual, row.weight)
            cost += row.residual**2 * row.weight
            farthest = max(farthest, distance if common else config.absurd)
    for i in range(4):  # keeps a singular geometry finite: no error exceeds the ranges themselves
        system[i, i] += 1 / farthest**2
    if not height_is_free(estimator.body):
        system[2, 2] = PINNED
    return cost


@inner
def _clear(system: Floats) -> None:
    for i in range(UNKNOWNS):
        for j in range(system.shape[1]):
            system[i, j] = j == INVERSE + i


@inner
def _accumulate(system: Floats, jacobian: Estimate, residual: float, weight: float) -> None:
    for i in range(UNKNOWNS):
        weighted = weight * jacobian[i]
        system[i, SOLUTION] += weighted * residual
        for j in range(UNKNOWNS):
            system[i, j] += weighted * jacobian[j]


@inner
def eliminate(system: Floats, width: int) -> None:
    """Gauss-Jordan on the first `width` columns. At this size LAPACK's call would cost more."""
    for pivot in range(UNKNOWNS):
        scale = 1 / system[pivot, pivot]
        for j in range(width):
            system[pivot, j] *= scale
        for i in range(UNKNOWNS):
            factor = 0.0 if i == pivot else system[i, pivot]
            for j in range(width):
                system[i, j] -= factor * system[pivot, j]
