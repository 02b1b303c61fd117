"""A fix's status, and the uncertainty in its geometry that a linear estimate cannot know of."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation import mirror
from twaa_uwb_localization.estimation.rows import AMBIGUOUS, OK, POOR_GEOMETRY, Record, Records
from twaa_uwb_localization.estimation.sensors.range import FULL, OFFSETS
from twaa_uwb_localization.geometry import Vector, dot, minus, plus, unit, vector


@inner
def conclude(
    fix: Record,
    rows: Records,
    plane: mirror.Plane,
    image: Vector,
    probability: float,
    bias_scale: float,
    armless: bool,
    estimator: Record,
) -> None:
    """`image` is the rival across the plane, with its `probability`. `armless` fixes left the arms out."""
    config, position, covariance, normal = (
        estimator.config,
        vector(fix.position),
        fix.covariance,
        plane.normal,
    )
    fix.status = POOR_GEOMETRY if covariance[0, 0] + covariance[1, 1] > config.poor_sigma**2 else OK
    across = 0.0
    for i in range(3):
        across += normal[i] * dot(vector(covariance[i]), normal)
    if plane.thickness < config.thin:
        widen(
            covariance, normal, max(mirror.blur(rows, plane, position, bias_scale, config) ** 2 - across, 0.0)
        )
    if _offsets_could_mirror(position, rows, plane, estimator) and probability < config.mirror_doubt:
        image, probability = mirror.reflected(position, plane), config.mirror_doubt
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
    bound_height(fix, estimator.body, config)


@inner
def _offsets_could_mirror(position: Vector, rows: Records, plane: mirror.Plane, estimator: Record) -> bool:
    """Whether the ranges from the two sides differ by less than a kit's offsets, which no waiting shows."""
    config, height = estimator.config, abs(mirror.side(position, plane))
    possible = mirror.is_possible(mirror.reflected(position, plane), estimator.body, config)
    monitor, away = estimator.monitor, height > config.mirror_height
    # An estimate on the wrong side may stray far enough to rule out the true one, though not by much.
    nearer = plus(position, plane.normal, -math.copysign(config.mirror_margin, mirror.side(position, plane)))
    ruled_out = not mirror.is_possible(mirror.reflected(nearer, plane), estimator.body, config)
    monitor.side_known = estimator.tracks and away and (monitor.side_known or (ruled_out and not possible))
    if plane.thickness > config.flat or monitor.side_known or not (away and possible):
        return False
    distance = 0.0
    for row in rows:
        distance += unit(minus(position, vector(row.paths[0].anchor)))[1] / len(rows)
    return 2 * height * plane.thickness / distance < max(kit_sigma(rows[0], config) / 2, monitor.largest)


@inner
def kit_sigma(row: Record, config: Record) -> float:
    """How large an anchor's offset may really be."""
    return config.calibrated_offset if row.level in (OFFSETS, FULL) else config.kit_offset


@inner
def widen_horizontally(fix: Record, variance: float) -> None:
    fix.covariance[0, 0] += variance
    fix.covariance[1, 1] += variance


@inner
def widen(covariance: Record, direction: Vector, weight: float) -> None:
    for i in range(3):
        for j in range(3):
            covariance[i, j] += weight * direction[i] * direction[j]


@inner
def bound_height(fix: Record, body: Record, config: Record) -> None:
    """No 95% interval needs to reach past both bounds, and a stated height is never exact."""
    fix.position[2] = min(max(fix.position[2], body.low[2]), body.high[2])
    most = max(fix.position[2] - body.low[2], body.high[2] - fix.position[2]) / 1.9
    shrink = min(1.0, most / math.sqrt(abs(fix.covariance[2, 2]) + 1e-18))
    for i in range(3):
        fix.covariance[i, 2] *= shrink
        fix.covariance[2, i] *= shrink
    fix.covariance[2, 2] = max(fix.covariance[2, 2], config.fixed_height_sigma**2)
