"""Devices' reports in, fixes out."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from time import monotonic

import numpy as np

from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.devices.protocol import Position, Report
from twaa_uwb_localization.errors import listed
from twaa_uwb_localization.estimation.rows import EXTERNAL, IMU, blank_ranges, samples_of
from twaa_uwb_localization.estimation.solver import Solution, Solver
from twaa_uwb_localization.estimation.structs import Record, Records
from twaa_uwb_localization.files.site import MAX_BODIES
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.live.health import YieldingHealth
from twaa_uwb_localization.pipeline import Pipeline, Track
from twaa_uwb_localization.site import Site
from twaa_uwb_localization.transforms import CLOCK_JUMP, MAX_GAP

MOST_NOTICES = 20  # about ids and the model
RANGE_WAIT = 0.05  # s for which a position waits for earlier ranges, where there are any
MOST_SAMPLES = 256  # of an IMU, that wait for a range before they are taken in without one

log = logging.getLogger(__name__)


@dataclass
class _Body:
    track: Track
    tags: dict[str, int]
    stamps: dict[tuple[str, str], float] = field(default_factory=dict)  # the newest, by tag and kind
    senders: dict[str, str] = field(default_factory=dict)  # the one tag that gives positions, or samples
    samples: list[tuple[float, ...]] = field(default_factory=list)  # of the IMU: the stamp, then its six
    ranged_at: float = -math.inf
    placed_at: float = -math.inf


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
        self.health = self.pipeline.health = YieldingHealth(site)
        self._anchors = {name: index for index, name in enumerate(site.anchors)}
        self._owners = {name: name for name in site.bodies} | site.body_of_tag()
        self._bodies: dict[str, _Body] = {}
        self._open: dict[str, float] = {}  # when each unfinished round is to be closed
        self._unsettled: dict[str, float] = {}  # when each waiting position is to be solved
        self._said: set[str] = set()
        self.counts = Counter[str]()

    def add(self, stamp: float, report: Report) -> None:
        body = self._body_of(report.tag)
        if body is None or not self._is_timely(body, stamp, report):
            return
        if report.readings:
            self._add_ranges(body, stamp, report)
        elif self.pipeline.settings.method == "ls":
            self._say(f"skipping {report.kind}: the method ls solves ranges alone")
        elif (sender := body.senders.setdefault(report.kind, report.tag)) != report.tag:
            self._say(f"skipping the {report.kind} of {report.tag!r}: its body has those of {sender!r}")
        elif report.position:
            self._add_position(body, stamp, report.position)
        elif report.imu:
            body.samples.append((stamp, *report.imu))
            if len(body.samples) >= MOST_SAMPLES:
                self._settle(body, stamp - CLOCK_JUMP)

    def flush(self, everything: bool = False) -> None:
        """Solve the rounds and positions that have waited long enough for a further range."""
        now = math.inf if everything else monotonic()
        for name in [name for name, due in self._open.items() if now > due]:
            track = self._bodies[name].track
            self._tell(track.solver, track.flush())
        for name in [name for name, due in self._unsettled.items() if now > due and name not in self._open]:
            del self._unsettled[name]
            self._settle(self._bodies[name], self._bodies[name].placed_at)

    def bodies_asleep(self, tags: Collection[str]) -> frozenset[str]:
        silent = set(tags)
        return frozenset(
            name for name, body in self._bodies.items() if silent >= {tag for tag, _ in body.stamps}
        )

    def _is_timely(self, body: _Body, stamp: float, report: Report) -> bool:
        """A tag's own stamps step back only with a clock. Behind the body's others, it is late."""
        if stamp < body.stamps.get((report.tag, report.kind), stamp) - CLOCK_JUMP:
            body.track.solver.reset()
            body.stamps, body.samples, body.ranged_at, body.placed_at = {}, [], -math.inf, -math.inf
        body.stamps[report.tag, report.kind] = stamp
        return stamp > max(body.ranged_at, body.placed_at) - MAX_GAP

    def _add_ranges(self, body: _Body, stamp: float, report: Report) -> None:
        readings = [each for each in report.readings if each.anchor in self._anchors]
        if len(readings) < len(report.readings) and len(self._said) < MOST_NOTICES:
            for anchor in {each.anchor for each in report.readings} - self._anchors.keys():
                self._say(
                    f"skipping ranges: the site has no anchor {anchor!r}; it has {listed([*self._anchors])}"
                )
        if report.tag not in body.tags:
            self._say(f"skipping ranges: {report.tag!r} is a body of the site, and no tag")
        elif readings:
            rows = blank_ranges(len(readings))
            anchors, rows["range"], *powers = zip(*readings, strict=True)
            rows["time"], rows["tag"] = stamp, body.tags[report.tag]
            rows["anchor"], rows["ends_round"][-1] = [self._anchors[name] for name in anchors], len(rows) > 1
            for name, levels in zip(("rx_power", "first_path_power"), powers, strict=True):
                if any(levels):
                    rows[name] = [dbm or math.nan for dbm in levels]
            body.ranged_at = max(body.ranged_at, stamp)
            self._feed(body)
            self._tell(body.track.solver, body.track.add(rows))

    def _add_position(self, body: _Body, stamp: float, given: Position) -> None:
        if stamp <= body.placed_at:
            return
        body.placed_at, place = stamp, (given.x, given.y, math.nan if given.z is None else given.z)
        self._feed(body)
        body.track.solver.feed(
            samples_of(EXTERNAL, stamp, position=place, sigma=max(given.sigma or 0.0, 0.0))
        )
        if stamp - body.ranged_at > CLOCK_JUMP and body.track.solver.body not in self._open:
            self._settle(body, stamp)
        else:
            self._unsettled.setdefault(body.track.solver.body, monotonic() + RANGE_WAIT)

    def _feed(self, body: _Body) -> None:
        if body.samples:
            rows, body.samples = np.array(sorted(body.samples)), []
            body.track.solver.feed(
                samples_of(IMU, rows[:, 0], acceleration=rows[:, 1:4], angular_rate=rows[:, 4:])
            )

    def _settle(self, body: _Body, time: float) -> None:
        self._feed(body)
        self._tell(body.track.solver, body.track.settle(float(time)))

    def _body_of(self, tag: str) -> _Body | None:
        site = self.pipeline.site
        if not site.bodies and tag not in self._owners:
            if tag in site.anchors or len(self._bodies) >= MAX_BODIES:
                self._say(f"skipping the ranges of {tag!r}: it is an anchor, or over {MAX_BODIES} tags came")
                return None
            self._owners[tag] = tag
        if (name := self._owners.get(tag)) is None:
            if len(self._said) < MOST_NOTICES:
                known = listed([*site.body_of_tag()] or [*site.bodies])
                self._say(f"skipping ranges: the site has no tag {tag!r}; it has {known}")
            return None
        if name not in self._bodies:
            track = self.pipeline.track(name)
            tags = track.solver.site.bodies[name].tags
            self._bodies[name] = _Body(track, {tag: index for index, tag in enumerate(tags)})
            for notice in track.stage.notices:
                self._say(notice)
        return self._bodies[name]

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
