"""MAVLink and NMEA on their way: sockets, a pseudo-terminal, a real gpsd, and the whole command."""

import json
import math
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, closing, suppress
from functools import partial

import numpy as np
import pytest
from fake_devices import Cable
from live_support import Command, carried, site_text
from network_support import free_port, wait_for
from output_support import fix_at, gga_place, in_site, read_nmea

from twaa_uwb_localization.cli.main import main
from twaa_uwb_localization.files.logs.positions import read_positions
from twaa_uwb_localization.live.outputs import latest
from twaa_uwb_localization.live.outputs.destinations import MOST_READERS, open_destination
from twaa_uwb_localization.live.outputs.nmea import sentences
from twaa_uwb_localization.live.outputs.stream import Stream
from twaa_uwb_localization.site import Origin

GPSD = shutil.which("gpsd", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
LIMA = Origin(-12.05, -77.04, 150.0, math.pi / 2)
ORIGIN = f"origin: {json.dumps(vars(LIMA))}\n"
ZONES = "zones: {west: {polygon: [[0, 0], [4, 0], [4, 5], [0, 5]]}}\n"
TWO = """bodies:
  cart: {height: [0.9, 1.1], tags: {T0: {position: [0, 0, 0]}}}
  box: {height: [0.9, 1.1], tags: {T1: {position: [0, 0, 0]}}}"""


def connected(port):
    return socket.create_connection(("127.0.0.1", port), timeout=20)


def test_track_feeds_an_autopilot_a_gps_program_and_a_broker_until_the_ranges_stop(tmp_path, mosquitto):
    link = pytest.importorskip("pymavlink.dialects.v20.ardupilotmega").MAVLink(None)
    (site := tmp_path / "site.yaml").write_text(site_text(TWO) + ORIGIN + ZONES)
    radio, receiver, place = Cable(tmp_path / "radio"), Cable(tmp_path / "gps").plug(), (2.0, 3.0, 1.0)
    published, poses, text = mosquitto.start().client("twaa/#").messages, [], bytearray()

    def gather():
        text.extend(receiver.receive())
        with suppress(BlockingIOError):
            while True:
                poses.extend(each for each in link.parse_buffer(autopilot.recv(999)) if hasattr(each, "usec"))
        return len(poses)

    def newest():
        gather()
        return read_nmea(text[: text.rfind(b"\n") + 1])

    def statuses():
        return [each.payload for each in published if each.topic == "twaa/cart/status"]

    with socket.socket(type=socket.SOCK_DGRAM) as autopilot:
        autopilot.bind(("127.0.0.1", 0))
        autopilot.setblocking(False)
        words = ["--device", "dwm1001", "--port", radio.path, "--tag", "T0", "--site", site, "--body", "cart"]
        words += ["--mavlink", f"udpout://127.0.0.1:{autopilot.getsockname()[1]}", "--nmea", receiver.path]
        with Command("track", *words, "--mqtt", mosquitto.url, "--out", tmp_path / "out.csv") as track:
            with carried(radio, lambda _: place, rate=10):
                track.wait(lambda: gather() > 45 and newest()["GGA"][5] == "1")
                good = newest()
            track.wait(lambda: newest()["GGA"][5] == "0")
            assert track.interrupt() == 0
        gather()
    receiver.unplug()

    assert in_site(LIMA, *gga_place(good["GGA"])) == pytest.approx(place, abs=0.3) and "HDT" not in good
    assert np.median([(each.x, each.y, each.z) for each in poses], axis=0) == pytest.approx(
        [2, -3, -1], abs=0.1
    )
    assert np.median(np.diff([each.usec for each in poses])) == pytest.approx(1e6 / 30, rel=0.2)
    assert poses[-1].usec / 1e6 < track.fixes[-1]["time"] + latest.LIFETIME[1]
    wait_for(lambda: statuses()[-1] == b"offline")
    fixes = [json.loads(each.payload) for each in published if each.topic == "twaa/cart/fix"]
    assert b"online" in statuses() and fixes[-10:] == track.fixes[-10:]
    (event,) = [line for line in track.fixes if "event" in line]
    assert event.items() >= {"body": "cart", "event": "enter", "zone": "west"}.items()
    assert [json.loads(each.payload) for each in published if each.topic == "twaa/cart/event"] == [event]
    assert (fixes[-1]["floor"], fixes[-1]["zone"]) == ("", "west")
    assert read_positions(tmp_path / "out.csv")["cart"].zone[-1] == "west"


@pytest.mark.skipif(not GPSD, reason="it needs gpsd")
def test_gpsd_reads_the_place_and_sees_the_fix_end():
    ours, its, place = free_port(), free_port(), (20.0, 30.0, 1.0)
    source = latest.Latest("cart")
    source.pose = lambda: latest.carried(fix_at(place, velocity=(0, 1, 0), yaw=math.pi / 4), 0.0)
    stream = Stream(source, partial(sentences, LIMA), open_destination(f"tcpin://127.0.0.1:{ours}", 0), 20)
    command = [GPSD, "-N", "-n", "-b", "-S", str(its), f"tcp://127.0.0.1:{ours}"]
    with ExitStack() as stack:
        stack.callback(stream.close)
        apart = os.environ | {"GPSD_SHM_KEY": "0x74776161"}  # from any gpsd that this machine runs
        stack.callback(stack.enter_context(subprocess.Popen(command, env=apart)).terminate)

        def attempt():
            with suppress(ConnectionRefusedError):
                return connected(its)

        client = stack.enter_context(wait_for(attempt))
        client.sendall(b'?WATCH={"enable":true,"json":true}\n')
        reports = map(json.loads, stack.enter_context(client.makefile()))

        def report(condition):
            return wait_for(lambda: condition(each := next(reports)) and each)

        fix = report(lambda each: each.get("mode") == 3 and "track" in each)
        assert in_site(LIMA, fix["lat"], fix["lon"], fix["altHAE"]) == pytest.approx(place, abs=0.01)
        assert (fix["track"], fix["speed"]) == pytest.approx((270, 1), abs=0.01)
        assert fix["time"][:4] == time.strftime("%Y", time.gmtime())
        assert report(lambda each: each["class"] == "ATT")["heading"] == 315
        source.pose = lambda: None
        assert "lat" not in report(lambda each: each.get("mode") == 1)


def test_a_reader_that_never_reads_is_cut_off_and_the_others_lose_nothing():
    port = free_port()
    with closing(open_destination(f"tcpin://127.0.0.1:{port}", 0)) as server, ExitStack() as stack:
        stalled, reader = (stack.enter_context(connected(port)) for _ in range(2))
        connected(port).close()
        for count in range(2000):
            server.send(data := b"%999d\n" % count)
            reader.sendall(b"an autopilot talks back")
            assert reader.recv(1000, socket.MSG_WAITALL) == data
        assert "cut off" in server.fault
        assert 0 < len(stack.enter_context(stalled.makefile("rb")).read()) < 500_000  # and then it ends

        crowd = [stack.enter_context(connected(port)) for _ in range(MOST_READERS)]
        server.send(b"x")
        assert [each.recv(1) for each in (reader, *crowd)] == [b"x"] * MOST_READERS + [b""]
        assert f"at most {MOST_READERS}" in server.fault


def test_a_serial_port_may_come_late_stall_and_come_back(tmp_path):
    cable = Cable(tmp_path / "tty")
    with closing(open_destination(str(cable.path), 115200)) as line:
        assert "no such port" in line.fault
        cable.plug()
        wait_for(lambda: line.send(b"x" * 1000) or "too slowly" in line.fault)
        cable.unplug()
        line.send(b"lost")
        assert "lost" in line.fault
        cable.plug()
        line.send(b"again")
        assert cable.receive(5) == b"again"
    cable.unplug()


@pytest.mark.parametrize(
    ("extra", "flags", "words"),
    [
        ("", "--nmea tcpin://127.0.0.1:PORT --body cart", "needs an `origin`"),
        (ORIGIN, "--nmea tcpin://127.0.0.1:PORT", "give --body, with one of cart, box"),
        (ORIGIN, "--nmea tcpin://127.0.0.1:PORT --body T0", "no body 'T0'"),
        (ORIGIN, "--nmea tcpin://127.0.0.1:PORT --body cart", "cannot listen on"),
        (ORIGIN, "--nmea tcpin://:PORT --body cart", "must name a host"),
        (ORIGIN, "--nmea udpin://127.0.0.1:PORT --body cart", "must begin with udpout:// or tcpin://"),
        (ORIGIN, "--nmea radio --body cart", "port of its own"),
        ("", "--mavlink udpout:127.0.0.1:PORT --body cart", "look like udpout://HOST:PORT"),
        ("", "--mavlink udpout:localhost --body cart", "takes udpout://HOST:PORT"),
        ("", "--home-assistant", "needs --mqtt"),
        ("", "--mqtt mqtt://127.0.0.1:PORT/twaa/#", "plain topic"),
        ("", "--mqtt mqtt://me:sesame@127.0.0.1:PORT", "must not hold a password"),
    ],
)
def test_a_mistaken_output_gets_one_line(tmp_path, monkeypatch, capsys, extra, flags, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site.yaml").write_text(site_text(TWO) + extra)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = flags.replace("PORT", str(taken.getsockname()[1]))
        assert main(f"track --device dwm1001 --port radio --tag T0 --site site.yaml {flags}".split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line and "sesame" not in line
