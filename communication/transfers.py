"""Move boxes between the buffers of ranks.

``stage`` allocates and may fail, so it comes before the agreement step. ``run`` comes after it.
A channel is an mpi4py communicator that carries only this package's data.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import pool, traffic
from .boxes import Boxes
from .buffers import Box, Buffer, copy_into
from .datatypes import ELEMENTARY, is_one_run, strided_type
from .library import IS_MPICH, MPI
from .notes import DATA_TAG
from .settings import settings
from .staging import exposed, wire_buffer

Staged = tuple[Buffer | None, Buffer | None]
_SMALLEST_TILED_BYTES = 2**16


class Exchange:
    """Send and receive any boxes, by one Alltoallw or by messages to the peers concerned.

    ``kept`` is the part that stays on this rank, as its box in the source and in the target.
    """

    def __init__(
        self,
        call: str,
        kept: tuple[Box, Box] | None,
        sends: Sequence[tuple[int, Box]],
        receives: Sequence[tuple[int, Box]],
    ) -> None:
        self.call = call
        self.kept = None if kept is None else [(*box, ...) for box in kept]
        self.sends, self.receives = Boxes(sends), Boxes(receives)
        self._last_memory: tuple = ()
        self._packed: Boxes | None = None

    def _packed_side(self, source: np.ndarray, target: np.ndarray) -> Boxes | None:
        """Return the side to pack. One at most keeps the extra memory within twice the piece."""
        for side, memory in (self.sends, source), (self.receives, target):
            if side.total and side.has_short_runs(memory):
                return side
        # A peer on this node reads a dense message in one copy, which pays for reused memory.
        is_cheap = pool.is_cheap(self.sends.total * source.itemsize)
        return self.sends if is_cheap and self.sends.has_gaps(source) else None

    def stage(self, source: Buffer, target: Buffer) -> Staged:
        """Return a packed copy of what leaves and room for what arrives, where they are needed."""
        if not isinstance(source, np.ndarray):
            return self.sends.packed(source), wire_buffer(target, self.receives.total)
        if self._last_memory != (memory := (source.strides, target.strides, source.itemsize)):
            self._packed, self._last_memory = self._packed_side(source, target), memory
        if self._packed is None:
            return None, None
        if self._packed is self.sends:
            return self.sends.packed(source), None
        return None, wire_buffer(target, self.receives.total)

    def run(
        self,
        channel: MPI.Intracomm,
        source: Buffer,
        target: Buffer,
        staged: Staged,
        is_contiguous: bool,
    ) -> None:
        """Fill ``target``, which must not overlap ``source``."""
        outbox, inbox = staged
        itemsize, ranks = source.itemsize, channel.size
        strides = source.strides if outbox is None else None
        sent = self.sends.describe(strides, itemsize, is_contiguous, ranks)
        strides = target.strides if inbox is None else None
        received = self.receives.describe(strides, itemsize, is_contiguous, ranks)
        leaving, arriving = self.sends.total, self.receives.total
        outgoing = exposed(source if outbox is None else outbox) if leaving else bytearray()
        incoming = exposed(target if inbox is None else inbox) if arriving else bytearray()
        if self.call == "Alltoallw":
            channel.Alltoallw([outgoing, *sent], [incoming, *received])
        else:
            requests = [
                start(
                    [MPI.buffer(memory)[offsets[peer] :], counts[peer], types[peer]], peer, DATA_TAG
                )
                for start, memory, boxes, (counts, offsets, types) in (
                    (channel.Irecv, incoming, self.receives, received),
                    (channel.Isend, outgoing, self.sends, sent),
                )
                for peer in boxes.peers
            ]
            MPI.Request.Waitall(requests)
        if self.kept:
            copy_into(target[self.kept[1]], source[self.kept[0]])
        if inbox is not None:
            self.receives.unpack(inbox, target)
        if traffic.active:
            sizes = leaving * itemsize, arriving * itemsize
            traffic.record(self.call, ranks, *sizes, len(self.sends.peers))


def _allgatherv_in_place(channel: MPI.Intracomm, message: list, nbytes: int) -> None:
    # MPICH's blocking form cuts long messages into 32 KB segments, and takes twice as long.
    if nbytes >= pool.SMALLEST_POOLED and IS_MPICH:
        channel.Iallgatherv(MPI.IN_PLACE, message).Wait()
    else:
        channel.Allgatherv(MPI.IN_PLACE, message)


class Assembly:
    """Join the ranks' boxes into one fresh C-ordered buffer, on all ranks or on ``root``.

    Each rank first copies its own box to its place, and MPI works in place. So the memory order of
    a piece, on which ranks may differ, never reaches the arguments of the collective.
    """

    def __init__(
        self, parts: Sequence[tuple[int, Box]], own: Box | None, rank: int, root: int | None = None
    ) -> None:
        self.parts, self.own, self.rank, self.root = Boxes(parts), own, rank, root
        self.position = None if own is None else self.parts.peers.index(rank)
        self.own_size = 0 if self.position is None else self.parts.sizes[self.position]
        self._direct: dict[tuple, tuple[list[int], list[int], MPI.Datatype] | None] = {}

    def _in_place(self, target: Buffer) -> tuple[list[int], list[int], MPI.Datatype] | None:
        """Return counts, displacements and a type that receive straight into ``target``."""
        if not isinstance(target, np.ndarray):
            return None
        key = strides, itemsize = target.strides, target.itemsize
        if key not in self._direct:
            places = self.parts.places(strides, itemsize)
            starts = [offset // itemsize for offset, _ in places]
            kinds = {runs for _, runs in places}
            if all(is_one_run(runs, itemsize) for runs in kinds):
                self._direct[key] = self.parts.sizes, starts, ELEMENTARY[itemsize]
            elif len(kinds) > 1 or target.nbytes < _SMALLEST_TILED_BYTES:
                self._direct[key] = None  # the call takes one type, so uneven blocks are packed
            elif self.parts.has_short_runs(target) or pool.is_cheap(target.nbytes):
                self._direct[key] = None
            else:
                tile = strided_type(kinds.pop(), itemsize, tiled=True)
                self._direct[key] = [1] * len(starts), starts, tile
        return self._direct[key]

    def stage(self, source: Buffer, target: Buffer) -> Staged:
        """Put this rank's box where MPI will read it."""
        if self.root not in (None, self.rank):
            return Boxes([] if self.own is None else [(0, self.own)]).packed(source), None
        inbox = None if self._in_place(target) else wire_buffer(target, self.parts.total)
        if self.own is not None and self.position is not None:
            place = (*self.parts.boxes[self.position], ...)
            slot = target[place] if inbox is None else self.parts.slots(inbox)[self.position]
            copy_into(slot, source[(*self.own, ...)])
        return None, inbox

    def run(
        self,
        channel: MPI.Intracomm,
        source: Buffer,
        target: Buffer,
        staged: Staged,
        is_contiguous: bool,
    ) -> None:
        """Fill ``target`` on the ranks that receive."""
        outbox, inbox = staged
        itemsize, ranks, parts = source.itemsize, channel.size, self.parts
        call = "Allgatherv" if self.root is None else "Gatherv"
        if parts.total > settings.count_limit:
            call = "Alltoallw"
            self._run_large(channel, target, staged, itemsize)
        elif outbox is not None:
            message = [exposed(outbox), self.own_size, ELEMENTARY[itemsize]]
            channel.Gatherv(message, None, self.root or 0)
        else:
            packed = parts.sizes, parts.starts, ELEMENTARY[itemsize]
            counts, starts, datatype = self._in_place(target) or packed
            if len(counts) < ranks:
                counts, starts = self._for_all(counts, ranks), self._for_all(starts, ranks)
            message = [exposed(target if inbox is None else inbox), counts, starts, datatype]
            if self.root is None:
                _allgatherv_in_place(channel, message, parts.total * itemsize)
            else:
                channel.Gatherv(MPI.IN_PLACE, message, self.root)
        if inbox is not None:
            parts.unpack(inbox, target)
        if traffic.active:
            peers = ranks - 1 if self.root is None else int(outbox is not None)
            received = 0 if outbox is not None else (parts.total - self.own_size) * itemsize
            sent = self.own_size * itemsize * peers
            traffic.record(call, ranks, sent, received, peers if sent else 0)

    def _for_all(self, values: list[int], ranks: int) -> list[int]:
        by_peer = dict(zip(self.parts.peers, values, strict=True))
        return [by_peer.get(rank, 0) for rank in range(ranks)]

    def _run_large(
        self, channel: MPI.Intracomm, target: Buffer, staged: Staged, itemsize: int
    ) -> None:
        """Use Alltoallw, the one collective whose datatypes can carry every count and offset."""
        outbox, inbox = staged
        ranks = channel.size
        nothing: list[Any] = [[0] * ranks, [0] * ranks, [ELEMENTARY[itemsize]] * ranks]
        if outbox is not None:
            whole = [(self.root or 0, (slice(0, self.own_size),))] if self.own_size else []
            sent = Boxes(whole).describe(None, itemsize, True, ranks)
            channel.Alltoallw([exposed(outbox), *sent], [bytearray(), *nothing])
            return
        memory = MPI.buffer(exposed(target if inbox is None else inbox))
        strides = target.strides if inbox is None else None
        counts, offsets, types = self.parts.describe(strides, itemsize, True, ranks)
        others = [int(rank != self.rank) for rank in range(ranks)]
        incoming = [
            memory,
            [n * other for n, other in zip(counts, others, strict=True)],
            offsets,
            types,
        ]
        outgoing = [bytearray(), *nothing]
        if self.root is None and self.position is not None:
            # MPI refuses one address for both buffers, so the own box is named from address zero.
            offset, runs = self.parts.places(strides, itemsize)[self.position]
            own = strided_type(runs, itemsize, memory.address + offset)
            outgoing = [MPI.BOTTOM, others, [0] * ranks, [own] * ranks]
        channel.Alltoallw(outgoing, incoming)


