"""The pose as a GPS receiver's sentences of NMEA 0183."""

import math
from datetime import UTC, datetime
from typing import Any

from pynmeagps import GET, NMEAMessage

from twaa_uwb_localization import geodesy
from twaa_uwb_localization.live.outputs.latest import Pose
from twaa_uwb_localization.site import Origin

KNOT = 1852 / 3600  # m/s
STEPS = 60 * 10**7  # in a degree, with seven decimals of a minute
SATELLITES = 12  # there are none, but readers refuse a fix from few
_GGA = {"altUnit": "M", "sepUnit": "M", "diffAge": "", "diffStation": ""}
_RMC = {"mv": "", "mvEW": ""}


def sentences(origin: Origin, time: float, pose: Pose | None) -> bytes:
    moment = datetime.fromtimestamp(round(time, 2), UTC)
    fix: dict[str, Any] = {"time": moment.time(), "date": moment.date()}
    if not pose:
        fix |= dict.fromkeys(("lat", "lon", "alt", "sep", "HDOP", "spd", "cog"), "")
        return _sentence("GGA", quality=0, numSV="00", **fix, **_GGA) + _sentence(
            "RMC", status="V", posMode="N", **fix, **_RMC
        )
    latitude, longitude, altitude = geodesy.geodetic(origin, pose.position)
    # Rounded here, or a hair below a whole degree would be written as 60 minutes.
    fix |= {"lat": round(latitude * STEPS) / STEPS, "lon": round(longitude * STEPS) / STEPS}
    # The sigma goes as the HDOP, for a range error of 1 m. A GST would garble the HDT in gpsd 3.22.
    hdop = min(max(math.sqrt(pose.covariance[:2, :2].trace()), 0.1), 99.9)
    fix |= {"alt": f"{altitude:.2f}", "sep": "0.0", "HDOP": f"{hdop:.1f}", "spd": "", "cog": ""}
    x, y, _ = pose.velocity
    if not math.isnan(x):
        fix["spd"], fix["cog"] = f"{math.hypot(x, y) / KNOT:.2f}", _degrees(origin, math.atan2(y, x))
    parts = [
        _sentence("GGA", quality=1, numSV=SATELLITES, **fix, **_GGA),
        _sentence("RMC", status="A", posMode="A", **fix, **_RMC),
    ]
    if not math.isnan(pose.yaw):
        parts.append(_sentence("HDT", headingT=_degrees(origin, pose.yaw), headingTu="T"))
    return b"".join(parts)


def _degrees(origin: Origin, yaw: float) -> str:
    return f"{round(math.degrees(geodesy.heading(origin, yaw)), 1) % 360:.1f}"


def _sentence(kind: str, **fields: Any) -> bytes:
    """Fields that this kind lacks are ignored."""
    return NMEAMessage("GP", kind, GET, hpnmeamode=True, **fields).serialize()
