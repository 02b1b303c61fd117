"""Which paths are blocked (NLOS), by the estimator's error model. Nothing else in the survey uses that model.

The filter judges a range by those before it. A survey has the whole walk, so it uses those after it too.
"""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import expit

from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.sensors import nlos
from twaa_uwb_localization.records import Floats, Ints
from twaa_uwb_localization.survey.links import STEP
from twaa_uwb_localization.survey.walk import Samples, Walk

CONFIG = Config()
FIRST_SPREAD = 0.4  # m, of the excess until a fit shows it
STEP_ODDS = 200.0  # that the longer side of a step is blocked
MOST_SUSPICION = 0.8  # so that the fit can overrule it
HARD = 30.0  # how sharply a suspicion is rounded, for the first fit
WALL_SPREAD = 0.35  # m of a range, per metre of wall
# Places that share one error. Chosen in simulation, on other seeds than those that are scored.
REPEATS = 12.0  # behind one obstacle
WALL_REPEATS = 40.0  # behind one wall


@dataclass(frozen=True)
class Walled:
    """What the maps show on the path of each sample."""

    length: Floats  # m of wall
    tiles: Ints  # (samples, n): where most of it lies,
    parts: Floats  # and how much in each


@dataclass(frozen=True)
class Paths:
    blocked: Floats  # (knots, anchors): the probability
    suspicion: Floats  # the same, from each link's ranges alone
    spread: float = FIRST_SPREAD  # m, of the excess about its mean
    repeats: float = 1.0
    walled: Walled | None = None

    @property
    def wall(self) -> Floats | float:
        return self.walled.length if self.walled else 0.0

    def variance(self, noise: Floats) -> Floats:
        """Of each range, if it is not blocked. Walls differ, and the map does not say how."""
        return noise**2 + (WALL_SPREAD * self.wall) ** 2

    def mixture(self, samples: Samples, noise: Floats) -> tuple[Floats, Floats, Floats]:
        """The one Gaussian that pulls as a clear and a blocked range do together.

        Returns its sigma, its weight, and the share of the excess in its mean.
        """
        blocked, variance = self.blocked[samples.cells], self.variance(noise)
        direct, indirect = (1 - blocked) / variance, blocked / (variance + self.spread**2)
        pull = direct * variance / (noise**2 + WALL_REPEATS * (variance - noise**2)) + indirect / self.repeats
        return (direct + indirect) ** -0.5, pull / (direct + indirect), indirect / self.repeats / pull


def suspected(walk: Walk) -> Paths:
    """A link is as it was until its range steps, however far the tag goes."""
    steps = np.nan_to_num(walk.steps)
    up, down = steps > STEP, steps < -STEP
    kept = np.where(up | down, 0.0, _memory(walk, np.zeros(len(steps))))
    odds = np.where(up | np.roll(down, -1, axis=0), STEP_ODDS, 1.0)
    suspicion = _chain(np.full(steps.shape, CONFIG.blocked_share), kept, odds)
    # No residual has spoken yet, and a range that may be clear would pull with all its precision.
    return Paths(expit(HARD * (suspicion - 0.5)), suspicion)


def judged(paths: Paths, walk: Walk, places: Floats, excesses: Floats, noise: Floats) -> Paths:
    """With the probabilities that a fit's residuals give."""
    samples = walk.samples
    if not len(excesses):
        return paths
    # Walls widen the clear part instead. If they also raised these odds, the excess would take their delay.
    path: Any = SimpleNamespace(delay=0.0, slabs=walk.slabs[samples.cells])
    ends = path, SimpleNamespace(delay=0.0, slabs=0)
    row: Any = SimpleNamespace(
        range=samples.range, coarseness=max(paths.spread / CONFIG.excess, 1), paths=ends
    )
    columns = excesses, paths.variance(noise[samples.anchor]), nlos.usual_excess(row, CONFIG)
    even = 0.5, 0.0, CONFIG.nonsense_share
    verdicts = (
        nlos.judge(miss, variance, excess, even, 1.0, 0.0)
        for miss, variance, excess in np.column_stack(columns).tolist()
    )
    long = np.clip([verdict.long + verdict.nonsense / 2 for verdict in verdicts], 1e-3, 1 - 1e-3)
    odds, prior = np.ones_like(paths.blocked), np.clip(paths.suspicion, CONFIG.blocked_share, MOST_SUSPICION)
    prior[samples.cells] = np.maximum(prior[samples.cells], nlos.chance(path, CONFIG.blocked_share, CONFIG))
    odds[samples.cells] = long / (1 - long)
    travel = np.linalg.norm(np.diff(places, axis=0, prepend=places[:1]), axis=1)
    kept = np.where(np.abs(walk.steps) > STEP, 0.0, _memory(walk, travel))
    return replace(paths, blocked=_chain(prior, kept, odds), repeats=REPEATS)


def _memory(walk: Walk, travel: Floats) -> Floats:
    """(knots, 1): the share of a link's state that is left from the knot before."""
    lapse = np.maximum(np.diff(walk.time, prepend=0.0), 1e-3)
    kept = np.array([nlos.memory(time, way / time, CONFIG) for time, way in zip(lapse, travel, strict=True)])
    return (kept * (np.diff(walk.track, prepend=-1) == 0))[:, None]


def _chain(prior: Floats, kept: Floats, odds: Floats) -> Floats:
    """The forward-backward algorithm, for each anchor's chain of two states. `odds` are likelihood ratios."""
    forward, later, blocked = np.empty_like(odds), np.ones_like(odds), np.zeros(odds.shape[1])
    stays, enters = prior + kept * (1 - prior), prior * (1 - kept)
    for knot in range(len(odds)):
        expected = enters[knot] + kept[knot] * blocked
        forward[knot] = odds[knot] * expected / (1 - expected)
        blocked = forward[knot] / (1 + forward[knot])
    for knot in range(len(odds) - 1, 0, -1):
        gain = odds[knot] * later[knot] - 1
        later[knot - 1] = (1 + stays[knot] * gain) / (1 + enters[knot] * gain)
    return 1 - 1 / (1 + forward * later)
