"""The Heimdall client against a loopback server."""

import time
import tracemalloc
from itertools import islice
from threading import Thread

import numpy as np
import pytest
from fake_devices import degrees_of, heimdall_block, plane_wave

from twaa_uwb_localization.devices import receiver
from twaa_uwb_localization.devices.receiver import Receiver
from twaa_uwb_localization.devices.settings import ArraySettings
from twaa_uwb_localization.errors import InputError

HALF_WAVE = 0.0625  # m, at 2.4 GHz, as a user would round it
WAVE = plane_wave(20)  # a tenth of a second: ten frames


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(receiver, "RETRY_PERIOD", 0.01)


def connect(server, now=None, **settings):
    """By default our clock keeps pace with the server's blocks."""
    settings = ArraySettings(**{"source": server.address, "spacing": HALF_WAVE} | settings)
    return Receiver(settings, now or (lambda: 500 + server.requests / 10))


def first(source, count):
    return list(islice(source.frames(), count))


def fault_of(source, words):
    frames = []
    thread = Thread(target=lambda: frames.extend(source.frames()))
    thread.start()
    deadline = time.monotonic() + 60
    while words not in (fault := source.fault) and time.monotonic() < deadline:
        time.sleep(0.001)
    source.stop()
    thread.join()
    assert words in fault and not frames
    return fault


@pytest.mark.parametrize(
    ("wiring", "channels"),
    [
        ([0, 1, 2, 3], ""),
        ([3, 2, 1, 0], "3,2,1,0"),
        ([2, 3, 0, 1], "[2, 3, 0, 1]"),
        ([3, 3, 0, 1, 2], "2 3 4 1"),
    ],
)
def test_a_channel_map_restores_the_angle(heimdall, wiring, channels):
    server = heimdall(lambda count: heimdall_block(WAVE[wiring], count, count / 10)).open()
    for frame in first(connect(server, channels=channels), 20):
        assert degrees_of(frame.correlation) == pytest.approx(20, abs=0.2)
        assert frame.spacing == (0.5, 0.5)


def test_stamps_are_even_and_on_our_clock_whatever_the_server_s_says(heimdall):
    server = heimdall(lambda count: heimdall_block(WAVE, count, 1e6 + count / 10)).open()
    source = connect(server, now=lambda: 500 + server.requests / 10 + 0.04 * (server.requests % 2 == 0))
    stamps = [frame.time for frame in first(source, 40)]
    np.testing.assert_allclose(stamps, 500.005 + np.arange(40) / 100, atol=1e-6, rtol=0)
    assert source.counts["dropped"] == 0


def test_a_synchronised_server_s_stamps_can_be_kept(heimdall):
    server = heimdall(lambda count: heimdall_block(WAVE, count, 77.1)).open()
    assert first(connect(server, receiver_clock=True), 1)[0].time == pytest.approx(77.005)


def test_calibration_and_dummy_blocks_give_no_frames(heimdall):
    wrong = plane_wave(-50)
    unusable = [
        (wrong, {"kind": 3}),
        (wrong[:, :0], {"kind": 1}),
        (wrong, {"in_step": 0}),
        (wrong, {"noise": 1}),
    ]

    def answer(count):
        samples, flags = unusable[count] if count < 4 else (WAVE, {})
        return heimdall_block(samples, count, count / 10, **flags)

    source = connect(heimdall(answer).open())
    assert degrees_of(first(source, 1)[0].correlation) == pytest.approx(20, abs=0.2)
    assert (source.counts["calibration blocks"], source.counts["connections"]) == (4, 1)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (None, "refused"),
        (lambda count: None, "closed"),
        (lambda count: b"", "no data"),
        (lambda count: heimdall_block(WAVE, count)[:2000], "no data"),
        (lambda count: bytes(2000), "not a Heimdall"),
        (lambda count: heimdall_block(WAVE, count)[:64] + b"\xff" * 960, "too many"),
    ],
)
def test_receiver_trouble_names_the_setting(heimdall, answer, words):
    server = heimdall(answer)
    fault = fault_of(connect(server.open() if answer else server, timeout=0.2), words)
    assert f"source {server.address}" in fault and "out_data_iface_type" in fault


def test_a_server_that_hangs_up_is_tried_again(heimdall):
    script = iter([True, False, False, True])
    server = heimdall(lambda count: heimdall_block(WAVE, count, count / 10) if next(script, True) else None)
    source = connect(server.open())
    assert len(first(source, 20)) == 20
    assert (source.counts["connections"], source.fault) == (3, "")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"spacing": 0.1174}, "0.94 wavelengths"),
        ({"spacing": 0.04, "spacing_max": 0.1174}, "0.94 wavelengths"),
        ({"channels": "0,1,2,4"}, "channels names 4"),
        ({"snapshots": 5000}, "snapshots is 5000"),
    ],
)
def test_settings_that_do_not_suit_the_receiver_give_no_frames(heimdall, settings, words):
    server = heimdall(lambda count: heimdall_block(WAVE, count)).open()
    fault_of(connect(server, **settings), words)


def test_blocks_that_the_server_dropped_are_counted(heimdall):
    source = connect(heimdall(lambda count: heimdall_block(WAVE, 3 * count, count / 10)).open())
    first(source, 30)
    assert source.counts["dropped"] == 2 * 2 * 10


def test_a_flood_is_dropped_and_counted_in_bounded_memory(heimdall):
    server = heimdall(lambda count: heimdall_block(WAVE, count, count / 10)).open()
    source = connect(server, now=lambda: server.requests / 100)  # ten times too fast
    tracemalloc.start()
    stamps = [frame.time for frame in islice(source.frames(), 500)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert np.all(np.diff(stamps) > 0)
    assert source.counts["dropped"] == 10 * server.requests - 500 > 4000
    assert peak < 30 * WAVE.nbytes


@pytest.mark.parametrize("source", ["kraken", "127.0.0.1:x", ":5000", "127.0.0.1:99999", "samples.iq"])
def test_a_source_that_is_no_address_is_refused(source):
    with pytest.raises(InputError, match="HOST:PORT"):
        Receiver(ArraySettings(source=source, spacing=HALF_WAVE), time.time)
