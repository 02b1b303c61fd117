"""A bank of hypotheses as one fix: the moments of those on the leader's side of the anchors' plane."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import bands
from twaa_uwb_localization.estimation.filter.state import (
    ATTITUDE,
    DELAY,
    GYRO_BIAS,
    HEIGHT,
    INERTIAL,
    POSITION,
    RADIO,
    VELOCITY,
    WHEELS,
    YAW,
    YAW_RATE,
    Bank,
    Hypothesis,
    Rig,
    Sensors,
    attitude,
    block,
    heading,
    heading_from,
    leader,
    store,
)
from twaa_uwb_localization.estimation.integrity import status
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.round_geometry import least_yaw_sigma
from twaa_uwb_localization.estimation.rows import IN_SITE, Fix, Range
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.estimation.supervisor import aiding, mirror
from twaa_uwb_localization.estimation.supervisor.hypotheses import MIRROR_ODDS, is_across
from twaa_uwb_localization.geometry import (
    inverse,
    minus,
    plus,
    quaternion,
    rotated,
    scaled,
    turned,
    vector,
    with_yaw,
    wrapped,
    yaw,
)
from twaa_uwb_localization.records import Floats

SETTLED_YAW = 0.35  # rad: with several headings in play, a yaw with a larger sigma is unknown


@inner
def report(estimator: Estimator, bank: Bank, sensors: Sensors, rows: Rows[Range], fix: Fix) -> None:
    """Fill in `fix` for its stamp. `rows` stand for the anchors in use."""
    best, config, plane = leader(bank), estimator.config, mirror.last_plane(estimator)
    lag = fix.time - bank.time + _lateness(best, estimator.sense, config)
    near = far = 0.0
    fix.resets, body = estimator.resets, estimator.body
    shift = velocity = image = (0.0, 0.0, 0.0)
    for hypothesis in bank.hypotheses[: bank.count]:
        weight, apart = (
            math.exp(hypothesis.log_weight),
            minus(block(hypothesis, POSITION), block(best, POSITION)),
        )
        if _is_rival(hypothesis, bank, plane, body):
            far, image = far + weight, plus(image, apart, weight)
        else:
            near, shift = near + weight, plus(shift, apart, weight)
            velocity = plus(velocity, block(hypothesis, VELOCITY), weight)
    centre, velocity = plus(block(best, POSITION), shift, 1 / near), scaled(velocity, 1 / near)
    store(fix.position, plus(centre, plus(velocity, vector(best.acceleration), lag / 2), lag))
    store(fix.velocity, velocity)
    for i in range(3):
        for j in range(3):
            fix.covariance[i, j] = fix.velocity_covariance[i, j] = 0.0
    for hypothesis in bank.hypotheses[: bank.count]:
        if not _is_rival(hypothesis, bank, plane, body):
            weight = math.exp(hypothesis.log_weight) / near
            _add_moments(fix.covariance, hypothesis, POSITION, centre, weight)
            _add_delay(fix.covariance, hypothesis, weight)
            _add_moments(fix.velocity_covariance, hypothesis, VELOCITY, velocity, weight)
    for axis in range(3 if bank.motion == WHEELS else 0):
        fix.velocity_covariance[axis, axis] += config.wheel_speed_noise**2 / max(sensors.odometry_step, 0.01)

    _report_attitude(estimator, bank, sensors, rows, lag, fix)
    place_odometry(sensors, fix, config)
    image = plus(vector(fix.position), image, 1 / max(far, 1e-300))
    armless = not best.heading_known
    status.conclude(fix, rows, plane, image, far / (near + far), estimator.bias_scale, armless, estimator)


@inner
def _is_rival(hypothesis: Hypothesis, bank: Bank, plane: mirror.Plane, body: Rig) -> bool:
    """Another place, rather than another heading."""
    best = leader(bank)
    floor = bands.floor_of(body, hypothesis.band, hypothesis.state[HEIGHT])
    upstairs = hypothesis.band != best.band and floor != bands.floor_of(body, best.band, best.state[HEIGHT])
    return (
        hypothesis.branch != best.branch
        or upstairs
        or (bank.has_image and is_across(hypothesis, best, plane))
    )


@inner
def _lateness(hypothesis: Hypothesis, sense: float, config: Config) -> float:
    """How far the state is behind its stamp. Stamps are only ever late, so clearly early ones are right."""
    delay = sense * hypothesis.state[DELAY]
    clearly = config.two_sided_limit * math.sqrt(hypothesis.covariance[DELAY, DELAY])
    return sense * max(delay, min(-2 * clearly - delay, 0.0))


@inner
def _add_delay(total: Floats, hypothesis: Hypothesis, weight: float) -> None:
    """The ranges show p + v d, which is known better than p."""
    velocity, row = block(hypothesis, VELOCITY), hypothesis.covariance[DELAY]
    for i in range(3):
        for j in range(3):
            total[i, j] += weight * (velocity[i] * (row[j] + row[DELAY] * velocity[j]) + row[i] * velocity[j])


@inner
def _add_moments(
    total: Floats, hypothesis: Hypothesis, first: int, mean: tuple[float, float, float], weight: float
) -> None:
    apart = minus(block(hypothesis, first), mean)
    for i in range(3):
        for j in range(3):
            total[i, j] += weight * (hypothesis.covariance[first + i, first + j] + apart[i] * apart[j])


@inner
def _report_attitude(
    estimator: Estimator, bank: Bank, sensors: Sensors, rows: Rows[Range], lag: float, fix: Fix
) -> None:
    best, config = leader(bank), estimator.config
    total = squares = 0.0
    for hypothesis in bank.hypotheses[: bank.count]:
        weight = math.exp(hypothesis.log_weight) * (hypothesis.log_weight > -MIRROR_ODDS)  # or out of play
        rate, row = hypothesis.state[YAW_RATE], hypothesis.covariance[DELAY]
        variance = hypothesis.covariance[YAW, YAW] + rate * (2 * row[YAW] + rate * row[DELAY])
        total, squares = total + weight, squares + weight * (heading_from(hypothesis, best) ** 2 + variance)
    sigma, given = math.sqrt(abs(squares / total)), estimator.orientation_status == IN_SITE
    angle, rates = 0.0, (0.0, 0.0, best.state[YAW_RATE])
    if best.heading_known and sigma < (config.unknown_yaw if bank.motion == RADIO else SETTLED_YAW):
        fix.yaw = angle = wrapped(heading(best) + lag * rates[2])
        least = config.given_sigma if given else least_yaw_sigma(rows, config)
        # A long delay is learned only roughly, and the turn changes while it lasts.
        unseen = best.state[DELAY] ** 2 * (rates[2] ** 2 / 4 + config.turn_noise**2 * abs(best.state[DELAY]))
        fix.yaw_sigma = math.sqrt(sigma**2 + unseen + (least if bank.motion == RADIO else least / 2) ** 2)
    store(fix.orientation, with_yaw(attitude(best), angle))

    if bank.motion == INERTIAL:
        tilt = best.covariance[ATTITUDE, ATTITUDE] + best.covariance[ATTITUDE + 1, ATTITUDE + 1]
        fix.tilt_sigma = math.sqrt(tilt / 2)
        x, y, z = rotated(attitude(best), (1.0, 0.0, 0.0))  # a steep x axis swings far for a small tilt
        fix.yaw_sigma = math.hypot(
            fix.yaw_sigma, fix.tilt_sigma * z / math.hypot(math.hypot(x, y), fix.tilt_sigma)
        )
        store(fix.angular_rate, minus(vector(sensors.imu.angular_rate), block(best, GYRO_BIAS)))
        return
    if bank.motion == WHEELS or estimator.orientation_status:
        fix.tilt_sigma = config.given_sigma
    if bank.motion == WHEELS or (best.heading_known and not estimator.orientation_status):
        store(fix.angular_rate, rotated(inverse(attitude(best)), rates))


@inner
def place_odometry(sensors: Sensors, fix: Fix, config: Config) -> None:
    """Where the odometry's frame must lie in the site's, for its latest pose to be this fix."""
    if math.isnan(fix.yaw) or not aiding.is_flowing(sensors, WHEELS, fix.time, config):
        return
    odometry, lag = sensors.odometry, fix.time - sensors.odometry.time
    facing = yaw(quaternion(odometry.orientation))
    position = plus(vector(odometry.position), turned(vector(sensors.odometry_velocity), facing), lag)
    fix.odometry_yaw = wrapped(fix.yaw - facing - lag * sensors.odometry_rate)
    store(fix.odometry_origin, minus(vector(fix.position), turned(position, fix.odometry_yaw)))
