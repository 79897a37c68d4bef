"""The route pattern: send rows to ranks that the data chooses, and bring answers back."""

import math
from collections.abc import Sequence

import numpy as np

from communication import Communicator, pool

from ..layout.cuts import cuts_of
from ..layout.layout import Layout

# Up to this many pieces, a pass over the data for each beats a binary search or a sort.
_FEW_PIECES = 4


def pieces_of(cuts: Sequence[int], indices: np.ndarray) -> np.ndarray:
    """Return the number of the piece that holds each index."""
    inner = cuts[1:-1]
    if len(inner) >= 4 * _FEW_PIECES:
        return np.searchsorted(inner, indices, "right").astype(np.min_scalar_type(len(inner)))
    pieces = np.zeros(indices.shape, np.uint8)
    for cut in inner:
        pieces += (indices >= cut).view(np.uint8)
    return pieces


def picked_rows(rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return ``rows[indices]`` for indices known to be in range."""
    if not rows.flags.c_contiguous:  # take would first copy all rows
        return rows[indices]
    result = pool.empty((*indices.shape, *rows.shape[1:]), rows.dtype)
    return rows.take(indices, 0, result, "clip")


def _grouped(ranks: np.ndarray, size: int) -> tuple[np.ndarray, list[int]]:
    """Return the stable order that sorts ``ranks``, and how often each occurs."""
    if size <= _FEW_PIECES:
        groups = [np.flatnonzero(ranks == rank) for rank in range(size)]
        return np.concatenate(groups), list(map(len, groups))
    order = np.argsort(ranks.astype(np.min_scalar_type(size), copy=False), kind="stable")
    return order, np.bincount(ranks, minlength=size).tolist()


class Route:
    """A way from row ``i`` of this rank's host arrays to rank ``ranks[i]``, and back.

    Making one is local. Each :meth:`send` and :meth:`reply` is one exchange among all ranks, and
    the first ``send`` also swaps the counts. Rows that are already grouped by rank need no route:
    use ``comm.Alltoallv``.
    """

    def __init__(self, comm: Communicator, ranks: np.ndarray) -> None:
        self.comm = comm
        self._order, self.outgoing = _grouped(ranks, comm.size)
        self.incoming: list[int] = []  # rows from each rank, known after the first send

    def send(self, rows: np.ndarray) -> np.ndarray:
        """Return the rows sent here: by sender, and each sender's in their own order."""
        packed = picked_rows(rows, self._order)
        if self.incoming:
            return self._exchange(packed, self.outgoing, self.incoming)
        received, self.incoming = self.comm.Alltoallv(packed, self.outgoing)
        return received

    def reply(self, answers: np.ndarray) -> np.ndarray:
        """Take one answer per row received, and return the one for each row sent."""
        received = self._exchange(answers, self.incoming, self.outgoing)
        result = pool.empty(received.shape, received.dtype)
        result[self._order] = received
        return result

    def _exchange(self, rows: np.ndarray, outgoing: list[int], incoming: list[int]) -> np.ndarray:
        # Flat, because on a mesh the width of a row differs between groups of ranks.
        width = math.prod(rows.shape[1:])
        sent, expected = ([width * count for count in side] for side in (outgoing, incoming))
        received, _ = self.comm.Alltoallv(rows.reshape(-1), sent, incoming=expected)
        return received.reshape(sum(incoming), *rows.shape[1:])


def counted_layout(layout: Layout, axis: int, count: int, comm: Communicator) -> Layout:
    """Return ``layout`` with this rank's piece ``count`` long on ``axis``, by one Allgather.

    Ranks that hold the same stretch of the axis give the same count; those outside the mesh, any.
    """
    if layout.parts(axis) == 1 and layout.grid.size == comm.size:
        return layout.with_cuts(axis, (0, count))
    counts = np.array(comm._lengths(count, "counts", axis))
    speakers = np.moveaxis(layout.holders, axis, 0).reshape(layout.parts(axis), -1)[:, 0]
    return layout.with_cuts(axis, cuts_of(counts[speakers]))
