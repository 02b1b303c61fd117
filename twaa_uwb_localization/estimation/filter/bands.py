"""The bands of height that a body may be in: one on each floor, and one for stairs and lifts between two.

Even bands are floors. A site without floors has one band, which is the body's height bounds.
"""

import math

import numpy as np

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.filter.state import Rig
from twaa_uwb_localization.records import Floats
from twaa_uwb_localization.site import Body, Site

SEAM = 0.01  # m: by which a floor's band ends below the next level


def edges_of(site: Site, body: Body) -> Floats:
    """Band i reaches from edge i to the next."""
    if not site.floors:
        return np.array(body.height or (-np.inf, np.inf))
    levels = np.array([floor.level for floor in site.storeys])
    low, high = body.height or (0.0, np.inf)
    tops = np.minimum(levels + high, np.append(levels[1:] - SEAM, np.inf))
    if len(levels) > 1 and not body.height:  # the roof is taken to be a storey up, or above the anchors
        tops[-1] = max([2 * levels[-1] - levels[-2], *(one.position[2] for one in site.anchors.values())])
    return np.maximum.accumulate(np.column_stack([np.minimum(levels + low, tops), tops]).ravel())


@inner
def exists(body: Rig, band: int) -> bool:
    """Floors that a body may fill to the top have no band between them."""
    return 0 <= band < body.bands and (band % 2 == 0 or body.edges[band + 1] - body.edges[band] > 2 * SEAM)


@inner
def confine(body: Rig, band: int) -> None:
    """Make it the band that bounds least squares, the mirror images and the fix."""
    body.band, body.low[2], body.high[2] = band, body.edges[band], body.edges[band + 1]


@inner
def band_at(body: Rig, z: float) -> int:
    band = 0
    while band + 1 < body.bands and (z > body.edges[band + 1] or (band % 2 and z == body.edges[band + 1])):
        band += 1
    return band if exists(body, band) else band - 1


@inner
def floor_of(body: Rig, band: int, z: float) -> int:
    """Between two floors it is the nearer."""
    return band // 2 + (band % 2 and 2 * z > body.edges[band] + body.edges[band + 1])


@inner
def within(body: Rig, band: int, z: float) -> float:
    return min(max(0.0 if math.isnan(z) else z, body.edges[band]), body.edges[band + 1])
