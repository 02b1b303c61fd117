"""The attitude where no IMU or odometry drives it: from a given orientation, from bearings, from the travel.

Several tags on one body need nothing here, since their ranges depend on the yaw.
"""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import ekf
from twaa_uwb_localization.estimation.filter.state import (
    HEADINGS,
    MOVING,
    POSITION,
    RADIO,
    VELOCITY,
    YAW,
    YAW_RATE,
    Hypothesis,
    Rig,
    attitude,
    block,
    heading,
    leader,
    set_block,
    store,
)
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.rows import IN_SITE, NO_ORIENTATION, RELATIVE, Range, Sample
from twaa_uwb_localization.estimation.sensors import bearing as sensor
from twaa_uwb_localization.estimation.sensors import rolling
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.estimation.supervisor import mirror
from twaa_uwb_localization.estimation.supervisor.hypotheses import is_across, is_kin
from twaa_uwb_localization.geometry import (
    Vector,
    minus,
    plus,
    quaternion,
    rotated,
    turned,
    vector,
    with_yaw,
    wrapped,
    yaw,
)

YAW_DRIFT = 0.01  # rad/√s: of an orientation in a frame of its own
BLIND_TIME = 1.5  # s: a yaw from bearings alone is forgotten this long after the last
SAME_YAW = 2.0  # chi-square: a hypothesis this near to a yaw stands for it
TRAVEL_SPEED = 0.3  # m/s: from which a body has a direction of travel
SIDESLIP_TIME = 1.0  # s: over which the sideslip is averaged
COURSE_TIME = 0.1  # s: in which the direction of travel says something new
MOST_SIDESLIP = 0.45  # rad: a body that slips more does not follow its axis


@inner
def is_unaided(estimator: Estimator) -> bool:
    """Whether bearings are all that shows the yaw."""
    return estimator.orientation_status == NO_ORIENTATION and not estimator.body.links


@inner
def level_arm(hypothesis: Hypothesis, mount: Vector) -> Vector:
    """The horizontal part of a lever arm, which is taken as zero while the heading is unknown."""
    x, y, _ = rotated(attitude(hypothesis), mount) if hypothesis.heading_known else (0.0, 0.0, 0.0)
    return x, y, 0.0


@inner
def set_heading(hypothesis: Hypothesis, mount: Vector, angle: float, variance: float) -> None:
    """Replace the yaw, with NaN to forget it. The tags stay where the ranges put them."""
    before = level_arm(hypothesis, mount)
    hypothesis.heading_known = known = not math.isnan(angle)
    if known:
        store(hypothesis.attitude, with_yaw(attitude(hypothesis), angle))
        store(hypothesis.linearised_attitude, attitude(hypothesis))
    arm = level_arm(hypothesis, mount)
    set_block(hypothesis, POSITION, plus(block(hypothesis, POSITION), minus(before, arm), 1.0))
    store(hypothesis.linearised_at, plus(vector(hypothesis.linearised_at), minus(before, arm), 1.0))
    ekf.reset(hypothesis, YAW, 0.0, variance if known else 0.0)
    ekf.reset(hypothesis, YAW_RATE, 0.0, 0.0)
    ekf.set_column(hypothesis, POSITION, YAW, (arm[1], -arm[0], 0.0), 1.0)
    ekf.propagate(hypothesis, MOVING)


@inner
def restart(estimator: Estimator, mount: Vector, angle: float, variance: float) -> None:
    """Set the heading of the radio-only bank."""
    bank = estimator.banks[RADIO]
    for hypothesis in bank.hypotheses[: bank.count]:
        set_heading(hypothesis, mount, angle, variance)
        if hypothesis.heading_known and estimator.orientation_status == NO_ORIENTATION:
            hypothesis.covariance[YAW_RATE, YAW_RATE] = 1.0


@inner
def follow_orientation(estimator: Estimator, row: Range) -> None:
    """Apply a range's given orientation: whole, as a turn since the last one, or not at all."""
    bank, config, kind = estimator.banks[RADIO], estimator.config, row.orientation_status
    given, step = quaternion(row.orientation), min(abs(row.time - estimator.given_at), 1e3)
    changed, given_yaw = kind != estimator.orientation_status, yaw(given) if kind else 0.0
    turn = 0.0 if changed else wrapped(given_yaw - estimator.given_yaw)
    estimator.orientation_status, estimator.given_yaw, estimator.given_at = kind, given_yaw, row.time
    for hypothesis in bank.hypotheses[: bank.count if kind or changed else 0]:
        follows = hypothesis.heading_known and (kind != IN_SITE or changed)
        store(hypothesis.attitude, with_yaw(given, heading(hypothesis) + turn) if follows else given)
        if kind == RELATIVE and follows:
            hypothesis.covariance[YAW, YAW] += YAW_DRIFT**2 * step

    best = leader(bank)
    variance = best.covariance[YAW, YAW] + (step**2 if changed else 0.0)  # that turn was not seen
    if not is_unaided(estimator):
        estimator.yaw_seen_at = row.time
    elif row.time - estimator.yaw_seen_at > BLIND_TIME:
        variance = math.inf  # one tag's lever arm would keep it down with no real evidence
    lost = best.heading_known and kind != IN_SITE and variance > config.unknown_yaw**2
    if changed or lost:
        angle = heading(best) if best.heading_known and not lost else math.nan
        restart(
            estimator,
            vector(row.mount),
            given_yaw if kind == IN_SITE else angle,
            0.0 if kind == IN_SITE else variance,
        )


