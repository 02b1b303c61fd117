import math

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from node_support import (
    ANCHORS,
    PATIENT,
    PLACE,
    distances,
    place_of,
    repeat_until_reported,
    round_at,
    tf_at,
    time_of,
    turned,
    write_site,
    yaw_of,
)
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Imu, NavSatFix
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from twaa_uwb_localization.msg import Bearing, Fix, Ranges

from twaa_uwb_localization.files.site import parse_site, read_site
from twaa_uwb_localization.nodes.base import qos
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.share import share_folder
from twaa_uwb_localization.transforms import rotate


def start(graph, site, **parameters):
    node = graph.start("solver_node", site=site, **parameters)
    poses = graph.listen(PoseWithCovarianceStamped, "robot/pose", QoSProfile(depth=1000))
    ranges = graph.publisher(Ranges, "ranges_corrected")
    graph.wait_for_publisher("robot/pose")
    return node, ranges, poses


def test_a_round_gives_a_pose_a_fix_and_a_frame_of_its_own(graph, tmp_path):
    fixes, tf = graph.listen(Fix, "robot/fix"), graph.listen(TFMessage, "/tf")
    node, ranges, poses = start(graph, site := write_site(tmp_path), method="ls")
    ranges.publish(round_at(100.0, errors=np.array([0, 0, 1.5, 0, 0, 0])))
    ranges.publish(round_at(100.1, errors=math.nan))
    graph.wait(lambda: len(fixes) == 2 and tf and poses)

    (pose,) = poses
    assert (time_of(pose), pose.header.frame_id) == (100.0, "map")
    assert place_of(pose) == pytest.approx(PLACE, abs=0.05)
    covariance = pose.pose.covariance.reshape(6, 6)
    assert np.all(np.linalg.eigvalsh(covariance) > 0) and covariance[0, 0] < 0.1
    assert covariance[5, 5] > 3 and math.isnan(fixes[0].yaw)  # the heading is unknown
    assert fixes[0].rejected == ["A2"] and fixes[1].status == Fix.NO_FIX
    assert [(link.header.frame_id, link.child_frame_id) for link in tf[0].transforms] == [
        ("map", "robot_uwb")
    ]

    described = graph.listen(String, "site", qos.LATCHED)
    assert parse_site(graph.wait(lambda: described)[0].data) == read_site(site)
    graph.stop(node)


def test_single_ranges_are_grouped_and_a_last_short_round_is_not_lost(graph, tmp_path):
    _, ranges, poses = start(graph, write_site(tmp_path), method="ls", round_timeout=2.0)
    singles = list(zip(ANCHORS, distances(), strict=True))
    for start_time, count in ((100.0, 6), (100.1, 5)):
        for step, (anchor, length) in enumerate(singles[:count]):
            ranges.publish(
                convert.ranges_message(convert.header(start_time + step / 1000), "T0", [anchor], [length])
            )
    graph.wait(lambda: len(poses) == 2)
    assert [time_of(pose) for pose in poses] == pytest.approx([100.005, 100.104], abs=1e-6)
    assert place_of(poses[1]) == pytest.approx(PLACE, abs=0.01)


def test_fixes_go_on_when_the_clock_jumps_back(graph, tmp_path):
    _, ranges, poses = start(graph, write_site(tmp_path))
    for start_time, place in ((100.0, (5.0, 4.0, 1.5)), (50.0, PLACE)):
        for step in range(10):
            ranges.publish(round_at(start_time + step / 10, place))
    graph.wait(lambda: len(poses) == 20)
    assert time_of(poses[10]) == 50.0
    assert place_of(poses[10]) == pytest.approx(PLACE, abs=0.01)
    graph.diagnostics("solver_node", lambda report: report.get("clock jumps") == "1")


def test_map_to_odom_and_velocity_of_a_robot_with_turned_odometry(graph, tmp_path):
    tf, odometry = graph.listen(TFMessage, "/tf"), graph.listen(Odometry, "robot/odometry")
    _, ranges, _ = start(graph, write_site(tmp_path), publish_map_to_odom=True)
    origin, yaw = np.array([1.0, 1.0, 0.8]), 0.6  # of odom in the map; the robot drives along its x axis
    for time in np.arange(100) / 20:
        travelled = np.array([0.8 * time, 0.0, 0.0])
        message = round_at(100 + time, origin + rotate(np.array(turned(yaw)), travelled))
        message.orientation_status, message.odometry = Ranges.ORIENTATION_RELATIVE, convert.point(travelled)
        ranges.publish(message)
    graph.wait(lambda: len(odometry) == len(tf) == 100)

    assert [link.child_frame_id for link in tf[0].transforms] == ["robot_uwb"]  # no heading yet
    link = tf[-1].transforms[1]
    assert (link.header.frame_id, link.child_frame_id) == ("map", "odom")
    assert yaw_of(link.transform.rotation) == pytest.approx(yaw, abs=0.02)
    assert convert.xyz(link.transform.translation) == pytest.approx(origin, abs=0.08)
    assert convert.xyz(odometry[-1].twist.twist.linear) == pytest.approx((0.8, 0, 0), abs=0.05)
    assert 0 < odometry[-1].twist.covariance[0] < 1


