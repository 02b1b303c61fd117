"""Entries and exits, and the visits that they make."""

from collections.abc import Iterable
from typing import NamedTuple

ENTER, EXIT = "enter", "exit"


class ZoneEvent(NamedTuple):
    time: float  # of the crossing, which is a little before it is known
    body: str
    event: str  # ENTER or EXIT
    zone: str
    floor: str  # "" where there is none

    def cells(self) -> dict[str, str | float]:
        """As it goes out in JSON."""
        return self._asdict() | {"time": round(self.time, 6)}


class Visit(NamedTuple):
    body: str
    zone: str
    floor: str  # on which it began
    entered: float
    left: float

    @property
    def dwell(self) -> float:
        return self.left - self.entered


def visits_of(events: Iterable[ZoneEvent]) -> list[Visit]:
    """Those that have ended. A body is in one zone at a time."""
    entries, visits = {}, []
    for event in events:
        if event.event == ENTER:
            entries[event.body] = event
        else:
            entry = entries.pop(event.body)
            visits.append(Visit(entry.body, entry.zone, entry.floor, entry.time, event.time))
    return visits
