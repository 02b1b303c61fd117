"""Poses from a bag: tf, and Imu, Odometry and pose topics."""

import logging
from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np

from twaa_uwb_localization.files.bags.clocks import Clock
from twaa_uwb_localization.files.bags.collectors import Collector, collect
from twaa_uwb_localization.files.bags.reader import Bag
from twaa_uwb_localization.files.fields.messages import stamp_of
from twaa_uwb_localization.records import Trajectory
from twaa_uwb_localization.transforms import MAX_FRAMES, TransformBuffer, ordered_trajectory

POSE_TYPES = (
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/TransformStamped",
    "nav_msgs/msg/Odometry",
)
ORIENTATION_TYPES = ("sensor_msgs/msg/Imu", *POSE_TYPES)

_log = logging.getLogger(__name__)


def pose_of(message: Any) -> tuple[float, ...]:
    """x y z qx qy qz qw of any message in ORIENTATION_TYPES."""
    if hasattr(message, "orientation_covariance"):
        if message.orientation_covariance[0] == -1:
            raise ValueError("the IMU gives no orientation")
        turn = message.orientation
        return (0.0, 0.0, 0.0, turn.x, turn.y, turn.z, turn.w)
    if hasattr(message, "transform"):
        place, turn = message.transform.translation, message.transform.rotation
    else:
        pose = getattr(message.pose, "pose", message.pose)
        place, turn = pose.position, pose.orientation
    return (place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w)


def frames_of(message: Any) -> tuple[str, str]:
    """The parent and the child that a message names. An IMU names only itself."""
    frame = message.header.frame_id.lstrip("/")
    if hasattr(message, "orientation_covariance"):
        return "", frame
    return frame, getattr(message, "child_frame_id", "").lstrip("/")


class PoseCollector(Collector):
    TYPES = ORIENTATION_TYPES

    def __init__(self, bag: Bag, topic: str) -> None:
        super().__init__(bag, topic)
        self._poses = array("d")
        self.parent = self.child = ""  # the frames that the messages name, if any

    def add(self, message: Any) -> None:
        self._poses.extend(pose_of(message))
        self.parent, self.child = frames_of(message)

    def trajectory(self, positions_suffice: bool = False) -> Trajectory:
        poses = np.frombuffer(self._poses).reshape(-1, 7)
        if positions_suffice and poses[:, :3].any() and not poses[:, 3:].any():
            _log.warning("%s gives positions only: its orientation is taken as constant", self.topic)
            poses[:, 6] = 1.0
        return ordered_trajectory(self.clock.times(), poses[:, :3], poses[:, 3:])


class TfCollector(Collector):
    """The history of some frames and their ancestors. A robot's other joints would only fill memory."""

    TYPES = ("tf2_msgs/msg/TFMessage",)

    def __init__(self, bag: Bag, frames: Iterable[str]) -> None:
        moving, static = bag.find("tf", self.TYPES), bag.find("tf_static", self.TYPES)
        frames = list(frames)
        super().__init__(bag, moving if moving and frames else "")
        self._buffer = TransformBuffer()
        self._parents: dict[str, str] = {}
        self._links: dict[str, PoseCollector] = {}
        self._wanted: set[str] = set()
        if static:
            collect(bag, [_StaticCollector(bag, static, self._buffer, self._parents)])
        for frame in frames:
            self._want(frame)

    def take(self, data: bytes, received: float) -> None:
        for transform in self.bag.decode(self.topic, data).transforms:
            parent, child = frames_of(transform)
            if child not in self._parents and len(self._parents) >= MAX_FRAMES:
                raise ValueError(f"more than {MAX_FRAMES} tf frames")
            # A frame with two parents, say a simulator's and a robot's, keeps the first.
            if self._parents.setdefault(child, parent) != parent:
                continue
            if child not in self._links or child not in self._wanted:
                self._links[child] = PoseCollector(self.bag, f"tf {child}")
            if child in self._wanted:
                self._want(parent)
            self._links[child].add(transform)
            self._links[child].clock.add(stamp_of(transform), received)

    def clocks(self) -> list[Clock]:
        return [link.clock for child, link in self._links.items() if child in self._wanted]

    def buffer(self) -> TransformBuffer:
        for child, link in self._links.items():
            if child in self._wanted:
                self._buffer.load(link.parent, child, link.trajectory())
        return self._buffer

    def frames(self) -> list[str]:
        return sorted({*self._parents, *self._parents.values()})

    def _want(self, frame: str | None) -> None:
        while frame and frame not in self._wanted:
            self._wanted.add(frame)
            frame = self._parents.get(frame)


class _StaticCollector(Collector):
    def __init__(self, bag: Bag, topic: str, buffer: TransformBuffer, parents: dict[str, str]) -> None:
        super().__init__(bag, topic)
        self._buffer, self._parents = buffer, parents

    def take(self, data: bytes, received: float) -> None:
        for transform in self.bag.decode(self.topic, data).transforms:
            (parent, child), pose = frames_of(transform), pose_of(transform)
            self._buffer.add(parent, child, 0.0, pose[:3], pose[3:], static=True)
            self._parents[child] = parent
