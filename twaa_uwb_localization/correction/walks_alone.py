"""Calibrating with no truth: the offsets, and with a map its walls' delays, from our own smoothed tracks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from twaa_uwb_localization.building.walls import Walls
from twaa_uwb_localization.correction.building_fit import MOST_PATHS, crosses_walls, of_walls, shared_walls
from twaa_uwb_localization.correction.features import DISTANCE, PLACE, PLACE_DOUBT, UNKNOWN, Layout, describe
from twaa_uwb_localization.correction.model import Offsets, Places, offsets_network, with_building
from twaa_uwb_localization.correction.offsets import track_offsets
from twaa_uwb_localization.correction.replay import Replay
from twaa_uwb_localization.correction.samples import LONGEST
from twaa_uwb_localization.correction.wall_delays import Paths, Pieces, fit_walls
from twaa_uwb_localization.estimation.rows import blank_fixes
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.records import FixStatus, Floats, Run

MOMENT = 0.3  # s: ranges within this share one error of the track


class Learned(NamedTuple):
    network: Network
    offsets: Offsets
    sigmas: dict[str, float]  # of the anchors' offsets, where the tracker gives them
    wall_delays: Floats | None


def calibrate_walks(runs: Sequence[Run], progress: Callable[[], object] = lambda: None) -> Learned:
    """`progress` is called for each run's each body, and at the end."""
    walls, coarseness = shared_walls(runs), []
    tables: list[pd.DataFrame] = []
    for run in runs:
        for body in run.site.bodies:
            replay = Replay(run, body)
            replay.check_ranges()
            replay.check_ids()
            if (walls.density.any() or len(walls.storeys) > 1) and len(replay.feed):
                tables.append(_tracked(replay).assign(walk=len(tables)))
                coarseness.append(replay.coarseness)
            progress()
    places = {name: [anchor.position] for run in runs for name, anchor in run.site.anchors.items()}
    learned = _of_walls(walls, pd.concat(tables), places, float(np.median(coarseness))) if tables else None
    if learned is None:
        offsets, sigmas = track_offsets(runs)
        learned = Learned(offsets_network(offsets, places), offsets, sigmas, None)
    progress()
    return learned


def _of_walls(walls: Walls, table: pd.DataFrame, places: Places, coarseness: float) -> Learned | None:
    """None if the paths met no walls."""
    table = table.sort_values("error", kind="stable")
    groups = table.groupby(["walk", "moment", "anchor", "tag"])["error"]
    table = table[groups.cumcount() == (groups.transform("size") - groups.ngroup() % 2) // 2]
    table = table[table["moment"] % (len(table) // MOST_PATHS + 1) == 0]
    (anchor, anchors), (tag, tags) = (pd.factorize(table[name], sort=True) for name in ("anchor", "tag"))
    start, end = (table[[side + axis for axis in "xyz"]].to_numpy(float) for side in ("tag ", "anchor "))
    moment = table.groupby(["walk", "moment"]).ngroup().to_numpy()
    paths = Paths(start, end, table["error"].to_numpy(float), anchor, tag, moment)
    if not len(table) or not crosses_walls(walls, paths):
        return None
    fit = fit_walls(Pieces(walls), paths, coarseness)
    common = fit.common + fit.anchors.mean() + fit.tags.mean()
    by_anchor, by_tag = (
        dict(zip(names, (values - values.mean()).tolist(), strict=True))
        for names, values in ((anchors, fit.anchors), (tags, fit.tags))
    )
    offsets = Offsets(float(common), by_anchor, by_tag, 0.0)
    building = of_walls(walls, fit, paths.distance.max(), len(anchors), coarseness)
    return Learned(with_building(offsets_network(offsets, places), building), offsets, {}, fit.delays)


def _tracked(replay: Replay) -> pd.DataFrame:
    """Each range against the smoothed track, where that is sound."""
    site, track = replay.run.site, replay.smoothed()
    layout, tables = Layout.of(site, replay.body), []
    names, tags = np.array([*site.anchors], object), np.array([*site.bodies[replay.body].tags], object)
    for rows, _ in replay.feed:
        rows = rows[(rows["reference"] < 0) & (rows["range"] > 0) & np.isfinite(rows["range"])]
        fixes = blank_fixes(len(rows))
        if len(track):
            near = track[np.minimum(np.searchsorted(track["time"], rows["time"]), len(track) - 1)]
            for name in ("time", "position", "covariance", "orientation", "yaw", "yaw_sigma", "status"):
                fixes[name] = near[name]
        rows["orientation_status"] = 0  # the track has the whole attitude
        features = describe(rows, fixes, *layout, np.zeros(len(names), bool))
        end, error = layout.anchors[rows["anchor"]], rows["range"] - features[:, DISTANCE]
        table = pd.DataFrame(
            np.column_stack([end + features[:, PLACE : PLACE + 3], end, error, rows["time"] // MOMENT]),
            columns=[*(side + axis for side in ("tag ", "anchor ") for axis in "xyz"), "error", "moment"],
        ).assign(anchor=names[rows["anchor"]], tag=tags[rows["tag"]])
        sound = ~np.isin(fixes["status"], [FixStatus.INCONSISTENT, FixStatus.COASTING])
        tables.append(table[sound & (features[:, PLACE_DOUBT] < UNKNOWN) & (np.abs(error) < LONGEST)])
    return pd.concat(tables)
