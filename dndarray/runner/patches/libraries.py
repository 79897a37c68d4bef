"""Libraries whose compiled code opens files, or reads an array's memory, out of our sight."""

import functools
import os
import shutil
import tempfile
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from communication import MPI_WORLD

from ..callers import calling_library
from ..dispatch import Function, Held, call, is_main_thread
from ..gathering import Ledger
from ..imports import unswapped
from . import files
from .together import Manner, manner, once, privately


@functools.cache
def _scratch_folder() -> tempfile.TemporaryDirectory:
    class Private(tempfile.TemporaryDirectory):
        _rmtree = staticmethod(privately()(shutil.rmtree))  # type: ignore[assignment]

    return Private()


def _opened(path: Any, mode: str, open_at: Function) -> Any:
    """Return ``open_at(path)``. To write, the other ranks open a private copy instead."""
    how = manner()
    if how is Manner.PRIVATELY or not isinstance(path, str | bytes | os.PathLike):
        return open_at(path)
    if mode == "r":
        once(int, how)  # rank 0 may still be writing it
        return open_at(path)
    files.written.setdefault(os.path.abspath(os.fsdecode(path)), [])
    opened = []
    once(int, how)
    if MPI_WORLD.rank:
        with privately():
            copy = os.path.join(tempfile.mkdtemp(dir=_scratch_folder().name), "copy")
            with suppress(OSError):  # rank 0 will find out whether it has to exist
                if mode[0] not in "wx":
                    shutil.copyfile(path, copy)
    once(lambda: opened.append(open_at(path)), how)
    return open_at(copy) if MPI_WORLD.rank else opened[0]


def _patch_h5py(h5py: Any) -> None:
    real = h5py.File.__init__

    @functools.wraps(real)
    def initialise(self: Any, name: Any, mode: str = "r", *args: Any, **kwargs: Any) -> None:
        _opened(name, mode, lambda path: real(self, path, mode, *args, **kwargs))

    h5py.File.__init__ = initialise


def _patch_netcdf(netcdf: Any) -> None:
    class Dataset(netcdf.Dataset):
        def __init__(self, filename: Any, mode: str = "r", *args: Any, **kwargs: Any) -> None:
            real = super().__init__
            _opened(filename, mode, lambda path: real(path, mode, *args, **kwargs))

    netcdf.Dataset = Dataset


def _patch_sqlite(sqlite: Any) -> None:
    real = sqlite.connect

    @functools.wraps(real)
    def connect(database: Any, *args: Any, **kwargs: Any) -> Any:
        if database in ("", ":memory:") or kwargs.get("uri"):
            return real(database, *args, **kwargs)
        return _opened(database, "a", lambda path: real(path, *args, **kwargs))

    sqlite.connect = connect


def _patch_numba(numba: Any) -> None:
    """Compiled functions get gathered arrays, and the real NumPy."""
    dispatcher = numba.core.registry.CPUDispatcher
    real, real_compile = dispatcher.__call__, dispatcher.compile

    def compile(self: Any, signature: Any) -> Any:
        with unswapped(self.py_func.__globals__):
            return real_compile(self, signature)

    dispatcher.__call__, dispatcher.compile = _gathering(real), compile


def _gathering(real: Function) -> Function:
    @functools.wraps(real)
    def function(*args: Any, **kwargs: Any) -> Any:
        if Held.kind in map(type, (*args, *kwargs.values())):
            return call(real.__qualname__, None, real, args, kwargs)
        return real(*args, **kwargs)

    return function


def _patch_interpolate(interpolate: Any) -> None:
    kind = interpolate.RegularGridInterpolator
    kind.__init__ = _gathering(kind.__init__)


def _patch_torch(torch: Any) -> None:
    torch.from_numpy = _gathering(torch.from_numpy)


def _patch_thread_pool(module: Any) -> None:
    real = module.ThreadPoolExecutor.submit

    @functools.wraps(real)
    def submit(self: Any, task: Function, /, *args: Any, **kwargs: Any) -> Future:
        """Once there are split arrays, run the user's tasks at once, in one order on all ranks."""
        if not Ledger.operations or not is_main_thread() or calling_library():
            return real(self, task, *args, **kwargs)
        future: Future = Future()
        try:
            future.set_result(task(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future

    module.ThreadPoolExecutor.submit = submit


FOR_ARRAYS = {"numba": _patch_numba, "scipy.interpolate": _patch_interpolate, "torch": _patch_torch}
FOR_FILES = {
    "concurrent.futures.thread": _patch_thread_pool,
    "h5py": _patch_h5py,
    "netCDF4": _patch_netcdf,
    "sqlite3": _patch_sqlite,
}
