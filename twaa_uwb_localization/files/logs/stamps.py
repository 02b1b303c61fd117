"""The times that a terminal or a logging script puts in front of a device's lines."""

import logging
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from twaa_uwb_localization.devices.protocol import LineProtocol, Protocol
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.fields.layout import DAY, SIZES
from twaa_uwb_localization.files.fields.times import unit_of_bare, unix_unit
from twaa_uwb_localization.files.tables.text import parse_time
from twaa_uwb_localization.records import Floats, Ints

USUAL_RATE = 10.0  # rounds a second

# A clock after any date, as in [2025-01-31 12:00:00.250] and 12:00:00.250 ->, or a number.
_STAMP = re.compile(
    rb"""(?:\xef\xbb\xbf)?\s*["\[(]?\s*(?:
        (?:(?P<date>\d{4}-\d\d-\d\d)[ T_]|[\w ./-]{1,20}?,?\ )?
        (?P<hour>\d\d?)(?P<rest>:\d\d:\d\d)(?:[.,:](?P<fraction>\d+))?
        (?P<zone>Z|[+-]\d\d:?\d\d)?(?:\ (?P<half>[AP])M)?(?:\ \d{4}(?=\]))?
        |(?P<number>\d{10},\d+(?=[]\s;])|\d{1,19}(?:\.\d+)?)(?:\ ?(?P<unit>[mun]?s))?
    )(?=["\])\s,;:|>])["\])]?(?:\ ?->|\ ?[,;:|>-])?[ \t]*""",
    re.VERBOSE,
)

_log = logging.getLogger(__name__)


def stamped_lines(lines: Iterable[bytes], protocol: Protocol, path: Path) -> Iterator[tuple[float, bytes]]:
    """Each line's stamp, or NaN, and the rest of the line."""
    days, last = 0, 0.0
    for line in lines:
        if not (match := _STAMP.match(line)) or _is_record(line, protocol):
            yield math.nan, line
            continue
        parts = {name: part.decode() for name, part in match.groupdict(b"").items()}
        if number := parts["number"]:
            stamp = float(number.replace(",", ".")) * SIZES["s"].get(parts["unit"], 1)
        else:
            try:
                stamp = _clock(**parts)
            except ValueError:
                raise InputError(f"{path}: {match[0].decode().strip()} is not a time") from None
            days += not parts["date"] and stamp < last - DAY / 2  # past midnight
            last, stamp = stamp, stamp + days * DAY
        yield stamp, line[match.end() :]


def stamp_seconds(stamps: Floats, rounds: Floats, links: list[Ints], unit: str, path: Path) -> Floats:
    """Each range's time, from its line's stamp and its round's number. NaN where the line has no stamp."""
    kept = ~np.isnan(stamps)
    known = stamps[kept]
    if 2 * len(known) < len(stamps) or (not unit and _are_counted(known, rounds[kept])):
        _log.warning("%s has no times: assuming %g rounds a second; --log-rate sets that", path, USUAL_RATE)
        return rounds / USUAL_RATE
    scale = SIZES["s"][unit] if unit else unix_unit(known[0])
    are_whole = not np.any(known % 1)
    stamps[kept] = known * (scale or unit_of_bare(known, [ids[kept] for ids in links], are_whole, path))
    if not np.any(stamps[kept] % 1):
        stamps[kept] += _fractions(stamps[kept], rounds[kept])
    return stamps


def _is_record(line: bytes, protocol: Protocol) -> bool:
    """Whether what looks like a stamp is the device's own, as is the id in 1782,3.45."""
    if not isinstance(protocol, LineProtocol):
        return True
    return bool(
        protocol.opening.match(line.decode("latin-1").lstrip()) and type(protocol)().feed(line + b"\n")
    )


def _clock(date: str, hour: str, rest: str, fraction: str, zone: str, half: str, **_: str) -> float:
    hours = int(hour) % 12 + 12 * (half == "P") if half else int(hour)
    return parse_time(f"{date or '1970-01-01'}T{hours:02}{rest}.{fraction or 0}{zone}", ".")


def _are_counted(stamps: Floats, rounds: Floats) -> bool:
    """Whether the numbers count lines or rounds, not time."""
    steps, is_new_round = np.diff(stamps), np.diff(rounds) > 0
    is_whole = not (np.any(stamps % 1) or unix_unit(stamps[0]))
    return bool(is_whole and is_new_round.any() and np.mean(steps[is_new_round] == 1) > 0.9)


def _fractions(seconds: Floats, rounds: Floats) -> Floats:
    """Spread the rounds that share a whole second. The log may begin late in its first."""
    starts = np.flatnonzero(np.diff(seconds, prepend=np.nan))
    lengths = np.diff(starts, append=len(seconds))
    counts = rounds[starts + lengths - 1] - rounds[starts] + 1
    slots = np.maximum(counts, np.median(counts))
    firsts = rounds[starts]
    firsts[0] -= slots[0] - counts[0]
    return (rounds - np.repeat(firsts, lengths)) / np.repeat(slots, lengths)
