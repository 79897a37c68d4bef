"""Eigenvalues and vectors of a real symmetric tridiagonal matrix, by Cuppen's divide and conquer.

Every rank knows the two diagonals and keeps some entries of all eigenvectors. Merging two halves
multiplies those entries by a matrix that follows from a few vectors, so only vectors travel.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from communication import Communicator, pool

from .checks import block_width, largest_block
from .secular import RankOneUpdate

_REAL = np.dtype(np.float64)
_LEAF = 128
_WIDTH = 256
_NEGLIGIBLE = np.finfo(np.float64).eps


class Spectrum(NamedTuple):
    """Ascending eigenvalues, with a row of ``entries`` for the vector of each.

    A row holds the vector's first entry, those that this rank keeps, and its last entry.
    """

    values: np.ndarray
    entries: np.ndarray


def _leaf(
    diagonal: np.ndarray, beside: np.ndarray, kept: np.ndarray, comm: Communicator
) -> Spectrum:
    # One rank solves it, since vectors of close eigenvalues depend on the last bit.
    solved = np.empty((len(diagonal) + 1, len(diagonal)))
    with comm.together():
        if comm.rank == 0:
            solved[-1], solved[:-1] = np.linalg.eigh(np.diag(diagonal) + np.diag(beside, -1))
    comm.Bcast(solved)
    return Spectrum(solved[-1], solved[[0, *kept, -2]].T)


def _deflate(poles: np.ndarray, z: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """Return which poles the update moves, in ascending order; the problem has a norm near one.

    Of two poles that are too close to tell apart, a rotation leaves the update to the second.
    """
    order = np.argsort(poles, kind="stable")
    coupled: list[int] = []
    for j in order[abs(z[order]) * np.linalg.norm(z) > _NEGLIGIBLE].tolist():
        if coupled:
            i = coupled[-1]
            length, gap = math.hypot(z[i], z[j]), poles[j] - poles[i]
            cos, sin = z[j] / length, z[i] / length
            if abs(gap * cos * sin) <= _NEGLIGIBLE:
                first, second = entries[i], entries[j]
                entries[i], entries[j] = cos * first - sin * second, sin * first + cos * second
                poles[i], poles[j] = poles[i] + gap * sin * sin, poles[j] - gap * sin * sin
                z[j] = length
                coupled.pop()
        coupled.append(j)
    return np.array(coupled, np.intp)


def _mixed(
    update: RankOneUpdate,
    wanted: np.ndarray,
    halves: list[np.ndarray],
    coupled: np.ndarray,
    ranks: int,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of the wanted new vectors: which they are, and their entries.

    They are combinations of the ``coupled`` old vectors, whose entries are in two ``halves``.
    """
    # An old vector is zero in one half, unless deflation has rotated it.
    used = [np.flatnonzero(np.take(half.any(axis=1), coupled)) for half in halves]
    terms = [(rows, half[coupled[rows]]) for half, rows in zip(halves, used, strict=True)]
    width = block_width(len(coupled), ranks, _REAL, _WIDTH)
    for start in range(0, len(wanted), width):
        batch = wanted[start : start + width]
        vectors = update.vectors(batch)
        yield coupled[batch], np.hstack([vectors.take(rows, 1) @ old for rows, old in terms])


def _merge(halves: list[Spectrum], link: float, skipped: int, comm: Communicator) -> Spectrum:
    """Join two halves that ``link`` couples; the first ``skipped`` eigenpairs are left out.

    The list is emptied, which frees the halves before the result needs its memory.
    """
    lower, upper = halves.pop(), halves.pop()
    poles = np.concatenate([upper.values, lower.values])
    z = np.concatenate([upper.entries[:, -1], math.copysign(1, link) * lower.entries[:, 0]])
    border, count = upper.entries.shape[1] - 1, len(upper.values)
    entries = np.zeros((len(poles), border + lower.entries.shape[1] - 1))
    entries[:count, :border], entries[count:, border:] = upper.entries[:, :-1], lower.entries[:, 1:]
    del upper, lower
    scale = math.ldexp(1, math.frexp(max(abs(poles).max(), abs(link)))[1] - 1)
    poles /= scale
    z *= math.sqrt(abs(link) / scale)
    coupled = _deflate(poles, z, entries)
    if len(coupled):
        update = RankOneUpdate(poles[coupled], z[coupled], comm)
        poles[coupled] = update.values
    places = np.argsort(np.argsort(poles, kind="stable")) - skipped
    result = pool.empty((len(poles) - skipped, entries.shape[1]), _REAL)
    deflated = np.setdiff1d(np.flatnonzero(places >= 0), coupled)
    result[places[deflated]] = entries[deflated]
    if len(coupled):
        wanted, sides = np.flatnonzero(places[coupled] >= 0), np.hsplit(entries, [border])
        for which, mixed in _mixed(update, wanted, sides, coupled, comm.size):
            result[places[which]] = mixed
        # The ends steer the next merge, so all ranks need the same bits.
        ends = np.ascontiguousarray(result[:, [0, -1]])
        comm.Bcast(ends)
        result[:, [0, -1]] = ends
    return Spectrum(scale * np.sort(poles)[skipped:], result)


def _divide(
    diagonal: np.ndarray, beside: np.ndarray, kept: np.ndarray, comm: Communicator, skipped: int = 0
) -> Spectrum:
    if len(diagonal) <= min(_LEAF, largest_block(_REAL) + 1):
        values, entries = _leaf(diagonal, beside, kept, comm)
        return Spectrum(values[skipped:], entries[skipped:])
    half = len(diagonal) // 2
    link, torn = float(beside[half - 1]), diagonal.copy()
    torn[half - 1 : half + 1] -= abs(link)
    halves = [
        _divide(torn[:half], beside[: half - 1], kept[kept < half], comm),
        _divide(torn[half:], beside[half:], kept[kept >= half] - half, comm),
    ]
    return _merge(halves, link, skipped, comm)


def eigenpairs(
    diagonal: np.ndarray, beside: np.ndarray, kept: np.ndarray, comm: Communicator, skipped: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending eigenvalues but the first ``skipped``, and rows of their vectors.

    ``kept`` lists, in ascending order, the rows that this rank wants, and may be empty.
    """
    diagonals = np.concatenate([diagonal, beside])
    comm.Bcast(diagonals)  # ranks with different processors may have rounded differently
    n = len(diagonal)
    values, entries = _divide(diagonals[:n], diagonals[n:], kept, comm, skipped)
    return values, entries[:, 1:-1].T
