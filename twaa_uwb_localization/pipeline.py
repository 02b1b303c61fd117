"""A recorded run through the same two stages as the live nodes: correction, then the solver."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import fields
from itertools import pairwise
from typing import Any

import numpy as np

from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.correction.stage import RangingStage
from twaa_uwb_localization.errors import InputError, listed
from twaa_uwb_localization.estimation.feed import CHUNK, Feed, check_ids
from twaa_uwb_localization.estimation.health import Health
from twaa_uwb_localization.estimation.rows import Records, blank_fixes, concatenated
from twaa_uwb_localization.estimation.smoother import Smoother
from twaa_uwb_localization.estimation.solver import Solution, Solver
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.records import Fixes, Floats, Run

Progress = Callable[[int], object]

FEEDBACK = 0.04  # s: ranges within this are corrected from one pose, as a live one is about this old
MOST_ROWS = 100_000_000  # of one body, at a given rate
MOST_LINES = 20  # of findings and notices

_COLUMNS = [item.name for item in fields(Fixes) if item.name != "body"]

log = logging.getLogger(__name__)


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
    check_ids(run)
    findings: list[str] = []
    notices: list[str] = []
    located = False
    for body in run.site.bodies if only is None else [only]:
        feed = Feed(run, body)
        if not len(feed):
            notices.append(f"{body}: no ranges from its tags")
            continue
        stage, solver = RangingStage(run.site, body, model, settings), Solver(run.site, body, settings)
        health, smoother = Health(solver), Smoother(feed, solver, rate is None) if smooth else None
        for rows, solution in solutions(feed, stage, solver, rate):
            health.record(solution)
            fixes = solution.fixes if rate is None else solution.forecasts
            health.vet(fixes)
            if smoother:
                smoother.record(rows, fixes["time"])
            else:
                progress(len(rows))
                yield _as_fixes(body, fixes)
        located |= health.located
        findings += [f"{body}: {finding}" for finding in health.findings()]
        notices += [
            f"{body}: {note}" for note in health.notices() + (stage.model.notices if stage.model else [])
        ]
        if smoother and health.located:
            yield from (
                _as_fixes(body, fixes) for fixes in smoother.fixes(lambda count: progress(count // 2))
            )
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


def solutions(
    feed: Feed, stage: RangingStage, solver: Solver, rate: float | None = None
) -> Iterator[tuple[Records, Solution]]:
    """Each of the feed's chunks of ranges, as corrected, with what the solver made of it."""
    start, end = feed.span
    if rate:
        if (end - start) * rate > MOST_ROWS:
            raise InputError(f"{end - start:.0f} s at {rate:g} Hz would be over {MOST_ROWS:,} rows")
        feed.cut(np.arange(start, end, CHUNK / rate, dtype=float))
    latest = blank_fixes(1)
    for after, until in pairwise(feed.cuts):
        rows, samples = feed.between(after, until)
        solver.feed(samples)
        solver.ask(_ticks(start, rate, after, min(until, end)) if rate else None)
        parts = []
        for part in _steps(rows) if stage.needs_pose else [rows]:
            stage.correct(part, latest)
            parts.append(solver.add(part))
            if len(parts[-1].fixes) and parts[-1].fixes[-1]["status"]:
                latest = parts[-1].fixes[-1:]
        parts.append(solver.flush() if until == np.inf else solver.settle(until))
        yield rows, _joined(parts)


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
