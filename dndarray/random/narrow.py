"""NumPy's integers of under 32 bits, several of which come from one word of the stream."""

from collections.abc import Callable
from typing import Any

import numpy as np

_referee = np.random.default_rng(0)  # only its complaints are used


def narrow_integers(
    source: Any, low: Any, high: Any, dtype: Any, endpoint: bool = False
) -> Callable[[int], np.ndarray]:
    """Return a function whose results, joined, are those of one call for all of them."""
    dtype = _referee.integers(low, high, 1, dtype, endpoint).dtype
    low, high = (0, int(low)) if high is None else (int(low), int(high))
    choices, bits = high - low + endpoint, 1 if dtype.kind == "b" else 8 * dtype.itemsize
    is_legacy, spare = isinstance(source, np.random.RandomState), np.empty(0, np.uint32)

    def accepted(count: int) -> np.ndarray:
        """Draw only as many words as ``count`` numbers are sure to need."""
        integers = source.randint if is_legacy else source.integers
        words = integers(0, 2**32, -(-count * bits // 32), np.uint32)
        units = (words[:, None] >> np.arange(0, 32, bits, dtype=np.uint32) & 2**bits - 1).ravel()
        if is_legacy:
            units &= 2 ** (choices - 1).bit_length() - 1
            return units[units < choices]
        units *= choices  # Lemire's method
        return units[units & 2**bits - 1 >= 2**bits % choices] >> bits

    def take(count: int) -> np.ndarray:
        nonlocal spare
        if choices == 1:
            return np.full(count, low, dtype)
        while len(spare) < count:
            spare = np.concatenate([spare, accepted(count - len(spare))])
        taken, spare = spare[:count], spare[count:]
        return (taken.view(np.int32) + low).astype(dtype)

    return take
