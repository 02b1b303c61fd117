"""What `plan` shows: the predicted error as a heat map, and what each anchor gains."""

import math
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Affine2D

from twaa_uwb_localization.evaluation.page import COLORS, GREY, INK, Page
from twaa_uwb_localization.evaluation.plots import MOST_ANCHORS, legend_below, short
from twaa_uwb_localization.evaluation.table import UNKNOWN, Table, percent
from twaa_uwb_localization.planning.area import floor_at
from twaa_uwb_localization.planning.planner import Plan
from twaa_uwb_localization.planning.settings import PlanSettings

BANDS = np.array([0, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 1, 1.5, 2, 3])  # of the target
BAND_COLORS = ("#4393c3", "#6bb0d5", "#92c5de", "#bcdaea", "#e0edf4", "#fee0b6", "#fdb863", "#ee8a2d")
WORSE, NO_FIX = "#d6604d", "#b9a6c9"


def headline(plan: Plan, settings: PlanSettings) -> list[tuple[str, str]]:
    return [
        ("Area", f"{plan.samples.areas.sum():,.0f} m²"),
        ("Predicted RMS error", _metres(plan.result.rms)),
        (f"Area under {settings.target:g} m", percent(plan.result.under_target)),
        ("Area with no fix", percent(plan.result.no_fix)),
    ]


def gains_table(plan: Plan, settings: PlanSettings) -> Table:
    rows, before = [], len(plan.site.anchors) - plan.count
    for number, step in enumerate(plan.steps):
        name = step.name or (f"(+{number - plan.count})" if number else "as it was")
        place = [f"{value:.2f}" for value in step.position] if step.position else [UNKNOWN] * 3
        gain = percent(step.under_target - plan.steps[number - 1].under_target) if number else UNKNOWN
        figures = [_metres(step.rms), percent(step.under_target), gain, percent(step.no_fix)]
        if number or before:
            floor = [_floor(plan, step.position[2]) if step.position else ""] * bool(plan.site.floors)
            rows.append([name, *floor, *place, str(before + number), *figures])
    labels = ["anchor", *["floor"] * bool(plan.site.floors)]
    figures = ["anchors", "RMS error", f"under {settings.target:g} m", "gain", "no fix"]
    return Table([*labels, *"xyz", *figures], rows, len(labels))


def write_plan_report(path: Path, plan: Plan, settings: PlanSettings, source: str) -> None:
    page = Page("Anchor plan", source)
    for notice in plan.notices:
        page.notice(notice[0].upper() + notice[1:] + ".")
    page.tiles(headline(plan, settings))
    heard = (
        f"the strongest {settings.nearest} anchors" if settings.nearest else "all the anchors that it hears"
    )
    page.text(
        f"Errors are horizontal, and predicted for a tag {plan.body_height:.3g} m above the floor. It ranges "
        f"{heard}, up to {settings.reach:g} m in clear sight. The RMS leaves out the area with no fix, where "
        "the tag hears fewer than three anchors, or only anchors in a line."
    )
    for place, storey in enumerate(plan.area.storeys):
        page.heading(f"Floor {storey.name}" if storey.name else "Predicted error")
        rows, columns = storey.served.shape
        caption = f"Blue is under {settings.target:g} m. What is white does not count."
        with page.figure(caption, min(max(8.2 * rows / columns + 1, 3.5), 9)) as figure:
            _draw_floor(figure, plan, place, settings.target)
    page.heading("What each anchor gains")
    with page.figure("Each point has one more anchor. The hollow ones are not in the site file.") as figure:
        _draw_gains(figure, plan, settings.target)
    page.text("Each row adds one anchor to those above it. Those in brackets are not in the site file.")
    page.table(gains_table(plan, settings))
    page.write(path)


def _metres(value: float) -> str:
    return UNKNOWN if math.isnan(value) else f"{value:.2f} m"


def _floor(plan: Plan, z: float) -> str:
    return plan.site.floor_names[floor_at(plan.site, z)]


