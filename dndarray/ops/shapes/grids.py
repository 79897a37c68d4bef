"""Arrays of coordinates and of their powers. Each rank makes only its piece."""

import operator
from typing import Any

import numpy as np

from ...backend import kernels
from ...distarray.array import DNDarray
from ...distarray.gates import backend_of, read_piece
from ...distarray.operation import operation
from ...distarray.pieces import checked_dtype, wrap
from ...distarray.placing import DEFAULT, Split, checked_shape, new_home
from ...layout.broadcasting import stretched
from ...layout.layout import Layout
from ...movement.broadcasting import broadcast_onto
from ...patterns.operands import as_array, as_arrays
from ..arrays.like import takes_like
from ..arrays.ranges import own_indices
from .axes import expand_dims
from .broadcasting import shared_out
from .reshaping import ravel

__all__ = ["indices", "meshgrid", "tri", "vander"]


def _grid_layout(lines: list[DNDarray]) -> Layout:
    """Return the layout of the grid: cut along the first axis whose coordinates are."""
    shape = np.broadcast_shapes(*(line.shape for line in lines))

    def rating(line: DNDarray) -> tuple:
        layout = line.layout
        return layout.is_replicated, not layout.axes, line.size < layout.grid.size, layout.axes

    lead = min(lines, key=rating)
    return shared_out(stretched(lead.layout, shape), lead.itemsize)


@operation
def meshgrid(
    *xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[DNDarray, ...]:
    """Return coordinate arrays that all lie alike, and are split if any input is.

    Only the vectors of coordinates travel.
    """
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    lines = [
        expand_dims(ravel(x), [other for other in axes if other != axis])
        for x, axis in zip(as_arrays(*xi), axes, strict=True)
    ]
    if lines and not sparse:
        layout = _grid_layout(lines)
        lines = [broadcast_onto(line, layout) for line in lines]
    return tuple(line.copy() if copy else line for line in lines)


@operation
def indices(
    dimensions: Any,
    dtype: Any = int,
    sparse: bool = False,
    *,
    split: Split = DEFAULT,
    device: Any = None,
    comm: Any = None,
) -> Any:
    """Return the index along each axis of a grid. ``split=1`` cuts the grid's first axis.

    The default split counts the axes of the grid, and so does ``split`` if ``sparse``.
    """
    shape, dtype = checked_shape(dimensions), checked_dtype(dtype)
    if sparse or split is DEFAULT or split == "auto":
        cut = new_home(shape, split, device, comm).layout.split
        split = cut + 1 if isinstance(cut, int) else None
    if sparse:
        lines = []
        for axis, length in enumerate(shape):
            own = [length if other == axis else 1 for other in range(len(shape))]
            home = new_home(own, axis if axis == cut else None, device, comm)
            lines.append(wrap(kernels.cast(own_indices(home, axis), dtype), home.layout, home))
        return tuple(lines)
    home = new_home((len(shape), *shape), split, device, comm)
    piece = home.backend.empty(home.lshape, dtype)
    for row, axis in enumerate(range(len(shape))[home.box[0]]):
        piece[row] = own_indices(home, axis + 1)[0]
    return wrap(piece, home.layout, home)


@takes_like
@operation
def tri(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: Any = float,
    *,
    split: Split = DEFAULT,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Return ones at and below the ``k``-th diagonal, cut evenly along ``split``."""
    shape = [max(operator.index(n), 0) for n in (N, N if M is None else M)]
    home, dtype = new_home(shape, split, device, comm), checked_dtype(dtype)
    return wrap(
        kernels.cast(own_indices(home, 0) + k >= own_indices(home, 1), dtype), home.layout, home
    )


@operation
def vander(x: Any, N: int | None = None, increasing: bool = False) -> DNDarray:
    """Return the matrix of powers of a vector, with its rows cut as the vector is. Local."""
    x = as_array(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    shape = checked_shape((x.size, x.size if N is None else N))
    layout, dtype = x.layout.projected((0, None), shape), np.promote_types(x.dtype, int)
    powers = backend_of(x).full(layout.lshape(x.comm.rank), 1, dtype)
    powers[:, 1:] = read_piece(x)[:, None]
    powers = np.multiply.accumulate(powers, 1, dtype)
    return wrap(powers if increasing else powers[:, ::-1], layout, x)
