"""Training the networks of the HSNN paper: its sizes, its data at 20 dB, and Levenberg-Marquardt."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from twaa_uwb_localization.doa.design import ArrayDesign
from twaa_uwb_localization.doa.features import paper_feature_count, paper_features
from twaa_uwb_localization.doa.response import ElementErrors
from twaa_uwb_localization.doa.settings import TrainSettings
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.learning.mlp import Mlp, fit_mlp
from twaa_uwb_localization.learning.runner import mlp_network
from twaa_uwb_localization.records import Floats
from twaa_uwb_localization.sim.array import ArrayModel, sample_correlation

FIELD = np.radians(80.0)
SNR_DB = 20.0
VALIDATION_SHARE = 0.15
MLP_HIDDEN = (23, 23)
IDENTIFIER_HIDDEN = ((18, 16), (22, 22), (10, 6), (9, 5))
SECTOR_HIDDEN = ((12, 8), (10, 6), (9, 7), (12, 11))


class PaperTrainer(NamedTuple):
    design: ArrayDesign
    settings: TrainSettings
    errors: ElementErrors | None = None
    progress: Callable[[], object] = lambda: None

    def mlp(self) -> Network:
        """The stand-alone network. Its one output is the angle."""
        mlp = self._fit(0, MLP_HIDDEN, -FIELD, FIELD, lambda angle: angle)
        return mlp_network(mlp, "doa_mlp", self.design.metadata())

    def hsnn(self, sectors: int = 4) -> Network:
        """Every identification network, then every sector's network, as the outputs of one."""
        edges = np.linspace(-FIELD, FIELD, sectors + 1)
        identifiers, estimators = [], []
        for sector in range(sectors):
            low, high = edges[sector : sector + 2]
            like = len(SECTOR_HIDDEN) * sector // sectors  # the paper's sector at this place

            def inside(angle: Floats, low: float = low, high: float = high) -> Floats:
                return ((low <= angle) & (angle < high)).astype(float)

            identifiers.append(self._fit(2 * sector + 1, IDENTIFIER_HIDDEN[like], -FIELD, FIELD, inside))
            estimators.append(self._fit(2 * sector + 2, SECTOR_HIDDEN[like], low, high, lambda angle: angle))
        return mlp_network(_side_by_side(identifiers + estimators), "doa_hsnn", self.design.metadata())

    def samples(self, count: int, low: float, high: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The networks' inputs and the true angles."""
        design, angles = self.design, rng.uniform(low, high, count)
        array = ArrayModel(
            design.elements, design.spacing, gain_db=design.gain_db, phase_error=design.phase_error, seed=rng
        )
        signal = array.steering(angles) * (self.errors(np.sin(angles)) if self.errors else 1)
        snapshots = round(np.sqrt(np.prod(design.snapshots, dtype=float)))
        features = np.empty((count, paper_feature_count(design.elements)), np.float32)
        paper_features(sample_correlation(signal * 10 ** (SNR_DB / 20), snapshots, rng), features)
        return features.astype(float), angles

    def _fit(
        self, index: int, hidden: Sequence[int], low: float, high: float, target: Callable[[Floats], Floats]
    ) -> Mlp:
        rng = np.random.default_rng([self.settings.seed, index])
        count = self.settings.samples * (high - low) / (FIELD / 2)
        x, angles = self.samples(round(count), low, high, rng)
        check_x, check_angles = self.samples(round(VALIDATION_SHARE * count), low, high, rng)
        return fit_mlp(
            x,
            target(angles),
            hidden,
            int(rng.integers(2**31)),
            validation=(check_x, target(check_angles)),
            iterations=self.settings.iterations,
            progress=self.progress,
        )


def _side_by_side(mlps: Sequence[Mlp]) -> Mlp:
    """One network whose blocks share only the input: three products instead of three for each."""
    first, *later = zip(*(mlp.weights for mlp in mlps), strict=True)
    biases = zip(*(mlp.biases for mlp in mlps), strict=True)
    return Mlp((np.hstack(first), *(block_diag(*layer) for layer in later)), tuple(map(np.hstack, biases)))
