"""Which single mistake in the site explains the ranges? Each is tried on snapshots of the path.

Every explanation gets a robust fit of all the positions, the ranges' common offset and their scale.
With no mistake the common offset may also drift, as a warming radio's does.
"""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from twaa_uwb_localization.findings.snapshots import (
    DRIFT,
    HELD,
    NOBODY,
    Fits,
    Readings,
    Snapshots,
    Trials,
    fit,
    heard_in,
    readings_of,
)
from twaa_uwb_localization.records import Floats

NOISE = 0.15  # m: the scale of the Cauchy loss
ANNEALING = (3.0, 2.0, 1.5, 1.0, 0.7, 0.5, 0.3, 0.2, *[NOISE] * 4)  # m: by step, as a start may be far off
PRIORS = np.array([1.0, 0.03, 3.0, 3.0, 1.0, 3.0])  # common offset, scale; one anchor's x, y, z and offset
SUSPECTS = 8  # anchors that are tried, the worst fitting first
LENDERS, BORROWERS = 3, 3  # the worst anchors, and the nearest silent ones that may answer under their ids
# A cost is the mean loss of a reading.
GOOD_FIT, LEAST_GAIN = 0.6, 0.12  # of a sound site, at most; what an explanation must save
MOVE_COST, MOVE_SHARE = 0.03, 0.07  # added for a move's three unknowns, which can also fit multipath
LEAD = 0.13  # share of its saving by which it must beat any that blames another anchor; twice among four
LEAST_FAULT, AMONG_WALLS = 0.5, 1.5  # m; and of an offset or a height, if much stays unexplained

# With WRONG_ID the first anchor's ranges are all the second's, which is silent; with ONE_ID some are.
NOTHING, HEIGHT, SWAP, EITHER_SWAP, MOVE, OFFSET, WRONG_ID, ONE_ID = range(8)


class Verdict(NamedTuple):
    kind: int
    anchors: tuple[int, ...] = ()
    size: Floats = np.zeros(1)  # the move, the offset or the height; for NOTHING, the common offset


def find(snapshots: Snapshots, places: Floats, low: Floats, high: Floats) -> Verdict:
    """`places` are the anchors', and the bounds are each snapshot's height's."""
    readings = readings_of(snapshots)
    lag = readings["time"] - snapshots["time"][:, None]
    readings["arm"] += np.nan_to_num(
        snapshots["velocity"][:, None] * lag[..., None]
    )  # where the tag was then
    heard = heard_in(readings)
    silent = np.setdiff1d(np.arange(len(places)), heard)
    start = np.where(np.isnan(snapshots["position"]), places[heard].mean(axis=0), snapshots["position"])
    if len(heard) > SUSPECTS or len(silent):
        misfit = np.abs(_fit([Verdict(NOTHING)], readings, start, places, low, high).residual[0])
        sums = np.bincount(readings["anchor"].ravel() + 1, misfit.ravel(), len(places) + 1)[1:]
        heard = heard[np.argsort(-sums[heard])][:SUSPECTS]
        silent = silent[np.argsort(np.linalg.norm(places[silent] - start.mean(axis=0), axis=1))]
    tried = [Verdict(NOTHING), Verdict(HEIGHT)]
    tried += [Verdict(SWAP, pair) for pair in combinations(sorted(heard.tolist()), 2)]
    tried += [Verdict(kind, (anchor,)) for anchor in heard.tolist() for kind in (MOVE, OFFSET)]
    pairs = product(heard[:LENDERS].tolist(), silent[:BORROWERS].tolist())
    tried += [Verdict(kind, pair) for pair in pairs for kind in (WRONG_ID, ONE_ID)]
    fits = _fit(tried, readings, start, places, low, high)
    either = np.array([one.kind == ONE_ID for one in tried])
    fits.loss[either] = np.minimum(fits.loss[either], fits.loss[0])  # each snapshot has its own choice
    return _judge(tried, fits, len(heard) <= 4, low, high)


def _judge(tried: list[Verdict], fits: Fits, few: bool, low: Floats, high: Floats) -> Verdict:
    cost = fits.loss.mean(axis=1)
    cost += (MOVE_COST + MOVE_SHARE * cost) * np.array([one.kind in (MOVE, ONE_ID) for one in tried])
    best = int(np.argmin(cost))
    verdict, gain = tried[best], cost[0] - cost[best]
    # Among four anchors, some explanation always helps. Only one that leaves a good fit counts.
    if gain < LEAST_GAIN or (few and cost[best] > GOOD_FIT):
        return Verdict(NOTHING, size=fits.shared[0, :1] * (cost[0] < GOOD_FIT))
    lead = min(LEAD * (1 + few) * gain, cost[best] + 2 * MOVE_COST)  # a nearly exact fit needs less
    close = [tried[i] for i in np.flatnonzero(cost - cost[best] < lead)]
    if len(close) == 2 and all(one.kind == SWAP for one in close):  # as in any rectangle
        return Verdict(EITHER_SWAP, close[0].anchors + close[1].anchors)
    if any(one is not verdict and not set() < set(one.anchors) <= set(verdict.anchors) for one in close):
        return Verdict(NOTHING)
    if verdict.kind in (SWAP, WRONG_ID, ONE_ID):
        return verdict
    if verdict.kind == HEIGHT:
        size = np.median(fits.position[best, :, 2], keepdims=True)
        fault = size - np.clip(size, low.min(), high.max())
    else:
        size = fault = fits.shared[best, 2:5] if verdict.kind == MOVE else fits.shared[best, 5:]
    least = AMONG_WALLS if verdict.kind != MOVE and cost[best] > GOOD_FIT else LEAST_FAULT
    return verdict._replace(size=size) if np.linalg.norm(fault) > least else Verdict(NOTHING)


def _fit(
    tried: list[Verdict], readings: Readings, start: Floats, places: Floats, low: Floats, high: Floats
) -> Fits:
    kind, listed = np.array([one.kind for one in tried]), np.tile(places, (len(tried), 1, 1))
    for own, one in zip(listed, tried, strict=True):
        own[[*one.anchors]] = places[[*one.anchors[::-1]]]
    free = np.column_stack([kind >= 0, kind >= 0, *[kind == MOVE] * 3, np.isin(kind, (OFFSET, NOTHING))])
    trials = Trials(
        readings["value"][None],
        listed,
        np.array([one.anchors[0] if one.anchors else NOBODY if one.kind else DRIFT for one in tried]),
        np.where(free, PRIORS, HELD),
        np.where((kind == HEIGHT)[:, None, None], [[-np.inf], [np.inf]], [low, high]),
        np.tile(start, (len(tried), 1, 1)),
    )
    return fit(readings, trials, ANNEALING)
