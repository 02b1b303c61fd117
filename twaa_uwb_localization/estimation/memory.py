"""Everything that the estimator remembers of one body: one record, which compiled code passes by pointer."""

from typing import Annotated

from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import (
    FORECAST,
    MOST_GATEWAYS,
    MOST_LINKS,
    MOST_SLOTS,
    Bank,
    Rig,
    Sensors,
)
from twaa_uwb_localization.estimation.integrity.memory import Monitor, Watch
from twaa_uwb_localization.estimation.rows import Fix, Range, Sample
from twaa_uwb_localization.estimation.structs import Triple, dtype_of
from twaa_uwb_localization.records import Floats


class Slot:
    anchor: int
    position: Triple
    heard_at: float
    accepted_at: float
    noise: Annotated[Floats, MOST_LINKS]  # each link's white variance
    residual: Annotated[Floats, MOST_LINKS]  # and its latest residual, and stamp
    stamp: Annotated[Floats, MOST_LINKS]
    wall: float  # the length on its paths, as it has lately been


class Anchor:
    position: Triple
    slot: int
    offset: float  # kept while it has no slot
    variance: float
    watch: Watch


class KeptPlane:
    point: Triple
    normal: Triple
    thickness: float
    is_line: bool


class Estimator:
    """Its fields are grouped by the module that keeps them."""

    # solver.py and smoother.py
    config: Config
    body: Rig
    tracks: bool  # or solves each round alone
    sense: float  # -1 while the smoother runs backward

    # estimator.py and timeline.py
    time: float  # of the latest fix
    fitted_at: float  # the last fix that had enough measurements
    decayed_at: float
    sensors: Sensors
    waiting_bearings: int
    bearings_since: float
    bearings: Annotated[list[Sample], MOST_GATEWAYS]
    hint: Sample  # an initial pose that waits for a first fix; its stamp is NaN if none does

    # updates.py
    heard_at: float  # the last range or position that was accepted
    placed_at: float  # the last external position
    placed_until: float  # when the next is overdue, if that one was accepted
    placed_sigma: float
    missed_positions: int  # that were rejected
    missed_share: float  # of the recent ones

    # filter/slots.py
    cycle: float  # the usual time between a link's ranges; 0 until one has come twice
    granted: float  # the square of the coarseness that the offsets' priors allow for
    used_slots: int
    slots: Annotated[list[Slot], MOST_SLOTS]
    latest: Annotated[list[Range], MOST_SLOTS]  # each slot's latest range
    pool: Annotated[list[Range], MOST_SLOTS]

    # filter/noises.py and filter/motion/biases.py
    noise_level: float  # the white variance of a usual link
    noise_count: float
    blocked_share: float  # of recent ranges
    bias_scale: float  # of the time-correlated errors' variance

    # supervisor/challengers.py
    started: bool
    surprise: float  # share of recent ranges that disagreed with the estimate
    discredit: float  # from 0 to 1: how much ranges that were too short have lately said against it
    challenge_due: float
    branches: int
    first_fix: Fix
    system: Annotated[Floats, (6, 13)]  # room for least squares

    # supervisor/hypotheses.py, aiding.py and mirror.py
    resets: int  # the takeovers
    leading: int  # the bank that is reported
    plane: KeptPlane  # of the anchors in use

    # supervisor/heading.py
    orientation_status: int
    given_yaw: float
    given_at: float
    yaw_seen_at: float  # the last bearing or orientation

    # integrity/monitor.py
    listened: float  # for how long ranges have come
    monitor: Monitor

    # forecast.py
    forecast_sensors: Sensors
    forecast_is_current: bool

    banks: Annotated[list[Bank], FORECAST + 1]


ESTIMATOR, ANCHOR = dtype_of(Estimator), dtype_of(Anchor)
