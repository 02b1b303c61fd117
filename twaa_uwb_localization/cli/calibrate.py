"""twaa-uwb calibrate"""

from __future__ import annotations

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from twaa_uwb_localization.cli.sources import MOTION_FLAGS, add_source_flags, run_from_flags
from twaa_uwb_localization.cli.unused import add_watched_flags, from_watched_flags, say_unused
from twaa_uwb_localization.correction.settings import CalibrationSettings
from twaa_uwb_localization.errors import InputError

if TYPE_CHECKING:
    from twaa_uwb_localization.correction.tape import Stand
    from twaa_uwb_localization.records import Run


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="run folders, bags or ranges files")
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL", help="the ONNX file to write")
    parser.add_argument("--report", type=Path, metavar="FILE", help="default: MODEL, ending in .html")
    group = parser.add_argument_group("for a tag that stands still, in place of a truth")
    group.add_argument(
        "--at",
        nargs=3,
        type=float,
        action="append",
        metavar=("X", "Y", "Z"),
        help="where the tag's antenna is in the site; once for each RUN",
    )
    group.add_argument(
        "--distance",
        nargs=2,
        action="append",
        metavar=("ANCHOR", "METRES"),
        help="from the tag to an anchor, with no site; once for each RUN, or for each anchor of one RUN",
    )
    group.add_argument("--tag", metavar="ID", help="which tag, if a log has several")
    add_watched_flags(parser, CalibrationSettings)
    add_source_flags(parser, truth=True)


def run(args: Namespace) -> None:
    from twaa_uwb_localization.files.atomic import check_output

    settings = from_watched_flags(args, CalibrationSettings)
    if settings.kind != "paper":
        say_unused(args, "unless --kind is paper", "seed")
    taped = [anchor for anchor, _ in args.distance or ()]
    anchors = taped if len(taped) == len(args.runs) else [""] * len(args.runs)
    runs = [
        run_from_flags(path, args, site_needed=not taped, standing=bool(args.at or taped), anchor=anchor)
        for path, anchor in zip(args.runs, anchors, strict=True)
    ]
    inputs = [path for recording in runs for path in recording.inputs]
    check_output(args.out, inputs)
    if args.at or args.distance:
        unused = ["truth", "report", *MOTION_FLAGS, "bearings", *["kind"] * (settings.kind != "offsets")]
        say_unused(args, "for a standing tag", *unused, *["seed"] * (settings.kind == "paper"))
        _standing(runs, args)
        return
    say_unused(args, "without --at or --distance", "tag")
    without = [str(path) for path, recording in zip(args.runs, runs, strict=True) if not recording.truth]
    if len(without) == len(runs) and settings.kind != "paper":
        say_unused(args, "without a truth", "report", *["kind"] * (settings.kind != "offsets"))
        _without_truth(runs, args.out)
        return
    if without:
        raise InputError(f"no truth in {', '.join(without)}: give one with --truth, or leave that run out")
    say_unused(args, "with a truth, which gives the motion", "imu", "odometry", "external", "bearings")
    report = args.report or args.out.with_suffix(".html")
    check_output(report, inputs)
    if report.resolve() == args.out.resolve():
        raise InputError(f"the model and its report would both be {report}: end the model's name in .onnx")
    _with_truth(runs, settings, args.out, report)


def _with_truth(runs: Sequence[Run], settings: CalibrationSettings, out: Path, report: Path) -> None:
    from tqdm import tqdm

    from twaa_uwb_localization.correction.calibration import STEPS, calibrate
    from twaa_uwb_localization.evaluation.calibration_report import (
        advice,
        building_text,
        calibration_page,
        trend_text,
        validation_table,
    )
    from twaa_uwb_localization.files.models import save_model

    with tqdm(total=STEPS, desc="calibrating", leave=False, disable=None) as bar:
        calibration = calibrate(runs, settings, bar.update)
    save_model(out, calibration.network)
    calibration_page(calibration, out.name).write(report)
    print("Mean absolute range error on held-out stretches of time:")
    print(
        validation_table(calibration),
        trend_text(calibration.offsets),
        *building_text(calibration),
        advice(calibration),
        f"Wrote {out} and {report}",
        sep="\n",
    )


def _standing(runs: Sequence[Run], args: Namespace) -> None:
    from twaa_uwb_localization.correction.tape import calibrate_standing, in_metres
    from twaa_uwb_localization.evaluation.calibration_report import standing_table, trend_text
    from twaa_uwb_localization.files.models import save_model

    stands = [stand if args.range_unit else in_metres(stand) for stand in _stands(runs, args)]
    network, offsets, samples = calibrate_standing(stands, placed=bool(args.at))
    save_model(args.out, network)
    print(standing_table(offsets, samples), trend_text(offsets), sep="\n")
    print(f"Any other anchor gets {offsets.common:+.3f} m.", f"Wrote {args.out}", sep="\n")


def _stands(runs: Sequence[Run], args: Namespace) -> list[Stand]:
    from twaa_uwb_localization.correction.tape import Stand
    from twaa_uwb_localization.files.run_parts import heard_tags

    if args.at and args.distance:
        raise InputError("give either --at or --distance")
    flag, given = ("--at", args.at) if args.at else ("--distance", args.distance)
    logs = list(zip(map(str, args.runs), runs, strict=True))
    if len(logs) == 1 and args.distance and len(dict(given)) == len(given):
        logs *= len(given)
    if len(logs) != len(given):
        raise InputError(f"give {flag} once for each log, in their order: there are {len(logs)} logs")
    stands = []
    for (name, recording), words in zip(logs, given, strict=True):
        heard = heard_tags(recording.ranges, None)
        tags = [tag for tag in heard if args.tag in (None, tag)]
        if len(tags) != 1:
            found = (
                f"has several tags, or not that one: name one of {', '.join(heard[:10])} with --tag"
                if heard
                else "has no two-way ranges"
            )
            raise InputError(f"{name} {found}")
        if args.distance:
            stands.append(Stand.taped(name, recording.ranges, tags[0], words[0], _metres(words[1])))
        elif math.isfinite(sum(words)):
            stands.append(Stand(name, recording.ranges, tags[0], tuple(words), recording.site.anchors))
        else:
            raise InputError("--at takes three numbers, in metres")
    return stands


def _metres(text: str) -> float:
    with suppress(ValueError):
        if 0 < (distance := float(text)) < math.inf:
            return distance
    raise InputError(f"--distance takes an anchor and a number of metres above 0, not {text!r}")


def _without_truth(runs: Sequence[Run], out: Path) -> None:
    from tqdm import tqdm

    from twaa_uwb_localization.correction.walks_alone import calibrate_walks
    from twaa_uwb_localization.evaluation.calibration_report import walls_text
    from twaa_uwb_localization.evaluation.table import Table, metres
    from twaa_uwb_localization.files.models import save_model

    steps = sum(len(recording.site.bodies) for recording in runs) + 1
    with tqdm(total=steps, desc="calibrating", leave=False, disable=None) as bar:
        network, offsets, sigmas, wall_delays = calibrate_walks(runs, bar.update)
    save_model(out, network)
    rows = [
        [name, metres(offsets.common + offset), metres(sigmas.get(name, math.nan))]
        for name, offset in offsets.anchors.items()
    ]
    print("No truth, so these are the offsets that the tracker learned:")
    print(Table(["anchor", "offset", "sigma"], rows).known())
    if wall_delays is not None:
        print(walls_text(wall_delays))
    print(f"Wrote {out}")
