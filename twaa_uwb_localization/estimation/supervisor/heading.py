"""The attitude where no IMU or odometry drives it: from a given orientation, from bearings, from the travel.

Several tags on one body need nothing here, since their ranges depend on the yaw.
"""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import ekf
from twaa_uwb_localization.estimation.filter.state import (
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
    horizontal_variance,
    leader,
    set_block,
    store,
)
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.rows import IN_SITE, NO_ORIENTATION, RELATIVE, Range, Sample
from twaa_uwb_localization.estimation.sensors import bearing as sensor
from twaa_uwb_localization.estimation.sensors import rolling
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.geometry import (
    Vector,
    about_z,
    minus,
    multiply,
    plus,
    quaternion,
    rotated,
    turned,
    unit,
    vector,
    with_yaw,
    wrapped,
    yaw,
)

YAW_DRIFT = 0.01  # rad/√s: of an orientation in a frame of its own
YAW_SLIP = 0.01  # rad/√rad: likewise, by turning
BLIND_TIME = 1.5  # s: a yaw from bearings alone is forgotten this long after the last
OVERHEAD = 0.3  # cosine of the elevation at which a gateway says nothing of the yaw
TRAVEL_SPEED = 0.3  # m/s: from which a body has a direction of travel
SUDDEN_TURN = 0.1  # s: in which a wearer may start a turn
JUMP_COST = 12.0  # chi-square: the most that leaving the predicted yaw can cost
UNAIDED_JUMP_COST = 3.0  # chi-square: likewise when only bearings support it
SIDESLIP_TIME = 1.0  # s: over which the sideslip is averaged
SIDESLIP_DRIFT = 0.1  # rad/√s: how soon that knowledge goes stale
MOST_SIDESLIP = 0.3  # rad: a body that slips more does not follow its axis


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
            hypothesis.covariance[YAW, YAW] += YAW_DRIFT**2 * step + YAW_SLIP**2 * abs(turn)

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
def choose_branch(estimator: Estimator, bearings: Rows[Sample]) -> None:
    """Jump to the best of the yaws that the bearings allow, unless the prediction leads there anyway.

    A linear array measures the angle off its axis, so a bearing allows two: the gateway in front or behind.
    """
    body, config, hypothesis = estimator.body, estimator.config, leader(estimator.banks[RADIO])
    jump = UNAIDED_JUMP_COST if is_unaided(estimator) else JUMP_COST
    array = multiply(with_yaw(attitude(hypothesis), 0.0), quaternion(body.array_orientation))
    axis = rotated(array, (0.0, 1.0, 0.0))
    best, best_variance, least, nearest, nearest_cost = 0.0, math.inf, math.inf, math.inf, math.inf
    for bearing in bearings:
        toward, distance = unit(minus(vector(bearing.position), block(hypothesis, POSITION)))
        along, across = toward[0] * axis[0] + toward[1] * axis[1], toward[1] * axis[0] - toward[0] * axis[1]
        reach = math.hypot(along, across)
        if reach < OVERHEAD:
            continue
        sine = math.sin(bearing.angle) * (math.hypot(toward[0], toward[1]) if bearing.planar else 1.0)
        half = math.acos(min(max((sine - toward[2] * axis[2]) / reach, -1.0), 1.0))
        variance = (sensor.sigma(bearing) ** 2 + horizontal_variance(hypothesis) / distance**2) / reach**2
        for sign in range(-1, 2, 2):
            angle = math.atan2(across, along) + sign * half
            cost = _misfit(hypothesis, bearings, angle, variance, body, config)
            if hypothesis.heading_known:
                apart = wrapped(angle - heading(hypothesis)) ** 2 / (
                    hypothesis.covariance[YAW, YAW] + variance
                )
                cost += min(apart, jump)
                if apart < nearest:
                    nearest, nearest_cost = apart, cost
            if cost < least:
                best, best_variance, least = angle, variance, cost
    better = least < nearest_cost - config.two_sided_limit**2 or nearest > config.gate**2
    if better and 2 * best_variance < config.unknown_yaw**2:
        restart(estimator, vector(body.mounts[0]), best, 2 * best_variance)


@inner
def _misfit(
    hypothesis: Hypothesis, bearings: Rows[Sample], angle: float, variance: float, body: Rig, config: Config
) -> float:
    cost, facing = 0.0, multiply(about_z(angle - heading(hypothesis)), attitude(hypothesis))
    for bearing in bearings:
        toward = sensor.line_of_sight(bearing, block(hypothesis, POSITION), facing, body)[0]
        error = wrapped(bearing.angle - sensor.angle_of(toward, bearing.planar))
        cost += min(error**2 / (variance + sensor.sigma(bearing) ** 2), 2 * JUMP_COST)
        cost += 0.0 if bearing.planar else min(min(toward[0], 0.0) ** 2 / variance, config.behind_cost)
    return cost


@inner
def allow_sudden_turn(hypothesis: Hypothesis, measurement: tuple[float, float], config: Config) -> None:
    """A bearing that surprises an unaided yaw more likely shows a turn than an error."""
    residual, noise = measurement
    unexplained = (residual / config.two_sided_limit) ** 2 - ekf.predicted_variance(hypothesis) - noise
    turn = min(max(unexplained, 0.0) / max(hypothesis.jacobian[YAW] ** 2, 0.1), 1.0)
    hypothesis.covariance[YAW, YAW] += turn
    hypothesis.covariance[YAW, YAW_RATE] += turn / SUDDEN_TURN
    hypothesis.covariance[YAW_RATE, YAW] += turn / SUDDEN_TURN
    hypothesis.covariance[YAW_RATE, YAW_RATE] += turn / SUDDEN_TURN**2


@inner
def follow_travel(estimator: Estimator, step: float, sharp: bool) -> None:
    """Most bodies move along their own axis. Once sharp bearings show that, it bridges the poor ones."""
    bank, config = estimator.banks[RADIO], estimator.config
    estimator.sideslip += SIDESLIP_DRIFT**2 * step
    forward, sideways, _ = turned(block(leader(bank), VELOCITY), -heading(leader(bank)))
    speed = math.hypot(forward, sideways)
    if speed < TRAVEL_SPEED or step <= 0:
        return
    if sharp:
        share = min(step / SIDESLIP_TIME, 1.0)
        estimator.sideslip += share * ((sideways / speed) ** 2 - estimator.sideslip)
    elif estimator.sideslip < MOST_SIDESLIP**2:
        for hypothesis in bank.hypotheses[: bank.count]:
            measurement = rolling.measure(hypothesis, estimator.sideslip, step, config)
            ekf.update(hypothesis, measurement, config.two_sided_limit, math.inf)
