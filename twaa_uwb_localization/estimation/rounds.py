"""Grouping one body's ranges into rounds, by their stamps alone. Each round is reported as one fix.

A round ends when every link heard lately has reported, when a link reports again, at a pause, or at
the timeout. Ranges of one tag with one stamp always stay together. A repeated row is dropped.
"""

import numpy as np

from twaa_uwb_localization.compiled import compiled, inner
from twaa_uwb_localization.estimation.rows import blank_ranges, concatenated
from twaa_uwb_localization.estimation.structs import Record, Records
from twaa_uwb_localization.records import Ints

AWAITED_FOR = 1.0  # s: how long a silent link is still waited for
LEAST_PAUSE = 0.03  # s: shorter gaps are jitter within a round
LONGEST_CYCLE = 5.0  # s: ranges further apart are of different places, even for a slow body

_LINK = np.dtype([("heard", "f8"), ("number", "i8"), ("range", "f8"), ("reference", "i8")])
_STATE = np.dtype(
    [
        ("number", "i8"),
        ("members", "i8"),  # of the open round
        ("began", "f8"),
        ("latest", "f8"),
        ("previous_end", "f8"),
        ("usual_gap", "f8"),
        ("timeout", "f8"),
        ("whole", "?"),
    ],
    align=True,
)


class Rounds:
    def __init__(self, tags: int, anchors: int, timeout: float, whole: bool = False) -> None:
        """With `whole`, ranges that come slowly are gathered past the timeout, since one alone is no use."""
        self.pending = blank_ranges(0)
        self._links = np.full((tags, anchors), np.array((np.nan, -1, np.nan, -1), _LINK))
        self._state = np.array([(0, 0, np.nan, np.nan, np.nan, LEAST_PAUSE, timeout, whole)], _STATE)

    @property
    def patience(self) -> float:
        """After how long a silence the open round should be flushed."""
        return _longest(self._state.view(np.recarray)[0])

    def add(self, rows: Records) -> tuple[Records, Ints]:
        """The rows of the rounds that these ranges close, and the index at which each round ends."""
        start, ends = len(self.pending), np.empty(len(self.pending) + len(rows), np.int64)
        rows = concatenated([self.pending, rows]) if start else rows.view(np.uint8).copy().view(rows.dtype)
        count, closed, kept = _split(rows, start, self._links, self._state, ends)
        self.pending = rows[closed:kept]
        return rows[:closed], ends[:count]

    def flush(self) -> tuple[Records, Ints]:
        """Close the open round, because no more ranges will come for it."""
        rows, self.pending = self.pending, self.pending[:0]
        self._state["members"] = 0
        return rows, np.array([len(rows)] if len(rows) else [], np.int64)


@compiled
def _split(rows: Records, start: int, links: Records, states: Records, ends: Ints) -> tuple[int, int, int]:
    """Returns the number of rounds closed, of their rows, and of all rows once the repeats are gone."""
    state, count, kept = states[0], 0, _without_repeats(rows, start, links)
    rows = rows[:kept]
    while start < kept:
        time, own = rows[start].time, links[rows[start].tag]
        stop, gap = _burst_end(rows, start), time - state.latest
        if np.isnan(gap):
            state.latest, gap = time, 0.0
        over = gap > max(LEAST_PAUSE, 3 * state.usual_gap) or abs(time - state.began) > _longest(state)
        for row in rows[start:stop]:  # an anchor is in many differences that come singly
            over |= own[row.anchor].number == state.number and (row.reference < 0 or stop > start + 1)
        if state.members and over:
            ends[count], count = start, count + 1
        if over or not state.members:
            state.number, state.members, state.began, state.previous_end = (
                state.number + 1,
                0,
                time,
                state.latest,
            )
        # A running median: most gaps lie within rounds.
        state.usual_gap = max(state.usual_gap * (1.2 if gap > state.usual_gap else 0.8), LEAST_PAUSE / 3)
        state.latest, state.members = time, state.members + stop - start
        for row in rows[start:stop]:
            own[row.anchor].heard, own[row.anchor].number = time, state.number
        for link in own if rows[stop - 1].ends_round else own[:0]:
            link.number = state.number
        if not _awaits(links, state) or (_is_slow(state) and not state.whole and stop == start + 1):
            ends[count], count, state.members = stop, count + 1, 0
        start = stop
    return count, ends[count - 1] if count else 0, kept


@inner
def _without_repeats(rows: Records, start: int, links: Records) -> int:
    """Move the new rows up over those that repeat their link's last, and return where they then end."""
    kept, first = start, start < len(rows) and np.isnan(links[0, 0].heard)
    for tag in range(links.shape[0] if first else 0):
        for link in links[tag]:
            link.heard = rows[start].time - 1e-3  # at first, every link is awaited
    for i in range(start, len(rows)):
        row, link = rows[i], links[rows[i].tag, rows[i].anchor]
        same = row.range == link.range and row.reference == link.reference
        if same and (row.time == link.heard or _is_in_burst(rows, kept, row)):
            rows[max(kept - 1, 0)].ends_round |= row.ends_round
            continue
        link.range, link.reference = row.range, row.reference
        rows[kept], kept = row, kept + 1
    return kept


@inner
def _is_in_burst(rows: Records, end: int, row: Record) -> bool:
    """Whether the row's link has reported at this stamp, among the rows before `end`."""
    for i in range(end - 1, max(end - 4096, -1), -1):
        if rows[i].time < row.time - 0.25:
            break
        if rows[i].tag == row.tag and rows[i].anchor == row.anchor:
            return rows[i].time == row.time
    return False


@inner
def _is_slow(state: Record) -> bool:
    return 3 * state.usual_gap > state.timeout


@inner
def _longest(state: Record) -> float:
    return LONGEST_CYCLE if state.whole and _is_slow(state) and state.members < 4 else state.timeout


@inner
def _burst_end(rows: Records, start: int) -> int:
    """Where the ranges end that share this one's stamp and tag, up to a repeated link."""
    first = rows[start]
    stop = start + 1
    while stop < len(rows) and rows[stop].time == first.time and rows[stop].tag == first.tag:
        for row in rows[start:stop]:
            if row.ends_round or (row.anchor == rows[stop].anchor and row.reference == rows[stop].reference):
                return stop
        stop += 1
    return stop


@inner
def _awaits(links: Records, state: Record) -> bool:
    """Silence is counted up to the previous round, so that a tag which sleeps in between loses no link."""
    since = state.previous_end - max(AWAITED_FOR, 8 * state.usual_gap if state.whole else 0.0)
    for tag in range(links.shape[0]):
        for link in links[tag]:
            if link.number != state.number and link.heard > since:
                return True
    return False
