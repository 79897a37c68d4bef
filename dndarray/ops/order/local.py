"""Kernels that order the elements of one piece, built on NumPy's vectorised unstable sorts."""

from typing import NamedTuple

import numpy as np

from communication.buffers import dense_copy

_SHORT_LANE = 1024  # below this, NumPy's stable argsort beats several vectorised passes


def sort_lanes(lanes: np.ndarray, stable: bool = False) -> np.ndarray:
    """Sort along the last axis in place, and return the array."""
    kind = lanes.dtype.kind
    if lanes.itemsize == 1 or (stable and kind == "c"):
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


def _offsets(integers: np.ndarray, least: np.generic) -> np.ndarray:
    """Return the distances from ``least``, which must fit an index."""
    return np.subtract(integers, least, dtype=np.intp, casting="unsafe", order="C")


def _order_by_packing(labels: np.ndarray, indices: np.ndarray, bits: int) -> np.ndarray:
    """Return the indices ordered by label and then by index, by sorting both in one integer."""
    labels <<= bits
    labels |= indices
    labels.sort()
    labels &= (1 << bits) - 1
    return labels


def stable_order(keys: np.ndarray) -> np.ndarray:
    """Return the stable argsort along the last axis."""
    length, kind = keys.shape[-1], keys.dtype.kind
    is_radix_sorted = kind in "iu" and keys.itemsize <= 2
    if is_radix_sorted or kind not in "iuf" or not keys.size or not _SHORT_LANE <= length < 2**31:
        return keys.argsort(kind="stable")
    bits = length.bit_length()
    if kind != "f" and int(keys.max()) - int(least := keys.min()) < 1 << (63 - bits):
        return _order_by_packing(_offsets(keys, least), np.arange(length), bits)
    order = keys.argsort()
    is_new = _starts_of_runs(np.take_along_axis(keys, order, -1), equal_nan=True)
    return order if is_new.all() else _order_by_packing(is_new.cumsum(-1), order, bits)


def _starts_of_runs(ranked: np.ndarray, equal_nan: bool) -> np.ndarray:
    """Return which elements of sorted lanes differ from the one before."""
    is_new = np.ones(ranked.shape, bool)
    is_new[..., 1:] = ranked[..., 1:] != ranked[..., :-1]
    if equal_nan and ranked.dtype.kind in "fc" and np.isnan(ranked[..., -1:]).any():
        is_new[..., 1:] &= ~np.isnan(ranked[..., :-1])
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
        ranked = values[order]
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
    table = np.bincount(offsets)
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
