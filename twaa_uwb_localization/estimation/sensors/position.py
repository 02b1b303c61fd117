"""A position of the body's origin from another system, one axis at a time."""

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import ekf
from twaa_uwb_localization.estimation.filter.state import DELAY, POSITION, VELOCITY, Hypothesis, Rig
from twaa_uwb_localization.estimation.rows import Sample

REMEMBERED = 10.0  # s over which the share of rejected positions is taken
AGREES = 3.6  # sigma: an estimate further from a position gets no support from it
ANY_HEIGHT = 3.0  # m: the sigma of a height that nothing has shown


@inner
def measure(
    hypothesis: Hypothesis, sample: Sample, axis: int, lag: float, body: Rig, config: Config
) -> tuple[float, float]:
    mean, jacobian, noise = hypothesis.state, hypothesis.jacobian, sigma(sample, config) ** 2
    lag += mean[DELAY]
    jacobian[POSITION + axis], jacobian[VELOCITY + axis], jacobian[DELAY] = 1.0, lag, mean[VELOCITY + axis]
    if axis < 2 and body.common_sigma and not hypothesis.heading_known:  # the ranges follow the tag
        noise += (body.mounts[0, 0] ** 2 + body.mounts[0, 1] ** 2) / 2
    return sample.position[axis] - mean[POSITION + axis] - lag * mean[VELOCITY + axis], noise


@inner
def compare(
    hypothesis: Hypothesis, sample: Sample, axes: int, lag: float, body: Rig, config: Config
) -> tuple[float, float]:
    """The largest residual in sigmas, and the log likelihood of them all."""
    worst = likelihood = 0.0
    for axis in range(axes):
        residual, noise = measure(hypothesis, sample, axis, lag, body, config)
        variance = ekf.predicted_variance(hypothesis) + noise
        ekf.clear(hypothesis)
        likelihood += ekf.log_likelihood(residual**2 / variance, variance, config)
        worst = max(worst, abs(residual) / variance**0.5)
    return worst, likelihood


@inner
def sigma(sample: Sample, config: Config) -> float:
    return min(max(sample.sigma, 0.001), 100.0) if sample.sigma > 0 else config.external_sigma
