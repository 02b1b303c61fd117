"""The one exception that means "the input is wrong", as opposed to a bug, and the wording of messages."""

import logging
import re
from collections.abc import Sequence

# What a terminal would obey: control codes but for tab and newline, and overrides of the text's direction.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and, where it can, the fix."""


def listed(names: Sequence[str], most: int = 12) -> str:
    """For a message, which stays short however large the site is."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def printable(text: str) -> str:
    """With each control code spelled out, as Python spells it."""
    return _CONTROL.sub(lambda code: ascii(code[0])[1:-1], text)


def one_line(error: object) -> str:
    return " ".join(printable(str(error)).splitlines())


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return one_line(super().formatMessage(record))


def log_handler(form: str) -> logging.StreamHandler:
    """For notices on standard error, which may quote a user's ids."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(form))
    return handler
