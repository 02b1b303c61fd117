"""A person who walks between random points of a room, swaying, and turns quickly at each."""

import numpy as np
from scipy.spatial.transform import Rotation

from twaa_uwb_localization.geometry import wrapped
from twaa_uwb_localization.records import Floats, Trajectory
from twaa_uwb_localization.sim.tour import ease, leg_at, waypoints
from twaa_uwb_localization.site import Body, Site

STRIDE_RATE = 0.9  # Hz: one left and one right step
SWAY_ANGLES = np.radians([5.0, 1.5, 2.5])  # yaw, pitch, roll
SWAY_SIDEWAYS = 0.025  # m
BOB = 0.02  # m
SWAY_ONSET = 0.2  # s over which the sway sets in and dies away, so that the velocity never jumps


class Walker:
    """The pose is a function of time alone, so any sensor can sample it at any rate."""

    def __init__(self, site: Site, body: Body, speed: float, rng: np.random.Generator) -> None:
        heights = [anchor.position[2] for anchor in site.anchors.values()]
        low, high = min(heights), max(heights)
        hips = float(np.clip(1.0, low - 1.5, max(high, low + 1.0)))
        lowest, highest = body.height or (hips - BOB, hips + BOB)
        self._height = (lowest + highest) / 2
        self._bob = min(BOB, (highest - lowest) / 2)

        self._starts = points = waypoints(site, rng)
        self._legs = np.roll(points, -1, axis=0) - points
        self._headings = np.arctan2(self._legs[:, 1], self._legs[:, 0])
        self._turns = wrapped(self._headings - np.roll(self._headings, 1))
        self._turn_times = 0.4 + np.abs(self._turns) / 4
        self._waits = self._turn_times / 2  # the first step comes halfway through the turn
        self._walk_times = 1.0 + np.linalg.norm(self._legs, axis=1) / speed
        self._begins = np.concatenate([[0.0], np.cumsum(self._waits + self._walk_times)])
        self._stride_phase = rng.uniform(0, 2 * np.pi)

    def poses(self, time: Floats) -> Trajectory:
        leg, elapsed = leg_at(time, self._begins)
        walked = np.clip((elapsed - self._waits[leg]) / self._walk_times[leg], 0, 1)
        yaw = self._headings[leg] - self._turns[leg] * (1 - ease(elapsed / self._turn_times[leg]))

        from_rest = np.minimum(walked, 1 - walked) * self._walk_times[leg]
        effort = np.sin(np.pi * walked) * ease(from_rest / SWAY_ONSET)  # no sway while standing
        ground = self._starts[leg] + self._legs[leg] * ease(walked)[:, None]
        place = np.insert(ground, 2, self._height, axis=1)
        return swaying(time, place, yaw, effort, self._stride_phase, self._bob)


def swaying(time: Floats, place: Floats, yaw: Floats, effort: Floats, phase: float, bob: float) -> Trajectory:
    """A smooth path with the motion of the strides added, in full where `effort` is 1."""
    stride = 2 * np.pi * STRIDE_RATE * time + phase
    sway, rise = effort * np.sin(stride), effort * np.sin(2 * stride)
    left = np.column_stack([-np.sin(yaw), np.cos(yaw)])
    position = place + np.column_stack([SWAY_SIDEWAYS * sway[:, None] * left, bob * rise])
    angles = SWAY_ANGLES * np.column_stack([sway, rise, sway])
    angles[:, 0] += yaw
    return Trajectory(time, position, Rotation.from_euler("ZYX", angles).as_quat())
