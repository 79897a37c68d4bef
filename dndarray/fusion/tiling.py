"""Run the nodes of a group tile by tile, so that what passes between them stays in cache."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..backend import HOST, Backend
from ..distarray.aliasing import inverse
from .arithmetic import is_native
from .graph import copy
from .kernels import KernelStep, vector_axis
from .lowering import Lowering
from .nodes import Node, Place, tile_place
from .steps import NumPyStep, passes
from .totals import Summary, Total
from .unrolling import unrolled

_HOST_TILE_BYTES, _DEVICE_TILE_BYTES = 2**19, 2**27
_MANY_SLICES = 64


class Tiling:
    """The steps of a group, compiled or not, and the memory that one tile needs."""

    def __init__(
        self,
        lowering: Lowering,
        tile_axis: int,
        backend: Backend,
        new_slot: Callable[[], int],
        compiled: bool,
    ) -> None:
        self._lowering, self._axis, self._backend = lowering, tile_axis, backend
        self._lengths = [stop - start for start, stop in lowering.share]
        self._scratch: list[tuple[int, Node]] = []
        batches = [[node] for node in lowering.nodes]
        if compiled:
            batches = passes(unrolled(lowering.nodes, self._lengths, tile_axis))
        places = self._assign_places(batches, new_slot)
        self._packing = self._pack_broadcasts(places, new_slot) if compiled else []
        self._steps = [
            KernelStep(batch, places, self._lengths, tile_axis)
            if compiled and is_native(batch[0])
            else self._numpy_step(batch[0], [places[x] for x in (*batch[0].args, batch[0])])
            for batch in batches
        ]
        waiting = [each.node for each in lowering.delayed]
        self._renewed = [
            (node.place.parts[0].slot, node)
            for node in (*waiting, *(node for _, nodes in lowering.totals for node in nodes))
        ]
        self._stores = [
            self._numpy_step(Node(copy, [node], node.dtype, node.form), [node.place, target])
            for node, target, _ in lowering.delayed
        ]
        self._rows = self._tile_length(places, waiting)
        self._is_direct = self._rows >= self._lengths[tile_axis] and not (
            self._scratch or self._renewed
        )

    def _numpy_step(self, node: Node, places: Sequence[Place]) -> NumPyStep:
        return NumPyStep(node, places, self._lengths, self._axis)

    def _assign_places(
        self, batches: Sequence[list[Node]], new_slot: Callable[[], int]
    ) -> dict[Node, Place]:
        """Give memory to each node that a later step reads. It is used again after the last."""
        last_use = {x: i for i, batch in enumerate(batches) for node in batch for x in node.args}
        places = {x: x.place for x in chain(last_use, *batches) if x.place is not None}
        idle: dict[tuple, list[Place]] = {}
        for i, batch in enumerate(batches):
            for node in batch:
                if node not in places and last_use[node] > i:
                    free = idle.get((node.form, node.dtype))
                    places[node] = free.pop() if free else self._new_scratch(node, new_slot)
            for x in dict.fromkeys(x for node in batch for x in node.args):
                if last_use[x] == i and x.place is None and x in places:
                    idle.setdefault((x.form, x.dtype), []).append(places[x])
        return places

    def _pack_broadcasts(
        self, places: dict[Node, Place], new_slot: Callable[[], int]
    ) -> list[NumPyStep]:
        """Return the steps that make dense copies of what every slice of the tile axis reads."""
        steps = []
        for load, place in list(places.items()):
            is_shared = load.form and self._axis not in load.form
            if is_shared and not load.function and self._lengths[self._axis] >= _MANY_SLICES:
                places[load] = self._new_scratch(load, new_slot)
                node = Node(copy, [load], load.dtype, load.form)
                steps.append(self._numpy_step(node, [place, places[load]]))
        return steps

    def _new_scratch(self, node: Node, new_slot: Callable[[], int]) -> Place:
        self._scratch.append((slot := new_slot(), node))
        return tile_place(node.form, self._lowering.share, slot)

    def _tile_length(self, places: dict[Node, Place], waiting: Sequence[Node]) -> int:
        length = self._lengths[self._axis]
        if len(self._steps) < 2 and not waiting:
            return length
        row_bytes = {
            place.parts[0].slot: node.dtype.itemsize * math.prod(self._shape(node, 1))
            for node, place in places.items()
            if self._axis in node.form
        }
        budget = _HOST_TILE_BYTES if self._backend is HOST else _DEVICE_TILE_BYTES
        reaches = [int(each.reach) for each in self._lowering.delayed if each.reach < math.inf]
        return min(length, max(1, budget // max(1, sum(row_bytes.values())), *reaches))

    def _shape(self, node: Node, rows: int) -> list[int]:
        return [
            1 if axis not in node.form else rows if axis == self._axis else length
            for axis, length in enumerate(self._lengths)
        ]

    def _empty(self, node: Node) -> Any:
        """Return memory for a node's tile, in which the axis that loops run along is dense."""
        shape = self._shape(node, self._rows)
        if not node.form or (fastest := vector_axis(node.form, self._lengths)) == node.form[-1]:
            return self._backend.empty(tuple(shape), node.dtype)
        order = (*(axis for axis in range(len(shape)) if axis != fastest), fastest)
        memory = self._backend.empty(tuple(shape[axis] for axis in order), node.dtype)
        return memory.transpose(inverse(order))

    def prepare(self, memory: list[Any]) -> None:
        """Compile the kernels for arrays with the strides of these. Nothing is written."""
        for slot, node in (*self._scratch, *self._renewed):
            memory[slot] = self._empty(node)
        for step in self._steps:
            if isinstance(step, KernelStep):
                step.prepare(memory)

    def run(self, memory: list[Any]) -> dict[Total, list[Summary]]:
        """Run all tiles. Return what they have left for each total."""
        length = self._lengths[self._axis]
        if self._is_direct:
            for step in self._steps:
                step(memory, 0, length)
            return {}
        lowering = self._lowering
        stacks: dict[Total, list[Summary]] = {total: [] for total, _ in lowering.totals}
        queues: list[deque] = [deque() for _ in lowering.delayed]
        for slot, node in self._scratch:
            memory[slot] = self._empty(node)
        for step in self._packing:
            step(memory, 0, length)
        for count, start in enumerate(range(0, length, self._rows), 1):
            stop = min(start + self._rows, length)
            for slot, node in self._renewed:
                memory[slot] = self._empty(node)
            for step in self._steps:
                step(memory, start, stop)
            for total, nodes in lowering.totals:
                summary = [self._filled(memory, node, stop - start) for node in nodes]
                total.add(stacks[total], summary, start, stop, count)
            for i, queue in enumerate(queues):
                slot = self._renewed[i][0]
                queue.append((memory[slot], start, stop))
                kept = 0 if stop == length else 1 if lowering.delayed[i].reach < math.inf else count
                while len(queue) > kept:
                    memory[slot], first, last = queue.popleft()
                    self._stores[i](memory, first, last)
        for slot, _ in (*self._scratch, *self._renewed):
            memory[slot] = None
        return stacks

    def _filled(self, memory: list[Any], node: Node, rows: int) -> np.ndarray:
        return memory[node.place.parts[0].slot][(*[slice(None)] * self._axis, slice(rows))]
