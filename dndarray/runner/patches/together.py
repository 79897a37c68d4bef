"""Let rank 0 act for all ranks, where they are known to make the same call."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from typing import Any

from communication import MPI_WORLD, MismatchError

from ..callers import Author, author, frames
from ..dispatch import Function, is_main_thread

# What these do concerns their own process: caches, pipes and semaphores.
_OWN_AFFAIRS = {"importlib", "_frozen_importlib", "multiprocessing", "subprocess", "loky"}
_OWN_AFFAIRS |= {"linecache", "communication", "_parallel_backends", "_memmapping_reducer"}


class Manner(Enum):
    """How the ranks make a call."""

    TOGETHER = "all at the same point of the script"
    APART = "all, but each at its own time: in a thread, a child process or a finalizer"
    PRIVATELY = "each for itself, as a library does while it is imported"


class _Thread(threading.local):
    is_private = False


_thread = _Thread()
_have_parted = False


def part_ways() -> None:
    """Wait for other ranks no more: the script has failed."""
    global _have_parted
    _have_parted = True


@contextmanager
def privately() -> Iterator[None]:
    """Suspend the patches."""
    before, _thread.is_private = _thread.is_private, True
    try:
        yield
    finally:
        _thread.is_private = before


def manner() -> Manner:
    """Tell how the current call is made, from the frames between it and the user's code."""
    if _thread.is_private:
        return Manner.PRIVATELY
    is_apart = _have_parted or not is_main_thread()
    for frame in frames():
        name, writer = str(frame.f_globals.get("__name__")), author(frame.f_globals)
        is_apart = is_apart or frame.f_code.co_name == "__del__" or name == "weakref"
        if writer is Author.USER:
            return Manner.APART if is_apart else Manner.TOGETHER
        is_core = writer is Author.OURS and not name.startswith("dndarray.runner")
        if is_core or not _OWN_AFFAIRS.isdisjoint(name.split(".")):
            return Manner.PRIVATELY
    return Manner.APART


def from_first_rank(work: Callable[[], Any]) -> Any:
    """Give all ranks the result or the error of ``work``, which rank 0 runs."""
    result, error = None, None
    if MPI_WORLD.rank == 0:
        try:
            with privately():
                result = work()
        except Exception as caught:
            error = caught
    result, error = MPI_WORLD.bcast((result, error))
    if error is not None:
        raise error
    return result


def once(work: Callable[[], Any], how: Manner) -> Any:
    """Do something to the outside world once: after all ranks have come, and before any goes on."""
    if how is Manner.TOGETHER:
        MPI_WORLD.Barrier()
        return from_first_rank(work)
    return work() if how is Manner.PRIVATELY or MPI_WORLD.rank == 0 else None


def done_once(real: Function) -> Function:
    """Return a function that rank 0 runs for all."""

    @functools.wraps(real)
    def function(*args: Any, **kwargs: Any) -> Any:
        return once(functools.partial(real, *args, **kwargs), manner())

    return function


def agreed(real: Function) -> Function:
    """Return a function that every rank runs, and that gives them all the result of rank 0."""

    @functools.wraps(real)
    def function(*args: Any, **kwargs: Any) -> Any:
        result = real(*args, **kwargs)
        if manner() is not Manner.TOGETHER:
            return result
        theirs, result = MPI_WORLD.bcast((real.__name__, result))
        if theirs != real.__name__:
            raise MismatchError(f"rank {MPI_WORLD.rank} calls {real.__name__}, but rank 0 {theirs}")
        return result

    return function
