"""Which elements a window needs when it reaches past the ends of an axis.

A window receives each element once at most, however often a border repeats it. Spans come as a
table of (start, stop) by rank, and count from the array's first element.
"""

from typing import NamedTuple

import numpy as np

from .layout import Layout
from .plan import volumes

Widths = tuple[tuple[int, int], ...]


class Reach(NamedTuple):
    """The span of each window that is read from the array; the rest follows from it locally.

    ``sources`` are the spans of the array that fill ``known``, one after another. Where
    ``is_reversed``, they do so back to front.
    """

    known: np.ndarray
    sources: tuple[np.ndarray, ...]
    is_reversed: np.ndarray | None = None


def _spans(start: np.ndarray, length: np.ndarray) -> np.ndarray:
    return np.stack([start, start + length], axis=-1)


def _inside(start: np.ndarray, stop: np.ndarray, length: int) -> Reach:
    known = np.stack([np.clip(end, start, stop) for end in (0, length)], axis=-1)
    return Reach(known, (known.clip(0, length),))


def _nearest(start: np.ndarray, stop: np.ndarray, length: int) -> Reach:
    first = np.maximum(start, np.minimum(stop - 1, 0))
    count = np.minimum(stop, np.maximum(first + 1, length)) - first
    return Reach(_spans(first, count), (_spans(first.clip(0, length - 1), count),))


def _one_period(start: np.ndarray, stop: np.ndarray, length: int) -> Reach:
    count = np.minimum(stop - start, length)
    # A period that starts where the array does is one span rather than two.
    first = np.minimum(np.maximum(start + -start % length, 0), stop - count)
    head = np.minimum(count, length - first % length)
    sources = _spans(first % length, head), _spans(np.zeros_like(head), count - head)
    return Reach(_spans(first, count), sources)


def _longest_image(start: np.ndarray, stop: np.ndarray, length: int, step: int) -> Reach:
    """Mirror images of the array begin every ``step``; the longest in a window holds all others."""
    corners = np.stack([np.zeros_like(start), start // step, start // step + 1]) * step
    counts = np.minimum(stop, corners + length) - np.maximum(start, corners)
    corner, count = np.choose(counts.argmax(axis=0), corners), counts.max(axis=0)
    first, is_reversed = np.maximum(start, corner), corner // step % 2 == 1
    source = np.where(is_reversed, corner + length - first - count, first - corner)
    return Reach(_spans(first, count), (_spans(source, count),), is_reversed)


def reach(spans: np.ndarray, length: int, mode: str) -> Reach:
    """Return what windows along one axis need, for a mode of :func:`numpy.pad`."""
    start, stop = spans.T
    if mode in ("constant", "empty") or (start.min() >= 0 and stop.max() <= length):
        return _inside(start, stop, length)
    if not length:
        raise ValueError("can't extend an empty axis using modes other than 'constant' or 'empty'")
    if mode == "edge" or length == 1:
        return _nearest(start, stop, length)
    if mode == "wrap":
        return _one_period(start, stop, length)
    return _longest_image(start, stop, length, length - (mode == "reflect"))


def widened(layout: Layout, widths: Widths) -> np.ndarray:
    """Return the bounds of every piece with a border of (before, after) on each axis."""
    return layout.bounds + np.array(widths, np.int64).reshape(-1, 2) * (-1, 1)


def for_holders(bounds: np.ndarray, layout: Layout) -> np.ndarray:
    """Return ``bounds``, but where a piece of ``layout`` is empty, a window of just its shape."""
    own = layout.bounds
    return np.where((volumes(own) > 0)[:, None, None], bounds, own - own[..., :1])
