"""The sums and the thinned history that `BodyHealth` keeps of a solver's results."""

import math

import numpy as np

from twaa_uwb_localization.compiled import compiled, inner
from twaa_uwb_localization.estimation.filter.state import store
from twaa_uwb_localization.estimation.least_squares import predict, tag_offset
from twaa_uwb_localization.estimation.round_geometry import path_count, ranges_used
from twaa_uwb_localization.estimation.rows import NO_FIX, RANGE
from twaa_uwb_localization.estimation.structs import Record, Records
from twaa_uwb_localization.findings.snapshots import READING, SNAPSHOT
from twaa_uwb_localization.geometry import vector
from twaa_uwb_localization.records import CorrectionLevel, FixStatus

WILD = 3.0  # m: more than an obstacle adds
ABSURD, BEYOND_REACH = 30.0, 1000.0  # m: more than any reflection adds, and than any kit measures
LEAP = 0.5  # m: between two ranges of one link, more than noise
SNAPSHOTS = 128  # kept
AT_ONCE, IN_TURNS = 0.25, 1.5  # s: how old a snapshot's ranges may be, with and without whole rounds

_OFFSET = int(CorrectionLevel.OFFSET)

_SUMS = (
    *("heard", "referred", "rejected", "offset_only"),
    *("judged", "misfit", "squares", "wild", "wild_misfit"),
    *("absurd", "worst", "worst_at"),  # their count, the largest, and its stamp
    "alternations",  # ranges that leap back to the value before last
)
SUMS = np.dtype([(name, "f8") for name in _SUMS])  # of one anchor

# An anchor's latest reading, and the two latest values from one tag.
LATEST = np.dtype([("reading", READING), ("tag", "i8"), ("values", "f8", 2)])

TALLY = np.dtype(
    [
        ("statuses", "f8", len(FixStatus)),
        ("rounds", "f8"),  # the fixes that had ranges
        ("no_heading", "f8"),
        ("common", "f8"),  # the sum of each fix's common offset
        ("place", "f8", 3),  # of the latest fix
        ("unsolved", RANGE, 64),  # the latest round with no fix
        ("unsolved_count", "i8"),
        ("spacing", "f8"),  # between snapshots
        ("widest", "f8"),  # spacing; once there, the oldest snapshots go
        ("taken_at", "f8"),
        ("taken", "i8"),
        ("kept", "i8"),
        ("history", SNAPSHOT, SNAPSHOTS),
    ],
    align=True,
)


@compiled
def add(tallies: Records, sums: Records, latest: Records, fixes: Records, rows: Records) -> None:
    """`sums` and the `latest` readings are by anchor."""
    tally, start = tallies[0], 0
    for fix in fixes:
        members, start = rows[start : fix.end], fix.end
        tally.statuses[fix.status] += 1
        tally.rounds += len(members) > 0
        for row in members:
            own = sums[row.anchor]
            own.heard += 1
            own.rejected += row.rejected
            own.offset_only += row.level == _OFFSET
            sums[row.reference].referred += row.reference >= 0
            if _is_reading(row):
                _count_alternation(own, latest[row.anchor], row)
                reading = latest[row.anchor].reading
                reading.time, reading.anchor, reading.reference = row.time, row.anchor, row.reference
                reading.value, reading.delay = row.range + row.correction - row.delay, row.delay
                store(reading.arm, tag_offset(row, fix.yaw))
        if fix.status == NO_FIX:
            tally.unsolved_count = min(len(members), len(tally.unsolved))
            for i in range(tally.unsolved_count):
                tally.unsolved[i] = members[i]
        else:
            store(tally.place, vector(fix.position))
            tally.no_heading += math.isnan(fix.yaw)
            tally.common += _add_misfits(fix, members, sums)
        if abs(fix.time - tally.taken_at) >= tally.spacing:
            _take_snapshot(
                tally, latest, fix, AT_ONCE + fix.time - members[0].time if len(members) >= 4 else IN_TURNS
            )


@inner
def _is_reading(row: Record) -> bool:
    return (row.range > 0 or row.reference >= 0) and math.isfinite(row.range + row.correction)


@inner
def _count_alternation(own: Record, latest: Record, row: Record) -> None:
    if not own.heard > 1:
        latest.tag = row.tag
    if row.tag == latest.tag and row.reference < 0:
        leap, back = abs(row.range - latest.values[1]), abs(row.range - latest.values[0])
        own.alternations += leap > LEAP and back < leap / 2
        latest.values[0], latest.values[1] = latest.values[1], row.range


@inner
def _add_misfits(fix: Record, rows: Records, sums: Records) -> float:
    """Each range against the bare geometry: the tracker's own residuals would hide what it has learned.

    Returns the offset that they have in common.
    """
    common, used = 0.0, ranges_used(rows)
    for row in rows:
        common += 0.0 if row.rejected or row.reference >= 0 else _excess(fix, row) / used
    for row in rows:
        misfit = _excess(fix, row) - common
        if ABSURD < abs(misfit) < math.inf and abs(row.range) > ABSURD:
            own = sums[row.anchor]
            own.absurd += 1
            if abs(row.range) > abs(own.worst):
                own.worst, own.worst_at = row.range, row.time
        for end in range(path_count(row) if _is_reading(row) else 0):
            own, signed = sums[row.reference if end else row.anchor], misfit * (1 - 2 * end)
            if abs(misfit) < WILD:
                own.judged += 1
                own.misfit += signed
                own.squares += misfit**2
            elif abs(misfit) < BEYOND_REACH:
                own.wild += 1
                own.wild_misfit += signed
    return common


@inner
def _excess(fix: Record, row: Record) -> float:
    return row.range + row.correction - row.delay - predict(row, vector(fix.position), fix.yaw)[0]


@inner
def _take_snapshot(tally: Record, latest: Records, fix: Record, age: float) -> None:
    if tally.kept == SNAPSHOTS:
        thin = tally.spacing < tally.widest
        tally.kept = SNAPSHOTS // 2 if thin else SNAPSHOTS - 1
        for i in range(tally.kept):
            tally.history[i] = tally.history[2 * i + 1 if thin else i + 1]
        tally.spacing *= 1 + thin
    snapshot, count = tally.history[tally.kept], 0
    for reading in snapshot.readings:
        reading.anchor = -1
    for each in latest:
        if count < len(snapshot.readings) and abs(fix.time - each.reading.time) <= age:
            snapshot.readings[count] = each.reading
            count += 1
    snapshot.time = fix.time
    store(snapshot.velocity, vector(fix.velocity))
    store(snapshot.position, vector(fix.position))
    if count >= 3:
        tally.taken_at, tally.taken, tally.kept = fix.time, tally.taken + 1, tally.kept + 1
