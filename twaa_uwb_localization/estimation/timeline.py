"""The one dispatch: each sample moves or corrects the banks at its own stamp, in any pass."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation import updates
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import ekf
from twaa_uwb_localization.estimation.filter.motion import biases, constant_velocity, imu, odometry
from twaa_uwb_localization.estimation.filter.state import (
    COMMON_OFFSET,
    FORECAST,
    HORIZONTAL,
    INERTIAL,
    MOST_GATEWAYS,
    MOVING,
    RADIO,
    TURNING,
    VELOCITY,
    WHEELS,
    Bank,
    Hypothesis,
    Rig,
    Sensors,
    block,
    height_is_free,
    store,
)
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.rows import BEARING, EXTERNAL, IMU, NO_ORIENTATION, ODOMETRY, Sample
from twaa_uwb_localization.estimation.sensors import standing_still, wheels
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.estimation.supervisor import aiding, challengers, heading
from twaa_uwb_localization.geometry import Vector, minus, scaled, unit, vector

COAST_TIME = 3.0  # s: how long a horizontal velocity lasts unseen
UNAIDED_TURN_SCALE = 15.0  # least scale of the turn noise on bearings alone: a wearer spins
ABSURD_READING = 1e4  # m/s², rad/s: beyond any IMU's range, even in the wrong unit


@inner
def advance(estimator: Estimator, samples: Rows[Sample], until: float, ahead: bool) -> int:
    """Apply the samples that are due, and return their count. The forecast runs `ahead`, and only moves."""
    sensors = estimator.forecast_sensors if ahead else estimator.sensors
    driven = estimator.banks[FORECAST if ahead else WHEELS : FORECAST + ahead]
    for index in range(len(samples)):
        sample = samples[index]
        if sample.time > until:
            return index
        if sample.kind in (IMU, ODOMETRY):
            drive(estimator, driven, sensors, sample)
        elif ahead:
            continue
        elif sample.kind == BEARING:
            _hold_bearing(estimator, sample)
        else:
            coast(estimator, estimator.banks[RADIO], sample.time)
            if sample.kind == EXTERNAL:
                updates.take_position(estimator, sample)
            else:
                estimator.hint, estimator.forecast_is_current = sample, False
                challengers.from_initial_pose(estimator)
                aiding.choose(estimator, sample.time)
    return len(samples)


@inner
def _hold_bearing(estimator: Estimator, bearing: Sample) -> None:
    """Bearings are already filtered, so each gateway's newest is enough. With no rounds they go in alone."""
    waiting, place = estimator.waiting_bearings, 0
    if waiting and bearing.time - estimator.bearings_since > estimator.config.round_timeout:
        coast(estimator, estimator.banks[RADIO], bearing.time)
        updates.take_bearings(estimator, 0.0)
        waiting = 0
    while place < waiting and estimator.bearings[place].gateway != bearing.gateway:
        place += 1
    if not waiting:
        estimator.bearings_since = bearing.time
    if place < MOST_GATEWAYS:
        estimator.bearings[place], estimator.waiting_bearings = bearing, max(waiting, place + 1)


@inner
def coast(estimator: Estimator, bank: Bank, time: float) -> None:
    """Move a bank that no sensor drives."""
    config, step = estimator.config, min(time - bank.time, 1e3)
    if not step > 0:
        return
    bank.time = time
    unseen = is_overdue(estimator, time)
    for hypothesis in bank.hypotheses[: bank.count]:
        scales = hypothesis.log_noise_scale
        if unseen:  # what was learned of the motion no longer holds
            lost = min(step, time - estimator.fitted_at) / max(config.unlearning * estimator.cycle, 1e-3)
            scales[HORIZONTAL] = max(scales[HORIZONTAL], min(scales[HORIZONTAL] + lost, 0.0))
        turns = hypothesis.heading_known and estimator.orientation_status == NO_ORIENTATION
        if turns and heading.is_unaided(estimator):
            scales[TURNING] = max(scales[TURNING], math.log(UNAIDED_TURN_SCALE))
        constant_velocity.move(
            hypothesis,
            step,
            turns,
            COAST_TIME if unseen else config.speed_time,
            estimator.body,
            config,
        )
        ekf.propagate(hypothesis, MOVING)


