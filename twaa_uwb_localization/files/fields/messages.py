"""Ranges or time differences out of anyone's message type, by the paths of its fields.

It takes the messages of bags and of rclpy alike, and imports neither.
"""

import logging
import re
from array import array
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.fields.layout import MAX_TIME, Layout, only_tag, split_sign, unit_advice
from twaa_uwb_localization.site import Site

POWERS = ("rx_power", "first_path_power")
_SHARED = ("time", "tag", "anchor", "valid")
_ARRAYS = (list, np.ndarray, array)
_NUMBERED = re.compile(r"0x([0-9a-f]+)|[a-z_-]*([0-9]+)", re.IGNORECASE)
_PATH = re.compile(r"[\w./\s]+(\[[\d*:]*\][\w./]*)*")

_log = logging.getLogger(__name__)


class Rows(NamedTuple):
    """What one tag measured at one time."""

    time: float | None  # None where the message does not say
    tag: str
    columns: dict[str, list[Any]]  # anchor, then range and any powers, or reference and difference


def stamp_of(message: Any) -> float:
    return _seconds(message.header.stamp)


def in_bounds(message: Any) -> bool:
    """Whether a sensor_msgs/Range lies within the bounds that it states. Zeros state none."""
    low, high = message.min_range, message.max_range
    return low == high or not (message.range < low or message.range > high > 0)


class Places:
    """Which anchor each place of a plain array of ranges belongs to."""

    def __init__(self, site: Site, path: str) -> None:
        self._anchors, self._path = _by_number(site.anchors), path
        self._filled: set[int] = set()  # the places that have held a range
        self._first = 0 if 0 in self._anchors or not site.anchors else None  # the number of place 0

    def numbers(self, ranges: list[float]) -> list[int]:
        """Kits count from 0 or from 1. In a site with no anchor 0, the places that hold ranges tell which."""
        first = self._first
        if first is None:
            self._filled |= {place for place, value in enumerate(ranges) if value > 0}
            from_0, from_1 = (self._misfits(start, len(ranges)) for start in (0, 1))
            if from_0 == from_1 and self._filled:
                example = f"{next(iter(self._anchors.values()), 'ID')}={self._path}.0"
                raise InputError(
                    f"the site's ids do not show which place of {self._path} is which anchor's: "
                    f"name each one's in the fields, as in {example}"
                )
            first = int(from_1 < from_0)
            if first and 0 in self._filled:
                self._first = first
                _log.warning("the site has no anchor 0, so %s is taken to start at 1", self._path)
        return list(range(first, first + len(ranges)))

    def _misfits(self, first: int, length: int) -> int:
        """Ranges with no anchor, anchors with no range, and once more one just past the array's end."""
        unmatched = {place + first for place in self._filled} ^ set(self._anchors)
        return len(unmatched) + (first + length in self._anchors)


