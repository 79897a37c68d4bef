"""A transform along one axis, and its kernel for a piece that holds that axis whole."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
import torch

from communication.buffers import Buffer, dtype_of, empty_beside, is_dense, tensor_view

from ..core import kernels

_BLOCK_ELEMENTS = 2**16
_NARROWEST_BLOCK = 16


class Step(NamedTuple):
    """NumPy's "fft", "ifft", "rfft" or "irfft" along one axis, with its ``n`` and ``norm``."""

    kind: str
    axis: int
    n: int
    norm: str = "backward"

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


def _by_torch(piece: Buffer, step: Step) -> Buffer:
    return getattr(torch.fft, step.kind)(piece, step.n, step.axis, step.norm)


def _in_blocks(source: np.ndarray, target: np.ndarray, step: Step) -> None:
    """Transform the middle one of three axes by torch, in dense blocks that fit in the cache."""
    before, length, after = source.shape
    width = min(after, max(_NARROWEST_BLOCK, _BLOCK_ELEMENTS // length))
    height = max(1, _BLOCK_ELEMENTS // (length * width))
    read, written, step = tensor_view(source), tensor_view(target), step._replace(axis=1)
    for i, j in product(range(0, before, height), range(0, after, width)):
        block = slice(i, i + height), slice(None), slice(j, j + width)
        written[block] = _by_torch(read[block].contiguous(), step)


def _torch_is_faster(piece: np.ndarray, step: Step) -> bool:
    """NumPy wins along the last axis, unless it must first widen real input to complex."""
    after = math.prod(piece.shape[step.axis + 1 :])
    is_widened = step.kind in ("fft", "ifft") and piece.dtype.kind == "f"
    return (
        piece.size >= _BLOCK_ELEMENTS >= max(step.n, piece.shape[step.axis])
        and piece.dtype.char in "fdFD"
        and piece.flags.c_contiguous
        and (after >= _NARROWEST_BLOCK or (after == 1 and is_widened))
    )


def transform_piece(piece: Buffer, step: Step, overwrite: bool = False) -> Buffer:
    """Return the transform of a piece, in its own memory if ``overwrite`` allows and it fits."""
    given, axis = dtype_of(piece), step.axis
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
    if _torch_is_faster(piece, step):
        before = math.prod(shape[:axis])
        _in_blocks(*(x.reshape(before, x.shape[axis], -1) for x in (piece, result)), step)
    else:
        getattr(np.fft, step.kind)(piece, step.n, axis, step.norm, result)
    return result
