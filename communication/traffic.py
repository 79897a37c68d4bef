"""A record of what this rank sends and receives."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .calls import call_name


class Event(NamedTuple):
    """One MPI call that moved data, as this rank saw it. Bytes count payload between ranks."""

    call: str
    operation: str
    group_size: int
    bytes_sent: int
    bytes_received: int
    messages: int


class Download(NamedTuple):
    """One copy from a device to the host."""

    reason: str
    operation: str
    nbytes: int


@dataclass
class Trace:
    """The MPI traffic of one thread inside a ``with trace()`` block. Prints as a table."""

    events: list[Event] = field(default_factory=list)
    agreements: int = 0
    downloads: list[Download] = field(default_factory=list)
    groups: list[Any] = field(default_factory=list)  # of fused operations; each prints as a line

    @property
    def collectives(self) -> list[str]:
        """The names of the MPI calls that moved data, in order."""
        return [event.call for event in self.events]

    @property
    def bytes_sent(self) -> int:
        """The bytes that this rank sent to others."""
        return sum(event.bytes_sent for event in self.events)

    @property
    def bytes_received(self) -> int:
        """The bytes that this rank received from others."""
        return sum(event.bytes_received for event in self.events)

    @property
    def messages(self) -> int:
        """How many ranks this one addressed, summed over calls. A reduction counts once."""
        return sum(event.messages for event in self.events)

    def __str__(self) -> str:
        groups: dict[tuple[str, str], Trace] = {}
        for event in self.events:
            groups.setdefault((event.operation, event.call), Trace()).events.append(event)
        row = "{:<20}{:<16}{:>7}{:>16}{:>16}".format
        lines = [row("operation", "MPI call", "calls", "bytes sent", "bytes received")]
        for names, part in [*groups.items(), (("total", ""), self)]:
            sent, received = f"{part.bytes_sent:,}", f"{part.bytes_received:,}"
            lines.append(row(*names, len(part.events), sent, received))
        lines.append(f"agreement steps: {self.agreements}")
        downloaded: Counter[tuple[str, str]] = Counter()
        for reason, operation, nbytes in self.downloads:
            downloaded[operation, reason] += nbytes
        for (operation, reason), nbytes in downloaded.items():
            lines.append(f"download in {operation or 'a piece'} ({reason}): {nbytes:,} bytes")
        return "\n".join([*lines, *map(str, self.groups)])


# The open traces of all threads, each with its thread. Test it to skip the work of recording.
active: dict[object, tuple[int, Trace]] = {}


def _mine() -> list[Trace]:
    if not active:
        return []
    me = threading.get_ident()
    return [each for thread, each in active.copy().values() if thread == me]


@contextmanager
def trace() -> Iterator[Trace]:
    """Record the MPI traffic of this thread of this rank. Local, and blocks may be nested."""
    key, mine = object(), Trace()
    active[key] = threading.get_ident(), mine
    try:
        yield mine
    finally:
        del active[key]


def record(call: str, group_size: int, sent: int, received: int, messages: int = 1) -> None:
    """Add an MPI call to every open trace."""
    for open_trace in _mine():
        open_trace.events.append(Event(call, call_name(), group_size, sent, received, messages))


def record_agreement() -> None:
    """Count an agreement step in every open trace."""
    for open_trace in _mine():
        open_trace.agreements += 1


def record_download(reason: str, nbytes: int) -> None:
    """Add a copy from a device to the host to every open trace."""
    for open_trace in _mine():
        open_trace.downloads.append(Download(reason, call_name(), nbytes))


def record_group(group: Any) -> None:
    """Add a group of fused operations to every open trace."""
    for open_trace in _mine():
        open_trace.groups.append(group)
