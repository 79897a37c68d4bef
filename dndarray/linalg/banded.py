"""Divide and conquer: Cuppen's for a tridiagonal matrix, Gu and Eisenstat's for a bidiagonal one.

Both return this rank's rows of the vectors, or without ``vectors`` none of their rows.
"""

import math

import numpy as np

from ..backend import Piece
from .merging import NEGLIGIBLE, Merger, banded, conquer, leaf_cuts
from .rows import Rows
from .secular import RankOneUpdate


def _agreed(diagonal: np.ndarray, beside: np.ndarray, rows: Rows) -> list[np.ndarray]:
    both = np.concatenate([diagonal, beside])
    rows.comm.Bcast(both)  # ranks with different processors may have rounded differently
    return np.split(both, [len(diagonal)])


def eigenpairs(
    diagonal: np.ndarray, beside: np.ndarray, rows: Rows, vectors: bool
) -> tuple[np.ndarray, Piece]:
    """Return the ascending eigenvalues of a symmetric tridiagonal matrix, and its vectors."""
    torn, beside = _agreed(diagonal, beside, rows)
    for cut in leaf_cuts(rows.length)[1:-1]:  # what is left out at a cut then has rank one
        torn[cut - 1 : cut + 1] -= abs(beside[cut - 1])

    def solve(start: int, stop: int) -> Piece:
        values, basis = np.linalg.eigh(
            banded(torn[start:stop], beside[start : stop - 1], rows), "U"
        )
        return np.concatenate([basis, values[None]])

    def merge(halves: Merger, cut: int) -> np.ndarray:
        link = beside[cut - 1]
        scale, poles, z = halves.normalise(link), halves.poles, halves.z
        z[halves.count :] *= math.copysign(1, link)
        z *= (weight := math.sqrt(abs(link) / scale))
        coupled = halves.deflate(abs(z) * (weight * math.sqrt(2)) > NEGLIGIBLE)
        if len(coupled):
            update = RankOneUpdate(poles[coupled], z[coupled], rows)
            halves.combine(halves.sides[0], coupled, update.vectors)
            poles[coupled] = update.values
        return scale * poles

    values, (basis,) = conquer(rows, rows.numbers if vectors else range(0), 1, solve, merge)
    return values, basis


def _merge_triplets(halves: Merger, above: float, below: float, vectors: bool) -> np.ndarray:
    """Join two halves by the last row of the upper one, whose entries are ``above`` and ``below``.

    That row was left zero, so the upper half's last value is zero. In the bases of the halves the
    matrix M is diagonal but for that row, which is ``z``. So M^T M is an update of rank one.
    """
    scale, poles, z = halves.normalise(above, below), halves.poles, halves.z
    zero, (right, left) = halves.count - 1, halves.sides
    z[: halves.count] *= above / scale
    z[halves.count :] *= below / scale
    is_coupled = abs(z) > NEGLIGIBLE
    is_coupled[zero] = False
    for i in np.flatnonzero(is_coupled & (poles <= 2 * NEGLIGIBLE)).tolist():
        halves.rotate(i, zero, [right])
        is_coupled[i] = False
    # The left vectors need a row that is not zero; the smallest value is put right afterwards.
    if is_singular := abs(z[zero]) < NEGLIGIBLE:
        z[zero] = NEGLIGIBLE
    coupled = np.append(zero, halves.deflate(is_coupled))
    update = RankOneUpdate(poles[coupled] ** 2, z[coupled], halves.rows)

    def left_vectors(new: slice, old: np.ndarray) -> Piece:
        weights = update.vectors(new, old, poles[coupled])
        weights[:, int(old.argmin())] = -1
        return weights

    halves.combine(right, coupled, update.vectors)
    if vectors:
        halves.combine(left, coupled, left_vectors)
    poles[coupled] = np.sqrt(update.values)
    poles[zero] *= not is_singular
    return scale * poles


def singular_triplets(
    diagonal: np.ndarray, beside: np.ndarray, rows: Rows, vectors: bool
) -> tuple[np.ndarray, list[Piece]]:
    """Return the descending singular values of an upper bidiagonal matrix, and then V and U."""
    diagonal, beside = _agreed(diagonal, beside, rows)

    def solve(start: int, stop: int) -> Piece:
        # A leaf's last row reaches into the next leaf, and waits for their merge.
        n, height = stop - start, stop - start - (stop < rows.length)
        leaf = banded(diagonal[start:][:height], beside[start : stop - 1], rows)
        u, values, vh = np.linalg.svd(leaf)
        solved = rows.backend.zeros((2 * n + 1, n), u.dtype)
        solved[-2, -1] = 1
        solved[:n], solved[n : n + height, :height], solved[-1, :height] = vh.T, u, values
        return solved

    def merge(halves: Merger, cut: int) -> np.ndarray:
        return _merge_triplets(halves, diagonal[cut - 1], beside[cut - 1], vectors)

    return conquer(rows, rows.numbers if vectors else range(0), 2, solve, merge, descending=True)
