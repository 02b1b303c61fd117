"""One body's estimates as messages and transforms."""

import json
import math

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.publisher import Publisher
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from twaa_uwb_localization import geometry, topics
from twaa_uwb_localization.building.visits import ZoneEvent
from twaa_uwb_localization.estimation.fused_bearing import fused_bearing
from twaa_uwb_localization.estimation.structs import Record, Records
from twaa_uwb_localization.msg import Bearing, Fix
from twaa_uwb_localization.nodes.base.node import BaseNode
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.nodes.messages.arrays import array_positions, steered_bearing
from twaa_uwb_localization.nodes.settings import TfSettings
from twaa_uwb_localization.nodes.solver.map_to_odom import MapToOdom, Wheels
from twaa_uwb_localization.nodes.solver.nav_sat import NavSat
from twaa_uwb_localization.site import Quaternion, Site

UNKNOWN_ANGLE = math.pi**2 / 3  # rad^2: the variance of a uniform angle
UNKNOWN_RATE = 1e3  # (rad/s)^2
KNOWN_RATE = 0.05**2  # (rad/s)^2: one sample of a gyro or of wheels
AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


class FusedBearings:
    """The topic bearing_fused, which all the bodies share."""

    def __init__(self, node: BaseNode, site: Site) -> None:
        self._site, self._publisher = site, node.publisher(Bearing, topics.BEARING_FUSED)
        self._heard: dict[str, Bearing] = {}  # each body's latest, which tells its array's shape

    def hear(self, body: str, message: Bearing) -> None:
        if array_positions(message) is not None:
            self._heard[body] = message

    def publish(self, body: str, fix: Record) -> None:
        if not self._publisher.get_subscription_count():
            return
        heard = self._heard.get(body)
        positions, phases = (array_positions(heard), heard.phases) if heard else (None, ())
        head = convert.header(float(fix["time"]), heard.header.frame_id if heard else "array")
        for name, gateway in self._site.gateways.items():
            status, (angle, sigma, direction) = Bearing.NO_SIGNAL, (math.nan, math.nan, None)
            if not math.isnan(fix["yaw"]):
                status = Bearing.TRACKING
                angle, sigma, direction = fused_bearing(fix, self._site.bodies[body].array, gateway.position)
            self._publisher.publish(
                steered_bearing(
                    head,
                    body,
                    name,
                    status,
                    angle,
                    sigma,
                    positions,
                    planar=True,
                    direction=direction,
                    phases=phases,
                )
            )


