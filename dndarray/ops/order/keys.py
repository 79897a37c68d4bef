"""Turn several values into one key that sorts as they do, one after another."""

from collections.abc import Sequence

import numpy as np


def ordered_integers(values: np.ndarray) -> np.ndarray:
    """Return integers that sort as real values do: the zeros are equal, and NaN is last."""
    if values.dtype.kind != "f":
        return values
    signed = np.iinfo(f"i{values.itemsize}")
    bits = np.abs(values, order="C").view(signed.dtype)
    # Magnitudes are ordered as their bits are, and those of every NaN exceed infinity's.
    np.minimum(bits, np.array(np.inf, values.dtype).view(signed.dtype) + 1, out=bits)
    is_negative = values < 0
    if is_negative.any():
        bits *= 1 - 2 * is_negative.view(np.int8)
    return bits


def ordered_bytes(values: np.ndarray) -> np.ndarray:
    """Return bytes along a new last axis, whose lexical order is NumPy's order of the values."""
    if values.dtype.kind == "c":
        # NumPy sorts by which parts are NaN before it looks at the other ones.
        nans = (2 * np.isnan(values.real) + np.isnan(values.imag)).astype(np.uint8)
        return np.concatenate([ordered_bytes(v) for v in (nans, values.real, values.imag)], -1)
    integers = ordered_integers(values)
    codes = integers.astype(f">u{values.itemsize}", order="C")[..., None].view(np.uint8)
    if integers.dtype.kind == "i":
        codes[..., 0] ^= 0x80
    return codes


def joined_key(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Return one key for the bytes along the last axes, the most significant part first."""
    shape, width = parts[0].shape[:-1], sum(part.shape[-1] for part in parts)
    padded = 8 * max(-(-width // 8), 1)
    joined = np.zeros((*shape, padded), np.uint8)
    np.concatenate(parts, -1, out=joined[..., padded - width :])
    if padded == 8:  # integers sort much faster than strings
        return joined.view(">u8")[..., 0].astype(np.uint64)
    return joined.view(f"S{padded}")[..., 0]
