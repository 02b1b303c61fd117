"""Range errors from runs with a reference pose, thinned to what a calibration needs."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from twaa_uwb_localization.correction.features import DISTANCE, PLACE, PLACE_DOUBT, Features, Layout, describe
from twaa_uwb_localization.correction.misfit import Sightings
from twaa_uwb_localization.correction.model import MOVED, Places
from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.correction.stage import RangingStage
from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.estimation.feed import Feed, check_ids
from twaa_uwb_localization.estimation.rows import blank_fixes, joined
from twaa_uwb_localization.estimation.solver import Solver
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.records import Bools, FixStatus, Floats, Ints, OrientationStatus, Run, Trajectory
from twaa_uwb_localization.site import IDENTITY
from twaa_uwb_localization.transforms import has_orientation, poses_at, rotate

MOST_SAMPLES = 6000
STEP, TURN, PAUSE = 0.1, 0.1, 1.0  # m, rad, s: each makes a new sample of every link
ABSURD, LONGEST = 5.0, 50.0  # m of error: in clear sight, and of a path round a building
LEAST_RANGES = 20


@dataclass(frozen=True)
class Samples:
    """For each link and short stretch of the path, the range with the median error. In order of time."""

    features: Features  # from the reference pose
    error: Floats  # measured minus true
    anchor: Ints  # index into `Walks.places`
    spot: Ints  # index into all its positions, one anchor's after another's
    tag: Ints  # index into `Walks.tags`
    walk: Ints
    row: Ints  # in the walk's feed

    def __len__(self) -> int:
        return len(self.error)

    def __getitem__(self, chosen: Bools | Ints) -> "Samples":
        return Samples(*(getattr(self, item.name)[chosen] for item in fields(self)))


class Walks:
    """The samples of each body that has a truth, and the devices that they come from."""

    def __init__(self, runs: Sequence[Run], longest: float = ABSURD, most: int = MOST_SAMPLES) -> None:
        for run in runs:
            check_ids(run)
        self._walks = [(run, body) for run in runs for body in run.truth]
        table = pd.concat([self._errors(walk) for walk in range(len(self._walks))], ignore_index=True)
        table = table[table["error"] < longest]
        if len(table) < LEAST_RANGES:
            raise InputError(
                f"only {len(table)} ranges have a reference pose at their stamp and lie within {ABSURD:g} m "
                "of it: check that ranges and truth share a clock, a frame and the unit metres"
            )
        self.places: Places = {}
        self.tags: list[str] = []
        table = _thinned(table, most)
        self._stamps, self._site_anchor = table["time"].to_numpy(), table["anchor"].to_numpy()
        features = [self._true_features(walk, part["row"].to_numpy()) for walk, part in table.groupby("walk")]
        walk, row, error = (table[name].to_numpy() for name in ("walk", "row", "error"))
        self.samples = Samples(np.concatenate(features), error, *self._devices(table), walk, row)

    @property
    def anchor_of_spot(self) -> Ints:
        return np.repeat(np.arange(len(self.places)), [len(spots) for spots in self.places.values()])

    def fewer(self, error: Floats) -> tuple["Walks", Ints]:
        """As many samples as a pattern needs, with these errors; and which they are."""
        chosen = np.sort(np.random.default_rng(0).permutation(len(error))[:MOST_SAMPLES])
        walks = copy(self)
        walks.samples = replace(self.samples, error=error)[chosen]
        walks._stamps, walks._site_anchor = self._stamps[chosen], self._site_anchor[chosen]
        return walks, chosen

    def sightings(self) -> Iterator[tuple[str, Sightings]]:
        """Each walk's samples in the terms of its own site, and a name for the walk if there are several."""
        for walk in np.unique(self.samples.walk):
            (run, body), own = self._walks[walk], self.samples.walk == walk
            anchors, anchor = Layout.of(run.site, body).anchors, self._site_anchor[own]
            features = self.samples.features[own]
            tag = features[:, PLACE : PLACE + 3] + anchors[anchor]
            ranges = features[:, DISTANCE] + self.samples.error[own]
            name = f"{run.inputs[0] if run.inputs else f'walk {walk + 1}'}, {body}: " * (len(self._walks) > 1)
            names = list(run.site.anchors)
            yield name, Sightings(self._stamps[own], tag, anchor, ranges, names, anchors, run.truth[body])

    def estimated_features(self, offsets: Network) -> Features:
        """The features as a live system has them: angles from the true position would leak the answer."""
        parts = []
        for walk in np.unique(self.samples.walk):
            run, body = self._walks[walk]
            if run.orientation_status.get(body) != OrientationStatus.SITE and has_orientation(
                run.truth[body]
            ):
                turns = replace(run.truth[body], position=np.zeros_like(run.truth[body].position))
                run = replace(
                    run, orientation={body: turns}, orientation_status={body: OrientationStatus.SITE}
                )
            settings, latest = LocateSettings(), blank_fixes(1)
            stage, solver = RangingStage(run.site, body, offsets, settings), Solver(run.site, body, settings)
            for rows, samples, chosen in _chunks(
                Feed(run, body), self.samples.row[self.samples.walk == walk]
            ):
                stage.correct(rows, latest)
                wanted = rows[chosen]
                solver.feed(samples)
                fixes = joined(latest, solver.add(rows).fixes)
                before, latest = np.searchsorted(fixes["time"][1:], wanted["time"]), fixes[-1:]
                parts.append(stage.features(wanted, fixes[before]))
        return np.concatenate(parts)

    def _devices(self, table: pd.DataFrame) -> tuple[Ints, Ints, Ints]:
        """List the devices, and return each sample's anchor, spot and tag among them."""
        anchor, spot, tag = np.empty((3, len(table)), np.int64)
        for (walk, site_anchor, body_tag), members in table.groupby(
            ["walk", "anchor", "tag"]
        ).indices.items():
            run, body = self._walks[walk]
            name, beacon = list(run.site.anchors.items())[site_anchor]
            spots = self.places.setdefault(name, [])
            near = [index for index, at in enumerate(spots) if math.dist(at, beacon.position) <= MOVED]
            spots += [] if near else [beacon.position]
            tag_name = list(run.site.bodies[body].tags)[body_tag]
            self.tags += [] if tag_name in self.tags else [tag_name]
            anchor[members], tag[members] = list(self.places).index(name), self.tags.index(tag_name)
            spot[members] = near[0] if near else len(spots) - 1
        return anchor, spot + np.searchsorted(self.anchor_of_spot, anchor), tag

    def _errors(self, walk: int) -> pd.DataFrame:
        run, body = self._walks[walk]
        time, progress = _progress(run.truth[body])
        parts = [np.empty((0, 5))]
        for rows, _ in Feed(run, body):
            features = self._describe(walk, rows)
            usable = np.isfinite(features[:, PLACE_DOUBT]) & (rows["range"] > 0) & (rows["reference"] < 0)
            error = np.where(usable, rows["range"] - features[:, DISTANCE], np.nan)
            along = np.interp(rows["time"], time, progress)
            parts.append(np.column_stack([error, along, rows["time"], rows["anchor"], rows["tag"]]))
        table = pd.DataFrame(np.concatenate(parts), columns=["error", "progress", "time", "anchor", "tag"])
        table = table.astype({"anchor": int, "tag": int}).assign(walk=walk, row=table.index)
        return table[table["error"] > -ABSURD]

    def _true_features(self, walk: int, wanted: Ints) -> Features:
        chunks = _chunks(Feed(*self._walks[walk]), wanted)
        return np.concatenate([self._describe(walk, rows[chosen]) for rows, _, chosen in chunks])

    def _describe(self, walk: int, rows: Records) -> Features:
        """Features from the reference pose. Where there is none, the place's doubt is infinite."""
        run, body = self._walks[walk]
        truth, time = run.truth[body], rows["time"].copy()
        poses = poses_at(truth, time)
        known = np.isfinite(poses.position[:, 0])
        if has_orientation(truth):
            rows["orientation"][known] = poses.orientation[known]
            rows["orientation_status"] = OrientationStatus.SITE
        fixes = blank_fixes(len(rows))
        fixes["time"], fixes["position"], fixes["covariance"] = time, poses.position, 0.0
        ahead, behind = (poses_at(truth, time + shift).position for shift in (0.1, -0.1))
        fixes["velocity"] = np.nan_to_num(ahead - behind) / 0.2
        fixes["status"] = np.where(known, FixStatus.OK, FixStatus.NO_FIX)
        fixes["orientation"] = IDENTITY
        features = describe(rows, fixes, *Layout.of(run.site, body), np.zeros(len(run.site.anchors), bool))
        features[~known, PLACE_DOUBT] = np.inf
        return features


