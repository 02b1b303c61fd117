"""The range paper's training campaign: a tag on a gimbal, facing one anchor."""

from dataclasses import dataclass

import numpy as np

from twaa_uwb_localization.records import Floats
from twaa_uwb_localization.sim.channel import Channel
from twaa_uwb_localization.sim.seeds import stream
from twaa_uwb_localization.sim.settings import RadioSettings

DISTANCES = np.linspace(1, 8, 15)
AZIMUTHS = np.radians(np.arange(-80, 81, 5))
ELEVATIONS = np.radians(np.arange(-70, 71, 5))


@dataclass(frozen=True)
class GimbalGrid:
    """One row per point of the grid. The angles are the anchor's, in the tag's frame."""

    distance: Floats
    azimuth: Floats
    elevation: Floats
    ranges: Floats  # (points, samples)


def gimbal_grid(
    radios: RadioSettings, seed: int, samples: int = 250, azimuths: Floats = AZIMUTHS
) -> GimbalGrid:
    """Measure every point of the grid, with two radios that no site uses."""
    distance, elevation, azimuth = (
        axis.ravel() for axis in np.meshgrid(DISTANCES, ELEVATIONS, azimuths, indexing="ij")
    )
    level = np.cos(elevation)
    direction = np.column_stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    sight = (distance[:, None] * direction)[:, None]
    place = distance[:, None] * [1.0, 0.0, 0.0]  # the gimbal turns about the antenna's centre
    channel = Channel("gimbal tag", ["gimbal anchor"], radios)
    rng = stream(seed, "gimbal")
    time = np.arange(len(distance), dtype=np.float64)
    ranges = [channel.measure(time + k / samples, place, sight, rng).range for k in range(samples)]
    return GimbalGrid(distance, azimuth, elevation, np.hstack(ranges))
