"""Products of stacks of vectors, whose other axes broadcast."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...backend import Piece
from ...distarray.array import DNDarray
from ...distarray.gates import order_of
from ...distarray.operation import may_defer, operation
from ...distarray.pieces import build
from ...layout.broadcasting import common_layout, needed
from ...layout.layout import Layout
from ...movement.remap import aligned_piece, deliver, resolved
from ...movement.reshape import reshaped
from ...patterns.operands import as_arrays
from ...patterns.ordering import miniature, ordered_as
from ..shapes.axes import moveaxis
from .labels import Tensor
from .network import contract_all

__all__ = ["cross", "matvec", "vecdot", "vecmat"]

_SUMMED, _FREE = 0, 1  # the axes of the stack have negative labels


def _operands(
    ufunc: np.ufunc, x1: Any, x2: Any, dtype: Any, casting: Any, **options: Any
) -> tuple[DNDarray, DNDarray, np.dtype]:
    """Return the arrays and the result's dtype, after NumPy has checked the call."""
    a, b = as_arrays(x1, x2)
    probes = (np.zeros((1,) * x.ndim, x.dtype) for x in (a, b))
    return a, b, ufunc(*probes, dtype=dtype, casting=casting, **options).dtype


def _stacked(x: DNDarray, *core: int) -> Tensor:
    return Tensor(x, (*range(len(core) - x.ndim, 0), *core))


def _product(name: str, a: Tensor, b: Tensor, dtype: np.dtype, out: Any, casting: Any) -> DNDarray:
    if a.lengths[_SUMMED] != b.lengths[_SUMMED]:
        raise ValueError(
            f"{name}: Input operand 1 has a mismatch in its core dimension 0 "
            f"(size {b.lengths[_SUMMED]} is different from {a.lengths[_SUMMED]})"
        )
    output = tuple(sorted({*a.labels, *b.labels} - {_SUMMED}))
    return contract_all([a, b], output, dtype, _only(out), casting)


def _ordered(
    result: DNDarray, out: Any, ufunc: np.ufunc, *operands: DNDarray, **axes: Any
) -> DNDarray:
    """Return a new result in NumPy's memory order."""
    if out is not None or result.ndim < 2 or not any(map(order_of, operands)):
        return result
    return ordered_as(result, ufunc(*map(miniature, operands), **axes))


def _only(out: Any) -> Any:
    return out[0] if isinstance(out, tuple) else out


@operation
@may_defer
def vecdot(
    x1: Any,
    x2: Any,
    /,
    out: Any = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    casting: Any = "same_kind",
    axis: Any = None,
    axes: Any = None,
) -> DNDarray:
    """Return the sum of ``conj(x1) * x2`` along ``axis``: one Allreduce if that axis is split."""
    named = {name: v for name, v in (("axis", axis), ("axes", axes)) if v is not None}
    a, b, dtype = _operands(np.vecdot, x1, x2, dtype, casting, keepdims=bool(keepdims), **named)
    in_a, in_b, in_result = (*(axes or [-1 if axis is None else axis] * 3), -1)[:3]
    left = _stacked(moveaxis(a.conj(), in_a, -1), _SUMMED)
    right = _stacked(moveaxis(b, in_b, -1), _SUMMED)
    result = _product("vecdot", left, right, dtype, None if keepdims else out, casting)
    if not keepdims:
        return _ordered(result, out, np.vecdot, a, b, **named)
    shape = list(result.shape)
    shape.insert(normalize_axis_tuple(in_result, result.ndim + 1)[0], 1)
    return deliver(reshaped(result, tuple(shape), copy=True), _only(out), casting)


@operation
@may_defer
def matvec(
    x1: Any, x2: Any, /, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> DNDarray:
    """Return each matrix times its vector; the data moves as in :func:`matmul`."""
    a, b, dtype = _operands(np.matvec, x1, x2, dtype, casting)
    left, right = _stacked(a, _FREE, _SUMMED), _stacked(b, _SUMMED)
    return _ordered(_product("matvec", left, right, dtype, out, casting), out, np.matvec, a, b)


@operation
@may_defer
def vecmat(
    x1: Any, x2: Any, /, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> DNDarray:
    """Return each conjugated vector times its matrix; the data moves as in :func:`matmul`."""
    a, b, dtype = _operands(np.vecmat, x1, x2, dtype, casting)
    left, right = _stacked(a.conj(), _SUMMED), _stacked(b, _SUMMED, _FREE)
    return _ordered(_product("vecmat", left, right, dtype, out, casting), out, np.vecmat, a, b)


def _stack_layout(x: DNDarray) -> Layout:
    """Return where the vectors along the last axis can lie whole, without that axis."""
    return (x.layout.whole_along([x.ndim - 1]) or x.layout).reduced([x.ndim - 1])


def _with_components(stack: Layout, count: int) -> Layout:
    return stack.projected((*range(stack.ndim), None), (*stack.shape, count))


def _crossed(a: Piece, b: Piece) -> Piece:
    """Return the cross products along the last axes; a third component that is lacking is zero."""

    def term(i: int, j: int) -> Any:
        return a[..., i] * b[..., j] if i < a.shape[-1] and j < b.shape[-1] else 0

    if a.shape[-1] == b.shape[-1] == 2:
        return np.subtract(term(0, 1), term(1, 0))
    pairs = (1, 2), (2, 0), (0, 1)
    return np.stack([np.subtract(term(i, j), term(j, i)) for i, j in pairs], axis=-1)


@operation
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> DNDarray:
    """Return the cross products. Local if the operands lie alike and the vectors are not split."""
    a, b = as_arrays(a, b)
    if not a.ndim or not b.ndim:
        raise ValueError("At least one array has zero dimension")
    if axis is not None:
        axisa = axisb = axisc = axis
    a = moveaxis(a, normalize_axis_index(axisa, a.ndim, "axisa"), -1)
    b = moveaxis(b, normalize_axis_index(axisb, b.ndim, "axisb"), -1)
    probe = np.cross(np.empty((0, a.shape[-1]), a.dtype), np.empty((0, b.shape[-1]), b.dtype))
    stack = common_layout((_stack_layout(a), _stack_layout(b)))
    axisc = normalize_axis_index(axisc, stack.ndim + 1, "axisc") if probe.ndim == 2 else -1
    wanted = [_with_components(needed(stack, x.shape[:-1]), x.shape[-1]) for x in (a, b)]
    pieces = list(map(aligned_piece, (a, b), wanted))
    layout = _with_components(stack, 3) if probe.ndim == 2 else stack
    result = resolved(build(layout, probe.dtype, a, lambda: _crossed(*pieces)))
    return result if axisc in (-1, stack.ndim) else moveaxis(result, -1, axisc)
