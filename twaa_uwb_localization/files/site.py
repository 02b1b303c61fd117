"""The site file. It is read as YAML nodes, so that ids stay text and every error has a line."""

import math
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.atomic import replacing
from twaa_uwb_localization.files.tables.columns import TEXT, has_columns, read_table
from twaa_uwb_localization.files.tables.header import find_header
from twaa_uwb_localization.files.tables.text import MAX_NAME, open_text
from twaa_uwb_localization.site import IDENTITY, Beacon, Body, Mount, Site, default_frame

MAX_CHARACTERS = 2_000_000
MAX_DEPTH = 12
MAX_BEACONS = 2000  # anchors, and gateways
MAX_BODIES = 2000
MAX_TAGS = 64  # per body
MAX_COORDINATE = 1e8  # m; UTM and earth-centred coordinates fit

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TABLE_SUFFIXES = (".csv", ".tsv")
_TEXT_SUFFIXES = (".txt", ".dat", ".json", ".jsonl")  # a table or YAML
_SITE_KEYS = ("anchors", "bodies", "frame", "gateways", "height")
_TOPICS = ("orientation_topic", "imu_topic", "external_topic")
_SMALL_IN_DEGREES = 0.05  # 5 km; no anchors are all within as many metres
_DEGREES = "latitude and longitude: give x and y in metres, east and north of any point, or as UTM"
_NULLS = ("", "~", "null", "Null", "NULL")


class _SiteError(Exception):
    def __init__(self, where: Any, problem: str) -> None:
        super().__init__(f"line {where.start_mark.line + 1}: {problem}")


def read_site(path: Path) -> Site:
    """A site to work in. If the file names no bodies, there is one, with the default tag."""
    return check_placed(read_draft(path), path).with_bodies(())


def read_draft(path: Path) -> Site:
    """A site file or a table of anchors as it stands: it may lack bodies, and its anchors their places."""
    suffix = Path(path).suffix.lower()
    if suffix in _TABLE_SUFFIXES or (suffix in _TEXT_SUFFIXES and _is_table(path)):
        return _in_metres(_read_anchors(path), path)
    with open_text(path) as file:
        return parse_site(file.read(MAX_CHARACTERS + 1), str(path))


def check_placed(site: Site, source: object) -> Site:
    for name, anchor in site.anchors.items():
        if math.isnan(sum(anchor.position)):
            raise InputError(f"{source}: anchor {name!r} has no position yet; find it with `twaa-uwb survey`")
    return site


def write_site(path: Path, site: Site) -> None:
    with replacing(Path(path)) as scratch:
        scratch.write_text(format_site(site), encoding="utf-8")


