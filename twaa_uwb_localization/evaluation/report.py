"""A comparison as a page, and as text for the terminal."""

from pathlib import Path

import numpy as np

from twaa_uwb_localization.evaluation import plots
from twaa_uwb_localization.evaluation.comparison import Comparison
from twaa_uwb_localization.evaluation.metrics import availability, rms
from twaa_uwb_localization.evaluation.page import Page
from twaa_uwb_localization.evaluation.table import UNKNOWN, degrees, metres, percent

MOST_DRAWN = 6  # bodies, and gateways; the tables list all


def summary(comparison: Comparison) -> str:
    tables = [comparison.position_table(), comparison.place_table()]
    tables += [comparison.range_table(), comparison.bearing_table()]
    tables += [comparison.anchor_table()] * (not comparison.ranges)
    return "\n\n".join([*(str(table) for table in tables if table.rows), *comparison.notices()])


def write_report(path: Path, comparison: Comparison, title: str, subject: str) -> None:
    page = Page(title, subject)
    page.tiles(_headlines(comparison))
    for notice in comparison.notices():
        page.notice(notice)
    if comparison.positions:
        _add_positions(page, comparison)
    if comparison.checkup and comparison.checkup.anchors:
        _add_anchors(page, comparison)
    if comparison.ranges:
        _add_ranges(page, comparison)
    if comparison.bearings:
        _add_bearings(page, comparison)
    page.write(path, rerun=True)


def _headlines(comparison: Comparison) -> list[tuple[str, str]]:
    """Each method's RMSE over all bodies and gateways."""
    distances: dict[str, list[np.ndarray]] = {}
    for methods in comparison.positions.values():
        for method, errors in methods.items():
            distances.setdefault(f"Position RMSE, {method}", []).append(errors.distance)
    angles: dict[str, list[np.ndarray]] = {}
    for streams in comparison.bearings.values():
        for method, stream in streams.items():
            angles.setdefault(f"Bearing RMSE, {method}", []).append(stream.error)
    tiles = [(label, metres(rms(np.concatenate(parts)))) for label, parts in distances.items()]
    tiles += [
        (f"Range RMSE, {label}", metres(rms(errors.error))) for label, errors in comparison.ranges.items()
    ]
    if not comparison.truth:
        tiles += [
            (f"With a fix, {body + ', ' * bool(body)}{method}", percent(availability(errors.fixes)))
            for body, methods in list(comparison.positions.items())[:MOST_DRAWN]
            for method, errors in methods.items()
        ]
    tiles += [(label, degrees(rms(np.concatenate(parts)))) for label, parts in angles.items()]
    return [(label, value) for label, value in tiles if value != UNKNOWN]


def _add_positions(page: Page, comparison: Comparison) -> None:
    page.heading("Position")
    page.table(comparison.position_table())
    if (places := comparison.place_table()).rows:
        page.table(places)
    for body, methods in list(comparison.positions.items())[:MOST_DRAWN]:
        whose = f" of {body}" if body else ""
        marks = " Triangles are anchors." * bool(comparison.site.anchors)
        marks += " Squares are gateways." * bool(comparison.site.gateways)
        with page.figure(f"The track{whose}.{marks}", height=5.4) as figure:
            plots.draw_track(figure, methods, comparison.truth.get(body), comparison.site)
        shown = dict(list(methods.items())[:MOST_DRAWN])
        with page.figure(
            f"The status{whose}, by place and by time.", height=4.6 + 0.3 * len(shown)
        ) as figure:
            plots.draw_statuses(figure, shown, comparison.site)
        if not all(np.isnan(errors.distance).all() for errors in methods.values()):
            with page.figure(
                f"The errors{whose}. The worst 1% may lie beyond the axes.", height=4.4
            ) as figure:
                plots.draw_errors_over_time(figure, methods)
    _say_what_is_left_out(page, len(comparison.positions), "bodies")


def _add_anchors(page: Page, comparison: Comparison) -> None:
    page.heading("Anchors")
    page.text(
        "Each anchor's ranges against the tracker's own fixes, which needs no truth. A fault in one anchor "
        "pulls the fixes, so it raises the others' residuals too. The RMS leaves out wild ranges."
    )
    page.table(comparison.anchor_table())


def _add_ranges(page: Page, comparison: Comparison) -> None:
    page.heading("Ranges")
    page.table(comparison.range_table())
    with page.figure("Dots are medians, bars hold half of the ranges, and lines 90%.") as figure:
        plots.draw_ranges_by_anchor(figure, comparison.ranges)
    if not all(np.isnan(errors.azimuth).all() for errors in comparison.ranges.values()):
        with page.figure("Medians over all anchors; the band holds half of the ranges.") as figure:
            plots.draw_ranges_by_angle(figure, comparison.ranges)


def _add_bearings(page: Page, comparison: Comparison) -> None:
    page.heading("Bearing")
    page.table(comparison.bearing_table())
    if any("fused" in methods for methods in comparison.bearings.values()):
        page.text(
            "The fused bearing comes from the solver's pose. It is scored also with the gateway behind."
        )
    for (body, gateway), methods in list(comparison.bearings.items())[:MOST_DRAWN]:
        title = "Bearing" + f" from {body}" * bool(body) + f" to {gateway}" * bool(gateway)
        with page.figure("Counter-clockwise from the array's forward axis.", height=3.0) as figure:
            plots.draw_bearings(figure, methods, title)
    _say_what_is_left_out(page, len(comparison.bearings), "pairs of body and gateway")


def _say_what_is_left_out(page: Page, count: int, what: str) -> None:
    if count > MOST_DRAWN:
        page.text(f"The figures show the first {MOST_DRAWN} of {count} {what}.")
