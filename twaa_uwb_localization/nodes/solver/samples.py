"""One body's IMU data, odometry, bearings, external positions and initial poses, as SAMPLE rows."""

import math
from dataclasses import dataclass

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from sensor_msgs.msg import Imu

from twaa_uwb_localization import geometry
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.rows import BEARING, EXTERNAL, IMU, INITIAL_POSE, ODOMETRY, SAMPLE
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.msg import Bearing, Ranges
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.nodes.settings import SolverNodeSettings
from twaa_uwb_localization.nodes.solver.map_to_odom import Wheels
from twaa_uwb_localization.odometry import Travel
from twaa_uwb_localization.records import PositionLog
from twaa_uwb_localization.site import IDENTITY, Quaternion, Vector
from twaa_uwb_localization.transforms import CLOCK_JUMP, MAX_GAP, TransformBuffer

ZERO = (0.0, 0.0, 0.0)
USUAL_HINT_SIGMA = 0.26  # rad, as RViz sends it
ANY_STREAM = -1
ROUNDING = 2e-6  # s: what a float loses of a stamp


class Pace:
    """How far a topic's stamps have come, so that a range can wait for what belongs before it.

    A topic may carry several streams, such as one for each gateway.
    """

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._last: dict[int, float] = {}
        self._due: dict[int, float] = {}
        self.newest = -math.inf

    def add(self, time: float, stream: int = 0) -> None:
        if time < self.newest - CLOCK_JUMP:
            self._last, self._due, self.newest = {}, {}, time
        self.newest = max(self.newest, time)
        self._due[stream] = 2 * time - self._last.get(stream, time)
        self._due.pop(ANY_STREAM, None)
        self._last[stream] = time

    def expect(self, time: float) -> None:
        """Ranges begin at `time`. This topic may be beginning too, with no rate yet to go by."""
        if not self._due:
            self._due[ANY_STREAM] = time

    def awaits(self, time: float, waited: float) -> bool:
        """Whether, at the rate so far, a message from up to `time` must still be on its way."""
        if self.newest > time + ROUNDING or waited >= self._patience:
            return False
        return any(time - self._patience < due <= time + ROUNDING for due in self._due.values())


@dataclass(frozen=True)
class InitialPose:
    position: Vector
    yaw: float
    sigma: float = USUAL_HINT_SIGMA  # of the yaw
    wheels: Wheels | None = None  # the odometry when it was given


