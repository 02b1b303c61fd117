"""The launch files, wherever a full ROS 2 install provides launch_ros."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from fake_devices import write_sigmf
from geometry_msgs.msg import PointStamped, PoseWithCovarianceStamped
from node_support import ANCHORS, PLACE, distances, place_of, round_at, time_of, write_bag, write_site
from sensor_msgs.msg import JointState
from tf2_msgs.msg import TFMessage
from twaa_uwb_localization.msg import Bearing, Ranges

from twaa_uwb_localization.files.bags import Bag
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.share import share_folder

# Not imported here: `launch` changes how every later logger in the process behaves.
pytestmark = pytest.mark.skipif(not find_spec("launch_ros"), reason="needs a full ROS 2 install")

# What `ros2 launch FILE NAME:=VALUE ...` does.
LAUNCH = """
import sys
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
arguments = [tuple(word.split(":=", 1)) for word in sys.argv[2:]]
service = LaunchService(noninteractive=True)
include = IncludeLaunchDescription(sys.argv[1], launch_arguments=arguments)
service.include_launch_description(LaunchDescription([include]))
sys.exit(service.run())
"""
FAULTY_STACK = """
from launch import LaunchDescription
from launch_ros.actions import Node
from twaa_uwb_localization.nodes.starting.launching import localization
def generate_launch_description():
    return LaunchDescription([localization(), Node(package="absent", executable="absent")])
