"""A site full of walking bodies, stepped live or run whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.records import Bearings, BearingStatus, Frames, RangeLog, Trajectory
from twaa_uwb_localization.sim.columns import between, merged
from twaa_uwb_localization.sim.settings import SimulationSettings
from twaa_uwb_localization.sim.wearer import Span, Wearer
from twaa_uwb_localization.site import Site

BLOCK = 1.0  # s. Data is always drawn in the same blocks, so it cannot depend on the caller's steps.


@dataclass(frozen=True)
class Stretch:
    """All that happened in a stretch of time."""

    ranges: RangeLog  # the ranges of a tag's round share one stamp
    frames: Frames  # `angle` is the truth, and NaN while the gateway is behind the wearer
    truth: dict[str, Trajectory]  # by body
    orientation: dict[str, Trajectory]  # by body; empty when the settings ask for none

    @property
    def true_bearings(self) -> Bearings:
        frames = self.frames
        assert frames.angle is not None
        silent = np.isnan(frames.angle)
        status = np.where(silent, BearingStatus.NO_SIGNAL, BearingStatus.TRACKING)
        sigma = np.where(silent, np.nan, 0.0)
        return Bearings(frames.time, frames.body, frames.gateway, frames.angle, sigma, status)

    def between(self, start: float, end: float) -> "Stretch":
        return Stretch(
            between(self.ranges, start, end),
            between(self.frames, start, end),
            {body: between(poses, start, end) for body, poses in self.truth.items()},
            {body: between(poses, start, end) for body, poses in self.orientation.items()},
        )


class Simulation:
    """Time starts at 0. `advance(60)` gives the same data as sixty thousand steps of a millisecond."""

    def __init__(self, site: Site, settings: SimulationSettings | None = None) -> None:
        if not site.anchors or not site.body_of_tag():
            raise InputError("the simulator needs a site with anchors and a body with a tag")
        self.site, self.settings = site, settings or SimulationSettings()
        self.time = 0.0
        self._wearers = {name: Wearer(site, name, self.settings) for name in site.bodies}
        self._drawn_until = 0.0
        self._block = self._draw_block()

    def advance(self, until: float) -> Stretch:
        """Everything stamped from the previous call's `until` up to, but not at, this one's."""
        start, self.time = self.time, max(until, self.time)
        parts = [self._block.between(start, self.time)]
        while self._drawn_until < until:
            self._block = self._draw_block()
            parts.append(self._block.between(start, until))
        return _joined(parts)

    def _draw_block(self) -> Stretch:
        span = Span(self._drawn_until, self._drawn_until + BLOCK)
        self._drawn_until = span.end
        wearers = self._wearers
        truth = {name: wearer.truth(span) for name, wearer in wearers.items()}
        with_imu = wearers if self.settings.orientation != "none" else {}
        return Stretch(
            merged([wearers[name].ranges(tag, span) for tag, name in self.site.body_of_tag().items()]),
            merged([wearer.frames(span) for wearer in wearers.values()]),
            truth,
            {name: wearer.orientation(truth[name]) for name, wearer in with_imu.items()},
        )


def _joined(parts: Sequence[Stretch]) -> Stretch:
    if len(parts) == 1:
        return parts[0]
    return Stretch(
        merged([part.ranges for part in parts]),
        merged([part.frames for part in parts]),
        {body: merged([part.truth[body] for part in parts]) for body in parts[0].truth},
        {body: merged([part.orientation[body] for part in parts]) for body in parts[0].orientation},
    )
