"""A two-way range: the distance from an anchor to a tag, plus the errors that the state holds."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import ekf
from twaa_uwb_localization.estimation.filter.state import (
    ATTITUDE,
    BIAS,
    BY_AZIMUTH,
    BY_DISTANCE,
    BY_ELEVATION,
    BY_TWICE_AZIMUTH,
    COMMON_BIAS,
    COMMON_OFFSET,
    DELAY,
    LINK_BIASES,
    OFFSET,
    POSITION,
    RANGE_SCALE,
    TAG_OFFSETS,
    VELOCITY,
    WALL_DELAY,
    YAW_RATE,
    Hypothesis,
    Rig,
    attitude,
    block,
    slot_state,
)
from twaa_uwb_localization.estimation.rows import Path, Range
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.geometry import (
    Vector,
    cross,
    dot,
    inverse,
    minus,
    plus,
    quaternion,
    rotated,
    unit,
    vector,
)
from twaa_uwb_localization.records import CorrectionLevel

STRANGER_OFFSET = 0.1  # m: o, for a device that the model does not know
SCALE_REACH = 50.0  # m: among shorter ranges, s has a smaller prior in proportion
CALIBRATED_SHARE = 0.2  # of the scale's sigma, which a model leaves
BIAS_SHARED = 0.15  # share of b's variance that a body's tags have in common
USUAL_RANGE = 3.0  # m: at which the bias by distance is zero
NEAR_FIELD = 0.5  # m: nearer, the receiver saturates and the term stays

STRANGER, OFFSETS, FULL = map(
    int, (CorrectionLevel.COMMON_OFFSET, CorrectionLevel.OFFSET, CorrectionLevel.FULL)
)


@inner
def measure(hypothesis: Hypothesis, row: Range, lag: float, body: Rig, config: Config) -> tuple[float, float]:
    """`lag` is how much later than the state the range was taken."""
    length, noise = add_path(hypothesis, row, row.paths[0], 1.0, lag, body, config)
    hypothesis.jacobian[COMMON_OFFSET] = body.common_sigma
    hypothesis.jacobian[COMMON_BIAS] = config.common_bias * pattern_sigma(row, config)
    if body.links:
        hypothesis.jacobian[TAG_OFFSETS + row.tag % body.links] = 1.0
    return row.range + row.correction - length - radio_errors(hypothesis), row.noise + noise


@inner
def sight(tag: Vector, path: Path) -> tuple[Vector, float]:
    """The direction from the anchor to the tag, which is the distance's gradient; and the distance."""
    return unit(minus(tag, vector(path.anchor)))


@inner
def add_path(
    hypothesis: Hypothesis, row: Range, path: Path, sign: float, lag: float, body: Rig, config: Config
) -> tuple[float, float]:
    """Add one path's part of the Jacobian. Returns its distance, and the variance that no state explains."""
    jacobian, covariance = hypothesis.jacobian, hypothesis.covariance
    arm, noise = rotated(attitude(hypothesis), vector(row.mount)), 0.0
    if not hypothesis.heading_known:
        noise = (arm[0] ** 2 + arm[1] ** 2) / 2 if body.links else 0.0  # one tag is simply followed
        arm = (0.0, 0.0, arm[2])
    lag += hypothesis.state[DELAY]
    velocity = plus(block(hypothesis, VELOCITY), (-arm[1], arm[0], 0.0), hypothesis.state[YAW_RATE])
    acceleration = vector(hypothesis.acceleration)
    from_origin = plus(arm, plus(velocity, acceleration, lag / 2), lag)
    length = sight(plus(block(hypothesis, POSITION), from_origin, 1.0), path)[1]

    away, distance = sight(plus(vector(hypothesis.linearised_at), from_origin, 1.0), path)
    swing = cross(arm, away)
    ekf.add_jacobian(hypothesis, POSITION, away, sign)
    ekf.add_jacobian(hypothesis, VELOCITY, away, sign * lag)
    ekf.add_jacobian(hypothesis, ATTITUDE, swing, sign)
    jacobian[YAW_RATE] += sign * lag * swing[2]
    settled = minus(velocity, vector(hypothesis.unsettled[VELOCITY:]))  # see linearisation.py
    jacobian[DELAY] += sign * dot(away, plus(settled, acceleration, lag))
    jacobian[RANGE_SCALE] += sign * distance * body.scale_sigma
    _add_pattern(hypothesis, away, distance, sign * pattern_sigma(row, config), config)

    jacobian[WALL_DELAY] += sign * path.wall * config.wall_delay_sigma
    length += path.wall * config.wall_delay

    bias = math.sqrt(bias_sigma(row, config) ** 2 + (config.wall_spread * path.delay) ** 2)
    if not config.learn_offsets or path.slot < 0:
        bias = math.hypot(bias, anchor_sigma(row, config))
    if path.slot < 0:
        noise += bias**2
    else:
        first, shared = slot_state(body, path.slot), BIAS_SHARED if body.links else 1.0
        jacobian[first + OFFSET] += sign
        jacobian[first + BIAS] += sign * bias * math.sqrt(shared)
        if body.links:
            jacobian[first + LINK_BIASES + row.tag % body.links] += sign * bias * math.sqrt(1 - shared)

    # A sphere is not a plane: the second-order term, where the position is vague across the path.
    across = covariance[0, 0] + covariance[1, 1] + covariance[2, 2]
    for axis in range(3):
        across -= away[axis] * dot(vector(covariance[axis]), away)
    return length, noise + (not hypothesis.fresh) * min((across / distance) ** 2 / 2, across)


