"""How the radios' errors change: offsets drift, and the rest are Gauss-Markov processes."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import ekf
from twaa_uwb_localization.estimation.filter.state import (
    BIAS,
    BY_DISTANCE,
    COMMON_BIAS,
    COMMON_OFFSET,
    DELAY,
    LINK_BIASES,
    OFFSET,
    TAG_OFFSETS,
    VELOCITY,
    Hypothesis,
    Rig,
    block,
)
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.geometry import unit

BIAS_SCALE_TIME = 15.0  # s: over which the size of the links' biases is learned
DELAY_DRIFT = 0.002  # s/√s: queues fill, and clocks part
DELAY_GROWTH = 0.15  # /√s: of d itself, which gives its prior heavy tails
BEARING_TIME = 1.5  # s: how long a bearing's error lasts: a crumple of the cloth


@inner
def decay(hypothesis: Hypothesis, step: float, bias_scale: float, body: Rig, config: Config) -> None:
    mean, covariance, kept = hypothesis.state, hypothesis.covariance, hypothesis.work[0]
    speed = unit(block(hypothesis, VELOCITY))[1]
    of_bias = math.exp(-step * (1 / config.bias_time + speed / config.bias_reach))
    of_pattern, of_bearing = math.exp(-step / config.pattern_time), math.exp(-step / BEARING_TIME)
    for state in range(hypothesis.dimension):
        kept[state] = (
            of_bias if state >= body.first_slot else of_bearing if state >= body.first_bearing else 1.0
        )
    for state in range(BY_DISTANCE, TAG_OFFSETS):
        kept[state] = of_pattern if config.learn_offsets else 1.0
    kept[COMMON_BIAS] = of_bias
    kept[COMMON_OFFSET] = 1.0 if config.learn_offsets else of_bias
    drift = config.learn_offsets * config.offset_drift**2 * step
    for first in range(body.first_slot, hypothesis.dimension, LINK_BIASES + body.links):
        kept[first + OFFSET] = 1.0
        covariance[first + OFFSET, first + OFFSET] += drift
    ekf.decay(hypothesis)
    covariance[COMMON_OFFSET, COMMON_OFFSET] += (
        config.learn_offsets * (config.common_drift / (body.common_sigma or 1.0)) ** 2 * step
    )
    if covariance[DELAY, DELAY] > 0:  # most sensors are prompt, but one that is late may be far later
        covariance[DELAY, DELAY] += (DELAY_DRIFT**2 + (DELAY_GROWTH * mean[DELAY]) ** 2) * step

    for state in range(COMMON_OFFSET, hypothesis.dimension):
        settled = bias_scale if state >= body.first_slot else 1.0
        covariance[state, state] += (1 - kept[state] ** 2) * settled


@inner
def rescale(estimator: Estimator, hypothesis: Hypothesis, step: float) -> None:
    """Learn how large the time-correlated errors are here, from how large their estimates have become."""
    body, config, scale = estimator.body, estimator.config, estimator.bias_scale
    mean, covariance, found, expected = hypothesis.state, hypothesis.covariance, 0.0, 0.0
    for first in range(body.first_slot, hypothesis.dimension, LINK_BIASES + body.links):
        for state in range(first + BIAS, first + LINK_BIASES + body.links):
            if abs(mean[state]) > 1e-3:  # a silent anchor's has decayed
                explained = max(scale - covariance[state, state], 0.1 * scale)
                found += min(mean[state] ** 2, config.most_score * explained)
                expected += explained
    if expected > 0:
        scale *= math.exp(min(step / BIAS_SCALE_TIME, 0.1) * (found / expected - 1))
        estimator.bias_scale = min(max(scale, config.least_bias_scale), config.most_bias_scale)
