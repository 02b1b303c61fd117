"""What the sums of each anchor's residuals show, with no search."""

from collections.abc import Iterable, Sequence

import numpy as np

from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.findings.tally import SUMS, WILD
from twaa_uwb_localization.records import Floats

OFTEN, AT_TIMES = 0.3, 0.05  # shares of the fixes or ranges
FEW = 5  # ranges: too few to judge an anchor by
FAR_OFF, TIMES_REST = 0.3, 3.0  # an anchor's RMS misfit in metres, and against the worst of the rest
TWICE = 1.6  # an anchor's ranges, against the median anchor's, where two answer to its id


def pooled(parts: Iterable[Records], anchors: int) -> Records:
    """Several bodies' sums as one."""
    total, worst = np.zeros(anchors, SUMS), ["worst", "worst_at"]
    for sums in parts:
        worse = np.where(abs(sums["worst"]) > abs(total["worst"]), sums, total)
        total.view(float)[:] += sums.view(float)
        total[worst] = worse[worst]
    return total


def offsets(sums: Records) -> Floats:
    wild = _wild(sums)
    with np.errstate(invalid="ignore"):
        return (sums["misfit"] + sums["wild_misfit"] * (wild > 0)) / (sums["judged"] + wild)


def spreads(sums: Records) -> Floats:
    """Each anchor's RMS misfit, in which a wild range counts as one at the limit."""
    wild = _wild(sums)
    return np.sqrt((sums["squares"] + wild * WILD**2) / np.maximum(sums["judged"] + wild, 1))


def outliers(total: Records, parts: Sequence[Records]) -> list[int]:
    """The anchors that stand out in the total, unless most parts that can judge one find it sound."""
    votes = sum(2 * _stand_out(sums) - (sums["heard"] >= FEW) for sums in parts)
    return np.flatnonzero(_stand_out(total) & (votes >= 0)).tolist()


def _stand_out(sums: Records) -> np.ndarray:
    """Among walls many anchors read long, so those that do must be few, and far ahead of all others."""
    heard, spread = sums["heard"], spreads(sums)
    rest = np.sort(np.append(spread, [0, 0]))[-3 if np.count_nonzero(heard) > 4 else -2]
    suspect = spread > max(FAR_OFF, TIMES_REST * rest)
    suspect |= (sums["rejected"] > OFTEN * heard) & ~(offsets(sums) > FAR_OFF)
    suspect |= sums["absurd"] > OFTEN * heard
    if sums["referred"].any():  # a difference's error falls on both of its anchors
        suspect &= spread == spread.max()
    return suspect & (heard >= FEW)


def shared_ids(sums: Records, tags: int) -> list[int]:
    """The anchors that a body hears twice as often as the rest, with two ranges in turn to its first tag."""
    heard, alternations = sums["heard"], sums["alternations"]
    leaping = (alternations >= FEW) & (alternations * tags > OFTEN * heard)
    rest = heard[(heard > 0) & ~leaping]
    return np.flatnonzero(leaping & (heard > TWICE * np.median(rest))).tolist() if len(rest) else []


def _wild(sums: Records) -> Floats:
    """Each anchor's count. A stray one says nothing of the anchor."""
    return np.where(sums["wild"] >= FEW, sums["wild"], 0)
