"""Which box of this rank's work finds an operand in which array."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ..layout.layout import Layout, Shape
from .graph import Access, Along

Span = tuple[int, int]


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


def blocks_of(access: Access, shape: Shape) -> Iterator[tuple[tuple[Along, Span], ...]]:
    """Cut a rolled access into plain ones, each with the stretches of the frame that it serves."""
    choices = []
    for start, step, axis, shift in access:
        length = 1 if axis is None else shape[axis]
        body = Along(start - step * shift, step, axis), (shift, length)
        wrapped = Along(start + step * (length - shift), step, axis), (0, shift)
        choices.append([body, wrapped] if shift else [body])
    return product(*choices)


def part_in(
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
    return [
        p for block in blocks_of(access, frame.shape) if (p := part_in(block, share, held, slot))
    ]
