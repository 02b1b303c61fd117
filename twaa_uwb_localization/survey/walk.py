"""A log thinned to what a survey needs: a knot of the path per round, and each link's median there.

Every tag has a track of its own, so that neither its body's orientation nor its mount need be known.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from twaa_uwb_localization.records import Floats, Ints, Run
from twaa_uwb_localization.survey.givens import STILL, Distances, Givens, plausible
from twaa_uwb_localization.survey.links import (
    lasting_steps,
    with_jumps,
    without_dead_links,
    without_shared_ids,
)
from twaa_uwb_localization.survey.settings import SurveySettings
from twaa_uwb_localization.transforms import poses_at, rotate

LEAST_STEP = 0.1  # s between knots
LONGEST_GAP = 2.5  # s across which a range is interpolated
MOST_KNOTS = 5000  # more of a walk adds nothing, since the errors repeat with the place
MANY_SAMPLES, NEAREST, MOST_TURNS = 12_000, 6, 4
MOST_TRACKS = 64  # the tags with the most ranges
NEARBY = 5.0  # m within which anchors count alike for the floor
STAIRS = 31  # knots that a change of floor may take
STRETCH = 40  # knots that are kept or dropped together


@dataclass(frozen=True)
class Samples:
    """Ranges, each taken `along` the way from its knot to the `toward` knot."""

    knot: Ints
    toward: Ints
    along: Floats
    anchor: Ints
    range: Floats

    @property
    def cells(self) -> tuple[Ints, Ints]:
        """Their places in a table of knots by anchors."""
        return self.knot, self.anchor


@dataclass(frozen=True)
class Walk:
    tags: list[str]  # one per track
    track: Ints  # by knot; knots are in order of track, then time
    time: Floats
    level: Floats  # of the floor that the tag is on
    odometry: Floats  # (knots, 3): the tag in the odometry's frame, or NaN
    samples: Samples
    table: Floats  # (knots, anchors): the ranges at the knots' own times, or NaN
    steps: Floats  # likewise, by how much each has jumped since the one before
    slabs: Floats  # likewise, the floors between the two
    between: Distances  # ranges from anchor to anchor
    notices: list[str]


def thin(run: Run, givens: Givens, settings: SurveySettings) -> Walk:
    log, site, anchors = run.ranges, givens.site, pd.Index(givens.names)
    owner = site.body_of_tag()
    rows = pd.DataFrame(
        {
            "tag": log.tag,
            "anchor": anchors.get_indexer(log.anchors)[log.anchor],
            "time": log.time - log.time[0],
            "range": log.range,
        }
    )[plausible(log, settings)].query("anchor >= 0")
    carried = np.array([tag in owner for tag in log.tags])
    between = _between(rows, np.where(carried, -1, anchors.get_indexer(log.tags)))
    rows = rows[carried[rows.tag]]
    rows = rows[rows.tag.isin(rows.tag.value_counts().index[:MOST_TRACKS])]
    rows, shared = without_shared_ids(rows, givens.names)
    rows = with_jumps(rows).assign(round=rows.time // max(settings.round_timeout, LEAST_STEP))
    # While a range rises or falls, its median belongs to the median time.
    rows = rows.groupby(["tag", "round", "anchor"], as_index=False).agg(
        {"time": "median", "range": "median", "steps": "last"}
    )
    rows, dead = without_dead_links(rows, givens.names)
    rows = _sparser(_shortened(_on_floors(rows, givens)))
    rows = rows.assign(steps=lasting_steps(rows))

    rounds = rows.groupby(["tag", "round"])
    knot, time = rounds.ngroup().to_numpy(), rounds.time.mean().to_numpy()
    track, heard = pd.factorize(rounds.tag.first())
    tags = [log.tags[code] for code in heard]
    late = rows.time.to_numpy() - time[knot]
    toward = np.clip(knot + np.sign(late).astype(int), 0, len(time) - 1)
    toward = np.where(track[toward] == track[knot], toward, knot)
    along = late / np.where(toward == knot, np.inf, time[toward] - time[knot])
    samples = Samples(knot, toward, along, rows.anchor.to_numpy(), rows.range.to_numpy())

    table, odometry = np.full((len(time), len(anchors)), np.nan), np.full((len(time), 3), np.nan)
    steps = table.copy()
    table[samples.cells], steps[samples.cells] = rows.range, rows.steps
    for (code, anchor), link in rows.groupby(["tag", "anchor"]):
        own = np.flatnonzero(track == heard.get_loc(code))
        stamps = np.concatenate([[-np.inf], link.time, [np.inf]])
        own = own[np.diff(stamps)[np.searchsorted(stamps, time[own]) - 1] < LONGEST_GAP]
        table[own, anchor] = np.interp(time[own], link.time, link.range)
    for place, tag in enumerate(tags):
        if source := run.odometry.get(owner[tag]):
            poses = poses_at(source, time[track == place] + log.time[0])
            arm = np.array(site.bodies[owner[tag]].tags[tag].position)
            odometry[track == place] = poses.position + rotate(poses.orientation, arm)
    storey = rounds.storey.first().to_numpy(int)
    level, slabs = givens.levels[storey], np.abs(storey[:, None] - givens.storey).astype(float)
    return Walk(tags, track, time, level, odometry, samples, table, steps, slabs, between, shared + dead)


def _between(rows: pd.DataFrame, anchor_of_tag: Ints) -> Distances:
    ends = np.sort([anchor_of_tag[rows.tag], rows.anchor], axis=0)
    kept = (ends[0] >= 0) & (ends[0] != ends[1])
    medians = rows.range[kept].groupby(list(ends[:, kept])).median()
    first, second = (medians.index.get_level_values(level).to_numpy(int) for level in range(2))
    return Distances(first, second, medians.to_numpy())


def _on_floors(rows: pd.DataFrame, givens: Givens) -> pd.DataFrame:
    """Add the `storey` whose anchors are nearest, and leave out the stairs and lifts between two."""
    if np.ptp(givens.storey) == 0 or rows.empty:
        return rows.assign(storey=givens.storey[0])
    knots = [rows.tag, rows["round"]]
    votes = (1 / (NEARBY**2 + rows.range**2) ** 2).groupby([*knots, givens.storey[rows.anchor]]).sum()
    nearest = votes.unstack(fill_value=0.0).idxmax(axis=1).groupby(level=0)
    storey = nearest.transform(lambda own: own.rolling(STAIRS, center=True, min_periods=1).median().round())
    settled = (
        storey.groupby(level=0).transform(lambda own: own.rolling(STAIRS, center=True, min_periods=1).std())
        == 0
    )
    return rows.join(storey[settled].rename("storey"), on=["tag", "round"], how="inner")


def _sparser(rows: pd.DataFrame) -> pd.DataFrame:
    """Of many ranges, each knot keeps the shortest, and the rest take turns."""
    turns = min(len(rows) // MANY_SAMPLES + 1, MOST_TURNS)
    near = rows.range.groupby([rows.tag, rows["round"]]).rank() <= NEAREST
    return rows[near | ((rows["round"] + rows.anchor) % turns == 0)]


def _shortened(rows: pd.DataFrame) -> pd.DataFrame:
    """Of a long log, stretches spread evenly over those in which the tag moves."""
    knot = rows.groupby(["tag", "round"]).ngroup()
    if knot.nunique() <= MOST_KNOTS:
        return rows
    stretch = knot // STRETCH
    change = rows.range.groupby([stretch, rows.tag, rows.anchor]).std().groupby(level=0).median()
    moving = change.index[change > STILL] if (change > STILL).any() else change.index
    kept = moving[np.linspace(0, len(moving) - 1, MOST_KNOTS // STRETCH).astype(int)]
    return rows[stretch.isin(kept)]
