"""Poses between rounds, from a copy of the leading bank that runs ahead on the IMU or the odometry.

The banks themselves stay behind, so a range that arrives late still meets the state of its own time.
"""

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation import timeline
from twaa_uwb_localization.estimation.filter import slots
from twaa_uwb_localization.estimation.filter.state import FORECAST, RADIO, Bank
from twaa_uwb_localization.estimation.integrity import monitor
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.report import report
from twaa_uwb_localization.estimation.rows import AMBIGUOUS, COASTING, Fix, Sample
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.estimation.supervisor import aiding


@inner
def until(estimator: Estimator, samples: Rows[Sample], fixes: Rows[Fix], time: float) -> int:
    """Fill in the fixes that are stamped before `time`, and return their count."""
    for index in range(len(fixes)):
        if fixes[index].time >= time:
            return index
        if estimator.started:
            _forecast(estimator, samples, fixes[index])
    return len(fixes)


@inner
def _forecast(estimator: Estimator, samples: Rows[Sample], fix: Fix) -> None:
    ahead, sensors, config = estimator.banks[FORECAST], estimator.forecast_sensors, estimator.config
    if not estimator.forecast_is_current:
        _start(estimator, estimator.banks[estimator.leading])
    _run_ahead(estimator, samples, fix.time)
    if not aiding.is_flowing(sensors, ahead.motion, fix.time, config):
        _start(estimator, estimator.banks[RADIO])
        _run_ahead(estimator, samples, fix.time)
    report(estimator, ahead, sensors, estimator.pool[: slots.pool_recent(estimator)], fix)
    fix.given_yaw = estimator.given_yaw
    if fix.status != AMBIGUOUS and timeline.is_overdue(estimator, fix.time):
        fix.status = COASTING
    monitor.apply(estimator, fix)


@inner
def _start(estimator: Estimator, bank: Bank) -> None:
    ahead = estimator.banks[FORECAST]
    ahead.motion, ahead.time, ahead.count, ahead.leader = bank.motion, bank.time, bank.count, bank.leader
    ahead.has_image, estimator.forecast_sensors = bank.has_image, estimator.sensors
    for index in range(bank.count):
        ahead.hypotheses[index] = bank.hypotheses[index]
    estimator.forecast_is_current = True


@inner
def _run_ahead(estimator: Estimator, samples: Rows[Sample], time: float) -> None:
    """Move the forecast through the samples that it has not met yet."""
    ahead, first, last = estimator.banks[FORECAST], 0, len(samples)
    if ahead.motion == RADIO:
        timeline.coast(estimator, ahead, time)
        return
    while first < last:  # in a long gap most samples are behind it
        middle = (first + last) // 2
        first, last = (
            (middle + 1, last)
            if samples[middle].time < ahead.time - estimator.config.longest_coast
            else (first, middle)
        )
    timeline.advance(estimator, samples[first:], time, True)
