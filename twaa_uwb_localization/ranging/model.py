"""A range model: offsets per device, and a network for the error that varies.

The network maps `features`, `anchor` and `tag` to `error`: the bias beyond the offsets, and the variance
of what then remains. A device's index is its place in the metadata, or one past the end if it is not there.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from twaa_uwb_localization.learning.graph import Graph, Network
from twaa_uwb_localization.ranging.features import COLUMNS
from twaa_uwb_localization.records import CorrectionLevel, Floats
from twaa_uwb_localization.site import Site, Vector

KIND = "range"
MOVED = 0.15  # m: an anchor further than this from where it was calibrated has been moved
STRANGER_VARIANCE = 0.05**2  # m^2, added for a device that the model does not know


@dataclass(frozen=True)
class Offsets:
    """A range is too long by the common offset plus those of its anchor and its tag."""

    common: float
    anchors: dict[str, float]
    tags: dict[str, float]
    variance: float  # of the lasting error that the offsets alone leave


def start_graph() -> Graph:
    graph = Graph()
    graph.input("features", COLUMNS)
    graph.input("anchor", 1, np.int64)
    graph.input("tag", 1, np.int64)
    return graph


def finish_graph(
    graph: Graph, error: str, method: str, offsets: Offsets, positions: dict[str, Vector], **details: Any
) -> Network:
    metadata = {
        "method": method,
        "common_offset": offsets.common,
        "anchors": {
            name: {"offset": offset, "position": positions[name]} for name, offset in offsets.anchors.items()
        },
        "tags": {name: {"offset": offset} for name, offset in offsets.tags.items()},
        "variance": offsets.variance,
    }
    return graph.build({"error": error}, KIND, metadata | details)


def offsets_network(offsets: Offsets, positions: dict[str, Vector]) -> Network:
    graph = start_graph()
    error = graph.op("Gemm", "features", np.zeros((COLUMNS, 2)), np.array([0.0, offsets.variance]))
    return finish_graph(graph, error, "offsets", offsets, positions)


class SiteModel:
    """A model matched to one body in one site, whose anchors may have been moved, added or renamed."""

    def __init__(self, network: Network, site: Site, body: str) -> None:
        self.network, about = network, network.metadata
        self.method: str = about["method"]
        anchors, tags = about["anchors"], about["tags"]
        self.anchor_index, anchor_offsets = match_devices(list(site.anchors), anchors)
        self.tag_index, tag_offsets = match_devices(list(site.bodies[body].tags), tags)
        self.moved = np.array(
            [
                name in anchors and math.dist(anchor.position, anchors[name]["position"]) > MOVED
                for name, anchor in site.anchors.items()
            ],
            bool,
        )
        # Tables with a row for each tag and a column for each anchor.
        stranger = (self.tag_index == len(tags))[:, None] | (self.anchor_index == len(anchors))
        self.offsets = about["common_offset"] + tag_offsets[:, None] + anchor_offsets
        self.levels = np.where(stranger, CorrectionLevel.COMMON_OFFSET, CorrectionLevel.OFFSET)
        self.added_variance = STRANGER_VARIANCE * stranger
        self.variance = about["variance"] + self.added_variance
        self.notices = _notices(site, body, about, self.moved)


def match_devices(names: list[str], known: dict[str, Any]) -> tuple[np.ndarray, Floats]:
    """Each name's index in the network, and its offset."""
    order = {name: index for index, name in enumerate(known)}
    indices = np.array([order.get(name, len(known)) for name in names], np.int64)
    return indices, np.array([device["offset"] for device in known.values()] + [0.0])[indices]


def _notices(site: Site, body: str, about: dict[str, Any], moved: np.ndarray) -> list[str]:
    unknown = [name for name in site.anchors if name not in about["anchors"]]
    unknown += [name for name in site.bodies[body].tags if name not in about["tags"]]
    shifted = [name for name, gone in zip(site.anchors, moved, strict=True) if gone]
    notices = []
    if unknown:
        notices.append(f"the model does not know {', '.join(unknown)}: using its common offset")
    if shifted and about["method"] == "pattern":
        notices.append(f"{', '.join(shifted)} moved since calibration: dropping what depended on place")
    return notices
