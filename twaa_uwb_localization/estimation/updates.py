"""Handing each of the radios' measurements to every hypothesis. A new sensor is called from here."""

import math

from twaa_uwb_localization.building.walls import Walls
from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import ekf, noises
from twaa_uwb_localization.estimation.filter.state import (
    FORECAST,
    INERTIAL,
    POSITION,
    RADIO,
    VERTICAL,
    WHEELS,
    Bank,
    block,
    height_is_free,
    leader,
)
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.round_geometry import path_count
from twaa_uwb_localization.estimation.rows import IN_SITE, Range, Sample
from twaa_uwb_localization.estimation.sensors import (
    bearing,
    keeping_height,
    nlos,
    obstacles,
    orientation,
    position,
    range_difference,
)
from twaa_uwb_localization.estimation.sensors import range as two_way
from twaa_uwb_localization.estimation.supervisor import aiding, challengers, heading, hypotheses

BEARING_LIMIT = 2.45  # sigma: past this a bearing or a position loses weight
BEARING_AGE = 0.15  # s: older bearings are not used
SHARP_BEARING = 0.07  # rad: bearings this good show whether a body slips sideways


@inner
def takes_part(estimator: Estimator, bank: Bank, time: float) -> bool:
    if bank.motion == RADIO:
        return estimator.started
    return bank.count > 0 and aiding.is_flowing(estimator.sensors, bank.motion, time, estimator.config)


@inner
def take_range(estimator: Estimator, walls: Walls, row: Range, round_size: int) -> None:
    """Or a difference. The reported hypothesis marks the row; the radio-only one learns from it."""
    body, config = estimator.body, estimator.config
    if row.rejected:
        return
    for bank in estimator.banks[:FORECAST]:
        for index in range(bank.count if takes_part(estimator, bank, row.time) else 0):
            hypothesis, lag = bank.hypotheses[index], row.time - bank.time
            delay = edge = 0.0
            if body.obstructed:
                per_metre = obstacles.delay_per_metre(hypothesis, config)
                delay = obstacles.trace(walls, row, block(hypothesis, POSITION), per_metre, config)
                edge = obstacles.edge_noise(estimator, row, index == bank.leader and bank.motion == RADIO)
            if row.reference >= 0:
                residual, noise = range_difference.measure(hypothesis, row, lag, body, config)
            else:
                residual, noise = two_way.measure(hypothesis, row, lag, body, config)
            variance = ekf.predicted_variance(hypothesis) + noise + edge
            verdict = nlos.update(hypothesis, row, residual, variance, estimator.blocked_share, config)
            hypothesis.excuse *= 1 - estimator.discredit
            if index == bank.leader and bank.motion in (RADIO, estimator.leading):
                row.residual, row.rejected = residual, not residual**2 < config.gate**2 * variance
                row.delay = delay
            if index == bank.leader and bank.motion == RADIO:
                noises.learn_noise(estimator, row, residual, variance)
                noises.learn_blocked_share(estimator, verdict)
                challengers.note_surprise(estimator, row, round_size)
    _compare(estimator, row.time, row.interval / max(estimator.body.links, 1))
    if not row.rejected and not math.isnan(row.residual):
        estimator.heard_at = row.time
        for end in range(path_count(row)):
            if row.paths[end].slot >= 0:
                estimator.slots[row.paths[end].slot].accepted_at = row.time


@inner
def take_position(estimator: Estimator, sample: Sample) -> None:
    body, config, expected, shown = estimator.body, estimator.config, False, False
    axes = 3 if height_is_free(body) and not math.isnan(sample.position[2]) else 2
    if not estimator.started:
        challengers.from_position(estimator, sample)
    for bank in estimator.banks[:FORECAST]:
        for index in range(bank.count if takes_part(estimator, bank, sample.time) else 0):
            hypothesis, lag = bank.hypotheses[index], sample.time - bank.time
            worst, likelihood = position.compare(hypothesis, sample, axes, lag, body, config)
            for axis in range(axes if worst < config.gate else 0):  # all of it is an outlier, or none
                measurement = position.measure(hypothesis, sample, axis, lag, body, config)
                ekf.update(hypothesis, measurement, BEARING_LIMIT, math.inf)
            hypothesis.log_likelihood, hypothesis.excuse = likelihood, 0.0
            if index == bank.leader and bank.motion in (RADIO, estimator.leading):
                expected |= bank.motion == RADIO and worst < config.gate
                # It vouches for the reported estimate only if that now agrees with it.
                left = position.compare(hypothesis, sample, axes, lag, body, config)[0]
                shown = left < position.AGREES
    interval, estimator.placed_at = min(sample.time - estimator.placed_at, config.longest_coast), sample.time
    _compare(estimator, sample.time, interval)
    estimator.placed_until = sample.time + config.round_timeout + interval if shown else -math.inf
    estimator.missed_positions += not expected
    estimator.missed_share += ((not expected) - estimator.missed_share) * interval / position.REMEMBERED
    if expected:
        estimator.heard_at, estimator.placed_sigma = sample.time, position.sigma(sample, config)
    else:
        challengers.from_position(estimator, sample)


