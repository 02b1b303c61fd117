"""Where a gateway lies from a body's array, by the pose alone: also behind it, and while silent."""

import math

from twaa_uwb_localization import geometry
from twaa_uwb_localization.estimation.structs import Record
from twaa_uwb_localization.site import Mount, Vector


def fused_bearing(fix: Record, array: Mount, gateway: Vector) -> tuple[float, float, Vector]:
    """The azimuth, its sigma and the direction, in the array's frame. The fix must have a heading."""
    attitude = fix["orientation"].tolist()
    place = geometry.plus(fix["position"].tolist(), geometry.rotated(attitude, array.position), 1.0)
    x, y, z = geometry.minus(gateway, place)
    (xx, xy, _), (_, yy, _), _ = fix["covariance"].tolist()
    across = (xx * y * y - 2 * xy * x * y + yy * x * x) / max(x * x + y * y, 1e-6) ** 2
    to_array = geometry.inverse(geometry.multiply(attitude, array.orientation))
    direction = geometry.unit(geometry.rotated(to_array, (x, y, z)))[0]
    return (
        math.atan2(direction[1], direction[0]),
        min(math.sqrt(fix["yaw_sigma"] ** 2 + across), math.pi),
        direction,
    )
