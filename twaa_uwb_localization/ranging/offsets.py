"""Range offsets per anchor and per tag: from samples with a truth, or from the tracker without one."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import median_abs_deviation

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.positioning.belief import learned_offsets
from twaa_uwb_localization.positioning.feed import Feed, check_ids
from twaa_uwb_localization.positioning.settings import RangeSettings
from twaa_uwb_localization.positioning.solver import Solver
from twaa_uwb_localization.ranging.model import Offsets
from twaa_uwb_localization.ranging.samples import Samples
from twaa_uwb_localization.records import Floats, Run

LEAST_SIGMA = 0.02  # m: no calibration carries over to another day better than this
REVEALED = 0.1  # m: the sigma under which a walk has shown an offset


def fit_offsets(samples: Samples, anchors: Sequence[str], tags: Sequence[str]) -> Offsets:
    """Median polish, which outliers do not move. A device with no samples is left out."""
    left = samples.error.copy()
    effects = [dict.fromkeys(np.unique(index).tolist(), 0.0) for index in (samples.anchor, samples.tag)]
    for _ in range(5):
        for index, effect in zip((samples.anchor, samples.tag), effects, strict=True):
            for device in effect:
                step = float(np.median(left[index == device]))
                effect[device] += step
                left[index == device] -= step
    middles = [float(np.median(list(effect.values()))) for effect in effects]
    by_anchor, by_tag = (
        {names[device]: offset - middle for device, offset in effect.items()}
        for names, effect, middle in zip((anchors, tags), effects, middles, strict=True)
    )
    return Offsets(sum(middles), by_anchor, by_tag, max(robust_sigma(left), LEAST_SIGMA) ** 2)


def offsets_of(offsets: Offsets, samples: Samples, anchors: Sequence[str], tags: Sequence[str]) -> Floats:
    by_anchor = np.array([offsets.anchors.get(name, 0.0) for name in anchors])
    by_tag = np.array([offsets.tags.get(name, 0.0) for name in tags])
    return offsets.common + by_anchor[samples.anchor] + by_tag[samples.tag]


def robust_sigma(errors: Floats) -> float:
    return float(median_abs_deviation(errors, center=lambda x, axis: np.zeros(()), scale="normal"))


def track_offsets(runs: Sequence[Run]) -> tuple[Offsets, dict[str, float]]:
    """What the tracker has learned by the end of each walk, and the sigma of each anchor's offset."""
    estimates: dict[str, list[tuple[float, float]]] = {}
    tags: dict[str, float] = {}
    variances = []
    for run in runs:
        check_ids(run)
        for name, body in run.site.bodies.items():
            solver = Solver(run.site, name, RangeSettings())
            fixes = sum(solver.add(*chunk).fixes["status"].any() for chunk in Feed(run, name))
            if not fixes:
                continue
            offset, variance, by_tag, lasting = learned_offsets(solver.belief, solver.rig)
            for anchor, *estimate in zip(run.site.anchors, offset, variance, strict=True):
                if estimate[1] < REVEALED**2:
                    estimates.setdefault(anchor, []).append((estimate[0], estimate[1]))
            tags |= dict(zip(body.tags, by_tag.tolist(), strict=True))
            variances.append(lasting)
    if not estimates:
        raise InputError(
            "with no truth, these runs do not reveal the offsets: walk through more of the room, "
            "fix the body's height, or give a reference pose with --truth"
        )
    means, sigmas = {}, {}
    for anchor, pairs in estimates.items():
        values, weights = np.array(pairs)[:, 0], 1 / np.array(pairs)[:, 1]
        means[anchor], sigmas[anchor] = (
            float(np.average(values, weights=weights)),
            float(weights.max() ** -0.5),
        )
    common = float(np.median(list(means.values())))
    variance_left = float(np.mean(variances) + np.mean(np.square(list(sigmas.values()))))
    return Offsets(common, {name: mean - common for name, mean in means.items()}, tags, variance_left), sigmas
