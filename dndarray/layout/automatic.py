"""What ``split="auto"`` chooses. It looks at the shape alone, so all ranks choose the same."""

import math

SMALLEST_SPLIT = 2**15  # elements; below this, messages cost more than sharing the work saves


def auto_axis(shape: tuple[int, ...], ranks: int) -> int | None:
    """Return None for a small array, or else the first axis that gives the ranks fair shares."""
    if math.prod(shape) < SMALLEST_SPLIT:
        return None
    is_fair = (length >= 8 * ranks or (length > 4 and not length % ranks) for length in shape)
    return next((axis for axis, fair in enumerate(is_fair) if fair), shape.index(max(shape)))
