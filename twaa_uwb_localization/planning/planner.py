"""Placing anchors in a site, and judging the result."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count as counting
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.planning.area import Area, Scope, area_of, floor_at
from twaa_uwb_localization.planning.prediction import Predictor
from twaa_uwb_localization.planning.samples import Samples, Spots, samples_of, weights
from twaa_uwb_localization.planning.search import Goal, placed
from twaa_uwb_localization.planning.settings import MOST_ANCHORS, PlanSettings
from twaa_uwb_localization.records import Floats
from twaa_uwb_localization.site import Beacon, Site, Vector

FURTHER = 4  # anchors beyond those asked for, whose gain is shown
BODY_HEIGHT = (0.5, 2.0)  # m, if the site states none
KNOWN_HEIGHT = 0.02  # m: the least sigma of a body's height
HIGHEST = 100.0  # m above a floor
SEARCHED, JUDGED = 1000, 12_000  # places at which a layout is weighed during the search, and after it
NOTABLE = 0.02  # share of the area with no fix


class Step(NamedTuple):
    """The site with one more anchor; at first, the site as it was."""

    name: str  # empty for an anchor that the plan does not hold
    position: Vector | None
    rms: float  # over the area that has a fix
    under_target: float  # shares of the area
    no_fix: float


@dataclass(frozen=True)
class Plan:
    site: Site
    area: Area
    samples: Samples
    errors: Floats  # at the samples; infinite where there is no fix
    steps: list[Step]  # the most useful anchor first
    count: int
    body_height: float

    @property
    def result(self) -> Step:
        return self.steps[self.count]

    @property
    def notices(self) -> list[str]:
        if self.result.no_fix < NOTABLE:
            return self.area.notices
        return [*self.area.notices, f"{self.result.no_fix:.0%} of the area has no fix: it needs more anchors"]


def plan(
    site: Site,
    count: int,
    height: float | None,
    settings: PlanSettings,
    scope: Scope | None = None,
    progress: Callable[[], object] = lambda: None,
) -> Plan:
    """`height` is the new anchors', above their floor. `progress` is called at each step of the work."""
    if not 0 <= count <= MOST_ANCHORS:
        raise InputError(f"count must be 0 to {MOST_ANCHORS}, not {count}: plan a larger site zone by zone")
    if height is None and (count or not site.anchors):
        raise InputError("give --height, the metres above the floor at which new anchors will hang")
    area = area_of(site, scope or Scope())
    fixed = np.reshape([anchor.position for anchor in site.anchors.values()], (-1, 3))
    sigmas = np.array([max(anchor.sigma[:2]) if anchor.sigma else 0.0 for anchor in site.anchors.values()])
    low, high = _body_height(site)
    if height is None:
        height = float(np.median([z - site.storeys[floor_at(site, z)].level for z in fixed[:, 2]]))
    else:
        _check_height(site, area, height)
    predictor = Predictor(area.walls, settings, max((high - low) / math.sqrt(12), KNOWN_HEIGHT))

    coarse = samples_of(area, (low + high) / 2, min(SEARCHED + 20 * (count + len(fixed)), 3 * SEARCHED))
    goal = Goal(predictor, coarse.places, weights(area, coarse), fixed, sigmas)
    added = placed(goal, Spots(area, height, settings.ceiling), count, FURTHER, progress).round(2)
    names = [name for name, _ in zip(_new_names(site), range(count), strict=False)]
    positions = [(x, y, z) for x, y, z in added.tolist()]
    anchors = site.anchors | {name: Beacon(place) for name, place in zip(names, positions, strict=False)}

    samples = samples_of(area, (low + high) / 2, JUDGED)
    errors = _judged(predictor, samples.places, np.vstack([fixed, added]), sigmas, progress)
    labels = zip(["", *names, *[""] * FURTHER], [None, *positions], errors, strict=False)
    steps = [
        Step(name, place, *_summary(each, samples.areas, settings.target)) for name, place, each in labels
    ]
    return Plan(replace(site, anchors=anchors), area, samples, errors[count], steps, count, (low + high) / 2)


def _summary(errors: Floats, areas: Floats, target: float) -> tuple[float, float, float]:
    """The RMS where there is a fix, and the shares of the area under the target and with no fix."""
    fixed, shares = np.isfinite(errors), areas / areas.sum()
    rms = math.sqrt(np.average(errors[fixed] ** 2, weights=areas[fixed])) if fixed.any() else math.nan
    return rms, float(shares[errors <= target].sum()), float(shares[~fixed].sum())


def _body_height(site: Site) -> tuple[float, float]:
    """Bounds that hold for all the bodies that state any."""
    stated = [body.height for body in site.bodies.values() if body.height] or [site.height or BODY_HEIGHT]
    return min(low for low, _ in stated), max(high for _, high in stated)


def _check_height(site: Site, area: Area, height: float) -> None:
    if not 0 <= height <= HIGHEST:
        raise InputError(f"height must be 0 to {HIGHEST:g} m above the floor, not {height:g}")
    served = {storey.name for storey in area.storeys}
    for (name, floor), (above, next_floor) in pairwise(site.floors.items()):
        if name in served and height >= next_floor.level - floor.level:
            raise InputError(f"a height of {height:g} m above floor {name!r} reaches floor {above!r}")


def _new_names(site: Site) -> Iterator[str]:
    taken = {*site.anchors, *site.gateways, *site.body_of_tag()}
    return (name for number in counting(len(site.anchors)) if (name := f"A{number}") not in taken)


def _judged(
    predictor: Predictor, places: Floats, anchors: Floats, sigmas: Floats, progress: Callable[[], object]
) -> Floats:
    """By step and place. The first step has the anchors that have `sigmas`, and each next has one more."""
    fixed, parts = len(sigmas), []
    for some in np.array_split(places, len(places) * len(anchors) // 500_000 + 1):
        links = predictor.links(some, anchors, np.pad(sigmas, (0, len(anchors) - fixed)))
        errors = [predictor.errors(links.at((slice(None), slice(fixed))))]
        for last in range(fixed, len(anchors)):
            hears = links.bend[:, last] > 0
            errors.append(errors[-1].copy())
            errors[-1][hears] = predictor.errors(links.at((hears, slice(last + 1))))
            progress()
        parts.append(errors)
    return np.hstack(parts)
