"""The operators, methods and attributes of a split array that follow from NumPy's own."""

import operator
from typing import Any

import numpy as np

from ..distarray.array import DNDarray
from .counterparts import VIEWS
from .dispatch import Function, Held, call

_FACTS = ("dtype", "itemsize", "nbytes", "ndim", "size", "strides")
_GATHERS = ("tobytes", "tolist")
_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
_BITWISE = ("and", "or", "xor", "lshift", "rshift")


def _method(name: str) -> Function:
    ours = None if name in _GATHERS else getattr(DNDarray, name, None)
    theirs, label, is_view = getattr(np.ndarray, name), f"ndarray.{name}", name in VIEWS
    return lambda *args, **kwargs: call(label, ours, theirs, args, kwargs, is_view)


def _operator(name: str, side: str = "") -> Function:
    """Return an operator's method: the plain one, the reflected ("r") or the in-place ("i")."""
    ours, label = getattr(DNDarray, f"__{side}{name}__"), f"ndarray.__{side}{name}__"
    apply = getattr(operator, f"__{side.strip('r')}{name}__", divmod)
    theirs = (lambda x, other: apply(other, x)) if side == "r" else apply

    def method(self: Held, other: Any) -> Any:
        if side != "i" and _comes_first(other):
            return NotImplemented
        return call(label, ours, theirs, (self, other), {})

    return method


def _comes_first(other: Any) -> bool:
    """Return whether NumPy would leave an operator to this operand."""
    if hasattr(type(other), "__array_ufunc__"):
        return other.__array_ufunc__ is None
    return getattr(other, "__array_priority__", 0) > 0


def _attribute(name: str) -> property:
    read = operator.attrgetter(name)
    ours = read if name in VIEWS else None

    def write(x: Any, value: Any) -> None:
        setattr(x, name, value)

    return property(
        lambda self: call(f"ndarray.{name}", ours, read, (self,), {}, True),
        lambda self, value: call(f"ndarray.{name}", write, write, (self, value), {}),
    )


def _conversion(convert: Function) -> Function:
    return lambda self: convert(self._stand_in())


def complete(kind: type, left_out: tuple[str, ...]) -> None:
    """Give the class the rest of what ``numpy.ndarray`` has."""
    members: dict[str, Any] = {n: property(operator.attrgetter(f"_array.{n}")) for n in _FACTS}
    for name in dir(np.ndarray):
        if name[0] != "_" and name not in (*members, *left_out) and not hasattr(kind, name):
            members[name] = (_method if callable(getattr(np.ndarray, name)) else _attribute)(name)
    for name in _BINARY + _BITWISE:
        members |= {f"__{side}{name}__": _operator(name, side) for side in ("", "r", "i")}
    for name in ("divmod", "eq", "ne", "lt", "le", "gt", "ge"):
        members[f"__{name}__"] = _operator(name)
    members["__rdivmod__"] = _operator("divmod", "r")
    for name in ("neg", "pos", "abs", "invert", "contains", "copy"):
        members[f"__{name}__"] = _method(f"__{name}__")
    for convert in (bool, int, float, complex, operator.index):
        members[f"__{convert.__name__}__"] = _conversion(convert)
    for name, member in members.items():
        setattr(kind, name, member)
