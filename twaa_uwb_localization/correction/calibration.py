"""Fitting a range model to runs with a reference pose, and checking it on stretches it has not seen."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from twaa_uwb_localization.correction.building_fit import MOST_PATHS, PlaceFit, is_building, shared_walls
from twaa_uwb_localization.correction.features import (
    AZIMUTH_DOUBT,
    COLUMNS,
    OUTWARD_DOUBT,
    PLACE_DOUBT,
    UNKNOWN,
    Features,
)
from twaa_uwb_localization.correction.misfit import find_mistake
from twaa_uwb_localization.correction.model import (
    Offsets,
    Trend,
    finish_graph,
    offsets_network,
    start_graph,
    with_building,
)
from twaa_uwb_localization.correction.offsets import beyond_offsets, fit_offsets, robust_sigma
from twaa_uwb_localization.correction.paper import add_paper_network
from twaa_uwb_localization.correction.pattern import Pattern
from twaa_uwb_localization.correction.replay import Replay
from twaa_uwb_localization.correction.samples import LONGEST, Samples, Walks
from twaa_uwb_localization.correction.settings import CalibrationSettings
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.learning.graph import Graph, Network
from twaa_uwb_localization.records import Bools, Floats, OrientationStatus, Run
from twaa_uwb_localization.transforms import has_orientation

STRETCHES = 5
CARRIED = 0.5  # at most: a moved anchor also points its own antenna another way, which no run has shown
WORST_SIGMA = 0.6  # m, after the offsets
SHORT_SIDE = 0.825  # a normal variable's sigma, by the gap between its 2% and 20% points, which walls spare
STEPS = STRETCHES + 5  # calls of `progress`

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Calibration:
    network: Network
    kind: str
    samples: Samples
    offsets: Offsets
    beyond_offsets: Floats  # each sample's error, less the offsets
    learned: Floats  # the part of that which the finished model corrects
    left_by_offsets: Floats  # each sample's error after correction, while its stretch was held out
    left_by_model: Floats
    kept: Floats  # per anchor, the share of the pattern's correction that is applied; NaN for other kinds
    term_sizes: dict[str, float]
    wall_delays: Floats | None = None  # m/m, if the model holds a building


def calibrate(
    runs: Sequence[Run],
    settings: CalibrationSettings | None = None,
    progress: Callable[[], object] = lambda: None,
) -> Calibration:
    if not all(len(run.ranges.time) for run in runs):
        raise InputError("a range model needs two-way ranges, and corrects no time differences")
    settings = settings or CalibrationSettings()
    replays = [Replay(run, body) for run in runs for body in run.truth]
    try:
        walks = Walks(runs)
    except InputError:
        for replay in replays:
            replay.check_ranges()
        raise
    for replay in replays:
        replay.check_ids()
    progress()
    offsets = fit_offsets(walks, np.ones(len(walks.samples), bool))
    walled = is_building(walks, runs, beyond_offsets(walks.samples, offsets))
    for name, sightings in walks.sightings():
        if mistake := find_mistake(sightings, walled):
            raise InputError(name + mistake)
    for run in runs:
        for body, truth in run.truth.items():
            if not has_orientation(truth) and run.orientation_status.get(body) != OrientationStatus.SITE:
                log.warning(
                    "%s: the truth has no orientation, so nothing that depends on it is learned", body
                )
    progress()
    if walled:
        coarseness = float(np.median([replay.coarseness for replay in replays]))
        return _of_building(runs, coarseness, settings, progress)
    _check_scatter(offsets.variance**0.5, 1.0)
    progress()
    return _of_radios(walks, settings, progress)


def _check_scatter(sigma: float, coarseness: float) -> None:
    if sigma > WORST_SIGMA * coarseness:
        raise InputError(
            f"the ranges scatter by {sigma:.1f} m round the truth: check that the truth "
            "is in the site's frame and on the ranges' clock"
        )


def _of_building(
    runs: Sequence[Run], coarseness: float, settings: CalibrationSettings, progress: Callable[[], object]
) -> Calibration:
    """The radios' own errors are fitted to what the building leaves, and then the places once more."""
    walks = Walks(runs, LONGEST, MOST_PATHS)
    samples = walks.samples
    _check_scatter(SHORT_SIDE * np.ptp(np.quantile(samples.error, [0.02, 0.2])), coarseness)
    fit = PlaceFit(walks, shared_walls(runs), coarseness)
    by_building = fit.held_out()
    progress()
    fewer, chosen = walks.fewer(samples.error - by_building)
    radios = _of_radios(fewer, settings, progress)
    final, parts = _Fit(radios.network, radios.offsets), np.array_split(np.arange(len(samples)), 20)
    left = [final.left(samples[part], samples.features[part]) for part in parts if len(part)]
    raw = fit_offsets(walks, np.ones(len(samples), bool))
    return replace(
        radios,
        network=with_building(radios.network, fit.finish(np.concatenate(left))),
        samples=samples[chosen],
        left_by_offsets=beyond_offsets(samples[chosen], raw),
        wall_delays=fit.delays,
    )


