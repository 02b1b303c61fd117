"""A fix's status, and the uncertainty in its geometry that a linear estimate cannot know of."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter import bands
from twaa_uwb_localization.estimation.filter.state import Rig
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.rows import AMBIGUOUS, OK, POOR_GEOMETRY, Fix, Range
from twaa_uwb_localization.estimation.sensors.range import FULL, OFFSETS
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.estimation.supervisor import mirror
from twaa_uwb_localization.geometry import Vector, dot, minus, plus, unit, vector
from twaa_uwb_localization.records import Floats

POOR_SIGMA = 0.35  # m: horizontal, past which the geometry is poor
FIXED_HEIGHT_SIGMA = 0.05  # m: a stated height is never exact
KIT_OFFSET = 0.25  # m: how far the delays of a cheap kit's anchors really differ
MIRROR_HEIGHT = 0.75  # m: nearer to the anchors' plane, the sigma covers both sides
MIRROR_MARGIN = 0.4  # m: by which the bounds must exclude an image, to settle the side
MIRROR_DOUBT = 0.2  # least probability of an image that offsets could explain


@inner
def conclude(
    fix: Fix,
    rows: Rows[Range],
    plane: mirror.Plane,
    image: Vector,
    probability: float,
    bias_scale: float,
    armless: bool,
    estimator: Estimator,
) -> None:
    """`image` is the rival across the plane, with its `probability`. `armless` fixes left the arms out."""
    config, position, covariance, normal = (
        estimator.config,
        vector(fix.position),
        fix.covariance,
        plane.normal,
    )
    fix.status = POOR_GEOMETRY if covariance[0, 0] + covariance[1, 1] > POOR_SIGMA**2 else OK
    across = 0.0
    for i in range(3):
        across += normal[i] * dot(vector(covariance[i]), normal)
    if plane.thickness < config.thin:
        widen(
            covariance, normal, max(mirror.blur(rows, plane, position, bias_scale, config) ** 2 - across, 0.0)
        )
    if _offsets_could_mirror(position, rows, plane, estimator) and probability < MIRROR_DOUBT:
        image, probability = mirror.reflected(position, plane), MIRROR_DOUBT
    if probability > config.mirror_probability:
        apart = minus(image, position)
        widen(covariance, apart, min(2 * probability, 0.5))
        if dot(apart, apart) > min(4 * across, 1.0):
            fix.status = AMBIGUOUS
    if plane.is_line:  # anywhere on a circle round the anchors
        radius = math.hypot(mirror.side(position, plane), position[2] - plane.point[2])
        widen(covariance, normal, radius**2 / 2)
        covariance[2, 2] += radius**2
        fix.status = AMBIGUOUS
    for row in rows[: len(rows) if armless else 0]:  # the lever arms may point anywhere
        widen_horizontally(fix, (row.arm[0] ** 2 + row.arm[1] ** 2) / (2 * len(rows)))
    bound_height(fix, estimator.body)
    if estimator.body.has_floors:
        fix.floor = bands.floor_of(estimator.body, estimator.body.band, fix.position[2])


@inner
def _offsets_could_mirror(
    position: Vector, rows: Rows[Range], plane: mirror.Plane, estimator: Estimator
) -> bool:
    """Whether the ranges from the two sides differ by less than a kit's offsets, which no waiting shows."""
    config, height = estimator.config, abs(mirror.side(position, plane))
    possible = mirror.is_possible(mirror.reflected(position, plane), estimator.body)
    monitor, away = estimator.monitor, height > MIRROR_HEIGHT
    # An estimate on the wrong side may stray far enough to rule out the true one, though not by much.
    nearer = plus(position, plane.normal, -math.copysign(MIRROR_MARGIN, mirror.side(position, plane)))
    ruled_out = not mirror.is_possible(mirror.reflected(nearer, plane), estimator.body)
    monitor.side_known = estimator.tracks and away and (monitor.side_known or (ruled_out and not possible))
    if plane.thickness > config.flat_layout or monitor.side_known or not (away and possible):
        return False
    distance = 0.0
    for row in rows:
        distance += unit(minus(position, vector(row.paths[0].anchor)))[1] / len(rows)
    return 2 * height * plane.thickness / distance < max(kit_sigma(rows[0], config) / 2, monitor.largest)


@inner
def kit_sigma(row: Range, config: Config) -> float:
    """How large an anchor's offset may really be."""
    return config.calibrated_offset if row.level in (OFFSETS, FULL) else KIT_OFFSET


@inner
def widen_horizontally(fix: Fix, variance: float) -> None:
    fix.covariance[0, 0] += variance
    fix.covariance[1, 1] += variance


@inner
def widen(covariance: Floats, direction: Vector, weight: float) -> None:
    for i in range(3):
        for j in range(3):
            covariance[i, j] += weight * direction[i] * direction[j]


@inner
def bound_height(fix: Fix, body: Rig) -> None:
    """No 95% interval needs to reach past both bounds, and a stated height is never exact."""
    fix.position[2] = min(max(fix.position[2], body.low[2]), body.high[2])
    sure = body.bands == 1 or (fix.status != AMBIGUOUS and body.band % 2 == 0)
    low, high = (body.low[2], body.high[2]) if sure else (body.edges[0], body.edges[body.bands])
    most = max(fix.position[2] - low, high - fix.position[2]) / 1.9
    shrink = min(1.0, most / math.sqrt(abs(fix.covariance[2, 2]) + 1e-18))
    for i in range(3):
        fix.covariance[i, 2] *= shrink
        fix.covariance[2, i] *= shrink
    fix.covariance[2, 2] = max(fix.covariance[2, 2], FIXED_HEIGHT_SIGMA**2)
