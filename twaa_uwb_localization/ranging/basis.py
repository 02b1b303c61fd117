"""Radial basis functions for the range error: a sum of terms, with centres only where there is data."""

from dataclasses import dataclass

import numpy as np

from twaa_uwb_localization.learning.graph import Graph
from twaa_uwb_localization.ranging import features as column
from twaa_uwb_localization.ranging.features import COLUMNS, Features
from twaa_uwb_localization.ranging.samples import Samples
from twaa_uwb_localization.records import Floats, Ints

OFF = -30.0  # the exponent of a basis function that does not apply; lower ones would be slow subnormals


@dataclass(frozen=True)
class Term:
    name: str
    columns: tuple[int, ...] = ()
    length: float = 1.0  # in the columns' unit
    doubts: tuple[int, ...] = ()
    per_anchor: bool = False
    per_tag: bool = False
    most: int = 200  # centres

    @property
    def oriented(self) -> bool:
        return column.AZIMUTH_DOUBT in self.doubts


def _span(first: int, count: int) -> tuple[int, ...]:
    return tuple(range(first, first + count))


_COMPASS, _DIRECTION = _span(column.COMPASS, 2), _span(column.DIRECTION, 3)
_AZIMUTH, _SPHERE = (column.AZIMUTH_DOUBT,), (column.AZIMUTH_DOUBT, column.ELEVATION_DOUBT)
_OUTWARD = _span(column.OUTWARD, 2)

TERMS = (
    Term("offsets"),
    Term("offsets", per_anchor=True),
    Term("offsets", per_tag=True),
    Term("direction", _COMPASS, 0.7, _AZIMUTH),
    Term("direction", _COMPASS, 0.15, _AZIMUTH),
    Term("direction", _COMPASS, 0.4, _AZIMUTH, per_tag=True),
    Term("direction", _DIRECTION, 0.6, _SPHERE),
    Term("direction", _DIRECTION, 0.2, _SPHERE),
    Term("distance", (column.DISTANCE,), 1.5),
    Term("power", (column.RX_POWER,), 5.0, (column.RX_DOUBT,)),
    Term("power", (column.FIRST_PATH_POWER,), 5.0, (column.FIRST_PATH_DOUBT,)),
    Term("latency", (column.RANGE_RATE,), 1.0),
    Term("place", _OUTWARD, 0.4, (column.OUTWARD_DOUBT,), per_anchor=True),
    Term("place", _span(column.PLACE, 3), 0.7, (column.PLACE_DOUBT,), per_anchor=True, most=500),
)


class Basis:
    """exp(x^2 squares + x slopes + the anchor's row + the tag's row), one column per centre."""

    def __init__(self, samples: Samples, anchors: int, tags: int) -> None:
        blocks = [_block(term, samples, anchors, tags) for term in TERMS]
        self.squares, self.slopes, self.by_anchor, self.by_tag = (
            np.hstack(parts) for parts in zip(*blocks, strict=True)
        )
        self.term = np.repeat(np.arange(len(TERMS)), [block[0].shape[1] for block in blocks])

    def __call__(self, features: Features, anchor: Ints, tag: Ints) -> Floats:
        x = features.astype(float)
        return np.exp(
            np.maximum(x**2 @ self.squares + x @ self.slopes + self.by_anchor[anchor] + self.by_tag[tag], OFF)
        )

    def add_to(self, graph: Graph, chosen: Ints, anchors: Ints, tags: Ints) -> str:
        """The same in ONNX, for the chosen centres. `anchors` and `tags` pick the tables' rows."""
        powers = graph.op("Concat", graph.op("Mul", "features", "features"), "features", axis=1)
        rows = [
            graph.op("GatherND", table[np.append(devices, -1)][:, chosen], name)
            for table, devices, name in ((self.by_anchor, anchors, "anchor"), (self.by_tag, tags, "tag"))
        ]
        exponent = graph.op(
            "Gemm", powers, np.vstack([self.squares, self.slopes])[:, chosen], graph.op("Add", *rows)
        )
        return graph.op("Exp", graph.op("Clip", exponent, OFF))


def _block(term: Term, samples: Samples, anchors: int, tags: int) -> tuple[Floats, Floats, Floats, Floats]:
    """A term's centres are the means of the fullest cells of a grid, one length wide."""
    known = (samples.features[:, term.doubts] < term.length**2).all(axis=1)
    chosen = samples[known & (tags > 1 or not term.per_tag)]
    points = chosen.features[:, term.columns].astype(float)
    keys = np.column_stack(
        [chosen.anchor * term.per_anchor, chosen.tag * term.per_tag, np.round(points / term.length)]
    )
    cells, member, counts = np.unique(keys.astype(int), axis=0, return_inverse=True, return_counts=True)
    centres = np.zeros((len(cells), len(term.columns)))
    np.add.at(centres, member.ravel(), points)
    fullest = np.argsort(-counts, kind="stable")[: term.most]
    cells, centres = cells[fullest], centres[fullest] / counts[fullest, None]

    precision = term.length**-2
    squares, slopes = np.zeros((2, COLUMNS, len(cells)))
    squares[term.columns, :], slopes[term.columns, :] = -precision / 2, precision * centres.T
    slopes[term.doubts, :] = -precision / 2  # a doubtful input fades the term out
    by_anchor = OFF * (term.per_anchor & (np.arange(anchors + 1)[:, None] != cells[:, 0]))
    by_tag = OFF * (term.per_tag & (np.arange(tags + 1)[:, None] != cells[:, 1]))
    return squares, slopes, by_anchor - precision / 2 * (centres**2).sum(axis=1), by_tag
