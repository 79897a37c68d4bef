"""Messages between neighbours that travel while this rank computes."""

from collections.abc import Callable

from .. import traffic
from ..boxes import Boxes
from ..buffers import Buffer, copy_into
from ..library import MPI
from ..notes import DATA_TAG
from .neighbours import Messages, Wires


class Overlapped(Messages):
    """Runs ``meanwhile``, which must be local, between posting the messages and their arrival."""

    def __init__(self, sends: Boxes, receives: Boxes, meanwhile: Callable[[], None]) -> None:
        super().__init__(None, sends, receives)
        self.meanwhile = meanwhile

    def run(
        self,
        channel: MPI.Intracomm,
        source: Buffer,
        target: Buffer,
        staged: tuple[list, list, Wires],
        is_contiguous: bool,
    ) -> None:
        """Fill ``target``. If the work fails, the peers are still served."""
        outgoing, incoming, copies = staged
        arriving = zip(incoming, self.receives.peers, strict=True)
        leaving = zip(outgoing, self.sends.peers, strict=True)
        requests = [channel.Irecv(message, peer, DATA_TAG) for (message, _), peer in arriving]
        requests += [channel.Isend(message, peer, DATA_TAG) for (message, _), peer in leaving]
        try:
            self.meanwhile()
        finally:
            MPI.Request.Waitall(requests)
        for part, wire in copies:
            copy_into(part, wire)
        if traffic.active:
            sizes = source.nbytes, target.nbytes
            traffic.record("Isend/Irecv", channel.size, *sizes, len(self.sends.peers))
