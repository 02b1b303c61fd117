"""The monitor: each anchor's residual against the reported position, rejected ranges included.

It serves both methods. It moves an estimate only by rejecting frozen ranges, and by telling when a long fault
has ended. docs/integrity.md explains it.
"""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.integrity import frozen, offsets, separation, travel
from twaa_uwb_localization.estimation.integrity.memory import LINKS
from twaa_uwb_localization.estimation.integrity.status import bound_height, widen
from twaa_uwb_localization.estimation.least_squares import tag_offset
from twaa_uwb_localization.estimation.round_geometry import anchors_needed
from twaa_uwb_localization.estimation.rows import INCONSISTENT, NO_FIX, Record, Records
from twaa_uwb_localization.estimation.sensors.range import bias_sigma, pattern_sigma, sight
from twaa_uwb_localization.estimation.state import (
    COMMON_OFFSET,
    RANGE_SCALE,
    leader,
    store,
)
from twaa_uwb_localization.geometry import Vector, dot, plus, scaled, vector


@inner
def screen(estimator: Record, anchors: Records, rows: Records, time: float) -> None:
    """Before a round is solved."""
    monitor, config = estimator.monitor, estimator.config
    step = min(abs(time - monitor.time), config.longest_coast) if estimator.used_slots else 0.0
    estimator.listened += step
    step *= monitor.fixes > 0
    monitor.time, monitor.clock = time, monitor.clock + step
    travel.note_gap(monitor, step, config)
    frozen.reject(monitor, anchors, rows, step, config)


@inner
def check(estimator: Record, anchors: Records, rows: Records, fix: Record) -> None:
    """After it: judge the fix, widen its covariance and set its status."""
    monitor, config = estimator.monitor, estimator.config
    if fix.status == NO_FIX:
        monitor.assessed = monitor.clock  # what is held does not fade unseen
        return
    if estimator.tracks:
        mean = leader(estimator.banks[estimator.leading]).state
        monitor.common = mean[COMMON_OFFSET] * estimator.body.common_sigma
        monitor.scale = mean[RANGE_SCALE] * estimator.body.scale_sigma
    valid_at = fix.time if estimator.tracks else (fix.time + rows[0].time) / 2
    for row in rows:
        _watch(estimator, anchors, row, fix, row.time - valid_at)
    travel.follow(monitor, rows, fix, estimator.sense, config)
    monitor.fixes += 1
    if monitor.fixes < 10 or monitor.clock - monitor.assessed > config.assess_time:
        _assess(estimator, anchors, rows, fix)
    apply(estimator, fix)


@inner
def apply(estimator: Record, fix: Record) -> None:
    """The latest verdict, on a fix or a forecast."""
    if fix.status == NO_FIX:
        return
    monitor = estimator.monitor
    ranged = estimator.used_slots > 0 and estimator.placed_at - monitor.time < _span(
        monitor, estimator.config
    )
    for i in range(3):
        for j in range(3):  # much of another system's error lasts, so averaging does not remove it
            fix.covariance[i, j] += (
                monitor.widening[i, j] if ranged else (i == j) * estimator.placed_sigma**2 / 2
            )
    bound_height(fix, estimator.body, estimator.config)
    if ranged and monitor.inconsistent:
        fix.status = INCONSISTENT


@inner
def note_offsets(monitor: Record, common: float, scale: float, config: Record) -> None:
    """Least squares frees both in each round, where they can hide a fault. In truth they are steady."""
    rate = max(1 / (monitor.fixes + 1), monitor.gap / config.common_time)
    monitor.common += rate * (common - monitor.common)
    monitor.scale += rate * (scale - monitor.scale)


@inner
def _watch(estimator: Record, anchors: Records, row: Record, fix: Record, lag: float) -> None:
    """Smooth the row's residual into its anchor's misfit; a difference's, into both of its anchors'."""
    monitor, config, watch = estimator.monitor, estimator.config, anchors[row.anchor].watch
    tag = plus(vector(fix.position), tag_offset(row, fix.yaw), 1.0)
    tag = plus(tag, vector(fix.velocity) if estimator.tracks else vector(monitor.velocity), lag)
    away, distance = sight(tag, row.paths[0])
    watch.learned = offsets.learned(estimator, anchors[row.anchor])
    residual = row.range + row.correction - distance * (1 + monitor.scale) - watch.learned
    other = anchors[row.reference].watch
    if row.reference < 0:
        residual -= monitor.common
    else:
        towards, further = sight(tag, row.paths[1])
        other.learned = offsets.learned(estimator, anchors[row.reference])
        residual += further * (1 + monitor.scale) + other.learned + other.misfit
        store(other.away, towards)
    dropout = row.reference < 0 and row.range <= 0
    if dropout or watch.repeats[row.tag % LINKS] < 0 or not abs(residual) < config.absurd + 2 * distance:
        return  # plainly no measurement, so it casts no doubt on the others
    age = monitor.clock - watch.heard
    if age > _span(monitor, config):
        watch.count = watch.misfit = 0.0
    watch.count += 1
    monitor.gain = max(min(max(age, monitor.gap / 4) / config.misfit_time, 0.5), 1 / (watch.count + 1))
    # A lone outlier moves it little, and a lasting one ever faster.
    most = config.misfit_step * row.coarseness + abs(watch.misfit) + 2 * monitor.noise
    change = monitor.gain * min(max(residual - watch.misfit, -most), most)
    if row.reference >= 0:
        change /= 2
        other.misfit, other.heard, other.count = other.misfit - change, monitor.clock, max(other.count, 1.0)
    if watch.count > 1:
        jump = min(abs(residual - watch.residual), 3 * monitor.noise + config.range_sigma)
        monitor.noise += max(config.level_rate, 1 / (monitor.fixes + 4)) * (jump - monitor.noise)
    watch.misfit, watch.residual, watch.heard = watch.misfit + change, residual, monitor.clock
    store(watch.away, away)


