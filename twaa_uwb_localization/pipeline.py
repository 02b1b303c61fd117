"""Correction, solver and health for the bodies of one site, live or on a recorded run."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from twaa_uwb_localization.building.visits import ZoneEvent
from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.correction.stage import RangingStage
from twaa_uwb_localization.errors import InputError, listed
from twaa_uwb_localization.estimation.feed import CHUNK, Feed, checked
from twaa_uwb_localization.estimation.rows import blank_fixes, blank_ranges, concatenated
from twaa_uwb_localization.estimation.smoother import Smoother
from twaa_uwb_localization.estimation.solver import Solution, Solver
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.findings.body import Line
from twaa_uwb_localization.findings.health import SiteHealth, merged
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.records import Fixes, Floats, Run
from twaa_uwb_localization.site import DEFAULT_TAG, Beacon, Site

if TYPE_CHECKING:
    from twaa_uwb_localization.building.regions import Regions
    from twaa_uwb_localization.building.zones import ZoneTracker

Progress = Callable[[int], object]

FEEDBACK = 0.04  # s: ranges within this are corrected from one pose, as a live one is about this old
MOST_ROWS = 100_000_000  # of one body, at a given rate
MOST_LINES = 20  # of findings and notices

_COLUMNS = [item.name for item in fields(Fixes) if item.name not in ("body", "floor", "zone")]

log = logging.getLogger(__name__)


class Pipeline:
    """A track for each body, and the health of them all. `live` is as in `SiteHealth`."""

    def __init__(
        self,
        site: Site,
        model: Network | None = None,
        settings: LocateSettings | None = None,
        live: bool = False,
    ) -> None:
        self.site, self.model, self.settings = site, model, settings or LocateSettings()
        self.health = SiteHealth(site, live)
        self.tracks: dict[str, Track] = {}

    def track(self, body: str) -> "Track":
        """It is made on first use. In a site with no bodies, each tag is one."""
        if body not in self.tracks:
            self.tracks[body] = Track(self, body)
        return self.tracks[body]

    def zone_tracker(self, body: str) -> "ZoneTracker | None":
        if not self.site.zones:
            return None
        from twaa_uwb_localization.building.zones import ZoneTracker  # slow to import

        return ZoneTracker(self.site, self._regions, body, self.settings.method == "tracker")

    @cached_property
    def _regions(self) -> "Regions":
        from twaa_uwb_localization.building.regions import Regions  # likewise

        return Regions(self.site)

    def warm_up(self) -> None:
        """Compile, or load what is compiled, so that the first fix need not wait for it."""
        site = replace(self.site, anchors=self.site.anchors or {"": Beacon((0.0, 0.0, 0.0))}, bodies={})
        spare = Pipeline(site, self.model, self.settings).track(DEFAULT_TAG)
        spare.add(blank_ranges(1))
        spare.flush()


class Track:
    """One body's ranges in, its fixes out. The other measurements go straight to `solver.feed`."""

    def __init__(self, pipeline: Pipeline, body: str) -> None:
        site = pipeline.site.with_bodies([body])
        self.stage = RangingStage(site, body, pipeline.model, pipeline.settings)
        self.solver = Solver(site, body, pipeline.settings)
        self.health = pipeline.health.watch(self.solver)
        self._latest = blank_fixes(1)  # the last fix with a position
        # Forecasts run ahead of the fixes, so they are followed apart.
        self._zones, self._zones_ahead = pipeline.zone_tracker(body), pipeline.zone_tracker(body)

    def add(self, rows: Records) -> Solution:
        """The rows are corrected in place."""
        return self._zoned(self._add(rows))

    def settle(self, time: float) -> Solution:
        return self._zoned(self._checked(self.solver.settle(time)))

    def flush(self, settled: float = -np.inf) -> Solution:
        return self._zoned(self._checked(self.solver.flush(settled)))

    def forecast(self, time: float, settled: float) -> Records:
        forecasts = self.solver.forecast(time, settled)
        self.health.vet(forecasts)
        _name_zones(self._zones_ahead, forecasts, keep_events=False)
        return forecasts

    def events(self) -> list[ZoneEvent]:
        """The entries and exits that its fixes have shown since the last call."""
        if not (self._zones and self._zones.events):
            return []
        events, self._zones.events = self._zones.events, []
        return events

    def expire(self, time: float) -> None:
        """No fix has come up to this stamp. After a long silence, that ends the visit."""
        if self._zones:
            self._zones.expire(time)

    def replay(self, feed: Feed, rate: float | None = None) -> Iterator[tuple[Records, Solution]]:
        """Each of the feed's chunks of ranges, as corrected, with what the solver made of it.

        With a `rate`, the events are those of the forecasts.
        """
        start, end = feed.span
        if rate:
            if (end - start) * rate > MOST_ROWS:
                raise InputError(f"{end - start:.0f} s at {rate:g} Hz would be over {MOST_ROWS:,} rows")
            feed.cut(np.arange(start, end, CHUNK / rate, dtype=float))
        for after, until in pairwise(feed.cuts):
            rows, samples = feed.between(after, until)
            self.solver.feed(samples)
            self.solver.ask(_ticks(start, rate, after, min(until, end)) if rate else None)
            parts = [self._add(part) for part in (_steps(rows) if self.stage.needs_pose else [rows])]
            last = self.solver.flush(feed.last_position) if until == np.inf else self.solver.settle(until)
            solution = _joined([*parts, self._checked(last)])
            if not self.health.live:  # these fixes can wait for a search
                self.health.seek_cause()
                self.health.vet(solution.fixes, solution.forecasts)
            _name_zones(self._zones, solution.forecasts if rate else solution.fixes)
            _name_zones(self._zones_ahead, solution.fixes if rate else solution.forecasts, keep_events=False)
            yield rows, solution
        self.expire(np.inf)

    def _add(self, rows: Records) -> Solution:
        self.stage.correct(rows, self._latest)
        return self._checked(self.solver.add(rows))

    def _zoned(self, solution: Solution) -> Solution:
        _name_zones(self._zones, solution.fixes)
        _name_zones(self._zones_ahead, solution.forecasts, keep_events=False)
        return solution

    def _checked(self, solution: Solution) -> Solution:
        self.health.record(solution)
        if self.health.live:
            self.health.vet(solution.fixes, solution.forecasts)
        if self.stage.needs_pose and len(solution.fixes) and solution.fixes[-1]["status"]:
            self._latest = solution.fixes[-1:]
        return solution


