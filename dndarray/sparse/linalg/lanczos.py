"""The Lanczos method with thick restarts, for some eigenpairs of a self-adjoint map."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...backend import Piece
from .space import Space


def most_wanted(values: np.ndarray, which: str) -> np.ndarray:
    """Return the places of the values, from the most wanted to the least."""
    if which == "BE":  # from both ends in turn, starting at the top
        order = np.argsort(values)
        return np.stack([order[::-1], order], axis=1).ravel()[: len(values)]
    measure = abs(values) if which[1] == "M" else values
    return np.argsort(-measure if which[0] == "L" else measure, kind="stable")


class Lanczos:
    """A basis that is orthonormal in a ``metric``, and the map's matrix within it."""

    def __init__(
        self,
        space: Space,
        apply: Callable[[Piece], Piece],
        metric: Any,
        depth: int,
        draw: Callable[[], Piece],
    ) -> None:
        self.space, self.apply, self.metric, self.draw = space, apply, metric, draw
        with space.comm.together():
            self.basis = space.zeros(depth + 1)
        self.depth, self.reach = depth, 0.0  # the latter estimates the map's norm
        self.projected = np.zeros((depth + 1, depth + 1))  # its lower triangle

    def _length(self, w: Piece) -> float:
        square = self.space.dots((w, self.space.apply(self.metric, w)))[0].real
        if not math.isfinite(square):
            raise FloatingPointError("a product gave NaN or infinity")
        return math.sqrt(max(square, 0))

    def begin(self, row: int, w: Piece | None = None) -> None:
        """Put a new direction, by default a random one, in a row of the basis."""
        w = self.draw() if w is None else w
        if row:
            self.space.project_out(self.basis[:row], w, self.metric)
        if not (length := self._length(w)):
            raise ValueError("the start vector is zero, or M is not positive definite")
        self.basis[row], self.projected[row] = w * (1 / length), 0

    def _extend(self, start: int, slack: float) -> None:
        space, projected = self.space, self.projected
        for j in range(start, self.depth):
            w = self.apply(self.basis[j])
            found = space.project_out(self.basis[: j + 1], w, self.metric)
            length = self._length(w)
            self.reach = max(self.reach, math.hypot(np.linalg.norm(found), length))
            projected[j, j] = found[j].real
            if abs(found - projected[j, : j + 1]).max() > slack * self.reach:
                raise ValueError("the operator is not symmetric or Hermitian")
            if j + 1 == space.length:
                break
            if length > space.epsilon * self.reach:
                self.basis[j + 1], projected[j + 1, j] = w * (1 / length), length
            else:  # the basis spans an invariant subspace
                self.begin(j + 1)

    def _restart(self, values: np.ndarray, vectors: np.ndarray) -> None:
        """Keep some Ritz vectors, and after them the direction of their residuals."""
        kept, basis, projected = len(values), self.basis, self.projected
        coupling = projected[-1, -2] * vectors[-1]
        basis[:kept] = np.ascontiguousarray(vectors.T, basis.dtype) @ basis[:-1]
        basis[kept], projected[:] = basis[-1], 0
        projected[range(kept), range(kept)], projected[kept, :kept] = values, coupling

    def find(self, k: int, which: str, tol: float, maxiter: int) -> tuple[np.ndarray, Piece]:
        """Return the wanted eigenvalues that have converged, and their vectors as rows.

        One start vector sees only one vector of a repeated eigenvalue. So when all have converged,
        the search starts afresh beside them, until it finds nothing that is wanted more.
        """
        epsilon, kept, settled = self.space.epsilon, 0, None
        probes = 2 if which == "BE" else 1
        for _ in range(maxiter):
            self._extend(kept, max(epsilon**0.25, 10 * tol))
            # Hosts with other processors could choose other signs.
            values, vectors = self.space.comm.bcast(np.linalg.eigh(self.projected[:-1, :-1]))
            order = most_wanted(values, which)
            values, vectors = values[order], vectors[:, order]
            errors = abs(self.projected[-1, -2] * vectors[-1])
            allowed = np.maximum(tol * abs(values), epsilon * self.reach)
            is_good = errors[:k] <= allowed[:k]
            margin = 100 * epsilon * self.reach + 2 * allowed[:k].max()
            is_same = settled is not None and abs(np.sort(values[:k]) - settled).max() <= margin
            loose = np.maximum(allowed, math.sqrt(epsilon) * abs(values))
            is_sure = is_same and (errors <= loose)[k : k + probes].all()
            is_fresh = is_good.all() and not is_same
            kept = k if is_fresh else (k + probes + self.depth) // 2
            kept = min(max(kept, k), self.depth - 1)
            self._restart(values[:kept], vectors[:, :kept])
            if is_good.all() and (is_sure or self.depth == self.space.length):
                break
            if is_fresh:
                settled = np.sort(values[:k])
                self.begin(k)
        good = np.flatnonzero(is_good)
        return values[good], self.basis[good]
