"""DWM3001CDK with Qorvo's CLI firmware: SESSION_INFO_NTF records, or the JSON lines of older releases."""

import json
import re
from collections.abc import Iterator, Sequence
from operator import index

from twaa_uwb_localization.devices.protocol import LONGEST_RECORD, LineProtocol, Reading, Report, Step, whole

_HEADER = "SESSION_INFO_NTF"
_RECORD = re.compile(rf"{_HEADER}: \{{(?:\w+=\d+, )*n_measurements=(\d+)(.*)\}}")
_MEASUREMENT = re.compile(
    r'\[mac_address=0x(?P<address>[0-9a-fA-F]{4}), status="(?P<status>\w+)"'
    r"(?:, distance\[cm\]=(?P<centimetres>-?\d{1,10}))?(?:, \w+=-?[\d.]+)*"
    r"(?:, RSSI\[dBm\]=(?P<power>-?\d{1,3}(?:\.\d+)?))?\]"
)


class Dwm3001(LineProtocol):
    names_tag = False
    advice = "use connector J20 and the CLI firmware, and give the responders' addresses as `anchors`"
    opening = re.compile(rf'{_HEADER}|\{{"Block"')
    fragment = re.compile(r'mac_address=|distance\[cm\]|"Addr"|"D_cm"')

    def __init__(self, responders: Sequence[int] = ()) -> None:
        super().__init__()
        self._responders = responders
        self._unfinished = ""

    def start_up(self) -> Iterator[Step]:
        # Without options the board uses its saved session. Options last until it is switched off.
        addresses = ",".join(map(str, self._responders))
        command = f"INITF -MULTI -ADDR=0 -PADDR=[{addresses}]" if addresses else "INITF"
        while True:
            yield from self._await_silence(1.0, 5.0)
            yield Step(command.encode() + b"\r\n", 4.0)

    def _read_line(self, line: str) -> list[Report]:
        """A SESSION_INFO_NTF record runs over several lines, to its closing brace."""
        text = f"{self._unfinished} {line}".strip(" ")
        is_open = text.rfind(_HEADER) > text.rfind("}")
        self._unfinished = text[-LONGEST_RECORD:] if is_open else ""
        self.malformed += is_open and len(text) > LONGEST_RECORD
        return [] if is_open else super()._read_line(text)

    def _read_record(self, text: str) -> list[Report]:
        return self._report("", _notification(text) if text.startswith(_HEADER) else _json_block(text))


def _notification(text: str) -> Iterator[Reading]:
    count, body = whole(_RECORD, text).groups()
    measurements = [whole(_MEASUREMENT, part.strip()) for part in body.split(";") if part.strip()]
    if len(measurements) != int(count):
        raise ValueError("the count disagrees")
    for found in measurements:
        if found["status"] == "SUCCESS":
            power = float(found["power"] or 0) or None
            yield Reading(str(int(found["address"], 16)), int(found["centimetres"]) / 100, power)


def _json_block(text: str) -> Iterator[Reading]:
    block = json.loads(text)
    results = block["results"]
    level = str(block.get("RSSI_dBm"))
    # A line has one level, which belongs to an anchor only if there is no other.
    power = float(level) if len(results) == 1 and re.fullmatch(r"-\d{1,3}(\.\d+)?", level) else None
    for result in results:
        if result["Status"] == "Ok":
            yield Reading(str(int(result["Addr"], 16)), index(result["D_cm"]) / 100, power)
