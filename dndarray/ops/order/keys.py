"""Turn several values into one key that sorts as they do, one after another."""

from collections.abc import Sequence

import numpy as np


def ordered_bytes(values: np.ndarray) -> np.ndarray:
    """Return bytes along a new last axis, whose lexical order is NumPy's order of the values."""
    kind, size = values.dtype.kind, values.itemsize
    if kind == "c":
        # NumPy sorts by which parts are NaN before it looks at the other ones.
        nans = (2 * np.isnan(values.real) + np.isnan(values.imag)).astype(np.uint8)
        return np.concatenate([ordered_bytes(v) for v in (nans, values.real, values.imag)], -1)
    unsigned = np.dtype(f"u{size}")
    sign = unsigned.type(1 << (8 * size - 1))
    if kind == "f":
        bits = np.abs(values).view(unsigned)
        bits = np.where(
            np.isnan(values), ~unsigned.type(0), np.where(values < 0, ~bits ^ sign, bits | sign)
        )
    else:
        bits = values.view(unsigned) ^ sign if kind == "i" else values.view(unsigned)
    return bits.astype(f">u{size}", order="C")[..., None].view(np.uint8)


def joined_key(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Return one key for the bytes along the last axes, the most significant part first."""
    shape, width = parts[0].shape[:-1], sum(part.shape[-1] for part in parts)
    joined = np.zeros((*shape, max(width, 8)), np.uint8)
    np.concatenate(parts, -1, out=joined[..., -width:] if width else joined[..., :0])
    if width <= 8:  # integers sort much faster than strings
        return joined.view(">u8")[..., 0].astype(np.uint64)
    return joined.view(f"S{width}")[..., 0]
