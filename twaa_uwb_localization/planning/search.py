"""Choosing among spots for anchors: add the best one at a time, then exchange them while that helps."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from twaa_uwb_localization.planning.prediction import Links, Predictor
from twaa_uwb_localization.records import Floats

APART = 1.0  # m: nearer anchors share their errors, and so add little
MOST_SWEEPS = 6
LEAST_GAIN = 1e-6  # m², for which an anchor moves
BATCH = 50_000  # links; they then stay in the processor's cache


class Search:
    """The first spots are those of the anchors that are there already, with these `sigmas`."""

    def __init__(
        self, predictor: Predictor, places: Floats, shares: Floats, spots: Floats, sigmas: Floats
    ) -> None:
        self._predictor, self._shares, self._spots, self._fixed = predictor, shares, spots, len(sigmas)
        sigmas = np.pad(sigmas, (0, len(spots) - len(sigmas)))
        self._batch = BATCH // len(spots) + 1
        table = np.empty((len(Links._fields), len(places), len(spots)), np.float32)
        for start in range(0, len(places), self._batch):
            rows = slice(start, start + self._batch)
            table[:, rows] = predictor.links(places[rows], spots, sigmas)
        self._links, self._tree = Links(*table), KDTree(spots)
        self._gains = np.zeros(table.shape[1:], np.float32)
        self._stale = np.ones(len(places), bool)
        self._hears = self._links.bend > 0
        self.chosen: list[int] = []

    def add(self, spot: int) -> None:
        self.chosen.append(spot)
        self._touch(spot)

    def remove(self, spot: int) -> None:
        self._touch(spot)
        self.chosen.remove(spot)

    def add_best(self, among: list[int] | None = None) -> bool:
        """False if no spot is left."""
        gains = self._worth()
        best = max(among, key=gains.__getitem__) if among else int(gains.argmax())
        if found := bool(among or gains[best] > -np.inf):
            self.add(best)
        return found

    def exchange(self, progress: Callable[[], object]) -> None:
        for _ in range(MOST_SWEEPS):
            before = list(self.chosen)
            for spot in before:
                self.remove(spot)
                gains = self._worth()
                self.add(int(gains.argmax()) if gains.max() > gains[spot] + LEAST_GAIN else spot)
                progress()
            if self.chosen == before:
                break

    def _touch(self, spot: int) -> None:
        """Only the places that hear a spot depend on it."""
        self._stale |= self._hears[:, spot]

    def _worth(self) -> Floats:
        """The gain of each spot over the whole area; minus infinity for those too near an anchor."""
        used, stale = [*range(self._fixed), *self.chosen], np.flatnonzero(self._stale)
        for start in range(0, len(stale), self._batch):
            rows = stale[start : start + self._batch]
            spare = self._links.at(rows)
            self._gains[rows] = self._predictor.gains(spare.at((slice(None), used)), spare)
        self._stale[:] = False
        worth = self._shares.astype(np.float32) @ self._gains
        for near in self._tree.query_ball_point(self._spots[used], APART):
            worth[near] = -np.inf
        return worth
