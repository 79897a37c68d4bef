"""Sort lanes that cross ranks: find exact splitters, exchange once, and merge."""

from collections.abc import Sequence

import numpy as np

from communication import Communicator
from communication.buffers import dense_copy

from ...core.array import DNDarray
from ...core.pieces import beside, build, wrap
from ...core.remap import aligned, in_rank_order, moved
from ...layout.grid import Grid
from ...layout.layout import Layout, arranged, split_layout
from .keys import joined_key, ordered_bytes
from .local import sort_lanes, sorted_copy, stable_order
from .selection import locate, locate_unsorted
from .shares import exchanged, lane_shares, with_whole_lanes


def _key(pieces: Sequence[np.ndarray]) -> np.ndarray:
    return pieces[0] if len(pieces) == 1 else joined_key([ordered_bytes(p) for p in pieces])


def _one_lane_each(matrix: Layout) -> Layout:
    """Return a layout of the lanes in which no rank has parts of two."""
    count, world = matrix.shape[0], matrix.grid.world
    if count == 1:
        return matrix
    ranks = np.arange(world // count * count).reshape(count, -1)
    return arranged(matrix.shape, Grid(ranks, world), ((0,), (1,)))


def _send_counts(comm: Communicator, ranked: np.ndarray, target: Layout) -> list[int]:
    """Return how many elements of the locally sorted lanes go to each rank, lane after lane."""
    (count, own), length = ranked.shape, target.shape[1]
    lanes, positions = target.bounds[: target.grid.size, :, 0].T
    cuts = np.full(comm.size + 1, ranked.size)
    cuts[: len(lanes)] = (lanes + (positions == length)) * own
    inner = np.flatnonzero((positions > 0) & (positions < length))
    starts, totals = np.arange(count + 1) * own, np.full(count, length)
    cuts[inner] += locate(
        comm, ranked.ravel(), starts, totals, lanes[inner], positions[inner]
    ).before
    return np.diff(cuts).tolist()


def _halved(
    comm: Communicator, values: np.ndarray, target: Layout
) -> tuple[np.ndarray, list[int]] | None:
    """Divide one lane between two ranks by a partition, which costs a third of a sort."""
    _, position, length = target.cuts[1]
    found = (
        locate_unsorted(comm, values, length, np.array([position])) if position < length else None
    )
    if found is None:
        return None
    cut, halves = int(found.before[0]), dense_copy(values)
    if 0 < cut < len(values):
        halves.partition(cut)
    return halves, [cut, len(values) - cut]


def sorted_share(comm: Communicator, lanes: np.ndarray, target: Layout, stable: bool) -> np.ndarray:
    """Return this rank's stretch of a sorted lane, as ``target`` shares them out."""
    is_pair = comm.size == 2 and len(lanes) == 1 and not stable
    outgoing = _halved(comm, lanes[0], target) if is_pair else None
    if outgoing is None:
        ranked = sorted_copy(lanes, stable)
        outgoing = ranked.ravel(), _send_counts(comm, ranked, target)
    return sort_lanes(exchanged(comm, *outgoing)[0], stable)


def _order_share(comm: Communicator, lanes: np.ndarray, start: int, target: Layout) -> np.ndarray:
    """Return this rank's stretch of a stable argsort; its lanes begin at index ``start``."""
    order = stable_order(lanes)
    ranked = np.take_along_axis(lanes, order, -1)
    counts = _send_counts(comm, ranked, target)
    keys, incoming = exchanged(comm, ranked.ravel(), counts)
    order += start
    indices, _ = exchanged(comm, order.ravel(), counts, incoming)
    # NumPy's stable sort merges runs, which beats sorting afresh while they are few.
    return indices[keys.argsort(kind="stable") if comm.size <= 8 else stable_order(keys)]


def _sort_locally(keys: Sequence[DNDarray], axis: int, indices: bool, stable: bool) -> DNDarray:
    def compute() -> np.ndarray:
        lanes = _key([key._host.swapaxes(axis, -1) for key in keys])
        return (stable_order(lanes) if indices else sorted_copy(lanes, stable)).swapaxes(axis, -1)

    return build(keys[0].layout, np.dtype(np.intp) if indices else keys[0].dtype, keys[0], compute)


def _sort_across(keys: Sequence[DNDarray], axis: int, indices: bool, stable: bool) -> DNDarray:
    """Sort arrays that are split along ``axis`` in rank order, into the same layout."""
    x, comm = keys[0], keys[0].comm
    shares, matrices = zip(*(lane_shares(key, [axis]) for key in keys), strict=True)
    matrix = matrices[0]
    if 2 * matrix.shape[0] > comm.size:
        rows = split_layout(matrix.shape, 0, comm.size)
        whole = [aligned(wrap(dense_copy(share), matrix, x), rows) for share in shares]
        result = _sort_locally(whole, 1, indices, stable)
    else:
        lanes, target = _key(shares), _one_lane_each(matrix)
        if indices:
            share = _order_share(comm, lanes, x.lslices[axis].start, target)
        else:
            share = sorted_share(comm, lanes, target, stable)
        result = wrap(share.reshape(beside(x, target).lshape), target, x)
    others = [n for a, n in enumerate(x.lshape) if a != axis]
    piece = aligned(result, matrix)._host.reshape(*others, x.lshape[axis])
    return wrap(np.moveaxis(piece, -1, axis), x.layout, x)


def sort_along(keys: Sequence[DNDarray], axis: int, indices: bool, stable: bool = True) -> DNDarray:
    """Return the sorted values of one array, or the ``indices`` that sort by several, major first.

    The arrays have one layout, and so has the result.
    """
    x = keys[0]
    whole = with_whole_lanes(x, [axis]) if x.size else x
    first = in_rank_order(x, axis) if whole is None else whole
    parts = [first, *(aligned(key, first.layout) for key in keys[1:])]
    result = (_sort_across if whole is None else _sort_locally)(parts, axis, indices, stable)
    return result if result.layout is x.layout else moved(result, x.layout, overwrite=True)
