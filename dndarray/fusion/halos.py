"""Find where each element that a group reads lies, and fetch those of other ranks."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from communication import Communicator
from communication.boxes import Boxes
from communication.transfers import Messages

from ..backend import HOST
from ..layout.layout import Box, Layout, Shape
from ..layout.plan import overlaps, replica_choice, volumes
from .graph import Access, Along, Value

Span = tuple[int, int]

_LARGEST_KEPT = 2**15  # bytes of buffers that serve every run


class Part(NamedTuple):
    """A box of this rank's share of a frame, for which an operand lies in the array at ``slot``.

    ``origin`` is the index in that array which the share's first corner would have.
    """

    box: tuple[Span, ...]
    slot: int
    origin: tuple[int, ...]


def share_of(frame: Layout, rank: int) -> tuple[Span, ...]:
    """Return this rank's box of a frame. A scalar counts as a vector of one element."""
    return tuple(map(tuple, frame.bounds[rank].tolist())) or ((0, 1),)


def _blocks(access: Access, shape: Shape) -> Iterator[tuple[tuple[Along, Span], ...]]:
    """Cut a rolled access into plain ones, each with the stretches of the frame that it serves."""
    choices = []
    for start, step, axis, shift in access:
        length = 1 if axis is None else shape[axis]
        body = Along(start - step * shift, step, axis), (shift, length)
        wrapped = Along(start + step * (length - shift), step, axis), (0, shift)
        choices.append([body, wrapped] if shift else [body])
    return product(*choices)


