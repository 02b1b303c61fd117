"""Which keys of someone's JSON hold what. They are found as a file's columns are."""

import logging
import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from twaa_uwb_localization.errors import InputError, listed
from twaa_uwb_localization.files.fields.layout import Layout, split_sign
from twaa_uwb_localization.files.fields.messages import POWERS, Places
from twaa_uwb_localization.files.tables.header import Header, bracketed
from twaa_uwb_localization.site import Site

NONE = "none"  # as a field: do without
PLACE = ("x", "y", "z", "sigma")
MOTION = ("ax", "ay", "az", "gx", "gy", "gz")
UNITS = {
    **dict.fromkeys(("tag", "anchor", "valid"), ""),
    "time": "s",
    **dict.fromkeys(("range", *PLACE), "m"),
    **dict.fromkeys(POWERS, "dbm"),
    **dict.fromkeys(MOTION[:3], "m/s^2"),
    **dict.fromkeys(MOTION[3:], "rad/s"),
}
_LISTS = {"range": ("ranges", "distances", "dists"), "anchor": ("anchors", "anchor_ids", "ids")}
MOST_SHAPES = 512  # remembered
PATIENCE = 20  # messages, after which a path that none had is probably misspelt

log = logging.getLogger(__name__)


class Key(NamedTuple):
    name: str
    scale: float = 1.0  # into our unit; 0 for a time whose unit nobody states


class Link(NamedTuple):
    anchor: Key | str  # where its id is, or the id itself
    range: Key
    rx_power: Key | None = None
    first_path_power: Key | None = None


class Shape(NamedTuple):
    """Of a row with certain keys. Each kind of measurement has the stamp that is nearest to it."""

    tag: Key | None
    valid: Key | None
    links: Sequence[Link]
    places: Places | None  # if the links are a plain array
    position: Sequence[Key | None]
    imu: Sequence[Key | None]
    times: Sequence[Key | None]  # of those three


def _stands_alone(link: Link) -> bool:
    return isinstance(link.anchor, str) and not (link.rx_power or link.first_path_power)


