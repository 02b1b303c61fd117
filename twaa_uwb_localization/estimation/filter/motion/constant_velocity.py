"""Motion with no sensor: velocity and rate of turn last for a while, under white acceleration."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import ekf
from twaa_uwb_localization.estimation.filter.state import (
    HEIGHT,
    HORIZONTAL,
    POSITION,
    TURNING,
    VELOCITY,
    VERTICAL,
    YAW,
    YAW_RATE,
    Hypothesis,
    Rig,
    height_is_free,
)


@inner
def move(hypothesis: Hypothesis, step: float, turns: bool, lasts: float, body: Rig, config: Config) -> None:
    """`turns` says whether the yaw moves by its rate, as it does where nothing measures the turns."""
    scales = hypothesis.log_noise_scale
    # A coarse radio cannot show brief accelerations, and its lasting errors would pass for them.
    density = (config.acceleration_noise / body.coarseness) ** 2 * math.exp(scales[HORIZONTAL])
    for axis in range(2):
        _integrate(hypothesis, POSITION + axis, VELOCITY + axis, step, lasts, density)
    if height_is_free(body):
        density = config.climb_noise**2 * math.exp(scales[VERTICAL])
        _integrate(hypothesis, HEIGHT, VELOCITY + 2, step, config.climb_time, density)
    if turns:
        density = config.turn_noise**2 * math.exp(scales[TURNING])
        _integrate(hypothesis, YAW, YAW_RATE, step, config.turn_time, density)
        ekf.inject(hypothesis)


@inner
def _integrate(
    hypothesis: Hypothesis, state: int, rate: int, step: float, lasts: float, density: float
) -> None:
    lost = -math.expm1(-step / lasts)
    hypothesis.state[state] += lasts * lost * hypothesis.state[rate]
    hypothesis.state[rate] *= 1 - lost
    hypothesis.transition[state, rate], hypothesis.transition[rate, rate] = lasts * lost, -lost
    noise, span = hypothesis.process_noise, lasts * lost  # the span is the step, while that is short
    noise[state, state], noise[rate, state] = density * step * span**2 / 3, density * span**2 / 2
    noise[rate, rate] = density * span
