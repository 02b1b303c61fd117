"""Learning the process noise: corrections that keep one sign show too little; ones that cancel, too much."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import (
    HORIZONTAL,
    INERTIAL,
    MOVING,
    POSITION,
    TURNING,
    VELOCITY,
    VERTICAL,
    WHEELS,
    YAW_RATE,
    Hypothesis,
)

MOST_IMU_SCALE = 400.0  # of the accelerometer's variance, as propellers shake it
MOST_ODOMETRY_SCALE = 100.0  # of its variance, while wheels slip
ODOMETRY_ADAPT_TIME = 8.0  # s: over which that scale is learned


@inner
def adapt(hypothesis: Hypothesis, motion: int, step: float, cycle: float, config: Config) -> None:
    """The noise enters the position for odometry, and the rates otherwise."""
    first, time = VELOCITY, config.adapt_time
    least, most = (
        config.least_noise_scale + config.rare_noise_scale * min(cycle, 1.0) ** 2,
        config.most_noise_scale,
    )
    if motion == INERTIAL:
        time, least, most = config.imu_adapt_time, 1.0, MOST_IMU_SCALE
    elif motion == WHEELS:
        first, time = POSITION, ODOMETRY_ADAPT_TIME
        least, most = 1.0, MOST_ODOMETRY_SCALE
    share = -math.expm1(-step / max(time, config.adapt_cycles * cycle))
    found, expected = hypothesis.corrections, hypothesis.expected_corrections
    for kind, one, other in (
        (HORIZONTAL, first, first + 1),
        (VERTICAL, first + 2, first + 2),
        (TURNING, YAW_RATE, YAW_RATE),
    ):
        if expected[one] + expected[other] > 1e-12:
            ratio = (found[one] ** 2 + found[other] ** 2) / (expected[one] + expected[other])
            scale = hypothesis.log_noise_scale[kind] + share * (min(ratio, config.most_score) - 1)
            hypothesis.log_noise_scale[kind] = min(max(scale, math.log(least)), math.log(most))
    for state in range(MOVING):
        found[state] *= 1 - share
        expected[state] *= (1 - share) ** 2