class JsonLayout:
    def __init__(self, layout: Layout, site: Site, optional: Collection[str] = ()) -> None:
        # As for a bag, a path may mark a list: links[].range.
        fields = {name: re.sub(r"\[[*:]?\]", "", path) for name, path in layout.fields.items()}
        self._by_anchor = [name for name in fields if name not in UNITS]
        if site.anchors or {"anchor", "range"} & {*fields}:
            layout.check_fields((*UNITS, *site.anchors), "the device json")
        for name, path in fields.items():
            layout.scale(UNITS.get(name, "m"), bracketed(path), f"{name}={path}")
        self.fields, self._layout, self._site = fields, layout, site
        self._places = Places(site, fields.get("range", "ranges"))
        self.shape = lru_cache(MOST_SHAPES)(self._shape)
        self.keys_searched = 0
        self._unseen = {name for name in UNITS if fields.get(name, NONE) != NONE} - {*optional}
        self._messages = 0
        self._own_links: dict[str, Link] = {}  # the keys that are known to be one anchor's range
        self._frames: dict[tuple[str, ...], Shape] = {}  # by the keys around those

    def count_message(self) -> None:
        """One that gave a measurement."""
        self._messages += 1
        if self._messages == PATIENCE and self._unseen:
            paths = listed([f"{name}={self.fields[name]}" for name in sorted(self._unseen)])
            log.warning("none of the first %d messages has %s: check --fields", PATIENCE, paths)

    def _shape(self, keys: tuple[str, ...]) -> Shape:
        """A search is slow, and where anchors are keys, each set that is heard would need another."""
        links = [self._own_links[key] for key in keys if key in self._own_links]
        if links and (frame := self._frames.get(self._around(keys))):
            return frame._replace(links=links)
        self.keys_searched += len(keys)
        shape = self._search(keys)
        if len(self._own_links) + len(self._frames) > 8 * MOST_SHAPES:
            self._own_links, self._frames = {}, {}
        if shape.links and not shape.places and all(_stands_alone(link) for link in shape.links):
            self._own_links |= {link.range.name: link for link in shape.links}
            self._frames[self._around(keys)] = shape
        return shape

    def _around(self, keys: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(key for key in keys if key not in self._own_links)

    def _search(self, keys: tuple[str, ...]) -> Shape:
        header = Header(list(keys), ",", 0, self.fields)
        named = {name for name, path in self.fields.items() if path != NONE}
        names_ranges, names_place = bool(self._by_anchor or named & {"anchor", "range"}), "x" in named
        links, is_plain = self._links(header) if names_ranges or not names_place else ([], False)
        # A kit's position beside its ranges would count them twice, and may be an anchor's.
        is_alone = not (links or names_ranges or any("anchor" in key.lower() for key in keys))
        position = [self._key(header, name) for name in PLACE] if names_place or is_alone else []
        imu = [self._key(header, name) for name in MOTION]
        position, imu = position if all(position[:2]) else [], imu if all(imu) else []
        if not (links or position or imu):
            return Shape(None, None, [], None, [], [], [])
        tag = self._key(header, "tag")
        if not tag and "tag" in named:  # or all of a gateway's tags would be solved as one
            raise InputError(f"its JSON has {listed(list(keys))}, but not tag={self.fields['tag']}")
        if not tag and "tag" not in self.fields:
            free = [Key(key) for key in keys if key.lower() in ("body", "id")]
            tag = next((key for key in free if key not in [link.anchor for link in links]), None)
        firsts: list[Sequence[Key | None]] = [[link.range for link in links], position, imu]
        times = [self._key(header, "time", own[0]) if own else None for own in firsts]
        return Shape(
            tag, self._key(header, "valid"), links, self._places if is_plain else None, position, imu, times
        )

    def _links(self, header: Header) -> tuple[list[Link], bool]:
        """And whether they are a plain array, with no ids."""
        if self._by_anchor:
            return [Link(name, key) for name in self._by_anchor if (key := self._key(header, name))], False
        if ranges := self._members(header, "range"):
            anchors, *powers = (self._members(header, name) for name in ("anchor", *POWERS))
            if (anchors or "anchor" in self.fields) and anchors.keys() != ranges.keys():
                raise InputError("its ranges and its anchors' ids do not pair up")
            links = [
                Link(anchors.get(member, member), key, *(each.get(member) for each in powers))
                for member, key in ranges.items()
            ]
            return links, not anchors and [*ranges] == [str(place) for place in range(len(ranges))]
        if length := self._key(header, "range"):
            if not (anchor := self._key(header, "anchor", length)):
                raise InputError(f"no key of {listed(header.cells)} names an anchor: give the field anchor=")
            return [Link(anchor, length, *(self._key(header, name, length) for name in POWERS))], False
        own = [key for key in header.cells if key in self._site.anchors and "range" not in self.fields]
        return [Link(key, Key(key, self._layout.scale("m", "", key))) for key in own], False

    def _key(self, header: Header, name: str, beside: Key | None = None) -> Key | None:
        if self.fields.get(name) == NONE:
            return None
        parent = beside.name.rpartition(".")[0] + "." if beside and name not in self.fields else "."
        near = [key.removeprefix(parent) for key in header.cells if key.startswith(parent)]
        for own, prefix in ((Header(near, ",", 0, {}), parent), (header, "")):
            if len(places := own.places(name)) > 1:
                keys = listed([own.cells[place] for place in places])
                raise InputError(f"each of {keys} could be the {name}: give the field {name}=")
            if places:
                return self._scaled(name, prefix + own.cells[places[0]], own.unit(name))
        return None

    def _members(self, header: Header, name: str) -> dict[str, Key]:
        """The values of a list or an object, by their places or keys. In a path, * stands for those."""
        path = split_sign(self.fields.get(name, "").partition("(")[0])[1]
        if "*" in path:
            pattern, unit = re.escape(path).replace(r"\*", "([^.]+)", 1), bracketed(self.fields[name])
        else:
            lists = Header(
                list(dict.fromkeys(key.rpartition(".")[0] for key in header.cells)), ",", 0, self.fields
            )
            spellings = [name] if path else [*_LISTS.get(name, ()), name]
            if path == NONE or not (found := next(filter(lists.places, spellings), None)):
                return {}
            pattern, unit = re.escape(lists.cells[lists.places(found)[0]]) + r"\.([^.]+)", lists.unit(found)
        members = {match[1]: match[0] for key in header.cells if (match := re.fullmatch(pattern, key))}
        if not path and Header(list(members), ",", 0, {}).lacks(("anchor", "range")) != ["anchor", "range"]:
            return {}  # an object with one anchor's id and range
        return {member: self._scaled(name, key, unit) for member, key in members.items()}

    def _scaled(self, name: str, key: str, unit: str) -> Key:
        self._unseen.discard(name)
        if not (ours := UNITS.get(name, "m")):
            return Key(key)
        if name == "time" and not (unit or self._layout.time_unit):
            return Key(key, 0.0)
        return Key(key, split_sign(self.fields.get(name, ""))[0] * self._layout.scale(ours, unit, key))
