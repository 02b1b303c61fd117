"""A site file's anchors, gateways and bodies."""

import math
from typing import Any

import yaml

from twaa_uwb_localization.files.site.values import (
    MAX_COORDINATE,
    SiteError,
    as_bounds,
    as_frame,
    as_name,
    as_number,
    as_numbers,
    keyed,
    named,
)
from twaa_uwb_localization.site import IDENTITY, Beacon, Body, Mount

MAX_TAGS = 64  # per body

_TOPICS = ("orientation_topic", "imu_topic", "external_topic")


def as_beacon(node: yaml.Node, name: str, kind: str) -> Beacon:
    keys = keyed(node, repr(name), (), ("position", "sigma", *["height"] * (kind == "anchors")))
    if "height" in keys:
        if len(keys) > 1:
            raise SiteError(node, f"{name!r} takes a position or a height alone, not both")
        return Beacon((math.nan, math.nan, as_number(keys["height"], f"height of {name!r}", MAX_COORDINATE)))
    if "position" not in keys:
        raise SiteError(node, f"{name!r} has no position")
    sigma = as_numbers(keys["sigma"], f"sigma of {name!r}", "x, y, z", math.inf) if "sigma" in keys else None
    if sigma and min(sigma) < 0:
        raise SiteError(keys["sigma"], f"the sigma of {name!r} is negative")
    return Beacon(as_numbers(keys["position"], f"position of {name!r}", "x, y, z"), sigma)


def as_body(node: yaml.Node, name: str, frame: str) -> Body:
    optional = ("tags", "frame", "reference", "height", "x", "y", "array", *_TOPICS)
    keys = keyed(node, repr(name), (), optional)
    tags = {tag: _mount(mount, tag) for tag, mount in named(keys.get("tags"), "tags", MAX_TAGS).items()}
    topics: dict[str, Any] = {key: as_name(keys[key]) for key in _TOPICS if key in keys}
    return Body(
        tags,
        frame=as_frame(keys.get("frame")) or frame,
        reference=as_frame(keys.get("reference")),
        height=as_bounds(keys.get("height"), f"height of {name!r}", MAX_COORDINATE),
        x=as_bounds(keys.get("x"), f"x of {name!r}", math.inf),
        y=as_bounds(keys.get("y"), f"y of {name!r}", math.inf),
        array=_mount(keys.get("array"), "array"),
        **topics,
    )


def _mount(node: yaml.Node | None, name: str) -> Mount:
    keys = keyed(node, repr(name), (), ("position", "orientation"))
    position, orientation = Mount().position, IDENTITY
    if "position" in keys:
        position = as_numbers(keys["position"], f"position of {name!r}", "x, y, z")
    if "orientation" in keys:
        parts = as_numbers(keys["orientation"], f"orientation of {name!r}", "qx, qy, qz, qw")
        length = math.hypot(*parts)
        if abs(length - 1) > 0.02:
            raise SiteError(keys["orientation"], f"the quaternion of {name!r} has length {length:.3g}, not 1")
        orientation = parts if abs(length - 1) < 1e-12 else tuple(part / length for part in parts)
    return Mount(position, orientation)
