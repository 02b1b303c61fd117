"""The factors that tie the unknowns of a survey to the measurements.

    range = |tag - anchor| + offsets of the kit, the anchor and the tag
            + elevation bias sin²(elevation) + power bias log(distance)
            + the delay of the walls and slabs on the path + an excess if it is blocked + noise

x and y are in the ranges' own metres, which are (1 + scale) true ones. In true metres, the prior on motion
would gain by shrinking the whole site.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from twaa_uwb_localization.records import Floats, Ints
from twaa_uwb_localization.survey.blocking import CONFIG, Paths
from twaa_uwb_localization.survey.givens import Givens
from twaa_uwb_localization.survey.heights import Heights, assume_heights
from twaa_uwb_localization.survey.least_squares import Factor, Jacobian, NormalEquations, minimise
from twaa_uwb_localization.survey.links import STEP
from twaa_uwb_localization.survey.settings import SurveySettings
from twaa_uwb_localization.survey.unknowns import Unknowns
from twaa_uwb_localization.survey.walk import Walk

# Standard deviations. docs/benchmarks/survey.md says how they were chosen.
COMMON_OFFSET = 0.1  # m: the kit's antenna delay
OWN_OFFSET = 0.08  # m by which one radio's differs
SCALE = 0.02
ELEVATION_BIAS = 0.3  # m straight up or down, where an upright antenna has its null
POWER_BIAS = 0.07  # m as the distance grows by a factor of e, and the signal weakens
FIRST_NOISE = 0.15  # m, of a range, until a fit shows it
EXCESS = 1.0  # m, of what a blocked path adds on average
EXCESS_SLOPE = 0.03  # of the distance, likewise
OWN_EXCESS = 0.5  # of the excess's spread, by which one anchor's average differs
TILE_DELAY = 0.4  # m per metre of wall: plaster and concrete differ by more than twice this
SLAB_DELAY = 0.5  # m
LINK_NOISE = 0.07  # m, of a range between anchors: their multipath never averages out
ACCELERATION = 1.0  # m/s² over one second
HEIGHT_SPREAD = 0.6  # m, of a tag about its usual height, until a fit shows it
CLIMB = 0.7  # of that spread, over one second
BOUND = 0.03  # m by which a tag may leave its bounds
ODOMETRY_SCALE = 0.02
ODOMETRY_SLIP = 0.02  # m over one metre
ODOMETRY_TURN = 0.02  # rad over one second
UNCHECKED_TAPE = 0.3  # m
EXACT = 1e-3
USUAL_RANGE = 4.5  # m at which the power bias is zero
STEP_SHARE = 0.5  # the ranges on either side of a step have counted already
FAR = 10.0  # m at which the excess has no slope
NEAR = 0.5  # m within which it grows no more


@dataclass(frozen=True)
class Problem:
    walk: Walk
    givens: Givens
    heights: Heights
    settings: SurveySettings
    noise: Floats  # of each anchor's ranges
    height_spread: Floats  # of each track about its usual height
    paths: Paths
    offset_sigma: Floats  # of each anchor's offset, then of the common one
    share: Floats  # of each knot: visits to one place repeat its multipath, so they share one vote
    rough: Floats  # (anchors, 2): the rough positions that are trusted, or NaN
    long_weight: float = 1.0  # of the ranges that are too long, beside those that are too short
    trusts_tape: bool = False  # not before it is checked: it may be mistyped
    searching: bool = False  # knots far apart in time, and no biases: few unknowns make few false minima

    @classmethod
    def before_any_fit(cls, walk: Walk, givens: Givens, settings: SurveySettings) -> "Problem":
        """With neither the odometry nor the rough positions, which have yet to be checked."""
        count = len(givens.names)
        return cls(
            replace(walk, odometry=np.full_like(walk.odometry, np.nan)),
            givens,
            assume_heights(givens, walk),
            settings,
            noise=np.full(count, FIRST_NOISE),
            height_spread=np.full(len(walk.tags), HEIGHT_SPREAD),
            paths=Paths(*np.zeros((2, *walk.table.shape))),
            offset_sigma=np.append(np.full(count, OWN_OFFSET), COMMON_OFFSET),
            share=np.ones(len(walk.time)),
            rough=np.full((count, 2), np.nan),
        )

    @cached_property
    def index(self) -> Unknowns:
        tiles = int(self.paths.walled.tiles.max()) + 1 if self.paths.walled else 0
        return Unknowns(len(self.walk.time), len(self.noise), len(self.walk.tags), tiles)

    def solve(self, start: Floats, steps: int = 40) -> tuple[Floats, float]:
        return minimise(self.factors, start, self.index.path.size, steps)

    def covariance(self, x: Floats, block: Ints) -> Floats:
        """Of some unknowns outside the path."""
        shared = NormalEquations(self.factors(x), len(x), self.index.path.size).covariance()
        within = block.ravel() - self.index.path.size
        return shared[np.ix_(within, within)]

    def factors(self, x: Floats) -> list[Factor]:
        factors = [self.ranges(x), *self._anchors(x), *self._biases(x), *self._tag_heights(x)]
        return factors if self.searching else [*factors, self.steps(x), *self._motion(x), *self.odometry(x)]

    def ranges(self, x: Floats) -> Factor:
        index, samples = self.index, self.walk.samples
        here, there = index.path[samples.knot, :3], index.path[samples.toward, :3]
        anchor, along = index.anchors[samples.anchor], samples.along[:, None]
        length, direction = _line((1 - along) * x[here] + along * x[there] - x[anchor])
        steepness, weakness = direction[:, 2] ** 2, np.log((length + NEAR) / USUAL_RANGE)
        residual = length + x[index.elevation_bias] * steepness + x[index.power_bias] * weakness
        residual += sum(x[column] * size for column, size in self._delays) - samples.range
        tilt = 2 * direction[:, 2:] * ([0, 0, 1] - direction[:, 2:] * direction) / length[:, None]
        gradient = direction * (1 + x[index.power_bias] / (length + NEAR))[:, None]
        gradient += x[index.elevation_bias] * tilt
        jacobian = _by_axis(here, (1 - along) * gradient) + _by_axis(anchor, -gradient)
        if not self.searching:
            jacobian += _by_axis(there, along * gradient) + self._delays
            jacobian += [(index.elevation_bias, steepness), (index.power_bias, weakness)]
        sigma, weight, _ = self._mixture
        weight = weight * np.where(residual < 0, self.long_weight, 1.0)
        return Factor(residual, sigma, jacobian, True, self.share[samples.knot] * weight)

    def excesses(self, x: Floats) -> Floats:
        """By how much each range is longer than it would be if its path were not blocked."""
        clear = x.copy()
        clear[np.concatenate([self.index.excess, self.index.excess_slope, self.index.own_excess])] = 0
        return -self.ranges(clear).residual

    def wall_delays(self, x: Floats) -> Floats:
        return np.sum([x[column] * size for column, size in self._walls], axis=0)

    @cached_property
    def _mixture(self) -> tuple[Floats, Floats, Floats]:
        return self.paths.mixture(self.walk.samples, self.noise[self.walk.samples.anchor])

    @cached_property
    def _delays(self) -> Jacobian:
        """The terms of a range that are linear in the unknowns."""
        index, samples = self.index, self.walk.samples
        tag_offset, slabs = index.tag_offset[self.walk.track[samples.knot]], self.walk.slabs[samples.cells]
        return [
            *(
                (offset, 1.0)
                for offset in (index.common_offset, index.anchor_offset[samples.anchor], tag_offset)
            ),
            *self._excess(samples.anchor, samples.range, self._mixture[2]),
            *self._walls,
            *([(index.slab_delay, slabs)] if slabs.any() else []),
        ]

    @cached_property
    def _walls(self) -> Jacobian:
        if not (walled := self.paths.walled):
            return []
        return [
            (self.index.wall_delay, walled.length),
            *_by_axis(self.index.tile_delay[walled.tiles], walled.parts),
        ]

    def steps(self, x: Floats) -> Factor:
        """An excess is at least as long as the step with which it begins or ends."""
        knot, anchor = np.nonzero(np.abs(self.walk.steps) > STEP)
        terms = self._excess(
            anchor, np.nan_to_num(self.walk.table[knot, anchor], nan=FAR), np.ones(len(knot))
        )
        short = np.minimum(sum(x[at] * size for at, size in terms) - np.abs(self.walk.steps[knot, anchor]), 0)
        jacobian: Jacobian = [(at, size * (short < 0)) for at, size in terms]
        return Factor(short, self.paths.spread, jacobian, True, STEP_SHARE * self.share[knot])

    def _excess(self, anchor: Ints, length: Floats, share: Floats) -> Jacobian:
        index = self.index
        return [
            (index.excess, share),
            (index.own_excess[anchor], share),
            (index.excess_slope, share * (length - FAR)),
        ]

    def links(self, x: Floats) -> Factor:
        """Ranges between anchors."""
        index, pairs = self.index, self.walk.between
        first, second = index.anchors[pairs.first], index.anchors[pairs.second]
        length, direction = _line(x[first] - x[second])
        offsets = [index.common_offset, index.anchor_offset[pairs.first], index.anchor_offset[pairs.second]]
        jacobian = _by_axis(first, direction) + _by_axis(second, -direction)
        if not self.searching:
            jacobian += [(offset, 1.0) for offset in offsets]
        residual = length + sum(x[offset] for offset in offsets) - pairs.length
        return Factor(residual, max(LINK_NOISE, self.settings.range_sigma), jacobian, True)

    def tape(self, x: Floats) -> Factor:
        index, pairs = self.index, self.givens.taped
        first, second = index.anchors[pairs.first], index.anchors[pairs.second]
        shrink = self.to_metres(x)
        line = (x[first] - x[second]) * shrink
        length, direction = _line(line)
        jacobian = _by_axis(first, direction * shrink) + _by_axis(second, -direction * shrink)
        jacobian.append((index.scale, -(direction * line * shrink)[:, :2].sum(axis=1)))
        sigma = self.settings.distance_sigma if self.trusts_tape else UNCHECKED_TAPE
        return Factor(length - pairs.length, sigma, jacobian, robust=not self.trusts_tape)

    def to_metres(self, x: Floats) -> Floats:
        """What to multiply x, y and z by."""
        return 1 / (1 + x[self.index.scale] * [1, 1, 0])

    def odometry(self, x: Floats) -> list[Factor]:
        """Each step in x and in y, and the slow turn of the odometry's frame."""
        walk, steps = self.walk, np.diff(self.walk.odometry[:, :2] @ [1, 1j])
        knot = np.flatnonzero(np.isfinite(steps) & (np.diff(walk.track) == 0))
        here, there, share = self.index.path[knot], self.index.path[knot + 1], self.share[knot]
        scale, lapse = self.index.odometry_scale[walk.track[knot]], walk.time[knot + 1] - walk.time[knot]
        turned = steps[knot] * np.exp(0.5j * (x[here[:, 3]] + x[there[:, 3]]))
        step = (1 + x[scale] + x[self.index.scale]) * turned
        slip = ODOMETRY_SLIP * np.sqrt(np.abs(turned) + 0.1 * lapse) * np.sqrt(np.maximum(lapse, 1))
        factors = []
        for axis, part in enumerate((np.real, np.imag)):
            jacobian: Jacobian = [(there[:, axis], 1.0), (here[:, axis], -1.0), (scale, -part(turned))]
            jacobian += [(self.index.scale, -part(turned))]
            jacobian += [(end[:, 3], -part(0.5j * step)) for end in (here, there)]
            residual = x[there[:, axis]] - x[here[:, axis]] - part(step)
            factors.append(Factor(residual, slip, jacobian, True, share))
        return [*factors, _difference(x, there[:, 3], here[:, 3], ODOMETRY_TURN * np.sqrt(lapse), share)]

    def _anchors(self, x: Floats) -> list[Factor]:
        index, heights = self.index, self.heights
        placed, z = np.isfinite(self.rough), index.anchors[:, 2]
        plane, rough = index.anchors[:, :2][placed], self.rough[placed]
        shrink = self.to_metres(x)[0]
        by_rough: Jacobian = [(plane, shrink), (index.scale, -x[plane] * shrink**2)]
        return [
            self.links(x),
            self.tape(x),
            Factor(shrink * x[plane] - rough, self.givens.sigma[:, :2][placed], by_rough, True),
            _prior(x, z[heights.given], heights.anchor[heights.given], heights.anchor_sigma[heights.given]),
            _difference(x, z[~heights.given], index.anchor_height, heights.anchor_sigma[~heights.given]),
            _prior(x, index.anchor_height, heights.usual, heights.usual_sigma),
        ]

    def _biases(self, x: Floats) -> list[Factor]:
        """Heavy tails, for the kit that was never calibrated and the anchor behind a wall."""
        index, learn = self.index, self.settings.learn_offsets
        return [
            _prior(x, index.offsets, 0.0, self.offset_sigma if learn else EXACT, learn),
            _prior(x, index.tag_offset, 0.0, OWN_OFFSET if learn else EXACT, learn),
            _prior(x, index.elevation_bias, 0.0, ELEVATION_BIAS if learn else EXACT),
            _prior(x, index.power_bias, 0.0, POWER_BIAS if learn else EXACT),
            _prior(x, index.excess, CONFIG.excess, EXCESS),
            _prior(x, index.excess_slope, 0.0, EXCESS_SLOPE),
            _prior(x, index.own_excess, 0.0, OWN_EXCESS * self.paths.spread),
            _prior(x, index.wall_delay, CONFIG.wall_delay, CONFIG.wall_delay_sigma),
            _prior(x, index.tile_delay, 0.0, TILE_DELAY),
            _prior(x, index.slab_delay, CONFIG.slab_excess, SLAB_DELAY),
            _prior(x, index.scale, 0.0, SCALE, True),
            _prior(x, index.odometry_scale, 0.0, ODOMETRY_SCALE, True),
        ]

    def _tag_heights(self, x: Floats) -> list[Factor]:
        index, track, level, heights = self.index, self.walk.track, self.walk.level, self.heights
        z, low, high = index.path[:, 2], heights.low[track], heights.high[track]
        outside = x[z] - np.clip(x[z], level + low, level + high)
        spread = np.clip((high - low) / 4, EXACT, self.height_spread[track])
        return [
            _prior(x, index.tag_height, heights.tag, heights.tag_sigma),
            _difference(x, z, index.tag_height[track], spread, self.share, level),
            Factor(outside, BOUND, [(z, 1.0 * (outside != 0))], True, self.share),
        ]

    def _motion(self, x: Floats) -> list[Factor]:
        """White acceleration in the plane, and a random walk in height."""
        path, lapse, joined = self.index.path, np.diff(self.walk.time), np.diff(self.walk.track) == 0
        lapse = np.maximum(lapse, 0.05)  # knots either side of a round's edge may be arbitrarily close
        knot = np.flatnonzero(joined)
        sigma = CLIMB * self.height_spread[self.walk.track[knot]] * np.sqrt(lapse[knot])
        factors = [
            _difference(
                x, path[knot + 1, 2], path[knot, 2], sigma, self.share[knot], np.diff(self.walk.level)[knot]
            )
        ]
        knot = np.flatnonzero(joined[:-1] & joined[1:]) + 1
        before, after = lapse[knot - 1], lapse[knot]
        weights = (1 / before, -1 / before - 1 / after, 1 / after)
        sigma = ACCELERATION * np.sqrt((before + after) / 2)
        for axis in range(2):
            jacobian: Jacobian = [
                (path[knot + shift, axis], weight) for shift, weight in enumerate(weights, -1)
            ]
            change = np.sum([x[column] * weight for column, weight in jacobian], axis=0)
            factors.append(Factor(change, sigma, jacobian, True, self.share[knot]))
        return factors


def _line(vectors: Floats) -> tuple[Floats, Floats]:
    length = np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + 1e-12)
    return length, vectors / length[:, None]


def _by_axis(columns: Ints, derivatives: Floats) -> Jacobian:
    return list(zip(columns.T, derivatives.T, strict=True))


def _prior(x: Floats, at: Ints, mean: Floats | float, sigma: Floats | float, robust: bool = False) -> Factor:
    return Factor(x[at] - mean, sigma, [(at, 1.0)], robust)


def _difference(
    x: Floats,
    first: Ints,
    second: Ints,
    sigma: Floats,
    share: Floats | float = 1.0,
    usual: Floats | float = 0.0,
) -> Factor:
    return Factor(x[first] - x[second] - usual, sigma, [(first, 1.0), (second, -1.0)], True, share)
