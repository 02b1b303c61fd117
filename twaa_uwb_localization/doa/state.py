"""State that compiled loops keep between calls: one record, which is the cheapest thing to pass them."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

State = NDArray[np.void]


def make_state(**fields: ArrayLike) -> State:
    """Fields with these names and first values. A loop reads them from `state[0]`."""
    arrays = {name: np.asarray(value) for name, value in fields.items()}
    layout = _layout(tuple((name, array.dtype, array.shape) for name, array in arrays.items()))
    return np.array([tuple(arrays.values())], layout)


@cache
def _layout(fields: tuple[Any, ...]) -> np.dtype[np.void]:
    """One object for each layout: Numba knows it again by identity, and an equal one only slowly."""
    return np.dtype(list(fields), align=True)
