"""Move boxes between the buffers of ranks.

``stage`` allocates and may fail, so it comes before the agreement step. ``run`` comes after it.
A channel is an mpi4py communicator that carries only this package's data.
"""

from .assembly import Assembly
from .exchange import Exchange
from .from_root import Broadcast, broadcast, scatter

__all__ = ["Assembly", "Broadcast", "Exchange", "Transfer", "broadcast", "scatter"]

Transfer = Exchange | Assembly | Broadcast
