"""The rows below a header, through pandas, less those that are not data."""

import io
import logging
import re
from collections.abc import Iterator, Sequence
from operator import methodcaller
from pathlib import Path
from typing import Any

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.tables.header import Header
from twaa_uwb_localization.files.tables.objects import object_lines
from twaa_uwb_localization.files.tables.text import (
    COMMENT_MARKS,
    bare_cells,
    cells_of,
    line_blocks,
    without_comment,
)

_BLOCK = 1 << 21  # characters
_DECIMALS = re.compile(r"[.,](\d*)$")

_log = logging.getLogger(__name__)


class Block:
    """Some rows of a table. Each is indexed by the number of its line."""

    def __init__(self, path: Path, header: Header, numbers: Sequence[int], lines: list[str]) -> None:
        self._path, self._separator, self._numbers = path, header.separator, numbers
        self._text = "\n".join([header.separator.join(map(str, range(len(header.cells)))), *lines, ""])

    def read(self, texts: set[int], numbers: set[int], spelt: set[int]) -> Any:
        """A data frame of these columns. The numbers that are `spelt` stay text too."""
        import pandas as pd  # slow to import

        try:
            rows = pd.read_csv(
                io.StringIO(self._text),
                sep=r"\s+" if self._separator == " " else self._separator,
                usecols=sorted(texts | numbers),
                dtype={str(place): object for place in texts | spelt},
                na_values={str(place): ["", "nan", "NaN"] for place in numbers - texts},
                keep_default_na=False,
                index_col=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
            ).rename(columns=int)
            rows.index = self._numbers
        except ValueError as error:
            raise InputError(
                f"{self._path} is no table, at or below line {self._numbers[0]}: {error}"
            ) from None
        return rows[rows[list(numbers)].notna().any(axis=1) | (rows[list(texts)] != "").any(axis=1)]


def data_blocks(path: Path, header: Header) -> Iterator[Block]:
    blocks = object_lines(path, header.cells) if header.is_json else _data_lines(path, header)
    return (Block(path, header, numbers, lines) for numbers, lines in blocks if lines)


def _data_lines(path: Path, header: Header) -> Iterator[tuple[Sequence[int], list[str]]]:
    first = 1
    for *lines, unended in line_blocks(path, _BLOCK):
        titles = min(max(header.line + 1 - first, 0), len(lines))
        first, lines = first + titles, lines[titles:]
        if unended.strip() and first > header.line:
            lines.append(unended)
            if _is_cut(lines, header):
                lines.pop()
                _log.warning("%s: line %d was cut off, and is left out", path, first + len(lines))
        if not _are_plain(lines, header):
            lines = [_tidied(line, number, header, path) for number, line in enumerate(lines, first)]
        yield range(first, first + len(lines)), lines
        first += len(lines)


def _is_cut(lines: list[str], header: Header) -> bool:
    """Whether the last line lacks cells, or decimals that every line above it has."""
    ends = [without_comment(line) if header.is_strict else line for line in lines[-100:] if line.strip()]
    rows = [cells_of(line, header.separator) or [""] for line in ends]
    if len(rows) < 2 or lines[-1].startswith(COMMENT_MARKS):
        return False
    *above, last = (len(match[1]) if (match := _DECIMALS.search(row[-1])) else 0 for row in rows)
    lacks_cells = len(rows[-1]) < min(len(header.cells), len(rows[-2]))
    return lacks_cells or (len(above) >= 10 and last < min(above) == max(above))


def _are_plain(lines: list[str], header: Header) -> bool:
    """Whether no line needs tidying, which is many times slower than finding that out."""
    separator, text = header.separator, "\n".join(lines).lower()
    title = max(header.cells, key=len).partition("(")[0].strip('# "').lower()
    count = (lambda line: len(line.split()) - 1) if separator == " " else methodcaller("count", separator)
    is_regular = set(map(count, lines)) == {len(header.cells) - 1}
    marks = ('"', "#", "%", title, *[";"] * (separator == " "))
    has_slashes = "/" in text and "//" in text  # one character is found much faster than two
    return is_regular and not (has_slashes or any(mark in text for mark in marks))


def _tidied(line: str, number: int, header: Header, path: Path) -> str:
    """The line as pandas can read it; empty if it is not data."""
    if header.is_strict:
        line = without_comment(line)
    elif header.separator == " ":
        line = bare_cells(line)
    cells, width = cells_of(line, header.separator), len(header.cells)
    if not line.lstrip('"')[:1].isdigit():
        start = line.lstrip()[:2]
        is_marked = start.startswith(COMMENT_MARKS)  # which #N/A or an id may be too
        is_comment = is_marked and (start[1:] in (" ", "/", "%", "#") or len(cells) != width)
        if is_comment or start == "``" or not "".join(cells).strip() or header.is_repeated_by(cells):
            return ""
    if header.is_strict and len(cells) != width:
        raise InputError(f"{path}, line {number}: {len(cells)} values, not the {width} of a pose")
    if "".join(cells[width:]).strip():
        raise InputError(f"{path}, line {number}: {len(cells)} cells, but the header has {width}")
    if '"' in line:  # quoted afresh, so that a stray quote cannot swallow the lines below
        return header.separator.join('"' + cell.replace('"', '""') + '"' for cell in cells)
    return line
