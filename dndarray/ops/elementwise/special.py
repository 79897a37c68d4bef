"""Functions of single elements that are not ufuncs in NumPy, and users' own. All are local."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from ...backend import download
from ...distarray.array import DNDarray
from ...distarray.operation import operation, tracked
from ...distarray.pieces import checked_dtype, wrap
from ...layout.broadcasting import common_layout
from ...movement.remap import deliver
from ...patterns.elementwise import lined_up, map_elements
from ...patterns.operands import as_arrays
from ...patterns.ordering import order_among
from ...patterns.scan import agreed

__all__ = ["i0", "isneginf", "isposinf", "sinc", "vectorize"]


@operation
def sinc(x: Any) -> DNDarray:
    """Return ``sin(pi x) / (pi x)``, which is one at zero."""
    return map_elements(np.sinc, x)


@operation
def i0(x: Any) -> DNDarray:
    """Return the modified Bessel function of the first kind and order zero."""
    return map_elements(np.i0, x)


@operation
def isposinf(x: Any, out: Any = None) -> DNDarray:
    """Return where the value is plus infinity."""
    return deliver(map_elements(np.isposinf, x), out)


@operation
def isneginf(x: Any, out: Any = None) -> DNDarray:
    """Return where the value is minus infinity."""
    return deliver(map_elements(np.isneginf, x), out)


def _first_dtypes(function: Callable[..., Any], arrays: Sequence[DNDarray]) -> list[np.dtype]:
    """Return the dtypes of the results for the first elements, which NumPy takes for all."""
    if not all(x.size for x in arrays):
        raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
    first = function(*(x[(0,) * x.ndim].numpy()[()] for x in arrays))
    return [np.asarray(part).dtype for part in (first if isinstance(first, tuple) else (first,))]


def _map_scalars(function: Callable[..., Any], values: Sequence[Any], otypes: Any) -> Any:
    arrays = as_arrays(*values)
    layout = common_layout(tuple(x.layout for x in arrays))
    dtypes = [checked_dtype(each) for each in otypes or _first_dtypes(function, arrays)]
    parts = [download(lined_up(x, layout), "callback") for x in arrays]
    with agreed(next((x for x in arrays if not x.layout.is_everywhere), arrays[0])):
        pieces = np.vectorize(function, dtypes)(*parts)
    if len(dtypes) == 1:
        return wrap(pieces, layout, arrays[0], order_among(*arrays))
    return tuple(wrap(piece, layout, arrays[0], order_among(*arrays)) for piece in pieces)


def vectorize(
    pyfunc: Any = None, otypes: Any = None, *, excluded: Collection[int | str] | None = None
) -> Callable[..., Any]:
    """Return a function that calls ``pyfunc`` on each element, on the rank that holds it.

    An error on any element is raised on all ranks. The ``excluded`` arguments pass as they are.
    """
    if pyfunc is None:
        return functools.partial(vectorize, otypes=otypes, excluded=excluded)

    @functools.wraps(pyfunc)
    def vectorized(*args: Any, **kwargs: Any) -> Any:
        given: dict[Any, Any] = dict(enumerate(args)) | kwargs
        mapped = [key for key in given if key not in (excluded or ())]

        def on_scalars(*scalars: Any) -> Any:
            values = given | dict(zip(mapped, scalars, strict=True))
            positional = [values.pop(i) for i in range(len(args))]
            return pyfunc(*positional, **values)

        is_plain = not kwargs and not excluded
        function = pyfunc if is_plain else on_scalars
        return _map_scalars(function, [given[key] for key in mapped], otypes)

    return tracked(vectorized)
