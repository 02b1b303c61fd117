"""A robust fix from one round alone, which is the method `ls` and the filter's first fix.

It is least squares, with outliers dropped one by one.
"""

import math

from twaa_uwb_localization.building.walls import Walls, storey_at
from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import bands, noises
from twaa_uwb_localization.estimation.filter.state import RADIO, WALL_DELAY, Rig, leader, store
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
from twaa_uwb_localization.estimation.round_geometry import (
    anchors_needed,
    anchors_used,
    baseline,
    least_yaw_sigma,
    ranges_used,
)
from twaa_uwb_localization.estimation.rows import IN_SITE, NO_FIX, Fix, Range
from twaa_uwb_localization.estimation.sensors import nlos, obstacles
from twaa_uwb_localization.estimation.sensors.range import pattern_sigma
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.estimation.supervisor import mirror
from twaa_uwb_localization.geometry import Vector, quaternion, with_yaw, wrapped, yaw

WORST_RMS = 0.6  # m: a round that fits worse is no fix
WORST_OFFSET = 1.2  # m: likewise
WORST_SCALE = 0.15  # likewise; the nearest wrong unit is a factor of three off
SPREAD = 2.0  # of a range's variance, since the fit is uncertain too
FEW = 10  # ranges, among which an outlier may drag the fit so far that it is not the worst
STAYING = 2.0  # nats: for the band of the latest fix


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
        _choose_band(estimator, walls, anchors, rows, angle, fix.time)
    if body.obstructed:
        _trace(estimator, walls, rows, place(fit(rows, angle, free_yaw, estimator)[0]), fix.time)
    best, cost, image, image_cost = _fit_without_outliers(rows, angle, free_yaw, estimator)
    kept = ranges_used(rows)
    for row in rows[: 0 if estimator.started else len(rows)]:
        if not row.unusable and (row.time > fix.time - config.round_timeout or not estimator.tracks):
            noises.learn_noise(estimator, row, row.residual, row.noise * max(_spare(rows, body), 1) / kept)
    credible, misfit = _is_credible(rows, best, offered, estimator), cost
    if not (credible or estimator.started):
        return
    for _ in range(2 if cost > config.outlier_cost else 0):
        _trace(estimator, walls, rows, place(best), fix.time)
        _reweigh(rows, config)
        best, cost, image, image_cost = fit(rows, angle, free_yaw, estimator)
    if not estimator.tracks:
        _learn_wall_delay(estimator, rows)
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
def _trace(estimator: Estimator, walls: Walls, rows: Rows[Range], origin: Vector, time: float) -> None:
    """Set each row's delay and weight, for a body at `origin`."""
    body, config = estimator.body, estimator.config
    per_metre = obstacles.delay_per_metre(leader(estimator.banks[RADIO]), config)
    for row in rows[: len(rows) if body.obstructed else 0]:
        row.delay = obstacles.trace(walls, row, origin, per_metre, config)
    set_noises(rows, time, config)


@inner
def _reweigh(rows: Rows[Range], config: Config) -> None:
    """A step of iteratively reweighted least squares, towards the mixture's mode."""
    for row in rows:
        if not row.rejected and row.residual != 0:
            row.weight *= min(
                max(_judge(row, config).score / (row.residual * row.weight / SPREAD), 0.02), 1.0
            )


@inner
def _choose_band(
    estimator: Estimator, walls: Walls, anchors: Rows[Anchor], rows: Rows[Range], angle: float, time: float
) -> None:
    """Confine the body to the likeliest band within a floor of its nearest anchor. It tends to stay put."""
    body, config, nearest = estimator.body, estimator.config, rows[0]
    for row in rows:
        nearest = row if not row.rejected and (nearest.rejected or row.range < nearest.range) else nearest
    middle, before = 2 * storey_at(walls, nearest.paths[0].anchor[2]), body.band
    chosen, most = middle, -math.inf
    for band in range(middle - 2, middle + 3):
        if not bands.exists(body, band):
            continue
        bands.confine(body, band)
        set_noises(rows, time, config)
        origin = place(fit(rows, angle, False, estimator)[0])
        for _ in range(2):
            _trace(estimator, walls, rows, origin, time)
            _reweigh(rows, config)
            origin = place(fit(rows, angle, False, estimator)[0])
        set_noises(rows, time, config)
        hearing = obstacles.hearing(walls, anchors, origin, config)
        likelihood = STAYING * ((band == before and estimator.monitor.fixes > 0) - 1.5 * (band % 2))
        for row in rows:
            if not row.rejected:
                likelihood += _judge(row, config).log_likelihood
                likelihood += obstacles.log_heard(walls, row, hearing, config)
        chosen, most = (band, likelihood) if likelihood > most else (chosen, most)
    bands.confine(body, chosen)
    set_noises(rows, time, config)


@inner
def _learn_wall_delay(estimator: Estimator, rows: Rows[Range]) -> None:
    """Recursive least squares on the residuals, in the state where the filter would hold it."""
    best, config, score, information = leader(estimator.banks[RADIO]), estimator.config, 0.0, 0.0
    for row in rows[: len(rows) if estimator.body.obstructed else 0]:
        gradient = (not row.rejected) * config.wall_delay_sigma * (row.paths[0].wall - row.paths[1].wall)
        score += gradient * row.weight * (0.0 if row.rejected else row.residual)
        information += gradient**2 * row.weight
    rate = max(1 / (estimator.monitor.fixes + 4), estimator.monitor.gap / config.common_time)
    least = -config.wall_delay / config.wall_delay_sigma
    best.state[WALL_DELAY] = max(
        best.state[WALL_DELAY] + 4 * min(rate, 0.25) * score / (1 + information), least
    )


@inner
def _judge(row: Range, config: Config) -> nlos.Verdict:
    """A round alone knows nothing of which links are blocked."""
    long, short = (
        nlos.chance(row.paths[0], config.blocked_share, config),
        nlos.chance(row.paths[1], config.blocked_share, config) * (row.reference >= 0),
    )
    priors = long * (1 - short / 2), short * (1 - long / 2), config.nonsense_share
    return nlos.judge(row.residual, SPREAD / row.weight, nlos.usual_excess(row, config), priors, 1.0, 0.0)


@inner
def _spare(rows: Rows[Range], body: Rig) -> int:
    """How many ranges there are beyond the position's needs, to check it by."""
    return ranges_used(rows) - anchors_needed(body)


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
    unchecked = _spare(rows, estimator.body) < min(offered - ranges_used(rows), 2)
    plausible = abs(best[4]) < rows[0].coarseness * WORST_OFFSET and abs(best[5]) < WORST_SCALE
    return plausible and squares < allowed and not (strange and unchecked)


@inner
def _fit_without_outliers(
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
def _mixture_cost(rows: Rows[Range], misfit: float, dropped: int, estimator: Estimator) -> float:
    """A fit's chi-square, with each range's square replaced by its price in the mixture."""
    config = estimator.config
    each = config.drop_cost if rows[0].reference < 0 else config.difference_drop_cost
    unchecked = dropped > 0 and _spare(rows, estimator.body) < 1  # then any ranges would fit
    cost = misfit + dropped * each + unchecked * config.outlier_cost
    for row in rows:
        if not row.unusable:
            square = row.residual**2 * row.weight
            if row.rejected and square < config.outlier_cost:
                return math.inf
            scale = math.log(2 * math.pi * SPREAD / row.weight)
            cost -= 2 * _judge(row, config).log_likelihood + scale + square * (not row.rejected)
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
