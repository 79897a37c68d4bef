"""Dtypes, constants and the questions asked of them. They are NumPy's own, and all is local."""

from typing import Any

import numpy as np

from ...distarray.array import DNDarray
from ...distarray.operation import operation

_FROM_NUMPY = """
    bool bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64
    complex128 byte short intc int_ long longlong intp ubyte ushort uintc uint ulong ulonglong uintp
    half single double csingle cdouble generic number integer signedinteger unsignedinteger inexact
    floating complexfloating dtype isdtype issubdtype promote_types errstate geterr seterr
    e euler_gamma inf nan newaxis pi True_ False_ exceptions s_ index_exp ndindex dtypes typing
    datetime64 timedelta64 datetime_data
    binary_repr base_repr format_float_positional format_float_scientific
""".split()  # noqa: SIM905
globals().update({name: getattr(np, name) for name in _FROM_NUMPY})

__all__ = ["can_cast", "common_type", "finfo", "iinfo", "min_scalar_type", "ndarray", "result_type"]
__all__ += _FROM_NUMPY

ndarray = DNDarray


def _dtype_of(value: Any) -> Any:
    return value.dtype if isinstance(value, DNDarray | np.ndarray) else value


def result_type(*arrays_and_dtypes: Any) -> np.dtype:
    """Return the dtype to which NumPy's rules promote the arguments."""
    return np.result_type(*map(_dtype_of, arrays_and_dtypes))


def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    """Return whether the rule ``casting`` allows a cast from a dtype, or from that of an array."""
    return np.can_cast(_dtype_of(from_), to, casting)


def common_type(*arrays: Any) -> type:
    """Return the inexact scalar type that can stand for all the arrays."""
    return np.common_type(*(np.empty(0, x.dtype) for x in arrays))


@operation
def min_scalar_type(a: Any, /) -> np.dtype:
    """Return the smallest dtype that holds a scalar, and for other arrays their own."""
    if not isinstance(a, DNDarray):
        return np.min_scalar_type(a)
    return a.dtype if a.ndim else np.min_scalar_type(a.item())


def finfo(dtype: Any, /) -> np.finfo:
    """Return the limits of a floating-point dtype, or of that of an array."""
    return np.finfo(_dtype_of(dtype))


def iinfo(int_type: Any, /) -> np.iinfo:
    """Return the limits of an integer dtype, or of that of an array."""
    return np.iinfo(_dtype_of(int_type))
