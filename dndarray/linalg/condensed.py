"""Reduce a large square matrix, split by rows, to real tridiagonal or bidiagonal form.

Rows and columns are both taken in the interleaved order of :class:`Rows`. That changes no
eigenvalue or singular value, and leaves the rows of the vectors where those of the matrix lie.
"""

from typing import NamedTuple

import numpy as np

from .checks import block_width
from .dense import adjoint, subtract_product
from .reflectors import Reflectors, reflector
from .rows import Rows

_WIDTH = 32


class Condensed(NamedTuple):
    """The matrix ``left @ B @ right*``, where B has a diagonal and the one next to it."""

    diagonal: np.ndarray
    beside: np.ndarray
    left: Reflectors
    right: Reflectors


class _Pending:
    """A matrix less ``tall @ wide``: updates of rank one, put off until they make a product."""

    def __init__(self, piece: np.ndarray, rows: Rows, capacity: int) -> None:
        self.piece, self.rows, self.count = piece, rows, 0
        self.tall = np.zeros((len(piece), capacity), piece.dtype, order="F")
        self.wide = np.zeros((capacity, rows.length), piece.dtype)

    def _corner(self, row: int, column: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        first, used = self.rows.before(row), slice(self.count)
        return self.piece[first:, column:], self.tall[first:, used], self.wide[used, column:]

    def column(self, row: int, column: int) -> np.ndarray:
        """Return a column from ``row`` down, on all ranks."""
        piece, tall, wide = self._corner(row, column)
        return self.rows.joined(piece[:, 0] - tall @ wide[:, 0], row)

    def times(self, vector: np.ndarray, row: int, column: int) -> np.ndarray:
        """Return this rank's rows of the corner from (row, column) on, times a vector."""
        piece, tall, wide = self._corner(row, column)
        return piece @ vector - tall @ (wide @ vector)

    def combination_and_top(self, weights: np.ndarray, row: int, column: int) -> np.ndarray:
        """Return a weighted sum of the rows of that corner, and its first row, on all ranks."""
        piece, tall, wide = self._corner(row, column)
        both = np.zeros((2, piece.shape[1]), piece.dtype)
        both[0] = weights @ piece - (weights @ tall) @ wide
        if self.rows.before(row) < self.rows.before(row + 1):
            both[1] = piece[0] - tall[0] @ wide
        return self.rows.comm.Allreduce(both)

    def subtract(self, column: np.ndarray, row: np.ndarray) -> None:
        """Subtract an outer product from the last of this rank's rows and the last columns."""
        self.tall[len(self.tall) - len(column) :, self.count] = column
        self.wide[self.count, self.rows.length - len(row) :] = row
        self.count += 1

    def settle(self, start: int) -> None:
        """Apply the updates to the corner that is left to reduce."""
        subtract_product(*self._corner(start, start))


def _own(rows: Rows, vector: np.ndarray) -> np.ndarray:
    """Return this rank's entries of the end of a vector."""
    start = rows.length - len(vector)
    return vector[rows.numbers[rows.before(start) :] - start]


def _record(q: Reflectors, start: int, found: list[tuple[np.ndarray, complex]]) -> None:
    """Add reflectors, each shorter by one than the one before, as a block."""
    if found:
        vectors = np.zeros((len(found[0][0]), len(found)), found[0][0].dtype, order="F")
        for i, (vector, _) in enumerate(found):
            vectors[i:, i] = vector
        taus = np.array([tau for _, tau in found], vectors.dtype)
        q.append(start, _own(q.rows, vectors), taus, adjoint(vectors) @ vectors)


def tridiagonalise(piece: np.ndarray, rows: Rows) -> Condensed:
    """Reduce a Hermitian matrix, which is overwritten. Each column takes two Allreduces."""
    n, q = rows.length, Reflectors(rows)
    diagonal, beside = np.empty(n), np.empty(n - 1)
    width = block_width(n, rows.comm.size, piece.dtype, _WIDTH)
    for start in range(0, n, width):
        matrix, found = _Pending(piece, rows, 2 * width), []
        for j in range(start, min(start + width, n)):
            column = matrix.column(j, j)
            diagonal[j] = column[0].real
            if j + 1 < n:
                v, tau, beside[j] = reflector(column[1:])
                w = tau * rows.joined(matrix.times(v, j + 1, j + 1), j + 1)
                w -= tau / 2 * np.vdot(w, v) * v
                matrix.subtract(_own(rows, v), w.conj())
                matrix.subtract(_own(rows, w), v.conj())
                found.append((v, tau))
        matrix.settle(start + width)
        _record(q, start + 1, found)
    return Condensed(diagonal, beside, q, q)


def bidiagonalise(piece: np.ndarray, rows: Rows) -> Condensed:
    """Reduce a matrix, which is overwritten, to upper bidiagonal form: two Allreduces a column."""
    n, left, right = rows.length, Reflectors(rows), Reflectors(rows)
    diagonal, beside = np.empty(n), np.empty(n - 1)
    width = block_width(n, rows.comm.size, piece.dtype, _WIDTH)
    for start in range(0, n, width):
        matrix, on_left, on_right = _Pending(piece, rows, 2 * width), [], []
        for j in range(start, min(start + width, n)):
            u, tau, diagonal[j] = reflector(matrix.column(j, j))
            on_left.append((u, tau))
            if j + 1 < n:
                mine = _own(rows, u)
                change, top = matrix.combination_and_top((tau * mine).conj(), j, j + 1)
                matrix.subtract(mine, change)
                v, tau, beside[j] = reflector((top - change).conj())
                matrix.subtract(tau * matrix.times(v, j + 1, j + 1), v.conj())
                on_right.append((v, tau))
        matrix.settle(start + width)
        _record(left, start, on_left)
        _record(right, start + 1, on_right)
    return Condensed(diagonal, beside, left, right)


def normalise(piece: np.ndarray, rows: Rows) -> float:
    """Scale a matrix exactly, so that its largest entry is near one, and return the divisor.

    The result is NaN or infinite on all ranks if some entry is.
    """
    parts = piece.view(np.float64)
    own = np.maximum(parts.max(initial=0), -parts.min(initial=0))
    largest = rows.comm.Allreduce(np.array([own]), "max")[0]
    if not np.isfinite(largest):
        return largest
    divisor = np.ldexp(1.0, np.frexp(largest)[1] - 1)
    parts /= divisor
    return divisor
