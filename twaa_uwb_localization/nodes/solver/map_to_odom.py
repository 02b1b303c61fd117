"""The localiser's transform: where a robot's odometry frame lies in the site's.

Nav2 drops its goal at the first lookup that fails. So the transform follows good fixes and is held through
all others, which leaves the robot on its odometry. Only good fixes that keep lying elsewhere end it.
"""

import math
from typing import NamedTuple

from twaa_uwb_localization import geometry
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.estimation.rows import AMBIGUOUS, COASTING, INCONSISTENT, NO_FIX, OK
from twaa_uwb_localization.estimation.structs import Record
from twaa_uwb_localization.site import Body, Quaternion, Site, Vector

# A standing robot is moved only as far as keeps it this near to the estimate, which never quite rests.
SLACK, YAW_SLACK = 0.02, 0.01  # m, rad
VAGUE, VAGUE_YAW = 0.5, 0.1  # m, rad: a larger sigma has to be no worse than the held transform's
SMOOTH = 0.1  # m: a vague fix that makes no larger step is as good as the odometry, which it holds
DOUBT = 0.3  # m: added to the sigma of an ambiguous or inconsistent fix, and the sigma of an initial pose
DRIFT = 0.02  # share of the odometry's travel and turn that may be wrong
FASTEST, LEAP = 5.0, 0.2  # m/s and rad/s; m and rad: odometry that goes further in one step was reset
CARRIED, CARRIED_SIGMAS = (
    0.5,
    3.0,
)  # m, and sigmas: a good fix further off than both contradicts the transform
CARRIED_FOR = 1.2  # s for which it has to, which is longer than a passing vehicle blocks the anchors

NO_HEADING = "the heading is not known; drive a metre or two, or give an initial pose"
DOUBTS = {
    INCONSISTENT: "the ranges do not fit the site",
    AMBIGUOUS: "a mirror image fits as well; drive a curve, or give an initial pose",
}


class Wheels(NamedTuple):
    """The odometry's latest pose."""

    time: float
    position: Vector
    orientation: Quaternion
    standing: bool


class Link(NamedTuple):
    """The odometry's frame in the site's."""

    origin: Vector
    yaw: float

    @classmethod
    def placing(cls, robot: Vector, place: Vector, yaw: float) -> "Link":
        """With this yaw, and the odometry's point `robot` at `place`."""
        return cls(geometry.minus(place, geometry.turned(robot, yaw)), geometry.wrapped(yaw))

    def apply(self, robot: Vector) -> Vector:
        return geometry.plus(self.origin, geometry.turned(robot, self.yaw), 1.0)


