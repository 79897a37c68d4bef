"""Every patch that makes the ranks act as one process. docs/runner.md lists their limits."""

import gc
from collections.abc import Callable
from typing import Any

from communication import MPI_WORLD

from ..imports import on_import, swaps
from . import arrays, chance, clocks, files, libraries, pools, streams


def _rebind(patches: dict[Callable[..., Any], Callable[..., Any]]) -> None:
    """Put each patch wherever a module or a table holds the function, by whichever name."""
    by_id = {id(real): patch for real, patch in patches.items()}
    for holder in gc.get_referrers(*patches):
        if type(holder) is set:  # such as os.supports_dir_fd
            holder.update([by_id[id(each)] for each in holder if id(each) in by_id])
        elif type(holder) is dict and "__module__" not in holder:  # a class would bind them
            is_ours = holder is patches or str(holder.get("__name__")).startswith(__name__)
            if not is_ours and "__wrapped__" not in holder:
                holder.update({k: by_id[id(v)] for k, v in holder.items() if id(v) in by_id})


def apply_patches() -> None:
    """Collective. One rank needs only those that concern split arrays."""
    on_import.extend(arrays.ON_IMPORT.items())
    streams.locate_warnings()
    if MPI_WORLD.size > 1:
        streams.share_streams()
        on_import.extend((libraries.ON_IMPORT | pools.ON_IMPORT).items())
        swaps.update(clocks.SWAPS | files.SWAPS)
        _rebind(files.patches() | chance.patches())
