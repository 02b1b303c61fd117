"""Visits to zones, a row each."""

from collections.abc import Iterable
from pathlib import Path

from twaa_uwb_localization.building.visits import Visit
from twaa_uwb_localization.files.tables.text import name_to_cell
from twaa_uwb_localization.files.tables.writing import writing_table


def write_visits(path: Path, visits: Iterable[Visit]) -> None:
    with writing_table(path, (*Visit._fields, "dwell")) as file:
        for visit in visits:
            names = ",".join(map(name_to_cell, (visit.body, visit.zone, visit.floor)))
            file.write(f"{names},{visit.entered:.3f},{visit.left:.3f},{visit.dwell:.3f}\n")
