"""Turns corrected ranges or time differences, and whatever else each body carries, into its pose.

This file connects the topics. solver/tracked_body.py has what happens to one body.
"""

import math
from functools import partial
from time import monotonic
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from sensor_msgs.msg import Imu
from std_msgs.msg import String
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from twaa_uwb_localization import topics
from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.estimation.feed import LS_NEEDS_RANGES
from twaa_uwb_localization.estimation.settings import SolverSettings
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.files.bags.external import in_site, position_of
from twaa_uwb_localization.files.site import format_site
from twaa_uwb_localization.msg import Bearing, Ranges, Tdoa
from twaa_uwb_localization.nodes.base import qos
from twaa_uwb_localization.nodes.base.node import run
from twaa_uwb_localization.nodes.base.stage import Arrival, StageNode
from twaa_uwb_localization.nodes.inputs.orientations import Orientations
from twaa_uwb_localization.nodes.messages import convert, kinds
from twaa_uwb_localization.nodes.settings import SolverNodeSettings, TfSettings
from twaa_uwb_localization.nodes.solver.diagnosis import Diagnosis
from twaa_uwb_localization.nodes.solver.map_to_odom import check_references
from twaa_uwb_localization.nodes.solver.outputs import BodyOutputs, FusedBearings
from twaa_uwb_localization.nodes.solver.samples import InitialPose
from twaa_uwb_localization.nodes.solver.tracked_body import TrackedBody
from twaa_uwb_localization.pipeline import Pipeline
from twaa_uwb_localization.site import Quaternion, Vector
from twaa_uwb_localization.transforms import CLOCK_JUMP

NO_INITIAL_POSE = "ls solves each round alone, and takes no initial pose"


