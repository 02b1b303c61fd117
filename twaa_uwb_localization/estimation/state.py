"""The state's named blocks, and everything that the estimator remembers of one body.

All of it is one record, which compiled code passes as a single pointer.
"""

import numpy as np

from twaa_uwb_localization import geometry
from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.integrity.memory import MONITOR, WATCH
from twaa_uwb_localization.estimation.rows import FIX, RANGE, SAMPLE, Record
from twaa_uwb_localization.geometry import Quaternion, Vector

# Where each block begins. The attitude's is its error, a rotation vector in the site's frame.
POSITION, VELOCITY, ATTITUDE, YAW_RATE = 0, 3, 6, 9
HEIGHT, YAW = POSITION + 2, ATTITUDE + 2
MOVING = 10  # the states above depend on others; those below only drift or decay
GYRO_BIAS, ACCELEROMETER_BIAS, DELAY = 10, 13, 16
ODOMETRY_SCALE, TURN_SCALE, VEER, TURN_DRIFT, PIVOT = 17, 18, 19, 20, 21
# Range errors. Those whose sigma differs from range to range are kept in units of that sigma.
COMMON_OFFSET, RANGE_SCALE, COMMON_BIAS = 22, 23, 24
BY_DISTANCE, BY_AZIMUTH, BY_TWICE_AZIMUTH, BY_ELEVATION = 25, 26, 28, 30
TAG_OFFSETS = 32  # then the bearings' errors and the anchors' slots, as `BODY` says
OFFSET, BIAS, LINK_BIASES = 0, 1, 2  # within a slot

MOST_STATES, MOST_SLOTS, MOST_TAGS = 104, 32, 64
MOST_GATEWAYS, MOST_LINKS = 8, 4  # further gateways, and further tags, share their states with these
HEADINGS = 6  # hypotheses round the circle

RADIO, WHEELS, INERTIAL = range(3)  # the banks, by what drives their motion
FORECAST = 3  # a copy of one of them, which runs ahead of the ranges
HORIZONTAL, VERTICAL, TURNING = range(3)  # the process-noise scales

HYPOTHESIS = np.dtype(
    [
        ("dimension", "i8"),  # states in use
        ("state", "f8", MOST_STATES),
        ("attitude", "f8", 4),  # of the body in the site; the attitude's error is folded in at once
        ("heading_known", "?"),  # if not, the yaw is arbitrary, and the position is under the tags
        ("fresh", "?"),  # just placed by least squares, so nearer to the truth than its covariance says
        ("under_way", "?"),
        ("linearised_at", "f8", 3),
        ("linearised_attitude", "f8", 4),
        ("unsettled", "f8", DELAY),  # the updates' sum since that point was last moved
        ("acceleration", "f8", 3),  # by the IMU or the odometry, in the site's frame
        ("log_weight", "f8"),
        ("branch", "i8"),  # the start that it descends from
        ("evidence", "f8"),  # of this round, over the leader
        ("log_likelihood", "f8"),  # of the latest measurement
        ("excuse", "f8"),  # the probability that an obstacle explains that one
        ("blocked", "f8", (MOST_SLOTS, MOST_LINKS)),  # each link's probability
        ("log_noise_scale", "f8", 3),
        ("corrections", "f8", MOVING),  # the recent updates' sum
        ("expected_corrections", "f8", MOVING),  # and its expected square
        ("travelled", "f8", 3),  # by the IMU since the last odometry, in the site's frame
        ("turned", "f8"),
        ("integrated", "f8"),  # the time that those two cover
        ("jacobian", "f8", MOST_STATES),  # H, as a sensor writes it
        ("transition", "f8", (MOVING, MOST_STATES)),  # F - I, as a motion model writes it
        ("process_noise", "f8", (MOVING, MOVING)),  # Q, its lower triangle
        ("work", "f8", (MOVING, MOST_STATES)),
        ("covariance", "f8", (MOST_STATES, MOST_STATES)),
    ],
    align=True,
)

# What an IMU and odometry have said lately, whatever the estimate.
SENSORS = np.dtype(
    [
        ("imu", SAMPLE),  # the latest
        ("mean_force", "f8", 3),
        ("mean_magnitude", "f8"),
        ("fastest_turn", "f8"),
        ("mean_rate", "f8", 3),
        ("upright", "?"),  # whether the force has ever pointed up the body's z axis
        ("still_since", "f8"),
        ("glides", "f8"),  # for how much longer a quiet IMU is no sign of rest
        ("odometry", SAMPLE),
        ("odometry_velocity", "f8", 3),  # in the body's levelled frame
        ("odometry_rate", "f8"),
        ("odometry_step", "f8"),
        ("bunch", "i8"),  # how many samples have come at once
        ("stretch", "f8"),  # the time that the latest stands for, over that which its stamp says
        ("driven", "f8"),  # m, in all
        ("astray", "f8"),  # one less the mean cosine between the travel and the x axis
        ("wheels_stand", "?"),
    ],
    align=True,
)

# The hypotheses that share a motion model: mirror images, and headings while those are unknown.
BANK = np.dtype(
    [
        ("motion", "i8"),
        ("time", "f8"),
        ("count", "i8"),
        ("leader", "i8"),  # the one that is reported
        ("side_odds", "f8"),  # for the leader's side of the anchors' plane
        ("has_image", "?"),  # whether the other side has hypotheses
        ("mirror_due", "f8"),
        ("evidence", "f8"),  # log likelihood ratio over the radio-only bank
        ("gained", "f8"),  # by its leader in this round
        ("strain", "f8"),  # the running mean of the log process-noise scale
        ("trusted", "?"),
        ("failures", "f8"),  # how often it was set aside, less what time has forgiven
        ("setbacks", "i8"),  # likewise, in all
        ("gaps", "i8"),  # how often its sensor fell silent and came back
        ("retry_at", "f8"),
        ("hypotheses", HYPOTHESIS, 2 * HEADINGS),
    ],
    align=True,
)

