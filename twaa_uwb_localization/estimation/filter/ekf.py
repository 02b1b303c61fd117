"""The error-state Kalman filter's steps on one hypothesis, in place.

They skip the zeros of F and H, since a step or a measurement touches only a few states.
"""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import (
    ATTITUDE,
    DELAY,
    MOVING,
    Hypothesis,
    attitude,
    block,
    set_block,
    store,
)
from twaa_uwb_localization.geometry import Vector, exp, multiply

TAILS = 4.0  # degrees of freedom of the Student likelihood


@inner
def propagate(hypothesis: Hypothesis, width: int) -> None:
    """P = F P F' + Q, for an F that reads the first `width` states. Clears F - I and Q for the next step."""
    covariance, change, rows = hypothesis.covariance, hypothesis.transition, hypothesis.work
    noise, size = hypothesis.process_noise, hypothesis.dimension
    for i in range(MOVING):
        for j in range(size):
            rows[i, j] = covariance[i, j]
        for k in range(width):
            factor = change[i, k]
            if factor != 0.0:
                for j in range(size):
                    rows[i, j] += factor * covariance[k, j]
    for j in range(MOVING):
        for k in range(width):
            factor, change[j, k] = change[j, k], 0.0
            if factor != 0.0:
                for i in range(j, MOVING):
                    noise[i, j] += factor * rows[i, k]
    for i in range(MOVING):
        for j in range(size):
            covariance[i, j] = covariance[j, i] = rows[i, j]
        for j in range(i + 1):
            covariance[i, j] = covariance[j, i] = rows[i, j] + noise[i, j]
            noise[i, j] = 0.0


@inner
def decay(hypothesis: Hypothesis) -> None:
    """Gauss-Markov decay: scale each state by its share in the first row of `work`."""
    kept, covariance = hypothesis.work[0], hypothesis.covariance
    for i in range(hypothesis.dimension):
        share = kept[i]
        hypothesis.state[i] *= share
        for j in range(hypothesis.dimension):
            covariance[i, j] *= share * kept[j]


@inner
def predicted_variance(hypothesis: Hypothesis) -> float:
    """H P H'. Leaves P H' in the first row of `work`."""
    cross, covariance, total = hypothesis.work[0], hypothesis.covariance, 0.0
    for j in range(hypothesis.dimension):
        cross[j] = 0.0
    for i in range(hypothesis.dimension):
        factor = hypothesis.jacobian[i]
        if factor != 0.0:
            for j in range(hypothesis.dimension):
                cross[j] += factor * covariance[i, j]
    for i in range(hypothesis.dimension):
        total += hypothesis.jacobian[i] * cross[i]
    return total


@inner
def update(hypothesis: Hypothesis, measurement: tuple[float, float], limit: float, gate: float) -> float:
    """For a residual whose noise is Gaussian but for outliers. Returns the innovation's variance.

    Past `limit` sigmas a measurement loses weight, and past `gate` it has none.
    """
    residual, noise = measurement
    variance = predicted_variance(hypothesis) + noise
    chi_square = residual**2 / variance
    weight = 1 / (variance * max(1.0, chi_square / limit**2)) if chi_square < gate**2 else 0.0
    correct(hypothesis, weight * residual if weight else 0.0, weight)
    return variance


@inner
def correct(hypothesis: Hypothesis, score: float, information: float) -> None:
    """The one update, in Masreliez's form: x += P H' g and P -= P H' G H P. Clears H.

    It follows `predicted_variance`. For Gaussian noise, G is 1 / S and g is the residual over S.
    """
    cross, covariance, scale = hypothesis.work[0], hypothesis.covariance, math.sqrt(abs(information))
    clear(hypothesis)
    for i in range(MOVING):
        hypothesis.corrections[i] += cross[i] * score
        hypothesis.expected_corrections[i] += cross[i] ** 2 * max(information, 0.0)
    for i in range(DELAY):
        hypothesis.unsettled[i] += cross[i] * score
    for i in range(hypothesis.dimension):
        hypothesis.state[i] += cross[i] * score
        cross[i] *= scale  # the same factor on both sides keeps P exactly symmetric
    for i in range(hypothesis.dimension):
        factor = math.copysign(1.0, information) * cross[i]
        if factor != 0.0:
            for j in range(hypothesis.dimension):
                covariance[i, j] -= factor * cross[j]
    inject(hypothesis)


@inner
def inject(hypothesis: Hypothesis) -> None:
    """Fold the attitude's error into the attitude."""
    error = block(hypothesis, ATTITUDE)
    if error[0] != 0.0 or error[1] != 0.0 or error[2] != 0.0:
        store(hypothesis.attitude, multiply(exp(error), attitude(hypothesis)))
        set_block(hypothesis, ATTITUDE, (0.0, 0.0, 0.0))


@inner
def clear(hypothesis: Hypothesis) -> None:
    for i in range(hypothesis.dimension):
        hypothesis.jacobian[i] = 0.0


@inner
def add_jacobian(hypothesis: Hypothesis, first: int, gradient: Vector, scale: float) -> None:
    for axis in range(3):
        hypothesis.jacobian[first + axis] += scale * gradient[axis]


@inner
def set_column(hypothesis: Hypothesis, first: int, state: int, gradient: Vector, scale: float) -> None:
    """In F: how the three states from `first` follow `state`."""
    for axis in range(3):
        hypothesis.transition[first + axis, state] = scale * gradient[axis]


@inner
def reset(hypothesis: Hypothesis, state: int, value: float, variance: float) -> None:
    """Give a state a value that is independent of all others."""
    for i in range(hypothesis.dimension):
        hypothesis.covariance[i, state] = hypothesis.covariance[state, i] = 0.0
    hypothesis.state[state], hypothesis.covariance[state, state] = value, variance


@inner
def negate(hypothesis: Hypothesis, state: int) -> None:
    hypothesis.state[state] *= -1
    for i in range(hypothesis.dimension):
        hypothesis.covariance[i, state] *= -1
        hypothesis.covariance[state, i] *= -1


@inner
def log_likelihood(score: float, variance: float, config: Config) -> float:
    """Of an innovation with this chi-square, under Student's distribution up to the gate."""
    tails = TAILS
    return -0.5 * (math.log(variance) + (tails + 1) * math.log1p(min(score, config.gate**2) / tails))
