"""A survey's sigmas tell its user which anchors to tape, so they must be of the errors' size."""

import numpy as np
from position_support import SPREAD, rms
from scipy.signal import lfilter
from survey_support import level_loops, misses, walked

from twaa_uwb_localization.survey.surveyor import survey


def of_a_kit(seed):
    """Adds a scale, a common offset, one for each anchor, and multipath that lasts for two seconds."""
    random = np.random.default_rng(seed)

    def spoil(ranges, truth):
        multipath = lfilter([0.05 * np.sqrt(1 - 0.95**2)], [1, -0.95], random.normal(size=ranges.shape), 0)
        return ranges * random.normal(1, 0.01) + random.normal(0, 0.15) + random.normal(0, 0.1, 6) + multipath

    return spoil


def test_the_sigmas_are_of_the_size_of_the_errors():
    scores = []
    for seed in range(8):
        site = survey(walked(truth=level_loops(60), spoil=of_a_kit(seed))).site
        scores += [*misses(site, SPREAD) / [np.hypot(*anchor.sigma[:2]) for anchor in site.anchors.values()]]
    assert 0.4 < rms(scores) < 1.25  # 1 if exact; they also allow for a scale that is further off
    assert max(scores) < 2.5