def test_a_start_pose_places_the_robot_before_any_range(graph, tmp_path):
    heard = graph.listen(TFMessage, "/tf")
    start(graph, write_site(tmp_path), publish_map_to_odom=True, initial_pose="2.0, 3.5, 1.5")
    graph.publisher(TFMessage, "/tf", subscribers=2).publish(tf_at(100.0, 0.5, (0.0, 0.0, 0.0)))
    now, ahead = graph.wait(lambda: next((m.transforms for m in heard if len(m.transforms) == 2), None))

    assert (time_of(now), time_of(ahead), now.child_frame_id) == (100.0, 101.0, "odom")
    assert convert.xyz(now.transform.translation) == pytest.approx((2.0, 3.5, 0.0))
    assert yaw_of(now.transform.rotation) == pytest.approx(1.0)


def test_ls_gives_one_pose_a_round_and_takes_no_help_from_odometry_or_an_imu(graph, tmp_path):
    bare = "bare: {frame: bare, tags: {T1: {position: [0, 0, 0]}}}"
    site = write_site(tmp_path, "robot: {imu_topic: imu, tags: {T0: {position: [0, 0, 0]}}}", bare)
    alone = graph.listen(PoseWithCovarianceStamped, "bare/pose")
    _, ranges, poses = start(graph, site, method="ls")
    tf, random = graph.publisher(TFMessage, "/tf"), np.random.default_rng(0)
    for step in range(100):
        tf.publish(tf_at(100 + step / 50, position=(step / 50, 0, 0)))
        errors = random.normal(0, 0.05, 6)
        for tag in ("T0", "T1") if step % 5 == 0 and step < 50 else ():
            ranges.publish(round_at(100 + step / 50, (2 + step / 50, 1.5, 0.8), tag, errors))
    graph.diagnostics("solver_node", lambda report: int(report["received /tf"]) >= 120)
    graph.wait(lambda: len(alone) == 10 and len(poses) >= 10)
    assert poses == alone and not graph.probe.count_subscribers("/imu")


def test_an_imu_on_another_clock_is_named_and_the_rounds_give_the_poses(graph, tmp_path):
    site = write_site(tmp_path, "robot: {imu_topic: imu, tags: {T0: {position: [0, 0, 0]}}}")
    _, ranges, poses = start(graph, site)
    imu, message = graph.publisher(Imu, "imu"), Imu()
    message.linear_acceleration.z = 9.81

    def publish(time):
        message.header = convert.header(time + 1000)
        imu.publish(message)
        ranges.publish(round_at(time))

    repeat_until_reported(graph, "solver_node", "check the clocks", publish)
    graph.wait(lambda: len(poses) > 2 and time_of(poses[-1]) < 1000)
    assert place_of(poses[-1]) == pytest.approx(PLACE, abs=0.05)


def test_bearing_fused_follows_the_pose_where_the_array_hears_nothing(graph, tmp_path):
    site = write_site(tmp_path, "robot: {reference: map, tags: {T0: {position: [0, 0, 0]}}}")
    site.write_text(site.read_text() + "gateways: {G0: {position: [0, 0, 0.8]}}\n")
    fused = graph.listen(Bearing, "bearing_fused")
    _, ranges, _ = start(graph, site)
    for step, status in enumerate((Ranges.ORIENTATION_NONE, *[Ranges.ORIENTATION_SITE] * 5)):
        message = round_at(100 + step / 10)
        message.orientation_status, message.orientation = status, convert.quaternion(turned(0.5))
        ranges.publish(message)
    graph.wait(lambda: len(fused) == 6)
    assert (fused[0].status, fused[-1].status, fused[-1].gateway) == (
        Bearing.NO_SIGNAL,
        Bearing.TRACKING,
        "G0",
    )
    behind = math.atan2(-PLACE[1], -PLACE[0]) - 0.5
    assert (
        fused[-1].planar and fused[-1].angle == pytest.approx(behind, abs=0.02) and 0 < fused[-1].sigma < 0.2
    )


