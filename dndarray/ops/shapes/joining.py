"""Joining arrays. The result is cut along the axes that cut its inputs."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...core.array import DNDarray
from ...core.convert import as_arrays
from ...core.operation import operation
from ...core.pieces import allocate, checked_dtype
from ...core.remap import assign, deliver
from ...core.views import slab
from ...layout.layout import split_layout
from .reshaping import ravel

__all__ = ["concat", "concatenate", "stack"]


@operation
def concatenate(
    arrays: Sequence[Any],
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> DNDarray:
    """Join arrays along an axis, in one agreement step. If that axis is split, it is cut evenly."""
    parts = as_arrays(*arrays)
    if axis is None:
        parts, axis = [ravel(part) for part in parts], 0
    if out is not None and dtype is not None:
        raise TypeError(
            "concatenate() only takes `out` or `dtype` as an argument, but both were provided."
        )
    # Without their elements, the parts still give NumPy's dtype and errors.
    if parts and parts[0].ndim:
        axis = normalize_axis_index(axis, parts[0].ndim)
    hollow = [
        np.empty([n * (a != axis) for a, n in enumerate(part.shape)], part.dtype) for part in parts
    ]
    dtype = checked_dtype(np.concatenate(hollow, axis, dtype=dtype, casting=casting).dtype)
    lead = max(parts, key=lambda part: (bool(part.layout.axes), part.layout.grid.size, part.size))
    cuts = list(accumulate((part.shape[axis] for part in parts), initial=0))
    layout = lead.layout.resized(axis, cuts[-1])
    if not layout.axes and any(part.layout is not lead.layout for part in parts):
        # Rows that lie with different owners are shared out, rather than piled up on one.
        split = None if all(part.layout.is_replicated for part in parts) else axis
        layout = split_layout(layout.shape, split, lead.comm.size)
    result = allocate(layout, dtype, lead)
    assign(
        *(
            (slab(result, axis, *span), part)
            for span, part in zip(pairwise(cuts), parts, strict=True)
        )
    )
    return deliver(result, out, casting)


@operation
def stack(
    arrays: Sequence[Any],
    axis: int = 0,
    out: Any = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> DNDarray:
    """Join arrays of one shape along a new axis."""
    parts = as_arrays(*arrays)
    if not parts:
        raise ValueError("need at least one array to stack")
    if len({part.shape for part in parts}) > 1:
        raise ValueError("all input arrays must have the same shape")
    axis = normalize_axis_index(axis, parts[0].ndim + 1)
    widened = [part[(slice(None),) * axis + (None,)] for part in parts]
    return concatenate(widened, axis, out, dtype=dtype, casting=casting)


concat = concatenate
