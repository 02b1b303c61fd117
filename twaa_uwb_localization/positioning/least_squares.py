"""A robust fix from one round alone.

The unknowns are the position, the yaw where several tags show it, and an offset common to all ranges,
which has a prior. Both sides of the anchors' plane are tried, and outliers are dropped one by one.
"""

import math

import numpy as np

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.positioning import mirror
from twaa_uwb_localization.positioning import range_model as model
from twaa_uwb_localization.positioning.rig import Rig
from twaa_uwb_localization.positioning.rows import Record, Records
from twaa_uwb_localization.records import Floats
from twaa_uwb_localization.site import Vector

Estimate = tuple[float, float, float, float, float]  # x, y, z, yaw, common offset
UNKNOWNS = 5

OUTLIER_COST = 12.0  # chi-square that dropping a range has to save
WORST_RMS = 0.6  # m: a round that fits worse is no fix
WORST_OFFSET = 1.2  # m
LEAST_BASELINE = 0.04  # m
UNKNOWN_YAW = 0.8  # rad of sigma


@compiled
def solve_round(rows: Records, rig: Rig, fix: Record) -> None:
    """Fill in `fix`, and mark the rows' residuals and outliers. The rows must be prepared."""
    fix.status = mirror.NO_FIX
    if model.anchors_used(rows) < 3:
        return
    last = rows[len(rows) - 1]
    yaw = model.given_yaw(last) if last.orientation_status == model.IN_SITE else math.nan
    free_yaw = math.isnan(yaw) and model.arm_spread(rows) > LEAST_BASELINE
    system = np.empty((UNKNOWNS, 2 * UNKNOWNS + 1))
    best, cost, image, image_cost = _fit(rows, rig, yaw, free_yaw, system)
    kept = 0
    for row in rows:
        kept += not row.rejected
    for _ in range(kept // 3):
        if cost < OUTLIER_COST or not _drop_outlier(rows, rig, yaw, free_yaw, system, best, cost, kept):
            break
        kept -= 1
        best, cost, image, image_cost = _fit(rows, rig, yaw, free_yaw, system)

    _linearise(rows, rig, best, free_yaw, system)
    squares = 0.0
    for row in rows:
        squares += 0.0 if row.rejected else row.residual**2
    if not (squares < kept * WORST_RMS**2 and abs(best[4]) < WORST_OFFSET):
        return
    _eliminate(system)
    scale = max(1.0, (cost + 2) / (kept - 1))  # the residuals may show more noise than assumed
    for i in range(3):
        fix.position[i] = best[i]
        for j in range(3):
            fix.covariance[i, j] = scale * system[i, UNKNOWNS + 1 + j]
    fix.yaw_sigma = math.sqrt(scale * system[3, UNKNOWNS + 4]) if free_yaw else model_yaw_sigma(yaw)
    fix.yaw = model.wrapped(best[3])
    if not fix.yaw_sigma < UNKNOWN_YAW:
        fix.yaw = fix.yaw_sigma = math.nan
    doubt = 1 / (1 + math.exp(min((image_cost - cost) / (2 * scale), 50.0)))
    mirror.conclude(
        fix, rows, rig, mirror.anchor_plane(rows, rig), (image[0], image[1], image[2]), doubt, scale
    )


@compiled
def model_yaw_sigma(yaw: float) -> float:
    return math.nan if math.isnan(yaw) else 0.02


@compiled
def _drop_outlier(
    rows: Records,
    rig: Rig,
    yaw: float,
    free_yaw: bool,
    system: Floats,
    best: Estimate,
    cost: float,
    kept: int,
) -> bool:
    """Reject the range whose absence helps most, if it helps enough."""
    _linearise(rows, rig, best, free_yaw, system)
    suspicion = np.empty(len(rows))
    for i in range(len(rows)):
        suspicion[i] = -1.0 if rows[i].rejected else abs(rows[i].residual)
    culprit, least = 0, math.inf
    # Among few ranges an outlier drags the fit so far that any of them may be the one.
    for _ in range(kept if kept <= 6 else 2):
        suspect = 0
        for i in range(len(rows)):
            suspect = i if suspicion[i] > suspicion[suspect] else suspect
        suspicion[suspect] = -1.0
        rows[suspect].rejected = True
        if model.anchors_used(rows) >= 3:
            estimate, remaining, _, _ = _fit(rows, rig, yaw, free_yaw, system)
            _linearise(rows, rig, estimate, free_yaw, system)
            remaining += 4.0 if rows[suspect].residual < 0 else 0.0  # obstacles only lengthen a range
            if remaining < least:
                culprit, least = suspect, remaining
        rows[suspect].rejected = False
    spare = kept - (4 if rig.low < rig.high else 3)
    needed = OUTLIER_COST * (max(1.0, least / (2 * spare)) if spare > 0 else 4.0)
    if cost - least > needed:
        rows[culprit].rejected = True
    return cost - least > needed


@compiled
def _fit(
    rows: Records, rig: Rig, yaw: float, free_yaw: bool, system: Floats
) -> tuple[Estimate, float, Estimate, float]:
    """The better fit and its cost, then the other side's. That cost is infinite if it is no rival."""
    plane = mirror.anchor_plane(rows, rig)
    foot, distance = _closed_form(rows, rig, plane, yaw, system)
    one, one_cost = _descend(rows, rig, mirror.moved(foot, plane[1], distance), yaw, free_yaw, system)
    two, two_cost = _descend(rows, rig, mirror.moved(foot, plane[1], -distance), yaw, free_yaw, system)
    favour = 1.0 if mirror.likelier((one[0], one[1], one[2]), (two[0], two[1], two[2]), rig) else -1.0
    distinct = mirror.side((one[0], one[1], one[2]), plane) * mirror.side((two[0], two[1], two[2]), plane) < 0
    if two_cost + (favour if distinct else 0.0) < one_cost:
        one, one_cost, two, two_cost = two, two_cost, one, one_cost
    if not (distinct and mirror.may_be_at(mirror.reflected((one[0], one[1], one[2]), plane), rig)):
        two_cost = math.inf
    return one, one_cost, two, two_cost


@compiled
def _closed_form(
    rows: Records, rig: Rig, plane: mirror.Plane, yaw: float, system: Floats
) -> tuple[Vector, float]:
    """A start from the squared ranges, which are linear in the position: a point in the plane, and a distance."""
    _clear(system)
    for i in range(UNKNOWNS):
        system[i, i] = 0.05
    for row in rows:
        if not row.rejected:
            anchor = _apparent_anchor(row, rig, plane[0], yaw)
            excess = mirror.dot(anchor, anchor) - (row.range + row.correction) ** 2
            _accumulate(system, (2 * anchor[0], 2 * anchor[1], 2 * anchor[2], -10.0, 0.0), excess, 1.0)
    _eliminate(system)
    foot = (system[0, UNKNOWNS], system[1, UNKNOWNS], system[2, UNKNOWNS])
    if rig.low == rig.high:
        foot = (foot[0], foot[1], rig.low - plane[0][2])
    foot = mirror.moved(foot, plane[1], -mirror.dot(foot, plane[1]))
    total = count = 0.0
    for row in rows:
        if not row.rejected:
            apart = mirror.moved(foot, _apparent_anchor(row, rig, plane[0], yaw), -1.0)
            total += (row.range + row.correction) ** 2 - mirror.dot(apart, apart)
            count += 1
    return mirror.moved(plane[0], foot, 1.0), math.sqrt(max(total / count, 0.1))


@compiled
def _apparent_anchor(row: Record, rig: Rig, centre: Vector, yaw: float) -> Vector:
    """Where the anchor would be, from `centre`, if the tag sat at the body's origin."""
    anchor = mirror.moved(model.vector(rig.anchors[row.anchor]), centre, -1.0)
    return mirror.moved(anchor, model.turned(model.vector(row.arm), yaw), -1.0)


@compiled
def _descend(
    rows: Records, rig: Rig, start: Vector, yaw: float, free_yaw: bool, system: Floats
) -> tuple[Estimate, float]:
    """Levenberg-Marquardt within the height bounds."""
    estimate = (start[0], start[1], min(max(start[2], rig.low), rig.high), yaw, 0.0)
    if free_yaw:
        estimate = (estimate[0], estimate[1], estimate[2], _first_yaw(rows, rig, estimate, system), 0.0)
    cost = _linearise(rows, rig, estimate, free_yaw, system)
    damping = 0.0
    for _ in range(60):
        pull = system[2, UNKNOWNS]
        if (estimate[2] <= rig.low and pull <= 0) or (estimate[2] >= rig.high and pull >= 0):
            system[2, 2] = 1e18
        for i in range(3):
            system[i, i] += damping
        _eliminate(system)
        step = system[:, UNKNOWNS]
        height = min(max(estimate[2] + step[2], rig.low), rig.high)
        trial = (
            estimate[0] + step[0],
            estimate[1] + step[1],
            height,
            estimate[3] + step[3],
            estimate[4] + step[4],
        )
        if abs(step[0]) + abs(step[1]) + abs(step[2]) + abs(step[3]) < 2e-4:
            break
        trial_cost = _linearise(rows, rig, trial, free_yaw, system)
        if trial_cost < cost:
            estimate, cost, damping = trial, trial_cost, damping / 3
        else:
            damping = 8 * damping + 5
            _linearise(rows, rig, estimate, free_yaw, system)
    return estimate, cost


@compiled
def _first_yaw(rows: Records, rig: Rig, at: Estimate, system: Floats) -> float:
    """Residuals without lever arms are linear in the yaw's cosine and sine."""
    _linearise(rows, rig, at, False, system)
    middle = model.mean_arm(rows)
    cos = sin = 0.0
    for row in rows:
        if not row.rejected:
            _, away, _ = model.sight(row, rig.anchors, (at[0], at[1], at[2]), math.nan)
            x, y = row.arm[0] - middle[0], row.arm[1] - middle[1]
            cos += row.residual * (away[0] * x + away[1] * y)
            sin += row.residual * (away[1] * x - away[0] * y)
    return math.atan2(sin, cos)


@compiled
def _linearise(rows: Records, rig: Rig, at: Estimate, free_yaw: bool, system: Floats) -> float:
    """Set the residuals and the normal equations at an estimate, and return its chi-square."""
    _clear(system)
    tuning = rig.tuning
    prior = model.common_sigma(rows[0], tuning) ** -2
    _accumulate(system, (0.0, 0.0, 0.0, 0.0, 1.0), -at[4], prior)
    cost = prior * at[4] ** 2
    farthest = 1.0
    for row in rows:
        distance, away, swing = model.sight(row, rig.anchors, (at[0], at[1], at[2]), at[3])
        row.residual = row.range + row.correction - distance - at[4]
        if not row.rejected:
            weight = 1 / (
                tuning.white**2
                + model.lasting_sigma(row, tuning) ** 2
                + model.anchor_sigma(row, tuning) ** 2 / 2
            )
            _accumulate(
                system, (away[0], away[1], away[2], swing if free_yaw else 0.0, 1.0), row.residual, weight
            )
            cost += weight * row.residual**2
            farthest = max(farthest, distance)
    for i in range(4):  # keeps a singular geometry finite: no error exceeds the ranges themselves
        system[i, i] += farthest**-2
    if rig.low == rig.high:
        system[2, 2] = 1e18
    return cost


@compiled
def _clear(system: Floats) -> None:
    """The system's columns are the normal matrix, the right-hand side and an identity."""
    system.fill(0.0)
    for i in range(UNKNOWNS):
        system[i, UNKNOWNS + 1 + i] = 1.0


@compiled
def _accumulate(system: Floats, slope: Estimate, residual: float, weight: float) -> None:
    for i in range(UNKNOWNS):
        system[i, UNKNOWNS] += weight * slope[i] * residual
        for j in range(UNKNOWNS):
            system[i, j] += weight * slope[i] * slope[j]


@compiled
def _eliminate(system: Floats) -> None:
    """Gauss-Jordan, leaving the solution and the inverse. LAPACK's call overhead is ten times this."""
    for pivot in range(UNKNOWNS):
        scale = 1 / system[pivot, pivot]
        for j in range(2 * UNKNOWNS + 1):
            system[pivot, j] *= scale
        for i in range(UNKNOWNS):
            factor = 0.0 if i == pivot else system[i, pivot]
            for j in range(2 * UNKNOWNS + 1):
                system[i, j] -= factor * system[pivot, j]
