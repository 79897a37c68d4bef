"""Large broadcasts that still have a name when their tape ends, and are not stored even so.

Such an array keeps a recipe, and copies of this rank's small operands. A later operation in the
scope records the recipe again. Any other use computes the piece, with no message.
"""

import math
from collections.abc import Callable
from typing import Any
from weakref import ref

from ..distarray.array import DNDarray, assemble
from ..distarray.home import Home
from ..distarray.pieces import beside
from . import entries
from .graph import Axes, copy
from .grouping import Group
from .nodes import Node, tile_place
from .steps import NumPyStep

_EXPANSION = 8


def _ancestors(node: Node, found: dict[Node, None]) -> dict[Node, None]:
    if node not in found:
        for each in node.args:
            _ancestors(each, found)
        found[node] = None
    return found


class Recipe:
    """The nodes that make a result, from loads that are all much smaller than it."""

    def __init__(self, value: Any, node: Node, group: Group) -> None:
        self.value, self._frame = value, group.frame
        self._nodes = list(_ancestors(node, {}))
        self._loads = [each for each in self._nodes if each.function is None]
        mapping = value.result_mapping(group.operations[value])
        # This index takes the result's axes out of the frame's.
        key: list[Any] = [(None,) * 3 if a in mapping else 0 for a in range(self._frame.ndim)]
        for place, to in enumerate(mapping):
            if to is None:
                later = [axis for axis in mapping[place:] if axis is not None]
                key.insert(later[0] + key.count(None) if later else len(key), None)
        self._key = None if value.home.layout is self._frame else tuple(key)

    def saves_memory(self) -> bool:
        """Return whether to keep the recipe in place of the result. A global fact."""
        frame = self._frame
        sizes = [math.prod(frame.shape[axis] for axis in each.form) for each in self._loads]
        lengths = frame.bounds[..., 1] - frame.bounds[..., 0]
        is_regular = lengths.min() > 0 and min(frame.shape) > 1
        return is_regular and _EXPANSION * max(sizes) <= self.value.home.layout.size

    def _home(self, form: Axes) -> Home:
        axes = [axis if axis in form else None for axis in range(self._frame.ndim)]
        return beside(self.value.home, self._frame.projected(axes))

    def operands(self, memory: list[Any]) -> dict[Node, DNDarray]:
        """Return copies of the loads as they are now, each with all axes of the frame."""
        lengths = self._frame.lshape(self.value.home.comm.rank)
        share, arrays = [(0, length) for length in lengths], {}
        for load in self._loads:
            home, node = self._home(load.form), Node(copy, [load], load.dtype, load.form)
            piece = home.backend.empty(home.lshape, load.dtype)
            places = [load.place, tile_place(load.form, share, len(memory))]
            NumPyStep(node, places, lengths, 0)([*memory, piece], 0, lengths[0])
            arrays[load] = assemble(piece, home)
        return arrays

    def record(self, record: Callable, operands: dict[Node, DNDarray]) -> DNDarray:
        """Put the nodes on a tape, and return the result."""
        arrays = dict(operands)
        for node in self._nodes:
            if node.function is copy and node.dtype == node.args[0].dtype:
                arrays[node] = arrays[node.args[0]]  # some ranks have more of these than others
            elif node.function is not None:
                homes = self._home(node.form), self._home(node.work)
                head = entries.replayed, node.function, node.dtype, *homes, node.reduced
                arrays[node] = record(head, [arrays[each] for each in node.args])
        result, home = arrays[self._nodes[-1]], self.value.home
        if self._key is not None:
            result = record((entries.sliced, self._key, "target"), [result])
        return record((entries.replayed, copy, result.dtype, home, home, None), [result])


class Postponed:
    """What an array waits on that has a recipe in place of a piece."""

    def __init__(self, x: DNDarray, recipe: Recipe, operands: dict, recorder: Any) -> None:
        self._array, self._recipe, self._operands = ref(x), recipe, operands
        self.session, self._new_recorder = recorder.session, type(recorder)

    def record(self, recorder: Any) -> None:
        """Make the array wait on a tape again."""
        result = self._recipe.record(recorder.record, self._operands)
        recorder.substitute(self._array(), result)

    def __call__(self) -> None:
        recorder = self._new_recorder()
        self.record(recorder)
        recorder.finish("its piece was needed")
