"""Correction, solver and health for the bodies of one site, live or on a recorded run."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from itertools import pairwise
from typing import Any

import numpy as np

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

    def add(self, rows: Records) -> Solution:
        """The rows are corrected in place."""
        self.stage.correct(rows, self._latest)
        return self._checked(self.solver.add(rows))

    def settle(self, time: float) -> Solution:
        return self._checked(self.solver.settle(time))

    def flush(self, settled: float = -np.inf) -> Solution:
        return self._checked(self.solver.flush(settled))

    def forecast(self, time: float, settled: float) -> Records:
        forecasts = self.solver.forecast(time, settled)
        self.health.vet(forecasts)
        return forecasts

    def replay(self, feed: Feed, rate: float | None = None) -> Iterator[tuple[Records, Solution]]:
        """Each of the feed's chunks of ranges, as corrected, with what the solver made of it."""
        start, end = feed.span
        if rate:
            if (end - start) * rate > MOST_ROWS:
                raise InputError(f"{end - start:.0f} s at {rate:g} Hz would be over {MOST_ROWS:,} rows")
            feed.cut(np.arange(start, end, CHUNK / rate, dtype=float))
        for after, until in pairwise(feed.cuts):
            rows, samples = feed.between(after, until)
            self.solver.feed(samples)
            self.solver.ask(_ticks(start, rate, after, min(until, end)) if rate else None)
            parts = [self.add(part) for part in (_steps(rows) if self.stage.needs_pose else [rows])]
            parts.append(self.flush(feed.last_position) if until == np.inf else self.settle(until))
            solution = _joined(parts)
            if not self.health.live:  # these fixes can wait for a search
                self.health.seek_cause()
                self.health.vet(solution.fixes, solution.forecasts)
            yield rows, solution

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
) -> Iterator[Fixes]:
    """Each body's fixes, or `only` one's, in chunks. Problems are logged; no fix at all is an error.

    There is a fix for each round or, with a `rate`, for each tick of it. `progress` is told of the ranges
    done, which add up to the run's count.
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
                yield _as_fixes(body, fixes)
        located |= track.health.located
        remarks[body] = [Line(notice) for notice in track.stage.notices]
        if smoother and track.health.located:
            yield from (_as_fixes(body, fixes) for fixes in smoother.fixes(progress))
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
    return {
        body: Fixes(body, *(np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS))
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


def _as_fixes(body: str, fixes: Records) -> Fixes:
    return Fixes(body, *(fixes[name] for name in _COLUMNS))


def _summary(lines: list[str]) -> list[str]:
    return (
        lines
        if len(lines) <= MOST_LINES
        else [*lines[:MOST_LINES], f"and {len(lines) - MOST_LINES} more notices"]
    )
