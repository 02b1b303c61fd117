"""One port: a parser for each peer, start-up, limits and fault-finding, the same for every protocol."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from twaa_uwb_localization.devices.dwm3001 import Dwm3001
from twaa_uwb_localization.devices.families import PROTOCOLS
from twaa_uwb_localization.devices.makerfabs import Makerfabs
from twaa_uwb_localization.devices.naming import Naming
from twaa_uwb_localization.devices.protocol import Protocol, Report, Step
from twaa_uwb_localization.devices.settings import DriverSettings, numbers
from twaa_uwb_localization.devices.tally import SILENCE, Tally
from twaa_uwb_localization.devices.transports.base import Peer
from twaa_uwb_localization.devices.transports.ports import make_transport
from twaa_uwb_localization.devices.transports.serial_port import SerialPort
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.fields.layout import Layout, parse_fields
from twaa_uwb_localization.live.inputs.json_device import Json, Pans
from twaa_uwb_localization.live.inputs.json_layout import JsonLayout
from twaa_uwb_localization.site import Site

READ_TIMEOUT = 0.05  # s
MOST_PEERS = 2048  # whose parsers are kept
MOST_RATE = 2000  # reports or messages a second from one peer of a shared port
BURST = 2.0  # s of that rate that may come at once
BYTES_EACH = 500  # count as one message
MOST_SHARE = 0.5  # of a core, for parsing what that peer sends
MOST_TAGS, MOST_TAGS_EACH = 1000, 250  # that the site lacks, of a port and of a peer
LONGEST_ID = 64
TAKEOVER = 2.0  # s of silence, after which another peer may be the only tag
MOST_NOTICES = 5  # of each kind

log = logging.getLogger(__name__)


class Arrival(NamedTuple):
    time: float
    report: Report
    sender: str


class _Link:
    """What is kept of one peer. A record torn by a lost connection is never completed by another."""

    def __init__(self, protocol: Protocol, now: float) -> None:
        self.protocol, self.start_up, self.next_step = protocol, protocol.start_up(), now
        self.credit, self.credited_at = BURST * MOST_RATE, now
        self.new_tags = 0


class Driver:
    """Call `poll` in a loop. `now` gives the times of arrival, and `steady` times the start-up."""

    def __init__(
        self,
        settings: DriverSettings,
        site: Site | None = None,
        now: Callable[[], float] = time.time,
        steady: Callable[[], float] = time.monotonic,
    ) -> None:
        self.settings, self._now, self._steady = settings, now, steady
        self._parser = _parser_maker(settings, site or Site({}, {}))
        self.protocol = self._parser("")  # the one that was fed last
        topic = Pans.topic if settings.device == "pans" else ""
        self.port = make_transport(settings.port, settings.baud or self.protocol.baud, topic)
        self.naming = Naming(self.protocol, settings.tag, site, self.port.is_shared)
        self.tally = Tally(steady)
        self.counts = Counter({"connections": 0, "bytes": 0, "ranges": 0, "malformed": 0})
        self.has_reported = False
        self._links: dict[Peer, _Link] = {}  # longest unheard first
        self._starting: dict[Peer, _Link] = {}
        self._tags = {*site.body_of_tag(), *site.bodies} if site else set()
        self._most_tags = len(self._tags) + MOST_TAGS
        self._nameless: dict[str, tuple[str, float]] = {}  # by sensor, the peer that sent it last, and when
        self._said: dict[str, set[str]] = {}
        self._last_report, self._flowing = steady(), False
        self._unexplained = b""  # the last bytes since a report

    def poll(self, timeout: float = READ_TIMEOUT) -> list[Arrival]:
        """The reports that arrive within a moment."""
        self._start_up()
        pieces, arrivals = self.port.receive(timeout), []
        arrival, now = self._now(), self._steady()
        for piece in pieces:
            if piece.data:
                reports = self._read(piece.peer, piece.data, now)
                arrivals += [Arrival(arrival, report, piece.peer.name) for report in reports]
            else:
                self._connect(piece.peer, now, has_ended=piece.data is None)
        if self.port.fault:
            self.tally.forget_tags()
        if self.port.notice:
            self._say(self.port.notice, self.port.notice)
        return arrivals

    def fault(self, patience: float = SILENCE) -> str:
        """Why no ranges come, in words for the user; empty while they do."""
        port, protocol = self.port, self.protocol
        silence = self._steady() - self._last_report
        if port.fault or silence < patience:
            return port.fault
        if protocol.notice:
            return f"no ranges on {port.path}: {protocol.notice}"
        if self._unexplained.strip():
            baud = f" at baud {port.baud}" if isinstance(port, SerialPort) else ""
            return (
                f"{port.path} sends no {self.settings.device} ranges{baud}, but "
                f"{self._unexplained.decode('latin-1')!a}: {protocol.advice}"
            )
        if not self._flowing:
            return f"nothing comes from {port.path}: {protocol.advice}"
        return "" if port.is_shared else f"{port.path} has been silent for {silence:.0f} s"  # else they sleep

    def _connect(self, peer: Peer, now: float, has_ended: bool) -> None:
        self._links.pop(peer, None)
        self._starting.pop(peer, None)
        if has_ended:
            if self._flowing:  # a record that the hang-up tore says nothing about the format
                self._unexplained = b""
            return
        self.counts["connections"] += 1
        self._starting[peer] = self._link(peer, now)
        if not self.port.is_shared:
            self.protocol = self._starting[peer].protocol
            self._last_report, self._unexplained, self._flowing = now, b"", False

    def _link(self, peer: Peer, now: float) -> _Link:
        link = self._links.pop(peer, None) or _Link(self._parser(peer.topic), now)
        self._links[peer] = link
        if len(self._links) > MOST_PEERS:
            del self._links[next(iter(self._links))]
        return link

    def _start_up(self) -> None:
        now = self._steady()
        for peer, link in list(self._starting.items()):
            if now >= link.next_step and not self.port.fault:
                step = next(link.start_up, Step(b"", math.inf))
                link.next_step = now + step.wait
                if step.send:
                    self.port.send(peer, step.send)
                if step.wait == math.inf:
                    del self._starting[peer]

    def _read(self, peer: Peer, data: bytes, now: float) -> list[Report]:
        link = self._link(peer, now)
        self.counts["bytes"] += len(data)
        link.credit = min(link.credit + (now - link.credited_at) * MOST_RATE, BURST * MOST_RATE)
        link.credited_at = now
        if link.credit <= 0 and self.port.is_shared:
            self._refuse(
                peer, f"what comes faster than {MOST_RATE:,} reports a second, or than it can be read"
            )
            self.port.drop(peer)
            return []
        protocol = self.protocol = link.protocol
        malformed, began = protocol.malformed, time.thread_time()
        reports = protocol.feed(data)
        reports += protocol.end_message() if self.port.has_messages else []
        effort = (time.thread_time() - began) / MOST_SHARE * MOST_RATE
        link.credit -= max(len(reports), len(data) / BYTES_EACH, self.port.has_messages, effort)
        self.counts["malformed"] += protocol.malformed - malformed
        if protocol.excess:
            self._refuse(peer, protocol.excess)
        elif protocol.malformed > malformed and protocol.notice and self._flowing and protocol.text_ids:
            self._say("unreadable", f"dropping a message from {peer.name}: {protocol.notice}", peer.name)
        protocol.excess, self._unexplained = "", (self._unexplained + data[-60:])[-60:]
        named = (
            self.naming(each, peer.name) for each in reports if each.tag or self._is_alone(peer, each, now)
        )
        reports = [report for report in named if self._admits(peer, link, report)]
        for report in reports:
            self.counts[report.kind] += len(report.readings) or 1
            self.tally.add(report)
            self._last_report, self._unexplained = now, b""
            self._flowing = self.has_reported = True
        return reports

    def _is_alone(self, peer: Peer, report: Report, now: float) -> bool:
        """Two nameless tags under one id would be solved as one, somewhere between them."""
        if not (self.naming.own_tag and self.port.is_shared):
            return True
        self._nameless = {key: held for key, held in self._nameless.items() if now - held[1] < TAKEOVER}
        sensors = [each.anchor for each in report.readings] or [report.kind]
        if any(self._nameless[each][0] != peer.name for each in sensors if each in self._nameless):
            tag = self.naming.own_tag
            self._refuse(peer, f"what names no tag, since another peer is {tag}: list each peer as a tag")
            return False
        self._nameless |= dict.fromkeys(sensors[: MOST_TAGS - len(self._nameless)], (peer.name, now))
        return True

    def _admits(self, peer: Peer, link: _Link, report: Report) -> bool:
        is_new = report.tag not in self._tags
        ids = [each.anchor for each in report.readings] + [report.tag] * is_new
        if not all(len(each) <= LONGEST_ID and each.isprintable() for each in ids):
            self._refuse(peer, f"ids that have over {LONGEST_ID} characters, or control codes")
        elif is_new and link.new_tags >= MOST_TAGS_EACH and self.port.is_shared:
            self._refuse(peer, f"new tags beyond {MOST_TAGS_EACH} that the site does not list")
        elif is_new and len(self._tags) >= self._most_tags:
            self._refuse(
                Peer(self.port.path, ""), f"new tags beyond {MOST_TAGS:,} that the site does not list"
            )
        else:
            link.new_tags += is_new
            self._tags.add(report.tag)
            return True
        return False

    def _refuse(self, peer: Peer, what: str) -> None:
        self.counts["refused"] += 1
        source = (peer.topic or peer.name if self.port.is_shared else self.port.path)[: 2 * LONGEST_ID]
        self._say(what, f"from {source}, dropping {what}", source)

    def _say(self, kind: str, notice: str, source: str = "") -> None:
        told = self._said.setdefault(kind, set())
        if source not in told and len(told) < MOST_NOTICES:
            told.add(source)
            log.warning("%s", notice)


def _parser_maker(settings: DriverSettings, site: Site) -> Callable[[str], Protocol]:
    """It takes the topic, if there is one."""
    device = settings.device
    if device in ("json", "pans"):
        preset, own = parse_fields(Pans.fields if device == "pans" else ""), parse_fields(settings.fields)
        given = Layout(preset | own, settings.time_unit, settings.range_unit)
        layout = JsonLayout(given, site, optional=preset.keys() - own.keys())
        return partial(Pans if device == "pans" else Json, layout)
    if settings.fields or settings.time_unit or settings.range_unit:
        raise InputError(f"fields and units are for the device json: the format of {device} is known")
    if device == "dwm3001":
        return lambda _: Dwm3001(numbers("anchors", settings.anchors))
    return lambda _: Makerfabs() if device == "makerfabs" else PROTOCOLS[device]()
