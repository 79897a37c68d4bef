"""What a tape holds: arrays, views of them, and the operations between them."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from communication.settings import settings

from ..distarray.pending import Entry
from ..layout.layout import Layout, Shape

Axes = tuple[int, ...]
# For each axis of an operation, the axis of its group's frame; None where the length is one.
Mapping = tuple[int | None, ...]


class Along(NamedTuple):
    """The index on one axis of an array: ``start + step * i``, as ``i`` runs along ``axis``.

    With a ``shift``, ``i`` is first rolled by so much.
    """

    start: int
    step: int = 0
    axis: int | None = None
    shift: int = 0


Access = tuple[Along, ...]


class Scalar(NamedTuple):
    """An operand whose value is an argument of the loops, and no part of their code."""

    slot: int
    dtype: np.dtype


def copy(source: Any, out: Any) -> None:
    """Assign, with any cast."""
    out[...] = source


class Value(Entry):
    """An array that was there before the tape. Other values derive from this class."""

    def __init__(self, before: Entry, home: Any, dtype: np.dtype) -> None:
        super().__init__(before, home, dtype)
        self.shape: Shape = home.layout.shape
        self.base: Value = self  # the value whose memory this one is a view of
        self.is_linked = False
        # Of the pieces that were there before the tape, up to this entry.
        self.held_bytes: int = getattr(before, "held_bytes", 0)
        self.largest: int = getattr(before, "largest", 0)
        if type(self) is Value:
            self.held_bytes += (nbytes := home.layout.largest_piece * dtype.itemsize)
            self.largest = max(self.largest, nbytes)
        self.line = ""  # of the user's code that first made this entry
        self.family: Hashable = self  # equal for bases that may share memory
        self.index: Access = tuple(Along(0, 1, axis) for axis in range(len(self.shape)))

    @property
    def is_whole(self) -> bool:
        """Whether this is all of its base, in the same shape."""
        return self.index == self.base.index and self.shape == self.base.shape

    def access(self, mapping: Mapping, shifts: Sequence[int] = ()) -> Access:
        """Return the elements of the base that an operation reads as it broadcasts this value."""
        added = len(mapping) - len(self.shape)
        return tuple(
            Along(start)
            if axis is None or self.shape[axis] == 1
            else Along(start, step, mapping[axis + added], shifts[axis] if shifts else 0)
            for start, step, axis, _ in self.index
        )

    def overlaps(self, other: "Value") -> bool:
        """Return whether two values of one family may have an element in common."""
        if self.base is not other.base:
            return True
        pairs = zip(self._spans, other._spans, strict=True)
        return all(a[0] <= b[1] and b[0] <= a[1] for a, b in pairs)

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return [
            (start, start if axis is None else start + step * (self.shape[axis] - 1))
            for start, step, axis, _ in self.index
        ]


class Slice(Value):
    """``parent[key]``, for integers, ascending slices and new axes."""

    def __init__(
        self, before: Entry, home: Any, parent: Value, key: Any, items: Sequence[Any]
    ) -> None:
        super().__init__(before, home, parent.dtype)
        self.parent, self.key, self.base, self.family = parent, key, parent.base, parent.family
        self.may_be_postponed = parent.may_be_postponed
        picks, axis = [], 0
        for item in items:
            if item is not None:
                is_range = isinstance(item, range)
                picks.append(Along(item.start, item.step, axis) if is_range else Along(item))
            axis += not isinstance(item, int)
        self.index = tuple(
            old
            if old.axis is None
            else Along(
                old.start + old.step * picks[old.axis].start,
                old.step * picks[old.axis].step,
                picks[old.axis].axis,
            )
            for old in parent.index
        )


class Operation(Value):
    """An elementwise function or a reduction, whose result is a new array or goes to ``target``.

    ``dtypes`` are those to which the operands are cast, and ``layout`` is where the work is done.
    """

    def __init__(
        self,
        before: Entry,
        home: Any,
        dtype: np.dtype,
        function: Any,
        operands: Sequence[Any],
        dtypes: Sequence[np.dtype],
        target: Value | None = None,
        first_place: int = 0,
    ) -> None:
        super().__init__(before, home, dtype)
        self.function, self.dtypes = function, tuple(dtypes)
        self.target, self.makes_array = target or self, target is None
        self.layout: Layout = home.layout
        self.may_be_postponed = 2 * home.layout.size >= settings.panel_bytes and len(self.shape) > 1
        self.shifts: Sequence[int] = ()
        self.axes: Axes | None = None  # those that are reduced
        self.talking: Axes = ()  # the grid axes along which the reduction crosses ranks
        self.operands: list[Value | Scalar] = []
        scalars = []
        for place, operand in enumerate(operands):
            if not isinstance(operand, Value):
                scalars.append((first_place + place, dtypes[place]))
                operand = Scalar(self.slot, dtypes[place])
                self.slot += 1
            self.operands.append(operand)
        self.scalars = scalars
        self.arrays = [each for each in self.operands if isinstance(each, Value)]

    @property
    def name(self) -> str:
        """What users call it."""
        name = self.function.__name__
        if self.axes is not None and isinstance(self.function, np.ufunc):
            return _REDUCTIONS.get(name, f"{name}.reduce")
        return "roll" if self.shifts else name

    def result_mapping(self, mapping: Mapping) -> Mapping:
        """Return where the axes of the result lie in a frame, given where those of the work do."""
        if self.axes is None:
            return mapping
        return mapping_left(mapping, self.axes, len(self.shape) == len(mapping))


def mapping_left(mapping: Mapping, axes: Axes, keepdims: bool) -> Mapping:
    """Return what a reduction over ``axes`` leaves of a mapping."""
    pairs = enumerate(mapping)
    return tuple(None if a in axes else to for a, to in pairs if keepdims or a not in axes)


_REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "logical_or": "any",
    "logical_and": "all",
}


def values_up_to(last: Entry) -> list[Value]:
    """Return the tape that ends with ``last``."""
    values: list[Value] = []
    entry: Entry | None = last
    while isinstance(entry, Value):
        values.append(entry)
        entry = entry.before
    return values[::-1]
