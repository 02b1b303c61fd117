"""nav2.launch.py with the real Nav2, wherever that is installed."""

import numpy as np
import pytest
from action_msgs.msg import GoalStatus, GoalStatusArray
from ament_index_python import has_resource
from geometry_msgs.msg import PoseStamped, Twist
from nav_msgs.msg import Odometry
from node_support import tf_at
from PIL import Image
from rclpy.qos import qos_profile_action_status_default
from robot_support import HALL_FILE, Pose, distances
from test_launch_files import launched, pytestmark  # noqa: F401
from tf2_msgs.msg import TFMessage
from twaa_uwb_localization.msg import Ranges

from twaa_uwb_localization.nodes.messages import convert

MAP = (
    "{image: map.pgm, resolution: 0.1, origin: [0, 0, 0], negate: 0, occupied_thresh: 0.6, free_thresh: 0.2}"
)
START, GOAL = Pose(2 + 2j, 0.3), 5 + 4j


class DrivenRobot:
    """It does what cmd_vel says, in real time."""

    def __init__(self, graph, namespace):
        self.odometry, self._probe, self._time = Pose(0, 0), graph.probe, None
        self._commands = graph.listen(Twist, f"{namespace}/cmd_vel")
        self._tf, self._twists, self._ranges = (
            graph.probe.create_publisher(kind, f"{namespace}/{topic}", 10)
            for kind, topic in ((TFMessage, "tf"), (Odometry, "odom"), (Ranges, "ranges"))
        )
        graph.probe.create_timer(0.05, self._move)

    def _move(self):
        now = self._probe.get_clock().now().nanoseconds * 1e-9
        step, self._time = now - (self._time or now), now
        odometry = Odometry(header=convert.header(now, "odom"))
        odometry.twist.twist = twist = self._commands[-1] if self._commands else Twist()
        self.odometry = self.odometry.times(Pose(twist.linear.x * step, twist.angular.z * step))
        self._twists.publish(odometry)
        self._tf.publish(
            tf_at(now, self.odometry.yaw, (self.odometry.place.real, self.odometry.place.imag, 0))
        )
        apart = distances(START.times(self.odometry))
        self._ranges.publish(convert.ranges_message(convert.header(now), "T0", apart, list(apart.values())))


def skip_unless(installed):
    if bool(has_resource("packages", "nav2_bringup")) != installed:
        pytest.skip(f"needs an install {'with' if installed else 'without'} Nav2")


def test_a_robot_with_no_lidar_reaches_a_goal_in_a_namespace(graph, tmp_path):
    skip_unless(installed=True)
    Image.fromarray(np.full((160, 240), 255, np.uint8)).save(tmp_path / "map.pgm")
    (tmp_path / "map.yaml").write_text(MAP)
    robot, goal = DrivenRobot(graph, "cart"), PoseStamped(header=convert.header(0, "map"))
    goal.pose.position.x, goal.pose.position.y = GOAL.real, GOAL.imag
    news = graph.listen(
        GoalStatusArray, "cart/navigate_to_pose/_action/status", qos_profile_action_status_default
    )

    def outcome():
        return [
            goal.status
            for each in news
            for goal in each.status_list
            if goal.status > GoalStatus.STATUS_CANCELING
        ]

    arguments = {"site": HALL_FILE, "map": tmp_path / "map.yaml", "initial_pose": "2,2,0.3"}
    with launched(graph, "nav2", namespace="cart", **arguments):
        graph.wait(lambda: (graph.folder / "nav2.log").read_text().count("Managed nodes are active") == 2)
        graph.publisher(PoseStamped, "cart/goal_pose").publish(goal)
        assert graph.wait(outcome) == [GoalStatus.STATUS_SUCCEEDED]
    assert abs(START.times(robot.odometry).place - GOAL) < 0.35


def test_a_launch_names_a_missing_nav2(graph):
    skip_unless(installed=False)
    with launched(graph, "nav2", status=1, site=HALL_FILE, map="map.yaml") as launch:
        graph.wait(lambda: launch.poll() is not None)
    assert "Nav2 is not installed" in (graph.folder / "nav2.log").read_text()
