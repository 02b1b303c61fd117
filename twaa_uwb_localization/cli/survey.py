"""twaa-uwb survey"""

from __future__ import annotations

import logging
from argparse import ArgumentParser, Namespace
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING

from twaa_uwb_localization.cli.sources import add_source_flags, run_from_flags
from twaa_uwb_localization.cli.unused import add_watched_flags, from_watched_flags, say_unused
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.survey.settings import SurveySettings

if TYPE_CHECKING:
    from twaa_uwb_localization.records import Run


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("walk", type=Path, metavar="RUN", help="a run folder, a bag or a ranges file")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the new site file; a drawing goes beside it"
    )
    group = parser.add_argument_group("what you have measured")
    for flag, words, text in (
        ("--distance", ("A", "B", "METRES"), "the straight line between two anchors; may be repeated"),
        ("--height", ("A", "METRES"), "an anchor's height; may be repeated, and `all` names every anchor"),
    ):
        group.add_argument(flag, nargs=len(words), action="append", default=[], metavar=words, help=text)
    group.add_argument(
        "--body-height", nargs=2, metavar=("LOW", "HIGH"), help="bounds on every body's height"
    )
    add_watched_flags(parser, SurveySettings)
    add_source_flags(parser, truth=False)


def run(args: Namespace) -> None:
    from tqdm import tqdm

    from twaa_uwb_localization.evaluation.survey_report import survey_table, write_survey_report
    from twaa_uwb_localization.files.atomic import check_output
    from twaa_uwb_localization.files.site import write_site
    from twaa_uwb_localization.survey.givens import Measured
    from twaa_uwb_localization.survey.surveyor import STEPS, survey

    settings, bounds = from_watched_flags(args, SurveySettings), args.body_height
    heights: dict[str, float] = {}
    for name, text in args.height:
        if name in heights:
            raise InputError(f"--height is given twice for {name}")
        heights[name] = _metres(text, "--height")
    measured = Measured(
        [(first, second, _metres(text, "--distance")) for first, second, text in args.distance],
        heights,
        bounds and (_metres(bounds[0], "--body-height"), _metres(bounds[1], "--body-height")),
    )
    drawing = args.out.with_suffix(".html")
    recording = run_from_flags(args.walk, args, site_needed=False)
    for output in (args.out, drawing):
        check_output(output, recording.inputs)
    for name in (*recording.ranges.anchors, *recording.ranges.tags):
        if not name.isprintable():
            raise InputError(f"a site file cannot hold the id {name!a}: rename it in {args.walk}")
    _say_unused(args, recording)
    with tqdm(total=STEPS, desc="surveying", delay=1, leave=False, disable=None) as bar:
        result = survey(recording, settings, measured, bar.update)
    write_site(args.out, result.site)
    print(survey_table(result, recording.site), *result.frame, f"Wrote {args.out}", sep="\n")
    if args.out.is_file():  # not beside /dev/stdout
        write_survey_report(drawing, result, recording.site, str(args.walk))
        print(f"Drew the layout in {drawing}")
    for notice in result.notices:
        logging.warning("%s", notice)


def _say_unused(args: Namespace, recording: Run) -> None:
    anchors = recording.site.anchors.values()
    say_unused(args, "on a survey", "imu", "external", "bearings")
    for used, reason, name in (
        (recording.odometry, "on a survey, unless it is odometry", "orientation"),
        (args.distance, "with no --distance", "distance_sigma"),
        (any(isfinite(one.position[0]) for one in anchors), "with no rough positions", "rough_sigma"),
        (args.height or any(isfinite(one.position[2]) for one in anchors), "with no heights", "height_sigma"),
    ):
        if not used:
            say_unused(args, reason, name)


def _metres(text: str, flag: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{flag}: {text!r} is not a number of metres, such as 2.5") from None
