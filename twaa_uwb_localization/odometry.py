"""What counts as a body's odometry, for the nodes and for recordings alike.

Poses count if they travel, and are nobody's answer to where the body is on the site. Those of the
orientation's topic come first, and else those on tf.
"""

import math
from collections.abc import Iterable

import numpy as np

from twaa_uwb_localization.records import Trajectory
from twaa_uwb_localization.site import Quaternion, Site, Vector
from twaa_uwb_localization.topics import own_frame
from twaa_uwb_localization.transforms import TransformBuffer

LEAST_TRAVEL = 1e-6  # m; files round to this


def is_answer(site: Site, body: str, frames: Iterable[str]) -> bool:
    """Whether the body's poses in or through these frames come from a localiser, ours or another."""
    return bool({site.frame, own_frame(body)} & {site.bodies[body].tf_reference, *frames})


def is_answer_on_tf(site: Site, body: str, buffer: TransformBuffer) -> bool:
    links = buffer.links_between(site.bodies[body].tf_reference, site.bodies[body].frame)
    return is_answer(site, body, [*links, *links.values()])


def travels(poses: Trajectory) -> bool:
    """Poses from an IMU stay in one place."""
    return bool((np.linalg.norm(poses.position - poses.position[:1], axis=1) > LEAST_TRAVEL).any())


class Travel:
    """`travels`, for poses as they come. A body that has not even turned yet is taken to be parked."""

    def __init__(self) -> None:
        self._first: tuple[Vector, Quaternion] | None = None
        self.has_travelled = False

    def allows(self, position: Vector, orientation: Quaternion) -> bool:
        """Take the next pose. False if it has only turned since the first."""
        start, facing = self._first = self._first or (position, orientation)
        self.has_travelled = self.has_travelled or math.dist(position, start) > LEAST_TRAVEL
        return self.has_travelled or orientation == facing
