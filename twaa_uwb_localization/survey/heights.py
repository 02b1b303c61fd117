"""What is assumed of the heights that are not given.

A level walk shows how far an anchor is above or below the tag, but not which. The fit starts above.
"""

from dataclasses import dataclass

import numpy as np

from twaa_uwb_localization.records import Bools, Floats
from twaa_uwb_localization.survey.givens import Givens
from twaa_uwb_localization.survey.walk import Walk

CARRIED = 1.0  # m above the floor: a tag in the hand
OVERHEAD = 1.2  # m from there up to a usual anchor
GUESS_SIGMA = 0.7  # m, of either
ANCHOR_SPREAD = 0.4  # m, of anchors about their usual height
TALLEST = 12.0  # m: anchors higher than this are not measured from the floor


@dataclass(frozen=True)
class Heights:
    given: Bools  # by anchor
    anchor: Floats
    anchor_sigma: Floats
    usual: float  # of the anchors with none given
    usual_sigma: float
    tag: Floats  # above its floor; by track, as are the rest
    tag_sigma: Floats
    low: Floats
    high: Floats


def assume_heights(givens: Givens, walk: Walk) -> Heights:
    site, z = givens.site, givens.position[:, 2]
    given, owner = np.isfinite(z), site.body_of_tag()
    guess = CARRIED
    level = givens.levels[givens.storey]
    if given.any() and not -0.2 < (top := (z - level)[given].max()) < TALLEST:
        guess = top - OVERHEAD
    bounds = np.array(
        [
            np.add(body.height or (-np.inf, np.inf), body.tags[tag].position[2])
            for tag in walk.tags
            for body in [site.bodies[owner[tag]]]
        ]
    ).reshape(-1, 2)
    low, high = bounds.T
    margin = np.minimum((high - low) / 2, CARRIED)
    tag = np.clip(guess, low + margin, high - margin)
    tag_sigma = np.clip((high - low) / np.sqrt(12), 1e-3, GUESS_SIGMA)
    if not given.any():
        tag_sigma[:1] = 1e-3  # nothing else says where z = 0 is
    usual = float(np.median(z[given]) if given.any() else level[0] + max(tag, default=guess) + OVERHEAD)
    sigma = np.where(given, givens.sigma[:, 2], ANCHOR_SPREAD)
    return Heights(given, np.where(given, z, usual), sigma, usual, GUESS_SIGMA, tag, tag_sigma, low, high)
