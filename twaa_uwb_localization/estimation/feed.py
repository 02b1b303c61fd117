"""A recorded run as the rows and samples that the nodes would have seen, one body and chunk at a time."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise

import numpy as np

from twaa_uwb_localization.errors import InputError, listed
from twaa_uwb_localization.estimation.rows import (
    BEARING,
    EXTERNAL,
    IMU,
    ODOMETRY,
    SAMPLE,
    blank_ranges,
    in_order,
    joined,
    samples_of,
    taken,
)
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.records import BearingStatus, Floats, Ints, RangeLog, Run, TdoaLog
from twaa_uwb_localization.transforms import orientations_at

CHUNK = 16384  # rows of any one kind
LS_NEEDS_RANGES = "ls solves rounds of ranges, and there are only external positions: use the method tracker"

log = logging.getLogger(__name__)


def check_ids(run: Run) -> None:
    """Name the ids that the site lacks. Their ranges are skipped, unless nothing else is left or right."""
    logs = _logs(run)
    for kind, found, known in (
        ("tag", [name for each in logs for name in each.tags], run.site.body_of_tag()),
        ("anchor", [name for each in logs for name in each.anchors], run.site.anchors),
    ):
        unknown = [repr(name) for name in found if name not in known]
        problem = f"the site has no {kind} {listed(unknown)}; it has {listed([*map(repr, known)]) or 'none'}"
        first = _other_first_number(found, known)
        if first is not None:
            problem += (
                f". The ids look numbered from {first} where the site's start at {1 - first}: "
                "renumber one or the other"
            )
        if len(unknown) == len(found) or (first is not None and kind == "anchor"):
            raise InputError(problem if unknown else "there are no ranges")
        if unknown:
            log.warning("skipping ranges: %s", problem)


def _other_first_number(found: Iterable[str], known: Iterable[str]) -> int | None:
    """0 or 1, if the ids are just the known ones, but counted from that and not from the other."""
    parts = [[re.fullmatch(r"(.*?)([0-9]+)", name) for name in names] for names in (found, known)]
    if not all(each and all(each) for each in parts):
        return None
    theirs, ours = ({(part[1], int(part[2])) for part in each if part} for each in parts)
    first = min(number for _, number in theirs)
    is_shifted = first <= 1 and {(stem, number + 1 - 2 * first) for stem, number in theirs} == ours
    return first if is_shifted else None


def checked(run: Run, method: str) -> Run:
    """The run less what the method cannot use. It needs ranges, or else external positions."""
    if _logs(run) or not run.external:
        check_ids(run)
    elif method == "ls":
        raise InputError(LS_NEEDS_RANGES)
    return replace(run, external={}) if method == "ls" else run


def _logs(run: Run) -> list[RangeLog | TdoaLog]:
    return [each for each in (run.ranges, run.tdoa) if each is not None and len(each.time)]


class Feed:
    """Chunks of one body's RANGE rows, each with the SAMPLE rows up to its end."""

    def __init__(self, run: Run, body: str) -> None:
        self._run, self._body = run, body
        self._sources = [_Source(each, run, body) for each in _logs(run)]
        self._bearings = _tracked_bearings(run, body)
        self._external = run.external.get(body)
        self._placing = [each.time for each in (*self._sources, self._external) if each and len(each.time)]
        self.cuts = [-np.inf, np.inf]
        for each in (*self._sources, self._external, run.imu.get(body), run.odometry.get(body)):
            if each is not None:
                self.cut(each.time[CHUNK::CHUNK])

    def cut(self, stamps: Floats) -> None:
        """End chunks at these stamps too."""
        self.cuts = np.union1d(self.cuts, stamps).tolist()

    def __len__(self) -> int:
        """The count of ranges and external positions."""
        return sum(map(len, self._placing))

    def __iter__(self) -> Iterator[tuple[Records, Records]]:
        return (self.between(after, until) for after, until in pairwise(self.cuts))

    def between(self, after: float, until: float) -> tuple[Records, Records]:
        return self.rows(after, until), self.samples(after, until)

    @property
    def span(self) -> tuple[float, float]:
        """The stamps of the first range or position, and of the last of those, the IMU and the odometry."""
        others = (self._run.imu.get(self._body), self._run.odometry.get(self._body))
        ends = [*self._placing, *(each.time for each in others if each is not None and len(each.time))]
        return min(time[0] for time in self._placing), max(time[-1] for time in ends)

    @property
    def last_position(self) -> float:
        """The stamp to settle at in the end, so that no external position is left."""
        return self._external.time.max(initial=-np.inf) if self._external else -np.inf

    def rows(self, after: float, until: float) -> Records:
        rows = reduce(joined, (source.rows(after, until) for source in self._sources), blank_ranges(0))
        if len(self._sources) > 1:
            rows = taken(rows, np.argsort(rows["time"], kind="stable"))
        if poses := self._run.orientation.get(self._body):
            orientation = orientations_at(poses, rows["time"].copy())
            known = np.flatnonzero(np.isfinite(orientation[:, 3]))
            rows["orientation"][known] = orientation[known]
            rows["orientation_status"][known] = self._run.orientation_status[self._body]
        return rows

    def samples(self, after: float, until: float) -> Records:
        parts = [self._bearings[_part(self._bearings["time"], after, until)]]
        if imu := self._run.imu.get(self._body):
            part = _part(imu.time, after, until)
            force, rate = imu.acceleration[part], imu.angular_rate[part]
            samples = samples_of(
                IMU, imu.time[part], acceleration=force, angular_rate=rate, position=imu.position
            )
            parts.append(taken(samples, np.flatnonzero(np.isfinite(force + rate).all(axis=1))))
        if poses := self._run.odometry.get(self._body):
            part = _part(poses.time, after, until)
            position, orientation = poses.position[part], poses.orientation[part]
            parts.append(samples_of(ODOMETRY, poses.time[part], position=position, orientation=orientation))
        if given := self._external:
            part = _part(given.time, after, until)
            position, sigma = given.position[part], np.nan_to_num(given.sigma[part])
            parts.append(samples_of(EXTERNAL, given.time[part], position=position, sigma=sigma))
        return in_order(reduce(joined, parts))


