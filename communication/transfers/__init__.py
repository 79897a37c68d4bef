"""Move boxes between the buffers of ranks.

``stage`` allocates and may fail, so it comes before the agreement step. ``run`` comes after it.
A channel is an mpi4py communicator that carries only this package's data.
"""

from .assembly import Assembly
from .driver import Group, Move, Transfer, channel_of, run_transfers
from .exchange import Exchange
from .from_root import Broadcast, broadcast, scatter
from .neighbours import Messages

__all__ = [
    "Assembly",
    "Broadcast",
    "Exchange",
    "Group",
    "Messages",
    "Move",
    "Transfer",
    "broadcast",
    "channel_of",
    "run_transfers",
    "scatter",
]
