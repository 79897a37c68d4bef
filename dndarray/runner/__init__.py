"""Run an unedited NumPy script on all ranks, with its large arrays split."""

import sys
from contextlib import nullcontext
from types import FunctionType

import dndarray as dnd

from ..layout import automatic
from .creation import creation_functions
from .dispatch import taking_split_arrays
from .generators import random_functions
from .imports import swap_imports, swaps
from .options import DEFAULT_SMALLEST, options
from .patches import apply_patches
from .script import execute

__all__ = ["DEFAULT_SMALLEST", "prepare", "run"]


def prepare(smallest: int = DEFAULT_SMALLEST, strict: bool = False) -> None:
    """Make the user's code behave, from now on, as if it ran in one process. Collective."""
    options.split_from(smallest)
    options.strict = strict
    automatic.SMALLEST_SPLIT = 1  # here bytes decide, and "auto" only picks the axis
    swaps.update({"numpy": creation_functions(), "numpy.random": random_functions()})
    own = {name: value for name, value in vars(dnd).items() if type(value) is FunctionType}
    swaps["dndarray"] = {name: taking_split_arrays(value) for name, value in own.items()}
    apply_patches()
    swap_imports()


def run(target: str, is_module: bool, arguments: list[str], fuse: bool, profile: bool) -> int:
    """Run a script or a module after :func:`prepare`, and return its exit status."""
    with dnd.profile() if profile else nullcontext() as timings:
        status = execute(target, is_module, arguments, dnd.fused() if fuse else nullcontext())
    if timings is not None:
        print(timings, file=sys.stderr)
    return status
