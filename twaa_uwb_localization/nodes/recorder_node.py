"""Records the nodes' inputs and outputs as an MCAP bag, also where there is no rosbag2."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from twaa_uwb_localization import topics
from twaa_uwb_localization.files.bags import BagWriter, typestore
from twaa_uwb_localization.msg import Bearing, CorrelationFrame, Fix, Ranges, Tdoa
from twaa_uwb_localization.nodes.base import qos
from twaa_uwb_localization.nodes.base.node import BaseNode, run
from twaa_uwb_localization.nodes.inputs.foreign import InstalledTypes, definitions_of, foreign_topics
from twaa_uwb_localization.nodes.inputs.sites import load_site, served
from twaa_uwb_localization.nodes.messages.kinds import INPUTS, type_name
from twaa_uwb_localization.nodes.settings import RecorderSettings, SiteSettings, names
from twaa_uwb_localization.site import Site

STREAMS = {
    topics.CORRELATION: CorrelationFrame,
    topics.BEARING: Bearing,
    topics.BEARING_FUSED: Bearing,
    topics.BEARING_TRUTH: Bearing,
    topics.RANGES: Ranges,
    topics.RANGES_CORRECTED: Ranges,
    topics.TDOA: Tdoa,
    topics.ZONE_EVENTS: String,
    topics.INITIAL_POSE: PoseWithCovarianceStamped,
    "/tf": TFMessage,
    "/diagnostics": DiagnosticArray,
}
BODY_STREAMS = {
    topics.POSE: PoseWithCovarianceStamped,
    topics.ODOMETRY: Odometry,
    topics.FIX: Fix,
    topics.TRUTH: PoseStamped,
    topics.INITIAL_POSE: PoseWithCovarianceStamped,
}
LATCHED = {topics.SITE: String, "/tf_static": TFMessage}
MOST_BEFORE_CLOCK = 10_000  # messages
FLUSH_PERIOD = 0.5  # s; about the most that a killed recorder loses


class RecorderNode(BaseNode):
    drops_stale = False  # late is no loss to a recording

    def __init__(self) -> None:
        super().__init__("recorder_node")
        settings, chosen = self.read_settings(RecorderSettings), self.read_settings(SiteSettings)
        whole = load_site(chosen) if chosen.site else Site(anchors={}, bodies={})
        site = served(whole, chosen)
        imus = [body.imu_topic for body in site.bodies.values() if body.imu_topic]
        streams = STREAMS | dict.fromkeys(imus, Imu)
        for body in site.bodies:
            streams |= {topics.body_topic(body, name): kind for name, kind in BODY_STREAMS.items()}
        further = [*names(settings.topics), *(body.orientation_topic for body in site.bodies.values())]
        further += [body.external_topic for body in site.bodies.values()]
        awaited: dict[str, Mapping[str, type]] = {self._full(topic): INPUTS for topic in further if topic}
        awaited |= {
            self._full(topic): InstalledTypes() for topic in foreign_topics(settings.range_topics, whole)
        }

        self._bag = BagWriter(Path(settings.bag).expanduser())
        self._declared: set[str] = set()
        self._unwritten: list[tuple[str, bytes]] = []
        known = streams | LATCHED
        for name, topic in {self._full(topic): topic for topic in known}.items():
            awaited.pop(name, None)
            profile = qos.STATIC_TF if topic in LATCHED else qos.STREAM
            self.subscribe(known[topic], topic, partial(self._write, name), profile, raw=True)
        for name, kinds in awaited.items():
            self.subscribe_when_published(name, kinds, partial(self._write, name), raw=True)
        self.every(FLUSH_PERIOD, self._bag.flush)

    def close(self) -> None:
        self._write_waiting()
        self._bag.close()

    def _full(self, topic: str) -> str:
        return self.resolve_topic_name(topics.check_topic(topic))

    def _write(self, topic: str, data: bytes) -> None:
        if topic not in self._declared:
            source = next(item for item in self.subscriptions if item.topic_name == topic and item.raw)
            kind = type_name(source.msg_type)
            definitions = None if kind in typestore().types else definitions_of(kind)
            self._bag.add_topic(topic, kind, source.topic in LATCHED, definitions)
            self._declared.add(topic)
        self._unwritten.append((topic, data))
        # Simulated time reads 0 until it starts, and a bag that began then would span decades.
        if self.now() or len(self._unwritten) > MOST_BEFORE_CLOCK:
            self._write_waiting()

    def _write_waiting(self) -> None:
        received = self.get_clock().now().nanoseconds
        for topic, data in self._unwritten:
            self._bag.write(topic, received, data)
        self._unwritten.clear()


def main() -> None:
    run(RecorderNode)
