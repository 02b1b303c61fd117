"""`twaa-uwb track`: live positions from UWB devices, without ROS."""

from __future__ import annotations

import json
import logging
import math
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from twaa_uwb_localization.cli.console import is_closed_pipe
from twaa_uwb_localization.cli.consumers import Consumers, add_consumer_flags, consumers_from_flags
from twaa_uwb_localization.cli.flags import add_flags, from_flags
from twaa_uwb_localization.cli.stopping import stop_request
from twaa_uwb_localization.cli.view import add_view_flags, view_from_flags
from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.devices.settings import DriverSettings
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.live.printer import Printer
from twaa_uwb_localization.settings import Settings, setting

if TYPE_CHECKING:
    from twaa_uwb_localization.estimation.solver import Solver
    from twaa_uwb_localization.estimation.structs import Record, Records
    from twaa_uwb_localization.files.logs.logbook import Logbook
    from twaa_uwb_localization.live.radios import Radios
    from twaa_uwb_localization.live.tracker import Tracker
    from twaa_uwb_localization.pipeline import Track
    from twaa_uwb_localization.view.live import LiveView

PER_PORT = ("device", "baud", "tag", "anchors")
TICK = 0.02  # s
REPEAT_AFTER = 60.0  # s before a lasting fault is told again
MOST_FINDINGS = 5  # in that time

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrackSettings(Settings):
    duration: float = setting(0.0, "how long to track; 0 for until Ctrl-C", unit="s", limits=(0, 1e7))


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "devices", "Repeat --port; give the others once, or once for each port."
    )
    for name in ("port", *PER_PORT):
        spec = DriverSettings.specs()[name]
        group.add_argument(
            f"--{name}",
            action="append",
            type=type(spec.default),
            choices=spec.choices or None,
            required=name in ("port", "device"),
            help=spec.description,
        )
    parser.add_argument(
        "--site", type=Path, required=True, metavar="FILE", help="the site file, or a CSV of id,x,y,z"
    )
    parser.add_argument("--model", type=Path, metavar="FILE", help="a range model from `calibrate`")
    parser.add_argument("--out", type=Path, metavar="FILE", help="log the positions to this .csv")
    parser.add_argument("--log", type=Path, metavar="FILE", help="log the ranges to this .csv")
    add_flags(parser, TrackSettings)
    add_flags(parser, LocateSettings)
    add_view_flags(parser, optional=True)
    add_consumer_flags(parser)


def run(args: Namespace) -> None:
    from twaa_uwb_localization.files.logs.logbook import Logbook
    from twaa_uwb_localization.files.logs.positions import columns_of
    from twaa_uwb_localization.files.models import read_range_model
    from twaa_uwb_localization.files.site import check_placed, read_draft
    from twaa_uwb_localization.live.radios import Radios
    from twaa_uwb_localization.live.tracker import Tracker
    from twaa_uwb_localization.view.live import LiveView

    settings, duration = from_flags(args, LocateSettings), from_flags(args, TrackSettings).duration
    shown = view_from_flags(args)
    site = check_placed(read_draft(args.site), args.site)
    if not site.anchors:
        raise InputError(f"{args.site} has no anchors")
    model = read_range_model(args.model) if args.model else None
    if model and settings.correction != "model":
        log.warning("the model is not used, since the correction is %s", settings.correction)
    _check_logs(args)
    with ExitStack() as stack:
        ranges = args.log and stack.enter_context(closing(Logbook(args.log)))
        radios = stack.enter_context(closing(Radios(_devices(args), site)))
        outputs = _Outputs(
            args.out and stack.enter_context(closing(Logbook(args.out, columns_of(site)))),
            stack.enter_context(closing(LiveView(site, shown))) if shown else None,
            stack.enter_context(consumers_from_flags(args, site)),
        )
        if outputs.view:
            print(f"The live view is at {outputs.view.url}", file=sys.stderr)
        tracker = Tracker(site, model, settings, outputs.on_fix)
        outputs.tracks = tracker.pipeline.tracks
        radios.start(ranges.add if ranges else None)  # first, since a device takes a while to start too
        tracker.pipeline.warm_up()
        with stop_request() as stop, _unblocked_notices(stop):
            try:
                _track(radios, tracker, outputs, duration or math.inf, stop)
            finally:
                outputs.finish(stop)
        if failure := outputs.printer.failure:
            if is_closed_pipe(failure):  # the reader has had enough, as `head` does
                return
            raise failure
        if not any(driver.counts["ranges"] for driver in radios.drivers):
            raise InputError("; ".join(driver.fault(patience=0) for driver in radios.drivers))
    if not tracker.counts["positions"]:
        causes = [str(finding) for finding in tracker.pipeline.health.findings()]
        raise InputError("; ".join(["the ranges gave no position", *causes[:1]]))


