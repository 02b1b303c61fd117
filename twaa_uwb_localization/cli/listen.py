"""`twaa-uwb listen`: check UWB devices without ROS, and log what they send."""

from __future__ import annotations

import logging
import math
import shutil
import sys
import textwrap
import time
from argparse import ArgumentParser, Namespace
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from twaa_uwb_localization.cli.flags import add_flags, from_flags
from twaa_uwb_localization.cli.ports import add_port_flags, gives_positions, ports_from_flags
from twaa_uwb_localization.cli.stopping import stop_request
from twaa_uwb_localization.devices.settings import DriverSettings
from twaa_uwb_localization.devices.tally import SILENCE
from twaa_uwb_localization.errors import InputError, printable
from twaa_uwb_localization.settings import Settings, setting

if TYPE_CHECKING:
    from twaa_uwb_localization.live.inputs.radios import Radios

USUAL_START = 5.0  # s
TICK = 0.05  # s

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ListenSettings(Settings):
    duration: float = setting(0.0, "how long to listen; 0 for until Ctrl-C", unit="s", limits=(0, 1e7))


def add_arguments(parser: ArgumentParser) -> None:
    add_port_flags(parser)
    parser.add_argument("--site", help=DriverSettings.specs()["site"].description)
    add_flags(parser, ListenSettings)
    parser.add_argument("--out", type=Path, help="the ranges file to write (.csv)")


def run(args: Namespace) -> None:
    from twaa_uwb_localization.files.atomic import check_output
    from twaa_uwb_localization.files.logs.logbook import MIXED_COLUMNS, RANGE_COLUMNS, Logbook
    from twaa_uwb_localization.files.site import read_site
    from twaa_uwb_localization.live.inputs.radios import Radios

    ports, duration = ports_from_flags(args), from_flags(args, ListenSettings).duration
    if args.out:
        check_output(args.out, [args.site])
        if args.out.is_dir() or args.out.resolve() in [Path(port).resolve() for port in args.port]:
            raise InputError(f"--out must name a file to write, not {args.out}")
    radios = Radios(ports, read_site(Path(args.site)) if args.site else None)
    columns = MIXED_COLUMNS if gives_positions(ports) else RANGE_COLUMNS
    logging_to = closing(Logbook(args.out, columns)) if args.out else nullcontext()
    with logging_to as logbook, closing(radios), stop_request() as stop:
        radios.start(logbook.add if logbook else None, queues=False)
        _listen(radios, duration or math.inf, stop)
        radios.check_heard()
    is_stream = args.out and args.out.parent in (Path("/dev"), Path("/dev/fd"))  # it may be standard output
    print(*map(printable, _table(radios)), sep="\n", file=sys.stderr if is_stream else sys.stdout)


def _listen(radios: Radios, duration: float, stop: Event) -> None:
    """Until the time is up, the input ends, or the user stops it."""
    # With no terminal and no end, a fault would otherwise never be told.
    untold = [*radios.drivers] if not sys.stderr.isatty() and duration == math.inf else []
    screen = _Screen()
    began = shown = time.monotonic()
    try:
        while not (stop.is_set() or radios.has_ended) and (now := time.monotonic()) - began < duration:
            radios.next(TICK)
            if now - shown >= 0.5:
                screen.show([*_table(radios), *(driver.fault() for driver in radios.drivers)])
                shown = now
                for driver in [each for each in untold if now - began > USUAL_START and each.fault()]:
                    log.warning("%s", driver.fault())
                    untold.remove(driver)
        radios.stop()
        radios.next(0.0)  # raises what went wrong at the last moment
    finally:
        screen.show([])


def _table(radios: Radios) -> list[str]:
    lines, sleepers, counts = (
        [f"{'tag':8} {'anchor':8} {'range':>9} {'rate':>9}"],
        radios.sleepers(),
        radios.counts,
    )
    for driver in radios.drivers:
        for pair in driver.tally.pairs():
            is_range, state = not math.isnan(pair.range), "asleep" if pair.tag in sleepers else "silent"
            notes = [f"{state} for {pair.age:.0f} s"] if pair.age > SILENCE else []
            notes += ["not in the site file"] if is_range and driver.naming.is_stranger(pair.anchor) else []
            figures = f"{pair.anchor:8} {pair.range:7.2f} m" if is_range else f"{pair.anchor:18}"
            lines.append(f"{pair.tag:8} {figures} {pair.rate:6.1f} Hz  {', '.join(notes)}".rstrip())
    heard = [f"{counts[kind]} {kind}" for kind in ("ranges", "positions", "IMU samples") if counts[kind]]
    dropped = [f"{counts[kind]} {kind}" for kind in ("late", "repeated", "refused") if counts[kind]]
    dropped.append(f"{counts['malformed']} malformed")
    return [*lines, f"{', '.join(heard) or '0 ranges'}; {', '.join(dropped)} records dropped"]


class _Screen:
    """Lines that replace the last ones, on a terminal only."""

    def __init__(self) -> None:
        self._height = 0

    def show(self, lines: list[str]) -> None:
        if not sys.stderr.isatty():
            return
        width, height = shutil.get_terminal_size()
        rows = [row for line in lines for row in textwrap.wrap(printable(line), width - 1)][1 - height :]
        back = f"\x1b[{self._height}F\x1b[J" if self._height else ""
        print(back, *(f"{row}\n" for row in rows), sep="", end="", file=sys.stderr, flush=True)
        self._height = len(rows)
