"""twaa-uwb locate"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from twaa_uwb_localization.cli.flags import add_flags, from_flags
from twaa_uwb_localization.cli.outputs import prints_result
from twaa_uwb_localization.cli.sources import TRACKER_FLAGS, add_source_flags, run_from_flags
from twaa_uwb_localization.cli.unused import say_unused
from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "ranges",
        nargs="?",
        type=Path,
        metavar="RANGES",
        help="a ranges or TDoA CSV, a run folder, a bag or a log; none is needed with --external",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="a .csv, a .tum, or - to print CSV"
    )
    parser.add_argument("--visits", type=Path, metavar="FILE", help="a .csv of each visit to a zone")
    parser.add_argument("--body", metavar="NAME", help="locate this body alone (default: all)")
    parser.add_argument("--model", type=Path, metavar="FILE", help="a range model from `calibrate`")
    parser.add_argument("--smooth", action="store_true", help="use the whole log for every position")
    parser.add_argument(
        "--rate", type=float, metavar="HZ", help="rows at this rate, also through gaps, not one a round"
    )
    add_flags(parser, LocateSettings)
    add_source_flags(parser, truth=False)


def run(args: Namespace) -> None:
    from tqdm import tqdm

    from twaa_uwb_localization.building.visits import ZoneEvent, visits_of
    from twaa_uwb_localization.evaluation.places import dwell_table
    from twaa_uwb_localization.files.atomic import check_output
    from twaa_uwb_localization.files.logs.positions import write_positions
    from twaa_uwb_localization.files.logs.visits import write_visits
    from twaa_uwb_localization.files.models import read_range_model
    from twaa_uwb_localization.pipeline import locate

    settings = from_flags(args, LocateSettings)
    if settings.method == "ls":
        say_unused(args, "on ls, which solves each round alone", *TRACKER_FLAGS)
    model = read_range_model(args.model) if args.model else None
    recording = run_from_flags(args.ranges, args)
    for output in filter(None, [args.out, args.visits]):
        check_output(output, [*recording.inputs, args.model])
    if args.visits and not recording.site.zones:
        raise InputError("--visits needs `zones` in the site file")
    if args.visits and args.visits.resolve() == args.out.resolve():
        raise InputError("--visits and --out name the same file")
    events: list[ZoneEvent] = []
    total = None if args.body else len(recording.ranges.time)
    with tqdm(total=total, unit=" ranges", unit_scale=True, delay=1, disable=None) as bar:
        fixes = locate(
            recording,
            model,
            settings,
            only=args.body,
            smooth=args.smooth,
            rate=args.rate,
            progress=bar.update,
            on_events=events.extend,
        )
        write_positions(args.out, fixes)
    visits = visits_of(events)
    if args.visits:
        write_visits(args.visits, visits)
    if recording.site.zones:
        table = dwell_table(visits) if visits else "No zone was visited."
        print(table, file=sys.stderr if prints_result(args) else sys.stdout)
