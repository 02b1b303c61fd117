"""A table of results, for the terminal and for a page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from twaa_uwb_localization.errors import one_line

UNKNOWN = "-"


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1  # how many leading columns are names; the rest are numbers, aligned right

    def known(self) -> "Table":
        """Without the columns of numbers that no row has."""
        kept = [
            place
            for place in range(len(self.header))
            if place < self.labels or any(row[place] != UNKNOWN for row in self.rows)
        ]
        header, *rows = ([row[place] for place in kept] for row in (self.header, *self.rows))
        return Table(header, rows, self.labels)

    def __str__(self) -> str:
        lines = [[*map(one_line, line)] for line in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join(
                cell.ljust(width) if place < self.labels else cell.rjust(width)
                for place, (cell, width) in enumerate(zip(line, widths, strict=True))
            )
            for line in lines
        )


def metres(value: float) -> str:
    return _shown(value, "{:.3f} m")


def degrees(radians: float) -> str:
    return _shown(math.degrees(radians), "{:.1f} deg")


def percent(share: float) -> str:
    return _shown(share, "{:.1%}")


def _shown(value: float, form: str) -> str:
    return UNKNOWN if math.isnan(value) else form.format(value)