def parse_site(text: str, source: str = "site") -> Site:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{source}: a site file holds at most {MAX_CHARACTERS:,} characters")
    try:
        _check_depth(text)
        root = yaml.compose(text, _Loader)
        if root is None:
            raise InputError(f"{source} is empty")
        return _in_metres(_site(root), source)
    except _SiteError as error:
        raise InputError(f"{source}, {error}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        tabs = "\t" in "".join(text.splitlines()[line : line + 1])
        problem = "indent with spaces, not tabs" if tabs else f"{error.context or ''} {error.problem}".strip()
        raise InputError(f"{source}, line {line + 1}: not valid YAML: {problem}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None


def format_site(site: Site) -> str:
    content = {
        "frame": site.frame,
        "height": site.height,
        "anchors": {name: _beacon_entry(beacon) for name, beacon in site.anchors.items()},
        "gateways": {name: _beacon_entry(beacon) for name, beacon in site.gateways.items()},
        "bodies": {name: _body_entry(body, site) for name, body in site.bodies.items()},
    }
    return yaml.safe_dump(_given(content), sort_keys=False, default_flow_style=None, allow_unicode=True)


def _is_table(path: Path) -> bool:
    header = find_header(path, "xyz")
    has_axes = all(len(header.places(name)) == 1 for name in ("id", *"xyz"))
    return has_axes and not any(cell.endswith(":") or ": " in cell for cell in header.cells)


def _in_metres(site: Site, source: object) -> Site:
    places = np.reshape([anchor.position[:2] for anchor in site.anchors.values()], (-1, 2))
    places = places[np.isfinite(places).all(axis=1)]
    is_small = len(places) > 2 and 0 < np.ptp(places, axis=0).max() < _SMALL_IN_DEGREES
    if is_small and 2 * _SMALL_IN_DEGREES < np.abs(places).max() <= 360:
        raise InputError(f"{source}: the anchors' positions look like {_DEGREES}")
    return site


def _read_anchors(path: Path) -> Site:
    if not has_columns(path, "xy") and has_columns(path, ("latitude", "longitude")):
        raise InputError(f"{path} holds {_DEGREES}")
    table = read_table(path, {"id": TEXT, **dict.fromkeys("xyz", "m")}, required=("id", *"xyz"))
    if not 0 < len(table.numbers["x"]) <= MAX_BEACONS:
        raise InputError(f"{path} must list 1 to {MAX_BEACONS} anchors")
    anchors = {}
    positions = np.column_stack([table.numbers[axis] for axis in "xyz"]).tolist()
    for name, (x, y, z) in zip(table.texts["id"].texts().tolist(), positions, strict=True):
        if not name or name in anchors:
            raise InputError(f"{path}: " + (f"{name!r} appears twice" if name else "an anchor has no id"))
        if any(abs(value) > MAX_COORDINATE for value in (x, y, z)):
            raise InputError(f"{path}: the position of {name!r} is not within +-{MAX_COORDINATE:g}")
        anchors[name] = Beacon((x, y, z))
    return Site(anchors, {})


def _given(entry: dict[str, Any]) -> dict[str, Any]:
    return {
        key: [float(number) for number in value] if isinstance(value, tuple) else value
        for key, value in entry.items()
        if value
    }


def _beacon_entry(beacon: Beacon) -> dict[str, Any]:
    if math.isnan(beacon.position[0]):
        return {"height": float(beacon.position[2])}
    return _given({"position": beacon.position, "sigma": beacon.sigma})


def _mount_entry(mount: Mount) -> dict[str, Any]:
    turned = mount.orientation != IDENTITY
    return _given({"position": mount.position, "orientation": turned and mount.orientation})


def _body_entry(body: Body, site: Site) -> dict[str, Any]:
    entry = {
        "frame": body.frame,
        "reference": body.reference,
        "height": body.height != site.height and body.height,
        "x": body.x,
        "y": body.y,
        "orientation_topic": body.orientation_topic,
        "imu_topic": body.imu_topic,
        "external_topic": body.external_topic,
        "array": body.array != Mount() and _mount_entry(body.array),
        "tags": {name: _mount_entry(mount) for name, mount in body.tags.items()},
    }
    return _given(entry)


def _check_depth(text: str) -> None:
    """Composing recurses, so depth is checked first. Aliases cost nothing: they stay references."""
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise _SiteError(event, f"nested more than {MAX_DEPTH} levels deep")


def _site(root: yaml.Node) -> Site:
    keys = {"anchors": root}  # a file may hold the anchors alone, as Bitcraze's client saves them
    if not _is_anchors_alone(root):
        keys = _keys(root, "the site", (), _SITE_KEYS)
    anchors, gateways = (
        {name: _beacon(node, name, kind) for name, node in _named(keys.get(kind), kind, MAX_BEACONS).items()}
        for kind in ("anchors", "gateways")
    )
    nodes = _named(keys.get("bodies"), "bodies", MAX_BODIES)
    bodies: dict[str, Body] = {}
    owners: dict[str, str] = {}
    for name, node in nodes.items():
        bodies[name] = _body(node, name, default_frame(name, len(nodes)))
        for tag in bodies[name].tags:
            if owners.setdefault(tag, name) != name:
                raise _SiteError(node, f"tag {tag!r} is on both {owners[tag]!r} and {name!r}")
    height = _bounds(keys.get("height"), "site's height", MAX_COORDINATE)
    return Site(anchors, bodies, gateways, _frame(keys.get("frame")) or "map", height)


def _is_anchors_alone(root: yaml.Node) -> bool:
    if not isinstance(root, yaml.MappingNode) or _has_key(root, *_SITE_KEYS):
        return False
    return any(
        isinstance(node, yaml.SequenceNode) or _has_key(node, "x", "position") for _, node in root.value
    )


def _has_key(node: yaml.Node, *names: str) -> bool:
    return isinstance(node, yaml.MappingNode) and any(_text(key).lower() in names for key, _ in node.value)


def _beacon(node: yaml.Node, name: str, kind: str) -> Beacon:
    keys = _keys(node, repr(name), (), ("position", "sigma", *["height"] * (kind == "anchors")))
    if "height" in keys:
        if len(keys) > 1:
            raise _SiteError(node, f"{name!r} takes a position or a height alone, not both")
        return Beacon((math.nan, math.nan, _number(keys["height"], f"height of {name!r}", MAX_COORDINATE)))
    if "position" not in keys:
        raise _SiteError(node, f"{name!r} has no position")
    sigma = _numbers(keys["sigma"], f"sigma of {name!r}", "x, y, z", math.inf) if "sigma" in keys else None
    if sigma and min(sigma) < 0:
        raise _SiteError(keys["sigma"], f"the sigma of {name!r} is negative")
    return Beacon(_numbers(keys["position"], f"position of {name!r}", "x, y, z"), sigma)


def _mount(node: yaml.Node | None, name: str) -> Mount:
    keys = _keys(node, repr(name), (), ("position", "orientation"))
    position, orientation = Mount().position, IDENTITY
    if "position" in keys:
        position = _numbers(keys["position"], f"position of {name!r}", "x, y, z")
    if "orientation" in keys:
        parts = _numbers(keys["orientation"], f"orientation of {name!r}", "qx, qy, qz, qw")
        length = math.hypot(*parts)
        if abs(length - 1) > 0.02:
            raise _SiteError(
                keys["orientation"], f"the quaternion of {name!r} has length {length:.3g}, not 1"
            )
        orientation = parts if abs(length - 1) < 1e-12 else tuple(part / length for part in parts)
    return Mount(position, orientation)


def _body(node: yaml.Node, name: str, frame: str) -> Body:
    optional = ("tags", "frame", "reference", "height", "x", "y", "array", *_TOPICS)
    keys = _keys(node, repr(name), (), optional)
    tags = {tag: _mount(mount, tag) for tag, mount in _named(keys.get("tags"), "tags", MAX_TAGS).items()}
    topics: dict[str, Any] = {key: _text(keys[key]) for key in _TOPICS if key in keys}
    return Body(
        tags,
        frame=_frame(keys.get("frame")) or frame,
        reference=_frame(keys.get("reference")),
        height=_bounds(keys.get("height"), f"height of {name!r}", MAX_COORDINATE),
        x=_bounds(keys.get("x"), f"x of {name!r}", math.inf),
        y=_bounds(keys.get("y"), f"y of {name!r}", math.inf),
        array=_mount(keys.get("array"), "array"),
        **topics,
    )


def _bounds(node: yaml.Node | None, what: str, limit: float) -> tuple[float, float] | None:
    bounds = _numbers(node, what, "lowest, highest", limit) if node else None
    if bounds and bounds[0] > bounds[1]:
        raise _SiteError(node, f"the {what} must give the lower bound first")
    return bounds


def _is_null(node: yaml.Node | None) -> bool:
    return node is None or (isinstance(node, yaml.ScalarNode) and not node.style and node.value in _NULLS)


def _named(node: Any, what: str, most: int) -> dict[str, yaml.Node]:
    if _is_null(node):
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise _SiteError(node, f"{what} must hold `name: value` entries, with a space after each colon")
    if len(node.value) > most:
        raise _SiteError(node, f"{what}: {len(node.value)} entries, and the limit is {most}")
    entries = {}
    for key, value in node.value:
        name = _text(key)
        if name in entries:
            raise _SiteError(key, f"{name!r} appears twice in {what}")
        entries[name] = value
    return entries


def _keys(node: Any, what: str, required: Collection[str], optional: Collection[str]) -> dict[str, yaml.Node]:
    known = [*required, *optional]
    if "position" in known and (isinstance(node, yaml.SequenceNode) or _has_key(node, "x")):
        return {"position": node}  # A0: [0, 0, 2.5]
    keys = {}
    for place, (typed, value) in enumerate(_named(node, what, 100).items()):
        key, where = typed.lower(), node.value[place][0]
        if key not in known:
            close = get_close_matches(key, known, 1)
            hint = f"did you mean {close[0]!r}?" if close else "expected " + ", ".join(known)
            raise _SiteError(where, f"unknown key {typed!r} in {what}; {hint}")
        if key in keys:
            raise _SiteError(where, f"{key!r} appears twice in {what}")
        if not _is_null(value):
            keys[key] = value
    for key in required:
        if key not in keys:
            raise _SiteError(node, f"{what} has no {key}")
    return keys


def _text(node: yaml.Node) -> str:
    text = node.value.strip() if isinstance(node, yaml.ScalarNode) else ""
    if not 0 < len(text) <= MAX_NAME or not text.isprintable():
        raise _SiteError(node, f"expected a name of 1 to {MAX_NAME} printable characters")
    return text


def _frame(node: yaml.Node | None) -> str | None:
    return _text(node).lstrip("/") if node else None


def _numbers(node: yaml.Node, what: str, layout: str, limit: float = MAX_COORDINATE) -> Any:
    if layout == "x, y, z" and _has_key(node, "x"):
        keys = _keys(node, f"the {what}", tuple("xyz"), ())
        return tuple(_number(keys[axis], what, limit) for axis in "xyz")
    if not isinstance(node, yaml.SequenceNode) or len(node.value) != layout.count(",") + 1:
        raise _SiteError(node, f"the {what} must be [{layout}], with points for decimals")
    return tuple(_number(item, what, limit) for item in node.value)


def _number(node: yaml.Node, what: str, limit: float) -> float:
    if not isinstance(node, yaml.ScalarNode):
        raise _SiteError(node, f"expected a number in the {what}")
    try:
        number = float(node.value.replace(".inf", "inf").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise _SiteError(node, f"{node.value[:40]!r} in the {what} is not a number") from None
    if not abs(number) <= limit:
        raise _SiteError(node, f"{node.value[:40]!r} in the {what} is not a number within +-{limit:g}")
    return number
