"""Is every measurement wrong in the same way? One search over the likely units, offsets and signs.

Each is undone in turn, and the positions are fitted afresh. The likeliest is named if it fits far better than
the measurements as they are, and is clearly likelier than the rest.
"""

from typing import NamedTuple

import numpy as np

from twaa_uwb_localization.findings import mistakes
from twaa_uwb_localization.findings import snapshots as shots
from twaa_uwb_localization.findings.mistakes import Mistake
from twaa_uwb_localization.findings.snapshots import Readings, Snapshots, Trials
from twaa_uwb_localization.findings.wording import long_or_short
from twaa_uwb_localization.records import Floats

MOST_SNAPSHOTS = 24
SCALES = (10.0, 5.0, 3.0, 2.0, 1.0, 1.0, *[0.5] * 6)  # m: of the Cauchy loss, by step
# A misfit is the RMS residual in metres, in which outliers count less.
NOISE = 0.05  # no misfit counts as less
SOUND = 0.2  # measurements that fit this well as they are have no such cause
BETTER = 3.0  # the misfit with no cause, against a cause's
LEAD = 1.3  # the next cause's cost, against the best one's
LOOSEST = 0.4  # the share of the contrast between anchors that a cause may leave unexplained
VANISHING = 0.1  # m: differences this small fit the middle of most layouts, whatever they mean
NEAR = 1.25  # a lesser unit must fit better than those this far off it
LEAST_OFFSET = 2.0  # m: the solver learns a smaller one
GROSS_FACTOR, GROSS_OFFSET = 10.0, 50.0  # m: no obstacle, and no poor kit, errs by this much
# A lesser mistake may fit by chance. It must leave a misfit below this, on this many spare readings.
GOOD, EVIDENCE = 0.5, 3


class Cause(NamedTuple):
    words: str
    certain: bool  # if not, it fits, but on too little evidence to withhold any fix


class _Fit(NamedTuple):
    """Under one mistake."""

    mistake: Mistake
    misfit: float
    cost: float
    offset: float
    visited: int  # places a metre apart
    apart: float  # m: of its positions from the solver's, where a missing one counts as far


def fit_their_fixes(snapshots: Snapshots, places: Floats) -> bool:
    """The quick test, which most sound data pass: the solver's positions explain them."""
    readings, placed = shots.readings_of(snapshots), np.isfinite(snapshots["position"][:, 0])
    if placed.mean() < 0.75 or _vanish(readings) or _are_three_differences(readings):
        return False
    residual = readings["value"] - shots.predicted(readings, places, snapshots["position"])
    return _misfit(shots.cauchy(residual, readings, SCALES[-1])[placed]) < SOUND


def find(snapshots: Snapshots, places: Floats, low: float, high: float) -> Cause | None:
    """`places` are the anchors', and the bounds are the height's."""
    readings = shots.readings_of(snapshots)
    differences = (readings["reference"] >= 0)[readings["anchor"] >= 0].mean() > 0.5
    readings["anchor"][(readings["reference"] >= 0) != differences] = -1  # each kind has its own mistakes
    enough = (readings["anchor"] >= 0).sum(axis=1) >= 3
    if not enough.any():
        return None
    search = _Search(readings[enough], snapshots["position"][enough], places, low, high)
    cause = search.best(mistakes.OF_DIFFERENCES if differences else mistakes.OF_RANGES)
    if not cause and _are_three_differences(readings):
        cause = search.sign_at_one_height()
    return cause and cause._replace(words=cause.words.format("differences" if differences else "ranges"))


