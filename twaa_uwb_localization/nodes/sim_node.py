"""Simulated wearers walking through a site: their ranges, correlation frames, orientation and truth."""

import itertools
import math
import time
from collections.abc import Iterator
from operator import attrgetter

import numpy as np
from geometry_msgs.msg import PoseStamped
from tf2_msgs.msg import TFMessage

from twaa_uwb_localization import topics
from twaa_uwb_localization.msg import Bearing, CorrelationFrame, Ranges
from twaa_uwb_localization.nodes import convert
from twaa_uwb_localization.nodes.base import run
from twaa_uwb_localization.nodes.settings import SimNodeSettings, SiteSettings
from twaa_uwb_localization.nodes.sites import load_site, served
from twaa_uwb_localization.nodes.source_node import Event, SourceNode
from twaa_uwb_localization.sim.scenario import Simulation, Stretch
from twaa_uwb_localization.sim.settings import SimulationSettings

STEP = 0.05  # s of messages built at a time
ARRAY_FRAME = "array"


class SimNode(SourceNode):
    def __init__(self) -> None:
        super().__init__("sim_node")
        chosen, self._own = self.read_settings(SiteSettings), self.read_settings(SimNodeSettings)
        self._site, self._settings = served(load_site(chosen), chosen), self.read_settings(SimulationSettings)
        Simulation(self._site, self._settings)  # refuses an unusable site now, not after the wait
        self._epoch = 0.0
        self._ended = False
        self._ranges = self.publisher(Ranges, topics.RANGES)
        self._frames = self.publisher(CorrelationFrame, topics.CORRELATION)
        self._true_bearings = self.publisher(Bearing, topics.BEARING_TRUTH)
        self._tf = self.publisher(TFMessage, "/tf")
        self._truths = {
            body: self.publisher(PoseStamped, topics.body_topic(body, topics.TRUTH))
            for body in self._site.bodies
        }
        self.begin(self._own.publish_clock)

    def timeline(self, now: float) -> Iterator[Event] | None:
        if self._ended:
            return None
        self._epoch = now or time.time()
        return self._walk(Simulation(self._site, self._settings))

    def _walk(self, simulation: Simulation) -> Iterator[Event]:
        end = self._own.duration or math.inf
        while simulation.time < end:
            stretch = simulation.advance(min(simulation.time + STEP, end))
            # At equal stamps, ranges go last: they wait for the others.
            events = itertools.chain(self._poses(stretch), self._array(stretch), self._rounds(stretch))
            yield from sorted(events, key=attrgetter("time"))
        self._ended = True

    def _poses(self, stretch: Stretch) -> Iterator[Event]:
        for name, poses in stretch.orientation.items():
            body = self._site.bodies[name]
            for stamp, *pose in zip(self._epoch + poses.time, poses.position, poses.orientation, strict=True):
                link = convert.transform(convert.header(stamp, body.tf_reference), body.frame, *pose)
                yield Event(stamp, self._tf, TFMessage(transforms=[link]))
        for name, poses in stretch.truth.items():
            for stamp, *pose in zip(self._epoch + poses.time, poses.position, poses.orientation, strict=True):
                message = PoseStamped(
                    header=convert.header(stamp, self._site.frame), pose=convert.pose(*pose)
                )
                yield Event(stamp, self._truths[name], message)

    def _array(self, stretch: Stretch) -> Iterator[Event]:
        frames, truth = stretch.frames, stretch.true_bearings
        for i, stamp in enumerate(self._epoch + frames.time):
            assert frames.spacing
            who = (convert.header(stamp, ARRAY_FRAME), frames.body[i], frames.gateway[i])
            frame = convert.frame_message(*who, frames.correlation[i], frames.spacing, frames.snapshots[i])
            bearing = convert.bearing_message(*who, truth.status[i], truth.angle[i], truth.sigma[i])
            yield Event(stamp, self._frames, frame)
            yield Event(stamp, self._true_bearings, bearing)

    def _rounds(self, stretch: Stretch) -> Iterator[Event]:
        log = stretch.ranges
        for (offset, tag), members in itertools.groupby(
            range(len(log.time)), lambda i: (log.time[i], log.tag[i])
        ):
            rows, stamp = np.fromiter(members, int), self._epoch + offset
            anchors = [log.anchors[index] for index in log.anchor[rows]]
            powers = [
                None if power is None else power[rows] for power in (log.rx_power, log.first_path_power)
            ]
            message = convert.ranges_message(
                convert.header(stamp), log.tags[tag], anchors, log.range[rows], *powers
            )
            yield Event(stamp, self._ranges, message)


def main() -> None:
    run(SimNode)
