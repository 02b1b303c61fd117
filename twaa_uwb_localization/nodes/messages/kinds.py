"""The message types that the nodes take in, by their ROS names."""

from typing import Any

from geometry_msgs.msg import PointStamped, PoseStamped, PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, Range
from tf2_msgs.msg import TFMessage

from twaa_uwb_localization.msg import Bearing, CorrelationFrame, Ranges, Tdoa


def type_name(kind: Any) -> str:
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"


ORIENTATIONS = {
    type_name(kind): kind
    for kind in (Imu, Odometry, PoseStamped, PoseWithCovarianceStamped, TransformStamped)
}
POSITIONS = {
    type_name(kind): kind
    for kind in (Odometry, PointStamped, PoseStamped, PoseWithCovarianceStamped, TransformStamped)
}
INPUTS = (
    ORIENTATIONS
    | POSITIONS
    | {type_name(kind): kind for kind in (Bearing, CorrelationFrame, Range, Ranges, Tdoa, TFMessage)}
)
