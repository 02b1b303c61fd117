"""The solver's latest pose of one body, as the ranging node needs it."""

import math
from collections.abc import Callable

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry

from twaa_uwb_localization import geometry, topics
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.estimation.rows import OK, blank_fixes
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.nodes.base.node import BaseNode
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.nodes.solver.outputs import UNKNOWN_ANGLE, UNKNOWN_RATE

# How far the ranges' stamps may run ahead of the poses', in seconds.
AFTER_A_ROUND = 0.04  # poses that come at a steady rate need not fall on its stamp
WITHIN_A_ROUND = 0.3  # it has to close before its pose can come


class Feedback:
    """BODY/odometry has the velocities too, but only the tracker sends it. So BODY/pose is read as well."""

    def __init__(self, node: BaseNode, body: str, patience: float, on_arrival: Callable[[], None]) -> None:
        self._node, self._topic = node, topics.body_topic(body, topics.POSE)
        self._patience, self._on_arrival = patience, on_arrival
        self.reset()
        node.subscribe(PoseWithCovarianceStamped, self._topic, self._on_pose)
        node.subscribe(Odometry, topics.body_topic(body, topics.ODOMETRY), self._on_pose)

    def reset(self) -> None:
        self._message: PoseWithCovarianceStamped | Odometry | None = None
        self._fix, self._time = blank_fixes(1), -math.inf
        self._answered = self._sent = math.nan  # the stamps up to which poses have come and ranges have gone
        self._given_up, self._allowed = False, WITHIN_A_ROUND

    def awaits(self, waited: float) -> bool:
        """In a burst, as from a fast replay, the ranges must not outrun the poses."""
        if self._given_up or not self._sent - self._answered > self._allowed:
            return False
        self._given_up = waited >= self._patience or not self._node.count_publishers(self._topic)
        return not self._given_up

    def fix(self, time: float, ends_round: bool, given_yaw: Callable[[float], float]) -> Records:
        """One FIX for a range that goes out now. `given_yaw` looks up the body's own yaw by stamp."""
        self._sent, self._allowed = time, AFTER_A_ROUND if ends_round else WITHIN_A_ROUND
        if math.isnan(self._answered):  # the first pose is always worth the wait
            self._answered = time - 2 * AFTER_A_ROUND
        if self._message:
            self._fix, self._message = _as_fix(self._message, self._time, given_yaw(self._time)), None
        return self._fix

    def _on_pose(self, message: PoseWithCovarianceStamped | Odometry) -> None:
        time, pose = convert.seconds(message.header.stamp), message.pose
        if not math.isfinite(
            sum(convert.xyz(pose.pose.position) + convert.xyzw(pose.pose.orientation)) + pose.covariance.sum()
        ):
            raise InputError("the pose holds a NaN")
        if time != self._time or isinstance(message, Odometry):
            self._message, self._time, self._answered, self._given_up = message, time, time, False
            self._on_arrival()


def _as_fix(message: PoseWithCovarianceStamped | Odometry, time: float, given_yaw: float) -> Records:
    fixes, pose = blank_fixes(1), message.pose.pose
    fix, covariance, orientation = (
        fixes[0],
        message.pose.covariance.reshape(6, 6),
        convert.xyzw(pose.orientation),
    )
    fix["time"], fix["status"], fix["given_yaw"] = time, OK, given_yaw
    fix["position"], fix["covariance"], fix["orientation"] = (
        convert.xyz(pose.position),
        covariance[:3, :3],
        orientation,
    )
    if 0 <= covariance[3, 3] < UNKNOWN_ANGLE:
        fix["tilt_sigma"] = math.sqrt(covariance[3, 3])
    if 0 <= covariance[5, 5] < UNKNOWN_ANGLE:
        fix["yaw"], fix["yaw_sigma"] = geometry.yaw(orientation), math.sqrt(covariance[5, 5])
    if isinstance(message, Odometry):
        fix["velocity"] = geometry.rotated(orientation, convert.xyz(message.twist.twist.linear))
        if message.twist.covariance[-1] < UNKNOWN_RATE:
            fix["angular_rate"] = convert.xyz(message.twist.twist.angular)
    return fixes
