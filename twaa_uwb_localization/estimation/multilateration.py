"""A robust fix from one round alone, which is the method `ls` and the filter's first fix."""

import math

from twaa_uwb_localization.building.walls import Walls
from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.filter import noises
from twaa_uwb_localization.estimation.filter.state import store
from twaa_uwb_localization.estimation.integrity import monitor, status
from twaa_uwb_localization.estimation.least_squares import (
    INVERSE,
    Estimate,
    eliminate,
    fit,
    place,
    set_noises,
)
from twaa_uwb_localization.estimation.memory import Anchor, Estimator
from twaa_uwb_localization.estimation.outliers import fit_without_outliers, reweigh, spare_ranges
from twaa_uwb_localization.estimation.round_building import choose_band, learn_wall_delay, trace
from twaa_uwb_localization.estimation.round_geometry import (
    anchors_needed,
    anchors_used,
    baseline,
    least_yaw_sigma,
    ranges_used,
)
from twaa_uwb_localization.estimation.rows import IN_SITE, NO_FIX, Fix, Range
from twaa_uwb_localization.estimation.sensors.range import pattern_sigma
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.estimation.supervisor import mirror
from twaa_uwb_localization.geometry import quaternion, with_yaw, wrapped, yaw

WORST_RMS = 0.6  # m: a round that fits worse is no fix
WORST_OFFSET = 1.2  # m: likewise
WORST_SCALE = 0.15  # likewise; the nearest wrong unit is a factor of three off


@inner
def solve(estimator: Estimator, walls: Walls, anchors: Rows[Anchor], rows: Rows[Range], fix: Fix) -> None:
    """Fill in `fix`, and mark the rows' residuals and outliers. The rows must be prepared.

    A fit that is not credible is no fix, but a running filter gets its position all the same, to try.
    """
    body, config, system, given = estimator.body, estimator.config, estimator.system, rows[-1]
    fix.status = NO_FIX
    if anchors_used(rows) < anchors_needed(body):
        return
    set_noises(rows, fix.time, config)
    angle = yaw(quaternion(given.orientation)) if given.orientation_status == IN_SITE else math.nan
    free_yaw = math.isnan(angle) and baseline(rows) > config.least_baseline
    offered = ranges_used(rows)
    if body.bands > 1:
        choose_band(estimator, walls, anchors, rows, angle, fix.time)
    if body.obstructed:
        trace(estimator, walls, rows, place(fit(rows, angle, free_yaw, estimator)[0]), fix.time)
    best, cost, image, image_cost = fit_without_outliers(rows, angle, free_yaw, estimator)
    kept = ranges_used(rows)
    for row in rows[: 0 if estimator.started else len(rows)]:
        if not row.unusable and (row.time > fix.time - config.round_timeout or not estimator.tracks):
            noises.learn_noise(
                estimator, row, row.residual, row.noise * max(spare_ranges(rows, body), 1) / kept
            )
    credible, misfit = _is_credible(rows, best, offered, estimator), cost
    if not (credible or estimator.started):
        return
    for _ in range(2 if cost > config.outlier_cost else 0):
        trace(estimator, walls, rows, place(best), fix.time)
        reweigh(rows, config)
        best, cost, image, image_cost = fit(rows, angle, free_yaw, estimator)
    if not estimator.tracks:
        learn_wall_delay(estimator, rows)
        monitor.note_offsets(estimator.monitor, best[4], best[5], config)
    elif not estimator.started and abs(best[4]) > config.stale_offset:  # the model is not for this tag
        body.common_sigma = max(body.common_sigma, config.stale_offset)
    eliminate(system, system.shape[1])
    # The residuals may show more noise than assumed, and a dropped range may have been the wrong one.
    scale = max(1.0, (misfit + 2 + config.outlier_cost * (offered - kept)) / (offered - 1))
    for i in range(3):
        fix.position[i] = best[i]
        for j in range(3):
            fix.covariance[i, j] = scale * system[i, INVERSE + j]
    status.widen_horizontally(fix, scale * pattern_sigma(rows[0], config) ** 2)
    fix.yaw, fix.yaw_sigma = wrapped(best[3]), config.given_sigma
    if free_yaw:
        fix.yaw_sigma = math.sqrt(scale * system[3, INVERSE + 3] + least_yaw_sigma(rows, config) ** 2)
    if math.isnan(fix.yaw) or not fix.yaw_sigma < config.unknown_yaw:
        fix.yaw = fix.yaw_sigma = math.nan
    store(fix.orientation, with_yaw(quaternion(given.orientation), 0.0 if math.isnan(fix.yaw) else fix.yaw))
    fix.tilt_sigma = config.given_sigma if given.orientation_status else math.nan
    probability = 1 / (1 + math.exp(min((image_cost - cost) / (2 * scale), 50.0)))
    plane = mirror.anchor_plane(rows, body, config)
    status.conclude(fix, rows, plane, image, probability, scale, math.isnan(fix.yaw), estimator)
    fix.status = fix.status if credible else NO_FIX


@inner
def _is_credible(rows: Rows[Range], best: Estimate, offered: int, estimator: Estimator) -> bool:
    """With few left to check them, any ranges can be made to fit. Then the dropped ones need a cause."""
    config, squares, allowed, strange = estimator.config, 0.0, 0.0, False
    for row in rows:
        if not row.rejected:
            squares += row.residual**2
            allowed += (row.coarseness * WORST_RMS) ** 2 + 1 / row.weight + (WORST_SCALE * row.range / 3) ** 2
        elif row.range > 0 and row.reference < 0:
            strange |= row.residual < 0 or config.detour < row.residual / row.coarseness < config.absurd
    unchecked = spare_ranges(rows, estimator.body) < min(offered - ranges_used(rows), 2)
    plausible = abs(best[4]) < rows[0].coarseness * WORST_OFFSET and abs(best[5]) < WORST_SCALE
    return plausible and squares < allowed and not (strange and unchecked)
