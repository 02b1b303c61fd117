"""What the sums of each anchor's residuals show, with no search."""

from collections.abc import Iterable, Sequence

import numpy as np

from twaa_uwb_localization.estimation.rows import Records
from twaa_uwb_localization.findings.tally import SUMS, WILD
from twaa_uwb_localization.records import Floats

OFTEN, AT_TIMES = 0.3, 0.05  # shares of the fixes or ranges
FEW = 5  # ranges: too few to judge an anchor by
FAR_OFF, TIMES_USUAL = 0.3, 3.0  # an anchor's RMS misfit in metres, and against the median anchor's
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
    return (sums["misfit"] + sums["wild_misfit"] * (wild > 0)) / (sums["judged"] + wild)


def spreads(sums: Records) -> Floats:
    """Each anchor's RMS misfit, in which a wild range counts as one at the limit."""
    wild = _wild(sums)
    return np.sqrt((sums["squares"] + wild * WILD**2) / np.maximum(sums["judged"] + wild, 1))


def outliers(total: Records, parts: Sequence[Records]) -> list[int]:
    """The anchors that stand out against all bodies' fixes, unless most who can judge one find it sound."""
    votes = sum(2 * _stand_out(sums) - (sums["heard"] >= FEW) for sums in parts)
    return np.flatnonzero(_stand_out(total) & (votes >= 0)).tolist()


def _stand_out(sums: Records) -> np.ndarray:
    heard, spread = sums["heard"], spreads(sums)
    if not heard.any():
        return heard > 0
    far_off = spread > max(FAR_OFF, TIMES_USUAL * np.median(spread[heard > 0]))
    suspect = (heard >= FEW) & ((sums["rejected"] > OFTEN * heard) | far_off)
    if sums["referred"].any():  # a difference's error falls on both of its anchors
        suspect &= spread == spread.max()
    return suspect


def shared_ids(sums: Records, tags: int) -> list[int]:
    """The anchors that a body hears twice as often as the rest, with two ranges in turn to its first tag."""
    heard, alternations = sums["heard"], sums["alternations"]
    leaping = (alternations >= FEW) & (alternations * tags > OFTEN * heard)
    rest = heard[(heard > 0) & ~leaping]
    return np.flatnonzero(leaping & (heard > TWICE * np.median(rest))).tolist() if len(rest) else []


def _wild(sums: Records) -> Floats:
    """Each anchor's count. A stray one says nothing of the anchor."""
    return np.where(sums["wild"] >= FEW, sums["wild"], 0)