def _draw_floor(figure: Figure, plan: Plan, place: int, target: float) -> None:
    axes, storey, samples = figure.add_subplot(), plan.area.storeys[place], plan.samples
    space, own, stride = storey.space, samples.storeys == place, samples.strides[place]
    rows, columns = space.solid.shape
    blocks = np.zeros((rows // stride + 1, columns // stride + 1))
    blocks[tuple(samples.blocks[own].T)] = plan.errors[own]
    errors = blocks[np.arange(rows)[:, None] // stride, np.arange(columns) // stride]

    colors = ListedColormap(BAND_COLORS).with_extremes(over=WORSE)
    bands = matplotlib.cm.ScalarMappable(BoundaryNorm(target * BANDS, len(BAND_COLORS)), colors)
    image = bands.to_rgba(errors.clip(0, 1e3), bytes=True)
    for cells, color in ((np.isinf(errors), NO_FIX), (~storey.served, "white"), (space.solid, INK)):
        image[cells] = 255 * np.array(matplotlib.colors.to_rgba(color))
    placed = Affine2D().scale(space.cell).rotate(space.origin[2]).translate(*space.origin[:2])
    axes.imshow(image, origin="lower", extent=(0, columns, 0, rows), transform=placed + axes.transData)
    corners = placed.transform([(0, 0), (columns, 0), (0, rows), (columns, rows)])
    (left, bottom), (right, top) = corners.min(axis=0) - 1, corners.max(axis=0) + 1
    axes.set(xlabel="x (m)", ylabel="y (m)", xlim=(left, right), ylim=(bottom, top))
    axes.grid(False)
    axes.ticklabel_format(style="plain")
    figure.colorbar(bands, ax=axes, extend="max", label="predicted error (m)", format="%.2g", shrink=0.8)
    handles = _draw_anchors(axes, plan, storey.name)
    handles["no fix"] = Line2D([], [], color=NO_FIX, lw=8)
    legend_below(figure, handles.values(), [*handles])


def _draw_anchors(axes: Axes, plan: Plan, floor: str) -> dict[str, Line2D]:
    new = {step.name for step in plan.steps}
    kinds: dict[str, dict[str, Any]] = {"anchor": {}, "new anchor": {}, "further anchor": {}}
    for name, anchor in plan.site.anchors.items():
        kinds["new anchor" if name in new else "anchor"][name] = anchor.position
    for number, step in enumerate(plan.steps[plan.count + 1 :], 1):
        kinds["further anchor"][f"+{number}"] = step.position
    handles = {}
    for (kind, anchors), fill in zip(kinds.items(), (GREY, "#f0e442", "white"), strict=True):
        here = {name: place[:2] for name, place in anchors.items() if _floor(plan, place[2]) == floor}
        if here:
            style: Any = {"color": fill, "markeredgecolor": INK, "markersize": 5 if fill == "white" else 9}
            (handles[kind],) = axes.plot(*np.transpose([*here.values()]), "^", **style)
        for name, spot in here.items() if len(here) <= 2 * MOST_ANCHORS else ():
            style = {"textcoords": "offset points", "ha": "center", "fontsize": 8}
            axes.annotate(
                short(name), spot, (0, 7), path_effects=[withStroke(linewidth=2, foreground="white")], **style
            )
    return handles


def _draw_gains(figure: Figure, plan: Plan, target: float) -> None:
    counts = len(plan.site.anchors) - plan.count + np.arange(len(plan.steps))
    panels = {
        f"Area under {target:g} m (%)": [100 * step.under_target for step in plan.steps],
        "RMS error where there is a fix (m)": [step.rms for step in plan.steps],
    }
    for axes, (title, values) in zip(figure.subplots(1, 2, sharex=True), panels.items(), strict=True):
        axes.plot(counts, values, "o-", color=COLORS[0], markerfacecolor="white", markersize=5)
        axes.plot(counts[: plan.count + 1], values[: plan.count + 1], "o", color=COLORS[0], markersize=5)
        axes.set(title=title, xlabel="anchors")
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.locator_params("x", integer=True)