class BodyOutputs:
    """Building a message costs more than sending it, so each is built once and filled in again."""

    def __init__(
        self,
        node: BaseNode,
        site: Site,
        body: str,
        tf: Publisher,
        settings: TfSettings,
        fused: FusedBearings | None,
        events: Publisher | None,
    ) -> None:
        self._body, self._anchors, self._settings, self._fused = body, list(site.anchors), settings, fused
        self._site, self._events = site, events
        self._poses = node.publisher(PoseWithCovarianceStamped, topics.body_topic(body, topics.POSE))
        self._odometries = node.publisher(Odometry, topics.body_topic(body, topics.ODOMETRY))
        self._fixes, self._tf = node.publisher(Fix, topics.body_topic(body, topics.FIX)), tf
        self._nav_sat = site.origin and NavSat(node, site.origin, body, site.bodies[body].frame)

        head, frame = convert.header(0.0, site.frame), topics.own_frame(body)
        self._pose = PoseWithCovarianceStamped(header=head)
        self._odometry = Odometry(header=head, child_frame_id=frame, pose=self._pose.pose)
        self._own_link = TransformStamped(header=head, child_frame_id=frame)
        self._odom_links = [
            TransformStamped(
                header=convert.header(0.0, site.frame), child_frame_id=site.bodies[body].tf_reference
            )
            for _ in range(2)
        ]
        self._fix = Fix(header=convert.header(0.0, site.frame), body=body)
        self.map_to_odom = MapToOdom(site.bodies[body]) if settings.publish_map_to_odom else None
        self.reset()

    def reset(self) -> None:
        self.heading_known, self._placed_until = False, -math.inf
        if self.map_to_odom:
            self.map_to_odom.reset()

    def publish_pose(self, fix: Record, wheels: Wheels | None, period: float) -> None:
        """`period` is the least time until the next pose."""
        time, position, orientation = (
            float(fix["time"]),
            fix["position"].tolist(),
            fix["orientation"].tolist(),
        )
        self._pose.header.stamp, self.heading_known = convert.stamp(time), not math.isnan(fix["yaw"])
        links = self._place(time, fix, wheels, period)
        wants_pose = self._poses.get_subscription_count()
        wants_odometry = self._odometries.get_subscription_count() and not math.isnan(fix["velocity"][0])
        if wants_pose or wants_odometry:
            self._fill_pose(fix, position, orientation)
        if wants_pose:
            self._poses.publish(self._pose)
        if wants_odometry:
            self._fill_twist(fix, orientation)
            self._odometries.publish(self._odometry)
        if self._settings.publish_tf:
            links.insert(0, convert.set_transform(self._own_link, position, orientation))
        if links:
            self._tf.publish(TFMessage(transforms=links))
        if self._fused:
            self._fused.publish(self._body, fix)

    def publish_map_to_odom(
        self, time: float, fix: Record | None, wheels: Wheels | None, period: float
    ) -> None:
        """For a stamp that has no pose."""
        if links := self._place(time, fix, wheels, period):
            self._tf.publish(TFMessage(transforms=links))

    def _place(
        self, time: float, fix: Record | None, wheels: Wheels | None, period: float
    ) -> list[TransformStamped]:
        """After a gap it is dated now as well as ahead, or tf could not use it until that time had come."""
        link = self.map_to_odom.place(fix, wheels) if self.map_to_odom else None
        until = time + max(self._settings.transform_tolerance, 2 * period)
        if not link or until <= self._placed_until:
            return []
        stamps = [time, until] if self._placed_until < time < until else [until]
        self._placed_until, links = until, self._odom_links[: len(stamps)]
        for message, stamp in zip(links, stamps, strict=True):
            message.header.stamp = convert.stamp(stamp)
            convert.set_transform(message, link.origin, geometry.about_z(link.yaw))
        return links

    def publish_fix(self, fix: Record, rows: Records) -> None:
        """`rows` are the ranges of the fix's round."""
        if self._fixes.get_subscription_count():
            message, rejected = self._fix, dict.fromkeys(rows["anchor"][rows["rejected"]].tolist())
            message.header.stamp, message.status = convert.stamp(float(fix["time"])), int(fix["status"])
            message.position[:], message.covariance[:] = fix["position"], fix["covariance"].ravel()
            message.yaw, message.yaw_sigma = float(fix["yaw"]), float(fix["yaw_sigma"])
            message.rejected = [self._anchors[index] for index in rejected]
            message.resets = int(fix["resets"])
            message.floor = self._site.floor_names[fix["floor"]]
            message.zone = self._site.zone_names[fix["zone"]]
            self._fixes.publish(message)
        if self._nav_sat:
            self._nav_sat.publish(fix)

    def publish_events(self, events: list[ZoneEvent]) -> None:
        if self._events:
            for event in events:
                self._events.publish(String(data=json.dumps(event.cells(), ensure_ascii=False)))

    def _fill_pose(self, fix: Record, position: list[float], orientation: Quaternion) -> None:
        """An unknown angle is sent as zero, with a huge variance."""
        pose, tilt, yaw = self._pose.pose, float(fix["tilt_sigma"]), float(fix["yaw_sigma"])
        place, turn, covariance = pose.pose.position, pose.pose.orientation, pose.covariance.reshape(6, 6)
        place.x, place.y, place.z = position
        turn.x, turn.y, turn.z, turn.w = orientation
        covariance[:3, :3] = fix["covariance"]
        if self.map_to_odom and any(offset := self.map_to_odom.offset(fix)):  # either may be right
            covariance[:2, :2] += np.outer(offset, offset)
        covariance[3, 3] = covariance[4, 4] = UNKNOWN_ANGLE if math.isnan(tilt) else tilt**2
        covariance[5, 5] = UNKNOWN_ANGLE if math.isnan(yaw) else yaw**2

    def _fill_twist(self, fix: Record, orientation: Quaternion) -> None:
        """A twist is in the child frame."""
        twist, covariance = self._odometry.twist.twist, self._odometry.twist.covariance.reshape(6, 6)
        to_body = np.array([geometry.rotated(orientation, axis) for axis in AXES])
        twist.linear.x, twist.linear.y, twist.linear.z = (to_body @ fix["velocity"]).tolist()
        covariance[:3, :3] = to_body @ fix["velocity_covariance"] @ to_body.T
        rate = fix["angular_rate"].tolist()
        known = not math.isnan(rate[2])
        twist.angular.x, twist.angular.y, twist.angular.z = rate if known else (0.0, 0.0, 0.0)
        covariance[3, 3] = covariance[4, 4] = KNOWN_RATE if known and fix["tilt_sigma"] > 0 else UNKNOWN_RATE
        covariance[5, 5] = KNOWN_RATE if known else UNKNOWN_RATE