class _Source:
    """One body's part of a log of ranges or of differences."""

    def __init__(self, measured: RangeLog | TdoaLog, run: Run, body: str) -> None:
        self._log = measured
        self._tags = _indices(measured.tags, list(run.site.bodies[body].tags))
        self._anchors = _indices(measured.anchors, list(run.site.anchors))
        own = (self._tags >= 0)[measured.tag] & (self._anchors >= 0)[measured.anchor]
        if isinstance(measured, TdoaLog):
            own &= (self._anchors >= 0)[measured.reference] & (measured.anchor != measured.reference)
        self._members = np.flatnonzero(own).astype(np.int32)
        self.time = measured.time if own.all() else measured.time[own]

    def rows(self, after: float, until: float) -> Records:
        measured, members = self._log, self._members[_part(self.time, after, until)]
        rows = blank_ranges(len(members))
        rows["tag"], rows["anchor"] = (
            self._tags[measured.tag[members]],
            self._anchors[measured.anchor[members]],
        )
        if isinstance(measured, TdoaLog):
            rows["reference"], rows["range"] = (
                self._anchors[measured.reference[members]],
                measured.difference[members],
            )
        for name in ("time", "range", "rx_power", "first_path_power", "ends_round"):
            if (column := getattr(measured, name, None)) is not None:
                rows[name] = column[members]
        return rows


def _part(time: Floats, after: float, until: float) -> slice:
    return slice(*np.searchsorted(time, [after, until], side="right"))


def _tracked_bearings(run: Run, body: str) -> Records:
    """An unnamed body is the site's only one."""
    heard, site = run.bearings, run.site
    if heard is None:
        return np.empty(0, SAMPLE)
    own = (heard.body == body) | ((heard.body == "") & (len(site.bodies) == 1))
    members = np.flatnonzero(own & (heard.status == BearingStatus.TRACKING) & np.isfinite(heard.angle))
    members = members[np.argsort(heard.time[members], kind="stable")]
    names, codes = np.unique(heard.gateway[members], return_inverse=True)
    index = site.gateway_index()
    known = np.array([index.get(name, -1) for name in names], np.int32)
    if (known < 0).any():
        log.warning(
            "skipping bearings: the site has no gateway %s", listed([*map(repr, names[known < 0].tolist())])
        )
    gateway = known[codes]
    members, gateway = members[gateway >= 0], gateway[gateway >= 0]
    places = np.reshape([each.position for each in site.gateways.values()], (-1, 3))
    columns = {name: getattr(heard, name)[members] for name in ("angle", "sigma", "planar")}
    return samples_of(BEARING, heard.time[members], gateway=gateway, position=places[gateway], **columns)


def _indices(names: Sequence[str], known: Sequence[str]) -> Ints:
    index = {name: i for i, name in enumerate(known)}
    return np.array([index.get(name, -1) for name in names], np.int32)
