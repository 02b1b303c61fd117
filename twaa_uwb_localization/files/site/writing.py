"""A site, written as a file or as one text."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.atomic import replacing
from twaa_uwb_localization.site import IDENTITY, Beacon, Body, Map, Mount, Site


def write_site(path: Path, site: Site, copy_maps: bool = False) -> None:
    """It names each map's own file. A map that has none is written beside it, as all are with `copy_maps`."""
    path = Path(path)
    if path.is_char_device() or path.is_fifo():  # it has no folder
        text = format_site(site)
    else:
        text = _format(site, lambda plan: _map_name(plan, path.resolve(), copy_maps))
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def format_site(site: Site) -> str:
    """With the maps inside, so that it needs no file."""
    return _format(site, _packed)


def _format(site: Site, map_entry: Callable[[Map], object]) -> str:
    floors = {
        name: {"level": float(floor.level)} | ({"map": map_entry(floor.map)} if floor.map else {})
        for name, floor in site.floors.items()
    }
    zones = {
        name: _given({"floor": zone.floor, "polygon": [[float(x), float(y)] for x, y in zone.polygon]})
        for name, zone in site.zones.items()
    }
    content = {
        "frame": site.frame,
        "origin": site.origin and {key: float(value) for key, value in asdict(site.origin).items()},
        "height": site.height,
        "anchors": {name: _beacon_entry(beacon) for name, beacon in site.anchors.items()},
        "gateways": {name: _beacon_entry(beacon) for name, beacon in site.gateways.items()},
        "bodies": {name: _body_entry(body, site) for name, body in site.bodies.items()},
        "map": site.map and map_entry(site.map),
        "floors": floors,
        "zones": zones,
    }
    return yaml.safe_dump(_given(content), sort_keys=False, default_flow_style=None, allow_unicode=True)


def _packed(plan: Map) -> dict[str, Any]:
    from twaa_uwb_localization.files.maps import packed  # slow to import, and many sites have no map

    return packed(plan)


def _map_name(plan: Map, site_file: Path, copy: bool) -> str:
    from twaa_uwb_localization.files.maps import write_map  # likewise

    if plan.path and not copy and _holds(plan.path, plan):
        with suppress(ValueError):  # on another drive
            return Path(os.path.relpath(plan.path, site_file.parent)).as_posix()
    for number in count(1):
        path = site_file.with_name(f"{site_file.stem}.map{number}.yaml")
        if not (path.exists() or path.with_suffix(".png").exists()):
            write_map(path, plan)
            break
        if _holds(path, plan):
            break
    return path.name


def _holds(path: Path, plan: Map) -> bool:
    from twaa_uwb_localization.files.maps import read_map  # likewise

    with suppress(InputError):
        return read_map(path) == plan
    return False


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
