"""CSV tables as people save them, read in batches into compact columns and written back."""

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
from twaa_uwb_localization.files.header import Header, find_header
from twaa_uwb_localization.files.text import (
    MAX_NAME,
    cell_to_name,
    lines_of,
    name_to_cell,
    open_text,
    parse_number,
    parse_time,
)
from twaa_uwb_localization.records import Floats, Ints, Names

MAX_NAMES = 65_535  # different values in one text column
MAX_TIME = 1e11  # s; a larger stamp is in milliseconds or finer

TEXT = "text"  # in place of a unit
_BATCH = 500  # rows; so few stay in the processor's cache


class LimitError(InputError):
    """Unlike one bad message, this ends the reading of a bag."""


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
        if len(name) > MAX_NAME:
            raise LimitError(f"the id {name[:40]!r}... is longer than {MAX_NAME} characters")
        if len(self._names) >= MAX_NAMES and name not in self._names:
            raise LimitError(f"more than {MAX_NAMES:,} different ids in one column, the last {name[:40]!r}")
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
        """A column of words, such as statuses, as their values. An empty or absent one is `values[""]`."""
        if column not in self.texts:
            return np.full(len(self.numbers["time"]), values[""])
        words = [name.lower().replace(" ", "_") for name in self.texts[column].names]
        for word in words:
            if word not in values:
                raise InputError(
                    f"{source}: unknown {column} {word!r}; expected {', '.join(filter(None, values))}"
                )
        return np.array([values[word] for word in words], np.uint8)[self.texts[column].codes()]


def has_columns(path: Path, names: Collection[str]) -> bool:
    with open_text(path) as file:
        return not find_header(lines_of(file, path), names).lacks(names)


def read_table(path: Path, units: Mapping[str, str], required: Collection[str]) -> Table:
    """The columns named in `units` that the file has, in the file's order of rows."""
    with open_text(path) as file:
        lines = lines_of(file, path)
        header = find_header(lines, required)
        if missing := header.lacks(required):
            raise InputError(
                f"{path} has no column {missing[0]!r}: it needs a header with {', '.join(required)}"
            )
        lines = header.take_units(lines)
        places = _places(header, units, path)
        numbers = {name: array("d") for name in places if units[name] != TEXT}
        texts = {name: NameColumn(cell_to_name) for name in places if units[name] == TEXT}
        first = header.line + 1
        while batch := list(islice(lines, _BATCH)):
            columns, numbered = header.split(batch, first, path)
            for name, values in numbers.items():
                values.fromlist(parse_cells(columns[places[name]], name, numbered, header.separator, path))
            for name, column in texts.items():
                column.extend(columns[places[name]])
            first += len(batch)
    return Table({name: np.frombuffer(values) for name, values in numbers.items()}, texts)


def _places(header: Header, units: Mapping[str, str], path: Path) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, (name, unit) in enumerate(zip(header.names, header.units, strict=True)):
        if name not in units:
            continue
        if name in places:
            raise InputError(f"{path} has two columns for {name!r}")
        if unit and units[name] not in (TEXT, unit):
            raise InputError(f"{path}: {name} is in {unit!r}, and must be in {units[name]}")
        places[name] = place
    return places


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
    decimal_marks = _decimal_marks(cells, separator)
    parse = parse_time if name == "time" else parse_number
    values = []
    for cell, line in zip(cells, lines, strict=True):
        try:
            values.append(parse(cell, decimal_marks))
            if name == "time" and not abs(values[-1]) <= MAX_TIME:
                raise ValueError("is not a time in seconds")
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {name} {cell.strip()[:40]!r} {error}") from None
    return values


def _decimal_marks(cells: Sequence[str], separator: str) -> str:
    """The marks that can be trusted to start decimals: none in a column that ends its numbers both ways."""
    if separator == ",":
        return "."
    last_marks = {max(".,", key=cell.rfind) for cell in cells if "." in cell or "," in cell}
    return "".join(last_marks) if len(last_marks) == 1 else ""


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
