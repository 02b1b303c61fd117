"""What release 0.2.0 wrote still opens whole. Both bags and `run` hold the same walk."""

from pathlib import Path

import numpy as np
import pytest
from rclpy.serialization import deserialize_message
from released_support import bearing_error, column, figures, position_error
from sensor_msgs.msg import Imu
from twaa_uwb_localization.msg import Fix, Ranges, Tdoa

from twaa_uwb_localization.files.bags import Bag
from twaa_uwb_localization.files.logs.positions import read_positions
from twaa_uwb_localization.files.run import read_run
from twaa_uwb_localization.files.site import read_site
from twaa_uwb_localization.records import FixStatus

OLD = Path(__file__).with_name("0.2.0")
BAG, TDOA_BAG, RUN, WHEELED, TRACK = (OLD / name for name in ("bag", "bag_tdoa", "run", "run_tdoa", "track"))
TRUTH = np.loadtxt(RUN / "truth.tum")
IMU = np.loadtxt(RUN / "imu.csv", delimiter=",", skiprows=1)


def places(path):
    return np.column_stack([column(path, axis) for axis in "xyz"])


@pytest.mark.parametrize(("path", "total"), [(BAG, 1989), (TDOA_BAG, 1926)], ids=["ranges", "tdoa"])
def test_every_message_of_a_bag_decodes(path, total):
    with Bag(path) as bag:
        assert len([bag.decode(topic, data) for topic, _, data in bag.messages(list(bag.topics))]) == total


@pytest.mark.parametrize("path", [RUN, BAG, TDOA_BAG], ids=lambda path: path.name)
def test_the_imu_and_the_truth_are_read(path):
    run = read_run(path)
    imu, truth = run.imu["wearer"], run.truth["wearer"]
    read = np.column_stack([imu.time - truth.time[0], imu.acceleration, imu.angular_rate])
    np.testing.assert_allclose(read, IMU, atol=1e-5)
    np.testing.assert_allclose(truth.position, TRUTH[:, 1:4], atol=1e-5)
    assert run.site.bodies["wearer"].imu_topic == "wearer/imu"


@pytest.mark.parametrize(
    ("path", "table"), [(RUN, RUN), (BAG, RUN), (TRACK, TRACK)], ids=lambda path: path.name
)
def test_every_range_is_read(path, table):
    log, table = read_run(path).ranges, table / "ranges.csv"
    assert list(np.array(log.anchors)[log.anchor]) == list(column(table, "anchor", str))
    np.testing.assert_allclose(log.range, column(table, "range"), atol=1e-4)
    times = column(table, "time")
    np.testing.assert_allclose(log.time - log.time[0], times - times[0], atol=1e-5)


def test_a_bags_time_differences_keep_their_anchors_and_their_sign():
    run = read_run(TDOA_BAG)
    log = run.tdoa
    anchors = np.array([run.site.anchors[name].position for name in log.anchors])
    chest = TRUTH[np.rint((log.time - log.time[0]) * 20).astype(int), 1:4] + (0, 0, 0.35)
    to_anchor, to_reference = (
        np.linalg.norm(anchors[end] - chest, axis=1) for end in (log.anchor, log.reference)
    )
    assert len(log.time) == 400 and np.median(np.abs(log.difference - to_anchor + to_reference)) < 0.3


def test_a_runs_time_differences_and_odometry_are_read():
    run, table = read_run(WHEELED), WHEELED / "tdoa.csv"
    np.testing.assert_allclose(run.tdoa.difference, column(table, "difference"))
    for end in ("anchor", "reference"):
        assert list(np.array(run.tdoa.anchors)[getattr(run.tdoa, end)]) == list(column(table, end, str))
    np.testing.assert_allclose(run.odometry["wearer"].position, np.loadtxt(WHEELED / "odometry.tum")[:, 1:4])


@pytest.mark.parametrize(
    ("path", "last_fix", "fused", "last_angles"),
    [
        (BAG, [4.7454, 1.5446, 0.9982, 3.0874, 0.0210, 0.0037], 594, [-2.6479, -0.9752, 0.5216]),
        (TDOA_BAG, [4.5772, 1.6176, 0.8997, 3.0994, 0.0225, 0.0249], 579, [-2.6754, -1.0077, 0.5401]),
    ],
    ids=["ranges", "tdoa"],
)
def test_a_bags_fixes_and_fused_bearings_are_read(path, last_fix, fused, last_angles):
    outputs = read_run(path, outputs=True).outputs
    fixes, bearings = outputs.fixes["wearer"], outputs.fused_bearings
    assert list(fixes.status) == [FixStatus.OK] * 40
    read = [*fixes.position[-1], fixes.yaw[-1], fixes.yaw_sigma[-1], fixes.covariance[-1, 2, 2]]
    assert read == pytest.approx(last_fix, abs=1e-4)
    assert len(bearings.time) == fused and bearings.planar.all()
    assert list(bearings.gateway[-3:]) == ["G0", "G1", "G2"]
    assert bearings.angle[-3:] == pytest.approx(last_angles, abs=1e-4)


