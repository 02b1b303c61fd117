"""Numba for the few loops that run once per sample, where NumPy's call overhead would dominate."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Compile on first use and cache on disk. NUMBA_DISABLE_JIT=1 runs it as plain Python."""
    return cast(F, njit(cache=True, error_model="numpy")(function))
