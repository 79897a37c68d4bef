"""The local kernels of the blocked algorithms that NumPy lacks, on host arrays."""

import numpy as np
import torch

from communication import pool
from communication.device_buffer import tensor_view

_TILE_ELEMENTS = 2**20
_SMALLEST_TILE_ROWS = 256
_SUBSTITUTED_ROWS = 32


def adjoint(matrix: np.ndarray) -> np.ndarray:
    """Return the conjugate transpose, which is a view if the matrix is real."""
    return matrix.conj().T


def subtract_product(target: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """Subtract ``a @ b`` from ``target``, in tiles that are still in the cache when subtracted."""
    if not target.size or not b.size:
        return
    if target.strides[0] < target.strides[1]:
        target, a, b = target.T, b.T, a.T
    rows, columns = target.shape
    height = min(rows, max(_SMALLEST_TILE_ROWS, _TILE_ELEMENTS // columns))
    scratch = pool.empty((height, columns), target.dtype)
    for start in range(0, rows, height):
        tile = target[start : start + height]
        tile -= np.matmul(a[start : start + height], b, out=scratch[: len(tile)])


def substitute(triangle: np.ndarray, rhs: np.ndarray, upper: bool, unit: bool = False) -> None:
    """Overwrite ``rhs`` by the solution of a triangular system, whose diagonal may be ``unit``.

    Halving turns most of the work into matrix products, which run several times faster.
    """
    if not rhs.size:
        return
    if len(triangle) <= _SUBSTITUTED_ROWS:
        tensors = tensor_view(triangle), tensor_view(rhs)
        rhs[...] = torch.linalg.solve_triangular(*tensors, upper=upper, unitriangular=unit).numpy()
        return
    halves = slice(len(triangle) // 2), slice(len(triangle) // 2, None)
    first, second = halves[::-1] if upper else halves
    substitute(triangle[first, first], rhs[first], upper, unit)
    subtract_product(rhs[second], triangle[second, first], rhs[first])
    substitute(triangle[second, second], rhs[second], upper, unit)


def pivoted_lu(panel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return L and U of a tall matrix in one array, and the row that each step swapped in."""
    factors, pivots, _ = torch.linalg.lu_factor_ex(tensor_view(panel))
    return factors.numpy(), pivots.numpy() - 1


def triangular_factor(block: np.ndarray) -> np.ndarray:
    """Return the R of a QR factorisation; torch finds it a quarter sooner than NumPy."""
    return np.triu(torch.geqrf(tensor_view(block)).a[: block.shape[1]].numpy())


def swap_rows(matrix: np.ndarray, pivots: np.ndarray) -> None:
    """Swap row ``i`` with row ``pivots[i]`` for each ``i`` in turn, moving each row once."""
    source: dict[int, int] = {}
    for row, pivot in enumerate(pivots.tolist()):
        if row != pivot:
            source[row], source[pivot] = source.get(pivot, pivot), source.get(row, row)
    matrix[list(source)] = matrix[list(source.values())]
