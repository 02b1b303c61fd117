"""Does a walk's truth fit its site and its ranges? A model would learn a mistake in either as range error.

Each likely mistake is fitted in turn, beside the offsets and the scale that any radio has. Real antennas'
patterns look a little like all of them, so one counts only if it is large and explains much of the scatter.
A wall only ever lengthens a range. So where walls may be in the way, the short ranges decide.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product

import numpy as np

from twaa_uwb_localization import geometry
from twaa_uwb_localization.records import Floats, Ints, Trajectory

MOST_RANGES = 1500
SUSPECTS = 8  # anchors, those that scatter most
LEAST_SCATTER = 0.02  # m
OFFSET_SIGMA = 0.3  # m: how the delays of a cheap kit differ
SCALE_SIGMA = 0.05
PLACES = 20.0  # a link's errors last, so all its ranges count as this many against the priors
LEAST_MOVE = 0.2  # m, of the truth
LEAST_ANCHOR_MOVE = 0.5  # m
LEAST_DELAY = 0.15  # s: less may be the radios' own latency, which the model learns
LEAST_TURN = math.radians(2)
MOST_LEFT = 0.7  # of the scatter
MOST_LEFT_OF_ANCHOR = 0.5  # of one anchor's: its own antenna has a pattern too
PARKED = 0.5  # m
CLEAR = 0.12  # m: a larger scatter may come from blocked paths
BLOCKED_COST, BLOCKED_SIZE = 0.3, 0.3  # a long range costs this share of a short one, and less past this in m
DELAYS = np.geomspace(0.1, 30, 18)  # s, tried either way

Distances = Callable[[Floats], Floats]  # of each range, given a mistake's parameters


@dataclass(frozen=True)
class Sightings:
    """A row for each range of one walk."""

    time: Floats
    tag: Floats  # (n, 3), by the truth
    anchor: Ints  # index into `names` and `anchors`
    range: Floats
    names: list[str]
    anchors: Floats
    truth: Trajectory


@dataclass(frozen=True)
class Mistake:
    text: str
    scatter: Floats  # of each anchor's ranges, once it is mended
    parameters: int
    large: bool  # too large, and too good a fit, to be the radios' doing
    explains: bool


def find_mistake(walk: Sightings, walled: bool = False) -> str:
    """What is wrong, in words for the user; empty if nothing shows. `walled` if it is a building's walk."""
    if np.ptp(walk.tag, axis=0).max() < PARKED and not _reads_short(walk):
        return ""  # its blocked paths do not scatter, so any of them would pass for a mistake
    trial = _Trial(walk, blocked=walled)
    best = trial.likeliest()
    if not walled and _overall(best.scatter if best else trial.scatter) > CLEAR:
        best = _Trial(walk, blocked=True).likeliest()
    return best.text if best else ""


def _reads_short(walk: Sightings) -> bool:
    """Whether some anchor does, by more than a radio's delay explains."""
    error = walk.range - np.linalg.norm(walk.tag - walk.anchors[walk.anchor], axis=1)
    offsets = [np.median(error[walk.anchor == anchor]) for anchor in np.unique(walk.anchor)]
    return bool(min(offsets) < min(float(np.median(offsets)), 0.0) - 2 * OFFSET_SIGMA)


def _overall(scatter: Floats) -> float:
    return float(np.sqrt(np.mean(scatter**2)))


