"""Challengers for the radios' estimate: a least-squares fix, another system's position, an initial pose.

None replaces the estimate. Each enters at stated odds, and `hypotheses.elect` decides. It enters in the lead
only where there is no estimate worth the name: at first, and after a long silence.
"""

import math

from twaa_uwb_localization.building.walls import Walls
from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation import multilateration
from twaa_uwb_localization.estimation.filter import bands, ekf, slots
from twaa_uwb_localization.estimation.filter.state import (
    HEIGHT,
    INERTIAL,
    POSITION,
    RADIO,
    VELOCITY,
    WHEELS,
    YAW_RATE,
    Bank,
    Hypothesis,
    block,
    horizontal_variance,
    leader,
    store,
)
from twaa_uwb_localization.estimation.integrity.travel import mean_arm
from twaa_uwb_localization.estimation.memory import Anchor, Estimator
from twaa_uwb_localization.estimation.round_geometry import anchors_needed, anchors_used, baseline, mean_mount
from twaa_uwb_localization.estimation.rows import AMBIGUOUS, IN_SITE, NO_FIX, Range, Sample
from twaa_uwb_localization.estimation.sensors import position
from twaa_uwb_localization.estimation.sensors.range import sight
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.estimation.supervisor import aiding, heading, hypotheses, mirror
from twaa_uwb_localization.geometry import Vector, minus, plus, turned, vector

MOST_CURVATURE = 0.3  # m: variance over distance at which an estimate is too vague to linearise at
START_CLIMB = 0.2  # m/s: the vertical velocity's sigma at a first fix


@inner
def note_surprise(estimator: Estimator, row: Range, round_size: int) -> None:
    """No obstacle explains a range that is too short, so that counts for more, and discredits."""
    short = row.rejected and row.residual < 0 and row.reference < 0
    estimator.discredit += short * min(4 * row.interval, 0.5) * (1 - estimator.discredit)
    estimator.surprise += (row.rejected + 3 * short - estimator.surprise) / (2 * max(round_size, 4))


@inner
def from_ranges(estimator: Estimator, walls: Walls, anchors: Rows[Anchor], rows: Rows[Range]) -> None:
    """Solve the `rows` in use by least squares if the estimate is in doubt, or lacks a yaw that they show."""
    body, config, fix, radio = estimator.body, estimator.config, estimator.first_fix, estimator.banks[RADIO]
    count, best = anchors_used(rows), leader(radio)
    early = count < min(3, body.anchors) and estimator.listened < config.longest_coast
    coasted = estimator.time - estimator.fitted_at > config.longest_gap + min(
        estimator.cycle, config.longest_coast
    )
    lost = not estimator.started or (coasted and is_vague(estimator, rows))
    surprised = estimator.surprise > config.most_surprise or estimator.monitor.refuted
    doubted = surprised and estimator.time >= estimator.challenge_due and not _is_challenged(radio)
    wants_yaw = not best.heading_known and body.links > 0 and baseline(rows) > config.least_baseline
    if count < anchors_needed(body) or early or not (lost or doubted or wants_yaw):
        return
    fix.time, estimator.challenge_due = estimator.time, estimator.time + config.round_timeout
    multilateration.solve(estimator, walls, anchors, rows, fix)
    bands.confine(body, best.band)
    credible, mount = fix.status != NO_FIX, mean_mount(rows)
    has_yaw = estimator.orientation_status != IN_SITE and not math.isnan(fix.yaw)
    if credible and has_yaw and wants_yaw:
        heading.restart(estimator, mount, fix.yaw, 4 * fix.yaw_sigma**2)
    level = fix.covariance[0, 0] + fix.covariance[1, 1]
    leads = credible and lost and (horizontal_variance(best) > 4 * level or not estimator.started)
    if leads or (doubted and estimator.started and math.isfinite(level)):
        origin = minus(
            plus(vector(fix.position), mean_arm(rows, fix.yaw), 1.0), heading.level_arm(best, mount)
        )
        most = 1.0 if fix.status == AMBIGUOUS else math.inf
        spread = (
            min(fix.covariance[0, 0], most),
            min(fix.covariance[1, 1], most),
            min(fix.covariance[2, 2], 1.0),
        )
        least = config.start_sigma**2
        wide = plus((least, least, least), spread, 2.0)  # as these ranges are about to count again
        rival = _enter(estimator, math.inf if leads else -config.restart_odds, origin, wide)
        slots.adopt_verdicts(estimator, rival, rows, not leads)
        if has_yaw and not wants_yaw:
            heading.set_heading(rival, mount, fix.yaw, 4 * fix.yaw_sigma**2)
            rival.covariance[YAW_RATE, YAW_RATE] = not estimator.orientation_status
    if leads:
        mirror.keep_plane(estimator, rows)
        radio.side_odds = 0.0 if fix.status == AMBIGUOUS else -math.log(config.mirror_probability)
    for row in rows:  # what least squares took for outliers, the hypotheses judge for themselves
        row.rejected = row.unusable


