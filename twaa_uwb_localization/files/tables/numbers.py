"""A table's numbers as they are spelt: with decimal or thousands marks, with units, or in hexadecimal."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.fields.layout import MAX_TIME, SIZES, Layout, unit_advice, unit_word
from twaa_uwb_localization.files.tables.text import decimal_marks, parse_number, parse_time, proven_marks
from twaa_uwb_localization.records import Bools, Floats

_WITH_UNIT = re.compile(r"\s*(?!0[xX])([^:]*?\d)\s*([^\d\s.,:+-][^.,:]*?)\s*")
_COMMA_DECIMALS = re.compile(r"(?:-?[0-9]++(?:,[0-9]++)?+(?:\n|\Z))++")
_HEX = re.compile(r"\s*[0-9a-fA-F]*\s*")
_DECIMAL = re.compile(r"[\d\s]*(?:[eE]\d\d?)?\s*")


@dataclass
class NumberColumn:
    name: str
    ours: str  # the unit that it is wanted in
    stated: str  # its own, by its header or its cells
    layout: Layout
    path: Path
    is_hex: bool = False

    @property
    def scale(self) -> float:
        return self._size(self.stated)

    @property
    def is_fine(self) -> bool:
        """In a unit so small that a log's numbers run into the thousands."""
        return self.scale <= 1e-2

    def read(self, cells: Any, marks: "Marks") -> Floats:
        """In its own unit. The index is the line number. What pandas left as text is read cell by cell."""
        values = cells.to_numpy(float) if cells.dtype.kind in "iuf" else self._parsed(cells, marks)
        if self.name == "time" and np.any(wrong := ~(np.abs(values) * self.scale <= self._latest())):
            excess = abs(values[wrong][0]) / MAX_TIME
            advice = f" in seconds; {unit_advice(excess)}" if np.isfinite(excess) else ""
            raise self._refusal(cells, wrong, "is not a time" + advice)
        return values

    def _latest(self) -> float:
        return MAX_TIME * (3 if self.scale > 1 else 1)  # a Julian date

    def _parsed(self, cells: Any, marks: "Marks") -> Floats:
        codes, distinct = cells.factorize(use_na_sentinel=False)
        spelt = [str(cell) for cell in distinct]
        if self.ours == "ticks" or self.name == "time":  # counters, which firmware prints with %x
            known = [cell for cell in spelt if cell != "nan"]
            is_mixed = not all(map(_DECIMAL.fullmatch, known)) and any(cell[-1:].isdigit() for cell in known)
            self.is_hex |= is_mixed and all(map(_HEX.fullmatch, known))
        if self.is_hex:
            spelt = [f"0x{cell.strip()}" if cell.strip() and _HEX.fullmatch(cell) else cell for cell in spelt]
        text = "\n".join(spelt)
        if _COMMA_DECIMALS.fullmatch(text.replace("nan", "0")) and marks.is_decimal(self, ","):  # for speed
            return np.array(text.replace(",", ".").split("\n"), float)[codes]
        spelt, units = self._without_units(spelt)
        parse, values = marks.parser(self, spelt), []
        try:
            sizes = {unit: self._size(unit) / self.scale if unit else 1.0 for unit in set(units)}
            for cell, unit in zip(spelt, units, strict=True):
                values.append(parse(cell) * sizes[unit])
        except InputError:
            raise
        except ValueError as error:
            raise self._refusal(cells, codes == len(values), error) from None
        return np.array(values, float)[codes]

    def _without_units(self, spelt: list[str]) -> tuple[list[str], list[str]]:
        """A unit that most cells state is the column's."""
        numbers, units = list(spelt), [""] * len(spelt)
        for place, cell in enumerate(spelt):
            match = not cell.replace(",", "").replace(".", "").isdigit() and _WITH_UNIT.fullmatch(cell)
            if match and unit_word(match[2]) in SIZES.get(self.ours, ()):
                numbers[place], units[place] = match.groups()
        stated = Counter(filter(None, units))
        if 2 * stated.total() >= len(units) > 0 and not self.stated:
            self.stated = stated.most_common(1)[0][0]
        return numbers, units

    def _size(self, unit: str) -> float:
        return self.layout.scale(self.ours, unit, f"{self.path}: {self.name}")

    def _refusal(self, cells: Any, wrong: Bools, problem: object) -> InputError:
        row = int(np.argmax(wrong))
        cell = str(cells.iloc[row]).strip().removesuffix(".0")[:40]
        if cell == "nan":
            return InputError(f"{self.path}, line {cells.index[row]} has no {self.name}")
        return InputError(f"{self.path}, line {cells.index[row]}: {self.name} {cell!r} {problem}")


class Marks:
    """Whether 5.000 and 5,000 are five or five thousand, by the evidence of all of a table's columns."""

    def __init__(self, separator: str) -> None:
        self._separator = separator
        self._proven: dict[str, set[str]] = {}  # by column, the marks that can only have been decimal
        self._usual: set[str] = set()  # in the columns whose numbers seldom reach the thousands

    def learn(self, column: NumberColumn, cells: Any) -> None:
        proven = self._proven.setdefault(column.name, set())
        if cells.dtype.kind == "f":
            if "." not in proven and (cells % 1 > 0).any():
                proven.add(".")
        elif cells.dtype.kind not in "iu":
            text = "\n".join(cell for cell in map(str, cells.iloc[:2000].unique()) if ":" not in cell)
            proven |= proven_marks(text)
            if not column.is_fine and column.name != "time":
                self._usual |= {mark for mark in ".," if mark in text}

    def is_decimal(self, column: NumberColumn, mark: str) -> bool:
        return self._proven[column.name] == {mark}

    def parser(self, column: NumberColumn, spelt: list[str]) -> Callable[[str], float]:
        parse = parse_time if column.name == "time" else parse_number
        used, own = decimal_marks(spelt), self._proven[column.name]
        own |= proven_marks("\n".join(cell for cell in spelt if ":" not in cell))
        if len(used) != 1 or len(own) > 1:
            return partial(parse, marks="." * (self._separator == ","))
        (mark,) = used
        others = set().union(*self._proven.values()) or self._usual
        if own:
            decimal = own
        elif column.is_fine or (column.name == "time" and not column.stated and others):
            decimal = others or ({"."} if self._separator == "," else set(".,") - used)
        else:  # no range is thousands of metres long, but 3,246 between commas may be in an unstated unit
            decimal = (
                set() if mark == self._separator and mark not in set().union(*self._proven.values()) else used
            )
        if decimal == used:
            return partial(parse, marks=mark)
        return partial(parse, marks="", thousands=mark * (len(decimal) == 1))
