"""A range model: offsets per device, and a network for the error that varies.

The network maps `features`, `spot` and `tag` to `error`: the bias beyond the offsets, and the variance of
what then remains. A spot is an anchor at one position, counted through the metadata's anchors and their
positions in order. One past the last spot or tag stands for a device that the model does not know.
The metadata's `building`, if any, is described in building.py.
"""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from twaa_uwb_localization.correction.building import Building, SiteBuilding, building_of
from twaa_uwb_localization.correction.features import COLUMNS
from twaa_uwb_localization.learning.graph import Graph, Network
from twaa_uwb_localization.records import CorrectionLevel, Floats
from twaa_uwb_localization.site import Site, Vector

KIND = "range"
MOVED = 0.15  # m: an anchor further than this from where it was calibrated has been moved
KIT_OFFSET = 0.25  # m
STRANGER_VARIANCE = 0.05**2  # m^2, added for a device that the model does not know

Places = dict[str, list[Vector]]  # each anchor's positions in the calibration runs


class Trend(NamedTuple):
    """How all links' error grows with distance. It is zero at `middle`, and level beyond the data."""

    scale: float = 0.0  # per metre: a clock's error, or a layout's
    by_level: float = 0.0  # m per e-fold: strong signals read short
    nearest: float = 1.0
    middle: float = 1.0
    furthest: float = 1.0


@dataclass(frozen=True)
class Offsets:
    """A range is too long by the common offset, those of its anchor and its tag, and the trend."""

    common: float
    anchors: dict[str, float]
    tags: dict[str, float]
    variance: float  # of the lasting error that the offsets alone leave
    trend: Trend = field(default_factory=Trend)


def trend_at(distance: Any, trend: Trend | Floats) -> Any:
    """For one distance or an array of them."""
    scale, by_level, nearest, middle, furthest = trend
    held = np.minimum(np.maximum(distance, nearest), furthest)
    return scale * (held - middle) + by_level * np.log(held / middle)


def start_graph() -> Graph:
    graph = Graph()
    graph.input("features", COLUMNS)
    graph.input("spot", 1, np.int64)
    graph.input("tag", 1, np.int64)
    return graph


def finish_graph(
    graph: Graph, error: str, method: str, offsets: Offsets, places: Places, **details: Any
) -> Network:
    metadata = {
        "method": method,
        "common_offset": offsets.common,
        "anchors": {
            name: {"offset": offset, "positions": places[name]} for name, offset in offsets.anchors.items()
        },
        "tags": {name: {"offset": offset} for name, offset in offsets.tags.items()},
        "variance": offsets.variance,
        "trend": offsets.trend._asdict(),
    }
    return graph.build({"error": error}, KIND, metadata | details)


def offsets_network(offsets: Offsets, places: Places) -> Network:
    graph = start_graph()
    error = graph.op("Gemm", "features", np.zeros((COLUMNS, 2)), np.array([0.0, offsets.variance]))
    return finish_graph(graph, error, "offsets", offsets, places)


def with_building(network: Network, building: Building) -> Network:
    return network.with_metadata(building=building.as_text())


class SiteModel:
    """A model matched to one body in one site, whose anchors may have been moved, added or renamed."""

    def __init__(self, network: Network, site: Site, body: str) -> None:
        self.network, about = network, network.metadata
        self.method: str = about["method"]
        anchors, tags, own_tags = about["anchors"], about["tags"], site.bodies[body].tags
        spots = [(name, position) for name, anchor in anchors.items() for position in anchor["positions"]]
        nearest = [
            min(
                (
                    (math.dist(at, anchor.position), index)
                    for index, (known, at) in enumerate(spots)
                    if known == name
                ),
                default=(0.0, len(spots)),
            )
            for name, anchor in site.anchors.items()
        ]
        self.moved = np.array([distance > MOVED for distance, _ in nearest], bool)
        self.spot_index = np.array([index for _, index in nearest], np.int64)
        self.tag_index = np.array(
            [list(tags).index(name) if name in tags else len(tags) for name in own_tags], np.int64
        )

        # Tables with a row for each tag and a column for each anchor.
        by_anchor = np.array([anchors[name]["offset"] if name in anchors else 0.0 for name in site.anchors])
        if self.moved.any():
            by_anchor[self.moved] *= _own_share(
                [anchor["offset"] for anchor in anchors.values()], about["variance"]
            )
        by_tag = np.array([tags[name]["offset"] if name in tags else 0.0 for name in own_tags])
        stranger = (self.tag_index == len(tags))[:, None] | [name not in anchors for name in site.anchors]
        self.offsets = about["common_offset"] + by_tag[:, None] + by_anchor
        self.trend = np.array(Trend(**about.get("trend", {})), float)
        self.levels = np.where(stranger, CorrectionLevel.COMMON_OFFSET, CorrectionLevel.OFFSET)
        self.added_variance = STRANGER_VARIANCE * stranger
        self.variance = about["variance"] + self.added_variance
        # Multipath belongs to places, so the solver has to learn its size anew, as it does with no model.
        self.unsized = self.moved & ~stranger

        self.notices, self.building = [], None
        if building := building_of(network):
            known = self.spot_index < len(spots)
            self.building = SiteBuilding(building, site, self.spot_index, known & ~self.moved)
            in_place = self.building.in_place
            # Blocked paths lengthen such an anchor's ranges, and the solver needs room to learn by how much.
            self.levels[:, ~in_place], self.unsized[:, ~in_place] = CorrectionLevel.UNCORRECTED, True
            # Its offset holds some of the old place's obstacles. Only a large common one is surely the kit's.
            common = about["common_offset"]
            self.offsets[:, ~in_place] = common * (abs(common) > KIT_OFFSET) + by_tag[:, None]
            if self.building.is_another:
                self.notices.append("the map is not that of the calibration: dropping its walls and places")
        unknown = [name for name in site.anchors if name not in anchors] + [
            name for name in own_tags if name not in tags
        ]
        if unknown:
            self.notices.append(f"the model does not know {', '.join(unknown)}: using its common offset")
        if self.moved.any():
            names = ", ".join(name for name, moved in zip(site.anchors, self.moved, strict=True) if moved)
            self.notices.append(f"{names} moved since calibration: dropping what depended on place")
        if self.building:
            self.moved = known & ~in_place


def _own_share(offsets: list[float], variance: float) -> float:
    """How much of the anchors' differences is their own. The rest came from where they stood.

    That is a place's multipath, and as much again for the error in the anchor's coordinates.
    """
    return max(0.0, 1 - 2 * variance / max(float(np.var(offsets)), 1e-9))
