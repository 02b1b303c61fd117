"""One simulated body: its walk, and what its tags, array and IMU make of it."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.spatial.transform import Rotation

from twaa_uwb_localization.records import Floats, Frames, RangeLog, Trajectory
from twaa_uwb_localization.sim.array import ArrayModel
from twaa_uwb_localization.sim.channel import Channel
from twaa_uwb_localization.sim.seeds import stream
from twaa_uwb_localization.sim.settings import SimulationSettings
from twaa_uwb_localization.sim.walker import Walker
from twaa_uwb_localization.site import Mount, Site


@dataclass(frozen=True)
class Span:
    """The times in [start, end)."""

    start: float
    end: float

    def ticks(self, rate: float, phase: float = 0.0) -> Floats:
        """Which ticks of a clock fall in the span; tick k comes at (k + phase) / rate."""
        if rate == 0:
            return np.empty(0)
        ticks = np.arange(ceil(self.start * rate) - 2, ceil(self.end * rate) + 1, dtype=np.float64)
        time = (ticks + phase) / rate
        return ticks[(time >= self.start) & (time < self.end)]

    def stamps(self, rate: float, phase: float = 0.0) -> Floats:
        return (self.ticks(rate, phase) + phase) / (rate or 1)


class Wearer:
    """Each sensor has its own random stream, so that switching one off changes no other."""

    def __init__(self, site: Site, name: str, settings: SimulationSettings) -> None:
        self._site, self._name, self._settings = site, name, settings
        self._body = body = site.bodies[name]
        self._walker = Walker(site, body, settings.speed, stream(settings.seed, "walk", name))
        self._anchors = np.array([anchor.position for anchor in site.anchors.values()])
        self._gateways = np.array([gateway.position for gateway in site.gateways.values()]).reshape(-1, 3)
        self._all_tags = tuple(site.body_of_tag())
        self._channels = {tag: Channel(tag, list(site.anchors), settings) for tag in body.tags}
        self._range_noise = stream(settings.seed, "ranges", name)
        self._imu_noise = stream(settings.seed, "imu", name)
        self._yaw_offset = self._imu_noise.uniform(-np.pi, np.pi)
        self._frame_rate = settings.frame_rate * len(site.gateways)  # the gateways take turns
        self._array = ArrayModel(
            settings.elements,
            (settings.spacing_min, settings.spacing_max),
            settings.snapshots,
            snr_db=settings.snr,
            gain_db=settings.gain_error,
            memory=settings.cloth_memory * self._frame_rate,
            seed=stream(settings.seed, "array", name),
        )

    def truth(self, span: Span) -> Trajectory:
        return self._walker.poses(span.stamps(self._settings.pose_rate))

    def orientation(self, truth: Trajectory) -> Trajectory:
        """What an IMU would report at the truth's stamps."""
        settings = self._settings
        error = Rotation.from_rotvec(
            self._imu_noise.normal(0, settings.orientation_noise, truth.position.shape)
        )
        sensed = Rotation.from_quat(truth.orientation) * error
        if settings.orientation == "relative":
            offset = self._yaw_offset + settings.yaw_drift * truth.time
            sensed = Rotation.from_rotvec(offset[:, None] * [0, 0, 1]) * sensed
        return Trajectory(truth.time, np.zeros_like(truth.position), sensed.as_quat())

    def ranges(self, tag: str, span: Span) -> RangeLog:
        index = self._all_tags.index(tag)
        time = span.stamps(self._settings.range_rate, phase=index / len(self._all_tags))  # tags take turns
        place, sight = self._sight(self._body.tags[tag], time, self._anchors)
        measured = self._channels[tag].measure(time, place, sight, self._range_noise)
        heard = measured.received
        rounds, anchors = np.nonzero(heard)
        so_far = heard.cumsum(axis=1)
        return RangeLog(
            time[rounds],
            np.full(len(rounds), index),
            anchors,
            measured.range[heard],
            self._all_tags,
            tuple(self._site.anchors),
            measured.rx_power[heard],
            measured.first_path_power[heard],
            ends_round=((so_far == so_far[:, -1:]) & (so_far > 1))[heard],
        )

    def frames(self, span: Span) -> Frames:
        time = span.stamps(self._frame_rate)
        speaker = span.ticks(self._frame_rate).astype(int) % max(len(self._gateways), 1)
        _, sight = self._sight(self._body.array, time, self._gateways)
        forward, along, up = sight[np.arange(len(time)), speaker].T
        # A linear array senses only the angle off its axis, so height pulls the bearing towards 0.
        angle = np.where(forward > 0, np.arctan2(along, np.hypot(forward, up)), np.nan)
        return Frames(
            time,
            self._array(angle),
            self._array.spacing,
            np.full(len(time), self._settings.snapshots),
            np.full(len(time), self._name),
            np.array(list(self._site.gateways), dtype=str)[speaker],
            angle,
        )

    def _sight(self, mount: Mount, time: Floats, beacons: Floats) -> tuple[Floats, Floats]:
        """Where a mount is in the site, (n, 3), and where the beacons are in its frame, (n, beacons, 3)."""
        if not len(time):  # older SciPy has no empty rotations
            return np.empty((0, 3)), np.empty((0, len(beacons), 3))
        pose = self._walker.poses(time)
        body_axes = Rotation.from_quat(pose.orientation).as_matrix()
        place = pose.position + body_axes @ mount.position
        axes = body_axes @ Rotation.from_quat(mount.orientation).as_matrix()
        return place, (beacons - place[:, None]) @ axes
