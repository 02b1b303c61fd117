"""Columns that state the unit of other columns, row by row."""

from collections.abc import Iterable, Mapping

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.fields.layout import SIZES, unit_word
from twaa_uwb_localization.files.tables.header import Header
from twaa_uwb_localization.files.tables.numbers import NumberColumn


def unit_places(header: Header, places: Mapping[str, int], columns: Iterable[NumberColumn]) -> dict[str, int]:
    """Where each column's unit stands: in one such as `time_unit` or, for a length, in `unit`."""
    found = {}
    for column in columns:
        stems = [f"{name}_" for name in (column.name, unit_word(header.cells[places[column.name]]))]
        names = [stem + word for stem in stems + [""] * (column.ours == "m") for word in ("unit", "units")]
        free = [place for name in names for place in header.places(name) if place not in places.values()]
        if free and column.ours in SIZES:
            found[column.name] = free[0]
    return found


def state_unit(column: NumberColumn, heading: str, cells: Iterable[object]) -> None:
    """A `unit` may also be a device, whose name has digits or stands beside a unit stated elsewhere."""
    sizes, where = SIZES[column.ours], f"{column.path}: the column {heading.strip()!r}"
    is_stated = bool(column.stated or (column.ours == "m" and column.layout.range_unit))
    for cell in (cell.strip() for cell in cells if isinstance(cell, str)):
        if (word := unit_word(cell)) in sizes:
            if column.stated and sizes[word] != column.scale:
                raise InputError(
                    f"{where} says {cell}, but {column.name} is also in {column.stated}: use one unit"
                )
            column.stated = cell
        elif word.isalpha() and word not in ("na", "nan") and not is_stated:
            raise InputError(
                f"{where} says {cell[:40]!r}, which cannot be turned into {column.ours}: "
                f"write one of {', '.join(sizes)}, or rename the column if it holds no units"
            )
