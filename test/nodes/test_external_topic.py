"""Another system's positions on a body's `external_topic`."""

import numpy as np
import pytest
from geometry_msgs.msg import PointStamped, PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from node_support import PLACE, place_of, repeat_until_reported, round_at, tf_at, time_of, write_site
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Imu
from tf2_msgs.msg import TFMessage
from twaa_uwb_localization.msg import Fix, Ranges

from twaa_uwb_localization.files.run import read_run
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.pipeline import locate_all

DEEP = QoSProfile(depth=1000)
TAGGED = "robot: {external_topic: camera, tags: {T0: }}"


def position_at(time, place=PLACE, kind=PoseStamped, frame="map", sigma=0.05):
    message = kind(header=convert.header(time, frame))
    if kind is PointStamped:
        message.point = convert.point(place)
    elif kind is PoseStamped:
        message.pose.position = convert.point(place)
    else:
        message.pose.pose.position = convert.point(place)
        message.pose.covariance[:15:7] = sigma**2
    return message


def start(graph, site, kind=PoseStamped, **parameters):
    fixes = graph.listen(Fix, "robot/fix", DEEP)
    graph.start("solver_node", site=site, **parameters)
    camera = graph.publisher(kind, "camera", DEEP)
    graph.wait_for_publisher("robot/fix")
    return camera, fixes


@pytest.fixture
def bare(tmp_path):
    (tmp_path / "bare.yaml").write_text("bodies: {robot: {external_topic: camera}}")
    return tmp_path / "bare.yaml"


def test_each_type_gives_a_pose_at_once_with_no_anchors_or_tags(graph, tmp_path):
    kinds = {kind.__name__: kind for kind in (PoseStamped, PoseWithCovarianceStamped, PointStamped, Odometry)}
    site = tmp_path / "site.yaml"
    site.write_text("bodies:\n" + "".join(f"  {name}: {{external_topic: {name}/in}}\n" for name in kinds))
    poses = {name: graph.listen(PoseWithCovarianceStamped, f"{name}/pose") for name in kinds}
    for node in ("ranging_node", "solver_node"):
        graph.start(node, site=site, range_wait=30.0)
    graph.wait_for_publisher("Odometry/pose")
    graph.diagnostics("solver_node", lambda report: "nothing has arrived on Odometry/in" in report["message"])
    for name, kind in kinds.items():
        graph.publisher(kind, f"{name}/in").publish(position_at(100, kind=kind))
        (pose,) = graph.wait(poses[name].copy)
        assert time_of(pose) == 100 and place_of(pose) == pytest.approx(PLACE)
        sigma = 0.05 if kind in (PoseWithCovarianceStamped, Odometry) else 0.2
        assert pose.pose.covariance[0] ** 0.5 == pytest.approx(sigma, rel=0.2)
    for node in ("ranging_node", "solver_node"):
        graph.diagnostics(node, lambda report: report["message"] == "ok")


def test_a_jump_is_counted_and_the_bag_gives_the_same_fixes(graph, bare, tmp_path):
    recorder = graph.start("recorder_node", site=bare, bag=tmp_path / "bag")
    camera, fixes = start(graph, bare, PointStamped)
    graph.wait(lambda: camera.get_subscription_count() == 2)
    graph.wait_until_ready(lambda: {"/recorder_node", "/solver_node"})
    for step in range(60):
        camera.publish(position_at(100 + step / 10, (1 + 20 * (step >= 30), 2, 1), PointStamped))
    graph.wait(lambda: len(fixes) == 60)
    received = "received robot/fix", "received /camera"
    graph.diagnostics("recorder_node", lambda report: all(report[each] == "60" for each in received))
    graph.stop(recorder)
    assert (fixes[29].resets, fixes[-1].resets, fixes[-1].floor, fixes[-1].zone) == (0, 1, "", "")
    recorded = read_run(tmp_path / "bag", outputs=True).outputs.fixes
    for again in (recorded["robot"], locate_all(read_run(tmp_path / "bag"))["robot"]):
        np.testing.assert_allclose(again.position, [fix.position for fix in fixes], atol=1e-4)
        assert again.resets.tolist() == [fix.resets for fix in fixes]
    played = graph.listen(PointStamped, "camera")
    graph.start("player_node", bag=tmp_path / "bag", loop=True)
    graph.wait(lambda: played)


