"""A transform along one axis, and its kernel for a piece that holds that axis whole."""

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch

from communication.buffers import Buffer, empty_beside, is_dense
from communication.device_buffer import tensor_view

from ..backend import kernels

_BLOCK_ELEMENTS = 2**15
_TORCH_BLOCK_ELEMENTS = 2**18  # larger, since torch's threads meet at every call
_NARROWEST_BLOCK = 16
_SHORTEST_MIRRORED = 128
_CONFLICTING_STRIDE = 2048  # bytes; at its multiples a column evicts itself from the cache


class Stage(NamedTuple):
    """NumPy's "fft", "ifft", "rfft" or "irfft" along one axis, with its ``n`` and ``norm``."""

    kind: str
    axis: int
    n: int
    norm: Any = "backward"

    @property
    def is_inverse(self) -> bool:
        """Whether the exponent has a plus sign."""
        return self.kind[0] == "i"

    @property
    def inputs(self) -> int:
        """How many elements along the axis are read; those that are lacking count as zeros."""
        return self.n // 2 + 1 if self.kind == "irfft" else self.n

    @property
    def outputs(self) -> int:
        """The length of the result along the axis."""
        return self.n // 2 + 1 if self.kind == "rfft" else self.n

    @property
    def scale(self) -> float:
        """The factor of the plain sums."""
        if self.norm == "ortho":
            return 1 / math.sqrt(self.n)
        return 1 / self.n if self.is_inverse == (self.norm == "backward") else 1.0

    def dtype(self, given: np.dtype) -> np.dtype:
        """Return NumPy's dtype for the result."""
        if self.kind != "irfft":
            return np.result_type(given, 1j)
        return np.finfo(np.result_type(given, 1.0)).dtype


def _by_torch(piece: Buffer, step: Stage) -> Buffer:
    return getattr(torch.fft, step.kind)(piece, step.n, step.axis, step.norm)


def _in_blocks(source: np.ndarray, target: np.ndarray, step: Stage) -> None:
    """Transform the middle one of three axes, in dense blocks that fit in the cache."""
    before, length, after = source.shape
    step, is_single = step._replace(axis=1), source.dtype.char in "fF"
    size = _TORCH_BLOCK_ELEMENTS if is_single else _BLOCK_ELEMENTS
    width = min(after, max(_NARROWEST_BLOCK, size // length) | 1)  # odd rows do not conflict
    height = max(1, size // (length * width))
    for i, j in product(range(0, before, height), range(0, after, width)):
        block = slice(i, i + height), slice(None), slice(j, j + width)
        dense = np.ascontiguousarray(source[block])
        if is_single:
            target[block] = _by_torch(tensor_view(dense), step).resolve_conj().numpy()
        else:
            target[block] = getattr(np.fft, step.kind)(dense, step.n, 1, step.norm)


def _wants_blocks(piece: np.ndarray, step: Stage) -> bool:
    """Return whether NumPy is slow here: in single precision, or across conflicting rows."""
    is_large = piece.size >= _BLOCK_ELEMENTS >= max(step.n, piece.shape[step.axis])
    if not is_large or not piece.flags.c_contiguous:
        return False
    return piece.dtype.char in "fF" or piece.strides[step.axis] % _CONFLICTING_STRIDE == 0


def _of_real_rows(piece: np.ndarray, result: np.ndarray, step: Stage) -> None:
    """Transform half of the last axis and mirror it. NumPy would widen the input to complex."""
    half = step.n // 2 + 1
    np.fft.rfft(piece, step.n, -1, step.norm, result[..., :half])
    np.conjugate(result[..., step.n - half : 0 : -1], out=result[..., half:])


def transform_piece(piece: Buffer, step: Stage, overwrite: bool = False) -> Buffer:
    """Return the transform of a piece, in its own memory if ``overwrite`` allows and it fits."""
    given, axis = piece.dtype, step.axis
    dtype, shape = step.dtype(given), (*piece.shape[:axis], step.outputs, *piece.shape[axis + 1 :])
    if 0 in piece.shape:
        zeros = empty_beside(piece, shape, dtype)
        kernels.fill(zeros, 0)
        return zeros
    if isinstance(piece, torch.Tensor):
        piece = kernels.cast(piece, np.promote_types(np.result_type(given, 1.0), np.float32))
        return kernels.cast(_by_torch(piece, step).resolve_conj(), dtype)
    fits = overwrite and (piece.shape, given) == (shape, dtype) and is_dense(piece)
    result = piece if fits else empty_beside(piece, shape, dtype)
    has_long_rows = axis == piece.ndim - 1 and step.n >= _SHORTEST_MIRRORED
    if _wants_blocks(piece, step):
        before = math.prod(shape[:axis])
        source, target = (x.reshape(before, x.shape[axis], -1) for x in (piece, result))
        _in_blocks(source, target, step)
    elif step.kind == "fft" and given == np.float64 and has_long_rows:
        _of_real_rows(piece, result, step)
    else:
        getattr(np.fft, step.kind)(piece, step.n, axis, step.norm, result)
    return result
