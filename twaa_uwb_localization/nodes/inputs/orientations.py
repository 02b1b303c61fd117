"""Each body's orientation by stamp, and its odometry as it comes, from tf or from a topic."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.serialization import deserialize_message
from tf2_msgs.msg import TFMessage

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.files.bags.poses import frames_of, pose_of
from twaa_uwb_localization.files.run_parts import orientation_status
from twaa_uwb_localization.geometry import quaternion, vector
from twaa_uwb_localization.nodes.base import qos
from twaa_uwb_localization.nodes.base.node import BaseNode
from twaa_uwb_localization.nodes.messages import convert, kinds
from twaa_uwb_localization.nodes.settings import OrientationSettings
from twaa_uwb_localization.odometry import Travel, is_answer, is_answer_on_tf
from twaa_uwb_localization.site import IDENTITY, Quaternion, Site, Vector
from twaa_uwb_localization.topics import own_frame
from twaa_uwb_localization.transforms import Missing, TransformBuffer

OnOdometry = Callable[[str, float, Vector, Quaternion], None]


class Orientations:
    """A topic's poses go into the tf buffer too, under frames of their own, so one rule serves both."""

    def __init__(
        self,
        node: BaseNode,
        site: Site,
        on_arrival: Callable[[], None],
        on_odometry: OnOdometry | None = None,
        odometry_on_tf: bool = False,
    ) -> None:
        """Odometry is the orientation's topic if that counts as such, and else tf; or tf in any case."""
        self._node, self._site, self._on_arrival, self._on_odometry = node, site, on_arrival, on_odometry
        self._patience, self._odometry_on_tf = (
            node.read_settings(OrientationSettings).orientation_wait,
            odometry_on_tf,
        )
        self.buffer = TransformBuffer()
        self._own_frames = {own_frame(body) for body in site.bodies}
        self._own_message = _own_messages(site)
        self._mounted: set[str] = set()
        self._statuses = {name: int(orientation_status(site, name, from_file=False)) for name in site.bodies}
        self._frames = {
            name: (f"{name} reference", f"{name} body")
            if body.orientation_topic
            else (body.tf_reference, body.frame)
            for name, body in site.bodies.items()
        }
        self._parents: dict[str, str] = {}
        self._driven: dict[str, list[str]] | None = None  # the bodies whose odometry each tf frame is part of
        self._by_topic: set[str] = set()  # the bodies whose odometry is their topic
        self._travels = {name: Travel() for name in site.bodies}  # of the topics
        node.subscribe(TFMessage, "/tf_static", partial(self._on_tf, static=True), qos.STATIC_TF)
        if on_odometry or not all(body.orientation_topic for body in site.bodies.values()):
            node.subscribe(TFMessage, "/tf", self._on_serialized_tf, raw=True)
        for name, body in site.bodies.items():
            if topic := body.orientation_topic:
                node.subscribe_when_published(topic, kinds.ORIENTATIONS, partial(self._on_pose, name))

    def orientation(self, body: str, time: float) -> Quaternion | Missing:
        return self.buffer.orientation(*self._frames[body], time)

    def position(self, body: str, time: float) -> Vector:
        return self.buffer.position(*self._frames[body], time)

    def orient(self, body: str, time: float, rows: Records) -> Missing | None:
        """Give the rows their orientation, or say why there is none."""
        orientation = self.orientation(body, time)
        if isinstance(orientation, Missing):
            return orientation
        rows["orientation"], rows["orientation_status"] = orientation, self._statuses[body]
        return None

    def awaits(self, body: str, time: float, waited: float) -> bool:
        """A source that is further behind than the bound has stopped, and would only delay every range."""
        late = waited < self._patience and self.orientation(body, time) is Missing.NOT_YET
        return late and self.orientation(body, time - self._patience) is not Missing.NOT_YET

    def is_odometry_on_tf(self, body: str) -> bool:
        """Whether the orientation comes from tf, by a way that may hold odometry."""
        topic = self._site.bodies[body].orientation_topic
        return not (topic or is_answer_on_tf(self._site, body, self.buffer))

    def source(self, body: str) -> str:
        return self._site.bodies[body].orientation_topic or "tf from {} to {}".format(*self._frames[body])

    def _on_serialized_tf(self, data: bytes) -> None:
        """Half of what a localiser hears on tf is its own output, and decoding is most of the cost."""
        if not self._own_message.match(data):
            self._on_tf(deserialize_message(data, TFMessage))

    def _on_tf(self, message: TFMessage, static: bool = False) -> None:
        moved = {}
        for link in message.transforms:
            parent, child = link.header.frame_id, link.child_frame_id
            if child in self._own_frames:
                continue
            move, turn = convert.xyz(link.transform.translation), convert.xyzw(link.transform.rotation)
            time = convert.seconds(link.header.stamp)
            try:
                self.buffer.add(parent, child, time, move, turn, static)
            except InputError as error:  # the message's other transforms may be sound
                self._node.skip("/tf", error)
                continue
            if self._parents.get(child) != parent:
                self._parents[child], self._driven = parent, None
            moved[child.lstrip("/")] = time
        if static:
            self._mounted.clear()
        elif self._on_odometry:
            self._driven = self._find_driven() if self._driven is None else self._driven
            for name, time in {
                body: time for child, time in moved.items() for body in self._driven.get(child, ())
            }.items():
                body = self._site.bodies[name]
                self._send_odometry(name, body.tf_reference, body.frame, time)
        self._on_arrival()

    def _find_driven(self) -> dict[str, list[str]]:
        driven: dict[str, list[str]] = {}
        for name, body in self._site.bodies.items():
            if name not in self._by_topic and not is_answer_on_tf(self._site, name, self.buffer):
                for child in self.buffer.links_between(body.tf_reference, body.frame):
                    driven.setdefault(child, []).append(name)
        return driven

    def _send_odometry(self, body: str, reference: str, frame: str, time: float) -> None:
        orientation = self.buffer.orientation(reference, frame, time)
        if self._on_odometry and not isinstance(orientation, Missing):
            self._on_odometry(body, time, self.buffer.position(reference, frame, time), orientation)

    def _on_pose(self, body: str, message: Any) -> None:
        try:
            pose = pose_of(message)
        except ValueError as error:
            raise InputError(str(error)) from None
        (reference, frame), sensor = self._frames[body], f"{body} sensor"
        time = convert.seconds(message.header.stamp) or self._node.now()
        self.buffer.add(reference, sensor, time, pose[:3], pose[3:])
        if body not in self._mounted:
            self._mounted.add(body)
            self.buffer.add(sensor, frame, 0.0, *self._mount(body, message), static=True)
        is_odometry = (
            self._travels[body].allows(vector(pose[:3]), quaternion(pose[3:]))
            and (any(pose[:3]) or body in self._by_topic)
            and not (self._odometry_on_tf or is_answer(self._site, body, frames_of(message)))
        )
        if is_odometry != (body in self._by_topic):
            self._by_topic ^= {body}
            self._driven = None
        if body in self._by_topic:
            self._send_odometry(body, reference, frame, time)
        self._on_arrival()

    def _mount(self, body: str, message: Any) -> tuple[Any, Any]:
        """The body in the sensor's frame, where static transforms tell it."""
        if mount := self.buffer.fixed(frames_of(message)[1], self._site.bodies[body].frame):
            return mount.position[0].tolist(), mount.orientation[0].tolist()
        return (0.0, 0.0, 0.0), IDENTITY


def _own_messages(site: Site) -> re.Pattern[bytes]:
    """The solver's tf message in CDR: one or two transforms, the first of them a body's own frame."""
    parent, children = site.frame.encode() + b"\0", (own_frame(body).encode() + b"\0" for body in site.bodies)
    gap = -len(parent) % 4 + 4  # padding, and the child's length
    pattern = rb".{4}[\x01\x02]\x00{3}.{12}%b.{%d}(?:%b)"  # the middle is the stamp and the parent's length
    return re.compile(pattern % (re.escape(parent), gap, b"|".join(map(re.escape, children))), re.DOTALL)
