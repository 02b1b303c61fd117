"""Strapdown motion from a raw IMU, after Solà, "Quaternion kinematics for the error-state Kalman filter"."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import ekf
from twaa_uwb_localization.estimation.filter.state import (
    ACCELEROMETER_BIAS,
    ATTITUDE,
    GYRO_BIAS,
    HORIZONTAL,
    POSITION,
    VELOCITY,
    VERTICAL,
    YAW_RATE,
    Hypothesis,
    Rig,
    Sensors,
    attitude,
    block,
    height_is_free,
    set_block,
    store,
)
from twaa_uwb_localization.estimation.rows import Sample
from twaa_uwb_localization.geometry import (
    Quaternion,
    Vector,
    cross,
    dot,
    exp,
    minus,
    multiply,
    plus,
    rotated,
    scaled,
    unit,
    vector,
)

GYRO_SCALE = 0.005  # √s: error that grows with the rate of turn
CLIPPING = 0.98  # of the full scale, from which a reading may be cut off, as a runner's are
COVARIANCE_STEP = 0.03  # s: the covariance changes slowly, and costs far more than the state
SWAY_TIME = 3.0  # s: over which slow turns at rest are seen
STILL_RATE = 0.03  # rad/s: an IMU steadier than this and the next may be at rest
STILL_FORCE = 0.15  # m/s²: a step or a motor shakes it more

AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


@inner
def read(sensors: Sensors, sample: Sample, config: Config) -> tuple[Vector, Vector]:
    """The mean specific force at the body's origin, and the mean angular rate, since the last sample."""
    last, step, mount = sensors.imu, sample.time - sensors.imu.time, vector(sample.position)
    force, rate = vector(sample.acceleration), vector(sample.angular_rate)
    peak = max(abs(force[0]), abs(force[1]), abs(force[2]))
    sensors.full_scale = max(sensors.full_scale, peak, 2 * config.gravity)  # no accelerometer's is less
    sensors.clipped = peak > CLIPPING * sensors.full_scale
    _watch(sensors, sample.time, step, force, rate, config)
    if step < config.longest_gap:
        quickening = scaled(minus(rate, vector(last.angular_rate)), 1 / step)
        force = scaled(plus(force, vector(last.acceleration), 1.0), 0.5)
        rate = scaled(plus(rate, vector(last.angular_rate), 1.0), 0.5)
        force = minus(minus(force, cross(quickening, mount)), cross(rate, cross(rate, mount)))
    return force, rate


@inner
def _watch(sensors: Sensors, time: float, step: float, force: Vector, rate: Vector, config: Config) -> None:
    """Running means, which give the first tilt, and show rest or a wrong unit."""
    step = step if step < config.longest_gap else 0.0
    share, slowly = step / config.longest_gap, step / SWAY_TIME
    held = rotated(exp(scaled(rate, -step)), vector(sensors.mean_force))  # gravity does not turn with the IMU
    shake, jerk = minus(force, held), minus(rate, vector(sensors.mean_rate))
    mean_rate = plus(vector(sensors.mean_rate), jerk, share)
    store(sensors.mean_force, plus(held, shake, share))
    store(sensors.mean_rate, mean_rate)
    sensors.mean_magnitude += share * (unit(force)[1] - sensors.mean_magnitude)
    sensors.fastest_turn = max(sensors.fastest_turn * (1 - step / config.forgiveness), unit(mean_rate)[1])

    swing = minus(mean_rate, vector(sensors.resting_rate))
    if dot(shake, shake) > STILL_FORCE**2 or dot(jerk, jerk) > STILL_RATE**2:
        sensors.still_since, sensors.sway = time, sensors.sway + slowly * (STILL_RATE**2 - sensors.sway)
        store(sensors.resting_rate, mean_rate)
    else:
        sensors.sway += slowly * (dot(swing, swing) - sensors.sway)
        store(sensors.resting_rate, plus(vector(sensors.resting_rate), swing, slowly))


@inner
def shows_vertical(sensors: Sensors, config: Config) -> bool:
    """Whether enough of gravity has built up in the mean force, for a first tilt."""
    return unit(vector(sensors.mean_force))[1] > config.gravity / 2


