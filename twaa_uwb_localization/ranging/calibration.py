"""Fitting a range model to runs with a reference pose, and checking it on stretches it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.ranging.features import AZIMUTH_DOUBT, Features
from twaa_uwb_localization.ranging.model import (
    Offsets,
    finish_graph,
    match_devices,
    offsets_network,
    start_graph,
)
from twaa_uwb_localization.ranging.offsets import fit_offsets, offsets_of, robust_sigma
from twaa_uwb_localization.ranging.paper import add_paper_network
from twaa_uwb_localization.ranging.pattern import Pattern
from twaa_uwb_localization.ranging.samples import Samples, Walks
from twaa_uwb_localization.ranging.settings import CalibrationSettings
from twaa_uwb_localization.records import Bools, Floats, Ints, Run

STRETCHES = 5
STEPS = STRETCHES + 3  # calls of `progress`


@dataclass(frozen=True)
class Calibration:
    network: Network
    kind: str
    anchors: list[str]
    samples: Samples
    offsets: Offsets
    beyond_offsets: Floats  # each sample's error, less the offsets
    learned: Floats  # the part of that which the finished model corrects
    left_by_offsets: Floats  # each sample's error after correction, while its stretch was held out
    left_by_model: Floats
    kept: Floats  # per anchor, the share of the model's correction that is applied
    term_sizes: dict[str, float]


def calibrate(
    runs: Sequence[Run],
    settings: CalibrationSettings | None = None,
    progress: Callable[[], object] = lambda: None,
) -> Calibration:
    fitter = _Fitter(Walks(runs), settings or CalibrationSettings())
    samples, everything = fitter.samples, np.ones(len(fitter.samples), bool)
    progress()
    estimated = fitter.walks.estimated_features(
        samples, offsets_network(fitter.offsets(everything), fitter.walks.anchors)
    )
    progress()

    # Neighbouring ranges share their errors, so shuffled rows would flatter any model.
    stretch = np.arange(len(samples)) * STRETCHES // len(samples)
    left, bias = np.empty((2, len(samples)))
    for held_out in (stretch == index for index in np.unique(stretch)):
        offsets = fitter.offsets(~held_out)
        left[held_out] = fitter.residual(offsets)[held_out]
        network = fitter.network(~held_out, offsets, np.ones(len(fitter.anchors)))
        bias[held_out] = left[held_out] - fitter.left_by(network, estimated[held_out], samples[held_out])
        progress()

    kept = np.ones(len(fitter.anchors))
    if fitter.pattern:
        kept = np.array(
            [_winning_share(left[own], bias[own]) for own in samples.anchor == np.arange(len(kept))[:, None]]
        )
    offsets = fitter.offsets(everything)
    network = (
        fitter.network(everything, offsets, kept)
        if kept.any()
        else offsets_network(offsets, fitter.walks.anchors)
    )
    progress()
    sizes = fitter.pattern.term_sizes() if fitter.pattern else {}
    beyond = fitter.residual(offsets)
    learned = beyond - fitter.left_by(network, samples.features, samples)
    kind, shown = fitter.settings.kind, kept if fitter.pattern else np.nan * kept
    return Calibration(
        network, kind, fitter.anchors, samples, offsets, beyond, learned, left, left - bias, shown, sizes
    )


def _winning_share(left: Floats, bias: Floats) -> float:
    """The share of the model's correction that leaves the least held-out error; 0 unless it clearly wins."""
    if len(left) < STRETCHES:
        return 0.0
    shares = np.linspace(0, 1, 11)
    loss = np.hypot(left - shares[:, None] * bias, robust_sigma(left)).mean(axis=1)
    return float(shares[loss.argmin()]) if loss.min() < 0.995 * loss[0] else 0.0


class _Fitter:
    """Fits the chosen kind of model to any subset of the samples."""

    def __init__(self, walks: Walks, settings: CalibrationSettings) -> None:
        self.walks, self.settings = walks, settings
        self.anchors, self.samples = list(walks.anchors), walks.samples()
        self.pattern = None
        if settings.kind == "pattern":
            residual = self.residual(self.offsets(np.ones(len(self.samples), bool)))
            self.pattern = Pattern(self.samples, residual, len(self.anchors), len(walks.tags))

    def offsets(self, train: Bools) -> Offsets:
        return fit_offsets(self.samples[train], self.anchors, self.walks.tags)

    def residual(self, offsets: Offsets) -> Floats:
        return self.samples.error - offsets_of(offsets, self.samples, self.anchors, self.walks.tags)

    def network(self, train: Bools, offsets: Offsets, kept: Floats) -> Network:
        if self.settings.kind == "offsets":
            return offsets_network(offsets, self.walks.anchors)
        graph = start_graph()
        if self.pattern is None:  # the paper's network knows no devices
            error, domain = add_paper_network(graph, self.samples[train], offsets.common, self.settings.seed)
            shared = replace(
                offsets, anchors=dict.fromkeys(offsets.anchors, 0.0), tags=dict.fromkeys(offsets.tags, 0.0)
            )
            return finish_graph(graph, error, "paper", shared, self.walks.anchors, domain=domain)
        anchors, tags = _places(offsets.anchors, self.anchors), _places(offsets.tags, self.walks.tags)
        error = self.pattern.add_to(graph, train, self.residual(offsets), anchors, tags)
        share = np.append(kept[anchors], 0.0)[:, None]  # an unknown anchor gets none of it
        error = graph.op("Mul", error, graph.op("GatherND", share * [1.0, 1.0], "anchor"))
        error = graph.op("Add", error, graph.op("GatherND", (1 - share) * [0.0, offsets.variance], "anchor"))
        seen = self.samples.features[train, :AZIMUTH_DOUBT]
        domain = {"low": seen.min(axis=0).tolist(), "high": seen.max(axis=0).tolist()}
        return finish_graph(graph, error, "pattern", offsets, self.walks.anchors, domain=domain)

    def left_by(self, network: Network, features: Features, samples: Samples) -> Floats:
        """The samples' errors after the whole correction."""
        anchor, anchor_offsets = match_devices(self.anchors, network.metadata["anchors"])
        tag, tag_offsets = match_devices(self.walks.tags, network.metadata["tags"])
        (error,) = network.run(
            features=features, anchor=anchor[samples.anchor, None], tag=tag[samples.tag, None]
        )
        offset = network.metadata["common_offset"] + anchor_offsets[samples.anchor] + tag_offsets[samples.tag]
        return samples.error - offset - error[:, 0]


def _places(names: Sequence[str] | dict[str, float], among: list[str]) -> Ints:
    return np.array([among.index(name) if name in among else len(among) for name in names], np.int64)
