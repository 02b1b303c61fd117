"""One round's least squares in a building: its walls, and its band of height."""

import math

from twaa_uwb_localization.building.walls import Walls, storey_at
from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.filter import bands
from twaa_uwb_localization.estimation.filter.state import RADIO, WALL_DELAY, leader
from twaa_uwb_localization.estimation.least_squares import (
    fit,
    place,
    set_noises,
)
from twaa_uwb_localization.estimation.memory import Anchor, Estimator
from twaa_uwb_localization.estimation.outliers import judge, reweigh
from twaa_uwb_localization.estimation.rows import Range
from twaa_uwb_localization.estimation.sensors import obstacles
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.geometry import Vector

STAYING = 2.0  # nats: for the band of the latest fix


@inner
def trace(estimator: Estimator, walls: Walls, rows: Rows[Range], origin: Vector, time: float) -> None:
    """Set each row's delay and weight, for a body at `origin`."""
    body, config = estimator.body, estimator.config
    per_metre = obstacles.delay_per_metre(leader(estimator.banks[RADIO]), config)
    for row in rows[: len(rows) if body.obstructed else 0]:
        row.delay = obstacles.trace(walls, row, origin, per_metre, config)
    set_noises(rows, time, config)


@inner
def choose_band(
    estimator: Estimator, walls: Walls, anchors: Rows[Anchor], rows: Rows[Range], angle: float, time: float
) -> None:
    """Confine the body to the likeliest band within a floor of its nearest anchor. It tends to stay put."""
    body, config, nearest = estimator.body, estimator.config, rows[0]
    for row in rows:
        nearest = row if not row.rejected and (nearest.rejected or row.range < nearest.range) else nearest
    middle, before = 2 * storey_at(walls, nearest.paths[0].anchor[2]), body.band
    chosen, most = middle, -math.inf
    for band in range(middle - 2, middle + 3):
        if not bands.exists(body, band):
            continue
        bands.confine(body, band)
        set_noises(rows, time, config)
        origin = place(fit(rows, angle, False, estimator)[0])
        for _ in range(2):
            trace(estimator, walls, rows, origin, time)
            reweigh(rows, config)
            origin = place(fit(rows, angle, False, estimator)[0])
        set_noises(rows, time, config)
        hearing = obstacles.hearing(walls, anchors, origin, config)
        likelihood = STAYING * ((band == before and estimator.monitor.fixes > 0) - 1.5 * (band % 2))
        for row in rows:
            if not row.rejected:
                likelihood += judge(row, config).log_likelihood
                likelihood += obstacles.log_heard(walls, row, hearing, config)
        chosen, most = (band, likelihood) if likelihood > most else (chosen, most)
    bands.confine(body, chosen)
    set_noises(rows, time, config)


@inner
def learn_wall_delay(estimator: Estimator, rows: Rows[Range]) -> None:
    """Recursive least squares on the residuals, in the state where the filter would hold it."""
    best, config, score, information = leader(estimator.banks[RADIO]), estimator.config, 0.0, 0.0
    for row in rows[: len(rows) if estimator.body.obstructed else 0]:
        gradient = (not row.rejected) * config.wall_delay_sigma * (row.paths[0].wall - row.paths[1].wall)
        score += gradient * row.weight * (0.0 if row.rejected else row.residual)
        information += gradient**2 * row.weight
    rate = max(1 / (estimator.monitor.fixes + 4), estimator.monitor.gap / config.common_time)
    least = -config.wall_delay / config.wall_delay_sigma
    best.state[WALL_DELAY] = max(
        best.state[WALL_DELAY] + 4 * min(rate, 0.25) * score / (1 + information), least
    )
