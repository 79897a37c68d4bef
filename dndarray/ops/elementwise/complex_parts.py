"""Real and imaginary parts."""

from typing import Any

from ...core.array import DNDarray
from ...core.convert import as_array
from ...core.operation import operation
from ...core.views import view_of
from ..arrays.filled import zeros_like

__all__ = ["imag", "real"]


@operation
def real(val: Any) -> DNDarray:
    """Return a view of the real part. Local."""
    x = as_array(val)
    return view_of(x, x._piece.real, x.layout, x._strides) if x.dtype.kind == "c" else x


@operation
def imag(val: Any) -> DNDarray:
    """Return a view of the imaginary part, and read-only zeros for a real array. Local."""
    x = as_array(val)
    if x.dtype.kind == "c":
        return view_of(x, x._piece.imag, x.layout, x._strides)
    nothing = zeros_like(x)
    return view_of(nothing, nothing._piece, x.layout, nothing._strides, writeable=False)
