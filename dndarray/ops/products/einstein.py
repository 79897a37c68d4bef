"""Einstein's summation notation."""

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...distarray.array import DNDarray
from ...distarray.gates import read_piece, strides_of
from ...distarray.operation import may_defer, operation
from ...distarray.views import view_of
from ...patterns.operands import as_arrays
from ...patterns.ordering import miniature, order_in
from .labels import Labels, Tensor
from .network import Path, broadcast_lengths, contract_all, without_repeats

__all__ = ["einsum", "einsum_path"]

_MOST_PROBED_LABELS = 16


def _places(arguments: Sequence[Any]) -> slice:
    """Return where the operands are, among the subscripts."""
    if len(arguments) < 2:
        raise ValueError("must specify the subscripts and at least one operand")
    is_text = isinstance(arguments[0], str | bytes)
    return slice(1, None) if is_text else slice(0, len(arguments) // 2 * 2, 2)


def _separated(arguments: Sequence[Any]) -> tuple[tuple[Any, ...], Sequence[DNDarray]]:
    """Return the arguments with lists for any subscripts that are arrays, and the operands."""
    places = range(len(arguments))[_places(arguments)]
    plain = (
        x.tolist() if isinstance(x, DNDarray) and i not in places else x
        for i, x in enumerate(arguments)
    )
    return tuple(plain), as_arrays(*(arguments[i] for i in places))


def _with_stand_ins(
    arguments: Sequence[Any], arrays: Sequence[DNDarray], stand_in: Callable[[DNDarray], np.ndarray]
) -> list[Any]:
    """Return the arguments with NumPy arrays in place of the operands."""
    result = list(arguments)
    result[_places(arguments)] = map(stand_in, arrays)
    return result


def _sublists(arguments: Sequence[Any]) -> tuple[Sequence[Any], Any]:
    """Return the subscripts of each operand, and those of the output or None."""
    text = arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]
    if not isinstance(text, str):
        return arguments[1::2], arguments[-1] if len(arguments) % 2 else None
    inputs, arrow, output = text.replace(" ", "").replace("...", ".").partition("->")
    *lists, last = (
        [... if letter == "." else ord(letter) for letter in word]
        for word in (*inputs.split(","), output)
    )
    return lists, last if arrow else None


def _labels(sublist: Sequence[Any], ndim: int) -> Labels:
    """Return a label per axis. Those of the ellipsis count back from -1, and so broadcast."""
    unnamed = range(len(sublist) - 1 - ndim, 0)
    return tuple(
        k for item in sublist for k in (unnamed if item is ... else [operator.index(item)])
    )


def _parsed(
    arguments: Sequence[Any], arrays: Sequence[DNDarray], ndim: int
) -> tuple[list[Tensor], Labels]:
    """Return the labelled operands and the labels of the ``ndim`` axes of the result."""
    inputs, output = _sublists(arguments)
    tensors = [Tensor(x, _labels(each, x.ndim)) for x, each in zip(arrays, inputs, strict=True)]
    for number, x in enumerate(tensors):
        if tuple(map(x.lengths.get, x.labels)) != x.array.shape:
            raise ValueError(
                f"dimensions in operand {number} for a collapsing index don't match: it has "
                f"shape {x.array.shape}"
            )
    if output is not None:
        return tensors, _labels(output, ndim)
    counts = Counter(label for x in tensors for label in x.labels)
    return tensors, tuple(sorted(k for k, count in counts.items() if k < 0 or count == 1))


def _path(optimize: Any, probes: Sequence[Any]) -> Path | str:
    if optimize is None or isinstance(optimize, bool):
        return "auto"
    steps = np.einsum_path(*probes, optimize=optimize)[0][1:]  # raises NumPy's errors
    name = optimize if isinstance(optimize, str) else optimize[0]
    return steps if name == "einsum_path" else name


def _view(x: Tensor, output: Labels) -> DNDarray:
    """Return the transposed diagonal, which is writeable here, unlike that of ``diagonal``."""
    view = without_repeats(x).arranged(output)
    if len(set(x.cut)) < len(x.cut):  # a diagonal of two split axes is a copy
        return view
    piece = read_piece(view)[...]
    if not piece.flags.writeable and read_piece(x.array).flags.writeable:
        piece.flags.writeable = True
    return view_of(x.array, piece, view.layout, strides_of(view))


@operation
@may_defer
def einsum(
    *operands: Any,
    out: Any = None,
    dtype: Any = None,
    order: Any = "K",
    casting: Any = "safe",
    optimize: Any = False,
) -> DNDarray:
    """Return the sum of products that the subscripts describe.

    Operands are multiplied two at a time, each pair as :func:`matmul` does it, in the order that
    opt_einsum finds, or in that of an explicit path. A split axis that is not summed stays split.
    A transpose or diagonal of one operand is a view, as in NumPy.
    """
    operands, arrays = _separated(operands)
    probes = _with_stand_ins(operands, arrays, lambda x: np.zeros((1,) * x.ndim, x.dtype))
    options = {"dtype": dtype, "order": order, "casting": casting}
    if isinstance(out, DNDarray):
        options["out"] = np.empty((1,) * out.ndim, out.dtype)
    probe = np.einsum(*probes, **options)
    tensors, output = _parsed(operands, arrays, probe.ndim)
    path = _path(optimize, probes)
    if out is None and len(tensors) == 1 and set(tensors[0].labels) == set(output):
        return _view(tensors[0], output)
    dtype = np.result_type(probe, *(x.dtype for x in arrays)) if dtype is None else np.dtype(dtype)
    # NumPy's loop over miniatures takes twice as long for each label.
    in_memory = tuple(range(probe.ndim))[::-1] if order in ("F", "f") else None
    if out is None and probe.ndim > 1 and len(broadcast_lengths(tensors)) <= _MOST_PROBED_LABELS:
        in_memory = order_in(np.einsum(*_with_stand_ins(operands, arrays, miniature), **options))
    return contract_all(tensors, output, dtype, out, "unsafe", path, in_memory)


@operation
def einsum_path(*operands: Any, optimize: Any = "greedy") -> tuple[list[Any], str]:
    """Return NumPy's order of contraction, for ``einsum(optimize=)``, and its report. Local."""
    operands, arrays = _separated(operands)
    shapes = _with_stand_ins(operands, arrays, lambda x: np.broadcast_to(0, x.shape))
    return np.einsum_path(*shapes, optimize=optimize)
