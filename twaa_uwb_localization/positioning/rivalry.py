"""The contest between the tracker's estimate and its mirror image across the anchors' plane."""

import math

from twaa_uwb_localization.compiled import compiled
from twaa_uwb_localization.positioning import mirror
from twaa_uwb_localization.positioning.belief import LEADER, POSITION, RIVAL, VELOCITY, Belief, position
from twaa_uwb_localization.positioning.rig import Rig

SURE = 6.0  # log odds at which the rival is dropped
RETRY = 1.0  # s until a dropped rival is tried again
OVERTAKE = 1.5  # log odds by which the rival has to lead


@compiled
def judge(belief: Belief, rig: Rig, plane: mirror.Plane, evidence: float, blur: float, step: float) -> None:
    """Weigh a round's evidence for the leader; then swap the two, or drop or renew the rival."""
    status = belief.status[0]
    leader = position(belief.mean[LEADER])
    possible = mirror.may_be_at(mirror.reflected(leader, plane), rig)
    flat = plane[3] < mirror.FLAT
    if flat:  # near the plane the body may cross it unseen
        status.odds *= math.exp(
            -step / rig.tuning.forget * math.exp(-0.5 * (mirror.side(leader, plane) / (2 * blur)) ** 2)
        )
    if status.rivalled:
        status.odds += rig.tuning.evidence * evidence
        if status.odds < -OVERTAKE:
            _copy(belief, True)
            status.odds = -status.odds
        met = mirror.side(leader, plane) * mirror.side(position(belief.mean[RIVAL]), plane) > 0
        if met and flat:  # from the plane, either side may come next
            status.rivalled, status.rival_due = False, status.time
            status.odds = 0.0 if abs(mirror.side(leader, plane)) < 0.3 else status.odds
        elif met or status.odds > SURE or not possible:
            status.rivalled, status.rival_due, status.odds = False, status.time + RETRY, SURE - 1
    if (
        not status.rivalled
        and possible
        and status.time >= status.rival_due
        and (flat or status.odds < SURE - 1)
    ):
        _copy(belief, False)
        _reflect(belief, plane)
        status.rivalled = True


@compiled
def doubt(belief: Belief) -> float:
    """The probability that the rival is right."""
    status = belief.status[0]
    return 1 / (1 + math.exp(status.odds)) if status.rivalled else 0.0


@compiled
def _copy(belief: Belief, swap: bool) -> None:
    mean, covariance = belief.mean, belief.covariance
    back = RIVAL if swap else LEADER
    for i in range(mean.shape[1]):
        mean[LEADER, i], mean[RIVAL, i] = mean[back, i], mean[LEADER, i]
        for j in range(mean.shape[1]):
            covariance[LEADER, i, j], covariance[RIVAL, i, j] = (
                covariance[back, i, j],
                covariance[LEADER, i, j],
            )


@compiled
def _reflect(belief: Belief, plane: mirror.Plane) -> None:
    mean, covariance, normal = belief.mean[RIVAL], belief.covariance[RIVAL], plane[1]
    mean[POSITION], mean[POSITION + 1], mean[POSITION + 2] = mirror.reflected(position(mean), plane)
    for first in (POSITION, VELOCITY):
        if first >= VELOCITY:
            along = mirror.dot((mean[first], mean[first + 1], mean[first + 2]), normal)
            for axis in range(3):
                mean[first + axis] -= 2 * along * normal[axis]
        for i in range(len(mean)):
            along = mirror.dot(
                (covariance[first, i], covariance[first + 1, i], covariance[first + 2, i]), normal
            )
            for axis in range(3):
                covariance[first + axis, i] -= 2 * along * normal[axis]
        for i in range(len(mean)):
            along = mirror.dot(
                (covariance[i, first], covariance[i, first + 1], covariance[i, first + 2]), normal
            )
            for axis in range(3):
                covariance[i, first + axis] -= 2 * along * normal[axis]
