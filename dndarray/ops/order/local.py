"""Kernels that order the elements of one piece, built on NumPy's vectorised unstable sorts."""

from typing import NamedTuple

import numpy as np

from communication.buffers import dense_copy

from .keys import ordered_integers

# For fewer elements or shorter lanes, one of NumPy's plain sorts beats several quick passes.
_FEW_ELEMENTS, _SHORT_LANE = 1024, 32
_WIDEST_WORDED_KEY = 32  # bytes


def sort_lanes(lanes: np.ndarray, stable: bool = False) -> np.ndarray:
    """Sort along the last axis in place, and return the array."""
    kind = lanes.dtype.kind
    if (lanes.itemsize == 1 and lanes.shape[-1] >= _SHORT_LANE) or (stable and kind == "c"):
        lanes.sort(kind="stable")  # a radix sort for single bytes
    elif stable and kind == "f":
        # Only the two zeros are equal and yet differ, so only they need their order back.
        zeros = lanes[lanes == 0]
        lanes.sort()
        if zeros.size:
            lanes[lanes == 0] = zeros
    else:
        lanes.sort()
    return lanes


def sorted_copy(lanes: np.ndarray, stable: bool = False) -> np.ndarray:
    """Return a C-ordered copy that is sorted along the last axis."""
    return sort_lanes(dense_copy(lanes), stable)


def taken(lanes: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return ``take_along_axis`` for the last axis, by the much quicker flat ``take``."""
    if lanes.size != lanes.shape[-1]:
        order = order + np.arange(0, lanes.size, lanes.shape[-1]).reshape(*lanes.shape[:-1], 1)
    return lanes.take(order, mode="clip")


def _offsets(integers: np.ndarray, least: np.generic) -> np.ndarray:
    """Return the distances from ``least``; those beyond 2**63 are right if read as unsigned."""
    return np.subtract(integers, least, dtype=np.intp, casting="unsafe", order="C")


def _order_by_packing(keys: np.ndarray) -> np.ndarray:
    """Sort each key's leading bits and its index as one integer, three times as fast as argsort."""
    length, least = keys.shape[-1], keys.min()
    index_bits = length.bit_length()
    dropped = (int(keys.max()) - int(least)).bit_length() + index_bits - 64
    packed = _offsets(keys, least).view(np.uint64)
    if dropped > 0:
        packed >>= dropped
    packed <<= index_bits
    packed |= np.arange(length, dtype=np.uint64)
    packed.sort()
    packed &= (1 << index_bits) - 1
    order = packed.view(np.intp)
    if dropped <= 0:
        return order
    ranked = taken(keys, order)
    if (ranked[..., 1:] >= ranked[..., :-1]).all():
        return order
    return taken(order, ranked.argsort(kind="stable"))  # quick, since little is out of place


def _order_by_words(keys: np.ndarray) -> np.ndarray:
    """Order joined keys by one integer sort for each eight bytes, the least significant first."""
    words = np.ascontiguousarray(keys)[..., None].view(">u8").astype(np.uint64)
    *earlier, last = np.moveaxis(words, -1, 0)
    order = stable_order(last)
    for word in reversed(earlier):
        order = taken(order, stable_order(taken(word, order)))
    return order


def stable_order(keys: np.ndarray) -> np.ndarray:
    """Return the stable argsort along the last axis."""
    length, kind = keys.shape[-1], keys.dtype.kind
    if keys.size < _FEW_ELEMENTS or length < _SHORT_LANE:
        return keys.argsort(kind="stable")
    if kind == "S" and keys.itemsize <= _WIDEST_WORDED_KEY:
        return _order_by_words(keys)
    if kind not in "iuf" or (
        kind != "f" and keys.itemsize <= 2
    ):  # NumPy has a radix sort for these
        return keys.argsort(kind="stable")
    return _order_by_packing(ordered_integers(keys))


def _starts_of_runs(ranked: np.ndarray, equal_nan: bool) -> np.ndarray:
    """Return which elements of a sorted vector differ from the one before."""
    is_new = np.ones(len(ranked), bool)
    is_new[1:] = ranked[1:] != ranked[:-1]
    if equal_nan and ranked.dtype.kind in "fc" and np.isnan(ranked[-1:]).any():
        is_new[1:] &= ~np.isnan(ranked[:-1])
    return is_new


class Distinct(NamedTuple):
    """The distinct values in order, how often each occurs, and which one each element is."""

    values: np.ndarray
    counts: np.ndarray
    inverse: np.ndarray


def distinct(values: np.ndarray, equal_nan: bool = True, indexed: bool = False) -> Distinct:
    """Return the distinct values of a flat array; ``inverse`` is empty unless ``indexed``."""
    inverse = np.empty(len(values) if indexed else 0, np.intp)
    if values.dtype.kind in "biu" and len(values):
        least, most = values.min(), values.max()
        if int(most) - int(least) <= len(values):
            return _distinct_by_table(values, least, most, inverse)
    if indexed:
        order = stable_order(values)
        ranked = taken(values, order)
    else:
        ranked = sorted_copy(values)
    is_new = _starts_of_runs(ranked, equal_nan)
    if indexed:
        inverse[order] = is_new.cumsum() - 1
    starts = np.flatnonzero(is_new)
    return Distinct(ranked[starts], np.diff(starts, append=len(values)), inverse)


def _distinct_by_table(
    values: np.ndarray, least: np.generic, most: np.generic, inverse: np.ndarray
) -> Distinct:
    if values.dtype == np.intp and least >= 0 and most <= len(values):  # type: ignore[operator]
        least, offsets = np.intp(0), values
    else:
        offsets = _offsets(values, least)
    table = np.zeros(int(most) - int(least) + 1, np.intp)
    np.add.at(table, offsets, 1)  # unlike bincount, this does not look for the extremes again
    is_present = table > 0
    present = np.flatnonzero(is_present)
    if len(inverse):
        (is_present.cumsum() - 1).take(offsets, out=inverse, mode="clip")
    found = np.add(present, least, dtype=values.dtype, casting="unsafe")
    return Distinct(found, table[present], inverse)


def least_by_label(labels: np.ndarray, indices: np.ndarray, count: int) -> np.ndarray:
    """Return the smallest of the indices that have each of ``count`` labels."""
    least = np.full(count, np.iinfo(np.intp).max)
    np.minimum.at(least, labels, indices)
    return least
