"""The times of logs: in days, in front of a device's lines, and on a clock that was set back."""

import numpy as np
import pytest
from saved_support import ANCHORS, LEC, RANGES, TIMES, assert_clean, long

from twaa_uwb_localization.devices.protocol import Reading, Report
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.logs.logbook import Logbook
from twaa_uwb_localization.files.run import read_run

NOON = 1735732800  # 2025-01-01
HALVES = np.arange(12) / 2
LES = " ".join(
    f"{name}[{x:.2f},{y:.2f},{z:.2f}]={metres:.2f}"
    for (name, (x, y, z)), metres in zip(ANCHORS.items(), RANGES, strict=True)
)


@pytest.mark.parametrize("noon", [45658.5, 739618.5, 2460677.0], ids=["Excel", "MATLAB", "Julian"])
@pytest.mark.parametrize("header", ["time", "time (days)"])
def test_dates_in_days_become_unix_times(read, noon, header):
    log = read(long(f"{header},anchor,range", "{s:.10f},{anchor},{m}", noon + HALVES / 86400)).ranges
    np.testing.assert_allclose(log.time, np.repeat(NOON + HALVES, 4), rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("row", "times", "message"),
    [
        ("{s:.10f}", 0.5 + HALVES / 86400, r"head them `time \(days\)`"),
        ("{s:.10f}", 12 + HALVES / 3600, r"or `time \(hours\)`"),
        ("{s:.5f}", 45658.5 + np.arange(99) / 864000, "rounded to whole seconds"),
    ],
)
def test_days_that_cannot_be_used_are_named(read, row, times, message):
    with pytest.raises(InputError, match=message):
        read(long("time,anchor,range", row + ",{anchor},{m}", times))


@pytest.mark.parametrize(
    ("stamp", "start", "unit"),
    [
        ("{ms:.0f},", NOON, None),
        ("{ms:.0f}000: ", NOON, None),
        ("[{ms:.0f}000000] ", NOON, None),
        ("{s:.3f};", NOON, None),
        ("{s:.0f}\t", NOON, None),
        ("[{s:9.3f}] ", 7, None),
        ("{ms:.0f} ms | ", 7, None),
        ("{ms:.0f} ", 7, "ms"),
        ("2025-01-01T13:00:0{s:.1f}+01:00 ", 0, None),
        ("[2025-01-01 12:00:0{s:.0f}] ", 0, None),
    ],
)
def test_a_number_or_date_in_front_of_a_devices_line_is_its_time(read, stamp, start, unit, caplog):
    times = start + HALVES[1:]
    shown = np.floor(times) if "{s:.0f}" in stamp else times
    text = "".join(stamp.format(s=time, ms=time * 1e3) + LES + "\r\n" for time in shown)
    assert_clean(read(text, device="dwm1001", time_unit=unit).ranges, times + NOON * (not start))
    assert not caplog.text


@pytest.mark.parametrize(
    ("cells", "start"),
    [
        (["23:59:59.5", "00:00:00.25"], 86399.5),
        (["01.01.2025 12:00:00,5", "01.01.2025 12:00:01,25"], NOON + 0.5),
        (["2025/01/01 12:00:00.5", "2025/01/01 12:00:01.25"], NOON + 0.5),
    ],
)
def test_a_clock_that_can_be_read_only_one_way_is_read(read, cells, start):
    log = read("time;anchor;range\n" + "".join(f"{cell};A;2\n" for cell in cells)).ranges
    assert log.time.tolist() == [start, start + 0.75]


@pytest.mark.parametrize("ending", ["\n", "\r", "\r\n"])
def test_a_terminal_log_may_end_its_lines_in_any_way_and_its_last_in_none(read, ending):
    assert_clean(read(ending.join([LES] * 10), device="dwm1001").ranges, TIMES - 52)
    assert read(f"1782,3.45{ending}1782,3.4", device="dw1000").ranges.range.tolist() == [3.45]


def test_other_numbers_in_front_of_a_line_are_not_taken_for_seconds(read):
    assert_clean(read("".join(f"{k}: {LES}\n" for k in range(10)), device="dwm1001").ranges, TIMES - 52)
    assert read("1782,3.45\n" * 3, device="dw1000").ranges.anchors == ("1782",)
    with pytest.raises(InputError, match="give --time-unit ms"):
        read("".join(f"{500 * k},{LES}\n" for k in range(10)), device="dwm1001")


@pytest.mark.parametrize("line", [LES, "DIST,4," + ",".join(f"AN0,{entry}" for entry in LES.split())])
def test_a_log_that_states_its_anchors_needs_no_site(read, line):
    line = line.replace("[", ",").replace("]=", ",") if "DIST" in line else line
    run = read(f"{line}\n" * 10, device="dwm1001", site=None)
    assert {name: anchor.position for name, anchor in run.site.anchors.items()} == ANCHORS
    for text, message in ((LEC, "not set"), (f"{line}\n{line.replace('7.50', '9.00')}", "puts 7B01 at")):
        with pytest.raises(InputError, match=message + ".*give --site"):
            read(text + "\n", device="dwm1001", site=None)


@pytest.mark.parametrize("steps", [{60: 5}, {60: 0.8}, {100: 10}, {40: 3, 130: 4}])
def test_our_own_log_is_read_after_the_clock_was_set_back(folder, steps, caplog):
    logbook, metres = Logbook(folder / "own.csv"), 3 + np.arange(200) / 20
    for k, each in enumerate(metres):
        stamp = NOON + k / 10 - sum(step for at, step in steps.items() if k >= at)
        logbook.add(stamp, Report("T7", tuple(Reading(name, each) for name in ANCHORS)))
    logbook.close()
    log = read_run(folder / "own.csv", site=folder / "site.yaml").ranges
    np.testing.assert_allclose(log.range, np.repeat(metres, 4))
    times = NOON + np.arange(200) / 10 - sum(steps.values())
    np.testing.assert_allclose(log.time, np.repeat(times, 4), rtol=0, atol=1e-3)
    assert "the clock was set back" in caplog.text


def test_another_walk_at_the_same_times_is_no_step_of_the_clock(read):
    times = NOON + np.arange(50) / 10
    text = long("time,anchor,range", "{s},{anchor},{m}", times) + long("", "{s},{anchor},1{m}", times)
    with pytest.raises(InputError, match="the time jumps back"):
        read(text)
