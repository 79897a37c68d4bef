"""Run the planner's plans on pieces: compile, allocate, agree, exchange."""
# ruff: noqa: B905 (a keyword makes zip slower than these short loops)

import math
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from communication import Communicator, reductions
from communication.boxes import Boxes
from communication.buffers import Buffer, copy_into, empty_beside, is_dense
from communication.calls import fingerprint
from communication.library import MPI
from communication.transfers import Assembly, Broadcast, Exchange, Transfer
from communication.transfers.small import LARGEST_SMALL_PIECE, SmallExchange

from ..distarray.home import Home
from ..layout.grid import Grid
from ..layout.layout import Box, Layout, Shape
from ..layout.plan import (
    ALL_TO_ALL,
    BCAST,
    GATHER,
    LOCAL,
    Parts,
    Plan,
    as_box,
    carrier,
    parts_of,
    plan_move,
)


class Group(NamedTuple):
    """The ranks that talk along some grid axes. ``members`` is None outside the grid."""

    key: Hashable
    members: tuple[int, ...] | None


class Move(NamedTuple):
    """This rank's share of a move: a box of its own piece, or a transfer within a group."""

    shape: Shape
    local_box: Box | None = None
    transfer: Transfer | None = None
    group: Group | None = None


@lru_cache(maxsize=1024)
def group_along(grid: Grid, axes: tuple[int, ...] | None, rank: int) -> Group | None:
    """Return this rank's group along ``axes``, or None if that is the whole communicator."""
    if axes is None or grid.spans_world(axes):
        return None
    return Group((grid, axes), grid.group(rank, axes))


def channel_of(comm: Communicator, group: Group | None) -> MPI.Intracomm | None:
    """Return a group's channel, or None for a rank outside it. Call after an agreement step."""
    if group is None:
        return comm._channel
    channel = comm._group(*group)
    return channel if group.members else None


def planned_exchange(call: str, plan: Plan) -> Exchange:
    """Return the transfer that carries out a plan."""
    return Exchange(call, plan.kept, Boxes(*plan.sends), Boxes(*plan.receives))


def gather_transfer(
    source: Layout,
    members: Sequence[int],
    whole: Box,
    replica: int,
    rank: int,
    root: int | None = None,
) -> Assembly:
    """Return the transfer that joins the pieces of one replica among ``members`` into a box."""
    parts, own = parts_of(source, whole, replica), None
    if rank in parts.peers:
        own = tuple(
            [
                slice(max(a.start - b.start, 0), min(a.stop, b.stop) - b.start)
                for a, b in zip(whole, source.box(rank))
            ]
        )
    if not isinstance(members, range):
        rows = sorted(zip(map(members.index, parts.peers), parts.corners, parts.shapes))
        parts = Parts(*([row[i] for row in rows] for i in range(3)))
    return Assembly(Boxes(*parts), own, members.index(rank), root)


@lru_cache(maxsize=1024)
def compile_move(source: Layout, target: Layout, rank: int) -> Move:
    """Return this rank's share of the move between two layouts."""
    (call, axes), shape = carrier(source, target), target.lshape(rank)
    if call == LOCAL:
        spans = zip(target.box(rank), source.box(rank))
        box = tuple([slice(a.start - b.start, a.stop - b.start) for a, b in spans])
        return Move(shape, None if 0 in shape else box)
    if call == BCAST:
        return Move(shape, transfer=Broadcast(rank, int(source.holders.flat[0])))
    group = group_along(source.grid, axes, rank)
    members = range(source.grid.world) if group is None else group.members
    if members is None:
        return Move(shape, transfer=Exchange(call, None, Boxes.of([]), Boxes.of([])), group=group)
    if call == GATHER:
        replica = 0 if axes is None else source.scheme.replicas[rank]
        return Move(
            shape, None, gather_transfer(source, members, target.box(rank), replica, rank), group
        )
    plan = plan_move(source, target, rank)
    if group is not None:
        place = {member: i for i, member in enumerate(members)}
        for side in plan.sends, plan.receives:
            side.peers[:] = [place[peer] for peer in side.peers]
    return Move(shape, None, planned_exchange(call, plan), group)


def small_exchange(move: Move, source: Home, dtype: Any) -> SmallExchange | None:
    """Return a quicker way to run the move, if it is an all-to-all between small host pieces."""
    general, shapes = move.transfer, (source.lshape, move.shape)
    if not isinstance(general, Exchange) or general.call != ALL_TO_ALL or move.group is not None:
        return None
    if source.on_torch or not all(0 < math.prod(shape) <= LARGEST_SMALL_PIECE for shape in shapes):
        return None
    before, after = (np.empty(shape, dtype) for shape in shapes)
    return SmallExchange(general, before, after, source.comm)


