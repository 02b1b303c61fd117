"""How the tracker's state evolves between rounds, and how lively it takes the body to be."""

import math

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.positioning import kalman
from twaa_uwb_localization.positioning.belief import (
    COMMON,
    LINKS,
    POSITION,
    SHARED,
    VELOCITY,
    YAW,
    YAW_RATE,
)
from twaa_uwb_localization.positioning.rig import Rig
from twaa_uwb_localization.positioning.rows import Record
from twaa_uwb_localization.records import Floats

HORIZONTAL, VERTICAL, TURNING = 0, 1, 2
TURN_TIME = 1.0  # s for which a turn goes on
BEARING_MEMORY = 0.5  # s for which a bearing's error lasts


@compiled
def predict(mean: Floats, covariance: Floats, kept: Floats, status: Record, rig: Rig, step: float) -> None:
    tuning = rig.tuning
    axes = 3 if rig.low < rig.high else 2
    for axis in range(axes):
        kalman.integrate(mean, covariance, POSITION + axis, VELOCITY + axis, step)
    kalman.integrate(mean, covariance, YAW + 0 * axes, YAW_RATE + 0 * axes, step)

    # Range errors belong to places, so they change as the body moves and hardly at all when it stands.
    speed = math.sqrt(mean[VELOCITY] ** 2 + mean[VELOCITY + 1] ** 2 + mean[VELOCITY + 2] ** 2)
    lasting = math.exp(-step * (1 / tuning.memory + speed / tuning.reach))
    kept.fill(1.0)
    kept[VELOCITY + 2] = math.exp(-step / tuning.climb_time)
    kept[YAW_RATE] = math.exp(-step / TURN_TIME)
    for state in range(status.gateways, status.slots):
        kept[state] = math.exp(-step / BEARING_MEMORY)
    for first in range(status.slots, len(mean), status.stride):
        for state in range(first + SHARED, first + LINKS + status.links):
            kept[state] = lasting
    kept[COMMON] = 1.0 if tuning.learn else lasting
    kalman.fade(mean, covariance, kept)
    covariance[COMMON, COMMON] += 1 - kept[COMMON] ** 2

    for axis in range(axes):
        scale = math.exp(status.agility[HORIZONTAL if axis < 2 else VERTICAL])
        _diffuse(
            covariance,
            POSITION + axis,
            VELOCITY + axis,
            scale * (tuning.agility if axis < 2 else tuning.climb),
            step,
        )
    if status.yaw_known and status.orientation_status == 0:
        _diffuse(
            covariance,
            YAW + 0 * axes,
            YAW_RATE + 0 * axes,
            tuning.turn * math.exp(status.agility[TURNING]),
            step,
        )
    for state in range(status.gateways, len(mean)):
        variance = 1.0
        if state >= status.slots:  # heavy tails: an error that has grown large changes faster
            variance = status.spread + tuning.swell * min(max(mean[state], 0.0) ** 2, 100.0)
        covariance[state, state] += (1 - kept[state] ** 2) * variance


@compiled
def _diffuse(covariance: Floats, state: int, rate: int, density: float, step: float) -> None:
    """White noise on the rate's derivative."""
    covariance[state, state] += density * step**3 / 3
    covariance[state, rate] += density * step**2 / 2
    covariance[rate, state] += density * step**2 / 2
    covariance[rate, rate] += density * step


@compiled
def note_rates(mean: Floats, covariance: Floats, status: Record, sign: float) -> None:
    """Called with -1 before a round and +1 after it, this sums the round's corrections to the rates."""
    for i in range(4):
        state = VELOCITY + i if i < 3 else YAW_RATE
        status.surprise[i] += sign * mean[state]
        status.expected[i] -= sign * covariance[state, state]


@compiled
def adapt(status: Record, rig: Rig, step: float) -> None:
    """Corrections that keep one sign show too little process noise; ones that cancel, too much."""
    tuning = rig.tuning
    share = 1 - math.exp(-step / tuning.window)
    for channel in range(3):
        found = expected = 0.0
        for i in range(0 if channel == HORIZONTAL else channel + 1, channel + 2):
            found += status.surprise[i] ** 2
            expected += status.expected[i]
        if expected > 1e-9:
            level = status.agility[channel] + tuning.adapt * share * (min(found / expected, 10.0) - 1)
            status.agility[channel] = min(max(level, math.log(tuning.least)), 4.0)
    for i in range(4):
        status.surprise[i] *= 1 - share
        status.expected[i] *= (1 - share) ** 2


@compiled
def keep_in_bounds(mean: Floats, covariance: Floats, rig: Rig) -> float:
    """Move the height into its bounds, and return the log likelihood of having to."""
    height = POSITION + 2 + 0 * len(mean)
    excess = mean[height] - min(max(mean[height], rig.low), rig.high)
    variance = covariance[height, height]
    if excess == 0.0 or variance < 1e-12:
        return 0.0
    kalman.move(mean, covariance, height, -excess)
    mean[height] = rig.high if excess > 0 else rig.low
    return -0.5 * rig.tuning.press * excess**2 / variance
