"""An IMU cannot know that bodies seldom keep climbing, so the constant-velocity model's prior is added."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import VELOCITY, Hypothesis


@inner
def measure(
    hypothesis: Hypothesis, log_noise_scale: float, step: float, config: Config
) -> tuple[float, float]:
    """The scale is the vertical one that the radio-only bank has learned."""
    hypothesis.jacobian[VELOCITY + 2] = 1.0
    density = (config.climb_time * config.climb_noise) ** 2 * math.exp(log_noise_scale)
    return -hypothesis.state[VELOCITY + 2], density / step
