"""A linear array on crumpling cloth, after the signal model of the HSNN paper."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import lfilter
from scipy.special import ndtr

from twaa_uwb_localization.records import Complexes, Floats


class Crumple(NamedTuple):
    """The shape of the cloth, a row per frame and a column for each element but the first."""

    gaps: Floats  # wavelengths from the element before
    gains: Floats  # amplitude, against the first element
    phases: Floats

    def response(self, sines: Floats) -> Complexes:
        delays = 2 * np.pi * np.cumsum(self.gaps, axis=1) * sines[:, None]
        first = np.where(np.isnan(sines), np.nan, 1)
        return np.column_stack([first, self.gains * np.exp(1j * (delays + self.phases))])


class ArrayModel:
    """Turns true angles into correlation matrices. Successive calls continue the same cloth.

    Each gap is uniform within `spacing` (wavelengths). Against the first element, each other has a
    gain uniform within +-`gain_db`. Every element has a normal phase error of `phase_error` rad.
    `memory` is the number of frames over which all of these lose 1/e of their correlation: 0 redraws
    them every frame, as the paper does, and infinity freezes them. `snr_db` is the first element's.
    """

    def __init__(
        self,
        elements: int = 4,
        spacing: tuple[float, float] = (0.3, 0.5),
        snapshots: int = 300,
        snr_db: float = 20.0,
        gain_db: float = 10.0,
        phase_error: float = 0.0,
        memory: float = 0.0,
        seed: int | np.random.SeedSequence | np.random.Generator = 0,
    ) -> None:
        self.elements, self.spacing, self.snapshots, self.snr_db = elements, spacing, snapshots, snr_db
        self.gain_db, self.phase_error = gain_db, phase_error
        self._kept = float(np.exp(-1 / memory)) if memory > 0 else 0.0
        self._rng = np.random.default_rng(seed)
        self._cloth = self._rng.standard_normal((3, elements))

    def __call__(
        self, angles: ArrayLike, snr_db: ArrayLike | None = None, snapshots: ArrayLike | None = None
    ) -> Complexes:
        """One matrix per angle (NaN: noise alone). `snr_db` and `snapshots` may vary by frame."""
        angles = np.atleast_1d(np.asarray(angles, float))
        amplitude = 10 ** (np.asarray(self.snr_db if snr_db is None else snr_db) / 20)
        signal = np.nan_to_num(self.steering(angles) * amplitude[..., None])
        return sample_correlation(signal, self.snapshots if snapshots is None else snapshots, self._rng)

    def steering(self, angles: Floats) -> Complexes:
        """The array's response in each of the next frames, (n, M)."""
        return self.crumple(len(angles)).response(np.sin(angles))

    def crumple(self, frames: int) -> Crumple:
        """The next frames' cloth, from unit normal variables that follow a first-order autoregression."""
        fresh = self._rng.standard_normal((frames, *self._cloth.shape)) * np.sqrt(1 - self._kept**2)
        cloth = lfilter([1], [1, -self._kept], np.concatenate([self._cloth[None], fresh]), axis=0)
        self._cloth = cloth[-1]
        gap, gain, phase = cloth[1:].transpose(1, 0, 2)
        least, most = self.spacing
        gaps = least + (most - least) * ndtr(gap[:, 1:])
        gains = 10 ** (self.gain_db * (2 * ndtr(gain[:, 1:]) - 1) / 20)
        return Crumple(gaps, gains, self.phase_error * (phase[:, 1:] - phase[:, :1]))


def sample_correlation(signal: Complexes, snapshots: ArrayLike, rng: np.random.Generator) -> Complexes:
    """The mean of u u^H over snapshots of covariance s s^H + I, for each row s of `signal`.

    Bartlett's decomposition draws it from the complex Wishart law, exactly and with no snapshots made.
    """
    frames, elements = signal.shape
    count = np.broadcast_to(snapshots, frames)[:, None]
    index = np.arange(elements)
    normal = rng.standard_normal((frames, elements, 2 * elements)).view(complex) * np.sqrt(0.5)
    white = np.tril(normal, -1) * (index < count)[:, None, :]
    white[:, index, index] = np.sqrt(rng.gamma(np.maximum(count - index, 0)))
    # The square root of s s^H + I is I + c s s^H.
    c = 1 / (1 + np.sqrt(1 + np.sum(np.abs(signal) ** 2, axis=1)))
    factor = (
        white + (c[:, None] * signal)[:, :, None] * np.einsum("ni,nij->nj", signal.conj(), white)[:, None]
    )
    return factor @ factor.conj().transpose(0, 2, 1) / count[:, :, None]
