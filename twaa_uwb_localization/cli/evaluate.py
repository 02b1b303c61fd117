"""twaa-uwb evaluate"""

from __future__ import annotations

import math
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twaa_uwb_localization.cli.sources import (
    MOTION_FLAGS,
    SOURCE_FLAGS,
    TRACKER_FLAGS,
    add_source_flags,
    run_from_flags,
)
from twaa_uwb_localization.cli.unused import add_watched_flags, from_watched_flags, say_unused
from twaa_uwb_localization.correction.settings import LocateSettings, StageSettings
from twaa_uwb_localization.doa.settings import METHODS as BEARING_METHODS
from twaa_uwb_localization.doa.settings import DoaSettings
from twaa_uwb_localization.errors import InputError

if TYPE_CHECKING:
    from twaa_uwb_localization.evaluation.comparison import Comparison
    from twaa_uwb_localization.evaluation.inputs import Inputs
    from twaa_uwb_localization.files.run_parts import Recording

POSITION_METHODS = ("ls", "tracker", "smooth")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="a bag, run folder, ranges CSV or frames file, and any estimates from `locate` or `doa`; "
        "or estimates followed by their truth",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("report.html"),
        metavar="FILE",
        help="the report (default: report.html)",
    )
    parser.add_argument("--title", default="Localization report", metavar="TEXT", help="the report's heading")
    parser.add_argument(
        "--method",
        nargs="+",
        action="extend",
        default=[],
        choices=(*POSITION_METHODS, *BEARING_METHODS),
        metavar="NAME",
        help=f"methods to run and compare: {', '.join((*POSITION_METHODS, *BEARING_METHODS))} "
        "(default: ls, tracker and hsnn_soft, where no result is recorded or given)",
    )
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        metavar="FILE",
        help="a range model for the position methods, or none; repeat it to compare models",
    )
    parser.add_argument("--models", metavar="DIR", help=DoaSettings.specs()["models"].help)
    add_watched_flags(parser, StageSettings)
    add_source_flags(parser, truth=True)


def run(args: Namespace) -> None:
    from twaa_uwb_localization.evaluation.inputs import read_inputs
    from twaa_uwb_localization.evaluation.report import summary, write_report
    from twaa_uwb_localization.files.atomic import check_output
    from twaa_uwb_localization.files.fields.layout import Layout, parse_fields

    def read_run(path: Path, truth: list[str]) -> Recording:
        return run_from_flags(path, Namespace(**vars(args) | {"truth": truth}), outputs=True)

    if not args.pose_fields and _names_positions(args):
        args.pose_fields, args.fields = args.fields, None
    fields = parse_fields(args.pose_fields or "")
    layout = Layout(fields, args.time_unit or "") if fields else None
    inputs = read_inputs(
        args.inputs, args.truth or [], args.site, read_run, layout, bool(args.fields or args.device)
    )
    if not inputs.recording:
        used = ("pose_fields", "time_unit") if layout else ()
        say_unused(
            args, "without a run, a bag or ranges", *(name for name in SOURCE_FLAGS if name not in used)
        )
    check_output(args.out, [*inputs.files, *args.model])
    comparison = inputs.comparison()
    _add_position_methods(comparison, inputs, args)
    _add_bearing_methods(comparison, inputs, args)
    if not (comparison.positions or comparison.bearings):
        if inputs.recording and not inputs.estimates:
            run_from_flags(args.inputs[0], args)  # as `locate` reads it, which names what is missing
        raise InputError(f"{args.inputs[0]} holds nothing to evaluate")
    write_report(args.out, comparison, args.title, inputs.description)
    print(summary(comparison), f"Report: {args.out}", sep="\n\n")


def _names_positions(args: Namespace) -> bool:
    """Whether --fields is meant for positions, as it is where the first input holds them."""
    from twaa_uwb_localization.files.fields.layout import parse_fields
    from twaa_uwb_localization.files.logs.tum import FIELDS
    from twaa_uwb_localization.files.run_parts import is_bag
    from twaa_uwb_localization.files.tables.columns import has_columns

    fields, first = parse_fields(args.fields or ""), args.inputs[0]
    if not (fields and fields.keys() <= {*FIELDS} and first.is_file()) or is_bag(first):
        return False
    return first.suffix.lower() == ".tum" or has_columns(first, "xy") or "x" in fields


