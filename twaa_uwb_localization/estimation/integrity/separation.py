"""Least squares on the anchors' misfits: where the ranges would put the body, with all or all but one."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.filter.state import height_is_free
from twaa_uwb_localization.estimation.integrity.status import widen
from twaa_uwb_localization.estimation.memory import Anchor, Estimator
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.geometry import Vector, cross, dot, minus, plus, scaled, vector

LEAST_CHECKED = 0.02  # share of a range's error that shows in its residual

Matrix = tuple[Vector, Vector, Vector]


@inner
def refit(estimator: Estimator, anchors: Rows[Anchor], centred: bool) -> tuple[Matrix, Vector, Vector, float]:
    """(H'H)^-1, which is the dilution; the fit's shift; and the mean direction and misfit, if `centred`.

    Centring frees an offset common to all anchors, as differences do.
    """
    least, free = estimator.config.least_information, height_is_free(estimator.body)
    x, y, z = (least, 0.0, 0.0), (0.0, least, 0.0), (0.0, 0.0, least if free else 1e18)
    total = pull = (0.0, 0.0, 0.0)
    count, summed = 1e-9, 0.0
    for anchor in anchors:
        if anchor.watch.counts:
            away, misfit = vector(anchor.watch.away), anchor.watch.misfit + anchor.watch.learned
            x, y, z = plus(x, away, away[0]), plus(y, away, away[1]), plus(z, away, away[2])
            total, pull = plus(total, away, 1.0), plus(pull, away, misfit)
            count, summed = count + 1, summed + misfit
    mean = scaled(total, centred / count)
    x, y, z = plus(x, mean, -total[0]), plus(y, mean, -total[1]), plus(z, mean, -total[2])
    scale = 1 / dot(x, cross(y, z))
    dilution = scaled(cross(y, z), scale), scaled(cross(z, x), scale), scaled(cross(x, y), scale)
    return dilution, _times(dilution, plus(pull, mean, -summed)), mean, centred * summed / count


@inner
def _times(matrix: Matrix, v: Vector) -> Vector:
    return dot(matrix[0], v), dot(matrix[1], v), dot(matrix[2], v)


@inner
def allow_for_obstacle(estimator: Estimator, anchors: Rows[Anchor]) -> None:
    """Solution separation: widen towards the fit without each anchor, by the odds that its path is long.

    An anchor that the others can hardly check moves the fix far, and leaves only a small misfit.
    """
    config, count = estimator.config, 0
    dilution, shift, mean, common = refit(estimator, anchors, len(anchors) > 0)
    for anchor in anchors:
        count += anchor.watch.counts
    for anchor in anchors:
        away = minus(vector(anchor.watch.away), mean)
        residual = anchor.watch.misfit + anchor.watch.learned - common - dot(away, shift)
        if anchor.watch.counts and residual > 0:
            lever = _times(dilution, away)
            checked = max(1 - 1 / count - dot(away, lever), LEAST_CHECKED)
            score = residual**2 / checked / config.sound_misfit**2
            probability = 1 / (
                1
                + math.exp(-score / 2) * math.sqrt(checked) / (config.obstacle_odds * estimator.blocked_share)
            )
            apart = plus(shift, lever, -min(residual / checked, config.detour))
            widen(estimator.monitor.widening, apart, min(probability, config.most_obstacle))