class Samples:
    def __init__(self, frame: str, settings: SolverNodeSettings, is_localiser: bool) -> None:
        self._frame, self._travel = frame, Travel()
        self._travel.has_travelled = is_localiser  # which is told that tf holds odometry
        self.bearings = Pace(settings.bearing_wait)
        self.imu, self.odometry = Pace(settings.motion_wait), Pace(settings.motion_wait)
        self.positions = Pace(settings.motion_wait)
        self.wheels: Wheels | None = None
        self.mount_source = "no IMU data yet"
        self._rows: list[tuple] = []
        self._mount: tuple[Vector, Quaternion] | None = None
        self._first_wheels: Wheels | None = None
        self._hears_odometry = self._rolls = False

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def moved_at(self) -> float:
        """The newest stamp of the IMU or the odometry."""
        return max(self.imu.newest, self.odometry.newest)

    def is_moved_at(self, time: float) -> bool:
        """Whether IMU data or odometry has been arriving, on a topic of its own, up to about this stamp."""
        return time - (self.moved_at if self._rolls else self.imu.newest) < MAX_GAP

    def awaits(self, time: float, waited: float) -> bool:
        paces = self.bearings, self.imu, self.odometry, self.positions
        return any(pace.awaits(time, waited) for pace in paces)

    def take(self) -> Records:
        rows, self._rows = self._rows, []
        return np.array(sorted(rows), SAMPLE)

    def add_imu(self, time: float, message: Imu, buffer: TransformBuffer) -> None:
        force, rate = convert.xyz(message.linear_acceleration), convert.xyz(message.angular_velocity)
        if message.linear_acceleration_covariance[0] == -1 or message.angular_velocity_covariance[0] == -1:
            raise InputError("it marks its acceleration or its angular velocity as absent")
        if not math.isfinite(sum(force + rate)):
            raise InputError("it holds a NaN")
        place, turn = self._mount or self._find_mount(message.header.frame_id or self._frame, buffer)
        if turn != IDENTITY:
            force, rate = geometry.rotated(turn, force), geometry.rotated(turn, rate)
        self.imu.add(time)
        self._rows.append((time, IMU, 0, False, place, IDENTITY, force, rate, 0.0, 0.0))

    def _find_mount(self, frame: str, buffer: TransformBuffer) -> tuple[Vector, Quaternion]:
        if not (mount := buffer.fixed(self._frame, frame)):
            self.mount_source = f"no static tf from {self._frame} to {frame[:40]}, so the body's own axes"
            return ZERO, IDENTITY
        self.mount_source = f"static tf from {self._frame} to {frame[:40]}"
        place, turn = mount.position[0].tolist(), mount.orientation[0].tolist()
        self._mount = (geometry.vector(place), geometry.quaternion(turn))
        return self._mount

    def add_odometry(self, time: float, position: Vector, orientation: Quaternion) -> bool:
        """False for a pose that has only ever turned, which is an IMU's and says nothing of travel."""
        self._hears_odometry, self._rolls = True, self._add_wheels(time, position, orientation)
        return self._rolls

    def add_copied_odometry(self, time: float, message: Ranges) -> None:
        """Where no odometry comes here directly, the copy in the corrected ranges serves."""
        if message.orientation_status == Ranges.ORIENTATION_RELATIVE and not self._hears_odometry:
            self._add_wheels(time, convert.xyz(message.odometry), convert.xyzw(message.orientation))

    def _add_wheels(self, time: float, position: Vector, orientation: Quaternion) -> bool:
        is_first = self._first_wheels is None  # one pose cannot show which kind it is
        first = self._first_wheels = self._first_wheels or Wheels(time, position, orientation, True)
        if not self._travel.allows(position, orientation) or (is_first and not self._travel.has_travelled):
            return False
        if (step := time - self.odometry.newest) > 0:
            last = self.wheels or first
            turn = 2 * math.dist(orientation, last.orientation)  # rad, while it is small
            standing = max(math.dist(position, last.position), turn) < Config.creep * step
            self.wheels = Wheels(time, position, orientation, standing)
        self.odometry.add(time)
        self._rows.append((time, ODOMETRY, 0, False, position, orientation, ZERO, ZERO, 0.0, 0.0))
        return True

    def add_bearing(self, time: float, gateway: int, place: Vector, message: Bearing) -> None:
        self.bearings.add(time, gateway)  # with no signal it still shows how far the stream has come
        if message.status == Bearing.TRACKING and math.isfinite(message.angle):
            seen = (message.planar, place, IDENTITY, ZERO, ZERO, message.angle, message.sigma)
            self._rows.append((time, BEARING, gateway, *seen))

    def add_position(self, one: PositionLog) -> None:
        time, place, sigma = float(one.time[0]), geometry.vector(one.position[0]), np.nan_to_num(one.sigma[0])
        self.positions.add(time)
        self._rows.append((time, EXTERNAL, 0, False, place, IDENTITY, ZERO, ZERO, 0.0, sigma))

    def initial_pose(self, message: PoseWithCovarianceStamped) -> InitialPose:
        pose, variance = message.pose.pose, message.pose.covariance[-1]
        position, orientation = convert.xyz(pose.position), convert.xyzw(pose.orientation)
        if not (math.isfinite(sum(position) + variance) and abs(math.hypot(*orientation) - 1) < 0.1):
            raise InputError("it holds a NaN, or its orientation is not a unit quaternion")
        sigma = math.sqrt(variance) if variance > 0 else USUAL_HINT_SIGMA
        return InitialPose(position, geometry.yaw(orientation), sigma, self.wheels)

    def carried_along(self, pose: InitialPose) -> tuple[Vector, float]:
        """Its position and yaw after the odometry since it was given."""
        position, yaw = pose.position, pose.yaw
        if (then := pose.wheels or self._first_wheels) and (now := self.wheels):
            offset = yaw - geometry.yaw(then.orientation)
            travel = geometry.turned(geometry.minus(now.position, then.position), offset)
            position, yaw = geometry.plus(position, travel, 1.0), geometry.yaw(now.orientation) + offset
        return position, yaw

    def add_initial_pose(self, time: float, pose: InitialPose) -> None:
        position, yaw = self.carried_along(pose)
        self._rows.append((time, INITIAL_POSE, 0, False, position, IDENTITY, ZERO, ZERO, yaw, pose.sigma))
