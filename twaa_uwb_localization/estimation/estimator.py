"""The whole algorithm, from top to bottom: propagate, update, review, report. See docs/filter.md."""

import math

import numpy as np
from numpy.typing import NDArray

from twaa_uwb_localization.building.walls import Walls
from twaa_uwb_localization.compiled import compiled, inner
from twaa_uwb_localization.estimation import forecast, multilateration, timeline, updates
from twaa_uwb_localization.estimation.filter import linearisation, slots
from twaa_uwb_localization.estimation.filter.state import FORECAST, RADIO
from twaa_uwb_localization.estimation.integrity import monitor
from twaa_uwb_localization.estimation.memory import Anchor, Estimator
from twaa_uwb_localization.estimation.report import place_odometry, report
from twaa_uwb_localization.estimation.round_geometry import anchors_used, prepare
from twaa_uwb_localization.estimation.rows import AMBIGUOUS, COASTING, EXTERNAL, Fix, Range, Sample
from twaa_uwb_localization.estimation.sensors.range import scale_sigma
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.estimation.supervisor import aiding, challengers, floors, heading, mirror, review
from twaa_uwb_localization.geometry import quaternion, yaw
from twaa_uwb_localization.records import Ints


@inner
def track_round(
    estimator: Estimator,
    walls: Walls,
    anchors: Rows[Anchor],
    rows: Rows[Range],
    samples: Rows[Sample],
    fix: Fix,
) -> int:
    """Take in a round's ranges, and the samples up to them in order of stamp. Returns the samples used."""
    step, used, body = _begin(estimator, fix), 0, estimator.body
    pooled = slots.pool_if_small(estimator, rows)
    in_use = estimator.pool[:pooled] if pooled else rows
    if anchors_used(in_use) >= 3:
        mirror.keep_plane(estimator, in_use)
    for index, row in enumerate(rows):
        if not index or row.time != rows[index - 1].time:
            used += timeline.advance(estimator, samples[used:], row.time, False)
            timeline.coast(estimator, estimator.banks[RADIO], row.time)
            heading.follow_orientation(estimator, row)
        if not index:
            timeline.decay_biases(estimator)
            challengers.from_ranges(estimator, walls, anchors, in_use)
            if estimator.started and not body.scale_sigma:
                body.scale_sigma = scale_sigma(in_use, estimator.config)
            floors.challenge(estimator, walls, in_use, step)
            linearisation.relinearise(estimator, in_use)
        updates.take_range(estimator, walls, row, len(rows))
    floors.weigh(estimator, walls, anchors, rows)
    updates.take_orientation(estimator, rows[-1])
    _conclude(estimator, in_use, review.has_enough_anchors(estimator, rows), step, fix)
    return used


@inner
def track_position(estimator: Estimator, walls: Walls, samples: Rows[Sample], fix: Fix) -> int:
    """Likewise for the last of these samples: another system's position, which lies between rounds."""
    step, used = _begin(estimator, fix), timeline.advance(estimator, samples, fix.time, False)
    in_use = estimator.pool[: slots.pool_recent(estimator)]
    timeline.decay_biases(estimator)
    linearisation.relinearise(estimator, in_use)
    _conclude(estimator, in_use, False, step, fix)
    floors.challenge(estimator, walls, in_use[:0], step)
    fix.given_yaw = estimator.given_yaw
    monitor.apply(estimator, fix)
    return used


@inner
def _begin(estimator: Estimator, fix: Fix) -> float:
    """Returns the time since the last fix."""
    step = min(max(fix.time - estimator.time, 0.0), estimator.config.speed_time)
    estimator.time = fix.time = max(fix.time, estimator.time)
    estimator.discredit *= math.exp(-step / estimator.config.hold_time)
    return step


@inner
def _conclude(estimator: Estimator, rows: Rows[Range], fitted: bool, step: float, fix: Fix) -> None:
    """`rows` stand for the anchors in use. `fitted` says whether they were enough for a position."""
    sighted = updates.take_bearings(estimator, step)
    updates.take_height_prior(estimator, step)
    review.banks(estimator, rows, step, sighted)
    challengers.from_initial_pose(estimator)
    floors.follow(estimator)
    aiding.choose(estimator, fix.time)

    fitted |= fix.time < estimator.placed_until
    estimator.fitted_at = fix.time if fitted else estimator.fitted_at
    estimator.forecast_is_current, fix.resets = False, estimator.resets
    lost = (
        estimator.leading == RADIO
        and not fitted
        and estimator.used_slots > 0
        and challengers.is_vague(estimator, rows)
    )
    if estimator.started and not lost:
        report(estimator, estimator.banks[estimator.leading], estimator.sensors, rows, fix)
        fix.status = fix.status if fitted or fix.status == AMBIGUOUS else COASTING


@inner
def _solve_round(
    estimator: Estimator,
    walls: Walls,
    anchors: Rows[Anchor],
    rows: Rows[Range],
    samples: Rows[Sample],
    fix: Fix,
) -> int:
    fix.given_yaw = yaw(quaternion(rows[-1].orientation))
    prepare(rows, anchors, estimator.body, estimator.config)
    monitor.screen(estimator, anchors, rows, fix.time)
    slots.admit(estimator, anchors, rows)
    if estimator.tracks:
        used = track_round(estimator, walls, anchors, rows, samples, fix)
    else:
        multilateration.solve(estimator, walls, anchors, rows, fix)
        used = timeline.advance(estimator, samples, fix.time, False)
        place_odometry(estimator.sensors, fix, estimator.config)
    monitor.check(estimator, anchors, rows, fix)
    return used


@compiled
def run(
    estimators: Rows[Estimator],
    anchors: Rows[Anchor],
    storeys: NDArray[np.void],
    density: NDArray[np.uint8],
    rows: Rows[Range],
    ends: Ints,
    samples: Rows[Sample],
    fixes: Rows[Fix],
    forecasts: int,
    settled: float,
) -> tuple[int, int]:
    """Fill in a fix for each round, and for each external position that lies in none.

    The last of the `fixes` are `forecasts`, with their stamps in order. No range will come from before
    `settled`, so the samples up to then are used. Returns how many samples were used, and fixes made.
    """
    estimator, walls, wanted = estimators[0], Walls(storeys, density), len(fixes) - forecasts
    used = made = start = index = 0
    while True:
        before = rows[start].time if index < len(ends) else np.nextafter(settled, math.inf)
        due = used
        while due < len(samples) and samples[due].time < before and samples[due].kind != EXTERNAL:
            due += 1
        external = due < len(samples) and samples[due].time < before
        if not external and index == len(ends):
            break
        fix, members = fixes[made], rows[start : start if external else ends[index]]
        fix.time = samples[due].time if external else -math.inf
        for row in members:
            fix.time = max(fix.time, row.time)
        wanted += forecast.until(estimator, samples[used:], fixes[wanted:], fix.time)
        if external:
            used += track_position(estimator, walls, samples[used : due + 1], fix)
        else:
            used += _solve_round(estimator, walls, anchors, members, samples[used:], fix)
        start, index, made = start + len(members), index + (not external), made + 1
        fix.end = start
    forecast.until(estimator, samples[used:], fixes[wanted:], math.inf)
    due = timeline.advance(estimator, samples[used:], settled, False)
    if due and samples[used + due - 1].time > estimator.banks[FORECAST].time:  # which it has not met itself
        estimator.forecast_is_current = False
    return used + due, made
