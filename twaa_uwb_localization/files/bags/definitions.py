"""Message types: today's, a bag's own, and the earlier forms that a bag may hold without saying so."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import MessageDefinition, MessageDefinitionFormat, Nodetype
from rosbags.typesys import Stores, TypesysError, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from twaa_uwb_localization.share import PACKAGE, share_folder

MAX_DEPTH = 20  # of types within types

# The fields that each type had in earlier releases, for bags that hold no definitions.
EARLIER = {
    "sensor_msgs/msg/Range": [  # up to ROS 2 Humble
        "std_msgs/Header header; uint8 radiation_type; float32 field_of_view; float32 min_range; "
        "float32 max_range; float32 range"
    ],
    f"{PACKAGE}/msg/Bearing": [  # 0.1.0
        "std_msgs/Header header; string body; string gateway; uint8 status; float64 angle; float64 sigma; "
        "bool poor_fit; float64[] weights_real; float64[] weights_imag; float64 spacing"
    ],
    f"{PACKAGE}/msg/CorrelationFrame": [  # 0.1.0
        "std_msgs/Header header; string body; string gateway; uint8 elements; float64[] real; "
        "float64[] imag; float64 spacing_min; float64 spacing_max; uint32 snapshots"
    ],
    f"{PACKAGE}/msg/Fix": [  # 0.1.0 and 0.2.0
        "std_msgs/Header header; string body; uint8 status; float64[3] position; float64[9] covariance; "
        "float64 yaw; float64 yaw_sigma; string[] rejected"
    ],
    f"{PACKAGE}/msg/Ranges": [  # 0.1.0 and 0.2.0
        "std_msgs/Header header; string tag; string[] anchors; float64[] ranges; float64[] rx_power; "
        "float64[] first_path_power; float64[] corrections; float64[] variances; uint8[] levels; "
        "geometry_msgs/Quaternion orientation; geometry_msgs/Point odometry; uint8 orientation_status"
    ],
}
_IDL_PART = "=" * 80 + "\nIDL: "


@cache
def typestore() -> Typestore:
    """Today's standard message types, and this package's own."""
    store = get_typestore(Stores.ROS2_JAZZY)
    own: dict[str, Any] = {}
    for file in (share_folder() / "msg").glob("*.msg"):
        own |= get_types_from_msg(file.read_text(encoding="utf-8"), f"{PACKAGE}/msg/{file.stem}")
    store.register(own)
    return store


def todays_name(kind: str) -> str:
    return "tf2_msgs/msg/TFMessage" if kind == "tf/msg/tfMessage" else kind


@cache
def stores_for(kind: str, definition: MessageDefinition) -> tuple[Typestore, ...]:
    """Each form that a bag's messages of this type may have, the likeliest first."""
    stores = []
    if definition.format != MessageDefinitionFormat.NONE:
        with suppress(TypesysError, KeyError, SyntaxError):
            stores.append(_store(kind, _parsed(kind, definition)))
    if kind in typestore().types:  # a recorder states its own form of a type, not the publisher's
        texts = [text.replace("; ", "\n") for text in EARLIER.get(kind, ())]
        stores += [typestore(), *(store_from_texts(kind, {kind: text}) for text in texts)]
    return tuple(dict.fromkeys(stores))


@cache
def todays_store(kind: str, store: Typestore) -> Typestore:
    """A store in which every standard type, such as the header, has today's form."""
    return _store(
        kind, {name: fields for name, fields in store.fielddefs.items() if name not in typestore().types}
    )


def store_from_texts(kind: str, texts: Mapping[str, str]) -> Typestore:
    """`texts` gives types as in .msg files. Any other type within `kind` is today's."""
    return _store(kind, {name: get_types_from_msg(text, name)[name] for name, text in texts.items()})


def field_paths(store: Typestore, kind: str, depth: int = 0) -> Iterator[str]:
    """Such as `ranges.id`. A time counts as one field."""
    for name, description in store.fielddefs[kind][1] if depth < MAX_DEPTH else ():
        inner = _inner_type(description)
        if inner and inner != "builtin_interfaces/msg/Time":
            yield from (f"{name}.{path}" for path in field_paths(store, inner, depth + 1))
        else:
            yield name


def _parsed(kind: str, definition: MessageDefinition) -> dict[str, Any]:
    if definition.format == MessageDefinitionFormat.MSG:
        return get_types_from_msg(definition.data, kind)
    parts = [part.partition("\n")[2] for part in definition.data.split(_IDL_PART)[1:]] or [definition.data]
    return {name: fields for part in parts for name, fields in get_types_from_idl(part).items()}


def _store(kind: str, defined: dict[str, Any]) -> Typestore:
    """A store of one form of a type. Its messages show blanks for the fields that the type has gained."""
    today, needed, waiting = typestore().fielddefs, {}, [kind]
    while waiting:
        if (name := waiting.pop()) not in needed:
            needed[name] = defined.get(name) or today[name]
            waiting += filter(None, (_inner_type(description) for _, description in needed[name][1]))
    if all(name in today and fields == today[name][1] for name, (_, fields) in needed.items()):
        return typestore()
    store = Typestore()
    store.register(needed)
    for name, (_, fields) in needed.items():
        for gained, description in today[name][1] if name in today else ():
            if gained not in dict(fields):
                setattr(store.types[name], gained, blank(description))
    return store


def _inner_type(description: Any) -> str | None:
    node, detail = description
    if node in (Nodetype.ARRAY, Nodetype.SEQUENCE):
        node, detail = detail[0]
    return detail if node == Nodetype.NAME else None


def blank(description: Any) -> Any:
    """Zero or empty, as in a new message."""
    node, detail = description
    if node == Nodetype.NAME:
        return typestore().types[detail](*(blank(inner) for _, inner in typestore().fielddefs[detail][1]))
    if node == Nodetype.BASE:
        return "" if detail[0] == "string" else np.dtype(detail[0]).type().item()
    item, count = detail[0], detail[1] if node == Nodetype.ARRAY else 0
    is_numeric = item[0] == Nodetype.BASE and item[1][0] != "string"
    return np.zeros(count, item[1][0]) if is_numeric else [blank(item)] * count
