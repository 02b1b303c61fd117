"""What a log's times tell of themselves: their unit, and where their clock was set back."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.fields.layout import DAY, unit_advice
from twaa_uwb_localization.records import Floats, Ints

UNIX_SECONDS = (1e9, 4e9)

# Periods between one anchor's ranges, beyond which a bare `time` is more likely to count milliseconds.
_SLOWEST_COUNTER = 5.0  # where the times have no decimals
_SLOWEST = 61.0
_FASTEST = 5e-5  # s; no sensor is faster
_SLOWEST_IN_DAYS = 9e-4  # over a minute, yet faster than 1 kHz if taken for seconds
_EPOCHS = (25_569, 719_529, 2_440_587.5)  # 1970-01-01 in a spreadsheet, as MATLAB's datenum, as a Julian date
_LEAST_STEP_BACK = 0.4  # s
_STRETCH = 20  # rows in order of time: more than a shuffled file has by chance

_log = logging.getLogger(__name__)


def unit_of_bare(
    time: Floats, ids: Sequence[Ints], is_counter: bool, path: Path, may_guess: bool = False
) -> float:
    """Seconds, or days if the times are dates. Unless it `may_guess`, it refuses those that step too far."""
    rows = np.column_stack([column[:5000] for column in (time, *ids)])
    changes = np.diff(rows[np.lexsort(rows.T)], axis=0)
    steps = changes[~changes[:, 1:].any(axis=1), 0]
    if np.count_nonzero(steps) < 3 or UNIX_SECONDS[0] < time[0] < UNIX_SECONDS[1]:
        return 1.0
    period = float(np.median(steps[steps > 0]))
    is_short = np.ptp(time) < 2  # unlike a fast IMU's log
    is_brief = steps.mean() < _FASTEST or (period < _SLOWEST_IN_DAYS and is_short)
    if is_brief and epoch_of(time[:1] * DAY):
        _log.warning("%s: the times are taken as dates in days; if seconds, head them `time (s)`", path)
        return DAY
    slowest = _SLOWEST_COUNTER if is_counter else _SLOWEST
    advice = unit_advice(period / 2)
    if is_brief:
        raise InputError(
            f"{path}: the time steps by {period:g}; if the times are days or hours, "
            "head them `time (days)` or `time (hours)`. If seconds, give --time-unit s"
        )
    if period >= slowest and may_guess:
        return 1e-3 if period < 5e3 else 1e-6 if period < 5e6 else 1e-9
    if period >= slowest:
        raise InputError(f"{path}: the time steps by {period:g}; {advice}. If seconds, give --time-unit s")
    if period >= slowest / 4:
        _log.warning("%s: the time steps by %g, taken as seconds; %s", path, period, advice)
    return 1.0


def unix_unit(stamp: float) -> float:
    """The size of the unit in which this is a Unix time of our years; 0 if there is none."""
    sizes = (1.0, 1e-3, 1e-6, 1e-9)
    return next((size for size in sizes if UNIX_SECONDS[0] < stamp * size < UNIX_SECONDS[1]), 0.0)


def epoch_of(seconds: Floats) -> float:
    """The start of Unix time in the count of days that these times were dates of; 0 if in none."""
    starts = (days * DAY for days in _EPOCHS if len(seconds))
    return next((start for start in starts if UNIX_SECONDS[0] < seconds[0] - start < UNIX_SECONDS[1]), 0.0)


def steps_back(time: Floats, ids: Sequence[Ints]) -> Iterator[int]:
    """Each row at which streams start over times that they have had.

    Rows that are merely late, or grouped by stream, are no such place. `ids` tell the streams apart.
    """
    cuts = np.concatenate([[0], np.flatnonzero(np.diff(time) < -_LEAST_STEP_BACK) + 1, [len(time)]])
    long = np.diff(cuts) >= _STRETCH
    for place in np.flatnonzero(long[:-1] & long[1:]):
        start, cut, end = cuts[place : place + 3]
        both = time[start:end]
        rows = start + np.flatnonzero(
            (both >= max(both[0], time[cut])) & (both <= min(time[cut - 1], both[-1]))
        )
        streams, is_before = _streams(ids, rows), rows < cut
        shared = np.isin(streams, np.intersect1d(streams[is_before], streams[~is_before]))
        fewer, more = sorted(np.count_nonzero(shared & side) for side in (is_before, ~is_before))
        if fewer >= np.clip(more / 3, _STRETCH / 2, 5 * _STRETCH):
            yield int(cut)


def undo_clock_steps(time: Floats, ids: Sequence[Ints], values: Floats, path: Path) -> None:
    """Where a computer's clock was set back, move the earlier rows back with it, in place.

    The later times are kept, since a clock is set to make it right.
    """
    for cut in list(steps_back(time, ids)):
        if unix_unit(time[cut - 1]) == 1 and _run_on(values, ids, cut):
            gaps = np.diff(time[max(cut - 1000, 0) : cut])
            step = time[cut - 1] - time[cut] + (np.quantile(gaps[gaps > 0], 0.9) if gaps.max() > 0 else 0)
            time[:cut] -= step
            _log.warning(
                "%s: the clock was set back by %.1f s to %.3f, so the earlier times are moved back as far",
                *(path, step, time[cut]),
            )


def _run_on(values: Floats, ids: Sequence[Ints], cut: int) -> bool:
    """Whether most streams' values go on from where they were, unlike those of another walk or tag."""
    rows = np.arange(max(cut - 2000, 0), min(cut + 2000, len(values)))
    rows = rows[np.isfinite(values[rows])]
    streams, leaps = _streams(ids, rows), []
    for stream in np.intersect1d(streams[rows < cut], streams[rows >= cut]):
        own = rows[streams == stream]
        changes = np.abs(np.diff(values[own]))
        leaps.append(changes[np.searchsorted(own, cut) - 1] > 0.5 + 3 * np.quantile(changes, 0.9))
    return 2 * sum(leaps) <= len(leaps)


def _streams(ids: Sequence[Ints], rows: Ints) -> Ints:
    streams = np.zeros(len(rows), int)
    for codes in ids:
        streams = streams << 16 | codes[rows]
    return streams
