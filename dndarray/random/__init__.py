"""Random arrays that a seed fixes, whatever the number of ranks and the split."""

from .generator import Generator, default_rng
from .legacy import (
    choice,
    exponential,
    get_state,
    lognormal,
    normal,
    permutation,
    rand,
    randint,
    randn,
    random,
    random_sample,
    seed,
    set_state,
    shuffle,
    standard_normal,
    uniform,
)

__all__ = [
    "Generator",
    "choice",
    "default_rng",
    "exponential",
    "get_state",
    "lognormal",
    "normal",
    "permutation",
    "rand",
    "randint",
    "randn",
    "random",
    "random_sample",
    "seed",
    "set_state",
    "shuffle",
    "standard_normal",
    "uniform",
]
