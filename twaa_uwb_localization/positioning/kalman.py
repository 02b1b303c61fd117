"""Kalman steps on one mean and covariance, in place. A measurement touches only a few states."""

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.records import Floats


@compiled
def reset(mean: Floats, covariance: Floats, state: int, value: float, variance: float) -> None:
    """Give a state a value that is independent of all others."""
    for i in range(len(mean)):
        covariance[i, state] = covariance[state, i] = 0.0
    mean[state], covariance[state, state] = value, variance


@compiled
def integrate(mean: Floats, covariance: Floats, state: int, rate: int, step: float) -> None:
    """state += step * rate"""
    mean[state] += step * mean[rate]
    for i in range(len(mean)):
        covariance[state, i] += step * covariance[rate, i]
    for i in range(len(mean)):
        covariance[i, state] += step * covariance[i, rate]


@compiled
def fade(mean: Floats, covariance: Floats, kept: Floats) -> None:
    """Scale each state by its share in `kept`."""
    for i in range(len(mean)):
        share = kept[i]
        mean[i] *= share
        for j in range(len(mean)):
            covariance[i, j] *= share * kept[j]


@compiled
def project(covariance: Floats, slope: Floats, gain: Floats) -> float:
    """Set gain = P h, and return h' P h."""
    gain.fill(0.0)
    for i in range(len(slope)):
        weight = slope[i]
        if weight != 0.0:
            for j in range(len(slope)):
                gain[j] += weight * covariance[i, j]
    return inner(slope, gain)


@compiled
def inner(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        if a[i] != 0.0:
            total += a[i] * b[i]
    return total


@compiled
def absorb(mean: Floats, covariance: Floats, gain: Floats, innovation: float, variance: float) -> None:
    """The update for a measurement whose `gain` came from `project`, with this innovation variance."""
    scale = variance**-0.5
    for i in range(len(mean)):
        gain[i] *= scale  # the same factor on both sides keeps the covariance exactly symmetric
    for i in range(len(mean)):
        weight = gain[i]
        mean[i] += weight * scale * innovation
        for j in range(len(mean)):
            covariance[i, j] -= weight * gain[j]


@compiled
def move(mean: Floats, covariance: Floats, state: int, change: float) -> None:
    """Shift a state, and the others as far as they are correlated with it."""
    step = change / covariance[state, state]
    for i in range(len(mean)):
        mean[i] += step * covariance[state, i]
