"""Steering a linear array. Element m sees exp(+j 2 pi spacing m sin(angle))."""

import numpy as np
from numpy.typing import ArrayLike

from twaa_uwb_localization.records import Complexes, Floats


def steering_vector(angle: ArrayLike, elements: int, spacing: float) -> Complexes:
    """The response to a plane wave, with the elements along a new last axis."""
    return np.exp(np.multiply.outer(np.sin(angle), 2j * np.pi * spacing * np.arange(elements)))


def beam_weights(angle: ArrayLike, elements: int, spacing: float) -> Complexes:
    """Weights w for which y = w^H u passes a wave from `angle` with a gain of one."""
    return steering_vector(angle, elements, spacing) / elements


def beam_pattern(weights: ArrayLike, spacing: float, angles: ArrayLike) -> Floats:
    """The power gain |w^H a|^2 towards each angle: 1 at the peak of `beam_weights`."""
    weights = np.asarray(weights)
    return np.abs(steering_vector(angles, len(weights), spacing) @ weights.conj()) ** 2
