"""Where an elementwise result lies, and in which memory order."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..distarray.aliasing import Order, memory_order
from ..distarray.array import DNDarray
from ..distarray.direct import is_descending
from ..distarray.gates import home_of, strides_of
from ..distarray.placing import checked_order
from ..layout.broadcasting import common_layout
from ..layout.layout import Layout, Shape
from ..movement.spreading import spread_layout


def result_layout(arrays: Sequence[DNDarray]) -> Layout:
    """Return where the elementwise result of some arrays lies."""
    layouts = tuple([home_of(x).layout for x in arrays])
    layout = common_layout(layouts)
    return layout if layout in layouts else spread_layout(layout, *arrays)


@lru_cache(maxsize=1024)
def _iterated_order(operands: tuple[tuple[Shape, tuple[int, ...]], ...]) -> Order | None:
    memory = np.empty(1, np.int8)  # the iterator never touches it
    ghosts = [np.lib.stride_tricks.as_strided(memory, *operand) for operand in operands]
    made = np.nditer([*ghosts, None], ["zerosize_ok"]).operands[-1]
    return memory_order(made.shape, made.strides)


def result_order(arrays: Sequence[DNDarray], shape: Shape, order: str = "K") -> Order | None:
    """Return the memory order of NumPy's elementwise result."""
    if order in ("A", "a"):
        order = "F" if all(x.flags.f_contiguous for x in arrays) else "C"
    if order not in ("K", "k", None):
        return checked_order(order, len(shape))
    if len(shape) < 2 or all(map(is_descending, map(strides_of, arrays))):
        return None
    ghosts = [
        (tuple([min(length, 2) for length in x.shape]), strides_of(x) or (0,) * x.ndim)
        for x in arrays
    ]
    return _iterated_order(tuple(ghosts))
