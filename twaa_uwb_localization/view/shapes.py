"""A moment as plain shapes. RViz and the browser both draw these, and nothing else."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from twaa_uwb_localization import geometry
from twaa_uwb_localization.doa.beam import beam_pattern
from twaa_uwb_localization.records import FixStatus, Floats
from twaa_uwb_localization.site import IDENTITY, Mount, Site
from twaa_uwb_localization.view.scene import FINE, SHOWN_FOR, SUSPECT, UNHEARD, Beam, Moment, Pose, worst

Colour = tuple[float, float, float]
BLUE, ORANGE, GREEN, RED = (0.2, 0.5, 1.0), (1.0, 0.6, 0.1), (0.05, 0.7, 0.35), (0.9, 0.2, 0.2)
GREY, PURPLE, CYAN, PINK = (0.6, 0.6, 0.6), (0.75, 0.3, 0.9), (0.1, 0.75, 0.85), (0.85, 0.15, 0.5)
WHITE = (1.0, 1.0, 1.0)
STATUS_COLOURS: dict[int, Colour] = {
    FixStatus.OK: GREEN,
    FixStatus.POOR_GEOMETRY: ORANGE,
    FixStatus.AMBIGUOUS: RED,
    FixStatus.COASTING: GREY,
    FixStatus.INCONSISTENT: PURPLE,
}
HEALTH_COLOURS = {UNHEARD: GREY, FINE: BLUE, SUSPECT: RED}

SIGMAS_95 = 2.796  # the ellipsoid that holds 95% of a normal distribution in three dimensions
BEAM_LENGTH = 1.5  # m
ROOM = 12.0  # m: in a larger site the symbols grow, so that they can still be seen
MOST_TRAIL_POINTS = 4000  # of all bodies together
AHEAD, ALL_ROUND = np.radians(np.arange(-90, 91, 2)), np.radians(np.arange(-180, 181, 2))
FAN = np.linspace(-1, 1, 13)


class Kind(Enum):
    CUBE, CYLINDER, SPHERE, TEXT, ARROW, LINE, SEGMENTS = range(7)


@dataclass(slots=True)
class Shape:
    layer: str
    kind: Kind
    colour: Colour
    size: ArrayLike  # a solid's extents; a line's width; an arrow's shaft, head and head's length
    position: ArrayLike = (0.0, 0.0, 0.0)
    points: Floats = field(default_factory=lambda: np.empty((0, 3)))  # segments have two each
    orientation: ArrayLike = IDENTITY
    alpha: float = 1.0
    text: str = ""
    frame: str = ""  # empty for the site's


class Painter:
    def __init__(self, site: Site, visited: Sequence[Floats] = ()) -> None:
        """In a site with no anchors, the `visited` places tell where things happen."""
        self._site = site
        places: list[ArrayLike] = [
            beacon.position for beacon in (*site.anchors.values(), *site.gateways.values())
        ]
        corners = np.array(places or [*visited] or [(0.0, 0.0, 0.0)], float)
        self.low, self.high = corners.min(axis=0), corners.max(axis=0)
        self.floor = 0.0 if abs(self.low[2]) < ROOM else float(self.low[2])  # z may be an altitude
        self.levels = [floor.level for floor in site.floors.values()] or [self.floor]
        self.floor, under = self.levels[0], np.searchsorted(self.levels[1:], corners[:, 2], side="right")
        feet = np.column_stack([corners[:, :2], np.take(self.levels, under)])
        self._posts = np.hstack([corners, feet]).reshape(-1, 3)  # they show the heights
        self._scale = max(1.0, float((self.high - self.low).max()) / ROOM)

    def shapes(self, moment: Moment) -> Iterator[Shape]:
        fresh = {body: pose for body, pose in moment.poses.items() if pose.age <= SHOWN_FOR}
        yield from self._beacons(moment)
        for pose in moment.poses.values():
            yield from self._body(pose)
        yield from _ellipsoids(list(fresh.values()))
        yield from self._trails(moment)
        yield from self._range_lines(moment, fresh)
        for beam in moment.beams:
            yield from self._beam(beam, fresh)

    def zones(self) -> Iterator[Shape]:
        """Outlines and names, in a layer for each floor. A zone that is on all floors lies on the lowest."""
        for name, zone in self._site.zones.items():
            layer = f"zones {zone.floor or ''}".strip()
            level = self._site.floors[zone.floor].level if zone.floor else self.floor
            corners = np.array([(x, y, level + 0.02) for x, y in zone.polygon])
            yield self._line(layer, CYAN, np.vstack([corners, corners[:1]]), 0.015)
            yield self._label(layer, corners.mean(axis=0), name)

    def _beacons(self, moment: Moment) -> Iterator[Shape]:
        colours = {name: HEALTH_COLOURS[verdict.rank] for name, verdict in worst(moment.checkups).items()}
        for name, anchor in self._site.anchors.items():
            yield self._symbol("anchors", Kind.CUBE, colours.get(name, BLUE), 0.15, anchor.position)
            yield self._label("anchors", anchor.position, name)
        if self._site.anchors:
            yield Shape("posts", Kind.SEGMENTS, GREY, 0.01 * self._scale, points=self._posts, alpha=0.6)
        for name, gateway in self._site.gateways.items():
            yield self._symbol("gateways", Kind.CYLINDER, ORANGE, 0.15, gateway.position)
            yield self._label("gateways", gateway.position, name)

    def _body(self, pose: Pose) -> Iterator[Shape]:
        """Its place and, where it is known, its heading with the 95% fan."""
        silent = bool(pose.age > SHOWN_FOR)
        colour = GREY if silent else STATUS_COLOURS.get(pose.status, GREY)
        yield self._symbol("position", Kind.SPHERE, colour, 0.14, pose.position)
        yield self._label("position", pose.position, pose.body + f", {pose.age:.0f} s ago" * silent)
        if not silent and math.isfinite(pose.yaw + pose.yaw_sigma):
            fan = 0.6 * self._scale * _directions(pose.yaw + min(1.96 * pose.yaw_sigma, math.pi) * FAN)
            outline = np.zeros((len(fan) + 2, 3))
            outline[1:-1] = fan
            yield self._arrow("heading", colour, pose.position, fan[len(fan) // 2])
            yield self._line("heading", colour, pose.position + outline, 0.01)

    def _trails(self, moment: Moment) -> Iterator[Shape]:
        count = sum(map(len, (*moment.trails.values(), *moment.truths.values())))
        step = math.ceil(count / MOST_TRAIL_POINTS)
        for layer, colour, trails in (("trail", GREEN, moment.trails), ("truth", PINK, moment.truths)):
            for trail in trails.values():
                if len(points := trail[::-step][::-1]) > 1:
                    yield self._line(layer, colour, points, 0.02)
        for trail in moment.truths.values():
            yield self._symbol("truth", Kind.CUBE, PINK, 0.07, trail[-1])

    def _range_lines(self, moment: Moment, poses: dict[str, Pose]) -> Iterator[Shape]:
        """Each line leaves its anchor towards the tag and is as long as the range, so an error shows."""
        rows = []
        for body, tag, ranges in moment.lengths:
            if pose := poses.get(body):
                known = self._site.bodies.get(body)
                place = _place(pose, known.tags[tag] if known else Mount()).tolist()
                rows += [
                    (*self._site.anchors[anchor].position, *place, length, anchor in pose.rejected)
                    for anchor, length in ranges.items()
                    if 0 < length < 1e5
                ]
        start, tags, length, rejected = np.split(np.reshape(rows, (-1, 8)), [3, 6, 7], axis=1)
        end = start + length * (tags - start) / (np.linalg.norm(tags - start, axis=1, keepdims=True) + 1e-9)
        for is_rejected, colour, alpha in ((False, BLUE, 0.4), (True, RED, 0.9)):
            if len(points := np.hstack([start, end])[rejected[:, 0] == is_rejected].reshape(-1, 3)):
                yield Shape("ranges", Kind.SEGMENTS, colour, 0.01 * self._scale, points=points, alpha=alpha)

    def _beam(self, beam: Beam, poses: dict[str, Pose]) -> Iterator[Shape]:
        """The bearing and its lobe: at the body if its heading is known, else in the array's frame."""
        bodies = self._site.bodies
        body = beam.body or (next(iter(bodies)) if len(bodies) == 1 else "")
        pose, frame, origin, turn = poses.get(body), beam.frame or "array", np.zeros(3), IDENTITY
        if pose and body in bodies and math.isfinite(pose.yaw):
            array, yaw = bodies[body].array, geometry.about_z(pose.yaw)
            frame, origin, turn = "", _place(pose, array), geometry.multiply(yaw, array.orientation)
        axes = (
            BEAM_LENGTH
            * self._scale
            * np.array([geometry.rotated(turn, axis) for axis in np.eye(3).tolist()])
        )
        colour = GREY if not beam.tracking else CYAN if beam.fused else ORANGE
        suffix = "_fused" if beam.fused else ""
        toward = _directions(np.array([beam.angle]))[0] @ axes
        shapes = [self._arrow("bearing" + suffix, colour, origin, toward)]
        if beam.weights is not None and beam.positions is not None:
            angles = ALL_ROUND if beam.planar else AHEAD
            gain = beam_pattern(beam.weights, beam.positions, angles)
            if np.isfinite(gain).all() and gain.any():
                lobe = (gain / gain.max())[:, None] * _directions(angles) @ axes
                shapes.append(self._line("beam" + suffix, colour, origin + lobe, 0.015))
        for shape in shapes:
            shape.frame = frame
            yield shape

    def _symbol(self, layer: str, kind: Kind, colour: Colour, size: float, position: ArrayLike) -> Shape:
        return Shape(layer, kind, colour, (size * self._scale,) * 3, position)

    def _label(self, layer: str, position: ArrayLike, text: str) -> Shape:
        above = np.add(position, (0.0, 0.15 * self._scale, 0.2 * self._scale))  # clear of it from above too
        return Shape(layer, Kind.TEXT, WHITE, 0.2 * self._scale, above, text=text)

    def _line(self, layer: str, colour: Colour, points: Floats, width: float) -> Shape:
        return Shape(layer, Kind.LINE, colour, width * self._scale, points=points)

    def _arrow(self, layer: str, colour: Colour, start: Floats, step: Floats) -> Shape:
        size = np.multiply((0.03, 0.08, 0.12), self._scale)
        return Shape(layer, Kind.ARROW, colour, size, points=np.array([start, start + step]))


def _ellipsoids(poses: list[Pose]) -> Iterator[Shape]:
    poses = [pose for pose in poses if math.isfinite(pose.covariance.sum())]
    if not poses:
        return
    variances, axes = np.linalg.eigh([pose.covariance for pose in poses])
    turns = Rotation.from_matrix(axes * np.linalg.det(axes)[:, None, None]).as_quat()
    sizes = 2 * SIGMAS_95 * np.sqrt(np.maximum(variances, 1e-6))
    for pose, turn, size in zip(poses, turns, sizes, strict=True):
        colour = STATUS_COLOURS.get(pose.status, GREY)
        yield Shape("uncertainty", Kind.SPHERE, colour, size, pose.position, orientation=turn, alpha=0.3)


def _place(pose: Pose, mount: Mount) -> Floats:
    x, y, z = mount.position
    flat = complex(x, y) * np.exp(1j * pose.yaw) if math.isfinite(pose.yaw) else 0j
    return np.add(pose.position, (flat.real, flat.imag, z))


def _directions(angles: Floats) -> Floats:
    return np.column_stack([np.cos(angles), np.sin(angles), np.zeros(len(angles))])
