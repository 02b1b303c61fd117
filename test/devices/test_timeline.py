"""Senders' stamps and the order of reports, on a clock that the test advances."""

import math

import numpy as np
import pytest

from twaa_uwb_localization.devices.protocol import Reading, Report, Stamp
from twaa_uwb_localization.live.inputs.timeline import Timeline

NOW = 1.8e9


def passed(messages):
    """Of (when it was measured, its delay, its stamp): each one's time, its stamp's error, and its wait."""
    timeline, rows, now = Timeline(), [], 0.0

    def take():
        for stamp, report in timeline.take(NOW + now):
            time = report.readings[0].range
            rows.append((time, stamp - NOW - time, now - time))

    for time, delay, stamp in sorted(messages, key=lambda each: each[0] + each[1]):
        while timeline.is_holding and now + 0.01 < time + delay:
            now += 0.01
            take()
        now = time + delay
        timeline.add(NOW + now, Report("T0", (Reading("A0", time),), sent=Stamp(stamp)), "peer")
        take()
    now = math.inf
    take()
    return np.array(rows).T


def ticks(start, end, rate=10):
    return (np.arange(start * rate, end * rate) / rate).tolist()


@pytest.mark.parametrize(
    "clock",
    [
        lambda time: NOW + 3600 + time * (1 + 2e-4),
        lambda time: round(1000 * (NOW - 7 + time)),
        lambda time: round(5000 + 1000 * time * 0.99),
        lambda time: round(2e9 + 1e6 * time),
        lambda time: round(1e6 * time),
        lambda time: 0.5 + 1000 * time,
        lambda time: 1.01 * time,
    ],
    ids=["Unix", "Unix ms", "slow millis", "micros like Unix", "micros", "ms with decimals", "fast seconds"],
)
def test_offset_drift_and_unit_are_learned(clock):
    delays = np.random.default_rng(0).exponential(0.03, 1200)
    time, error, _ = passed([(t, d, clock(t)) for t, d in zip(ticks(0, 120), delays, strict=True)])
    assert len(time) > 1170 and (np.diff(time[time > 5]) > 0).all()
    assert np.abs(error[time > 20]).max() < 0.015
    assert np.abs(error[time > 4]).max() < 0.1


def test_reordered_reports_are_sorted_and_repeats_dropped():
    rng = np.random.default_rng(0)
    messages = [(t, rng.uniform(0, 0.2), 1000 * t) for t in ticks(0, 60, 20) for _ in range(2)]
    time, _, wait = passed(messages)
    assert (np.diff(time) > 0).all() and len(time) > 0.98 * 1200 and wait[:-10].max() < 0.35


@pytest.mark.parametrize("epoch", [100.5, NOW])
@pytest.mark.parametrize("rate", [1, 10])
def test_strays_and_a_backlog_move_no_stamp(epoch, rate):
    def delay(time):
        return 30 - time + time / 1e4 if 20 <= time <= 30 else 0.0

    messages = [(t, delay(t), epoch + t) for t in ticks(0, 60, rate)]
    time, error, wait = passed([*messages, (3.25, 40.0, epoch + 3.25), (5.25, 45.0, epoch + 5.25)])
    assert time.tolist() == ticks(0, 60, rate) and np.abs(error).max() < 0.01
    assert wait[time > 31].max() == 0


@pytest.mark.parametrize(
    ("delays", "most_error"),
    [([0, 2, 4, 0], 0.05), ([0, 2, 2, 0], 2.1)],
    ids=["a queue grows and drains", "it stalls first"],
)
def test_a_congested_link_loses_nothing(delays, most_error):
    knots = [10, 15 if most_error < 1 else 10.01, 20, 26]
    time, error, _ = passed([(t, np.interp(t, knots, delays), 1000 * t) for t in ticks(0, 40, 5)])
    assert time.tolist() == ticks(0, 40, 5) and (np.diff(time + error) > 0).all()
    assert np.abs(error).max() < most_error and np.abs(error[time > 34]).max() < 0.02


@pytest.mark.parametrize(
    "after",
    [lambda t: t - 40, lambda t: t - 30, lambda t: t + 2, lambda t: t + NOW / 1000, lambda t: t + 1e4],
    ids=["restarted", "stopped", "ran fast", "set to the date", "set"],
)
def test_the_first_stamp_after_a_sleep_is_right_whatever_the_clock_did(after):
    messages = [(t, 0.0, round(1000 * t)) for t in ticks(0, 10)]
    time, error, wait = passed(messages + [(t, 0.0, round(1000 * after(t)) + 7) for t in ticks(40, 45)])
    assert len(time) == 150 and np.abs(error).max() < 0.02 and wait.max() < 0.3


def test_one_wild_stamp_and_a_clock_set_back_cost_little():
    messages = [(t, 0.0, NOW + t + 500 * (t == 5) - 3600 * (t >= 10)) for t in ticks(0, 20)]
    time, error, _ = passed(messages)
    assert len(time) >= 197 and np.abs(error).max() < 0.01


@pytest.mark.parametrize("clock", [lambda time: NOW + time // 1, lambda time: 0, lambda time: 1e30 * time])
def test_stamps_too_coarse_to_use_give_way_to_the_arrival(clock):
    time, error, _ = passed([(t, 0.0, clock(t)) for t in ticks(0.5, 10)])
    assert len(time) == 95 and np.abs(error).max() < 0.01


def test_a_recording_that_comes_at_once_keeps_its_intervals_and_live_stamps_then_recover():
    time, error, _ = passed([(t, max(30 - t + t / 1e5, 0.0), 1000 * t) for t in ticks(0, 40)])
    assert len(time) == 400 and np.ptp(error[time < 30]) < 0.01
    assert np.abs(error[time > 33]).max() < 0.01
