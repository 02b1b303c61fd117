"""DWM1001 and MDEK1001 with the PANS firmware: the `lec` and `les` output of its UART shell."""

import re
from collections.abc import Iterator

from twaa_uwb_localization.devices.protocol import LineProtocol, Reading, Report, Step, whole

PARKED_SILENCE = 11.0  # s; a healthy tag at rest may report only once in ten seconds

_ID = r"[0-9A-Fa-f]{4}"
_METRES = r"-?\d{1,6}\.\d\d"
_PLACE = rf"{_METRES},{_METRES},{_METRES}"
_FIX = r"[-\w.]+,[-\w.]+,[-\w.]+,\d+"
_LEC_ANCHOR = re.compile(rf",AN\d,({_ID}),{_PLACE},({_METRES})")
_LEC = re.compile(rf"DIST,(\d)(?:{_LEC_ANCHOR.pattern})*(?:,POS,{_FIX})?")
_LES_ANCHOR = re.compile(rf"({_ID})\[{_PLACE}\]=({_METRES})(?!\w)")  # else the next id could lend a digit
_LES = re.compile(rf"{_LES_ANCHOR.pattern}(?: +{_LES_ANCHOR.pattern})*(?: +le_us=\d+)?(?: +est\[{_FIX}\])?")
_LISTENER = re.compile(rf"POS,\d+,{_ID},{_FIX},x\w\w|\d+\) {_ID}\[{_FIX},x\w\w\]")
_PROMPT = re.compile(rb"dwm>|leaps>")


class Dwm1001(LineProtocol):
    hex_ids = True
    names_tag = False
    advice = "connect the tag itself, not an anchor or a listener; a tag at rest may take 25 s to start"
    opening = re.compile(r"DIST,")
    fragment = re.compile(r",AN\d|\d\.\d\d[,\]]|\]=")

    def __init__(self) -> None:
        super().__init__()
        self._tail = b""  # the prompt has no line end, and may be split between reads
        self._prompted = False

    def feed(self, data: bytes) -> list[Report]:
        recent = self._tail + data
        self._prompted |= bool(_PROMPT.search(recent))
        self._tail = recent[-5:]
        return super().feed(data)

    def start_up(self) -> Iterator[Step]:
        """`lec` toggles the stream and Enter repeats it, so listen before each thing that is sent."""
        patience = 1.0
        while True:
            yield from self._await_silence(patience, PARKED_SILENCE)
            self._tail, self._prompted = b"", False
            yield Step(b"\r\r", 1.0)  # opens the shell; inside it, two toggles cancel
            if self._prompted and not (yield from self._await_silence(0.5, PARKED_SILENCE)):
                yield Step(b"lec\r", 0.0)  # if this stops a parked tag's stream, the next pass restarts it
                patience = PARKED_SILENCE
            else:
                patience = 0.5

    def _read_line(self, line: str) -> list[Report]:
        if _LISTENER.fullmatch(line.removeprefix("dwm> ")):
            self.records += 1
            self.notice = "this is a listener, which gives no ranges: connect the tag itself"
            return []
        if re.fullmatch(rf"(?:dwm> )?POS,{_FIX}", line):  # `lep`: not a record, so that `lec` is sent
            return []
        return super()._read_line(line)

    def _last_opening(self, line: str) -> int:
        """A `les` record has no opening word: it is the last unbroken run of distinct anchors."""
        if "DIST," in line and "]=" not in line.rpartition("DIST,")[2]:
            return super()._last_opening(line)
        start, seen = len(line), set[str]()
        for entry in reversed(list(_LES_ANCHOR.finditer(line))):
            if entry[1] in seen or (seen and set(line[entry.end() : start]) != {" "}):
                break
            start = entry.start()
            seen.add(entry[1])
        return start

    def _read_record(self, text: str) -> list[Report]:
        if text.startswith("DIST,"):
            entries = _LEC_ANCHOR.findall(text)
            if int(whole(_LEC, text)[1]) != len(entries):
                raise ValueError("the count disagrees")
        else:
            entries = _LES_ANCHOR.findall(whole(_LES, text)[0])
        return self._report("", [Reading(anchor.upper(), float(metres)) for anchor, metres in entries])
