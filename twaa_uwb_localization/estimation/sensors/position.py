"""A position of the body's origin from another system, one axis at a time."""

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.rows import Record
from twaa_uwb_localization.estimation.state import DELAY, POSITION, VELOCITY


@inner
def measure(
    hypothesis: Record, sample: Record, axis: int, lag: float, body: Record, config: Record
) -> tuple[float, float]:
    mean, jacobian, noise = hypothesis.state, hypothesis.jacobian, sigma(sample, config) ** 2
    lag += mean[DELAY]
    jacobian[POSITION + axis], jacobian[VELOCITY + axis], jacobian[DELAY] = 1.0, lag, mean[VELOCITY + axis]
    if axis < 2 and body.common_sigma and not hypothesis.heading_known:  # the ranges follow the tag
        noise += (body.mounts[0, 0] ** 2 + body.mounts[0, 1] ** 2) / 2
    return sample.position[axis] - mean[POSITION + axis] - lag * mean[VELOCITY + axis], noise


@inner
def sigma(sample: Record, config: Record) -> float:
    return min(max(sample.sigma, 0.001), 100.0) if sample.sigma > 0 else config.external_sigma