class _Trial:
    def __init__(self, walk: Sightings, blocked: bool) -> None:
        self._blocked = blocked
        chosen = np.sort(np.random.default_rng(0).permutation(len(walk.time))[:MOST_RANGES])
        heard, self._anchor = np.unique(walk.anchor[chosen], return_inverse=True)
        self._names, self._anchors = [walk.names[index] for index in heard], walk.anchors[heard]
        self._time, self._tag, self._range = walk.time[chosen], walk.tag[chosen], walk.range[chosen]
        self._truth, self._counts = walk.truth, np.bincount(self._anchor)
        _, self.scatter = self._fit(lambda _: self._distances(self._tag, self._anchors), np.empty(0))
        self._suspects = np.argsort(-self.scatter)[:SUSPECTS]
        error = self._range - self._distances(self._tag, self._anchors)
        shortest = np.array([np.quantile(error[self._anchor == each], 0.05) for each in range(len(heard))])
        self._no_wall = (shortest < np.median(shortest) - OFFSET_SIGMA) | (not blocked)  # explains these

    def likeliest(self) -> Mistake | None:
        found = [each for each in (*self.frames(), self.clock(), *self.swaps(), *self.typos()) if each.large]
        if not any(each.explains for each in found):
            return None
        # A mistake with more parameters can mimic a simpler one, so it has to fit better.
        return min(found, key=lambda each: _overall(each.scatter) * 1.03**each.parameters)

    def frames(self) -> Iterator[Mistake]:
        middle = self._tag.mean(axis=0)
        x, y, z = (self._tag - middle).T

        def placed(shift: Floats, yaw: float = 0.0, hand: int = 1) -> Floats:
            return middle + shift + np.column_stack(geometry.turned((x, hand * y, z), yaw))

        def turned(hand: int, by: Floats) -> Floats:
            return self._distances(placed(by[:3], by[3], hand), self._anchors)

        advice = "put the truth in the site's frame"
        shift, scatter = self._fit(lambda by: self._distances(placed(by), self._anchors), np.zeros(3))
        text = f"the truth fits the ranges when moved by {_vector(shift)}: {advice}"
        yield Mistake(text, scatter, 3, math.hypot(*shift) > LEAST_MOVE, self._explains(scatter))
        for hand, start in product((1, -1), np.arange(4) * np.pi / 2):
            found, scatter = self._fit(partial(turned, hand), np.array([0, 0, 0, start]))
            shift, yaw = found[:3], geometry.wrapped(found[3])
            moved = _overall(np.linalg.norm(placed(shift, yaw, hand) - self._tag, axis=1))
            text = (
                f"the truth fits the ranges when {'mirrored in y, ' * (hand < 0)}"
                f"turned by {math.degrees(yaw):.0f} degrees about its middle "
                f"and moved by {_vector(shift)}: {advice}"
            )
            large = moved > LEAST_MOVE and (hand < 0 or abs(yaw) > LEAST_TURN)
            yield Mistake(text, scatter, 4 + (hand < 0), large, self._explains(scatter))

    def clock(self) -> Mistake:
        def path(delay: float) -> Floats:
            return np.column_stack(
                [np.interp(self._time + delay, self._truth.time, axis) for axis in self._truth.position.T]
            )

        arm = self._tag - path(0.0)

        def distances(delay: Floats) -> Floats:
            return self._distances(path(delay[0]) + arm, self._anchors)

        starts = np.concatenate([DELAYS, -DELAYS])[:, None]
        start = min(starts, key=lambda delay: np.abs(self._centred(self._range - distances(delay))).mean())
        (delay,), scatter = self._fit(distances, start)
        text = (
            f"the truth's stamps seem {abs(delay):.2f} s {'late' if delay > 0 else 'early'}: "
            "put the truth on the ranges' clock"
        )
        return Mistake(text, scatter, 1, abs(delay) > LEAST_DELAY, self._explains(scatter))

    def swaps(self) -> Iterator[Mistake]:
        for pair in map(list, combinations(sorted(self._suspects), 2)):
            anchors = self._anchors.copy()
            anchors[pair] = anchors[pair[::-1]]
            swapped = self._distances(self._tag, anchors)
            _, scatter = self._fit(lambda _: swapped, np.empty(0))  # noqa: B023
            first, second = (self._names[index] for index in pair)
            text = f"{first} and {second} seem swapped: check their ids in the site file"
            explains = self._explains(scatter, pair)
            yield Mistake(text, scatter, 0, explains, explains)

    def typos(self) -> Iterator[Mistake]:
        for index in self._suspects:
            own = np.eye(len(self._anchors))[:, [index]]
            shift, scatter = self._fit(
                lambda by: self._distances(self._tag, self._anchors + own * by),  # noqa: B023
                np.zeros(3),
            )
            text = (
                f"{self._names[index]} fits the ranges at {_vector(self._anchors[index] + shift)}, not at "
                f"{_vector(self._anchors[index])}: measure it again, or run `survey`"
            )
            large = math.hypot(*shift) > LEAST_ANCHOR_MOVE
            yield Mistake(text, scatter, 3, large, self._explains(scatter, [index], MOST_LEFT_OF_ANCHOR))

    def _explains(self, scatter: Floats, anchors: list[int] | None = None, most: float = MOST_LEFT) -> bool:
        chosen = anchors or slice(None)
        better = _overall(scatter[chosen]) < most * _overall(self.scatter[chosen])
        return better and (not anchors or bool(self._no_wall[anchors].any()))

    def _distances(self, tag: Floats, anchors: Floats) -> Floats:
        return np.linalg.norm(tag - anchors[self._anchor], axis=1)

    def _centred(self, values: Floats) -> Floats:
        return values - (np.bincount(self._anchor, values) / self._counts)[self._anchor]

    def _loss(self, left: Floats) -> tuple[Floats, Floats]:
        """Of each residual; and its slope over the residual, which is the weight."""
        size = np.hypot(left, LEAST_SCATTER)
        if not self._blocked:
            return size, 1 / size
        long = BLOCKED_COST * BLOCKED_SIZE * np.log1p(size / BLOCKED_SIZE)
        slope = BLOCKED_COST / (1 + size / BLOCKED_SIZE)
        return np.where(left > 0, long, size), np.where(left > 0, slope, 1.0) / size

    def _fit(self, distances: Distances, start: Floats) -> tuple[Floats, Floats]:
        """Gauss-Newton on the absolute errors, by reweighting. Returns the parameters and the scatters."""
        count, links = len(start), np.eye(len(self._anchors))[self._anchor]
        values = np.concatenate([start, np.zeros(2 + links.shape[1])])  # then scale, common and own offsets
        # The mistake's own wide prior only holds what the walk cannot show.
        sigmas = np.array([10.0] * count + [SCALE_SIGMA, 1.0] + [OFFSET_SIGMA] * links.shape[1])
        prior, share = np.diag(sigmas**-2.0), PLACES / self._counts[self._anchor]

        def residuals(values: Floats) -> tuple[Floats, Floats, Floats]:
            modelled = distances(values[:count])
            radios = np.column_stack([modelled, np.ones(len(modelled)), links])
            return modelled, radios, self._range - modelled - radios @ values[count:]

        def cost(values: Floats, usual: float) -> float:
            return share @ self._loss(residuals(values)[2])[0] / usual + values @ prior @ values / 2

        for _ in range(12):
            modelled, radios, left = residuals(values)
            slopes = [(distances(values[:count] + 1e-3 * axis) - modelled) / 1e-3 for axis in np.eye(count)]
            jacobian, (size, weight) = np.column_stack([*slopes, radios]), self._loss(left)
            weighted = jacobian.T * share * weight / size.mean()
            normal, gradient = weighted @ jacobian + prior, weighted @ left - prior @ values
            # Level with the anchors, ranges hardly change with height, and a whole step overshoots.
            dampings = (np.diag(damping * (np.arange(len(values)) < count)) for damping in (0, 10, 1e3))
            tries = [values + np.linalg.solve(normal + damping, gradient) for damping in dampings]
            values = min(values, *tries, key=partial(cost, usual=size.mean()))
        # A parked tag's ranges do not scatter whatever is wrong, so offsets past any radio's count too.
        common, own = values[count + 1], values[count + 2 :]
        excess = np.maximum((-own - max(common, 0.0) if self._blocked else np.abs(own)) - 2 * OFFSET_SIGMA, 0)
        return values[:count], np.bincount(self._anchor, np.minimum(size, 2.0)) / self._counts + excess


def _vector(values: Floats) -> str:
    return "({:.2f}, {:.2f}, {:.2f}) m".format(*np.round(values, 2) + 0.0)
