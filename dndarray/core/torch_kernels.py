"""Torch kernels that give NumPy's results."""

from collections.abc import Callable
from typing import Any


def torch_kernel(function: Callable[..., Any], args: tuple, options: dict) -> Any:
    """Return the result of a NumPy function on tensors, or None to use the host fallback."""
    return None
