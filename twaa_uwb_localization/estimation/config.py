"""The constants that a benchmark varies, or that several modules share. The rest stand beside their models.

The symbols are those of docs/filter.md. "Fitted" means chosen on the public recordings: see
docs/benchmarks/fusion.md. A size is one standard deviation, and odds in nats are a log likelihood ratio.
"""

from dataclasses import dataclass

from twaa_uwb_localization.estimation.settings import SolverSettings
from twaa_uwb_localization.settings import setting


def constant(value: float, unit: str, reason: str) -> float:
    return setting(value, reason, unit=unit)


@dataclass(frozen=True)
class Config(SolverSettings):
    # Range errors that are constant.
    common_offset: float = constant(0.17, "m", "c: an uncalibrated antenna delay; fitted")
    anchor_offset: float = constant(0.036, "m", "o: how the delays of one make differ; fitted")
    calibrated_offset: float = constant(0.01, "m", "c and o, as a calibration holds on another day")
    stale_offset: float = constant(0.14, "m", "c with a model, if a first fix shows more: a replaced tag")
    offset_drift: float = constant(0.0002, "m/√s", "delays follow the temperature; fitted")
    common_drift: float = constant(0.002, "m/√s", "of c, as a radio warms up")
    range_scale: float = constant(0.06, "", "s: an error in the anchors' layout, or in its timing; fitted")

    # Range errors that last for a while.
    bias_sigma: float = constant(0.031, "m", "b: multipath on one link; fitted")
    bias_time: float = constant(3.0, "s", "how long b lasts while the body stands; fitted")
    bias_reach: float = constant(1.1, "m", "multipath belongs to places, so travel ends it; fitted")
    least_bias_scale: float = constant(0.8, "", "of b's variance; fitted")
    most_bias_scale: float = constant(2.3, "", "beyond this an error is an obstacle, not multipath; fitted")
    common_bias: float = constant(0.9, "of a", "what surrounds the tag lengthens all its ranges; fitted")
    difference_bias: float = constant(2.1, "of b", "in TDoA no reply cancels the clocks' errors; fitted")
    pattern_sigma: float = constant(0.031, "m", "a: a tag antenna's delay varies with direction; fitted")
    pattern_left: float = constant(0.25, "", "share of a model's sigma that is such a pattern; fitted")
    pattern_time: float = constant(55.0, "s", "a few terms fit the pattern only locally; fitted")
    by_distance: float = constant(1.8, "of a", "per e-fold of distance: strong signals read short")
    by_azimuth: float = constant(0.45, "of a", "first harmonic; fitted")
    by_twice_azimuth: float = constant(0.7, "of a", "second harmonic, as of a flat antenna; fitted")
    by_steepness: float = constant(2.4, "of a", "a dipole is weak along its axis; fitted")

    # White noise and outliers.
    difference_noise: float = constant(0.064, "m", "least noise of each of a difference's paths; fitted")
    start_noise: float = constant(0.14, "m", "that a kit may have, until its ranges show otherwise; fitted")
    level_rate: float = constant(0.02, "", "how far one range moves the noise that all links share")
    level_start: float = constant(6.0, "ranges", "at first that level moves like a running mean")
    noise_rate: float = constant(0.18, "", "how far one range moves its own link's noise; fitted")
    most_noise: float = constant(0.4, "m", "a link noisier than this, and than the level, is faulty")
    usual_noise: float = constant(0.08, "m", "a noisier radio has all its errors larger in proportion")
    gate: float = constant(6.0, "sigma", "past this a measurement is rejected")
    two_sided_limit: float = constant(2.0, "sigma", "past this a measurement other than a range loses weight")
    most_score: float = constant(9.0, "chi-square", "all that one outlier may teach a learned noise")

    # Blocked paths.
    excess: float = constant(0.15, "m", "the median of what a blocked path adds, nearby; fitted")
    blocked_time: float = constant(30.0, "s", "how long a standing body's link stays as it is; fitted")
    blocked_reach: float = constant(1.4, "m", "and how far a moving one's does; fitted")
    blocked_share: float = constant(0.15, "", "of the links, until that is learned")
    nonsense_share: float = constant(0.01, "", "of the readings")
    least_blocked: float = constant(0.12, "", "a clear room may yet fill with people; fitted")
    short_share: float = constant(
        0.08, "", "of lasting errors are short, as where an anchor is misplaced; fitted"
    )

    # Walls and floors. "Simulated" means chosen on other seeds of the office than those that are scored.
    wall_delay: float = constant(1.1, "m/m", "k: between that of plaster and that of concrete")
    wall_delay_sigma: float = constant(0.3, "m/m", "of k; simulated")
    wall_spread: float = constant(0.2, "of the delay", "what b gains, as walls differ; simulated")
    wall_blocks: float = constant(1.5, "per m of delay", "the chance of losing the first path; simulated")
    wall_edge: float = constant(0.6, "m/m", "noise, per change in a path's walls; simulated")
    edge_time: float = constant(0.5, "s", "over which that change is taken; simulated")
    slab_wall: float = constant(0.3, "m", "of wall that a slab counts as; simulated")
    slab_blocks: float = constant(0.5, "", "the chance that a slab blocks a path; halls and wells have none")
    slab_excess: float = constant(0.3, "m", "what it then adds")
    through_slab: float = constant(0.15, "", "how much less often an anchor is heard through a slab")
    hearing_time: float = constant(4.0, "s", "for how long a standing body hears the same anchors")
    floor_changes: float = constant(0.02, "1/s", "how often a body leaves its band of height")
    stairs_cost: float = constant(0.5, "nats/s", "bodies seldom stay between floors")

    # Motion with no sensor.
    climb_noise: float = constant(0.12, "m/s²/√Hz", "most bodies keep their height; fitted")
    turn_noise: float = constant(0.7, "rad/s²/√Hz", "of a trolley or a robot")
    speed_time: float = constant(20.0, "s", "how long a horizontal velocity lasts")
    climb_time: float = constant(2.7, "s", "likewise a vertical one; fitted")
    turn_time: float = constant(1.0, "s", "likewise a rate of turn")
    adapt_time: float = constant(0.25, "s", "over which the process-noise scale is learned; fitted")
    adapt_cycles: float = constant(1.2, "", "and over at least this many ranges of each link; fitted")
    least_noise_scale: float = constant(0.1, "", "a standing body must be able to start; fitted")
    most_noise_scale: float = constant(15.0, "", "enough for a drone; fitted")
    unlearning: float = constant(3.0, "cycles", "missed, per e-fold of that scale's return to one; fitted")
    rare_noise_scale: float = constant(0.15, "", "the least gains this at 1 Hz, as a walker may turn unseen")
    start_speed: float = constant(1.0, "m/s", "walking pace: the velocity's sigma at a first fix")
    start_sigma: float = constant(0.4, "m", "of a first fix, whose ranges are about to count again; fitted")
    longest_coast: float = constant(2.0, "s", "a velocity says nothing across a longer gap")

    # The linearisation point.
    jitter: float = constant(0.15, "m", "an estimate that stays this near may be standing; twice in height")
    wobble: float = constant(0.3, "rad", "likewise in attitude")
    standing_speed: float = constant(0.2, "m/s", "below this the point stops following")

    # The IMU.
    gravity: float = constant(9.80665, "m/s²", "standard gravity")
    accelerometer_walk: float = constant(0.003, "m/s²/√s", "of the bias of a MEMS part that warms up")
    gyro_walk: float = constant(1e-4, "rad/s/√s", "likewise")
    imu_adapt_time: float = constant(1.2, "s", "over which the scale of its noise is learned; fitted")
    delay: float = constant(0.06, "s", "d: between the stamps of the radio and of another sensor")
    clipping_noise: float = constant(2.0, "m/s²/√Hz", "of a reading at the accelerometer's full scale")
    longest_gap: float = constant(0.5, "s", "a sensor that is silent for longer has stopped")

    # Odometry.
    odometry_scale: float = constant(0.03, "", "k: a wheel's radius changes under load")
    turn_scale: float = constant(0.05, "", "the effective wheel base is not the measured one")
    veer: float = constant(0.02, "rad/m", "unequal wheels")
    veer_noise: float = constant(0.003, "rad/√m", "bumps in the floor; fitted")
    creep: float = constant(0.01, "m/s, rad/s", "slower odometry is standing")
    most_astray: float = constant(0.5, "", "one less the mean cosine of travel and yaw: a doubtful yaw")
    wheel_speed_noise: float = constant(0.01, "m/s/√Hz", "as a measurement beside an IMU: the body rocks")

    # Heading.
    given_sigma: float = constant(0.02, "rad", "no orientation or lever arm is exact")
    unknown_yaw: float = constant(0.8, "rad", "a yaw with a larger sigma is unknown")
    least_baseline: float = constant(0.04, "m", "of tags from their middle, to show a yaw")
    behind_cost: float = constant(4.0, "nats", "against an array that hears behind it: a worn one does not")

    # Hypotheses.
    heading_rate: float = constant(10.0, "nats/s", "the most that an IMU's headings may draw apart")
    prune_odds: float = constant(10.0, "nats", "a heading this unlikely is dropped")
    overtake_odds: float = constant(1.5, "nats", "by which a hypothesis must lead, to be reported")
    restart_odds: float = constant(8.0, "nats", "against a least-squares fix elsewhere")
    leak: float = constant(2.0, "nats/s", "that a challenger must gain, merely to stay in")
    obstacle_cost: float = constant(6.0, "nats", "that each new obstacle costs a hypothesis")
    most_surprise: float = constant(0.3, "", "share of rejected ranges at which a challenger is sought")
    retry_time: float = constant(1.0, "s", "until something dropped is tried again")
    resting_time: float = constant(1.5, "s", "of a failed bank, which would learn a fault that still lasts")
    flat_layout: float = constant(0.4, "m", "anchors further from their plane have no mirror to follow")
    thin: float = constant(0.2, "m", "anchors spread less across a direction cannot tell its sides apart")
    trust_odds: float = constant(30.0, "nats", "the most credit of an IMU or odometry; as much debt ends it")
    evidence_rate: float = constant(15.0, "nats/s", "at which that debt mounts, while the positions agree")
    noise_cost: float = constant(
        1.0, "nats/s", "for each e-fold of an IMU's noise: with enough, any IMU fits"
    )
    forgiveness: float = constant(60.0, "s", "of good service, which make up for one failure")
    carried: float = constant(0.3, "m", "by which the radios must disagree with odometry, to overrule it")

    # Least squares.
    outlier_cost: float = constant(14.0, "chi-square", "that dropping a range has to save")
    drop_cost: float = constant(4.5, "chi-square", "for each range left out, as the rest fit more easily")
    difference_drop_cost: float = constant(10.0, "chi-square", "likewise: differences err either way")
    detour: float = constant(3.0, "m", "what an obstacle may add")
    absurd: float = constant(10.0, "m", "an error that needs no other range to confirm it")

    # Integrity. "Chosen" is explained in docs/benchmarks/integrity.md.
    mirror_probability: float = constant(0.03, "", "an image this probable widens the covariance")
    common_time: float = constant(20.0, "s", "over which the offset and scale of `ls` are averaged")
    hold_time: float = constant(3.0, "s", "in which a peak of the misfit fades")
    sound_misfit: float = constant(0.06, "m", "of an anchor with a clear path")
    obstacle_odds: float = constant(0.15, "", "prior odds of a longer path, per that much length; chosen")
    most_obstacle: float = constant(0.3, "", "probability of one, as other anchors could explain it too")
    least_information: float = constant(0.02, "", "keeps the dilution finite in the anchors' plane")
    bunched_gap: float = constant(0.2, "of the mean gap", "rounds closer than this came out of a buffer")
