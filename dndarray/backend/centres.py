"""The passes of k-means over a piece, in float64 and a block of rows at a time."""

import numpy as np
from scipy.sparse import csc_array

from .distances import DOUBLE, runs, tile_size
from .interface import Piece
from .kernels import cast
from .primitives import on_device, primitive


@primitive
def _sums_by_label(rows: Piece, weights: Piece, labels: Piece, count: int) -> Piece:
    starts = np.arange(len(rows) + 1, dtype=labels.dtype)
    return csc_array((weights, labels, starts), (count, len(rows))) @ rows


@on_device(_sums_by_label)
def _sums_by_product(rows: Piece, weights: Piece, labels: Piece, count: int) -> Piece:
    return np.where(np.arange(count, like=rows)[:, None] == labels, weights, 0) @ rows


def assign_rows(
    rows: Piece, centres: np.ndarray, weights: Piece | None = None
) -> tuple[Piece, Piece]:
    """Return the nearest centre of each row and, given weights, each centre's weighted sum."""
    count, features = centres.shape
    # Measuring from one of the centres keeps the digits of data that is far from the origin.
    spokes = centres - centres[0]
    offsets = np.asarray((spokes * (centres + centres[0])).sum(axis=1), like=rows)
    factor = np.asarray(-2 * spokes.T, order="C", like=rows)
    labels = np.empty(len(rows), np.int32, like=rows)
    sums = np.zeros(centres.shape, DOUBLE, like=rows)
    for part in runs(len(rows), 4 * tile_size(rows) // max(count, features)):
        block = cast(rows[part], DOUBLE)
        scores = block @ factor
        scores += offsets
        labels[part] = scores.argmin(axis=1)
        if weights is not None:
            sums += _sums_by_label(block, weights[part], labels[part], count)
    return labels, sums


def squares_to(rows: Piece, centres: np.ndarray, labels: Piece) -> Piece:
    """Return the squared distance of each row from its own centre."""
    table, squares = np.asarray(centres, like=rows), np.empty(len(rows), DOUBLE, like=rows)
    for part in runs(len(rows), tile_size(rows) // rows.shape[1]):
        gaps = np.take(table, labels[part], axis=0)
        gaps -= rows[part]
        squares[part] = np.einsum("ij,ij->i", gaps, gaps)
    return squares
