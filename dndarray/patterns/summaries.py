"""Reductions whose partial results are more than one number, such as a mean with its spread."""

from collections.abc import Callable

import numpy as np

from communication.buffers import Buffer
from communication.reductions import Combine

from ..distarray.array import DNDarray
from ..distarray.gates import home_of, read_piece
from ..distarray.pieces import wrap
from ..movement.driver import combine_in_group
from ..movement.remap import resolved
from .reduce import Axes, _plan


def reduce_pieces(
    x: DNDarray,
    axes: Axes,
    keepdims: bool,
    summarise: Callable[[Buffer], np.ndarray],
    nothing: np.ndarray,
    combine: Combine,
    finish: Callable[[np.ndarray], np.ndarray],
    on_host: bool = True,
) -> DNDarray:
    """Reduce with a summary of any dtype, records included, in one Allreduce.

    ``summarise`` reduces a non-empty piece over ``axes`` to new host memory, the 0-d ``nothing`` is
    the summary of no elements, and ``finish`` turns combined summaries into the result's values.
    Unless ``on_host``, a piece on a device reaches ``summarise`` as a tensor.
    """
    terms, layout, talking, has_data = _plan(home_of(x), axes, keepdims)
    summary, error = nothing, None
    try:
        if has_data:
            summary = np.require(summarise(read_piece(x)), None, "C")
            summary = summary.reshape(terms.lshape)
        else:
            summary = np.full(terms.lshape, nothing)
    except Exception as caught:
        if not talking:
            raise
        error = caught
    if talking:
        combine_in_group(summary, terms.layout, talking, combine, x.comm, error=error)
    return resolved(wrap(finish(summary), layout, x))
