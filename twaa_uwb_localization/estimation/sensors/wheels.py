"""Odometry beside an IMU: its step, against what the IMU has integrated over the same time."""

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import ekf
from twaa_uwb_localization.estimation.filter.motion.imu import AXES
from twaa_uwb_localization.estimation.filter.state import (
    GYRO_BIAS,
    ODOMETRY_SCALE,
    TURN_SCALE,
    VEER,
    VELOCITY,
    YAW,
    YAW_RATE,
    Hypothesis,
    Sensors,
    attitude,
    heading,
)
from twaa_uwb_localization.geometry import inverse, rotated, turned, unit, vector

STANDING_NOISE = 0.002  # m/s/√Hz: wheels that stand are a zero-velocity update (ZUPT)


@inner
def velocity(
    hypothesis: Hypothesis, axis: int, moved: float, step: float, sensors: Sensors, config: Config
) -> tuple[float, float]:
    """One axis of the velocity in the site's frame. `moved` is the mean's excess over the present one."""
    mean, jacobian = hypothesis.state, hypothesis.jacobian
    seen = turned(vector(sensors.odometry_velocity), heading(hypothesis) - mean[YAW_RATE] * step / 2)
    scale = 1 + mean[ODOMETRY_SCALE]
    jacobian[VELOCITY + axis], jacobian[ODOMETRY_SCALE] = 1.0, -seen[axis]
    jacobian[YAW] = scale * (seen[1], -seen[0], 0.0)[axis]
    rocking = STANDING_NOISE if sensors.wheels_stand else config.wheel_speed_noise
    density = rocking**2 + config.odometry_noise**2 * unit(seen)[1]
    return scale * seen[axis] - mean[VELOCITY + axis] - moved, density / step


@inner
def turn(
    hypothesis: Hypothesis, rate: float, step: float, sensors: Sensors, config: Config
) -> tuple[float, float]:
    """`rate` is the gyro's mean rate of turn, less its bias as now estimated."""
    mean, jacobian = hypothesis.state, hypothesis.jacobian
    seen, speed = sensors.odometry_rate * (not sensors.wheels_stand), sensors.odometry_velocity[0]
    ekf.add_jacobian(hypothesis, GYRO_BIAS, rotated(inverse(attitude(hypothesis)), AXES[2]), -1.0)
    jacobian[TURN_SCALE], jacobian[VEER] = -seen, -speed
    density = config.odometry_turn_noise**2 * abs(seen) + config.veer_noise**2 * abs(speed)
    expected = seen * (1 + mean[TURN_SCALE]) + mean[VEER] * speed
    return expected - rate, (density + config.gyro_noise**2) / step
