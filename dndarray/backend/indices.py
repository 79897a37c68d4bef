"""NumPy's functions of index arrays, for a device."""

import math
from typing import Any

import numpy as np

from .interface import Piece
from .kernels import cast
from .primitives import on_device


def coordinates_of(positions: Any, shape: tuple[int, ...]) -> list[Any]:
    """Return the index along each axis of positions in C order, a piece or a whole array."""
    coordinates = []
    for length in shape[:0:-1]:
        outer = positions // max(length, 1)  # far quicker than divmod or unravel_index
        coordinates.append(positions - outer * length)
        positions = outer
    return [positions, *coordinates[::-1]]


def _within(index: Piece, length: int, mode: str | None, message: str) -> Piece:
    index = cast(index, np.dtype(np.intp))
    if mode in ("wrap", "clip"):
        return index % length if mode == "wrap" else index.clip(0, length - 1)
    if ((index < 0) | (index >= length)).any():
        raise ValueError(message)
    return index


@on_device(np.unravel_index)
def _unravel_index(flat: Piece, shape: tuple[int, ...], order: str = "C") -> tuple[Piece, ...]:
    size, step = math.prod(shape), -1 if order == "F" else 1
    flat = _within(flat, size, "raise", f"an index is out of bounds for array with size {size}")
    return tuple(coordinates_of(flat.copy(), shape[::step])[::step][: len(shape)])


@on_device(np.ravel_multi_index)
def _ravel_multi_index(parts: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Piece:
    modes, flat = [mode] * len(dims) if isinstance(mode, str) else mode, np.intp(0)
    for part, length, each in [*zip(parts, dims, modes, strict=True)][:: -1 if order == "F" else 1]:
        flat = flat * length + _within(part, length, each, "invalid entry in coordinates array")
    return flat  # type: ignore[return-value]


@on_device(np.choose)
def _choose(index: Piece, choices: Any, *, mode: str = "raise") -> Piece:
    index = _within(index, len(choices), mode, "invalid entry in choice array")
    return np.select([index == i for i in range(len(choices))], choices, choices[0])


@on_device(np.put_along_axis)
def _put_along_axis(piece: Piece, indices: Piece, values: Piece, axis: int) -> None:
    key = [
        np.arange(length, like=piece).reshape(-1, *[1] * (piece.ndim - other - 1))
        for other, length in enumerate(piece.shape)
    ]
    piece[(*key[:axis], indices, *key[axis + 1 :])] = values
