"""Open and replace files so that a failure reaches every rank and harms nothing."""

import errno
import importlib
import os
import secrets
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import TypeVar, cast

from communication import Communicator

T = TypeVar("T")

_SLOW_TO_FREE = 2**26  # bytes


def library(name: str, extra: str) -> ModuleType:
    """Import a format's library, or say how to install it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(
            f"this file format needs {name}, which could not be imported ({error}). "
            f"Install the `{extra}` extra: pip install 'dndarray[{extra}]'"
        ) from error


def system_error(number: int, path: Path) -> OSError:
    """Return the error that the system gives for ``path``, such as FileNotFoundError."""
    return OSError(number, os.strerror(number), str(path))


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name into errors that lack it, such as those of a codec or a full disk."""
    try:
        yield
    except (OSError, ValueError, RuntimeError) as error:
        if isinstance(error, OSError) and error.errno and error.filename is None:
            error.filename = str(path)
        elif error.args == (str(error),) and path.name not in str(error):
            error.args = (f"{path}: {error}",)
        raise


def on_first_rank(comm: Communicator, work: Callable[[], T]) -> T:
    """Run ``work`` on rank 0, and give all ranks its result or its error."""
    with comm.together():
        result = work() if comm.rank == 0 else None
    return cast(T, comm.bcast(result))


@contextmanager
def opened_by_all(comm: Communicator, resource: AbstractContextManager[T]) -> Iterator[T]:
    """Enter and leave ``resource`` on every rank. None goes on before all have left it."""
    with ExitStack() as stack:
        with comm.together():
            value = stack.enter_context(resource)
        yield value
        with comm.together():  # a network file system reports a full disk on closing
            stack.close()


@contextmanager
def _open_to_write(path: Path, sync: bool) -> Iterator[int]:
    try:
        descriptor = os.open(path, os.O_WRONLY)
    except FileNotFoundError:
        raise FileNotFoundError(
            f"the file that rank 0 made in {path.parent} is not visible here. "
            "Save to a file system that all ranks share"
        ) from None
    try:
        yield descriptor
        if sync:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def open_shared(path: Path, comm: Communicator, sync: bool = False) -> AbstractContextManager[int]:
    """Give each rank a descriptor for writing to a file that exists."""
    return opened_by_all(comm, _open_to_write(path, sync))


def draft_beside(path: Path) -> Path:
    """Return an unused name in the directory of ``path``, if that can be written."""
    if not path.parent.is_dir():
        raise system_error(errno.ENOTDIR if path.parent.exists() else errno.ENOENT, path)
    if not all(os.access(each, os.W_OK) for each in (path.parent, path) if each.exists()):
        raise system_error(errno.EACCES, path)
    return path.with_name(f".{path.name[:48]}.{secrets.token_hex(8)}.partial")


def _begin(path: Path) -> Path:
    if path.is_dir():
        raise system_error(errno.EISDIR, path)
    if path.exists() and not path.is_file():
        raise OSError(f"{path} is not a regular file, so it cannot be replaced")
    draft = draft_beside(path)
    try:
        # The draft of a private file is private from the start.
        draft.touch(path.stat().st_mode & 0o777 | 0o600 if path.exists() else 0o666, False)
    except OSError as error:
        raise system_error(error.errno or errno.EIO, path) from None
    return draft


def _publish(draft: Path, path: Path) -> None:
    old = None
    with suppress(FileNotFoundError):
        shutil.copymode(path, draft)
        if path.stat().st_size > _SLOW_TO_FREE and os.access(path, os.R_OK):
            old = os.open(path, os.O_RDONLY)
    try:
        os.replace(draft, path)
    finally:
        if old is not None:  # its last close frees the old file, for which no rank need wait
            threading.Thread(target=os.close, args=(old,)).start()


@contextmanager
def replacing(path: Path, comm: Communicator) -> Iterator[Path]:
    """Give all ranks an empty file, which takes the place of ``path`` if none of them fails."""
    path = Path(os.path.realpath(path))
    draft = on_first_rank(comm, lambda: _begin(path))
    try:
        yield draft
        with comm.together():
            if comm.rank == 0:
                _publish(draft, path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
