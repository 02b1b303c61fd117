"""The record arrays that carry one body's measurements and results through the compiled loops."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twaa_uwb_localization import geometry
from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.records import FixStatus, OrientationStatus

Records = NDArray[Any]
Record = Any  # one element of a record array

for _function in vars(geometry).values():  # so that compiled code can call them
    if getattr(_function, "__module__", None) == geometry.__name__:
        inner(_function)

NO_ORIENTATION, RELATIVE, IN_SITE = map(int, OrientationStatus)
NO_FIX, OK, POOR_GEOMETRY, AMBIGUOUS, COASTING, INCONSISTENT = map(int, FixStatus)

# One end of a range, or either of a difference's two. The solver fills it in.
_PATH = np.dtype([("anchor", "f8", 3), ("slot", "i8")])

RANGE = np.dtype(
    [
        ("time", "f8"),
        ("tag", "i4"),  # index among the body's tags
        ("anchor", "i4"),  # index among the site's anchors
        ("reference", "i4"),  # likewise, for a difference; -1 for a range
        ("range", "f8"),  # as measured; or the difference
        ("rx_power", "f8"),
        ("first_path_power", "f8"),
        ("orientation", "f8", 4),  # of the body in its reference frame
        ("correction", "f8"),
        ("variance", "f8"),  # of the time-correlated error after correction; 0 with no model
        ("orientation_status", "u1"),
        ("level", "u1"),  # CorrectionLevel
        ("ends_round", "?"),  # the last range of a message that held two or more
        # The solver sets the rest.
        ("rejected", "?"),
        ("on_trial", "?"),  # left out by least squares, to see whether the rest then fit
        ("unusable", "?"),  # absurd or frozen, whatever the estimate
        ("residual", "f8"),  # corrected range minus estimated
        ("noise", "f8"),  # white variance
        ("weight", "f8"),  # in least squares
        ("coarseness", "f8"),  # how many times larger the radio's errors are than those of UWB
        ("interval", "f8"),  # since the link's last range
        ("mount", "f8", 3),  # the tag in the body's frame
        ("arm", "f8", 3),  # the same under the given tilt, before yaw
        ("paths", _PATH, 2),
    ],
    align=True,
)

IMU, ODOMETRY, BEARING, INITIAL_POSE, EXTERNAL = range(5)

# Whatever is not a range. Each kind uses the fields that it needs.
SAMPLE = np.dtype(
    [
        ("time", "f8"),
        ("kind", "i4"),
        ("gateway", "i2"),
        ("planar", "?"),  # the angle is an azimuth, not a line's angle from broadside
        ("position", "f8", 3),  # by odometry, or given; of the IMU on the body; of the gateway in the site
        ("orientation", "f8", 4),
        ("acceleration", "f8", 3),
        ("angular_rate", "f8", 3),
        ("angle", "f8"),
        ("sigma", "f8"),  # of the angle, of the given yaw, or of an external position
    ],
    align=True,
)

FIX = np.dtype(
    [
        ("time", "f8"),
        ("position", "f8", 3),
        ("covariance", "f8", (3, 3)),
        ("velocity", "f8", 3),  # in the site's frame; NaN from least squares
        ("velocity_covariance", "f8", (3, 3)),
        ("orientation", "f8", 4),  # with a yaw of zero where that is unknown, and level where the tilt is
        ("tilt_sigma", "f8"),  # NaN when the tilt is unknown
        ("yaw", "f8"),  # NaN when the heading is unknown
        ("yaw_sigma", "f8"),
        ("angular_rate", "f8", 3),  # in the body's frame; NaN where unknown
        ("given_yaw", "f8"),  # of the round's orientation, in its reference frame
        ("odometry_origin", "f8", 3),  # the odometry's frame in the site's; NaN where unknown
        ("odometry_yaw", "f8"),
        ("status", "i8"),  # FixStatus
        ("resets", "i8"),  # how often another estimate has taken over
        ("end", "i8"),  # the round is the rows from the previous fix's end to here
    ]
)

_BLANK = np.zeros(1, RANGE)
_BLANK["rx_power"] = _BLANK["first_path_power"] = _BLANK["residual"] = np.nan
_BLANK["orientation"], _BLANK["reference"], _BLANK["coarseness"] = (0.0, 0.0, 0.0, 1.0), -1, 1.0

_NO_FIX = np.full(FIX.itemsize // 8, np.nan).view(FIX)
_NO_FIX["status"] = _NO_FIX["resets"] = _NO_FIX["end"] = 0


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