SLOT = np.dtype(
    [
        ("anchor", "i8"),
        ("position", "f8", 3),
        ("heard_at", "f8"),
        ("accepted_at", "f8"),
        ("noise", "f8", MOST_LINKS),  # each link's white variance
        ("residual", "f8", MOST_LINKS),  # and its latest residual, and stamp
        ("stamp", "f8", MOST_LINKS),
    ]
)

ANCHOR = np.dtype(
    [
        ("position", "f8", 3),
        ("slot", "i8"),
        ("offset", "f8"),  # kept while it has no slot
        ("variance", "f8"),
        ("watch", WATCH),
    ]
)

BODY = np.dtype(
    [
        ("low", "f8", 3),  # bounds on the position
        ("high", "f8", 3),
        ("mounts", "f8", (MOST_TAGS, 3)),
        ("array_position", "f8", 3),
        ("array_orientation", "f8", 4),
        ("anchors", "i8"),  # in the site
        ("links", "i8"),  # states for tags, and per slot for links; 0 for a body with one tag
        ("first_bearing", "i8"),  # the array's error, then each gateway's
        ("first_slot", "i8"),
        ("most_slots", "i8"),
        ("common_sigma", "f8"),  # 0 until the first range
        ("anchor_sigma", "f8"),
        ("scale_sigma", "f8"),
    ]
)

PLANE = np.dtype([("point", "f8", 3), ("normal", "f8", 3), ("thickness", "f8"), ("is_line", "?")], align=True)

CONFIG = np.dtype([(name, "f8") for name, spec in Config.specs().items() if not spec.choices])

ESTIMATOR = np.dtype(
    [
        ("config", CONFIG),
        ("body", BODY),
        ("sensors", SENSORS),
        ("time", "f8"),  # of the latest range
        ("sense", "f8"),  # -1 while the smoother runs backward
        ("tracks", "?"),  # or solves each round alone
        ("started", "?"),
        ("decayed_at", "f8"),
        ("fitted_at", "f8"),  # the last round after which enough anchors were in use
        ("heard_at", "f8"),  # the last range that was accepted
        ("cycle", "f8"),  # the usual time between a link's ranges; 0 until one has come twice
        ("surprise", "f8"),  # share of recent ranges that disagreed with the estimate
        ("discredit", "f8"),  # from 0 to 1: how much ranges that were too short have lately said against it
        ("challenge_due", "f8"),
        ("placed_at", "f8"),  # the last external position
        ("placed_until", "f8"),  # when the next is overdue, if that one was accepted
        ("placed_sigma", "f8"),
        ("missed_positions", "i8"),  # that were rejected
        ("missed_share", "f8"),  # of the recent ones
        ("blocked_share", "f8"),  # of recent ranges
        ("granted", "f8"),  # the square of the coarseness that the offsets' priors allow for
        ("branches", "i8"),
        ("listened", "f8"),  # for how long ranges have come
        ("resets", "i8"),
        ("noise_level", "f8"),  # the white variance of a usual link
        ("noise_count", "f8"),
        ("bias_scale", "f8"),  # of the time-correlated errors' variance
        ("leading", "i8"),  # the bank that is reported
        ("orientation_status", "i8"),
        ("given_yaw", "f8"),
        ("given_at", "f8"),
        ("yaw_seen_at", "f8"),  # the last bearing or orientation
        ("sideslip", "f8"),  # mean square of the angle between the body's axis and its travel
        ("hint", SAMPLE),  # an initial pose that waits for a first fix; its stamp is NaN if none does
        ("waiting_bearings", "i8"),
        ("bearings_since", "f8"),
        ("bearings", SAMPLE, MOST_GATEWAYS),
        ("used_slots", "i8"),
        ("slots", SLOT, MOST_SLOTS),
        ("latest", RANGE, MOST_SLOTS),  # each slot's latest range
        ("pool", RANGE, MOST_SLOTS),
        ("plane", PLANE),  # of the anchors in use
        ("first_fix", FIX),
        ("system", "f8", (6, 13)),  # room for least squares
        ("monitor", MONITOR),
        ("forecast_sensors", SENSORS),
        ("forecast_is_current", "?"),
        ("banks", BANK, 4),
    ],
    align=True,
)


@inner
def block(hypothesis: Record, first: int) -> Vector:
    mean = hypothesis.state
    return mean[first], mean[first + 1], mean[first + 2]


@inner
def set_block(hypothesis: Record, first: int, value: Vector) -> None:
    mean = hypothesis.state
    mean[first], mean[first + 1], mean[first + 2] = value


@inner
def store(target: Record, values: Vector | Quaternion) -> None:
    for i in range(len(values)):
        target[i] = values[i]


@inner
def attitude(hypothesis: Record) -> Quaternion:
    return geometry.quaternion(hypothesis.attitude)


@inner
def heading(hypothesis: Record) -> float:
    return geometry.yaw(attitude(hypothesis))


@inner
def horizontal_variance(hypothesis: Record) -> float:
    return hypothesis.covariance[0, 0] + hypothesis.covariance[1, 1]


@inner
def leader(bank: Record) -> Record:
    return bank.hypotheses[bank.leader]


@inner
def height_is_free(body: Record) -> bool:
    return body.low[2] < body.high[2]


@inner
def slot_state(body: Record, slot: int) -> int:
    return body.first_slot + slot * (LINK_BIASES + body.links)
