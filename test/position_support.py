"""Small sites, and ranges made for them."""

import numpy as np
from scipy.spatial.transform import Rotation

from twaa_uwb_localization.correction.settings import LocateSettings
from twaa_uwb_localization.estimation.feed import Feed
from twaa_uwb_localization.estimation.rows import concatenated
from twaa_uwb_localization.pipeline import Pipeline, locate_all
from twaa_uwb_localization.records import OrientationStatus, RangeLog, Run, Trajectory
from twaa_uwb_localization.site import Beacon, Body, Mount, Site

TAG = np.array([2, 1.5, 0.8])
CEILING = [(0, 0, 2.5), (6, 0, 2.5), (6, 5, 2.5), (0, 5, 2.5)]
SPREAD = [(0, 0, 2.5), (6, 0, 0.3), (6, 5, 2.5), (0, 5, 0.3), (3, 0, 2.8), (3, 5, 0.2)]
CEILING_RANGES = [3.023, 4.598, 5.580, 4.375]
SPREAD_RANGES = [3.023, 4.301, 5.580, 4.062, 2.693, 3.689]


def site_of(anchors, height=None, arms=((0, 0, 0),), gateways=()):
    def beacons(letter, places):
        return {f"{letter}{i}": Beacon(tuple(map(float, at))) for i, at in enumerate(places)}

    tags = {f"T{i}": Mount(tuple(map(float, arm))) for i, arm in enumerate(arms)}
    return Site(beacons("A", anchors), {"robot": Body(tags, height=height)}, beacons("G", gateways))


def run_of(site, rounds, time=None, **parts):
    """`rounds` has the shape (rounds, [tags,] anchors); a masked range is missing. 10 Hz by default."""
    rounds = np.ma.asarray(rounds, float).reshape(len(rounds), -1, len(site.anchors))
    time = np.arange(len(rounds)) / 10 if time is None else np.asarray(time, float)
    index, tag, anchor = np.nonzero(~np.ma.getmaskarray(rounds))
    tags = tuple(site.bodies["robot"].tags)
    return Run(
        site, RangeLog(time[index], tag, anchor, rounds.compressed(), tags, tuple(site.anchors)), **parts
    )


def poses(time, position, yaw=0.0):
    quaternions = Rotation.from_rotvec(np.outer(np.broadcast_to(yaw, len(time)), [0, 0, 1])).as_quat()
    return Trajectory(time, np.broadcast_to(position, (len(time), 3)).astype(float), quaternions)


def loops(seconds, rate=10, start=0.0):
    """A path through most of the 6 x 5 m room, turning steadily whichever way it goes."""
    time = np.arange(int(seconds * rate)) / rate
    phase = time + start
    path = [
        3 + 2.2 * np.sin(0.35 * phase),
        2.5 + 1.8 * np.sin(0.22 * phase + 1),
        1 + 0.2 * np.sin(0.13 * phase),
    ]
    return poses(time, np.column_stack(path), 0.6 * phase + 0.3)


def sight_lines(site, truth):
    """Each anchor from each tag, in the body's frame: (rounds, tags, anchors, 3)."""
    anchors = np.array([anchor.position for anchor in site.anchors.values()])
    arms = np.array([tag.position for tag in site.bodies["robot"].tags.values()])
    turn = Rotation.from_quat(truth.orientation).as_matrix()
    in_body = np.einsum("nji,naj->nai", turn, anchors - truth.position[:, None])
    return in_body[:, None] - arms[:, None]


def walk(site, truth, noise=0.0, bias=0.0, seed=0, oriented=True):
    """A run along `truth`. `bias` is added to the ranges, or is a function of each anchor's azimuth."""
    lines = sight_lines(site, truth)
    ranges = np.linalg.norm(lines, axis=-1)
    ranges += bias(np.arctan2(lines[..., 1], lines[..., 0])) if callable(bias) else bias
    ranges += np.random.default_rng(seed).normal(0, noise, ranges.shape)
    turns = {"robot": Trajectory(truth.time, 0 * truth.position, truth.orientation)} if oriented else {}
    status = dict.fromkeys(turns, OrientationStatus.SITE)
    return run_of(
        site, ranges, truth.time, truth={"robot": truth}, orientation=turns, orientation_status=status
    )


def located(run, model=None, smooth=False, rate=None, **settings):
    return locate_all(run, model, LocateSettings(**settings), smooth=smooth, rate=rate)["robot"]


def solved(run, method="tracker"):
    """The solver's own fixes and rows, which also hold velocities and rejections."""
    track = Pipeline(run.site, None, LocateSettings(method=method)).track("robot")
    parts = [solution for _, solution in track.replay(Feed(run, "robot"))]
    return concatenated([part.fixes for part in parts]), concatenated([part.rows for part in parts])


def sigmas(fixes):
    return np.sqrt(np.diagonal(fixes.covariance, axis1=1, axis2=2))


def rms(errors):
    return np.sqrt(np.mean(np.sum(np.reshape(errors, (len(errors), -1)) ** 2, axis=1)))
