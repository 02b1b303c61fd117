"""Draws the scene for RViz, and serves the live view. It listens only while it has someone to draw for."""

import math
from collections import Counter
from functools import partial

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid
from visualization_msgs.msg import Marker, MarkerArray

from twaa_uwb_localization import topics
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.msg import Bearing, Fix, Ranges
from twaa_uwb_localization.nodes.base import qos
from twaa_uwb_localization.nodes.base.node import BaseNode, run
from twaa_uwb_localization.nodes.inputs.sites import load_site, served
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.nodes.messages.arrays import array_positions
from twaa_uwb_localization.nodes.messages.building import occupancy_grid
from twaa_uwb_localization.nodes.messages.checkups import diagnostic_news
from twaa_uwb_localization.nodes.messages.markers import marker
from twaa_uwb_localization.nodes.messages.rows import RowReader
from twaa_uwb_localization.nodes.settings import MarkerSettings, QueueSettings, SiteSettings
from twaa_uwb_localization.site import Site
from twaa_uwb_localization.view.live import LiveView
from twaa_uwb_localization.view.scene import Beam, Lengths, News, Pose, Scene, Truth
from twaa_uwb_localization.view.settings import ViewSettings
from twaa_uwb_localization.view.shapes import Painter

HEARD = (Bearing, DiagnosticArray, Fix, PoseStamped, Ranges)


class MarkerNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("marker_node")
        chosen, own = self.read_settings(SiteSettings), self.read_settings(MarkerSettings)
        shown = self.read_settings(ViewSettings)
        self.read_settings(QueueSettings)  # now, though the subscriptions come later
        whole = load_site(chosen) if chosen.site else Site(anchors={}, bodies={})
        self._site, self._reader = served(whole, chosen), RowReader(whole)
        self._topics = {
            body: (topics.body_topic(body, topics.FIX), topics.body_topic(body, topics.TRUTH))
            for body in self._site.bodies
        }
        self._scene, self._painter = Scene(shown.trail), Painter(self._site)
        self._drawn: Counter[str] = Counter()  # how many markers each layer last had
        self._listening = self._watched = False
        self._markers = self.publisher(MarkerArray, topics.MARKERS, qos.LATCHED)
        self._view = LiveView(self._site, shown) if own.view else None
        if self._view:
            self.get_logger().info(f"The live view is at {self._view.url}")
        elif shown != ViewSettings(trail=shown.trail):
            self.get_logger().warning("address and the floor plan have no effect unless view is true")
        self._draw_building()
        self._draw()
        self._tick()
        self.every(1 / own.marker_rate, self._tick)

    def listen(self) -> None:
        self.subscribe(Bearing, topics.BEARING, partial(self._on_bearing, False))
        self.subscribe(Bearing, topics.BEARING_FUSED, partial(self._on_bearing, True))
        self.subscribe(Ranges, topics.RANGES_CORRECTED, self._on_ranges)
        self.subscribe(DiagnosticArray, "/diagnostics", self._on_diagnostics)
        for body, (fix, truth) in self._topics.items():
            self.subscribe(Fix, fix, partial(self._on_fix, body))
            self.subscribe(PoseStamped, truth, partial(self._on_truth, body))

    def close(self) -> None:
        if self._view:
            self._view.close()

    def _tick(self) -> None:
        self._watched = self.health.values["watched"] = self._markers.get_subscription_count() > 0
        wanted = self._watched or bool(self._view)
        if wanted and not self._listening:
            self.listen()
        elif self._listening and not wanted:
            for subscription in [item for item in self.subscriptions if item.msg_type in HEARD]:
                self.destroy_subscription(subscription)
        self._listening = wanted
        if self._watched:
            self._draw()

    def _tell(self, *news: News) -> None:
        if self._watched:
            self._scene.tell(*news)
        if self._view:
            self._view.tell(*news)

    def _on_fix(self, body: str, fix: Fix) -> None:
        if fix.status == Fix.NO_FIX:
            return
        if not math.isfinite(fix.position.sum() + fix.covariance.sum()):
            raise InputError("a fix holds a NaN")
        time, covariance = convert.seconds(fix.header.stamp), fix.covariance.reshape(3, 3)
        self._tell(
            Pose(
                body,
                time,
                fix.position,
                covariance,
                fix.yaw,
                fix.yaw_sigma,
                fix.status,
                frozenset(fix.rejected),
            )
        )

    def _on_truth(self, body: str, pose: PoseStamped) -> None:
        place = np.array(convert.xyz(pose.pose.position))
        if pose.header.frame_id in ("", self._site.frame) and np.isfinite(place).all():
            self._tell(Truth(body, convert.seconds(pose.header.stamp), place))

    def _on_ranges(self, message: Ranges) -> None:
        body = self._reader.body(message)
        self._reader.drop_strangers(message)
        lengths = np.add(message.ranges, np.nan_to_num(message.corrections) if message.corrections else 0.0)
        self._tell(Lengths(body, message.tag, dict(zip(message.anchors, lengths.tolist(), strict=True))))

    def _on_bearing(self, fused: bool, bearing: Bearing) -> None:
        if len(bearing.weights_real) != len(bearing.weights_imag):
            raise InputError("the weights have unequal numbers of real and imaginary parts")
        positions, weights = array_positions(bearing), None
        if bearing.weights_real:
            weights = np.array(bearing.weights_real) + 1j * np.array(bearing.weights_imag)
            weights *= np.exp(-1j * np.array(bearing.phases or 0.0))
        state = (bearing.angle, bearing.status == Bearing.TRACKING, bearing.planar)
        self._tell(
            Beam(bearing.body, bearing.gateway, fused, *state, positions, weights, bearing.header.frame_id)
        )

    def _on_diagnostics(self, report: DiagnosticArray) -> None:
        self._tell(*diagnostic_news(report, self.get_namespace()))

    def _draw_building(self) -> None:
        """Once, since it does not change."""
        site = self._site
        for place, floor in enumerate(site.storeys):
            if floor.map:
                grid = occupancy_grid(floor.map, floor.level, site.frame)
                self.publisher(OccupancyGrid, topics.floor_map(place), qos.LATCHED).publish(grid)
        if site.zones:
            markers = [marker(shape, site.frame) for shape in self._painter.zones()]
            for number, each in enumerate(markers):
                each.id = number
            self.publisher(MarkerArray, topics.ZONE_MARKERS, qos.LATCHED).publish(
                MarkerArray(markers=markers)
            )

    def _draw(self) -> None:
        """Every array is the whole picture, so a late subscriber misses nothing."""
        markers = [marker(shape, self._site.frame) for shape in self._painter.shapes(self._scene.moment())]
        drawn = Counter[str]()
        for each in markers:
            each.id = drawn[each.ns]
            drawn[each.ns] += 1
        for layer, count in self._drawn.items():
            markers += [
                Marker(ns=layer, id=number, action=Marker.DELETE) for number in range(drawn[layer], count)
            ]
        self._drawn = drawn
        self._markers.publish(MarkerArray(markers=markers))


def main() -> None:
    run(MarkerNode)