@inner
def is_overdue(estimator: Estimator, time: float) -> bool:
    """Whether a position, or a round with enough anchors, should have come by now."""
    config = estimator.config
    due = estimator.fitted_at + config.round_timeout + min(estimator.cycle, config.longest_coast)
    return time > max(due, estimator.placed_until)


@inner
def decay_biases(estimator: Estimator) -> None:
    step = min(estimator.banks[RADIO].time - estimator.decayed_at, 1e3)
    estimator.decayed_at = estimator.banks[RADIO].time
    for bank in estimator.banks[:FORECAST]:
        for hypothesis in bank.hypotheses[: bank.count if step > 0 else 0]:
            biases.decay(hypothesis, step, estimator.bias_scale, estimator.body, estimator.config)


@inner
def drive(estimator: Estimator, banks: Rows[Bank], sensors: Sensors, sample: Sample) -> None:
    """Take in a sample of the IMU or of the odometry."""
    body, config, force, rate = estimator.body, estimator.config, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    inertial = sample.kind == IMU
    interval = sample.time - (sensors.imu.time if inertial else sensors.odometry.time)
    reading = unit(vector(sample.acceleration))[1] + unit(vector(sample.angular_rate))[1]
    if not (interval > 0 and reading < ABSURD_READING):
        return
    paused = not aiding.is_flowing(sensors, INERTIAL if inertial else WHEELS, sample.time, config)
    if inertial:
        force, rate = imu.read(sensors, sample, config)
        sensors.imu = sample
    else:
        odometry.read(sensors, sample, config)
        sensors.odometry = sample
    for bank in banks:
        step, drives = sample.time - bank.time, bank.motion == (INERTIAL if inertial else WHEELS)
        if drives and paused:
            bank.count, bank.gaps = 0 if inertial else bank.count, bank.gaps + math.isfinite(interval)
        for hypothesis in bank.hypotheses[: bank.count]:
            if drives and step > 0 and inertial:
                _strap_down(hypothesis, step, force, rate, sensors, body, config)
            elif drives and step > 0:
                odometry.move(hypothesis, step * sensors.stretch, sensors, body, config)
                ekf.propagate(hypothesis, COMMON_OFFSET)
            elif bank.motion == INERTIAL and not inertial:
                _roll(hypothesis, interval, sensors, body, config)
        bank.time = max(bank.time, sample.time) if drives else bank.time


@inner
def _strap_down(
    hypothesis: Hypothesis,
    step: float,
    force: Vector,
    rate: Vector,
    sensors: Sensors,
    body: Rig,
    config: Config,
) -> None:
    imu.move(hypothesis, step, force, rate, body, config)
    if sensors.clipped:
        imu.allow_for_clipping(hypothesis, step, body, config)
    span = hypothesis.span
    if span < imu.COVARIANCE_STEP:
        return
    imu.linearise(hypothesis, rate, body, config)
    ekf.propagate(hypothesis, COMMON_OFFSET)
    quiet = aiding.is_standing(sensors, INERTIAL, sensors.imu.time, config)
    for axis in range(3 if quiet and standing_still.may_rest(hypothesis, sensors) else 0):
        measurement = standing_still.gyro(hypothesis, axis, span, sensors, config)
        ekf.update(hypothesis, measurement, config.two_sided_limit, config.gate)


@inner
def _roll(hypothesis: Hypothesis, step: float, sensors: Sensors, body: Rig, config: Config) -> None:
    """Compare the odometry's step with the IMU's. Wheels that slip are outliers."""
    limit, gate, span = config.two_sided_limit, config.gate, hypothesis.integrated
    if span > 0 and step < config.longest_gap:
        excess = minus(scaled(vector(hypothesis.travelled), 1 / span), block(hypothesis, VELOCITY))
        for axis in range(3 if height_is_free(body) else 2):
            ekf.update(
                hypothesis,
                wheels.velocity(hypothesis, axis, excess[axis], step, sensors, config),
                limit,
                gate,
            )
        ekf.update(
            hypothesis, wheels.turn(hypothesis, hypothesis.turned / span, step, sensors, config), limit, gate
        )
    store(hypothesis.travelled, (0.0, 0.0, 0.0))
    hypothesis.turned = hypothesis.integrated = 0.0
