"""How each body moved, as a bag tells it: orientation, odometry, raw IMU, external positions and truth."""

import logging
from typing import Any

from twaa_uwb_localization import topics
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.bags.collectors import C, Collector, optional
from twaa_uwb_localization.files.bags.external import PositionCollector
from twaa_uwb_localization.files.bags.imu import ImuCollector
from twaa_uwb_localization.files.bags.poses import ORIENTATION_TYPES, POSE_TYPES, PoseCollector, TfCollector
from twaa_uwb_localization.files.bags.reader import Bag
from twaa_uwb_localization.files.bags.results import FixCollector
from twaa_uwb_localization.files.run_parts import (
    NONE,
    Sources,
    by_body,
    is_file_source,
    orientation_status,
)
from twaa_uwb_localization.odometry import is_answer, is_answer_on_tf, travels
from twaa_uwb_localization.records import PositionLog, Trajectory
from twaa_uwb_localization.site import Body, Site
from twaa_uwb_localization.transforms import TransformBuffer, compose

TfFrames = tuple[str | None, str]  # on tf: the parent, if one is named, and the child
Source = PoseCollector | TfFrames

_log = logging.getLogger(__name__)


class Motion:
    """The collectors for all that the user does not take from files. Collect, then ask for the `parts`."""

    def __init__(self, bag: Bag, site: Site, sources: Sources) -> None:
        self._bag, self._site = bag, site
        self._chosen = {
            kind: by_body(getattr(sources, kind), list(site.bodies), f"--{kind}")
            for kind in ("orientation", "odometry", "imu", "external")
        }
        self._topics: dict[str, PoseCollector] = {}
        self._orientations = self._pose_sources("orientation", ORIENTATION_TYPES)
        self._odometries = self._pose_sources("odometry", POSE_TYPES)
        self._truths = _truth_sources(bag, site, sources)
        self._imus = self._sensors("imu", ImuCollector)
        self.external = self._sensors("external", PositionCollector)
        self._on_tf: dict[str, Source] = {
            name: (body.tf_reference, body.frame)
            for name, body in site.bodies.items()
            if name not in self._chosen["odometry"]
        }
        kinds = (self._orientations, self._odometries, self._on_tf, self._truths)
        posed = [item for kind in kinds for item in kind.values()]
        self._tf = TfCollector(
            bag, [name for item in posed if isinstance(item, tuple) for name in item if name]
        )
        own = dict.fromkeys(item for item in posed if isinstance(item, Collector))
        self.collectors: list[Collector] = [self._tf, *own, *self._imus.values(), *self.external.values()]

    def parts(self) -> dict[str, Any]:
        """Fields of a `Run`."""
        site, buffer = self._site, self._tf.buffer()
        orientation = {
            name: poses for name in self._orientations if (poses := self._orientation(name, buffer))
        }
        return {
            "orientation": orientation,
            "orientation_status": {
                name: orientation_status(site, name, from_file=False) for name in orientation
            },
            "odometry": {name: poses for name in site.bodies if (poses := self._odometry(name, buffer))},
            "imu": {name: imu.log(site.bodies[name].frame, buffer) for name, imu in self._imus.items()},
            "external": {name: self._positions(name, buffer) for name in self.external},
            "truth": {name: _truth(item, site, buffer, self._tf) for name, item in self._truths.items()},
        }

    def _pose_sources(self, kind: str, types: tuple[str, ...]) -> dict[str, Source]:
        found: dict[str, Source] = {}
        for name, body in self._site.bodies.items():
            chosen = self._chosen[kind].get(name)
            source = chosen or body.orientation_topic
            if source is None:
                found[name] = (body.tf_reference, body.frame)
            elif source != NONE and not is_file_source(source):
                is_needed = chosen or kind == "orientation"
                if topic := (self._bag.require if is_needed else self._bag.find)(str(source), types):
                    found[name] = self._topics.setdefault(topic, PoseCollector(self._bag, topic))
        return found

    def _sensors(self, kind: str, collector: type[C]) -> dict[str, C]:
        """From the topic that the user names, or else from the body's own, such as its `imu_topic`."""
        bag, found = self._bag, {}
        for name, body in self._site.bodies.items():
            if source := self._chosen[kind].get(name):
                if source != NONE and not is_file_source(source):
                    found[name] = collector(bag, bag.require(str(source), collector.TYPES))
            elif topic := getattr(body, f"{kind}_topic"):
                if own := optional(bag, collector, topic):
                    found[name] = own
                else:
                    _log.warning("%s lacks the %s_topic %s: %s goes without", bag.path, kind, topic, name)
        return found

    def _positions(self, name: str, buffer: TransformBuffer) -> PositionLog:
        if self._is_own_output(source := self.external[name], name):
            raise InputError(f"{source.topic} is the solver's own output, not another system's")
        return source.log(self._site, buffer)

    def _orientation(self, name: str, buffer: TransformBuffer) -> Trajectory | None:
        source = self._orientations[name]
        poses = _poses(source, self._site.bodies[name], buffer)
        if isinstance(source, PoseCollector) and not poses:
            if name in self._chosen["orientation"]:
                raise InputError(f"{source.topic} holds no orientation; if it is a raw IMU, give it as --imu")
            _log.warning("%s holds no orientation; if it is a raw IMU, name it as imu_topic", source.topic)
        return poses

    def _odometry(self, name: str, buffer: TransformBuffer) -> Trajectory | None:
        body, source = self._site.bodies[name], self._odometries.get(name)
        if name in self._chosen["odometry"]:
            if not isinstance(source, PoseCollector):
                return None
            if self._is_own_output(source, name):
                raise InputError(f"{source.topic} is the solver's own output, which cannot be its odometry")
            if not (poses := _poses(source, body, buffer)):
                raise InputError(f"{source.topic} holds no poses")
            return poses
        for item in dict.fromkeys([self._orientations.get(name), source, self._on_tf[name]]):
            poses = _poses(item, body, buffer) if item and not self._is_answer(item, name, buffer) else None
            if poses and travels(poses):
                return poses
        return None

    def _is_answer(self, source: Source, name: str, buffer: TransformBuffer) -> bool:
        if isinstance(source, PoseCollector):
            return is_answer(self._site, name, (source.parent, source.child))
        return is_answer_on_tf(self._site, name, buffer)

    def _is_own_output(self, source: PoseCollector | PositionCollector, name: str) -> bool:
        folder, _, last = source.topic.rpartition("/")
        has_fix = self._bag.find(f"{folder}/{topics.FIX}", FixCollector.TYPES)
        return source.child == topics.own_frame(name) or (last == topics.POSE and bool(has_fix))


