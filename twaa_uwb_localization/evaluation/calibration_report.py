"""What a calibration found: its held-out errors, the learned pattern, and the directions it has not seen."""

import numpy as np

from twaa_uwb_localization.correction.calibration import Calibration
from twaa_uwb_localization.correction.features import AZIMUTH, AZIMUTH_DOUBT, ELEVATION
from twaa_uwb_localization.correction.model import Offsets, trend_at
from twaa_uwb_localization.correction.offsets import beyond_offsets
from twaa_uwb_localization.correction.samples import Samples
from twaa_uwb_localization.evaluation.page import COLORS, GREY, Page
from twaa_uwb_localization.evaluation.table import Table, metres, percent
from twaa_uwb_localization.records import Bools, Floats

SECTOR = 30  # degrees
LEAST_PER_SECTOR = 10  # samples


def validation_table(calibration: Calibration) -> Table:
    """Mean absolute range errors, each sample corrected by a fit that left its stretch of time out."""
    samples, offsets = calibration.samples, calibration.offsets
    errors = {"raw": samples.error, "offsets": calibration.left_by_offsets}
    if calibration.kind != "offsets" or calibration.wall_delays is not None:
        errors["model"] = calibration.left_by_model

    def cells(chosen: Bools) -> list[str]:
        return [metres(np.abs(error[chosen]).mean()) for error in errors.values()]

    rows = [
        [name, metres(offsets.common + offsets.anchors[name]), *cells(samples.anchor == index), percent(kept)]
        for index, (name, kept) in enumerate(zip(offsets.anchors, calibration.kept, strict=True))
    ]
    rows.append(["all", metres(offsets.common), *cells(np.ones(len(samples), bool)), percent(np.nan)])
    kept = "model kept" if calibration.wall_delays is None else "pattern kept"
    return Table(["anchor", "offset", *errors, kept], rows).known()


def standing_table(offsets: Offsets, samples: Samples) -> Table:
    left = np.abs(beyond_offsets(samples, offsets))
    rows = [
        [name, metres(offsets.common + offset), metres(left[samples.anchor == index].mean())]
        for index, (name, offset) in enumerate(offsets.anchors.items())
    ]
    return Table(["anchor", "offset", "error left"], rows)


def trend_text(offsets: Offsets) -> str:
    trend = offsets.trend
    near, far = trend_at(np.array([trend.nearest, trend.furthest]), trend)
    if max(abs(near), abs(far)) < 0.005:
        return "The same offsets are applied at every distance."
    return (
        f"The offsets are those at {trend.middle:.1f} m. They change by {near:+.3f} m "
        f"at {trend.nearest:.1f} m and by {far:+.3f} m at {trend.furthest:.1f} m."
    )


def walls_text(delays: Floats) -> str:
    if not len(delays):
        return "The paths met too little of any one wall to show its own delay."
    low, usual, high = np.quantile(delays, [0, 0.5, 1])
    return (
        f"The paths crossed {len(delays)} of the map's walls. A metre of wall adds "
        f"{low:.1f} to {high:.1f} m to a range, and {usual:.1f} m in the median."
    )


def building_text(calibration: Calibration) -> list[str]:
    if (delays := calibration.wall_delays) is None:
        return []
    places = "Walls are in the way, so the model also holds each anchor's bias and spread by place."
    return [places, walls_text(delays)] if len(delays) else [places]


def advice(calibration: Calibration) -> str:
    """Which directions to walk next."""
    features = calibration.samples.features
    azimuth = np.degrees(features[features[:, AZIMUTH_DOUBT] == 0, AZIMUTH])
    if not len(azimuth):
        return "The runs have no orientation, so only what needs none was learned."
    counts, edges = np.histogram(azimuth, np.arange(-180, 181, SECTOR))
    changes = np.flatnonzero(np.diff(np.concatenate([[0], counts < LEAST_PER_SECTOR, [0]])))
    if not len(changes):
        return "Every azimuth round the tag was covered."
    gaps = ", ".join(f"{edges[start]} to {edges[stop]}" for start, stop in changes.reshape(-1, 2))
    return f"Little data with an anchor at azimuth {gaps} degrees: turn the tag through those next."


def calibration_page(calibration: Calibration, title: str) -> Page:
    page = Page("Range calibration", title)
    page.heading("Errors on held-out stretches")
    page.text("Mean absolute range error. Each fifth of the time is corrected by a fit to the other four.")
    page.table(validation_table(calibration))
    page.text(trend_text(calibration.offsets))
    for line in building_text(calibration):
        page.text(line)
    if calibration.term_sizes:
        page.heading("What the error depends on")
        page.tiles((name, metres(size)) for name, size in calibration.term_sizes.items() if size > 0)
    page.heading("Direction of the anchor, seen from the tag")
    page.notice(advice(calibration))
    oriented = calibration.samples.features[:, AZIMUTH_DOUBT] == 0
    if oriented.any():
        _plot_directions(page, calibration, oriented)
    return page


def _plot_directions(page: Page, calibration: Calibration, oriented: Bools) -> None:
    azimuth, elevation = np.degrees(calibration.samples.features[oriented][:, [AZIMUTH, ELEVATION]]).T
    measured, learned = calibration.beyond_offsets[oriented], calibration.learned[oriented]
    reach = max(float(np.quantile(np.abs(learned), 0.99)), 0.02)
    with page.figure("The error that offsets leave, and what the model makes of it.") as figure:
        axes = figure.subplots()
        axes.plot(azimuth, measured, ".", color=GREY, markersize=2, label="measured", rasterized=True)
        axes.plot(azimuth, learned, ".", color=COLORS[0], markersize=2, label="learned", rasterized=True)
        limit = 1.5 * max(reach, float(np.quantile(np.abs(measured), 0.9)))
        axes.set(xlabel="azimuth (deg)", ylabel="error (m)", xlim=(-180, 180), ylim=(-limit, limit))
        axes.legend(markerscale=5)
    with page.figure("The learned pattern. Directions left blank were not covered.", height=4.2) as figure:
        axes = figure.subplots()
        cells = axes.hexbin(
            azimuth,
            elevation,
            learned,
            gridsize=(48, 12),
            extent=(-180, 180, -90, 90),
            cmap="coolwarm",
            clim=(-reach, reach),
        )
        axes.set(xlabel="azimuth (deg)", ylabel="elevation (deg)", xlim=(-180, 180), ylim=(-90, 90))
        figure.colorbar(cells, label="learned error (m)")