@inner
def _span(monitor: Record, config: Record) -> float:
    """For how long an anchor counts as in use after its last range."""
    return max(config.longest_coast, 12 * monitor.gap)


@inner
def _assess(estimator: Record, anchors: Records, rows: Records, fix: Record) -> None:
    monitor, config, row = estimator.monitor, estimator.config, rows[-1]
    step, monitor.assessed = monitor.clock - monitor.assessed, monitor.clock
    differences = row.reference >= 0
    # A fix by least squares is of the round's middle, and the body has moved this far since.
    smear = scaled(vector(monitor.velocity), 0.0 if estimator.tracks else (fix.time - rows[0].time) / 2)
    misfit, unexplained, spare = _misfits(estimator, anchors, fix, smear, row, step)
    # With few spare anchors a fault hides in the position for long stretches, so its signs are held longer.
    kept = math.exp(-step / (config.hold_time if spare > 1 else config.blind_hold_time))
    monitor.unexplained = max(unexplained, min(monitor.unexplained, config.most_misfit) * kept)
    monitor.refuted = unexplained > config.worst_misfit * row.coarseness
    monitor.misfit = max(misfit, monitor.unexplained, monitor.misfit * math.exp(-step / config.hold_time))

    variance = config.misfit_gain**2 * max(monitor.misfit**2 - config.usual_misfit**2, 0.0)
    variance += (config.uncovered * min(monitor.misfit, config.usual_misfit)) ** 2
    variance += (config.unseen_pattern * pattern_sigma(row, config)) ** 2
    variance += (estimator.blocked_share - config.least_blocked) * (
        config.hidden_excess * row.coarseness
    ) ** 2
    considers = estimator.tracks and config.learn_offsets
    if not considers:
        variance += offsets.kit_variance(row, 0.0, max(spare - 1, 0.0), config)
    if estimator.tracks:  # multipath belongs to a place, so waiting there does not average it away
        stood = monitor.clock - monitor.waypoint_clock
        variance += (bias_sigma(row, config) ** 2 + pattern_sigma(row, config) ** 2) * min(
            stood / config.standing_time, 1.0
        )
    dilution = separation.refit(estimator, anchors, differences)[0]
    for i in range(3):
        store(monitor.widening[i], scaled(dilution[i], variance))
    if spare > 1 and not differences:
        separation.allow_for_obstacle(estimator, anchors)
    if considers:
        offsets.consider(estimator, row)
    widen(monitor.widening, smear, 1.0)

    turned = travel.add_doubts(monitor, rows, fix, estimator.sensors.astray, config)
    monitor.inconsistent = turned or monitor.unexplained > config.worst_misfit * row.coarseness


@inner
def _misfits(
    estimator: Record, anchors: Records, fix: Record, smear: Vector, row: Record, step: float
) -> tuple[float, float, float]:
    """The RMS misfit per spare anchor; what no wall explains of it; and how many anchors are spare.

    Marks the anchors that count. Blocked ones do not, while enough others vouch for the position.
    """
    monitor, config, differences = estimator.monitor, estimator.config, row.reference >= 0
    since, far = monitor.clock - _span(monitor, config), config.worst_misfit * row.coarseness
    count = blocked = total = 0.0
    shortest = anchors[0].watch
    monitor.largest *= math.exp(-step / config.blind_hold_time)
    for anchor in anchors:
        watch = anchor.watch
        watch.counts = watch.count > 0 and watch.heard >= since
        if watch.counts:
            shortest = watch if not count or watch.misfit < shortest.misfit else shortest
            count, blocked = count + 1, blocked + (watch.misfit > far)
            total += watch.misfit * (watch.misfit <= far)
            monitor.largest = max(monitor.largest, min(abs(watch.misfit), config.long_misfit))
    centre = differences * total / max(count - blocked, 1.0)
    spare = count - anchors_needed(estimator.body) - differences
    vouched = spare - blocked >= config.spare_to_exclude
    if not blocked and spare > config.spare_to_exclude and shortest.misfit < -far:
        shortest.counts, spare = False, spare - 1
    spare -= vouched * blocked

    white = config.noise_margin * monitor.noise**2 * monitor.gain / (2 - monitor.gain) + dot(smear, smear) / 2
    squares = strange = whole = 0.0
    for anchor in anchors:
        watch = anchor.watch
        watch.counts &= not (vouched and watch.misfit > far)
        if watch.counts:
            allowed, misfit = white, watch.misfit - centre
            for i in range(0 if estimator.tracks else 3):  # a lone round's offset and scale are vague
                allowed += watch.away[i] * dot(vector(fix.covariance[i]), vector(watch.away))
            squares += (
                min(max(misfit, -config.most_misfit), config.long_misfit * row.coarseness) ** 2 - allowed
            )
            whole += misfit**2 - allowed
            short = min(misfit + monitor.common * (not differences), 0.0)
            strange += max(short**2 - allowed, 0.0)
    share = 1 / max(spare, 1.0)
    refuted = min(config.short_gain**2 * strange, whole) * share > far**2
    monitor.suspicion += min(step / config.common_time, 1.0) * (refuted - monitor.suspicion)
    if monitor.suspicion > config.most_suspicion:  # once the site is in doubt, walls are no excuse
        strange = whole
    return (
        math.sqrt(max(squares, 0.0) * share),
        math.sqrt(max(min(config.short_gain**2 * strange, whole), 0.0) * share),
        spare,
    )
