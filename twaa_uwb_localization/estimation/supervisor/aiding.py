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
    block,
    heading,
    horizontal_variance,
    leader,
    store,
)
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.rows import IN_SITE
from twaa_uwb_localization.estimation.supervisor.heading import level_arm, set_heading
from twaa_uwb_localization.estimation.supervisor.hypotheses import count_takeover
from twaa_uwb_localization.geometry import Vector, minus, plus, quaternion, with_yaw

START_TILT = 0.15  # rad: how well the mean force shows the vertical in motion
MOST_STRAIN = 30.0  # an IMU that keeps needing this scale of its noise does not fit
STRAIN_TIME = 5.0  # s: over which that is judged
MOST_DELAY = 0.6  # s: no motion can be foreseen for longer
HINT_ODDS = 7.0  # nats: for a heading that a user or the radios gave
TRUST_ODDS = 20.0  # nats: the most credit that an IMU or odometry can save up
DOUBT_ODDS = 20.0  # nats: against it, at which it is set aside
EVIDENCE_RATE = 15.0  # nats/s: at which that mounts, while the positions still agree
PROBATION = 2.0  # s: that an IMU must fit after a failure; it doubles with each
SUSPICION = 2.0  # how much each failure widens an IMU's priors
MOST_FAILURES = 5.0  # that are held against a sensor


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
        motion != INERTIAL or imu.is_plausible(sensors, config)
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
    evidence = bank.evidence + (log_ratio if disagrees else max(log_ratio, -EVIDENCE_RATE * step))
    bank.evidence = min(max(evidence, -DOUBT_ODDS), TRUST_ODDS)
    if log_ratio < -DOUBT_ODDS / 4 and _is_left_behind(estimator, bank):
        bank.evidence, bank.trusted = min(bank.evidence, 0.0), False
    strikes = max(bank.failures - (0.0 if inertial else config.mishaps), 0.0)
    probation = min(PROBATION * (2**strikes - 1), config.forgiveness)
    proven = time - bank.retry_at >= probation and (strikes < 1 or bank.count <= 2)  # down to one heading
    bank.trusted |= bank.evidence > config.overtake_odds and proven
    bank.failures = max(bank.failures - bank.trusted * step / config.forgiveness, 0.0)

    if inertial and _glides(estimator, bank, disagrees, step):
        bank.count = 0  # to be seeded afresh, through no fault of the IMU's
        return
    only_aid = inertial and not estimator.banks[WHEELS].trusted
    failed = bank.evidence == -DOUBT_ODDS and (disagrees or only_aid)
    failed |= abs(best.state[DELAY]) > MOST_DELAY
    if inertial:  # with enough process noise any IMU fits, but its attitude is then worthless
        bank.strain += min(step / STRAIN_TIME, 1.0) * (best.log_noise_scale[HORIZONTAL] - bank.strain)
        failed |= bank.strain > math.log(MOST_STRAIN)
    if failed or not math.isfinite(horizontal_variance(best) + best.state[POSITION]):
        bank.count, bank.trusted, bank.evidence, bank.retry_at = 0, False, 0.0, time + config.retry_time
        bank.failures, bank.setbacks = min(bank.failures + 1, MOST_FAILURES), bank.setbacks + 1


@inner
def _glides(estimator: Estimator, bank: Bank, disagrees: bool, step: float) -> bool:
    """A steady speed feels the same as rest, so only the ranges can show that rest was wrongly assumed."""
    sensors, config, time = estimator.sensors, estimator.config, estimator.time
    if not is_standing(sensors, INERTIAL, time, config) or is_flowing(sensors, WHEELS, time, config):
        sensors.glides = max(sensors.glides - step, 0.0)
        return False
    x, y, _ = minus(block(leader(bank), POSITION), block(leader(estimator.banks[RADIO]), POSITION))
    left = bank.evidence < 0 and math.hypot(x, y) > config.jitter
    if sensors.glides or not (left or disagrees):
        return False
    sensors.glides = config.forgiveness
    return True