def _poses(source: Source, body: Body, buffer: TransformBuffer) -> Trajectory | None:
    """The body's own, where static transforms give a sensor's mount."""
    if isinstance(source, tuple):
        poses = buffer.trajectory(body.tf_reference, body.frame)
    else:
        poses, mount = source.trajectory(), buffer.fixed(source.child, body.frame)
        if mount and len(poses.time):
            has_travelled, poses = travels(poses), compose(poses, mount)
            if not has_travelled:  # else an IMU's lever arm would pass for travel
                poses.position[:] = 0.0
    return poses if poses and len(poses.time) else None


def _truth_sources(bag: Bag, site: Site, sources: Sources) -> dict[str, Source]:
    chosen = by_body(sources.truth, list(site.bodies), "--truth")
    found: dict[str, Source] = {}
    for body in site.bodies:
        source = chosen.get(body) or bag.find(f"{body}/{topics.TRUTH}", POSE_TYPES)
        if not source or source == NONE or is_file_source(source):
            continue
        parent, _, child = str(source).rpartition(":")
        if not parent and (topic := bag.find(child, POSE_TYPES)):
            found[body] = PoseCollector(bag, topic)
        else:
            found[body] = (None if parent in ("", "tf") else parent.lstrip("/"), child)
    return found


def _truth(source: Source, site: Site, buffer: TransformBuffer, tf: TfCollector) -> Trajectory:
    if isinstance(source, tuple):
        parent, name = source
        frame = parent or (site.frame if buffer.root(site.frame) == buffer.root(name) else buffer.root(name))
        poses = buffer.trajectory(frame, name, interpolate=True)
        if poses is None:
            frames = f" (tf has {', '.join(tf.frames()[:30])})" if tf.frames() else ""
            raise tf.bag.lacks(f"pose topic or moving tf frame {':'.join(filter(None, source))!r}{frames}")
    else:
        name, frame, poses = (
            source.topic,
            source.parent or site.frame,
            source.trajectory(positions_suffice=True),
        )
    if not len(poses.time):
        raise InputError(f"{name} holds no poses")
    # Static transforms only: a moving one may be the solver's own, and would pull the truth towards it.
    if place := buffer.fixed(site.frame, frame):
        return compose(place, poses)
    _log.warning("the truth %s is in frame %r, which is taken to be the site's", name, frame)
    return poses
