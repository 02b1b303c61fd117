"""Makerfabs MaUWB with the AT firmware: AT+RANGE reports, or the JSON of the maker's example sketch."""

import json
import re
from operator import index

from twaa_uwb_localization.devices.protocol import LineProtocol, Reading, Report, whole

SLOTS = 8

_NUMBER = r"-?\d{1,9}(?:\.\d+)?"
_FIELD = re.compile(rf"(\w+):(\w+|\({_NUMBER}(?:,{_NUMBER}){{{SLOTS - 1}}}\))")
_RECORD = re.compile(rf"AT\+RANGE={_FIELD.pattern}(?:,{_FIELD.pattern})*")


class MaUwb(LineProtocol):
    advice = "the ESP32's sketch must forward the module's AT+RANGE lines, with reports on (AT+SETRPT=1)"
    opening = re.compile(r'AT\+RANGE=|\{"id"')
    fragment = re.compile(r'mask:|range:\(|rssi:\(|ancid:\(|"range"')

    def _read_record(self, text: str) -> list[Report]:
        if text.startswith("{"):
            record = json.loads(text)
            slots = [Reading(str(slot), index(cm) / 100) for slot, cm in enumerate(record["range"])]
            if len(slots) != SLOTS:
                raise ValueError("a slot is missing")
            return self._report(str(index(record["id"])), [slot for slot in slots if slot.range])

        # Each firmware has its own fields, so they are read by name.
        pairs = _FIELD.findall(whole(_RECORD, text)[0])
        fields = {key: value.strip("()").split(",") for key, value in pairs}
        if len(fields) < len(pairs):
            raise ValueError("two records are spliced")
        mask = int(fields["mask"][0], 16)
        anchors = [int(anchor) for anchor in fields.get("ancid", range(SLOTS))]
        powers = [float(power) or None for power in fields.get("rssi", [0] * SLOTS)]
        columns = zip(anchors, map(int, fields["range"]), powers, strict=True)
        readings = [
            Reading(str(anchor), cm / 100, power)
            for slot, (anchor, cm, power) in enumerate(columns)
            if mask >> slot & 1 and cm and anchor >= 0
        ]
        return self._report(str(int(fields["tid"][0])), readings)