@inner
def _add_pattern(hypothesis: Hypothesis, away: Vector, distance: float, size: float, config: Config) -> None:
    """The lowest harmonics of the tag antenna's delay, and the bias by signal level."""
    jacobian = hypothesis.jacobian
    x, y, z = rotated(inverse(quaternion(hypothesis.linearised_attitude)), away)
    jacobian[BY_DISTANCE] += size * config.by_distance * math.log(max(distance, NEAR_FIELD) / USUAL_RANGE)
    jacobian[BY_AZIMUTH] += size * config.by_azimuth * x
    jacobian[BY_AZIMUTH + 1] += size * config.by_azimuth * y
    jacobian[BY_TWICE_AZIMUTH] += size * config.by_twice_azimuth * (x * x - y * y)
    jacobian[BY_TWICE_AZIMUTH + 1] += size * config.by_twice_azimuth * 2 * x * y
    jacobian[BY_ELEVATION] += size * z
    jacobian[BY_ELEVATION + 1] += size * config.by_steepness * z * z


@inner
def radio_errors(hypothesis: Hypothesis) -> float:
    """What the error states add to the measurement, in which they are linear."""
    total = 0.0
    for state in range(COMMON_OFFSET, hypothesis.dimension):
        total += hypothesis.jacobian[state] * hypothesis.state[state]
    return total


@inner
def bias_sigma(row: Range, config: Config) -> float:
    """The error that stays for seconds: multipath, or a blocked path."""
    variance = min(row.variance, config.absurd**2) if row.variance > 0 else config.bias_sigma**2
    return row.coarseness * math.sqrt(variance) * (config.difference_bias if row.reference >= 0 else 1.0)


@inner
def pattern_sigma(row: Range, config: Config) -> float:
    """The error that follows distance and the tag's antenna. It does not average out over anchors."""
    if not row.variance > 0:
        return config.pattern_sigma
    return config.pattern_left * min(max(math.sqrt(row.variance) - config.calibrated_offset, 0.0), 1.0)


@inner
def common_sigma(row: Range, config: Config) -> float:
    return config.calibrated_offset if row.level in (OFFSETS, FULL) else config.common_offset


@inner
def anchor_sigma(row: Range, config: Config) -> float:
    if row.level == STRANGER:
        return STRANGER_OFFSET
    calibrated = row.level in (OFFSETS, FULL) and row.variance > 0  # and the anchor has not moved since
    return config.calibrated_offset if calibrated else config.anchor_offset


@inner
def scale_sigma(rows: Rows[Range], config: Config) -> float:
    """Over a few metres a scale cannot be told from the antennas' patterns, so it gets little room."""
    total = count = 0.0
    for row in rows:
        total, count = total + (0.0 if row.rejected else abs(row.range)), count + (not row.rejected)
    sigma = config.range_scale * min(max(total / (count + 1e-9), 1.0) / SCALE_REACH, 1.0)
    return sigma * (CALIBRATED_SHARE if rows[0].level in (OFFSETS, FULL) else 1.0)
