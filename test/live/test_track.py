import errno
import fcntl
import io
import os
import signal
import subprocess
import sys
import time
from threading import Event

import numpy as np
import pytest
from fake_devices import Cable
from live_support import ANCHORS, PATIENCE, Command, carried, site_text, walk

from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.devices.protocol import Reading, Report
from twaa_uwb_localization.files.logs.positions import read_positions
from twaa_uwb_localization.files.models import read_range_model
from twaa_uwb_localization.files.site import parse_site, read_site
from twaa_uwb_localization.live import printer
from twaa_uwb_localization.live.tracker import Tracker
from twaa_uwb_localization.pipeline import locate_all
from twaa_uwb_localization.records import Run
from twaa_uwb_localization.share import share_folder
from twaa_uwb_localization.sim.scenario import Simulation
from twaa_uwb_localization.sim.settings import SimulationSettings

TWO = """bodies:
  cart: {height: [0.9, 1.1], tags: {T0: {position: [0, 0, 0]}}}
  "=box": {height: [0.9, 1.1], tags: {T1: {position: [0, 0, 0]}}}"""


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site.yaml").write_text(site_text(TWO))
    return tmp_path / "site.yaml"


def test_two_devices_a_pulled_cable_and_a_kill(site, tmp_path):
    cables, out, log = [Cable(tmp_path / name) for name in "ab"], tmp_path / "p.csv", tmp_path / "r.csv"
    ports = ["--port", cables[0].path, "--tag", "T0", "--port", cables[1].path, "--tag", "T1"]
    words = ["track", "--device", "dwm1001", *ports, "--site", site, "--out", out, "--log", log]

    def count(body):
        return sum(fix["body"] == body for fix in track.fixes)

    with carried(cables[0], walk), Command(*words) as track:
        with carried(cables[1], lambda _: (2.0, 3.0, 1.0)):
            track.wait(lambda: count("=box") > 10)
        walked = count("cart")
        track.wait(lambda: str(cables[1].path) in "".join(track.err) and count("cart") > walked + 10)
        before = count("=box")
        with carried(cables[1], lambda _: (2.0, 3.0, 1.0)):
            track.wait(lambda: count("=box") > before + 10)

    truth = {"cart": walk, "=box": lambda _: (2.0, 3.0, 1.0)}
    errors = [np.subtract([f["x"], f["y"], f["z"]], truth[f["body"]](f["time"])) for f in track.fixes]
    assert np.median(np.linalg.norm(errors, axis=1)) < 0.2
    assert track.fixes[0]["resets"] == 0
    assert {fix["yaw"] for fix in track.fixes} == {None} and "NaN" not in "".join(track.out)

    again = tmp_path / "again.csv"
    assert main(["locate", str(log), "--site", str(site), "--out", str(again)]) == 0
    for file in (again, out):
        assert file.read_text().partition("\n")[0] + ",resets" == ",".join(track.fixes[0])
    for body in truth:
        printed = [[fix[axis] for axis in "xyz"] for fix in track.fixes if fix["body"] == body]
        for file in (out, again):
            np.testing.assert_allclose(
                read_positions(file)[body].position[: len(printed)], printed, atol=2e-3
            )


def test_a_reader_that_leaves_ends_it_quietly(site, tmp_path):
    cable = Cable(tmp_path / "tty")
    words = ["track", "--device", "dwm1001", "--port", cable.path, "--tag", "T0", "--site", site]
    command = [sys.executable, "-m", "twaa_uwb_localization", *words]
    with carried(cable, walk), subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as track:
        assert '"body": "cart"' in track.stdout.readline()
        track.stdout.close()
        assert track.wait(60) == 0 and "Error" not in track.stderr.read()


def test_so_does_one_that_leaves_as_on_windows(site, tmp_path, monkeypatch):
    class Closed(io.BytesIO):
        def write(self, data):
            raise OSError(errno.EINVAL, "Invalid argument")

    cable = Cable(tmp_path / "tty")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(Closed()))
    with carried(cable, walk):
        assert main(f"track --device dwm1001 --port {cable.path} --tag T0 --site {site}".split()) == 0


