"""The solver as a robot's localiser. One pair of nodes serves all the tests, each with a robot of its own."""

import math
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from node_support import PATIENT, time_of
from robot_support import HALL, Pose, Robot, mount_imu, pose_in
from ros_support import open_graph
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from twaa_uwb_localization.msg import Fix, Ranges, Tdoa

from twaa_uwb_localization import geometry
from twaa_uwb_localization.files.site import write_site
from twaa_uwb_localization.nodes.messages import convert

PLAIN = "gap prompt late too_late slow parked hinted early blind misled reset lifted watched rebooted tdoa"
TROUBLED = "vague racks three deaf"
BODIES = {name: {} for name in f"{PLAIN} {TROUBLED}".split()} | {
    "both": {"imu_topic": "both/imu"},
    "mounted": {"imu_topic": "mounted/imu"},
    "oriented": {"orientation_topic": "oriented/imu"},
}
NEAR = (0.15, math.radians(6))


@pytest.fixture(scope="module")
def hall(tmp_path_factory):
    robot, folder = HALL.bodies["robot"], tmp_path_factory.mktemp("hall")
    bodies = {
        name: replace(
            robot, frame=f"{name}/base_link", reference=f"{name}/odom", tags={name: robot.tags["T0"]}, **own
        )
        for name, own in BODIES.items()
    }
    write_site(site := folder / "site.yaml", replace(HALL, bodies=bodies))
    with open_graph(folder) as graph:
        waits = {name: wait for name, wait in PATIENT.items() if name != "range_wait"}
        graph.start("ranging_node", site=site, **waits)
        graph.start("solver_node", site=site, publish_map_to_odom=True, **waits)
        links = SimpleNamespace(
            tf_heard=graph.listen(TFMessage, "/tf"),
            ranges=graph.publisher(Ranges, "ranges"),
            tdoa=graph.publisher(Tdoa, "tdoa"),
            tf=graph.publisher(TFMessage, "/tf", subscribers=3),
        )
        graph.wait_until_ready(lambda: ["/ranging_node", "/solver_node"])
        yield graph, links


@pytest.fixture
def make(hall):
    probe = hall[0].probe
    shared = list(probe.subscriptions)
    yield lambda name, **sensors: Robot(*hall, name, **sensors)
    for subscription in [item for item in probe.subscriptions if item not in shared]:
        probe.destroy_subscription(subscription)


def localised(robot):
    robot.drive(0.5)
    robot.drive(2.5, 1.0, 0.2)
    assert (robot.errors()[-1] < NEAR).all()
    return robot


def is_fresh(robot, since):
    """Whether map to odom came with each odometry, dated ahead of it."""
    sent = robot.transforms(since)
    return len(sent) >= round((robot.time - since) * 20) and all(ahead > 0.99 for ahead, _ in sent.values())


def warning(robot, text):
    robot.graph.diagnostics("solver_node", lambda report: text in report["message"])


def test_poses_and_map_to_odom_go_on_through_a_blackout(make):
    robot = localised(make("gap"))
    start, fixes = robot.time, len(robot.fixes)
    robot.drive(12.0, 0.5, 0.1, period=None)

    blind = [pose for pose in robot.poses if time_of(pose) > start + 1e-6]
    assert np.diff([time_of(pose) for pose in blind]) == pytest.approx([0.05] * 239, abs=1e-6)
    variance = [pose.pose.covariance[0] + pose.pose.covariance[7] for pose in blind]
    assert variance[-1] > 4 * variance[0] and variance[-1] > variance[120] > variance[0]
    assert pose_in(blind[-1]).error(robot.true)[0] < 3 * math.sqrt(variance[-1])
    twist = blind[-1].twist.twist
    assert (twist.linear.x, twist.linear.y, twist.angular.z) == pytest.approx((0.5, 0, 0.1), abs=0.03)
    assert is_fresh(robot, start) and len(robot.fixes) == fixes == 30

    robot.drive(1.0, 0.5)
    assert is_fresh(robot, start) and (robot.errors()[-1] < NEAR).all()


def test_late_ranges_are_applied_at_their_own_stamp(make):
    fixes = {}
    for name, late in (("prompt", 0.0), ("late", 0.45)):
        robot = localised(make(name))
        robot.drive(2.0, 1.0, -0.5, late=late)
        fixes[name] = np.array([[time_of(fix), *fix.position, fix.yaw] for fix in robot.fixes[30:]])
        assert (np.diff([time_of(pose) for pose in robot.poses]) > 0).all()
    assert fixes["late"] == pytest.approx(fixes["prompt"], abs=1e-3)


def test_ranges_that_come_later_still_are_named(make):
    robot = localised(make("too_late"))
    message = robot.round()
    robot.drive(0.8, 1.0, period=None)
    robot.links.ranges.publish(message)
    warning(robot, "too_late: the ranges come 0.30 s later than range_wait allows")


