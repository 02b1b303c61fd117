"""Records the nodes' inputs and outputs as an MCAP bag, also where there is no rosbag2."""

from functools import partial
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Range
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from twaa_uwb_localization import topics
from twaa_uwb_localization.files.bags import BagWriter
from twaa_uwb_localization.msg import Bearing, CorrelationFrame, Fix, Ranges
from twaa_uwb_localization.nodes import qos
from twaa_uwb_localization.nodes.base import BaseNode, run
from twaa_uwb_localization.nodes.kinds import INPUTS, type_name
from twaa_uwb_localization.nodes.settings import RecorderSettings, SiteSettings, names
from twaa_uwb_localization.nodes.sites import load_site, range_topics, served
from twaa_uwb_localization.site import Site

STREAMS = {
    topics.CORRELATION: CorrelationFrame,
    topics.BEARING: Bearing,
    topics.BEARING_TRUTH: Bearing,
    topics.RANGES: Ranges,
    topics.RANGES_CORRECTED: Ranges,
    "/tf": TFMessage,
    "/diagnostics": DiagnosticArray,
}
BODY_STREAMS = {
    topics.POSE: PoseWithCovarianceStamped,
    topics.ODOMETRY: Odometry,
    topics.FIX: Fix,
    topics.TRUTH: PoseStamped,
}
LATCHED = {topics.SITE: String, "/tf_static": TFMessage}
MOST_BEFORE_CLOCK = 10_000  # messages


class RecorderNode(BaseNode):
    drops_stale = False  # late is no loss to a recording

    def __init__(self) -> None:
        super().__init__("recorder_node")
        settings, chosen = self.read_settings(RecorderSettings), self.read_settings(SiteSettings)
        whole = load_site(chosen) if chosen.site else Site(anchors={}, bodies={})
        site = served(whole, chosen)
        streams = STREAMS | dict.fromkeys(range_topics(settings.range_topics, whole), Range)
        for body in site.bodies:
            streams |= {topics.body_topic(body, name): kind for name, kind in BODY_STREAMS.items()}
        further = [*names(settings.topics), *(body.orientation_topic for body in site.bodies.values())]
        awaited = {self.resolve_topic_name(topics.check_topic(topic)) for topic in further if topic}

        self._bag = BagWriter(Path(settings.bag).expanduser())
        self._declared: set[str] = set()
        self._unwritten: list[tuple[str, bytes]] = []
        for topic, kind in (streams | LATCHED).items():
            name, profile = self.resolve_topic_name(topic), qos.STATIC_TF if topic in LATCHED else qos.STREAM
            awaited.discard(name)
            self.subscribe(kind, topic, partial(self._write, name), profile, raw=True)
        for name in awaited:
            self.subscribe_when_published(name, INPUTS, partial(self._write, name), raw=True)

    def close(self) -> None:
        self._flush()
        self._bag.close()

    def _write(self, topic: str, data: bytes) -> None:
        if topic not in self._declared:
            source = next(item for item in self.subscriptions if item.topic_name == topic and item.raw)
            self._bag.add_topic(topic, type_name(source.msg_type), latched=source.topic in LATCHED)
            self._declared.add(topic)
        self._unwritten.append((topic, data))
        # Simulated time reads 0 until it starts, and a bag that began then would span decades.
        if self.now() or len(self._unwritten) > MOST_BEFORE_CLOCK:
            self._flush()

    def _flush(self) -> None:
        received = self.get_clock().now().nanoseconds
        for topic, data in self._unwritten:
            self._bag.write(topic, received, data)
        self._unwritten.clear()


def main() -> None:
    run(RecorderNode)
