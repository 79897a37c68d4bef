"""Indexing by integers, slices, ``None`` and ``...``."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...backend import kernels
from ...distarray.adopt import WEAK_SCALARS, from_host, host_array
from ...distarray.array import DNDarray
from ...distarray.gates import read_piece
from ...distarray.slicing import ascending, basic_key, select
from ...distarray.views import detached
from ...layout.layout import Shape, split_layout
from ...movement.flipping import mirrored, reversed_copy
from ...movement.remap import assign, moved
from ...patterns.operands import as_array, holds_arrays


def read_basic(x: DNDarray, items: Sequence[Any]) -> DNDarray:
    """Return a view, a detached copy for a negative step, or a replicated scalar."""
    key, turned = ascending(basic_key(items, x.shape))
    if any(item is None or isinstance(item, range) for item in key):
        view = select(x, key)
        return detached(reversed_copy(view, turned), x) if turned else view
    is_view = any(item is ... for item in items)
    if is_view and x.layout.is_replicated:
        return select(x, key)
    element = moved(select(x, (*key, None)), split_layout((1,), None, x.comm.size))
    scalar = select(element, (0,)).copy()
    return detached(scalar, x) if is_view else scalar


def value_for(value: Any, shape: Shape, target: DNDarray) -> DNDarray:
    """Return the right side of an assignment as an array that broadcasts to ``shape``."""
    if type(value) is DNDarray or holds_arrays(value):
        source = as_array(value, target)
    else:
        # Lists and scalars are converted straight to the target's dtype, with its range checks.
        dtype = None if hasattr(value, "__array__") and np.ndim(value) else target.dtype
        source = from_host(host_array(value, dtype), target)
    extra = max(source.ndim - len(shape), 0)
    pairs = zip(source.shape[::-1], (*shape[::-1], *[1] * extra), strict=False)
    if any(length not in (1, wanted) for length, wanted in pairs):
        raise ValueError(
            f"could not broadcast input array from shape {source.shape} into shape {shape}"
        )
    return source.reshape(source.shape[extra:]) if extra else source


def write_basic(x: DNDarray, items: Sequence[Any], value: Any) -> None:
    """Assign to a selection. A scalar or replicated value needs no message."""
    key, turned = ascending(basic_key(items, x.shape))
    is_element = all(isinstance(item, int) for item in key)
    view = select(x, (*key, None) if is_element else key)
    if type(value) in WEAK_SCALARS:
        view._check_writeable()
        kernels.fill(read_piece(view), value)
        return view._note_write()
    if is_element and not any(item is ... for item in items) and as_array(value).ndim:
        raise ValueError("setting an array element with a sequence.")
    source = value_for(value, () if is_element else view.shape, x)
    added = view.ndim - source.ndim
    if flipped := [axis - added for axis in turned if axis >= added]:
        source = mirrored(source, flipped)
    assign((view, source))