def test_map_to_odom_stays_fresh_with_a_round_every_ten_seconds(make):
    robot = localised(make("slow"))
    start = robot.time
    robot.drive(18.0, 0.5, 0.05, period=10.0)
    assert len(robot.fixes) == 32 and is_fresh(robot, start)
    assert (robot.errors(start) < (0.4, 0.1)).all()


def test_map_to_odom_holds_still_while_the_robot_does(make):
    robot = localised(make("parked"))
    robot.drive(2.0)
    start = robot.time
    robot.drive(4.0)
    placed = [pose.times(robot.odometry) for _, pose in robot.transforms(start).values()]
    assert is_fresh(robot, start) and max(pose.error(placed[0])[0] for pose in placed) < 0.002
    assert placed[-1].error(pose_in(robot.poses[-1]))[0] < 0.0201


@pytest.mark.parametrize(
    ("name", "sensors"), [("both", {"imu": ((0, 0, 0), (0, 0, 0, 1))}), ("oriented", {"oriented": True})]
)
def test_map_to_odom_with_an_imu_beside_the_wheels(make, name, sensors):
    robot = localised(make(name, **sensors))
    start = robot.time
    robot.drive(1.0, 1.0, -0.5)
    robot.drive(1.0, 1.0, period=None)
    assert is_fresh(robot, start) and (robot.errors(start) < NEAR).all()


def test_an_initial_pose_gives_the_heading_at_once(make):
    robot = make("hinted")
    robot.drive(1.0)
    assert not robot.transforms()
    warning(robot, "cannot publish map to odom for hinted: the heading is not known")
    robot.give_pose(Pose(robot.true.place + 0.4, robot.true.yaw + 0.05))
    start = robot.time
    robot.drive(0.05, period=None)
    robot.drive(0.95)
    assert is_fresh(robot, start) and (robot.errors() < NEAR).all()


def test_an_initial_pose_before_the_first_range_follows_the_odometry(make):
    robot = make("early")
    robot.drive(0.2, period=None)
    robot.graph.diagnostics("solver_node")
    robot.give_pose(robot.true)
    robot.drive(1.5, 0.5, 1.0, period=None)
    robot.drive(0.6, period=None)
    robot.graph.diagnostics("solver_node")
    robot.drive(0.3)
    assert is_fresh(robot, robot.time - 0.2) and (robot.errors() < NEAR).all()


def test_an_initial_pose_in_a_blackout_gives_the_position_too(make):
    robot = localised(make("blind"))
    robot.drive(1.0)
    robot.drive(1.0, period=None, carried=Pose(5 + 2j, 2.0))
    robot.give_pose(robot.true)
    start = robot.time
    robot.drive(1.0, 1.0, period=None)
    robot.drive(1.0, 1.0)
    assert is_fresh(robot, start) and (robot.errors(start) < NEAR).all()


def test_the_ranges_overrule_a_wrong_initial_pose(make):
    robot = make("misled")
    robot.drive(0.5)
    robot.give_pose(Pose(robot.true.place + 6j, robot.true.yaw + 2.5))
    robot.drive(0.5)
    assert robot.errors()[-1, 0] < 0.5 and robot.errors()[-1, 1] == pytest.approx(2.5, abs=0.1)
    robot.drive(1.5, 1.0)
    start = robot.time
    robot.drive(1.0, 1.0)
    assert is_fresh(robot, start) and (robot.errors(start) < NEAR).all()


def test_an_initial_pose_must_name_its_body_and_be_in_the_sites_frame(hall):
    graph, _ = hall
    for topic, frame in (("initialpose", "map"), ("gap/initialpose", "odom")):
        message = PoseWithCovarianceStamped(header=convert.header(0, frame))
        graph.publisher(PoseWithCovarianceStamped, topic).publish(message)
    causes = ("several bodies, so send it to one, such as gap/initialpose", "it is in 'odom', not in map")
    graph.diagnostics("solver_node", lambda report: all(cause in report["message"] for cause in causes))


def test_the_reset_service_forgets_a_body(make):
    robot = localised(make("reset"))
    robot.drive(1.0)
    client = robot.graph.probe.create_client(Trigger, "reset/reset")
    robot.graph.wait(client.service_is_ready)
    answer = client.call_async(Trigger.Request())
    robot.graph.wait(answer.done)
    start = robot.time
    robot.drive(1.0)
    assert answer.result().success and not robot.transforms(start)
    assert math.isnan(robot.fixes[-1].yaw) and robot.fixes[-1].status == Fix.OK
    localised(robot)


