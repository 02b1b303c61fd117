"""Where bodies pass on their way from place to place: corridors and aisles, far more than corners."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from twaa_uwb_localization.planning.space import Space, pooled
from twaa_uwb_localization.records import Bools, Floats

STEP = 0.3  # m; any door holds a whole one
LONGEST_TRIP = 50.0  # m
STARTS, TRIPS = 60, 40  # and from each


def traffic(space: Space, served: Bools) -> tuple[Floats, Floats]:
    """Served places (n, 2), and how many shortest ways between random served places pass each."""
    stride = max(round(STEP / space.cell), 1)
    rows, columns = np.nonzero(~pooled(~space.inside, stride))
    nodes = np.full((rows.max(initial=0) + 2, columns.max(initial=0) + 2), -1)
    nodes[rows, columns] = np.arange(len(rows))
    graph = sparse.csr_matrix((len(rows),) * 2)
    for up, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        beside = nodes[rows + up, columns + right]
        own = np.flatnonzero(beside >= 0)
        lengths = np.full(len(own), math.hypot(up, right) * stride * space.cell)
        graph += sparse.csr_matrix((lengths, (own, beside[own])), graph.shape)
    graph += graph.T

    counts, random = np.zeros(len(rows)), np.random.default_rng(0)
    goals = np.flatnonzero(pooled(served, stride)[rows, columns])
    for start in random.choice(goals, min(STARTS, len(goals)), replace=False):
        before = dijkstra(graph, indices=start, return_predecessors=True, limit=LONGEST_TRIP)[1]
        here = random.choice(np.append(goals[before[goals] >= 0], start), TRIPS)
        while len(here := here[here >= 0]):
            np.add.at(counts, here, 1)
            here = before[here]
    middle = stride // 2
    return space.centres(stride * rows[goals] + middle, stride * columns[goals] + middle), counts[goals]
