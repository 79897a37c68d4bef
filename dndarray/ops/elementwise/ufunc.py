"""Distributed ufuncs, for NumPy's own and for those of other libraries."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from ...core.elementwise import apply_ufunc
from ...core.operation import operations, tracked


@cache
def distributed(function: np.ufunc) -> Callable[..., Any]:
    """Return the distributed form of a NumPy ufunc."""
    if function.signature is not None:
        return operations[function.__name__]
    apply: Any = partial(apply_ufunc, function)
    apply.__name__ = function.__name__
    return tracked(apply)


def dispatch_ufunc(function: np.ufunc, method: str, inputs: tuple, options: dict) -> Any:
    """Serve ``__array_ufunc__``."""
    return distributed(function)(*inputs, **options) if method == "__call__" else NotImplemented


operations.update(ufunc=distributed, dispatch_ufunc=dispatch_ufunc)