def test_before_beside_and_after_the_ranges_each_gives_a_fix(graph, tmp_path):
    camera, fixes = start(graph, write_site(tmp_path, TAGGED))
    ranges = graph.publisher(Ranges, "ranges_corrected")
    for step in range(30):
        if 10 <= step < 20:
            ranges.publish(round_at(100 + step / 10))
            graph.wait(lambda step=step: time_of(fixes[-1]) > 99.99 + step / 10)
        camera.publish(position_at(100.05 + step / 10))
        graph.wait(lambda step=step: step >= 20 or (fixes and time_of(fixes[-1]) > 100.04 + step / 10))
    graph.wait(lambda: len(fixes) == 40)
    assert (np.diff([*map(time_of, fixes)]) > 0).all() and {fix.status for fix in fixes} == {Fix.OK}
    np.testing.assert_allclose([fix.position for fix in fixes], [PLACE] * 40, atol=0.05)


def test_with_odometry_they_localise_a_robot(graph, bare):
    links = graph.listen(TFMessage, "/tf", DEEP)
    camera, fixes = start(graph, bare, Odometry, publish_map_to_odom=True)
    tf = graph.publisher(TFMessage, "/tf", DEEP, subscribers=2)
    for step in range(300):
        tf.publish(tf_at(100 + step / 50, position=(step / 100, 0, 0)))
        if step % 5 == 0:
            camera.publish(position_at(100 + step / 50, (2, 1 + step / 100, 0), Odometry))
            graph.wait(lambda step=step: len(fixes) > step / 5)
    *_, link = graph.wait(
        lambda: [
            link
            for each in links
            for link in each.transforms
            if link.child_frame_id == "odom" and time_of(link) > 105
        ]
    )
    assert convert.xyz(link.transform.translation) == pytest.approx((2, 1, 0), abs=0.15)
    assert convert.xyzw(link.transform.rotation)[2:] == pytest.approx([0.5**0.5] * 2, abs=0.03)


def test_with_an_imu_the_poses_come_at_its_stamps_and_no_fix_is_lost(graph, tmp_path):
    site = write_site(tmp_path, "robot: {external_topic: camera, imu_topic: imu, tags: {T0: }}")
    poses = graph.listen(PoseWithCovarianceStamped, "robot/pose", DEEP)
    camera, fixes = start(graph, site)
    imu, still = graph.publisher(Imu, "imu", DEEP), Imu()
    still.linear_acceleration.z = 9.81
    graph.publisher(Ranges, "ranges_corrected").publish(round_at(100))
    graph.wait(lambda: fixes)
    for step in range(1, 101):
        still.header = convert.header(100 + step / 50)
        imu.publish(still)
        if step % 5 == 0:
            camera.publish(position_at(100 + step / 50 - 0.01))
    graph.wait(lambda: len(fixes) == 21 and time_of(poses[-1]) > 101.9 and len(poses) > 50)
    assert place_of(poses[-1]) == pytest.approx(PLACE, abs=0.05) and fixes[-1].status == Fix.OK


def test_another_frame_or_clock_is_named_and_spoils_nothing(graph, tmp_path):
    camera, fixes = start(graph, write_site(tmp_path, TAGGED))
    ranges = graph.publisher(Ranges, "ranges_corrected")
    camera.publish(position_at(5000, (5, 4, 1)))
    graph.wait(lambda: fixes)
    for frame, shift, words in (
        ("map", 5000, "s ahead of"),
        ("map", -50, "s behind"),
        ("odom", 0, "in 'odom'"),
    ):

        def publish(time, frame=frame, shift=shift):
            ranges.publish(round_at(time))
            camera.publish(position_at(time + shift, (5, 4, 1), frame=frame))

        repeat_until_reported(graph, "solver_node", words, publish)
        graph.wait(lambda: time_of(fixes[-1]) < 1000)
        assert fixes[-1].position == pytest.approx(PLACE, abs=0.05)


def test_ls_and_the_solvers_own_pose_are_refused(graph, bare):
    assert "only external positions" in graph.refusal("solver_node", site=bare, method="ls")
    bare.write_text("bodies: {robot: {external_topic: /robot/pose}}")
    assert "own output" in graph.refusal("solver_node", site=bare)
