"""After a round's updates: weigh the hypotheses, learn the noises, and judge the IMU and the odometry."""

import math

from twaa_uwb_localization.compiled import inner
from twaa_uwb_localization.estimation import updates
from twaa_uwb_localization.estimation.filter import slots
from twaa_uwb_localization.estimation.filter.motion import adaptation, biases
from twaa_uwb_localization.estimation.filter.state import (
    FORECAST,
    POSITION,
    RADIO,
    Bank,
    block,
    leader,
)
from twaa_uwb_localization.estimation.memory import Estimator
from twaa_uwb_localization.estimation.round_geometry import anchors_used, mean_mount
from twaa_uwb_localization.estimation.rows import Range
from twaa_uwb_localization.estimation.structs import Rows
from twaa_uwb_localization.estimation.supervisor import aiding, hypotheses, mirror

MIRROR_MEMORY = 3.0  # s: near the anchors' plane the body may cross it unseen


@inner
def banks(estimator: Estimator, rows: Rows[Range], step: float, sighted: bool) -> None:
    """Each aided bank is judged against the next simpler one that is believed. `sighted`: a bearing came."""
    mount = mean_mount(rows)
    for bank in estimator.banks[:FORECAST]:
        if updates.takes_part(estimator, bank, estimator.time):
            bank.gained += _review(estimator, bank, rows, step, sighted)
        if bank.motion != RADIO:
            aiding.judge(estimator, bank, bank.gained, step, mount)
            aiding.renew(estimator, bank, mount)
        bank.gained = 0.0


@inner
def _review(estimator: Estimator, bank: Bank, rows: Rows[Range], step: float, sighted: bool) -> float:
    """Returns the bank's log likelihood for the round."""
    body, config, plane = estimator.body, estimator.config, mirror.last_plane(estimator)
    # At rest the ranges only repeat themselves, and chance would pick a heading.
    standing = aiding.is_standing(estimator.sensors, bank.motion, estimator.time, config)
    likelihood = hypotheses.weigh(estimator, bank, sighted or not standing, step)
    for hypothesis in bank.hypotheses[: bank.count]:
        hypothesis.fresh = False
        adaptation.adapt(hypothesis, bank.motion, step, estimator.cycle, config)
    here, nearness = block(leader(bank), POSITION), 0.0
    if plane.thickness < config.flat_layout:
        blur = mirror.blur(rows, plane, here, estimator.bias_scale, config)
        nearness = math.exp(-((mirror.side(here, plane) / (2 * blur)) ** 2) / 2)
    hypotheses.prune(bank, plane, math.exp(-nearness * step / MIRROR_MEMORY), body, config)
    if bank.motion == estimator.leading:
        biases.rescale(estimator, leader(bank), step)
    return likelihood


@inner
def has_enough_anchors(estimator: Estimator, rows: Rows[Range]) -> bool:
    """In this round or, where they take long turns, lately."""
    config, count = estimator.config, anchors_used(rows)
    if count < 3 and estimator.cycle > config.round_timeout:
        count, since = 0, estimator.time - slots.memory(estimator)
        for slot in estimator.slots[: estimator.used_slots]:
            count += slot.accepted_at > since
    return count >= min(3, estimator.body.anchors)
