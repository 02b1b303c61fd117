"""The driver on pseudo-terminals, with a clock that the test advances."""

import pytest
from device_samples import LEC, WITH_RANGES, report
from fake_devices import FakeDwm1001

from twaa_uwb_localization.devices.families import PROTOCOLS
from twaa_uwb_localization.devices.naming import Naming
from twaa_uwb_localization.devices.settings import DriverSettings
from twaa_uwb_localization.devices.tally import MOST_PAIRS, Tally
from twaa_uwb_localization.devices.transports import serial_port
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.live.inputs.driver import Driver
from twaa_uwb_localization.live.inputs.timeline import Timeline
from twaa_uwb_localization.site import Beacon, Body, Mount, Site

DWM1001_STATES = {
    "binary": {},
    "asleep": {"asleep": True},
    "idle": {"shell": True},
    "idle after lec": {"shell": True, "last": b"lec"},
    "streaming": {"shell": True, "streaming": True, "last": b"lec"},
    "left streaming": {"streaming": True},
    "parked": {"shell": True, "streaming": True, "last": b"lec", "period": 10.0},
    "parked in binary": {"period": 10.0},
}


class Bench:
    def __init__(self, cable):
        self.cable, self.time, self.driver, self.timeline = cable, 0.0, None, Timeline()

    def start(self, device, **settings):
        if self.driver:
            self.driver.port.close()
        settings = DriverSettings(device, str(self.cable.path), **settings)
        self.driver = Driver(settings, now=lambda: self.time, steady=lambda: self.time)
        return self.run(0.25)

    def run(self, seconds, fake=None):
        reports = []
        for _ in range(round(seconds / 0.25)):
            self.time += 0.25
            for arrival in self.driver.poll(0.001):
                self.timeline.add(*arrival)
            reports += self.timeline.take(self.time)
            if fake:
                fake.step(self.time)
        return reports


@pytest.fixture
def bench(cable, monkeypatch):
    monkeypatch.setattr(serial_port, "RETRY_PERIOD", 0)
    bench = Bench(cable)
    yield bench
    bench.driver.port.close()


@pytest.mark.parametrize("state", DWM1001_STATES)
def test_a_dwm1001_starts_from_any_state_and_after_either_end_restarts(bench, cable, state):
    fake = FakeDwm1001(cable.plug(), **DWM1001_STATES[state])
    for restart in (lambda: bench.start("dwm1001"), lambda: bench.start("dwm1001"), fake.reboot):
        restart()
        bench.run(27, fake)
        fake.received = b""
        assert len(bench.run(21, fake)) >= 2
        assert fake.received == b"", "a running stream is left alone"


def test_a_streaming_dwm1001_is_sent_nothing(bench, cable):
    fake = FakeDwm1001(cable.plug(), **DWM1001_STATES["streaming"])
    bench.start("dwm1001")
    assert bench.run(15, fake)[0][1] == WITH_RANGES["dwm1001"][0][1]._replace(tag="T0")
    assert fake.received == b""


@pytest.mark.parametrize(
    ("anchors", "command"), [("", b"INITF\r\n"), ("1, 2,10", b"INITF -MULTI -ADDR=0 -PADDR=[1,2,10]\r\n")]
)
def test_an_idle_dwm3001_is_started(bench, cable, anchors, command):
    cable.plug()
    bench.start("dwm3001", anchors=anchors)
    bench.run(3)
    assert cable.receive(1.0) == command


@pytest.mark.parametrize("device", ["linktrack", "mauwb", "dw1000", "trek1000"])
def test_other_devices_are_never_written_to(bench, cable, device):
    cable.plug()
    bench.start(device)
    bench.run(15)
    assert cable.receive() == b""


def test_a_record_torn_by_unplugging_is_not_completed_afterwards(bench, cable):
    bench.start("dwm1001")
    assert f"{cable.path}: no such port" in bench.driver.fault()
    cable.plug()
    bench.run(0.5)
    cable.send(LEC + LEC[:33])
    assert len(bench.run(5)) == 1
    cable.unplug()
    bench.run(0.5)
    assert str(cable.path) in bench.driver.fault()
    cable.plug()
    bench.run(0.5)
    cable.send(b"9" + LEC[33:] + LEC)
    assert [each.readings[0].range for _, each in bench.run(5)] == [3.02]


