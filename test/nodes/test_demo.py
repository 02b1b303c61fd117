"""The whole graph as separate processes, against the simulator's truth."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from live_support import Command
from node_support import DEMO_MODEL, DEMO_SITE, PATIENT, time_of, yaw_of
from twaa_uwb_localization.msg import Bearing, Fix

from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.files.bags import Bag
from twaa_uwb_localization.files.run import read_run
from twaa_uwb_localization.geometry import wrapped
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.nodes.starting.processes import STARTED

DEMO = [sys.executable, "-m", "twaa_uwb_localization", "demo"]


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_position_heading_and_bearing_follow_the_truth(graph):
    fixes, truth = graph.listen(Fix, "wearer/fix"), graph.listen(PoseStamped, "wearer/truth")
    bearings, true_bearings = graph.listen(Bearing, "bearing"), graph.listen(Bearing, "bearing_truth")
    readers = {"doa_node": {}, "ranging_node": {"model": DEMO_MODEL}, "solver_node": {}}
    for name, own in readers.items():
        graph.start(name, site=DEMO_SITE, use_sim_time=True, **PATIENT, **own)
    graph.start("sim_node", site=DEMO_SITE, publish_clock=True, rate=2, wait_for=",".join(readers))
    graph.wait(lambda: fixes and truth and bearings and true_bearings)
    fixes.clear()  # the probe may have been connected to the truth a little later
    graph.wait(lambda: len(fixes) >= 200 and time_of(truth[-1]) > time_of(fixes[199]))

    settled = fixes[40:200]
    true_poses = [
        truth[i].pose for i in np.searchsorted(list(map(time_of, truth)), list(map(time_of, settled)))
    ]
    pairs = list(zip(settled, true_poses, strict=True))
    assert rms([np.linalg.norm(fix.position - convert.xyz(pose.position)) for fix, pose in pairs]) < 0.15
    yaw_errors = wrapped(np.array([fix.yaw - yaw_of(pose.orientation) for fix, pose in pairs]))
    assert np.degrees(np.median(np.abs(yaw_errors))) < 8

    true_angle = {(time_of(bearing), bearing.gateway): bearing.angle for bearing in true_bearings}
    errors = [
        b.angle - true_angle.get((time_of(b), b.gateway), np.nan) for b in bearings if b.status == b.TRACKING
    ]
    assert np.isfinite(errors).sum() > 500 and np.degrees(np.nanmedian(np.abs(errors))) < 5


def test_the_demo_writes_a_bag_and_a_report_and_replaces_only_its_own(tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    for duration in (1, 3):
        done = subprocess.run(
            [*DEMO, "--duration", str(duration), "--out", tmp_path], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
    assert "RMSE" in done.stdout and "<html" in (tmp_path / "report.html").read_text()
    with Bag(tmp_path / "bag") as bag:
        assert bag.topics["/ranges"].count == bag.topics["/wearer/fix"].count == 60
        assert bag.topics["/correlation"].count == bag.topics["/bearing"].count == 900
    assert sorted(path.name for path in tmp_path.iterdir()) == [".demo", "bag", "notes.txt", "report.html"]

    (tmp_path / "bag" / "labels.csv").write_text("mine")
    assert main(["demo", "--out", str(tmp_path)]) == 1
    assert "choose another --out" in capsys.readouterr().err and (tmp_path / "bag" / "labels.csv").exists()


def test_the_demo_runs_in_the_building(tmp_path):
    command = [*DEMO, "--building", "--duration", "2", "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "RMSE" in done.stdout, done.stderr
    assert list(read_run(tmp_path / "bag").site.floors) == ["ground", "upper"]


@pytest.mark.parametrize("name", ["report.html", "bag", ".demo"])
def test_the_demo_refuses_to_replace_a_users_file(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert main(["demo", "--out", str(tmp_path)]) == 1
    assert (tmp_path / name).read_text() == "mine"


def test_ctrl_c_ends_the_demo_with_a_readable_bag(graph, tmp_path):
    out = tmp_path / "demo"
    command = [*DEMO, "--duration", "600", "--out", out]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as demo:
        try:
            graph.wait(lambda: any(STARTED in log.read_text() for log in out.glob(".partial-*/sim_node.log")))
            graph.wait(lambda: any(file.stat().st_size > 1e6 for file in out.glob(".partial-*/bag/*.mcap")))
        finally:
            os.killpg(demo.pid, signal.SIGINT)  # as a terminal does
        errors = demo.stderr.read()
    assert demo.returncode == 130 and "Traceback" not in errors, errors
    with Bag(out / "bag") as bag:
        assert bag.topics["/wearer/pose"].count


def test_the_demo_shows_the_walk_live_and_then_its_bag_on_the_same_page(tab, tmp_path):
    with Command(
        "demo", "--view", "--duration", 12, "--frame-rate", 10, "--out", tmp_path, ending=signal.SIGTERM
    ) as demo:
        tab.goto(demo.url())
        tab.get_by_text("Live positions").wait_for()
        tab.get_by_text("wearer ok").wait_for()
        tab.get_by_text("Recorded positions").wait_for()
        assert demo.interrupt() == 0 and "RMSE" in "".join(demo.out)
