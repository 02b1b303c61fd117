"""Another system's positions, from pose and point messages."""

import math
from array import array
from typing import Any

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.bags.collectors import Collector
from twaa_uwb_localization.files.bags.poses import POSE_TYPES, pose_of
from twaa_uwb_localization.files.bags.reader import Bag
from twaa_uwb_localization.files.logs.external import ordered_positions
from twaa_uwb_localization.records import Floats, PositionLog
from twaa_uwb_localization.site import Site
from twaa_uwb_localization.transforms import TransformBuffer, rotate


def position_of(message: Any) -> list[float]:
    """x y z, and the variance of each: 0 where the message states none."""
    if hasattr(message, "point"):
        return [message.point.x, message.point.y, message.point.z, 0.0, 0.0, 0.0]
    covariance = getattr(getattr(message, "pose", None), "covariance", [0.0] * 36)
    return [*pose_of(message)[:3], *covariance[:15:7]]


def in_site(time: Floats, rows: Floats, frame: str, site: Site, buffer: TransformBuffer) -> PositionLog:
    """Rows of `position_of`. Static transforms only: a moving one may be the solver's own."""
    position, variances = rows[:, :3].copy(), np.clip(np.nan_to_num(rows[:, 3:]), 0.0, 1e12)
    # A planar localiser, such as AMCL, leaves both the height and its variance at zero.
    flat = np.isnan(position[:, 2]) | ((position[:, 2] == 0) & (variances[:, 2] == 0) & (variances[:, 0] > 0))
    if frame.lstrip("/") not in ("", site.frame):
        if not (place := buffer.fixed(site.frame, frame)):
            raise InputError(f"it is in {frame[:40]!r}, which no static transform links to {site.frame}")
        axes, position[flat, 2] = rotate(place.orientation, np.eye(3)), 0.0
        position, variances = position @ axes + place.position, variances @ axes**2
    position[flat, 2] = math.nan
    return ordered_positions(time, position, np.sqrt(variances))


class PositionCollector(Collector):
    TYPES = (*POSE_TYPES, "geometry_msgs/msg/PointStamped")

    def __init__(self, bag: Bag, topic: str) -> None:
        super().__init__(bag, topic)
        self._rows, self._frame, self.child = array("d"), "", ""

    def add(self, message: Any) -> None:
        frame = message.header.frame_id.lstrip("/")
        if self._rows and frame != self._frame:
            raise ValueError(f"it is in {frame[:40]!r}, and those before it in {self._frame[:40]!r}")
        self._rows.extend(position_of(message))
        self._frame, self.child = frame, getattr(message, "child_frame_id", "").lstrip("/")

    def log(self, site: Site, buffer: TransformBuffer) -> PositionLog:
        """With no anchors, nothing else has to agree with their frame."""
        frame = self._frame if site.anchors or buffer.fixed(site.frame, self._frame) else ""
        try:
            log = in_site(self.clock.times(), np.frombuffer(self._rows).reshape(-1, 6), frame, site, buffer)
        except InputError as error:
            raise InputError(
                f"{self.topic}: {error}. If the two are the same, give a --site with that `frame`; "
                "else give --external none"
            ) from None
        if not len(log.time):
            raise InputError(f"{self.topic} holds no positions: give --external none")
        return log
