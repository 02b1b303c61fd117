"""The maps' part in a survey: their walls delay the ranges, and so place the layout in their frame."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from twaa_uwb_localization.records import Floats
from twaa_uwb_localization.survey.frame import Placement, matched, planar
from twaa_uwb_localization.survey.overlay import Overlay
from twaa_uwb_localization.survey.problem import Problem
from twaa_uwb_localization.survey.refine import refine
from twaa_uwb_localization.survey.rough import Comparison

ROUNDS = 3
EXPLAINS = 0.03  # of the delays' misfit: walls that explain less are no proof of the map
MOST_CROSSED = 0.02  # of the walk, which shut doors on the map and the path's error may put inside walls
PLACES = 0.3  # m: walls that leave a larger sigma do not place the layout
PINNED = 0.03  # m: two anchors with no larger sigma hold the frame


@dataclass(frozen=True)
class OnMap:
    placement: Placement  # of the fit in true metres
    shift_sigma: Floats  # along the map's x and y
    turn_sigma: float  # rad


def join_maps(
    problem: Problem, x: Floats, rough: Comparison, progress: Callable[[], object]
) -> tuple[Problem, Floats, OnMap | None, list[str]]:
    """Place the fit, trace the walls and fit again, in turn. Also returns why the maps are not used."""
    givens, anchors = problem.givens, problem.index.anchors
    if not len(problem.walk.time) or not any(floor.map for floor in givens.site.storeys):
        return problem, x, None, []
    if rough.mirrored is None:
        return (
            problem,
            x,
            None,
            ["the map is not used: it needs rough positions of three anchors, not in one line"],
        )
    shrink, known = problem.to_metres(x)[0], rough.agrees
    layout, targets = planar(x[anchors[known]]) * shrink, planar(givens.position[known])
    placement = matched(layout, targets, givens.sigma[known, 0], rough.mirrored)
    overlay = Overlay(problem, x, placement)
    move = overlay.best(searching=True)
    explained, crossed = overlay.agreement(move)
    if explained < EXPLAINS and crossed > MOST_CROSSED:
        return (
            problem,
            x,
            None,
            ["the map is not used, since the walk goes through its walls: check its frame"],
        )
    for _ in range(ROUNDS):
        placement = overlay.placement(move)
        x = np.delete(x, problem.index.tile_delay)
        problem = replace(problem, paths=replace(problem.paths, walled=overlay.walled(move)))
        problem, x = refine(problem, np.pad(x, (0, len(problem.index.tile_delay))))
        overlay = Overlay(problem, x, placement)
        move = overlay.best()
        progress()

    sigmas = overlay.sigmas(move)
    if sigmas[:2].min() > PLACES or (givens.sigma[known, :2].max(axis=1) <= PINNED).sum() > 1:
        return problem, x, None, []
    return problem, x, OnMap(overlay.placement(move), sigmas[:2], sigmas[2] / overlay.radius), []
