"""Assertions for distributed arrays, which fail on all ranks together."""

from .asserts import assert_allclose, assert_array_equal

__all__ = ["assert_allclose", "assert_array_equal"]
