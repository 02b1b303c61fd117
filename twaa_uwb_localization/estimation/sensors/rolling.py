"""The non-holonomic constraint: a body that moves along its own axis has no sideways velocity."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import VELOCITY, YAW, Hypothesis, block, heading
from twaa_uwb_localization.geometry import turned

SIDESLIP_MEMORY = 0.02  # s: how long a sideslip lasts


@inner
def measure(hypothesis: Hypothesis, sideslip: float, step: float, config: Config) -> tuple[float, float]:
    """`sideslip` is the mean square of the angle between the axis and the travel."""
    yaw, jacobian = heading(hypothesis), hypothesis.jacobian
    forward, sideways, _ = turned(block(hypothesis, VELOCITY), -yaw)
    jacobian[VELOCITY], jacobian[VELOCITY + 1], jacobian[YAW] = -math.sin(yaw), math.cos(yaw), -forward
    speed = max(math.hypot(forward, sideways), config.start_speed)
    return -sideways, max(sideslip, 0.01) * speed**2 * SIDESLIP_MEMORY / step
