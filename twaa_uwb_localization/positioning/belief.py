"""Everything the tracker remembers of one body, and where each quantity sits in its state vector.

There are two estimates, one for each side of the anchors' plane: the leader and its rival.
"""

import math
from typing import NamedTuple

import numpy as np

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.positioning import kalman
from twaa_uwb_localization.positioning import range_model as model
from twaa_uwb_localization.positioning.rig import Rig
from twaa_uwb_localization.positioning.rows import Record, Records, blank_fixes, blank_ranges
from twaa_uwb_localization.records import Floats, Ints
from twaa_uwb_localization.site import Vector

LEADER, RIVAL = 0, 1

POSITION, VELOCITY = 0, 3
YAW, YAW_RATE = 6, 7
COMMON = 8  # the offset that all ranges share
PATTERN = 9  # errors that all anchors share, in units of sigma: by distance, then two harmonics of azimuth
TAGS = 14  # each tag's offset; then each gateway's lasting bearing error; then the anchors' slots

# Within a slot. Lasting errors are in units of their sigma, which differs from range to range.
OFFSET, SHARED, LINKS = 0, 1, 2  # a survey adds the anchor's displacement at the slot's end

MOST_SLOTS = 32  # in a larger site, the anchors heard longest ago make room
MOST_GATEWAYS = 8

_STATUS = np.dtype(
    [
        ("time", "f8"),
        ("started", "?"),
        ("at_once", "?"),  # whether this round's ranges count as simultaneous
        ("common_sigma", "f8"),  # the unit of the common offset; 0 until the first round
        ("rivalled", "?"),
        ("odds", "f8"),  # log odds of the leader over its rival
        ("rival_due", "f8"),
        ("fitted_at", "f8"),  # the last round that agreed with the estimate
        ("heard_at", "f8"),  # the last round with any usable range
        ("misfits", "i8"),
        ("yaw_known", "?"),
        ("orientation_status", "i8"),
        ("given_yaw", "f8"),
        ("odometry_mark", "f8", 3),  # x, y, time
        ("site_mark", "f8", 2),
        ("agility", "f8", 3),  # log scale of the process noise: horizontal, vertical, yaw
        ("surprise", "f8", 4),  # recent corrections to the velocities and the yaw rate
        ("expected", "f8", 4),  # and their expected squares
        ("spread", "f8"),  # scale of the lasting errors' variance
        ("gateways", "i8"),  # index of the first gateway's state
        ("slots", "i8"),  # index of the first slot
        ("stride", "i8"),
        ("links", "i8"),  # lasting errors of single tags, per slot
        ("survey", "?"),
    ],
    align=True,
)


class Belief(NamedTuple):
    mean: Floats  # (2, n)
    covariance: Floats  # (2, n, n)
    status: Records  # (1,)
    slot_of: Ints  # (A,), -1 for none
    offsets: Floats  # (A, 2): mean and variance of the anchors' offsets, while they have no slot
    noise: Floats  # (slots, T): each link's white variance
    recent: Records  # (slots * T,): each link's latest range
    trial: Records  # (1,): a least-squares fix, to start from
    slope: Floats  # (n,) scratch
    gain: Floats  # (n,) scratch


def make_belief(rig: Rig, survey: bool = False) -> Belief:
    anchors, tags = len(rig.anchors), len(rig.arms)
    slots = anchors if survey else min(anchors, MOST_SLOTS)
    status = np.zeros(1, _STATUS)
    status["time"] = status["heard_at"] = -np.inf
    status["spread"], status["survey"] = 1.0, survey
    status["links"] = links = tags if tags > 1 else 0
    status["gateways"] = TAGS + links
    status["slots"] = first = TAGS + links + min(len(rig.gateways), MOST_GATEWAYS)
    status["stride"] = stride = LINKS + links + (3 if survey else 0)
    size = first + slots * stride
    recent = blank_ranges(slots * tags)
    recent["time"] = -np.inf
    return Belief(
        mean=np.zeros((2, size)),
        covariance=np.zeros((2, size, size)),
        status=status,
        slot_of=np.full(anchors, -1),
        offsets=np.full((anchors, 2), np.nan),
        noise=np.zeros((slots, tags)),
        recent=recent,
        trial=blank_fixes(1),
        slope=np.zeros(size),
        gain=np.zeros(size),
    )


@compiled
def position(mean: Floats) -> Vector:
    return mean[POSITION], mean[POSITION + 1], mean[POSITION + 2]


@compiled
def known_yaw(mean: Floats, status: Record) -> float:
    return mean[YAW] if status.yaw_known else math.nan


@compiled
def reset_both(belief: Belief, state: int, value: float, variance: float) -> None:
    for side in range(2):
        kalman.reset(belief.mean[side], belief.covariance[side], state, value, variance)


