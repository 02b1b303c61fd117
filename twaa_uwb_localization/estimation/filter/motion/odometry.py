"""Motion from odometry: its steps in the body's own frame, under a learned scale and learned turn errors.

Only the steps are used, so it does not matter where the odometry's frame lies, nor that it is reset.
"""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import ekf
from twaa_uwb_localization.estimation.filter.state import (
    HEIGHT,
    HORIZONTAL,
    ODOMETRY_SCALE,
    POSITION,
    TURN_SCALE,
    VEER,
    VELOCITY,
    YAW,
    YAW_RATE,
    Hypothesis,
    Rig,
    Sensors,
    block,
    heading,
    height_is_free,
    set_block,
    store,
)
from twaa_uwb_localization.estimation.rows import Sample
from twaa_uwb_localization.geometry import (
    minus,
    plus,
    quaternion,
    scaled,
    turned,
    unit,
    vector,
    with_yaw,
    wrapped,
    yaw,
)

COURSE_REACH = 20.0  # m: over which the odometry's travel is compared with its yaw
JUMP_SPEED = 3.0  # m/s: no wheel's speed changes by more at once, so it was a reset
JUMP_TIME = 0.1  # s: stamps jitter, which makes the speeds over shorter steps jump
JUMP_RATE = 12.0  # rad/s: a larger change is a reset; a small robot reverses its turn quickly


@inner
def read(sensors: Sensors, sample: Sample, config: Config) -> None:
    """Set the velocity and the rate of turn since the last sample. Across a reset they stay as they were."""
    last, step = sensors.odometry, sample.time - sensors.odometry.time
    if not math.isfinite(step):
        return
    before = yaw(quaternion(last.orientation))
    turn = wrapped(yaw(quaternion(sample.orientation)) - before)
    travel = turned(minus(vector(sample.position), vector(last.position)), -before - turn / 2)
    # A reset shows as too much motion, never as too little.
    surplus = min(unit(plus(travel, vector(sensors.odometry_velocity), -step))[1], unit(travel)[1])
    twist = min(abs(turn - sensors.odometry_rate * step), abs(turn))
    span = max(step, JUMP_TIME)
    jumped = surplus > JUMP_SPEED * span or twist > JUMP_RATE * span
    jumped |= _is_origin(sample) and not _is_origin(last)  # a driver that restarts may be silent for long
    sensors.was_reset = jumped and not sensors.was_reset  # twice in a row it is the speed that has changed
    if sensors.was_reset:
        sensors.stretch = 1.0
        return
    # Samples that come out of a buffer together share the time since the last bunch.
    bunched = step < config.bunched_gap * sensors.odometry_step
    sensors.bunch = sensors.bunch + 1 if bunched else 1
    even = sensors.odometry_step + (step - sensors.odometry_step) / sensors.bunch
    store(sensors.odometry_velocity, scaled(travel, 1 / even))
    sensors.odometry_rate, sensors.odometry_step, sensors.stretch = turn / even, even, even / step
    length = math.hypot(travel[0], travel[1])
    if length > 0:
        sensors.driven += length
        share = min(length / min(sensors.driven + 1, COURSE_REACH), 1.0)
        sensors.astray += share * (1 - travel[0] / length - sensors.astray)
    sensors.wheels_stand = max(unit(travel)[1], abs(turn)) < config.creep * even


@inner
def _is_origin(sample: Sample) -> bool:
    return sample.position[0] == 0 and sample.position[1] == 0 and sample.orientation[2] == 0


@inner
def move(hypothesis: Hypothesis, step: float, sensors: Sensors, body: Rig, config: Config) -> None:
    mean, change, noise = hypothesis.state, hypothesis.transition, hypothesis.process_noise
    travel, turn = scaled(vector(sensors.odometry_velocity), step), sensors.odometry_rate * step
    travel = (travel[0], travel[1], travel[2] if height_is_free(body) else 0.0)
    turn *= not sensors.wheels_stand  # what creeps then is a gyro's drift
    true_turn = turn * (1 + mean[TURN_SCALE]) + mean[VEER] * travel[0]
    change[YAW, TURN_SCALE], change[YAW, VEER] = turn, travel[0]
    before = heading(hypothesis)
    in_site = turned(travel, before + true_turn / 2)
    moved = scaled(in_site, 1 + mean[ODOMETRY_SCALE])
    set_block(hypothesis, POSITION, plus(block(hypothesis, POSITION), moved, 1.0))
    set_block(hypothesis, VELOCITY, scaled(moved, 1 / step))
    mean[YAW_RATE] = true_turn / step
    store(hypothesis.attitude, with_yaw(quaternion(sensors.odometry.orientation), before + true_turn))

    swing = (-moved[1], moved[0], 0.0)
    ekf.set_column(hypothesis, POSITION, YAW, swing, 1.0)
    ekf.set_column(hypothesis, POSITION, ODOMETRY_SCALE, in_site, 1.0)
    for state in range(TURN_SCALE, VEER + 1):
        ekf.set_column(hypothesis, POSITION, state, swing, change[YAW, state] / 2)
    for axis in range(3):  # the velocity is that step over its time, whatever it was before
        for state in range(YAW, VEER + 1):
            change[VELOCITY + axis, state] = change[POSITION + axis, state] / step
        change[VELOCITY + axis, VELOCITY + axis] = -1.0
    store(hypothesis.acceleration, scaled(swing, true_turn / step**2))
    distance, scale = unit(travel)[1], math.exp(hypothesis.log_noise_scale[HORIZONTAL])
    noise[0, 0] = noise[1, 1] = scale * config.odometry_noise**2 * distance
    noise[HEIGHT, HEIGHT] = noise[0, 0] if height_is_free(body) else 0.0  # on ramps that it does not see
    noise[YAW, YAW] = scale * (config.odometry_turn_noise**2 * abs(turn) + config.veer_noise**2 * distance)
