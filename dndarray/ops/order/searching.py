"""Look values up in another array.

A small array to look in is replicated, and the result lies like the values. Few values are
replicated instead, and the ranks' answers reduced. If both are large, each rank's distinct values
of both meet by one balanced exchange, wherever in the order they fall.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...distarray.array import DNDarray
from ...distarray.gates import read_piece
from ...distarray.operation import operation
from ...distarray.pieces import build, wrap
from ...movement.remap import moved, replicated
from ...patterns.operands import as_arrays, result_of
from .groups import Groups
from .keys import joined_key, ordered_bytes
from .local import distinct
from .shares import is_small, own_elements

__all__ = ["digitize", "isin", "searchsorted"]

_INDEX, _BOOL = np.dtype(np.intp), np.dtype(bool)


def _look_up_small(
    look_up: Callable[[np.ndarray, np.ndarray], Any],
    table: DNDarray,
    values: DNDarray,
    combine: np.ufunc,
) -> DNDarray | None:
    """Return ``look_up(table, values)`` if either is small; it must ``combine`` over pieces."""
    if table.layout.is_everywhere or (is_small(table) and table.size <= values.size):
        whole, dtype = replicated(table), _INDEX if combine is np.add else _BOOL
        return build(values.layout, dtype, values, lambda: look_up(whole, read_piece(values)))
    if not is_small(values) and not is_small(table):  # else the values are the fewer
        return None
    answers = np.asarray(look_up(own_elements(table), replicated(values)))
    answers = table.comm.Allreduce(answers.reshape(-1), combine).reshape(values.shape)
    return moved(result_of(answers, values), values.layout, overwrite=True)


def _look_up_large(
    entries: np.ndarray,
    keys: np.ndarray,
    like: DNDarray,
    answer: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Return for each key the ``answer``, which follows from how many entries have each value."""
    run, _, labels = distinct(np.concatenate([entries, keys]), indexed=True)
    groups = Groups(like.comm, run)
    counts = groups.totals(np.bincount(labels[: len(entries)], minlength=len(run)))
    return groups.reply(answer(counts))[labels[len(entries) :]].reshape(like.lshape)


def _count_before(table: DNDarray, values: DNDarray, side: str) -> DNDarray:
    def running_total(counts: np.ndarray) -> np.ndarray:
        earlier = table.comm.Exscan(counts.sum(keepdims=True))
        totals = counts.cumsum() + (0 if earlier is None else earlier)
        return totals if side == "right" else totals - counts

    dtype = np.result_type(table.dtype, values.dtype)
    parts = [
        part.astype(dtype, copy=False) for part in (own_elements(table), read_piece(values).ravel())
    ]
    if dtype.kind == "c":  # complex NaNs have an order among themselves
        parts = [joined_key([ordered_bytes(part)]) for part in parts]
    return wrap(_look_up_large(parts[0], parts[1], values, running_total), values.layout, values)


@operation
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> DNDarray:
    """Return where the values ``v`` belong in the sorted vector ``a``, laid out like ``v``.

    Neither is gathered unless it is small.
    """
    table, values = as_arrays(a, v)
    np.searchsorted(np.zeros((1,) * table.ndim), 0, side)  # raises NumPy's errors
    if sorter is not None:
        table = _in_order(*as_arrays(table, sorter))
    result = _look_up_small(lambda t, keys: t.searchsorted(keys, side), table, values, np.add)
    return _count_before(table, values, side) if result is None else result


def _in_order(table: DNDarray, sorter: DNDarray) -> DNDarray:
    if sorter.dtype.kind not in "iu" or sorter.ndim != 1:
        raise TypeError("sorter must be a vector that only contains integers")
    if sorter.size != table.size:
        raise ValueError("sorter.size must equal a.size")
    if sorter.size and not 0 <= int(sorter.min()) <= int(sorter.max()) < table.size:
        raise ValueError("Sorter index out of range.")
    return table[sorter]


@operation
def digitize(x: Any, bins: Any, right: bool = False) -> DNDarray:
    """Return the bin of each element, laid out like ``x``. The edges are replicated."""
    values, edges = as_arrays(x, bins)
    whole = replicated(edges)
    np.digitize(np.empty(0, values.dtype), whole)  # raises NumPy's errors
    return build(
        values.layout, _INDEX, values, lambda: np.digitize(read_piece(values), whole, right)
    )


def _is_among(table: DNDarray, values: DNDarray) -> np.ndarray:
    entries, keys = own_elements(table), read_piece(values).ravel()
    can_match, dtype = keys == keys, np.result_type(entries, keys)
    if dtype.kind == "f" and entries.dtype.kind in "iu" and keys.dtype.kind in "iu":
        # Floats would round them, and only what is not negative can be in both.
        entries, can_match, dtype = entries[entries >= 0], keys >= 0, np.dtype(np.uint64)
    entries, keys = entries.astype(dtype, copy=False), keys.astype(dtype, copy=False)
    return _look_up_large(entries, keys, values, lambda counts: counts > 0) & can_match.reshape(
        values.lshape
    )


@operation
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Any = None,
) -> DNDarray:
    """Return whether each element is among ``test_elements``, laid out like ``element``.

    Neither is gathered unless it is small. ``assume_unique`` and ``kind`` change nothing.
    """
    values, table = as_arrays(element, test_elements)
    np.isin(np.empty(0, values.dtype), np.empty(0, table.dtype), kind=kind)  # raises NumPy's errors
    result = _look_up_small(lambda t, keys: np.isin(keys, t), table, values, np.logical_or)
    if result is None:
        result = wrap(_is_among(table, values), values.layout, values)
    return ~result if invert else result
