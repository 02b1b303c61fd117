"""One simulated body: its path, and what its tags, array, IMU and wheels make of it."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from scipy.spatial.transform import Rotation

from twaa_uwb_localization.records import Floats, Frames, RangeLog, TdoaLog, Trajectory
from twaa_uwb_localization.sim.array import ArrayModel
from twaa_uwb_localization.sim.building import Building
from twaa_uwb_localization.sim.channel import Channel, Exchanges
from twaa_uwb_localization.sim.imu import ImuModel
from twaa_uwb_localization.sim.indoors import Indoors
from twaa_uwb_localization.sim.odometry import OdometryModel
from twaa_uwb_localization.sim.robot import Robot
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


class SimulatedBody:
    """Each sensor has its own random stream, so that switching one off changes no other."""

    def __init__(
        self, site: Site, name: str, settings: SimulationSettings, building: Building | None
    ) -> None:
        self._site, self._name, self._settings, self._building = site, name, settings, building
        self._body = body = site.bodies[name]
        wheeled = name in settings.wheeled_bodies
        path = self._path(wheeled)
        self._poses = path.poses
        self.imu: ImuModel | None = None
        self.odometry: OdometryModel | None = None
        if body.imu_topic and settings.imu_rate:
            self.imu = ImuModel(path.poses, settings, stream(settings.seed, "raw imu", name))
        if wheeled and settings.odometry_rate:
            self.odometry = OdometryModel(path.poses, settings, stream(settings.seed, "wheels", name))
        self._anchors = np.array([anchor.position for anchor in site.anchors.values()])
        self._gateways = np.array([gateway.position for gateway in site.gateways.values()]).reshape(-1, 3)
        self._all_tags = tuple(site.body_of_tag())
        radios = replace(settings, body_blocking=False) if wheeled else settings  # a robot has no torso
        self._channels = {tag: Channel(tag, list(site.anchors), radios) for tag in body.tags}
        self._range_noise = stream(settings.seed, "ranges", name)
        self._sync_noise = stream(settings.seed, "anchor clocks", name)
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
        return self._poses(span.stamps(self._settings.pose_rate))

    def orientation(self, truth: Trajectory) -> Trajectory:
        """What an IMU's own filter would report at the truth's stamps."""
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
        time, measured = self._rounds(tag, span, 0.0 if self._settings.tdoa else self._settings.range_rate)
        heard = measured.received
        rounds, anchors = np.nonzero(heard)
        so_far = heard.cumsum(axis=1)
        return RangeLog(
            time[rounds],
            np.full(len(rounds), self._all_tags.index(tag)),
            anchors,
            measured.range[heard],
            self._all_tags,
            tuple(self._site.anchors),
            measured.rx_power[heard],
            measured.first_path_power[heard],
            ends_round=((so_far == so_far[:, -1:]) & (so_far > 1))[heard],
        )

    def tdoa(self, tag: str, span: Span) -> TdoaLog:
        """Each anchor against the round's first arrival. Of all errors, only the tag's offset cancels."""
        time, measured = self._rounds(tag, span, self._settings.range_rate)
        arrival = measured.range + self._sync_noise.normal(0, self._settings.sync_noise, measured.range.shape)
        first = np.where(measured.received, measured.range, np.inf).argmin(axis=1)
        rounds, anchors = np.nonzero(measured.received & (np.arange(len(self._anchors)) != first[:, None]))
        return TdoaLog(
            time[rounds],
            np.full(len(rounds), self._all_tags.index(tag)),
            anchors,
            first[rounds],
            arrival[rounds, anchors] - arrival[rounds, first[rounds]],
            self._all_tags,
            tuple(self._site.anchors),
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

    def _path(self, wheeled: bool) -> Indoors | Robot | Walker:
        site, settings, rng = self._site, self._settings, stream(self._settings.seed, "walk", self._name)
        if not self._building:
            return (Robot if wheeled else Walker)(site, self._body, settings.speed, rng)
        start = {name: place for place, name in enumerate(site.floors)}.get(settings.start_floor)
        return Indoors(
            self._building.routes.trips(rng, start, wheeled), self._body, settings.speed, wheeled, rng
        )

    def _rounds(self, tag: str, span: Span, rate: float) -> tuple[Floats, Exchanges]:
        """All exchanges are drawn and some then dropped, so that the rest stay as they were."""
        settings = self._settings
        time = span.stamps(rate, phase=self._all_tags.index(tag) / len(self._all_tags))  # tags take turns
        place, sight = self._sight(self._body.tags[tag], time, self._anchors)
        walls = self._building.obstruction(place) if self._building else None
        measured = self._channels[tag].measure(time, place, sight, self._range_noise, walls)
        on_air = time % settings.blackout_period < settings.blackout_period - settings.blackout
        received = measured.received & on_air[:, None]
        if settings.anchors_per_round:
            nearness = np.linalg.norm(sight, axis=-1).argsort(axis=1).argsort(axis=1)
            received &= nearness < settings.anchors_per_round
        if settings.strongest:
            weakness = np.where(received, -measured.rx_power, np.inf)
            received &= weakness.argsort(axis=1).argsort(axis=1) < settings.strongest
        return time, replace(measured, received=received)

    def _sight(self, mount: Mount, time: Floats, beacons: Floats) -> tuple[Floats, Floats]:
        """Where a mount is in the site, (n, 3), and where the beacons are in its frame, (n, beacons, 3)."""
        if not len(time):  # older SciPy has no empty rotations
            return np.empty((0, 3)), np.empty((0, len(beacons), 3))
        pose = self._poses(time)
        body_axes = Rotation.from_quat(pose.orientation).as_matrix()
        place = pose.position + body_axes @ mount.position
        axes = body_axes @ Rotation.from_quat(mount.orientation).as_matrix()
        return place, (beacons - place[:, None]) @ axes
