"""The monitor: each anchor's residual against the reported position, rejected ranges included.

It serves both methods, and moves an estimate only by rejecting frozen ranges. See docs/integrity.md.
"""

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import (
    COMMON_OFFSET,
    RANGE_SCALE,
    leader,
    store,
)
from twaa_uwb_localization.estimation.integrity import frozen, offsets, travel
from twaa_uwb_localization.estimation.integrity.memory import LINKS, Monitor
from twaa_uwb_localization.estimation.integrity.raim import assess, span
from twaa_uwb_localization.estimation.integrity.status import bound_height
from twaa_uwb_localization.estimation.least_squares import tag_offset
from twaa_uwb_localization.estimation.memory import Anchor, Estimator
from twaa_uwb_localization.estimation.rows import INCONSISTENT, NO_FIX, OK, POOR_GEOMETRY, Fix, Range
from twaa_uwb_localization.estimation.sensors.range import sight
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.geometry import plus, vector

USELESS_SIGMA = 2.0  # m: horizontal, past which no widened fix is ok
MISFIT_TIME = 0.5  # s: over which a residual is smoothed
MISFIT_STEP = 0.4  # m: the most that a residual counts, beyond the misfit so far
ASSESS_TIME = 0.09  # s: between verdicts, which keeps fast radios cheap


@inner
def screen(estimator: Estimator, anchors: Rows[Anchor], rows: Rows[Range], time: float) -> None:
    """Before a round is solved."""
    monitor, config = estimator.monitor, estimator.config
    step = min(abs(time - monitor.time), config.longest_coast) if estimator.used_slots else 0.0
    estimator.listened += step
    step *= monitor.fixes > 0
    monitor.time, monitor.clock = time, monitor.clock + step
    travel.note_gap(monitor, step, config)
    frozen.reject(monitor, anchors, rows, step)


@inner
def check(estimator: Estimator, anchors: Rows[Anchor], rows: Rows[Range], fix: Fix) -> None:
    """After it: judge the fix, widen its covariance and set its status."""
    monitor = estimator.monitor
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
    travel.follow(monitor, rows, fix, estimator.sense)
    monitor.fixes += 1
    if monitor.fixes < 10 or monitor.clock - monitor.assessed > ASSESS_TIME:
        assess(estimator, anchors, rows, fix)
    apply(estimator, fix)


@inner
def apply(estimator: Estimator, fix: Fix) -> None:
    """The latest verdict, on a fix or a forecast."""
    if fix.status == NO_FIX:
        return
    monitor, config = estimator.monitor, estimator.config
    ranged = estimator.used_slots > 0 and estimator.placed_at - monitor.time < span(monitor, config)
    for i in range(3):
        for j in range(3 if ranged else 0):
            fix.covariance[i, j] += monitor.widening[i, j]
        # Much of another system's error lasts, so averaging does not remove it.
        fix.covariance[i, i] += 0.0 if ranged else estimator.placed_sigma**2 / 2
    bound_height(fix, estimator.body)
    if ranged and monitor.inconsistent:
        fix.status = INCONSISTENT
    elif fix.status == OK and fix.covariance[0, 0] + fix.covariance[1, 1] > USELESS_SIGMA**2:
        fix.status = POOR_GEOMETRY


@inner
def note_offsets(monitor: Monitor, common: float, scale: float, config: Config) -> None:
    """Least squares frees both in each round, where they can hide a fault. In truth they are steady."""
    rate = max(1 / (monitor.fixes + 1), monitor.gap / config.common_time)
    monitor.common += rate * (common - monitor.common)
    monitor.scale += rate * (scale - monitor.scale)


@inner
def _watch(estimator: Estimator, anchors: Rows[Anchor], row: Range, fix: Fix, lag: float) -> None:
    """Smooth the row's residual into its anchor's misfit; a difference's, into both of its anchors'."""
    monitor, config, watch = estimator.monitor, estimator.config, anchors[row.anchor].watch
    tag = plus(vector(fix.position), tag_offset(row, fix.yaw), 1.0)
    tag = plus(tag, vector(fix.velocity) if estimator.tracks else vector(monitor.velocity), lag)
    away, distance = sight(tag, row.paths[0])
    watch.learned = offsets.learned(estimator, anchors[row.anchor])
    residual = row.range + row.correction - row.delay - distance * (1 + monitor.scale) - watch.learned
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
    if age > span(monitor, config):
        watch.count = watch.misfit = 0.0
    watch.count += 1
    monitor.gain = max(min(max(age, monitor.gap / 4) / MISFIT_TIME, 0.5), 1 / (watch.count + 1))
    # A lone outlier moves it little, and a lasting one ever faster.
    most = MISFIT_STEP * row.coarseness + abs(watch.misfit) + 2 * monitor.noise
    change = monitor.gain * min(max(residual - watch.misfit, -most), most)
    if row.reference >= 0:
        change /= 2
        other.misfit, other.heard, other.count = other.misfit - change, monitor.clock, max(other.count, 1.0)
    if watch.count > 1:
        jump = min(abs(residual - watch.residual), 3 * monitor.noise + config.range_sigma)
        monitor.noise += max(config.level_rate, 1 / (monitor.fixes + 4)) * (jump - monitor.noise)
    watch.misfit, watch.residual, watch.heard = watch.misfit + change, residual, monitor.clock
    store(watch.away, away)
