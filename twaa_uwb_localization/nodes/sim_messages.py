"""A stretch of simulation as messages."""

import itertools
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from tf2_msgs.msg import TFMessage

from twaa_uwb_localization import topics
from twaa_uwb_localization.nodes import convert
from twaa_uwb_localization.sim.scenario import Stretch
from twaa_uwb_localization.site import Site

ARRAY_FRAME = "array"

Stamped = tuple[float, str, Any]  # stamp, topic, message


def messages_of(stretch: Stretch, site: Site, epoch: float) -> list[Stamped]:
    """In order of time. At equal stamps ranges go last, since they wait for the others."""
    parts = _poses(stretch, site, epoch), _array(stretch, epoch), _rounds(stretch, epoch)
    return sorted(itertools.chain(*parts), key=itemgetter(0))


def _poses(stretch: Stretch, site: Site, epoch: float) -> Iterator[Stamped]:
    for name, poses in stretch.orientation.items():
        body = site.bodies[name]
        for stamp, *pose in zip(epoch + poses.time, poses.position, poses.orientation, strict=True):
            link = convert.transform(convert.header(stamp, body.tf_reference), body.frame, *pose)
            yield stamp, "/tf", TFMessage(transforms=[link])
    for name, poses in stretch.truth.items():
        topic = topics.body_topic(name, topics.TRUTH)
        for stamp, *pose in zip(epoch + poses.time, poses.position, poses.orientation, strict=True):
            yield (
                stamp,
                topic,
                PoseStamped(header=convert.header(stamp, site.frame), pose=convert.pose(*pose)),
            )


def _array(stretch: Stretch, epoch: float) -> Iterator[Stamped]:
    frames, truth = stretch.frames, stretch.true_bearings
    for i, stamp in enumerate(epoch + frames.time):
        assert frames.spacing
        who = (convert.header(stamp, ARRAY_FRAME), frames.body[i], frames.gateway[i])
        frame = convert.frame_message(*who, frames.correlation[i], frames.spacing, frames.snapshots[i])
        bearing = convert.bearing_message(*who, truth.status[i], truth.angle[i], truth.sigma[i])
        yield stamp, topics.CORRELATION, frame
        yield stamp, topics.BEARING_TRUTH, bearing


def _rounds(stretch: Stretch, epoch: float) -> Iterator[Stamped]:
    log = stretch.ranges
    for (time, tag), members in itertools.groupby(range(len(log.time)), lambda i: (log.time[i], log.tag[i])):
        rows, head = np.fromiter(members, int), convert.header(epoch + time)
        anchors = [log.anchors[index] for index in log.anchor[rows]]
        powers = [None if power is None else power[rows] for power in (log.rx_power, log.first_path_power)]
        message = convert.ranges_message(head, log.tags[tag], anchors, log.range[rows], *powers)
        yield epoch + time, topics.RANGES, message
