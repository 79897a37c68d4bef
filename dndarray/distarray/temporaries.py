"""Find results that the next operator uses up, so that ``a * b + a`` needs one new buffer.

NumPy counts references for this, which only C code can do safely. Here the caller's bytecode shows
that a result goes from one operator straight into another, with no name and no container between.
"""

import dis
from collections.abc import Sequence
from functools import lru_cache
from types import CodeType, FrameType

from .state import ArrayState

_OPERATOR = "BINARY_OP"
_PURE_PUSHES = (
    "LOAD_FAST",
    "LOAD_CONST",
    "LOAD_SMALL_INT",
    "LOAD_NAME",
    "LOAD_GLOBAL",
    "LOAD_DEREF",
)
_JUMPS = frozenset(dis.hasjrel)
_LONGEST_OPERAND = 64  # instructions

SPARE = "spare"


def _user_of(following: Sequence[dis.Instruction]) -> tuple[int, int] | None:
    """Return the offset of the operator that takes the top of the stack, and as which operand."""
    above = 0
    for step in following:
        if step.opname == _OPERATOR and above <= 1:
            return step.offset, 1 - above
        may_keep_it = step.opcode in _JUMPS or step.opname in ("COPY", "SWAP")
        if may_keep_it or not (above or step.opname.startswith(_PURE_PUSHES)):
            return None
        above += dis.stack_effect(step.opcode, step.arg)
        if above <= 0:
            return None
    return None


@lru_cache(maxsize=256)
def _users(code: CodeType) -> dict[int, tuple[int, int] | None]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    return {
        step.offset: _user_of(steps[i + 1 : i + 1 + _LONGEST_OPERAND])
        for i, step in enumerate(steps)
        if step.opname == _OPERATOR
    }


def note_result(result: ArrayState, caller: FrameType) -> None:
    """Record on an operator's new result which later operator will be its only user."""
    if user := _users(caller.f_code).get(caller.f_lasti):
        result._fate = caller.f_code, *user


def note_operands(operands: Sequence[object], caller: FrameType) -> None:
    """Mark as SPARE the operands whose only user is the operator that ``caller`` is running."""
    for side, operand in enumerate(operands):
        if isinstance(operand, ArrayState) and hasattr(operand, "_fate"):
            is_due = operand._fate == (caller.f_code, caller.f_lasti, side)
            operand._fate = SPARE if is_due else None