@pytest.mark.parametrize(("name", "period"), [("lifted", None), ("watched", 0.1)])
def test_map_to_odom_stops_after_a_carry_until_an_initial_pose_or_a_drive(make, name, period):
    robot = localised(make(name))
    robot.drive(1.0)
    robot.drive(3.0, period=period, carried=Pose(1.3 + 1j, 0.8))
    robot.drive(4.0)
    start = robot.time
    robot.drive(0.5)
    assert not robot.transforms(start)
    assert math.isnan(robot.fixes[-1].yaw) and pose_in(robot.poses[-1]).error(robot.true)[0] < 0.35
    warning(robot, f"cannot publish map to odom for {name}: the robot was carried")

    start = robot.time
    if period:
        robot.give_pose(robot.true)
        robot.drive(1.0)
        assert is_fresh(robot, start)
    robot.drive(2.5, 1.0)
    assert (robot.errors(start) < (0.3, 0.5)).all() and (robot.errors(start)[-1] < NEAR).all()


def test_map_to_odom_does_not_follow_ranges_half_of_which_stay_metres_long(make):
    robot = localised(make("vague"))
    robot.drive(3.0, 0.5, 0.3)
    start, robot.excess = robot.time, lambda: {"A0": 3.0, "A1": 2.0}
    robot.drive(5.0, 0.5, 0.3)
    assert robot.errors(start)[:, 0].max() < 0.5


def test_map_to_odom_goes_on_among_racks_and_through_bursts(make):
    def excess():
        """Three anchors, which change every 3 m, and for a second in six also half of them."""
        place, names, metres = robot.true.place, list(HALL.anchors), Counter()
        random = np.random.default_rng([int(place.real // 3), int(place.imag // 3)])
        metres.update(dict(zip(random.permutation(names), random.uniform(0.3, 2, 3), strict=False)))
        if robot.time % 6 < 1:
            random = np.random.default_rng(int(robot.time // 6))
            metres.update(dict(zip(random.permutation(names), random.uniform(1, 8, 4), strict=False)))
        return metres

    robot = make("racks")
    robot.heard = len(HALL.anchors)
    start, robot.excess = localised(robot).time, excess
    robot.drive(12.0, 0.8, -0.05)
    robot.drive(6.0)
    assert is_fresh(robot, start) and robot.errors(start)[:, 0].max() < 0.5


def test_map_to_odom_goes_on_with_three_anchors(make):
    robot = localised(make("three"))
    start, robot.heard = robot.time, 3
    robot.drive(10.0, 0.8, 0.05)
    assert is_fresh(robot, start) and robot.errors(start)[:, 0].max() < 0.5


def test_an_initial_pose_and_odometry_are_enough_for_map_to_odom(make):
    robot = make("deaf")
    robot.give_pose(robot.true)
    start, odometry = robot.true, robot.odometry
    robot.drive(0.05, period=None)
    robot.graph.wait(lambda: robot.links_alone())
    robot.drive(2.5, 0.5, 0.3, period=None)
    robot.graph.wait(lambda: robot.links_alone()[-1][0] > robot.time + 0.99)

    (first, placed), *_, (_, last) = robot.links_alone()
    assert first == pytest.approx(100.05), "tf can use it at once"
    assert placed.times(odometry).error(start) == pytest.approx((0, 0), abs=1e-6)
    assert last.times(robot.odometry).error(robot.true) == pytest.approx((0, 0), abs=1e-6)
    warning(robot, "deaf has gone by odometry alone for 2 s: the ranges have given no position yet")


def test_a_reset_of_the_odometry_moves_only_its_frame(make):
    robot = localised(make("rebooted"))
    start, robot.odometry = robot.time, Pose(0, 0)
    robot.drive(1.0, 1.0)
    assert is_fresh(robot, start) and (robot.errors(start) < NEAR).all()


def test_a_mounted_imu_alone_gives_the_attitude_and_steady_poses(make, hall):
    mount = ((0.3, -0.2, 0.1), geometry.multiply(geometry.about_z(1.2), (1.0, 0.0, 0.0, 0.0)))  # upside down
    mount_imu(hall[0], "mounted", *mount)
    robot = make("mounted", wheels=False, imu=mount)
    for speed, turn in ((0, 0), (2, 1), (0.5, -1), (2, 1), (1.5, -0.6)):
        robot.drive(1.5, speed, turn)
    start = robot.time
    robot.drive(0.6, 1.0, 0.4, period=None)

    last = robot.poses[-1]
    assert sum(time_of(pose) > start for pose in robot.poses) == pytest.approx(30, abs=1)
    assert pose_in(last).error(robot.true) == pytest.approx((0, 0), abs=0.15)
    assert convert.xyzw(last.pose.pose.orientation)[:2] == pytest.approx((0, 0), abs=0.02)
    assert convert.xyz(last.twist.twist.angular) == pytest.approx((0, 0, 0.4), abs=0.03)
    assert 0 < last.pose.covariance[21] < 0.01 and not robot.transforms()
    warning(robot, "there is no tf from mounted/odom to mounted/base_link")


def test_time_differences_localise_a_robot(make):
    robot = localised(make("tdoa", tdoa=True))
    assert len(robot.fixes) == 30 and robot.fixes[-1].status == Fix.OK
