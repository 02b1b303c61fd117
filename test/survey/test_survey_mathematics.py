from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from position_support import SPREAD
from survey_support import level_loops, walked

from twaa_uwb_localization.survey.blocking import Paths, Walled, _chain
from twaa_uwb_localization.survey.givens import Distances, Measured, gather
from twaa_uwb_localization.survey.least_squares import RIDGE, Factor, NormalEquations
from twaa_uwb_localization.survey.problem import Problem
from twaa_uwb_localization.survey.search import first_guess
from twaa_uwb_localization.survey.settings import SurveySettings
from twaa_uwb_localization.survey.walk import thin


@pytest.fixture
def problem():
    """With a factor of every kind."""
    truth, settings = level_loops(4), SurveySettings()
    known = np.array(SPREAD, float)
    known[5, 2] = np.nan
    run = walked(truth=truth, known=known, odometry={"robot": truth})
    run = replace(run, ranges=replace(run.ranges, time=run.ranges.time + 0.01 * run.ranges.anchor))
    givens = gather(run, Measured([("A0", "A1", 6.4)], body_height=(0.9, 1.1)), settings)
    walk = replace(thin(run, givens, settings), between=Distances(*map(np.array, ([1], [2], [5.0]))))
    random, count = np.random.default_rng(0), len(walk.samples.range)
    walk = replace(walk, steps=np.eye(*walk.table.shape), slabs=random.integers(2, size=walk.table.shape))
    walled = Walled(random.random(count), random.integers(3, size=(count, 2)), random.random((count, 2)))
    paths = Paths(*random.random((2, *walk.table.shape)), walled=walled)
    return replace(Problem.before_any_fit(walk, givens, settings), walk=walk, paths=paths, rough=known[:, :2])


def somewhere(problem):
    return first_guess(problem, np.array(SPREAD)) + np.random.default_rng(0).normal(
        0, 0.2, problem.index.size
    )


def dense(factor, size):
    jacobian = np.zeros((len(factor.residual), size))
    for column, derivative in factor.jacobian:
        np.add.at(jacobian, (np.arange(len(jacobian)), column), derivative)
    return jacobian


def test_every_jacobian_is_the_derivative_of_its_residual(problem):
    x = somewhere(problem)
    nudged = [problem.factors(x + step) for step in 1e-7 * np.eye(len(x))]
    for kind, factor in enumerate(problem.factors(x)):
        assert len(factor.residual)
        numeric = np.transpose([(factors[kind].residual - factor.residual) / 1e-7 for factors in nudged])
        assert np.abs(dense(factor, len(x)) - numeric).max() < 1e-4, kind


def test_the_schur_complement_agrees_with_a_dense_solve(problem):
    x, path = somewhere(problem), problem.index.path.size
    factors = problem.factors(x)
    jacobian = np.vstack([dense(factor, len(x)) for factor in factors])
    weight = np.concatenate([factor.weight() for factor in factors])
    covariance = np.linalg.inv(jacobian.T @ (weight[:, None] * jacobian) + RIDGE * np.eye(len(x)))
    gradient = jacobian.T @ (weight * np.concatenate([factor.residual for factor in factors]))
    equations = NormalEquations(factors, len(x), path)
    assert equations.step(0.0) == pytest.approx(-covariance @ gradient, abs=1e-6)
    assert equations.covariance() == pytest.approx(covariance[path:, path:], abs=1e-6)


@pytest.mark.parametrize("robust", [False, True])
def test_a_factors_weight_gives_the_slope_of_its_cost(robust):
    residual = np.array([-2.0, -0.1, 0.03, 0.3, 5.0])
    lower, factor, upper = (Factor(residual + nudge, 0.1, [], robust, 0.4) for nudge in (-1e-6, 0, 1e-6))
    assert 2 * factor.weight() * residual == pytest.approx((upper.cost() - lower.cost()) / 2e-6, rel=1e-5)


def test_the_chain_of_blocked_states_agrees_with_a_sum_over_all_histories():
    prior, kept, odds = np.random.default_rng(0).uniform(0.05, 0.95, (3, 6, 1)) * [[[1]], [[1]], [[4]]]
    kept[0] = 0
    histories = np.array(list(product((0, 1), repeat=6)))
    blocked = prior.T + kept.T * (np.roll(histories, 1, axis=1) - prior.T)
    weight = np.where(histories, blocked * odds.T, 1 - blocked).prod(axis=1)
    assert _chain(prior, kept, odds)[:, 0] == pytest.approx(weight @ histories / weight.sum())
