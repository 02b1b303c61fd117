"""From the ids that a device prints to those of the site file."""

import logging
import re
from collections import Counter
from collections.abc import Collection

from twaa_uwb_localization.devices.protocol import Protocol, Reading, Report
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.site import DEFAULT_TAG, Site

_HEX = re.compile(r"(?:0x)?([0-9a-f]{1,16})", re.IGNORECASE)
_DECIMAL = re.compile(r"[a-z_-]*([0-9]{1,16})", re.IGNORECASE)
_BARE = re.compile(r"0x[0-9a-f]+|[0-9]+", re.IGNORECASE)

log = logging.getLogger(__name__)


class Naming:
    """A site's id matches a device's if it spells the same number. Other ids stay as printed.

    Letter case, leading zeros and 0x do not matter, nor does a word before a decimal id (A3 is 3).
    On a port that `is_shared`, a tag that nothing else names is named after its peer.
    """

    def __init__(self, protocol: Protocol, tag: str, site: Site | None, is_shared: bool = False) -> None:
        self._hex_ids, self._text_ids = protocol.hex_ids, protocol.text_ids
        tags = list(site.body_of_tag()) if site else []
        if site and protocol.text_ids:  # a body that is only placed by others needs no tag
            tags += [name for name, body in site.bodies.items() if not body.tags]
        self._known = set(site.anchors) if site else None
        self._anchors = self._spellings(site.anchors if site else [])
        self._tags = self._spellings(tags if protocol.names_tag or protocol.text_ids else [])
        self.own_tag = tag or (tags[0] if len(tags) == 1 else "" if tags or is_shared else DEFAULT_TAG)
        if protocol.names_tag:
            if tag:
                log.warning("this device names its tags itself, so the setting `tag` is not used")
        elif tags and (tag not in tags if tag else not (self.own_tag or is_shared or protocol.text_ids)):
            raise InputError(f"tag must say which of the site's tags is on this port: {', '.join(tags)}")

    def __call__(self, report: Report, peer: str = "") -> Report:
        tag = self._spelt(report.tag, self._tags) if report.tag else self.own_tag
        readings = [Reading(self._spelt(each[0], self._anchors), *each[1:]) for each in report.readings]
        return Report(tag or self._spelt(peer, self._tags), tuple(readings), *report[2:])

    def is_stranger(self, anchor: str) -> bool:
        return self._known is not None and anchor not in self._known

    def _spelt(self, printed: str, spellings: dict[int | str | None, str]) -> str:
        if printed in spellings or not spellings:
            return spellings.get(printed, printed)
        if self._text_ids and (_folded(printed) in spellings or not _BARE.fullmatch(printed)):
            return spellings.get(_folded(printed), printed)  # here B1 is not A1
        return spellings.get(self._number(printed), printed)

    def _spellings(self, names: Collection[str]) -> dict[int | str | None, str]:
        numbers = {name: number for name in names if (number := self._number(name)) is not None}
        spellings: dict[int | str | None, str] = {}
        for name, number in numbers.items():
            if spellings.setdefault(number, name) != name and not self._text_ids:
                raise InputError(f"the site's ids {spellings[number]} and {name} are the same to this device")
        if self._text_ids:
            pairs: list[tuple[str, int | str]] = [
                *numbers.items(),
                *((name, _folded(name)) for name in names),
            ]
            claims = Counter(key for _, key in pairs)
            spellings = {key: name for name, key in pairs if claims[key] == 1}
        return spellings | {name: name for name in names}

    def _number(self, name: str) -> int | None:
        is_hex = self._hex_ids or name.lower().startswith("0x")
        digits = (_HEX if is_hex else _DECIMAL).fullmatch(name)
        return int(digits[1], 16 if is_hex else 10) if digits else None


def _folded(name: str) -> str:
    return name.lower().removeprefix("0x").lstrip("0")
