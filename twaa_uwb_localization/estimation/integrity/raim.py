"""The monitor's verdict, as in receiver autonomous integrity monitoring (RAIM).

The anchors' misfits widen the covariance. A fix is inconsistent only for what no wall explains.
"""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.integrity import offsets, separation, travel
from twaa_uwb_localization.estimation.integrity.status import widen
from twaa_uwb_localization.estimation.round_geometry import anchors_needed
from twaa_uwb_localization.estimation.rows import Record, Records
from twaa_uwb_localization.estimation.sensors.range import bias_sigma, pattern_sigma
from twaa_uwb_localization.estimation.state import store
from twaa_uwb_localization.geometry import dot, scaled, vector


@inner
def span(monitor: Record, config: Record) -> float:
    """For how long an anchor counts as in use after its last range."""
    return max(config.longest_coast, 12 * monitor.gap)


@inner
def assess(estimator: Record, anchors: Records, rows: Records, fix: Record) -> None:
    monitor, config, row = estimator.monitor, estimator.config, rows[-1]
    step, monitor.assessed = monitor.clock - monitor.assessed, monitor.clock
    monitor.largest *= math.exp(-step / config.blind_hold_time)
    far = config.worst_misfit * row.coarseness
    spare, blocked, centre = _exclude(estimator, anchors, far, row.reference >= 0)

    # A fix by least squares is of the round's middle, and the body has moved this far since.
    smear = scaled(vector(monitor.velocity), 0.0 if estimator.tracks else (fix.time - rows[0].time) / 2)
    white = config.noise_margin * monitor.noise**2 * monitor.gain / (2 - monitor.gain) + dot(smear, smear) / 2
    longest = config.long_misfit * row.coarseness if spare > 1 else config.most_misfit
    capped = whole = short = 0.0
    for anchor in anchors:
        watch, allowed, share = anchor.watch, white, anchor.watch.counts / max(spare, 1.0)
        if share:
            misfit = watch.misfit - centre
            for i in range(0 if estimator.tracks else 3):  # a lone round's offset and scale are vague
                allowed += watch.away[i] * dot(vector(fix.covariance[i]), vector(watch.away))
            whole += share * (misfit**2 - allowed)
            capped += share * (min(max(misfit, -config.most_misfit), longest) ** 2 - allowed)
            short += share * max(min(misfit + monitor.common * (row.reference < 0), 0.0) ** 2 - allowed, 0.0)

    unexplained = math.sqrt(max(min(config.short_gain**2 * short, whole), 0.0))
    monitor.refuted = unexplained > far
    monitor.suspicion += min(step / config.common_time, 1.0) * (monitor.refuted - monitor.suspicion)
    if monitor.suspicion > config.most_suspicion:  # once the site is in doubt, walls are no excuse
        unexplained = math.sqrt(max(whole, 0.0))
    # With few spare anchors a fault hides in the position for long stretches, so its signs are held longer.
    kept = math.exp(-step / (config.hold_time if spare > 1 else config.blind_hold_time))
    monitor.unexplained = max(unexplained, min(monitor.unexplained, config.most_misfit) * kept)
    held = max(monitor.unexplained, monitor.misfit * math.exp(-step / config.hold_time))
    monitor.misfit = max(math.sqrt(max(capped, 0.0)), held)

    _set_widening(estimator, anchors, row, spare, blocked)
    widen(monitor.widening, smear, 1.0)
    turned = travel.add_doubts(monitor, rows, fix, estimator.sensors.astray, config)
    monitor.inconsistent = turned or monitor.unexplained > far


@inner
def _exclude(
    estimator: Record, anchors: Records, far: float, differences: bool
) -> tuple[float, float, float]:
    """Mark the anchors that count. Those that are `far` off do not, while enough others vouch for the fix.

    Returns how many are spare, the share that is blocked beyond the first, and what differences leave open.
    """
    monitor, config, shortest = estimator.monitor, estimator.config, anchors[0].watch
    count = blocked = total = 0.0
    for anchor in anchors:
        watch = anchor.watch
        watch.counts = watch.count > 0 and watch.heard >= monitor.clock - span(monitor, config)
        if watch.counts:
            shortest = watch if not count or watch.misfit < shortest.misfit else shortest
            count, blocked = count + 1, blocked + (watch.misfit > far)
            total += watch.misfit * (watch.misfit <= far)
            monitor.largest = max(monitor.largest, min(abs(watch.misfit), config.long_misfit))
    spare = count - anchors_needed(estimator.body) - differences
    if blocked and spare - blocked >= config.spare_to_exclude:
        spare -= blocked
        for anchor in anchors:
            anchor.watch.counts &= anchor.watch.misfit <= far
    elif not blocked and spare > config.spare_to_exclude and shortest.misfit < -far:
        shortest.counts, spare = False, spare - 1
    return spare, max(blocked - 1, 0.0) / max(count, 1.0), differences * total / max(count - blocked, 1.0)


@inner
def _set_widening(estimator: Record, anchors: Records, row: Record, spare: float, blocked: float) -> None:
    """The range error that the estimate's own covariance lacks, through the anchors' dilution."""
    monitor, config, differences = estimator.monitor, estimator.config, row.reference >= 0
    pattern, considers = pattern_sigma(row, config) ** 2, estimator.tracks and config.learn_offsets
    variance = pattern + config.misfit_gain**2 * max(monitor.misfit**2 - config.usual_misfit**2, 0.0)
    variance += (config.uncovered * min(monitor.misfit, config.usual_misfit)) ** 2
    # Where some paths are plainly blocked, others are slightly so.
    blocked = max(blocked, estimator.blocked_share - config.least_blocked)
    variance += blocked * (config.hidden_excess * row.coarseness) ** 2
    if not considers:
        variance += offsets.kit_variance(row, 0.0, max(spare - 1, 0.0), config)
    if estimator.tracks:  # multipath belongs to a place, so waiting there does not average it away
        stood = min((monitor.clock - monitor.waypoint_clock) / config.standing_time, 1.0)
        variance += stood * (bias_sigma(row, config) ** 2 + pattern)
    dilution = separation.refit(estimator, anchors, differences)[0]
    for i in range(3):
        store(monitor.widening[i], scaled(dilution[i], variance))
    if spare > 1 and not differences:
        separation.allow_for_obstacle(estimator, anchors)
    if considers:
        offsets.consider(estimator, row)
