"""Divide a tape into groups, each of which is one pass over the pieces. Global facts only.

An elementwise operation *floats* until a write, a reduction or a shifted read needs it, and then
joins the group of that user. So an expression is computed where its result is to lie.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence

from ..layout.layout import Layout
from .graph import Access, Mapping, Operation, Value, mapping_left

_LONGEST_SHORT_AXIS = 8
_NEAR = 16  # slices by which the cuts of an expression may differ from those of its user
_EXPANSION = 4


class Group:
    """Operations on the elements of ``frame``, or on what reductions have left of its axes.

    Values pass between them within a tile, which is a stretch of ``tile_axis``.
    """

    def __init__(self, frame: Layout, number: int) -> None:
        self.frame, self.number = frame, number
        shape = frame.shape or (1,)
        long_axes = [axis for axis, length in enumerate(shape) if length > _LONGEST_SHORT_AXIS]
        self.tile_axis = long_axes[0] if long_axes else shape.index(max(shape))
        whole = tuple(axis if length > 1 else None for axis, length in enumerate(frame.shape))
        self.forms: dict[Layout, Mapping] = {frame: whole}
        self.operations: dict[Operation, Mapping] = {}
        self.layouts: dict[Operation, Layout] = {}  # where each is computed
        self.writes: dict[tuple[Value, Access], Operation] = {}
        self.loads: dict[tuple[Value, Access], tuple[Operation, Value]] = {}  # from memory
        self.defined: set[Operation] = set()  # the new arrays that no earlier group computes
        self.reason = ""  # why it ended

    def is_final(self, operation: Operation) -> bool:
        """Return whether a member's result is complete only after the last tile."""
        mapping = self.operations[operation]
        reduced = [mapping[axis] for axis in operation.axes or ()]
        return bool(operation.talking) or self.tile_axis in reduced

    def add(self, operation: Operation, layout: Layout) -> None:
        """Take in an operation that is computed in one of the forms."""
        mapping = self.operations[operation] = self.forms[layout]
        self.layouts[operation] = layout
        for x in operation.arrays:
            if (read := (x.base, x.access(mapping, operation.shifts))) not in self.writes:
                self.loads.setdefault(read, (operation, x))
        result = operation.result_mapping(mapping)
        self.writes[operation.target.base, operation.target.access(result)] = operation
        if operation.axes is not None and not self.is_final(operation):
            for keepdims in True, False:
                left = mapping_left(mapping, operation.axes, keepdims)
                self.forms.setdefault(layout.reduced(operation.axes, keepdims), left)


def _are_near(first: Layout, second: Layout) -> bool:
    if (first.shape, first.grid, first.orders) != (second.shape, second.grid, second.orders):
        return False
    cuts = zip(sum(first.cuts, ()), sum(second.cuts, ()), strict=True)
    return all(abs(a - b) <= _NEAR for a, b in cuts)


def _latest(uses: Iterable[tuple[Group, Value]], x: Value, number: int) -> int:
    """Return the number of the last group in which a use overlaps ``x``, if above ``number``."""
    for group, other in uses:
        if group.number > number and other.overlaps(x):
            number = group.number
    return number


