"""At rest there is no velocity, and whatever turning a sensor reports is its own error."""

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import GYRO_BIAS, TURN_DRIFT, VELOCITY, Hypothesis

STILL_SPEED = 0.02  # m/s: sigma of the velocity at rest


@inner
def velocity(hypothesis: Hypothesis, axis: int) -> tuple[float, float]:
    hypothesis.jacobian[VELOCITY + axis] = 1.0
    return -hypothesis.state[VELOCITY + axis], STILL_SPEED**2


@inner
def gyro(hypothesis: Hypothesis, axis: int, rate: float, step: float, config: Config) -> tuple[float, float]:
    hypothesis.jacobian[GYRO_BIAS + axis] = 1.0
    return rate - hypothesis.state[GYRO_BIAS + axis], config.gyro_noise**2 / step


@inner
def odometry(hypothesis: Hypothesis, rate: float, step: float, config: Config) -> tuple[float, float]:
    hypothesis.jacobian[TURN_DRIFT] = -1.0
    return rate + hypothesis.state[TURN_DRIFT], config.gyro_noise**2 / step
