"""Measurements and results as columns, shared by the core, the files and the nodes.

Times are seconds, angles radians, quaternions x, y, z, w. NaN means unknown.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twaa_uwb_localization.site import Site, Vector

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Names = NDArray[np.str_]


class BearingStatus(IntEnum):
    """The values of Bearing.msg. Files hold the name in lower case."""

    NO_SIGNAL = 0
    TRACKING = 1
    HELD = 2


class FixStatus(IntEnum):
    """The values of Fix.msg. Files hold the name in lower case."""

    NO_FIX = 0
    OK = 1
    POOR_GEOMETRY = 2
    AMBIGUOUS = 3
    COASTING = 4
    INCONSISTENT = 5


GOOD_STATUSES = (FixStatus.OK, FixStatus.POOR_GEOMETRY)  # what may reach an autopilot or a GPS program


class CorrectionLevel(IntEnum):
    """How much of a range's error a model could correct; the values of Ranges.msg."""

    UNCORRECTED = 0
    COMMON_OFFSET = 1
    OFFSET = 2
    FULL = 3
    RANGE_BIAS = 4


class OrientationStatus(IntEnum):
    """What a looked-up orientation is worth; the values of Ranges.msg."""

    NONE = 0
    RELATIVE = 1
    SITE = 2


@dataclass(frozen=True)
class RangeLog:
    """Ranges in order of time. Empty and absurd ranges stay in: the solver counts them."""

    time: Floats
    tag: Ints  # index into `tags`
    anchor: Ints  # index into `anchors`
    range: Floats
    tags: tuple[str, ...]
    anchors: tuple[str, ...]
    rx_power: Floats | None = None
    first_path_power: Floats | None = None
    ends_round: Bools | None = None  # the last range of a message that held two or more


@dataclass(frozen=True)
class TdoaLog:
    """Time differences of arrival in order of time, as lengths."""

    time: Floats
    tag: Ints  # index into `tags`
    anchor: Ints  # index into `anchors`
    reference: Ints  # likewise
    difference: Floats  # the distance to the anchor less that to the reference
    tags: tuple[str, ...]
    anchors: tuple[str, ...]


@dataclass(frozen=True)
class ImuLog:
    """A raw IMU's samples in order of time, along the body's axes."""

    time: Floats
    acceleration: Floats  # (n, 3): the specific force, so +9.81 m/s² on z when level and at rest
    angular_rate: Floats  # (n, 3)
    position: Vector = (0.0, 0.0, 0.0)  # of the IMU in the body's frame


@dataclass(frozen=True)
class PositionLog:
    """Another system's positions of a body's origin in order of time, in the site's frame."""

    time: Floats
    position: Floats  # (n, 3); z may be unknown
    sigma: Floats  # of each coordinate; where it is unknown, the setting `external_sigma` stands in


@dataclass(frozen=True)
class Trajectory:
    """Poses in order of time."""

    time: Floats
    position: Floats  # (n, 3)
    orientation: Floats  # (n, 4), unit length


@dataclass(frozen=True)
class Frames:
    """Correlation frames of one array."""

    time: Floats
    correlation: Complexes  # (n, M, M)
    spacing: tuple[float, float] | None  # least and most, in wavelengths
    snapshots: Ints  # (n,)
    body: Names  # (n,), "" where unnamed
    gateway: Names
    angle: Floats | None = None  # the truth, for training and scoring only
    positions: Floats | None = None  # (M, 2), in wavelengths: any rigid shape, in place of `spacing`


@dataclass(frozen=True)
class Bearings:
    """One row per frame."""

    time: Floats
    body: Names
    gateway: Names
    angle: Floats
    sigma: Floats
    status: Ints  # BearingStatus
    # True for an azimuth all the way round; false, the default, for a line's angle from broadside.
    planar: Bools = field(default_factory=lambda: np.zeros(1, bool))

    def __post_init__(self) -> None:
        if len(self.planar) != len(self.time):
            object.__setattr__(self, "planar", np.resize(self.planar, len(self.time)))


@dataclass(frozen=True)
class Fixes:
    """One body's positions, a row per round."""

    body: str
    time: Floats
    position: Floats  # (n, 3)
    covariance: Floats  # (n, 3, 3)
    yaw: Floats
    yaw_sigma: Floats
    status: Ints  # FixStatus
    orientation: Floats | None = None  # (n, 4): the full attitude, with a yaw of zero where that is unknown
    resets: Ints | None = None  # how often another estimate has taken over; a file does not say
    floor: Names | None = None  # "" where unknown; None if the site has no floors
    zone: Names | None = None  # likewise


@dataclass(frozen=True)
class Run:
    """Everything recorded on one walk. The dictionaries are by body."""

    site: Site
    ranges: RangeLog
    truth: dict[str, Trajectory] = field(default_factory=dict)
    orientation: dict[str, Trajectory] = field(default_factory=dict)
    orientation_status: dict[str, OrientationStatus] = field(default_factory=dict)
    bearings: Bearings | None = None
    inputs: tuple[Path, ...] = ()  # the files that no output may replace
    tdoa: TdoaLog | None = None  # it may stand in for the ranges, which are then empty
    imu: dict[str, ImuLog] = field(default_factory=dict)
    odometry: dict[str, Trajectory] = field(default_factory=dict)  # in a frame of its own
    external: dict[str, PositionLog] = field(default_factory=dict)  # these too may stand in for the ranges
