"""The four methods behind one interface. Each fills in angles and sigmas for frames that passed the gate."""

import math
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.doa.cloth import cloth_state, follow_cloth
from twaa_uwb_localization.doa.consensus import agree, consensus_state
from twaa_uwb_localization.doa.design import ArrayDesign, Spacing, is_rigid, middle
from twaa_uwb_localization.doa.features import paper_features, soft_features
from twaa_uwb_localization.doa.gate import FADING, NOT_FINITE, SIGNAL, Verdicts
from twaa_uwb_localization.doa.posterior import normal_smear
from twaa_uwb_localization.doa.root_music import root_music
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.learning.runner import Runner, Singles
from twaa_uwb_localization.records import Complexes, Floats


class Method(Protocol):
    """One gateway's estimator. It writes columns 0 and 1 of `out`, or a NaN angle for "no consensus"."""

    def __call__(
        self, times: Floats, matrices: Complexes, snapshots: Floats, verdicts: Verdicts, out: Floats
    ) -> None: ...


class RootMusic:
    def __init__(self, spacing: Spacing) -> None:
        self._spacing = middle(spacing)

    def __call__(
        self, times: Floats, matrices: Complexes, snapshots: Floats, verdicts: Verdicts, out: Floats
    ) -> None:
        out[:] = np.nan
        heard = verdicts[:, 0] >= SIGNAL
        if heard.any():
            out[heard, 0] = root_music(matrices[heard], self._spacing)


class PaperNetworks:
    """The paper's HSNN, or its stand-alone MLP: a single sector that needs no identifying."""

    def __init__(self, network: Network, spacing: Spacing, window: int) -> None:
        self._runner, self._window, self._scale = Runner(network), window, _scale(network, spacing)
        self._streaks = np.zeros(self._runner.outputs // 2, np.int64)

    def __call__(
        self, times: Floats, matrices: Complexes, snapshots: Floats, verdicts: Verdicts, out: Floats
    ) -> None:
        paper_features(matrices, x := self._runner.blank(len(times)))
        _vote(self._streaks, self._window, self._scale, verdicts, self._runner.run(x), out)


class SoftHsnn:
    def __init__(self, network: Network, spacing: Spacing) -> None:
        design, stored = ArrayDesign.of(network), network.metadata
        self._runner, self._most_snapshots = Runner(network), float(design.snapshots[1])
        sectors, reach = self._runner.outputs // 2, stored["reach"]
        errors = stored["stretch_sigma"], stored["shift_sigma"]
        self._cloth = cloth_state(design.elements, is_rigid(spacing))
        self._track = consensus_state(sectors, reach, _scale(network, spacing), *errors)
        # A rigid array's errors have no hard limits.
        self._smear = normal_smear(sectors, reach, *errors)[: 0 if is_rigid(spacing) else None]

    def __call__(
        self, times: Floats, matrices: Complexes, snapshots: Floats, verdicts: Verdicts, out: Floats
    ) -> None:
        soft_features(matrices, snapshots, self._most_snapshots, x := self._runner.blank(len(times)))
        follow_cloth(self._cloth, times, matrices, snapshots, verdicts, memories := np.empty(len(times)))
        agree(self._track, times, verdicts, memories, self._runner.run(x), self._smear, out)


def _scale(network: Network, spacing: Spacing) -> float:
    """The sine that the network sees, over the true one."""
    return middle(spacing) / middle(ArrayDesign.of(network).spacing)


@compiled
def _vote(
    streaks: NDArray[np.int64], window: int, scale: float, verdicts: Verdicts, outputs: Singles, out: Floats
) -> None:
    """The paper's equations 21 to 24: one sector alone must have said yes throughout the window."""
    sectors = len(streaks)
    for n in range(len(outputs)):
        out[n, 0] = out[n, 1] = np.nan
        if verdicts[n, 0] == NOT_FINITE:
            continue
        agreed, chosen = 0, 0
        for sector in range(sectors):
            says_yes = verdicts[n, 0] >= FADING and outputs[n, sector] >= 0.5
            streaks[sector] = streaks[sector] + 1 if says_yes else 0
            if streaks[sector] >= window:
                agreed, chosen = agreed + 1, sector
        if agreed == 1 or sectors == 0:
            angle = min(max(outputs[n, sectors + chosen], -math.pi / 2), math.pi / 2)
            out[n, 0] = angle if scale == 1 else math.asin(min(max(math.sin(angle) / scale, -1.0), 1.0))
