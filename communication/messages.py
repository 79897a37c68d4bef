"""Point-to-point messages between two ranks, which have no agreement step."""

from typing import Any

import numpy as np

from . import traffic
from .arguments import checked_rank
from .boxes import Boxes
from .buffers import Buffer, is_dense, whole_box
from .calls import call_name, user_line
from .disagreement import MismatchError
from .library import MPI
from .staging import exposed
from .waiting import LARGEST_USER_TAG, wait_for_peer


class _Message:
    def __init__(self, buffer: Buffer, peer: int, ranks: int) -> None:
        self.buffer, self.peer = buffer, checked_rank(peer, ranks, "the other rank")
        self.whole = Boxes([(0, whole_box(buffer))])
        self.in_place = isinstance(buffer, np.ndarray) and is_dense(buffer)
        self.wire = buffer if self.in_place else self.whole.packed(buffer)
        counts, _, types = self.whole.describe(None, buffer.itemsize, True, 1)
        self.description: Any = [exposed(self.wire), counts[0], types[0]]

    def finish(self, request: MPI.Request, channel: MPI.Intracomm) -> int:
        """Wait for the request, and return the bytes that arrived."""
        status = MPI.Status()
        if not wait_for_peer(request, channel, self.peer, status):
            request.Cancel()
            raise MismatchError(
                f"rank {channel.rank} waits in {call_name()} at {user_line()} for rank {self.peer}, "
                "which has reached the end of the program. Match every Send with a Recv."
            )
        return status.Get_count(MPI.BYTE)


def exchange(
    channel: MPI.Intracomm,
    tag: int,
    send: tuple[Buffer, int] | None = None,
    receive: tuple[Buffer, int] | None = None,
) -> None:
    """Send a buffer to a rank, receive one from a rank, or both."""
    if not 0 <= tag <= LARGEST_USER_TAG:
        raise ValueError(f"tag must be from 0 to {LARGEST_USER_TAG}, but it is {tag}")
    outgoing, incoming = (pair and _Message(*pair, channel.size) for pair in (send, receive))
    arrived = 0
    if incoming:
        receiving = channel.Irecv(incoming.description, incoming.peer, tag)
    if outgoing:
        outgoing.finish(channel.Isend(outgoing.description, outgoing.peer, tag), channel)
    if incoming:
        expected = incoming.wire.nbytes
        arrived = incoming.finish(receiving, channel)
        if 0 <= arrived != expected:  # MPI-3 cannot count beyond 2 GiB, and says so by a negative
            raise ValueError(
                f"expected {expected} bytes from rank {incoming.peer}, but got {arrived}"
            )
        if not incoming.in_place:
            incoming.whole.unpack(incoming.wire, incoming.buffer)
    sent = outgoing.wire.nbytes if outgoing else 0
    traffic.record("Isend/Irecv", channel.size, sent, arrived, int(outgoing is not None))