@inner
def _compare(estimator: Estimator, time: float, span: float) -> None:
    """Weigh each hypothesis against its leader, and each leader against that of the next simpler bank."""
    config, simpler = estimator.config, -1
    for bank in estimator.banks[:FORECAST]:
        if not takes_part(estimator, bank, time):
            continue
        _weigh(bank, span, config)
        if simpler >= 0:
            bank.gained += hypotheses.evidence(leader(bank), leader(estimator.banks[simpler]), span, config)
        if bank.motion == RADIO or bank.trusted:
            simpler = bank.motion


@inner
def _weigh(bank: Bank, span: float, config: Config) -> None:
    for hypothesis in bank.hypotheses[: bank.count if bank.count > 1 else 0]:
        hypothesis.evidence += hypotheses.evidence(hypothesis, leader(bank), span, config)


@inner
def take_bearings(estimator: Estimator, step: float) -> bool:
    """Take in each gateway's newest bearing. Returns whether there were any."""
    body, config, radio, count, sharp = estimator.body, estimator.config, estimator.banks[RADIO], 0, False
    for held in estimator.bearings[: estimator.waiting_bearings]:
        if radio.time - held.time < BEARING_AGE and estimator.orientation_status != IN_SITE:
            estimator.bearings[count], count = held, count + 1
            sharp |= bearing.sigma(held) < SHARP_BEARING
    bearings, estimator.waiting_bearings, unaided = (
        estimator.bearings[:count],
        0,
        heading.is_unaided(estimator),
    )
    if count and estimator.started:
        estimator.yaw_seen_at = radio.time
        heading.challenge(estimator, bearings)
    for bank in estimator.banks[: FORECAST if count else 0]:
        for seen in bearings[: count if takes_part(estimator, bank, radio.time) else 0]:
            for hypothesis in bank.hypotheses[: bank.count if leader(bank).heading_known else 0]:
                measurement = bearing.measure(hypothesis, seen, seen.time - bank.time, body)
                variance = ekf.update(hypothesis, measurement, BEARING_LIMIT, math.inf)
                hypothesis.log_likelihood = ekf.log_likelihood(
                    measurement[0] ** 2 / variance, variance, config
                )
                hypothesis.excuse = 0.0
                heading.charge_for_behind(hypothesis, seen, step, body, config)
            _weigh(bank, step or config.round_timeout, config)
    if unaided and leader(radio).heading_known and estimator.started:
        heading.follow_travel(estimator, step, sharp)
    return count > 0


@inner
def take_orientation(estimator: Estimator, row: Range) -> None:
    """The radio-only bank has taken the orientation as it is; to the others it is a measurement."""
    for bank in estimator.banks[WHEELS : FORECAST if row.orientation_status == IN_SITE else WHEELS]:
        for hypothesis in bank.hypotheses[: bank.count if takes_part(estimator, bank, row.time) else 0]:
            for axis in range(3):
                measurement = orientation.measure(
                    hypothesis, row, axis, row.time - bank.time, estimator.config
                )
                ekf.update(hypothesis, measurement, math.inf, math.inf)


@inner
def take_height_prior(estimator: Estimator, step: float) -> None:
    bank, config = estimator.banks[INERTIAL], estimator.config
    scale = leader(estimator.banks[RADIO]).log_noise_scale[VERTICAL]
    for hypothesis in bank.hypotheses[: bank.count if step > 0 else 0]:
        measurement = keeping_height.measure(hypothesis, scale, min(step, config.round_timeout), config)
        ekf.update(hypothesis, measurement, config.two_sided_limit, config.gate)
