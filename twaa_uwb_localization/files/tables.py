"""CSV tables as people save them, read in batches into compact columns and written back."""

import csv
import re
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.atomic import replacing
from twaa_uwb_localization.files.text import cell_to_name, name_to_cell, open_text, parse_number, parse_time
from twaa_uwb_localization.records import Floats, Ints, Names

MAX_LINE = 10_000  # characters
MAX_TITLE_LINES = 100
MAX_NAMES = 65_535  # different values in one text column
MAX_TIME = 1e11  # s; a larger stamp is in milliseconds or finer

TEXT = "text"  # in place of a unit
_BATCH = 500  # rows; so few stay in the processor's cache
_SEPARATORS = ",;\t| "
_UNIT = re.compile(r"(.*?)[\s_]*[(\[](.*)[)\]]")
_UNIT_WORDS = {"sec": "s", "seconds": "s", "metres": "m", "meters": "m", "radians": "rad"}
_SYNONYMS = {
    "timestamp": "time",
    "stamp": "time",
    "distance": "range",
    "tag_id": "tag",
    "anchor_id": "anchor",
}


class TooManyNames(InputError):
    pass


class NameColumn:
    """Text as small indices into the list of different names."""

    def __init__(self, to_name: Callable[[str], str] = str) -> None:
        self._to_name = to_name
        self.indices = array("H")
        self._names: dict[str, int] = {}
        self._cells: dict[str, int] = {}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._names)

    def append(self, name: str) -> None:
        self.indices.append(self._index(name))

    def _index(self, name: str) -> int:
        if len(self._names) >= MAX_NAMES and name not in self._names:
            raise TooManyNames(f"more than {MAX_NAMES:,} different ids in one column, the last {name[:40]!r}")
        return self._names.setdefault(name, len(self._names))

    def extend(self, cells: Sequence[str]) -> None:
        try:
            self.indices.fromlist([self._cells[cell] for cell in cells])
        except KeyError:
            self._cells |= {cell: self._index(self._to_name(cell)) for cell in cells}
            self.extend(cells)

    def codes(self) -> Ints:
        return np.frombuffer(self.indices, np.uint16)

    def texts(self) -> Names:
        return np.array(self.names, dtype=str)[self.codes()]


@dataclass(frozen=True)
class Table:
    numbers: dict[str, Floats]
    texts: dict[str, NameColumn]

    def choices(self, column: str, values: Mapping[str, int], source: Path) -> Ints:
        """A column of words, such as statuses, as their values."""
        words = [name.lower().replace(" ", "_") for name in self.texts[column].names]
        for word in words:
            if word not in values:
                raise InputError(f"{source}: unknown {column} {word!r}; expected {', '.join(values)}")
        return np.array([values[word] for word in words], np.uint8)[self.texts[column].codes()]


def lines_of(file: TextIO, path: Path) -> Iterator[str]:
    """The file's lines, without ever holding an overlong one."""
    while block := file.read(1 << 16):
        lines = (block + file.readline(MAX_LINE + 1)).removesuffix("\n").split("\n")
        if max(map(len, lines)) > MAX_LINE:
            raise InputError(f"{path} has a line of more than {MAX_LINE:,} characters")
        yield from lines


def has_columns(path: Path, names: Collection[str]) -> bool:
    with open_text(path) as file:
        try:
            return bool(_find_header(lines_of(file, path), names, path))
        except InputError:
            return False


def read_table(path: Path, units: Mapping[str, str], required: Collection[str]) -> Table:
    """The columns named in `units` that the file has, in the file's order of rows. One is `time`."""
    with open_text(path) as file:
        lines = lines_of(file, path)
        header, separator, line = _find_header(lines, required, path)
        places = _places(header, units, path)
        numbers = {name: array("d") for name in places if units[name] != TEXT}
        texts = {name: NameColumn(cell_to_name) for name in places if units[name] == TEXT}
        while batch := list(islice(lines, _BATCH)):
            columns, numbered = _split(batch, separator, header, line + 1, path)
            for name, values in numbers.items():
                values.fromlist(parse_cells(columns[places[name]], name, numbered, separator, path))
            for name, column in texts.items():
                column.extend(columns[places[name]])
            line += len(batch)
    return Table({name: np.frombuffer(values) for name, values in numbers.items()}, texts)


