"""Outputs that take an old file's place only once they are whole, and do not destroy it."""

import filecmp
import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from twaa_uwb_localization.errors import InputError

STANDARD_OUTPUT = ("-", "/dev/stdout")

log = logging.getLogger(__name__)


def check_output(path: Path, inputs: Iterable[Path | str | None]) -> None:
    """Refuse an output that is one of the inputs, under any name."""
    for source in inputs:
        if source and path.is_file() and Path(source).exists() and path.samefile(source):
            raise InputError(f"{path} is an input and would be overwritten: choose another output")


def set_aside(path: Path) -> Path:
    """Rename NAME.EXT to NAME.1.EXT, or the next free number."""
    names = (path.with_stem(f"{path.stem}.{number}") for number in count(1))
    older = path.rename(next(name for name in names if not (name.exists() or name.is_symlink())))
    log.warning("the earlier %s is now %s", path.name, older)
    return older


@contextmanager
def replacing(path: Path, rerun: bool = False) -> Iterator[Path]:
    """Yield a scratch path with the same name; it becomes `path` if the block succeeds.

    A different file of that name is set aside. With `rerun`, one that has the same first line is not: it is
    an earlier result of the same kind, which can be made again.
    """
    if path.is_char_device() or path.is_fifo():  # /dev/stdout must not be replaced
        yield path
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
        scratch = Path(folder, path.name)
        yield scratch
        if target.is_file():
            shutil.copymode(target, scratch)
            is_earlier_result = rerun and _first_line(target) == _first_line(scratch)
            if target.stat().st_size and not (is_earlier_result or filecmp.cmp(target, scratch, False)):
                set_aside(target)
        scratch.replace(target)


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(1000)
