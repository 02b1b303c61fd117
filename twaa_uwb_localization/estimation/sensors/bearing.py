"""A gateway's bearing: its azimuth from a planar array, or its angle from a linear array's broadside."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.filter import ekf
from twaa_uwb_localization.estimation.filter.state import (
    ATTITUDE,
    MOST_GATEWAYS,
    POSITION,
    YAW_RATE,
    Hypothesis,
    Rig,
    attitude,
    block,
    horizontal_variance,
)
from twaa_uwb_localization.estimation.rows import Sample
from twaa_uwb_localization.geometry import (
    Quaternion,
    Vector,
    about_z,
    inverse,
    minus,
    multiply,
    plus,
    quaternion,
    rotated,
    unit,
    vector,
    with_yaw,
    wrapped,
)

BEARING_SIGMA = 0.12  # rad: for methods that give none
BEARING_WHITE = 0.6  # of its sigma: the part that does not last
BEARING_SQUEEZE = 0.9  # of its sigma: the part that all gateways share: the spacing
BROADSIDE = 0.2  # rad: within this of broadside, the spacing hardly matters


@inner
def measure(hypothesis: Hypothesis, bearing: Sample, lag: float, body: Rig) -> tuple[float, float]:
    """The position counts as noise: ranges know it far better, and a biased bearing would drag it."""
    mean, jacobian, size = hypothesis.state, hypothesis.jacobian, sigma(bearing)
    facing = multiply(about_z(lag * mean[YAW_RATE]), attitude(hypothesis))
    toward, distance = line_of_sight(bearing, block(hypothesis, POSITION), facing, body)
    x, y, z = toward
    level = max(x * x + y * y, 0.02) if bearing.planar else math.sqrt(max(1 - y * y, 0.02))
    in_array = (x * z / level, y * z / level, -1.0) if bearing.planar else (z / level, 0.0, -x / level)
    gradient = rotated(multiply(facing, quaternion(body.array_orientation)), in_array)
    ekf.add_jacobian(hypothesis, ATTITUDE, gradient, 1.0)
    jacobian[YAW_RATE] = lag * gradient[2]

    squeeze = 0.0 if bearing.planar else BEARING_SQUEEZE * math.tanh(bearing.angle / BROADSIDE)
    shared, own = body.first_bearing, body.first_bearing + 1 + bearing.gateway % MOST_GATEWAYS
    jacobian[shared], jacobian[own] = size * squeeze, size * math.sqrt(1 - squeeze**2)
    expected = angle_of(toward, bearing.planar) + jacobian[shared] * mean[shared] + jacobian[own] * mean[own]
    noise = (BEARING_WHITE * size) ** 2 + horizontal_variance(hypothesis) / distance**2
    return wrapped(bearing.angle - expected), noise


@inner
def yaws(hypothesis: Hypothesis, bearing: Sample, body: Rig) -> tuple[float, float, float]:
    """The yaws that put the gateway at this bearing, in front and behind, and their variance."""
    array = multiply(with_yaw(attitude(hypothesis), 0.0), quaternion(body.array_orientation))
    axis = rotated(array, (0.0, 1.0, 0.0))
    toward, distance = unit(minus(vector(bearing.position), block(hypothesis, POSITION)))
    along, across = toward[0] * axis[0] + toward[1] * axis[1], toward[1] * axis[0] - toward[0] * axis[1]
    reach = math.hypot(along, across) + 1e-9  # a gateway overhead says nothing of the yaw
    sine = math.sin(bearing.angle) * (math.hypot(toward[0], toward[1]) if bearing.planar else 1.0)
    half = math.acos(min(max((sine - toward[2] * axis[2]) / reach, -1.0), 1.0))
    half *= math.copysign(1.0, rotated(array, (0.0, 0.0, 1.0))[2] * math.cos(bearing.angle))
    variance = (sigma(bearing) ** 2 + horizontal_variance(hypothesis) / distance**2) / reach**2
    middle = math.atan2(across, along)
    return middle + half, middle + (half if bearing.planar else -half), variance


@inner
def line_of_sight(bearing: Sample, origin: Vector, facing: Quaternion, body: Rig) -> tuple[Vector, float]:
    """The gateway's direction in the array's frame, and its distance."""
    array = plus(origin, rotated(facing, vector(body.array_position)), 1.0)
    toward, distance = unit(minus(vector(bearing.position), array))
    return rotated(inverse(multiply(facing, quaternion(body.array_orientation))), toward), distance


@inner
def angle_of(toward: Vector, planar: bool) -> float:
    return math.atan2(toward[1], toward[0] if planar else math.hypot(toward[0], toward[2]))


@inner
def sigma(bearing: Sample) -> float:
    return min(max(bearing.sigma, 0.01), 2.0) if bearing.sigma > 0 else BEARING_SIGMA
