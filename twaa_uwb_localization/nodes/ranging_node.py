"""Corrects ranges, from the body's orientation at each one's stamp and the solver's latest pose."""

import math
from functools import partial
from pathlib import Path
from time import monotonic

from twaa_uwb_localization import geometry, topics
from twaa_uwb_localization.correction.settings import RangingSettings
from twaa_uwb_localization.correction.stage import RangingStage
from twaa_uwb_localization.errors import listed
from twaa_uwb_localization.estimation.rows import blank_fixes
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.files.models import read_range_model
from twaa_uwb_localization.msg import Ranges
from twaa_uwb_localization.nodes.base.node import run
from twaa_uwb_localization.nodes.base.stage import Arrival, StageNode, practice_round
from twaa_uwb_localization.nodes.inputs.feedback import Feedback
from twaa_uwb_localization.nodes.inputs.foreign import subscribe_foreign
from twaa_uwb_localization.nodes.inputs.orientations import Orientations
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.nodes.messages.rows import write_corrections
from twaa_uwb_localization.nodes.settings import RangingNodeSettings
from twaa_uwb_localization.records import OrientationStatus
from twaa_uwb_localization.transforms import Missing

NO_POSE = blank_fixes(1)


class RangingNode(StageNode):
    def __init__(self) -> None:
        super().__init__("ranging_node")
        own, settings = self.read_settings(RangingNodeSettings), self.read_settings(RangingSettings)
        network = read_range_model(Path(own.model).expanduser()) if own.model else None
        self._stages = {body: RangingStage(self.site, body, network, settings) for body in self.ranged}
        self._missing: dict[str, Missing] = {}  # since the last report
        self.health.values |= {"correction": settings.correction, "model": own.model or "none"}

        notices = [notice for stage in self._stages.values() for notice in stage.notices]
        for notice in list(dict.fromkeys(notices))[:20]:
            self.get_logger().warning(notice)
        if self.ranged:
            self._stages[self.ranged[0]].correct(practice_round(self.site), NO_POSE)

        self._corrected = self.publisher(Ranges, topics.RANGES_CORRECTED)
        self._orientations = Orientations(self, self.site, self.release_held)
        self._feedback = {
            body: Feedback(self, body, own.pose_wait, partial(self.release, body))
            for body, stage in self._stages.items()
            if stage.needs_pose
        }
        self.subscribe(Ranges, topics.RANGES, self.on_ranges)
        subscribe_foreign(self, own.range_topics, self.whole_site, self.site, self.on_ranges)

    def read_rows(self, message: Ranges) -> Records:
        return self.reader.measured(message)

    def must_wait(self, body: str, arrival: Arrival, waited: float) -> bool:
        feedback = self._feedback.get(body)
        return self._orientations.awaits(body, arrival.time, waited) or bool(
            feedback and feedback.awaits(monotonic() - arrival.arrived)
        )

    def process(self, body: str, arrival: Arrival) -> None:
        time, _, message, rows = arrival
        if missing := self._orientations.orient(body, time, rows):
            self._missing[body] = missing
            self.health.counts["without orientation"] += 1
            message.orientation_status = int(OrientationStatus.NONE)
        else:
            message.orientation_status = int(rows["orientation_status"][0])
            message.orientation = convert.quaternion(rows["orientation"][0])
            message.odometry = convert.point(self._orientations.position(body, time))
        pose = NO_POSE
        if feedback := self._feedback.get(body):
            ends_round = len(rows) > 1 and len(self.site.bodies[body].tags) == 1
            pose = feedback.fix(time, ends_round, partial(self._given_yaw, body))
        self._stages[body].correct(rows, pose)
        write_corrections(message, rows)
        self._corrected.publish(message)

    def restart(self, body: str) -> None:
        super().restart(body)
        if body in self._feedback:
            self._feedback[body].reset()

    def silent_bodies(self) -> list[str]:
        return (
            [] if self.count_publishers(topics.TDOA) else super().silent_bodies()
        )  # those pass this node by

    def diagnose(self) -> None:
        super().diagnose()
        self.health.values["bodies without orientation"] = listed(list(self._missing)) or "none"
        for name, reason in self._missing.items():
            body = self.site.bodies[name]
            # Having no tf at all is normal, unless the site says where the orientation is.
            if reason is not Missing.UNCONNECTED or body.reference or body.orientation_topic:
                why = "nothing has arrived" if reason is Missing.UNCONNECTED else reason.value
                self.warn(
                    f"tf {name}", f"{name} has no orientation from {self._orientations.source(name)}: {why}"
                )
        self._missing.clear()

    def _given_yaw(self, body: str, time: float) -> float:
        orientation = self._orientations.orientation(body, time)
        return math.nan if isinstance(orientation, Missing) else geometry.yaw(orientation)


def main() -> None:
    run(RangingNode)
