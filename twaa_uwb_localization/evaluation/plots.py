"""The report's figures. Each draws into an empty matplotlib figure."""

import math
from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from twaa_uwb_localization.errors import printable
from twaa_uwb_localization.evaluation.metrics import (
    BearingErrors,
    PositionErrors,
    RangeErrors,
    outages,
    quantile,
)
from twaa_uwb_localization.evaluation.page import COLORS, GREY, INK
from twaa_uwb_localization.records import FixStatus, Floats, Ints, Trajectory
from twaa_uwb_localization.site import Site

MOST_POINTS = 4000  # per line; the tables use every sample
MOST_ANCHORS = 40
OUTAGE = "#30343b"
STATUS_COLORS = {  # as in the markers, and in the order of drawing: the worse lie on top
    FixStatus.OK: COLORS[2],
    FixStatus.COASTING: GREY,
    FixStatus.POOR_GEOMETRY: COLORS[4],
    FixStatus.AMBIGUOUS: "#d62728",
    FixStatus.INCONSISTENT: "#7b3294",
}


def draw_track(
    figure: Figure, methods: Mapping[str, PositionErrors], truth: Trajectory | None, site: Site
) -> None:
    grid = figure.add_gridspec(2, 2, width_ratios=(3, 2))
    above, height, spread = (figure.add_subplot(cell) for cell in (grid[:, 0], grid[0, 1], grid[1, 1]))
    start, end = _span(errors.fixes.time for errors in methods.values())
    for errors, color in zip(methods.values(), cycle(COLORS)):
        fixes, rows = errors.fixes, _thinned(errors.distance if truth else errors.fixes.position[:, 2])
        above.plot(*_broken(fixes.time, rows, *fixes.position[:, :2].T)[1:], color=color, lw=0.9)
        height.plot(*_broken(fixes.time - start, rows, fixes.position[:, 2]), color=color, lw=0.9)
        shares = np.linspace(0, 1, 201)
        if not np.isnan(errors.distance).all():
            spread.plot(np.nanquantile(errors.distance, shares), 100 * shares, color=color, lw=1.6)
    if truth:
        during = np.flatnonzero((truth.time >= start) & (truth.time <= end))
        rows = during[:: len(during) // MOST_POINTS + 1]
        above.plot(*_broken(truth.time, rows, *truth.position[:, :2].T)[1:], color=INK, lw=0.9)
        height.plot(*_broken(truth.time - start, rows, truth.position[:, 2]), color=INK, lw=0.9)
    draw_beacons(above, site)
    places = [errors.fixes.position for errors in methods.values()]
    beacons = np.array([beacon.position for beacon in (*site.anchors.values(), *site.gateways.values())])
    _frame_view(
        above, places, [beacons.reshape(-1, 3), truth.position[during] if truth else np.empty((0, 3))]
    )
    above.set(title="From above", xlabel="x (m)", ylabel="y (m)")
    height.set(title="Height", xlabel="time (s)", ylabel="z (m)")
    spread.set(title="Error distribution", xlabel="3D error (m)", ylabel="fixes within (%)", ylim=(0, 101))
    spread.set_xlim(0, _limit(errors.distance for errors in methods.values()))
    spread.set_visible(truth is not None)
    _legend(figure, methods, truth=truth is not None)


def draw_statuses(figure: Figure, methods: Mapping[str, PositionErrors], site: Site) -> None:
    grid = figure.add_gridspec(2, len(methods), height_ratios=(3.6, 0.3 * len(methods)))
    timeline, (start, end) = (
        figure.add_subplot(grid[1, :]),
        _span(each.fixes.time for each in methods.values()),
    )
    anchors = np.array([beacon.position for beacon in site.anchors.values()]).reshape(-1, 3)
    for place, (name, errors) in enumerate(methods.items()):
        above, fixes = figure.add_subplot(grid[0, place]), errors.fixes
        for status, color in STATUS_COLORS.items():
            rows = np.flatnonzero(fixes.status == status)
            rows = rows[:: len(rows) // (5 * MOST_POINTS) + 1]
            style: Any = {"color": color, "rasterized": True}
            above.plot(*fixes.position[rows, :2].T, ".", markersize=3.5, markeredgewidth=0, **style)
            timeline.plot(fixes.time[rows] - start, np.full(len(rows), place), "|", markersize=12, **style)
        spans = outages(fixes)[:MOST_POINTS]
        timeline.hlines(np.full(len(spans), place), *(spans.T - start), color=OUTAGE, lw=4)
        ends = fixes.position[np.searchsorted(fixes.time, spans), :2]
        above.plot(*ends.T, ":", color=OUTAGE, lw=1.4)
        draw_beacons(above, site)
        _frame_view(above, [each.fixes.position for each in methods.values()], [anchors])
        above.set(title=short(name, 32), xlabel="x (m)", ylabel="" if place else "y (m)")
    timeline.set_yticks(range(len(methods)), [short(name) for name in methods])
    timeline.set(xlabel="time (s)", xlim=(0, max(end - start, 1e-3)), ylim=(len(methods) - 0.5, -0.5))
    timeline.grid(False)
    names = [status.name.lower() for status in STATUS_COLORS]
    _legend(figure, [*names, "outage"], colors=[*STATUS_COLORS.values(), OUTAGE])


def draw_errors_over_time(figure: Figure, methods: Mapping[str, PositionErrors]) -> None:
    panels = {
        "horizontal (m)": [errors.horizontal for errors in methods.values()],
        "height (m)": [errors.error[:, 2] for errors in methods.values()],
        "yaw (deg)": [np.degrees(errors.yaw_error) for errors in methods.values()],
    }
    panels = {
        label: lines for label, lines in panels.items() if not all(np.isnan(line).all() for line in lines)
    }
    start, _ = _span(errors.fixes.time for errors in methods.values())
    column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (label, lines) in zip(column, panels.items(), strict=True):
        for errors, line, color in zip(methods.values(), lines, cycle(COLORS)):
            axes.plot(*_broken(errors.fixes.time - start, _thinned(line), line), color=color, lw=0.8)
        limit = _limit(lines)
        axes.set(ylabel=label, ylim=(0 if axes is column[0] else -limit, limit))
    column[0].set_title("Error over time")
    column[-1].set_xlabel("time (s)")
    _legend(figure, methods)


def draw_ranges_by_anchor(figure: Figure, kinds: Mapping[str, RangeErrors]) -> None:
    axes, first = figure.subplots(), next(iter(kinds.values()))
    heard = np.unique(first.anchor)[:MOST_ANCHORS]
    for place, (errors, color) in enumerate(zip(kinds.values(), cycle(COLORS))):
        x = np.arange(len(heard)) + 0.22 * (place - (len(kinds) - 1) / 2)
        low, lower, median, upper, high = _quantiles(errors.error, errors.anchor, heard).T
        axes.vlines(x, low, high, color=color, lw=1)
        axes.vlines(x, lower, upper, color=color, lw=min(9, 120 / len(heard)))
        axes.plot(x, median, "o", color="white", markeredgecolor=color, markersize=5)
    names = [short(first.anchors[anchor]) for anchor in heard]
    axes.set_xticks(
        range(len(heard)), names, rotation=90 if sum(len(name) + 2 for name in names) > 110 else 0
    )
    axes.axhline(0, color=GREY, lw=0.8, zorder=1)
    axes.set(title="Range error by anchor", ylabel="measured - true (m)", xlim=(-0.6, len(heard) - 0.4))
    _legend(figure, kinds)


def draw_ranges_by_angle(figure: Figure, kinds: Mapping[str, RangeErrors]) -> None:
    for axes, name, step in zip(
        figure.subplots(1, 2, sharey=True), ("azimuth", "elevation"), (15, 5), strict=True
    ):
        bins = np.arange(-180 // step, 180 // step)
        for errors, color in zip(kinds.values(), cycle(COLORS)):
            groups = np.floor(np.degrees(getattr(errors, name)) / step)
            _, lower, median, upper, _ = _quantiles(errors.error, groups, bins, least=5).T
            axes.fill_between((bins + 0.5) * step, lower, upper, color=color, alpha=0.18, lw=0)
            axes.plot((bins + 0.5) * step, median, ".-", color=color)
        axes.axhline(0, color=GREY, lw=0.8, zorder=1)
        axes.set(title=f"Range error by {name}", xlabel=f"{name} of the anchor in the tag's frame (deg)")
    figure.axes[0].set(ylabel="measured - true (m)", xlim=(-180, 180), xticks=range(-180, 181, 60))
    _legend(figure, kinds)


def draw_bearings(figure: Figure, methods: Mapping[str, BearingErrors], title: str) -> None:
    course, spread = figure.subplots(1, 2, width_ratios=(3, 1))
    start, _ = _span(errors.time for errors in methods.values())
    for errors, color in zip(methods.values(), cycle(COLORS)):
        rows = np.arange(0, len(errors.time), len(errors.time) // (5 * MOST_POINTS) + 1)
        points = (errors.time[rows] - start, np.degrees(errors.angle[rows]))
        course.plot(*points, ".", color=color, markersize=2.2, markeredgewidth=0, rasterized=True)
        if not np.isnan(errors.error).all():
            shares = np.linspace(0, 1, 201)
            spread.plot(
                np.degrees(np.nanquantile(np.abs(errors.error), shares)), 100 * shares, color=color, lw=1.6
            )
    first = max(methods.values(), key=lambda errors: np.isfinite(errors.truth).mean())
    truth = np.degrees(first.truth)
    truth[1:][np.abs(np.diff(truth)) > 180] = np.nan  # no line across the plot where it wraps
    course.plot(*_broken(first.time - start, _thinned(truth), truth), color=INK, lw=0.8)
    all_round = any(np.any(np.abs([each.angle, each.truth]) > 1.6) for each in methods.values())
    end = 180 if all_round else 90
    course.set(title=title, xlabel="time (s)", ylabel="bearing (deg)")
    course.set(ylim=(-end - 5, end + 5), yticks=range(-end, end + 1, end // 3))
    spread.set(title="Error distribution", xlabel="error (deg)", ylabel="bearings within (%)", ylim=(0, 101))
    spread.set_xlim(0, _limit(np.degrees(errors.error) for errors in methods.values()))
    known = not np.isnan(first.truth).all()
    spread.set_visible(known)
    _legend(figure, methods, truth=known)


def draw_beacons(axes: Axes, site: Site) -> None:
    for beacons, marker, color in ((site.anchors, "^", GREY), (site.gateways, "s", COLORS[4])):
        places = np.array([beacon.position[:2] for beacon in beacons.values()]).reshape(-1, 2)
        axes.plot(*places.T, marker, color=color, markersize=6)
        labels: dict[tuple[float, ...], list[str]] = {}  # anchors above one another share a label
        for name, place in zip(list(beacons)[:MOST_ANCHORS], places, strict=False):
            labels.setdefault(tuple(np.round(place * 4) / 4), []).append(short(name))
        for spot, names in labels.items():
            style: Any = {"textcoords": "offset points", "ha": "center", "fontsize": 8, "color": "#5b6675"}
            axes.annotate(
                ", ".join(names), (spot[0], spot[1]), xytext=(0, 8 if marker == "^" else -13), **style
            )


def _frame_view(axes: Axes, estimates: list[Floats], certain: list[Floats]) -> None:
    """Show all that is certain and the bulk of each estimate, so that a wild fix does not shrink the room."""
    bulks = [
        [[quantile(column, share) for column in places.T] for share in (0.005, 0.995)] for places in estimates
    ]
    points = np.concatenate([*certain, *bulks])[:, :2]
    axes.ignore_existing_data_limits = True
    axes.update_datalim(points[np.isfinite(points).all(axis=1)])
    axes.margins(0.08)
    axes.set_aspect("equal", adjustable="datalim")


def _legend(
    figure: Figure, names: Iterable[str], truth: bool = False, colors: Iterable[str] = COLORS
) -> None:
    entries = [*zip(names, cycle(colors)), *([("truth", INK)] if truth else [])]
    handles = [Line2D([], [], color=color, lw=2) for _, color in entries]
    # The space keeps matplotlib from hiding a name that starts with an underscore.
    labels = [" " + short(name, 32) for name, _ in entries]
    legend_below(figure, handles, labels)


def legend_below(figure: Figure, handles: Iterable[Line2D], labels: list[str]) -> None:
    columns = max(1, 120 // (max(map(len, labels)) + 8))
    figure.legend(handles, labels, loc="lower center", ncols=columns)
    # Matplotlib 3.6, which Ubuntu 24.04 has, cannot make room for a figure's legend by itself.
    room = (0.12 + 0.2 * math.ceil(len(labels) / columns)) / figure.get_figheight()
    figure.set_layout_engine("constrained", rect=(0, room, 1, 1 - room))


def short(name: str, most: int = 16) -> str:
    name = printable(name)  # SVG cannot hold a control code
    return name if len(name) <= most else name[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def _span(times: Iterable[Floats]) -> tuple[float, float]:
    ends = [(time[0], time[-1]) for time in times]
    return float(np.min(ends)), float(np.max(ends))


def _limit(lines: Iterable[Floats]) -> float:
    """An axis limit that a few wild errors do not stretch."""
    return 1.25 * float(np.nanmax([1e-3, *(quantile(np.abs(line), 0.99) for line in lines)]))


def _thinned(values: Floats) -> Ints:
    """The rows of the least and the largest value in each stretch, which draw the same outline as all."""
    step = 2 * len(values) // MOST_POINTS + 1
    stretches = np.pad(values, (0, -len(values) % step), constant_values=np.nan).reshape(-1, step)
    least = np.nan_to_num(stretches, nan=np.inf).argmin(axis=1)
    largest = np.nan_to_num(stretches, nan=-np.inf).argmax(axis=1)
    return np.unique(np.array([least, largest]) + np.arange(0, len(values), step))


def _broken(time: Floats, rows: Ints, *columns: Floats) -> list[Floats]:
    """Some rows of time and columns, with a NaN in each pause so that no line bridges it."""
    steps = np.diff(time[rows])
    pauses = np.flatnonzero(steps > max(1.0, 5 * quantile(steps, 0.5))) + 1
    return [np.insert(column[rows], pauses, np.nan) for column in (time, *columns)]


def _quantiles(errors: Floats, groups: np.ndarray, wanted: Ints, least: int = 1) -> Floats:
    """The 5th, 25th, 50th, 75th and 95th percentile of each wanted group."""
    result = np.full((len(wanted), 5), np.nan)
    for place, group in enumerate(wanted):
        if len(members := errors[groups == group]) >= least:
            result[place] = np.percentile(members, [5, 25, 50, 75, 95])
    return result
