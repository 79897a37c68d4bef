"""Which calls are recorded. A rule takes a function's arguments, and returns None to decline."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..distarray.array import DNDarray
from ..distarray.operation import operations
from ..distarray.pending import note_origin, waits_on
from ..patterns.operands import anchor, as_array
from ..patterns.reduce import reduced_axes
from . import entries
from .recorder import Recorder

_INDEX_TYPES = frozenset({int, type(None)})


def _operands(values: tuple) -> tuple:
    """Return the values with a copy of each NumPy array, which the user is free to change."""
    if np.ndarray not in map(type, values) or (like := anchor(values)) is None:
        return values
    return tuple(
        as_array(np.array(x, order="C"), like)
        if type(x) is np.ndarray and x.dtype.kind in "biufc"
        else x
        for x in values
    )


def _waits(*values: Any) -> bool:
    return any(type(x) is DNDarray and waits_on(x) is not None for x in values)


def _plain(value: Any) -> Any:
    """Return integers and tuples of them in a form that equals no other argument's."""
    if value is None or type(value) is int:
        return value
    if isinstance(value, np.integer):
        return int(value)
    return tuple(map(_plain, value)) if type(value) is tuple else object


def _frozen(key: Any) -> tuple | None:
    """Return a basic index in a form that can be hashed."""
    items = []
    for item in key if type(key) is tuple else (key,):
        if type(item) is slice:
            item = item.start, item.stop, item.step
            if not _INDEX_TYPES.issuperset(map(type, item)) and object in (item := _plain(item)):
                return None
        elif isinstance(item, np.integer):
            item = int(item)
        elif type(item) not in _INDEX_TYPES and item is not ...:
            return None
        items.append(item)
    return tuple(items)


def ufunc(function: Any, tape: Recorder, *inputs: Any, out: Any = None, **options: Any) -> Any:
    """Record a ufunc, or ``where``."""
    if options or getattr(function, "nout", 1) != 1 or not (out is None or type(out) is DNDarray):
        return None
    is_natural = type(inputs[-1]) is int and inputs[-1] >= 0
    if function is np.power and not is_natural and not any(map(_is_inexact, inputs)):
        return None  # a negative power of an integer has to raise at its line
    if out is None:
        return tape.record((entries.elementwise, function), _operands(inputs))
    return tape.record((entries.elementwise_into, function), _operands((*inputs, out))) and out


def _is_inexact(x: Any) -> bool:
    return isinstance(x, float | complex) or getattr(getattr(x, "dtype", None), "kind", "") in (
        "f",
        "c",
    )


def where(tape: Recorder, *operands: Any) -> Any:
    """Record the choice between two operands."""
    return ufunc(np.where, tape, *operands) if len(operands) == 3 else None


def getitem(tape: Recorder, x: DNDarray, key: Any) -> Any:
    """Record a view of an array that waits. Others are made at once, and noted."""
    if (frozen := _frozen(key)) is None:
        return None
    if waits_on(x) is not None:
        return tape.record((entries.sliced, frozen), (x,))
    view = operations["getitem"](x, key)
    note_origin(view, x, frozen)
    return view


def setitem(tape: Recorder, x: DNDarray, key: Any, value: Any) -> Any:
    """Record an assignment to a view, or of a number through a mask."""
    if type(key) is DNDarray and _waits(x, key):
        is_mask = key.dtype == bool and key.shape == x.shape and x.ndim
        is_simple = (
            is_mask and type(value) in (int, float) and np.result_type(x.dtype, value) == x.dtype
        )
        return (
            tape.record((entries.elementwise_into, np.where), (key, value, x, x))
            if is_simple
            else None
        )
    if not _waits(x, value) or (frozen := _frozen(key)) is None:
        return None
    target = tape.record((entries.sliced, frozen, "target"), (x,))
    return (
        None if target is None else tape.record((entries.assignment,), _operands((value, target)))
    )


def roll(tape: Recorder, a: Any, shift: Any, axis: Any = None) -> Any:
    """Record a roll along named axes."""
    if type(shift) is not int or type(axis) is not int:
        shift, axis = _plain(shift), _plain(axis)
    return tape.record((entries.rolled, shift, axis), (a,))


def astype(tape: Recorder, x: Any, dtype: Any, *rest: Any, copy: Any = True, **options: Any) -> Any:
    """Record a cast."""
    if rest or options or type(x) is not DNDarray or not isinstance(dtype, np.dtype | type | str):
        return None
    return x if not copy and x.dtype == dtype else tape.record((entries.cast, dtype), (x,))


def copy(tape: Recorder, a: Any, order: Any = "K", subok: Any = False) -> Any:
    """Record a copy of an array that waits."""
    return astype(tape, a, a.dtype) if _waits(a) and order in ("C", "K") else None