@inner
def levelled(sensors: Sensors) -> Quaternion:
    """A roll and a pitch that take the mean specific force to the vertical."""
    x, y, z = vector(sensors.mean_force)
    return multiply(exp((0.0, math.atan2(-x, math.hypot(y, z)), 0.0)), exp((math.atan2(y, z), 0.0, 0.0)))


@inner
def move(hypothesis: Hypothesis, step: float, force: Vector, rate: Vector, body: Rig, config: Config) -> None:
    """The state alone. `linearise` gives F and Q for one or more of these steps."""
    rate = minus(rate, block(hypothesis, GYRO_BIAS))
    half = exp(scaled(rate, step / 2))
    midway = multiply(attitude(hypothesis), half)
    force = rotated(midway, minus(force, block(hypothesis, ACCELEROMETER_BIAS)))
    free = 1.0 if height_is_free(body) else 0.0
    acceleration = (force[0], force[1], free * (force[2] - config.gravity))
    travel = scaled(plus(block(hypothesis, VELOCITY), acceleration, step / 2), step)
    set_block(hypothesis, POSITION, plus(block(hypothesis, POSITION), travel, 1.0))
    set_block(hypothesis, VELOCITY, plus(block(hypothesis, VELOCITY), acceleration, step))
    store(hypothesis.impulse, plus(vector(hypothesis.impulse), force, step))
    hypothesis.span += step
    x, y, z, w = multiply(midway, half)
    norm = 1 / math.sqrt(x * x + y * y + z * z + w * w)
    store(hypothesis.attitude, (norm * x, norm * y, norm * z, norm * w))
    hypothesis.state[YAW_RATE] = rotated(midway, rate)[2]
    store(hypothesis.travelled, plus(vector(hypothesis.travelled), travel, 1.0))
    hypothesis.turned += step * hypothesis.state[YAW_RATE]
    hypothesis.integrated += step


@inner
def allow_for_clipping(hypothesis: Hypothesis, step: float, body: Rig, config: Config) -> None:
    for state in range(VELOCITY, VELOCITY + 2 + height_is_free(body)):
        hypothesis.covariance[state, state] += config.clipping_noise**2 * step


@inner
def linearise(hypothesis: Hypothesis, rate: Vector, body: Rig, config: Config) -> None:
    step, free = hypothesis.span, 1.0 if height_is_free(body) else 0.0
    force, rate = scaled(vector(hypothesis.impulse), 1 / step), minus(rate, block(hypothesis, GYRO_BIAS))
    store(hypothesis.acceleration, (force[0], force[1], free * (force[2] - config.gravity)))
    store(hypothesis.impulse, (0.0, 0.0, 0.0))
    hypothesis.span = 0.0
    level = math.exp(hypothesis.log_noise_scale[HORIZONTAL])
    scales = level, level, free * math.exp(hypothesis.log_noise_scale[VERTICAL])
    turning = config.gyro_noise**2 + GYRO_SCALE**2 * dot(rate, rate)
    walk = (level * config.gyro_walk) ** 2  # a poor fit may as well be the gyro's fault
    noise, covariance = hypothesis.process_noise, hypothesis.covariance
    for axis in range(3):
        along, tipped = rotated(attitude(hypothesis), AXES[axis]), cross(AXES[axis], force)
        ekf.set_column(hypothesis, VELOCITY, ATTITUDE + axis, (tipped[0], tipped[1], free * tipped[2]), step)
        ekf.set_column(
            hypothesis, VELOCITY, ACCELEROMETER_BIAS + axis, (along[0], along[1], free * along[2]), -step
        )
        ekf.set_column(hypothesis, ATTITUDE, GYRO_BIAS + axis, along, -step)
        hypothesis.transition[POSITION + axis, VELOCITY + axis] = step
        noise[VELOCITY + axis, VELOCITY + axis] = scales[axis] * config.accelerometer_noise**2 * step
        noise[ATTITUDE + axis, ATTITUDE + axis] = turning * step
        covariance[GYRO_BIAS + axis, GYRO_BIAS + axis] += walk * step
        covariance[ACCELEROMETER_BIAS + axis, ACCELEROMETER_BIAS + axis] += (
            config.accelerometer_walk**2 * step
        )
