"""Which of our functions serves one of NumPy's."""

import functools
import os
from typing import Any

import dndarray as dnd

from .dispatch import Function, Held, call

_MODULES = {
    "numpy": dnd,
    "numpy.fft": dnd.fft,
    "numpy.lib.scimath": dnd.emath,
    "numpy.lib.stride_tricks": dnd,
    "numpy.linalg": dnd.linalg,
}
# Their results stay split however small, since writes to them must reach the array.
VIEWS = frozenset(
    {
        *("T", "mT", "real", "imag", "view", "reshape", "ravel", "squeeze", "expand_dims"),
        *("transpose", "permute_dims", "matrix_transpose", "swapaxes", "moveaxis", "rollaxis"),
        *("flip", "fliplr", "flipud", "rot90", "diagonal", "sliding_window_view"),
        *("atleast_1d", "atleast_2d", "atleast_3d", "broadcast_to", "broadcast_arrays"),
        *("split", "array_split", "hsplit", "vsplit", "dsplit", "unstack"),
    }
)
_WRITERS = ("copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask")


def _save(file: Any, arr: Any, allow_pickle: bool = True) -> None:
    path = os.fspath(file)
    dnd.save(path if path.endswith(".npy") else path + ".npy", arr)


@functools.cache
def _counterpart(function: Function) -> Function | None:
    module, name = _MODULES.get(function.__module__), function.__name__
    if module is dnd and name == "save":
        return _save
    return getattr(module, name) if module and name in module.__all__ else None


def call_function(function: Function, args: tuple, kwargs: dict[str, Any]) -> Any:
    """Call one of NumPy's functions with operands of which some are split."""
    name, ours = function.__name__, _counterpart(function)
    if name in _WRITERS and not (args and type(args[0]) is Held.kind):
        ours = None
    if name.startswith("save"):
        dnd.MPI_WORLD.Barrier()  # a rank that is behind must not see the file's draft
    return call(f"{function.__module__}.{name}", ours, function, args, kwargs, name in VIEWS)
