"""Settings of the UWB driver and of the array receiver."""

import re
from dataclasses import dataclass

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.network.address import refuse_password
from twaa_uwb_localization.settings import RANGE_UNITS, TIME_UNITS, Settings, setting

DEVICES = ("dwm1001", "dwm3001", "linktrack", "mauwb", "dw1000", "trek1000")
JSON_DEVICES = ("json", "makerfabs", "pans")


@dataclass(frozen=True)
class DriverSettings(Settings):
    device: str = setting("", "the family of the UWB device", choices=DEVICES + JSON_DEVICES)
    port: str = setting(
        "",
        "its serial port, such as /dev/ttyACM0; or socket://, tcpin:// or udpin://HOST:PORT, "
        "mqtt:// or mqtts://HOST:PORT/TOPIC, or - for standard input",
    )
    baud: int = setting(0, "its baud rate; 0 for the family's default", limits=(0, 12_000_000))
    site: str = setting("", "a site file, whose spelling of the ids is used")
    tag: str = setting(
        "", "id of a tag that does not name itself; if empty, the site's only tag, its peer, or T0"
    )
    anchors: str = setting("", "dwm3001 only: addresses to range to, such as 1,2,3,4; if empty, as saved")
    fields: str = setting("", "json only: where its values are, such as tag=id,anchor=links.a,range=links.r")
    time_unit: str = setting(
        "", "json only: of its stamps; if empty, it is learned", choices=("", *TIME_UNITS)
    )
    range_unit: str = setting(
        "", "json only: of its ranges and positions, if not m", choices=("", *RANGE_UNITS)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.port:
            raise InputError("port must name the device's serial port, such as /dev/ttyACM0, or an address")
        refuse_passwords(self.port)
        numbers("anchors", self.anchors)


@dataclass(frozen=True)
class SamplingSettings(Settings):
    """How raw samples become correlation frames."""

    channels: str = setting(
        "", "the receiver channel of each element in turn, such as 3,2,1,0; if empty, all in order"
    )
    snapshots: int = setting(300, "samples averaged in a frame", limits=(1, 1_000_000))

    def __post_init__(self) -> None:
        super().__post_init__()
        numbers("channels", self.channels)


@dataclass(frozen=True)
class ArraySettings(SamplingSettings):
    source: str = setting("", "HOST:PORT of a Heimdall server (its port is 5000), or a SigMF recording")
    spacing: float = setting(0.0, "gap between elements; the least, if it varies", unit="m", limits=(0, 100))
    spacing_max: float = setting(0.0, "greatest gap; 0 for a rigid array", unit="m", limits=(0, 100))
    radius: float = setting(
        0.0, "in place of spacing: of a circle, numbered clockwise from +x", unit="m", limits=(0, 100)
    )
    positions: str = setting("", "in place of spacing: each element's x,y, such as 0,0 0.1,0 0,0.1", unit="m")
    frequency: float = setting(0.0, "of the signal; 0 for the source's own", unit="Hz", limits=(0, 1e12))
    frame_rate: float = setting(100.0, "most frames to publish", unit="Hz", limits=(0.01, 10_000))
    timeout: float = setting(5.0, "silence after which to connect again", unit="s", limits=(0.1, 3600))
    receiver_clock: bool = setting(False, "use the server's stamps as they are: its clock agrees with ours")
    body: str = setting("", "who carries the array, as named in the site file")
    gateway: str = setting("", "the transmitter that is heard, as named in the site file")
    frame_id: str = setting("array", "the array's tf frame")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.source:
            raise InputError("source must be HOST:PORT of a Heimdall server, or a SigMF recording")
        if [bool(self.spacing), bool(self.radius), bool(self.coordinates)].count(True) != 1:
            raise InputError(
                "give the array's shape in metres, by one of spacing (a line), radius (a circle) or positions"
            )
        if self.spacing_max and not self.spacing:
            raise InputError("spacing_max is for a line: give spacing too, and neither radius nor positions")
        if 0 < self.spacing_max < self.spacing:
            raise InputError(f"spacing_max {self.spacing_max} is below spacing {self.spacing}")

    @property
    def coordinates(self) -> list[float]:
        """`positions` as x, y, x, y and so on."""
        try:
            return [float(word) for word in re.findall(r"[^\s,;()\[\]]+", self.positions)]
        except ValueError:
            raise InputError(
                f"positions must list x,y pairs, such as 0,0 0.1,0 0,0.1, not {self.positions!r}"
            ) from None


def split_ports(text: str) -> list[str]:
    """A node's `port` may list several. A topic or a path may itself hold spaces and commas."""
    return re.split(r"[\s,]+(?=\w+://|/|COM\d)", text.strip())


def refuse_passwords(ports: str) -> None:
    for port in split_ports(ports):
        refuse_password(port)


def numbers(name: str, text: str) -> list[int]:
    """The distinct whole numbers of a list such as "0,1,2", "0 1 2" or "[0, 1, 2]"."""
    words = text.strip("[] ").replace(",", " ").split()
    if not all(word.isdecimal() and len(word) <= 5 for word in words):
        raise InputError(f"{name} must list whole numbers, such as 1,2,3, not {text!r}")
    values = [int(word) for word in words]
    if len(set(values)) < len(values):
        raise InputError(f"{name} lists a number twice: {text}")
    return values