@inner
def from_position(estimator: Estimator, sample: Sample) -> None:
    """For a position that the estimate did not expect."""
    radio, config = estimator.banks[RADIO], estimator.config
    if not _is_challenged(radio):
        variance, (x, y, z) = 4 * position.sigma(sample, config) ** 2, vector(sample.position)
        best = leader(radio)
        held = best.covariance[HEIGHT, HEIGHT] if estimator.started else position.ANY_HEIGHT**2
        usual = best.state[HEIGHT] if estimator.started else mirror.usual_height(estimator.body)
        origin = x, y, usual if math.isnan(z) else z
        wide = variance, variance, held if math.isnan(z) else variance
        _enter(estimator, -config.restart_odds if estimator.started else math.inf, origin, wide)


@inner
def from_initial_pose(estimator: Estimator) -> None:
    """Its place counts for the hypotheses near it, or becomes one. Its yaw is the favourite heading."""
    hint, radio, config = estimator.hint, estimator.banks[RADIO], estimator.config
    if math.isnan(hint.time) or not estimator.started:
        return
    unheard, hint.time = hint.time - estimator.heard_at > config.longest_gap, math.nan
    mount, aided, origin = vector(estimator.body.mounts[0]), False, vector(hint.position)
    if estimator.orientation_status != IN_SITE:  # a new heading will turn the body about its tag
        origin = minus(plus(origin, turned(mount, hint.angle), 1.0), heading.level_arm(leader(radio), mount))
    nearest = math.inf
    for hypothesis in radio.hypotheses[: radio.count]:
        nearest = min(nearest, _level_distance(hypothesis, origin))
    for hypothesis in radio.hypotheses[: radio.count]:
        if _level_distance(hypothesis, origin) > nearest + config.carried:
            hypothesis.log_weight -= 2 * config.prune_odds
    hypotheses.elect(estimator, radio)
    if unheard or nearest > config.start_sigma:  # a click on a map says nothing of the height
        best, level = leader(radio), config.start_sigma**2 / 4
        origin, wide = (
            (origin[0], origin[1], best.state[HEIGHT]),
            (level, level, best.covariance[HEIGHT, HEIGHT]),
        )
        _enter(estimator, math.inf if unheard else -config.restart_odds / 2, origin, wide)
    if estimator.orientation_status == IN_SITE:
        return
    for motion in range(WHEELS, INERTIAL + 1):
        bank = estimator.banks[motion]
        if aiding.is_usable(estimator.sensors, motion, radio.time, config):
            aiding.seed(estimator, bank, mount, hint.angle, hint.sigma**2)
            aided, bank.trusted, bank.failures, bank.evidence = True, True, 0, 0.0
    if not aided:  # with nothing that could overrule it, the radio-only bank takes it last
        heading.restart(estimator, mount, hint.angle, hint.sigma**2)
        estimator.yaw_seen_at = estimator.time


@inner
def is_vague(estimator: Estimator, rows: Rows[Range]) -> bool:
    """Whether the radios' estimate is so uncertain that the ranges' spheres curve within it."""
    best, distance = leader(estimator.banks[RADIO]), 0.0
    for row in rows:
        distance += sight(block(best, POSITION), row.paths[0])[1] / len(rows)
    return horizontal_variance(best) > MOST_CURVATURE * rows[0].coarseness * distance


@inner
def _is_challenged(bank: Bank) -> bool:
    found = False
    for hypothesis in bank.hypotheses[: bank.count]:
        found |= hypothesis.branch != leader(bank).branch
    return found


@inner
def _enter(estimator: Estimator, odds: float, origin: Vector, variances: Vector) -> Hypothesis:
    """A copy of the radios' leader that is somewhere else, and has forgotten its motion."""
    bank, body, config = estimator.banks[RADIO], estimator.body, estimator.config
    index = min(bank.count, len(bank.hypotheses) - 1)
    bank.hypotheses[index] = leader(bank)
    rival, bank.count, estimator.branches = bank.hypotheses[index], index + 1, estimator.branches + 1
    rival.branch, rival.under_way, rival.fresh = estimator.branches, False, True
    rival.log_weight += min(odds, 4 * config.prune_odds)
    rival.band = band = bands.band_at(body, origin[2])
    for axis in range(3):
        room = body.edges[band + 1] - body.edges[band] if axis == 2 else math.inf
        place = bands.within(body, band, origin[2]) if axis == 2 else origin[axis]
        speed = START_CLIMB if axis == 2 else config.start_speed
        ekf.reset(rival, POSITION + axis, place, min(room, 1.0) ** 2 * variances[axis])
        ekf.reset(rival, VELOCITY + axis, 0.0, min(room, 1.0) ** 2 * speed**2)
    store(rival.log_noise_scale, (0.0, 0.0, 0.0))
    store(rival.linearised_at, block(rival, POSITION))
    hypotheses.elect(estimator, bank)
    if not estimator.started:
        estimator.started, estimator.fitted_at, estimator.heard_at = True, bank.time, bank.time
    return rival


@inner
def _level_distance(hypothesis: Hypothesis, place: Vector) -> float:
    return math.hypot(hypothesis.state[POSITION] - place[0], hypothesis.state[POSITION + 1] - place[1])
