"""The site's frame on the Earth: a plane that is level at the origin, on the WGS 84 ellipsoid."""

import math

import numpy as np

from twaa_uwb_localization.records import Floats
from twaa_uwb_localization.site import Origin


def to_enu(origin: Origin) -> Floats:
    """The matrix that turns a vector of the site into east, north and up."""
    cos, sin = math.cos(origin.yaw), math.sin(origin.yaw)
    return np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])


def geodetic(origin: Origin, position: Floats) -> tuple[float, float, float]:
    """The latitude and longitude in degrees, and the altitude, of a position in the site."""
    from pymap3d import enu2geodetic

    east, north, up = (to_enu(origin) @ position).tolist()
    latitude, longitude, altitude = enu2geodetic(
        east, north, up, origin.latitude, origin.longitude, origin.altitude
    )
    return float(latitude), float(longitude), float(altitude)


def enu_covariance(origin: Origin, covariance: Floats) -> Floats:
    turn = to_enu(origin)
    return turn @ covariance @ turn.T


def heading(origin: Origin, yaw: float) -> float:
    """A yaw in the site as radians clockwise from true north, from 0 to 2 pi."""
    return (math.pi / 2 - origin.yaw - yaw) % math.tau
