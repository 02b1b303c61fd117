"""Columns of numbers and names, written as a table."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from twaa_uwb_localization.files.atomic import STANDARD_OUTPUT, replacing
from twaa_uwb_localization.files.tables.text import name_to_cell
from twaa_uwb_localization.records import Ints


@contextmanager
def writing_table(path: Path, header: Iterable[str]) -> Iterator[TextIO]:
    with ExitStack() as stack:
        file = sys.stdout
        if str(path) not in STANDARD_OUTPUT:
            scratch = stack.enter_context(replacing(Path(path), rerun=bool(header)))
            file = stack.enter_context(open(scratch, "w", encoding="utf-8", newline=""))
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