def _filled_like(value: int, tape: Recorder, a: Any, *rest: Any, **options: Any) -> Any:
    return (
        tape.record((entries.constant,), (a, value))
        if _waits(a) and not (rest or options)
        else None
    )


def _reduce(function: Any, tape: Recorder, a: Any, axis: Any, dtype: Any, keepdims: Any) -> Any:
    if type(keepdims) is not bool or not (dtype is None or isinstance(dtype, np.dtype | type)):
        return None
    return tape.record((entries.reduction, function, _plain(axis), dtype, keepdims), (a,))


def _accumulation(
    function: Any,
    tape: Recorder,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *rest: Any,
    keepdims: Any = False,
    **options: Any,
) -> Any:
    return None if rest or options else _reduce(function, tape, a, axis, dtype, keepdims)


def _extreme(
    function: Any,
    tape: Recorder,
    a: Any,
    axis: Any = None,
    *rest: Any,
    keepdims: Any = False,
    **options: Any,
) -> Any:
    if rest or options or (type(axis) is tuple and not isinstance(function, np.ufunc)):
        return None
    dtype = bool if function in (np.logical_or, np.logical_and) else None
    return _reduce(function, tape, a, axis, dtype, keepdims)


def _count(a: DNDarray, axis: Any) -> int:
    return math.prod(a.shape[each] for each in reduced_axes(axis, a.ndim))


def mean(
    tape: Recorder, a: Any, axis: Any = None, *rest: Any, keepdims: Any = False, **options: Any
) -> Any:
    """Record a sum and a division."""
    if rest or options or type(a) is not DNDarray or a.dtype.kind == "c":
        return None
    total = _reduce(np.add, tape, a, axis, np.float64 if a.dtype.kind in "biu" else None, keepdims)
    return None if total is None else _apply(tape, np.divide, total, _count(a, axis))


def var(
    tape: Recorder,
    a: Any,
    axis: Any = None,
    *rest: Any,
    ddof: Any = 0,
    keepdims: Any = False,
    **options: Any,
) -> Any:
    """Record the two passes of a variance, along axes that lie within the pieces."""
    if (
        rest
        or options
        or type(a) is not DNDarray
        or type(ddof) is not int
        or a.dtype.char not in "fd"
    ):
        return None
    if axis is None or any(a.layout.parts(each) > 1 for each in reduced_axes(axis, a.ndim)):
        return None
    if (count := _count(a, axis) - ddof) <= 0 or (
        centre := mean(tape, a, axis, keepdims=True)
    ) is None:
        return None
    squares = _apply(tape, np.square, _apply(tape, np.subtract, a, centre))
    total = _reduce(np.add, tape, squares, axis, None, keepdims)
    return None if total is None else _apply(tape, np.divide, total, count)


def std(tape: Recorder, *args: Any, **options: Any) -> Any:
    """Record the root of a variance."""
    return (
        None if (spread := var(tape, *args, **options)) is None else _apply(tape, np.sqrt, spread)
    )


def _apply(tape: Recorder, function: np.ufunc, *inputs: Any) -> DNDarray:
    result = ufunc(function, tape, *inputs)
    return operations["ufunc"](function)(*inputs) if result is None else result


def dot(tape: Recorder, *operands: Any, **options: Any) -> Any:
    """Record the product of two real vectors, if that saves a pass or a message."""
    if options or len(operands) != 2 or not _waits(*operands):
        return None
    if not all(type(x) is DNDarray and x.ndim == 1 and x.dtype.char in "fd" for x in operands):
        return None
    if (
        operands[0].layout is not operands[1].layout
        or (terms := ufunc(np.multiply, tape, *operands)) is None
    ):
        return None
    return _reduce(np.add, tape, terms, None, None, False)


RULES: dict[str, Callable[..., Any]] = {
    **{
        rule.__name__: rule
        for rule in (where, getitem, setitem, roll, astype, copy, mean, var, std)
    },
    **dict.fromkeys(("dot", "vdot", "inner", "matmul"), dot),
    "zeros_like": partial(_filled_like, 0),
    "ones_like": partial(_filled_like, 1),
    "empty_like": partial(_filled_like, 0),
    "sum": partial(_accumulation, np.add),
    "prod": partial(_accumulation, np.multiply),
    "max": partial(_extreme, np.maximum),
    "min": partial(_extreme, np.minimum),
    "any": partial(_extreme, np.logical_or),
    "all": partial(_extreme, np.logical_and),
    "argmin": partial(_extreme, np.argmin),
    "argmax": partial(_extreme, np.argmax),
}
