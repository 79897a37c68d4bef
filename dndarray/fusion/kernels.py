"""A compiled loop as a step: choose its nest, and describe the memory to it in a table."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..patterns.reduce import neutral
from . import compiler
from .graph import Axes
from .loops import Instruction, Nest, Operand
from .nodes import Node, Place
from .parts import Part
from .steps import Cell, NumPyStep, cells

_SHORTEST_VECTOR = 6
_CACHE_LINE = 64
_LONGEST_PLAIN_SUM = 16  # terms in one lane, as in NumPy's pairwise sum


def vector_axis(form: Axes, lengths: Sequence[int]) -> int:
    """Return the axis along which a loop takes many elements at once: the last long one."""
    long_axes = [axis for axis in form if lengths[axis] >= _SHORTEST_VECTOR]
    return long_axes[-1] if long_axes else max(reversed(form), key=lengths.__getitem__)


class KernelStep:
    """Nodes that one loop computes. Offsets, strides and lengths are data, not code."""

    def __init__(
        self, nodes: list[Node], places: dict[Node, Place], lengths: Sequence[int], tile_axis: int
    ) -> None:
        self._nodes, self._lengths, self._tile_axis = nodes, lengths, tile_axis
        self._inputs = [
            x for x in dict.fromkeys(x for n in nodes for x in n.args) if x not in nodes
        ]
        self._operands = [*self._inputs, *(node for node in nodes if node in places)]
        self._places = [places[node] for node in self._operands]
        self._cells = list(cells(self._places, nodes[0].work, lengths))
        self._resets = [self._reset(node, places[node]) for node in nodes if node.reduced]
        self._kernel: Any = None
        self._table, self._address = np.empty(0), 0

    def _reset(self, node: Node, place: Place) -> Callable[[list[Any], int, int], None]:
        """Return the step that makes the memory of a reduction neutral."""
        value, slot = neutral(node.function, node.dtype), place.parts[0].slot
        if place.in_tile:
            return lambda memory, start, stop: memory[slot].fill(value)
        fill = Node(lambda out: out.fill(value), (), node.dtype, node.form)
        return NumPyStep(fill, [place], self._lengths, self._tile_axis)

    def _geometry(self, memory: list[Any], cell: Cell, parts: Sequence[Part]) -> list[list[int]]:
        """Return, by operand, its slot, the offset of the cell and its stride along each axis."""
        table = [[0] * (2 + len(cell)) for _ in parts]
        for row, place, part in zip(table, self._places, parts, strict=True):
            row[0], strides = part.slot, memory[part.slot].strides
            for (_, step, axis, _), origin, stride in zip(
                place.access, part.origin, strides, strict=True
            ):
                row[1] += origin * stride
                if axis is not None:
                    row[2 + axis] = step * stride
                    if not (place.in_tile and axis == self._tile_axis):
                        row[1] += step * stride * cell[axis][0]
        return table

    def _loops(self, strides: np.ndarray, counts: np.ndarray) -> list[list[int]]:
        """Return the axes of each loop, outermost first. Axes that follow each other share one."""
        loops: list[list[int]] = []
        for axis in self._nodes[0].work:
            if self._lengths[axis] == 1 and axis != self._tile_axis:
                continue
            follows = loops and axis != self._tile_axis
            if follows and np.array_equal(
                strides[..., loops[-1][-1]], strides[..., axis] * counts[:, None, axis]
            ):
                loops[-1].append(axis)
            else:
                loops.append([axis])
        lengths = [math.prod(self._lengths[axis] for axis in axes) for axes in loops]
        loops.append(loops.pop(vector_axis(tuple(range(len(loops))), lengths)))
        return loops

    def prepare(self, memory: list[Any]) -> None:
        """Get the kernel and its table, which serve while the arrays have these strides."""
        geometry = np.array([self._geometry(memory, *each) for each in self._cells])
        boxes = np.array([cell for cell, _ in self._cells])
        strides, counts = geometry[..., 2:], boxes[..., 1] - boxes[..., 0]
        loops = self._loops(strides, counts)
        steps = strides[..., [axes[-1] for axes in loops]]
        sizes = np.stack([counts[:, axes].prod(axis=1) for axes in loops], axis=1)
        tiled = next(i for i, axes in enumerate(loops) if self._tile_axis in axes)
        self._kernel = compiler.kernel_for(self._nest(loops, tiled, steps, sizes))
        sizes[:, tiled] //= counts[:, self._tile_axis]
        operands = np.concatenate(
            [geometry[..., :2], strides[..., [self._tile_axis]], steps], axis=2
        )
        rows = np.hstack([boxes[:, self._tile_axis], sizes, operands.reshape(len(boxes), -1)])
        self._table = np.array([len(rows), *rows.flat], np.int64)
        self._address = self._table.ctypes.data

    def _nest(
        self, loops: list[list[int]], tiled: int, steps: np.ndarray, sizes: np.ndarray
    ) -> Nest:
        operands = []
        for i, (node, place) in enumerate(zip(self._operands, self._places, strict=True)):
            inner = steps[:, i, -1]
            is_dense = (inner == node.dtype.itemsize) | (sizes[:, -1] == 1)
            kind = "constant" if not steps[:, i].any() else "broadcast" if not inner.any() else None
            operands.append(
                Operand(
                    node.dtype, kind or ("dense" if is_dense.all() else "strided"), place.in_tile
                )
            )
        widest = max(4, *(node.dtype.itemsize for node in (*self._inputs, *self._nodes)))
        lanes = compiler.vector_bytes() // widest
        if any(each.kind == "strided" for each in operands):
            # Processors fetch ahead only while each instruction's steps stay short.
            lanes = min(lanes, 2 if abs(steps[..., -1]).max() >= _CACHE_LINE else 8)
        while lanes >= 2 * sizes[:, -1].max() and lanes > 4:
            lanes //= 2
        number = {node: i for i, node in enumerate((*self._inputs, *self._nodes))}
        code, longest = [], 0
        for node in self._nodes:
            depth = None
            if node.reduced:
                kept = [i for i, axes in enumerate(loops) if axes[-1] not in node.reduced]
                depth = max(kept, default=-1) + 1
                if node.function is np.add and node.dtype.kind == "f" and depth < len(loops):
                    longest = max(longest, int(sizes[:, depth:].prod(axis=1).max()))
            output = self._operands.index(node) if node in self._operands else None
            args = tuple(number[x] for x in node.args)
            code.append(Instruction(node.function.__name__, args, node.dtype, output, depth))
        run = _LONGEST_PLAIN_SUM if longest > _LONGEST_PLAIN_SUM * lanes else None
        return Nest(len(loops), tiled, lanes, run, len(self._inputs), tuple(operands), tuple(code))

    def __call__(self, memory: list[Any], start: int, stop: int) -> None:
        for reset in self._resets:
            reset(memory, start, stop)
        self._kernel(self._address, id(memory), start, stop)
