"""Files: rank 0 changes them, and the others write to scratch files that nobody reads."""

import fcntl
import functools
import os
import shutil
import subprocess
import tempfile
from builtins import open as real_open
from contextlib import suppress
from os import open as real_os_open
from os import stat as real_stat
from tempfile import NamedTemporaryFile
from typing import Any

from communication import MPI_WORLD

from ..dispatch import Function
from .together import Manner, done_once, manner, once, privately

_CHANGES = {
    os: "chmod chown link makedirs mkdir mkfifo remove removedirs rename renames replace rmdir "
    "symlink system truncate unlink utime",
    shutil: "copy copy2 copyfile copytree make_archive move rmtree unpack_archive",
    tempfile: "mkdtemp",
}
_COMMANDS = ("call", "check_call", "check_output", "getoutput", "getstatusoutput", "run")
SWAPS = {"subprocess": {name: done_once(getattr(subprocess, name)) for name in _COMMANDS}}

# Writes to an open file are not collective, so whoever looks at it waits for rank 0 first.
# These are such files, each with rank 0's descriptors for it.
_written: dict[str, list[int]] = {}


def _name(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path))


def note_written(path: Any, *descriptors: int) -> None:
    """Record that rank 0 has opened a file to write."""
    _written[_name(path)] = [*_written.get(_name(path), [])[-3:], *descriptors]


def _is_written(path: Any) -> bool:
    return (
        bool(_written) and isinstance(path, str | bytes | os.PathLike) and _name(path) in _written
    )


def _is_still_open(name: str) -> bool:
    for descriptor in _written.get(name, ()):
        with suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), real_stat(name)):
                return True
    return False


def _scratch(name: str, flags: int) -> int:
    """Return a nameless file that acts as ``name`` would, if opened with ``flags``."""
    with privately(), tempfile.TemporaryFile() as file:
        with suppress(OSError):  # then it is new, or on another node
            if flags & os.O_WRONLY and not flags & os.O_TRUNC:
                file.truncate(real_stat(name).st_size)
            elif not flags & os.O_TRUNC:
                with real_open(name, "rb") as source:
                    shutil.copyfileobj(source, file)
        file.seek(0)
        fcntl.fcntl(file, fcntl.F_SETFL, flags & os.O_APPEND)
        return os.dup(file.fileno())


def _open_to_read(name: str, flags: int, real: Function) -> int:
    if not once(lambda: _is_still_open(name), Manner.TOGETHER):
        del _written[name]
        return real()
    # Rank 0 may write on while the others are still reading.
    descriptor = _scratch(name, flags) if MPI_WORLD.rank else real()
    MPI_WORLD.Barrier()
    return descriptor


def _open_to_write(name: str, flags: int, real: Function, how: Manner) -> int:
    descriptor = once(real, how)
    if MPI_WORLD.rank:
        descriptor = _scratch(name, flags)
    note_written(name, descriptor)
    if how is Manner.TOGETHER and not flags & (os.O_TRUNC | os.O_EXCL):
        MPI_WORLD.Barrier()  # rank 0 must not add to what the others are copying
    return descriptor


@functools.wraps(real_os_open)
def _os_open(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
    real = functools.partial(real_os_open, path, flags, mode, dir_fd=dir_fd)
    writes = flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
    if not writes and not _is_written(path):
        return real()
    name, how = _name(path), manner()
    is_device = name.startswith(("/dev/", "/proc/")) and not name.startswith("/dev/shm/")
    if how is Manner.PRIVATELY or is_device:
        return real()
    if writes:
        return _open_to_write(name, flags, real, how)
    return _open_to_read(name, flags, real) if how is Manner.TOGETHER else real()


@functools.wraps(real_open)
def _open(file: Any, *args: Any, **options: Any) -> Any:
    if len(args) < 7 and options.get("opener") is None:
        options["opener"] = lambda path, flags: _os_open(path, flags, 0o666)
    return real_open(file, *args, **options)


@functools.wraps(real_stat)
def _stat(path: Any, **options: Any) -> os.stat_result:
    if _is_written(path) and manner() is Manner.TOGETHER:
        return once(lambda: real_stat(path, **options), Manner.TOGETHER)
    return real_stat(path, **options)


@functools.wraps(NamedTemporaryFile)
def _named_temporary_file(*args: Any, **options: Any) -> Any:
    if MPI_WORLD.rank and manner() is Manner.TOGETHER:
        options["delete"] = False
    return NamedTemporaryFile(*args, **options)


def patches() -> dict[Function, Function]:
    """Return the patch for each function."""
    tempfile.gettempdir()  # its first call tries to write, which each rank does for itself
    changes = [getattr(module, n) for module, names in _CHANGES.items() for n in names.split()]
    return {real: done_once(real) for real in changes} | {
        real_open: _open,
        real_os_open: _os_open,
        real_stat: _stat,
        NamedTemporaryFile: _named_temporary_file,
    }