@inner
def challenge(estimator: Estimator, bearings: Rows[Sample]) -> None:
    """Each yaw that the sharpest bearing allows is a hypothesis, at the odds of having turned to it.

    A linear array measures the angle off its axis, so it allows two: the gateway in front, or behind.
    """
    body, config, bank = estimator.body, estimator.config, estimator.banks[RADIO]
    front = back = variance = math.inf
    for bearing in bearings:
        found = sensor.yaws(leader(bank), bearing, body)
        if found[2] < variance:
            front, back, variance = found
    if not 2 * variance < config.unknown_yaw**2:
        return
    known = leader(bank).heading_known
    if not known:
        restart(estimator, vector(body.mounts[0]), front, variance)
    for angle in (front, back):
        cost = known * min(_apart(leader(bank), angle, variance) / 2, config.restart_odds)
        _enter(estimator, angle, variance, leader(bank).log_weight - cost)


@inner
def _enter(estimator: Estimator, angle: float, variance: float, log_weight: float) -> None:
    """A hypothesis that has this yaw already is raised to the weight. Otherwise the leader gets a twin."""
    bank, config, plane = estimator.banks[RADIO], estimator.config, mirror.last_plane(estimator)
    best, nearest, least = leader(bank), -1, SAME_YAW
    for index in range(bank.count):
        other = bank.hypotheses[index]
        apart, image = _apart(other, angle, variance), bank.has_image and is_across(other, best, plane)
        if apart < least and is_kin(other, best) and not image:
            nearest, least = index, apart
    if nearest >= 0:
        twin = bank.hypotheses[nearest]
        paid = config.behind_cost * max(twin.behind - best.behind, 0.0)
        twin.log_weight = max(twin.log_weight, log_weight - paid)
    elif bank.count < HEADINGS:
        bank.hypotheses[bank.count] = best
        twin, bank.count = bank.hypotheses[bank.count], bank.count + 1
        set_heading(twin, vector(estimator.body.mounts[0]), angle, variance)
        twin.covariance[YAW_RATE, YAW_RATE], twin.log_weight = not estimator.orientation_status, log_weight
        twin.state[YAW_RATE] = -best.state[YAW_RATE]  # as its mirror image in the line


@inner
def _apart(hypothesis: Hypothesis, angle: float, variance: float) -> float:
    """As a chi-square."""
    return wrapped(angle - heading(hypothesis)) ** 2 / (hypothesis.covariance[YAW, YAW] + variance)


@inner
def charge_for_behind(
    hypothesis: Hypothesis, bearing: Sample, step: float, body: Rig, config: Config
) -> None:
    """Whether a line hears behind it is a property of the array, so a hypothesis pays for that only once."""
    ahead = sensor.line_of_sight(bearing, block(hypothesis, POSITION), attitude(hypothesis), body)[0][0]
    behind = 0.0 if bearing.planar else -ahead
    hypothesis.log_weight -= config.behind_cost * max(behind - hypothesis.behind, 0.0)
    kept = hypothesis.behind * (1 - step / config.forgiveness * (behind < 0))
    hypothesis.behind = max(kept, behind)


@inner
def follow_travel(estimator: Estimator, step: float, sharp: bool) -> None:
    """Most bodies move along their own axis. Once sharp bearings show that, it bridges the poor ones.

    It also tells front from back, which a line's bearings to one gateway cannot.
    """
    bank, config = estimator.banks[RADIO], estimator.config
    speed, follows = math.hypot(leader(bank).state[VELOCITY], leader(bank).state[VELOCITY + 1]), False
    if speed < TRAVEL_SPEED or step <= 0:
        return
    for hypothesis in bank.hypotheses[: bank.count]:
        forward, sideways, _ = turned(block(hypothesis, VELOCITY), -heading(hypothesis))
        slip, covariance = math.atan2(sideways, forward) ** 2, hypothesis.covariance
        course = (covariance[VELOCITY, VELOCITY] + covariance[VELOCITY + 1, VELOCITY + 1]) / (2 * speed**2)
        variance = hypothesis.sideslip + course
        hypothesis.log_likelihood = ekf.log_likelihood(slip / variance, variance, config)
        follows |= hypothesis.sideslip < MOST_SIDESLIP**2
        if sharp:
            hypothesis.sideslip += min(step / SIDESLIP_TIME, 1.0) * (min(slip, 1.0) - hypothesis.sideslip)
        elif hypothesis.sideslip < MOST_SIDESLIP**2:
            measurement = rolling.measure(hypothesis, hypothesis.sideslip, step, config)
            ekf.update(hypothesis, measurement, config.two_sided_limit, math.inf)
    for hypothesis in bank.hypotheses[: bank.count if follows else 0]:
        ratio = hypothesis.log_likelihood - leader(bank).log_likelihood
        hypothesis.evidence += min(step / COURSE_TIME, 1.0) * ratio
