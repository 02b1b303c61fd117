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
    if body.bands > 1 or body.has_walls:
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
    for row in rows[: len(rows) if body.bands > 1 or body.has_walls else 0]:
        row.delay = obstacles.trace(walls, row, origin, per_metre, config)
    set_noises(rows, time, config)


@inner
def _reweigh(rows: Rows[Range], config: Config) -> None:
    """A step of iteratively reweighted least squares, towards the mixture's mode."""
    for row in rows:
        if not row.rejected and row.residual != 0:
            row.weight *= min(
                max(_judge(row, 2.0, config).score / (row.residual * row.weight / 2), 0.02), 1.0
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
                likelihood += _judge(row, 2.0, config).log_likelihood
                likelihood += obstacles.log_heard(walls, row, hearing, config)
        chosen, most = (band, likelihood) if likelihood > most else (chosen, most)
    bands.confine(body, chosen)
    set_noises(rows, time, config)


@inner
def _learn_wall_delay(estimator: Estimator, rows: Rows[Range]) -> None:
    """Recursive least squares on the residuals, in the state where the filter would hold it."""
    best, config, score, information = leader(estimator.banks[RADIO]), estimator.config, 0.0, 0.0
    for row in rows[: len(rows) if estimator.body.has_walls else 0]:
        gradient = (not row.rejected) * config.wall_delay_sigma * (row.paths[0].wall - row.paths[1].wall)
        score += gradient * row.weight * (0.0 if row.rejected else row.residual)
        information += gradient**2 * row.weight
    rate = max(1 / (estimator.monitor.fixes + 4), estimator.monitor.gap / config.common_time)
    least = -config.wall_delay / config.wall_delay_sigma
    best.state[WALL_DELAY] = max(
        best.state[WALL_DELAY] + 4 * min(rate, 0.25) * score / (1 + information), least
    )


@inner
def _judge(row: Range, spread: float, config: Config) -> nlos.Verdict:
    """A round alone knows nothing of which links are blocked."""
    long, short = (
        nlos.chance(row.paths[0], config.blocked_share, config),
        nlos.chance(row.paths[1], config.blocked_share, config) * (row.reference >= 0),
    )
    priors = long * (1 - short / 2), short * (1 - long / 2), config.nonsense_share
    return nlos.judge(row.residual, spread / row.weight, nlos.usual_excess(row, config), priors, 1.0, 0.0)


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
    """Drop ranges, up to half of them, while that saves more than the mixture says that they cost.

    Several blocked paths mask each other. So where the fit is far off, the worst is dropped on trial.
    """
    config, offered = estimator.config, ranges_used(rows)
    one_sided = rows[0].reference < 0  # differences err either way, so any few of them can be made to fit
    fewest = offered - offered // (2 if one_sided else 3)
    before, trials, searching = math.inf, 0, True
    while True:
        result = fit(rows, angle, free_yaw, estimator)
        cost, kept = result[1], ranges_used(rows)
        if not searching or not (trials or (kept > fewest and cost > config.outlier_cost)):
            return result
        before, suspect, most = before if trials else cost, 0, -1.0
        for i in range(len(rows)):
            size = max(rows[i].residual, -rows[i].residual / 1.5)  # long paths leave the others looking short
            if not rows[i].rejected and size > most:
                suspect, most = i, size
        culprit, least, price = _worst(rows, angle, free_yaw, estimator)
        spare = _spare(rows, estimator.body) - 1
        needed = max(price, config.outlier_cost) + trials * config.outlier_cost
        pays = before - least > needed * (max(1.0, least / (2 * spare)) if spare > 0 else 4.0)
        tries = one_sided and not pays and cost > 4 * config.outlier_cost and spare > 1 and kept > fewest + 1
        if tries:
            rows[suspect].rejected = rows[suspect].on_trial = True
            trials += 1
            continue
        for row in rows[: len(rows) if trials else 0]:
            row.rejected, row.on_trial = row.rejected and (pays or not row.on_trial), False
        rows[culprit].rejected |= pays
        trials, searching = 0, pays


@inner
def _worst(rows: Rows[Range], angle: float, free_yaw: bool, estimator: Estimator) -> tuple[int, float, float]:
    """The range whose absence helps most, the chi-square without it, and what it costs as an outlier."""
    config, kept = estimator.config, ranges_used(rows)
    first = second = -1
    for i in range(len(rows)):
        if rows[i].rejected:
            continue
        if first < 0 or abs(rows[i].residual) > abs(rows[first].residual):
            first, second = i, first
        elif second < 0 or abs(rows[i].residual) > abs(rows[second].residual):
            second = i
    culprit, least, price, best = 0, math.inf, 0.0, math.inf
    for i in range(len(rows)):
        # Among few ranges an outlier drags the fit so far that any of them may be the one.
        if rows[i].rejected or (kept > 8 and i != first and i != second):
            continue
        rows[i].rejected = True
        if anchors_used(rows) >= 3:
            remaining = fit(rows, angle, free_yaw, estimator)[1]
            own = -2 * _judge(rows[i], 1.0, config).log_likelihood - math.log(2 * math.pi / rows[i].weight)
            # A short range is rare, and long ones make others look short. So it must explain nearly all.
            rank = own + remaining * (2.0 if rows[i].residual < 0 and rows[i].reference < 0 else 1.0)
            if rank < best:
                culprit, least, price, best = i, remaining, own, rank
        rows[i].rejected = False
    return culprit, least, price
