"""The site: anchors, gateways, the building, and the bodies that move in it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]  # x, y, z, w

IDENTITY: Quaternion = (0.0, 0.0, 0.0, 1.0)
DEFAULT_TAG = "T0"  # where neither the input nor the site names one


@dataclass(frozen=True)
class Beacon:
    """An anchor or a gateway, in the site's frame."""

    position: Vector  # before a survey, any coordinate may be NaN
    sigma: Vector | None = None  # of the position, as a survey found it


@dataclass(frozen=True)
class Mount:
    """A tag or an array, in its body's frame."""

    position: Vector = (0.0, 0.0, 0.0)
    orientation: Quaternion = IDENTITY


@dataclass(frozen=True)
class Body:
    tags: dict[str, Mount]
    frame: str = "base_link"
    reference: str | None = None  # None: `odom` on tf, the site's frame in an orientation file
    height: tuple[float, float] | None = None  # above its floor's level
    array: Mount = Mount()
    orientation_topic: str | None = None  # Imu, Odometry or a pose, where there is no tf
    imu_topic: str | None = None  # a raw sensor_msgs/Imu
    x: tuple[float, float] | None = None  # least and most; they only choose between mirror images
    y: tuple[float, float] | None = None
    external_topic: str | None = None  # another system's positions of the body

    @property
    def tf_reference(self) -> str:
        return self.reference or "odom"


FREE, OCCUPIED, UNKNOWN = 0, 100, -1  # a map's cells, as in nav_msgs/OccupancyGrid


@dataclass(frozen=True, eq=False)
class Map:
    """An occupancy grid, as Nav2's map server reads it."""

    cells: NDArray[np.int8]  # by y, then x, from the lower left corner; FREE to OCCUPIED, or UNKNOWN
    resolution: float  # m
    origin: Vector  # x, y and yaw of that corner
    path: Path | None = None  # of its YAML

    def __eq__(self, other: object) -> bool:
        """By what it shows, wherever it is stored."""
        return (
            isinstance(other, Map)
            and (self.resolution, tuple(self.origin)) == (other.resolution, tuple(other.origin))
            and (self.cells is other.cells or np.array_equal(self.cells, other.cells))
        )

    def __hash__(self) -> int:
        return hash((self.cells.shape, self.resolution, *self.origin))


@dataclass(frozen=True)
class Floor:
    level: float  # the z of what people walk on
    map: Map | None = None


@dataclass(frozen=True)
class Zone:
    polygon: tuple[tuple[float, float], ...]
    floor: str | None = None  # None: on all


@dataclass(frozen=True)
class Origin:
    """Where the site's frame lies on the Earth, by WGS 84."""

    latitude: float  # degrees
    longitude: float
    altitude: float = 0.0
    yaw: float = 0.0  # rad, from east to the site's x


@dataclass(frozen=True)
class Site:
    anchors: dict[str, Beacon]
    bodies: dict[str, Body]
    gateways: dict[str, Beacon] = field(default_factory=dict)
    frame: str = "map"
    height: tuple[float, float] | None = None  # of each body that states none
    map: Map | None = None  # of a site that lists no floors
    floors: dict[str, Floor] = field(default_factory=dict)  # lowest first
    zones: dict[str, Zone] = field(default_factory=dict)
    origin: Origin | None = None

    def __post_init__(self) -> None:
        if self.height:
            bodies = {
                name: replace(one, height=one.height or self.height) for name, one in self.bodies.items()
            }
            object.__setattr__(self, "bodies", bodies)

    @property
    def storeys(self) -> list[Floor]:
        """The floors, or the one that a site has if it lists none."""
        return list(self.floors.values()) or [Floor(0.0, self.map)]

    @cached_property
    def floor_names(self) -> list[str]:
        """By a fix's index, so that -1 is the empty name."""
        return [*self.floors, ""]

    @cached_property
    def zone_names(self) -> list[str]:
        return [*self.zones, ""]

    def z_bounds(self, body: str) -> tuple[float, float]:
        """The least and the most z of its origin, over all floors."""
        (low, high), floors = self.bodies[body].height or (-np.inf, np.inf), self.storeys
        return floors[0].level + low, floors[-1].level + high

    def body_of_tag(self) -> dict[str, str]:
        return {tag: name for name, body in self.bodies.items() for tag in body.tags}

    def with_bodies(self, tags: Iterable[str]) -> "Site":
        """A site that has no bodies gets one for each tag that is not an anchor, of the same name."""
        if self.bodies:
            return self
        names = [tag for tag in dict.fromkeys(tags) if tag not in self.anchors] or [DEFAULT_TAG]
        bodies = {name: Body({name: Mount()}, default_frame(name, len(names))) for name in names}
        return replace(self, bodies=bodies)

    def gateway_index(self) -> dict[str, int]:
        """Each gateway's place in the site. An unnamed one is the site's only one."""
        index = {name: place for place, name in enumerate(self.gateways)}
        return index | {"": 0} if len(index) == 1 else index


def default_frame(body: str, bodies: int) -> str:
    """Bodies that shared a frame would all take one robot's orientation."""
    return "base_link" if bodies == 1 else f"{body}/base_link"
