"""A recorded run through the same two stages as the live nodes: correction, then the solver."""

import logging
from collections.abc import Callable, Iterator

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.positioning.feed import Feed, check_ids
from twaa_uwb_localization.positioning.health import Health
from twaa_uwb_localization.positioning.rows import Records
from twaa_uwb_localization.positioning.solver import Solver
from twaa_uwb_localization.ranging.settings import LocateSettings
from twaa_uwb_localization.ranging.stage import RangingStage
from twaa_uwb_localization.records import Fixes, Run

log = logging.getLogger(__name__)


def locate(
    run: Run,
    model: Network | None = None,
    settings: LocateSettings | None = None,
    *,
    smooth: bool = False,
    progress: Callable[[int], object] = lambda count: None,
) -> Iterator[Fixes]:
    """Each body's fixes, in chunks. Problems are logged; a run with no fix at all is an error."""
    settings = settings or LocateSettings()
    check_ids(run)
    findings, located = [], False
    for body in run.site.bodies:
        feed, health = Feed(run, body), Health(run.site, body)
        stage = RangingStage(run.site, body, model, settings)
        estimator = Solver(run.site, body, settings, settings.method)
        for rows, bearings in feed:
            stage.correct(rows, bearings)
            solution = estimator.add(rows, bearings)
            health.record(solution)
            progress(len(rows))
            located |= bool(solution.fixes["status"].any())
            yield as_fixes(body, solution.fixes)
        solution = estimator.flush()
        health.record(solution)
        located |= bool(solution.fixes["status"].any())
        yield as_fixes(body, solution.fixes)
        findings += [f"{body}: {finding}" for finding in health.findings()]
    if not located:
        raise InputError("; ".join(findings))
    for finding in findings:
        log.warning("%s", finding)


def locate_all(run: Run, *args, **kwargs) -> dict[str, Fixes]:
    """`locate`, with each body's chunks joined."""
    chunks: dict[str, list[Fixes]] = {}
    for chunk in locate(run, *args, **kwargs):
        chunks.setdefault(chunk.body, []).append(chunk)
    columns = ("time", "position", "covariance", "yaw", "yaw_sigma", "status")
    return {
        body: Fixes(body, *(np.concatenate([getattr(part, name) for part in parts]) for name in columns))
        for body, parts in chunks.items()
    }


def as_fixes(body: str, fixes: Records) -> Fixes:
    return Fixes(
        body,
        fixes["time"],
        fixes["position"],
        fixes["covariance"],
        fixes["yaw"],
        fixes["yaw_sigma"],
        fixes["status"],
    )
