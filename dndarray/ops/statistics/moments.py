"""Count, mean and squared deviations of a piece, in a form that can be merged with others'.

The mean is kept as a rounded ``shift`` and a small ``offset``, so that merging stays accurate for
data that lies far from zero.
"""

import math
from functools import cache
from string import ascii_letters

import numpy as np

from communication.buffers import Buffer

from ...backend.kernels import cast
from ...patterns.reduce import Axes

_BLOCK_BYTES = 2**20  # with its deviations, a block stays in the cache
_FEWEST_MERGED_SLICES = 64
_SAMPLE_STEP = 8  # costs three bits at worst


@cache
def moments_dtype(is_complex: bool) -> np.dtype:
    """Return the record type of a summary."""
    mean = "c16" if is_complex else "f8"
    return np.dtype([("count", "f8"), ("shift", mean), ("offset", mean), ("squares", "f8")])


def merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the summary of two sets of elements, by Chan's formula."""
    result = first.copy()
    result["count"] += second["count"]
    with np.errstate(all="ignore"):
        share = second["count"] / result["count"]
        gap = (second["shift"] - first["shift"]) + (second["offset"] - first["offset"])
        result["offset"] += gap * share
        result["squares"] += second["squares"] + abs(gap) ** 2 * (first["count"] * share)
    for empty, other in (first, second), (second, first):
        if not empty["count"].all():
            result = np.where(empty["count"] == 0, other, result)
    return result


def _block_moments(block: Buffer, mask: Buffer | None, axes: Axes, dtype: np.dtype) -> np.ndarray:
    shape = tuple(1 if axis in axes else length for axis, length in enumerate(block.shape))
    every = ascii_letters[: block.ndim]
    kept = "".join(letter for axis, letter in enumerate(every) if axis not in axes)

    def total(*factors: Buffer) -> Buffer:
        return np.einsum(f"{','.join([every] * len(factors))}->{kept}", *factors).reshape(shape)

    def selected(values: Buffer) -> Buffer:
        return values if mask is None else np.where(mask, values, 0)

    block = selected(cast(block, dtype))
    if mask is None:
        count = divisor = math.prod(block.shape[axis] for axis in axes)
    else:
        counts = np.add.reduce(mask, axis=axes, dtype=np.dtype(np.intp), keepdims=True)
        count, divisor = counts, cast(np.maximum(counts, 1), dtype)
    # Any shift near the mean will do, since the residue corrects it.
    longest = max(axes, key=block.shape.__getitem__, default=None)
    if mask is None and longest is not None and block.shape[longest] >= _SAMPLE_STEP**2:
        sample = block[(slice(None),) * longest + (slice(None, None, _SAMPLE_STEP),)]
        shift = total(sample) / math.prod(sample.shape[axis] for axis in axes)
    else:
        shift = total(block) / divisor
    deviations = selected(block - shift)
    residue = total(deviations)
    squares = total(deviations, deviations.conj() if dtype.kind == "c" else deviations)
    summary = np.empty(shape, moments_dtype(dtype.kind == "c"))
    offset = residue / np.maximum(count, 1)
    summary["count"], summary["shift"], summary["offset"] = count, shift, offset
    has_overflowed = np.isinf(squares) & np.isfinite(residue)
    correction = np.where(has_overflowed, 0, abs(residue) * abs(offset))
    summary["squares"] = np.maximum(squares.real - correction, 0)
    return summary


def piece_moments(piece: Buffer, mask: Buffer | None, axes: Axes, dtype: np.dtype) -> np.ndarray:
    """Return the summaries of a piece over ``axes``, which stay with length one.

    Host memory is read once, in blocks. ``mask`` has the piece's shape, and selects elements.
    """
    if not isinstance(piece, np.ndarray) or piece.nbytes <= _BLOCK_BYTES:
        return _block_moments(piece, mask, axes, dtype)
    slowest = max(range(piece.ndim), key=lambda a: (piece.shape[a] > 1, piece.strides[a]))
    length = piece.shape[slowest]
    step = max(1, length * _BLOCK_BYTES // (piece.size * max(dtype.itemsize, piece.itemsize)))
    if slowest in axes:
        # Merging costs as much as reading a few dozen elements for each result.
        per_slice = math.prod(piece.shape[a] for a in axes) // length
        step = max(step, _FEWEST_MERGED_SLICES // per_slice)
    keys = [(slice(None),) * slowest + (slice(i, i + step),) for i in range(0, length, step)]
    parts = [_block_moments(piece[k], mask if mask is None else mask[k], axes, dtype) for k in keys]
    summaries = np.concatenate(parts, slowest)
    return _merged_along(summaries, slowest) if slowest in axes else summaries


def _merged_along(summaries: np.ndarray, axis: int) -> np.ndarray:
    rows = np.moveaxis(summaries, axis, 0)
    while len(rows) > 1:
        half = len(rows) // 2
        rows = np.concatenate([merged(rows[:half], rows[half : 2 * half]), rows[2 * half :]])
    return np.moveaxis(rows, 0, axis)
