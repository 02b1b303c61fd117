"""When an IMU or odometry is believed.

Each drives a bank of its own, beside the bank that has only the radios. The ranges' likelihood decides
between them. So one rule meets a faulty sensor, a slipping wheel, a robot that is carried off and a wrong
initial pose: the bank is set aside, and seeded afresh from the radios.
"""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import ekf
from twaa_uwb_localization.estimation.filter.motion import imu
from twaa_uwb_localization.estimation.filter.state import (
    ACCELEROMETER_BIAS,
    ATTITUDE,
    DELAY,
    GYRO_BIAS,
    HEADINGS,
    HORIZONTAL,
    INERTIAL,
    MOVING,
    ODOMETRY_SCALE,
    POSITION,
    RADIO,
    VELOCITY,
    WHEELS,
    YAW,
    Bank,
    Hypothesis,
    Sensors,
    attitude,
    block,
    heading,
    horizontal_variance,
    leader,
    store,
)
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.rows import IN_SITE
from twaa_uwb_localization.estimation.supervisor.heading import TRAVEL_SPEED, level_arm, set_heading
from twaa_uwb_localization.estimation.supervisor.hypotheses import count_takeover
from twaa_uwb_localization.geometry import (
    Vector,
    dot,
    minus,
    plus,
    quaternion,
    rotated,
    scaled,
    unit,
    with_yaw,
)

START_TILT = 0.15  # rad: how well the mean force shows the vertical in motion
HINT_ODDS = 7.0  # nats: for a heading that a user or the radios gave
COURSE_REACH = 5.0  # m: over which an IMU's axes are compared with its travel
SOUND_NOISE = 1.3  # the log scale of its process noise that costs an IMU nothing
MOST_FAILURES = 7.0  # that are held against a sensor


@inner
def is_flowing(sensors: Sensors, motion: int, time: float, config: Config) -> bool:
    if motion == INERTIAL:
        return time - sensors.imu.time < config.longest_gap
    return motion == RADIO or time - sensors.odometry.time < max(
        config.longest_gap, 3 * sensors.odometry_step
    )


@inner
def is_usable(sensors: Sensors, motion: int, time: float, config: Config) -> bool:
    return is_flowing(sensors, motion, time, config) and (
        motion != INERTIAL or imu.shows_vertical(sensors, config)
    )


@inner
def is_standing(sensors: Sensors, motion: int, time: float, config: Config) -> bool:
    if motion != RADIO and is_flowing(sensors, WHEELS, time, config):
        return sensors.wheels_stand
    return motion == INERTIAL and time - sensors.still_since > config.longest_gap


@inner
def judge(estimator: Estimator, bank: Bank, log_ratio: float, step: float, mount: Vector) -> None:
    """By the round's log likelihood ratio over the next simpler bank: believe it, or set it aside."""
    config, time, best, inertial = estimator.config, estimator.time, leader(bank), bank.motion == INERTIAL
    if not bank.count:
        return
    # Multipath can favour either side strongly for a moment, so only a plain disagreement counts at once.
    disagrees = _disagrees(estimator, bank, mount)
    log_ratio = log_ratio if disagrees else max(log_ratio, -config.evidence_rate * step)
    if inertial:  # the ranges hardly tell it from odometry, so beside that it need only fit
        wheeled = estimator.banks[WHEELS].trusted and is_flowing(estimator.sensors, WHEELS, time, config)
        excess = max(best.log_noise_scale[HORIZONTAL] - SOUND_NOISE, 0.0) - wheeled
        log_ratio -= config.noise_cost * excess * min(step, 1.0)
    bank.evidence = max(bank.evidence + log_ratio, -config.trust_odds)
    if bank.trusted or bank.evidence > config.overtake_odds * 2**bank.failures:
        bank.trusted = not (disagrees and bank.evidence < -config.overtake_odds)
        bank.evidence = min(bank.evidence, config.trust_odds)
        bank.failures = max(bank.failures - step / config.forgiveness, 0.0)
    if inertial and bank.trusted and not estimator.sensors.driven:
        _note_course(estimator.sensors, best, estimator.sense, step)
    failed = bank.evidence == -config.trust_odds and (inertial or disagrees)
    if failed or not math.isfinite(horizontal_variance(best) + best.state[POSITION]):
        bank.count, bank.trusted, bank.evidence, bank.retry_at = 0, False, 0.0, time + config.resting_time
        bank.failures, bank.setbacks = min(bank.failures + 1, MOST_FAILURES), bank.setbacks + 1


@inner
def _note_course(sensors: Sensors, hypothesis: Hypothesis, sense: float, step: float) -> None:
    """An IMU that is not upright, or does not face its travel, may not have the body's axes."""
    velocity = scaled(block(hypothesis, VELOCITY), sense)
    way, speed = unit((velocity[0], velocity[1], 0.0))
    forward, up = (rotated(attitude(hypothesis), imu.AXES[0]), rotated(attitude(hypothesis), imu.AXES[2]))
    share = min(step * speed / COURSE_REACH, 1.0) * (speed > TRAVEL_SPEED)
    sensors.astray += share * (1 - min(dot(forward, way), up[2]) - sensors.astray)


