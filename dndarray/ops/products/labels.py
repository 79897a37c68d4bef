"""Arrays whose axes have labels, as in Einstein's notation, and the contraction of two of them."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ...distarray.array import DNDarray
from ...distarray.slicing import select
from ...distarray.views import transposed
from ...layout.contraction import product_layout
from ...layout.layout import Layout
from ...layout.reshaping import reshaped_in_place
from ...movement.reshape import reshaped
from ...movement.spreading import spread_layout
from ...patterns.contract import contract
from .paired import broadcast_product, summed_products

Labels = tuple[int, ...]


class Tensor(NamedTuple):
    """An array with a label for each axis."""

    array: DNDarray
    labels: Labels

    @property
    def lengths(self) -> dict[int, int]:
        """The length of each label's axis."""
        return dict(zip(self.labels, self.array.shape, strict=True))

    @property
    def cut(self) -> list[int]:
        """The labels of the split axes."""
        return [self.labels[axis] for axis in self.array.layout.axes]

    def arranged(self, labels: Sequence[int]) -> DNDarray:
        """Return a view with the axes of ``labels``; one that is lacking has length one."""
        order = [self.labels.index(label) for label in labels if label in self.labels]
        view = self.array if order == sorted(order) else transposed(self.array, order)
        if len(order) == len(labels):
            return view
        lengths = self.lengths
        return select(view, tuple(range(lengths[k]) if k in lengths else None for k in labels))


def _cut_first(group: Sequence[int], cut: Sequence[int]) -> tuple[list[int], list[int]]:
    """Return the labels that can merge into one axis where they lie, and the other split ones."""
    split = [label for label in dict.fromkeys(cut) if label in group]
    return [*split[:1], *(label for label in group if label not in split)], split[1:]


def _folded(x: Tensor, groups: Sequence[Sequence[int]]) -> DNDarray:
    """Return ``x`` with one axis for each group of labels."""
    lengths = x.lengths
    view = x.arranged([label for group in groups for label in group if label in lengths])
    return reshaped(view, tuple(math.prod(lengths.get(k, 1) for k in group) for group in groups))


def _between_slices(layout: Layout, axis: int, lengths: Sequence[int]) -> Layout:
    """Return the layout with cuts that survive when ``axis`` is unfolded to ``lengths``."""
    step = math.prod(lengths[1:])
    if step <= 1 or lengths[0] < layout.parts(axis) or not any(c % step for c in layout.cuts[axis]):
        return layout
    return layout.with_cuts(axis, [c * step for c in layout.resized(axis, lengths[0]).cuts[axis]])


def _as_matrices(
    a: Tensor, b: Tensor, kept: Collection[int], dtype: np.dtype, out: Tensor | None, defer: bool
) -> Tensor:
    """Fold both into stacks of matrices, multiply those, and unfold the product."""
    lengths = a.lengths | b.lengths
    large, small = (a, b) if a.array.size >= b.array.size else (b, a)
    cut = [*large.cut, *small.cut, *(out.cut if out else ())]
    # A merged axis has one set of cuts, so further split axes stay apart, as axes of the stack.
    rows, more_rows = _cut_first([k for k in a.labels if k not in b.labels], cut)
    columns, more_columns = _cut_first([k for k in b.labels if k not in a.labels], cut)
    inner, more_inner = _cut_first([k for k in large.labels if k not in kept], cut)
    shared = [label for label in a.labels if label in b.labels and label in kept]
    stack = [*shared, *more_rows, *more_columns]
    batch, inner = [[label] for label in stack], inner + more_inner
    left, right = _folded(a, [*batch, rows, inner]), _folded(b, [*batch, inner, columns])

    labels = (*stack, *rows, *columns)
    layout = spread_layout(product_layout(left.layout, right.layout), a.array, b.array)
    for axis, group in enumerate((rows, columns), start=len(stack)):
        layout = _between_slices(layout, axis, [lengths[label] for label in group])
    if out is not None:
        layout = reshaped_in_place(out.arranged(labels).layout, layout.shape) or layout
    product = contract(left, right, dtype, layout, defer)
    return Tensor(reshaped(product, tuple(lengths[label] for label in labels)), labels)


def contract_pair(
    a: Tensor,
    b: Tensor,
    kept: Labels,
    dtype: np.dtype,
    out: Tensor | None = None,
    defer: bool = False,
) -> Tensor:
    """Return the product summed over the shared labels that are not ``kept``; it may be partial.

    The result has the kept labels in any order, and lies like ``out`` if that saves a move.
    """
    if len(kept) == len({*a.labels, *b.labels}):
        layout = out and out.array.layout
        return Tensor(broadcast_product(a.arranged(kept), b.arranged(kept), dtype, layout), kept)
    if set(a.labels) != set(b.labels):
        return _as_matrices(a, b, kept, dtype, out, defer)
    axes = tuple(axis for axis, label in enumerate(a.labels) if label not in kept)
    terms = summed_products(a.array, b.arranged(a.labels), axes, dtype)
    return Tensor(terms, tuple(label for label in a.labels if label in kept))
