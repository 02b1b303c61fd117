"""Mirror images and unknown headings: a Gaussian sum, whose members are weighed by likelihood."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import bands, ekf
from twaa_uwb_localization.estimation.filter.state import (
    BY_DISTANCE,
    BY_ELEVATION,
    HEADINGS,
    HEIGHT,
    INERTIAL,
    MOVING,
    POSITION,
    RADIO,
    VELOCITY,
    YAW,
    Bank,
    Hypothesis,
    Rig,
    attitude,
    block,
    heading,
    heading_from,
    horizontal_variance,
    leader,
    set_block,
    store,
)
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.sensors import nlos
from twaa_uwb_localization.estimation.supervisor import mirror
from twaa_uwb_localization.geometry import dot, minus, plus, unit, vector, with_yaw

ANCHOR_EVIDENCE = 20.0  # nats/s: the most that one anchor can say for a hypothesis
MOST_EVIDENCE = 10.0  # nats: likewise one measurement
TEMPER = 0.5  # of each log likelihood, since the error model is not exact
MIRROR_ODDS = 6.0  # nats: a mirror image this unlikely is dropped


@inner
def evidence(hypothesis: Hypothesis, other: Hypothesis, span: float, config: Config) -> float:
    """What the latest measurement says for one estimate against another. `span` is the time it speaks for.

    Errors last, so an anchor can say only so much in a second. If an obstacle would excuse the loser, it
    says no more than that the obstacle is still there.
    """
    ratio = hypothesis.log_likelihood - other.log_likelihood
    loser = other if ratio > 0 else hypothesis
    lasting = config.obstacle_cost * (1 - nlos.memory(span, unit(block(loser, VELOCITY))[1], config))
    most = min(ANCHOR_EVIDENCE * span, MOST_EVIDENCE)
    most += loser.excuse * (min(lasting, most) - most)
    return min(max(ratio, -most), most)


@inner
def weigh(estimator: Estimator, bank: Bank, informative: bool, step: float) -> float:
    """Take in the round's evidence. Returns by how much the best hypothesis has beaten the leader."""
    body, config, gained, least = estimator.body, estimator.config, -math.inf, -math.inf
    if bank.motion == INERTIAL:  # an IMU shows its heading slowly, so a sudden preference is multipath
        for hypothesis in bank.hypotheses[: bank.count]:
            least = max(least, hypothesis.evidence - config.heading_rate * step / TEMPER)
    for hypothesis in bank.hypotheses[: bank.count]:
        gained = max(gained, hypothesis.log_weight + hypothesis.evidence)
        found = max(hypothesis.evidence, least) - 2 * _keep_within(
            hypothesis, HEIGHT, body.edges[hypothesis.band], body.edges[hypothesis.band + 1]
        )
        _keep_within(hypothesis, BY_DISTANCE, 0.0, math.inf)  # strong signals never read long
        hypothesis.log_weight += TEMPER * informative * found
        hypothesis.evidence = 0.0
        if hypothesis.branch != leader(bank).branch:
            hypothesis.log_weight -= config.leak * min(step, 1.0)
    elect(estimator, bank)
    return gained


@inner
def elect(estimator: Estimator, bank: Bank) -> None:
    """The one rule: whichever hypothesis leads clearly takes over."""
    heaviest = 0
    for index in range(bank.count):
        heaviest = (
            index if bank.hypotheses[index].log_weight > bank.hypotheses[heaviest].log_weight else heaviest
        )
    most = bank.hypotheses[heaviest].log_weight
    for hypothesis in bank.hypotheses[: bank.count]:
        hypothesis.log_weight -= most
    if leader(bank).log_weight < -estimator.config.overtake_odds:
        if bank.motion == estimator.leading and estimator.started:
            count_takeover(estimator, leader(bank), bank.hypotheses[heaviest], bank.motion == RADIO)
        if not is_kin(leader(bank), bank.hypotheses[heaviest]):
            bank.has_image, bank.mirror_due = False, bank.time
            estimator.surprise = estimator.discredit = 0.0
        bank.leader = heaviest
    if bank.motion == RADIO:
        bands.confine(estimator.body, leader(bank).band)


@inner
def is_kin(hypothesis: Hypothesis, other: Hypothesis) -> bool:
    """Whether they differ only by heading, or as mirror images."""
    return hypothesis.branch == other.branch and hypothesis.band == other.band


@inner
def count_takeover(estimator: Estimator, old: Hypothesis, new: Hypothesis, faced: bool) -> None:
    """One that leaves the body as it was concerns no consumer. `faced`: the old heading was reported."""
    config, moved = estimator.config, unit(minus(block(new, POSITION), block(old, POSITION)))[1]
    turned = faced and old.heading_known and abs(heading_from(new, old)) > config.unknown_yaw
    estimator.resets += moved > config.jitter or turned


@inner
def _keep_within(hypothesis: Hypothesis, bounded: int, low: float, high: float) -> float:
    """Move a state into its bounds, with all that is correlated. Returns the chi-square of that move."""
    mean, covariance = hypothesis.state, hypothesis.covariance
    value = min(max(mean[bounded], low), high)
    if value == mean[bounded]:
        return 0.0
    pull = (value - mean[bounded]) / max(covariance[bounded, bounded], 1e-12)
    for state in range(hypothesis.dimension):
        mean[state] += pull * covariance[bounded, state]
    mean[bounded] = value
    ekf.inject(hypothesis)
    return pull**2 * covariance[bounded, bounded]


