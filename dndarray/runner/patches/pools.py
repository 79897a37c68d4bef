"""Pools, whose threads and processes the other ranks cannot keep in step with."""

import functools
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from ..callers import calling_library
from ..dispatch import Function, call, is_main_thread
from ..gathering import Ledger


def _may_hold_split_arrays() -> bool:
    return bool(Ledger.operations) and is_main_thread() and not calling_library()


def _patch_thread_pool(module: Any) -> None:
    real = module.ThreadPoolExecutor.submit

    @functools.wraps(real)
    def submit(self: Any, task: Function, /, *args: Any, **kwargs: Any) -> Future:
        """Once there are split arrays, run the user's tasks at once, in one order on all ranks."""
        if not _may_hold_split_arrays():
            return real(self, task, *args, **kwargs)
        future: Future = Future()
        try:
            future.set_result(task(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future

    module.ThreadPoolExecutor.submit = submit


def _gathering_first(real: Function) -> Function:
    """Gather what the tasks get before one of the pool's threads comes to look at it."""

    @functools.wraps(real)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not _may_hold_split_arrays():
            return real(self, *args, **kwargs)
        listed = tuple(list(each) if isinstance(each, Iterator) else each for each in args)
        return call(real.__qualname__, None, real, (self, *listed), kwargs)

    return method


def _patch_methods(kind: str, *names: str) -> Function:
    def patch(module: Any) -> None:
        pool = getattr(module, kind)
        for name in names:
            setattr(pool, name, _gathering_first(getattr(pool, name)))

    return patch


_MAPS = ("map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered", "apply_async")
ON_IMPORT = {
    "concurrent.futures.process": _patch_methods("ProcessPoolExecutor", "submit"),
    "concurrent.futures.thread": _patch_thread_pool,
    "joblib": _patch_methods("Parallel", "__call__"),
    "multiprocessing.pool": _patch_methods("Pool", *_MAPS),
}
