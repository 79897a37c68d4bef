"""Notice a scope whose small steps are all different, which would be slower planned than eager."""

import math
from collections.abc import Sequence

from ..layout.layout import Shape

_SMALL = 2**17  # elements for each rank
_NEW_GROUPS, _FURTHER_NEW_GROUPS = 1500, 150
_EAGER_CALLS = 100_000


def is_small(shapes: Sequence[Shape], ranks: int) -> bool:
    """Return whether planning an operation on these shapes takes longer than running it."""
    ndim = max(map(len, shapes))
    lengths = zip(*((1,) * (ndim - len(shape)) + shape for shape in shapes), strict=True)
    return math.prod(map(max, lengths)) <= _SMALL * ranks


class Novelty:
    """Counts the new tapes of one scope on one communicator, which all ranks see alike."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._allowed, self.eager_calls = _NEW_GROUPS, 0

    def note(self, digest: str, small_groups: int) -> None:
        """Count a tape that has run."""
        if digest not in self._seen:
            self._seen.add(digest)
            self._allowed -= small_groups
            if self._allowed < 0:
                self._allowed, self.eager_calls = _FURTHER_NEW_GROUPS, _EAGER_CALLS

    def declines(self, shapes: Sequence[Shape], ranks: int) -> bool:
        """Return whether a call is to be eager."""
        if not self.eager_calls or not is_small(shapes, ranks):
            return False
        self.eager_calls -= 1
        return True
