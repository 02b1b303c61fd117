"""What there is to show. Live, news of each kind comes in, and `Scene` keeps what is still fresh."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from twaa_uwb_localization.records import Complexes, FixStatus, Floats

SHOWN_FOR = 1.0  # s without news, after which something is out of date
REMEMBERED_FOR = 60.0  # s for which a silent body's last place is still marked
HEALTH_WINDOW = 3.0  # s over which the ranges are judged
TRAIL_STEP = 0.1  # s
MOST_BEAMS = 1000


class Pose(NamedTuple):
    body: str
    time: float
    position: Floats
    covariance: Floats  # (3, 3)
    yaw: float
    yaw_sigma: float
    status: int  # FixStatus
    rejected: frozenset[str] = frozenset()  # anchors
    age: float = 0.0  # s


class Lengths(NamedTuple):
    """A tag's corrected ranges, by anchor."""

    body: str
    tag: str
    ranges: dict[str, float]


class Beam(NamedTuple):
    body: str  # empty for the site's only one
    gateway: str
    fused: bool
    angle: float
    tracking: bool
    planar: bool
    positions: Floats | None = None  # of the elements, in wavelengths
    weights: Complexes | None = None
    frame: str = ""  # the array's own, on tf


class Truth(NamedTuple):
    body: str
    time: float
    position: Floats


class Verdict(NamedTuple):
    """An anchor's health. Of several solvers' verdicts, the highest rank is shown."""

    rank: int
    words: str


UNHEARD, FINE, SUSPECT = range(3)


class Checkup(NamedTuple):
    """What the latest ranges say about the installation."""

    source: str
    anchors: dict[str, Verdict]
    findings: dict[str, str]  # by subject


class Notices(NamedTuple):
    """Faults that concern no body, such as a lost device."""

    source: str
    lines: tuple[str, ...]


class Sleepers(NamedTuple):
    """The bodies whose tags have all fallen silent."""

    bodies: frozenset[str]


News = Pose | Lengths | Beam | Truth | Checkup | Notices | Sleepers


@dataclass
class Moment:
    """All that is shown at one time. The dictionaries are by body."""

    poses: dict[str, Pose] = field(default_factory=dict)
    trails: dict[str, Floats] = field(default_factory=dict)
    truths: dict[str, Floats] = field(default_factory=dict)  # a trail, which ends at the true place
    lengths: list[Lengths] = field(default_factory=list)
    beams: list[Beam] = field(default_factory=list)
    checkups: list[Checkup] = field(default_factory=list)
    notices: tuple[str, ...] = ()
    asleep: frozenset[str] = frozenset()


def worst(checkups: list[Checkup]) -> dict[str, Verdict]:
    verdicts: dict[str, Verdict] = {}
    for checkup in checkups:
        for anchor, verdict in checkup.anchors.items():
            verdicts[anchor] = max(verdict, verdicts.get(anchor, verdict))
    return verdicts


class Scene:
    def __init__(self, trail: float) -> None:
        self._poses, self._truths = _Recent(REMEMBERED_FOR), _Recent(SHOWN_FOR)
        self._ranges, self._beams = _Recent(SHOWN_FOR), _Recent(SHOWN_FOR)
        self._checkups, self._notices = _Recent(3 * HEALTH_WINDOW), _Recent(3 * HEALTH_WINDOW)
        self._asleep: frozenset[str] = frozenset()
        self._trails: dict[tuple[type, str], _Trail] = defaultdict(lambda: _Trail(trail))

    def tell(self, *news: News) -> None:
        for item in news:
            match item:
                case Pose() if item.status == FixStatus.NO_FIX:
                    pass
                case Pose() | Truth():
                    (self._poses if isinstance(item, Pose) else self._truths).put(item.body, item)
                    self._trails[type(item), item.body].add(item.time, item.position)
                case Lengths():
                    for anchor, length in item.ranges.items():
                        self._ranges.put((item.body, item.tag, anchor), length)
                case Beam() if len(self._beams) < MOST_BEAMS:
                    self._beams.put((item.body, item.gateway, item.fused), item)
                case Checkup():
                    self._checkups.put(item.source, item)
                case Sleepers():
                    self._asleep = item.bodies
                case Notices():
                    self._notices.put(item.source, item.lines)

    def moment(self) -> Moment:
        poses = {body: pose._replace(age=age) for body, pose, age in self._poses.fresh()}
        ranges: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
        for (body, tag, anchor), length, _ in self._ranges.fresh():
            ranges[body, tag][anchor] = length
        return Moment(
            poses,
            {body: self._trails[Pose, body].up_to(pose.position) for body, pose in poses.items()},
            {body: self._trails[Truth, body].up_to(true.position) for body, true, _ in self._truths.fresh()},
            [Lengths(*owner, lengths) for owner, lengths in ranges.items()],
            [beam for _, beam, _ in self._beams.fresh() if math.isfinite(beam.angle)],
            [checkup for _, checkup, _ in self._checkups.fresh()],
            tuple(line for _, lines, _ in self._notices.fresh() for line in lines),
            asleep=self._asleep,
        )


class _Recent(dict[Any, tuple[float, Any]]):
    """The newest value under each key, for as long as it is fresh."""

    def __init__(self, lifetime: float) -> None:
        self._lifetime = lifetime

    def put(self, key: Any, value: Any) -> None:
        self[key] = (monotonic(), value)

    def fresh(self) -> list[tuple[Any, Any, float]]:
        """Each key, with its value and age."""
        now = monotonic()
        for key in [key for key, (arrived, _) in self.items() if now - arrived > self._lifetime]:
            del self[key]
        return [(key, value, now - arrived) for key, (arrived, value) in self.items()]


class _Trail:
    def __init__(self, length: float) -> None:
        self._length, self._points = length, np.empty((0, 3))
        self._times: deque[float] = deque()

    def add(self, time: float, position: Floats) -> None:
        times = self._times
        while times and not 0 <= time - times[0] <= self._length:
            times.popleft()
            self._points = self._points[1:]
        if self._length and (not times or abs(time - times[-1]) >= trail_step(self._length)):
            times.append(time)
            self._points = np.vstack([self._points, position])

    def up_to(self, position: Floats) -> Floats:
        return np.vstack([self._points, position])


def trail_step(length: float) -> float:
    return max(TRAIL_STEP, length / 2000)