class MapToOdom:
    def __init__(self, body: Body) -> None:
        self._no_odometry = f"there is no tf from {body.tf_reference} to {body.frame}"
        self.reset()

    def reset(self) -> None:
        self.sent: Link | None = None
        self.fault = ""  # why there is no transform, or why it is held
        self.sigma = self._yaw_sigma = math.inf  # of the robot as the transform places it
        self.held_for = 0.0  # s
        self._link: Link | None = None  # outlasts a gap in the odometry
        self._wheels: Wheels | None = None
        self._follows = self._carried = False
        self._contradicted_at = math.inf

    def give(self, place: Vector, yaw: float, yaw_sigma: float, wheels: Wheels) -> None:
        """An initial pose, which holds until a good fix comes."""
        self._link = Link.placing(wheels.position, place, yaw - geometry.yaw(wheels.orientation))
        self._wheels, self.sigma, self._yaw_sigma, self.held_for = wheels, DOUBT, yaw_sigma, 0.0
        self._follows, self._carried, self._contradicted_at = False, False, math.inf

    def place(self, fix: Record | None, wheels: Wheels | None) -> Link | None:
        """`fix` is None between fixes, and `wheels` where the odometry does not flow."""
        if not wheels:
            self.sent, self.fault = None, self._no_odometry
            return None
        self._drive(wheels)
        if fix is not None:
            self._weigh(fix, wheels)
        self.sent = self._link
        return self.sent

    def offset(self, fix: Record) -> tuple[float, float]:
        """From the fix to where a held transform puts the robot."""
        return (0.0, 0.0) if self._follows else self._offset(fix)

    def _offset(self, fix: Record) -> tuple[float, float]:
        if not (self._link and self._wheels):
            return 0.0, 0.0
        x, y, _ = self._link.apply(self._wheels.position)
        return x - float(fix["position"][0]), y - float(fix["position"][1])

    def _drive(self, wheels: Wheels) -> None:
        last, self._wheels = self._wheels, wheels
        if not (last and self._link):
            return
        elapsed, step = wheels.time - last.time, math.dist(wheels.position, last.position)
        turn = geometry.wrapped(geometry.yaw(wheels.orientation) - geometry.yaw(last.orientation))
        self.held_for += elapsed
        if max(step, abs(turn)) > LEAP + FASTEST * elapsed:
            self._link = Link.placing(wheels.position, self._link.apply(last.position), self._link.yaw - turn)
        else:
            self.sigma += step * (DRIFT + self._yaw_sigma)
            self._yaw_sigma += DRIFT * abs(turn)

    def _weigh(self, fix: Record, wheels: Wheels) -> None:
        status, sigma = int(fix["status"]), math.sqrt(fix["covariance"][0, 0] + fix["covariance"][1, 1])
        self.fault = self._objection(fix, status, sigma)
        self._follows = not self.fault
        if self.fault and self._is_contradicted(fix, status, sigma):
            self._link, self._carried = None, True
            self.fault = self._objection(fix, status, sigma)
            self._follows = not self.fault
        if not self._follows:
            if self._carried:
                self.fault = f"the robot was carried, and {self.fault}"
            elif self._link and status == OK and sigma < self.sigma and not self._is_far(fix, sigma):
                # The place is better than the held one, though the heading is not.
                place = geometry.vector(fix["position"].tolist())
                self._link, self.sigma = Link.placing(wheels.position, place, self._link.yaw), sigma
            return
        wanted = Link(geometry.vector(fix["odometry_origin"].tolist()), float(fix["odometry_yaw"]))
        self._link = (
            _steadied(self._link, wanted, wheels.position) if self._link and wheels.standing else wanted
        )
        self.sigma, self._yaw_sigma = math.hypot(sigma, DOUBT * (status in DOUBTS)), float(fix["yaw_sigma"])
        self.held_for, self._carried, self._contradicted_at = 0.0, False, math.inf

    def _objection(self, fix: Record, status: int, sigma: float) -> str:
        """Why the transform does not follow this fix. Doubts count for less as the odometry drifts."""
        if status == NO_FIX:
            return "the ranges have given no position yet"
        if math.isnan(fix["odometry_yaw"]):
            return NO_HEADING
        if not self._link:
            return DOUBTS.get(status, "") if sigma > VAGUE else ""
        if status == COASTING:  # no news, so no reason to change
            return "" if self._follows else "too few ranges come"
        if status in DOUBTS and math.hypot(sigma, DOUBT) > self.sigma:
            return DOUBTS[status]
        is_smooth = self._follows and math.hypot(*self._offset(fix)) < SMOOTH
        is_vague = sigma > max(VAGUE, self.sigma) and not is_smooth
        if is_vague or fix["yaw_sigma"] > max(VAGUE_YAW, 2 * self._yaw_sigma):
            return "the fixes are vague"
        return ""

    def _is_contradicted(self, fix: Record, status: int, sigma: float) -> bool:
        """Fixes that are not trustworthy neither start the count nor end it."""
        if status != OK or sigma > VAGUE:
            return False
        time = float(fix["time"])
        self._contradicted_at = min(self._contradicted_at, time) if self._is_far(fix, sigma) else math.inf
        return time - self._contradicted_at >= CARRIED_FOR

    def _is_far(self, fix: Record, sigma: float) -> bool:
        return math.hypot(*self._offset(fix)) > max(CARRIED, CARRIED_SIGMAS * math.hypot(sigma, self.sigma))


def _steadied(last: Link, wanted: Link, robot: Vector) -> Link:
    """The slack is measured at the robot, which may be far from its odometry's origin."""
    was, now = last.apply(robot), wanted.apply(robot)
    distance, turn = math.dist(was, now), geometry.wrapped(wanted.yaw - last.yaw)
    if distance <= SLACK and abs(turn) <= YAW_SLACK:
        return last
    place = geometry.plus(now, geometry.minus(was, now), SLACK / max(distance, SLACK))
    return Link.placing(robot, place, wanted.yaw - min(max(turn, -YAW_SLACK), YAW_SLACK))


def check_references(site: Site) -> None:
    """Each body needs an odometry frame of its own on tf, which the site's frame can be the parent of."""
    taken = {site.frame: "the site's frame"}
    for name, body in site.bodies.items():
        if body.tf_reference in taken:
            raise InputError(
                f"publish_map_to_odom needs an odometry frame of its own as the reference of {name}, "
                f"but {body.tf_reference} is {taken[body.tf_reference]}"
            )
        taken[body.tf_reference] = f"also that of {name}"
