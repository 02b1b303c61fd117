"""Standard output that takes any text, and outlives its reader."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from io import StringIO, TextIOWrapper
from typing import Any, TextIO

from twaa_uwb_localization.errors import printable


class ReaderLeft(Exception):
    """The program that took a command's whole result has had enough, as `head` does."""


def is_closed_pipe(error: OSError) -> bool:
    return error.errno in (errno.EPIPE, errno.EINVAL)  # the second is what Windows says


class Console:
    """A reader that leaves does not keep a command from writing its files."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._is_result = stream, False
        self._reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def carry_result(self) -> None:
        """What follows is a file's content, which is UTF-8 everywhere."""
        self._is_result = True
        self._reconfigure(encoding="utf-8")

    def write(self, text: str) -> int:
        with self._guard():
            self._stream.write(printable(text))
        return len(text)

    def flush(self) -> None:
        with self._guard():
            self._stream.flush()

    def _reconfigure(self, **options: Any) -> None:
        if isinstance(self._stream, TextIOWrapper):
            self._stream.reconfigure(**options)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            with open(os.devnull, "wb") as nowhere:  # or Python tries what is buffered again as it exits
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if not is_closed_pipe(error):
                raise
            if self._is_result:
                raise ReaderLeft from None


@contextmanager
def console() -> Iterator[Console]:
    stream: Any = Console(sys.stdout or StringIO())
    with redirect_stdout(stream), suppress(ReaderLeft):
        try:
            yield stream
        finally:
            stream.flush()
