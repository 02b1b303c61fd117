"""How someone's table or message differs from ours: the names of its fields, and their units."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.records import Floats
from twaa_uwb_localization.site import DEFAULT_TAG, Site

MAX_TIME = 1e11  # s; a larger stamp is in milliseconds or finer
GRAVITY = 9.80665  # m/s², the unit g
DAY = 86400.0  # s

_UNITS = {  # ours: the spellings of each size
    "s": {
        "s sec secs second seconds": 1.0,
        "ms msec millis milliseconds": 1e-3,
        "us usec micros microseconds": 1e-6,
        "ns nsec nanos nanoseconds": 1e-9,
        "min minutes": 60.0,
        "h hours": 3600.0,
        "d day days": DAY,
    },
    "m": {
        "m metre metres meter meters": 1.0,
        "cm centimetres centimeters": 1e-2,
        "mm millimetres millimeters": 1e-3,
        "ft feet": 0.3048,
        "inch inches": 0.0254,
    },
    "rad": {"rad radians": 1.0, "deg degree degrees": math.pi / 180},
    "m/s^2": {"ms2 mps2 mss": 1.0, "g": GRAVITY, "mg": GRAVITY / 1000},
    "rad/s": {"rads rads1 radsec": 1.0, "degs degsec dps": math.pi / 180},
    "dbm": {"dbm": 1.0},
    "ticks": {"ticks": 1.0},
}
SIZES = {
    ours: {word: size for words, size in sizes.items() for word in words.split()}
    for ours, sizes in _UNITS.items()
}


@dataclass(frozen=True)
class Layout:
    """What the user says of an input. The units are empty where nothing is said."""

    fields: Mapping[str, str] = field(default_factory=dict)  # our name: theirs
    time_unit: str = ""
    range_unit: str = ""
    span: tuple[float, float] | None = None  # of the ranges, for a file beside them that may be in seconds
    needs_time: bool = True  # if not, ranges that never change may come without
    is_standing: bool = False  # the tag is known to stand still, so the unit of time does not matter
    anchor: str = ""  # of ranges that name none

    def check_fields(self, known: Collection[str], source: object) -> None:
        if unused := [name for name in self.fields if name not in known]:
            raise InputError(
                f"{source} has no use for the field {unused[0]!r}, only {', '.join([*known][:20])}"
            )

    def scale(self, ours: str, stated: str, column: str) -> float:
        """What turns a column into our unit, by the unit that it states or else by the user's."""
        flag, given = {"s": ("time", self.time_unit), "m": ("range", self.range_unit)}.get(ours, ("", ""))
        sizes = SIZES.get(ours, {})
        if not stated:
            return sizes[given] if given else 1.0
        if (size := sizes.get(unit_word(stated))) is None:
            raise InputError(f"{column} is in {stated!r}, which cannot be turned into {ours or 'a number'}")
        if given and sizes[given] != size and not self.span:
            raise InputError(f"{column} is in {stated}, but --{flag}-unit says {given}")
        return size

    def time_scale(self, time: Floats) -> float:
        """For times of no stated unit. A file beside the ranges takes their unit only if it then lines up."""
        scale = self.scale("s", "", "time")
        if not (self.span and len(time)):
            return scale
        ends, span = np.array([time.min(), time.max()]), np.array(self.span)
        return min(1.0, scale, key=lambda size: np.abs(ends * size - span).sum())


def parse_fields(text: str) -> dict[str, str]:
    pairs = [[part.strip() for part in item.split("=", 1)] for item in text.split(",") if item.strip()]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise InputError(f"the fields must look like time=A,anchor=B,range=C, not {text!r}")
    fields = {pair[0]: pair[1] for pair in pairs}
    if len(fields) < len(pairs):
        raise InputError(f"the fields {text!r} give one name twice")
    return fields


def split_sign(theirs: str) -> tuple[float, str]:
    """`-az` is the field az, times -1."""
    name = theirs.lstrip("-\N{MINUS SIGN}\N{EN DASH}")
    return (-1.0) ** (len(theirs) - len(name)), name.strip()


def only_tag(site: Site, problem: str) -> str:
    """The tag of an input that names none."""
    tags = list(site.body_of_tag()) or [DEFAULT_TAG]
    if len(tags) > 1:
        raise InputError(
            f"{problem}, and the site has {len(tags)} tags: say which field holds it, as tag=NAME"
        )
    return tags[0]


def unit_word(unit: str) -> str:
    """`m/s²` and `m_s2` are both `ms2`."""
    plain = unicodedata.normalize("NFKC", unit.lower()).replace("\N{GREEK SMALL LETTER MU}", "u")
    return re.sub(r"[\W_]", "", plain.replace("\N{DEGREE SIGN}", "deg"))


def unit_advice(excess: float) -> str:
    """What to do about times that are at least this many times too large for seconds."""
    word, unit = ("milli", "ms") if excess <= 1e3 else ("micro", "us") if excess <= 1e6 else ("nano", "ns")
    return f"if the times are {word}seconds, give --time-unit {unit} or head them `time ({unit})`"
