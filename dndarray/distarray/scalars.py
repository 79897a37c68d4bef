"""Which 0-d arrays stand for NumPy's arrays, to which ``+=`` writes, and which for its scalars.

All are scalars, which ``+=`` rebinds, unless the user got them from one of the functions below.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .state import ArrayState

_MAKE_ARRAYS = """array asanyarray asarray asarray_chkfinite broadcast_to copy distribute empty
empty_like from_dlpack from_local full full_like load new_array ones ones_like pad require select
tensordot tile where zeros zeros_like"""
_KEEP_THE_KIND = """astype imag moveaxis permute_dims real redistribute reshape resplit squeeze
to_device transpose view"""


def is_scalar(x: Any) -> bool:
    """Return whether a value is one of NumPy's scalars, or stands for one."""
    if not isinstance(x, ArrayState):
        return isinstance(x, np.generic)
    return not x._home.layout.ndim and (x._storage is None or not getattr(x, "_is_array", False))


def as_true_array(result: Any, arguments: tuple = ()) -> Any:
    """Return a function's result, marked as an array if it is 0-d."""
    if not isinstance(result, ArrayState) or not is_scalar(result):
        return result
    marked: Any = result
    if any(result is argument for argument in arguments):
        marked = marked.copy()
    marked._is_array = True
    marked._shared_storage()  # which also keeps it from the arithmetic of scalars
    return marked


def _like_first(result: Any, arguments: tuple) -> Any:
    return result if not arguments or is_scalar(arguments[0]) else as_true_array(result)


MARKS: dict[str, Callable[[Any, tuple], Any]] = dict.fromkeys(_MAKE_ARRAYS.split(), as_true_array)
MARKS |= dict.fromkeys(_KEEP_THE_KIND.split(), _like_first)
