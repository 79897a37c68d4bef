"""Distinct elements and slices, always in sorted order."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...distarray.array import DNDarray
from ...distarray.gates import read_piece
from ...distarray.operation import operation
from ...distarray.pieces import wrap
from ...layout.layout import Layout
from ...movement.remap import in_rank_order, moved
from ...patterns.operands import as_array
from .groups import Groups
from .keys import joined_key, ordered_bytes
from .local import distinct, least_by_label
from .shares import as_lanes, speaks, vector_of

__all__ = ["unique", "unique_all", "unique_counts", "unique_inverse", "unique_values"]


class UniqueAllResult(NamedTuple):
    values: DNDarray
    indices: DNDarray
    inverse_indices: DNDarray
    counts: DNDarray


class UniqueCountsResult(NamedTuple):
    values: DNDarray
    counts: DNDarray


class UniqueInverseResult(NamedTuple):
    values: DNDarray
    inverse_indices: DNDarray


class _Tally(NamedTuple):
    """This rank's part of each result, of which only those that were asked for mean anything."""

    values: np.ndarray
    first: np.ndarray
    inverse: np.ndarray
    counts: np.ndarray
    lengths: list[int] | None  # of ``values`` by rank; None if each rank has them all


def _flat_indices(local: np.ndarray, layout: Layout, rank: int) -> np.ndarray:
    """Return where elements of a rank's flattened piece are in the flattened array."""
    if not len(local) or not layout.ndim:
        return local
    corner, coordinates = layout.bounds[rank, :, 0], np.unravel_index(local, layout.lshape(rank))
    return np.ravel_multi_index(tuple(map(np.add, coordinates, corner)), layout.shape)


def _tally(
    keys: np.ndarray, layout: Layout, x: DNDarray, wanted: tuple[bool, bool, bool], equal_nan: bool
) -> _Tally:
    """Group the keys that lie in ``layout``, first within each piece and then across the ranks."""
    comm, (has_first, has_inverse, has_counts) = x.comm, wanted
    is_counted = speaks(x)
    if not is_counted and not has_inverse:
        keys = keys[:0]
    values, counts, inverse = distinct(keys, equal_nan, indexed=has_first or has_inverse)
    first = least_by_label(inverse, np.arange(len(keys)), len(values)) if has_first else inverse
    if layout.is_everywhere:
        return _Tally(values, first, inverse, counts, None)
    groups = Groups(comm, values, equal_nan, indexed=any(wanted))
    lengths = comm._lengths(len(groups.values))
    if has_first:
        first = groups.least(_flat_indices(first, layout, comm.rank))
    if has_inverse:
        inverse = groups.reply(np.arange(lengths[comm.rank]) + sum(lengths[: comm.rank]))[inverse]
    totals = groups.totals(counts * is_counted) if has_counts else counts
    return _Tally(groups.values, first, inverse, totals, lengths)


def _slice_keys(x: DNDarray, axis: int) -> np.ndarray:
    """Return a key for each of this rank's slices. One that holds a NaN equals no other."""
    rows = as_lanes(read_piece(x), [a for a in range(x.ndim) if a != axis])
    codes = ordered_bytes(rows)
    parts = [codes.reshape(len(rows), math.prod(codes.shape[1:]))]
    if x.dtype.kind in "fc":
        numbers = np.arange(x.lslices[axis].start, x.lslices[axis].stop)
        parts.append(ordered_bytes(numbers * np.isnan(rows).any(axis=1)))
    return joined_key(parts)


def _has_stray_nans(x: DNDarray) -> bool:
    """Return whether there are NaNs, in pieces that do not follow each other in C order."""
    if x.dtype.kind not in "fc" or x.layout.is_everywhere or x.split == 0:
        return False
    return bool(x.comm.Allreduce(np.array([np.isnan(read_piece(x)).any()]), "lor")[0])


@operation
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """Return the distinct elements or slices in order, split about evenly if ``ar`` is split.

    Each rank first drops its own duplicates, and only what remains travels, as in :func:`sort`.
    The inverse lies like ``ar``.

    Examples
    --------
    >>> dnd.unique(dnd.array([3, 1, 3, 1, 2], split=0)).tolist()
    [1, 2, 3]
    """
    x = as_array(ar)
    axis = None if axis is None else normalize_axis_index(axis, x.ndim)
    wanted = bool(return_index), bool(return_inverse), bool(return_counts)
    if axis is None or x.ndim == 1:
        # NaNs that equal nothing are numbered by rank, which must then be their order in ``x``.
        is_moved = not equal_nan and any(wanted[:2]) and _has_stray_nans(x)
        source = in_rank_order(x, 0) if is_moved else x
        layout, inverse_layout = source.layout, x.layout
        tally = _tally(read_piece(source).reshape(-1), layout, source, wanted, equal_nan)
        values = vector_of(tally.values, x, tally.lengths)
        first = vector_of(tally.first, x, tally.lengths) if return_index else None
    else:
        rows = x if x.layout.is_everywhere else in_rank_order(x, axis)
        layout = inverse_layout = rows.layout.projected([axis])
        tally = _tally(_slice_keys(rows, axis), layout, rows, (True, *wanted[1:]), equal_nan)
        first = vector_of(tally.first, x, tally.lengths)
        values = rows[(*[slice(None)] * axis, first)]
    results = [values, first] if return_index else [values]
    if return_inverse:
        inverse = wrap(tally.inverse.reshape(layout.lshape(x.comm.rank)), layout, x)
        results.append(moved(inverse, inverse_layout, overwrite=True))
    if return_counts:
        results.append(vector_of(tally.counts, x, tally.lengths))
    return tuple(results) if any(wanted) else values


@operation
def unique_all(x: Any, /) -> UniqueAllResult:
    """Return all results of :func:`unique`; each NaN is distinct."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


@operation
def unique_counts(x: Any, /) -> UniqueCountsResult:
    """Return the distinct elements and how often each occurs; each NaN is distinct."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


@operation
def unique_inverse(x: Any, /) -> UniqueInverseResult:
    """Return the distinct elements and which of them each element is; each NaN is distinct."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


@operation
def unique_values(x: Any, /) -> DNDarray:
    """Return the distinct elements, sorted; each NaN is distinct."""
    return unique(x, equal_nan=False)
