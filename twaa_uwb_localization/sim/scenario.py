"""A site full of walking and driving bodies, stepped live or run whole."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from twaa_uwb_localization.errors import InputError, listed
from twaa_uwb_localization.records import (
    Bearings,
    BearingStatus,
    Frames,
    ImuLog,
    RangeLog,
    TdoaLog,
    Trajectory,
)
from twaa_uwb_localization.sim.body import SimulatedBody, Span
from twaa_uwb_localization.sim.building import Building
from twaa_uwb_localization.sim.columns import between, merged
from twaa_uwb_localization.sim.settings import ImuSettings, SimulationSettings, WheelSettings
from twaa_uwb_localization.site import Site

BLOCK = 1.0  # s. Data is always drawn in the same blocks, so it cannot depend on the caller's steps.


@dataclass(frozen=True)
class Stretch:
    """All that happened in a stretch of time."""

    ranges: RangeLog  # the ranges of a tag's round share one stamp; empty with TDoA
    frames: Frames  # `angle` is the truth, and NaN while the gateway is behind the wearer
    truth: dict[str, Trajectory]  # by body
    orientation: dict[str, Trajectory]  # of the bodies with no odometry, if the settings ask for it
    imu: dict[str, ImuLog]  # of the bodies with an imu_topic
    odometry: dict[str, Trajectory]  # of the wheeled bodies, each in a frame of its own
    tdoa: TdoaLog | None

    @property
    def true_bearings(self) -> Bearings:
        frames = self.frames
        assert frames.angle is not None
        silent = np.isnan(frames.angle)
        status = np.where(silent, BearingStatus.NO_SIGNAL, BearingStatus.TRACKING)
        sigma = np.where(silent, np.nan, 0.0)
        return Bearings(frames.time, frames.body, frames.gateway, frames.angle, sigma, status)

    def between(self, start: float, end: float) -> "Stretch":
        return _combined([self], lambda records: between(records[0], start, end))


class Simulation:
    """Time starts at 0. `advance(60)` gives the same data as sixty thousand steps of a millisecond."""

    def __init__(self, site: Site, settings: SimulationSettings | None = None) -> None:
        if not site.anchors or not site.body_of_tag():
            raise InputError("the simulator needs a site with anchors and a body with a tag")
        self.site, self.settings = site, settings or SimulationSettings()
        self.time = 0.0
        if (start := self.settings.start_floor) and site.floors and start not in site.floors:
            raise InputError(
                f"start_floor: the site has no floor {start!r}, only {listed(list(site.floors))}"
            )
        self.building = Building(site, self.settings) if site.map or site.floors else None
        self._bodies = {name: SimulatedBody(site, name, self.settings, self.building) for name in site.bodies}
        self._check_settings()
        self._drawn_until = 0.0
        self._block = self._draw_block()

    def advance(self, until: float) -> Stretch:
        """Everything stamped from the previous call's `until` up to, but not at, this one's."""
        start, self.time = self.time, max(until, self.time)
        parts = [self._block.between(start, self.time)]
        while self._drawn_until < until:
            self._block = self._draw_block()
            parts.append(self._block.between(start, until))
        return parts[0] if len(parts) == 1 else _combined(parts, merged)

    def _draw_block(self) -> Stretch:
        span = Span(self._drawn_until, self._drawn_until + BLOCK)
        self._drawn_until = span.end
        bodies, settings = self._bodies, self.settings
        tags = [(tag, bodies[name]) for tag, name in self.site.body_of_tag().items()]
        truth = {name: body.truth(span) for name, body in bodies.items()}
        oriented = [
            name for name, body in bodies.items() if settings.orientation != "none" and not body.odometry
        ]
        imu_time, wheel_time = span.stamps(settings.imu_rate), span.stamps(settings.odometry_rate)
        return Stretch(
            merged([body.ranges(tag, span) for tag, body in tags]),
            merged([body.frames(span) for body in bodies.values()]),
            truth,
            {name: bodies[name].orientation(truth[name]) for name in oriented},
            {name: body.imu.measure(imu_time) for name, body in bodies.items() if body.imu},
            {name: body.odometry.measure(wheel_time) for name, body in bodies.items() if body.odometry},
            merged([body.tdoa(tag, span) for tag, body in tags]) if settings.tdoa else None,
        )

    def _check_settings(self) -> None:
        settings, site = self.settings, self.site
        for name in settings.wheeled_bodies:
            if name not in site.bodies:
                raise InputError(f"wheeled: the site has no body {name!r}")
            if self._bodies[name].odometry and site.bodies[name].tf_reference == site.frame:
                raise InputError(f"the reference of {name} must not be {site.frame}, since odometry drifts")
        if not any(body.imu_topic for body in site.bodies.values()):
            self._refuse(ImuSettings.specs(), "no body in the site file has an imu_topic")
        if not settings.wheeled_bodies:
            self._refuse(WheelSettings.specs(), "no body is named in wheeled")
        if all(body.odometry for body in self._bodies.values()):
            self._refuse(["orientation"], "odometry gives a wheeled body's orientation")
        if not any(floor.map for floor in site.storeys):
            self._refuse(["furniture"], "the site has no map")
        if len(site.floors) < 2:
            self._refuse(["slab_loss"], "the site has one floor")
        if not site.floors:
            self._refuse(["start_floor"], "the site lists no floors")
        if not settings.tdoa:
            self._refuse(["sync_noise"], "tdoa is off")
        if not settings.blackout:
            self._refuse(["blackout_period"], "blackout is 0")

    def _refuse(self, names: Iterable[str], reason: str) -> None:
        """Settings of a part that is absent may only be left alone, or be 0."""
        for name in names:
            if getattr(self.settings, name) not in (0, self.settings.specs()[name].default):
                raise InputError(f"{name} would have no effect: {reason}")


def _combined(parts: Sequence[Stretch], combine: Callable[[list[Any]], Any]) -> Stretch:
    """A stretch in which each record is made from that record of all the parts."""

    def of(records: list[Any]) -> Any:
        if isinstance(records[0], dict):
            return {body: combine([each[body] for each in records]) for body in records[0]}
        return records[0] and combine(records)

    return Stretch(**{name: of([getattr(part, name) for part in parts]) for name in vars(parts[0])})
