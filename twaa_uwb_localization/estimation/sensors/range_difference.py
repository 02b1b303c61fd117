"""A time difference of arrival: one path less another. What all paths share cancels."""

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.filter.state import Hypothesis, Rig
from twaa_uwb_localization.estimation.rows import Range
from twaa_uwb_localization.estimation.sensors.range import add_path, radio_errors


@inner
def measure(hypothesis: Hypothesis, row: Range, lag: float, body: Rig, config: Config) -> tuple[float, float]:
    to_anchor, noise = add_path(hypothesis, row, row.paths[0], 1.0, lag, body, config)
    to_reference, more = add_path(hypothesis, row, row.paths[1], -1.0, lag, body, config)
    return row.range - (to_anchor - to_reference) - radio_errors(hypothesis), row.noise + noise + more
