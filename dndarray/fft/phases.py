"""Roots of unity for long transforms. Angles are reduced as integers, so that no digit is lost."""

import math

import numpy as np

from ..backend import Piece


def roots(turns: Piece, n: int, sign: int) -> Piece:
    """Return ``exp(sign * 2j * pi * turns / n)`` for whole numbers from 0 to ``n``."""
    angles = np.where(2 * turns > n, turns - n, turns) * (sign * 2 * math.pi / n)
    result = np.empty(angles.shape, np.complex128, like=angles)
    np.cos(angles, out=result.real)
    np.sin(angles, out=result.imag)
    return result


def squares_modulo(values: Piece, modulus: int) -> Piece:
    """Return ``values ** 2 % modulus`` exactly, also where the squares overflow 64 bits."""
    # The rounded quotient is close, so the difference is small, and wrapping does not harm it.
    quotients = (values.astype(np.float64) ** 2 / modulus).astype(np.int64)
    return (values * values - quotients * modulus) % modulus


def largest_factor(n: int) -> int:
    """Return the largest divisor of ``n`` that does not exceed its square root."""
    candidates = np.arange(1, math.isqrt(n) + 1)
    return int(candidates[n % candidates == 0][-1])


def smooth_length(least: int) -> int:
    """Return a length from ``least`` up, and close to it, that has only small prime factors."""
    return min(odd << (-(-least // odd) - 1).bit_length() for odd in (1, 3, 5, 9, 15, 25, 27, 45))
