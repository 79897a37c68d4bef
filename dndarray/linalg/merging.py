"""The steps that divide and conquer takes for both eigenvalues and singular values.

Every rank knows the values and keeps some entries of all vectors. Merging two halves multiplies
those entries by a matrix that follows from a few vectors, so only vectors travel.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..backend import Piece, control
from .checks import block_width, largest_block
from .rows import Rows

NEGLIGIBLE = float(np.finfo(np.float64).eps)

_REAL = np.dtype(np.float64)
_LEAF = 256
_WIDTH = 256


class Spectrum(NamedTuple):
    """Values in any order, and for each of the ``sides`` a row for the vector of each value.

    A row holds the vector's first entry, those that this rank keeps, and its last entry.
    """

    values: np.ndarray
    sides: list[Piece]


class Merger:
    """Two halves side by side, whose ``poles`` are coupled by the vector ``z``.

    ``z`` begins as the entries of the first side's vectors next to the cut.
    """

    def __init__(self, upper: Spectrum, lower: Spectrum, rows: Rows) -> None:
        self.rows, self.poles = rows, np.concatenate([upper.values, lower.values])
        self.count, self._border = len(upper.values), upper.sides[0].shape[1] - 1
        self.z = control(np.concatenate([upper.sides[0][:, -1], lower.sides[0][:, 0]]))
        rows.comm.Bcast(self.z)  # it steers the merge, so all ranks need the same bits
        self.sides: list[Piece] = []
        while upper.sides:  # emptied, which frees the halves as soon as can be
            first, second = upper.sides.pop(0)[:, :-1], lower.sides.pop(0)[:, 1:]
            both = rows.backend.zeros((len(self.poles), self._border + second.shape[1]), _REAL)
            both[: self.count, : self._border], both[self.count :, self._border :] = first, second
            self.sides.append(both)
        # Where each vector has entries: in the upper half (0), in both (1) or in the lower (2).
        self._reach = np.repeat([0, 2], [self.count, len(lower.values)])

    def normalise(self, *links: float) -> float:
        """Scale the poles exactly, so that the problem's norm is near one; return the divisor."""
        scale = math.ldexp(1, math.frexp(max(abs(self.poles).max(), *map(abs, links)))[1] - 1)
        self.poles /= scale
        return scale

    def rotate(self, i: int, j: int, sides: Sequence[Piece]) -> None:
        """Turn two vectors of some sides, so that ``z[j]`` takes the place of ``z[i]`` too."""
        length = math.hypot(self.z[i], self.z[j])
        cos, sin = self.z[j] / length, self.z[i] / length
        for side in sides:
            side[i], side[j] = cos * side[i] - sin * side[j], sin * side[i] + cos * side[j]
        self.z[i], self.z[j], self._reach[j] = 0, length, 1

    def deflate(self, is_coupled: np.ndarray) -> np.ndarray:
        """Return the poles that move, ascending: only one of any two that are too close."""
        poles, z, order = self.poles, self.z, np.argsort(self.poles, kind="stable")
        coupled: list[int] = []
        for j in order[is_coupled[order]].tolist():
            if coupled:
                i = coupled[-1]
                gap, squares = poles[j] - poles[i], z[i] * z[i] + z[j] * z[j]
                if abs(gap * z[i] * z[j]) <= NEGLIGIBLE * squares:
                    shift = gap * z[i] * z[i] / squares
                    poles[i], poles[j] = poles[i] + shift, poles[j] - shift
                    self.rotate(coupled.pop(), j, self.sides)
            coupled.append(j)
        return np.array(coupled, np.intp)

    def combine(
        self, side: Piece, coupled: np.ndarray, weights: Callable[[slice, np.ndarray], Piece]
    ) -> None:
        """Replace the coupled vectors by combinations of themselves, scaled to length one.

        ``weights(new, old)`` has a row for each of the new vectors and a column for each old one.
        """
        order = np.argsort(self._reach[coupled], kind="stable")
        both, lower = self._reach[coupled[order]].searchsorted([1, 2]).tolist()
        halves = (slice(lower), slice(self._border)), (slice(both, None), slice(self._border, None))
        olds = [side[coupled[order[used]], entries] for used, entries in halves]
        width = block_width(len(coupled), self.rows.comm.size, _REAL, _WIDTH)
        for start in range(0, len(coupled), width):
            batch = slice(start, start + width)
            factors = weights(batch, order)
            scales = 1 / np.sqrt(np.vecdot(factors, factors))[:, None]
            for (used, entries), old in zip(halves, olds, strict=True):
                new = factors[:, used] @ old
                new *= scales
                side[coupled[batch], entries] = new


def leaf_cuts(n: int) -> list[int]:
    """Return the cuts between the problems that are solved whole; a power of two of them."""
    count = 1 << (-(-n // max(4, min(_LEAF, largest_block(_REAL)))) - 1).bit_length()
    return [n * i // count for i in range(count + 1)]


def banded(diagonal: np.ndarray, beside: np.ndarray, rows: Rows) -> Piece:
    """Return the matrix with these two diagonals; it is square or has one more column."""
    matrix = rows.backend.zeros((len(diagonal), len(beside) + 1), _REAL)
    flat, step = matrix.reshape(-1), len(beside) + 2
    flat[::step], flat[1::step] = diagonal, beside
    return matrix


def conquer(
    rows: Rows,
    kept: range,
    sides: int,
    solve: Callable[[int, int], Piece],
    merge: Callable[[Merger, int], np.ndarray],
    descending: bool = False,
) -> tuple[np.ndarray, list[Piece]]:
    """Return the sorted values, and for each side the ``kept`` rows of its vectors.

    ``solve(start, stop)`` returns the rows of a leaf's vectors, side after side, and then its
    values. ``merge(merger, cut)`` updates the vectors of two halves, and returns the new values.
    """
    comm, cuts, spectra = rows.comm, leaf_cuts(rows.length), []
    spans = list(pairwise(cuts))
    # One rank solves each leaf, since the vectors of close values depend on the last bit.
    with comm.together():
        mine = [solve(*span) for span in spans[comm.rank :: comm.size]]
    for number, (start, stop) in enumerate(spans):
        owner, n = number % comm.size, stop - start
        solved = (
            mine.pop(0) if owner == comm.rank else rows.backend.empty((sides * n + 1, n), _REAL)
        )
        comm.Bcast(solved, owner)
        wanted = np.array([0, *(i - start for i in range(start, stop) if i in kept), n - 1])
        vectors = [solved[wanted + side * n].T for side in range(sides)]
        spectra.append(Spectrum(control(solved[-1]).copy(), vectors))
    while len(spectra) > 1:
        for i, cut in enumerate(cuts[1::2]):
            merger = Merger(spectra[i], spectra.pop(i + 1), rows)
            spectra[i] = Spectrum(merge(merger, cut), merger.sides)
        cuts = cuts[::2]
    values, vectors = spectra[0]
    order = np.argsort(-values if descending else values, kind="stable")
    return values[order], [vectors.pop(0)[order, 1:-1].T for _ in range(sides)]
