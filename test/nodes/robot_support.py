"""A scripted robot in the hall, which talks to the ranging and solver nodes in step with them."""

import cmath
from collections import deque

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped, Vector3
from nav_msgs.msg import Odometry
from node_support import tf_at, time_of, turned, yaw_of
from sensor_msgs.msg import Imu
from tf2_msgs.msg import TFMessage
from twaa_uwb_localization.msg import Fix, Tdoa

from twaa_uwb_localization.files.site import read_site
from twaa_uwb_localization.geometry import inverse, rotated, wrapped
from twaa_uwb_localization.nodes.base import qos
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.share import share_folder
from twaa_uwb_localization.site import IDENTITY

HALL_FILE = share_folder() / "config" / "hall_site.yaml"
HALL = read_site(HALL_FILE)
TICK = 0.01  # s; the IMU's period
ODOMETRY_TICKS = 5
TAG_X, _, TAG_Z = HALL.bodies["robot"].tags["T0"].position


class Pose:
    def __init__(self, place, yaw):
        self.place, self.yaw = complex(place), yaw

    def times(self, other):
        return Pose(self.place + other.place * cmath.exp(1j * self.yaw), self.yaw + other.yaw)

    def error(self, other):
        return abs(self.place - other.place), abs(wrapped(self.yaw - other.yaw))


def pose_in(message):
    pose = message.pose.pose
    return Pose(complex(pose.position.x, pose.position.y), yaw_of(pose.orientation))


def pose_of_link(link):
    move = link.transform.translation
    return Pose(complex(move.x, move.y), yaw_of(link.transform.rotation))


def distances(pose):
    """From the tag of a robot at this pose to each anchor."""
    tag = pose.times(Pose(TAG_X, 0)).place
    return {
        name: np.linalg.norm(np.subtract(anchor.position, (tag.real, tag.imag, TAG_Z)))
        for name, anchor in HALL.anchors.items()
    }


