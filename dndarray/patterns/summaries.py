"""Reductions whose partial results are more than one number, such as a mean with its spread."""

from collections.abc import Callable, Sequence

import numpy as np

from ..backend import Piece, control
from ..distarray.aliasing import Order
from ..distarray.array import DNDarray
from ..distarray.gates import read_piece
from ..distarray.home import Home
from ..distarray.pieces import beside, wrap
from ..layout.layout import Layout
from ..movement.driver import combine_in_group
from ..movement.remap import aligned, moved, resolved
from .reduce import Axes

# Pieces of one shape, in which the reduced axes have length one.
Summary = Sequence[Piece]
Merge = Callable[[Summary, Summary], Summary]

_MOST_CONTROL_BYTES = 2**13


def slice_per_piece(layout: Layout, axes: Axes) -> Layout:
    """Return the layout of the pieces' own results for ``axes``, side by side."""
    for axis in axes:
        layout = layout.with_cuts(axis, range(layout.parts(axis) + 1))
    return layout


def merged_along(summary: Summary, axis: int, merge: Merge) -> Summary:
    """Merge the summaries that lie side by side along ``axis``, half with half."""
    rows = [np.moveaxis(field, axis, 0) for field in summary]
    while half := len(rows[0]) // 2:
        pairs = merge([row[:half] for row in rows], [row[half : 2 * half] for row in rows])
        rows = [np.concatenate([p, row[2 * half :]]) for p, row in zip(pairs, rows, strict=True)]
    return [np.moveaxis(row, 0, axis) for row in rows]


def _merged_as_records(
    summarise: Callable[[], Summary], record: np.dtype, merge: Merge, terms: Home
) -> Summary:
    """Merge a few summaries inside one Allreduce, whose operator MPI runs on the host."""
    names, records, error = record.names or (), np.zeros(terms.lshape, record), None

    def merge_records(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        merged = np.empty_like(later)
        fields = merge([earlier[name] for name in names], [later[name] for name in names])
        for name, field in zip(names, fields, strict=True):
            merged[name] = field
        return merged

    try:
        for name, field in zip(names, summarise(), strict=True):
            records[name] = control(field)
    except Exception as caught:
        error = caught
    layout = terms.layout
    combine_in_group(records, layout, layout.partial, merge_records, terms.comm, error=error)
    return [records[name].copy() for name in names]


def _merged_in_shares(
    summarise: Callable[[], Summary], axes: Axes, merge: Merge, home: Home
) -> tuple[Summary, Layout]:
    """Give each rank all summaries for a share of the results, to merge on its device."""
    layout = slice_per_piece(home.layout, axes)
    shares = layout.whole_along(axes)
    assert shares is not None  # or there would be one result
    with home.comm.together():
        fields = [wrap(field, layout, home) for field in summarise()]
    fields = [aligned(field, shares) for field in fields]
    summary: Summary = [read_piece(field) for field in fields]
    for axis in axes:
        summary = merged_along(summary, axis, merge)
    return summary, shares


def reduce_pieces(
    home: Home,
    axes: Axes,
    keepdims: bool,
    summarise: Callable[[], Summary],
    nothing: Sequence[np.generic],
    merge: Merge,
    finish: Callable[..., Piece],
    order: Order | None = None,
) -> DNDarray:
    """Reduce an array that lies at ``home``: in one Allreduce, unless there are many results.

    ``summarise`` reduces this rank's piece, if that has elements, and ``nothing`` is the summary
    of none. ``merge`` must not depend on the order of its operands. ``finish`` turns the fields of
    merged summaries into the result's values.
    """
    terms = beside(home, home.layout.reduced(axes, keepdims=True, summed=True))
    record = np.dtype([("", value.dtype) for value in nothing], align=True)

    def own() -> Summary:
        if home.holds:
            return summarise()
        return [home.backend.full(terms.lshape, value, value.dtype) for value in nothing]

    source = home.layout
    if all(source.parts(axis) == 1 for axis in axes):
        summary = own()
    elif terms.layout.largest_piece * record.itemsize <= _MOST_CONTROL_BYTES:
        summary = _merged_as_records(own, record, merge, terms)
    else:
        summary, source = _merged_in_shares(own, axes, merge, home)
    layout, wanted = source.reduced(axes, keepdims), home.layout.reduced(axes, keepdims)
    values, shape = finish(*summary), beside(home, layout).lshape
    values = values.reshape(shape) if values.size else home.backend.empty(shape, values.dtype)
    result = wrap(values, layout, home, order)
    return resolved(result if layout is wanted else moved(result, wanted))
