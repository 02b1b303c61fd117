"""Tables as people save them, read into compact columns in our units."""

from array import array
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.files.fields.layout import DAY, Layout
from twaa_uwb_localization.files.fields.names import NameColumn
from twaa_uwb_localization.files.fields.times import epoch_of, undo_clock_steps, unit_of_bare
from twaa_uwb_localization.files.tables.header import Header, find_header, is_headerless
from twaa_uwb_localization.files.tables.numbers import Marks, NumberColumn
from twaa_uwb_localization.files.tables.rows import data_blocks
from twaa_uwb_localization.files.tables.text import cell_to_name
from twaa_uwb_localization.files.tables.units import state_unit, unit_places
from twaa_uwb_localization.records import Floats, Ints

TEXT = "text"  # in place of a unit
OWNERS = {"body": TEXT, "tag": TEXT}  # the columns that may say whose position a row is


@dataclass(frozen=True)
class Columns:
    numbers: dict[str, Floats]
    texts: dict[str, NameColumn]

    @property
    def owners(self) -> NameColumn | None:
        """The column that tells several bodies apart."""
        column = self.texts.get("body") or self.texts.get("tag")
        return column if column and len(column.names) > 1 else None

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


def has_columns(path: Path, names: Collection[str], fields: Mapping[str, str] | None = None) -> bool:
    return not find_header(path, names, fields).lacks(names)


def read_table(
    path: Path,
    units: Mapping[str, str],
    required: Collection[str],
    layout: Layout | None = None,
    advice: str = "",
    usual: Collection[str] = (),
) -> Columns:
    """The columns named in `units` that the file has, in those units and in the file's order of rows.

    The `usual` columns are not required, but help to tell the header from a title.
    """
    fields = layout.fields if layout else {}
    header = find_header(path, {*required, *usual, *fields}, fields)
    if not (missing := header.lacks([*fields, *required])):
        return read_columns(path, header, units, layout)
    example = ",".join(dict.fromkeys([*list(units)[:4], *required]))
    if not header.is_json and is_headerless(path):
        raise InputError(f"{path} has no header: add a first line that names its columns, as in {example}")
    found = f"its header is {', '.join(header.cells)[:300]}" if header.cells else f"it needs {example}"
    raise InputError(f"{path} has no column {fields.get(missing[0], missing[0])!r}: {found}{advice}")


def read_columns(path: Path, header: Header, units: Mapping[str, str], layout: Layout | None) -> Columns:
    """With a `layout`, the file is someone's log, whose bare `time` need not be in seconds."""
    places = _places(path, header, units)
    texts = {name: NameColumn() for name in places if units[name] == TEXT}
    columns = {
        name: NumberColumn(name, units[name], header.unit(name), layout or Layout(), path)
        for name in places
        if name not in texts
    }
    parts, marks, first_time = {name: array("d") for name in columns}, Marks(header.separator), ""
    wanted = {places[name] for name in texts}, {places[name] for name in columns}
    stating = unit_places(header, places, columns.values())
    for block in data_blocks(path, header):
        if stating:
            rows = block.read(set(stating.values()), set(), set())
            for name, place in stating.items():
                state_unit(columns[name], header.cells[place], rows[place].unique())
        rows = block.read(*wanted, set())
        if doubtful := _doubtful(rows, [(places[name], column) for name, column in columns.items()]):
            rows = block.read(*wanted, doubtful)
        for name, ids in texts.items():
            codes, cells = rows[places[name]].factorize()
            ids.extend_coded([cell_to_name(cell) for cell in cells], codes)
        for name, column in columns.items():
            marks.learn(column, rows[places[name]])
        for name, column in columns.items():
            parts[name].frombytes(column.read(rows[places[name]], marks).tobytes())
        if "time" in places and len(rows) and not first_time:
            first_time = str(rows[places["time"]].iloc[0]).strip()

    numbers = {name: np.frombuffer(values) for name, values in parts.items()}
    for name in numbers.keys() - {"time"}:
        numbers[name] *= header.sign(name) * columns[name].scale
    if first_time:
        time, streams = numbers["time"], [ids.codes() for ids in texts.values()]
        scale = columns["time"].scale
        if ":" in first_time:
            scale = (layout or Layout()).scale("s", "s", f"{path}: a date")
            if time.max() < DAY:  # times of day, which may pass midnight
                time[:] = np.unwrap(time, period=DAY)
        elif layout and layout.time_unit and not columns["time"].stated:
            scale = layout.time_scale(time)
        elif layout and not columns["time"].stated:
            scale = unit_of_bare(time, streams, first_time.isdigit(), path, may_guess=layout.is_standing)
        time *= header.sign("time") * scale
        time -= epoch_of(time) if scale == DAY else 0
        values = next((numbers[name] for name in units if name in numbers and name != "time"), time)
        undo_clock_steps(time, streams, values, path)
    return Columns(numbers, texts)


def _places(path: Path, header: Header, units: Mapping[str, str]) -> dict[str, int]:
    if twice := [name for name in units if len(header.places(name)) > 1]:
        raise InputError(f"{path} has two columns for {twice[0]!r}")
    places = {name: place for name in units for place in header.places(name)}
    for name in places:
        if units[name] == TEXT and header.sign(name) < 0:
            raise InputError(f"{name}={header.fields[name]}: only a measured number can take a minus")
    has_gaps = len(set(places.values())) <= max(places.values(), default=-1)
    if header.separator == " " and 0 < header.width < len(header.cells) and has_gaps:
        raise InputError(
            f"{path}: its header has {len(header.cells)} words, but its rows {header.width} values: "
            "give each column one word, and the header no other"
        )
    return places


def _doubtful(rows: Any, columns: list[tuple[int, NumberColumn]]) -> set[int]:
    """The columns that pandas may have misread: 5.000 for five thousand, or 1e5 in hexadecimal."""
    spelt = [rows[place] for place, _ in columns if rows[place].dtype.kind not in "iuf"]
    has_commas = any("," in "".join(map(str, cells.unique()[:1000])) for cells in spelt)
    is_any_fine = any(column.is_fine for _, column in columns)
    small = {
        place: column
        for place, column in columns
        if rows[place].dtype.kind == "f" and (has_commas or is_any_fine) and rows[place].abs().max() < 1000
    }
    is_open = has_commas or any(column.is_fine for column in small.values())
    return {place for place, column in columns if column.is_hex or (is_open and place in small)}
