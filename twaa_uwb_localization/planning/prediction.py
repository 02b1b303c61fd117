"""The horizontal error to expect at a place: weighted least squares, under the estimator's range errors.

The covariance says nothing of a mirror image, so a second system stands beside it. That is linear
trilateration, whose unknowns are x, y and the square of the distance moved. It is singular exactly where
the anchors heard are fewer than three, or in a line.
"""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from twaa_uwb_localization.building.walls import Walls
from twaa_uwb_localization.estimation.config import Config
from twaa_uwb_localization.estimation.sensors import nlos
from twaa_uwb_localization.planning.settings import PlanSettings
from twaa_uwb_localization.records import Floats

# The estimator has no need of these. They were chosen on simulated offices of plaster, brick and concrete,
# with other seeds than those that are scored.
WALL_LOSS, SLAB_LOSS = 27.0, 16.0  # dB per metre of wall, and per slab
FADING, WALL_FADING = 1.0, 0.5  # dB, and share of the loss: half the span in which a link fades out

TAIL = 6.0  # the mean square of what a wall adds when it blocks a path, in squares of the usual excess
TRACKED = 0.75  # the share of a single fix's error that the tracker leaves
WRONG_SIDE = 0.1  # the weight of a doubt about the mirror image, as a tracker mostly keeps its side

LOST = 3.0  # m on each axis: the error where nothing is heard
MIRROR = 7.0  # m: the usual distance to a mirror image
MOST_DOUBT = 0.25  # share of LOST's variance that linear trilateration may keep, where there is a fix


class Links(NamedTuple):
    """Each is by place and anchor."""

    margin: Floats  # dB above what the kit needs
    x: Floats  # the range's gradient, in sigmas per metre; zero if it is not heard
    y: Floats
    z: Floats
    bend: Floats  # likewise, by half the square of the distance moved

    def at(self, index: Any) -> "Links":
        return Links(*(part[index] for part in self))


@dataclass(frozen=True)
class Predictor:
    walls: Walls
    settings: PlanSettings
    height_sigma: float  # of what is known of a body's height

    def links(self, places: Floats, anchors: Floats, sigmas: Floats | float = 0.0) -> Links:
        """`sigmas` are those of the anchors' positions."""
        away = places[:, None] - anchors
        distance = np.linalg.norm(away, axis=-1).clip(0.1)
        margin = 20 * np.log10(self.settings.reach / distance)
        wall, slabs = np.zeros((2, *distance.shape))
        near = np.nonzero(margin > -FADING)
        wall[near], slabs[near] = self.walls.between(places[near[0]], anchors[near[1]])
        loss = WALL_LOSS * wall + SLAB_LOSS * slabs
        margin -= loss
        heard = np.clip(0.5 + margin / (FADING + WALL_FADING * loss) / 2, 0, 1)
        variance = range_variance(distance, wall, slabs, Config(range_sigma=self.settings.range_sigma))
        scale = heard / np.sqrt(variance + np.square(sigmas)) / distance
        parts = margin, *(scale * away[..., axis] for axis in range(3)), scale
        return Links(*(part.astype(np.float32) for part in parts))

    def errors(self, links: Links) -> Floats:
        """The RMS at each place; infinite where the anchors give no fix."""
        variance, doubt = map(_horizontal, self._covariances(links, self.settings.nearest))
        return np.where(doubt < MOST_DOUBT * LOST**2, TRACKED * np.sqrt(_cost(variance, doubt)), np.inf)

    def gains(self, links: Links, spare: Links) -> Floats:
        """By how much each spare anchor, if added alone, would lower each place's mean square error."""
        nearest = self.settings.nearest
        plain, linear = self._covariances(links, nearest)
        before = _cost(_horizontal(plain), _horizontal(linear)).astype(np.float32)[:, None]
        counts = spare.bend > 0
        if 0 < nearest <= links.margin.shape[1]:  # it must displace the weakest
            plain, linear = self._covariances(links, nearest - 1)
            counts &= spare.margin > np.sort(links.margin, axis=1)[:, -nearest, None]
        variance = _updated(plain, spare.x, spare.y, spare.z)
        after = _cost(variance, _updated(linear, spare.x, spare.y, spare.bend))
        return counts * (before - after) * TRACKED**2

    def _covariances(self, links: Links, nearest: int) -> list[Floats]:
        if 0 < nearest < links.margin.shape[1]:
            strongest = np.argpartition(-links.margin, nearest, axis=1)[:, :nearest]
            links = links.at((np.arange(len(strongest))[:, None], strongest))
        covariances = []
        for third, sigma in ((links.z, self.height_sigma), (links.bend, MIRROR**2 / 2)):
            rows = np.stack([links.x, links.y, third], axis=1, dtype=float)
            prior = np.diag(np.array([LOST, LOST, sigma]) ** -2)
            covariances.append(np.linalg.inv(prior + rows @ rows.transpose(0, 2, 1)))
        return covariances


def range_variance(distance: Floats, wall: Floats, slabs: Floats, config: Config) -> Floats:
    """What is left of a range's error once the filter has learned the offsets and the walls' usual delay."""
    # The estimator's functions take one record. They are arithmetic, so arrays pass through them.
    path: Any = SimpleNamespace(wall=wall, slabs=slabs, delay=config.wall_delay * wall)
    no_path = SimpleNamespace(wall=0.0, slabs=0, delay=0.0)
    row: Any = SimpleNamespace(range=distance, coarseness=1.0, paths=(path, no_path))
    clear = config.range_sigma**2 + config.bias_sigma**2 + (config.wall_spread * path.delay) ** 2
    by_building = nlos.chance(path, 0.0, config)
    blocked = config.blocked_share * (1 - by_building) + TAIL * by_building
    return clear + blocked * nlos.usual_excess(row, config) ** 2


def _horizontal(covariance: Floats) -> Floats:
    return covariance[:, 0, 0] + covariance[:, 1, 1]


def _updated(covariance: Floats, *gradient: Floats) -> Floats:
    """The horizontal variance after each of many single measurements, by the Kalman update."""
    x, y, z = gradient
    rows = covariance.astype(np.float32).transpose(1, 2, 0)[..., None]
    a, b, c = (row[0] * x + row[1] * y + row[2] * z for row in rows)
    return rows[0, 0] + rows[1, 1] - (a * a + b * b) / (1 + np.maximum(a * x + b * y + c * z, 0))


def _cost(variance: Floats, doubt: Floats) -> Floats:
    """The mean square error. The mirror's part is negligible until the doubt is a metre or so."""
    return variance + WRONG_SIDE * np.minimum(doubt * doubt / LOST**2, doubt)
