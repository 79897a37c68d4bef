"""``trace``, which is both NumPy's sum of a diagonal and the record of MPI traffic."""

from contextlib import AbstractContextManager
from typing import Any, overload

import numpy as np

import communication

from ...distarray.array import DNDarray
from ...distarray.operation import may_defer, operation
from ...patterns.reduce import NO_VALUE, reduce_ufunc
from ..shapes.diagonals import diagonal

__all__ = ["trace"]


@overload
def trace() -> AbstractContextManager[communication.Trace]: ...


@overload
def trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> DNDarray: ...


@operation
@may_defer
def trace(
    a: Any = NO_VALUE,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: Any = None,
    out: Any = None,
) -> Any:
    """Return the sum along a diagonal, or with no argument, record this rank's MPI traffic.

    Examples
    --------
    >>> x = dnd.array([[1, 2], [3, 4]], split=0)
    >>> int(dnd.trace(x))
    5
    >>> with dnd.trace() as traffic:
    ...     y = x + 1
    >>> traffic.collectives
    []
    """
    if a is NO_VALUE:
        return communication.trace()
    return reduce_ufunc(np.add, diagonal(a, offset, axis1, axis2), -1, dtype, out)