class Broadcast:
    """Copy the whole source of ``root`` to the fresh C-ordered target of every rank."""

    def __init__(self, rank: int, root: int) -> None:
        self.is_root, self.root = rank == root, root

    def stage(self, source: Buffer, target: Buffer) -> Staged:
        """Put the data where MPI will read it."""
        is_host = isinstance(target, np.ndarray)
        wire = target.reshape(-1) if is_host else wire_buffer(target, target.numel())
        if self.is_root:
            copy_into(wire.reshape(target.shape), source)
        return None, wire

    def run(
        self,
        channel: MPI.Intracomm,
        source: Buffer,
        target: Buffer,
        staged: Staged,
        is_contiguous: bool,
    ) -> None:
        """Fill ``target``."""
        wire: Buffer = staged[1]
        broadcast(channel, wire, self.root)
        if not isinstance(target, np.ndarray):
            copy_into(target, wire.reshape(target.shape))


Transfer = Exchange | Assembly | Broadcast


def broadcast(channel: MPI.Intracomm, wire: Buffer, root: int) -> None:
    """Copy a flat wire buffer from ``root`` to all ranks."""
    for start in range(0, len(wire), settings.count_limit):
        part = wire[start : start + settings.count_limit]
        channel.Bcast([exposed(part), len(part), ELEMENTARY[wire.itemsize]], root)
    is_root, others = channel.rank == root, channel.size - 1
    sent, received = wire.nbytes * others * is_root, wire.nbytes * (not is_root)
    traffic.record("Bcast", channel.size, sent, received, others * is_root)


def scatter(channel: MPI.Intracomm, parts: Boxes, packed: Buffer, mine: Buffer, root: int) -> None:
    """Fill each rank's flat wire buffer with its part of the one that ``root`` has packed."""
    rank, ranks, itemsize = channel.rank, channel.size, mine.itemsize
    datatype, call = ELEMENTARY[itemsize], "Scatterv"
    if ranks == 1:
        return copy_into(mine, packed)
    if parts.total > settings.count_limit:
        call = "Alltoallw"
        outgoing = parts if rank == root else Boxes([])
        incoming = Boxes([(root, (slice(0, len(mine)),))])
        sent, received = (
            side.describe(None, itemsize, True, ranks) for side in (outgoing, incoming)
        )
        channel.Alltoallw([exposed(packed), *sent], [exposed(mine), *received])
    else:
        message = [exposed(packed), parts.sizes, parts.starts, datatype] if rank == root else None
        channel.Scatterv(message, [exposed(mine), len(mine), datatype], root)
    if rank == root:
        traffic.record(call, ranks, packed.nbytes - mine.nbytes, 0, ranks - 1)
    else:
        traffic.record(call, ranks, 0, mine.nbytes, 0)
