"""What `survey` shows of its result: a table, and a drawing to hold against the room."""

from math import dist, hypot
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Ellipse
from matplotlib.transforms import Affine2D

from twaa_uwb_localization.evaluation.page import COLORS, GREY, Page
from twaa_uwb_localization.evaluation.plots import draw_beacons, legend_below
from twaa_uwb_localization.evaluation.table import UNKNOWN, Table, metres
from twaa_uwb_localization.site import OCCUPIED, Map, Site
from twaa_uwb_localization.survey.result import Survey

REACH_95 = 2.45  # sigmas, in the plane


def survey_table(result: Survey, before: Site) -> Table:
    rows = []
    for name, anchor in result.site.anchors.items():
        moved = dist(anchor.position, before.anchors[name].position) if name in before.anchors else np.nan
        sigmas = [UNKNOWN, UNKNOWN]
        if anchor.sigma and name not in result.undetermined:
            sigmas = [metres(hypot(*anchor.sigma[:2])), metres(anchor.sigma[2])]
        rows.append([name, *map(metres, anchor.position), metres(moved), *sigmas])
    return Table(["anchor", "x", "y", "z", "moved by", "horizontal sigma", "z sigma"], rows).known()


def write_survey_report(path: Path, result: Survey, before: Site, source: str) -> None:
    page = Page("Survey", source)
    for notice in result.notices:
        page.notice(notice)
    with page.figure("The room from above. Each ellipse holds its anchor 95% of the time.", 6.5) as figure:
        _draw_layout(figure, result, before)
    page.text(" ".join(result.frame))
    page.table(survey_table(result, before))
    page.write(path)


def _draw_layout(figure: Figure, result: Survey, before: Site) -> None:
    axes, labelled = figure.add_subplot(), {}
    for floor in result.site.storeys:
        if floor.map:
            _draw_walls(axes, floor.map)
    for path in result.paths.values():
        (labelled["walk"],) = axes.plot(*path[:, :2].T, color=COLORS[0], lw=0.8, alpha=0.6)
        (labelled["start"],) = axes.plot(*path[0, :2], "o", color=COLORS[0])
    for name, anchor in result.site.anchors.items():
        if name in result.undetermined or not anchor.sigma:
            continue
        width, height = 2 * REACH_95 * np.array(anchor.sigma[:2])
        axes.add_patch(Ellipse(anchor.position[:2], width, height, color=COLORS[1], alpha=0.25, lw=0))
        if name in before.anchors and np.isfinite(before.anchors[name].position[0]):
            ends = np.array([before.anchors[name].position[:2], anchor.position[:2]]).T
            (labelled["rough position"],) = axes.plot(*ends, "x:", color=GREY, markevery=[0])
    draw_beacons(axes, result.site)
    axes.set(xlabel="x (m)", ylabel="y (m)")
    axes.set_aspect("equal", "datalim")
    axes.margins(0.08)
    if labelled:
        legend_below(figure, labelled.values(), [*labelled])


def _draw_walls(axes: Axes, plan: Map) -> None:
    """The axes keep to the anchors and the walk, however large the map is."""
    x, y, yaw = plan.origin
    image = AxesImage(axes, cmap="Greys", norm=Normalize(0, 1), origin="lower", alpha=0.3)
    image.set_data((plan.cells > OCCUPIED / 2).astype(np.uint8))
    placed = Affine2D().translate(0.5, 0.5).scale(plan.resolution).rotate(yaw).translate(x, y)
    image.set_transform(placed + axes.transData)
    axes.add_image(image).set_clip_path(axes.patch)
