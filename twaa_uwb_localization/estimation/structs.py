"""Records that compiled code shares with NumPy, declared as classes so that mypy checks each field's use."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from twaa_uwb_localization.records import Floats, Ints

T = TypeVar("T")

Records = NDArray[Any]
Record = Any  # one element of a record array, which plain Python reads by key
Rows = Sequence[T] | Records  # a record array, which compiled code reads by attribute

Triple = Annotated[Floats, 3]
Quadruple = Annotated[Floats, 4]
Matrix = Annotated[Floats, (3, 3)]


def dtype_of(kind: Any) -> np.dtype[Any]:
    """An annotation gives an array's shape, or an integer's format. Text is left out."""
    if get_origin(kind) is Annotated:
        inner, detail = get_args(kind)
        if inner is int:
            return np.dtype(detail)
        element = float if inner == Floats else int if inner == Ints else get_args(inner)[0]
        return np.dtype((dtype_of(element), detail))
    if kind in (bool, int, float):
        return np.dtype({bool: "?", int: "i8", float: "f8"}[kind])
    hints = get_type_hints(kind, include_extras=True)
    return np.dtype([(name, dtype_of(hint)) for name, hint in hints.items() if hint is not str], align=True)