def _thinned(table: pd.DataFrame, most: int) -> pd.DataFrame:
    table = table.sort_values("error", kind="stable")
    while True:
        groups = table.groupby(["walk", "tag", "anchor", np.floor(table["progress"])], sort=False)["error"]
        if groups.ngroups <= most or table["progress"].max() < 1:
            break
        table["progress"] *= 0.95 * most / groups.ngroups
    # Between two middle ranges, alternate: always taking the lower would bias the offsets.
    middle = (groups.transform("size") - groups.ngroup() % 2) // 2
    return table[groups.cumcount() == middle].sort_values(["walk", "row"])


def _chunks(feed: Feed, wanted: Ints) -> Iterator[tuple[Records, Records, Ints]]:
    """The feed's chunks, each with the places in it of the wanted rows."""
    start = 0
    for rows, samples in feed:
        yield rows, samples, wanted[(wanted >= start) & (wanted < start + len(rows))] - start
        start += len(rows)


def _progress(truth: Trajectory) -> tuple[Floats, Floats]:
    """How many samples' worth the body has moved, turned and waited by each time."""
    tenths = np.floor((truth.time - truth.time[0]) * 10)  # at its full rate the reference's jitter adds up
    chosen = np.union1d(np.unique(tenths, return_index=True)[1], [len(truth.time) - 1])
    forward = rotate(truth.orientation[chosen], np.array([1.0, 0.0, 0.0]))
    scaled = np.column_stack([truth.position[chosen] / STEP, forward / TURN, truth.time[chosen] / PAUSE])
    steps = np.linalg.norm(np.diff(scaled, axis=0), axis=1)
    return truth.time[chosen], np.concatenate([[0.0], steps.cumsum()])
