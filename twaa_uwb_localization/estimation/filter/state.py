"""The state's named blocks, a hypothesis of it, and the banks that hold hypotheses."""

import math
from itertools import accumulate
from typing import Annotated

from twaa_uwb_localization import geometry
from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.rows import Sample
from twaa_uwb_localization.estimation.structs import Quadruple, Triple
from twaa_uwb_localization.geometry import Quaternion, Vector
from twaa_uwb_localization.records import Floats


def _blocks(first: int, *sizes: int) -> list[int]:
    """Where each block begins, and then where the last one ends."""
    return list(accumulate(sizes, initial=first))


# The attitude's block is its error, a rotation vector in the site's frame.
POSITION, VELOCITY, ATTITUDE, YAW_RATE, MOVING = _blocks(0, 3, 3, 3, 1)
HEIGHT, YAW = POSITION + 2, ATTITUDE + 2
# The first MOVING states depend on others. The rest only drift or decay.
GYRO_BIAS, ACCELEROMETER_BIAS, DELAY, _IMU_END = _blocks(MOVING, 3, 3, 1)
ODOMETRY_SCALE, TURN_SCALE, VEER, _WHEELS_END = _blocks(_IMU_END, 1, 1, 1)
# Range errors. Those whose sigma differs from range to range are kept in units of that sigma.
COMMON_OFFSET, RANGE_SCALE, WALL_DELAY, COMMON_BIAS, BY_DISTANCE, _SHARED_END = _blocks(
    _WHEELS_END, 1, 1, 1, 1, 1
)
BY_AZIMUTH, BY_TWICE_AZIMUTH, BY_ELEVATION, TAG_OFFSETS = _blocks(_SHARED_END, 2, 2, 2)
# After the tags' offsets come the bearings' errors and the anchors' slots, as `Rig` says.
OFFSET, BIAS, LINK_BIASES = 0, 1, 2  # within a slot

MOST_STATES, MOST_SLOTS, MOST_TAGS = 104, 32, 64
MOST_GATEWAYS, MOST_LINKS = 8, 4  # further gateways, and further tags, share their states with these
MOST_FLOORS = 200
HEADINGS = 6  # hypotheses round the circle

RADIO, WHEELS, INERTIAL = range(3)  # the banks, by what drives their motion
FORECAST = 3  # a copy of one of them, which runs ahead of the ranges
HORIZONTAL, VERTICAL, TURNING = range(3)  # the process-noise scales


class Hypothesis:
    dimension: int  # states in use
    state: Annotated[Floats, MOST_STATES]
    attitude: Quadruple  # of the body in the site; the attitude's error is folded in at once
    heading_known: bool  # if not, the yaw is arbitrary, and the position is under the tags
    fresh: bool  # just placed by least squares, so nearer to the truth than its covariance says
    under_way: bool
    behind: float  # how far behind its array it has lately needed a gateway to be, from 0 to 1
    sideslip: float  # mean square of the angle between its axis and its travel
    linearised_at: Triple
    linearised_attitude: Quadruple
    unsettled: Annotated[Floats, DELAY]  # the updates' sum since that point was last moved
    acceleration: Triple  # by the IMU or the odometry, in the site's frame
    log_weight: float
    branch: int  # the start that it descends from
    band: int  # of height: see bands.py
    evidence: float  # of this round, over the leader
    log_likelihood: float  # of the latest measurement
    excuse: float  # the probability that an obstacle explains that one
    blocked: Annotated[Floats, (MOST_SLOTS, MOST_LINKS)]  # each link's probability
    excess: Annotated[Floats, (MOST_SLOTS, MOST_LINKS)]  # and what its obstacle adds
    log_noise_scale: Triple
    corrections: Annotated[Floats, MOVING]  # the recent updates' sum
    expected_corrections: Annotated[Floats, MOVING]  # and its expected square
    impulse: Triple  # the IMU's force in the site's frame, summed since the covariance was last propagated
    span: float  # the time since then
    travelled: Triple  # by the IMU since the last odometry, in the site's frame
    turned: float
    integrated: float  # the time that those two cover
    jacobian: Annotated[Floats, MOST_STATES]  # H, as a sensor writes it
    transition: Annotated[Floats, (MOVING, MOST_STATES)]  # F - I, as a motion model writes it
    process_noise: Annotated[Floats, (MOVING, MOVING)]  # Q, its lower triangle
    work: Annotated[Floats, (MOVING, MOST_STATES)]
    covariance: Annotated[Floats, (MOST_STATES, MOST_STATES)]


