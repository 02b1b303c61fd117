"""Some kits repeat an anchor's last range when it stops answering."""

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.filter.state import store
from twaa_uwb_localization.estimation.integrity.memory import LINKS, Monitor
from twaa_uwb_localization.estimation.memory import Anchor
from twaa_uwb_localization.estimation.rows import Range
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.geometry import dot, minus, plus, vector

FROZEN_TRAVEL = 0.25  # m: over which no live range stays exactly the same
FROZEN_REPEATS = 4.0  # fewer repeats need a longer way, in proportion
FROZEN_OTHERS = 0.45  # least share of ranges that must be changing meanwhile


@inner
def reject(monitor: Monitor, anchors: Rows[Anchor], rows: Rows[Range], step: float) -> None:
    """Reject a range that has stayed exactly the same while the body moved and most others changed."""
    here = plus(vector(monitor.position), vector(monitor.velocity), step)
    changed = 0
    for row in rows:
        changed += row.range != anchors[row.anchor].watch.value[row.tag % LINKS]
    monitor.changing += (changed / len(rows) - monitor.changing) * min(len(rows) / 8, 1.0)
    for row in rows:
        watch, link = anchors[row.anchor].watch, row.tag % LINKS
        if row.range != watch.value[link] or not monitor.fixes:
            watch.value[link], watch.repeats[link] = row.range, 0
            store(watch.place[link], here)
        elif watch.repeats[link] >= 0:
            watch.repeats[link] += 1
            moved = minus(here, vector(watch.place[link]))
            # One repeat may be chance, so it takes a longer way.
            needed = FROZEN_TRAVEL * max(1.0, FROZEN_REPEATS / watch.repeats[link])
            if monitor.changing < FROZEN_OTHERS:
                store(watch.place[link], here)
            elif dot(moved, moved) > needed**2:
                watch.repeats[link] = -1
        row.rejected |= watch.repeats[link] < 0
        watch.frozen += watch.repeats[link] < 0
