"""Choosing among spots for anchors: add the best one at a time, then exchange them while that helps."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.planning.prediction import Links, Predictor
from twaa_uwb_localization.planning.samples import Spots
from twaa_uwb_localization.records import Floats

APART = 1.0  # m: nearer anchors share their errors, and so add little
FINEST, WIDEST = 0.4, 100.0  # m between spots
NEIGHBOURS = 24  # spots round each anchor, among which its place is refined
MOST_SWEEPS = 6
LEAST_GAIN = 1e-6  # m², for which an anchor moves
BATCH = 50_000  # links; they then stay in the processor's cache


class Goal(NamedTuple):
    """The least weighted mean square error at these places."""

    predictor: Predictor
    places: Floats
    weights: Floats
    fixed: Floats  # the anchors that are there already
    sigmas: Floats  # of their positions


def placed(goal: Goal, spots: Spots, count: int, further: int, progress: Callable[[], object]) -> Floats:
    """`count` new anchors, the most useful first, and after them `further` more if there is room."""
    coarse = _within_reach(goal, spots, 500 + 8 * count)
    search = _Search(goal, coarse)
    for done in range(count):
        if not search.add_best():
            hint = "" if goal.predictor.settings.ceiling else ": see --ceiling"
            raise InputError(f"there is room for only {done} new anchors, {APART:g} m apart{hint}")
        progress()
    if count:
        search.exchange(progress)
        found, fine = search.positions, spots.every(FINEST)
        near = np.unique(KDTree(fine).query(found, min(NEIGHBOURS, len(fine), 1000 // count))[1])
        del search  # its tables are large
        search = _Search(goal, np.vstack([found, fine[near], coarse]), count)
        search.exchange(progress)
        search.sort(progress)
    for _ in range(further):
        search.add_best()
    return search.positions


def _within_reach(goal: Goal, spots: Spots, most: int) -> Floats:
    tree, spacing = KDTree(goal.places), FINEST
    while True:
        found = spots.every(spacing)
        found = found[tree.query(found)[0] < goal.predictor.settings.reach]
        if len(found) <= most or spacing > WIDEST:
            return found
        spacing *= max(math.sqrt(len(found) / most), 1.15)


class _Search:
    """It starts with the first `taken` spots chosen."""

    def __init__(self, goal: Goal, spots: Floats, taken: int = 0) -> None:
        predictor, places, self._weights, fixed, sigmas = goal
        spots, sigmas = np.vstack([fixed, spots]), np.pad(sigmas, (0, len(spots)))
        self._predictor, self._spots, self._fixed = predictor, spots, len(fixed)
        self._batch = BATCH // (len(spots) + 1) + 1
        table = np.empty((len(Links._fields), len(places), len(spots)), np.float32)
        for start in range(0, len(places), self._batch):
            rows = slice(start, start + self._batch)
            table[:, rows] = predictor.links(places[rows], spots, sigmas)
        self._links, self._tree = Links(*table), KDTree(spots)
        self._gains = np.zeros(table.shape[1:], np.float32)
        self._stale = np.ones(len(places), bool)
        self._hears = self._links.bend > 0
        self._chosen = list(range(len(fixed), len(fixed) + taken))

    @property
    def positions(self) -> Floats:
        return self._spots[self._chosen]

    def add_best(self) -> bool:
        """False if no spot is left."""
        gains = self._worth()
        if found := bool(np.isfinite(gains).any()):
            self._toggle(int(gains.argmax()))
        return found

    def exchange(self, progress: Callable[[], object]) -> None:
        for _ in range(MOST_SWEEPS):
            before = list(self._chosen)
            for spot in before:
                self._toggle(spot)
                gains = self._worth()
                self._toggle(int(gains.argmax()) if gains.max() > gains[spot] + LEAST_GAIN else spot)
                progress()
            if self._chosen == before:
                break

    def sort(self, progress: Callable[[], object]) -> None:
        """Each then gains the most, given those before it."""
        left, self._chosen, self._stale[:] = self._chosen, [], True
        while left:
            self._toggle(left.pop(int(self._worth()[left].argmax())))
            progress()

    def _toggle(self, spot: int) -> None:
        """Choose it, or give it up. Only the places that hear it need working out again."""
        (self._chosen.remove if spot in self._chosen else self._chosen.append)(spot)
        self._stale |= self._hears[:, spot]

    def _worth(self) -> Floats:
        """The gain of each spot over the whole area; minus infinity for those too near an anchor."""
        used, stale = [*range(self._fixed), *self._chosen], np.flatnonzero(self._stale)
        for start in range(0, len(stale), self._batch):
            rows = stale[start : start + self._batch]
            spare = self._links.at(rows)
            self._gains[rows] = self._predictor.gains(spare.at((slice(None), used)), spare)
        self._stale[:] = False
        worth = (self._weights.astype(np.float32) @ self._gains).astype(float)
        for near in self._tree.query_ball_point(self._spots[used], APART):
            worth[near] = -np.inf
        return worth
