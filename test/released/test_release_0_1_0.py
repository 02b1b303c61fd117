"""What release 0.1.0 wrote still opens whole. The bag and the run hold the same walk."""

from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from released_support import bearing_error, column, figures, position_error
from tf2_msgs.msg import TFMessage
from twaa_uwb_localization.msg import Bearing, CorrelationFrame, Ranges

from twaa_uwb_localization.files.run import read_run
from twaa_uwb_localization.files.site import read_site

OLD = Path(__file__).with_name("0.1.0")
BAG, RUN = OLD / "bag", OLD / "run"
TRUTH = np.loadtxt(RUN / "truth.tum")
FRAMES = dict(np.load(RUN / "frames.npz"))


@pytest.mark.parametrize("path", [RUN, BAG], ids=["run", "bag"])
def test_every_measurement_is_read(path):
    run = read_run(path)
    log, table = run.ranges, RUN / "ranges.csv"
    assert list(np.array(log.anchors)[log.anchor]) == list(column(table, "anchor", str))
    for name in ("range", "rx_power", "first_path_power"):
        np.testing.assert_allclose(getattr(log, name), column(table, name), atol=1e-4)
    np.testing.assert_allclose(log.time - log.time[0], column(table, "time"), atol=1e-5)
    np.testing.assert_allclose(run.truth["wearer"].position, TRUTH[:, 1:4], atol=1e-5)
    assert len(run.orientation["wearer"].time) == 80
    assert run.site.anchors["A4"].position == (9.0, 2.3, 0.5) and list(run.site.gateways) == [
        "G0",
        "G1",
        "G2",
    ]


@pytest.mark.parametrize("path", [RUN, BAG], ids=["run", "bag"])
def test_locate_and_doa_follow_the_walk(command, path):
    assert position_error(command("locate", path, "--model", OLD / "range_pattern.onnx"), TRUTH) < 0.12
    assert bearing_error(command("doa", path, out="bearings.csv"), FRAMES["angle"]) < 5


def test_evaluate_scores_the_results_in_the_bag(evaluate):
    table = evaluate(BAG)
    assert figures(table, "wearer recorded")[:3] == [0.072, 0.049, 0.054]
    assert figures(table, "raw")[:2] == [0.297, 0.203]
    assert figures(table, "corrected")[:2] == [0.073, -0.023]
    assert figures(table, "wearer G2 recorded") == [1.6, 1.0, 3.1]


def test_evaluate_scores_saved_results(evaluate):
    table = evaluate(RUN, OLD / "positions.csv", OLD / "bearings.csv")
    assert figures(table, "wearer positions.csv")[:3] == [0.088, 0.033, 0.082]
    assert figures(table, "wearer G2 bearings.csv") == [1.6, 1.0, 3.1]


def test_the_player_publishes_the_bag_in_todays_messages(graph):
    kinds = {"ranges": Ranges, "correlation": CorrelationFrame, "bearing": Bearing, "/tf": TFMessage}
    heard = [graph.listen(kind, topic) for topic, kind in (kinds | {"wearer/truth": PoseStamped}).items()]
    player = graph.start("player_node", bag=BAG, play_bearings=True, loop=True)
    counts = 40, 120, 120, 80, 80
    graph.wait(lambda: all(len(messages) >= count for messages, count in zip(heard, counts, strict=True)))
    graph.stop(player)

    def stamp(message):
        time = getattr(message, "transforms", [message])[0].header.stamp
        return time.sec, time.nanosec

    # Discovery may lose the start of the first pass, which the second then supplies.
    ranges, frames, bearings, links, truth = (
        sorted(messages[:count], key=stamp) for messages, count in zip(heard, counts, strict=True)
    )
    measured = np.concatenate([message.ranges for message in ranges])
    np.testing.assert_allclose(measured, column(RUN / "ranges.csv", "range"), atol=1e-4)
    matrices = [np.array(frame.real) + 1j * np.array(frame.imag) for frame in frames]
    np.testing.assert_allclose(np.reshape(matrices, (-1, 4, 4)), FRAMES["correlation"], rtol=1e-5)
    assert {(frame.spacing_min, frame.spacing_max, frame.snapshots) for frame in frames} == {(0.3, 0.5, 300)}
    angles = [bearing.angle for bearing in bearings]
    np.testing.assert_allclose(angles, column(OLD / "bearings.csv", "angle"), atol=1e-4)
    assert (bearings[-1].gateway, len(bearings[-1].weights_imag), bearings[-1].spacing) == ("G2", 4, 0.4)
    np.testing.assert_allclose([message.pose.position.x for message in truth], TRUTH[:, 1], atol=1e-5)
    assert len(set(map(stamp, links))) == 80


def test_a_surveyed_site_keeps_its_sigmas_and_locates(command):
    path = OLD / "surveyed_site.yaml"
    site = read_site(path)
    assert len(site.anchors) == 12 and site.gateways["G1"].position == (1.5, 7.0, 1.6)
    assert site.anchors["A0"].position == (-0.1688, -0.1065, 2.8216)
    assert site.anchors["A0"].sigma == (0.0488, 0.0483, 0.0412)
    body = site.bodies["wearer"]
    assert (body.reference, body.height, body.tags["T0"].position) == ("map", (0.8, 1.2), (0.12, 0.0, 0.35))
    assert position_error(command("locate", RUN, "--site", path), TRUTH) < 0.3


@pytest.mark.parametrize(
    ("kind", "median"), [("pattern", 0.040), ("paper", 0.035), ("offsets", 0.100), ("no_truth", 0.108)]
)
def test_a_range_model_corrects_as_it_did(evaluate, kind, median):
    table = evaluate(RUN, "--method", "tracker", "--model", OLD / f"range_{kind}.onnx")
    _, bias, median_now, _ = figures(table, f"range_{kind}")
    assert abs(bias) < 0.05 and median_now < median + 0.015  # both are 0.203 m with no model


@pytest.mark.parametrize("method", ["hsnn_soft", "hsnn", "mlp"])
def test_a_direction_model_gives_bearings(command, method):
    frames = OLD / "doa_frames.npz"
    bearings = command("doa", frames, "--models", OLD / "doa_models", "--method", method)
    assert bearing_error(bearings, np.load(frames)["angle"]) < 3
