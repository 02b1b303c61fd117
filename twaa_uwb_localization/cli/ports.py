"""The flags that name devices and their ports, for `listen` and `track`."""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from twaa_uwb_localization.devices.settings import DriverSettings
from twaa_uwb_localization.errors import InputError

FOR_JSON = ("fields", "time_unit", "range_unit")
PER_PORT = ("device", "baud", "tag", "anchors", *FOR_JSON)

log = logging.getLogger(__name__)


def add_port_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "devices", "Repeat --port; give the others once, or once for each port."
    )
    for name in ("port", *PER_PORT):
        spec = DriverSettings.specs()[name]
        group.add_argument(
            _flag(name),
            action="append",
            type=type(spec.default),
            choices=spec.choices or None,
            metavar="UNIT" if name.endswith("unit") else None,
            required=name in ("port", "device"),
            help=spec.description + f": {', '.join(spec.choices[1:])}" * name.endswith("unit"),
        )


def ports_from_flags(args: Namespace) -> list[DriverSettings]:
    count, given = len(args.port), {name: getattr(args, name) for name in PER_PORT if getattr(args, name)}
    for name, values in given.items():
        if len(values) not in (1, count):
            raise InputError(f"give {_flag(name)} once, or once for each --port, not {len(values)} times")
    if args.anchors and "dwm3001" not in args.device:
        log.warning("--anchors has no effect: it is for dwm3001")
    ports = []
    for index, port in enumerate(args.port):
        own = {name: values[index % len(values)] for name, values in given.items()}
        if own["device"] != "json" and "json" in args.device:  # what is given once is for that port
            own = {name: value for name, value in own.items() if name not in FOR_JSON or len(given[name]) > 1}
        ports.append(DriverSettings(port=port, **own))
    return ports


def gives_positions(ports: Sequence[DriverSettings]) -> bool:
    """Whether any may send more than ranges."""
    return any(each.device in ("json", "pans") for each in ports)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
