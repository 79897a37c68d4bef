"""Let ``a * b + a`` put the sum in the memory of the product, which saves a pass over memory.

As in NumPy, an operand with a single reference is about to go. But that reference might be a
container's, so the operand must also come from an earlier operator in the same line. This chooses
memory only, and never what is sent.
"""

from collections.abc import Callable, Sequence
from sys import getrefcount
from types import FrameType
from typing import Any

from .state import ArrayState
from .storage import Storage

SPARE = "spare"


class _Probe:
    def __add__(self, other: object) -> int:
        return getrefcount(self)


def _references_of_a_temporary() -> int:
    """Return what an operator method counts, or zero if a variable would count the same."""
    named = _Probe()
    return _Probe() + 0 if _Probe() + 0 < named + 0 else 0


_TEMPORARY = _references_of_a_temporary()


class _UsedUp(Storage):
    def refresh(self, is_collective: bool = True) -> None:
        raise ValueError(
            "this array was taken for a temporary, and another result now has its memory. "
            "Give it a name before you put it in a container."
        )


_USED_UP = _UsedUp()
_USED_UP.stale = True


def _is_spare(x: ArrayState, caller: FrameType) -> bool:
    if x._storage is not None:
        return False
    code, line, place = getattr(x, "_fate", None) or (None, 0, 0)
    is_fresh = code is caller.f_code and line == caller.f_lineno and place < caller.f_lasti
    return is_fresh and getrefcount(x._piece) == 2


def with_spares(
    apply: Callable[..., Any], operands: Sequence[Any], counts: Sequence[int], caller: FrameType
) -> Any:
    """Return an operator's ``apply(*operands)``, given the reference counts of its operands."""
    spares = []
    for side, x in enumerate(operands):
        if counts[side] == _TEMPORARY and isinstance(x, ArrayState) and _is_spare(x, caller):
            x._fate = SPARE
            spares.append(x)
    try:
        result = apply(*operands)
    finally:
        for x in spares:
            x._fate = None
    if isinstance(result, ArrayState):
        result._fate = caller.f_code, caller.f_lineno, caller.f_lasti
        for x in spares:
            if x._piece is result._piece:
                x._storage = _USED_UP
    return result