class _Grouper:
    def __init__(self, pinned: Collection[Value]) -> None:
        self.pinned = pinned
        self.groups: list[Group] = []
        self.floating: dict[Value, Operation] = {}
        self.reads: dict[Hashable, list[tuple[Group, Value]]] = defaultdict(list)
        self.writes: dict[Hashable, list[tuple[Group, Operation]]] = defaultdict(list)
        # The arrays from which a value could be computed anew, while they are unchanged.
        self.leaves: dict[Value, set[Value]] = {}

    def take(self, operation: Operation) -> None:
        if operation.target is not operation:
            self._write(operation)
        elif operation.axes is not None:
            self.place(operation)
        else:
            self.floating[operation] = operation
            self.leaves[operation] = set().union(
                *(
                    self.leaves[x.base] if x.is_whole and self._is_expansion(x.base) else {x}
                    for x in operation.arrays
                )
            )

    def _is_expansion(self, value: Value) -> bool:
        """Return whether a value is so much larger than its leaves that it should not be stored."""
        size = value.home.layout.size
        leaves = self.leaves.get(value)
        return leaves is not None and all(_EXPANSION * x.home.layout.size <= size for x in leaves)

    def _write(self, operation: Operation) -> None:
        target = operation.target
        if target.base in self.floating:
            self.place(self.floating[target.base])
        own = self._expression(operation)
        for reader in reversed([*self.floating.values()]):
            reads_it = any(x.family == target.family and x.overlaps(target) for x in reader.arrays)
            if reads_it and reader in self.floating and reader not in own:
                self.place(reader)
        self.place(operation)
        self.leaves = {
            value: leaves
            for value, leaves in self.leaves.items()
            if all(x.family != target.family for x in (value, *leaves))
        }

    def _expression(self, sink: Operation) -> list[Operation]:
        """Return ``sink`` and what is computed with it, having placed all else that it needs."""
        members, stack, outside = {sink}, [sink], []
        while stack:
            user = stack.pop()
            for x in user.arrays:
                source = x.base
                if not isinstance(source, Operation):
                    continue
                layout = source.layout
                fits = layout is sink.layout or (
                    source not in self.pinned and _are_near(layout, sink.layout)
                )
                is_free = source in self.floating or self._is_expansion(source)
                if not (fits and is_free and x.is_whole and not user.shifts):
                    outside.append(source)
                elif source not in members:
                    members.add(source)
                    stack.append(source)
        waiting = sorted({*outside} & self.floating.keys(), key=lambda each: -each.slot)
        for source in waiting:
            if source in self.floating:
                self.place(self.floating[source])
        return self._expression(sink) if waiting else sorted(members, key=lambda each: each.slot)

    def place(self, sink: Operation) -> None:
        members = self._expression(sink)
        inner = set(members)
        reads = [
            (user, x)
            for user in members
            for x in user.arrays
            if x.base not in inner or not x.is_whole or user.shifts
        ]
        target = sink.target
        first = _latest(reversed(self.reads[target.family]), target, 0)
        for x in target, *(x for _, x in reads):
            first = _latest(((g, w.target) for g, w in reversed(self.writes[x.family])), x, first)
        # Scalars go as early as they can, so that they come between no two loops.
        for group in self.groups[first:][:: -1 if sink.layout.ndim else 1]:
            if not (obstacle := self._obstacle(group, sink, reads)):
                break
            group.reason = group.reason or obstacle
        else:
            group = Group(sink.layout, len(self.groups))
            self.groups.append(group)
        for member in members:
            if member not in group.operations:
                group.add(member, sink.layout)
            if self.floating.pop(member, None) or member is sink:
                self.writes[member.target.family].append((group, member))
                if member.target is member:
                    group.defined.add(member)
        for _, x in reads:
            self.reads[x.family].append((group, x))

    def _obstacle(
        self, group: Group, sink: Operation, reads: Sequence[tuple[Operation, Value]]
    ) -> str:
        """Return what keeps an expression out of a group, if anything does."""
        mapping = group.forms.get(sink.layout)
        written = [] if sink.target is sink else [(sink, sink.target)]
        for user, x in (*reads, *written):
            for place, writer in self.writes[x.family]:
                if place is not group or not writer.target.overlaps(x):
                    continue
                if group.is_final(writer):
                    return f"{user.name} needs the complete {writer.name}"
                if mapping is None or (x.base, x.access(mapping, user.shifts)) not in group.writes:
                    return f"{user.name} uses other elements of what {writer.name} wrote"
        return f"{sink.name} has another shape or layout" if mapping is None else ""


def groups_of(operations: Sequence[Operation], pinned: Collection[Value]) -> list[Group]:
    """Return groups to run in order. ``pinned`` results are computed in their own layouts."""
    grouper = _Grouper(pinned)
    for operation in operations:
        grouper.take(operation)
    while grouper.floating:
        grouper.place(next(reversed(grouper.floating.values())))
    return grouper.groups
