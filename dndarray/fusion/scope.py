"""The scope in which calls are recorded."""

import atexit
import functools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import Context, copy_context
from typing import Any

import numpy as np

from communication.calls import current
from communication.settings import settings

from ..distarray.array import DNDarray, Elements
from ..distarray.operation import is_deferring, recording
from . import composites, entries, rules
from .recorder import Recorder

__all__ = ["fused"]


_OPERATORS = {
    each: (entries.elementwise, each)
    for each in vars(np).values()
    if isinstance(each, np.ufunc)
    and (each.nout, each.signature) == (1, None)
    and each is not np.power
}
_HOMES = {"norm": "dndarray.linalg."}
_NUMBERS = frozenset({int, float, complex, bool, slice})
_METHODS = {"": rules.ufunc, "outer": composites.ufunc_outer, "reduce": composites.ufunc_reduce}


def _unless_deferring(rule: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return None if is_deferring() else rule(*args, **kwargs)


@functools.lru_cache(maxsize=4096)
def _rule_for(function: Any) -> Callable[..., Any] | None:
    name = function.__name__
    if isinstance(function, functools.partial) and isinstance(function.args[0], np.ufunc):
        rule = _METHODS.get(name.removeprefix(function.args[0].__name__).lstrip("."))
        return rule and functools.partial(rule, function.args[0])
    rule = (rules.RULES | composites.RULES).get(name)
    if not (rule and function.__module__.startswith(_HOMES.get(name, "dndarray.ops."))):
        return None
    return functools.partial(_unless_deferring, rule) if hasattr(function, "may_defer") else rule


class Scope(Recorder):
    """Gets each of the user's calls, and records it or runs it."""

    def __init__(self) -> None:
        super().__init__()
        self.depth = 0  # of ``fused`` blocks
        # NumPy keeps its error state in the context, which is much quicker to compare.
        self._quiet_context: Context | None = None

    def _may_record(self) -> bool:
        context = copy_context()
        try:
            if context == self._quiet_context:
                return True
        except Exception:  # another library's variable, which cannot be compared
            pass
        is_quiet = {*np.geterr().values()} <= {"warn", "ignore"}
        self._quiet_context = context if is_quiet else None
        return is_quiet

    def operate(self, ufunc: np.ufunc, left: Any, right: Any) -> DNDarray | None:
        """Record a binary operator, if that is simple."""
        if current.call is not None or (head := _OPERATORS.get(ufunc)) is None:
            return None
        try:
            is_quiet = copy_context() == self._quiet_context
            if is_quiet and (result := self._tape.repeat(head, left, right)) is not None:
                return result
        except Exception:  # the general way deals with it
            pass
        return self.record(head, (left, right)) if self._may_record() else None

    def __call__(self, function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
        rule = _rule_for(function)
        if rule and self._may_record() and (result := rule(self, *args, **kwargs)) is not None:
            return None if result is True else result
        if self._tapes:
            self._run_for(f"{function.__name__} is not fused", (*args, *kwargs.values()))
        return function(*args, **kwargs)

    def _run_for(self, reason: str, arguments: Iterable[Any]) -> None:
        """Run what a call might use. Its gates would, but not on a rank that skips them."""
        for value in arguments:
            if type(value) is DNDarray:
                self.run(reason, value)
            elif isinstance(value, list | tuple):
                if not _NUMBERS.issuperset(map(type, value)):
                    self._run_for(reason, value)
            elif isinstance(value, dict):
                self._run_for(reason, value.values())
            elif isinstance(value, Elements) or (callable(value) and not isinstance(value, type)):
                self.run(reason)


class _Threads(threading.local):
    def __init__(self) -> None:
        self.scope = Scope()


_threads = _Threads()


@contextmanager
def _fusing(enabled: bool) -> Iterator[None]:
    scope, outer = _threads.scope, recording.scope
    if not enabled:
        scope.finish("fusion was turned off")
    recording.scope = scope if enabled else None
    scope.depth += 1
    try:
        yield
    except BaseException as error:
        if scope.depth == 1 or outer is None:
            _run_after(error, scope)
        raise
    else:
        if scope.depth == 1 or outer is None:
            scope.finish("the scope ended")
    finally:
        scope.depth -= 1
        recording.scope = outer


def _run_after(error: BaseException, scope: Scope) -> None:
    """Run what came before an exception. If only this rank has raised it, that is the news."""
    try:
        scope.finish("an exception left the scope")
    except Exception as later:
        error.add_note(f"The fused operations before this error did not complete: {later!r}")


def fused(function: Any = None, /, *, enabled: bool = True) -> Any:
    """Record the operations in a function or a ``with`` block, and run them as fused loops.

    They run when something needs a value, and at the end of the outermost scope. Inside, reading
    ``larray`` or a Python number counts as a collective call. With ``enabled=False``, the block
    is eager, also within another scope.

    Examples
    --------
    >>> @dnd.fused
    ... def smooth(u):
    ...     u[1:-1] = (u[:-2] + u[2:]) / 2
    >>> u = dnd.array([0.0, 4.0, 2.0, 0.0], split=0)
    >>> smooth(u)
    >>> with dnd.fused():
    ...     energy = (u * u).sum()
    >>> float(energy)
    5.0
    """
    if function is None:
        return _fusing(enabled)
    if not callable(function):
        raise TypeError(f"fused takes a function or nothing, but got {type(function).__name__}")
    return _fusing(enabled)(function)


def _finish_program() -> None:
    """Take part in what another rank may be waiting for, as when it alone prints a last sum."""
    if not hasattr(sys, "last_value"):
        _threads.scope.finish("the program ended")


if settings.fuse:
    recording.scope = _threads.scope
    atexit.register(_finish_program)
