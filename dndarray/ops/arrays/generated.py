"""Arrays from functions of the index. Each rank computes only its piece, with no message."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...distarray.array import DNDarray
from ...distarray.gates import home_of, writing
from ...distarray.operation import operation
from ...patterns.elementwise import map_elements
from .filled import empty, ones
from .like import takes_like
from .ranges import arange, own_indices

__all__ = ["bartlett", "blackman", "fromfunction", "hamming", "hanning", "kaiser"]

_PLACING = ("split", "device", "comm")


@takes_like
def fromfunction(
    function: Callable[..., Any], shape: Any, *, dtype: Any = float, **kwargs: Any
) -> Any:
    """Call ``function`` with one distributed array of indices for each axis.

    ``split``, ``device`` and ``comm`` place those arrays; other keywords go to the function.
    """
    placing = {name: kwargs.pop(name) for name in _PLACING if name in kwargs}
    grids = [empty(shape, dtype, **placing) for _ in range(len(shape))]
    for axis, grid in enumerate(grids):
        with writing(grid) as piece:
            piece[...] = own_indices(home_of(grid), axis)
    return function(*grids, **kwargs)


def _window(length: Any, form: Callable[[Any, float], Any], placing: dict[str, Any]) -> DNDarray:
    """Return ``form(n, width)``, where ``n`` runs from ``-width`` to ``width`` in steps of two."""
    if length <= 1:
        return ones(int(length == 1), **placing)
    width = float(length) - 1
    return map_elements(lambda n: form(n, width), arange(-width, width + 1, 2, **placing))


@operation
def bartlett(M: int, **placing: Any) -> DNDarray:
    """Return the triangular window."""
    return _window(M, lambda n, width: 1 - abs(n) / width, placing)


@operation
def hanning(M: int, **placing: Any) -> DNDarray:
    """Return the Hann window."""
    return _window(M, lambda n, width: 0.5 + 0.5 * np.cos(np.pi * n / width), placing)


@operation
def hamming(M: int, **placing: Any) -> DNDarray:
    """Return the Hamming window."""
    return _window(M, lambda n, width: 0.54 + 0.46 * np.cos(np.pi * n / width), placing)


@operation
def blackman(M: int, **placing: Any) -> DNDarray:
    """Return the Blackman window."""

    def form(n: np.ndarray, width: float) -> np.ndarray:
        return 0.42 + 0.5 * np.cos(np.pi * n / width) + 0.08 * np.cos(2 * np.pi * n / width)

    return _window(M, form, placing)


@operation
def kaiser(M: int, beta: float, **placing: Any) -> DNDarray:
    """Return the Kaiser window of shape ``beta``."""

    def form(n: np.ndarray, width: float) -> np.ndarray:
        return np.i0(float(beta) * np.sqrt(1 - (n / width) ** 2)) / np.i0(float(beta))

    return _window(M, form, placing)
