"""Bags through the recorder, the player and the live nodes."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from node_support import DEMO_MODEL, DEMO_SITE, PATIENT, round_at, tf_at, time_of, write_bag, write_site
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState
from tf2_msgs.msg import TFMessage
from twaa_uwb_localization.msg import Bearing, Fix, Ranges, Tdoa

from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.files.bags import Bag
from twaa_uwb_localization.files.logs.positions import read_positions
from twaa_uwb_localization.files.run import read_run
from twaa_uwb_localization.nodes.base import qos
from twaa_uwb_localization.nodes.messages import convert


def replay(graph, bag, body, nodes, rate=3, **shared):
    """The fixes that the live nodes make of a bag."""
    fixes = graph.listen(Fix, f"{body}/fix")
    running = [
        graph.start(name, use_sim_time=True, **PATIENT, **shared, **own) for name, own in nodes.items()
    ]
    graph.wait_for_publisher(f"{body}/fix")
    player = graph.start("player_node", bag=bag, rate=rate, wait_for=",".join(nodes), **shared)
    assert graph.wait_for_exit(player) == 0, player.output
    for node in running:
        graph.stop(node)
    return fixes


def rms_against_locate(graph, fixes, body, tmp_path, *arguments, settling=0):
    assert main(["locate", *map(str, arguments), "--out", str(tmp_path / "offline.csv")]) == 0
    offline = read_positions(tmp_path / "offline.csv")[body]
    graph.wait(lambda: fixes and time_of(fixes[-1]) > offline.time[-1] - 1e-4, "the last fix")
    assert len(fixes) == pytest.approx(len(offline.time), rel=0.05)
    times, live = [time_of(fix) for fix in fixes], np.array([fix.position for fix in fixes])
    expected = np.column_stack([np.interp(times, offline.time, axis) for axis in offline.position.T])
    squares = np.sum((live - expected) ** 2, axis=1)
    assert np.isfinite(squares).mean() > 0.95
    rms = np.sqrt(np.nanmean(squares[np.array(times) >= times[0] + settling]))
    print(f"live against offline: {1000 * rms:.3f} mm RMS over {len(fixes)} fixes")
    return rms


@pytest.mark.parametrize("orientation", ["none", "relative"])
def test_a_simulated_bag_gives_the_same_positions_live_and_offline(graph, tmp_path, orientation):
    bag, readers = tmp_path / "bag", {"doa_node": {}, "recorder_node": {"bag": tmp_path / "bag"}}
    nodes = [graph.start(name, site=DEMO_SITE, use_sim_time=True, **own) for name, own in readers.items()]
    walk = {"duration": 6, "rate": 3, "publish_clock": True, "orientation": orientation}
    assert (
        graph.wait_for_exit(graph.start("sim_node", site=DEMO_SITE, wait_for=",".join(readers), **walk)) == 0
    )
    for node in nodes:
        graph.stop(node)

    live = {"doa_node": {}, "ranging_node": {"model": DEMO_MODEL}, "solver_node": {}}
    fixes = replay(graph, bag, "wearer", live, rate=0.5, site=DEMO_SITE)  # so that each pose is in time
    # While the first poses converge, it matters which of them has reached the ranging node.
    flags = ["--site", DEMO_SITE, "--model", DEMO_MODEL]
    assert rms_against_locate(graph, fixes, "wearer", tmp_path, bag, *flags, settling=2) < 0.01


def test_a_foreign_bag_gives_the_same_positions_live_and_offline(graph, tmp_path, recordings):
    bag, site = recordings / "bags" / "tiers-parallel1", recordings / "uwb" / "tiers-parallel1" / "site.yaml"
    pattern = "/uwb/tof/{tag}/{anchor}/distance"
    fixes = replay(
        graph, bag, "robot", {"ranging_node": {"range_topics": pattern}, "solver_node": {}}, site=site
    )
    assert (
        rms_against_locate(graph, fixes, "robot", tmp_path, bag, "--site", site, "--range-topics", pattern)
        < 0.01
    )


def test_the_player_leaves_out_results_latches_static_frames_and_loops(graph, tmp_path):
    messages = [
        (100.0, "/tf_static", tf_at(0, parent="base_link", child="imu")),
        (100.0, "/tf_static", tf_at(0, parent="base_link", child="laser")),
        (100.1, "/tf", tf_at(100.1, parent="map", child="robot_uwb")),
        (100.1, "/tf", tf_at(100.1, parent="map", child="odom")),
        (100.1, "/tf", tf_at(100.1)),
        (100.2, "/ranges", round_at(0.0)),
        (100.2, "/ranges_corrected", round_at(100.2)),
        (100.2, "/robot/fix", Fix()),
        (100.2, "/bearing_fused", Bearing()),
        (100.2, "/tdoa", Tdoa()),
        (100.2, "/initialpose", PoseWithCovarianceStamped()),
        (100.2, "/robot/pose", PoseWithCovarianceStamped()),
        (100.2, "/amcl_pose", PoseWithCovarianceStamped()),
    ]
    ranges, tf, clock = (
        graph.listen(Ranges, "ranges"),
        graph.listen(TFMessage, "/tf"),
        graph.listen(Clock, "/clock"),
    )
    player = graph.start(
        "player_node", bag=write_bag(tmp_path / "bag", messages), loop=True, skip_map_to_odom=True
    )
    graph.wait(lambda: len(ranges) > 2 and tf and clock and graph.probe.count_publishers("/amcl_pose"))

    assert time_of(ranges[0]) == pytest.approx(100.2)  # the missing stamp is the receive time
    assert all(100 <= convert.seconds(tick.clock) < 101 for tick in clock)
    assert {link.child_frame_id for message in tf for link in message.transforms} == {"base_link"}
    assert not any(map(graph.probe.count_publishers, ["/ranges_corrected", "/robot/fix", "/robot/pose"]))
    graph.wait(lambda: all(map(graph.probe.count_publishers, ["/tdoa", "/initialpose"])))
    assert not graph.probe.count_publishers("/bearing_fused")
    static = graph.listen(TFMessage, "/tf_static", qos.STATIC_TF)
    assert [link.child_frame_id for link in graph.wait(lambda: static)[0].transforms] == ["imu", "laser"]
    graph.stop(player)


def test_ctrl_c_leaves_a_readable_bag_with_further_topics(graph, tmp_path):
    recorder = graph.start("recorder_node", bag=tmp_path / "bag", site=write_site(tmp_path), topics="/slam")
    ranges, slam = graph.publisher(Ranges, "ranges"), graph.publisher(PoseWithCovarianceStamped, "/slam")
    graph.diagnostics("recorder_node")
    for step in range(200):
        ranges.publish(round_at(100 + step))
    slam.publish(PoseWithCovarianceStamped())
    graph.diagnostics("recorder_node", lambda r: (r["received ranges"], r["received /slam"]) == ("200", "1"))
    graph.stop(recorder)
    with Bag(tmp_path / "bag") as bag:
        stamps = [time_of(bag.decode(topic, data)) for topic, _, data in bag.messages(["/ranges"])]
        assert stamps == list(range(100, 300)) and bag.topics["/slam"].count == 1


def test_a_killed_recorder_leaves_a_bag_that_is_read_and_played(graph, tmp_path):
    bag, site = tmp_path / "bag", write_site(tmp_path, "robot: {tags: {T0: }, imu_topic: imu}")
    recorder = graph.start("recorder_node", bag=bag, site=site, range_topics="/kit")
    head = convert.header(100, "base_link")
    sent = {
        "ranges": round_at(100),
        "tdoa": Tdoa(header=head, tag="T0", anchors=["A1"], references=["A0"], differences=[0.5]),
        "imu": Imu(header=head),
        "bearing_fused": Bearing(header=head),
        "initialpose": PoseWithCovarianceStamped(header=head),
        "/kit": JointState(header=head, name=["A0"], position=[2.0]),
    }
    publishers = {topic: graph.publisher(type(message), topic) for topic, message in sent.items()}
    graph.diagnostics("recorder_node")
    for topic, message in sent.items():
        publishers[topic].publish(message)
    graph.diagnostics(
        "recorder_node", lambda report: all(report[f"received {topic}"] == "1" for topic in sent)
    )
    graph.diagnostics("recorder_node")  # a second later
    graph.kill(recorder)

    run = read_run(bag, site=site)
    assert (len(run.ranges.time), run.tdoa.difference.tolist(), len(run.imu["robot"].time)) == (6, [0.5], 1)
    with Bag(bag) as opened:
        assert {"/bearing_fused", "/initialpose"} < set(opened.topics)
    ranges, kit = graph.listen(Ranges, "ranges"), graph.listen(JointState, "/kit")
    graph.start("player_node", bag=bag, loop=True, range_topics="/kit")
    graph.wait(lambda: ranges and kit)
    assert (ranges[0], kit[0]) == (sent["ranges"], sent["/kit"])
