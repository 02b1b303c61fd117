"""A walk as the tracker sees it: its positions, its radio's coarseness, and its faults."""

import numpy as np

from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.estimation.feed import Feed, check_ids
from twaa_uwb_localization.estimation.smoother import Smoother
from twaa_uwb_localization.estimation.solver import Solver
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.findings.anchors import shared_ids
from twaa_uwb_localization.findings.health import SiteHealth
from twaa_uwb_localization.records import Run


class Replay:
    """One body's ranges through the tracker, with no model."""

    def __init__(self, run: Run, body: str) -> None:
        check_ids(run)
        self.run, self.body, self.feed = run, body, Feed(run, body)
        self.solver, self._health = Solver(run.site, body, LocateSettings()), SiteHealth(run.site)
        self._own, self._smoother = self._health.watch(self.solver), Smoother(self.feed, self.solver)
        self.coarseness = 1.0
        for rows, samples in self.feed:
            self.solver.feed(samples)
            self._own.record(solution := self.solver.add(rows))
            self._smoother.record(rows, solution.fixes)
            if len(solution.rows):
                self.coarseness = float(np.median(solution.rows["coarseness"]))

    def check_ids(self) -> None:
        if shared_ids(self._own.sums, self._own.tags):
            self._refuse()

    def check_ranges(self) -> None:
        """Refuse what is wrong with all of them alike, such as a missing antenna delay."""
        self._own.seek_cause()
        if self._own.spoiled:
            self._refuse()

    def smoothed(self) -> Records:
        """The solver is spent afterwards."""
        return np.concatenate([*self._smoother.fixes(lambda count: None)])

    def _refuse(self) -> None:
        source = f"{self.run.inputs[0]}: " if self.run.inputs else ""
        raise InputError(source + str(self._health.findings()[0]))
