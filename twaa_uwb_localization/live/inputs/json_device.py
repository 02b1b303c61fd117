"""The device `json`: anyone's ranges, positions or IMU samples. `pans` is a preset of it."""

import math
import re
from datetime import UTC, datetime
from typing import Any

from twaa_uwb_localization.devices.json_stream import JsonProtocol
from twaa_uwb_localization.devices.protocol import NO_ANCHORS, Position, Reading, Report, Stamp
from twaa_uwb_localization.errors import InputError, listed
from twaa_uwb_localization.files.site import MAX_COORDINATE
from twaa_uwb_localization.files.tables.objects import flat_rows
from twaa_uwb_localization.live.inputs.json_layout import JsonLayout, Key, Shape

MOST_KEYS = 512  # around one measurement
MOST_SEARCHED = 4096  # keys of one record, in arrangements that are new

Row = dict[str, str]
_FALSE = ("", "0", "0.0", "false", "no")


class Json(JsonProtocol):
    text_ids = True
    advice = "it must send JSON objects, whose keys --fields names"

    def __init__(self, layout: JsonLayout, topic: str = "") -> None:
        super().__init__()
        self._layout, self._tag, self._is_published = layout, "", bool(topic)
        is_asked = topic and any(path.startswith("topic.") for path in layout.fields.values())
        self._topic = {f"topic.{place}": level for place, level in enumerate(topic.split("/")) if is_asked}

    def _read_object(self, value: Any) -> list[Report]:
        if self._is_published and isinstance(value, dict) and value.keys() >= {"sigma_yaw", "resets"}:
            return []  # our own fix, which a wildcard has brought back
        # As dictionaries, since what a message's rows share comes in each of them.
        ranges: dict[tuple[str, Stamp | None], dict[Reading, None]] = {}
        others: dict[Report, None] = {}
        is_known, searched = False, self._layout.keys_searched
        for row in flat_rows(value):
            row = self._topic | row if self._topic else row
            if len(row) > MOST_KEYS or self._layout.keys_searched > searched + MOST_SEARCHED:
                self.excess = f"JSON with over {MOST_KEYS} keys around a measurement, or too many layouts"
                raise ValueError(self.excess)
            shape = self._layout.shape(tuple(row))
            is_known |= bool(shape.times)
            if not shape.times or (shape.valid and row[shape.valid.name].lower() in _FALSE):
                continue
            tag = row[shape.tag.name].strip() if shape.tag else self._tag
            if readings := _readings(row, shape):
                ranges.setdefault((tag, _stamp(row, shape.times[0])), {}).update(dict.fromkeys(readings))
            if shape.position:
                x, y, z, sigma = (_number(row, key) for key in shape.position)
                if x is not None and y is not None:
                    others[Report(tag, (), Position(x, y, z, sigma), sent=_stamp(row, shape.times[1]))] = None
            imu = tuple(number for key in shape.imu if (number := _number(row, key)) is not None)
            if len(imu) == 6:
                others[Report(tag, (), imu=imu, sent=_stamp(row, shape.times[2]))] = None
        reports = [*others, *(Report(tag, tuple(own), sent=sent) for (tag, sent), own in ranges.items())]
        self.records += 1
        if reports:
            self._layout.count_message()
        self.notice = "" if reports else NO_ANCHORS if is_known else _unknown(list(row))
        return sorted(reports, key=lambda report: report.sent or (0.0,))


class Pans(Json):
    """A DWM1001 gateway's positions."""

    hex_ids = True
    advice = "the gateway must publish its tags' positions, on dwm/node/ID/uplink/location"
    topic = "dwm/node/+/uplink/location"
    fields = "x=position.x,y=position.y,z=position.z,time=timestamp (us)"

    def __init__(self, layout: JsonLayout, topic: str = "") -> None:
        super().__init__(layout, topic)
        if named := re.search(r"node/(\w+)/uplink", topic):
            self._tag = named[1]


def _unknown(keys: list[str]) -> str:
    return f"its JSON has {listed(keys) or 'no keys'}: say in --fields which hold the ranges, or x and y"


def _readings(row: Row, shape: Shape) -> list[Reading]:
    """Zero fills an unused slot."""
    ranges = [_number(row, link.range) or 0.0 for link in shape.links]
    if shape.places:
        anchors = [str(number) for number in shape.places.numbers(ranges)]
    else:
        anchors = [row[each.name].strip() if isinstance(each, Key) else each for each, *_ in shape.links]
    return [
        Reading(anchor, metres, _number(row, link.rx_power), _number(row, link.first_path_power))
        for anchor, metres, link in zip(anchors, ranges, shape.links, strict=True)
        if metres and anchor
    ]


def _number(row: Row, key: Key | None) -> float | None:
    if not (key and (text := row[key.name])):
        return None
    try:
        number = float(text) * key.scale
    except ValueError:
        raise InputError(f"{key.name} is {text[:40]!r}, not a number") from None
    return number if abs(number) <= MAX_COORDINATE else None


def _stamp(row: Row, key: Key | None) -> Stamp | None:
    """A stamp that cannot be read is no reason to lose the ranges, which have their time of arrival."""
    if not key:
        return None
    try:
        if ":" not in (text := row[key.name]):
            return Stamp(float(text), key.scale) if math.isfinite(float(text)) else None
        date = datetime.fromisoformat(text)
        return Stamp(date.replace(tzinfo=date.tzinfo or UTC).timestamp(), 1.0)
    except ValueError:
        return None