def _devices(args: Namespace) -> list[DriverSettings]:
    count, given = len(args.port), {name: getattr(args, name) for name in PER_PORT if getattr(args, name)}
    for name, values in given.items():
        if len(values) not in (1, count):
            raise InputError(f"give --{name} once, or once for each --port, not {len(values)} times")
    if args.anchors and "dwm3001" not in args.device:
        log.warning("--anchors has no effect: it is for dwm3001")
    return [
        DriverSettings(port=port, **{name: values[index % len(values)] for name, values in given.items()})
        for index, port in enumerate(args.port)
    ]


def _check_logs(args: Namespace) -> None:
    from twaa_uwb_localization.files.atomic import STANDARD_OUTPUT, check_output

    taken = [Path(port).resolve() for port in args.port]
    for flag in ("out", "log"):
        if path := getattr(args, flag):
            check_output(path, [args.site, args.model, args.floor_plan])
            if path.is_dir() or path.resolve() in taken or str(path) in STANDARD_OUTPUT:
                raise InputError(f"--{flag} must name a file of its own to write, not {path}")
            taken.append(path.resolve())


@contextmanager
def _unblocked_notices(stop: Event) -> Iterator[None]:
    """Standard error may lead into the same unread pipe."""
    printer: Any = Printer(stream := sys.stderr)
    handlers: list[Any] = [each for each in logging.root.handlers if getattr(each, "stream", None) is stream]
    for handler in handlers:
        handler.setStream(printer)
    try:
        yield
    finally:
        for handler in handlers:
            handler.setStream(stream)
        printer.drain(stop)


class _Outputs:
    def __init__(self, positions: Logbook | None, view: LiveView | None, consumers: Consumers) -> None:
        self.consumers = consumers
        self.tracks: dict[str, Track] = {}
        self.positions, self.view, self.printer = positions, view, Printer(sys.stdout)
        self._told: dict[object, float] = {}

    def on_fix(self, solver: Solver, fix: Record, rows: Records) -> None:
        from twaa_uwb_localization.files.logs.positions import as_row, fix_cells
        from twaa_uwb_localization.view.solved import round_news

        cells = fix_cells(solver.body, fix, solver.site)
        if self.positions:  # first, so that a kill leaves no printed fix out of the log
            self.positions.write(as_row(cells))
        cells["resets"] = int(fix["resets"])
        self.printer.write(json.dumps(cells) + "\n")
        self.consumers.tell(fix, cells)
        self._tell_events(self.tracks[solver.body])
        if self.view:
            self.view.tell(*round_news(solver, fix, rows))

    def _tell_events(self, track: Track) -> None:
        for event in track.events():
            self.printer.write(json.dumps(cells := event.cells()) + "\n")
            self.consumers.tell_event(cells)

    def finish(self, stop: Event) -> None:
        printer = self.printer
        printer.drain(stop)
        if printer.printed < printer.given and not printer.failure:
            log.warning("%d fixes were not printed: the output was not read", printer.given - printer.printed)

    def report(self, radios: Radios, tracker: Tracker) -> None:
        """Judge the ranges since the last report, and tell what is wrong."""
        from twaa_uwb_localization.view.scene import Notices
        from twaa_uwb_localization.view.solved import close_window

        self.consumers.report()
        for track in self.tracks.values():
            track.expire(time.time())
            self._tell_events(track)
        now = time.monotonic()
        self._told = {key: then for key, then in self._told.items() if now - then < REPEAT_AFTER}
        checkup = close_window(tracker.pipeline.health)
        faults = dict(enumerate(radios.faults()))
        if radios.dropped:
            faults[-1] = f"{radios.dropped} reports were dropped, since they come faster than they are solved"
        if self.printer.is_full:
            faults[-2] = "fixes are not printed, since the output is not read fast enough"
        for index, fault in faults.items():
            if not fault:
                if self._told.pop(index, None):
                    log.warning("%s sends ranges again", radios.drivers[index].port.path)
            elif self._told.setdefault(index, now) == now:
                log.warning("%s", fault)
        for subject, words in checkup.findings.items():
            if len(self._told) < MOST_FINDINGS and self._told.setdefault(subject, now) == now:
                log.warning("%s: %s", subject, words)
        if self.view:
            self.view.tell(checkup, Notices("devices", tuple(filter(None, faults.values()))))


def _track(radios: Radios, tracker: Tracker, outputs: _Outputs, duration: float, stop: Event) -> None:
    from twaa_uwb_localization.view.scene import HEALTH_WINDOW

    def take(timeout: float) -> bool:
        if arrival := radios.next(timeout):
            tracker.add(*arrival)
        return bool(arrival)

    began = reported = time.monotonic()
    while not (stop.is_set() or outputs.printer.failure) and time.monotonic() - began < duration:
        if not take(0.0):  # a round is overdue only if nothing waits that could belong to it
            tracker.flush()
            take(TICK)
        if time.monotonic() - reported >= HEALTH_WINDOW:
            outputs.report(radios, tracker)
            reported = time.monotonic()
    radios.stop()
    while take(0.0):
        pass
    tracker.flush(everything=True)
