"""Fixes as the solver gives them, and PROJ as the judge of latitudes and longitudes."""

import math
import time

import numpy as np
import pytest

from twaa_uwb_localization.estimation.rows import blank_fixes
from twaa_uwb_localization.records import FixStatus


def fix_at(position=(2.6, 3.3, 1.0), status=FixStatus.OK, **fields):
    fix = blank_fixes(1)[0]
    fix["time"], fix["position"], fix["status"] = time.time(), position, status
    fix["covariance"], fix["orientation"] = np.diag([0.01, 0.04, 0.09]), (0, 0, 0, 1)
    fix["velocity"], fix["velocity_covariance"] = 0.0, 0.01 * np.eye(3)
    for name, value in fields.items():
        fix[name] = value
    return fix


def in_site(origin, latitude, longitude, altitude):
    steps = (
        "+proj=pipeline +step +proj=cart +ellps=WGS84 +step +proj=topocentric +ellps=WGS84 "
        f"+lat_0={origin.latitude!r} +lon_0={origin.longitude!r} +h_0={origin.altitude!r}"
    )
    proj = pytest.importorskip("pyproj").Transformer.from_pipeline(steps)
    east, north, up = proj.transform(longitude, latitude, altitude)
    flat = complex(east, north) / complex(math.cos(origin.yaw), math.sin(origin.yaw))
    return np.array([flat.real, flat.imag, up])


def read_nmea(data):
    """Each sentence's fields by its kind, without the library that wrote them."""
    found = {}
    for line in data.decode("ascii").splitlines(keepends=True):
        text, checksum = line[1:].split("*")
        assert line[0] == "$" and len(line) <= 82
        assert checksum == f"{np.bitwise_xor.reduce(list(text.encode())):02X}\r\n"
        found[text[2:5]] = text.split(",")[1:]
    return found


def degrees(text, side):
    whole = 2 if side in "NS" else 3
    assert text.index(".") == whole + 2 and float(text[whole:]) < 60
    return (int(text[:whole]) + float(text[whole:]) / 60) * (-1 if side in "SW" else 1)


def gga_place(fields):
    return degrees(*fields[1:3]), degrees(*fields[3:5]), float(fields[8]) + float(fields[10])