class Robot:
    """`links` are the shared ends: the publishers of ranges, tdoa and tf, and the list that tf fills."""

    def __init__(self, graph, links, name, *, wheels=True, imu=None, oriented=False, tdoa=False):
        """`imu` is the sensor's place and orientation on the body."""
        self.graph, self.links, self.name = graph, links, name
        self.wheels, self.imu, self.oriented, self.tdoa = wheels, imu, oriented, tdoa
        self.true, self.odometry, self.speed, self.turn = Pose(4 + 3j, 0.5), Pose(1 - 2j, -2.0), 0.0, 0.0
        self.ticks, self.history, self.random = 0, {}, np.random.default_rng(0)
        self.heard, self.excess = 4, lambda: {}  # the nearest anchors; the metres by which some read long
        self.poses = graph.listen(Odometry, f"{name}/odometry")
        self.fixes = graph.listen(Fix, f"{name}/fix")
        self._given = 0
        self._hints = graph.publisher(PoseWithCovarianceStamped, f"{name}/initialpose")
        if imu or oriented:
            self._imu = graph.publisher(Imu, f"{name}/imu", subscribers=1 + oriented)
        graph.wait_for_publisher(f"{name}/fix")
        links.tf_heard.clear()

    @property
    def time(self):
        return 100 + self.ticks * TICK

    def drive(self, seconds, speed=0.0, turn=0.0, *, period=0.1, late=0.0, carried=None):
        """Rounds come every `period`, or never if that is None. `carried` is a move per second by hand."""
        unsent = deque()
        for _ in range(round(seconds / TICK)):
            self._move(speed, turn, carried)
            if period and self.ticks % round(period / TICK) == 0:
                unsent.append(self.round())
            while unsent and time_of(unsent[0]) <= self.time - late + 1e-6:
                self._send(unsent.popleft(), after_pose=late)
        while unsent:
            self._send(unsent.popleft(), after_pose=late)
        self._await_pose()

    def give_pose(self, pose):
        """As RViz does, on a clock of its own. Returns once the solver has it."""
        message = PoseWithCovarianceStamped(header=convert.header(1.8e9, "map"))
        message.pose.pose = convert.pose((pose.place.real, pose.place.imag, 0), turned(pose.yaw))
        message.pose.covariance[[0, 7, 35]] = 0.25, 0.25, 0.0685
        self._hints.publish(message)
        self._given, count = self._given + 1, f"received {self.name}/initialpose"
        self.graph.diagnostics("solver_node", lambda report: report[count] == str(self._given))

    def transforms(self, since=0.0):
        """Each map to odom, by the stamp of the pose that it came with: how far ahead it is, and its pose."""
        found = {}
        for own, *others in (message.transforms for message in self.links.tf_heard):
            for link in others if own.child_frame_id == f"{self.name}_uwb" else ():
                assert (link.header.frame_id, link.child_frame_id) == ("map", f"{self.name}/odom")
                if time_of(own) > since + 1e-6:
                    found[round(time_of(own), 2)] = (time_of(link) - time_of(own), pose_of_link(link))
        return found

    def links_alone(self):
        """The stamp and pose of each map to odom that came with no pose."""
        sent = (
            m.transforms for m in self.links.tf_heard if m.transforms[0].child_frame_id == f"{self.name}/odom"
        )
        return [(time_of(link), pose_of_link(link)) for links in sent for link in links]

    def errors(self, since=0.0):
        """(n, 2): distance and angle from the truth of the robot as tf places it."""
        pairs = ((pose, *self.history[time]) for time, (_, pose) in self.transforms(since).items())
        return np.reshape([pose.times(odometry).error(true) for pose, true, odometry in pairs], (-1, 2))

    def _move(self, speed, turn, carried):
        faster, sharper = np.clip([speed - self.speed, turn - self.turn], -2 * TICK, 2 * TICK).tolist()
        self.speed, self.turn, self.ticks = self.speed + faster, self.turn + sharper, self.ticks + 1
        step = Pose(self.speed * TICK, self.turn * TICK)
        self.true, self.odometry = self.true.times(step), self.odometry.times(step)
        if carried:
            self.true = Pose(self.true.place + carried.place * TICK, self.true.yaw + carried.yaw * TICK)
        self.history[round(self.time, 2)] = (self.true, self.odometry)
        if self.imu or self.oriented:
            self._imu.publish(self._imu_message(faster / TICK, sharper / TICK))
        if self.wheels and self.ticks % ODOMETRY_TICKS == 0:
            place, frames = self.odometry.place, (f"{self.name}/odom", f"{self.name}/base_link")
            self.links.tf.publish(tf_at(self.time, self.odometry.yaw, (place.real, place.imag, 0), *frames))

    def _imu_message(self, faster, sharper):
        (x, y, _), mount = self.imu or ((0, 0, 0), IDENTITY)
        force = complex(faster, self.speed * self.turn) + complex(x, y) * complex(-(self.turn**2), sharper)
        message = Imu(header=convert.header(self.time, f"{self.name}/imu"))
        message.orientation = convert.quaternion(turned(self.true.yaw + 1.0))
        for field, value, noise in (
            ("linear_acceleration", (force.real, force.imag, 9.81), 0.02),
            ("angular_velocity", (0.0, 0.0, self.turn), 0.002),
        ):
            x, y, z = self.random.normal(rotated(inverse(mount), value), noise).tolist()
            setattr(message, field, Vector3(x=x, y=y, z=z))
        return message

    def round(self):
        apart = distances(self.true)
        names = list(apart) if self.tdoa else sorted(apart, key=apart.get)[: self.heard]
        head, excess = convert.header(self.time), self.excess()
        ranges = self.random.normal([apart[name] + excess.get(name, 0) for name in names], 0.03)
        if not self.tdoa:
            return convert.ranges_message(head, self.name, names, ranges)
        ends = {"anchors": names[1:], "references": names[:1] * len(names[1:])}
        return Tdoa(header=head, tag=self.name, **ends, differences=convert.floats(ranges[1:] - ranges[0]))

    def _send(self, message, after_pose):
        if after_pose:
            self._await_pose()
        (self.links.tdoa if self.tdoa else self.links.ranges).publish(message)
        self.graph.wait(lambda: self.fixes and time_of(self.fixes[-1]) > time_of(message) - 1e-6, "a fix")

    def _await_pose(self):
        """Until the solver has caught up with the sensors, on both topics."""

        def newest_link():
            own = (m.transforms[0] for m in reversed(self.links.tf_heard))
            return next((time_of(link) for link in own if link.child_frame_id == f"{self.name}_uwb"), 0)

        if self.poses:
            goal = self.time - (0.025 if self.imu else 1e-6)
            self.graph.wait(lambda: min(time_of(self.poses[-1]), newest_link()) > goal, "the latest pose")


def mount_imu(graph, name, place, orientation):
    link = convert.transform(convert.header(0, f"{name}/base_link"), f"{name}/imu", place, orientation)
    before = graph.diagnostics("solver_node")["received /tf_static"]
    graph.publisher(TFMessage, "/tf_static", qos.STATIC_TF, 2).publish(TFMessage(transforms=[link]))
    graph.diagnostics("solver_node", lambda report: report["received /tf_static"] != before)
