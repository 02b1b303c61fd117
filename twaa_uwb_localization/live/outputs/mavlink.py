"""The pose as an autopilot takes it from a vision system."""

import math
from io import BytesIO

import numpy as np

from twaa_uwb_localization import geodesy, geometry
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.live.outputs.latest import Pose
from twaa_uwb_localization.site import Origin

UNKNOWN_ANGLE = math.pi**2 / 3  # rad^2: the variance of a uniform angle
ENU_TO_NED = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
HEARTBEAT_PERIOD = 1.0  # s


class Mavlink:
    """With no origin, the site's x is east."""

    def __init__(self, origin: Origin | None, system: int) -> None:
        try:
            from pymavlink.dialects.v20 import common
        except ImportError as error:
            advice = "in the clone, run `pip install '.[mavlink]'`, or use `uv run`"
            raise InputError(f"--mavlink needs pymavlink: {advice}") from error
        self._origin, self._dialect, self._bytes = origin or Origin(0.0, 0.0), common, BytesIO()
        self._to_ned = ENU_TO_NED @ geodesy.to_enu(self._origin)
        self._link = common.MAVLink(self._bytes, system, common.MAV_COMP_ID_VISUAL_INERTIAL_ODOMETRY)
        self._beat_at = -math.inf

    def encode(self, time: float, pose: Pose | None) -> bytes:
        """The message cannot say that a pose is bad, so there is then none, and the autopilot times out."""
        self._bytes.seek(0)
        self._bytes.truncate()
        if pose:
            self._send_pose(time, pose)
        if abs(time - self._beat_at) >= HEARTBEAT_PERIOD:
            self._beat_at, names = time, self._dialect
            state = names.MAV_STATE_ACTIVE if pose else names.MAV_STATE_CRITICAL
            self._link.heartbeat_send(
                names.MAV_TYPE_ONBOARD_CONTROLLER, names.MAV_AUTOPILOT_INVALID, 0, 0, state
            )
        return self._bytes.getvalue()

    def _send_pose(self, time: float, pose: Pose) -> None:
        # The site's up as the body sees it gives the tilt. The autopilot's y is right and its z down.
        forward, left, up = geometry.rotated(geometry.inverse(pose.orientation), (0.0, 0.0, 1.0))
        roll, pitch = math.atan2(left, up), math.atan2(forward, math.hypot(left, up))
        yaw = 0.0 if math.isnan(pose.yaw) else geometry.wrapped(geodesy.heading(self._origin, pose.yaw))
        covariance = np.zeros((6, 6))
        covariance[:3, :3] = self._to_ned @ pose.covariance @ self._to_ned.T
        sigmas = [pose.tilt_sigma, pose.tilt_sigma, pose.yaw_sigma]
        covariance[3:, 3:] = np.diag(np.nan_to_num(np.square(sigmas), nan=UNKNOWN_ANGLE))
        north, east, down = (self._to_ned @ pose.position).tolist()
        triangle = covariance[np.triu_indices(6)].tolist()
        self._link.vision_position_estimate_send(
            round(time * 1e6), north, east, down, roll, pitch, yaw, triangle, pose.resets % 256
        )
