"""`track` and `listen` on JSON, and what `locate` makes of their logs."""

import json
import os
import socket
import threading
from contextlib import contextmanager
from itertools import count

import numpy as np
import pytest
from live_support import ANCHORS, site_text, walk
from network_support import free_port

from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.devices.protocol import Position, Reading, Report
from twaa_uwb_localization.files.logs.positions import read_positions
from twaa_uwb_localization.files.run import read_run
from twaa_uwb_localization.files.site import parse_site
from twaa_uwb_localization.live import health
from twaa_uwb_localization.live.tracker import Tracker
from twaa_uwb_localization.view import panel
from twaa_uwb_localization.view.scene import Scene, Sleepers
from twaa_uwb_localization.view.solved import close_window


def ranges_at(place):
    return {name: round(float(np.linalg.norm(np.subtract(at, place))), 3) for name, at in ANCHORS.items()}


@contextmanager
def standard_input(path):
    saved = os.dup(0)
    with open(path) as file:
        os.dup2(file.fileno(), 0)
    try:
        yield
    finally:
        os.dup2(saved, 0)
        os.close(saved)


def messages(kinds):
    """Ten seconds of a walk, stamped as by millis()."""
    for step in range(1, 501):
        time, head = step / 50, {"tag": "T0", "t": 20 * step}
        if "imu" in kinds:
            ax, ay, _ = (np.add(walk(time + 0.01), walk(time - 0.01)) - 2 * np.array(walk(time))) / 1e-4
            yield head | {"ax": ax, "ay": ay, "az": 9.81, "gx": 0, "gy": 0, "gz": 0}
        if "ranges" in kinds and step % 10 == 0:
            yield head | {"ranges": ranges_at(walk(time))}
        if "positions" in kinds and step % 10 == 5:
            yield head | dict(zip("xyz", walk(time), strict=True))


@pytest.mark.parametrize(
    ("kinds", "site"),
    [
        (["ranges"], site_text()),
        (["ranges", "positions", "imu"], site_text()),
        (["positions"], "bodies: {cart: {tags: {T0: {position: [0, 0, 0]}}}}"),
        (["positions"], "zones: {room: {polygon: [[0, 0], [7, 0], [7, 5], [0, 5]]}}"),
    ],
    ids=["ranges", "all", "positions", "only zones"],
)
def test_standard_input_is_tracked_and_its_log_replays(tmp_path, capfd, kinds, site):
    (tmp_path / "site.yaml").write_text(site)
    (tmp_path / "in").write_text("\n".join(map(json.dumps, messages(kinds))))
    log, again, where = tmp_path / "log.csv", tmp_path / "again.csv", ["--site", str(tmp_path / "site.yaml")]
    with standard_input(tmp_path / "in"):
        assert main(["track", "--device", "json", "--port", "-", "--log", str(log), *where]) == 0
    fixes = [json.loads(line) for line in capfd.readouterr().out.splitlines() if "status" in line]
    assert len(fixes) == 50 * len({*kinds} - {"imu"})
    live, last = np.array([[fix[axis] for axis in "xyz"] for fix in fixes]), fixes[-1]
    assert live[-1] == pytest.approx(walk(10 if "ranges" in kinds else 9.9), abs=0.1)
    assert last.get("zone") == ("room" if "zones" in site else None)

    run = read_run(log, site=tmp_path / "site.yaml")
    assert [len(each.time) for each in run.imu.values()] == [500] * ("imu" in kinds)
    assert main(["locate", str(log), "--out", str(again), *where]) == 0
    np.testing.assert_allclose(read_positions(again)[last["body"]].position, live, atol=2e-3)


def test_listen_shows_several_ports(tmp_path, capsys):
    numbers, done = [free_port(socket.SOCK_DGRAM) for _ in range(2)], threading.Event()

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            while not done.wait(0.02):
                sender.sendto(b'{"tag": "=a", "p": [1, 2]}', ("127.0.0.1", numbers[0]))
                sender.sendto(b"91,2.63", ("127.0.0.1", numbers[1]))

    ports = [word for number in numbers for word in ("--port", f"udpin://127.0.0.1:{number}")]
    words = ["--device", "json", "--device", "dw1000", "--fields", "x=p.0,y=p.1", "--duration", "1"]
    threading.Thread(target=send, daemon=True).start()
    status = main(["listen", *ports, *words, "--out", str(tmp_path / "log.csv")])
    done.set()
    _, placed, ranged, _ = (line.split() for line in capsys.readouterr().out.splitlines())
    assert (status, placed[:2], ranged[:3]) == (0, ["=a", "(position)"], ["127.0.0.1", "91", "2.63"])
    assert ",'=a,,,,,1.000000,2.000000," in (tmp_path / "log.csv").read_text()


@pytest.mark.parametrize("kind", ["ranges", "positions"])
@pytest.mark.parametrize("sleep", [4, 60, 36_000])
def test_a_tag_that_was_carried_off_asleep_wakes_to_a_right_first_fix(kind, sleep):
    def at(place):
        readings = tuple(map(Reading, ANCHORS, ranges_at(place).values()))
        return Report("T0", readings) if kind == "ranges" else Report("T0", (), Position(*place))

    fixes, site = [], parse_site(site_text())
    tracker = Tracker(site, None, LocateSettings(), lambda _, fix, __: fixes.append(fix))
    for step in range(50):
        tracker.add(step / 5, at(walk(step / 5)))
    scene = Scene(0)
    scene.tell(Sleepers(tracker.bodies_asleep(["T0"])))
    assert "asleep" in panel.bodies(site, scene.moment()) and not tracker.bodies_asleep([])
    tracker.add(10 + sleep, at((5, 4, 1)))
    assert len(fixes) == 51 and fixes[-1]["position"] == pytest.approx((5, 4, 1), abs=0.1)


def test_fixes_and_new_tags_go_on_while_a_fault_is_judged(monkeypatch):
    def hear(tag, time):
        ranges = ranges_at(walk(time)) | {"C303": -1.0}
        tracker.add(time, Report(tag, tuple(map(Reading, ranges, ranges.values()))))

    monkeypatch.setattr(health, "SLICE", -1)
    tracker = Tracker(parse_site(site_text("height: [0.9, 1.1]")), None, LocateSettings(), lambda *_: None)
    for step in range(20):
        hear("first", step / 5)
    steps = count(20)
    with tracker.health.yielding_to(lambda: hear(f"new {(step := next(steps)) % 3}", step / 5)):
        checkup = close_window(tracker.health)
    assert "anchor C303" in checkup.findings and tracker.counts["rounds"] > 25
