"""Entropy: unseeded generators, UUIDs and temporary names get the draws of rank 0."""

import functools
import os
import random
import tempfile
from typing import Any

import numpy as np

from communication import MPI_WORLD

from ..dispatch import Function
from .together import agreed, privately


def patches() -> dict[Function, Function]:
    """Make the global generators agree, and return the patch for each function. Collective."""
    random.setstate(MPI_WORLD.bcast(random.getstate()))
    np.random.set_state(MPI_WORLD.bcast(np.random.get_state()))
    entropy, real_seed = agreed(os.urandom), random.Random.seed

    @functools.wraps(real_seed)
    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        real_seed(self, int.from_bytes(entropy(32)) if a is None else a, version)

    random.Random.seed = seed  # type: ignore[method-assign]
    names = tempfile._RandomNameSequence  # type: ignore[attr-defined]
    names.__next__ = agreed(privately()(names.__next__))
    return {os.urandom: entropy, random.seed: seed.__get__(random.seed.__self__)}  # type: ignore
