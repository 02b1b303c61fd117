"""The whole survey, top to bottom."""

from collections.abc import Callable

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.records import Bools, Floats, Run
from twaa_uwb_localization.survey.givens import Measured, gather, listed
from twaa_uwb_localization.survey.maps import ROUNDS, join_maps
from twaa_uwb_localization.survey.obstacles import (
    blocked_notices,
    free_offsets,
    range_notices,
    unit_notices,
)
from twaa_uwb_localization.survey.problem import Problem
from twaa_uwb_localization.survey.refine import (
    best_of,
    free_heights,
    join_odometry,
    refine,
    through_obstacles,
)
from twaa_uwb_localization.survey.result import ADVICE, Survey, result_of
from twaa_uwb_localization.survey.rough import join_rough
from twaa_uwb_localization.survey.search import STARTS, search
from twaa_uwb_localization.survey.settings import SurveySettings
from twaa_uwb_localization.survey.sides import choose_sides
from twaa_uwb_localization.survey.verdict import (
    join_tape,
    placed_anchors,
    surrounded,
)
from twaa_uwb_localization.survey.walk import thin

STEPS = STARTS + ROUNDS + 3
MOST_NOISE = 0.7  # m


def survey(
    run: Run,
    settings: SurveySettings | None = None,
    measured: Measured | None = None,
    progress: Callable[[], object] = lambda: None,
) -> Survey:
    """Raises InputError if the walk cannot show the layout. `progress` is called at most STEPS times."""
    settings = settings or SurveySettings()
    givens = gather(run, measured or Measured(), settings)
    walk = thin(run, givens, settings)
    problem = Problem.before_any_fit(walk, givens, settings)
    # The ranges speak first. Whatever else is given joins once it has been checked against them.
    problem, x, ambiguous = best_of(problem, search(problem, progress))
    progress()
    problem, x = free_offsets(*through_obstacles(problem, x))
    progress()
    blocked = blocked_notices(problem, x)
    problem, x, handed, unfit = join_odometry(problem, x, walk.odometry)
    if np.isfinite(problem.walk.odometry).any():
        problem, x = refine(problem, x)
    if len(givens.taped.length):
        problem, x = join_tape(problem, x, checked=bool(placed_anchors(problem, x, ambiguous).any()))
    placed = placed_anchors(problem, x, ambiguous)
    if not placed.any():
        raise InputError("; ".join([*walk.notices, *blocked, _refusal(problem, x, ambiguous)]))
    problem, x, rough = join_rough(problem, x, placed)
    problem, x, on_map, unmapped = join_maps(problem, x, rough, progress)
    if problem.paths.walled:  # behind walls, a wide sigma is usual, and says more than a rough position
        placed = placed | np.isfinite(problem.rough[:, 0]) & np.isfinite(walk.table).any(axis=0)
    problem, x = free_heights(problem, x)
    x, other_side = choose_sides(problem, x)
    progress()

    notices = [
        *walk.notices,
        *blocked,
        *rough.notices,
        *unmapped,
        *range_notices(problem, x),
        *unit_notices(problem, x),
    ]
    if unfit:
        notices.append(f"the odometry of {listed(unfit)} does not fit the ranges, and is not used")
    if handed and rough.mirrored:
        notices.append("the odometry turns the other way: either it or the rough layout is mirrored")
    return result_of(problem, x, placed, other_side, rough, on_map, handed, notices)


def _refusal(problem: Problem, x: Floats, ambiguous: Bools) -> str:
    if (noise := np.median(problem.noise)) > MOST_NOISE:
        advice = "check their unit, their ids and the antenna delay"
        return f"the ranges fit no layout, and miss the best by {noise:.1f} m: {advice}"
    if not len(problem.walk.time):
        return f"the ranges between anchors do not fix the layout: add more pairs, or {ADVICE}"
    why = "other layouts fit it as well" if ambiguous.any() else "it leaves the anchors too free"
    if surrounded(problem, x).sum() < 3:
        why = "it stays in one place or on one line"
    return f"this walk cannot show the layout, since {why}: {ADVICE}"
