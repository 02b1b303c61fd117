"""UWB radios and the air between them: from true geometry to the ranges and powers they would report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_ndtr

from twaa_uwb_localization.correction import twr
from twaa_uwb_localization.records import Bools, Floats
from twaa_uwb_localization.sim.building import Obstruction
from twaa_uwb_localization.sim.seeds import stream
from twaa_uwb_localization.sim.settings import RadioSettings

DRIFT = 20e-6  # the most that IEEE 802.15.4 allows a crystal
REPLY_TIMES = (0.3e-3, 0.8e-3)  # s; unequal, as the asymmetric formula permits
SENSITIVITY = -106.0  # dBm
ECHOES = 6
REFLECTIONS = -6.0  # dB: all of them together, beside a clear direct path
DYNAMIC_RANGE = 15.0  # dB below the whole signal, past which a receiver misses the first path
DETOUR = (0.4, 0.04)  # the mean excess of the reflection that it takes instead: m, and m per m


@dataclass(frozen=True)
class Exchanges:
    """What a tag measured, each as (rounds, anchors)."""

    range: Floats
    rx_power: Floats
    first_path_power: Floats
    received: Bools


class Channel:
    """One tag and its anchors. All that lasts from walk to walk comes from `hardware_seed` and the ids."""

    def __init__(self, tag: str, anchors: Sequence[str], settings: RadioSettings) -> None:
        self._settings = settings
        units = [stream(settings.hardware_seed, "radio", name) for name in (tag, *anchors)]
        offsets = np.array([unit.normal(settings.device_offset, settings.device_spread) for unit in units])
        self._offsets = offsets[0] + offsets[1:]
        self._clock_rates = np.array([1 + unit.uniform(-DRIFT, DRIFT) for unit in units])
        self._clock_starts = np.array([unit.uniform(0, twr.COUNTER_SIZE) for unit in units])
        self._lopsidedness = units[0].normal(0, 0.01, 3)
        self._echo_waves = np.array([unit.normal(0, 3.0, (ECHOES, 3)) for unit in units[1:]])  # rad/m
        self._echo_phases = np.array([unit.uniform(0, 2 * np.pi, ECHOES) for unit in units[1:]])

    def measure(
        self,
        time: Floats,
        place: Floats,
        sight: Floats,
        rng: np.random.Generator,
        walls: Obstruction | None = None,
    ) -> Exchanges:
        """`place` (n, 3) is the tag in the site, and `sight` (n, anchors, 3) the anchors in its frame."""
        settings = self._settings
        distance = np.linalg.norm(sight, axis=-1)
        direction = sight / np.maximum(distance, 1e-9)[..., None]
        shape = distance.shape
        shadow = settings.body_blocking * expit((-direction[..., 0] - 0.6) / 0.1)  # the torso is behind
        level = twr.free_space_level(distance) + antenna_gain(direction) - 6 * shadow
        excess, buried = np.zeros((2, *shape))
        if walls:
            level, excess, buried = self._through(walls, level, distance, place, rng)

        path = (
            distance
            + self._offsets
            + settings.orientation_bias * (antenna_delay(direction) + direction @ self._lopsidedness)
            + settings.level_bias * twr.bias_by_level(level)
            + settings.multipath * self._echoes(place)
            + shadow * (0.12 + rng.exponential(0.08, shape))  # round the body, or by a wall
            + rng.normal(0, settings.range_noise, shape)
            + excess
        )
        rx_power = level + rng.normal(0, 0.7, shape)
        gap = 2 + 9 * shadow + np.abs(rng.normal(0, 1.2, shape)) + buried
        lost = rng.random(shape) < 1 - (1 - settings.range_loss) * (1 - 0.25 * shadow)
        return Exchanges(
            twr.range_from_timestamps(*self.timestamps(time, path)),
            rx_power.round(2),
            (rx_power - gap).round(2),
            ~lost & (rx_power > SENSITIVITY),
        )

    def timestamps(self, time: Floats, path: Floats) -> list[Floats]:
        """t1 to t6 of exchanges that begin at `time` (n) and travel `path` (n, anchors) metres each way."""
        flight = path / twr.LIGHT_SPEED
        start, first_reply, second_reply = (np.full_like(flight, wait) for wait in (0, *REPLY_TIMES))
        since_poll = np.cumsum([start, flight, first_reply, flight, second_reply, flight], axis=0)
        # Wrapped before the short intervals are added, so that a long run costs no precision.
        at_poll = (self._clock_starts + time[:, None] * self._clock_rates / twr.TICK) % twr.COUNTER_SIZE
        tag, anchor = slice(0, 1), slice(1, None)
        return [
            np.rint(at_poll[:, clock] + since * self._clock_rates[clock] / twr.TICK) % twr.COUNTER_SIZE
            for since, clock in zip(since_poll, (tag, anchor, anchor, tag, tag, anchor), strict=True)
        ]

    def _through(
        self, walls: Obstruction, clear: Floats, distance: Floats, place: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """The level, the metres added, and the dB by which the first path sinks in the whole signal."""
        direct, reflected = -walls.direct_loss, REFLECTIONS - walls.reflected_loss
        whole = 10 * np.log10((10 ** (direct / 10) + 10 ** (reflected / 10)) / (1 + 10 ** (REFLECTIONS / 10)))
        buried = np.clip(whole - direct, 0, DYNAMIC_RANGE)
        threshold = np.maximum(whole - DYNAMIC_RANGE, SENSITIVITY - clear)
        missed = (direct + rng.normal(0, 2.0, direct.shape) < threshold) & (walls.direct_loss > 0)
        # Both belong to the place. The first is exponential, and changes over a few metres.
        detour = -log_ndtr(self._echoes(place / 3 + 100)) * (DETOUR[0] + DETOUR[1] * distance)
        smear = np.abs(self._echoes(place + 100)) + rng.normal(0, 0.5, direct.shape)  # of a weak leading edge
        excess = walls.delay + missed * detour + self._settings.multipath * buried / 5 * smear
        return clear + whole, excess, buried

    def _echoes(self, place: Floats) -> Floats:
        """An error of unit variance that depends on the place, so that it lasts as real ones do."""
        phases = np.einsum("nk,aek->nae", place, self._echo_waves) + self._echo_phases
        return np.sin(phases).sum(axis=-1) * np.sqrt(2 / ECHOES)


def antenna_delay(direction: Floats) -> Floats:
    """Metres added by the tag's antenna, for unit vectors in its frame.

    Shaped after the range paper's gimbal: a bowl in elevation, with an azimuth sweep that spans about
    5 cm at the horizon and 25 cm at 70 degrees, highest in its middle and at its ends.
    """
    forward, left, up = np.moveaxis(direction, -1, 0)
    ripple = np.cos(4 * np.arctan2(left, forward)) * np.hypot(forward, left)
    return 0.18 * up**2 + 0.08 * (1 - forward) ** 2 / 2 + 0.015 * left + ripple * (0.02 + 0.5 * up**6)


def antenna_gain(direction: Floats) -> Floats:
    """dB of an upright monopole: even all round, and weak towards its ends."""
    return 10 * np.log10(1 - 0.75 * direction[..., 2] ** 2)