def _part(
    block: Sequence[tuple[Along, Span]], share: Sequence[Span], held: Sequence[Span], slot: int
) -> Part | None:
    """Return the part of a block that lies in an array which holds the box ``held``."""
    box, origin = [(0, stop - start) for start, stop in share], []
    for ((start, step, axis, _), (first, last)), (low, high) in zip(block, held, strict=True):
        if axis is None:
            if not low <= start < high:
                return None
            origin.append(start - low)
            continue
        corner, end = share[axis]
        first = max(first, corner, -((start - low) // step))
        last = min(last, end, -((start - high) // step))
        if first >= last:
            return None
        box[axis] = first - corner, last - corner
        origin.append(start + step * corner - low)
    return Part(tuple(box), slot, tuple(origin))


def parts_in(
    access: Access, frame: Layout, rank: int, held: Sequence[Span], slot: int
) -> list[Part]:
    """Return the parts of an access that one array serves."""
    share = share_of(frame, rank)
    return [p for block in _blocks(access, frame.shape) if (p := _part(block, share, held, slot))]


def _wanted(block: Sequence[tuple[Along, Span]], frame: Layout) -> np.ndarray:
    """Return the box of the array that each rank reads in a block; zeros if it reads none."""
    shares = frame.bounds
    table = np.empty((len(shares), len(block), 2), np.int64)
    for i, ((start, step, axis, _), span) in enumerate(block):
        stretch = np.array((0, 1)) if axis is None else shares[:, axis].clip(*span)
        table[:, i] = start + (step or 1) * (stretch - (0, 1)) + (0, 1)
    table[(volumes(shares) == 0) | (volumes(table) == 0)] = 0
    return table


def _hull(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    hull = np.maximum(first, second)
    both = first.any(axis=(1, 2)) & second.any(axis=(1, 2))
    hull[both, :, 0] = np.minimum(first, second)[both, :, 0]
    return hull


def _slices(box: np.ndarray, corner: np.ndarray) -> Box:
    return tuple(slice(start, stop) for start, stop in (box - corner[:, :1]).tolist())


class Halo:
    """What the ranks need of one array's other pieces: one message between any two of them."""

    def __init__(
        self, base: Value, accesses: Sequence[Access], frame: Layout, new_slot: Callable[[], int]
    ) -> None:
        self.base, self._frame, self._rank = base, frame, base.home.comm.rank
        self._held = base.home.layout.bounds
        self.tables: list[np.ndarray] = []
        blocks = {access: list(_blocks(access, frame.shape)) for access in accesses}
        table_of = {block: self._enter(block) for each in blocks.values() for block in each}
        self._outgoing: list[tuple[slice, Shape, Box]] = []
        self._incoming: list[tuple[slice, Shape, int]] = []
        self._sizes: list[Shape] = []
        self._kept: tuple | None = None
        arrivals = self._plan(new_slot) if self.tables else []
        share, own = share_of(frame, self._rank), (self._held[self._rank].tolist(), base.slot)
        self.parts = {
            access: [
                part
                for block in each
                for held, slot in (own, *(a[1:] for a in arrivals if a[0] == table_of[block]))
                if (part := _part(block, share, held, slot))
            ]
            for access, each in blocks.items()
        }

    def _remote(self, table: np.ndarray) -> np.ndarray:
        return volumes(table) - volumes(overlaps(table, self._held))

    def _enter(self, block: Sequence[tuple[Along, Span]]) -> int | None:
        """Return the table that covers a block. Boxes are joined where that sends no more."""
        if self.base.home.layout.is_everywhere:
            return None
        wanted = _wanted(block, self._frame)
        if not (remote := self._remote(wanted)).any():
            return None
        for number, table in enumerate(self.tables):
            hull = _hull(table, wanted)
            if (self._remote(hull) <= self._remote(table) + remote).all():
                self.tables[number] = hull
                return number
        self.tables.append(wanted)
        return len(self.tables) - 1

    def _plan(self, new_slot: Callable[[], int]) -> list[tuple[int, list, int]]:
        """Lay out two flat buffers. Return the table, box and slot of all that arrives."""
        rank, held, tables = self._rank, self._held, np.stack(self.tables, axis=1)
        replica = replica_choice(self.base.home.layout)
        partners = (replica == replica[rank]) & (np.arange(len(held)) != rank)
        arrivals, sides = [], []
        for is_sent in True, False:
            boxes = (
                overlaps(held[rank], tables) if is_sent else overlaps(tables[rank], held[:, None])
            )
            stretches: dict[int, slice] = {}
            end = 0
            for peer, table in np.argwhere(partners[:, None] & (volumes(boxes) > 0)).tolist():
                box = boxes[peer, table]
                shape = tuple(np.diff(box)[:, 0].tolist())
                place = slice(end, end := end + math.prod(shape))
                stretches[peer] = slice(stretches.get(peer, place).start, end)
                if is_sent:
                    self._outgoing.append((place, shape, _slices(box, held[rank])))
                else:
                    arrivals.append((table, box.tolist(), new_slot()))
                    self._incoming.append((place, shape, arrivals[-1][2]))
            sides.append(Boxes.of([(peer, (place,)) for peer, place in stretches.items()]))
            self._sizes.append((end,))
        self.transfer = Messages(None, *sides)
        return arrivals

    def _buffers(self) -> tuple[Any, Any, list, list]:
        """Return the two flat buffers, and the box in them of all that leaves and arrives."""
        outbox, inbox = (self.base.home.backend.empty(n, self.base.dtype) for n in self._sizes)
        leaving = [(outbox[place].reshape(shape), box) for place, shape, box in self._outgoing]
        arriving = [(inbox[place].reshape(shape), slot) for place, shape, slot in self._incoming]
        return outbox, inbox, leaving, arriving

    def pack(self, memory: list[Any]) -> tuple[Any, Any, Any]:
        """Pack what leaves and make room for what arrives. Return the transfer's arguments."""
        buffers, staged = self._kept or (self._buffers(), None)
        outbox, inbox, leaving, arriving = buffers
        piece = memory[self.base.slot]
        for part, box in leaving:
            part[...] = piece[box]
        for part, slot in arriving:
            memory[slot] = part
        if staged is None:
            staged = self.transfer.stage(outbox, inbox)
            if self.base.home.backend is HOST and outbox.nbytes + inbox.nbytes <= _LARGEST_KEPT:
                self._kept = buffers, staged
        return outbox, inbox, staged


def exchange(halos: Sequence[Halo], memory: list[Any], comm: Communicator) -> None:
    """Fetch all halos of a group, after one agreement step."""
    try:
        packed = [halo.pack(memory) for halo in halos]
    except MemoryError as error:
        comm._agree("halos", error=error)
        raise
    comm._agree("halos")
    for halo, arguments in zip(halos, packed, strict=True):
        halo.transfer.run(comm._channel, *arguments, True)
