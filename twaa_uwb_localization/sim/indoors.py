"""A person or a robot that follows the routes of a building."""

from collections.abc import Iterator

import numpy as np
from scipy.interpolate import CubicSpline

from twaa_uwb_localization.geometry import wrapped
from twaa_uwb_localization.records import Floats, Trajectory
from twaa_uwb_localization.sim.robot import RAMP, TURN_RATE, ramped
from twaa_uwb_localization.sim.routes import Trip
from twaa_uwb_localization.sim.tour import ease
from twaa_uwb_localization.sim.walker import BOB, swaying
from twaa_uwb_localization.site import Body
from twaa_uwb_localization.transforms import level_orientations

HIPS = 1.0  # m above the floor, for a person with no stated height
LONGEST_STAY = 5.0  # s at the end of a trip
ON_STAIRS = 0.55  # of the pace on the level
LIFT_SPEED = 1.0  # m/s
LIFT_DOORS = 3.0  # s before a lift moves, and after


class Indoors:
    """The pose is a function of time alone. The trips are planned as that time comes."""

    def __init__(
        self, trips: Iterator[Trip], body: Body, speed: float, wheeled: bool, rng: np.random.Generator
    ) -> None:
        self._trips, self._speed, self._wheeled, self._rng = trips, speed, wheeled, rng
        lowest, highest = body.height or ((0.0, 0.0) if wheeled else (HIPS - BOB, HIPS + BOB))
        self._height, self._bob = (lowest + highest) / 2, min(BOB, (highest - lowest) / 2)
        self._stride_phase, self._yaw = rng.uniform(-np.pi, np.pi, 2)
        self._legs: list[_Leg] = []
        self._begins = [0.0]

    def poses(self, time: Floats) -> Trajectory:
        while self._begins[-1] <= time.max(initial=0.0):
            self._plan()
        legs = np.searchsorted(self._begins[1:], time, side="right")
        position, yaw, effort = np.empty((len(time), 3)), np.empty(len(time)), np.empty(len(time))
        for leg in np.unique(legs):
            on = legs == leg
            position[on], yaw[on], effort[on] = self._legs[leg].at(time[on] - self._begins[leg])
        position[:, 2] += self._height
        if self._wheeled:
            return Trajectory(time, position, level_orientations(yaw))
        return swaying(time, position, yaw, effort, self._stride_phase, self._bob)

    def _plan(self) -> None:
        trip = next(self._trips)
        leg = _Leg(trip, self._yaw, self._speed, self._wheeled)
        self._legs.append(leg)
        self._yaw = leg.at(np.array([leg.duration]))[1][0]
        self._begins.append(
            self._begins[-1] + leg.duration + trip.arrives * self._rng.uniform(0, LONGEST_STAY)
        )


class _Leg:
    """A turn on the spot, and then a smooth path from rest to rest."""

    def __init__(self, trip: Trip, yaw: float, speed: float, wheeled: bool) -> None:
        points, self._lift = trip.points, trip.lift
        along = np.append(0.0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
        self._path, self._length = CubicSpline(along, points), along[-1]
        climbs = abs(points[-1, 2] - points[0, 2]) > 1e-6
        self._yaw = yaw
        self._turn = float(wrapped(self._heading(np.zeros(1)) - yaw)[0])
        self._turn_time = 0.5 + abs(self._turn) / (TURN_RATE if wheeled else 4.0)
        self._wait = LIFT_DOORS if self._lift else self._turn_time
        pace = LIFT_SPEED if self._lift else speed * ON_STAIRS if climbs else speed
        self._cruise = max(self._length / pace, RAMP)
        self.duration = self._wait + self._cruise + RAMP + LIFT_DOORS * self._lift

    def at(self, elapsed: Floats) -> tuple[Floats, Floats, Floats]:
        """The place on the ground, the yaw, and the effort of walking from 0 to 1."""
        moving = np.clip(elapsed - self._wait, 0, self._cruise + RAMP)
        along = self._length * (ramped(moving) - ramped(moving - self._cruise)) / self._cruise
        yaw = self._heading(along) - self._turn * (1 - ease(elapsed / self._turn_time))
        effort = ease(moving / RAMP) - ease((moving - self._cruise) / RAMP)
        return self._path(along), yaw, effort * (not self._lift)

    def _heading(self, along: Floats) -> Floats:
        x, y, _ = self._path(along, 1).T
        return np.full(len(along), self._yaw) if self._lift else np.arctan2(y, x)
