"""The map pattern: line the operands' pieces up, and run one local kernel."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..distarray.adopt import WEAK_SCALARS
from ..distarray.aliasing import Order
from ..distarray.array import DNDarray, assemble
from ..distarray.gates import home_of, order_of, read_piece
from ..distarray.home import Home
from ..distarray.pieces import allocate, beside, wrap
from ..distarray.temporaries import SPARE
from ..layout.broadcasting import common_layout, needed
from ..layout.layout import Layout
from ..movement.patches import run_in_patches, wants_patches
from ..movement.remap import aligned_piece, assign
from .operands import as_arrays, as_operands, stand_in
from .terms import on_terms

_needed = lru_cache(maxsize=4096)(needed)


def lined_up(operand: Any, layout: Layout) -> Any:
    """Return the piece of an operand that broadcasts against this rank's piece of ``layout``."""
    if type(operand) is not DNDarray:
        return operand
    own = home_of(operand).layout
    if own is layout or not own.ndim:
        return operand._piece
    return aligned_piece(operand, _needed(layout, own.shape))


def _common_order(arrays: Sequence[DNDarray], layout: Layout) -> Order | None:
    """Return the memory order that all operands of the result's shape share."""
    orders = {order_of(x) for x in arrays if x._view is None or x.shape == layout.shape}
    return orders.pop() if len(orders) == 1 else None


def map_elements(function: Callable[..., Any], *values: Any, **options: Any) -> DNDarray:
    """Return ``function(*values, **options)`` for an elementwise NumPy function that copies."""
    operands = as_operands(*values)
    if not any(type(operand) is DNDarray for operand in operands):
        operands = as_arrays(*values)
    arrays = [operand for operand in operands if type(operand) is DNDarray]
    layout = common_layout(tuple(home_of(x).layout for x in arrays))
    dtype = function(*map(stand_in, operands), **options).dtype
    parts = [lined_up(operand, layout) for operand in operands]
    home, order = beside(arrays[0], layout), _common_order(arrays, layout)
    if not home.holds:
        return allocate(layout, dtype, home, order)
    return wrap(function(*parts, **options), layout, home, order)


def _refuse_negative_powers(exponent: Any, where: Any, like: DNDarray) -> None:
    """Raise NumPy's error on every rank, and before anything is written."""
    if where is not True:
        exponent = map_elements(np.where, where, exponent, 0)
    message = "Integers to negative integer powers are not allowed."
    if type(exponent) is not DNDarray:
        if exponent < 0:
            raise ValueError(message)
    elif exponent.dtype.kind == "i":
        is_negative = read_piece(exponent).min(initial=0) < 0
        error = ValueError(message) if is_negative else None
        if not exponent.layout.is_everywhere:
            like.comm._agree("integer power", error=error, always=True)
        elif error:
            raise error


def _checked_outputs(out: Any, count: int) -> tuple[DNDarray | None, ...]:
    outputs = out if isinstance(out, tuple) else (out,) * (count if out is None else 1)
    if len(outputs) != count:
        raise ValueError(f"The 'out' tuple must have exactly {count} entries: one per ufunc output")
    for output in outputs:
        if output is not None and type(output) is not DNDarray:
            raise TypeError(f"out must be a DNDarray, but it is {type(output).__name__}")
        if output is not None:
            output._check_writeable()
    return outputs


def _output_layout(given: Sequence[DNDarray], layouts: tuple[Layout, ...]) -> Layout:
    layout = given[0].layout
    shape = common_layout((layout, *layouts)).shape
    if any(output.shape != shape for output in given):
        raise ValueError(
            f"non-broadcastable output operand with shape {given[0].shape} doesn't match the "
            f"broadcast shape {shape}"
        )
    return layout


def _new_result(
    layout: Layout,
    dtype: np.dtype,
    like: DNDarray | Home,
    arrays: Sequence[DNDarray],
    order: Order | None,
) -> DNDarray:
    """Return an array to fill, on the memory of an operand that nothing will read again if any."""
    for x in arrays:
        is_spare = getattr(x, "_fate", None) is SPARE
        if is_spare and x.layout is layout and x.dtype == dtype and order_of(x) == order:
            # Should it be read after all, as an item of an object array can be, that is an error.
            x._fate, x._shared_storage().stale = None, True
            return assemble(x._piece, home_of(x), x._view)
    return allocate(layout, dtype, like, order)


