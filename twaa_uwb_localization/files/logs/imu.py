"""The IMU file: time, specific force and angular rate, along the body's axes."""

import logging
from pathlib import Path

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.fields.layout import Layout, split_sign, unit_advice
from twaa_uwb_localization.files.tables.columns import read_table
from twaa_uwb_localization.files.tables.writing import write_rows, writing_table
from twaa_uwb_localization.records import Floats, ImuLog
from twaa_uwb_localization.site import Vector

_UNITS = {
    "time": "s",
    **dict.fromkeys(("ax", "ay", "az"), "m/s^2"),
    **dict.fromkeys(("gx", "gy", "gz"), "rad/s"),
}
_ADVICE = "; other names go in --imu-fields, as in time=A,ax=B,ay=C,az=D,gx=E,gy=F,gz=G"

_log = logging.getLogger(__name__)


def read_imu(path: Path, layout: Layout | None = None) -> ImuLog:
    layout = layout or Layout()
    layout.check_fields(_UNITS, path)
    signs = [split_sign(layout.fields.get(name, ""))[0] for name in list(_UNITS)[1:]]
    if len({force * rate for force, rate in zip(signs[:3], signs[3:], strict=True)}) > 1:
        _log.warning(
            "the minus signs in --imu-fields turn the accelerometer and the gyro differently; "
            "for an IMU that is upside down, give ay=-ay,az=-az,gy=-gy,gz=-gz"
        )
    time, *axes = map(read_table(path, _UNITS, _UNITS, layout, _ADVICE).numbers.pop, _UNITS)
    log = ordered_imu(time, np.column_stack(axes))
    if not len(log.time):
        raise InputError(f"{path} holds no IMU samples")
    if len(log.time) > 10 and (step := np.median(np.diff(log.time))) >= 1:
        raise InputError(f"{path}: samples {step:g} s apart are too slow for an IMU; {unit_advice(1)}")
    return log


def write_imu(path: Path, log: ImuLog) -> None:
    with writing_table(path, _UNITS) as file:
        write_rows(
            file, [("%.6f", column) for column in (log.time, *log.acceleration.T, *log.angular_rate.T)]
        )


def ordered_imu(time: Floats, samples: Floats, position: Vector = (0.0, 0.0, 0.0)) -> ImuLog:
    """Rows of ax ay az gx gy gz, sorted, without repeated stamps or unknown values."""
    usable = np.flatnonzero(np.isfinite(samples).all(axis=1))
    rows = usable[np.unique(time[usable], return_index=True)[1]]
    return ImuLog(time[rows], samples[rows, :3], samples[rows, 3:], position)
