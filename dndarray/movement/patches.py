"""Line operands up with a result's piece in one round of messages, and copy none that is shifted.

In ``u[2:] + u[:-2]`` a rank has nearly all that it needs. Missing rows arrive in a small buffer,
and the kernel runs once on each block in which every operand comes from one place.
"""
# ruff: noqa: B905 (a keyword makes zip slower than these short loops)

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from communication.boxes import Boxes
from communication.buffers import dense_copy, may_overlap
from communication.transfers import Messages, Move, run_transfers

from ..backend import Piece, is_piece
from ..distarray.array import DNDarray
from ..distarray.gates import home_of, order_of, read_piece
from ..distarray.home import Home
from ..layout.broadcasting import needed
from ..layout.layout import Box, Layout, Shape
from ..layout.plan import MESSAGES, carrier, plan_move
from .driver import compile_move
from .remap import aligned_piece


class _Need(NamedTuple):
    """How an operand that lies unlike the result gets here."""

    operand: int
    layout: Layout
    move: Move
    arrivals: Boxes | None  # if it is shifted, the move brings only these boxes, packed


# A box of the result's piece; the number of the buffer that has its values, and their corner there.
_Patch = tuple[Box, int, Sequence[int]]
# A box of the result's piece; for each operand the number of a buffer, and a box of it or None.
_Block = tuple[Box, list[tuple[int, Box | None]]]


def _source_of(patches: list[_Patch], block: Box) -> tuple[int, Box]:
    for box, buffer, corner in patches:
        key = []
        for outer, inner, offset in zip(box, block, corner):
            if not outer.start <= inner.start < outer.stop:
                break
            shift = offset - outer.start
            key.append(slice(inner.start + shift, inner.stop + shift))
        else:
            return buffer, tuple(key)
    raise AssertionError("the patches of an operand cover the piece")


def _broadcast_box(shape: Shape, block: Box) -> Box | None:
    own = zip(shape, block[len(block) - len(shape) :])
    return tuple([slice(None) if length == 1 else part for length, part in own]) or None


def _blocks(
    patched: dict[int, list[_Patch]], layouts: tuple[Layout | None, ...], lshape: Shape
) -> list[_Block]:
    spans = []
    for axis, length in enumerate(lshape):
        starts = sorted({box[axis].start for each in patched.values() for box, _, _ in each})
        spans.append(list(map(slice, starts, [*starts[1:], length])))
    return [
        (
            block,
            [
                _source_of(patched[i], block)
                if i in patched
                else (i, layout and _broadcast_box(layout.shape, block))
                for i, layout in enumerate(layouts)
            ],
        )
        for block in product(*spans)
    ]


@lru_cache(maxsize=4096)
def _plan(
    layouts: tuple[Layout | None, ...], home: Home
) -> tuple[list[_Need], list[_Block] | None]:
    """Return what must be fetched, and the blocks if some operand is shifted."""
    result, rank, buffers = home.layout, home.comm.rank, len(layouts)
    needs: list[_Need] = []
    patched: dict[int, list[_Patch]] = {}
    for i, own in enumerate(layouts):
        if own is None or not own.ndim or own is (wanted := needed(result, own.shape)):
            continue
        if wanted is not result or carrier(own, result).call != MESSAGES:
            needs.append(_Need(i, wanted, compile_move(own, wanted, rank), None))
            continue
        kept, sends, receives = plan_move(own, result, rank)
        arrivals = Boxes(*receives)
        packed = Boxes(receives.peers, list(zip(arrivals.starts)), list(zip(arrivals.sizes)))
        move = Move((arrivals.total,), None, Messages(None, Boxes(*sends), packed))
        needs.append(_Need(i, result, move, arrivals))
        patched[i] = [(kept[1], i, [part.start for part in kept[0]])] if kept else []
        for box in arrivals.boxes:
            patched[i].append((box, buffers, (0,) * result.ndim))
            buffers += 1
    return needs, _blocks(patched, layouts, home.lshape) if patched else None


def lined_up_blocks(
    operands: Sequence[Any], home: Home, written: Sequence[Piece] = ()
) -> list[tuple[Any, list[Any]]]:
    """Return indices that tile this rank's piece in ``home``, each with the operands' parts for it.

    The parts are to read, and stay valid while the ``written`` pieces change block by block.
    """
    buffers, layouts = [], []
    for x in operands:
        is_array = type(x) is DNDarray
        buffers.append(read_piece(x) if is_array else x)
        layouts.append(home_of(x).layout if is_array else None)
    needs, blocks = _plan(tuple(layouts), home)
    travelling, jobs, facts = [], [], [home.layout]
    for i, layout, move, arrivals in needs:
        if move.transfer is None:
            buffers[i] = buffers[i][move.local_box or ...]
        elif arrivals is None and order_of(operands[i]) is not None:
            buffers[i] = aligned_piece(operands[i], layout)  # which keeps its memory order
        else:
            travelling.append((i, arrivals))
            jobs.append((move, buffers[i], None))
            facts += layouts[i], buffers[i].dtype
    if jobs:
        for (i, arrivals), arrived in zip(travelling, run_transfers(home.comm, tuple(facts), jobs)):
            if arrivals is None:
                buffers[i] = arrived
            else:
                buffers += arrivals.slots(arrived)
    if not home.holds:
        return []
    if blocks is None:
        return [(..., buffers)]
    for target in written if len(blocks) > 1 else ():
        for i, buffer in enumerate(buffers[: len(operands)]):
            if buffer is not target and is_piece(buffer) and may_overlap(buffer, target):
                buffers[i] = dense_copy(buffer)
    return [
        (block, [buffers[i] if box is None else buffers[i][box] for i, box in sources])
        for block, sources in blocks
    ]
