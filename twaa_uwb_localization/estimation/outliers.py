"""The outliers of one round, by the mixture of sensors/nlos.py."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import Rig
from twaa_uwb_localization.estimation.least_squares import (
    Estimate,
    fit,
)
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.round_geometry import (
    anchors_needed,
    anchors_used,
    ranges_used,
)
from twaa_uwb_localization.estimation.rows import Range
from twaa_uwb_localization.estimation.sensors import nlos
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.geometry import Vector

SPREAD = 2.0  # of a range's variance, since the fit is uncertain too
FEW = 10  # ranges, among which an outlier may drag the fit so far that it is not the worst


@inner
def fit_without_outliers(
    rows: Rows[Range], angle: float, free_yaw: bool, estimator: Estimator
) -> tuple[Estimate, float, Vector, float]:
    """Find the mixture's mode, by leaving out up to half of the ranges.

    Outliers drag the fit and mask each other. So each range in turn goes first, and the worst follow it.
    """
    config, offered = estimator.config, ranges_used(rows)
    result = fit(rows, angle, free_yaw, estimator)
    if result[1] < config.outlier_cost:
        return result
    most = offered // (2 if rows[0].reference < 0 else 3)  # any few differences can be made to fit
    least, worst = _mixture_cost(rows, result[1], 0, estimator), _worst(rows)
    for row in rows:
        row.outlier = False
    for turn in range(len(rows) if offered <= FEW else 1):
        suspect = (worst + turn) % len(rows)
        for dropped in range(1, 1 if rows[suspect].unusable else most + 1):
            rows[suspect].rejected = True
            if anchors_used(rows) < 3 or dropped * config.outlier_cost / 2 > least:
                break
            misfit = fit(rows, angle, free_yaw, estimator)[1]
            cost, suspect = _mixture_cost(rows, misfit, dropped, estimator), _worst(rows)
            for row in rows[: len(rows) if cost < least else 0]:
                row.outlier = row.rejected
            least = min(cost, least)
            if misfit < config.outlier_cost:
                break
        for row in rows:
            row.rejected = row.unusable
    for row in rows:
        row.rejected |= row.outlier
    return fit(rows, angle, free_yaw, estimator)


@inner
def reweigh(rows: Rows[Range], config: Config) -> None:
    """A step of iteratively reweighted least squares, towards the mixture's mode."""
    for row in rows:
        if not row.rejected and row.residual != 0:
            row.weight *= min(max(judge(row, config).score / (row.residual * row.weight / SPREAD), 0.02), 1.0)


@inner
def judge(row: Range, config: Config) -> nlos.Verdict:
    """A round alone knows nothing of which links are blocked."""
    long, short = (
        nlos.chance(row.paths[0], config.blocked_share, config),
        nlos.chance(row.paths[1], config.blocked_share, config) * (row.reference >= 0),
    )
    priors = long * (1 - short / 2), short * (1 - long / 2), config.nonsense_share
    return nlos.judge(row.residual, SPREAD / row.weight, nlos.usual_excess(row, config), priors, 1.0, 0.0)


@inner
def spare_ranges(rows: Rows[Range], body: Rig) -> int:
    """How many ranges there are beyond the position's needs, to check it by."""
    return ranges_used(rows) - anchors_needed(body)


@inner
def _mixture_cost(rows: Rows[Range], misfit: float, dropped: int, estimator: Estimator) -> float:
    """A fit's chi-square, with each range's square replaced by its price in the mixture."""
    config = estimator.config
    each = config.drop_cost if rows[0].reference < 0 else config.difference_drop_cost
    unchecked = dropped > 0 and spare_ranges(rows, estimator.body) < 1  # then any ranges would fit
    cost = misfit + dropped * each + unchecked * config.outlier_cost
    for row in rows:
        if not row.unusable:
            square = row.residual**2 * row.weight
            if row.rejected and square < config.outlier_cost:
                return math.inf
            scale = math.log(2 * math.pi * SPREAD / row.weight)
            cost -= 2 * judge(row, config).log_likelihood + scale + square * (not row.rejected)
    return cost


@inner
def _worst(rows: Rows[Range]) -> int:
    """Long paths leave the others looking short, so those count for less."""
    worst, most = 0, -1.0
    for index in range(len(rows)):
        size = max(rows[index].residual, -rows[index].residual / 1.5)
        if not rows[index].rejected and size > most:
            worst, most = index, size
    return worst
