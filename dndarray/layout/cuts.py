"""Cut points along one axis: piece ``i`` runs from ``cuts[i]`` to ``cuts[i + 1]``."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

Cuts = tuple[int, ...]


def cuts_of(sizes: Iterable[int]) -> Cuts:
    """Return the cuts of pieces with the given sizes."""
    return tuple(accumulate(map(int, sizes), initial=0))


def even_sizes(length: int, parts: int) -> list[int]:
    """Return sizes that differ by one at most, the larger first: 5 over 4 is 2, 1, 1, 1."""
    size, larger = divmod(length, parts)
    return [size + 1] * larger + [size] * (parts - larger)


def even_cuts(length: int, levels: Sequence[int]) -> Cuts:
    """Return even cuts, nested: first into ``levels[0]`` parts, each of those into the next."""
    sizes = [length]
    for parts in levels:
        sizes = [part for size in sizes for part in even_sizes(size, parts)]
    return cuts_of(sizes)


def chunk_cuts(length: int, levels: Sequence[int]) -> Cuts:
    """Return nested cuts as ``torch.chunk`` makes them: 5 over 4 is 2, 2, 1, 0."""
    sizes = [length]
    for parts in levels:
        fulls = [(size, -(-size // parts)) for size in sizes]
        sizes = [min(full, max(size - i * full, 0)) for size, full in fulls for i in range(parts)]
    return cuts_of(sizes)


def owner(cuts: Sequence[int], index: int) -> int:
    """Return the piece that holds ``index``."""
    # Empty pieces repeat a cut; searching from the right skips to the real owner.
    return bisect_right(cuts, index) - 1


def sliced_cuts(cuts: Cuts, chosen: range) -> Cuts:
    """Return the cuts of the elements that an ascending range picks, left where they are."""
    start, step, count = chosen.start, chosen.step, len(chosen)
    last = start + (count - 1) * step
    return tuple(
        [0 if cut <= start else count if cut > last else -((start - cut) // step) for cut in cuts]
    )
