"""The anchors' health, for a program that runs a solver itself."""

from twaa_uwb_localization.estimation.solver import Solver
from twaa_uwb_localization.findings.health import SiteHealth


class Health(SiteHealth):
    """Give `record` each of the solver's solutions."""

    def __init__(self, solver: Solver) -> None:
        super().__init__(solver.site)
        self.record = self.watch(solver).record
