"""Devices' reports in, fixes out, through the same two stages as the nodes."""

import logging
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from time import monotonic

from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.correction.stage import RangingStage
from twaa_uwb_localization.devices.protocol import Report
from twaa_uwb_localization.errors import listed
from twaa_uwb_localization.estimation.health import Health
from twaa_uwb_localization.estimation.rows import Record, Records, blank_fixes, blank_ranges
from twaa_uwb_localization.estimation.solver import Solution, Solver
from twaa_uwb_localization.files.site import MAX_BODIES
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.site import Site

MOST_NOTICES = 20  # about ids and the model

log = logging.getLogger(__name__)


@dataclass
class Track:
    stage: RangingStage
    solver: Solver
    health: Health
    latest: Records = field(default_factory=lambda: blank_fixes(1))  # the last fix with a position


class Tracker:
    """`on_fix` gets the body, each fix and its round. In a site with no bodies, each tag heard is one."""

    def __init__(
        self,
        site: Site,
        model: Network | None,
        settings: LocateSettings,
        on_fix: Callable[[Solver, Record, Records], None],
    ) -> None:
        self._site, self._model, self._settings, self._on_fix = site, model, settings, on_fix
        self._anchors = {name: index for index, name in enumerate(site.anchors)}
        self._owners = site.body_of_tag()
        self._open: dict[str, float] = {}  # when each unfinished round is to be closed
        self._said: set[str] = set()
        self.tracks: dict[str, Track] = {}
        self.counts = Counter[str]()

    def warm_up(self) -> None:
        """Compile, or load what is compiled, so that the first fix need not wait for it."""
        site = self._site.with_bodies(())
        spare, rows = self._new_track(site, next(iter(site.bodies))), blank_ranges(1)
        spare.stage.correct(rows, spare.latest)
        spare.solver.add(rows)
        spare.health.record(spare.solver.flush())

    def add(self, stamp: float, report: Report) -> None:
        body = self._body_of(report.tag)
        readings = [each for each in report.readings if each.anchor in self._anchors]
        for anchor in {each.anchor for each in report.readings} - self._anchors.keys():
            self._say(
                f"skipping ranges: the site has no anchor {anchor!r}; it has {listed([*self._anchors])}"
            )
        if body is None or not readings:
            return
        track, rows = self.tracks[body], blank_ranges(len(readings))
        anchors, rows["range"], *powers = zip(*readings, strict=True)
        rows["time"], rows["tag"] = stamp, list(track.solver.site.bodies[body].tags).index(report.tag)
        rows["anchor"], rows["ends_round"][-1] = [self._anchors[name] for name in anchors], len(rows) > 1
        rows["rx_power"], rows["first_path_power"] = ([dbm or math.nan for dbm in each] for each in powers)
        track.stage.correct(rows, track.latest)
        self._tell(track, track.solver.add(rows))

    def flush(self, everything: bool = False) -> None:
        """Close the rounds that have waited long enough for a further range."""
        for body, due in list(self._open.items()):
            if everything or monotonic() > due:
                self._tell(self.tracks[body], self.tracks[body].solver.flush())

    def _body_of(self, tag: str) -> str | None:
        site = self._site
        if not site.bodies and tag not in self._owners:
            if tag in site.anchors or len(self.tracks) >= MAX_BODIES:
                self._say(f"skipping the ranges of {tag!r}: it is an anchor, or over {MAX_BODIES} tags came")
                return None
            site, self._owners[tag] = site.with_bodies([tag]), tag
        if (body := self._owners.get(tag)) is None:
            self._say(f"skipping ranges: the site has no tag {tag!r}; it has {listed([*self._owners])}")
        elif body not in self.tracks:
            self.tracks[body] = track = self._new_track(site, body)
            for notice in track.stage.model.notices if track.stage.model else []:
                self._say(f"{body}: {notice}")
        return body

    def _new_track(self, site: Site, body: str) -> Track:
        solver = Solver(replace(site, bodies={body: site.bodies[body]}), body, self._settings)
        return Track(RangingStage(site, body, self._model, self._settings), solver, Health(solver))

    def _tell(self, track: Track, solution: Solution) -> None:
        solver, start = track.solver, 0
        track.health.vet(solution.fixes, search=False)
        for index, fix in enumerate(solution.fixes):
            self._on_fix(solver, fix, solution.rows[start : fix["end"]])
            start = fix["end"]
            self.counts["rounds"] += 1
            if fix["status"]:
                self.counts["positions"] += 1
                track.latest = solution.fixes[index : index + 1]
        track.health.record(solution)
        if len(solver.rounds.pending):
            self._open[solver.body] = monotonic() + solver.rounds.patience
        else:
            self._open.pop(solver.body, None)

    def _say(self, notice: str) -> None:
        if notice not in self._said and len(self._said) < MOST_NOTICES:
            self._said.add(notice)
            log.warning("%s", notice)
