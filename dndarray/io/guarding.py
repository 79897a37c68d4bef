"""Open files so that a failure reaches every rank, and names the file."""

import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import TypeVar, cast

from communication import Communicator

T = TypeVar("T")

DRAFT_SUFFIX = ".partial"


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
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        if isinstance(error, OSError) and error.errno:
            if error.filename is None or DRAFT_SUFFIX in str(error.filename):
                error.filename = str(path)
                del error.filename2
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
    stack = ExitStack()
    try:
        with comm.together():
            value = stack.enter_context(resource)
        yield value
        with comm.together():  # a network file system reports a full disk on closing
            stack.close()
    finally:
        with suppress(OSError):  # it must not take the place of the error that all ranks share
            stack.close()


@contextmanager
def _open_to_write(path: Path, sync: bool) -> Iterator[int]:
    try:
        descriptor = os.open(path, os.O_RDWR)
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
