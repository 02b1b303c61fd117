"""twaa-uwb plan"""

import logging
import math
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from twaa_uwb_localization.cli.flags import add_flags, from_flags
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.planning.settings import PlanSettings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--site", type=Path, metavar="FILE", help="the site, which need have no anchors")
    parser.add_argument(
        "--count", type=int, required=True, metavar="N", help="anchors to add; 0 judges the site as it is"
    )
    parser.add_argument(
        "--height", type=float, metavar="METRES", help="of the new anchors, above their floor"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the new site file; a page goes beside it"
    )
    group = parser.add_argument_group("the area; by default all that is inside the building")
    group.add_argument(
        "--outline", metavar='"X,Y X,Y ..."', help="its corners in order, or two of a rectangle"
    )
    for kind in ("zone", "floor"):
        text = f"serve only this {kind}; may be repeated"
        group.add_argument(f"--{kind}", action="extend", nargs="+", default=[], metavar="NAME", help=text)
    add_flags(parser, PlanSettings)


def run(args: Namespace) -> None:
    from tqdm import tqdm

    from twaa_uwb_localization.evaluation.plan_report import gains_table, headline, write_plan_report
    from twaa_uwb_localization.files.atomic import check_output
    from twaa_uwb_localization.files.site import MAX_BEACONS, check_placed, read_draft, write_site
    from twaa_uwb_localization.planning.area import Scope
    from twaa_uwb_localization.planning.planner import plan
    from twaa_uwb_localization.site import Site

    settings, page = from_flags(args, PlanSettings), args.out.with_suffix(".html")
    if not (args.site or args.outline):
        raise InputError("give --site, or the --outline of an empty hall")
    scope = Scope(_corners(args.outline or ""), args.zone, args.floor)
    site = check_placed(read_draft(args.site), args.site) if args.site else Site({}, {})
    if len(site.anchors) + args.count > MAX_BEACONS:
        raise InputError(f"a site holds at most {MAX_BEACONS} anchors")
    for output in (args.out, page):
        check_output(output, [args.site, *(floor.map.path for floor in site.storeys if floor.map)])
    with tqdm(desc="planning", unit=" steps", delay=1, leave=False, disable=None) as bar:
        result = plan(site, args.count, args.height, settings, scope, bar.update)
    write_site(args.out, result.site)
    print(gains_table(result, settings), *map(": ".join, headline(result, settings)), sep="\n")
    print(f"Wrote {args.out}")
    if args.out.is_file():  # not beside /dev/stdout
        write_plan_report(page, result, settings, str(args.site or ""))
        print(f"Drew the plan in {page}")
    for notice in result.notices:
        logging.warning("%s", notice)


def _corners(text: str) -> list[tuple[float, float]]:
    """Brackets and semicolons may set them apart, so that a zone's polygon can be pasted."""
    try:
        numbers = [float(word) for word in re.findall(r"[^\s,;()\[\]]+", text)]
        if all(map(math.isfinite, numbers)):
            return list(zip(numbers[::2], numbers[1::2], strict=True))
    except ValueError:
        pass
    raise InputError(f'--outline {text!r} is not a list of corners in metres, such as "0,0 20,0 20,10 0,10"')
