"""The site file: reading it whole."""

import math
import re
from pathlib import Path

import numpy as np
import yaml

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.site.building import BUILDING_KEYS, building_of, tell_doubts
from twaa_uwb_localization.files.site.radios import as_beacon, as_body
from twaa_uwb_localization.files.site.values import (
    MAX_COORDINATE,
    Loader,
    SiteError,
    as_bounds,
    as_frame,
    check_depth,
    has_key,
    keyed,
    named,
)
from twaa_uwb_localization.files.site.writing import format_site, write_site
from twaa_uwb_localization.files.tables.columns import TEXT, has_columns, read_table
from twaa_uwb_localization.files.tables.header import find_header
from twaa_uwb_localization.files.tables.text import open_text
from twaa_uwb_localization.site import Beacon, Body, Site, default_frame

__all__ = [
    "MAX_BODIES",
    "MAX_COORDINATE",
    "check_placed",
    "format_site",
    "parse_site",
    "read_draft",
    "read_site",
    "write_site",
]

MAX_CHARACTERS = 2_000_000
MAX_BEACONS = 2000  # anchors, and gateways
MAX_BODIES = 2000

_TABLE_SUFFIXES = (".csv", ".tsv")
_TEXT_SUFFIXES = (".txt", ".dat", ".json", ".jsonl")  # a table or YAML
_SITE_KEYS = ("anchors", "bodies", "frame", "gateways", "height")
_PACKED_IMAGE = re.compile(r";base64,[\w+/=]*")
_SMALL_IN_DEGREES = 0.05  # 5 km; no anchors are all within as many metres
_DEGREES = "latitude and longitude: give x and y in metres, east and north of any point, or as UTM"


def read_site(path: Path) -> Site:
    """A site to work in. If the file names no bodies, there is one, with the default tag."""
    return check_placed(read_draft(path), path).with_bodies(())


def read_draft(path: Path) -> Site:
    """A site file or a table of anchors as it stands: it may lack bodies, and its anchors their places."""
    suffix = Path(path).suffix.lower()
    if suffix in _TABLE_SUFFIXES or (suffix in _TEXT_SUFFIXES and _is_table(path)):
        return _in_metres(_read_anchors(path), path)
    with open_text(path) as file:
        return parse_site(file.read(MAX_CHARACTERS + 1), str(path), Path(path).parent)


def check_placed(site: Site, source: object) -> Site:
    for name, anchor in site.anchors.items():
        if math.isnan(sum(anchor.position)):
            raise InputError(f"{source}: anchor {name!r} has no position yet; find it with `twaa-uwb survey`")
    tell_doubts(site, source)
    return site


def parse_site(text: str, source: str = "site", folder: Path | None = None) -> Site:
    """`folder` is where the paths of maps start. A text with none, as from a bag, holds its maps itself."""
    if len(text if folder else _PACKED_IMAGE.sub("", text)) > MAX_CHARACTERS:
        raise InputError(f"{source}: a site file holds at most {MAX_CHARACTERS:,} characters")
    try:
        check_depth(text)
        root = yaml.compose(text, Loader)
        if root is None:
            raise InputError(f"{source} is empty")
        return _in_metres(_site(root, folder), source)
    except SiteError as error:
        raise InputError(f"{source}, {error}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        tabs = "\t" in "".join(text.splitlines()[line : line + 1])
        problem = "indent with spaces, not tabs" if tabs else f"{error.context or ''} {error.problem}".strip()
        raise InputError(f"{source}, line {line + 1}: not valid YAML: {problem}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None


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


def _site(root: yaml.Node, folder: Path | None) -> Site:
    if has_key(root, "image") and has_key(root, "resolution"):
        raise SiteError(root, "this is a Nav2 map, not a site file: name it in the site file, as its `map`")
    keys = {"anchors": root}  # a file may hold the anchors alone, as Bitcraze's client saves them
    if not _is_anchors_alone(root):
        keys = keyed(root, "the site", (), (*_SITE_KEYS, *BUILDING_KEYS))
    anchors, gateways = (
        {name: as_beacon(node, name, kind) for name, node in named(keys.get(kind), kind, MAX_BEACONS).items()}
        for kind in ("anchors", "gateways")
    )
    nodes = named(keys.get("bodies"), "bodies", MAX_BODIES)
    bodies: dict[str, Body] = {}
    owners: dict[str, str] = {}
    for name, node in nodes.items():
        bodies[name] = as_body(node, name, default_frame(name, len(nodes)))
        for tag in bodies[name].tags:
            if owners.setdefault(tag, name) != name:
                raise SiteError(node, f"tag {tag!r} is on both {owners[tag]!r} and {name!r}")
    height = as_bounds(keys.get("height"), "site's height", MAX_COORDINATE)
    return Site(
        anchors, bodies, gateways, as_frame(keys.get("frame")) or "map", height, **building_of(keys, folder)
    )


def _is_anchors_alone(root: yaml.Node) -> bool:
    if not isinstance(root, yaml.MappingNode) or has_key(root, *_SITE_KEYS):
        return False
    return any(
        isinstance(node, yaml.SequenceNode) or has_key(node, "x", "position") for _, node in root.value
    )
