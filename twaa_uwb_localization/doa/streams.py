"""Splitting rows by who heard whom."""

import numpy as np

from twaa_uwb_localization.records import Ints, Names


def streams_of(bodies: Names, gateways: Names) -> dict[tuple[str, str], slice | Ints]:
    """The rows of each pair of body and gateway. A lone pair gets a slice, which copies nothing."""
    if not len(bodies):
        return {}
    if all(names.tobytes() == names[:1].tobytes() * len(names) for names in (bodies, gateways)):
        return {(str(bodies[0]), str(gateways[0])): slice(None)}
    order = np.lexsort((gateways, bodies))
    body, gateway = bodies[order], gateways[order]
    starts = np.flatnonzero((body[1:] != body[:-1]) | (gateway[1:] != gateway[:-1])) + 1
    return {(str(bodies[rows[0]]), str(gateways[rows[0]])): rows for rows in np.split(order, starts)}