def parse_cells(
    cells: Sequence[str], name: str, lines: Sequence[int], separator: str, path: Path
) -> list[float]:
    """One column of a batch as numbers. `lines` gives each cell's line, for the error."""
    try:
        values = list(map(float, cells))
        if name != "time" or np.all(np.abs(values) <= MAX_TIME):
            return values
    except ValueError:
        pass
    parse: Callable[[str, bool], float] = parse_time if name == "time" else parse_number
    values = []
    for cell, line in zip(cells, lines, strict=True):
        try:
            values.append(parse(cell, separator != ","))
            if name == "time" and not abs(values[-1]) <= MAX_TIME:
                raise ValueError("is not a time in seconds")
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {name} {cell.strip()[:40]!r} {error}") from None
    return values


def _cells(line: str, separator: str) -> list[str]:
    if '"' in line:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split() if separator == " " else line.split(separator)


def _heading(cell: str) -> tuple[str, str]:
    """A header cell's name and unit: "Range (m)" gives range, m."""
    text = cell.strip().lstrip("#%").strip().lower()
    name, unit = match.groups() if (match := _UNIT.fullmatch(text[:200])) else (text, "")
    name = re.sub(r"[\s-]+", "_", name)
    return _SYNONYMS.get(name, name), _UNIT_WORDS.get(unit, unit)


def _find_header(
    lines: Iterator[str], required: Collection[str], path: Path
) -> tuple[list[tuple[str, str]], str, int]:
    """The headings, the separator and the line of the first row that names every required column."""
    missing = list(required)
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES), 1):
        for separator in _SEPARATORS:
            header = [_heading(cell) for cell in _cells(line, separator)]
            absent = [name for name in required if name not in dict(header)]
            if not absent:
                return header, separator, number
            missing = min(missing, absent, key=len)
    raise InputError(f"{path} has no column {missing[0]!r}: it needs a header with {', '.join(required)}")


def _places(header: list[tuple[str, str]], units: Mapping[str, str], path: Path) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, (name, unit) in enumerate(header):
        if name not in units:
            continue
        if name in places:
            raise InputError(f"{path} has two columns for {name!r}")
        if unit and units[name] not in (TEXT, unit):
            raise InputError(f"{path}: {name} is in {unit!r}, and must be in {units[name]}")
        places[name] = place
    return places


def _split(
    batch: list[str], separator: str, header: list[tuple[str, str]], first: int, path: Path
) -> tuple[Sequence[Sequence[str]], Sequence[int]]:
    """A batch of lines as columns, and the line number of each row."""
    width, text = len(header), separator.join(batch)
    if {line.count(separator) for line in batch} == {width - 1} and not any(mark in text for mark in '"# '):
        cells = text.split(separator)  # the quick way, unless a row is blank or repeats the header
        if "" not in cells[::width] and "time" not in text.lower():
            return [cells[place::width] for place in range(width)], range(first, first + len(batch))
    rows, numbered = [], []
    needed = max(place for place, (name, _) in enumerate(header) if name) + 1
    for number, line in enumerate(batch, first):
        cells = _cells(line, separator)
        if not "".join(cells).strip() or line.lstrip().startswith("#") or _is_header(cells, header):
            continue
        if len(cells) > needed and "".join(cells[width:]).strip():
            raise InputError(f"{path}, line {number}: {len(cells)} cells, but the header has {needed}")
        rows.append((cells + [""] * width)[:width])
        numbered.append(number)
    return list(zip(*rows, strict=True)) or [()] * width, numbered


def _is_header(cells: list[str], header: list[tuple[str, str]]) -> bool:
    return (
        cells[0].strip()[:1].isalpha()
        and _heading(cells[0]) == header[0]
        and list(map(_heading, cells)) == header
    )


@contextmanager
def writing_table(path: Path, header: Iterable[str]) -> Iterator[TextIO]:
    with replacing(Path(path)) as scratch, open(scratch, "w", encoding="utf-8", newline="") as file:
        file.write(",".join(header) + "\n" if header else "")
        yield file


def write_rows(file: TextIO, columns: Sequence[tuple[str, Any]], separator: str = ",") -> None:
    """Write columns, each a %-format and an array; `%s` columns come from `name_cells`. NaN is left empty."""
    for start in range(0, len(columns[0][1]), 8192):
        formats, cells = [], []
        for form, column in columns:
            part = column[start : start + 8192]
            values = part.tolist()
            if form != "%s" and np.isnan(part).any():
                form, values = "%s", ["" if value != value else form % value for value in values]
            formats.append(form)
            cells.append(values)
        file.write("".join(map((separator.join(formats) + "\n").__mod__, zip(*cells, strict=True))))


def name_cells(names: Iterable[str], indices: Ints) -> Any:
    return np.array([name_to_cell(name) for name in names], dtype=object)[indices]
