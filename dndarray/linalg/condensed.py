"""Reduce a large square matrix, split by rows, to real tridiagonal or bidiagonal form.

Rows and columns are both taken in the interleaved order of :class:`Rows`. That changes no
eigenvalue or singular value, and leaves the rows of the vectors where those of the matrix lie.
Each column takes one Allreduce.
"""

import math
from typing import NamedTuple

import numpy as np

from ..backend import Piece
from ..backend.algebra import subtract_product
from .checks import block_width
from .reflectors import Reflectors
from .rows import Rows

_WIDTH = 32
_NEGLIGIBLE = 1e-280  # a square, in a matrix scaled to one; smaller ones lose digits to underflow


class Condensed(NamedTuple):
    """The matrix ``left @ B @ right*``, where B has a diagonal and the one next to it."""

    diagonal: np.ndarray
    beside: np.ndarray
    left: Reflectors
    right: Reflectors


def _reflector(x: Piece) -> tuple[Piece, complex, float, complex]:
    """Return ``v``, ``tau``, a real ``beta``, and the factor by which ``v[1:]`` is ``x[1:]``.

    The adjoint of I - tau v v* takes x to beta e1.
    """
    first, rest = x[0].item(), np.vdot(x[1:], x[1:]).item().real
    tau, beta, factor = 0.0, first.real, 0.0
    if rest + first.imag**2 > _NEGLIGIBLE:
        beta = -math.copysign(math.sqrt(abs(first) ** 2 + rest), first.real)
        tau, factor = (beta - first) / beta, 1 / (first - beta)
    v = x * factor
    v[0] = 1
    return v, tau, beta, factor


class _Pending:
    """A matrix less ``tall @ wide``: updates of rank one, put off until they make a product."""

    def __init__(self, piece: Piece, rows: Rows) -> None:
        self.piece, self.rows, self.count = piece, rows, 0
        capacity = 2 * block_width(rows.length, rows.comm.size, piece.dtype, _WIDTH)
        self.tall = rows.backend.zeros((capacity, len(piece)), piece.dtype).T
        self.wide = rows.backend.zeros((capacity, rows.length), piece.dtype)

    def _corner(self, start: int) -> tuple[Piece, Piece, Piece]:
        first, used = self.rows.before(start), self.count
        return self.piece[first:, start:], self.tall[first:, :used], self.wide[:used, start:]

    def survey(self, column: int, row: int) -> Piece:
        """Return three vectors of the corner from the diagonal entry of ``column`` on.

        They are that column, the row ``row``, and the rows below it weighted by the column's
        conjugate. A reflector's product with the corner follows from them with no further message.
        """
        if self.count == len(self.wide):
            subtract_product(*self._corner(column))
            self.count = 0
        rows, (piece, tall, wide) = self.rows, self._corner(column)
        first = rows.before(column)
        top, below = rows.before(row) - first, rows.before(row + 1) - first
        own = piece[:, 0] - tall @ wide[:, 0]
        weights = own[below:].conj()
        terms = np.zeros((3, piece.shape[1]), piece.dtype, like=piece)
        terms[0, rows.among(column)] = own
        if top < below:
            terms[1] = piece[top] - tall[top] @ wide
        terms[2] = weights @ piece[below:] - (weights @ tall[below:]) @ wide
        return rows.comm.Allreduce(terms)

    def times(self, vector: Piece) -> Piece:
        """Return this rank's rows of the last corner that fits a vector, times that."""
        piece, tall, wide = self._corner(self.rows.length - len(vector))
        return piece @ vector - tall @ (wide @ vector)

    def subtract(self, column: Piece, row: Piece) -> None:
        """Subtract an outer product from the last of this rank's rows and the last columns."""
        self.tall[len(self.tall) - len(column) :, self.count] = column
        self.wide[self.count, self.rows.length - len(row) :] = row
        self.count += 1


def tridiagonalise(piece: Piece, rows: Rows) -> Condensed:
    """Reduce a Hermitian matrix, which is overwritten."""
    n, matrix, q = rows.length, _Pending(piece, rows), Reflectors(rows, piece.dtype)
    diagonal, beside = np.empty(n), np.empty(n - 1)
    for j in range(n):
        found = matrix.survey(j, j + 1)
        diagonal[j] = found[0, 0].item().real
        if j + 1 < n:
            v, tau, beside[j], factor = _reflector(found[0, 1:])
            product = found[1, 1:] + factor.conjugate() * found[2, 1:]
            mine, row = rows.among(j + 1), v.conj()
            change = tau.conjugate() * product - abs(tau) ** 2 / 2 * (product @ v).real * row
            matrix.subtract(v[mine], change)
            matrix.subtract(change[mine].conj(), row)
            q.add(j + 1, v[mine], tau)
    return Condensed(diagonal, beside, q, q)


def bidiagonalise(piece: Piece, rows: Rows) -> Condensed:
    """Reduce a matrix, which is overwritten, to upper bidiagonal form."""
    n, matrix = rows.length, _Pending(piece, rows)
    left, right = Reflectors(rows, piece.dtype), Reflectors(rows, piece.dtype)
    diagonal, beside = np.empty(n), np.empty(n - 1)
    for j in range(n):
        found = matrix.survey(j, j)
        u, tau, diagonal[j], factor = _reflector(found[0])
        mine = u[rows.among(j)]
        left.add(j, mine, tau)
        if j + 1 < n:
            change = tau.conjugate() * (found[1, 1:] + factor.conjugate() * found[2, 1:])
            matrix.subtract(mine, change)
            v, tau, beside[j], _ = _reflector((found[1, 1:] - change).conj())
            matrix.subtract(tau * matrix.times(v), v.conj())
            right.add(j + 1, v[rows.among(j + 1)], tau)
    return Condensed(diagonal, beside, left, right)


def normalise(piece: Piece, rows: Rows) -> float:
    """Scale a matrix exactly, so that its largest entry is near one, and return the divisor.

    The result is NaN or infinite on all ranks if some entry is.
    """
    parts = (piece.real, piece.imag) if piece.dtype.kind == "c" else (piece,)
    own = [abs(float(end)) for part in parts for end in (part.max(initial=0), part.min(initial=0))]
    largest = rows.comm.Allreduce(np.array(own), "max").max()
    if not np.isfinite(largest):
        return largest
    divisor = np.ldexp(1.0, np.frexp(largest)[1] - 1)
    for part in parts:
        part /= divisor
    return divisor
