"""The monitor's verdict, as in receiver autonomous integrity monitoring (RAIM).

The anchors' misfits widen the covariance. A fix is inconsistent only for what no wall explains.
"""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import store
from twaa_uwb_localization.estimation.integrity import offsets, separation, travel
from twaa_uwb_localization.estimation.integrity.memory import Monitor
from twaa_uwb_localization.estimation.integrity.status import widen
from twaa_uwb_localization.estimation.memory import Anchor, Estimator
from twaa_uwb_localization.estimation.round_geometry import anchors_needed
from twaa_uwb_localization.estimation.rows import Fix, Range
from twaa_uwb_localization.estimation.sensors.range import bias_sigma, pattern_sigma
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.geometry import dot, scaled, vector

LONG_MISFIT = 0.6  # m: the most that a blocked path counts
HIDDEN_EXCESS = 0.4  # m: what slightly blocked paths add unnoticed
SHORT_GAIN = 2.0  # how much of a misfit its short part vouches for
STANDING_TIME = 10.0  # s: by which a standing body has averaged its multipath away
NOISE_MARGIN = 2.0  # of the variance that white noise leaves after smoothing
SPARE_TO_EXCLUDE = 2.0  # anchors: with this many spare, one may be wrong at no cost
BLIND_HOLD_TIME = 10.0  # s: in which a peak of the misfit fades with one spare anchor or none; chosen
MOST_MISFIT = 1.5  # m: no more is held, so that any fault clears soon
USUAL_MISFIT = 0.15  # m: multipath and antennas give this much; chosen
UNCOVERED = 0.7  # share of that which the filter's sigma does not cover; chosen
MISFIT_GAIN = 1.4  # range error assumed per metre of further misfit; chosen
HYSTERESIS = 0.7  # of the worst misfit, below which it must fall again if no anchor is spare to vouch
WORST_MISFIT = 0.45  # m: past this a fix is inconsistent; chosen


@inner
def span(monitor: Monitor, config: Config) -> float:
    """For how long an anchor counts as in use after its last range."""
    return max(config.longest_coast, 12 * monitor.gap)


@inner
def assess(estimator: Estimator, anchors: Rows[Anchor], rows: Rows[Range], fix: Fix) -> None:
    monitor, config, row = estimator.monitor, estimator.config, rows[-1]
    step, monitor.assessed = monitor.clock - monitor.assessed, monitor.clock
    monitor.largest *= math.exp(-step / BLIND_HOLD_TIME)
    far = WORST_MISFIT * row.coarseness
    spare, blocked, centre = _exclude(estimator, anchors, far, row.reference >= 0)

    # A fix by least squares is of the round's middle, and the body has moved this far since.
    smear = scaled(vector(monitor.velocity), 0.0 if estimator.tracks else (fix.time - rows[0].time) / 2)
    white = NOISE_MARGIN * monitor.noise**2 * monitor.gain / (2 - monitor.gain) + dot(smear, smear) / 2
    longest = LONG_MISFIT * row.coarseness if spare > 1 else MOST_MISFIT
    capped = whole = short = 0.0
    for anchor in anchors:
        watch, allowed, share = anchor.watch, white, anchor.watch.counts / max(spare, 1.0)
        if share:
            misfit = watch.misfit - centre
            for i in range(0 if estimator.tracks else 3):  # a lone round's offset and scale are vague
                allowed += watch.away[i] * dot(vector(fix.covariance[i]), vector(watch.away))
            whole += share * (misfit**2 - allowed)
            capped += share * (min(max(misfit, -MOST_MISFIT), longest) ** 2 - allowed)
            short += share * max(min(misfit + monitor.common * (row.reference < 0), 0.0) ** 2 - allowed, 0.0)

    unexplained = math.sqrt(max(min(SHORT_GAIN**2 * short, whole), 0.0))
    monitor.refuted = unexplained > far
    # With few spare anchors a fault hides in the position for long stretches, so its signs are held longer.
    kept = math.exp(-step / (config.hold_time if spare > 1 else BLIND_HOLD_TIME))
    monitor.unexplained = max(unexplained, min(monitor.unexplained, MOST_MISFIT) * kept)
    held = max(monitor.unexplained, monitor.misfit * math.exp(-step / config.hold_time))
    monitor.misfit = max(math.sqrt(max(capped, 0.0)), held)

    _set_widening(estimator, anchors, row, spare, blocked)
    widen(monitor.widening, smear, 1.0)
    turned = travel.add_doubts(monitor, rows, fix, estimator.sensors.astray, config)
    blind = monitor.inconsistent and spare <= 1 and row.reference < 0  # only a range can be too short
    monitor.inconsistent = turned or monitor.unexplained > far * (HYSTERESIS if blind else 1.0)


@inner
def _exclude(
    estimator: Estimator, anchors: Rows[Anchor], far: float, differences: bool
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
            monitor.largest = max(monitor.largest, min(abs(watch.misfit), LONG_MISFIT))
    spare = count - anchors_needed(estimator.body) - differences
    if blocked and spare - blocked >= SPARE_TO_EXCLUDE:
        spare -= blocked
        for anchor in anchors:
            anchor.watch.counts &= anchor.watch.misfit <= far
    elif not blocked and spare > SPARE_TO_EXCLUDE and shortest.misfit < -far:
        shortest.counts, spare = False, spare - 1
    return spare, max(blocked - 1, 0.0) / max(count, 1.0), differences * total / max(count - blocked, 1.0)


@inner
def _set_widening(
    estimator: Estimator, anchors: Rows[Anchor], row: Range, spare: float, blocked: float
) -> None:
    """The range error that the estimate's own covariance lacks, through the anchors' dilution."""
    monitor, config, differences = estimator.monitor, estimator.config, row.reference >= 0
    pattern, considers = pattern_sigma(row, config) ** 2, estimator.tracks and config.learn_offsets
    variance = pattern + MISFIT_GAIN**2 * max(monitor.misfit**2 - USUAL_MISFIT**2, 0.0)
    variance += (UNCOVERED * min(monitor.misfit, USUAL_MISFIT)) ** 2
    # Where some paths are plainly blocked, others are slightly so.
    blocked = max(blocked, estimator.blocked_share - config.least_blocked)
    variance += blocked * (HIDDEN_EXCESS * row.coarseness) ** 2
    if not considers:
        variance += offsets.kit_variance(row, 0.0, max(spare - 1, 0.0), config)
    if estimator.tracks:  # multipath belongs to a place, so waiting there does not average it away
        stood = min((monitor.clock - monitor.waypoint_clock) / STANDING_TIME, 1.0)
        variance += stood * (bias_sigma(row, config) ** 2 + pattern)
    dilution = separation.refit(estimator, anchors, differences)[0]
    for i in range(3):
        store(monitor.widening[i], scaled(dilution[i], variance))
    if spare > 1 and not differences:
        separation.allow_for_obstacle(estimator, anchors)
    if considers:
        offsets.consider(estimator, row)
