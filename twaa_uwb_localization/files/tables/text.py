"""Text files, and the numbers and names in their cells."""

import csv
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO
from unicodedata import normalize

from twaa_uwb_localization.errors import InputError, printable

MAX_LINE = 10_000  # characters
MAX_NAME = 200  # characters in an id

COMMENT_MARKS = ("#", "%", "//")

_UNKNOWN = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_GROUPING = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_MARKED = re.compile(r"\d*[.,][\d.,]*")
_SPACED_UNIT = re.compile(r"(?<=\d) (?=(?:[mun]?s|[mc]?m|dBm)(?!\S))")
_DAY_FIRST = re.compile(r"^(\d\d)\.(\d\d)\.(\d{4}),? ")
_FORMULA = re.compile(r"'*[-=+@\t\r]")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def line_blocks(path: Path, size: int) -> Iterator[list[str]]:
    """Lines, about `size` characters at a time. A block's last is what follows its last line ending."""
    if Path(path).is_fifo():  # a table is read more than once
        raise InputError(f"{path} is a pipe: save it to a file first")
    with open_text(path) as file:
        while block := file.read(size):
            lines = (block + file.readline(MAX_LINE + 1)).rstrip("\0").split("\n")  # a power cut leaves NULs
            if max(map(len, lines)) > MAX_LINE:
                raise InputError(f"{path} has a line of more than {MAX_LINE:,} characters")
            yield lines


def cells_of(line: str, separator: str) -> list[str]:
    if '"' in line:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split() if separator == " " else line.split(separator)


def without_comment(line: str) -> str:
    """A line of numbers less its comment, quotes and trailing separators."""
    return re.split("#(?!N/A)|%|//", line)[0].replace('"', "").strip().rstrip(",;")


def bare_cells(line: str) -> str:
    """A row whose cells are between spaces, less a comment or a last semicolon, with 3246 mm as one cell."""
    return _SPACED_UNIT.sub("", re.split(r"\s(?:#|%|//)\s", line)[0].rstrip().removesuffix(";"))


def decimal_marks(cells: list[str]) -> set[str]:
    """The marks that may start decimals: each number's last."""
    return {max(".,", key=cell.rfind) for cell in cells if "." in cell or "," in cell}


def proven_marks(text: str) -> set[str]:
    """The decimal marks that these numbers prove, as 0,5 and 1.234.567 do, and 1,234 does not."""
    marks = set()
    for number in _MARKED.findall(text):
        grouped = _GROUPED.fullmatch(number)
        if not grouped or grouped[3]:
            marks.add(max(".,", key=number.rfind))
        elif grouped[2]:
            marks.add(".,".replace(grouped[1], ""))
    return marks


def parse_number(cell: str, marks: str, thousands: str = "") -> float:
    """A number as people and spreadsheets spell it; NaN for an empty cell. Raises ValueError.

    1.234 and 1,234 are read only if their mark is one of the decimal `marks`, or that for `thousands`.
    """
    text = _GROUPING.sub("", normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-"))
    if text.lower() in _UNKNOWN:
        return math.nan
    if grouped := _GROUPED.fullmatch(text):
        if grouped[2] or grouped[3] or grouped[1] == thousands:
            text = text.replace(grouped[1], "")
        elif grouped[1] not in marks:
            raise ValueError("could hold decimals or thousands: use points for decimals, and no other mark")
    try:
        return float(int(text, 16) if text[:2].lower() == "0x" else text.replace(",", "."))
    except (ValueError, OverflowError):
        raise ValueError("is not a number") from None


def parse_time(cell: str, marks: str, thousands: str = "") -> float:
    """Seconds, a time of day, or a date and time, which is UTC unless it names an offset."""
    if ":" not in cell:
        return parse_number(cell, marks, thousands)
    text = _DAY_FIRST.sub(r"\3-\2-\1 ", cell.strip()).replace("/", "-")
    try:
        moment = datetime.fromisoformat("1970-01-01 " * bool(re.match(r"\d\d:\d\d:", text)) + text)
    except ValueError:
        raise ValueError("is neither seconds nor a date like 2025-01-31T12:00:00.250") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def name_to_cell(name: str) -> str:
    """A CSV cell that a spreadsheet shows as text, even if the name looks like a formula."""
    cell = "'" + name if _FORMULA.match(name) else name
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]|^#', cell) else cell


def cell_to_name(cell: str) -> str:
    name = printable(cell.strip())
    return name[1:] if name.startswith("'") and _FORMULA.match(name) else name
