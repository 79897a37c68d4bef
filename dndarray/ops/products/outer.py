"""Products of all pairs of elements. They are split if an operand is."""

from typing import Any

import numpy as np

from ...distarray.array import DNDarray
from ...distarray.gates import read_piece
from ...distarray.operation import operation
from ...distarray.pieces import wrap
from ...distarray.slicing import select
from ...layout.layout import split_layout
from ...movement.remap import aligned
from ...movement.reshape import reshaped
from ...patterns.elementwise import apply_ufunc
from ...patterns.operands import as_arrays
from .labels import Tensor
from .paired import broadcast_product

__all__ = ["kron", "outer"]


@operation
def outer(a: Any, b: Any, out: Any = None) -> DNDarray:
    """Return the outer product, with rows cut as ``a`` is, or else columns as ``b`` is.

    Each rank fetches the other vector, which is one row or column of its piece.
    """
    a, b = as_arrays(a, b)
    column = select(reshaped(a, (a.size,)), (range(a.size), None))
    row = select(reshaped(b, (b.size,)), (None, range(b.size)))
    if out is not None:
        return apply_ufunc(np.multiply, column, row, out=out)
    return broadcast_product(column, row, np.promote_types(a.dtype, b.dtype))


@operation
def kron(a: Any, b: Any) -> DNDarray:
    """Return the Kronecker product, cut between the blocks that are multiples of ``b``.

    Each rank fetches ``b``. If ``a`` is too short to share out, the product travels instead.
    """
    a, b = as_arrays(a, b)
    ndim, ranks = max(a.ndim, b.ndim), a.comm.size
    a, b = (select(x, (*[None] * (ndim - x.ndim), *map(range, x.shape))) for x in (a, b))
    if a.split is None and isinstance(b.split, int) and a.shape[b.split] >= ranks:
        a = aligned(a, split_layout(a.shape, b.split, ranks))
    labels = tuple(range(2 * ndim))
    left, right = Tensor(a, labels[::2]).arranged(labels), Tensor(b, labels[1::2]).arranged(labels)
    product = broadcast_product(left, right, np.promote_types(a.dtype, b.dtype))
    result = reshaped(product, tuple(m * n for m, n in zip(a.shape, b.shape, strict=True)))
    return wrap(read_piece(result), result.layout, result)
