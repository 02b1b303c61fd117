"""`twaa-uwb track`: live positions from UWB devices, without ROS."""

from __future__ import annotations

import gc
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
from twaa_uwb_localization.cli.ports import add_port_flags, gives_positions, ports_from_flags
from twaa_uwb_localization.cli.stopping import stop_request
from twaa_uwb_localization.cli.view import add_view_flags, view_from_flags
from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.live.printer import Printer
from twaa_uwb_localization.settings import Settings, setting

if TYPE_CHECKING:
    from twaa_uwb_localization.estimation.solver import Solver
    from twaa_uwb_localization.estimation.structs import Record, Records
    from twaa_uwb_localization.files.logs.logbook import Logbook
    from twaa_uwb_localization.live.inputs.radios import Radios
    from twaa_uwb_localization.live.notices import Announcer
    from twaa_uwb_localization.live.tracker import Tracker
    from twaa_uwb_localization.pipeline import Track
    from twaa_uwb_localization.view.live import LiveView

TICK = 0.02  # s
BREAK = (0.003, 0.03)  # s, least and most, for which judging gives way to the reports

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrackSettings(Settings):
    duration: float = setting(0.0, "how long to track; 0 for until Ctrl-C", unit="s", limits=(0, 1e7))


def add_arguments(parser: ArgumentParser) -> None:
    add_port_flags(parser)
    parser.add_argument(
        "--site", type=Path, required=True, metavar="FILE", help="the site file, or a CSV of id,x,y,z"
    )
    parser.add_argument("--model", type=Path, metavar="FILE", help="a range model from `calibrate`")
    parser.add_argument("--out", type=Path, metavar="FILE", help="log the positions to this .csv")
    parser.add_argument("--log", type=Path, metavar="FILE", help="log the measurements to this .csv")
    add_flags(parser, TrackSettings)
    add_flags(parser, LocateSettings)
    add_view_flags(parser, optional=True)
    add_consumer_flags(parser)


def run(args: Namespace) -> None:
    from twaa_uwb_localization.files.logs.logbook import MIXED_COLUMNS, RANGE_COLUMNS, Logbook
    from twaa_uwb_localization.files.logs.positions import columns_of
    from twaa_uwb_localization.files.models import read_range_model
    from twaa_uwb_localization.files.site import check_placed, read_draft
    from twaa_uwb_localization.live.inputs.radios import Radios
    from twaa_uwb_localization.live.tracker import Tracker
    from twaa_uwb_localization.view.live import LiveView

    settings, duration = from_flags(args, LocateSettings), from_flags(args, TrackSettings).duration
    shown, ports = view_from_flags(args), ports_from_flags(args)
    site = check_placed(read_draft(args.site), args.site)
    if not (site.anchors or gives_positions(ports)):
        raise InputError(f"{args.site} has no anchors")
    model = read_range_model(args.model) if args.model else None
    if model and settings.correction != "model":
        log.warning("the model is not used, since the correction is %s", settings.correction)
    _check_logs(args)
    with ExitStack() as stack:
        kinds = MIXED_COLUMNS if gives_positions(ports) else RANGE_COLUMNS
        ranges = args.log and stack.enter_context(closing(Logbook(args.log, kinds)))
        radios = stack.enter_context(closing(Radios(ports, site)))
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
        gc.freeze()  # a full collection over the imported libraries would hold up the fixes
        stack.callback(gc.unfreeze)
        with stop_request() as stop, _unblocked_notices(stop):
            try:
                _track(radios, tracker, outputs, duration or math.inf, stop)
            finally:
                outputs.finish(stop)
        if failure := outputs.printer.failure:
            if is_closed_pipe(failure):  # the reader has had enough, as `head` does
                return
            raise failure
        radios.check_heard()
    if not tracker.counts["positions"]:
        causes = [str(finding) for finding in tracker.pipeline.health.findings()]
        raise InputError("; ".join(["the ranges gave no position", *causes[:1]]))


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

    def report(self, announcer: Announcer, tracker: Tracker) -> None:
        """Judge the ranges since the last report, and tell what is wrong."""
        from twaa_uwb_localization.view.scene import Notices, Sleepers
        from twaa_uwb_localization.view.solved import close_window

        self.consumers.report()
        for track in self.tracks.values():
            track.expire(time.time())
            self._tell_events(track)
        checkup = close_window(tracker.pipeline.health)
        faults = announcer.tell(checkup.findings, self.printer.is_full)
        asleep = tracker.bodies_asleep(announcer.tell_sleepers())
        if self.view:
            self.view.tell(checkup, Notices("devices", faults), Sleepers(asleep))


def _track(radios: Radios, tracker: Tracker, outputs: _Outputs, duration: float, stop: Event) -> None:
    from twaa_uwb_localization.live.notices import Announcer
    from twaa_uwb_localization.view.scene import HEALTH_WINDOW

    def take(timeout: float) -> bool:
        if arrival := radios.next(timeout):
            tracker.add(*arrival)
        return bool(arrival)

    def catch_up() -> None:
        """It waits a moment even for nothing, since the threads that read need their turn too."""
        least, most = (time.monotonic() + seconds for seconds in BREAK)
        while not stop.is_set() and (now := time.monotonic()) < most and take(max(least - now, 0.0)):
            pass

    announcer = Announcer(radios)
    began = reported = time.monotonic()
    while not (stop.is_set() or outputs.printer.failure) and time.monotonic() - began < duration:
        if not take(0.0):  # a round is overdue only if nothing waits that could belong to it
            if radios.has_ended:
                break
            announcer.tell_losses()
            tracker.flush()
            take(TICK)
        if time.monotonic() - reported >= HEALTH_WINDOW:
            with tracker.health.yielding_to(catch_up):
                outputs.report(announcer, tracker)
            reported = time.monotonic()
    radios.stop()
    while take(0.0):
        pass
    tracker.flush(everything=True)
