"""A differential-drive robot that turns on the spot, drives an arc to a random point, and parks at times."""

import numpy as np

from twaa_uwb_localization.geometry import wrapped
from twaa_uwb_localization.records import Floats, Trajectory
from twaa_uwb_localization.sim.tour import LEGS, ease, leg_at, waypoints
from twaa_uwb_localization.site import Body, Site
from twaa_uwb_localization.transforms import level_orientations

RAMP = 1.5  # s from rest to full speed
TURN_RATE = 1.0  # rad/s, the mean of a long turn on the spot
PARKING_TIME = 5.0  # s
LEGS_PER_PARKING = 3
MOST_BEND = 0.5  # rad between an arc's chord and its ends


class Robot:
    """It stays level, and moves only along its own x axis. The pose is a function of time alone."""

    def __init__(self, site: Site, body: Body, speed: float, rng: np.random.Generator) -> None:
        self._height = sum(body.height) / 2 if body.height else 0.0
        self._starts = points = waypoints(site, rng)
        legs = np.roll(points, -1, axis=0) - points
        chords = np.linalg.norm(legs, axis=1)
        clearance = 0.1 * np.ptp(points, axis=0).min()  # an arc bulges by chord * bend / 4
        self._bends = rng.uniform(-1, 1, LEGS) * np.minimum(MOST_BEND, 4 * clearance / chords)
        self._lengths = chords / np.sinc(self._bends / np.pi)
        self._headings = np.arctan2(legs[:, 1], legs[:, 0]) - self._bends  # at each arc's start
        self._turns = wrapped(self._headings - np.roll(self._headings + 2 * self._bends, 1))
        self._turn_times = 0.5 + np.abs(self._turns) / TURN_RATE
        self._cruise_times = np.maximum(self._lengths / speed, RAMP)  # a short leg is driven slowly
        parked = PARKING_TIME * (np.arange(LEGS) % LEGS_PER_PARKING == 1)
        self._begins = np.append(0.0, np.cumsum(self._turn_times + self._cruise_times + RAMP + parked))

    def poses(self, time: Floats) -> Trajectory:
        leg, elapsed = leg_at(time, self._begins)
        cruise = self._cruise_times[leg]
        driving = np.clip(elapsed - self._turn_times[leg], 0, cruise + RAMP)
        driven = (ramped(driving) - ramped(driving - cruise)) / cruise  # share of the arc
        bend = self._bends[leg] * driven
        chord, towards = self._lengths[leg] * driven * np.sinc(bend / np.pi), self._headings[leg] + bend
        ground = self._starts[leg] + chord[:, None] * np.column_stack([np.cos(towards), np.sin(towards)])
        yaw = towards + bend - self._turns[leg] * (1 - ease(elapsed / self._turn_times[leg]))
        position = np.column_stack([ground, np.full(len(time), self._height)])
        return Trajectory(time, position, level_orientations(yaw))


def ramped(time: Floats) -> Floats:
    """The distance covered at a speed that eases from 0 to 1 over the ramp, and then stays there."""
    rising = np.clip(time, 0, RAMP)
    return (rising - RAMP / np.pi * np.sin(np.pi * rising / RAMP)) / 2 + np.maximum(time - RAMP, 0)
