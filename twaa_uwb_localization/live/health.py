"""A site's health, judged without holding up the fixes.

Judging takes a millisecond or two for each body, so with hundreds it has to give way between them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from twaa_uwb_localization.estimation.solver import Solver
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.findings.body import BodyHealth
from twaa_uwb_localization.findings.health import SiteHealth
from twaa_uwb_localization.records import FixStatus
from twaa_uwb_localization.site import Site

SLICE = 0.003  # s of judging between breaks


class YieldingHealth(SiteHealth):
    def __init__(self, site: Site) -> None:
        super().__init__(site, live=True)
        self._meanwhile: Callable[[], object] | None = None
        self._resumed = 0.0

    def watch(self, solver: Solver) -> BodyHealth:
        body = _YieldingBody(solver, self._give_way)
        self._bodies = self._bodies | {solver.body: body}  # a new one, since judging may be under way
        return body

    @contextmanager
    def yielding_to(self, meanwhile: Callable[[], object]) -> Iterator[None]:
        self._meanwhile, self._resumed = meanwhile, monotonic()
        try:
            yield
        finally:
            self._meanwhile = None

    def _give_way(self) -> None:
        if (meanwhile := self._meanwhile) and monotonic() - self._resumed > SLICE:
            self._meanwhile = None
            meanwhile()
            self._meanwhile, self._resumed = meanwhile, monotonic()


class _YieldingBody(BodyHealth):
    """Each pass over the bodies asks one of these."""

    def __init__(self, solver: Solver, give_way: Callable[[], None]) -> None:
        super().__init__(solver, live=True)
        self._give_way = give_way

    def share(self, *statuses: FixStatus) -> float:
        self._give_way()
        return super().share(*statuses)

    def cause_need(self) -> float:
        self._give_way()
        return super().cause_need()

    @property
    def lately(self) -> Records:
        self._give_way()
        return super().lately
