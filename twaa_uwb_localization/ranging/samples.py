"""Range errors from runs with a reference pose, thinned to what a calibration needs."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from twaa_uwb_localization.errors import InputError
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.positioning.feed import Feed, check_ids
from twaa_uwb_localization.positioning.rows import Records, blank_fixes
from twaa_uwb_localization.ranging import features as column
from twaa_uwb_localization.ranging.features import Features, describe
from twaa_uwb_localization.ranging.model import MOVED
from twaa_uwb_localization.ranging.settings import RangingSettings
from twaa_uwb_localization.ranging.stage import RangingStage
from twaa_uwb_localization.records import Bools, FixStatus, Floats, Ints, OrientationStatus, Run, Trajectory
from twaa_uwb_localization.site import Vector
from twaa_uwb_localization.transforms import poses_at, rotate

MOST_SAMPLES = 6000
STEP, TURN, PAUSE = 0.1, 0.1, 1.0  # m, rad, s: each makes a new sample of every link
ABSURD = 5.0  # m of error
LEAST_RANGES = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Samples:
    """For each link and short stretch of the path, the range with the median error."""

    features: Features  # from the reference pose
    error: Floats  # measured minus true
    anchor: Ints  # index into `Walks.anchors`
    tag: Ints
    walk: Ints
    row: Ints  # in the walk's feed

    def __len__(self) -> int:
        return len(self.error)

    def __getitem__(self, chosen: Bools | Ints) -> "Samples":
        return Samples(*(getattr(self, item.name)[chosen] for item in fields(self)))


class Walks:
    """Each body of each run that has a truth. Anchors stand where the last run that heard them says."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.anchors: dict[str, Vector] = {}
        for run in runs:
            check_ids(run)
            heard = set(run.ranges.anchors)
            self.anchors |= {name: at.position for name, at in run.site.anchors.items() if name in heard}
        self._walks = [(run, body) for run in runs for body in run.truth]
        heard_tags = (
            tag for run, body in self._walks for tag in run.site.bodies[body].tags if tag in run.ranges.tags
        )
        self.tags = list(dict.fromkeys(heard_tags))

    def samples(self) -> Samples:
        table = pd.concat([self._errors(walk) for walk in range(len(self._walks))], ignore_index=True)
        if len(table) < LEAST_RANGES:
            raise InputError(
                f"only {len(table)} ranges have a reference pose at their stamp and lie within {ABSURD:g} m of it: "
                "check that ranges and truth share a clock, a frame and the unit metres"
            )
        table = table.sort_values("error", kind="stable")
        while True:
            groups = table.groupby(["walk", "tag", "anchor", np.floor(table["progress"])], sort=False)[
                "error"
            ]
            if groups.ngroups <= MOST_SAMPLES or table["progress"].max() < 1:
                break
            table["progress"] *= 0.95 * MOST_SAMPLES / groups.ngroups
        # Between two middle ranges, alternate: always taking the lower would bias the offsets.
        middle = (groups.transform("size") - groups.ngroup() % 2) // 2
        table = table[groups.cumcount() == middle].sort_values(["walk", "row"])
        columns = [table[name].to_numpy() for name in ("error", "anchor", "tag", "walk", "row")]
        features = [self._true_features(walk, part["row"].to_numpy()) for walk, part in table.groupby("walk")]
        return Samples(np.concatenate(features), *columns)

    def estimated_features(self, samples: Samples, offsets: Network) -> Features:
        """The features as a live system has them: angles from the true position would leak the answer."""
        parts = []
        for walk in np.unique(samples.walk):
            run, body = self._walks[walk]
            if run.orientation_status.get(body) != OrientationStatus.SITE and _has_orientation(
                run.truth[body]
            ):
                turns = replace(run.truth[body], position=np.zeros_like(run.truth[body].position))
                run = replace(
                    run, orientation={body: turns}, orientation_status={body: OrientationStatus.SITE}
                )
            stage = RangingStage(run.site, body, offsets, RangingSettings())
            for rows, bearings, chosen in _chunks(Feed(run, body), samples.row[samples.walk == walk]):
                stage.correct(rows)
                parts.append(stage.features(rows, bearings)[chosen])
        return np.concatenate(parts)

    def _errors(self, walk: int) -> pd.DataFrame:
        run, body = self._walks[walk]
        anchors = np.array(
            [list(self.anchors).index(a) if a in self.anchors else -1 for a in run.site.anchors]
        )
        tags = np.array([self.tags.index(t) if t in self.tags else -1 for t in run.site.bodies[body].tags])
        time, progress = _progress(run.truth[body])
        if (
            not _has_orientation(run.truth[body])
            and run.orientation_status.get(body) != OrientationStatus.SITE
        ):
            log.warning("%s: the truth has no orientation, so nothing that depends on it is learned", body)
        parts = []
        for rows, _ in Feed(run, body):
            features = self._describe(walk, rows)
            error = np.where(
                features[:, column.PLACE_DOUBT] < np.inf, rows["range"] - features[:, column.DISTANCE], np.nan
            )
            error[~(rows["range"] > 0)] = np.nan
            parts.append(
                (error, anchors[rows["anchor"]], tags[rows["tag"]], np.interp(rows["time"], time, progress))
            )
        names = ["error", "anchor", "tag", "progress"]
        table = pd.DataFrame(
            dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=False)), columns=names
        )
        return table.assign(walk=walk, row=table.index)[table["error"].abs() < ABSURD]

    def _true_features(self, walk: int, wanted: Ints) -> Features:
        chunks = _chunks(Feed(*self._walks[walk]), wanted)
        return np.concatenate([self._describe(walk, rows[chosen]) for rows, _, chosen in chunks])

    def _describe(self, walk: int, rows: Records) -> Features:
        """Features from the reference pose. Where there is none, the place's doubt is infinite."""
        run, body = self._walks[walk]
        truth, time = run.truth[body], rows["time"].copy()
        poses = poses_at(truth, time)
        known = np.isfinite(poses.position[:, 0])
        if _has_orientation(truth):
            rows["orientation"][known], rows["orientation_status"] = (
                poses.orientation[known],
                OrientationStatus.SITE,
            )
        fixes = blank_fixes(len(rows))
        fixes["time"], fixes["position"], fixes["covariance"] = time, poses.position, 0.0
        fixes["velocity"] = (
            np.nan_to_num(poses_at(truth, time + 0.1).position - poses_at(truth, time - 0.1).position) / 0.2
        )
        fixes["status"] = np.where(known, FixStatus.OK, FixStatus.NO_FIX)
        places = np.array([anchor.position for anchor in run.site.anchors.values()], float)
        final = np.array(
            [self.anchors.get(name, anchor.position) for name, anchor in run.site.anchors.items()]
        )
        tags = run.site.bodies[body].tags.values()
        arms, mounts = (
            np.array([tag.position for tag in tags], float),
            np.array([tag.orientation for tag in tags], float),
        )
        moved = np.linalg.norm(places - final, axis=1) > MOVED
        features = describe(rows, fixes, np.arange(len(rows)), places, arms, mounts, moved)
        features[~known, column.PLACE_DOUBT] = np.inf
        return features


def _chunks(feed: Feed, wanted: Ints) -> Iterator[tuple[Records, Records, Ints]]:
    """The feed's chunks, each with the places in it of the wanted rows."""
    start = 0
    for rows, bearings in feed:
        yield rows, bearings, wanted[(wanted >= start) & (wanted < start + len(rows))] - start
        start += len(rows)


def _has_orientation(truth: Trajectory) -> bool:
    """A reference that only knows positions is written with the identity throughout."""
    return bool(truth.orientation[:, :3].any())


def _progress(truth: Trajectory) -> tuple[Floats, Floats]:
    """How many samples' worth the body has moved, turned and waited by each time."""
    chosen = np.unique(np.floor((truth.time - truth.time[0]) * 10), return_index=True)[
        1
    ]  # 10 Hz hides jitter
    chosen = np.union1d(chosen, [len(truth.time) - 1])
    forward = rotate(truth.orientation[chosen], np.array([1.0, 0.0, 0.0]))
    scaled = np.column_stack([truth.position[chosen] / STEP, forward / TURN, truth.time[chosen] / PAUSE])
    return truth.time[chosen], np.concatenate(
        [[0.0], np.linalg.norm(np.diff(scaled, axis=0), axis=1).cumsum()]
    )
