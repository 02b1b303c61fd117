"""What one link's ranges show by themselves, before any layout is known."""

import numpy as np
import pandas as pd

REPEATS = 5  # knots with exactly one range
WILD = 1.0  # m from one knot to the next
STEP = 0.3  # m between two readings, beyond what the motion explains
LONGEST_GAP = 1.2  # s; across more, a step cannot be told from a turn
SUDDEN = 6.0  # times the median departure from a smooth curve


def with_jumps(rows: pd.DataFrame) -> pd.DataFrame:
    """Add `steps`, the sum of a link's jumps so far. An obstacle's edge makes a range jump."""
    rows = rows.sort_values(["tag", "anchor", "time"], kind="stable")
    link = rows.groupby(["tag", "anchor"])
    change, lapse = link.range.diff(), link.time.diff().clip(lower=0.01)
    lapse = lapse.where(lapse < LONGEST_GAP)
    jump = change - lapse * (change / lapse).rolling(7, center=True, min_periods=4).median()
    return rows.assign(steps=jump.where(jump.abs() > _least_step(jump), 0.0).cumsum())


def _least_step(jumps: pd.Series) -> float:
    return max(STEP, SUDDEN * jumps.abs().median())


def lasting_steps(rows: pd.DataFrame) -> pd.Series:
    """The jumps from knot to knot that the medians on either side confirm. An outlier's does not last."""
    link = rows.groupby(["tag", "anchor"])
    steps = link.steps.diff()
    (early, before, after, late), times = (
        [link[name].shift(lag) for lag in (2, 1, -1, -2)] for name in ("range", "time")
    )
    rate = ((before - early) / (times[1] - times[0]) + (late - after) / (times[3] - times[2])) / 2
    lasting = after - before - rate * (times[2] - times[1])
    return steps.where(lasting * np.sign(steps) > np.maximum(steps.abs() / 2, _least_step(lasting)), 0.0)


def without_shared_ids(rows: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """Two anchors of one id answer in turn, so the ranges leap between two smooth curves.

    A path that is blocked now and then leaps too, but by about the same length all the time.
    """
    link = rows.range.groupby([rows.tag, rows.anchor])
    leaps = pd.concat([link.diff(lag).abs() for lag in range(1, 5)], axis=1).set_axis(range(4), axis=1)
    leapt, returned = leaps[0] > WILD / 2, leaps.min(axis=1) < leaps[0] / 4
    often, sizes = leapt.groupby(rows.anchor).mean(), leaps[0][leapt].groupby(rows.anchor)
    back = returned[leapt].groupby(rows.anchor).mean()
    varied = sizes.quantile(0.9) - sizes.quantile(0.1)
    shared = often.index[(often > 0.2) & (back > 0.8) & (varied > WILD) & (often > 3 * often.median())]
    notices = [
        f"two anchors seem to share the id {names[anchor]}, and its ranges are left out: give each its own"
        for anchor in shared
    ]
    return rows[~rows.anchor.isin(shared)], notices


def without_dead_links(rows: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """Without the ranges that repeat an old value, or jump at random, while the other anchors' do not."""
    links = [rows.tag, rows.anchor]
    change = rows.range.groupby(links).diff().abs()
    repeats = change.groupby([*links, (change != 0).groupby(links).cumsum()]).transform("size") > REPEATS
    frozen = repeats & (change == 0) & (change.groupby([rows.tag, rows["round"]]).transform("max") > 0)
    jitter = change.groupby(rows.anchor).transform("median")
    wild = jitter > max(WILD, 5 * change.groupby(rows.anchor).median().median())
    notices = [
        f"{names[anchor]} {fault}, and those ranges are left out"
        for fault, dead in (("repeats one value", frozen), ("reads at random", wild))
        for anchor, share in dead.groupby(rows.anchor).mean().items()
        if share > 0.3
    ]
    return rows[~frozen & ~wild], notices