def _quickly(ufunc: np.ufunc, inputs: Sequence[Any], out: Any) -> DNDarray | None:
    """Call NumPy directly if the operands are scalars and host arrays that lie alike."""
    home, arrays, parts = None, [], []
    for value in inputs:
        if type(value) in WEAK_SCALARS:
            parts.append(value)
            continue
        if type(value) is not DNDarray or (value._view is not None and order_of(value) is not None):
            return None
        if not home_of(value).is_scalar:
            if not home_of(value).is_plain or home not in (None, home_of(value)):
                return None
            home = home_of(value)
        value._check_readable()
        arrays.append(value)
        parts.append(read_piece(value))
    if not arrays:
        return None
    if out is not None:
        if out is not arrays[0] or home_of(out) is not home:
            return None
        out._check_writeable()
        ufunc(*parts, out=(read_piece(out),))
        out._note_write()
        return out
    if home is None or home.is_quick:
        return assemble(np.asarray(ufunc(*parts, order="C")), home or home_of(arrays[0]))
    dtype = ufunc(*map(stand_in, inputs)).dtype
    result = _new_result(home.layout, dtype, home, arrays, None)
    ufunc(*parts, out=(read_piece(result),))
    return result


def apply_ufunc(
    ufunc: np.ufunc, *inputs: Any, out: Any = None, where: Any = True, **options: Any
) -> Any:
    """Call an elementwise ufunc, with any of its options."""
    is_plain = where is True and not options
    # An integer power can fail on some values, which the ranks have to agree on.
    may_be_quick = is_plain and ufunc.nout == 1 and ufunc is not np.power
    if may_be_quick and (result := _quickly(ufunc, inputs, out)) is not None:
        return result
    if out is None and is_plain:
        is_partial = any(
            type(value) is DNDarray and home_of(value).layout.partial for value in inputs
        )
        if is_partial and (result := on_terms(ufunc, inputs)) is not None:
            return result
    options.pop("order", None)
    options.pop("subok", None)
    outputs = _checked_outputs(None if out is ... else out, ufunc.nout)
    given = [output for output in outputs if output is not None]
    operands = as_operands(*given, *inputs, where)[len(given) :]
    if not any(type(operand) is DNDarray for operand in operands[:-1]):
        operands = as_arrays(*given, *inputs, where)[len(given) :]
    arrays = [operand for operand in operands if type(operand) is DNDarray]
    like, layouts = (given or arrays)[0], tuple(home_of(x).layout for x in arrays)
    layout = _output_layout(given, layouts) if given else common_layout(layouts)
    if like.comm is not arrays[0].comm:
        raise ValueError("out must be on the same communicator as the operands")

    *probes, mask = map(stand_in, operands)
    if where is not True:
        options["where"] = mask
    probed = ufunc(*probes, out=tuple(map(stand_in, outputs)), **options)
    dtypes = [probed.dtype] if ufunc.nout == 1 else [each.dtype for each in probed]
    is_power = ufunc is np.power and layout.size
    if is_power and ufunc(*probes, dtype=options.get("dtype")).dtype.kind == "i":
        _refuse_negative_powers(operands[1], operands[2], like)

    results = [
        output
        if output is not None and output.layout is layout
        else _new_result(layout, dtype, like, arrays, _common_order(arrays, layout))
        for output, dtype in zip(outputs, dtypes, strict=True)
    ]
    strays = [(o, r) for o, r in zip(outputs, results, strict=True) if o is not None and o is not r]
    if strays and where is not True:
        assign(*((result, output) for output, result in strays))

    def kernel(parts: Sequence[Any], targets: tuple) -> None:
        if where is not True:
            options["where"] = parts[-1]
        ufunc(*parts[:-1], out=targets, **options)

    targets = tuple(read_piece(result) for result in results)
    if wants_patches(arrays, results[0]):
        run_in_patches(kernel, operands, results[0], targets, lined_up)
    else:
        parts = [lined_up(operand, layout) for operand in operands]
        if home_of(results[0]).holds:
            kernel(parts, targets)
    if given:
        assign(*strays)
        for output in given:
            output._note_write()
        results = [
            result if output is None else output
            for output, result in zip(outputs, results, strict=True)
        ]
    return results[0] if ufunc.nout == 1 else tuple(results)
