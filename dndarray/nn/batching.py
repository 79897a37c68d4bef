"""Deal the rows of arrays out to the ranks, a training step at a time."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ..distarray.array import DNDarray
from ..distarray.gates import backend_of, read_piece
from ..distarray.operation import operation
from ..distarray.pieces import wrap
from ..layout.cuts import even_cuts
from ..layout.layout import split_layout
from ..movement.by_index import fetch_at
from ..movement.remap import aligned
from ..patterns.operands import as_arrays
from ..random.integers import permuted_places


def _rows_at(x: DNDarray, numbers: DNDarray) -> torch.Tensor:
    """Return, in new memory, the whole rows whose numbers this rank holds."""
    rows = fetch_at(x, 0, [numbers])
    layout = numbers.layout.projected((0, *[None] * (x.ndim - 1)), rows.shape)
    return backend_of(x).tensor(read_piece(aligned(rows, layout)))


@operation
def batches(
    *arrays: Any,
    size: int = 64,
    seed: int | None = None,
    shuffle: bool = True,
    drop_last: bool = False,
) -> Iterator[tuple[torch.Tensor, ...]]:
    """Return an iterator over one epoch: for each step, this rank's tensor of each array.

    A step has ``size`` rows over all ranks, which share them evenly. The last one has the rest,
    unless ``drop_last``; if those are fewer than the ranks, some ranks get tensors with no rows.
    The rows of a step depend on ``seed`` alone, and not on the ranks or the layout.

    The call is collective, and makes a shuffled copy of the arrays. Iterating sends nothing.

    Examples
    --------
    >>> x = dnd.arange(10, split=0)
    >>> [sum(x.comm.allgather(len(rows))) for (rows,) in dnd.nn.batches(x, size=4, seed=0)]
    [4, 4, 2]
    """
    given = as_arrays(*arrays)
    if len({x.shape[:1] for x in given}) != 1 or not given[0].ndim:
        shapes = [x.shape for x in given]
        raise ValueError(f"batches needs arrays with equally many rows, but got shapes {shapes}")
    if (size := operator.index(size)) < 1:
        raise ValueError(f"size must be at least 1, but it is {size}")
    comm, length = given[0].comm, len(given[0])
    seed = comm.bcast(np.random.SeedSequence(seed).entropy)  # which also compares the ranks' calls

    full, rest = divmod(length, size)
    rest = 0 if drop_last else rest
    usual, last = (np.array(even_cuts(rows, [comm.size])) for rows in (size * (full > 0), rest))
    own, own_last = (np.arange(*cuts[comm.rank : comm.rank + 2]) for cuts in (usual, last))
    places = np.append(np.add.outer(np.arange(full) * size, own), full * size + own_last)
    if shuffle:
        places = permuted_places(np.random.default_rng(seed), length, places)
    layout = split_layout((full * size + rest,), 0, comm.size).with_cuts(0, full * usual + last)
    numbers = wrap(places, layout, given[0])
    tensors = [_rows_at(x, numbers) for x in given]

    def batch(step: int) -> tuple[torch.Tensor, ...]:
        start, count = step * len(own), len(own if step < full else own_last)
        # Views of one tensor would count as changed, for autograd, when any of them is.
        return tuple(tensor[start : start + count].clone() for tensor in tensors)

    return map(batch, range(full + (rest > 0)))
