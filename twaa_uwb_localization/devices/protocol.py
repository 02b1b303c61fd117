"""What the protocols share: bytes in, reports out, and no I/O."""

import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from typing import ClassVar, NamedTuple

LONGEST_RECORD = 4096  # bytes; the longest real one has about 1000
NO_ANCHORS = "the tag hears no anchor: check that they are powered, in range and on the same network"


class Reading(NamedTuple):
    anchor: str
    range: float  # m
    rx_power: float | None = None  # dBm
    first_path_power: float | None = None


class Position(NamedTuple):
    x: float  # m
    y: float
    z: float | None = None
    sigma: float | None = None


class Stamp(NamedTuple):
    """A time by the sender's own clock."""

    value: float
    unit: float = 0.0  # s; 0 where nobody has said


class Report(NamedTuple):
    """What a device sent together about one tag: ranges, or a position, or a sample of an IMU."""

    tag: str  # empty where the device does not say
    readings: tuple[Reading, ...]
    position: Position | None = None
    imu: tuple[float, ...] | None = None  # ax ay az in m/s², gx gy gz in rad/s
    sent: Stamp | None = None

    @property
    def kind(self) -> str:
        return "ranges" if self.readings else "positions" if self.position else "IMU samples"


class Step(NamedTuple):
    """A step of a device's start-up."""

    send: bytes
    wait: float  # s


class Protocol(ABC):
    """One connection's parser. How the bytes are split between calls never changes the result."""

    baud: ClassVar[int] = 115200
    hex_ids: ClassVar[bool] = False
    names_tag: ClassVar[bool] = True
    text_ids: ClassVar[bool] = False  # ids are the user's own, and a record may or may not name its tag
    advice: ClassVar[str]  # what to check when the device sends no ranges

    def __init__(self) -> None:
        self.records = 0  # well-formed, with or without ranges
        self.malformed = 0
        self.notice = ""  # why the latest records hold no ranges
        self.excess = ""  # a limit that a record has passed

    @abstractmethod
    def feed(self, data: bytes) -> list[Report]:
        """The reports that these bytes complete."""

    def end_message(self) -> list[Report]:
        """A datagram or a broker's message ends here, which may end a record too."""
        return []

    def start_up(self) -> Iterator[Step]:
        """What to send, for as long as the port is open. Nothing here may change what a device stores."""
        return iter(())

    def _report(self, tag: str, readings: Iterable[Reading]) -> list[Report]:
        report = Report(tag, tuple(readings))
        self.records += 1
        self.notice = "" if report.readings else NO_ANCHORS
        return [report] if report.readings else []

    def _await_silence(self, at_first: float, once_heard: float) -> Generator[Step, None, bool]:
        """Wait until no record has come for so many seconds, and return whether any came."""
        pause, remaining, before = 0.25, at_first, self.records
        while remaining > 0:
            seen = self.records
            yield Step(b"", pause)
            remaining = once_heard if self.records > seen else remaining - pause
        return self.records > before


class LineProtocol(Protocol):
    """Text records that end their line. One that follows a torn record on the same line is still read."""

    opening: ClassVar[re.Pattern[str]]  # how a record begins
    fragment: ClassVar[re.Pattern[str]]  # what only a piece of a record holds, unlike a banner or an echo

    def __init__(self) -> None:
        super().__init__()
        self._line = b""
        self._overlong = self._ends_lines = False

    def feed(self, data: bytes) -> list[Report]:
        *ends, rest = data.split(b"\n")
        reports = []
        self._ends_lines |= bool(ends)
        for end in ends:
            self._extend(end)
            line, self._line, self._overlong = self._line, b"", False
            reports += self._read_line(line.decode("latin-1").strip(" \r\t"))
        self._extend(rest)
        return reports

    def end_message(self) -> list[Report]:
        if self._ends_lines:  # a serial bridge, which cuts lines anywhere
            return []
        reports, self._ends_lines = self.feed(b"\n"), False
        return reports

    @abstractmethod
    def _read_record(self, text: str) -> list[Report]:
        """Decode a whole record, or raise ValueError."""

    def _extend(self, piece: bytes) -> None:
        self._line += piece
        if len(self._line) > LONGEST_RECORD:
            self.malformed += not self._overlong
            self._line, self._overlong = self._line[-LONGEST_RECORD:], True

    def _read_line(self, line: str) -> list[Report]:
        start = self._last_opening(line)
        before, record = line[:start], line[start:]
        if self.fragment.search(before) or self.opening.search(before) or _BINARY.search(before):
            self.malformed += 1
        try:
            return self._read_record(record) if record else []
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError):  # the last four: JSON
            self.malformed += 1
            return []

    def _last_opening(self, line: str) -> int:
        return max((match.start() for match in self.opening.finditer(line)), default=len(line))


_BINARY = re.compile(r"[^\t\r -~]")


def whole(pattern: re.Pattern[str], text: str) -> re.Match[str]:
    match = pattern.fullmatch(text)
    if not match:
        raise ValueError("not a whole record")
    return match
