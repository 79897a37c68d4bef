"""The arrays that an operation writes its results to."""

from collections.abc import Sequence

import numpy as np

from ..backend import Piece
from .aliasing import Order
from .array import DNDarray, assemble
from .gates import writing
from .home import Home
from .pieces import allocate
from .temporaries import SPARE


class writing_all:
    """Like ``writing``, for several arrays at once."""

    __slots__ = ("_gates",)

    def __init__(self, arrays: Sequence[DNDarray]) -> None:
        self._gates = list(map(writing, arrays))

    def __enter__(self) -> list[Piece]:
        return list(map(writing.__enter__, self._gates))

    def __exit__(self, kind: type | None, *_: object) -> None:
        for gate in self._gates:
            gate.__exit__(kind)


def new_result(
    home: Home, dtype: np.dtype, order: Order | None, operands: Sequence[DNDarray]
) -> DNDarray:
    """Return an array to fill, on the memory of an operand that nothing will read again if any."""
    for x in operands if home.is_large else ():
        is_alike = x._home is home and x._storage is None and x._piece.dtype == dtype
        if is_alike and getattr(x, "_fate", None) is SPARE and x._order == order:
            x._fate = None
            return assemble(x._piece, home, x._view)
    return allocate(home.layout, dtype, home, order)
