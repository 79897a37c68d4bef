"""Turn a group into this rank's list of nodes: loads, casts, functions and stores."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from .graph import Access, Axes, Mapping, Operation, Scalar, Value, copy
from .grouping import Group
from .nodes import Node, Place, tile_place
from .parts import parts_in, share_of
from .postponing import Recipe
from .totals import FINDERS, Total


class Delayed(NamedTuple):
    """A store that waits in a tile's memory, since others still read what it overwrites.

    They lie up to ``reach`` slices away along the tile axis.
    """

    node: Node
    target: Place
    reach: float


class Fates(NamedTuple):
    """What is to become of the results that a group computes or reads."""

    new: Collection[Value]  # to be stored
    optional: Collection[Value]  # those of them for which a recipe would do
    spare: Collection[Value]  # not needed after this group


def _form(mapping: Mapping) -> Axes:
    return tuple(axis for axis in mapping if axis is not None)


class Lowering:
    """The nodes that a group needs for its stores and its totals, in an order to run them."""

    def __init__(
        self,
        group: Group,
        places: dict[tuple[Value, Access], Place],
        fates: Fates,
        new_slot: Callable[[], int],
    ) -> None:
        self._group, self._places, self._new_slot = group, places, new_slot
        self._rank = next(iter(group.operations)).home.comm.rank
        self.share = share_of(group.frame, self._rank)
        self.nodes: list[Node] = []
        self.delayed: list[Delayed] = []
        self.totals: list[tuple[Total, list[Node]]] = []
        self.allocated: list[Value] = []
        self.reused: list[tuple[Value, Value]] = []  # a new array, and the one that it overwrites
        self.recipes: list[Recipe] = []
        self._loads: dict[tuple[Value, Access], Node] = {}
        self._casts: dict[tuple, Node] = {}
        self._values: dict[tuple[Value, Access], Node] = {}
        self._changed = {each.target.family for each in group.operations if each.target is not each}
        for operation, mapping in group.operations.items():
            self._lower(operation, mapping, operation in fates.new)
        self._store_all(fates, {old for old in fates.spare if old.family not in self._changed})

    def _add(self, node: Node) -> Node:
        self.nodes.append(node)
        return node

    def _cast(self, node: Node, dtype: np.dtype, form: Axes, always: bool = False) -> Node:
        if node.dtype == dtype and not always:
            return node
        if (key := (node, dtype, form)) not in self._casts:
            self._casts[key] = self._add(Node(copy, [node], dtype, form))
        return self._casts[key]

    def _operand(self, x: Value | Scalar, operation: Operation, mapping: Mapping) -> Node:
        if isinstance(x, Scalar):
            node = Node(None, (), x.dtype, ())
            node.place = Place(
                (), [tile_place((), self.share, x.slot).parts[0]._replace(origin=())]
            )
            return node
        key = x.base, x.access(mapping, operation.shifts)
        if key not in self._values:
            node = Node(None, (), x.dtype, _form(tuple(along.axis for along in key[1])))
            node.place, self._values[key], self._loads[key] = self._places[key], node, node
        return self._values[key]

    def _lower(self, operation: Operation, mapping: Mapping, is_new: bool) -> None:
        form, target = _form(mapping), operation.target
        operands = [self._operand(x, operation, mapping) for x in operation.operands]
        args = [self._cast(x, t, form) for x, t in zip(operands, operation.dtypes, strict=True)]
        if operation.axes is not None:
            is_scattered = args[0].place is not None and len(args[0].place.parts) > 1
            source = self._cast(args[0], args[0].dtype, form, is_scattered or args[0].form != form)
            reduced = _form(tuple(mapping[axis] for axis in operation.axes))
            node = self._add(Node(operation.function, [source], operation.dtype, form, reduced))
            if self._group.is_final(operation):
                if is_new or operation.talking:
                    self._total(operation, mapping, node)
                return
        elif operation.function is copy:
            # A load is a view, so it must be copied if the group changes that memory.
            is_volatile = any(x.family in self._changed for x in operation.arrays)
            node = self._cast(args[0], operation.dtype, form, is_volatile and not args[0].function)
        else:
            node = self._add(Node(operation.function, args, operation.dtype, form))
        written = target.access(operation.result_mapping(mapping))
        self._values[target.base, written] = self._cast(node, target.dtype, node.form)

    def _total(self, operation: Operation, mapping: Mapping, node: Node) -> None:
        nodes = [node]
        if extreme := FINDERS.get(node.function):
            source = node.args[0]
            nodes.append(self._add(Node(extreme, [source], source.dtype, node.work, node.reduced)))
        for each in nodes:
            each.place = tile_place(each.form, self.share, self._new_slot())
        self.totals.append((Total(operation, mapping, self._group.tile_axis, self.share), nodes))

    def _holder(self, node: Node, form: Axes, place: Place) -> Node:
        """Return the node if it can be computed straight into ``place``, or else a copy there."""
        if node.place is not None or node.form != form:
            node = self._add(Node(copy, [node], node.dtype, form))
        node.place = place
        return node

    def _reach(self, target: Value, written: Access) -> float | None:
        """Return how far along the tile axis the group reads what a store changes, if elsewhere."""
        reaches = []
        for (base, read), (_, x) in self._group.loads.items():
            is_same = base is target.base and read == written
            if x.family != target.family or is_same or not x.overlaps(target):
                continue
            reach = math.inf
            for ours, theirs in zip(written, read, strict=True) if base is target.base else ():
                if ours.axis == self._group.tile_axis and ours[1:] == theirs[1:]:
                    reach = math.ceil(abs(ours.start - theirs.start) / ours.step)
            reaches.append(reach)
        return max(reaches, default=None)

    def _donor(self, base: Value, written: Access, spare: set[Value]) -> Value | None:
        for old in sorted(spare, key=lambda each: each.slot):
            reads = {read for each, read in self._group.loads if each is old}
            if old.home is base.home and old.dtype == base.dtype and reads == {written}:
                spare.remove(old)
                return old
        return None

    def _store_all(self, fates: Fates, spare: set[Value]) -> None:
        group = self._group
        overwrites: list[tuple[Node, Axes, Place, Node | None]] = []
        for (base, written), operation in group.writes.items():
            is_result = operation is base or base in group.defined
            if group.is_final(operation) or (is_result and base not in fates.new):
                continue
            held = base.home.layout.bounds[self._rank].tolist()
            place = Place(written, parts_in(written, group.frame, self._rank, held, base.slot))
            node, form = self._values[base, written], _form(tuple(a.axis for a in written))
            if base in fates.optional and (recipe := Recipe(base, node, group)).saves_memory():
                self.recipes.append(recipe)
            elif is_result:
                old = self._donor(base, written, spare) if node.function else None
                if old is None:
                    self.allocated.append(base)
                    self._holder(node, form, place)
                else:
                    self.reused.append((base, old))
                    overwrites.append((node, form, place, self._loads[old, written]))
            elif (reach := self._reach(operation.target, written)) is None:
                overwrites.append((node, form, place, self._loads.get((base, written))))
            else:
                waiting = tile_place(form, self.share, self._new_slot())
                self.delayed.append(Delayed(self._holder(node, form, waiting), place, reach))
        self._prune([node for node, *_ in overwrites])
        self._overwrite(overwrites)

    def _prune(self, wanted: Sequence[Node]) -> None:
        needed = {*wanted, *(node for node in self.nodes if node.place is not None)}
        for node in reversed(self.nodes):
            if node in needed:
                needed.update(node.args)
        self.nodes = [node for node in self.nodes if node in needed]
        self._casts.clear()

    def _overwrite(self, stores: Sequence[tuple[Node, Axes, Place, Node | None]]) -> None:
        """Add the stores to memory that holds operands. They come after all that reads it."""
        loads = {load for *_, load in stores}
        sources = [self._cast(node, node.dtype, form, node in loads) for node, form, *_ in stores]
        readers = list(self.nodes)
        for node, (_, form, place, load) in zip(sources, stores, strict=True):
            if len(stores) > 1 or readers[-1:] != [node] or node.reduced is not None:
                node = self._add(Node(copy, [node], node.dtype, form))
            node = self._holder(node, form, place)
            node.after = [each for each in readers if load in each.args and each is not node]
