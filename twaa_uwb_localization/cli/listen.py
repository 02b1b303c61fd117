"""`twaa-uwb listen`: check a UWB device without ROS, and log its ranges."""

import logging
import math
import shutil
import sys
import textwrap
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from twaa_uwb_localization.cli.flags import add_flags, from_flags
from twaa_uwb_localization.cli.stopping import stop_request
from twaa_uwb_localization.devices.driver import SILENCE, Driver
from twaa_uwb_localization.devices.protocol import Report
from twaa_uwb_localization.devices.settings import DriverSettings
from twaa_uwb_localization.errors import InputError, printable
from twaa_uwb_localization.settings import Settings, setting

USUAL_START = 5.0  # s

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ListenSettings(Settings):
    duration: float = setting(0.0, "how long to listen; 0 for until Ctrl-C", unit="s", limits=(0, 1e7))


def add_arguments(parser: ArgumentParser) -> None:
    add_flags(parser, DriverSettings)
    add_flags(parser, ListenSettings)
    parser.add_argument("--out", type=Path, help="the ranges file to write (.csv)")


def run(args: Namespace) -> None:
    from twaa_uwb_localization.files.atomic import check_output
    from twaa_uwb_localization.files.logs.logbook import Logbook
    from twaa_uwb_localization.files.site import read_site

    settings, duration = from_flags(args, DriverSettings), from_flags(args, ListenSettings).duration
    if args.out:
        check_output(args.out, [settings.site])
        if args.out.is_dir() or args.out.resolve() == Path(settings.port).resolve():
            raise InputError(f"--out must name a file to write, not {args.out}")
    driver = Driver(settings, read_site(Path(settings.site)) if settings.site else None)
    with closing(Logbook(args.out)) if args.out else nullcontext() as logbook, stop_request() as stop:
        fault = _listen(driver, duration or math.inf, logbook.add if logbook else lambda *_: None, stop)
    if not driver.counts["ranges"]:
        raise InputError(fault)
    is_stream = args.out and args.out.parent in (Path("/dev"), Path("/dev/fd"))  # it may be standard output
    print(*map(printable, _table(driver)), sep="\n", file=sys.stderr if is_stream else sys.stdout)


def _listen(driver: Driver, duration: float, keep: Callable[[float, Report], None], stop: Event) -> str:
    """Until the time is up or the user stops it. Returns what was wrong at the end."""
    # With no terminal and no end, a fault would otherwise never be told.
    must_tell = not sys.stderr.isatty() and duration == math.inf
    screen = _Screen()
    began = shown = time.monotonic()
    try:
        while True:
            for stamp, report in driver.poll():
                keep(stamp, report)
            now = time.monotonic()
            if stop.is_set() or now - began >= duration:
                return driver.fault(patience=0)
            if now - shown >= 0.5:
                screen.show([*_table(driver), driver.fault()])
                shown = now
                if must_tell and now - began > USUAL_START and driver.fault():
                    log.warning("%s", driver.fault())
                    must_tell = False
    finally:
        screen.show([])
        driver.port.close()


def _table(driver: Driver) -> list[str]:
    lines = [f"{'tag':8} {'anchor':8} {'range':>9} {'rate':>9}"]
    for pair in driver.tally.pairs():
        notes = [f"silent for {pair.age:.0f} s"] if pair.age > SILENCE else []
        notes += ["not in the site file"] if driver.naming.is_stranger(pair.anchor) else []
        figures = f"{pair.range:7.2f} m {pair.rate:6.1f} Hz"
        lines.append(f"{pair.tag:8} {pair.anchor:8} {figures}  {', '.join(notes)}".rstrip())
    return [
        *lines,
        f"{driver.counts['ranges']} ranges; {driver.counts['malformed']} malformed records dropped",
    ]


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
