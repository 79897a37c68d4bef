"""The matrix product."""

from typing import Any

import numpy as np

from ...core.array import DNDarray
from ...core.contract import contract
from ...core.convert import as_arrays
from ...core.operation import is_deferring, may_defer, operation
from ...core.pieces import checked_dtype, wrap
from ...core.remap import deliver, resolved
from ...core.views import select

__all__ = ["matmul"]

_SIGNATURE = "(n?,k),(k,m?)->(n?,m?)"


def _result_shape(a: DNDarray, b: DNDarray) -> tuple[int, ...]:
    for number, operand in enumerate((a, b)):
        if not operand.ndim:
            raise ValueError(
                f"matmul: Input operand {number} does not have enough dimensions (has 0, gufunc "
                f"core with signature {_SIGNATURE} requires 1)"
            )
    if a.shape[-1] != (inner := b.shape[-2:][0]):
        raise ValueError(
            "matmul: Input operand 1 has a mismatch in its core dimension 0, with gufunc signature "
            f"{_SIGNATURE} (size {inner} is different from {a.shape[-1]})"
        )
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) if a.ndim > 2 or b.ndim > 2 else ()
    return (*batch, *a.shape[-2:-1], *b.shape[1:][-1:])


@operation
@may_defer
def matmul(
    x1: Any, x2: Any, /, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> DNDarray:
    """Return the matrix product. One matrix stays put, and the others travel in panels.

    The result is cut as the rows of ``x1`` are, or else as the columns of ``x2``. If only the inner
    axis is split, it is cut by rows, or replicated when it is small beside that axis.
    """
    a, b = as_arrays(x1, x2)
    shape = _result_shape(a, b)
    out = out[0] if isinstance(out, tuple) else out
    if dtype is None:
        dtype = np.promote_types(a.dtype, b.dtype)
    else:
        a, b = (x.astype(checked_dtype(dtype), casting=casting, copy=False) for x in (a, b))
        dtype = a.dtype
    # Vectors become one row or column, which no layout cuts.
    axes: list[int | None] = list(range(len(shape)))
    if b.ndim == 1:
        axes.append(None)
        b = select(b, (range(b.shape[0]), None))
    if a.ndim == 1:
        axes.insert(len(axes) - 1, None)
        a = select(a, (None, range(a.shape[0])))
    fits = (
        isinstance(out, DNDarray)
        and out.shape == shape
        and not out.layout.partial
        and out.comm is a.comm
    )
    product = contract(
        a, b, dtype, out.layout.projected(axes) if fits else None, out is None and is_deferring()
    )
    if None in axes:
        layout = product.layout.projected([i for i, axis in enumerate(axes) if axis is not None])
        holds = layout.grid.members[a.comm.rank] or shape
        piece = product._piece.reshape(layout.lshape(a.comm.rank)) if holds else np.zeros((), dtype)
        product = wrap(piece, layout, product)
    return deliver(product if product.layout.partial else resolved(product), out, casting)
