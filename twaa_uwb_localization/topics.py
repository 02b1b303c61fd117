"""Topic names, shared by the nodes and the bag readers. All are relative to a namespace."""

import re

from twaa_uwb_localization.errors import InputError

CORRELATION = "correlation"
BEARING = "bearing"
BEARING_FUSED = "bearing_fused"
BEARING_TRUTH = "bearing_truth"
RANGES = "ranges"
RANGES_CORRECTED = "ranges_corrected"
TDOA = "tdoa"
INITIAL_POSE = "initialpose"  # below a body's name where there are several
MARKERS = "markers"
SITE = "site"
ZONE_EVENTS = "zone_events"
ZONE_MARKERS = "zone_markers"

# Below a body's name: see `body_topic`.
POSE = "pose"
ODOMETRY = "odometry"
FIX = "fix"
NAV_SAT_FIX = "navsatfix"
TRUTH = "truth"
RESET = "reset"  # a service

_TOKEN = r"[A-Za-z_][A-Za-z0-9_]*"
_TOPIC = re.compile(rf"/?{_TOKEN}(/{_TOKEN})*")
_RULE = "letters, digits and underscores, and no digit first"


def own_frame(body: str) -> str:
    """The solver's frame for a body: a leaf beside the robot's tree, so it never competes with it."""
    return body + "_uwb"


def floor_map(place: int) -> str:
    """By the floor's place from the lowest, so that one RViz layout serves every site."""
    return f"floor_{place}/map"


def body_topic(body: str, name: str) -> str:
    if not re.fullmatch(_TOKEN, body):
        raise InputError(f"the body name {body!r} cannot be part of a ROS topic: use {_RULE}")
    return f"{body}/{name}"


class RangeTopics:
    """A pattern such as /uwb/{tag}/{anchor}/range: one topic per tag and anchor.

    `{tag}` may be left out where the site has a single tag.
    """

    def __init__(self, pattern: str) -> None:
        rest = pattern.replace("{tag}", "").replace("{anchor}", "")
        if "{anchor}" not in pattern or "{" in rest or "}" in rest:
            raise InputError(f"the range topics {pattern!r} must look like /uwb/{{tag}}/{{anchor}}/range")
        self.pattern = pattern

    def topic(self, tag: str, anchor: str) -> str:
        return self.pattern.replace("{tag}", tag).replace("{anchor}", anchor)

    def match(self, topic: str) -> tuple[str, str] | None:
        """The tag, if the pattern has one, and the anchor that a topic in any namespace stands for."""
        ids = re.escape(self.pattern)
        for name in ("tag", "anchor"):
            ids = ids.replace(rf"\{{{name}\}}", f"(?P<{name}>[^/]+)", 1).replace(
                rf"\{{{name}\}}", f"(?P={name})"
            )
        found = re.fullmatch(ids if self.pattern.startswith("/") else f"(?:.*/)?{ids}", topic)
        return (found.groupdict().get("tag", ""), found["anchor"]) if found else None

    def pairs(self, tags: list[str], anchors: list[str]) -> dict[str, tuple[str, str]]:
        """Each topic with its tag and anchor."""
        if "{tag}" not in self.pattern and len(tags) > 1:
            raise InputError(f"the range topics {self.pattern!r} need {{tag}}: the site has {len(tags)} tags")
        pairs = {self.topic(tag, anchor): (tag, anchor) for tag in tags for anchor in anchors}
        if len(pairs) < len(tags) * len(anchors):
            raise InputError(f"the range topics {self.pattern!r} give two pairs of ids the same name")
        return pairs


def check_topic(topic: str) -> str:
    if not _TOPIC.fullmatch(topic):
        raise InputError(f"{topic!r} is not a ROS topic name: each part takes {_RULE}")
    return topic
