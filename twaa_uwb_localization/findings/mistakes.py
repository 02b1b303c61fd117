"""The likely ways in which all of a kit's measurements can be wrong alike."""

import math
from typing import NamedTuple

LIGHT = 299_792_458.0  # m/s
TICK = 1 / (128 * 499.2e6)  # s, of a Decawave timestamp
NO_DELAY = 515e-9 * LIGHT  # m: what two Decawave radios add when no antenna delay is set


class Mistake(NamedTuple):
    words: str  # {} is "ranges" or "differences"
    factor: float = 1.0  # that turns the values into metres
    site: float = 1.0  # likewise for the site
    offset: float = 0.0  # m; NaN to fit it


def _unit(guess: str, advice: str = "", factor: float = 1.0, site: float = 1.0) -> Mistake:
    return Mistake(f"the {{}} would fit if {guess}; the unit is metres{advice}", factor, site)


_LENGTHS = (("millimetres", "mm", 1e-3), ("centimetres", "cm", 0.01), ("inches", "inch", 0.0254))
_FOOT = 0.3048  # light takes 1.02 ns for it, so the two cannot be told apart
_TIMES = {"seconds": 1.0, "microseconds": 1e-6, "picoseconds": 1e-12, "ticks of 15.65 ps": TICK}
_UNITS = [
    *(_unit(f"they were in {name}", f": give --range-unit {flag}", size) for name, flag, size in _LENGTHS),
    *(_unit(f"the site were in {name}", site=size) for name, _, size in (*_LENGTHS, ("feet", "", _FOOT))),
    *(
        _unit(f"they were times in {name}", f": multiply them by {size * LIGHT:.9g}", size * LIGHT)
        for name, size in _TIMES.items()
    ),
    _unit(
        "they were in feet, or times in nanoseconds",
        f": give --range-unit ft, or multiply them by {LIGHT / 1e9:.4f}",
        _FOOT,
    ),
]
_DELAY = "check that the firmware sets an antenna delay"

NONE = Mistake("")
SIGN = Mistake(
    "the {} would fit with the other sign: each is the distance to the anchor less that to the reference, "
    "so exchange those two columns",
    -1.0,
)
OF_RANGES = [
    *_UNITS,
    Mistake("the {} would fit if they were halved: are they round trips?", 0.5),
    Mistake(_DELAY, offset=NO_DELAY),
    Mistake(_DELAY, offset=math.nan),
]
# A wrong unit is named first, whatever the sign.
OF_DIFFERENCES = [*_UNITS, *(unit._replace(factor=-unit.factor) for unit in _UNITS), SIGN]
