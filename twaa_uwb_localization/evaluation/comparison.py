"""Several methods' results on one run, scored against its truth and summed up in tables."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from twaa_uwb_localization.doa.streams import streams_of
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.evaluation import metrics
from twaa_uwb_localization.evaluation.metrics import BearingErrors, PositionErrors, RangeErrors, quantile, rms
from twaa_uwb_localization.evaluation.places import place_scores
from twaa_uwb_localization.evaluation.table import UNKNOWN, Table, degrees, metres, percent
from twaa_uwb_localization.files.logs.bearings import angles_at
from twaa_uwb_localization.records import Bearings, Fixes, FixStatus, Floats, RangeLog, Trajectory
from twaa_uwb_localization.site import Site

if TYPE_CHECKING:
    from twaa_uwb_localization.evaluation.checkup import Checkup

MOST_LISTED = 20  # findings
MOST_ANCHORS = 100  # rows


@dataclass
class Comparison:
    """Add each method's results, then read the tables. The innermost keys are the methods' names."""

    site: Site
    truth: dict[str, Trajectory]
    true_bearings: Bearings | None = None
    positions: dict[str, dict[str, PositionErrors]] = field(default_factory=dict)  # by body
    bearings: dict[tuple[str, str], dict[str, BearingErrors]] = field(
        default_factory=dict
    )  # by body and gateway
    ranges: dict[str, RangeErrors] = field(default_factory=dict)
    checkup: "Checkup | None" = None

    def add_positions(self, method: str, fixes: dict[str, Fixes]) -> None:
        for body, own in fixes.items():
            if not len(own.time):
                continue
            unnamed_truth = len(fixes) == 1 and "" in self.truth
            body = "" if unnamed_truth else self._known_as(body)
            truth = self.truth.get(body)
            if truth is not None:
                _check_overlap(own.time, truth.time, method)
            self.positions.setdefault(body, {})[method] = metrics.position_errors(
                replace(own, body=body), truth
            )

    def add_bearings(self, method: str, bearings: Bearings, fused: bool = False) -> None:
        """A `fused` bearing exists also with the gateway behind, so the true poses score it if they can."""
        given = None
        if self.true_bearings and len(self.true_bearings.time) and len(bearings.time):
            _check_overlap(bearings.time, self.true_bearings.time, method)
            given = angles_at(self.true_bearings, bearings.time, bearings.body, bearings.gateway)
        for stream, rows in streams_of(bearings.body, bearings.gateway).items():
            time, planar = bearings.time[rows], bearings.planar[rows]
            truth = metrics.true_angles(time, *stream, self.site, self.truth, planar, behind=fused)
            if given is not None and (not fused or np.isnan(truth).all()):
                truth = given[rows]
            errors = BearingErrors(time, bearings.angle[rows], bearings.sigma[rows], truth)
            self.bearings.setdefault(stream, {})[method] = errors

    def add_ranges(self, label: str, log: RangeLog) -> None:
        errors = metrics.range_errors(log, self.site, self.truth)
        if len(errors.error):
            self.ranges[label] = errors

    def position_table(self) -> Table:
        header = ["Body", "Method", "RMSE 3D", "Horizontal", "Height", "Median", "95th pct", "Yaw RMSE"]
        header += ["In 95% interval", "Rounds", "With a fix", "Ambiguous", "Inconsistent"]
        rows = [
            [
                body,
                method,
                *map(metres, (rms(errors.distance), rms(errors.horizontal), rms(errors.error[:, 2]))),
                *(metres(quantile(errors.distance, share)) for share in (0.5, 0.95)),
                degrees(rms(errors.yaw_error)),
                percent(metrics.inside_interval(errors.error, errors.sigma)),
                str(len(errors.error)),
                percent(metrics.availability(errors.fixes)),
                percent(_ambiguous(errors)),
                percent(metrics.mean(errors.fixes.status == FixStatus.INCONSISTENT) or np.nan),
            ]
            for body, methods in self.positions.items()
            for method, errors in methods.items()
        ]
        return Table(header, rows, labels=2).known()

    def place_table(self) -> Table:
        """Of the results that name floors or zones, and have a truth."""
        header = ["Body", "Method", "Right floor", "Right zone", "Zone changes", "True changes"]
        rows = [
            [body, method, *place_scores(errors, self.site)]
            for body, methods in self.positions.items()
            for method, errors in methods.items()
        ]
        return Table(header, [row for row in rows if {*row[2:]} != {UNKNOWN}], labels=2).known()

    def bearing_table(self) -> Table:
        header = ["Body", "Gateway", "Method", "RMSE", "Median", "95th pct", "In 95% interval", "Frames"]
        rows = [
            [
                *stream,
                method,
                degrees(rms(errors.error)),
                *(degrees(quantile(np.abs(errors.error), share)) for share in (0.5, 0.95)),
                percent(metrics.inside_interval(errors.error, errors.sigma)),
                str(len(errors.time)),
                percent(errors.given),
            ]
            for stream, methods in self.bearings.items()
            for method, errors in methods.items()
        ]
        return Table([*header, "With a bearing"], rows, labels=3).known()

    def range_table(self) -> Table:
        rows = [
            [
                label,
                *map(metres, (rms(errors.error), quantile(errors.error, 0.5))),
                *(metres(quantile(np.abs(errors.error), share)) for share in (0.5, 0.95)),
                percent(metrics.mean(np.abs(errors.error) > 1)),
                str(len(errors.error)),
            ]
            for label, errors in self.ranges.items()
        ]
        return Table(["Ranges", "RMSE", "Bias", "Median", "95th pct", "Over 1 m off", "Count"], rows)

    def anchor_table(self) -> Table:
        """In a large site, the suspects and the anchors heard most."""
        found = self.checkup.anchors if self.checkup else []
        if len(found) > MOST_ANCHORS:
            found = sorted(found, key=lambda each: (each.state != "suspect", -each.ranges))
        rows = [
            [
                each.name,
                each.state,
                str(each.ranges),
                percent(each.rejected if each.ranges else np.nan),
                *map(metres, (each.offset, each.spread)),
            ]
            for each in found[:MOST_ANCHORS]
        ]
        header = ["Anchor", "Health", "Ranges", "Rejected", "Mean residual", "RMS residual"]
        return Table(header, rows, labels=2)

    def notices(self) -> list[str]:
        """What a reader must know before trusting the tables."""
        findings = self.checkup.findings if self.checkup else []
        notices = findings[:MOST_LISTED]
        if len(findings) > MOST_LISTED:
            notices.append(f"There are {len(findings) - MOST_LISTED} more findings.")
        if unscored := [body or "the body" for body in self.positions if body not in self.truth]:
            notices.append(
                f"There is no truth for {', '.join(unscored[:5])}, so no position errors: give --truth."
            )
        streams = [errors for methods in self.bearings.values() for errors in methods.values()]
        if streams and all(np.isnan(errors.truth).all() for errors in streams):
            notices.append("There are no true bearings, so no bearing errors.")
        for body, methods in self.positions.items():
            for method, errors in methods.items():
                whose = f"the fixes of {body} ({method})" if body else f"the fixes of {method}"
                fixed = errors.distance[errors.fixes.status != FixStatus.NO_FIX]
                if len(spans := metrics.outages(errors.fixes) - errors.fixes.time[0]):
                    lengths = spans[:, 1] - spans[:, 0]
                    notices.append(
                        f"{len(spans)} outage{'s' * (len(spans) > 1)} in {whose}, "
                        f"{lengths.sum():.1f} s in all. The longest lasts {lengths.max():.1f} s, "
                        f"from {spans[lengths.argmax(), 0]:.1f} s."
                    )
                if _ambiguous(errors) > 0.5:
                    notices.append(f"Most of {whose} are ambiguous: a mirror image fits the ranges as well.")
                if body in self.truth and (missed := metrics.mean(np.isnan(fixed))) > 0.1:
                    notices.append(f"The truth does not cover {missed:.0%} of {whose}; those are not scored.")
        return notices

    def _known_as(self, body: str) -> str:
        """A .tum names no body: it is the only one there is."""
        if not body and len(candidates := self.truth or self.site.bodies or [""]) == 1:
            return next(iter(candidates))
        if not body:
            raise InputError("an estimate that names no body could be any of the run's: use a .csv")
        return body


def _ambiguous(errors: PositionErrors) -> float:
    return metrics.mean(errors.fixes.status == FixStatus.AMBIGUOUS)


def _check_overlap(times: Floats, true_times: Floats, method: str) -> None:
    if times[0] > true_times[-1] + 1e-3 or times[-1] < true_times[0] - 1e-3:
        raise InputError(
            f"{method} spans {times[0]:.1f} to {times[-1]:.1f} s, but the truth {true_times[0]:.1f} to "
            f"{true_times[-1]:.1f} s: they are of different runs or on different clocks"
        )