@compiled
def admit(belief: Belief, rig: Rig, rows: Records) -> None:
    """Give each usable range's anchor a slot, and remember the range."""
    status, tuning, tags = belief.status[0], rig.tuning, len(rig.arms)
    if not status.common_sigma:
        status.common_sigma = model.common_sigma(rows[0], tuning)
        reset_both(belief, np.int64(COMMON), 0.0, 1.0)
        for state in range(PATTERN, TAGS):
            reset_both(belief, state, 0.0, tuning.learn)
        for tag in range(status.links):
            reset_both(
                belief, TAGS + tag, 0.0, tuning.learn * (0.8 * model.anchor_sigma(rows[0], tuning)) ** 2
            )
    for i in range(len(rows)):
        row = rows[i]
        if row.rejected:
            continue
        if belief.slot_of[row.anchor] < 0:
            _give_slot(belief, rig, row)
        belief.recent[belief.slot_of[row.anchor] * tags + row.tag] = rows[i]


@compiled
def _give_slot(belief: Belief, rig: Rig, row: Record) -> None:
    status, tags = belief.status[0], len(rig.arms)
    slot, oldest = 0, math.inf
    for candidate in range(len(belief.noise)):
        heard = -math.inf
        for tag in range(tags):
            heard = max(heard, belief.recent[candidate * tags + tag].time)
        if heard < oldest:
            slot, oldest = candidate, heard
    slot = row.anchor if status.survey else slot
    first = status.slots + slot * status.stride
    for anchor in range(len(belief.slot_of)):
        if belief.slot_of[anchor] == slot:
            belief.slot_of[anchor] = -1
            belief.offsets[anchor, 0] = belief.mean[LEADER, first + OFFSET]
            belief.offsets[anchor, 1] = belief.covariance[LEADER, first + OFFSET, first + OFFSET]
    belief.slot_of[row.anchor] = slot
    offset, variance = belief.offsets[row.anchor, 0], belief.offsets[row.anchor, 1]
    if math.isnan(offset):
        offset, variance = 0.0, rig.tuning.learn * model.anchor_sigma(row, rig.tuning) ** 2
    reset_both(belief, first + OFFSET, offset, variance)
    for state in range(first + SHARED, first + LINKS + status.links):
        reset_both(belief, state, 0.0, status.spread)
    for tag in range(tags):
        belief.noise[slot, tag] = rig.tuning.white**2
        belief.recent[slot * tags + tag].time = -math.inf


def learned_offsets(belief: Belief, rig: Rig) -> tuple[Floats, Floats, Floats, float]:
    """Each anchor's whole offset and its variance (NaN if unheard), the tags' offsets, and the lasting variance."""
    status, mean, covariance = belief.status[0], belief.mean[LEADER], belief.covariance[LEADER]
    shared = np.zeros(len(mean))  # what every range has: the common offset and the tags' mean
    shared[COMMON] = status["common_sigma"]
    shared[TAGS : status["gateways"]] = 1 / max(status["links"], 1)
    offset, variance = (belief.offsets + [shared @ mean, shared @ covariance @ shared]).T
    for anchor in np.flatnonzero(belief.slot_of >= 0):
        whole = shared.copy()
        whole[status["slots"] + belief.slot_of[anchor] * status["stride"] + OFFSET] = 1.0
        offset[anchor], variance[anchor] = whole @ mean, whole @ covariance @ whole
    tags = mean[TAGS : status["gateways"]] if status["links"] else np.zeros(1)
    return offset, variance, tags - tags.mean(), float(status["spread"] * rig.tuning.lasting**2)


def displacement_states(belief: Belief) -> Ints:
    """In a survey, the indices of each anchor's x, y and z in turn."""
    status = belief.status[0]
    ends = status["slots"] + status["stride"] * np.arange(1, len(belief.noise) + 1)
    return (ends[:, None] - [3, 2, 1]).ravel()


def turn_round(belief: Belief) -> None:
    """Prepare to go through the same log the other way, with its stamps negated."""
    sign = np.ones(belief.mean.shape[1])
    sign[VELOCITY : VELOCITY + 3] = sign[YAW_RATE] = -1.0
    belief.mean[:] *= sign
    belief.covariance[:] *= 2 * np.outer(sign, sign)  # doubled, since the same ranges will count again
    status = belief.status
    for name in ("time", "rival_due", "fitted_at", "heard_at"):
        status[name] = -status["time"] if name == "time" else status["time"]
    status["surprise"] = status["expected"] = 0.0
    status["odometry_mark"] = -np.inf
    belief.recent["time"] -= 2 * np.abs(status["time"]) + 10.0  # in the same order, but no longer recent
