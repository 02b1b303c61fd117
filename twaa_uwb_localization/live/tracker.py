"""Devices' reports in, fixes out."""

import logging
import math
from collections import Counter
from collections.abc import Callable
from time import monotonic

from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.devices.protocol import Report
from twaa_uwb_localization.errors import listed
from twaa_uwb_localization.estimation.rows import blank_ranges
from twaa_uwb_localization.estimation.solver import Solution, Solver
from twaa_uwb_localization.estimation.structs import Record, Records
from twaa_uwb_localization.files.site import MAX_BODIES
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.pipeline import Pipeline
from twaa_uwb_localization.site import Site

MOST_NOTICES = 20  # about ids and the model

log = logging.getLogger(__name__)


class Tracker:
    """`on_fix` gets the body, each fix and its round. In a site with no bodies, each tag heard is one."""

    def __init__(
        self,
        site: Site,
        model: Network | None,
        settings: LocateSettings,
        on_fix: Callable[[Solver, Record, Records], None],
    ) -> None:
        self.pipeline, self._on_fix = Pipeline(site, model, settings, live=True), on_fix
        self._anchors = {name: index for index, name in enumerate(site.anchors)}
        self._owners = site.body_of_tag()
        self._open: dict[str, float] = {}  # when each unfinished round is to be closed
        self._said: set[str] = set()
        self.counts = Counter[str]()

    def add(self, stamp: float, report: Report) -> None:
        body = self._body_of(report.tag)
        readings = [each for each in report.readings if each.anchor in self._anchors]
        for anchor in {each.anchor for each in report.readings} - self._anchors.keys():
            self._say(
                f"skipping ranges: the site has no anchor {anchor!r}; it has {listed([*self._anchors])}"
            )
        if body is None or not readings:
            return
        track, rows = self.pipeline.track(body), blank_ranges(len(readings))
        anchors, rows["range"], *powers = zip(*readings, strict=True)
        rows["time"], rows["tag"] = stamp, list(track.solver.site.bodies[body].tags).index(report.tag)
        rows["anchor"], rows["ends_round"][-1] = [self._anchors[name] for name in anchors], len(rows) > 1
        rows["rx_power"], rows["first_path_power"] = ([dbm or math.nan for dbm in each] for each in powers)
        self._tell(track.solver, track.add(rows))

    def flush(self, everything: bool = False) -> None:
        """Close the rounds that have waited long enough for a further range."""
        for body, due in list(self._open.items()):
            if everything or monotonic() > due:
                track = self.pipeline.track(body)
                self._tell(track.solver, track.flush())

    def _body_of(self, tag: str) -> str | None:
        site, tracks = self.pipeline.site, self.pipeline.tracks
        if not site.bodies and tag not in self._owners:
            if tag in site.anchors or len(tracks) >= MAX_BODIES:
                self._say(f"skipping the ranges of {tag!r}: it is an anchor, or over {MAX_BODIES} tags came")
                return None
            self._owners[tag] = tag
        if (body := self._owners.get(tag)) is None:
            self._say(f"skipping ranges: the site has no tag {tag!r}; it has {listed([*self._owners])}")
        elif body not in tracks:
            for notice in self.pipeline.track(body).stage.notices:
                self._say(notice)
        return body

    def _tell(self, solver: Solver, solution: Solution) -> None:
        start = 0
        for fix in solution.fixes:
            self._on_fix(solver, fix, solution.rows[start : fix["end"]])
            start = fix["end"]
            self.counts["rounds"] += 1
            self.counts["positions"] += bool(fix["status"])
        if len(solver.rounds.pending):
            self._open[solver.body] = monotonic() + solver.rounds.patience
        else:
            self._open.pop(solver.body, None)

    def _say(self, notice: str) -> None:
        if notice not in self._said and len(self._said) < MOST_NOTICES:
            self._said.add(notice)
            log.warning("%s", notice)
