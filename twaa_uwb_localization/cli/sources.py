"""The flags that say where a run's parts come from, shared by the commands that read runs."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twaa_uwb_localization.devices.settings import DEVICES
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.settings import RANGE_UNITS, TIME_UNITS

if TYPE_CHECKING:
    from twaa_uwb_localization.files.run_parts import Recording

TRACKER_FLAGS = ("imu", "odometry", "external")
MOTION_FLAGS = ("orientation", *TRACKER_FLAGS)
FORMAT_FLAGS = ("fields", "imu_fields", "pose_fields", "time_unit", "range_unit", "device", "log_rate")
SOURCE_FLAGS = (*MOTION_FLAGS, *FORMAT_FLAGS, "bearings", "range_topics", "namespace", "receive_times")


def add_source_flags(parser: ArgumentParser, truth: bool) -> None:
    group = parser.add_argument_group("sources")
    group.add_argument(
        "--site",
        type=Path,
        metavar="FILE",
        help="the site file, or a CSV of id,x,y,z (default: the run's or bag's own)",
    )
    group.add_argument(
        "--orientation",
        action="append",
        metavar="SOURCE",
        help="a .tum or CSV, an Imu, Odometry or pose topic, or none; BODY=SOURCE for each of several bodies "
        "(default: the run's orientation.tum, or the bag's tf)",
    )
    group.add_argument(
        "--imu",
        action="append",
        metavar="SOURCE",
        help="a CSV, a raw Imu topic, or none; BODY=SOURCE for each of several bodies "
        "(default: the run's imu.csv, or the body's imu_topic)",
    )
    group.add_argument(
        "--odometry",
        action="append",
        metavar="SOURCE",
        help="a .tum or CSV, an Odometry or pose topic, or none; BODY=SOURCE for each of several bodies "
        "(default: the run's odometry.tum, or an orientation that moves in a frame of its own)",
    )
    group.add_argument(
        "--external",
        action="append",
        metavar="SOURCE",
        help="positions from another system: a CSV, a pose, point or Odometry topic, or none; BODY=SOURCE "
        "for each of several bodies (default: the run's external.csv, or the body's external_topic)",
    )
    if truth:
        group.add_argument(
            "--truth",
            action="append",
            metavar="SOURCE",
            help="a .tum or CSV, a pose or Odometry topic, a tf frame, or none; BODY=SOURCE for each of "
            "several bodies (default: the run's truth.tum, or the bag's BODY/truth)",
        )
    group.add_argument(
        "--bearings",
        metavar="SOURCE",
        help="a CSV from `doa`, a topic, or none (default: the bag's bearing topic)",
    )
    group.add_argument(
        "--range-topics",
        metavar="TOPIC",
        help="the bag's topic of ranges, or a pattern of topics such as '/uwb/{tag}/{anchor}/range'",
    )
    group.add_argument("--namespace", help="which of a bag's namespaces to read, if it has several")
    group.add_argument(
        "--receive-times", action="store_true", default=None, help="use a bag's receive times, not its stamps"
    )
    group = parser.add_argument_group("other people's formats")
    group.add_argument(
        "--fields",
        metavar="NAME=THEIRS,...",
        help="the ranges' columns or message fields, where they have other names: time=A,anchor=B,range=C",
    )
    group.add_argument(
        "--imu-fields", metavar="NAME=THEIRS,...", help="likewise for an IMU file: time=A,ax=B,...,gz=G"
    )
    group.add_argument(
        "--pose-fields",
        metavar="NAME=THEIRS,...",
        help="likewise for files of positions or poses: time=A,x=B,y=C,z=D",
    )
    group.add_argument("--time-unit", choices=TIME_UNITS, help="of times that state none (default: s)")
    group.add_argument("--range-unit", choices=RANGE_UNITS, help="of ranges that state none (default: m)")
    group.add_argument("--device", choices=DEVICES, help="the file is a saved terminal log of this device")
    group.add_argument(
        "--log-rate", type=float, metavar="HZ", help="rounds a second in a log with no times (default: 10)"
    )


def run_from_flags(path: Path | None, args: Namespace, **choices: Any) -> Recording:
    """`choices` go to `read_run`. With no `path`, the external positions are the whole run."""
    from twaa_uwb_localization.files.run import read_run
    from twaa_uwb_localization.files.run_parts import named_sources

    if not (path := path or next((Path(file) for _, file in named_sources(args.external)), None)):
        raise InputError("name the ranges, a run or a bag, or give --external")
    given = {name: value for name in SOURCE_FLAGS if (value := getattr(args, name)) is not None}
    return read_run(path, site=args.site, truth=getattr(args, "truth", "none"), **given, **choices)
