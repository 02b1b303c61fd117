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
SHAKE_TIME = 0.1  # s: a change of force that lasts less is vibration
STILL_RATE = 0.03  # rad/s: an IMU quieter than this and the next may be at rest
STILL_FORCE = 0.15  # m/s²: a step or a motor shakes it more

AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


@inner
def read(sensors: Sensors, sample: Sample, config: Config) -> tuple[Vector, Vector]:
    """The mean specific force at the body's origin, and the mean angular rate, since the last sample."""
    last, step, mount = sensors.imu, sample.time - sensors.imu.time, vector(sample.position)
    force, rate = vector(sample.acceleration), vector(sample.angular_rate)
    _watch(sensors, sample.time, step, force, rate, config)
    if step < config.longest_gap:
        quickening = scaled(minus(rate, vector(last.angular_rate)), 1 / step)
        force = scaled(plus(force, vector(last.acceleration), 1.0), 0.5)
        rate = scaled(plus(rate, vector(last.angular_rate), 1.0), 0.5)
        force = minus(minus(force, cross(quickening, mount)), cross(rate, cross(rate, mount)))
    return force, rate


@inner
def _watch(sensors: Sensors, time: float, step: float, force: Vector, rate: Vector, config: Config) -> None:
    """Running means, which give the first tilt and show rest, a wrong unit or wrong axes."""
    share = min(step / config.longest_gap, 1.0)
    shake = minus(force, vector(sensors.mean_force))
    store(sensors.mean_force, plus(vector(sensors.mean_force), shake, share))
    store(sensors.mean_rate, plus(scaled(vector(sensors.mean_rate), 1 - share), rate, share))
    sensors.mean_magnitude += share * (unit(force)[1] - sensors.mean_magnitude)
    sensors.fastest_turn = max(
        sensors.fastest_turn * (1 - min(step / config.forgiveness, 1.0)), unit(vector(sensors.mean_rate))[1]
    )
    sensors.upright |= sensors.mean_force[2] > sensors.mean_magnitude * math.sqrt(0.5)
    if unit(shake)[1] > STILL_FORCE or unit(rate)[1] > STILL_RATE:
        sensors.still_since = time


@inner
def is_plausible(sensors: Sensors, config: Config) -> bool:
    return sensors.upright and abs(sensors.mean_magnitude / config.gravity - 1) < 0.5


@inner
def levelled(sensors: Sensors) -> Quaternion:
    """The least rotation that takes the mean specific force to the vertical."""
    up = unit(vector(sensors.mean_force))[0]
    return exp(scaled(unit((up[1], -up[0], 0.0))[0], math.acos(up[2])))


@inner
def move(hypothesis: Hypothesis, step: float, force: Vector, rate: Vector, body: Rig, config: Config) -> None:
    rate = minus(rate, block(hypothesis, GYRO_BIAS))
    half = exp(scaled(rate, step / 2))
    midway = multiply(attitude(hypothesis), half)
    force = rotated(midway, minus(force, block(hypothesis, ACCELEROMETER_BIAS)))
    free = 1.0 if height_is_free(body) else 0.0
    acceleration = (force[0], force[1], free * (force[2] - config.gravity))
    travel = scaled(plus(block(hypothesis, VELOCITY), acceleration, step / 2), step)
    set_block(hypothesis, POSITION, plus(block(hypothesis, POSITION), travel, 1.0))
    set_block(hypothesis, VELOCITY, plus(block(hypothesis, VELOCITY), acceleration, step))
    recent = vector(hypothesis.acceleration)
    store(hypothesis.acceleration, plus(recent, minus(acceleration, recent), min(step / SHAKE_TIME, 1.0)))
    x, y, z, w = multiply(midway, half)
    norm = 1 / math.sqrt(x * x + y * y + z * z + w * w)
    store(hypothesis.attitude, (norm * x, norm * y, norm * z, norm * w))
    hypothesis.state[YAW_RATE] = rotated(midway, rate)[2]
    store(hypothesis.travelled, plus(vector(hypothesis.travelled), travel, 1.0))
    hypothesis.turned += step * hypothesis.state[YAW_RATE]
    hypothesis.integrated += step

    level = math.exp(hypothesis.log_noise_scale[HORIZONTAL])  # a poor fit may as well be the gyro's fault
    noise, covariance = hypothesis.process_noise, hypothesis.covariance
    for axis in range(3):
        along, tipped = rotated(midway, AXES[axis]), cross(AXES[axis], force)
        ekf.set_column(hypothesis, VELOCITY, ATTITUDE + axis, (tipped[0], tipped[1], free * tipped[2]), step)
        ekf.set_column(
            hypothesis, VELOCITY, ACCELEROMETER_BIAS + axis, (along[0], along[1], free * along[2]), -step
        )
        ekf.set_column(hypothesis, ATTITUDE, GYRO_BIAS + axis, along, -step)
        hypothesis.transition[POSITION + axis, VELOCITY + axis] = step
        scale = math.exp(hypothesis.log_noise_scale[VERTICAL if axis == 2 else HORIZONTAL])
        noise[VELOCITY + axis, VELOCITY + axis] = (
            scale * config.accelerometer_noise**2 * step * (free if axis == 2 else 1.0)
        )
        noise[ATTITUDE + axis, ATTITUDE + axis] = (
            level * config.gyro_noise**2 + GYRO_SCALE**2 * dot(rate, rate)
        ) * step
        covariance[GYRO_BIAS + axis, GYRO_BIAS + axis] += level**2 * config.gyro_walk**2 * step
        covariance[ACCELEROMETER_BIAS + axis, ACCELEROMETER_BIAS + axis] += (
            scale * config.accelerometer_walk**2 * step
        )
