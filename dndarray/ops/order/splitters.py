"""Sort lanes that cross ranks: find exact splitters, exchange once, and merge."""

from collections.abc import Sequence

import numpy as np

from communication import Communicator
from communication.buffers import dense_copy

from ...distarray.array import DNDarray
from ...distarray.gates import read_piece
from ...distarray.pieces import build, wrap
from ...layout.cuts import cuts_of
from ...layout.grid import Grid
from ...layout.layout import Layout, arranged, split_layout
from ...movement.remap import aligned, in_rank_order, moved
from .keys import joined_key, ordered_bytes
from .local import sort_lanes, sorted_copy, stable_order, taken
from .selection import is_worth_sampling, locate, sorted_sample
from .shares import exchanged, lane_shares, with_whole_lanes

_FEW_RANKS, _FEW_RUNS = 4, 8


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


def _partition_at(values: np.ndarray, cuts: Sequence[int]) -> None:
    """Partition in place, for one cut at a time: NumPy vectorises only that."""
    if len(cuts):
        middle = len(cuts) // 2
        cut = cuts[middle]
        if 0 < cut < len(values):
            values.partition(cut)
        _partition_at(values[:cut], cuts[:middle])
        _partition_at(values[cut:], [later - cut for later in cuts[middle + 1 :]])


def _sort_by_sample(
    comm: Communicator, values: np.ndarray, start: int, target: Layout
) -> np.ndarray:
    """Sort one lane on few ranks, where partitioning by sampled splitters saves a local sort."""
    length, own = target.shape[1], len(values)
    sample, cuts = sorted_sample(comm, values, start, length), []
    for position in target.cuts[1][1:-1]:
        splitter = sample[min(position * len(sample) // length, len(sample) - 1)]
        is_nan = splitter != splitter
        below = np.count_nonzero(values == values if is_nan else values < splitter)
        through = own if is_nan else np.count_nonzero(values <= splitter)
        # Elements that equal the splitter may go to either side, and so keep the balance.
        cuts.append(min(max(position * own // length, int(below)), int(through)))
    parts = dense_copy(values)
    _partition_at(parts, cuts)
    return sort_lanes(exchanged(comm, parts, np.diff([0, *cuts, own]).tolist())[0])


def sorted_lanes(
    x: DNDarray, lanes: np.ndarray, matrix: Layout, target: Layout, stable: bool
) -> DNDarray:
    """Return the lanes that lie in ``matrix`` sorted, in the layout ``target`` or nearly so."""
    comm, is_few = x.comm, x.comm.size <= _FEW_RANKS and len(lanes) == 1
    if is_few and not stable and is_worth_sampling(x.dtype, matrix.size):
        share = _sort_by_sample(comm, lanes[0], matrix.cuts[1][comm.rank], target)
        target = target.with_cuts(1, cuts_of(comm._lengths(len(share))))
    else:
        ranked = sorted_copy(lanes, stable)
        arrived, _ = exchanged(comm, ranked.ravel(), _send_counts(comm, ranked, target))
        share = sort_lanes(arrived, stable)
    return wrap(share.reshape(target.lshape(comm.rank)), target, x)


def _order_share(comm: Communicator, lanes: np.ndarray, start: int, target: Layout) -> np.ndarray:
    """Return this rank's stretch of a stable argsort; its lanes begin at index ``start``."""
    order = stable_order(lanes)
    ranked = taken(lanes, order)
    counts = _send_counts(comm, ranked, target)
    keys, incoming = exchanged(comm, ranked.ravel(), counts)
    order += start
    indices, _ = exchanged(comm, order.ravel(), counts, incoming)
    # NumPy's stable sort merges runs, which beats sorting afresh while they are few.
    return indices[keys.argsort(kind="stable") if comm.size <= _FEW_RUNS else stable_order(keys)]


def _sort_locally(keys: Sequence[DNDarray], axis: int, indices: bool, stable: bool) -> DNDarray:
    def compute() -> np.ndarray:
        lanes = _key([read_piece(key).swapaxes(axis, -1) for key in keys])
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
    elif indices:
        target = _one_lane_each(matrix)
        share = _order_share(comm, _key(shares), x.lslices[axis].start, target)
        result = wrap(share.reshape(target.lshape(comm.rank)), target, x)
    else:
        result = sorted_lanes(x, shares[0], matrix, _one_lane_each(matrix), stable)
    others = [n for a, n in enumerate(x.lshape) if a != axis]
    piece = read_piece(moved(result, matrix, overwrite=True)).reshape(*others, x.lshape[axis])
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
