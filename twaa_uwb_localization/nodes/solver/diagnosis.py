"""What the solver node says of its bodies on /diagnostics."""

import math
from collections import Counter

from twaa_uwb_localization.errors import listed
from twaa_uwb_localization.findings.health import SiteHealth
from twaa_uwb_localization.nodes.base.node import BaseNode
from twaa_uwb_localization.nodes.messages.checkups import anchor_values
from twaa_uwb_localization.nodes.solver.map_to_odom import MapToOdom
from twaa_uwb_localization.nodes.solver.tracked_body import TrackedBody
from twaa_uwb_localization.view.solved import close_window

REPORTS_PER_WINDOW = 3  # the ranges are judged over this many seconds
BRIEF_HOLD = 2.0  # s for which map to odom is held with no warning


class Diagnosis:
    def __init__(self, node: BaseNode, health: SiteHealth, bodies: dict[str, TrackedBody]) -> None:
        self._node, self._health, self._bodies = node, health, bodies
        self._subjects: dict[str, str] = {}  # of the last findings
        self._reports, self._without_imu = 0, Counter[str]()

    def report(self) -> None:
        lost = [name for name, body in self._bodies.items() if not body.outputs.heading_known]
        self._node.health.values["bodies without heading"] = listed(lost) or "none"
        for name, body in self._bodies.items():
            self._check_body(name, body)
        self._reports += 1
        if self._reports % REPORTS_PER_WINDOW == 0:
            self._judge_ranges()

    def _check_body(self, name: str, body: TrackedBody) -> None:
        node, samples = self._node, body.samples
        if body.outputs.map_to_odom:
            self._check_map_to_odom(name, body.outputs.map_to_odom)
        late = f"{name}: the ranges come {body.lateness:.2f} s later than range_wait allows: check the clocks"
        node.warn_while(f"late {name}", body.filters and body.lateness > 0.005 and late)
        if body.external_topic and not body.has_tags:
            unheard = self._reports > REPORTS_PER_WINDOW and samples.positions.newest == -math.inf
            node.warn_while(
                f"external {name}", unheard and f"{name}: nothing has arrived on {body.external_topic}"
            )
        if body.imu_topic:
            unheard = body.pose_at > samples.imu.newest == -math.inf
            self._without_imu[name] = self._without_imu[name] + 1 if unheard else 0
            missing = self._without_imu[name] > REPORTS_PER_WINDOW
            node.warn_while(f"imu {name}", missing and f"{name}: nothing has arrived on {body.imu_topic}")
            node.health.values[f"IMU mount of {name}"] = samples.mount_source

    def _check_map_to_odom(self, name: str, link: MapToOdom) -> None:
        node, state = self._node, "held" if link.fault else "following"
        node.health.values[f"map to odom of {name}"] = (
            f"{state}, sigma {link.sigma:.2f} m" if link.sent else "none"
        )
        missing = f"cannot publish map to odom for {name}: {link.fault}"
        node.warn_while(f"map to odom {name}", not link.sent and link.fault and missing)
        held = f"{name} has gone by odometry alone for {link.held_for:.0f} s: {link.fault}"
        node.warn_while(
            f"held {name}", bool(link.sent) and link.held_for > BRIEF_HOLD and link.fault and held
        )

    def _judge_ranges(self) -> None:
        node, health = self._node, self._health
        node.health.counts.update(health.counts)
        node.health.values["anchors not heard"] = listed(sorted(health.silent_anchors)) or "none"
        if missed := health.missed_anchors:
            node.warn("silent anchors", f"silent anchors: {listed(sorted(missed))}")
        checkup = close_window(health)
        node.health.values |= anchor_values(checkup)
        for subject in self._subjects | checkup.findings:
            words = checkup.findings.get(subject)
            node.warn_while(f"ranges {subject}", words and f"{subject}: {words}")
        self._subjects = checkup.findings
