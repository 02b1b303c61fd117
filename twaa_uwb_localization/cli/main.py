"""Entry point. Each command is a module with `add_arguments(parser)` and `run(args)`.

A command imports what is heavy inside `run`, so that `--help` stays quick.
"""

import logging
import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from twaa_uwb_localization.cli.console import Console, console
from twaa_uwb_localization.cli.outputs import check_output_names, prints_result
from twaa_uwb_localization.errors import InputError, log_handler, one_line

COMMANDS = {
    "demo": "run the whole chain on a simulated wearer, and report its errors",
    "locate": "turn ranges into positions",
    "doa": "turn correlation frames into bearings",
    "calibrate": "fit a range correction to your own runs",
    "train": "fit the direction networks for an array",
    "evaluate": "score a bag or an estimate against the truth, and write a report",
    "listen": "check a UWB device and log its ranges",
    "simulate": "write a simulated run of a site",
    "plan": "choose where to hang anchors, and predict the error",
    "survey": "find the anchors' positions from a walk",
    "track": "print live positions from UWB devices, as JSON lines",
    "view": "show a run or bag in the browser",
}


class StoreOnce(Action):
    """Like argparse's `store`, but it tells of a value that a later one replaces."""

    def __call__(self, parser: ArgumentParser, args: Namespace, values: Any, flag: str | None = None) -> None:
        if (earlier := vars(self).setdefault("earlier", values)) != values:
            print(one_line(f"twaa-uwb: {flag} is given twice: {earlier} has no effect"), file=sys.stderr)
        setattr(args, self.dest, values)


class Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, StoreOnce)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {one_line(message)} (see --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    try:
        with console() as output:
            _run(list(sys.argv[1:] if argv is None else argv), output)
    except (InputError, OSError) as error:
        print("twaa-uwb:", one_line(error), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _run(words: list[str], output: Console) -> None:
    parser = Parser(prog="twaa-uwb", description="Indoor position and gateway bearing.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = import_module(f"{__package__}.{name}")
            module.add_arguments(command)
    args = parser.parse_args(words)
    logging.basicConfig(handlers=[log_handler("twaa-uwb: %(message)s")])
    if sys.stderr.isatty():
        logging.getLogger("twaa_uwb_localization").setLevel(logging.INFO)
    check_output_names(args)
    if prints_result(args):
        output.carry_result()
    module.run(args)
