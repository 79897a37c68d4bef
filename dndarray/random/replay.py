"""NumPy's own streams, bit for bit, with memory for one piece.

Most of its samplers reject some draws, so a rank cannot jump to its part of the stream. Every rank
draws all of it, a slab at a time, and keeps what is its own. That takes as long as in NumPy.
"""

import inspect
import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np

from ..distarray.array import DNDarray
from ..distarray.home import Home
from ..distarray.pieces import beside, wrap
from ..layout.layout import Box, Shape
from ..movement.broadcasting import broadcast_view
from ..patterns.operands import as_array
from .narrow import narrow_integers
from .parameters import home_beside, on_host
from .stream import DOUBLE, draw

Source = np.random.Generator | np.random.RandomState

# One draw of these is a vector, and their parameters describe that one draw.
VECTORS = ("dirichlet", "multinomial", "multivariate_normal")
_SLAB = 2**16


@cache
def distributions(kind: type) -> dict[str, inspect.Signature]:
    """Return the methods of Generator or RandomState that :func:`replayed` serves."""
    others = ("choice", "multivariate_hypergeometric", "random_integers")
    methods = {name: getattr(kind, name) for name in dir(kind) if name[0] != "_"}
    signatures = {name: inspect.signature(each) for name, each in methods.items() if callable(each)}
    return {n: s for n, s in signatures.items() if "size" in s.parameters and n not in others}


def _slabs(shape: Shape, limit: int) -> Iterator[Box]:
    """Yield boxes of ``limit`` elements at most that follow each other in C order."""
    whole = tuple(slice(0, length) for length in shape)
    if math.prod(shape) <= limit:
        yield whole
        return
    axis = next(a for a in range(len(shape)) if math.prod(shape[a + 1 :]) <= limit)
    step = limit // math.prod(shape[axis + 1 :])
    for index in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            part = slice(start, min(start + step, shape[axis]))
            yield (*(slice(i, i + 1) for i in index), part, *whole[axis + 1 :])


def _within(box: Box, other: Box) -> Box:
    """Return the overlap of two boxes, counted from the corner of the first."""
    return tuple(
        slice(max(b.start - a.start, 0), max(min(a.stop, b.stop) - a.start, 0))
        for a, b in zip(box, other, strict=True)
    )


def in_slabs(home: Home, make: Callable[[Box, Shape], Any], limit: int | None = None) -> DNDarray:
    """Return the array of which all ranks ``make`` every slab in turn, given its box and shape.

    A slab may have further axes at its end, which the result then has too.
    """
    shape, piece = home.layout.shape, None
    for box in _slabs(shape, limit or _SLAB):
        slab = np.asarray(make(box, tuple(part.stop - part.start for part in box)))
        event = slab.shape[len(shape) :]
        if piece is None:
            piece = np.empty(home.lshape + event, slab.dtype)
        piece[_within(home.box, box)] = slab[_within(box, home.box)]
    layout = home.layout.projected((*range(len(shape)), *[None] * len(event)), shape + event)
    return wrap(piece, layout, beside(home, layout))


def _by_box(value: Any, shape: Shape) -> Callable[[Box], Any]:
    """Return a function that gives a parameter for a box, on all ranks."""
    if type(value) is DNDarray and value.ndim:
        spread = broadcast_view(as_array(value), shape)
        return lambda box: on_host(spread[box])
    value = on_host(value)
    if not np.ndim(value):
        return lambda box: value
    return np.broadcast_to(value, shape).__getitem__


def _jumped(source: Source, name: str, given: dict[str, Any], home: Home) -> DNDarray | None:
    """Return uniform numbers from PCG64, whose stream lets each rank draw only its own."""
    if not isinstance(source, np.random.Generator) or name not in ("random", "uniform"):
        return None
    if type(source.bit_generator) is not np.random.PCG64:
        return None
    getattr(source, name)(size=0, **given)  # raises NumPy's errors
    piece = draw(source, home, np.dtype(given.get("dtype", DOUBLE)))
    if name == "uniform":
        piece *= float(given["high"]) - float(given["low"])
        piece += float(given["low"])
    return wrap(piece, home.layout, home)


def replayed(source: Source, name: str, args: tuple, kwargs: dict, placing: dict) -> DNDarray:
    """Return what a method of ``source`` would, and leave ``source`` in the state that it would."""
    kind: type = type(source)
    call = distributions(kind)[name].bind(source, *args, **kwargs)
    call.apply_defaults()
    given, method = dict(list(call.arguments.items())[1:]), getattr(source, name)
    names = list(given)[: list(given).index("size")]
    size = given.pop("size")
    if given.pop("out", None) is not None:
        raise TypeError(f"{name} takes no out= here; assign its result instead")
    if name in VECTORS:
        given |= {each: on_host(given[each]) for each in names}
        home = home_beside(() if size is None else size, [], **placing)
        if size is None:
            return in_slabs(home, lambda *_: method(**given))
        is_stacked = name == "multinomial" and np.ndim(given["n"]) + np.ndim(given["pvals"]) > 1
        limit = home.layout.size if is_stacked else max(_SLAB // np.size(given[names[-1]]), 2**10)
        return in_slabs(home, lambda _, shape: method(size=shape, **given), limit)

    common = np.broadcast_shapes(*(np.shape(given[each]) for each in names))
    home = home_beside(common if size is None else size, [given[n] for n in names], **placing)
    shape, limit = home.layout.shape, _SLAB
    if np.broadcast_shapes(common, shape) != shape:
        raise ValueError(
            f"shape mismatch: parameters of shape {common} do not broadcast to {shape}"
        )
    parameters = {each: _by_box(given[each], shape) for each in names}

    def arguments(box: Box) -> dict[str, Any]:
        return given | {each: part(box) for each, part in parameters.items()}

    if not common and (result := _jumped(source, name, arguments(()), home)) is not None:
        return result
    if name in ("integers", "randint") and np.dtype(given["dtype"]).itemsize < 4:
        if not common and home.layout.size:
            take = narrow_integers(source, **arguments(()))
            return in_slabs(home, lambda _, shape: take(math.prod(shape)).reshape(shape))
        limit = home.layout.size  # a call drops the rest of its last word, so there must be one
    return in_slabs(home, lambda box, shape: method(size=shape, **arguments(box)), limit)
