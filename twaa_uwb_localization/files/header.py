"""The layout of a CSV file as it was saved: its separator, its header, and the rows that are not data."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from twaa_uwb_localization.errors import InputError

MAX_TITLE_LINES = 100

_SEPARATORS = ",;\t| "
_NAME_AND_UNIT = re.compile(r"([^(\[]*)(?:[(\[](.*)[)\]])?")
_UNIT_WORDS = {"-": "", "sec": "s", "seconds": "s", "metres": "m", "meters": "m", "radians": "rad"}
_SYNONYMS = {
    "timestamp": "time",
    "stamp": "time",
    "distance": "range",
    "tag_id": "tag",
    "anchor_id": "anchor",
}


@dataclass
class Header:
    names: list[str]
    units: list[str]  # "" where none is stated
    separator: str
    line: int

    @classmethod
    def parse(cls, text: str, separator: str, line: int) -> "Header":
        """`Range (m)` is the name range with the unit m."""
        header = cls([], [], separator, line)
        for cell in _cells(text.lower(), separator):
            match = _NAME_AND_UNIT.match(cell)
            assert match
            name = "_".join(re.findall(r"[^\W_]+", match[1]))
            header.names.append(_SYNONYMS.get(name, name))
            header.units.append(_unit(match[2] or ""))
        return header

    def lacks(self, names: Collection[str]) -> list[str]:
        return [name for name in names if name not in self.names]

    def take_units(self, lines: Iterator[str]) -> Iterator[str]:
        """Take in a row of units below the header, which unlike data holds no digit. Returns the rest."""
        line = next(lines, "")
        cells = _cells(line, self.separator)
        if len(cells) != len(self.names) or re.search(r"\d", line) or self._is_filler(line, cells):
            return chain([line], lines)
        self.units = [_unit(cell) or unit for cell, unit in zip(cells, self.units, strict=True)]
        self.line += 1
        return lines

    def split(
        self, batch: list[str], first: int, path: Path
    ) -> tuple[Sequence[Sequence[str]], Sequence[int]]:
        """A batch of lines as columns, and the line number of each row."""
        separator, width, text = self.separator, len(self.names), self.separator.join(batch)
        regular = {line.count(separator) for line in batch} == {width - 1}
        if regular and not any(mark in text.lower() for mark in ('"', "#", " ", "time", "stamp")):
            cells = text.split(separator)
            if "" not in cells[::width]:  # no quotes, comments, headers or blank rows: the quick way
                return [cells[place::width] for place in range(width)], range(first, first + len(batch))
        rows, numbered = [], []
        for number, line in enumerate(batch, first):
            cells = _cells(line, separator)
            if self._is_filler(line, cells):
                continue
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise InputError(f"{path}, line {number}: {len(cells)} cells, but the header has {width}")
                cells = (cells + [""] * width)[:width]
            rows.append(cells)
            numbered.append(number)
        return list(zip(*rows, strict=True)) or [()] * width, numbered

    def _is_filler(self, line: str, cells: list[str]) -> bool:
        """A blank row, a comment, or the header again, as where logs were joined."""
        if line[:1].isdigit():
            return False
        start = line.lstrip()[:2]
        if start[:1] == "#" and (start == "# " or len(cells) != len(self.names)):  # but not #N/A or an id
            return True
        if "time" in line.lower() or "stamp" in line.lower():
            return Header.parse(line, self.separator, 0).names == self.names
        return not "".join(cells).strip()


def find_header(lines: Iterator[str], required: Collection[str]) -> Header:
    """The first row that names every required column; failing that, the one that comes closest."""
    best = Header([], [], ",", 0)
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), 1):
        headers = [Header.parse(line, separator, number) for separator in _SEPARATORS]
        best = min(best, *headers, key=lambda header: len(header.lacks(required)))
        if not best.lacks(required):
            break
    return best


def _cells(line: str, separator: str) -> list[str]:
    if '"' in line:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split() if separator == " " else line.split(separator)


def _unit(cell: str) -> str:
    unit = cell.strip(" ()[]").lower()
    return _UNIT_WORDS.get(unit, unit)
