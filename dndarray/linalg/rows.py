"""Matrices split by rows, on whose pieces the orthogonal factorisations work."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from ..backend import Piece
from ..distarray.array import DNDarray
from ..distarray.gates import backend_of, read_piece
from ..distarray.pieces import wrap
from ..layout.layout import Layout, split_layout
from ..movement.remap import aligned


class Rows:
    """A split in rank order of the rows of ``a``, and the order in which they are eliminated.

    ``numbers`` are the places of this rank's rows in that order, and they ascend. With
    ``interleaved`` the ranks' rows take turns, so that all ranks have work until the end.
    """

    def __init__(self, a: DNDarray, interleaved: bool = False) -> None:
        self.like, self.comm, self.backend, self.length = a, a.comm, backend_of(a), len(a)
        keeps_cuts = a.split == 0 and not interleaved
        self._layout = a.layout if keeps_cuts else split_layout(a.shape, 0, a.comm.size)
        self.numbers = range(len(a))[self._layout.box(a.comm.rank)[0]]
        if interleaved:  # the earlier ranks have the longer pieces, so no number is skipped
            self.numbers = range(a.comm.rank, len(a), a.comm.size)

    def interleaved(self, columns: Callable[[slice], Piece], dtype: np.dtype) -> Piece:
        """Return this rank's rows of a square matrix whose columns take turns as the rows do.

        ``columns`` returns those of them that have the numbers of one rank's rows.
        """
        piece = self.backend.empty((len(self.numbers), self.length), dtype)
        for rank in range(self.comm.size):
            piece[:, rank :: self.comm.size] = columns(self._layout.box(rank)[0])
        return piece

    def layout(self, columns: int) -> Layout:
        """Return the layout of a matrix with these rows."""
        return self._layout.resized(1, columns)

    def piece_of(self, x: DNDarray) -> Piece:
        """Return this rank's rows of ``x``, to read."""
        return read_piece(aligned(x, self.layout(x.shape[1])))

    def copy_of(self, x: DNDarray, dtype: np.dtype) -> Piece:
        """Return this rank's rows of ``x`` in new memory."""
        piece = self.piece_of(x)
        copy = self.backend.empty(piece.shape, dtype)
        copy[...] = piece
        return copy

    def array(self, piece: Piece) -> DNDarray:
        """Return the matrix of which ``piece``, in new memory, holds this rank's rows."""
        return wrap(piece, self.layout(piece.shape[1]), self.like)

    def identity(self, columns: int, dtype: np.dtype) -> Piece:
        """Return this rank's rows of the first columns of the identity."""
        piece, count = self.backend.zeros((len(self.numbers), columns), dtype), self.before(columns)
        piece[np.arange(count), np.array(self.numbers[:count], np.intp)] = 1
        return piece

    def before(self, number: int) -> int:
        """Return how many of this rank's rows come before row ``number``."""
        return bisect_left(self.numbers, number)

    def among(self, start: int) -> slice:
        """Return where this rank's entries are in a vector that begins with row ``start``."""
        own = self.numbers[self.before(start) :]
        return slice(own.start - start, own.stop - start, own.step) if own else slice(0)
