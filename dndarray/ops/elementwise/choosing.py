"""Choosing between values element by element."""

from typing import Any

import numpy as np

from ...core.elementwise import map_elements
from ...core.operation import operation, operations

__all__ = ["where"]


@operation
def where(condition: Any, *values: Any) -> Any:
    """Return ``x`` where ``condition`` holds and ``y`` elsewhere; alone, do as :func:`nonzero`."""
    if not values:
        return operations["nonzero"](condition)
    if len(values) != 2:
        raise ValueError("either both or neither of x and y should be given")
    return map_elements(np.where, condition, *values)
