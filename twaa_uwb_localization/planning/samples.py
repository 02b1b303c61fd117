"""The places at which a layout is judged, and the spots among which anchors are chosen."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from twaa_uwb_localization.planning.area import Area, Storey
from twaa_uwb_localization.planning.traffic import traffic
from twaa_uwb_localization.records import Bools, Floats, Ints

TRAFFIC = 0.5  # its share of a place's weight, beside the area; simulated


class Samples(NamedTuple):
    """Each stands for the served part of one block of cells."""

    places: Floats
    areas: Floats  # m²
    storeys: Ints  # among the area's
    blocks: Ints  # row and column
    strides: list[int]  # cells along a block, by storey


def samples_of(area: Area, height: float, count: int) -> Samples:
    """About `count` of them, this far above their floor."""
    spacing = math.sqrt(sum(one.served.sum() * one.space.cell**2 for one in area.storeys) / count)
    parts, strides = [], [math.ceil(spacing / one.space.cell) for one in area.storeys]
    for place, (one, stride) in enumerate(zip(area.storeys, strides, strict=True)):
        rows, columns, cells = _thinned(one.served, stride)
        places, blocks = _lifted(one, rows, columns, height), np.column_stack([rows, columns]) // stride
        parts.append((places, cells * one.space.cell**2, np.full(len(cells), place), blocks))
    places, areas, storeys, blocks = map(np.concatenate, zip(*parts, strict=True))
    return Samples(places, areas, storeys, blocks, strides)


def weights(area: Area, samples: Samples) -> Floats:
    """How much each place counts: by its area, and by the traffic through it. They add up to one."""
    shares = samples.areas / samples.areas.sum()
    for place, storey in enumerate(area.storeys):
        own, (passed, counts) = samples.storeys == place, traffic(storey.space, storey.served)
        if len(counts):
            nearest = KDTree(samples.places[own, :2]).query(passed)[1]
            passing = np.bincount(nearest, counts / counts.sum(), own.sum())
            shares[own] += TRAFFIC * (passing * shares[own].sum() - shares[own])
    return shares


class Spots:
    """Where an anchor can be fixed. Each face of a wall has its own spots, and the ceiling sparser ones."""

    def __init__(self, area: Area, height: float, ceiling: bool) -> None:
        self._height = height
        self._kinds = [(one, cells, 1) for one in area.storeys for cells in one.space.along_walls()]
        self._kinds += [(one, one.space.in_the_open(), 2) for one in area.storeys if ceiling]

    def every(self, metres: float) -> Floats:
        found = []
        for one, cells, sparseness in self._kinds:
            rows, columns, _ = _thinned(cells, math.ceil(sparseness * metres / one.space.cell))
            found.append(_lifted(one, rows, columns, self._height))
        return np.concatenate(found)


def _lifted(storey: Storey, rows: Ints, columns: Ints, height: float) -> Floats:
    return np.insert(storey.space.centres(rows, columns), 2, storey.level + height, axis=1)


def _thinned(cells: Bools, stride: int) -> tuple[Ints, Ints, Ints]:
    """Of each square block, the cell nearest the middle of those that are set, and how many are."""
    rows, columns = np.nonzero(cells)
    blocks = rows // stride * cells.shape[1] + columns // stride
    _, block, counts = np.unique(blocks, return_inverse=True, return_counts=True)
    up, right = (each - (np.bincount(block, each) / counts)[block] for each in (rows, columns))
    chosen = np.lexsort((np.hypot(up, right), block))[counts.cumsum() - counts]
    return rows[chosen], columns[chosen], counts