class RowConverter:
    """`tag` and `anchor` are those that the topic's name gives, if any."""

    def __init__(self, layout: Layout, site: Site, tag: str = "", anchor: str = "") -> None:
        self.is_tdoa = "difference" in layout.fields
        self._length = "difference" if self.is_tdoa else "range"
        own = (*_SHARED, *(("reference", "difference") if self.is_tdoa else ("range", *POWERS)))
        self._by_anchor = {name: path for name, path in layout.fields.items() if name not in own}
        if self.is_tdoa or anchor or {"anchor", "range"} & set(layout.fields):
            layout.check_fields(own, "a message")
        elif site.anchors:
            layout.check_fields((*own, *site.anchors), "a message")
        self.paths = ({} if self._by_anchor else {self._length: self._length}) | dict(layout.fields)
        if self.is_tdoa:
            self.paths = {"anchor": "anchor", "reference": "reference"} | self.paths
        if layout.time_unit and "time" not in self.paths:
            raise InputError("a time unit needs the field that it is for, as in the fields time=NAME")
        self._steps, self._signs = {}, {}
        for name, given in self.paths.items():
            self._signs[name], path = split_sign(given)
            self._steps[name] = re.findall(r"\w+", path)
            if not (_PATH.fullmatch(path) and self._steps[name]):
                raise InputError(f"{name}={given} is no path to a field, such as ranges.id or dis_arr.2")
            if self._signs[name] < 0 and name in ("tag", "anchor", "reference", "valid"):
                raise InputError(f"{name}={given}: only a measured number can take a minus")
        self._second, self._metre = layout.scale("s", "", "time"), layout.scale("m", "", "range")
        self._tag = tag or ("" if "tag" in self.paths else only_tag(site, "the message names no tag"))
        self._anchor = anchor
        self._tags, self._anchors = _by_number(site.body_of_tag()), _by_number(site.anchors)
        self._places = Places(site, self.paths.get("range", ""))

    def __call__(self, message: Any) -> list[Rows]:
        """Raises InputError for a message that does not fit the paths."""
        if hasattr(message, "max_range") and self.paths.get("range") == "range" and not in_bounds(message):
            return []
        try:
            return self._rows(message, self._columns(message))
        except InputError:
            raise
        except (TypeError, ValueError):
            raise InputError(
                f"the fields {', '.join(self.paths.values())} are not all ids or numbers"
            ) from None

    def _columns(self, message: Any) -> dict[str, list[Any]]:
        found = {name: _follow(message, steps) for name, steps in self._steps.items()}
        if self._by_anchor:
            found["range"] = [self._signs[name] * found.pop(name) for name in self._by_anchor]
            found["anchor"] = list(self._by_anchor)
        elif self._anchor:
            found.setdefault("anchor", self._anchor)
        elif "anchor" not in found:  # the places in a plain array of ranges are the anchors' numbers
            is_plain = isinstance(getattr(message, self._steps["range"][0]), _ARRAYS[1:])
            ranges = [self._signs["range"] * value for value in found["range"]] if is_plain else []
            found["anchor"] = self._places.numbers(ranges) if is_plain else _follow(message, ["anchor"])
        lengths = {len(values) for values in found.values() if isinstance(values, list)} or {1}
        if len(lengths) > 1:
            raise InputError("its arrays differ in length")
        (count,) = lengths
        return {
            name: values if isinstance(values, list) else [values] * count for name, values in found.items()
        }

    def _rows(self, message: Any, columns: dict[str, list[Any]]) -> list[Rows]:
        count = len(columns["anchor"])
        stamp = stamp_of(message) if hasattr(getattr(message, "header", None), "stamp") else None
        times = [self._time(value) for value in columns.pop("time")] if "time" in columns else [stamp] * count
        tags = _ids(columns.pop("tag"), self._tags) if "tag" in columns else [self._tag] * count
        valid = columns.pop("valid", [True] * count)
        for name, values in columns.items():
            is_id = name in ("anchor", "reference")
            scale = self._signs.get(name, 1.0) * (self._metre if name == self._length else 1.0)
            columns[name] = (
                _ids(values, self._anchors) if is_id else [float(value) * scale for value in values]
            )
        groups: dict[tuple[float | None, str], list[int]] = {}
        for row in range(count):
            if valid[row] and (self.is_tdoa or columns["range"][row]):  # zero fills an unused slot
                groups.setdefault((times[row], tags[row]), []).append(row)
        return [
            Rows(*key, {name: [values[row] for row in rows] for name, values in columns.items()})
            for key, rows in groups.items()
        ]

    def _time(self, value: Any) -> float:
        time = _seconds(value) if hasattr(value, "nanosec") else float(value) * self._second
        if not abs(time) <= MAX_TIME:
            raise InputError(f"{value} is not a time in seconds; {unit_advice(1)}")
        return self._signs["time"] * time


def _seconds(stamp: Any) -> float:
    return stamp.sec + stamp.nanosec * 1e-9


def _follow(value: Any, steps: list[str]) -> Any:
    """What a path leads to: a list, if it passes through an array without picking a place in it."""
    for depth, step in enumerate(steps):
        if not isinstance(value, _ARRAYS):
            if not hasattr(value, step):
                raise InputError(f"the message has no field {step!r}")
            value = getattr(value, step)
        elif not step.isdigit():
            return [_follow(item, steps[depth:]) for item in value]
        elif int(step) < len(value):
            value = value[int(step)]
        else:
            raise InputError(f"{'.'.join(steps[:depth])} has no place {step}")
    return value.tolist() if hasattr(value, "tolist") else value


def _ids(values: list[Any], spellings: dict[int, str]) -> list[str]:
    return [
        value.strip() if isinstance(value, str) else spellings.get(value, str(int(value))) for value in values
    ]


def _by_number(names: Iterable[str]) -> dict[int, str]:
    """The site's spelling of each number, such as A3 or 0x1D33, where it has only one."""
    matches = [match for name in names if (match := _NUMBERED.fullmatch(name))]
    numbers = {match[0]: int(match[1], 16) if match[1] else int(match[2]) for match in matches}
    counts = Counter(numbers.values())
    return {number: name for name, number in numbers.items() if counts[number] == 1}
