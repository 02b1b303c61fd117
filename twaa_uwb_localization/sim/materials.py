"""What a wall does to a UWB pulse that passes through it."""

from typing import NamedTuple

import numpy as np

from twaa_uwb_localization.records import Floats

FREQUENCY = 6.5  # GHz: channel 5


class Material(NamedTuple):
    permittivity: float
    conductivity: float  # S/m
    filled: float = 1.0  # the share of its thickness that is not air


# Table 3 of Recommendation ITU-R P.2040
CONCRETE = Material(5.24, 0.0462 * FREQUENCY**0.7822)
BRICK = Material(3.91, 0.0238 * FREQUENCY**0.16)
PLASTERBOARD = Material(2.73, 0.0085 * FREQUENCY**0.9395, filled=0.35)  # boards on studs
WOOD = Material(1.99, 0.0047 * FREQUENCY**1.0718, filled=0.6)  # a full cupboard
METAL = Material(1.0, 1e7)


def transmission(materials: Floats, thickness: Floats, cosine: Floats) -> tuple[Floats, Floats]:
    """The delay in metres and the loss in dB, for rows of `Material` met at this cosine from their normal.

    The ray bends by Snell's law, and loses what the two faces reflect and the inside absorbs.
    """
    permittivity, conductivity, filled = materials.T
    inside = np.sqrt(permittivity - 1 + cosine**2)  # the refractive index times the bent ray's cosine
    reflected = ((inside - cosine) / (inside + cosine)) ** 2
    absorbed = 1636 * conductivity * filled * thickness / inside
    return filled * thickness * (inside - cosine), absorbed - 20 * np.log10(1 - reflected)