def _add_position_methods(comparison: Comparison, inputs: Inputs, args: Namespace) -> None:
    methods = [method for method in dict.fromkeys(args.method) if method in POSITION_METHODS]
    recording = inputs.recording
    has_ranges = recording and (len(recording.ranges.time) or recording.tdoa) and recording.site.anchors
    if not (recording and (has_ranges or recording.external)):
        if methods or args.model:
            raise InputError("the position methods need ranges and a site: give a bag or a run, and --site")
        _say_no_method_runs(args, *(MOTION_FLAGS if recording else ()))
        return
    if not methods and (args.model or not (args.method or inputs.estimates or comparison.positions)):
        methods = ["ls", "tracker"] if has_ranges else ["tracker"]
    if not methods:
        _say_no_method_runs(args, *MOTION_FLAGS)
        if has_ranges and comparison.positions and not comparison.truth:
            _add_raw_checkup(comparison, recording)
        return
    if methods == ["ls"]:
        say_unused(args, "on ls, which solves each round alone", *TRACKER_FLAGS)

    from twaa_uwb_localization.evaluation.checkup import check_up
    from twaa_uwb_localization.files.models import read_range_model
    from twaa_uwb_localization.pipeline import locate_all

    shared = from_watched_flags(args, StageSettings)
    count = len(recording.ranges.time) + (len(recording.tdoa.time) if recording.tdoa else 0)
    for file in args.model or ["none"]:
        model = None if file == "none" else read_range_model(Path(file))
        name = (
            _model_name(file, args.model)
            if model
            else shared.correction * (shared.correction == "range_bias")
        )
        for method in methods:
            settings = LocateSettings(**vars(shared), method="ls" if method == "ls" else "tracker")
            label = f"{method} + {name}" if name else method
            with _progress(label, count) as bar:
                fixes = locate_all(recording, model, settings, smooth=method == "smooth", progress=bar.update)
            comparison.add_positions(label, fixes)
        if has_ranges and (name or not comparison.checkup):
            comparison.checkup = check_up(recording, model, LocateSettings(**vars(shared)))
        if name and comparison.checkup:
            comparison.add_ranges(name, comparison.checkup.corrected)


def _add_raw_checkup(comparison: Comparison, recording: Recording) -> None:
    """Recorded fixes say nothing of each anchor, and with no truth nothing else does."""
    from twaa_uwb_localization.evaluation.checkup import check_up
    from twaa_uwb_localization.records import Run

    if not any(math.isnan(sum(anchor.position)) for anchor in recording.site.anchors.values()):
        raw = Run(recording.site, recording.ranges, tdoa=recording.tdoa)
        comparison.checkup = check_up(raw, None, LocateSettings())


def _say_no_method_runs(args: Namespace, *further: str) -> None:
    say_unused(args, "unless --method runs a position method", *StageSettings.specs(), *further)


def _add_bearing_methods(comparison: Comparison, inputs: Inputs, args: Namespace) -> None:
    methods = [method for method in dict.fromkeys(args.method) if method in BEARING_METHODS]
    if not (args.method or inputs.estimates or comparison.bearings) and inputs.frames:
        methods = [DoaSettings().method]
    if not set(methods) - {"root_music"}:
        say_unused(args, "unless --method runs a direction network", "models")
    if not methods:
        return
    if not inputs.frames:
        raise InputError(
            f"{methods[0]} needs correlation frames: give a bag or a run that has them, or a .npz"
        )

    from twaa_uwb_localization.doa.estimator import DoaEstimator
    from twaa_uwb_localization.files.bags.frames import read_bag_frames
    from twaa_uwb_localization.files.logs.frames import read_frames
    from twaa_uwb_localization.files.models import load_doa_models
    from twaa_uwb_localization.files.run_parts import is_bag

    if is_bag(inputs.frames):
        frames = read_bag_frames(inputs.frames, None, args.namespace, bool(args.receive_times))
    else:
        frames = read_frames(inputs.frames)
    for method in methods:
        settings = DoaSettings(method=method, models=args.models or "")
        with _progress(method, len(frames.time)) as bar:
            bearings = DoaEstimator(settings, load_doa_models(settings)).run(frames, bar.update)
        comparison.add_bearings(method, bearings)


def _model_name(file: str, files: list[str]) -> str:
    stem = Path(file).stem
    return stem if sum(Path(other).stem == stem for other in files) == 1 else file


def _progress(label: str, total: int) -> Any:
    from tqdm import tqdm

    return tqdm(desc=label, total=total, unit_scale=True, delay=1, leave=False, disable=None)
