"""The scan pattern: each rank scans its piece, and passes on one slice of totals."""

from typing import Any

import numpy as np

from communication.buffers import dense_copy

from ..backend import kernels
from ..distarray.array import DNDarray
from ..distarray.gates import home_of, read_piece
from ..distarray.pieces import allocate, checked_dtype
from ..movement.driver import combine_in_group
from .reduce import neutral


def scan(ufunc: np.ufunc, x: DNDarray, axis: int, dtype: Any = None) -> DNDarray:
    """Return ``ufunc.accumulate`` for a reorderable ufunc, laid out like ``x``."""
    dtype = ufunc.accumulate(np.ones(1, x.dtype), dtype=dtype and checked_dtype(dtype)).dtype
    layout, home = x.layout, home_of(x)
    result = allocate(layout, dtype, x)
    piece = read_piece(result)
    if home.holds:
        kernels.accumulate(read_piece(x), ufunc, axis, piece)
    if layout.parts(axis) == 1:
        return result
    if home.holds:
        totals = dense_copy(piece[(slice(None),) * axis + (slice(-1, None),)])
    else:
        totals = read_piece(allocate(layout.reduced([axis], keepdims=True), dtype, x))
        kernels.fill(totals, neutral(ufunc, dtype))
    combine_in_group(totals, layout, layout.orders[axis], ufunc, x.comm, exclusive=True)
    if home.holds and home.box[axis].start:
        ufunc(totals, piece, out=piece)
    return result