def run_transfers(
    comm: Communicator, facts: Hashable, jobs: Sequence[tuple[Move, Buffer, Buffer | None]]
) -> list[Buffer]:
    """Run (move, source, target) jobs after one agreement step, and return their targets.

    A target of None is allocated. If that fails on one rank, all raise and nothing is written.
    """
    ready, error, is_contiguous = [], None, True
    try:
        for move, source, target in jobs:
            assert move.transfer is not None
            if target is None:
                target = empty_beside(source, move.shape)
            is_contiguous = is_contiguous and is_dense(source)
            ready.append(
                (move.transfer, move.group, source, target, move.transfer.stage(source, target))
            )
    except Exception as caught:
        error = caught
    is_contiguous = comm._agree(facts, is_contiguous, error)
    for transfer, group, source, target, staged in ready:
        if (channel := channel_of(comm, group)) is not None:
            transfer.run(channel, source, target, staged, is_contiguous)
    return [job[3] for job in ready]


def run_transfer(comm: Communicator, facts: Hashable, move: Move, source: Buffer) -> Buffer:
    """Do :func:`run_transfers` for one job into new memory, with less overhead."""
    transfer: Any = move.transfer
    try:
        target = empty_beside(source, move.shape)
        staged = transfer.stage(source, target)
    except Exception as error:
        comm._agree(facts, error=error)
        raise
    is_contiguous = comm._agree(facts, is_dense(source))
    channel = comm._channel if move.group is None else channel_of(comm, move.group)
    if channel is not None:
        transfer.run(channel, source, target, staged, is_contiguous)
    return target


def move_piece(piece: Buffer, source: Layout, target: Layout, comm: Communicator) -> Buffer:
    """Return this rank's piece in another layout: a view of ``piece`` if nothing has to travel."""
    move = compile_move(source, target, comm.rank)
    if move.transfer is not None:
        return run_transfer(comm, (source, target, piece.dtype), move, piece)
    return (
        empty_beside(piece, move.shape) if move.local_box is None else piece[(*move.local_box, ...)]
    )


def combine_in_group(
    piece: Buffer,
    layout: Layout,
    axes: tuple[int, ...],
    combine: reductions.Combine,
    comm: Communicator,
    exclusive: bool = False,
    error: Exception | None = None,
) -> None:
    """Overwrite a C-ordered piece by its combination along grid ``axes``, in their order.

    ``exclusive`` combines only the earlier ranks' pieces, and leaves the first one undefined.
    ``error`` is this rank's failure in making the piece, which all ranks then raise.
    """
    if error is None:
        try:
            wire = reductions.on_wire(piece, combine)
        except Exception as caught:
            error = caught
    comm._agree((layout, axes, fingerprint(combine), exclusive), error=error)
    if (channel := channel_of(comm, group_along(layout.grid, axes, comm.rank))) is not None:
        (reductions.exscan if exclusive else reductions.allreduce)(channel, wire, combine)
        if not isinstance(wire, np.ndarray):
            copy_into(piece, wire.reshape(piece.shape))


@lru_cache(maxsize=256)
def _shares(source: Layout, target: Layout, members: tuple[int, ...]) -> Boxes:
    corner = source.bounds[members[0], :, :1]
    wanted = target.bounds[list(members)]
    is_empty = (wanted[..., 0] == wanted[..., 1]).any(axis=1)[:, None, None]
    relative = wanted - np.where(is_empty, wanted[..., :1], corner)
    return Boxes.of([(place, as_box(bounds)) for place, bounds in enumerate(relative)])


def scatter_sum(
    piece: Buffer, source: Layout, target: Layout, axes: tuple[int, ...], comm: Communicator
) -> Buffer:
    """Return this rank's piece of the sum along grid ``axes``, by one Reduce_scatter."""
    group, error = group_along(source.grid, axes, comm.rank), None
    members = tuple(range(comm.size)) if group is None else group.members
    try:
        if members:
            parts = _shares(source, target, members)
            reduction = reductions.ReduceScatter(parts, members.index(comm.rank), piece, np.add)
    except Exception as caught:
        error = caught
    comm._agree((source, target, piece.dtype), error=error)
    channel = channel_of(comm, group)
    return (
        empty_beside(piece, target.lshape(comm.rank)) if channel is None else reduction.run(channel)
    )
