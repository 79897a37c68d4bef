"""An all-to-all between small host arrays, whose time is all overhead."""

from collections.abc import Hashable

import numpy as np

from .. import pool, traffic
from ..boxes import Boxes, Description
from ..context import Context
from ..staging import exposed
from .exchange import Exchange

LARGEST_SMALL_PIECE = 2048  # elements


class SmallExchange:
    """An :class:`Exchange` by Alltoallw, described once for arrays like ``source`` and ``target``.

    Nothing is packed, and MPI also copies the part that stays. The other ranks cannot tell, so
    each rank chooses between this and the general exchange on its own.
    """

    def __init__(
        self, general: Exchange, source: np.ndarray, target: np.ndarray, context: Context
    ) -> None:
        def described(side: Boxes, end: int, memory: np.ndarray) -> Description:
            own: list = [(context.rank, general.kept[end][:-1])] if general.kept else []
            boxes = Boxes.of([*zip(side.peers, side.boxes, strict=True), *own])
            return boxes.describe(memory.strides, memory.itemsize, True, context.size)

        self._general, self._shape = general, target.shape
        self._agreement, self._channel = context._agreement, context._channel
        self._is_plain = exposed(source) is source  # dates and records are not
        self._sent = described(general.sends, 0, source)
        self._received = described(general.receives, 1, target)

    def run(self, facts: Hashable, source: np.ndarray) -> np.ndarray:
        """Allocate, agree and exchange. ``source`` must be C-contiguous."""
        try:
            target = pool.empty(self._shape, source.dtype)
        except MemoryError as error:
            self._agreement.agree(facts, error=error)
            raise
        if self._agreement.agree(facts, True):
            sent, received = (source, target) if self._is_plain else map(exposed, (source, target))
            self._channel.Alltoallw([sent, *self._sent], [received, *self._received])
            if traffic.active:
                self._general.record(self._channel.size, source.itemsize)
        else:
            self._general.run(self._channel, source, target, (None, None), False)
        return target
