"""The record arrays that carry one body's measurements and results through the compiled loops."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from twaa_uwb_localization import geometry
from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.structs import Matrix, Quadruple, Records, Triple, dtype_of
from twaa_uwb_localization.records import FixStatus, OrientationStatus

for _function in vars(geometry).values():  # so that compiled code can call them
    if getattr(_function, "__module__", None) == geometry.__name__:
        inner(_function)

NO_ORIENTATION, RELATIVE, IN_SITE = map(int, OrientationStatus)
NO_FIX, OK, POOR_GEOMETRY, AMBIGUOUS, COASTING, INCONSISTENT = map(int, FixStatus)


class Path:
    """One end of a range, or either of a difference's two. The solver fills it in."""

    anchor: Triple
    slot: int
    wall: float  # the length of mapped wall on it
    slabs: int
    delay: float  # that the wall is expected to add


class Range:
    time: float
    tag: Annotated[int, "i4"]  # index among the body's tags
    anchor: Annotated[int, "i4"]  # index among the site's anchors
    reference: Annotated[int, "i4"]  # likewise, for a difference; -1 for a range
    range: float  # as measured; or the difference
    rx_power: float
    first_path_power: float
    orientation: Quadruple  # of the body in its reference frame
    correction: float
    variance: float  # of the time-correlated error after correction; 0 with no model
    orientation_status: Annotated[int, "u1"]
    level: Annotated[int, "u1"]  # CorrectionLevel
    ends_round: bool  # the last range of a message that held two or more
    # The solver sets the rest.
    rejected: bool
    outlier: bool  # in the best fit that least squares has found so far
    unusable: bool  # absurd or frozen, whatever the estimate
    residual: float  # corrected range minus estimated
    noise: float  # white variance
    weight: float  # in least squares
    coarseness: float  # how many times larger the radio's errors are than those of UWB
    interval: float  # since the link's last range
    mount: Triple  # the tag in the body's frame
    arm: Triple  # the same under the given tilt, before yaw
    traced_from: Triple  # the body's place for which the paths' walls were measured
    delay: float  # that the walls add, by the reported estimate
    paths: Annotated[list[Path], 2]


IMU, ODOMETRY, BEARING, INITIAL_POSE, EXTERNAL = range(5)


class Sample:
    """Whatever is not a range. Each kind uses the fields that it needs."""

    time: float
    kind: Annotated[int, "i4"]
    gateway: Annotated[int, "i2"]
    planar: bool  # the angle is an azimuth, not a line's angle from broadside
    position: Triple  # by odometry, or given; of the IMU on the body; of the gateway in the site
    orientation: Quadruple
    acceleration: Triple
    angular_rate: Triple
    angle: float
    sigma: float  # of the angle, of the given yaw, or of an external position


class Fix:
    time: float
    position: Triple
    covariance: Matrix
    velocity: Triple  # in the site's frame; NaN from least squares
    velocity_covariance: Matrix
    orientation: Quadruple  # with a yaw of zero where that is unknown, and level where the tilt is
    tilt_sigma: float  # NaN when the tilt is unknown
    yaw: float  # NaN when the heading is unknown
    yaw_sigma: float
    angular_rate: Triple  # in the body's frame; NaN where unknown
    given_yaw: float  # of the round's orientation, in its reference frame
    odometry_origin: Triple  # the odometry's frame in the site's; NaN where unknown
    odometry_yaw: float
    status: int  # FixStatus
    resets: int  # how often another estimate has taken over
    floor: int  # index among the site's floors; -1 for none
    zone: int  # likewise; the solver leaves it to the pipeline
    end: int  # the round is the rows from the previous fix's end to here


RANGE, SAMPLE, FIX = dtype_of(Range), dtype_of(Sample), dtype_of(Fix)

_BLANK = np.zeros(1, RANGE)
_BLANK["rx_power"] = _BLANK["first_path_power"] = _BLANK["residual"] = np.nan
_BLANK["orientation"], _BLANK["reference"], _BLANK["coarseness"] = (0.0, 0.0, 0.0, 1.0), -1, 1.0

_NO_FIX = np.full(FIX.itemsize // 8, np.nan).view(FIX)
_NO_FIX["status"] = _NO_FIX["resets"] = _NO_FIX["end"] = 0
_NO_FIX["floor"] = _NO_FIX["zone"] = -1


def blank_ranges(count: int) -> Records:
    """Rows with no power, orientation or correction, for the caller to fill."""
    return _BLANK.repeat(count)


def blank_fixes(count: int) -> Records:
    return _NO_FIX.repeat(count)


def samples_of(kind: int, time: Any, **columns: Any) -> Records:
    samples = np.zeros(np.size(time), SAMPLE)
    samples["time"], samples["kind"] = time, kind
    for name, values in columns.items():
        samples[name] = values
    return samples


def concatenated(parts: Sequence[Records]) -> Records:
    """As bytes: NumPy would copy the records field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def joined(first: Records, second: Records) -> Records:
    return concatenated([first, second]) if len(first) else second


def taken(rows: Records, index: NDArray[Any]) -> Records:
    """As bytes, likewise."""
    return rows.view(np.uint8).reshape(len(rows), rows.itemsize)[index].ravel().view(rows.dtype)


def in_order(samples: Records) -> Records:
    """By stamp, then by kind, so that the order of arrival does not matter."""
    return taken(samples, np.lexsort((samples["kind"], samples["time"])))
