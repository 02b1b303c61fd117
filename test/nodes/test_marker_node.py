import math

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from node_support import ANCHORS, PLACE, round_at, write_site
from rclpy.qos import QoSProfile
from scipy.spatial.transform import Rotation
from twaa_uwb_localization.msg import Bearing, Fix, Ranges
from visualization_msgs.msg import Marker, MarkerArray

from twaa_uwb_localization.doa.beam import beam_weights, line_positions
from twaa_uwb_localization.estimation.health import Health
from twaa_uwb_localization.estimation.rows import blank_ranges
from twaa_uwb_localization.estimation.settings import SolverSettings
from twaa_uwb_localization.estimation.solver import Solver
from twaa_uwb_localization.nodes.base.diagnostics import Diagnostics
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.nodes.messages.arrays import steered_bearing
from twaa_uwb_localization.nodes.messages.checkups import anchor_values, diagnostic_news
from twaa_uwb_localization.nodes.messages.markers import marker
from twaa_uwb_localization.site import Beacon, Site
from twaa_uwb_localization.view.scene import FINE, UNHEARD, Moment, Pose, Scene, worst
from twaa_uwb_localization.view.shapes import Painter
from twaa_uwb_localization.view.solved import close_window


def layer(picture, name):
    return [marker for marker in picture.markers if marker.ns == name and marker.action == Marker.ADD]


def fix_at(time, yaw=math.nan):
    return Fix(
        header=convert.header(time, "map"),
        body="robot",
        status=Fix.OK,
        position=np.array(PLACE),
        covariance=np.diag([0.01] * 3).ravel(),
        yaw=yaw,
        yaw_sigma=0.1,
        rejected=["A1"],
    )


def test_it_listens_only_while_watched_and_a_late_subscriber_gets_the_anchors(graph, tmp_path):
    node = graph.start("marker_node", site=write_site(tmp_path))
    graph.diagnostics("marker_node")
    assert graph.probe.count_subscribers("/ranges_corrected") == 0

    pictures = []
    watcher = graph.probe.create_subscription(MarkerArray, "markers", pictures.append, QoSProfile(depth=5))
    graph.wait(lambda: pictures and graph.probe.count_subscribers("/ranges_corrected"))
    assert {marker.text for marker in layer(pictures[0], "anchors")} - {""} == set(ANCHORS)

    graph.probe.destroy_subscription(watcher)
    graph.wait(lambda: not graph.probe.count_subscribers("/ranges_corrected"))
    graph.stop(node)


def test_the_picture_shows_every_layer_and_forgets_what_stops(graph, tmp_path):
    graph.start("marker_node", site=write_site(tmp_path))
    pictures = graph.listen(MarkerArray, "markers")
    fixes, ranges = graph.publisher(Fix, "robot/fix"), graph.publisher(Ranges, "ranges_corrected")
    bearings = graph.publisher(Bearing, "bearing")
    fused = graph.publisher(Bearing, "bearing_fused")
    circle = 0.3 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    angle, yaw, stamps = math.radians(30), 1.0, iter(np.arange(100, 10_000, 0.2))

    behind = math.radians(-150)

    def publish():
        head, weights = convert.header(next(stamps), "array"), beam_weights(angle, line_positions(4, 0.5))
        fixes.publish(fix_at(convert.seconds(head.stamp), yaw))
        ranges.publish(round_at(100.0))
        bearings.publish(
            convert.bearing_message(head, "", "", Bearing.TRACKING, angle, weights=weights, spacing=0.5)
        )
        fused.publish(steered_bearing(head, "", "", Bearing.TRACKING, behind, 0.1, circle, planar=True))

    timer = graph.probe.create_timer(0.05, publish)
    wanted = ("position", "uncertainty", "heading", "trail", "ranges", "bearing", "beam", "beam_fused")
    graph.wait(lambda: pictures and all(layer(pictures[-1], name) for name in wanted))
    picture = pictures[-1]
    timer.cancel()

    for name, wanted_angle in {
        "bearing": angle,
        "beam": angle,
        "bearing_fused": behind,
        "beam_fused": behind,
    }.items():
        reach = np.array([convert.xyz(point) for point in layer(picture, name)[0].points]) - PLACE
        x, y, _ = reach[np.argmax(np.linalg.norm(reach, axis=1))]
        assert math.atan2(y, x) == pytest.approx(yaw + wanted_angle, abs=1e-6)
    kept, rejected = layer(picture, "ranges")
    assert len(kept.points) == 10 and convert.xyz(rejected.points[0]) == ANCHORS["A1"]
    assert convert.xyz(kept.points[1]) == pytest.approx(PLACE)
    graph.wait(
        lambda: any(m.ns == "bearing" and m.action == Marker.DELETE for p in pictures for m in p.markers)
    )


def test_the_ellipsoid_is_longest_where_the_fix_is_least_sure():
    pose = Pose("robot", 1.0, np.array(PLACE), np.diag([0.01, 1.0, 0.04]), math.nan, math.nan, Fix.OK)
    shapes = Painter(Site({}, {})).shapes(Moment({"robot": pose}))
    (ellipsoid,) = [marker(shape, "map") for shape in shapes if shape.layer == "uncertainty"]
    axes = Rotation.from_quat(convert.xyzw(ellipsoid.pose.orientation)).as_matrix()
    assert np.abs(axes @ convert.xyz(ellipsoid.scale)) == pytest.approx(2 * 2.796 * np.array([0.1, 1.0, 0.2]))


def test_the_anchors_health_and_the_nodes_faults_reach_the_scene():
    site = Site({name: Beacon(place) for name, place in ANCHORS.items()}, {}).with_bodies(["T0"])
    solver = Solver(site, "T0", SolverSettings())
    health, rows = Health(solver), blank_ranges(5)
    rows["anchor"], rows["ends_round"][-1] = range(5), True  # the last one is not heard
    rows["range"] = np.linalg.norm(np.subtract(list(ANCHORS.values())[:5], PLACE), axis=1)
    health.record(solver.add(rows))
    node = Diagnostics()
    node.values |= anchor_values(close_window(health))
    node.warn("device", "lost the port")
    report = DiagnosticArray(status=[node.status("ours/solver_node: status")])

    scene = Scene(0.0)
    assert not list(diagnostic_news(report, "/theirs"))
    scene.tell(*diagnostic_news(report, "/ours"))
    moment = scene.moment()
    assert [verdict.rank for verdict in worst(moment.checkups).values()] == [*5 * [FINE], UNHEARD]
    assert moment.notices == ("lost the port",)