@pytest.mark.parametrize("ending", ["duration", "Ctrl-C"])
def test_it_ends_with_whole_logs_though_nobody_reads(site, tmp_path, ending):
    cable, out, log = Cable(tmp_path / "tty"), tmp_path / "p.csv", tmp_path / "r.csv"
    words = f"track --device dwm1001 --port {cable.path} --tag T0 --site {site} --out {out} --log {log}"
    command = [sys.executable, "-m", "twaa_uwb_localization", *words.split()]
    command += ["--duration", "3"] * (ending == "duration")
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    os.write(writer, bytes(4096))

    def rows(path):
        return len(path.read_text().splitlines()) - 1 if path.exists() else 0

    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    with carried(cable, walk), subprocess.Popen(command, stdout=writer, stderr=writer, env=buffered) as track:
        try:
            deadline = time.monotonic() + PATIENCE
            while rows(out) < 30:
                assert time.monotonic() < deadline
                time.sleep(0.05)
            if ending == "Ctrl-C":
                track.send_signal(signal.SIGINT)
            assert track.wait(PATIENCE) == 0
        finally:
            track.kill()
            os.close(reader), os.close(writer)
    assert rows(log) == len(ANCHORS) * rows(out)


def test_a_slow_reader_gets_every_line(monkeypatch):
    class Slow(io.BytesIO):
        def write(self, data):
            time.sleep(0.02)
            return super().write(data)

    monkeypatch.setattr(printer, "PATIENCE", 0.5)
    lines, stream = [f"{number:3000}\n" for number in range(50)], io.TextIOWrapper(Slow())
    output = printer.Printer(stream)
    for line in lines:
        output.write(line)
    output.drain(Event())
    assert stream.buffer.getvalue().decode() == "".join(lines)


def tracked(site, reports, model=None):
    fixes = []
    tracker = Tracker(site, model, LocateSettings(), lambda solver, fix, _: fixes.append((solver.body, fix)))
    for stamp, report in reports:
        tracker.add(stamp, report)
    tracker.flush(everything=True)
    return fixes


def test_a_model_gives_what_it_gives_in_locate():
    site = read_site(share_folder() / "config" / "demo_site.yaml")
    model = read_range_model(share_folder() / "models" / "range_simulated.onnx")
    log = Simulation(site, SimulationSettings(frame_rate=0)).advance(5).ranges
    columns = (np.array(log.anchors)[log.anchor], log.range, log.rx_power, log.first_path_power)
    reports = [
        (stamp, Report("T0", tuple(map(Reading, *(column[log.time == stamp] for column in columns)))))
        for stamp in np.unique(log.time)
    ]
    live = np.array([fix["position"] for _, fix in tracked(site, reports, model)])
    with_model, without = (locate_all(Run(site, log), each)["wearer"].position for each in (model, None))
    assert np.abs(live - with_model).mean() < 0.005 < np.abs(live - without).mean() / 2


def test_each_tag_is_a_body_where_the_site_has_none_and_strangers_are_named_once(caplog):
    def report(tag, place):
        readings = [Reading(name, np.linalg.norm(np.subtract(at, place))) for name, at in ANCHORS.items()]
        return Report(tag, (*readings, Reading("FFFF", 3.0)))

    places = {"7": (1.0, 1.0, 1.0), "8": (5.0, 4.0, 1.0), "1A01": (0.0, 0.0, 2.5)}
    reports = [(step / 10, report(*pair)) for step in range(5) for pair in places.items()]
    last = dict(tracked(parse_site(site_text("")), reports))
    assert list(last) == ["7", "8"]
    for body, fix in last.items():
        np.testing.assert_allclose(fix["position"][:2], places[body][:2], atol=0.1)
    assert caplog.text.count("FFFF") == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--port a --tag T0 --duration 0.1", "cannot open a"),
        ("--port a", "which of the site's tags"),
        ("--port a --port b --tag T0", "would both be tag T0"),
        ("--port a --port ./a --tag T0 --tag T1", "given twice"),
        ("--port a --tag T0 --tag T1", "once for each --port"),
        ("--port a --tag T0 --out x.csv --log x.csv", "a file of its own"),
        ("--port a --tag T0 --out x.json", "not .json"),
    ],
)
def test_what_cannot_work_is_named(site, capsys, monkeypatch, words, cause):
    monkeypatch.chdir(site.parent)
    assert main(["track", "--device", "dwm1001", "--site", str(site), *words.split()]) == 1
    assert cause in capsys.readouterr().err and [*site.parent.iterdir()] == [site]
