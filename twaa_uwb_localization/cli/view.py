"""`twaa-uwb view`: a run or bag in the browser, with a time slider."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twaa_uwb_localization.cli.sources import MOTION_FLAGS, TRACKER_FLAGS, add_source_flags, run_from_flags
from twaa_uwb_localization.cli.stopping import stop_request
from twaa_uwb_localization.cli.unused import add_watched_flags, from_watched_flags, say_unused
from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.errors import InputError, one_line
from twaa_uwb_localization.view.settings import ViewSettings, check_installed

if TYPE_CHECKING:
    from twaa_uwb_localization.files.run_parts import Recording
    from twaa_uwb_localization.records import Floats


def add_view_flags(parser: ArgumentParser, optional: bool) -> None:
    group: Any = parser.add_argument_group("the view in the browser")
    if optional:
        group.add_argument("--view", action="store_true", help="serve the live view")
    add_watched_flags(group, ViewSettings)


def view_from_flags(args: Namespace) -> ViewSettings | None:
    if not getattr(args, "view", True):
        say_unused(args, "without --view", *ViewSettings.specs())
        return None
    check_installed()
    return from_watched_flags(args, ViewSettings)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run", type=Path, metavar="RUN", help="a ranges or TDoA CSV, a run folder, a bag or a log"
    )
    parser.add_argument("--model", type=Path, metavar="FILE", help="a range model from `calibrate`")
    parser.add_argument("--play", action="store_true", help="play from the start, not wait at the end")
    add_view_flags(parser, optional=False)
    add_watched_flags(parser, LocateSettings)
    add_source_flags(parser, truth=True)


def run(args: Namespace) -> None:
    shown, settings = view_from_flags(args), from_watched_flags(args, LocateSettings)
    assert shown
    from tqdm import tqdm

    from twaa_uwb_localization.files.models import read_range_model
    from twaa_uwb_localization.view.page import Page
    from twaa_uwb_localization.view.player import Player
    from twaa_uwb_localization.view.replay import Replay

    if settings.method == "ls":
        say_unused(args, "on ls, which solves each round alone", *TRACKER_FLAGS)
    if settings.correction != "model":
        say_unused(args, f"with --correction {settings.correction}", "model")
    model = read_range_model(args.model) if args.model else None
    recording = run_from_flags(args.run, args, outputs=True)
    if not (recording.site.anchors or recording.external):
        raise InputError(f"{args.run} does not say where the anchors are: give --site")
    recording, elements = _with_array(recording, args)
    choices = ("model", "site", "bearings", *MOTION_FLAGS, *LocateSettings.specs())
    recorded = all(getattr(args, name) is None for name in choices)
    with tqdm(total=len(recording.ranges.time), unit=" ranges", delay=1, leave=False, disable=None) as bar:
        replay = Replay(
            recording,
            model,
            settings,
            recorded=recorded,
            trail=shown.trail,
            elements=elements,
            progress=bar.update,
        )
    with closing(Page(recording.site, shown, replay.label, replay.corners)) as page, stop_request() as stop:
        player = Player(page, replay, args.play)
        print(f"The view is at {page.server.url} (Ctrl-C ends it)", file=sys.stderr)
        page.show(player.moment, stop.is_set)


def _with_array(recording: Recording, args: Namespace) -> tuple[Recording, Floats | None]:
    """Frames tell the array's shape, and give the bearings where none are recorded."""
    if not recording.outputs.has_frames or args.bearings == "none":
        return recording, None
    from twaa_uwb_localization.doa.beam import line_positions
    from twaa_uwb_localization.doa.estimator import DoaEstimator
    from twaa_uwb_localization.doa.settings import DoaSettings
    from twaa_uwb_localization.files.bags.frames import read_bag_frames
    from twaa_uwb_localization.files.logs.frames import read_frames
    from twaa_uwb_localization.files.models import load_doa_models
    from twaa_uwb_localization.files.run_parts import is_bag

    try:
        if is_bag(args.run):
            frames = read_bag_frames(args.run, None, args.namespace, bool(args.receive_times))
        else:
            frames = read_frames(args.run)
        if not recording.bearings:
            bearings = DoaEstimator(DoaSettings(), load_doa_models(DoaSettings())).run(frames)
            recording = replace(recording, bearings=bearings)
    except InputError as error:  # the positions can do without
        print(f"twaa-uwb: the array's frames are left out: {one_line(error)}", file=sys.stderr)
        return recording, None
    if frames.positions is None and frames.spacing:
        return recording, line_positions(frames.correlation.shape[1], sum(frames.spacing) / 2)
    return recording, frames.positions
