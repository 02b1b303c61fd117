"""What is known before the walk: the site file, and what the user has measured."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.findings.mistakes import NO_DELAY
from twaa_uwb_localization.records import Bools, Floats, Ints, RangeLog, Run
from twaa_uwb_localization.site import Beacon, Body, Mount, Site
from twaa_uwb_localization.survey.settings import SurveySettings

MOST_ANCHORS = 100
EVERY = "all"  # in place of an id among the heights
STILL = 0.3  # m by which ranges vary when nothing moves
LEAST_SIGMA = 1e-3  # m

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Measured:
    """What the user took with a tape, in metres. It overrides the site file."""

    distances: Sequence[tuple[str, str, float]] = ()
    heights: Mapping[str, float] = field(default_factory=dict)
    body_height: tuple[float, float] | None = None


@dataclass(frozen=True)
class Distances:
    """Between pairs of anchors."""

    first: Ints
    second: Ints
    length: Floats


@dataclass(frozen=True)
class Givens:
    site: Site  # with the ids that were heard, if it had none
    names: list[str]  # the anchors that have ranges, which alone take part
    position: Floats  # (anchors, 3); NaN where unknown
    sigma: Floats  # likewise
    taped: Distances

    @property
    def levels(self) -> Floats:
        return np.array([floor.level for floor in self.site.storeys])

    @property
    def storey(self) -> Ints:
        """Of each anchor."""
        return np.searchsorted(self.levels[1:], self.position[:, 2], side="right")


def gather(run: Run, measured: Measured, settings: SurveySettings) -> Givens:
    site = _completed(run, measured)
    check_antenna_delay(run.ranges)
    heard = _heard(run, site, settings)
    index = {name: place for place, name in enumerate(name for name in site.anchors if name in heard)}
    if len(index) > MOST_ANCHORS:
        raise InputError(f"a survey takes at most {MOST_ANCHORS} anchors: survey the site in parts")
    if len(index) < 3:
        raise InputError(f"a survey needs three anchors or more, and has ranges to {listed(list(index))}")
    heights = dict(measured.heights)
    if EVERY in heights and EVERY not in index:
        heights = dict.fromkeys(index, heights.pop(EVERY)) | heights
    for name in [*heights, *(name for *pair, _ in measured.distances for name in pair)]:
        if name not in index:
            raise InputError(f"there are no ranges to an anchor {name!r}, only to {listed(list(index))}")
    usual = (settings.rough_sigma, settings.rough_sigma, settings.height_sigma)
    position = np.array([site.anchors[name].position for name in index], float)
    sigma = np.clip([site.anchors[name].sigma or usual for name in index], LEAST_SIGMA, 1e3)
    for name, height in heights.items():
        if not np.isfinite(height):
            raise InputError(f"the height of {name} must be a number of metres, not {height}")
        position[index[name], 2], sigma[index[name], 2] = height, settings.height_sigma
    if len(site.floors) > 1 and (loose := [name for name in index if np.isnan(position[index[name], 2])]):
        raise InputError(
            f"in a site with floors, give the z of {listed(loose)}: it tells which floor each is on"
        )
    for first, second, length in measured.distances:
        rise = abs(position[index[first], 2] - position[index[second], 2])
        if first == second or not 0 < length < 1e4:
            raise InputError(f"a distance needs two anchors and metres, not {first} {second} {length:g}")
        if length < rise - 0.1:
            raise InputError(
                f"{first} and {second} differ by {rise:g} m in height, so they cannot be {length:g} m apart: "
                "tape the straight line between them"
            )
    ends = np.array([(index[a], index[b]) for a, b, _ in measured.distances], int).reshape(-1, 2)
    lengths = np.array([length for *_, length in measured.distances], float)
    return Givens(site, list(index), position, sigma, Distances(ends[:, 0], ends[:, 1], lengths))


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + (" ..." if len(names) > 12 else "") or "none"


def check_antenna_delay(ranges: RangeLog) -> None:
    """Ranges in a small unit are as long, but vary by much more."""
    if len(lengths := ranges.range[(ranges.range > 0) & (ranges.range < np.inf)]):
        least, most = np.quantile(lengths, [0.05, 0.95])
        if abs(least - NO_DELAY) < 0.1 * NO_DELAY and most < 1.5 * least:
            raise InputError(
                f"all ranges are about {NO_DELAY:.0f} m long: check that the firmware sets an antenna delay"
            )


def plausible(ranges: RangeLog, settings: SurveySettings) -> Bools:
    return (ranges.range > 0) & (ranges.range <= settings.max_range)


def _heard(run: Run, site: Site, settings: SurveySettings) -> set[str]:
    ranges, kept = run.ranges, plausible(run.ranges, settings)
    if not kept.any():
        raise InputError(f"no range lies between 0 and {settings.max_range:g} m: check the ranges' unit")
    known = {*site.body_of_tag(), *site.anchors}
    kept &= np.array([tag in known for tag in ranges.tags])[ranges.tag]
    senders = {ranges.tags[code] for code in np.unique(ranges.tag[kept])} - set(site.body_of_tag())
    return senders | {ranges.anchors[code] for code in np.unique(ranges.anchor[kept])}


def _completed(run: Run, measured: Measured) -> Site:
    """A site with no anchors takes those that were heard, and one with no bodies a body for each tag."""
    site, ranges = run.site, run.ranges
    if not len(ranges.time):
        raise InputError("there are no ranges" + (": a survey cannot use TDoA" if run.tdoa else ""))
    unknown = Beacon((np.nan, np.nan, np.nan))
    anchors, bodies = site.anchors, site.bodies or {tag: Body({tag: Mount()}) for tag in ranges.tags}
    if not anchors:
        anchors = dict.fromkeys(sorted({*ranges.anchors, *_fixed_senders(ranges)}, key=_natural), unknown)
    if not site.anchors or not site.bodies:
        bodies = {name: body for name, body in bodies.items() if set(body.tags) - set(anchors)}
    if bounds := measured.body_height:
        if not -np.inf < bounds[0] <= bounds[1] < np.inf:
            raise InputError("the body's height must be two numbers of metres, the lower one first")
        bodies = {name: replace(body, height=bounds) for name, body in bodies.items()}
    site = replace(site, anchors=anchors, bodies=bodies)
    tags = list(site.body_of_tag())
    for kind, heard, known, also in (
        ("tag", ranges.tags, tags, anchors),
        ("anchor", ranges.anchors, list(anchors), {}),
    ):
        strange = [name for name in heard if name not in known and name not in also]
        problem = f"the site has no {kind} {listed(strange)}; it has {listed(known)}"
        if len(strange) == len(heard):
            raise InputError(problem)
        if strange:
            log.warning("skipping ranges: %s", problem)
    return site


def _fixed_senders(ranges: RangeLog) -> list[str]:
    """Where anchors range to each other, the last one only asks. Unlike a tag, it never moves."""
    if not set(ranges.tags) & set(ranges.anchors):
        return []
    links = pd.Series(ranges.range).groupby([ranges.tag, ranges.anchor])
    change = (links.quantile(0.9) - links.quantile(0.1)).groupby(level=0).median()
    return [ranges.tags[code] for code in change.index[change < STILL]]


def _natural(name: str) -> list[str]:
    """A2 comes before A10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