class Sensors:
    """What an IMU and odometry have said lately, whatever the estimate."""

    imu: Sample  # the latest
    mean_force: Triple  # which shows the vertical, in the body's frame as it is now
    mean_magnitude: float
    full_scale: float  # the largest force on any axis so far
    clipped: bool  # whether the latest reached that
    mean_rate: Triple
    fastest_turn: float
    still_since: float
    resting_rate: Triple  # the mean rate since then, over some seconds
    sway: float  # the mean square of the slow turns about that
    odometry: Sample
    odometry_velocity: Triple  # in the body's levelled frame
    odometry_rate: float
    odometry_step: float
    was_reset: bool  # at the latest sample
    bunch: int  # how many samples have come at once
    stretch: float  # the time that the latest stands for, over that which its stamp says
    driven: float  # m, in all
    astray: float  # one less the mean cosine between the travel and the odometry's or the IMU's x axis
    wheels_stand: bool


class Bank:
    """The hypotheses that share a motion model: mirror images, and headings while those are unknown."""

    motion: int
    time: float
    count: int
    leader: int  # the one that is reported
    side_odds: float  # for the leader's side of the anchors' plane
    has_image: bool  # whether the other side has hypotheses
    mirror_due: float
    evidence: float  # log likelihood ratio over the radio-only bank
    gained: float  # by its leader in this round
    trusted: bool
    failures: float  # how often it was set aside, less what time has forgiven
    setbacks: int  # likewise, in all
    gaps: int  # how often its sensor fell silent and came back
    retry_at: float
    hypotheses: Annotated[list[Hypothesis], 2 * HEADINGS]


class Rig:
    """The body, and where its radios' states lie."""

    low: Triple  # bounds on the position
    high: Triple
    band: int  # the one that those bounds are of
    bands: int
    edges: Annotated[Floats, 2 * MOST_FLOORS]
    has_floors: bool
    obstructed: bool  # by walls or slabs that the site knows of
    mounts: Annotated[Floats, (MOST_TAGS, 3)]
    array_position: Triple
    array_orientation: Quadruple
    anchors: int  # in the site
    links: int  # states for tags, and per slot for links; 0 for a body with one tag
    first_bearing: int  # the array's error, then each gateway's
    first_slot: int
    most_slots: int
    common_sigma: float  # 0 until the first range
    coarseness: float  # how many times larger the radio's errors are than those of UWB
    anchor_sigma: float
    scale_sigma: float


@inner
def block(hypothesis: Hypothesis, first: int) -> Vector:
    mean = hypothesis.state
    return mean[first], mean[first + 1], mean[first + 2]


@inner
def set_block(hypothesis: Hypothesis, first: int, value: Vector) -> None:
    mean = hypothesis.state
    mean[first], mean[first + 1], mean[first + 2] = value


@inner
def store(target: Floats, values: Vector | Quaternion) -> None:
    for i in range(len(values)):
        target[i] = values[i]


@inner
def attitude(hypothesis: Hypothesis) -> Quaternion:
    return geometry.quaternion(hypothesis.attitude)


@inner
def heading(hypothesis: Hypothesis) -> float:
    return geometry.yaw(attitude(hypothesis))


@inner
def heading_from(hypothesis: Hypothesis, other: Hypothesis) -> float:
    """The turn about the vertical from the other's attitude. A difference of yaws fails at a steep pitch."""
    _, _, z, w = geometry.multiply(attitude(hypothesis), geometry.inverse(attitude(other)))
    return geometry.wrapped(2 * math.atan2(z, w))


@inner
def horizontal_variance(hypothesis: Hypothesis) -> float:
    return hypothesis.covariance[0, 0] + hypothesis.covariance[1, 1]


@inner
def leader(bank: Bank) -> Hypothesis:
    return bank.hypotheses[bank.leader]


@inner
def height_is_free(body: Rig) -> bool:
    return body.low[2] < body.high[2]


@inner
def slot_state(body: Rig, slot: int) -> int:
    return body.first_slot + slot * (LINK_BIASES + body.links)
