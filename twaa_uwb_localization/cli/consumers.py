"""`track`'s --mavlink, --nmea and --mqtt."""

from __future__ import annotations

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twaa_uwb_localization.cli.flags import add_flags, from_flags
from twaa_uwb_localization.errors import InputError, listed
from twaa_uwb_localization.live.outputs.settings import OutputSettings
from twaa_uwb_localization.network.address import BROKER_PORTS, Address, is_address, parse_address

if TYPE_CHECKING:
    from twaa_uwb_localization.estimation.structs import Record
    from twaa_uwb_localization.live.outputs.latest import Latest
    from twaa_uwb_localization.live.outputs.mqtt import Publisher
    from twaa_uwb_localization.site import Site

log = logging.getLogger(__name__)


def add_consumer_flags(parser: ArgumentParser) -> None:
    group: Any = parser.add_argument_group("outputs", "Nothing is sent unless one of these asks for it.")
    add_flags(group, OutputSettings)


class Consumers:
    def __init__(self) -> None:
        self.latest: Latest | None = None
        self.publisher: Publisher | None = None
        self.faults: list[Callable[[], str]] = []
        self._told: set[str] = set()

    def tell(self, fix: Record, cells: dict[str, Any]) -> None:
        """`cells` is the fix as it is printed."""
        if self.latest:
            self.latest.tell(cells["body"], fix)
        if self.publisher:
            self.publisher.tell(cells)

    def tell_event(self, cells: dict[str, Any]) -> None:
        if self.publisher:
            self.publisher.tell_event(cells)

    def report(self) -> None:
        """One notice of each fault."""
        for fault in [fault() for fault in self.faults]:
            if fault and fault not in self._told:
                self._told.add(fault)
                log.warning("%s", fault)


@contextmanager
def consumers_from_flags(args: Namespace, site: Site) -> Iterator[Consumers]:
    settings, consumers = from_flags(args, OutputSettings), Consumers()
    _check(settings, site, args.port)
    with ExitStack() as stack:
        if settings.mavlink or settings.nmea:
            _stream(settings, site, consumers, stack)
        if settings.mqtt:
            from twaa_uwb_localization.live.outputs.mqtt import Publisher

            publisher = Publisher(_broker(settings.mqtt, args.port), site, settings.home_assistant)
            consumers.publisher = stack.enter_context(closing(publisher))
            consumers.faults.append(publisher.fault)
        yield consumers
        consumers.report()


def _check(settings: OutputSettings, site: Site, ports: list[str]) -> None:
    bodies, streams = list(site.bodies), {"mavlink": settings.mavlink, "nmea": settings.nmea}
    if settings.home_assistant and not settings.mqtt:
        raise InputError("--home-assistant needs --mqtt, with the address of its broker")
    if settings.nmea and not site.origin:
        raise InputError("--nmea needs an `origin` in the site file, with its latitude and longitude")
    if settings.body and bodies and settings.body not in bodies:
        raise InputError(f"there is no body {settings.body!r}, only {listed(bodies)}")
    if settings.body and not any(streams.values()):
        log.warning("--body has no effect: it is for --mavlink and --nmea")
    taken = {Path(port).resolve() for port in ports}
    for flag, text in streams.items():
        if text and len(bodies) > 1 and not settings.body:
            raise InputError(f"--{flag} serves one body: give --body, with one of {listed(bodies)}")
        if text and not is_address(text):
            if ":" in text and not Path(text).is_absolute():
                raise InputError(f"--{flag} takes udpout://HOST:PORT, tcpin://HOST:PORT or a serial port")
            if (path := Path(text).resolve()) in taken:
                raise InputError(f"--{flag} needs a serial port of its own: {text} is given twice")
            taken.add(path)


def _stream(settings: OutputSettings, site: Site, consumers: Consumers, stack: ExitStack) -> None:
    from twaa_uwb_localization.live.outputs.destinations import open_destination
    from twaa_uwb_localization.live.outputs.latest import Latest
    from twaa_uwb_localization.live.outputs.stream import Stream

    latest = consumers.latest = Latest(settings.body or next(iter(site.bodies), ""))
    consumers.faults.append(latest.fault)

    def start(encode: Any, text: str, baud: int, rate: float) -> None:
        stream = stack.enter_context(closing(Stream(latest, encode, open_destination(text, baud), rate)))
        consumers.faults.append(stream.fault)

    if settings.mavlink:
        from twaa_uwb_localization.live.outputs.mavlink import Mavlink

        encode = Mavlink(site.origin, settings.mavlink_system).encode
        start(encode, settings.mavlink, settings.mavlink_baud, settings.mavlink_rate)
    if settings.nmea and site.origin:
        from twaa_uwb_localization.live.outputs.nmea import sentences

        start(partial(sentences, site.origin), settings.nmea, settings.nmea_baud, settings.nmea_rate)


def _broker(text: str, ports: list[str]) -> Address:
    """A fix that came back as an input would be tracked as a measurement."""
    from paho.mqtt.client import topic_matches_sub

    from twaa_uwb_localization.live.outputs.mqtt import publishing_address

    address = publishing_address(text)
    for port in ports:
        if port.lower().startswith(("mqtt://", "mqtts://")):
            source = parse_address(port, list(BROKER_PORTS))
            same = (source.host, source.port) == (address.host, address.port)
            if same and source.topic and topic_matches_sub(source.topic, f"{address.topic}/body/fix"):
                raise InputError(f"--port {source} would read what --mqtt publishes: narrow its topic")
    return address
