"""Libraries whose compiled code opens files, out of sight of the patches in ``files``."""

import functools
import os
import shutil
import tempfile
from contextlib import ExitStack, closing, suppress
from typing import Any

from communication import MPI_WORLD

from ..dispatch import Function
from ..imports import stand_in
from . import files
from .together import Manner, done_once, manner, once, privately

_originals: dict[str, str] = {}  # for the name of each private copy


def _opened(path: Any, mode: str, open_at: Function) -> Any:
    """Return ``open_at(path)``. To write, the other ranks open a private copy instead."""
    how, opened = manner(), []
    if how is Manner.PRIVATELY or not isinstance(path, str | bytes | os.PathLike):
        return open_at(path)
    once(int, how)  # wait until rank 0 has written what came before
    if mode == "r":
        return open_at(path)
    files.note_written(path)
    with privately(), ExitStack() as stack:
        if MPI_WORLD.rank:
            copy = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "copy")
            _originals[copy] = os.fsdecode(path)
            with suppress(OSError):  # rank 0 will find out whether it has to exist
                if mode[0] not in "wx":
                    shutil.copyfile(path, copy)
        once(lambda: opened.append(open_at(path)), how)
        return open_at(copy) if MPI_WORLD.rank else opened[0]


def _patch_h5py(h5py: Any) -> None:
    real, filename = h5py.File.__init__, h5py.File.filename.fget

    @functools.wraps(real)
    def initialise(self: Any, name: Any, mode: str = "r", *args: Any, **kwargs: Any) -> None:
        _opened(name, mode, lambda path: real(self, path, mode, *args, **kwargs))

    h5py.File.__init__ = initialise
    h5py.File.filename = property(lambda self: _originals.get(filename(self), filename(self)))


def _patch_netcdf(netcdf: Any) -> None:
    real = netcdf.Dataset

    def dataset(filename: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        return _opened(filename, mode, lambda path: real(path, mode, *args, **kwargs))

    netcdf.Dataset = stand_in(real, dataset, {})


def _patch_sqlite(sqlite: Any) -> None:
    real = sqlite.connect

    @functools.wraps(real)
    def connect(database: Any, *args: Any, **kwargs: Any) -> Any:
        def open_at(path: Any) -> Any:
            if path is database:
                return real(path, *args, **kwargs)
            connection = real(":memory:", *args, **kwargs)  # it will not write to a removed file
            with closing(real(path)) as copy:
                copy.backup(connection)
            return connection

        is_file = database not in ("", ":memory:") and not kwargs.get("uri")
        return _opened(database, "a", open_at) if is_file else open_at(database)

    sqlite.connect = connect


def _patch_writers(*names: str) -> Function:
    """Return the patch for functions that take what to write, and then where."""

    def by_first_rank(real: Function) -> Function:
        @functools.wraps(real)
        def write(*args: Any, **kwargs: Any) -> Any:
            is_named = isinstance((*args, *kwargs.values(), None, None)[1], str | os.PathLike)
            return (done_once(real) if is_named else real)(*args, **kwargs)

        return write

    def patch(module: Any) -> None:
        vars(module).update({name: by_first_rank(getattr(module, name)) for name in names})

    return patch


ON_IMPORT = {
    "h5py": _patch_h5py,
    "netCDF4": _patch_netcdf,
    "pyarrow.csv": _patch_writers("write_csv"),
    "pyarrow.feather": _patch_writers("write_feather"),
    "pyarrow.parquet": _patch_writers("write_table", "write_to_dataset"),
    "sqlite3": _patch_sqlite,
    "torch": _patch_writers("save"),
}