class _Search:
    def __init__(self, readings: Readings, fixes: Floats, places: Floats, low: float, high: float) -> None:
        self._readings, self._fixes, self._places, self._bounds = readings, fixes, places, (low, high)
        self._used, self._heard = readings["anchor"] >= 0, places[shots.heard_in(readings)]
        self._middle = self._heard.mean(axis=0)
        self._radius = np.linalg.norm(self._heard - self._middle, axis=1).mean() + NOISE
        self._spare = self._used.sum(axis=1).mean() - (2 if high - low < 1 else 2.5 if high - low < 5 else 3)

    def best(self, tried: list[Mistake]) -> Cause | None:
        (as_given,), vanish = self._fit([mistakes.NONE]), _vanish(self._readings)
        if as_given.misfit < SOUND and not vanish:
            return None
        best, *rest = sorted(self._fit(tried), key=lambda each: each.cost)
        mistake, misfit, cost, offset, visited, apart = best
        rivals = [as_given, *(each for each in rest if each.mistake.words != mistake.words)]
        if LEAD * cost >= min(each.cost for each in rivals) or (
            mistake.offset and abs(offset) < LEAST_OFFSET
        ):
            return None
        change = max(abs(mistake.factor) / mistake.site, mistake.site / abs(mistake.factor))
        gross = change > GROSS_FACTOR or offset > GROSS_OFFSET
        clear = as_given.misfit > BETTER * misfit
        if vanish:  # as they are, they fit the layout's middle, where a tag may well be parked
            gross, clear = change > GROSS_FACTOR**4, True
        elif abs(offset - mistakes.NO_DELAY) < LEAST_OFFSET:  # and these fit a point far outside it
            clear = True
        elif not gross:
            if self._is_only_near(best):
                return None
            clear &= as_given.cost > BETTER * cost
        spare = (self._spare - np.isnan(mistake.offset)) * visited
        certain = bool(clear and (gross or (misfit < GOOD and spare >= EVIDENCE)))
        if mistake.offset:
            # A lesser one stops nothing if the solver has coped with it, or if it may be a scale.
            certain = certain and (gross or (apart > abs(offset) / 2 and not self._is_scale(best)))
            return (
                Cause(f"all ranges are about {long_or_short(offset)}: {mistake.words}", True)
                if certain
                else None
            )
        return Cause(mistake.words, certain) if clear or misfit < SOUND else None

    def _is_scale(self, fit: _Fit) -> bool:
        factor = 1 - fit.offset / np.mean(self._readings["value"], where=self._used)
        return self._fit([mistakes.NONE._replace(factor=factor)])[0].misfit < LEAD * fit.misfit

    def _is_only_near(self, fit: _Fit) -> bool:
        """Whether a factor that is no unit's fits better still."""
        near = [fit.mistake._replace(factor=fit.mistake.factor * NEAR**power) for power in (-1, 1)]
        return any(LEAD * each.cost < fit.cost for each in self._fit(near))

    def sign_at_one_height(self) -> Cause | None:
        """At a free height three differences fit with either sign, but only the right one keeps it steady."""
        lowest, highest = np.clip([self._heard[:, 2].min() - 3, self._heard[:, 2].max() + 1], *self._bounds)
        levels = np.linspace(lowest, highest, 11)
        tried, heights = [mistakes.NONE, mistakes.SIGN] * len(levels), np.repeat(levels, 2)
        fits = self._fit(tried, heights)
        as_given, turned = (min(fits[first::2], key=lambda each: each.misfit) for first in (0, 1))
        named = BETTER * turned.misfit < as_given.misfit and turned.misfit < SOUND
        return Cause(mistakes.SIGN.words, True) if named and turned.visited >= 2 * EVIDENCE else None

    def _fit(self, tried: list[Mistake], levels: Floats | None = None) -> list[_Fit]:
        """Each within the height bounds, or at its own level."""
        readings, used, (low, high), parts = self._readings, self._used, self._bounds, []
        offsets = np.nan_to_num(
            [one.offset for one in tried], nan=np.median(readings["value"][used]) - self._radius
        )
        for i, one in enumerate(tried):
            values, places = used * (one.factor * readings["value"] - offsets[i]), self._places * one.site
            # The bounds may be in the site's unit or in metres.
            heights = min(low, low * one.site), max(high, high * one.site)
            heights = heights if levels is None else (levels[i], levels[i])
            sigmas = np.full(shots.SHARED, shots.HELD)
            sigmas[shots.COMMON_OFFSET] = self._radius if np.isnan(one.offset) else shots.HELD
            parts.append(
                (values, places, shots.NOBODY, sigmas, heights, self._start(values, places, heights))
            )
        trials = Trials(*map(np.array, zip(*parts, strict=True)))
        fits, found = shots.fit(readings, trials, SCALES), []
        for i, one in enumerate(tried):
            misfit, path = _misfit(fits.loss[i]), fits.position[i]
            cost = self._cost(one, trials.values[i], fits.residual[i], path)
            offset = offsets[i] + fits.shared[i, shots.COMMON_OFFSET] + np.median(fits.residual[i][used])
            visited = len(np.unique(np.round(path[:, :2] - path[0, :2]), axis=0))
            apart = np.median(np.nan_to_num(np.linalg.norm(path - self._fixes, axis=1), nan=1e9))
            found.append(_Fit(one, misfit, cost, offset * bool(one.offset), visited, float(apart)))
        return found

    def _cost(self, mistake: Mistake, values: Floats, residual: Floats, path: Floats) -> float:
        """The share of the contrast between anchors that is left unexplained.

        The misfit alone would favour whatever shrinks the values. Whatever stretches them may fit a distant
        point, and a fitted offset has an unknown more, so those cost extra.
        """
        used, two_way = self._used, self._readings["reference"] < 0
        usual = np.mean(values * two_way, axis=1, where=used, keepdims=True)
        contrast, left = (
            np.percentile(np.mean(np.abs(each), axis=1, where=used), 70)
            for each in (values - usual, residual)
        )
        left = np.hypot(left, NOISE)
        if mistake != mistakes.NONE and not left + NOISE < LOOSEST * (contrast + np.median(usual) / 10):
            return np.inf
        reach = np.median(np.linalg.norm(path - self._middle * mistake.site, axis=1))
        distant = max(reach / (self._radius * mistake.site), 1)
        return float(left / (contrast + 1e-9) * distant**0.5 * (1 + np.isnan(mistake.offset) / 2))

    def _start(self, values: Floats, places: Floats, heights: tuple[float, float]) -> Floats:
        """For each snapshot the best of the solver's position, and of points on rings round its anchors."""
        readings, used = self._readings, self._used
        anchors = places[readings["anchor"]]
        middle = np.mean(anchors, axis=1, where=used[..., None])
        radius = np.mean(np.linalg.norm(anchors - middle[:, None], axis=-1), axis=1, where=used)
        turns = np.arange(8) * np.pi / 4
        ring = np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])[:, None]
        sizes = (radius / 3, radius, np.mean(np.abs(values), axis=1, where=used))
        rings = middle - [0, 0, 1] + np.concatenate([ring * size[:, None] for size in sizes])
        points = np.concatenate([rings, [np.where(np.isnan(self._fixes), middle, self._fixes)]])
        points[..., 2] = np.clip(points[..., 2], *heights)
        loss = shots.cauchy(values - shots.predicted(readings, places, points), readings, SCALES[3])
        return points[loss.argmin(axis=0), np.arange(len(readings))]


def _vanish(readings: Readings) -> bool:
    return bool(np.median(np.abs(readings["value"][readings["anchor"] >= 0])) < VANISHING)


def _are_three_differences(readings: Readings) -> bool:
    return (
        bool((readings["reference"] >= 0)[readings["anchor"] >= 0].all())
        and len(shots.heard_in(readings)) <= 4
    )


def _misfit(loss: Floats) -> float:
    return float(np.hypot(SCALES[-1] * np.sqrt(np.expm1(loss.mean())), NOISE))
