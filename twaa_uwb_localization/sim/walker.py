"""A person who walks between random points of a room, swaying, and turns quickly at each."""

import numpy as np
from scipy.spatial.transform import Rotation

from twaa_uwb_localization.records import Floats, Trajectory
from twaa_uwb_localization.site import Body, Site

LEGS = 256  # about a quarter of an hour, after which the tour repeats
STRIDE_RATE = 0.9  # Hz: one left and one right step
SWAY_ANGLES = np.radians([5.0, 1.5, 2.5])  # yaw, pitch, roll
SWAY_SIDEWAYS = 0.025  # m
BOB = 0.02  # m


class Walker:
    """The pose is a function of time alone, so any sensor can sample it at any rate."""

    def __init__(self, site: Site, body: Body, speed: float, rng: np.random.Generator) -> None:
        anchors = np.array([anchor.position for anchor in site.anchors.values()])
        low, high = anchors.min(axis=0), anchors.max(axis=0)
        hips = float(np.clip(1.0, low[2] - 1.5, max(high[2], low[2] + 1.0)))
        lowest, highest = body.height or (hips - BOB, hips + BOB)
        self._height = (lowest + highest) / 2
        self._bob = min(BOB, (highest - lowest) / 2)

        half_size = np.maximum(0.4 * (high - low)[:2], 1.0)  # clear of the walls
        points = (low + high)[:2] / 2 + half_size * rng.uniform(-1, 1, (LEGS, 2))
        self._starts = points
        self._legs = np.roll(points, -1, axis=0) - points
        self._headings = np.arctan2(self._legs[:, 1], self._legs[:, 0])
        self._turns = (self._headings - np.roll(self._headings, 1) + np.pi) % (2 * np.pi) - np.pi
        self._turn_times = 0.4 + np.abs(self._turns) / 4
        self._waits = self._turn_times / 2  # the first step comes halfway through the turn
        self._walk_times = 1.0 + np.linalg.norm(self._legs, axis=1) / speed
        self._begins = np.concatenate([[0.0], np.cumsum(self._waits + self._walk_times)])
        self._stride_phase = rng.uniform(0, 2 * np.pi)

    def poses(self, time: Floats) -> Trajectory:
        in_tour = time % self._begins[-1]
        leg = np.searchsorted(self._begins, in_tour, side="right") - 1
        elapsed = in_tour - self._begins[leg]
        walked = np.clip((elapsed - self._waits[leg]) / self._walk_times[leg], 0, 1)
        turned = np.clip(elapsed / self._turn_times[leg], 0, 1)
        yaw = self._headings[leg] - self._turns[leg] * (1 - _ease(turned))

        effort = np.sin(np.pi * walked)  # no sway while standing
        stride = 2 * np.pi * STRIDE_RATE * time + self._stride_phase
        sway, bob = effort * np.sin(stride), effort * np.sin(2 * stride)
        left = np.column_stack([-np.sin(yaw), np.cos(yaw)])
        ground = self._starts[leg] + self._legs[leg] * _ease(walked)[:, None]
        position = np.column_stack(
            [ground + SWAY_SIDEWAYS * sway[:, None] * left, self._height + self._bob * bob]
        )
        angles = SWAY_ANGLES * np.column_stack([sway, bob, sway])
        angles[:, 0] += yaw
        return Trajectory(time, position, Rotation.from_euler("ZYX", angles).as_quat())


def _ease(share: Floats) -> Floats:
    """From 0 to 1, starting and ending at rest."""
    return (1 - np.cos(np.pi * share)) / 2
