"""Do a site's maps lie where its ranges say that the walls are?

Each snapshot's position is fitted afresh, so a map earns nothing from the track that it has bent.
"""

import math
from itertools import product

import numpy as np

from twaa_uwb_localization.building.walls import walls_of
from twaa_uwb_localization.findings.snapshots import SNAPSHOT, Snapshots, predicted, readings_of
from twaa_uwb_localization.records import Floats
from twaa_uwb_localization.site import Site

MOST_SNAPSHOTS = 256
LEAST_PLACES = 25  # squares of a metre that the bodies have been in
USUAL_ERROR = 0.3  # m: a range that is off by more counts for less
STEPS = (1.6, 0.8, 0.4, 0.2)  # m, of the search
AXES = np.vstack([np.eye(4), -np.eye(4)])
LEAST_MOVE = 0.5  # m: a map that is nearer to its place serves as well
LEAST_GAIN = 0.17  # in the correlation, for a map to be doubted
CHANCE = 1.6  # likewise, over the root of the count of places: the search gains so much on noise
LEAST_FIT = 0.35  # a correlation below which the walls say too little of the ranges, as with Wi-Fi
GOOD_FIT = 0.65  # a correlation at which the move that was found is worth telling
LEAST_EXCESS = 0.08  # m RMS: ranges that agree better show nothing of the walls


class MapCheck:
    """It judges each time that its snapshots have grown by half, until it has enough."""

    def __init__(self, site: Site) -> None:
        self._site, self._snapshots, self._judged = site, np.empty(0, SNAPSHOT), 0
        self._has_maps, self.words = any(floor.map for floor in site.storeys), ""

    @property
    def room(self) -> int:
        return self._has_maps * (MOST_SNAPSHOTS - len(self._snapshots))

    def add(self, snapshots: Snapshots) -> None:
        """One for each square of a metre, since a body that stands shows nothing new."""
        known = np.isfinite(snapshots["position"][:, 0]) & (snapshots["readings"]["anchor"][:, 3] >= 0)
        both = np.concatenate([self._snapshots, snapshots[known]])
        first = np.unique(both["position"] // (1, 1, 3), axis=0, return_index=True)[1]
        self._snapshots = both[np.sort(first)][:MOST_SNAPSHOTS]
        if len(self._snapshots) >= max(LEAST_PLACES, 1.5 * self._judged):
            self._judged, self.words = len(self._snapshots), describe(Overlay(self._site, self._snapshots))


class Overlay:
    """A move of the map is four lengths: along x and y, and its turn and its growth at the site's radius."""

    def __init__(self, site: Site, snapshots: Snapshots) -> None:
        readings, position = readings_of(snapshots), snapshots["position"]
        places = np.array([anchor.position for anchor in site.anchors.values()])
        self._walls, self._used = walls_of(site), readings["anchor"] >= 0
        self._tags, self._differs = position[:, None] + readings["arm"], readings["reference"] >= 0
        self._ends = places[readings["anchor"]], places[readings["reference"]]
        flat = self._ends[0][self._used] @ [1, 1j, 0]
        self._middle, self.radius = flat.mean(), max(float(flat.std()), 1.0)

        distance = predicted(readings, places, position)
        excess = np.where(self._used, readings["value"] + readings["delay"] - distance, 0.0)
        self._root = self._used / np.hypot(1, excess / USUAL_ERROR / 2) ** 2
        away = [
            (self._tags - end) / (np.linalg.norm(self._tags - end, axis=2)[..., None] + 1e-9)
            for end in self._ends
        ]
        self._moves = np.linalg.qr(
            (away[0] - self._differs[..., None] * away[1])[..., :2] * self._root[..., None]
        )[0]
        shared = np.column_stack([self._apart((~self._differs).astype(float)), self._apart(distance)])
        self._shared = shared, np.linalg.pinv(shared)  # an offset and a scale
        self._excess = self._unexplained(excess)
        self.places = len(position)
        self.excess = math.sqrt(self._excess @ self._excess / (self._used.sum() - 2 * len(position)))

    def fit(self, move: Floats) -> float:
        """The correlation of the walls on the paths with what the ranges have in excess."""
        tags, near, far = (self._on_map(points, move) for points in (self._tags, *self._ends))
        wall = np.zeros(self._used.shape)
        for sign, ends, rows in ((1, near, self._used), (-1, far, self._used & self._differs)):
            wall[rows] += sign * self._walls.between(tags[rows], ends[rows])[0]
        wall = self._unexplained(wall)
        return float(wall @ self._excess / (np.linalg.norm(wall) * np.linalg.norm(self._excess) + 1e-9))

    def _on_map(self, points: Floats, move: Floats) -> Floats:
        flat = points @ [1, 1j, 0] - self._middle - complex(*move[:2])
        flat = flat / np.exp(complex(move[3], move[2]) / self.radius) + self._middle
        return np.stack([flat.real, flat.imag, points[..., 2]], axis=-1)

    def _apart(self, values: Floats) -> Floats:
        """Weighted, and less what a change of each snapshot's position would explain."""
        values = (self._root * values)[..., None]
        return (values - self._moves @ (self._moves.swapaxes(1, 2) @ values)).ravel()

    def _unexplained(self, values: Floats) -> Floats:
        values = self._apart(values)
        return values - self._shared[0] @ (self._shared[1] @ values)


def best_move(overlay: Overlay) -> tuple[Floats, float]:
    """A pattern search, from the best of a few coarse moves."""
    move = max(np.array([*product((0.0, -1.2, 1.2), repeat=4)]), key=overlay.fit)
    best = overlay.fit(move)
    for step in STEPS:
        for _ in range(4):
            fits = [overlay.fit(move + step * axis) for axis in AXES]
            if max(fits) <= best:
                break
            move, best = move + step * AXES[np.argmax(fits)], max(fits)
    return move, best


def describe(overlay: Overlay) -> str:
    """What is wrong with the maps' place, if another fits clearly better."""
    if overlay.excess < LEAST_EXCESS:
        return ""
    fit = overlay.fit(np.zeros(4))
    if fit > LEAST_FIT and all(overlay.fit(STEPS[1] * axis) < fit for axis in AXES):
        return ""  # as for most maps, and a search takes long
    move, best = best_move(overlay)
    gain = best - fit
    clear = best > LEAST_FIT and gain > max(LEAST_GAIN, CHANCE / math.sqrt(overlay.places))
    if not clear or np.abs(move).max() < LEAST_MOVE:
        return ""
    words = "its walls are not where the ranges show them: check its origin, its resolution and its building"
    x, y, turn, growth = move.tolist()
    hints = [
        f"moved by ({x:.1f}, {y:.1f}) m" * (math.hypot(x, y) > LEAST_MOVE),
        f"turned by {math.degrees(turn / overlay.radius):.0f}°" * (abs(turn) > LEAST_MOVE),
        f"scaled by {math.exp(growth / overlay.radius):.2f}" * (abs(growth) > LEAST_MOVE),
    ]
    hint = " and ".join(filter(None, hints))
    return words + f". About the anchors' middle, it would fit if {hint}" * (best > GOOD_FIT)