class SolverNode(StageNode):
    def __init__(self) -> None:
        super().__init__("solver_node")
        settings, frames = self.read_settings(SolverSettings), self.read_settings(TfSettings)
        own, site = self.read_settings(SolverNodeSettings), self.site
        if settings.method == "ls" and not self.ranged:
            raise InputError(LS_NEEDS_RANGES)
        if frames.publish_map_to_odom:
            check_references(site)
        tf = self.publisher(TFMessage, "/tf")
        self._fused = FusedBearings(self, site) if site.gateways else None
        events = self.publisher(String, topics.ZONE_EVENTS) if site.zones else None
        self._gateways = site.gateway_index()
        # It has no model, since the ranging node has corrected the ranges.
        pipeline = Pipeline(site, None, LocateSettings(**vars(settings)), live=True)
        self._bodies = {
            name: TrackedBody(
                pipeline.track(name),
                BodyOutputs(self, site, name, tf, frames, self._fused, events),
                inbox,
                own,
            )
            for name, inbox in self.inboxes.items()
        }
        self._diagnosis = Diagnosis(self, pipeline.health, self._bodies)
        if frames.start:
            self._start_at(*frames.start)

        pipeline.warm_up()
        self.publisher(String, topics.SITE, qos.LATCHED).publish(String(data=format_site(site)))
        self._listen(frames.publish_map_to_odom)

    def _start_at(self, x: float, y: float, yaw: float) -> None:
        body, *others = self._bodies.values()
        if others:
            raise InputError("initial_pose is for one body, so name it in bodies")
        if not body.filters:
            raise InputError(NO_INITIAL_POSE)
        body.set_initial_pose(InitialPose((x, y, 0.0), yaw))

    def _listen(self, is_localiser: bool) -> None:
        self._orientations = Orientations(self, self.site, self.release_held, self._on_odometry, is_localiser)
        self.subscribe(Ranges, topics.RANGES_CORRECTED, self.on_ranges)
        self.subscribe(Tdoa, topics.TDOA, self.on_ranges)
        if self._fused:
            self.subscribe(Bearing, topics.BEARING, self._on_bearing)
        for name, body in self._bodies.items():
            self.create_service(Trigger, topics.body_topic(name, topics.RESET), partial(self._on_reset, name))
            on_initial_pose = partial(self._on_initial_pose, name)
            self.subscribe(
                PoseWithCovarianceStamped, topics.body_topic(name, topics.INITIAL_POSE), on_initial_pose
            )
            if body.imu_topic:
                self.subscribe(Imu, body.imu_topic, partial(self._on_imu, name))
            if body.external_topic:
                self._listen_for_positions(name, body.external_topic)
        self.subscribe(PoseWithCovarianceStamped, topics.INITIAL_POSE, self._on_unnamed_initial_pose)

    def _listen_for_positions(self, body: str, topic: str) -> None:
        own = [publisher.topic_name for publisher in self.publishers]
        if self.resolve_topic_name(topics.check_topic(topic)) in own:
            raise InputError(f"the external_topic {topic} is the solver's own output, not another system's")
        self.subscribe_when_published(topic, kinds.POSITIONS, partial(self._on_position, body))

    def read_rows(self, message: Ranges | Tdoa) -> Records:
        if isinstance(message, Tdoa):
            return self.reader.differences(message)
        return self.reader.corrected(message)

    def must_wait(self, body: str, arrival: Arrival, waited: float) -> bool:
        tracked, time = self._bodies[body], arrival.time
        bearings = tracked.samples.bearings
        if self._fused and bearings.newest == -math.inf and self.count_publishers(topics.BEARING):
            bearings.expect(time)
        unoriented = isinstance(arrival.message, Tdoa) and self._orientations.awaits(body, time, waited)
        return unoriented or (tracked.filters and tracked.samples.awaits(time, waited))

    def process(self, body: str, arrival: Arrival) -> None:
        tracked, (time, _, message, rows) = self._bodies[body], arrival
        if isinstance(message, Tdoa):  # these have not passed through the ranging node
            self._orientations.orient(body, time, rows)
        elif self._orientations.is_odometry_on_tf(body):
            tracked.samples.add_copied_odometry(time, message)
        tracked.add_ranges(time, rows)

    def restart(self, body: str) -> None:
        super().restart(body)
        self._bodies[body].restart()

    def tick(self) -> None:
        super().tick()
        now = monotonic()
        for body in self._bodies.values():
            body.close_stale_round(now)
            body.solve_positions(now)
            body.end_stale_visit(now)

    def diagnose(self) -> None:
        super().diagnose()
        self._diagnosis.report()

    def close(self) -> None:
        super().close()
        for body in self._bodies.values():
            body.close()

    def _on_imu(self, body: str, message: Imu) -> None:
        tracked, time = self._bodies[body], convert.seconds(message.header.stamp) or self.now()
        self._follow_clock(body, time, tracked.samples.imu.newest)
        tracked.samples.add_imu(time, message, self._orientations.buffer)
        self.release(body)
        tracked.move_on(time)

    def _on_odometry(self, body: str, time: float, position: Vector, orientation: Quaternion) -> None:
        if tracked := self._bodies.get(body):
            self._follow_clock(body, time, tracked.samples.odometry.newest)
            if tracked.samples.add_odometry(time, position, orientation):
                self.release(body)
                tracked.move_on(time)

    def _on_position(self, body: str, message: Any) -> None:
        tracked, time = self._bodies[body], convert.seconds(message.header.stamp) or self.now()
        row, frame = np.array([position_of(message)]), message.header.frame_id
        one = in_site(np.array([time]), row, frame, self.site, self._orientations.buffer)
        if not len(one.time):
            raise InputError("it holds no position")
        self._follow_clock(body, time, tracked.samples.positions.newest)
        tracked.add_position(one)
        self.release(body)
        tracked.solve_positions(monotonic())

    def _follow_clock(self, body: str, time: float, newest: float) -> None:
        if time < newest - CLOCK_JUMP:
            self.health.counts["clock jumps"] += 1
            self.restart(body)

    def _on_bearing(self, message: Bearing) -> None:
        bodies = self.whole_site.bodies
        body = message.body or (next(iter(bodies)) if len(bodies) == 1 else "")
        if body not in bodies:
            raise InputError(f"the site has no body {message.body[:40]!r}")
        if message.gateway not in self._gateways:
            raise InputError(f"the site has no gateway {message.gateway[:40]!r}")
        if (tracked := self._bodies.get(body)) and self._fused:
            self._fused.hear(body, message)
            time, place = convert.seconds(message.header.stamp), self.site.gateways[message.gateway].position
            tracked.samples.add_bearing(time, self._gateways[message.gateway], place, message)
            self.release(body)
            tracked.trim(time)

    def _on_unnamed_initial_pose(self, message: PoseWithCovarianceStamped) -> None:
        if len(self.whole_site.bodies) > 1:
            example = topics.body_topic(next(iter(self._bodies)), topics.INITIAL_POSE)
            raise InputError(f"there are several bodies, so send it to one, such as {example}")
        self._on_initial_pose(next(iter(self._bodies)), message)

    def _on_initial_pose(self, body: str, message: PoseWithCovarianceStamped) -> None:
        if not self._bodies[body].filters:
            raise InputError(NO_INITIAL_POSE)
        if (frame := message.header.frame_id.lstrip("/")) not in ("", self.site.frame):
            raise InputError(f"it is in {frame[:40]!r}, not in {self.site.frame}")
        self.release(body, everything=True)
        self._bodies[body].set_initial_pose(self._bodies[body].samples.initial_pose(message))

    def _on_reset(self, body: str, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.restart(body)
        response.success, response.message = True, f"{body} starts afresh"
        return response


def main() -> None:
    run(SolverNode)
