"""Single elements and totals, which take one round of messages and no plan."""
# ruff: noqa: B905 (a keyword makes zip slower than these short loops)

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from communication import traffic
from communication.transfers.from_root import record_broadcast

from ..layout.layout import Layout
from .array import DNDarray, assemble
from .gates import read_piece, writing
from .home import Home
from .pieces import replicated_home

_scalar_home = lru_cache(maxsize=64)(replicated_home)


def _located(layout: Layout, key: Sequence[Any]) -> tuple[tuple[int, ...], tuple]:
    """Return the ranks that hold an element, and its index in their pieces."""
    cell, index = [], []
    for points, position in zip(layout.cuts, key):
        number = bisect_right(points, position) - 1
        cell.append(number)
        index.append(position - points[number])
    return layout.scheme.ranks_of[tuple(cell)], (*index, ...)


def read_element(x: DNDarray, key: Sequence[Any]) -> DNDarray:
    """Return the element at checked indices, on all ranks."""
    piece, home = read_piece(x), x._home
    layout, comm = home.layout, home.comm
    owners, index = _located(layout, key)
    if layout.scheme.is_everywhere:
        value = piece[index].copy()
    else:
        is_root = comm.rank == owners[0]
        place, part = (..., piece[index]) if is_root else (None, None)
        arrived = comm._agreement.joined(layout, (), piece.dtype, place, part)
        value = home.backend.take_in(arrived.copy())
        if traffic.active:
            record_broadcast(comm.size, is_root, piece.itemsize)
    return assemble(value, _scalar_home((), comm, home.device))


def write_element(x: DNDarray, key: Sequence[Any], value: Any) -> None:
    """Set the element at checked indices to a 0-d piece of its dtype, which all ranks have."""
    owners, index = _located(x._home.layout, key)
    with writing(x) as piece:
        if x._home.comm.rank in owners:
            piece[index] = value


def total_of(term: Any, dtype: np.dtype, home: Home, error: Exception | None) -> DNDarray:
    """Return the sum of one real ``term`` for each piece of a layout, on all ranks.

    ``error`` is this rank's failure in making its term, which all ranks then raise.
    """
    comm, scheme = home.comm, home.layout.scheme
    if not scheme.is_everywhere:
        if error is not None:
            comm._agree(home.layout, error=error)
        term = comm._agreement.total(home.layout, term if comm.rank in scheme.speakers else 0.0)
        if traffic.active:
            traffic.record("Allreduce", comm.size, 8, 8)
    elif error is not None:
        raise error
    value = np.array(term, dtype) if isinstance(term, float | np.floating) else term
    return assemble(home.backend.take_in(value), _scalar_home((), comm, home.device))