@inner
def is_across(hypothesis: Hypothesis, other: Hypothesis, plane: mirror.Plane) -> bool:
    """Whether it is the other's mirror image."""
    sides = mirror.side(block(hypothesis, POSITION), plane) * mirror.side(block(other, POSITION), plane)
    return sides < 0 and is_kin(hypothesis, other)


@inner
def prune(bank: Bank, plane: mirror.Plane, memory: float, body: Rig, config: Config) -> None:
    """Drop the unlikely and the impossible, merge those that have met, and renew the mirror image.

    `memory` is the share of the odds between the two sides that this step keeps.
    """
    here = block(leader(bank), POSITION)
    flat, possible = (
        plane.thickness < config.flat_layout,
        mirror.is_possible(mirror.reflected(here, plane), body),
    )
    settled, had_image, other_side = MIRROR_ODDS - 1, bank.has_image, -math.inf
    for hypothesis in bank.hypotheses[: bank.count]:
        if is_across(hypothesis, leader(bank), plane):
            other_side = max(other_side, hypothesis.log_weight)
    odds = leader(bank).log_weight - other_side
    bank.has_image = False
    for index in range(bank.count - 1, -1, -1):
        hypothesis = bank.hypotheses[index]
        dropped = hypothesis.log_weight < -config.prune_odds
        if is_across(hypothesis, leader(bank), plane) and had_image:
            hypothesis.log_weight += odds * (1 - memory)
            dropped |= odds > MIRROR_ODDS or not possible
            bank.has_image |= not dropped
        if index != bank.leader and (dropped or _merge(bank, index, plane, had_image)):
            bank.count -= 1
            bank.hypotheses[index] = bank.hypotheses[bank.count]
            bank.leader = index if bank.leader == bank.count else bank.leader

    bank.side_odds = memory * (odds if bank.has_image else bank.side_odds)
    if had_image and not bank.has_image:
        if flat and math.isinf(odds):  # they have met, and from the plane either side may come next
            bank.side_odds *= abs(mirror.side(here, plane)) > 2 * config.jitter
        else:
            bank.side_odds, bank.mirror_due = settled, bank.time + config.retry_time
    if not possible:
        bank.side_odds = max(bank.side_odds, settled)
    elif not bank.has_image and bank.time >= bank.mirror_due and (flat or bank.side_odds < settled):
        _add_images(bank, plane)


@inner
def _merge(bank: Bank, index: int, plane: mirror.Plane, sides: bool) -> bool:
    """Give a hypothesis' weight to one that it has become like."""
    hypothesis = bank.hypotheses[index]
    for place in range(bank.count):
        other = bank.hypotheses[place]
        if place == index or (place != bank.leader and other.log_weight < hypothesis.log_weight):
            continue
        if hypothesis.band != other.band:
            continue
        turned = heading_from(hypothesis, other) ** 2
        alike = turned < min(hypothesis.covariance[YAW, YAW], other.covariance[YAW, YAW]) + 1e-9
        if hypothesis.branch != other.branch:
            x, y, z = minus(block(hypothesis, POSITION), block(other, POSITION))
            spread = min(horizontal_variance(hypothesis), horizontal_variance(other))
            if x * x + y * y < spread and z * z < 4 * other.covariance[2, 2] + 1e-6 and place == bank.leader:
                return True
        elif alike and not (sides and is_across(hypothesis, other, plane)):
            other.log_weight = max(other.log_weight, hypothesis.log_weight)
            return True
    return False


@inner
def _add_images(bank: Bank, plane: mirror.Plane) -> None:
    count, normal = bank.count, plane.normal
    if count > HEADINGS:
        return
    for index in range(count):
        if not is_kin(bank.hypotheses[index], leader(bank)):
            continue
        bank.hypotheses[bank.count] = bank.hypotheses[index]
        image, bank.count = bank.hypotheses[bank.count], bank.count + 1
        image.log_weight -= bank.side_odds
        velocity = block(image, VELOCITY)
        set_block(image, POSITION, mirror.reflected(block(image, POSITION), plane))
        set_block(image, VELOCITY, plus(velocity, normal, -2 * dot(velocity, normal)))
        store(image.linearised_at, mirror.reflected(vector(image.linearised_at), plane))
        if bank.motion != RADIO and normal[2] == 0:  # along a wall, the image faces the mirrored way
            wall = math.atan2(normal[0], -normal[1])
            store(image.attitude, with_yaw(attitude(image), 2 * wall - heading(image)))
            image.transition[YAW, YAW] = -2.0
        if abs(normal[2]) > 0.5:  # the anchors that were above are now below
            ekf.negate(image, BY_ELEVATION)
        for axis in range(3):
            ekf.set_column(image, POSITION, POSITION + axis, normal, -2 * normal[axis])
            ekf.set_column(image, VELOCITY, VELOCITY + axis, normal, -2 * normal[axis])
        ekf.propagate(image, MOVING)
    bank.has_image = True
