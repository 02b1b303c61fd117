"""A recorded run, as a moment for any time."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.doa.beam import beam_weights
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.estimation.feed import Feed, checked
from twaa_uwb_localization.files.run_parts import Recording
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.pipeline import Pipeline
from twaa_uwb_localization.records import Bearings, BearingStatus, Fixes, Floats, Ints, Run
from twaa_uwb_localization.view.scene import (
    HEALTH_WINDOW,
    MOST_BEAMS,
    REMEMBERED_FOR,
    SHOWN_FOR,
    Beam,
    Checkup,
    Lengths,
    Moment,
    Pose,
    trail_step,
)
from twaa_uwb_localization.view.solved import close_window

_COLUMNS = ("time", "position", "covariance", "yaw", "yaw_sigma", "status")  # as in Fixes and Pose


class _Ranges(NamedTuple):
    time: Floats
    tag: Ints
    anchor: Ints
    length: Floats
    rejected: Any


class _Solved(NamedTuple):
    fixes: Fixes
    ranges: _Ranges


class Replay:
    """With `recorded`, a bag's own positions and corrections are shown, where it has them.

    `elements` are the array's positions, without which bearings have no beam.
    """

    def __init__(
        self,
        run: Recording,
        model: Network | None,
        settings: LocateSettings,
        *,
        recorded: bool,
        trail: float,
        elements: Floats | None = None,
        progress: Callable[[int], object] = lambda count: None,
    ) -> None:
        self._run, self._trail, self._elements = run, trail, elements
        given = run.outputs.fixes if recorded else {}
        measured: Run = replace(run, ranges=run.outputs.corrected) if given and run.outputs.corrected else run
        self._solved: dict[str, _Solved] = {}
        self._checkups: dict[float, Checkup] = {}
        if len(measured.ranges.time) or run.tdoa or not given:
            measured = checked(measured, settings.method)
            self._solved, self._checkups = _solve(measured, model, settings, progress)
        self._window_ends = list(self._checkups)
        fixes = {body: each.fixes for body, each in self._solved.items()} | given
        self._fixes = {body: (each, np.flatnonzero(each.status)) for body, each in fixes.items()}
        stamps = [each.time[index] for each in fixes.values() if len(each.time) for index in (0, -1)]
        if not stamps:
            raise InputError("the run has no ranges between the site's tags and anchors")
        self.start, self.end = float(min(stamps)), float(max(stamps))
        paths = [each.position[located] for each, located in self._fixes.values() if len(located)]
        self.corners = [corner for path in paths for corner in np.quantile(path, [0.01, 0.99], axis=0)]
        self.label = (
            "Recorded positions"
            if given
            else "Computed positions"
            if measured.external
            else "Positions from ranges"
        )

    def moment(self, time: float) -> Moment:
        moment = Moment()
        for body, (fixes, located) in self._fixes.items():
            count = np.searchsorted(located, np.searchsorted(fixes.time, time, side="right"))
            if count and (age := time - fixes.time[last := located[count - 1]]) <= REMEMBERED_FOR:
                values = {name: getattr(fixes, name)[last] for name in _COLUMNS}
                moment.poses[body] = Pose(
                    body, **values, rejected=self._add_ranges(moment, body, time), age=age
                )
                first = np.searchsorted(located, np.searchsorted(fixes.time, fixes.time[last] - self._trail))
                moment.trails[body] = self._thinned(fixes.time, fixes.position, located[first:count])
        for body, truth in self._run.truth.items():
            first, end = np.searchsorted(truth.time, [time - self._trail, time], side="right")
            if end and time - truth.time[end - 1] <= SHOWN_FOR:
                moment.truths[body] = self._thinned(
                    truth.time, truth.position, np.arange(min(first, end - 1), end)
                )
        index = bisect_left(self._window_ends, time)
        moment.checkups += [
            self._checkups[end] for end in self._window_ends[index : index + 1] if end - time <= HEALTH_WINDOW
        ]
        for fused, bearings in enumerate((self._run.bearings, self._run.outputs.fused_bearings)):
            moment.beams += self._beams(bearings, bool(fused), time) if bearings else []
        return moment

    def _thinned(self, times: Floats, positions: Floats, members: Ints) -> Floats:
        """The last of each step, so that a trail stays where it is while time goes on."""
        steps = np.floor(times[members] / trail_step(self._trail))
        return positions[members[np.append(np.diff(steps) > 0, True)]]

    def _add_ranges(self, moment: Moment, body: str, time: float) -> frozenset[str]:
        """Returns the anchors whose latest range was rejected."""
        if body not in self._solved:
            return frozenset()
        site, ranges = self._run.site, self._solved[body].ranges
        anchors, tags, part = list(site.anchors), list(site.bodies[body].tags), _recent(ranges.time, time)
        rows = zip(*(column[part].tolist() for column in ranges[1:]), strict=True)
        latest = {(tag, anchors[anchor]): (length, rejected) for tag, anchor, length, rejected in rows}
        for index, tag in enumerate(tags):
            own = {anchor: length for (which, anchor), (length, _) in latest.items() if which == index}
            moment.lengths.append(Lengths(body, tag, own))
        return frozenset(anchor for (_, anchor), (_, rejected) in latest.items() if rejected)

    def _beams(self, bearings: Bearings, fused: bool, time: float) -> Iterator[Beam]:
        part = _recent(bearings.time, time)
        streams = zip(bearings.body[part].tolist(), bearings.gateway[part].tolist(), strict=True)
        latest = dict(zip(streams, range(part.start, part.stop), strict=True))
        for (body, gateway), row in list(latest.items())[:MOST_BEAMS]:
            if math.isfinite(angle := bearings.angle[row]):
                weights = None if self._elements is None else beam_weights(angle, self._elements)
                tracking = bearings.status[row] == BearingStatus.TRACKING
                yield Beam(
                    body, gateway, fused, angle, tracking, bearings.planar[row], self._elements, weights
                )


def _recent(times: Floats, time: float) -> slice:
    return slice(*np.searchsorted(times, [time - SHOWN_FOR, time], side="right"))


def _solve(
    run: Run, model: Network | None, settings: LocateSettings, progress: Callable[[int], object]
) -> tuple[dict[str, _Solved], dict[float, Checkup]]:
    """All bodies go window by window, and are judged as if live. The checkups are by their windows' ends."""
    stamps = np.concatenate([log.time for log in (run.ranges, run.tdoa, *run.external.values()) if log])
    ends = stamps.min() + HEALTH_WINDOW * (np.unique((stamps - stamps.min()) // HEALTH_WINDOW) + 1)
    pipeline, chunks, checkups = Pipeline(run.site, model, settings, live=True), {}, {}
    for body in run.site.bodies:
        if len(feed := Feed(run, body)):
            feed.cut(ends)
            chunks[body] = zip(feed.cuts[1:], pipeline.track(body).replay(feed), strict=True)
    fixes, ranges = defaultdict(list), defaultdict(list)
    for end in [*ends.tolist(), math.inf]:
        for body, own in chunks.items():
            for until, (rows, solution) in own:
                progress(len(rows))
                fixes[body].append([solution.fixes[name].copy() for name in _COLUMNS])
                used = solution.rows[solution.rows["reference"] < 0]  # a difference has no line
                length = used["range"] + used["correction"]
                columns = used["time"], used["tag"], used["anchor"], length, used["rejected"]
                ranges[body].append([column.copy() for column in columns])
                if until == end:
                    break
        if end < math.inf:
            checkups[end] = close_window(pipeline.health)
    solved = {
        body: _Solved(Fixes(body, *_joined(fixes[body])), _Ranges(*_joined(ranges[body]))) for body in chunks
    }
    return solved, checkups


def _joined(chunks: list[list[Any]]) -> list[Any]:
    return [np.concatenate(column) for column in zip(*chunks, strict=True)]
