"""Correcting one body's ranges, as a function of each range and the body's latest pose.

Nodes and commands both use this. With no pose yet, only the offsets are corrected.
"""

import numpy as np

from twaa_uwb_localization.compiled import compiled, inner
from twaa_uwb_localization.correction.features import AZIMUTH_DOUBT, Features, Layout, describe
from twaa_uwb_localization.correction.model import SiteModel, trend_at
from twaa_uwb_localization.correction.settings import RangingSettings
from twaa_uwb_localization.correction.twr import bias_by_distance, bias_by_level
from twaa_uwb_localization.estimation.structs import Records
from twaa_uwb_localization.learning.graph import Network
from twaa_uwb_localization.records import CorrectionLevel, Floats, Ints
from twaa_uwb_localization.site import Site

BATCH = 256  # rows per call of the network, so that its hidden layer stays in the cache
DIRECTION_KNOWN = 0.5**2  # rad^2
OFFSET, FULL = int(CorrectionLevel.OFFSET), int(CorrectionLevel.FULL)


class RangingStage:
    def __init__(self, site: Site, body: str, network: Network | None, settings: RangingSettings) -> None:
        self._by_table = settings.correction == "range_bias"
        self.model = SiteModel(network, site, body) if network and settings.correction == "model" else None
        self.notices = self.model.notices if self.model else []
        self._any_unsized = bool(self.model and self.model.unsized.any())
        self._layout, self._none_moved = Layout.of(site, body), np.zeros(len(site.anchors), bool)

    @property
    def needs_pose(self) -> bool:
        return self.model is not None and (self.model.method != "offsets" or bool(self.model.building))

    def correct(self, rows: Records, fixes: Records) -> None:
        """Set `correction`, `variance` and `level`, from one FIX or from one for each row.

        Differences are left as they are: two-way delays say nothing of them.
        """
        if self._by_table:
            level, two_way = rows["rx_power"], rows["reference"] < 0
            bias = np.where(np.isfinite(level), bias_by_level(level), bias_by_distance(rows["range"]))
            rows["correction"], rows["level"] = -np.nan_to_num(bias) * two_way, CorrectionLevel.RANGE_BIAS
        if (model := self.model) is None:
            return
        spot, tag = _apply_offsets(
            rows, model.offsets, model.trend, model.variance, model.levels, model.spot_index, model.tag_index
        )
        if model.method != "offsets":
            features = self.features(rows, fixes)
            for start in range(0, len(rows), BATCH):
                part = slice(start, start + BATCH)
                (error,) = model.network.run(features=features[part], spot=spot[part], tag=tag[part])
                _apply_error(rows[part], features[part], error, model.added_variance)
        if model.building:
            model.building.correct(rows, describe(rows, fixes, *self._layout, self._none_moved))
        if self._any_unsized:
            rows["variance"][model.unsized[rows["tag"], rows["anchor"]]] = 0.0

    def features(self, rows: Records, fixes: Records) -> Features:
        assert self.model is not None
        return describe(rows, fixes, *self._layout, self.model.moved)


_trend_at = inner(trend_at)


@compiled
def _apply_offsets(
    rows: Records,
    offsets: Floats,
    trend: Floats,
    variance: Floats,
    levels: Ints,
    spot_index: Ints,
    tag_index: Ints,
) -> tuple[Ints, Ints]:
    """Returns the network's indices of each row's spot and tag."""
    spots, tags = np.empty((len(rows), 1), np.int64), np.empty((len(rows), 1), np.int64)
    for i in range(len(rows)):
        row = rows[i]
        if row.reference < 0:
            row.correction, row.variance = -offsets[row.tag, row.anchor], variance[row.tag, row.anchor]
            if 0 < row.range < np.inf:
                rough = row.range + row.correction
                row.correction -= _trend_at(rough - _trend_at(rough, trend), trend)
            row.level = levels[row.tag, row.anchor]
        spots[i, 0], tags[i, 0] = spot_index[row.anchor], tag_index[row.tag]
    return spots, tags


@compiled
def _apply_error(rows: Records, features: Features, error: Features, added_variance: Floats) -> None:
    for i in range(len(rows)):
        row = rows[i]
        if row.reference >= 0:
            continue
        row.correction -= error[i, 0]
        row.variance = error[i, 1] + added_variance[row.tag, row.anchor]
        if row.level == OFFSET and features[i, AZIMUTH_DOUBT] < DIRECTION_KNOWN:
            row.level = FULL