def locate(
    run: Run,
    model: Network | None = None,
    settings: LocateSettings | None = None,
    *,
    only: str | None = None,
    smooth: bool = False,
    rate: float | None = None,
    progress: Progress = lambda count: None,
    on_events: Callable[[list[ZoneEvent]], object] = lambda events: None,
) -> Iterator[Fixes]:
    """Each body's fixes, or `only` one's, in chunks. Problems are logged; no fix at all is an error.

    There is a fix for each round or, with a `rate`, for each tick of it. `progress` is told of the ranges
    done, which add up to the run's count. `on_events` gets each body's entries and exits.
    """
    settings = settings or LocateSettings()
    if settings.method != "tracker" and (smooth or rate is not None):
        raise InputError(
            f"{'smoothing' if smooth else 'a rate'} needs the tracker: ls solves each round alone"
        )
    if rate is not None and not 0 < rate <= 10_000:
        raise InputError(f"the rate must be above 0 and at most 10000 Hz, not {rate:g}")
    if model and settings.correction != "model":
        log.warning("the model is not used, since the correction is %s", settings.correction)
    if only is not None and only not in run.site.bodies:
        raise InputError(f"there is no body {only!r}, only {listed(list(run.site.bodies))}")
    run = checked(run, settings.method)
    pipeline, located = Pipeline(run.site, model, settings), False
    remarks: dict[str, list[Line]] = {}
    for body in run.site.bodies if only is None else [only]:
        if not len(feed := Feed(run, body)):
            remarks[body] = [Line("no ranges from its tags")]
            continue
        track = pipeline.track(body)
        smoother = Smoother(feed, track.solver) if smooth else None
        for rows, solution in track.replay(feed, rate):
            fixes = solution.fixes if rate is None else solution.forecasts
            if smoother:
                smoother.record(rows, fixes)
            else:
                progress(len(rows))
                yield _as_fixes(run.site, body, fixes, fixes["zone"])
        located |= track.health.located
        remarks[body] = [Line(notice) for notice in track.stage.notices]
        if not smoother:
            on_events(track.events())
        elif track.health.located:
            chunks, zones = list(smoother.fixes(progress)), pipeline.zone_tracker(body)
            named = zones.follow_with_hindsight(chunks) if zones else [None] * len(chunks)
            yield from (_as_fixes(run.site, body, *each) for each in zip(chunks, named, strict=True))
            if zones:
                zones.end()
                on_events(zones.events)
    findings = [str(finding) for finding in pipeline.health.findings()]
    notices = [*pipeline.health.notices(), *map(str, merged(remarks))]
    if not located:
        raise InputError("; ".join(_summary(findings or notices)))
    for line in _summary(findings + notices):
        log.warning("%s", line)


def locate_all(run: Run, *args: Any, **options: Any) -> dict[str, Fixes]:
    """`locate`, with each body's chunks joined."""
    chunks: dict[str, list[Fixes]] = {}
    for chunk in locate(run, *args, **options):
        chunks.setdefault(chunk.body, []).append(chunk)
    names = [*_COLUMNS, *["floor"] * bool(run.site.floors), *["zone"] * bool(run.site.zones)]
    return {
        body: Fixes(body, **{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})
        for body, parts in chunks.items()
    }


def _ticks(start: float, rate: float, after: float, until: float) -> Floats:
    """The multiples of the period, from the first range on, that lie in a chunk."""
    ticks = np.arange(math.floor(max(after, start) * rate) - 1, math.ceil(until * rate) + 2) / rate
    return ticks[(ticks > after) & (ticks >= start) & (ticks <= until)]


def _steps(rows: Records) -> Iterator[Records]:
    cuts = np.flatnonzero(np.diff(np.floor(rows["time"] / FEEDBACK))) + 1
    return (rows[first:last] for first, last in pairwise([0, *cuts.tolist(), len(rows)]))


def _joined(parts: list[Solution]) -> Solution:
    whole = Solution(*map(concatenated, zip(*parts, strict=True)))
    before = np.cumsum([0, *(len(part.rows) for part in parts[:-1])])
    whole.fixes["end"] += np.repeat(before, [len(part.fixes) for part in parts])
    return whole


def _name_zones(zones: "ZoneTracker | None", fixes: Records, keep_events: bool = True) -> None:
    if zones and len(fixes):
        fixes["zone"] = zones.follow(fixes)
        if not keep_events:
            zones.events.clear()


def _as_fixes(site: Site, body: str, fixes: Records, zones: Any) -> Fixes:
    columns: dict[str, Any] = {name: fixes[name] for name in _COLUMNS}
    for name, names, indices in (("floor", site.floors, fixes["floor"]), ("zone", site.zones, zones)):
        columns[name] = np.array([*names, ""], object)[indices] if names else None  # -1 is the last
    return Fixes(body, **columns)


def _summary(lines: list[str]) -> list[str]:
    return (
        lines
        if len(lines) <= MOST_LINES
        else [*lines[:MOST_LINES], f"and {len(lines) - MOST_LINES} more notices"]
    )