"""


@contextmanager
def launched(graph, name, status=0, folder=None, **arguments):
    words = [f"{key}:={value}" for key, value in ({"rviz": False} | arguments).items()]
    file = (folder or share_folder() / "launch") / f"{name}.launch.py"
    command = [sys.executable, "-P", "-c", LAUNCH, file, *words]
    log = graph.folder / f"{name}.log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, process_group=0) as process,
    ):
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()
            print(log.read_text())
            with pytest.raises(ProcessLookupError):  # no node is left
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == status and "Traceback" not in log.read_text()


def node_names(graph):
    return set(graph.probe.get_node_names()) - {"probe"}


def test_a_simulation_is_recorded_in_a_namespace_and_replayed(graph, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    with launched(
        graph, "simulation", namespace="lab", record=first, duration=3, use_sim_time=True
    ) as launch:
        graph.wait(lambda: launch.poll() is not None)
    with launched(graph, "replay", namespace="lab", bag=first, record=second, rate=2) as launch:
        graph.wait(lambda: launch.poll() is not None)
    for path in (first, second):
        with Bag(path) as bag:  # the end of a launch stops all nodes at once, which may cut the tail
            assert 30 < bag.topics["/lab/wearer/fix"].count <= 60
            assert 75 < bag.topics["/lab/wearer/pose"].count <= 152  # at 50 Hz, since the wearer has an IMU
            assert 450 < bag.topics["/lab/bearing"].count <= 900


@pytest.mark.parametrize("own_site", [False, True])
def test_the_simulated_range_model_serves_only_the_demos_site(graph, tmp_path, own_site):
    corrected = graph.listen(Ranges, "ranges_corrected")
    site = {"site": write_site(tmp_path)} if own_site else {}
    with launched(graph, "simulation", doa=False, **site):
        assert (set(graph.wait(lambda: corrected)[0].levels) <= {Ranges.UNCORRECTED}) == own_site


def test_the_building_is_simulated_from_the_floor_that_is_asked_for(graph):
    poses = graph.listen(PoseWithCovarianceStamped, "wearer/pose")
    corrected = graph.listen(Ranges, "ranges_corrected")
    with launched(graph, "simulation", building=True, start_floor="upper", strongest=6):
        graph.wait(lambda: corrected and len(poses) > 20)
    assert len(corrected[0].anchors) == 6 and place_of(poses[20])[2] == pytest.approx(4.2, abs=0.5)


def test_the_direction_half_runs_alone(graph):
    bearings = graph.listen(Bearing, "bearing")
    with launched(graph, "simulation", uwb=False):
        graph.wait(lambda: any(bearing.status == Bearing.TRACKING for bearing in bearings))
        graph.wait(lambda: node_names(graph) == {"sim_node", "doa_node", "marker_node"})


def test_the_position_half_runs_in_a_robots_stack(graph, tmp_path):
    poses = graph.listen(PoseWithCovarianceStamped, "robot/pose")
    parameters = tmp_path / "parameters.yaml"
    parameters.write_text("/**/solver_node: {ros__parameters: {site: overridden.yaml, publish_tf: false}}")
    with launched(graph, "localization", site=write_site(tmp_path), doa=False, params_file=parameters):
        ranges = graph.publisher(Ranges, "ranges")
        graph.probe.create_timer(0.1, lambda: ranges.publish(round_at(0.0)))
        assert place_of(graph.wait(lambda: poses)[0]) == pytest.approx(PLACE, abs=0.01)
        assert "doa_node" not in node_names(graph)


def test_a_kits_own_messages_are_replayed_and_located(graph, tmp_path):
    kit = [
        JointState(
            header=convert.header(100 + step / 10), name=list(ANCHORS), position=(1000 * distances()).tolist()
        )
        for step in range(20)
    ]
    bag = write_bag(tmp_path / "bag", [(time_of(message), "/kit", message) for message in kit])
    poses = graph.listen(PoseWithCovarianceStamped, "robot/pose")
    layout = {"range_topics": "/kit", "fields": "anchor=name,range=position", "range_unit": "mm"}
    with launched(graph, "replay", bag=bag, site=write_site(tmp_path), doa=False, loop=True, **layout):
        assert place_of(graph.wait(lambda: poses)[0]) == pytest.approx(PLACE, abs=0.01)


def test_hardware_names_a_missing_port(graph, tmp_path):
    port, site = tmp_path / "ttyACM0", write_site(tmp_path, "robot: {tags: {010: {position: [0, 0, 0]}}}")
    device = {"device": "dwm3001", "port": port, "anchors": "1,2,3,4", "tag": "010"}
    with launched(graph, "hardware", site=site, **device):
        graph.diagnostics("driver_node", lambda report: str(port) in report["message"])
        graph.diagnostics("solver_node")
        assert not node_names(graph) & {"array_node", "doa_node"}


@pytest.mark.parametrize("respawn", [False, True])
def test_a_launch_ends_when_a_node_refuses_its_settings(graph, tmp_path, respawn):
    arguments = {"site": write_site(tmp_path), "doa": False, "method": "guess", "respawn": respawn}
    with launched(graph, "localization", status=1, **arguments) as launch:
        graph.wait(lambda: launch.poll() is not None)
    log = (graph.folder / "localization.log").read_text()
    assert "method must be one of" in log and "solver_node could not start" in log


@pytest.mark.parametrize("mistyped", [{"seed": "abc"}, {"publish_map_to_odom": "maybe"}], ids=str)
def test_a_mistyped_value_is_refused_by_its_node_which_ends_the_launch(graph, mistyped):
    with launched(graph, "simulation", status=1, **mistyped) as launch:
        graph.wait(lambda: launch.poll() is not None)
    assert f"{next(iter(mistyped))} must be" in (graph.folder / "simulation.log").read_text()


def test_a_launch_names_a_missing_rviz(graph, monkeypatch):
    marker = "share/ament_index/resource_index/packages/rviz2"
    prefixes = os.environ["AMENT_PREFIX_PATH"].split(os.pathsep)
    others = [prefix for prefix in prefixes if not Path(prefix, marker).exists()]
    monkeypatch.setenv("AMENT_PREFIX_PATH", os.pathsep.join(others))
    with launched(graph, "simulation", status=1, rviz=True) as launch:
        graph.wait(lambda: launch.poll() is not None)
    assert "give rviz:=false" in (graph.folder / "simulation.log").read_text()


def test_an_error_later_in_a_launch_ends_the_nodes_before_it(graph, tmp_path):
    (tmp_path / "stack.launch.py").write_text(FAULTY_STACK)
    with launched(graph, "stack", status=1, folder=tmp_path, site=write_site(tmp_path)) as launch:
        graph.wait(lambda: launch.poll() is not None)
    assert "'absent' not found" in (graph.folder / "stack.log").read_text()


@pytest.fixture
def close_rviz(tmp_path, monkeypatch):
    """A stand-in for RViz, which ends with the status that this function is given."""
    prefix, status = tmp_path / "prefix", tmp_path / "status"
    for name in ("share/ament_index/resource_index/packages/rviz2", "lib/rviz2/rviz2"):
        (prefix / name).parent.mkdir(parents=True)
        (prefix / name).write_text(f'#!/bin/sh\nread status < "{status}"\nexit $status\n')
        (prefix / name).chmod(0o755)
    os.mkfifo(status)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(prefix), prepend=os.pathsep)
    return lambda code: status.write_text(f"{code}\n")


@pytest.mark.parametrize(("name", "status"), [("simulation", 0), ("replay", 0), ("simulation", 1)])
def test_the_end_of_rviz_ends_a_simulation_or_a_replay(graph, close_rviz, name, status):
    bag = {"bag": Path(__file__).parents[1] / "released/0.2.0/bag", "loop": True} if name == "replay" else {}
    corrected = graph.listen(Ranges, "ranges_corrected")
    with launched(graph, name, status, rviz=True, doa=False, **bag) as launch:
        graph.wait(lambda: corrected)
        close_rviz(status)
        graph.wait(lambda: launch.poll() is not None)
    assert ("give rviz:=false" in (graph.folder / f"{name}.log").read_text()) == bool(status)


def test_the_end_of_rviz_leaves_a_robots_nodes_running(graph, tmp_path, close_rviz):
    device = {"device": "dwm1001", "port": tmp_path / "ttyACM0"}
    with launched(graph, "hardware", rviz=True, site=write_site(tmp_path), **device) as launch:
        close_rviz(0)
        graph.wait(lambda: "finished cleanly" in (graph.folder / "hardware.log").read_text())
        for _ in range(2):
            graph.diagnostics("solver_node")
        assert launch.poll() is None


def test_the_simulated_robot_is_localised(graph):
    tf = graph.listen(TFMessage, "/tf")

    def links():
        return {(link.header.frame_id, link.child_frame_id) for message in tf for link in message.transforms}

    with launched(graph, "simulation", robot=True):
        graph.wait(lambda: {("map", "odom"), ("odom", "base_link")} <= links(), "map to odom")


@pytest.mark.parametrize("shape", [{"radius": 0.04}, {"positions": "0.04,0 0,-0.04 -0.04,0 0,0.04"}])
def test_hardware_passes_on_the_arrays_shape(graph, tmp_path, shape):
    wave = np.exp(2j * np.pi * 0.32 * np.cos(2.5 + np.pi / 2 * np.arange(4)))
    recording = write_sigmf(tmp_path / "circle", np.outer(wave, np.ones(300_000)))
    bearings = graph.listen(Bearing, "bearing")
    with launched(graph, "hardware", site=write_site(tmp_path), array=recording, **shape):
        assert graph.wait(lambda: bearings)[-1].angle == pytest.approx(2.5, abs=0.02)


def test_a_site_of_external_positions_alone_is_launched(graph, tmp_path):
    (site := tmp_path / "site.yaml").write_text("bodies: {robot: {external_topic: camera}}")
    poses = graph.listen(PoseWithCovarianceStamped, "robot/pose")
    with launched(graph, "localization", site=site, doa=False):
        camera = graph.publisher(PointStamped, "camera")
        graph.wait_for_publisher("robot/pose")
        camera.publish(PointStamped(header=convert.header(100), point=convert.point(PLACE)))
        assert place_of(graph.wait(poses.copy)[0]) == pytest.approx(PLACE)
        for node in ("ranging_node", "marker_node"):
            graph.diagnostics(node, lambda report: report["message"] == "ok")
