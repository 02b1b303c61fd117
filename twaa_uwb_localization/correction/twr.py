"""Two-way ranging on DW1000 and DW3000 clocks, and the maker's range-bias table."""

import numpy as np
from numpy.typing import ArrayLike

from twaa_uwb_localization.records import Floats

TICK = 1 / (499.2e6 * 128)  # s
LIGHT_SPEED = 299_702_547.0  # m/s, in air
METRES_PER_TICK = TICK * LIGHT_SPEED
COUNTER_SIZE = 2.0**40
SHORT_COUNTER_SIZE = 2.0**32  # much firmware keeps only the low four bytes

# The DW1000's bias against received level, for 500 MHz channels at 64 MHz PRF (Decawave APS011).
_LEVELS = np.arange(-95.0, -60.0, 2.0)  # dBm
_BIASES = np.array([86, 81, 76, 71, 62, 49, 42, 35, 21, 0, -27, -51, -69, -82, -93, -100, -105, -110]) / 1000

# Channel 5 at the legal limit: -41.3 dBm/MHz over 500 MHz, less a metre of free space at 6.49 GHz.
_LEVEL_AT_ONE_METRE = -63.0


def range_from_timestamps(
    t1: ArrayLike, t2: ArrayLike, t3: ArrayLike, t4: ArrayLike, t5: ArrayLike, t6: ArrayLike
) -> Floats:
    """Metres from the ticks at which poll (t1, t2), response (t3, t4) and final (t5, t6) left and arrived.

    The asymmetric formula cancels clock drift whatever the reply delays. Counters of 40 or 32 bits may
    wrap. A missing stamp (NaN), or one that no counter can hold, gives NaN.
    """
    first_round, second_reply = _intervals(t1, t4, t5)
    first_reply, second_round = _intervals(t2, t3, t6)
    # In float64 the products cannot overflow, and rounding costs under a thousandth of a tick.
    with np.errstate(invalid="ignore"):
        flight = (first_round * second_round - first_reply * second_reply) / (
            first_round + second_round + first_reply + second_reply
        )
    return flight * METRES_PER_TICK


def range_from_four(t1: Floats, t2: Floats, t3: Floats, t4: Floats, drift: float) -> Floats:
    """Single-sided ranging, in metres. The initiator's clock runs faster than the responder's by `drift`."""
    return (_intervals(t1, t4)[0] - _intervals(t2, t3)[0] * (1 + drift)) / 2 * METRES_PER_TICK


def clock_drift(time: Floats, sent: Floats, received: Floats) -> float | None:
    """From the ticks of one link's successive polls. None if the counters restart between them."""
    lapses = np.diff(time) / TICK
    gained = (np.diff(sent - received) + SHORT_COUNTER_SIZE / 2) % SHORT_COUNTER_SIZE - SHORT_COUNTER_SIZE / 2
    size = SHORT_COUNTER_SIZE if sent.max() < SHORT_COUNTER_SIZE else COUNTER_SIZE
    lapses += (np.diff(sent) - lapses + size / 2) % size - size / 2  # the log's times only count the wraps
    if not len(drifts := gained[lapses > 0] / lapses[lapses > 0]):
        return None
    drift = float(np.median(drifts))
    return drift if abs(drift) < 1e-4 and np.median(np.abs(drifts - drift)) < 2e-6 else None


def _intervals(*stamps: ArrayLike) -> Floats:
    """The steps between one clock's stamps."""
    ticks = np.array(np.broadcast_arrays(*stamps), dtype=np.float64)
    ticks[(ticks < 0) | (ticks >= COUNTER_SIZE)] = np.nan
    size = np.where(ticks.max(axis=0) < SHORT_COUNTER_SIZE, SHORT_COUNTER_SIZE, COUNTER_SIZE)
    return np.diff(ticks, axis=0) % size


def free_space_level(distance: ArrayLike) -> Floats:
    """Received dBm between isotropic antennas."""
    return _LEVEL_AT_ONE_METRE - 20 * np.log10(np.maximum(distance, 0.01))


def bias_by_level(level: ArrayLike) -> Floats:
    """Metres to subtract from a range received at `level` dBm: strong signals read short."""
    return np.interp(np.asarray(level, dtype=np.float64), _LEVELS, _BIASES)


def bias_by_distance(distance: ArrayLike) -> Floats:
    """The same table, looked up by the measured range where the level is not reported."""
    return bias_by_level(free_space_level(distance))
