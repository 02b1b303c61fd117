"""A body's pose at this moment, for the outputs that send at a steady rate."""

import math
import time
from collections import deque
from statistics import median
from typing import NamedTuple

import numpy as np

from twaa_uwb_localization import geometry
from twaa_uwb_localization.estimation.structs import Record
from twaa_uwb_localization.records import GOOD_STATUSES, FixStatus, Floats
from twaa_uwb_localization.site import Quaternion

LIFETIME = (0.5, 2.0)  # s, least and most, for which a good fix is carried forward
MISSED = 2.5  # of the tag's periods, between those bounds
PATIENCE = 5.0  # s for which only other bodies are heard, before that is told
SPEED_SIGMA = 1.5  # m/s, where the method gives no velocity
ACCELERATION_SIGMA = 2.0  # m/s^2


class Pose(NamedTuple):
    """In the site's frame. What is unknown is NaN, as in a fix."""

    position: Floats
    covariance: Floats
    velocity: Floats
    orientation: Quaternion
    tilt_sigma: float
    yaw: float
    yaw_sigma: float
    resets: int


class Pace:
    """When a body's last good fix was measured, on the steady clock, and how often one comes."""

    def __init__(self) -> None:
        self.measured = -math.inf
        self._gaps: deque[float] = deque(maxlen=5)

    def note(self, stamp: float) -> None:
        measured = time.monotonic() - max(time.time() - stamp, 0.0)  # a backlog's fixes are old already
        if self.measured > -math.inf:
            self._gaps.append(measured - self.measured)
        self.measured = measured

    def expiry(self, least: float, most: float) -> float:
        period = median(self._gaps) if self._gaps else 0.0
        return self.measured + min(max(MISSED * period, least), most)


class Latest:
    """The tracker's thread calls `tell`, and any other `pose`. With no `body`, it is the only one heard."""

    def __init__(self, body: str) -> None:
        self._body, self._is_named, self._rival = body, bool(body), ""
        self._pace, self._fault = Pace(), ""
        self._held: tuple[Record, float, float] | None = None  # with when it was measured, and expires
        self._others_since = math.inf

    def tell(self, body: str, fix: Record) -> None:
        status = FixStatus(fix["status"])
        if status and not (self._is_named or self._rival):
            self._body = self._body or body
            if body != self._body:
                self._rival, self._held = body, None
        if body != self._body or self._rival:
            self._others_since = min(self._others_since, time.monotonic())
        elif status in GOOD_STATUSES:
            self._pace.note(float(fix["time"]))
            self._held = fix.copy(), self._pace.measured, self._pace.expiry(*LIFETIME)
        elif status not in (FixStatus.COASTING, FixStatus.NO_FIX):  # those cast no doubt on the last
            self._held, self._fault = None, f"no pose is sent while the fix is {status.name.lower()}"

    def fault(self) -> str:
        if self._rival:
            return f"no pose is sent, since both {self._body!r} and {self._rival!r} are heard: give --body"
        if self._pace.measured == -math.inf and time.monotonic() - self._others_since > PATIENCE:
            return self._fault or f"no pose is sent, since {self._body!r} has had no fix"
        return self._fault

    def pose(self) -> Pose | None:
        """None while there is no good fix."""
        held, now = self._held, time.monotonic()
        return carried(held[0], now - held[1]) if held and now < held[2] else None


def carried(fix: Record, age: float) -> Pose:
    """The fix, `age` seconds later."""
    position, spread = fix["position"], SPEED_SIGMA**2 * np.eye(3)
    if not math.isnan(fix["velocity"][0]):
        # Twice, for the correlation of the velocity's error with the position's.
        position, spread = position + age * fix["velocity"], 2 * fix["velocity_covariance"]
    covariance = fix["covariance"] + age**2 * spread + (ACCELERATION_SIGMA * age**2 / 2) ** 2 * np.eye(3)
    return Pose(
        position,
        covariance,
        fix["velocity"],
        geometry.quaternion(fix["orientation"]),
        float(fix["tilt_sigma"]),
        float(fix["yaw"] + age * np.nan_to_num(fix["angular_rate"][2])),
        float(fix["yaw_sigma"]),
        int(fix["resets"]),
    )
