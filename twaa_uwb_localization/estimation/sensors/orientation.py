"""An orientation in the site's frame, one axis of its difference from the attitude at a time."""

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import ATTITUDE, YAW_RATE, Hypothesis, attitude
from twaa_uwb_localization.estimation.rows import Range
from twaa_uwb_localization.geometry import inverse, log, multiply, quaternion


@inner
def measure(hypothesis: Hypothesis, row: Range, axis: int, lag: float, config: Config) -> tuple[float, float]:
    residual = log(multiply(quaternion(row.orientation), inverse(attitude(hypothesis))))[axis]
    hypothesis.jacobian[ATTITUDE + axis] = 1.0
    if axis == 2:
        residual -= lag * hypothesis.state[YAW_RATE]
        hypothesis.jacobian[YAW_RATE] = lag
    return residual, config.given_sigma**2
