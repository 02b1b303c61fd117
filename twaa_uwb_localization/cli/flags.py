"""Command-line flags derived from settings."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any, TypeVar

from twaa_uwb_localization.settings import Settings

S = TypeVar("S", bound=Settings)


def add_flags(parser: ArgumentParser, settings: type[Settings]) -> None:
    for name, spec in settings.specs().items():
        kind: dict[str, Any] = {"type": type(spec.default), "choices": spec.choices or None}
        if isinstance(spec.default, bool):
            kind = {"action": BooleanOptionalAction}
        shown = f" (default: {spec.default})" if spec.default != "" else ""
        text = (spec.description + shown).replace("%", "%%")
        parser.add_argument("--" + name.replace("_", "-"), default=spec.default, help=text, **kind)


def from_flags(args: Namespace, settings: type[S]) -> S:
    return settings(**{name: getattr(args, name) for name in settings.specs()})
