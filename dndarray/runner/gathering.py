"""Gather a split array for code that needs NumPy's own, and carry back what that code writes."""

import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import ClassVar

import numpy as np

from communication.node import node

from ..distarray.array import DNDarray
from .callers import calling_library, user_place
from .options import options

_SURELY_FITS = 2**26
_LATEST_LOANS = 8
_CONTROL_GROUPS = Path("/sys/fs/cgroup")


class GatherError(RuntimeError):
    """A gather that ``--strict`` forbids."""


@dataclass
class _Loan:
    array: DNDarray
    whole: np.ndarray
    checksum: int = 0
    operation: int = -1  # the count at which the copy was up to date

    def write_back(self) -> None:
        # All ranks have run the same code on equal copies, so they decide alike.
        before, self.checksum = self.checksum, _checksum(self.whole)
        if self.checksum != before and self.array.flags.writeable:
            self.array[...] = self.whole
            Ledger.operations += 1


class Ledger:
    """The count of operations on split arrays, and the gathered copies that may get written."""

    operations = 0
    loans: ClassVar[dict[int, _Loan]] = {}


_warned: set[tuple[str, int]] = set()
_postponed: list[list[tuple[str, str]]] = []


@contextmanager
def warning_afterwards() -> Iterator[None]:
    """Warn at the end of the block, and not at all if it raises."""
    _postponed.append([])
    try:
        yield
    finally:
        warnings = _postponed.pop()
    for warning in warnings:
        warn_once(*warning)


def warn_once(category: str, text: str) -> None:
    """Warn once for each of the user's lines, whatever filters the script has for its own."""
    if _postponed:
        _postponed[-1].append((category, text))
    elif (place := user_place()) not in _warned:
        _warned.add(place)
        sys.stdout.flush()
        print("{}:{}: {}: {}".format(*place, category, text), file=sys.stderr, flush=True)


def _size(nbytes: float) -> str:
    power = min((len(str(int(nbytes))) - 1) // 3, 4)
    return f"{nbytes / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"


def _free_bytes() -> float:
    """Return the memory that Linux still has for this node's ranks, within the job's limit."""
    free = [float("inf")]
    with suppress(OSError):
        listing = Path("/proc/meminfo").read_text()
        free += [1024 * int(n) for n in re.findall(r"MemAvailable:\s*(\d+)", listing)]
        own = Path(Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip())
        for group in (_CONTROL_GROUPS / each for each in (own, *own.parents)):
            with suppress(OSError, ValueError):  # a group without a limit says "max"
                used = re.findall(r"^anon (\d+)", (group / "memory.stat").read_text(), re.M)
                free.append(int((group / "memory.max").read_text()) - sum(map(int, used)))
    return min(free)


def whole_copy(x: DNDarray) -> np.ndarray:
    """Return all of ``x`` as a new NumPy array, in the memory order that it has."""
    is_fortran = x.ndim > 1 and x.flags.f_contiguous and not x.flags.c_contiguous
    return x.T.numpy().T if is_fortran else x.numpy()


def gathered(x: DNDarray, purpose: str) -> np.ndarray:
    """Return :func:`whole_copy`. That of a large array is announced, or else refused."""
    if x.nbytes < options.smallest:
        return whole_copy(x)
    purpose = calling_library() or purpose
    what = f"{purpose} needs all {_size(x.nbytes)} of a split {x.dtype} array of shape {x.shape}"
    if options.strict:
        raise GatherError(f"{what} on every rank, which --strict forbids")
    advice = "Pass it a part or a summary of the array, or use a function that dndarray has"
    if x.nbytes > _SURELY_FITS:
        room = min(x.comm.allgather(_free_bytes() / node.size))
        if x.nbytes > room:
            raise MemoryError(f"{what} on every rank, but one has room for {_size(room)}. {advice}")
    with suppress(MemoryError):
        whole = whole_copy(x)
        warn_once("GatherWarning", f"{what}, so every rank gathers it")
        return whole
    raise MemoryError(f"{what} on every rank, but that does not fit in memory. {advice}")


def _checksum(whole: np.ndarray) -> int:
    return zlib.crc32(whole.ravel("K").view(np.uint8).data)


def _write_back_latest() -> None:
    """Let a new copy show what has been written to others, without a pass over thousands."""
    for loan in islice(reversed(Ledger.loans.values()), _LATEST_LOANS):
        loan.write_back()


def lent(x: DNDarray, purpose: str) -> np.ndarray:
    """Return a gathered copy, whose changes reach ``x`` until :func:`settle`."""
    _write_back_latest()
    if (loan := Ledger.loans.get(id(x))) is None or not loan.whole.flags.writeable:
        loan = Ledger.loans[id(x)] = _Loan(x, gathered(x, purpose))
        loan.whole.flags.writeable = x.flags.writeable
    elif loan.operation == Ledger.operations:
        return loan.whole
    else:
        loan.write_back()
        loan.whole[...] = gathered(x, purpose)
    loan.checksum, loan.operation = _checksum(loan.whole), Ledger.operations
    return loan.whole


def copied(x: DNDarray, purpose: str) -> np.ndarray:
    """Return a gathered copy that is the caller's to keep."""
    _write_back_latest()
    return gathered(x, purpose)


def settle() -> None:
    """Write back the copies that have changed, and let go of all."""
    loans, Ledger.loans = Ledger.loans, {}
    for loan in loans.values():
        loan.write_back()