@inner
def renew(estimator: Estimator, bank: Bank, mount: Vector) -> None:
    """Seed a bank that is empty or has lost its heading, if its sensor can be used."""
    config, sensors, time = estimator.config, estimator.sensors, estimator.time
    adrift = leader(bank).covariance[YAW, YAW] > config.unknown_yaw**2
    if adrift or (bank.motion == INERTIAL and not is_flowing(sensors, INERTIAL, time, config)):
        bank.count = 0
    due = estimator.started and not bank.count and time >= bank.retry_at
    if due and is_usable(sensors, bank.motion, time, config):
        best = leader(estimator.banks[RADIO])
        known = heading(best) if best.heading_known else math.nan
        seed(estimator, bank, mount, known, best.covariance[YAW, YAW] + config.given_sigma**2)


@inner
def _disagrees(estimator: Estimator, bank: Bank, mount: Vector) -> bool:
    """Multipath also favours the estimate that is free to follow it, but it does not lead far."""
    aided, alone = leader(bank), leader(estimator.banks[RADIO])
    x, y, z = minus(
        plus(block(aided, POSITION), level_arm(aided, mount), 1.0),
        plus(block(alone, POSITION), level_arm(alone, mount), 1.0),
    )
    least = estimator.config.carried**2
    return (
        x * x + y * y > least + 4 * horizontal_variance(alone) or z * z > least + 9 * alone.covariance[2, 2]
    )


@inner
def seed(estimator: Estimator, bank: Bank, mount: Vector, angle: float, variance: float) -> None:
    """Start from the radios' estimate, with headings all round. A known `angle` is the favourite."""
    config, sensors, radio = estimator.config, estimator.sensors, estimator.banks[RADIO]
    hinted, spacing = not math.isnan(angle), 2 * math.pi / HEADINGS
    bank.count, bank.leader = 1 if estimator.orientation_status == IN_SITE else HEADINGS, 0
    bank.time, bank.evidence, bank.side_odds = radio.time, min(bank.evidence, 0.0), radio.side_odds
    bank.has_image, bank.mirror_due = False, radio.time
    bank.trusted |= not bank.failures and bank.motion == WHEELS
    tilt = imu.levelled(sensors) if bank.motion == INERTIAL else quaternion(sensors.odometry.orientation)
    for index in range(bank.count):
        bank.hypotheses[index] = leader(radio)
        hypothesis, favoured = bank.hypotheses[index], hinted and not index
        hypothesis.log_weight = -HINT_ODDS if hinted and index else 0.0
        store(hypothesis.attitude, with_yaw(tilt, heading(hypothesis)))
        turn = index * spacing + (angle if hinted else 0.0)
        set_heading(hypothesis, mount, turn, variance if favoured else (spacing / 2) ** 2)
        _set_priors(hypothesis, bank.motion, config)


@inner
def _set_priors(hypothesis: Hypothesis, motion: int, config: Config) -> None:
    store(hypothesis.log_noise_scale, (0.0, 0.0, 0.0))
    store(hypothesis.travelled, (0.0, 0.0, 0.0))
    hypothesis.turned = hypothesis.integrated = 0.0
    for state in range(DELAY):
        hypothesis.unsettled[state] = 0.0
    for state in range(MOVING):
        hypothesis.corrections[state] = hypothesis.expected_corrections[state] = 0.0
    sigmas = (config.odometry_scale, config.turn_scale, config.veer)
    for i in range(len(sigmas)):
        ekf.reset(hypothesis, ODOMETRY_SCALE + i, 0.0, sigmas[i] ** 2)
    ekf.reset(hypothesis, DELAY, 0.0, config.delay**2)
    for axis in range(3):
        if motion == WHEELS:
            ekf.reset(hypothesis, VELOCITY + axis, 0.0, 0.0)
            continue
        ekf.reset(hypothesis, GYRO_BIAS + axis, 0.0, config.gyro_bias**2)
        ekf.reset(hypothesis, ACCELEROMETER_BIAS + axis, 0.0, config.accelerometer_bias**2)
        if axis < 2:
            ekf.reset(hypothesis, ATTITUDE + axis, 0.0, START_TILT**2)


@inner
def choose(estimator: Estimator, time: float) -> None:
    """Report the best aided of the banks that are believed."""
    chosen, sensors = RADIO, estimator.sensors
    for motion in range(WHEELS, INERTIAL + 1):
        bank = estimator.banks[motion]
        if bank.count and bank.trusted and is_flowing(sensors, motion, time, estimator.config):
            settled = chosen == WHEELS and estimator.banks[WHEELS].count < bank.count
            chosen = chosen if settled and bank.count > 2 else motion
    count_takeover(
        estimator, leader(estimator.banks[estimator.leading]), leader(estimator.banks[chosen]), False
    )
    estimator.leading = chosen
