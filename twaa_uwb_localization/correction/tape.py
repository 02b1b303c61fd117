"""Offsets from a tag that stands still, at a known place or at a taped distance from an anchor."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from twaa_uwb_localization.correction.model import Offsets, offsets_network
from twaa_uwb_localization.correction.offsets import fit_offsets, robust_sigma
from twaa_uwb_localization.correction.samples import ABSURD, LEAST_RANGES, Samples, Walks
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.records import Floats, RangeLog, Run, Trajectory
from twaa_uwb_localization.site import IDENTITY, Beacon, Body, Mount, Site, Vector

STILL = 0.2  # m: a range that wanders further is not that of a standing tag
UNLIKE = 0.25  # m from the other anchors' offsets: only a cheap kit's differ so
IMPLAUSIBLE = 0.8  # m: and no kit's by this

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stand:
    """A log of one tag's antenna at `place` among these anchors. Other anchors' ranges are left out."""

    name: str
    ranges: RangeLog
    tag: str
    place: Vector
    anchors: dict[str, Beacon]

    @classmethod
    def taped(cls, name: str, ranges: RangeLog, tag: str, anchor: str, distance: float) -> "Stand":
        return cls(name, ranges, tag, (distance, 0.0, 0.0), {anchor: Beacon((0.0, 0.0, 0.0))})


def in_metres(stand: Stand) -> Stand:
    """Ranges that are all whole numbers are in the unit in which they match the known distances."""
    ranges = stand.ranges
    places = [stand.anchors.get(name, Beacon((np.nan,) * 3)).position for name in ranges.anchors]
    distance = np.linalg.norm(np.subtract(places, stand.place), axis=1)[ranges.anchor]
    rows = (ranges.tag == ranges.tags.index(stand.tag)) & (ranges.range > 0) & np.isfinite(distance)
    if rows.any() and not np.any(ranges.range[rows] % 1):
        sizes = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
        misses = {unit: np.abs(ranges.range[rows] * size - distance[rows]) for unit, size in sizes.items()}
        fitting = [unit for unit, miss in misses.items() if np.median(miss / distance[rows]) < 0.5]
        if fitting and (unit := fitting[0]) != "m":
            log.warning("%s: the ranges are taken as %s, which fits the distance", stand.name, unit)
            return replace(stand, ranges=replace(ranges, range=ranges.range * sizes[unit]))
    return stand


def calibrate_standing(stands: list[Stand], placed: bool) -> tuple[Network, Offsets, Samples]:
    """Unless the anchors were `placed` in a site, the model holds wherever they are put."""
    walks = Walks([_as_run(stand) for stand in stands])
    offsets = fit_offsets(walks, np.ones(len(walks.samples), bool))
    for name, offset in offsets.anchors.items():
        if abs(offset) > UNLIKE:
            problem = (
                f"the offset of {name} is {offset:+.2f} m from the others': check "
                f"{'the place of the tag, and the anchors in the site file' if placed else 'the distances'}"
            )
            if abs(offset) > IMPLAUSIBLE:
                raise InputError(problem)
            log.warning("%s", problem)
    places = walks.places if placed else {name: [] for name in walks.places}
    return offsets_network(offsets, places), offsets, walks.samples


def _as_run(stand: Stand) -> Run:
    ranges = stand.ranges
    usable = (ranges.tag == ranges.tags.index(stand.tag)) & (ranges.range > 0) & np.isfinite(ranges.range)
    heard = [name for name in ranges.anchors if name in stand.anchors]
    rows = np.flatnonzero(usable & np.isin(ranges.anchor, [ranges.anchors.index(name) for name in heard]))
    if len(rows) < LEAST_RANGES:
        raise InputError(
            f"{stand.name} has {len(rows)} ranges from {stand.tag} to {', '.join([*stand.anchors][:10])}, "
            f"and {LEAST_RANGES} are needed; its anchors are {', '.join(ranges.anchors[:10]) or 'none'}"
        )
    codes, anchor = np.unique(ranges.anchor[rows], return_inverse=True)
    names, time = tuple(ranges.anchors[code] for code in codes), ranges.time[rows]
    for index, name in enumerate(names):
        _check(stand, name, ranges.range[rows][anchor == index])
    own = RangeLog(time, np.zeros_like(anchor), anchor, ranges.range[rows], (stand.tag,), names)
    stamps = np.unique(time)
    truth = Trajectory(stamps, np.tile(stand.place, (len(stamps), 1)), np.tile(IDENTITY, (len(stamps), 1)))
    return Run(Site(stand.anchors, {stand.tag: Body({stand.tag: Mount()})}), own, {stand.tag: truth})


def _check(stand: Stand, anchor: str, ranges: Floats) -> None:
    medians = [np.median(part) for part in np.array_split(ranges, min(max(len(ranges) // 10, 1), 10))]
    usual, noise = np.median(ranges), robust_sigma(np.diff(ranges)) if len(ranges) > 1 else 0.0
    if robust_sigma(np.array(medians) - usual) > STILL + noise / 2:
        raise InputError(
            f"{stand.name}: the range to {anchor} wanders from {min(medians):.2f} to {max(medians):.2f} m: "
            "the tag must stand still, in clear sight"
        )
    distance = np.linalg.norm(np.subtract(stand.place, stand.anchors[anchor].position))
    if abs(usual - distance) > ABSURD / 2:
        raise InputError(
            f"{stand.name}: {anchor} reads {usual:.2f} m at a distance of {distance:.2f} m: "
            "check that both are in metres or give --range-unit, and that the firmware sets an antenna delay"
        )
