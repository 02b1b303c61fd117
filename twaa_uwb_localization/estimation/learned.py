"""What a solver has learned of its radios, for calibration."""

import numpy as np

from twaa_uwb_localization.estimation.filter import state
from twaa_uwb_localization.estimation.solver import Solver
from twaa_uwb_localization.estimation.structs import Record
from twaa_uwb_localization.records import Floats


def leader_of(memory: Record, motion: int) -> Record:
    bank = memory["banks"][motion]
    return bank["hypotheses"][bank["leader"]]


def offsets(solver: Solver, distances: Floats) -> tuple[Floats, Floats, Floats, float]:
    """Each anchor's whole offset and its variance, NaN if unheard; the tags'; the time-correlated variance.

    What the filter takes for a scale is counted in at each anchor's usual distance.
    """
    memory = solver.memory[0]
    body, hypothesis = memory["body"], leader_of(memory, memory["leading"])
    mean, covariance, tags = (
        hypothesis["state"],
        hypothesis["covariance"],
        slice(state.TAG_OFFSETS, body["first_bearing"]),
    )
    weights = np.zeros((len(solver.anchors), len(mean)))
    weights[:, state.COMMON_OFFSET], weights[:, tags] = body["common_sigma"], 1 / max(body["links"], 1)
    weights[:, state.RANGE_SCALE] = body["scale_sigma"] * distances
    slotted = solver.anchors["slot"] >= 0
    first = body["first_slot"] + solver.anchors["slot"][slotted] * (state.LINK_BIASES + body["links"])
    weights[slotted, first + state.OFFSET] = 1.0
    offset = weights @ mean + np.where(slotted, 0.0, solver.anchors["offset"])
    variance = np.sum(weights @ covariance * weights, axis=1) + np.where(
        slotted, 0.0, solver.anchors["variance"]
    )
    by_tag = np.resize(mean[tags] if body["links"] else 0.0, len(solver.site.bodies[solver.body].tags))
    return (
        offset,
        variance,
        by_tag - by_tag.mean(),
        float(memory["bias_scale"] * memory["config"]["bias_sigma"] ** 2),
    )
