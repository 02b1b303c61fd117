"""The commands where there is no ROS. Where there is, it is hidden, and so is what Windows lacks."""

import re
import signal
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from live_support import Command, carried, site_text, walk

from twaa_uwb_localization.cli import main as commands

OLD = Path(__file__).parent / "released" / "0.1.0"
ANY_PORT = "--address=127.0.0.1:0"  # the usual one may belong to a test beside this one
NO_ROS = """
import sys
for name in ("rclpy", "twaa_uwb_localization.msg", "builtin_interfaces", "std_msgs", "geometry_msgs",
             "sensor_msgs", "nav_msgs", "tf2_msgs", "diagnostic_msgs", "ament_index_python"):
    sys.modules[name] = None
"""
COMMANDS = """
from twaa_uwb_localization.cli.main import main
for line in sys.argv[2:]:
    assert main([word.replace("OLD", sys.argv[1]) for word in line.split()]) == 0, line
"""
IMPORTS = """
import importlib, pathlib, signal
import serial  # it picks its own backend by the real system
import twaa_uwb_localization as package
for name in ("termios", "fcntl", "pty", "resource", "pwd", "grp"):
    sys.modules[name] = None
for name in ("SIGHUP", "SIGPIPE", "SIGKILL", "SIGALRM"):
    vars(signal).pop(name, None)
platform, sys.platform = sys.platform, "win32"
import twaa_uwb_localization.devices.transports.serial_port
sys.platform = platform
root = pathlib.Path(package.__file__).parent
for path in root.rglob("[!_]*.py"):
    parts = path.relative_to(root).with_suffix("").parts
    if parts[0] not in ("nodes", "msg"):
        importlib.import_module(".".join([package.__name__, *parts]))
"""


@pytest.fixture
def python(tmp_path):
    def run(script, *words):
        command = [sys.executable, "-c", NO_ROS + script, *map(str, words)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_the_commands_run(python, tmp_path):
    lines = [
        "simulate --site OLD/run/site.yaml --duration 30 --orientation site --frame-rate 0 --out walk",
        "calibrate walk --kind offsets --out model.onnx",
        "survey walk --out surveyed.yaml",
        "plan --site OLD/run/site.yaml --count 0 --height 2.5 --outline 0,0,6,5 --out judged.yaml",
        "locate OLD/bag --model model.onnx --out positions.csv",
        "doa OLD/bag --out bearings.csv",
        "evaluate OLD/bag positions.csv bearings.csv --out report.html",
        "train --methods mlp --samples 500 --iterations 2 --out models",
    ]
    done = python(COMMANDS, OLD, *lines)
    assert done.returncode == 0, done.stderr
    assert all((tmp_path / line.split()[-1]).exists() for line in lines)
    assert len((tmp_path / "positions.csv").read_text().splitlines()) == 41


def test_the_demo_runs_in_one_process_and_says_so(python, tmp_path):
    done = python(COMMANDS, OLD, "demo --building --duration 1", "demo --duration 8")
    assert done.returncode == 0 and "in one process" in done.stderr, done.stderr
    assert "RMSE" in done.stdout and "<html" in (tmp_path / "twaa-demo" / "report.html").read_text()


def test_the_live_commands_run(python, tmp_path):
    pytest.importorskip("tty", reason="the stand-in device is a pseudo-terminal")
    from fake_devices import Cable

    (tmp_path / "site.yaml").write_text(site_text() + "origin: {latitude: -33.9, longitude: -70.6}")
    flags = "--device dwm1001 --port tty --site site.yaml --duration 1"
    with carried(Cable(tmp_path / "tty"), walk), socket.socket(type=socket.SOCK_DGRAM) as reader:
        reader.bind(("127.0.0.1", 0))
        reader.settimeout(1)
        to = f"udpout://127.0.0.1:{reader.getsockname()[1]}"
        track = f"track {flags} --view {ANY_PORT} --nmea {to} --mavlink {to}"
        done = python(COMMANDS, OLD, f"listen {flags} --out ranges.csv", track)
        assert done.returncode == 0 and {reader.recv(999)[0] for _ in range(4)} == {*b"$\xfd"}, done.stderr
    assert '"status": "ok"' in done.stdout, done.stderr
    assert "1A01" in (tmp_path / "ranges.csv").read_text()


def test_the_view_serves_its_page():
    with (
        Command("view", OLD / "bag", ANY_PORT, ending=signal.SIGTERM) as view,
        closing(HTTPConnection(urlsplit(view.url()).netloc)) as server,
    ):
        server.request("GET", "/")
        assert b"<html" in server.getresponse().read()


def test_no_command_is_left_out_here():
    """This file is what runs them on other systems, and on the lowest versions of the libraries."""
    assert set(re.findall(r'"(\w+)[ "]', Path(__file__).read_text())) >= set(commands.COMMANDS)


def test_listen_names_a_missing_port(python):
    done = python(COMMANDS, OLD, "listen --device dwm1001 --port absent --duration 0.1")
    assert "twaa-uwb: cannot open absent" in done.stderr


def test_a_node_says_what_it_lacks(python):
    done = python("from twaa_uwb_localization.nodes import start; start('solver_node')")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "need ROS" in line


def test_all_but_the_nodes_imports_without_posix_modules(python):
    done = python(IMPORTS)
    assert done.returncode == 0, done.stderr
