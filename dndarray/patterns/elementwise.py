"""The map pattern: line the operands' pieces up, and run one local kernel."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..distarray.aliasing import Order, memory_order
from ..distarray.array import DNDarray
from ..distarray.direct import called_directly, is_descending
from ..distarray.gates import home_of, read_piece, strides_of
from ..distarray.outputs import new_result, writing_all
from ..distarray.pieces import allocate, beside, wrap
from ..distarray.placing import checked_order
from ..layout.broadcasting import broadcast_shape, common_layout, needed
from ..layout.layout import Layout, Shape
from ..movement.patches import lined_up_blocks
from ..movement.remap import aligned_piece, assign
from ..movement.spreading import spread_layout
from .operands import as_arrays, as_operands, stand_in
from .terms import on_terms


def lined_up(operand: Any, layout: Layout) -> Any:
    """Return the piece of an operand that broadcasts against this rank's piece of ``layout``."""
    if type(operand) is not DNDarray:
        return operand
    shape = operand.shape
    return aligned_piece(operand, needed(layout, shape)) if shape else read_piece(operand)


def result_layout(arrays: Sequence[DNDarray]) -> Layout:
    """Return where the elementwise result of some arrays lies."""
    layouts = tuple([home_of(x).layout for x in arrays])
    layout = common_layout(layouts)
    return layout if layout in layouts else spread_layout(layout, *arrays)


@lru_cache(maxsize=1024)
def _iterated_order(operands: tuple[tuple[Shape, tuple[int, ...]], ...]) -> Order | None:
    memory = np.empty(1, np.int8)  # the iterator never touches it
    ghosts = [np.lib.stride_tricks.as_strided(memory, *operand) for operand in operands]
    made = np.nditer([*ghosts, None], ["zerosize_ok"]).operands[-1]
    return memory_order(made.shape, made.strides)


def result_order(arrays: Sequence[DNDarray], shape: Shape, order: str = "K") -> Order | None:
    """Return the memory order of NumPy's elementwise result."""
    if order in ("A", "a"):
        order = "F" if all(x.flags.f_contiguous for x in arrays) else "C"
    if order not in ("K", "k", None):
        return checked_order(order, len(shape))
    if len(shape) < 2 or all(map(is_descending, map(strides_of, arrays))):
        return None
    ghosts = [
        (tuple([min(length, 2) for length in x.shape]), strides_of(x) or (0,) * x.ndim)
        for x in arrays
    ]
    return _iterated_order(tuple(ghosts))


def map_elements(function: Callable[..., Any], *values: Any, **options: Any) -> DNDarray:
    """Return ``function(*values, **options)`` for an elementwise NumPy function that copies."""
    operands = as_operands(*values)
    if DNDarray not in map(type, operands):
        operands = as_arrays(*values)
    arrays = [operand for operand in operands if type(operand) is DNDarray]
    layout = result_layout(arrays)
    dtype = function(*map(stand_in, operands), **options).dtype
    home, order = beside(arrays[0], layout), result_order(arrays, layout.shape)
    blocks = lined_up_blocks(operands, home)
    if len(blocks) == 1:
        return wrap(function(*blocks[0][1], **options), layout, home, order)
    result = allocate(layout, dtype, home, order)
    for box, parts in blocks:
        read_piece(result)[box] = function(*parts, **options)
    return result


def _refuse_negative_powers(exponent: Any, where: Any, like: DNDarray) -> None:
    """Raise NumPy's error on every rank, and before anything is written."""
    if where is not True:
        exponent = map_elements(np.where, where, exponent, 0)
    message = "Integers to negative integer powers are not allowed."
    if type(exponent) is not DNDarray:
        if exponent < 0:
            raise ValueError(message)
    elif exponent.dtype.kind == "i":
        error = ValueError(message) if (read_piece(exponent) < 0).any() else None
        if not exponent.layout.is_everywhere:
            like.comm._agree("integer power", error=error, always=True)
        elif error:
            raise error


def _checked_outputs(out: Any, count: int) -> tuple[DNDarray | None, ...]:
    if out is None or out is ...:
        return (None,) * count
    outputs = out if isinstance(out, tuple) else (out,)
    if len(outputs) != count:
        raise ValueError(f"The 'out' tuple must have exactly {count} entries: one per ufunc output")
    for output in outputs:
        if output is not None and type(output) is not DNDarray:
            raise TypeError(f"out must be a DNDarray, but it is {type(output).__name__}")
    return outputs


def _output_layout(given: Sequence[DNDarray], arrays: Sequence[DNDarray]) -> Layout:
    shape = broadcast_shape([x.shape for x in (given[0], *arrays)])
    for output in given:
        if output.shape != shape:
            raise ValueError(
                f"non-broadcastable output operand with shape {output.shape} doesn't match the "
                f"broadcast shape {shape}"
            )
    if arrays and given[0].comm is not arrays[0].comm:
        raise ValueError("out must be on the same communicator as the operands")
    return given[0].layout


def apply_ufunc(
    ufunc: np.ufunc, *inputs: Any, out: Any = None, where: Any = True, **options: Any
) -> Any:
    """Call an elementwise ufunc, with any of its options."""
    if out is None and where is True and not options:
        result = called_directly(ufunc, inputs)
        if result is not None or (result := on_terms(ufunc, inputs)) is not None:
            return result
    order, _ = options.pop("order", "K"), options.pop("subok", None)
    outputs = _checked_outputs(out, ufunc.nout)
    given = [] if out is None else [output for output in outputs if output is not None]
    values = inputs if where is True else (*inputs, where)
    operands = as_operands(*given, *values)[len(given) :]
    if DNDarray not in map(type, operands[: len(inputs)]):
        operands = as_arrays(*given, *values)[len(given) :]
    arrays = [operand for operand in operands if type(operand) is DNDarray]
    layout = _output_layout(given, arrays) if given else result_layout(arrays)
    home = beside((given or arrays)[0], layout)

    def kernel(parts: list[Any], targets: tuple) -> Any:
        if where is True:
            return ufunc(*parts, out=targets, **options)
        return ufunc(*parts[:-1], out=targets, where=parts[-1], **options)

    probed = kernel(list(map(stand_in, operands)), tuple(map(stand_in, outputs)))
    if ufunc is np.power and layout.size:
        base, exponent = map(stand_in, operands[:2])
        if ufunc(base, exponent, dtype=options.get("dtype")).dtype.kind == "i":
            _refuse_negative_powers(operands[1], True if where is True else operands[2], arrays[0])

    results, strays = [], []
    for number, result in enumerate(outputs):
        if result is None or home_of(result).layout is not layout:
            dtype = (probed if ufunc.nout == 1 else probed[number]).dtype
            new = new_result(home, dtype, result_order(arrays, layout.shape, order), arrays)
            strays += [] if result is None else [(result, new)]
            result = new
        results.append(result)
    if strays and where is not True:
        assign(*((new, output) for output, new in strays))
    with writing_all(results) as targets:
        for box, parts in lined_up_blocks(operands, home, targets):
            kernel(parts, tuple([target[box] for target in targets]))
    if strays:
        assign(*strays)
        results = [new if old is None else old for old, new in zip(outputs, results, strict=True)]
    return results[0] if ufunc.nout == 1 else tuple(results)
