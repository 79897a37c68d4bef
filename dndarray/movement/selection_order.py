"""The memory order of a selection by index arrays, which NumPy shows on a miniature."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..backend.ordering import indexed
from ..distarray.aliasing import Order, inverse, memory_order
from ..distarray.array import DNDarray
from ..distarray.gates import order_of
from ..layout.layout import Shape


def _miniature(shape: Shape, order: Order | None, is_mask: bool) -> np.ndarray:
    order = order or tuple(range(len(shape)))
    return np.full([shape[a] for a in order], is_mask or 0).transpose(inverse(order))


@lru_cache(maxsize=256)
def _order(axis: int, *arrays: tuple[Shape, Order | None, bool]) -> Order | None:
    x, *key = (_miniature(*facts) for facts in arrays)
    result = indexed(x, axis, key)
    return memory_order(result.shape, result.strides)


def selection_order(x: DNDarray, axis: int, indices: Sequence[DNDarray]) -> Order | None:
    """Return the memory order of NumPy's ``x[:, ..., i, j, ...]``, for integers or masks."""
    arrays = (x, *indices)
    if all(a.ndim == 1 for a in arrays) or not all(a.size for a in arrays):
        return None
    facts = ((tuple(min(n, 2) for n in a.shape), order_of(a), a.dtype == bool) for a in arrays)
    return _order(axis, *facts)
