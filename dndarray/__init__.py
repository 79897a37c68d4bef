"""NumPy for arrays that outgrow one process."""

from . import _startup  # noqa: F401

# isort: split
import importlib
import pkgutil

from communication import MPI_SELF, MPI_WORLD, Communicator, MismatchError, Trace

from . import fft, io, lib, linalg, ops, random, special, testing
from .core.array import DNDarray
from .core.mesh import Mesh
from .core.operation import defer_reductions
from .core.threads import size_thread_pools as _size_thread_pools
from .io import *
from .layout.layout import Layout
from .layout.placements import Partial, Replicate, Shard, StridedShard
from .lib import scimath as emath
from .linalg.fitting import polyfit

__version__ = "0.1.0"

__all__ = [
    "MPI_SELF",
    "MPI_WORLD",
    "Communicator",
    "DNDarray",
    "Layout",
    "Mesh",
    "MismatchError",
    "Partial",
    "Replicate",
    "Shard",
    "StridedShard",
    "Trace",
    "defer_reductions",
    "emath",
    "fft",
    "lib",
    "linalg",
    "polyfit",
    "random",
    "special",
    "testing",
    *io.__all__,
]

for _found in pkgutil.walk_packages(ops.__path__, "dndarray.ops."):
    _family = importlib.import_module(_found.name)
    for _name in getattr(_family, "__all__", ()):
        globals()[_name] = getattr(_family, _name)
        __all__.append(_name)

_size_thread_pools()