def test_a_healthy_hall_with_four_anchors_a_round_is_ok_on_every_node(graph):
    site, readers = (
        share_folder() / "config" / "hall_site.yaml",
        ("ranging_node", "solver_node", "marker_node"),
    )
    nodes = [graph.start(name, site=site, publish_map_to_odom=True, **PATIENT) for name in readers]
    drive = {"wheeled": "robot", "range_rate": 10.0, "anchors_per_round": 4, "publish_clock": True, "rate": 3}
    nodes.append(graph.start("sim_node", site=site, wait_for=",".join(readers), **drive))
    graph.diagnostics("solver_node", lambda report: report["bodies without heading"] == "none")
    graph.wait(lambda: any(int(item.value) > 150 for item in values_of(graph.reports, "ok")))
    levels = {(status.name, status.message) for report in graph.reports for status in report.status}
    assert levels == {(f"{node.name}: status", "ok") for node in nodes}


def values_of(reports, key):
    return [item for report in reports for item in report.status[0].values if item.key == key]


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        (999 * distances(), "millimetres"),
        (np.array([0, 0, 1.5, 0, 0, 0]), "anchor A2"),
        (None, "silent anchors: A5"),
    ],
)
def test_diagnostics_name_the_fault(graph, tmp_path, errors, expected):
    _, ranges, _ = start(graph, write_site(tmp_path))

    def publish(time):
        five = convert.ranges_message(convert.header(time), "T0", list(ANCHORS)[:5], distances()[:5])
        ranges.publish(five if errors is None else round_at(time, errors=errors))

    report = repeat_until_reported(graph, "solver_node", expected, publish)
    assert report["level"] == b"\x01" and int(report["ranges"]) > 0


def test_two_solvers_in_their_own_namespaces_give_the_poses_of_one(graph, tmp_path):
    site = write_site(
        tmp_path, *(f"{body}: {{tags: {{{body}_tag: {{position: [0, 0, 0]}}}}}}" for body in "ab")
    )
    groups = {"whole": "ab", "left": "a", "right": "b"}
    poses = {
        (group, body): graph.listen(PoseWithCovarianceStamped, f"{group}/{body}/pose")
        for group, bodies in groups.items()
        for body in bodies
    }
    for group, bodies in groups.items():
        graph.start("solver_node", "-r", f"__ns:=/{group}", site=site, bodies=",".join(bodies))
    inputs = {group: graph.publisher(Ranges, f"{group}/ranges_corrected") for group in groups}
    for group, bodies in groups.items():
        graph.wait_for_publisher(f"{group}/{bodies[0]}/pose")

    random = np.random.default_rng(0)
    for step in range(50):
        for body, y in (("a", 1.0), ("b", 4.0)):
            message = round_at(
                100 + step / 10, (1 + step / 20, y, 1), f"{body}_tag", random.normal(0, 0.05, 6)
            )
            for group, bodies in groups.items():
                if body in bodies:
                    inputs[group].publish(message)
    graph.wait(lambda: all(len(messages) == 50 for messages in poses.values()))
    assert poses["left", "a"] == poses["whole", "a"] != poses["whole", "b"] == poses["right", "b"]


@pytest.mark.parametrize("victim", ["ranging_node", "solver_node"])
def test_a_killed_node_rejoins(graph, tmp_path, victim):
    site = write_site(tmp_path)
    nodes = {name: graph.start(name, site=site) for name in ("ranging_node", "solver_node")}
    poses, ranges = graph.listen(PoseWithCovarianceStamped, "robot/pose"), graph.publisher(Ranges, "ranges")
    places, stamps = [PLACE], iter(np.arange(100, 10_000, 0.05))
    graph.probe.create_timer(0.05, lambda: ranges.publish(round_at(next(stamps), places[-1])))
    graph.wait(lambda: poses)

    graph.kill(nodes[victim])
    places.append((4.0, 3.0, 1.0))
    graph.start(victim, site=site)
    graph.wait(lambda: place_of(poses[-1]) == pytest.approx(places[-1], abs=0.1), "poses at the new place")


def test_a_site_with_an_origin_gives_a_gps_fix(graph, tmp_path):
    site = write_site(tmp_path)
    site.write_text(site.read_text() + "origin: {latitude: 0, longitude: -60, altitude: 50, yaw: 1.5708}\n")
    own, fixes = graph.listen(Fix, "robot/fix"), graph.listen(NavSatFix, "robot/navsatfix")
    _, ranges, _ = start(graph, site, method="ls")
    graph.wait_for_publisher("robot/navsatfix")
    ranges.publish(round_at(100.0))
    ranges.publish(round_at(100.1, errors=math.nan))
    graph.wait(lambda: len(fixes) == 2 and own)

    good, none = fixes
    north, west = good.latitude * 110_574, (-60 - good.longitude) * 111_319  # a degree at the equator
    assert (north, west, good.altitude - 50) == pytest.approx(PLACE, abs=0.02)
    assert (time_of(good), good.header.frame_id, good.status.status) == (100.0, "base_link", 0)
    assert good.position_covariance[[0, 4, 8]] == pytest.approx(own[0].covariance[[4, 0, 8]], rel=1e-3)
    assert none.status.status == -1 and math.isnan(none.latitude)
