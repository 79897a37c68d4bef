"""The eigenproblem of ``diag(poles) + z z^T``, for distinct ascending poles and no zero in ``z``.

Each eigenvalue is kept as an offset from its nearest pole, so that its distance to every pole has
full relative accuracy. The vectors follow Gu and Eisenstat: they are exact for a slightly different
``z``, which makes them orthogonal however close the eigenvalues are.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from communication import Communicator

from ..backend import Piece
from .rows import Rows

_EPSILON = np.finfo(np.float64).eps
_CACHED_ELEMENTS = 2**16
_SMALLEST_OFFSET = 1e-100  # far below any root's, in a problem of norm one that is deflated
_INTERPOLATED_STEPS = 12
_MOST_STEPS = _INTERPOLATED_STEPS + 2 * 64  # then every second step halves the floats in a bracket


def _model_root(c: np.ndarray, near: np.ndarray, far: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """Return the root between 0 and ``gap`` of ``c - near / t + far / (gap - t)``."""
    b = c * gap + near + far
    root = np.sqrt(abs(b * b - 4 * c * near * gap))
    return np.where(b > 0, 2 * near * gap / (b + root), (b - root) / (2 * c))


def _between(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the float that has as many floats below it as above it in a positive bracket."""
    return (low.view(np.int64) // 2 + high.view(np.int64) // 2).view(np.float64)


def _offsets(
    distances: np.ndarray, weights: np.ndarray, sign: np.ndarray, gap: np.ndarray, t: np.ndarray
) -> np.ndarray:
    """Refine, for each row, the root ``t`` of ``sign + sum(weights / (distances - t))``.

    It lies in the first half of the gap between a pole at zero and the next one.
    """
    low, high = np.full(len(t), _SMALLEST_OFFSET), gap / 2
    t, active = np.where((low < t) & (t < high), t, high), np.arange(len(t))
    for step in range(_MOST_STEPS):
        now, width = t[active], gap[active]
        inverses = 1 / (distances[active] - now[:, None])
        behind, ahead = np.minimum(inverses, 0), np.maximum(inverses, 0, out=inverses)
        pull, push = behind @ weights, ahead @ weights
        slopes = np.square(behind, out=behind) @ weights, np.square(ahead, out=ahead) @ weights
        value = sign[active] + pull + push
        low[active[value < 0]], high[active[value > 0]] = now[value < 0], now[value > 0]
        # Each side's poles are stood in for by the nearest one, with their value and slope.
        near, far = slopes[0] * now, slopes[1] * (width - now)
        guess = _model_root(value + near - far, near * now, far * (width - now), width)
        bracket = low[active], high[active]
        is_trusted = (bracket[0] < guess) & (guess < bracket[1])
        is_trusted &= step < _INTERPOLATED_STEPS or step % 2 == 1
        noise = _EPSILON * (1 + push - pull + now * (slopes[0] + slopes[1]))
        is_open = (abs(value) > noise) & (bracket[1] - bracket[0] > 2 * _EPSILON * now)
        middle = (bracket[0] + bracket[1]) / 2 if step < _INTERPOLATED_STEPS else _between(*bracket)
        guess = np.where(is_trusted, guess, middle)
        active = active[is_open]
        t[active] = guess[is_open]
        if not len(active):
            break
    return t


def _roots(poles: np.ndarray, weights: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return a row for each wanted eigenvalue: its nearest pole, and its offset from that."""
    # The last eigenvalue is within sum(weights) of the last pole; a pole of no weight follows it.
    gap = np.append(np.diff(poles), 4 * weights.sum())[wanted]
    middle = 1 + (1 / (poles - poles[wanted, None] - gap[:, None] / 2)) @ weights
    is_upper = middle < 0
    nearest, sign = wanted + is_upper, np.where(is_upper, -1.0, 1.0)
    near, far = weights[nearest], np.append(weights, 0)[wanted + ~is_upper]
    start = _model_root(sign * middle + 2 * (near - far) / gap, near, far, gap)
    distances = sign[:, None] * (poles - poles[nearest, None])
    return np.stack([poles[nearest], sign * _offsets(distances, weights, sign, gap, start)], 1)


def _shared_out(
    comm: Communicator, count: int, compute: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return ``compute(arange(count))`` on all ranks, each of which does a share, in batches."""
    mine = np.arange(count * comm.rank // comm.size, count * (comm.rank + 1) // comm.size)
    batches = np.array_split(mine, 1 + len(mine) // max(32, _CACHED_ELEMENTS // count))
    return comm.Allgatherv(np.concatenate([compute(batch) for batch in batches]))


class RankOneUpdate:
    """The eigenvalues, ascending, and any of the eigenvectors. Creating it is collective."""

    def __init__(self, poles: np.ndarray, z: np.ndarray, rows: Rows) -> None:
        self._poles, self._upload, weights, comm = poles, rows.backend.take_in, z * z, rows.comm
        roots = _shared_out(comm, len(poles), lambda wanted: _roots(poles, weights, wanted))
        self._nearest, self._offsets = np.ascontiguousarray(roots.T)
        self.values = self._nearest + self._offsets
        self._z = np.copysign(_shared_out(comm, len(poles), self._exact_z), z)

    def _exact_z(self, wanted: np.ndarray) -> np.ndarray:
        """Return the magnitudes in the ``z`` for which the computed eigenvalues are exact."""
        own = self._poles[wanted, None]
        gaps = self._poles - own
        gaps[np.arange(len(wanted)), wanted] = 1
        return np.sqrt(abs(((self._nearest - own + self._offsets) / gaps).prod(axis=1)))

    def vectors(self, wanted: slice, entries: np.ndarray, factors: Any = 1.0) -> Piece:
        """Return some entries, times ``factors``, of eigenvectors of any length, as rows."""
        vectors = self._upload(self._poles[entries]) - self._nearest[wanted, None]
        vectors -= self._offsets[wanted, None]
        return np.divide((factors * self._z)[entries], vectors, out=vectors)