def test_evaluate_scores_recorded_and_saved_results(evaluate):
    table = evaluate(BAG)
    assert figures(table, "wearer recorded")[:3] == [0.075, 0.057, 0.049]
    assert figures(table, "corrected")[:2] == [0.070, -0.014]
    table = evaluate(TDOA_BAG)
    assert figures(table, "wearer recorded")[:3] == [0.211, 0.190, 0.091]
    assert figures(table, "wearer G0 fused") == [2.1, 1.2, 3.4]
    table = evaluate(RUN, OLD / "positions.csv", OLD / "bearings.csv")
    assert figures(table, "wearer positions.csv")[:3] == [0.135, 0.116, 0.070]
    assert figures(table, "wearer G2 bearings.csv") == [1.6, 1.0, 3.2]


@pytest.mark.parametrize("path", [BAG, TDOA_BAG], ids=["ranges", "tdoa"])
def test_locate_and_doa_follow_the_walk(command, path):
    assert position_error(command("locate", path), TRUTH) < 0.4  # with no range model
    assert bearing_error(command("doa", path, out="bearings.csv"), np.load(RUN / "frames.npz")["angle"]) < 5


def test_the_player_publishes_the_imu_and_the_time_differences(graph):
    imu, tdoa = graph.listen(Imu, "wearer/imu"), graph.listen(Tdoa, "tdoa")
    player = graph.start("player_node", bag=TDOA_BAG, loop=True)
    graph.wait(lambda: len(imu) >= 200 and len(tdoa) >= 40)  # one whole pass, wherever it is joined
    graph.stop(player)
    played = sorted(message.linear_acceleration.x for message in imu[:200])
    np.testing.assert_allclose(played, np.sort(IMU[:, 1]), atol=1e-5)
    played = np.sort(np.concatenate([message.differences for message in tdoa[:40]]))
    np.testing.assert_allclose(played, np.sort(read_run(TDOA_BAG).tdoa.difference))


def test_ranges_and_fixes_become_todays_messages_with_the_new_fields_empty():
    with Bag(BAG) as bag:
        ranges, fixes = (
            [deserialize_message(bag.as_today(topic, data), kind) for _, _, data in bag.messages([topic])]
            for topic, kind in (("/ranges", Ranges), ("/wearer/fix", Fix))
        )
    measured = np.concatenate([message.ranges for message in ranges])
    np.testing.assert_allclose(measured, column(RUN / "ranges.csv", "range"), atol=1e-4)
    assert not any(message.azimuths for message in ranges)
    assert [(fix.status, fix.resets, fix.floor, fix.zone) for fix in fixes] == [(Fix.OK, 0, "", "")] * 40


def test_tracks_logs_are_read_and_solved_again(command):
    logged, fixes = places(TRACK / "positions.csv"), read_positions(TRACK / "positions.csv")["cart"]
    np.testing.assert_allclose(fixes.position, logged)
    assert list(fixes.status) == [FixStatus.OK] * 43 and np.isnan(fixes.yaw).all()
    again = command("locate", TRACK / "ranges.csv", "--site", TRACK / "site.yaml")
    assert np.median(np.linalg.norm(places(again) - logged, axis=1)) < 0.15


def test_a_surveyed_site_keeps_its_sigmas_and_locates(command):
    path = OLD / "surveyed_site.yaml"
    site = read_site(path)
    assert len(site.anchors) == 12 and site.gateways["G1"].position == (1.5, 7.0, 1.6)
    assert site.anchors["A0"].position == (-0.0844, -0.1078, 2.7991)
    assert site.anchors["A0"].sigma == (0.1143, 0.0956, 0.0299)
    assert site.bodies == read_site(RUN / "site.yaml").bodies
    assert position_error(command("locate", RUN, "--site", path), TRUTH) < 0.3


@pytest.mark.parametrize(
    ("kind", "median"),
    [
        ("pattern", 0.044),
        ("paper", 0.073),
        ("offsets", 0.093),
        ("no_truth", 0.069),
        ("standing", 0.082),
        ("taped", 0.081),
    ],
)
def test_a_range_model_corrects_as_it_did(evaluate, kind, median):
    model = OLD / f"range_{kind}.onnx"
    table = evaluate(RUN, "--method", "tracker", "--orientation", RUN / "truth.tum", "--model", model)
    _, bias, median_now, _ = figures(table, f"range_{kind}")
    assert abs(bias) < 0.05 and median_now < median + 0.015  # both are 0.203 m with no model


@pytest.mark.parametrize("method", ["hsnn_soft", "hsnn", "mlp"])
def test_a_direction_model_gives_bearings(command, method):
    frames = OLD / "doa_frames.npz"
    bearings = command("doa", frames, "--models", OLD / "doa_models", "--method", method)
    assert bearing_error(bearings, np.load(frames)["angle"]) < 3
