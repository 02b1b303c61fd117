from dataclasses import replace

import numpy as np
import pytest
from plan_support import drawing

from twaa_uwb_localization.building.walls import walls_of
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.planning.prediction import TRACKED, Predictor, range_variance
from twaa_uwb_localization.planning.settings import PlanSettings
from twaa_uwb_localization.site import Floor, Site

OPEN = Site({}, {})
HERE = np.array([[5.0, 4.0, 1.0]])
CORNERS = np.array([[0.5, 0.5, 2.5], [9.5, 0.5, 2.5], [9.5, 7.5, 2.5], [0.5, 7.5, 2.5]])


def error(anchors, site=OPEN, sigmas=0.0, **settings):
    predictor = Predictor(walls_of(site), PlanSettings(**settings), 0.01)
    return predictor.errors(predictor.links(HERE, np.array(anchors, float), sigmas))[0]


def test_it_is_the_error_of_least_squares_on_such_ranges():
    away = HERE - CORNERS
    distance = np.linalg.norm(away, axis=1)
    noise = np.sqrt(range_variance(distance, 0.0, 0, Config())) * np.random.default_rng(0).normal(
        size=(9000, 4)
    )
    misses = np.linalg.lstsq(away[:, :2] / distance[:, None], noise.T, rcond=None)[0]
    assert error(CORNERS) / TRACKED == pytest.approx(np.sqrt(np.mean(np.sum(misses**2, axis=0))), rel=0.03)


@pytest.mark.parametrize(
    "anchors", [CORNERS[:0], CORNERS[:1], CORNERS[:2], [[x, 0, 2] for x in range(0, 12, 2)]]
)
def test_too_few_anchors_or_a_line_of_them_give_no_fix(anchors):
    assert error(anchors) == np.inf


def test_what_makes_it_worse():
    walled = replace(OPEN, map=drawing(10, 8, [(2, 0, 2.2, 8)]))
    floors = replace(OPEN, floors={"ground": Floor(0), "upper": Floor(2)})
    worse = [error(CORNERS, walled), error(CORNERS, floors), error(CORNERS, sigmas=0.2)]
    worse += [error(CORNERS, nearest=3), error(CORNERS, range_sigma=0.2)]
    assert 1.1 * error(CORNERS) < min(worse) and max(worse) < np.inf
    assert error(CORNERS, reach=4) == np.inf


@pytest.mark.parametrize("nearest", [0, 3, 4, 6])
def test_the_quick_gains_are_those_of_adding_the_anchor(nearest):
    random = np.random.default_rng(1)
    predictor = Predictor(walls_of(OPEN), PlanSettings(nearest=nearest), 0.4)
    spare = random.uniform((0, 0, 2), (10, 8, 3), (6, 3))
    links = predictor.links(random.uniform((1, 1, 1), (9, 7, 1), (30, 3)), np.vstack([CORNERS, spare]))
    fixed = links.at((slice(None), slice(4)))
    after = np.transpose([predictor.errors(links.at((slice(None), [0, 1, 2, 3, i]))) for i in range(4, 10)])
    true, quick = predictor.errors(fixed)[:, None] ** 2 - after**2, predictor.gains(fixed, links)[:, 4:]
    assert np.isfinite(true).mean() > 0.5  # the strongest three may be in a line
    assert quick[np.isfinite(true)] == pytest.approx(true[np.isfinite(true)], rel=0.01, abs=1e-4)
