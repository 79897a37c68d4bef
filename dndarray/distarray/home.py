"""Where an array lives: a layout on a communicator and a device, seen from this rank."""

import math
from functools import lru_cache

from communication import Communicator

from ..backend import HOST, backend_for
from ..layout.layout import Layout

_LARGEST_QUICK_PIECE = 2**15


class Home:
    """Shared by the arrays that lie alike, so that comparing two of them is one ``is``."""

    def __init__(self, layout: Layout, comm: Communicator, device: str) -> None:
        self.layout, self.comm, self.device = layout, comm, str(device)
        self.box, self.lshape = layout.box(comm.rank), layout.lshape(comm.rank)
        self.holds = bool(layout.grid.members[comm.rank]) and math.prod(self.lshape) > 0
        self.backend = backend_for(self.device)
        self.on_torch = self.backend is not HOST
        self.is_plain = layout.ndim > 0 and not self.on_torch and not layout.partial
        self.is_large = math.prod(self.lshape) > _LARGEST_QUICK_PIECE
        # Small host pieces need no pooled buffer, so operators call NumPy on them directly.
        self.is_quick = self.is_plain and not self.is_large
        self.is_scalar = not layout.ndim and layout.is_replicated and not self.on_torch


class DeviceOf(str):
    """The name of an array's device, which remembers how that array lies.

    Libraries that know nothing of splits pass ``device=x.device`` to put a new array beside ``x``.
    """

    home: Home

    def __reduce__(self) -> tuple:
        return str, (str(self),)

    def _fingerprint(self) -> str:
        return self.partition(":")[0]


home_at = lru_cache(maxsize=4096)(Home)
