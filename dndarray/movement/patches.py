"""Run an elementwise kernel on operands that are shifted against the result, without a copy.

In ``u[2:] + u[:-2]`` a rank has nearly all that it needs. Missing rows arrive in a small buffer,
and the kernel runs once on each block in which every operand comes from one place.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise, product
from typing import Any

from communication.boxes import Boxes
from communication.buffers import Buffer, dense_copy, may_overlap
from communication.settings import settings
from communication.transfers import Exchange

from ..distarray.array import DNDarray
from ..distarray.gates import home_of, read_piece
from ..layout.layout import Box, Layout
from ..layout.plan import MESSAGES, carrier
from .driver import Move, compile_move, run_transfers

Patches = list[tuple[Box, Buffer]]


def _is_shifted(x: DNDarray, layout: Layout) -> bool:
    own = home_of(x).layout
    return own is not layout and own.shape == layout.shape and carrier(own, layout).call == MESSAGES


def wants_patches(arrays: Sequence[DNDarray], result: DNDarray) -> bool:
    """Return whether saving the copies pays for the extra kernel calls. The same on all ranks."""
    layout = home_of(result).layout
    is_large = layout.largest_piece * result.itemsize >= settings.panel_bytes
    return is_large and any(_is_shifted(x, layout) for x in arrays)


@lru_cache(maxsize=256)
def _missing(source: Layout, target: Layout, rank: int) -> tuple[Exchange, Move]:
    """Return a move, and its variant that receives only the missing boxes, one after another."""
    full = compile_move(source, target, rank).transfer
    assert isinstance(full, Exchange)
    receives = full.receives
    spans = Boxes(receives.peers, [(n,) for n in receives.starts], [(n,) for n in receives.sizes])
    partial = Exchange(MESSAGES, None, full.sends, spans)
    return full, Move((receives.total,), transfer=partial)


def _fetch_patches(arrays: Sequence[DNDarray], layout: Layout) -> list[Patches]:
    comm = arrays[0].comm
    moves = [_missing(x.layout, layout, comm.rank) for x in arrays]
    facts = (layout, *((x.layout, x.dtype) for x in arrays))
    jobs = [(move, read_piece(x), None) for x, (_, move) in zip(arrays, moves, strict=True)]
    result = []
    for x, (full, _), arrived in zip(arrays, moves, run_transfers(comm, facts, jobs), strict=True):
        patches = list(zip(full.receives.boxes, full.receives.slots(arrived), strict=True))
        kept: list[Any] = [(full.kept[1][:-1], read_piece(x)[full.kept[0]])] if full.kept else []
        result.append(kept + patches)
    return result


def _part(patches: Patches, block: Box) -> Buffer:
    box, data = next(
        (box, data)
        for box, data in patches
        if all(
            outer.start <= inner.start < outer.stop for outer, inner in zip(box, block, strict=True)
        )
    )
    offsets = (outer.start for outer in box)
    return data[tuple(slice(s.start - o, s.stop - o) for s, o in zip(block, offsets, strict=True))]


def _broadcast_part(piece: Any, block: Box) -> Any:
    if not getattr(piece, "ndim", 0):
        return piece
    own = zip(piece.shape, block[len(block) - piece.ndim :], strict=True)
    return piece[tuple(slice(None) if length == 1 else part for length, part in own)]


def run_in_patches(
    kernel: Callable[[Sequence[Any], tuple], None],
    operands: Sequence[Any],
    result: DNDarray,
    targets: tuple[Buffer, ...],
    lined_up: Callable[[Any, Layout], Any],
) -> None:
    """Call ``kernel(parts, targets)`` block by block over this rank's piece of ``result``."""
    layout = result.layout

    def safe(piece: Any) -> Any:
        """A later block must not read what an earlier one has written."""
        is_at_risk = hasattr(piece, "ndim") and any(
            piece is not t and may_overlap(piece, t) for t in targets
        )
        return dense_copy(piece) if is_at_risk else piece

    shifted = [i for i, x in enumerate(operands) if type(x) is DNDarray and _is_shifted(x, layout)]
    fetched = _fetch_patches([operands[i] for i in shifted], layout)
    patched = {
        i: [(box, safe(data)) for box, data in each]
        for i, each in zip(shifted, fetched, strict=True)
    }
    whole = {i: safe(lined_up(x, layout)) for i, x in enumerate(operands) if i not in patched}
    if not home_of(result).holds:
        return
    boxes = [box for patches in patched.values() for box, _ in patches]
    edges = [
        sorted({end for box in boxes for end in (box[a].start, box[a].stop)})
        for a in range(layout.ndim)
    ]
    for block in product(*([slice(*span) for span in pairwise(points)] for points in edges)):
        parts = [
            _part(patched[i], block) if i in patched else _broadcast_part(whole[i], block)
            for i in range(len(operands))
        ]
        kernel(parts, tuple(target[block] for target in targets))
