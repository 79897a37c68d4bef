"""Finish short MPI calls by polling. A blocking one yields the core, which can take longer."""

from typing import Any

from .library import IS_MPICH, MPI
from .node import node

QUICK_POLLS = range(1 if node.is_oversubscribed else 400)
_LARGEST_POLLED = 2**16  # bytes


def complete(requests: list[MPI.Request]) -> None:
    """Wait for requests that the other ranks are known to serve."""
    for _ in QUICK_POLLS:
        if MPI.Request.Testall(requests):
            return
    MPI.Request.Waitall(requests)


def collective(channel: MPI.Intracomm, call: str, nbytes: int, *arguments: Any) -> None:
    """Make a collective call. All ranks give the same ``nbytes``, which chooses its form."""
    # Open MPI's nonblocking collectives are slower, and do not all take device memory.
    if IS_MPICH and nbytes <= _LARGEST_POLLED:
        complete([getattr(channel, f"I{call.lower()}")(*arguments)])
    else:
        getattr(channel, call)(*arguments)
