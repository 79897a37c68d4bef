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
from ..patterns.elementwise import apply_ufunc
from . import entries, rules
from .recorder import Recorder

__all__ = ["fused"]


@functools.cache
def _rule_for(function: Any) -> Callable[..., Any] | None:
    if getattr(function, "func", None) is apply_ufunc:
        return functools.partial(rules.ufunc, function.args[0])
    is_ours = getattr(function, "__module__", "").startswith("dndarray.ops.")
    return rules.RULES.get(function.__name__) if is_ours else None


class Scope(Recorder):
    """Gets each of the user's calls, and records it or runs it."""

    def __init__(self) -> None:
        super().__init__()
        self.depth = 0  # of ``fused`` blocks
        self._context: Context | None = None
        self._records = True

    def _may_record(self) -> bool:
        # NumPy keeps its error state in the context, which is much quicker to compare.
        context = copy_context()
        try:
            if context == self._context:
                return self._records
        except Exception:  # another library's variable, which cannot be compared
            pass
        self._context = context
        self._records = {*np.geterr().values()} <= {"warn", "ignore"}
        return self._records

    def operate(self, ufunc: np.ufunc, left: Any, right: Any) -> DNDarray | None:
        """Record a binary operator, if that is simple."""
        if current.call is not None or ufunc in _INDIRECT or not self._may_record():
            return None
        return self.record((entries.elementwise, ufunc), (left, right))

    def __call__(self, function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
        if (rule := _rule_for(function)) is not None and self._may_record() and not is_deferring():
            if (result := rule(self, *args, **kwargs)) is not None:
                return None if result is True else result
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


_INDIRECT = frozenset({np.power, np.matmul, np.divmod})
_NUMBERS = frozenset({int, float, complex, bool, slice})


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
