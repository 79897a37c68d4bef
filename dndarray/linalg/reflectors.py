"""Householder reflectors, kept in blocks whose rows are split, and QR by means of them."""

import math
from typing import Any, NamedTuple

import numpy as np

from .checks import block_width
from .dense import adjoint, substitute, subtract_product
from .rows import Rows
from .tsqr import compress

_WIDTH = 128
_NEGLIGIBLE = 1e-140  # beside a matrix scaled to one; the squares of smaller numbers underflow


def reflector(x: np.ndarray) -> tuple[np.ndarray, Any, float]:
    """Return ``v``, ``tau`` and a real ``beta``: the adjoint of I - tau v v* takes x to beta e1."""
    first, length = x[0], math.sqrt(np.vdot(x, x).real)
    if length < _NEGLIGIBLE or not (first.imag or x[1:].any()):
        return np.zeros_like(x), 0.0, first.real
    beta = -math.copysign(length, first.real)
    v = x / (first - beta)
    v[0] = 1
    return v, (beta - first) / beta, beta


class Block(NamedTuple):
    """The product I - V T V* of some reflectors; ``vectors`` are this rank's last rows of V."""

    start: int
    vectors: np.ndarray
    triangle: np.ndarray


class Reflectors:
    """A unitary matrix Q as a product of blocks of reflectors."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.blocks: list[Block] = []

    def append(self, start: int, vectors: np.ndarray, taus: np.ndarray, gram: np.ndarray) -> None:
        """Add reflectors that act from row ``start`` on, given their inner products."""
        triangle = np.diag(taus)
        substitute(taus[:, None] * gram, triangle, upper=True, unit=True)
        self.blocks.append(Block(start, vectors, triangle))

    def reflect(self, block: Block, piece: np.ndarray, inverse: bool = False) -> None:
        """Multiply a matrix, of which ``piece`` has this rank's rows, by one block, in place."""
        if piece.shape[1]:
            rest = piece[self.rows.before(block.start) :]
            products = self.rows.comm.Allreduce(adjoint(block.vectors) @ rest)
            triangle = adjoint(block.triangle) if inverse else block.triangle
            subtract_product(rest, block.vectors, triangle @ products)

    def apply(self, piece: np.ndarray, inverse: bool = False) -> np.ndarray:
        """Multiply a matrix, of which ``piece`` has this rank's rows, by Q, in place."""
        for block in self.blocks if inverse else reversed(self.blocks):
            self.reflect(block, piece, inverse)
        return piece

    def columns(self, count: int, dtype: np.dtype) -> np.ndarray:
        """Return this rank's rows of the first ``count`` columns of Q."""
        piece = self.rows.identity(count, dtype)
        for block in reversed(self.blocks):
            self.reflect(block, piece[:, block.start :])  # it leaves the earlier columns alone
        return piece


def triangularise(piece: np.ndarray, rows: Rows) -> tuple[Reflectors, np.ndarray]:
    """Overwrite a tall or square matrix as LAPACK's QR does; return Q and the factors ``tau``.

    R is left in the upper triangle and the vectors below it. Each panel is compressed by TSQR.
    """
    n, dtype, q = piece.shape[1], piece.dtype, Reflectors(rows)
    width, taus = block_width(rows.length, rows.comm.size, dtype, _WIDTH), np.empty(n, dtype)
    for start in range(0, n, width):
        stop, first = min(start + width, n), rows.before(start)
        panel = piece[first:, start:stop]
        layout = rows.layout(stop - start).sliced(0, range(start, rows.length))
        small, expand = compress(panel, layout, rows.like, dtype)
        packed, taus[start:stop] = np.linalg.qr(small, "raw")
        vectors = np.tril(packed.T, -1) + np.eye(*small.shape)
        q.append(start, expand(vectors), taus[start:stop], adjoint(vectors) @ vectors)
        top = rows.numbers[first : rows.before(stop)] - start
        panel[...] = q.blocks[-1].vectors
        panel[: len(top)] = packed.T[top]
        q.reflect(q.blocks[-1], piece[:, stop:], inverse=True)
    return q, taus
