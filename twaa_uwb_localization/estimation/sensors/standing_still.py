"""A zero angular rate update (ZARU): at rest, whatever turning a gyro reports is its own bias."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.motion.imu import STILL_RATE, SWAY_TIME
from twaa_uwb_localization.estimation.filter.state import GYRO_BIAS, Hypothesis, Sensors, block
from twaa_uwb_localization.geometry import minus, unit, vector


@inner
def may_rest(hypothesis: Hypothesis, sensors: Sensors) -> bool:
    """A steady turn is as quiet as rest, but reads more than the bias."""
    doubt = math.sqrt(hypothesis.covariance[GYRO_BIAS + 2, GYRO_BIAS + 2])
    return unit(minus(vector(sensors.mean_rate), block(hypothesis, GYRO_BIAS)))[1] < STILL_RATE + 3 * doubt


@inner
def gyro(
    hypothesis: Hypothesis, axis: int, step: float, sensors: Sensors, config: Config
) -> tuple[float, float]:
    """The slow turns of a person who sits pass for rest, so they count as noise."""
    hypothesis.jacobian[GYRO_BIAS + axis] = 1.0
    density = config.gyro_noise**2 + SWAY_TIME * sensors.sway
    return sensors.mean_rate[axis] - hypothesis.state[GYRO_BIAS + axis], density / step