def test_rounds_that_arrive_together_keep_distinct_stamps(bench, cable):
    cable.plug()
    bench.start("dwm1001")
    cable.send(LEC * 3)
    first, second, third = (stamp for stamp, _ in bench.run(5))
    assert first < second < third


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        (b"", "nothing comes"),
        (b"\x80\xf8\x00\x1b", "at baud 115200"),
        (WITH_RANGES["trek1000"][0][0], "0001e240"),
        (b"POS,0,7E21,2.00,1.50,0.80,77,x04\r\n", "listener"),
        (b"DIST,0\r\n", "hears no anchor"),
        (LEC, "silent for"),
    ],
)
def test_the_fault_names_why_no_ranges_come(bench, cable, sent, words):
    cable.plug()
    bench.start("dwm1001")
    cable.send(sent)
    bench.run(8)
    assert words in bench.driver.fault()
    assert bench.driver.fault().isprintable()


def test_a_port_is_not_shared_with_a_second_driver(bench, cable):
    cable.plug()
    bench.start("mauwb")
    second = Driver(DriverSettings("mauwb", str(cable.path)))
    second.poll()
    assert "another program" in second.fault()


def test_a_file_is_not_taken_for_a_port(bench, cable):
    cable.path.write_text("precious")
    bench.start("dwm1001")
    bench.run(5)
    assert "not a serial port" in bench.driver.fault()
    assert cable.path.read_text() == "precious"


def site_with(anchors, tags):
    return Site(dict.fromkeys(anchors, Beacon((0, 0, 0))), {"robot": Body(dict.fromkeys(tags, Mount()))})


@pytest.mark.parametrize(
    ("device", "printed", "spelt"),
    [
        ("dwm1001", "1A01", "1a01"),
        ("dwm1001", "1E05", "1E05"),
        ("dw1000", "84", "0x0084"),
        ("dwm3001", "10", "0x000a"),
        ("dwm3001", "10", "010"),
        ("trek1000", "3", "A3"),
        ("mauwb", "12", "anchor_12"),
    ],
)
def test_ids_take_the_site_s_spelling(device, printed, spelt):
    naming = Naming(PROTOCOLS[device](), "", site_with([spelt, "door"], ["chest"]))
    assert naming(report("", (printed, 1.0), ("77", 2.0))) == report("chest", (spelt, 1.0), ("77", 2.0))
    assert (naming.is_stranger(spelt), naming.is_stranger("77")) == (False, True)


def test_a_device_s_own_tag_ids_are_kept_apart():
    naming = Naming(PROTOCOLS["trek1000"](), "", site_with(["A0"], ["T0"]))
    assert [naming(report(tag, ("0", 1.0))).tag for tag in "01"] == ["T0", "1"]


@pytest.mark.parametrize(
    ("tag", "site", "words"),
    [
        ("", site_with(["1"], ["left", "right"]), "left, right"),
        ("lfet", site_with(["1"], ["left"]), "left"),
        ("", site_with(["A1", "B1"], ["T0"]), "A1 and B1"),
    ],
)
def test_ambiguous_ids_are_refused(tag, site, words):
    with pytest.raises(InputError, match=words):
        Naming(PROTOCOLS["dwm3001"](), tag, site)


def test_the_tally_gives_rates_and_forgets_old_ids():
    now = 0.0
    tally = Tally(lambda: now)
    for step in range(2 * MOST_PAIRS):
        now = step / 10
        tally.add(report("T", ("0", 2.0), (f"garbled {step}", 1.0)))
    assert len(tally.pairs()) == MOST_PAIRS
    assert tally.pairs()[0] == ("T", "0", 2.0, pytest.approx(10), 0)
    now += 60
    assert tally.pairs()[0].rate < 1
