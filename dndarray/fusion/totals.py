"""Reductions that are complete only when all tiles, and maybe all ranks, have been combined."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend import Piece
from ..layout.layout import Layout
from ..movement.driver import combine_in_group
from ..patterns.reduce import neutral
from .graph import Mapping, Operation
from .parts import Span

FINDERS = {np.argmin: np.minimum, np.argmax: np.maximum}
_NOWHERE = np.iinfo(np.intp).max

# A tile's result: one array, or for a finder the positions and the values there.
Summary = list[Piece]


class Total:
    """Combines the summaries of this rank's tiles for one reduction."""

    def __init__(
        self, operation: Operation, mapping: Mapping, tile_axis: int, share: Sequence[Span]
    ) -> None:
        assert operation.axes is not None
        self.operation, self._tile_axis, self._share = operation, tile_axis, share
        self._reduced = [to for axis in operation.axes if (to := mapping[axis]) is not None]
        self._lengths = [n for axis in operation.axes if (n := operation.layout.shape[axis]) > 1]
        self.extreme = FINDERS.get(operation.function)
        self.terms: Layout = operation.layout.reduced(operation.axes, summed=True)

    def _global(self, found: Piece, start: int, stop: int) -> Piece:
        """Turn positions in a tile into positions in the whole array."""
        box = list(self._share)
        corner = box[self._tile_axis][0]
        box[self._tile_axis] = corner + start, corner + stop
        if len(self._reduced) == 1:
            return found + box[self._reduced[0]][0]
        position, weight = found * 0, 1
        for axis, length in zip(self._reduced[::-1], self._lengths[::-1], strict=True):
            first, last = box[axis]
            position += (found % (last - first) + first) * weight
            found, weight = found // (last - first), weight * length
        return position

    def _merge(self, first: Summary, second: Summary) -> Summary:
        if self.extreme is None:
            return [self.operation.function(first[0], second[0], out=first[0])]
        best = self.extreme(first[1], second[1])
        return [np.minimum(_claim(first, best), _claim(second, best)), best]

    def add(
        self, stack: list[Summary], summary: Summary, start: int, stop: int, count: int
    ) -> None:
        """Take in the summary of the ``count``-th tile. Sums are added in pairs, like NumPy's."""
        if self.extreme is not None:
            summary[0] = self._global(summary[0], start, stop)
        while self._tile_axis in self._reduced and not count & 1:
            summary, count = self._merge(stack.pop(), summary), count >> 1
        stack.append(summary)

    def finish(self, stack: list[Summary]) -> Summary:
        """Return the summary of this rank's piece, in the shape of the result's piece."""
        operation, home = self.operation, self.operation.home
        if not stack:
            dtype = operation.dtypes[0]
            blank = home.backend.full(
                home.lshape, neutral(self.extreme or operation.function, dtype), dtype
            )
            return (
                [home.backend.full(home.lshape, _NOWHERE, np.intp), blank]
                if self.extreme
                else [blank]
            )
        while len(stack) > 1 and self._tile_axis in self._reduced:
            stack.append(self._merge(stack.pop(-2), stack.pop()))
        if len(stack) > 1:
            stack = [[np.concatenate(each, self._tile_axis) for each in zip(*stack, strict=True)]]
        return [each.copy().reshape(home.lshape) for each in stack[0]]


def _claim(summary: Summary, best: Piece) -> Piece:
    """Keep the positions of the values that are best. NaN beats every number."""
    position, value = summary
    return np.where((value == best) | (value != value), position, _NOWHERE)


def _combine(total: Total, ufunc: np.ufunc, pieces: Sequence[Piece]) -> list[Piece]:
    """Return each piece combined over the ranks, after one message for all."""
    operation = total.operation
    home, terms = operation.home, total.terms
    if len(pieces) == 1:
        combine_in_group(pieces[0], terms, operation.talking, ufunc, home.comm)
        return list(pieces)
    joined = np.concatenate([piece.reshape(-1) for piece in pieces])
    combine_in_group(joined, terms, operation.talking, ufunc, home.comm)
    ends = np.cumsum([piece.size for piece in pieces]).tolist()
    return [
        joined[end - piece.size : end].reshape(piece.shape).copy()
        for piece, end in zip(pieces, ends, strict=True)
    ]


def settle(summaries: dict[Total, Summary], memory: list[Any]) -> None:
    """Combine the ranks' summaries and store the results. Those of one kind share a message."""
    kinds: dict[tuple, list[Total]] = {}
    for total, summary in summaries.items():
        operation = total.operation
        memory[operation.slot] = summary[0]
        if operation.talking:
            kind = total.extreme or operation.function, operation.talking, summary[-1].dtype
            kinds.setdefault(kind, []).append(total)
    for (ufunc, *_), totals in kinds.items():
        results = _combine(totals[0], ufunc, [summaries[total][-1].copy() for total in totals])
        for total, result in zip(totals, results, strict=True):
            if total.extreme is not None:
                [result] = _combine(total, np.minimum, [_claim(summaries[total], result)])
            memory[total.operation.slot] = result
