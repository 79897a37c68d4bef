"""Where to end a long tape, so that a loop gives the same tapes and kernels again and again."""

from collections.abc import Sequence

from .graph import Operation, Slice, Value, values_up_to

# A tape of the first length ends between two steps of a stencil, and of the second in any case.
_LONG, _TOO_LONG = 384, 576
# A tape keeps its operands alive. Beyond some bytes, they may be a few times the largest of them.
_HELD_BYTES, _HELD = 2**27, 8


def _shifted_base(value: Value) -> Value | None:
    if isinstance(value, Operation):
        return value.arrays[0].base if value.shifts else None
    return (
        value.base
        if isinstance(value, Slice) and value.home.layout.size < value.base.home.layout.size
        else None
    )


def _starts_a_step(entry: Value, earlier: Sequence[Value]) -> bool:
    """Return whether this is the first shifted read of something that the tape has computed."""
    base = _shifted_base(entry)
    done = [each for each in earlier if isinstance(each, Operation)]
    if (
        base is None
        or not done
        or (done[-1].makes_array and not all(each.makes_array for each in done))
    ):
        return False
    for each in reversed(earlier):
        if isinstance(each, Operation) and each.target.base is base:
            return True
        if _shifted_base(each) is base:
            return False
    return False


def _ends_a_period(earlier: Sequence[Value]) -> bool:
    """Return whether the tape is a whole number of turns of a loop, so that the next is alike."""
    names = [each.name for each in earlier if isinstance(each, Operation)]
    tail = names[len(names) // 4 :]
    period = next((p for p in range(1, len(tail) // 2) if tail[p:] == tail[:-p]), 1)
    return not len(names) % period or len(earlier) >= 2 * _TOO_LONG


def ends_tape(entry: Value, may_start_a_step: bool) -> bool:
    """Return whether what comes before an entry is to be run first."""
    before = entry.before
    if isinstance(before, Value) and before.held_bytes > max(_HELD_BYTES, _HELD * before.largest):
        return True
    if entry.slot < _LONG:
        return False
    earlier = values_up_to(entry)[:-1]
    if may_start_a_step and _starts_a_step(entry, earlier):
        return True
    return len(earlier) >= _TOO_LONG and _ends_a_period(earlier)