def _of_radios(walks: Walks, settings: CalibrationSettings, progress: Callable[[], object]) -> Calibration:
    samples, everything = walks.samples, np.ones(len(walks.samples), bool)
    offsets = fit_offsets(walks, everything)
    beyond = beyond_offsets(walks.samples, offsets)
    estimated = walks.estimated_features(offsets_network(offsets, walks.places))
    progress()
    pattern = Pattern(walks, beyond) if settings.kind == "pattern" else None
    fitter = _Fitter(walks, settings, pattern)
    progress()

    # Neighbouring ranges share their errors, so shuffled rows would flatter any model.
    stretch = np.arange(len(samples)) * STRETCHES // len(samples)
    by_offsets, by_model = np.empty((2, len(samples)))
    for held_out in (stretch == index for index in np.unique(stretch)):
        by_offsets[held_out] = beyond_offsets(samples[held_out], fit_offsets(walks, ~held_out))
        by_model[held_out] = fitter.fit(~held_out).left(samples[held_out], estimated[held_out])
        progress()

    kept = np.full(len(walks.places), np.nan)
    if pattern:
        of_anchors = samples.anchor == np.arange(len(kept))[:, None]
        kept = np.array([_winning_share(by_offsets[own], by_model[own]) for own in of_anchors])
    final = fitter.fit(everything, kept, _carried_share(fitter, estimated) if pattern else 1.0)
    learned, sizes = beyond - final.left(samples, samples.features), pattern.term_sizes() if pattern else {}
    return Calibration(
        final.network, settings.kind, samples, offsets, beyond, learned, by_offsets, by_model, kept, sizes
    )


def _carried_share(fitter: "_Fitter", estimated: Features) -> float:
    """How much of the correction holds for an anchor in a new place.

    A body that seldom turns confounds direction with place. So whole layouts are held out, or whole
    anchors where there is only one layout.
    """
    walks, samples = fitter.walks, fitter.walks.samples
    group = samples.anchor % STRETCHES
    if len(walks.anchor_of_spot) > len(walks.places):
        layouts = [set(samples.spot[samples.walk == walk]) for walk in range(samples.walk.max() + 1)]
        group = np.array([layouts.index(layout) for layout in layouts])[samples.walk] % STRETCHES
    if np.ptp(group) == 0:
        return 0.0
    elsewhere = estimated.copy()
    elsewhere[:, [OUTWARD_DOUBT, PLACE_DOUBT]] = UNKNOWN
    left = np.array([samples.error, samples.error])
    for held_out in (group == index for index in np.unique(group)):
        left[1, held_out] = fitter.fit(~held_out).left(samples[held_out], elsewhere[held_out])
    link = samples.spot * len(walks.tags) + samples.tag
    for own in (link == index for index in np.unique(link)):  # the offsets are not on trial
        left[:, own] -= np.median(left[:, own], axis=1, keepdims=True)
    return CARRIED * _winning_share(*left)


def _winning_share(by_offsets: Floats, by_model: Floats) -> float:
    """The share of the model's correction that leaves the least held-out error; 0 unless it clearly wins."""
    shares = np.linspace(0, 1, 11)
    left = by_offsets + shares[:, None] * (by_model - by_offsets)
    loss = np.hypot(left, robust_sigma(by_offsets)).mean(axis=1)  # squares near zero, sizes for outliers
    wins = len(by_offsets) >= STRETCHES and loss.min() < 0.995 * loss[0]
    return float(shares[loss.argmin()]) if wins else 0.0


@dataclass(frozen=True)
class _Fit:
    network: Network
    offsets: Offsets

    def left(self, samples: Samples, features: Features) -> Floats:
        """The samples' errors after the whole correction."""
        (error,) = self.network.run(features=features, spot=samples.spot[:, None], tag=samples.tag[:, None])
        return beyond_offsets(samples, self.offsets) - error[:, 0]


@dataclass(frozen=True)
class _Fitter:
    """Fits the chosen kind of model to any subset of the samples."""

    walks: Walks
    settings: CalibrationSettings
    pattern: Pattern | None

    def fit(self, train: Bools, kept: Floats | None = None, carried: float = 1.0) -> _Fit:
        walks, offsets = self.walks, fit_offsets(self.walks, train)
        if self.settings.kind == "offsets" or (kept is not None and not kept.any()):
            return _Fit(offsets_network(offsets, walks.places), offsets)
        graph = start_graph()
        if self.pattern is None:
            offsets, samples = replace(offsets, trend=Trend()), walks.samples[train]  # it learns its own
            error = add_paper_network(
                graph, samples.features, beyond_offsets(samples, offsets), self.settings.seed
            )
        else:
            error = self.pattern.add_to(graph, train, beyond_offsets(walks.samples, offsets))
            shares = (np.ones(len(walks.places)) if kept is None else kept)[walks.anchor_of_spot]
            error = _shared(graph, error, shares, carried, offsets.variance)
        seen = walks.samples.features[train, :AZIMUTH_DOUBT]
        domain = {"low": seen.min(axis=0).tolist(), "high": seen.max(axis=0).tolist()}
        return _Fit(
            finish_graph(graph, error, self.settings.kind, offsets, walks.places, domain=domain), offsets
        )


def _shared(graph: Graph, error: str, shares: Floats, carried: float, variance: float) -> str:
    """Each spot's share of `error`, less if it has moved and none if it is unknown."""
    share = graph.op("GatherND", np.append(shares, 0.0)[:, None], "spot")
    moved = graph.op("MatMul", "features", np.eye(COLUMNS)[:, [OUTWARD_DOUBT]] / UNKNOWN)
    share = graph.op("Mul", share, graph.op("Gemm", moved, [[carried - 1.0]], [1.0]))
    return graph.op("Add", graph.op("Mul", share, graph.op("Sub", error, [0.0, variance])), [0.0, variance])
