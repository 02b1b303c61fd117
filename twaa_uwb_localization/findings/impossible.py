"""Measurements that no position can give, by the triangle inequality. This needs no fit."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from twaa_uwb_localization.findings.snapshots import Snapshots
from twaa_uwb_localization.records import Floats

MARGIN = 1.0  # m: noise, an ordinary offset and a lever arm


def describe(snapshots: Snapshots, places: Floats, names: Sequence[str]) -> str:
    """In words, the pair of anchors whose usual measurements are least possible. Empty if all are."""
    sums, differences = defaultdict(list), defaultdict(list)
    for readings in snapshots["readings"]:
        rows = readings[readings["anchor"] >= 0][["anchor", "reference", "value"]].tolist()
        for anchor, reference, value in rows:
            if reference >= 0:
                differences[anchor, reference].append(abs(value))
        for (first, _, one), (second, _, other) in combinations([row for row in rows if row[1] < 0], 2):
            sums[first, second].append(one + other)
    short = "the ranges are too short for any position: those to {} and {} add up to"
    large = "the differences are too large for any position: that of {} and {} is"
    worst, words = MARGIN, ""
    for pairs, sign, problem, advice in (
        (sums, -1, short, "Check their positions, the unit and the antenna delay"),
        (differences, 1, large, "Check their positions and the unit, and that their clocks are synchronised"),
    ):
        for (first, second), values in pairs.items():
            value, apart = float(np.median(values)), float(np.linalg.norm(places[first] - places[second]))
            if sign * (value - apart) > worst and len(values) >= len(snapshots) / 10:
                worst, start = sign * (value - apart), problem.format(names[first], names[second])
                words = f"{start} {value:.1f} m, but the two are {apart:.1f} m apart. {advice}"
    return words