@inner
def renew(estimator: Estimator, bank: Bank, mount: Vector) -> None:
    """Seed a bank that is empty or has lost its heading, if its sensor can be used."""
    config, sensors, time, inertial = (
        estimator.config,
        estimator.sensors,
        estimator.time,
        bank.motion == INERTIAL,
    )
    adrift = estimator.started and leader(bank).covariance[YAW, YAW] > config.unknown_yaw**2
    if adrift or (inertial and not is_flowing(sensors, INERTIAL, time, config)):
        bank.count = 0
    if inertial:
        hopeless = bank.failures > 0 and sensors.fastest_turn > config.fastest_turn
    else:
        hopeless = bank.failures > 1 and not sensors.driven
    due = estimator.started and not bank.count and time >= bank.retry_at
    if due and not hopeless and is_usable(sensors, bank.motion, time, config):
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
def _is_left_behind(estimator: Estimator, bank: Bank) -> bool:
    """A robot that was carried off while unheard turns up far away. Its saved credit must not hide that."""
    aided, alone, config = leader(bank), leader(estimator.banks[RADIO]), estimator.config
    x, y, _ = minus(block(aided, POSITION), block(alone, POSITION))
    allowed = (2 * config.carried) ** 2 + 9 * (horizontal_variance(aided) + horizontal_variance(alone))
    return x * x + y * y > allowed and is_flowing(estimator.sensors, WHEELS, estimator.time, config)


@inner
def seed(estimator: Estimator, bank: Bank, mount: Vector, angle: float, variance: float) -> None:
    """Start from the radios' estimate, with headings all round. A known `angle` is the favourite."""
    config, sensors, radio = estimator.config, estimator.sensors, estimator.banks[RADIO]
    hinted, spacing = not math.isnan(angle), 2 * math.pi / HEADINGS
    bank.count, bank.leader = 1 if estimator.orientation_status == IN_SITE else HEADINGS, 0
    bank.time, bank.evidence, bank.side_odds = radio.time, min(bank.evidence, 0.0), radio.side_odds
    bank.has_image, bank.mirror_due, bank.strain = False, radio.time, 0.0
    bank.trusted |= not bank.failures and (bank.motion == WHEELS or estimator.banks[WHEELS].trusted)
    tilt = imu.levelled(sensors) if bank.motion == INERTIAL else quaternion(sensors.odometry.orientation)
    for index in range(bank.count):
        bank.hypotheses[index] = leader(radio)
        hypothesis, favoured = bank.hypotheses[index], hinted and not index
        hypothesis.log_weight = -HINT_ODDS if hinted and index else 0.0
        store(hypothesis.attitude, with_yaw(tilt, heading(hypothesis)))
        turn = index * spacing + (angle if hinted else 0.0)
        set_heading(hypothesis, mount, turn, variance if favoured else (spacing / 2) ** 2)
        _set_priors(hypothesis, bank.motion, 1 + SUSPICION * bank.failures, config)


@inner
def _set_priors(hypothesis: Hypothesis, motion: int, suspicion: float, config: Config) -> None:
    """A sensor that has failed before may be far worse than its data sheet, by the factor `suspicion`."""
    store(hypothesis.log_noise_scale, (0.0, 0.0, 0.0))
    store(hypothesis.travelled, (0.0, 0.0, 0.0))
    hypothesis.turned = hypothesis.integrated = 0.0
    for state in range(DELAY):
        hypothesis.unsettled[state] = 0.0
    for state in range(MOVING):
        hypothesis.corrections[state] = hypothesis.expected_corrections[state] = 0.0
    sigmas = (config.odometry_scale, config.turn_scale, config.veer, config.turn_drift, config.pivot)
    for i in range(len(sigmas)):
        ekf.reset(hypothesis, ODOMETRY_SCALE + i, 0.0, sigmas[i] ** 2)
    ekf.reset(hypothesis, DELAY, 0.0, config.delay**2)
    for axis in range(3):
        if motion == WHEELS:
            ekf.reset(hypothesis, VELOCITY + axis, 0.0, 0.0)
            continue
        ekf.reset(hypothesis, GYRO_BIAS + axis, 0.0, (suspicion * config.gyro_bias) ** 2)
        ekf.reset(hypothesis, ACCELEROMETER_BIAS + axis, 0.0, (suspicion * config.accelerometer_bias) ** 2)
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
    count_takeover(estimator, leader(estimator.banks[estimator.leading]), leader(estimator.banks[chosen]))
    estimator.leading = chosen
